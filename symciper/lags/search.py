"""Searching a record: the one search on its lagged table, followed by the choice by simulation."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from symciper.algebra.lagged_names import split_lag
from symciper.algebra.terms import list_columns
from symciper.arrays import Array
from symciper.data.table import Table
from symciper.discovery.pipeline import check_units, search_table
from symciper.export.formats.tables import format_count
from symciper.lags.choice import Trial, choose_by_simulation
from symciper.lags.record import Record
from symciper.lags.settings import LAG_SETTINGS
from symciper.lags.simulation import can_simulate, compute_rmse
from symciper.lags.table import LaggedTable, read_lagged_table, translate_options
from symciper.notes import Note, Topic
from symciper.request.options import Options
from symciper.request.request import Request
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome, Stats, Verdict
from symciper.results.significance import is_exact
from symciper.search.clock import Clock


def search_record(record: Record, options: Options, clock: Clock, rows: Array | None = None) -> SearchOutcome:
    """Search some rows of a record, by default all that have a whole history."""
    lagged = LaggedTable(record, record.find_rows() if rows is None else rows)
    request, outcome = _search_rows(lagged, options, clock)

    # A wild value of the target is also an input of the next rows, where it would buy terms that only cancel it.
    is_upset = _flag_rows_after_outliers(lagged, outcome.best.statistics.outliers)
    if is_upset.any() and is_upset.mean() <= LAG_SETTINGS.max_upset_share and not outcome.is_cut_short:
        note = f"The fit leaves out {format_count(int(is_upset.sum()), 'row')} whose history holds an outlier."
        lagged = LaggedTable(replace(record, notes=(*record.notes, note)), lagged.rows[~is_upset])
        request, outcome = _search_rows(lagged, options, clock)

    table = request.table
    trial_rows = _select_trial_rows(lagged, outcome.best.statistics.outliers)
    usable_columns = list(range(len(table.notation.columns)))
    outcome = replace(outcome, record=LaggedTable(record, trial_rows).build_block(table.notation, usable_columns))
    if outcome.best.size and can_simulate(outcome.best):
        outcome = _choose_equation(request, outcome, clock)
    if dead_times := _describe_dead_times(outcome.best):
        outcome = outcome.with_note(Note(Topic.SEARCH, dead_times))
    outcome.stats.seconds = clock.seconds
    return _renumber_outliers(outcome, record.runs.positions[lagged.rows])


def _search_rows(lagged: LaggedTable, options: Options, clock: Clock) -> tuple[Request, SearchOutcome]:
    options = translate_options(lagged, options)
    request = Request(read_lagged_table(lagged, options), options)
    check_units(request)
    return request, search_table(request, clock)


def _flag_rows_after_outliers(lagged: LaggedTable, outliers: tuple[int, ...]) -> Array:
    """Flag the rows that have an outlier in their history, unless they are outliers themselves."""
    outlier_rows = lagged.rows[list(outliers)]
    later_rows = outlier_rows[:, None] + np.arange(1, lagged.record.lags.count + 1)
    return np.isin(lagged.rows, np.setdiff1d(later_rows, outlier_rows))


def _select_trial_rows(lagged: LaggedTable, outliers: tuple[int, ...]) -> Array:
    """Return the rows to simulate: none that an outlier would upset, and of a long record only a few stretches."""
    is_upset = _flag_rows_after_outliers(lagged, outliers)
    is_upset[list(outliers)] = True
    rows = lagged.rows[~is_upset] if is_upset.mean() <= LAG_SETTINGS.max_upset_share else lagged.rows
    if len(rows) <= LAG_SETTINGS.trial_rows:
        return rows
    length = LAG_SETTINGS.trial_rows // LAG_SETTINGS.trial_stretches
    return np.concatenate([part[:length] for part in np.array_split(rows, LAG_SETTINGS.trial_stretches)])


def _choose_equation(request: Request, outcome: SearchOutcome, clock: Clock) -> SearchOutcome:
    """Return the outcome with the equation that the simulations favour as its best, and a note on its simulation."""
    rows = outcome.record
    assert rows is not None
    shortest = chosen = Trial(outcome.best, rows)
    spread = compute_rmse(rows, np.full(len(rows), np.average(rows.target, weights=rows.weights)))

    # No other equation may replace one that is exact, or one that was chosen to meet a tolerance.
    if not (is_exact(outcome.best.statistics) or request.options.has_tolerance or outcome.stop_reason == "interrupted"):
        outcomes = [outcome, *_search_lower_degrees(request, outcome, clock)]
        source_of = {model: source for source in outcomes for model in source.front}
        others = [Trial(model, rows) for model in source_of if model is not outcome.best and model.size]
        chosen = choose_by_simulation(shortest, others, spread)
        if chosen is not shortest:
            outcome = _replace_best(source_of[chosen.model], chosen, shortest)
        stop_reason = outcomes[-1].stop_reason if outcomes[-1].is_cut_short else outcome.stop_reason
        outcome = replace(outcome, record=rows, stats=_add_stats(outcomes), stop_reason=stop_reason)

    if chosen.error == math.inf:
        text = "Running freely on these rows, it diverges. Use it only to predict one step ahead."
        return outcome.with_note(Note(Topic.HAZARD, text))
    text = (
        f"That RMSE is for one step ahead. Running freely on {format_count(len(rows), 'row')}, it has an RMSE of "
        f"{chosen.error:.4g}, where the target's standard deviation is {spread:.4g}."
    )
    return outcome.with_note(Note(Topic.SEARCH, text))


def _search_lower_degrees(request: Request, outcome: SearchOutcome, clock: Clock) -> Iterator[SearchOutcome]:
    """Search low degrees on the same rows and under the same noise, so that the bits compare."""
    options = request.options
    if options.language not in (None, "polynomial") or options.names_terms or options.units or options.has_requirements:
        return  # the user has said what the terms are to be like
    table: Table = request.table.without_rows(outcome.outliers) if outcome.outliers else request.table
    noise = outcome.best.statistics.noise
    if noise.is_order_dependent:
        table = table.with_row_order()
    for degree in LAG_SETTINGS.lower_degrees:
        if outcome.is_cut_short or degree >= max(outcome.best.statistics.degrees):
            return
        noise_name = "absolute" if noise.has_known_size else noise.name
        lower = search_table(Request(table, replace(options, max_degree=degree, noise=noise_name), noise), clock)
        yield lower
        if lower.is_cut_short:
            return


def _replace_best(source: SearchOutcome, chosen: Trial, shortest: Trial) -> SearchOutcome:
    """Make a model of some search's front its best, with a verdict that says why."""
    if shortest.error == math.inf:
        name, fault = "approximation", "diverges when it runs freely"
    elif shortest.is_robust or shortest.error > LAG_SETTINGS.simulation_tie_ratio * chosen.error:
        name, fault = "approximation", f"has the larger RMSE {shortest.error:.4g} when it runs freely"
    else:
        name, fault = "ambiguous", "diverges a little beyond the range of the data"
    reason = (
        f"It was chosen by simulation, as the equation with the fewest bits, of "
        f"{format_count(shortest.model.size, 'term')}, {fault}. Check it on another record."
    )
    return replace(source, best=chosen.model, runners_up=(), rivals=(), verdict=Verdict(name, reason))


