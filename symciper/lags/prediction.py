"""Applying a model with lags to another record: one step ahead, running freely, and fitting it again."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from symciper.arrays import Array, Floats
from symciper.data.frame import Frame
from symciper.errors import InputError, warn
from symciper.formula.terms import REFIT_OPTIONS, refit_model
from symciper.lags.record import Record, read_record_for, refuse_missing
from symciper.lags.simulation import Simulator
from symciper.lags.table import LaggedTable, translate_options
from symciper.notes import Note, Topic
from symciper.request.options import Options
from symciper.results import intervals
from symciper.results.fitted_model import FittedModel


def predict_ahead(model: FittedModel, X: Any) -> Floats:
    """Compute the equation from each row's measured history. It is NaN where that is too short or has a gap."""
    record = read_record_for(model, X)
    values = _apply_to_rows(record, lambda frame: model.evaluate(frame).value, np.nan)
    rows = record.find_rows(needs_target=False)
    undefined_rows = rows[~np.isfinite(values[record.runs.positions[rows]])]
    if len(undefined_rows):
        place = record.runs.describe_row(int(undefined_rows[0]))
        warn(
            f"{len(undefined_rows):,} of {len(values):,} rows lie outside the equation's domain, first {place}. Their "
            "predictions are NaN.",
            stacklevel=3,
        )
    return np.where(np.isfinite(values), values, np.nan)


def predict_interval_ahead(model: FittedModel, X: Any, level: float, sigma: Any) -> tuple[Floats, Floats]:
    """Return the ends of the prediction interval for one step ahead."""
    record = read_record_for(model, X)
    error_bars = None if sigma is None else intervals.read_error_bars(record.runs.frame, sigma)
    lagged = LaggedTable(record, record.find_rows(needs_target=False), has_target=False)
    ends = np.full((2, len(record.runs.frame)), np.nan)
    for part in lagged.iterate_parts():
        positions = record.runs.positions[lagged.rows[part]]
        part_error_bars = None if error_bars is None else error_bars[positions]
        ends[:, positions] = intervals.compute_prediction_interval(
            model, lagged.build_frame(part), level, part_error_bars
        )
    return ends[0], ends[1]


def flag_extrapolations(model: FittedModel, X: Any) -> Array:
    """Flag the rows whose history leaves the range of the training rows."""
    return _apply_to_rows(read_record_for(model, X), lambda frame: intervals.flag_extrapolations(model, frame), False)


def simulate(model: FittedModel, X: Any) -> Floats:
    """Run a model freely through each run of a record, from the target's first cells."""
    lags = model.equation.notation.lags
    if lags is None:
        raise InputError("This equation has no earlier rows, so there is nothing to simulate. Use predict.")
    simulator = Simulator(model)
    record = read_record_for(model, X)
    runs = record.runs
    _check_can_start(record, needs_start=bool(simulator.feedback))

    rows = np.flatnonzero(runs.ages >= lags.count)
    inputs_only = replace(record, target=record.target._replace(lags=()))
    lagged = LaggedTable(inputs_only, rows, has_target=False)
    values = record.target.values.copy()
    for part in lagged.iterate_parts():
        block = replace(lagged, rows=rows[part]).build_block(model.equation.notation, simulator.drivers)
        for index, lag in simulator.feedback.items():  # the results of one part are the history of the next
            block.inputs[index] = values[rows[part] - lag]
        values[rows[part]] = simulator.simulate(block)

    diverged_rows = rows[simulator.flag_diverged(values[rows])]
    if len(diverged_rows):
        warn(_describe_divergence(model, record, values, diverged_rows), stacklevel=3)
    in_user_order = np.empty(len(values))
    in_user_order[runs.positions] = values
    return in_user_order


def refit_to_record(model: FittedModel, X: Any, y: Any, given: Mapping[str, Any]) -> FittedModel:
    """Fit a model's terms to another record, for one step ahead."""
    options = Options.for_fit(given, REFIT_OPTIONS)
    record = read_record_for(model, X, y, options)
    lagged = LaggedTable(record, record.find_rows())
    translated = translate_options(lagged, options)
    refitted = refit_model(model, lagged, lagged.target, {name: getattr(translated, name) for name in given})
    return refitted.with_notes(*(Note(Topic.TABLE, text) for text in record.notes), *refitted.statistics.notes)


def _apply_to_rows(record: Record, compute: Callable[[Frame], Array], default: float | bool) -> Array:
    """Compute a value for each row that has a whole history, and return all values in the user's order."""
    lagged = LaggedTable(record, record.find_rows(needs_target=False), has_target=False)
    values = np.full(len(record.runs.frame), default)
    for part in lagged.iterate_parts():
        values[record.runs.positions[lagged.rows[part]]] = compute(lagged.build_frame(part))
    return values


def _check_can_start(record: Record, needs_start: bool) -> None:
    """Refuse a record that lacks an input in some row, or one of the target's values that start a run."""
    runs = record.runs
    count = record.lags.count
    runs.check_lengths(count)
    if len(runs.ages) <= count:
        raise InputError(
            f"The first {count:,} rows are the start of a simulation, and the table has {len(runs.ages):,}."
        )
    for series in record.inputs:
        refuse_missing(runs, series.column.name, np.isnan(series.values), "A simulation needs every input. Fill it in.")
    if needs_start:
        is_missing = np.isnan(record.target.values) & (runs.ages < count)
        advice = f"Its first {count:,} cells in each run are the start of the simulation. Fill them in."
        refuse_missing(runs, record.target.column.name, is_missing, advice)


def _describe_divergence(model: FittedModel, record: Record, values: Floats, diverged_rows: Array) -> str:
    row = int(diverged_rows[0])
    state = "is undefined" if np.isnan(values[row]) else f"has reached {values[row]:.4g}"
    text = (
        f"The simulation diverges: in {record.runs.describe_row(row)} it {state}, and the equation was fitted to "
        f"values from {model.statistics.low[-1]:.4g} to {model.statistics.high[-1]:.4g}."
    )
    if lost_count := np.isnan(values[diverged_rows]).sum():
        text += f" {lost_count:,} of {len(values):,} rows are NaN."
    return f"{text} Keep the inputs and the start within the range of the data, or search with a lower max_degree."
