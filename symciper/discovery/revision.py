"""What a search takes as given, revised by its own errors: the numbers of the noise, and which rows are outliers.

The search is then made again, until they stay. The shorter equations of the front have a say too, as the longer may
have spent terms on the very drift or wild row that is in question.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from symciper.algebra.links import IDENTITY
from symciper.algebra.refinement import OPERATORS
from symciper.algebra.terms import fitted_atoms
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.diagnostics.outliers import MEDIAN_SIZE, Outliers, Residuals, sample_with_worst
from symciper.diagnostics.signal import GROSS
from symciper.diagnostics.wild_inputs import find_wild_inputs, is_missed
from symciper.discovery.conclusion import run_and_report
from symciper.discovery.finishing import finish_fits
from symciper.discovery.rules import RULES
from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.discovery.tolerance import search_within_tolerance
from symciper.errors import without_warnings
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.linearization import Linearization, evaluate
from symciper.noise.likelihood import Noise
from symciper.notes import Note, Topic
from symciper.request.request import Request
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome, Stats
from symciper.search.clock import Clock
from symciper.search.scheduler import Rule, Scheduler, SearchTask

HEAVY = Note(Topic.ERRORS, 'Some errors are far larger than the rest, and pull the fit. Try noise="robust".')


def search_table(request: Request, clock: Clock) -> SearchOutcome:
    """Search a table. Its noise is tuned if it has numbers, and outliers are set aside if it was left open."""
    if request.options.has_tolerance:
        return search_within_tolerance(request, clock)
    options, noise = request.options, request.noises[0]
    if noise.has_parameters or not (
        options.chooses_noise and noise.link == IDENTITY and OPERATORS[options.refinement].is_extended
    ):
        scheduler = Scheduler(request, clock, RULES)
        outcome = run_and_report(scheduler)
        return _retuned(scheduler, outcome) if noise.has_parameters else outcome
    scheduler, outcome = _without_outliers(*_without_wild_inputs(request, clock))
    if not (request.table.filled and outcome.outliers):
        return outcome
    # A filled cell makes a large error of its own. Its row must not buy terms, but it is kept.
    task = SearchTask(scheduler.winner, scheduler.searches[scheduler.winner], refine=False)
    return run_and_report(Scheduler(request, clock, [lambda _: [task]], scheduler.stats))


@np.errstate(all="ignore")
def tuned_for(request: Request, fitted: Callable[[Request], FittedModel]) -> Request:
    """Return a request whose noise suits what is fitted under it."""
    for _ in range(2 * DISCOVERY_SETTINGS.revisions if request.noises[0].has_parameters else 0):
        with without_warnings():  # only the last fit is reported
            noise = _tuned(request.table.sample, fitted(request))
        if noise == request.noises[0]:
            break
        request = Request(request.table, request.options, noise)
    return request


def _retuned(scheduler: Scheduler, outcome: SearchOutcome) -> SearchOutcome:
    tried, rows = {scheduler.request.noises[0]}, scheduler.table.sample
    while len(tried) <= DISCOVERY_SETTINGS.revisions and not outcome.cut_short:
        pilots = [(pilot, _tuned(rows, pilot)) for pilot in _pilots(outcome)]
        _, noise = min(pilots, key=lambda pair: pair[0].bits - _saving(scheduler.table, *pair))
        if noise in tried:
            break
        tried.add(noise)
        request = Request(scheduler.table, scheduler.options, noise)
        outcome = run_and_report(scheduler := _after(scheduler, request, functools.partial(_resumed, scheduler)))
    return outcome


def _without_wild_inputs(request: Request, clock: Clock) -> tuple[Scheduler, SearchOutcome]:
    """Search without the rows that have a wild input, and take back those that the equation then predicts."""
    table, stats = request.table, Stats()
    wild = find_wild_inputs(table)
    while True:
        trimmed = Request(table.without(wild), request.options) if len(wild) else request
        scheduler = Scheduler(trimmed, clock, RULES, stats)
        outcome = run_and_report(scheduler)
        if not len(wild) or outcome.cut_short:
            return scheduler, outcome
        missed = is_missed(outcome.best.equation, outcome.best.statistics.noise, scheduler.table.sample, wild)
        if missed.all():
            return scheduler, outcome
        wild = wild[missed]


def _without_outliers(scheduler: Scheduler, outcome: SearchOutcome) -> tuple[Scheduler, SearchOutcome]:
    """Search again without the rows that the equation misses grossly, until those stay the same."""
    table = scheduler.table
    if outcome.cut_short:
        return scheduler, outcome
    outcomes = {_key(table.sample[:0]): (scheduler, outcome)}
    while len(outcomes) <= DISCOVERY_SETTINGS.revisions and (table.in_memory or not outcome.cut_short):
        rows = table.sample
        if not table.in_memory and (table is not scheduler.table or _may_have_worse(rows, outcome.best)):
            rows = sample_with_worst(table, outcome.best.equation, outcome.best.statistics.noise)
        pilots = [*_pilots(outcome), *_plainer_pilots(scheduler, outcome.best)]
        if scheduler.table is table:
            _, found = _choose_outliers(table, rows, pilots, keep_tails=False)
        else:  # bits compare only on the rows that were searched, but every row is judged again
            pilot, _ = _choose_outliers(scheduler.table, scheduler.table.sample, pilots, keep_tails=True)
            _, found = _choose_outliers(table, rows, [pilot], keep_tails=True)
        key = _key(found.rows)
        if key in outcomes:
            scheduler, outcome = outcomes[key]
            heavy = found.heavy and outcome.verdict.name != "approximation"
            return scheduler, outcome.with_note(HEAVY) if heavy else outcome
        if outcome.cut_short:
            break
        aside = found.rows if table.aside is None else table.aside.joined(found.rows)
        scheduler = _after(scheduler, Request(table.without(aside), scheduler.options))
        outcome = run_and_report(scheduler)
        outcomes[key] = scheduler, outcome
    return scheduler, outcome


def _after(earlier: Scheduler, request: Request, *rules: Rule) -> Scheduler:
    return Scheduler(request, earlier.clock, [*rules, *RULES], earlier.stats)


def _resumed(earlier: Scheduler, scheduler: Scheduler) -> Iterator[SearchTask]:
    """Take in what was found before: under a noise that suits a good fit, no poor one shows the way to it."""
    for space in dict.fromkeys((next(iter(earlier.searches)), earlier.rank_spaces()[0])):
        if (same := replace(space, noise=scheduler.request.noises[0])) not in scheduler.searches:
            yield SearchTask(same, earlier.searches[space])


def _pilots(outcome: SearchOutcome) -> list[FittedModel]:
    """Return the best, and the shorter equations that are nearest to it and to the constant."""
    shorter = [model for model in outcome.front if model.size < outcome.best.size]
    return list(
        dict.fromkeys([outcome.best, *shorter[: DISCOVERY_SETTINGS.pilots], *shorter[-DISCOVERY_SETTINGS.pilots :]])
    )


def _plainer_pilots(scheduler: Scheduler, best: FittedModel) -> list[FittedModel]:
    """Return the best without each of its nested terms. A pole can hide an outlier in every law of the front."""
    search, terms = scheduler.searches[scheduler.winner], best.equation.terms
    if not (scheduler.winner.language == "laws" and scheduler.table.in_memory) or len(terms) < 2:
        return []
    structures = [tuple(other for other in terms if other != term) for term in terms if fitted_atoms([term])]
    choices = search.problem.fit(structures, [best.equation] * len(structures)) if structures else []
    fits = [fit for choice in choices for fit in choice]
    parts = list(zip(fits, search.scorer.split_bits(fits), strict=True)) if fits else []
    return (
        finish_fits(search.problem, parts, best.statistics.score, best.statistics.candidate_count, ()) if parts else []
    )


def _tuned(rows: Block, pilot: FittedModel) -> Noise:
    return pilot.statistics.noise.fit_parameters(rows, evaluate(pilot.equation, rows.inputs).value)


def _saving(table: Table, pilot: FittedModel, noise: Noise) -> float:
    """Return by how many bits an equation's errors are cheaper under another noise."""

    def bits(noise: Noise) -> float:
        rows, weights = table.sample, table.sample.weights
        bars = noise.error_bars(rows)
        typical = 1.0 if bars is None else math.exp(np.average(np.log(bars), weights=weights))
        linearization = Linearization(
            DesignColumns(rows, ColumnScaling(noise=noise, typical_error=typical)), pilot.equation
        )
        loss = np.array(linearization.deviance() or np.square(linearization.weighted_residuals()).sum())
        return float(table.weight / 2 * np.log2(noise.squares(loss, weights.sum()) + 1e-300))

    return bits(pilot.statistics.noise) - bits(noise)


def _may_have_worse(sample: Block, best: FittedModel) -> bool:
    """Whether a large table could have a gross error outside its sample. Most are spared the pass that looks."""
    typical = np.median(np.abs(sample.target - evaluate(best.equation, sample.inputs).value)) / MEDIAN_SIZE
    weighed = best.statistics.noise.error_bars(sample) is not None
    return weighed or not best.statistics.max_error < GROSS * typical


def _choose_outliers(
    table: Table, rows: Block, pilots: Sequence[FittedModel], keep_tails: bool
) -> tuple[FittedModel, Outliers]:
    """Return the equation whose code is the shortest with its outliers, and those."""
    found = []
    for pilot in pilots:
        residuals = Residuals(pilot.equation, pilot.statistics.noise, table, rows)
        found.append((pilot, residuals.find_outliers(keep_tails)))
    return min(found, key=lambda pair: pair[0].bits - pair[1].saving * table.weight / rows.weights.sum())


def _key(rows: Block) -> frozenset[int]:
    return frozenset(rows.hashes().tolist())
