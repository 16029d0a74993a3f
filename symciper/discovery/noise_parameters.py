"""Estimating the parameters of a noise, such as the scale of robust noise or the correlation of serial noise.

A fit takes those parameters as given. So the two steps alternate: fit or search under the present parameters, and then
estimate the parameters from the residuals, until they stop changing.
"""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from symciper.algebra.equation import Equation
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.discovery.conclusion import run_and_report
from symciper.discovery.pilots import select_pilots
from symciper.discovery.rules import RULES
from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.errors import silence_warnings
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.linearization import Linearization, evaluate
from symciper.noise.likelihood import Noise
from symciper.request.request import Request
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome, Stats
from symciper.search.clock import Clock
from symciper.search.scheduler import Rule, Scheduler, SearchTask


def search_with_fitted_noise(request: Request, clock: Clock, stats: Stats | None = None) -> SearchOutcome:
    """Alternate between searching and estimating the noise's parameters, until an estimate comes up again."""
    scheduler = Scheduler(request, clock, RULES, stats)
    outcome = run_and_report(scheduler)
    tried = {request.noises[0]}
    while len(tried) <= DISCOVERY_SETTINGS.max_revisions and not outcome.is_cut_short:
        _, noise = choose_noise(scheduler.table, scheduler.table.sample, outcome, scheduler.request.noises[0])
        if noise in tried:
            break
        tried.add(noise)
        scheduler, outcome = search_again(scheduler, noise)
    return outcome


def search_again(earlier: Scheduler, noise: Noise) -> tuple[Scheduler, SearchOutcome]:
    """Repeat a search under a noise with new parameters, starting from its finalists."""
    rules: list[Rule] = [functools.partial(_schedule_earlier_finalists, earlier), *RULES]
    scheduler = Scheduler(Request(earlier.table, earlier.options, noise), earlier.clock, rules, earlier.stats)
    return scheduler, run_and_report(scheduler)


@np.errstate(all="ignore")
def fit_noise_parameters(request: Request, fit_model: Callable[[Request], FittedModel]) -> Request:
    """Return a request whose noise suits the residuals that ``fit_model`` leaves under it. No search is made."""
    if not request.noises[0].has_parameters:
        return request
    for _ in range(2 * DISCOVERY_SETTINGS.max_revisions):
        with silence_warnings():  # only the final fit is reported
            noise = _estimate_noise(request.table.sample, fit_model(request))
        if noise == request.noises[0]:
            break
        request = Request(request.table, request.options, noise)
    return request


def _schedule_earlier_finalists(earlier: Scheduler, scheduler: Scheduler) -> Iterator[SearchTask]:
    """Seed the new searches from the first and the best of the earlier ones.

    Under a noise that suits a good fit, poor fits no longer show the way to that fit.
    """
    first_space = next(iter(earlier.searches))
    best_space = earlier.rank_spaces()[0]
    for earlier_space in dict.fromkeys((first_space, best_space)):
        space = replace(earlier_space, noise=scheduler.request.noises[0])
        if space not in scheduler.searches:
            yield SearchTask(space, source=earlier.searches[earlier_space])


def choose_noise(table: Table, rows: Block, outcome: SearchOutcome, noise: Noise) -> tuple[float, Noise]:
    """Fit a noise's parameters to each pilot on some rows. Return the least bits of any, and its noise."""
    estimates = []
    for pilot in select_pilots(outcome):
        fitted_noise = noise.fit_parameters(rows, evaluate(pilot.equation, rows.inputs).value)
        present_bits = _compute_residual_bits(table, rows, pilot.equation, pilot.statistics.noise)
        saving = present_bits - _compute_residual_bits(table, rows, pilot.equation, fitted_noise)
        estimates.append((pilot.bits - saving, fitted_noise))
    return min(estimates, key=lambda estimate: estimate[0])


def _estimate_noise(rows: Block, pilot: FittedModel) -> Noise:
    """Return a pilot's noise, with its parameters fitted to the pilot's residuals."""
    predictions = evaluate(pilot.equation, rows.inputs).value
    return pilot.statistics.noise.fit_parameters(rows, predictions)


def _compute_residual_bits(table: Table, rows: Block, equation: Equation, noise: Noise) -> float:
    """Return the code length (n/2) log2(RSS) of a table's residuals, as judged from some rows, up to a constant."""
    error_bars = noise.compute_error_bars(rows)
    typical_error = 1.0
    if error_bars is not None:
        typical_error = math.exp(np.average(np.log(error_bars), weights=rows.weights))

    columns = DesignColumns(rows, ColumnScaling(noise=noise, typical_error=typical_error))
    linearization = Linearization(columns, equation)
    loss = linearization.compute_deviance()
    if not loss:
        loss = np.square(linearization.compute_weighted_residuals()).sum()
    rss = noise.compute_equivalent_squares(np.array(loss), rows.weights.sum())
    return float(table.weight / 2 * np.log2(rss + 1e-300))