def _add_stats(outcomes: list[SearchOutcome]) -> Stats:
    return Stats(
        generated=sum(outcome.stats.generated for outcome in outcomes),
        duplicates=sum(outcome.stats.duplicates for outcome in outcomes),
        pruned=sum(outcome.stats.pruned for outcome in outcomes),
        fitted=sum(outcome.stats.fitted for outcome in outcomes),
    )


def _describe_dead_times(model: FittedModel) -> str:
    """Say after how many rows each input first acts, unless it does so at once."""
    first_lags: dict[str, int] = {}
    for index in list_columns(model.equation.terms):
        name, lag = split_lag(model.equation.notation.columns[index].name)
        first_lags[name] = min(lag, first_lags.get(name, lag))
    first_lags.pop(split_lag(model.target)[0], None)
    phrases = [f"{format_count(lag, 'row')} for {name!r}" for name, lag in first_lags.items() if lag]
    return f"The dead time is {', and '.join(phrases)}." if phrases else ""


def _renumber_outliers(outcome: SearchOutcome, positions: Array) -> SearchOutcome:
    """Give each model's outliers their positions in the user's table, in place of those in the lagged table."""
    if not outcome.best.statistics.outliers:
        return outcome
    renumbered = {}
    for model in (outcome.best, *outcome.front, *outcome.runners_up, *outcome.rivals):
        outliers = tuple(sorted(positions[list(model.statistics.outliers)].tolist()))
        renumbered[model] = replace(model, statistics=replace(model.statistics, outliers=outliers))
    return replace(
        outcome,
        best=renumbered[outcome.best],
        front=tuple(renumbered[model] for model in outcome.front),
        runners_up=tuple(renumbered[model] for model in outcome.runners_up),
        rivals=tuple(renumbered[model] for model in outcome.rivals),
    )
