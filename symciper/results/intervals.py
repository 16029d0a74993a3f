"""How far to trust an equation on new rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from symciper.algebra.labels import Level
from symciper.algebra.notation import Column
from symciper.arrays import Array, Floats
from symciper.data import cells
from symciper.data.frame import Frame, as_frame
from symciper.data.layout import Like, new_inputs
from symciper.errors import InputError, warn
from symciper.noise.likelihood import Forecast
from symciper.results import significance
from symciper.results.fitted_model import FittedModel


def prediction_interval(model: FittedModel, table: Any, level: float, sigma: Any) -> tuple[Floats, Floats]:
    """Add the noise of a new measurement to the doubt in the equation's value, by the delta method."""
    statistics = model.statistics
    critical, frame = significance.critical(statistics, level), as_frame(table)
    if not statistics.noise.known and sigma is not None:
        raise InputError("This model was fitted without error bars and has its own estimate of the noise. Drop sigma.")
    if not statistics.noise.known and statistics.degrees_of_freedom <= 0:
        raise InputError(
            "This model has as many numbers as it had rows, so its noise is unknown. "
            "Fit more rows or fewer terms, or pass error bars as sigma when fitting."
        )
    linearization = model.evaluate(frame)
    low: Floats
    high: Floats
    with np.errstate(all="ignore"):
        doubts = np.hypot.reduce(statistics.covariance_root.T @ linearization.jacobian(), initial=0)
        if statistics.noise.known:
            half = critical * np.hypot(0.0 if sigma is None else _error_bars(frame, sigma), doubts)
            low, high = linearization.value - half, linearization.value + half
        else:
            low, high = statistics.noise.interval(
                statistics.sigma, Forecast(linearization.value, doubts, level, critical)
            )
    if len(undefined := np.flatnonzero(~(np.isfinite(low) & np.isfinite(high)))):
        warn(
            f"{len(undefined):,} of {len(frame):,} rows lie outside the equation's domain or on its edge, "
            f"first {frame.row(int(undefined[0]))}. Their intervals are NaN.",
            stacklevel=3,
        )
        low[undefined] = high[undefined] = np.nan
    return low, high


def outside(model: FittedModel, table: Any) -> Array:
    """Flag the rows where a column in use is beyond its training range, or is a category not seen in training."""
    used, statistics = list(model.like.used), model.statistics
    inputs = with_new_levels(model.like, as_frame(table))[used]
    return np.asarray(((inputs < statistics.low[used, None]) | (inputs > statistics.high[used, None])).any(axis=0))


def with_new_levels(like: Like, frame: Frame) -> Floats:
    """Read rows as `new_inputs` does, but number a category's unknown levels after the known ones."""
    columns = list(like.notation.columns)
    for index, position in like.positions(frame, list(range(len(frame.names)))).items():
        if known := columns[index].levels:
            new = [level for level in cells.tally(frame, position) if not _knows(columns[index], level)]
            columns[index] = replace(columns[index], levels=(*known, *new))
    return new_inputs(frame, Like(replace(like.notation, columns=tuple(columns)), like.used))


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
