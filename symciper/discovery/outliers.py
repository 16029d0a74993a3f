"""Searching a table again without its outliers.

Two kinds of row are set aside. A row with a *wild input* lies far from all others, and so could bend the equation
towards itself without leaving a large residual. An *outlier* has a residual so large that naming the row costs fewer
bits than coding that residual. Both sets depend on the equation, so the search is repeated until they stop changing.
"""

from collections.abc import Sequence

import numpy as np

from symciper.data.block import Block
from symciper.data.table import Table
from symciper.diagnostics.large_residuals import GROSS_RESIDUAL
from symciper.diagnostics.outliers import NORMAL_MEDIAN_SIZE, OutlierAnalysis, Outliers, gather_worst_rows
from symciper.diagnostics.wild_inputs import find_wild_inputs, is_outside_prediction_interval
from symciper.discovery.conclusion import run_and_report
from symciper.discovery.pilots import fit_reduced_pilots, select_pilots
from symciper.discovery.rules import RULES
from symciper.discovery.serial import search_under_serial_noise
from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.fitting.linearization import evaluate
from symciper.notes import Note, Topic
from symciper.request.request import Request
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome, Stats
from symciper.search.clock import Clock
from symciper.search.scheduler import Scheduler, SearchTask

HEAVY_TAILS_NOTE = Note(Topic.ERRORS, 'Some errors are far larger than the rest, and pull the fit. Try noise="robust".')


def search_without_outliers(request: Request, clock: Clock) -> SearchOutcome:
    """Search a table, and set aside the rows that have a wild input or a gross residual."""
    scheduler, outcome = _search_without_wild_inputs(request, clock)
    if serial_outcome := search_under_serial_noise(scheduler, outcome):
        return serial_outcome  # a drift is no run of outliers
    if not outcome.is_cut_short:
        scheduler, outcome = _repeat_until_outliers_settle(scheduler, outcome)
    if not (request.table.filled and outcome.outliers):
        return outcome

    # A filled cell causes a large residual of its own. Its row must not buy terms, but it is kept. So the finalists are
    # refitted to all rows, with no further search.
    refit = SearchTask(scheduler.winner, source=scheduler.searches[scheduler.winner], refine=False)
    return run_and_report(Scheduler(request, clock, [lambda _: [refit]], scheduler.stats))


def _search_without_wild_inputs(request: Request, clock: Clock) -> tuple[Scheduler, SearchOutcome]:
    """Search without the rows that have a wild input, and take back those that the equation then predicts well."""
    stats = Stats()
    wild_rows = find_wild_inputs(request.table)
    while len(wild_rows):
        scheduler = Scheduler(Request(request.table.without_rows(wild_rows), request.options), clock, RULES, stats)
        outcome = run_and_report(scheduler)
        if outcome.is_cut_short:
            return scheduler, outcome
        missed = is_outside_prediction_interval(
            outcome.best.equation, outcome.best.statistics.noise, scheduler.table.sample, wild_rows
        )
        if missed.all():
            return scheduler, outcome
        wild_rows = wild_rows[missed]

    scheduler = Scheduler(request, clock, RULES, stats)
    return scheduler, run_and_report(scheduler)


def _repeat_until_outliers_settle(scheduler: Scheduler, outcome: SearchOutcome) -> tuple[Scheduler, SearchOutcome]:
    """Search again without the present outliers, until a set of outliers comes up that has been searched without."""
    table = scheduler.table
    runs_by_outliers = {_identify_rows(table.sample[:0]): (scheduler, outcome)}
    while len(runs_by_outliers) <= DISCOVERY_SETTINGS.max_revisions:
        if outcome.is_cut_short and not table.in_memory:
            break  # there is no time for another pass over a large table
        outliers = _find_outliers(table, scheduler, outcome)
        key = _identify_rows(outliers.rows)
        if key in runs_by_outliers:
            scheduler, outcome = runs_by_outliers[key]
            if outliers.has_heavy_tails and outcome.verdict.name != "approximation":
                outcome = outcome.with_note(HEAVY_TAILS_NOTE)
            break
        if outcome.is_cut_short:
            break

        set_aside = outliers.rows if table.outlier_rows is None else table.outlier_rows.concatenate(outliers.rows)
        request = Request(table.without_rows(set_aside), scheduler.options)
        scheduler = Scheduler(request, scheduler.clock, RULES, scheduler.stats)
        outcome = run_and_report(scheduler)
        runs_by_outliers[key] = (scheduler, outcome)
    return scheduler, outcome


def _find_outliers(table: Table, scheduler: Scheduler, outcome: SearchOutcome) -> Outliers:
    """Return the outliers of a table, as judged by the latest search, which may have left some of its rows out."""
    best = outcome.best
    was_trimmed = scheduler.table is not table
    rows = table.sample
    if not table.in_memory and (was_trimmed or _may_have_unsampled_outlier(rows, best)):
        rows = gather_worst_rows(table, best.equation, best.statistics.noise)

    pilots = [*select_pilots(outcome), *fit_reduced_pilots(scheduler, best)]
    if was_trimmed:
        # Bits compare only on the rows that were searched, so those rows choose the pilot. It then judges every row.
        pilot, _ = _choose_pilot(scheduler.table, scheduler.table.sample, pilots, keep_tails=True)
        pilots = [pilot]
    _, outliers = _choose_pilot(table, rows, pilots, keep_tails=was_trimmed)
    return outliers


def _choose_pilot(
    table: Table, rows: Block, pilots: Sequence[FittedModel], keep_tails: bool
) -> tuple[FittedModel, Outliers]:
    """Return the pilot whose code is the shortest once its outliers are set aside, and those outliers."""
    choices = []
    for pilot in pilots:
        outliers = OutlierAnalysis(pilot.equation, pilot.statistics.noise, table, rows).find_outliers(keep_tails)
        bits = pilot.bits - outliers.saved_bits * table.weight / rows.weights.sum()
        choices.append((bits, pilot, outliers))
    _, pilot, outliers = min(choices, key=lambda choice: choice[0])
    return pilot, outliers


def _may_have_unsampled_outlier(sample: Block, best: FittedModel) -> bool:
    """Whether a large table could have a gross residual outside its sample. Most are spared the pass that looks."""
    if best.statistics.noise.compute_error_bars(sample) is not None:
        return True  # the largest residual is known only without error bars, and so says nothing
    residuals = sample.target - evaluate(best.equation, sample.inputs).value
    robust_sigma = np.median(np.abs(residuals)) / NORMAL_MEDIAN_SIZE
    return not best.statistics.max_error < GROSS_RESIDUAL * robust_sigma


def _identify_rows(rows: Block) -> frozenset[int]:
    """Return a key that is equal for equal sets of rows."""
    return frozenset(rows.compute_hashes().tolist())
