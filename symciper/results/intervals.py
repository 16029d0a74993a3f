"""How far an equation can be trusted on new rows: prediction intervals, and a test for extrapolation."""

from dataclasses import replace
from typing import Any

import numpy as np

from symciper.algebra.labels import Level
from symciper.algebra.notation import Column
from symciper.arrays import Array, Floats
from symciper.data import cells
from symciper.data.frame import Frame, as_frame
from symciper.data.layout import KnownColumns, read_new_inputs
from symciper.errors import InputError, warn
from symciper.noise.likelihood import Forecast
from symciper.results import significance
from symciper.results.fitted_model import FittedModel


def compute_prediction_interval(model: FittedModel, table: Any, level: float, sigma: Any) -> tuple[Floats, Floats]:
    """Return the lower and upper ends of the range in which a new measurement should fall, for each row.

    The range allows for the noise of the measurement and for the standard error of the prediction. By the delta
    method that is the length of Rᵀg, where g is the row's Jacobian and R Rᵀ is the parameters' covariance.
    """
    statistics = model.statistics
    critical_value = significance.compute_critical_value(statistics, level)
    frame = as_frame(table)
    if not statistics.noise.has_known_size and sigma is not None:
        raise InputError("This model was fitted without error bars and has its own estimate of the noise. Drop sigma.")
    if not statistics.noise.has_known_size and statistics.degrees_of_freedom <= 0:
        raise InputError(
            "This model has as many numbers as it had rows, so its noise is unknown. "
            "Fit more rows or fewer terms, or pass error bars as sigma when fitting."
        )

    linearization = model.evaluate(frame)
    low: Floats
    high: Floats
    with np.errstate(all="ignore"):
        standard_errors = np.hypot.reduce(statistics.covariance_root.T @ linearization.compute_jacobian(), initial=0)
        if statistics.noise.has_known_size:
            error_bars = 0.0 if sigma is None else read_error_bars(frame, sigma)
            half_widths = critical_value * np.hypot(error_bars, standard_errors)
            low = linearization.value - half_widths
            high = linearization.value + half_widths
        else:
            forecast = Forecast(linearization.value, standard_errors, level, critical_value)
            low, high = statistics.noise.compute_interval(statistics.sigma, forecast)

    undefined_rows = np.flatnonzero(~(np.isfinite(low) & np.isfinite(high)))
    if len(undefined_rows):
        warn(
            f"{len(undefined_rows):,} of {len(frame):,} rows lie outside the equation's domain or on its edge, "
            f"first {frame.describe_row(int(undefined_rows[0]))}. Their intervals are NaN.",
            stacklevel=3,
        )
        low[undefined_rows] = np.nan
        high[undefined_rows] = np.nan
    return low, high


def flag_extrapolations(model: FittedModel, table: Any) -> Array:
    """Flag the rows where a column in use is beyond its training range, or has a level not seen in training."""
    used_columns = list(model.training_columns.used)
    inputs = read_inputs_with_new_levels(model.training_columns, as_frame(table))[used_columns]
    is_below = inputs < model.statistics.low[used_columns, None]
    is_above = inputs > model.statistics.high[used_columns, None]
    return np.asarray((is_below | is_above).any(axis=0))


def read_inputs_with_new_levels(like: KnownColumns, frame: Frame) -> Floats:
    """Read new rows like the training rows, but give unseen levels of a category the indices after the known ones."""
    columns = list(like.notation.columns)
    all_positions = list(range(len(frame.names)))
    for index, position in like.find_positions(frame, all_positions).items():
        column = columns[index]
        if column.levels:
            new_levels = [level for level in cells.count_labels(frame, position) if not _has_level(column, level)]
            columns[index] = replace(column, levels=(*column.levels, *new_levels))
    notation = replace(like.notation, columns=tuple(columns))
    return read_new_inputs(frame, KnownColumns(notation, like.used))


def _has_level(column: Column, level: Level) -> bool:
    """Tell whether a category has a level, in any of the ways in which a table may write it."""
    single_cell = Frame((column.name,), (np.array([level], dtype=object),))
    try:
        cells.encode(single_cell, 0, column)
    except InputError:
        return False
    return True


def read_error_bars(frame: Frame, sigma: Any) -> Floats:
    """Return the error bar of each new row. ``sigma`` is the name of a column, a number or an array."""
    if isinstance(sigma, str):
        position = frame.find_column(sigma, "sigma")
    else:
        position = len(frame.names)
        frame = frame.add_column("sigma", sigma, "sigma")
    error_bars = cells.encode(frame, position, Column(frame.names[position]))
    bad_rows = np.flatnonzero(~np.isfinite(error_bars) | (error_bars < 0))
    if len(bad_rows):
        row = int(bad_rows[0])
        raise InputError(f"sigma must be a number, 0 or more, but is {error_bars[row]:g} in {frame.describe_row(row)}.")
    return error_bars
