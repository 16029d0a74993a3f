"""How far to trust an equation on new rows."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from symciper.algebra.notation import Column, Level
from symciper.arrays import Array, Floats
from symciper.data import cells
from symciper.data.frame import Frame, as_frame
from symciper.errors import InputError, SymciperWarning
from symciper.model import significance
from symciper.model.equation import Equation
from symciper.model.evidence import Evidence


def prediction_interval(
    equation: Equation, evidence: Evidence, table: Any, level: float, sigma: Any
) -> tuple[Floats, Floats]:
    """Add the noise of a new measurement to the doubt in the equation's value, by the delta method."""
    critical, frame = significance.critical(evidence, level), as_frame(table)
    if evidence.noise != "error bars" and sigma is not None:
        raise InputError("This model was fitted without error bars and has its own estimate of the noise. Drop sigma.")
    if evidence.noise != "error bars" and evidence.freedom <= 0:
        raise InputError(
            "This model has as many numbers as it had rows, so its noise is unknown. "
            "Fit more rows or fewer terms, or pass error bars as sigma when fitting."
        )
    tangent = equation.at(equation.inputs(frame))
    with np.errstate(all="ignore"):
        if evidence.noise == "error bars":
            noise = np.zeros(len(frame)) if sigma is None else _error_bars(frame, sigma)
        else:
            noise = evidence.sigma * (tangent.value if evidence.noise == "relative" else np.ones(len(frame)))
        doubts = evidence.spread.T @ tangent.jacobian()[equation.intercept is None :]
        half = critical * np.hypot.reduce(np.vstack([np.abs(noise), doubts]))
    if len(undefined := np.flatnonzero(~(np.isfinite(tangent.value) & np.isfinite(half)))):
        warnings.warn(
            f"{len(undefined):,} of {len(frame):,} rows lie outside the equation's domain or on its edge, "
            f"first {frame.row(int(undefined[0]))}. Their intervals are NaN.",
            SymciperWarning,
            stacklevel=3,
        )
        half[undefined] = np.nan
    return tangent.value - half, tangent.value + half


def outside(equation: Equation, evidence: Evidence, table: Any) -> Array:
    """Flag the rows where a column in use is beyond its training range, or is a category not seen in training."""
    used = list(equation.like.used)
    inputs = with_new_levels(equation, as_frame(table))[used]
    return np.asarray(((inputs < evidence.low[used, None]) | (inputs > evidence.high[used, None])).any(axis=0))


def with_new_levels(equation: Equation, frame: Frame) -> Floats:
    """Read rows as `Equation.inputs` does, but number a category's unknown levels after the known ones."""
    columns = list(equation.notation.columns)
    for index, position in equation.like.positions(frame, list(range(len(frame.names)))).items():
        if known := columns[index].levels:
            new = [level for level in cells.tally(frame, position) if not _knows(columns[index], level)]
            columns[index] = replace(columns[index], levels=(*known, *new))
    return replace(equation, notation=replace(equation.notation, columns=tuple(columns))).inputs(frame)


def _knows(column: Column, level: Level) -> bool:
    """Whether a category has a level, under any spelling."""
    try:
        cells.encode(Frame((column.name,), (np.array([level], dtype=object),)), 0, column)
    except InputError:
        return False
    return True


def _error_bars(frame: Frame, sigma: Any) -> Floats:
    if isinstance(sigma, str):
        position = frame.position(sigma, "sigma")
    else:
        position, frame = len(frame.names), frame.joined("sigma", sigma, "sigma")
    bars = cells.encode(frame, position, Column(frame.names[position]))
    if len(wrong := np.flatnonzero(~np.isfinite(bars) | (bars < 0))):
        raise InputError(f"sigma must be a number, 0 or more, but is {bars[wrong[0]]:g} in {frame.row(int(wrong[0]))}.")
    return bars
