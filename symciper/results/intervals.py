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
from symciper.fitting.linearization import Linearization
from symciper.noise.likelihood import Forecast
from symciper.results import significance
from symciper.results.fitted_model import FittedModel
from symciper.results.groups import list_groupings, project_jacobian


def compute_prediction_interval(model: FittedModel, table: Any, level: float, sigma: Any) -> tuple[Floats, Floats]:
    """Return the lower and upper ends of the range in which a new measurement should fall, for each row.

    The range allows for the noise of the measurement and for the standard error of the prediction. By the delta
    method that is the length of Rᵀg, where g is the row's Jacobian and R Rᵀ is the parameters' covariance.
    """
    frame = as_frame(table)
    check_interval_request(model, level, sigma)
    linearization = model.evaluate(frame)
    error_bars = 0.0 if sigma is None else read_error_bars(frame, sigma)
    low, high = compute_band(model, linearization, level, error_bars)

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


def check_interval_request(model: FittedModel, level: float, sigma: Any) -> None:
    """Refuse a level or error bars that do not suit a model, and a model whose noise is unknown."""
    statistics = model.statistics
    significance.compute_critical_value(statistics, level)
    if not statistics.noise.has_known_size and sigma is not None:
        raise InputError("This model was fitted without error bars and has its own estimate of the noise. Drop sigma.")
    if not statistics.noise.has_known_size and statistics.degrees_of_freedom <= 0:
        raise InputError(
            "This model has as many numbers as it had rows, so its noise is unknown. "
            "Fit more rows or fewer terms, or pass error bars as sigma when fitting."
        )


@np.errstate(all="ignore")
def compute_band(
    model: FittedModel, linearization: Linearization, level: float, error_bars: Floats | float
) -> tuple[Floats, Floats]:
    """Return the ends of the prediction intervals at some points. Only a model with error bars uses ``error_bars``."""
    statistics = model.statistics
    critical_value = significance.compute_critical_value(statistics, level)
    standard_errors = np.hypot.reduce(
        project_jacobian(model, linearization.compute_jacobian(), linearization.inputs), initial=0
    )
    if statistics.noise.has_known_size:
        half_widths = critical_value * np.hypot(error_bars, standard_errors)
        return linearization.value - half_widths, linearization.value + half_widths
    forecast = Forecast(linearization.value, standard_errors, level, critical_value)
    return statistics.noise.compute_interval(statistics.sigma, forecast)


def flag_extrapolations(model: FittedModel, table: Any) -> Array:
    """Flag the rows where a column in use is beyond its training range, or has a level not seen in training."""
    used_columns = list(model.training_columns.used)
    all_inputs = read_inputs_with_new_levels(model.training_columns, as_frame(table))
    inputs = all_inputs[used_columns]
    is_below = inputs < model.statistics.low[used_columns, None]
    is_above = inputs > model.statistics.high[used_columns, None]
    return np.asarray((is_below | is_above).any(axis=0) | _flag_unknown_groups(model, all_inputs))


def warn_of_unknown_groups(model: FittedModel, inputs: Floats) -> None:
    """Warn if a column of numbers that was taken as labels has a new one. A new level of a category is an error."""
    rows = np.flatnonzero(_flag_unknown_groups(model, inputs))
    if len(rows):
        columns = [groups.column for groups in list_groupings(model.equation)]
        point = model.equation.notation.format_point(inputs[:, rows[0]].tolist(), columns)
        warn(
            f"{len(rows):,} of {inputs.shape[1]:,} rows belong to groups that the model has not seen, first row "
            f"{rows[0]} with {point}. They get the mean of the known groups.",
            stacklevel=3,
        )


def _flag_unknown_groups(model: FittedModel, inputs: Floats) -> Array:
    is_unknown = np.zeros(inputs.shape[1], bool)
    for groups in list_groupings(model.equation):
        is_unknown |= groups.locate(inputs) == len(groups.keys)
    return is_unknown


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
