"""Estimating the size σ of the noise along with an equation, for a target with censored values.

A fit takes σ as given, and the most likely σ follows from the fit. The first fit has σ near 0, under which the noises
can compete as usual. The two steps then alternate under the winning noise, and the secant method speeds them up.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from symciper.data.block import never_cancel
from symciper.discovery.conclusion import run_and_report
from symciper.discovery.finishing import finish_fits
from symciper.discovery.noise_parameters import search_again
from symciper.discovery.rules import RULES
from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.errors import silence_warnings
from symciper.fitting.censoring import estimate_scale
from symciper.fitting.problem import Problem
from symciper.noise.censored import Censored
from symciper.request.request import Request
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome
from symciper.search.clock import Clock
from symciper.search.scheduler import Scheduler


def search_censored(request: Request, clock: Clock) -> SearchOutcome:
    """Search, estimate σ with the winner, and search again for as long as that moves σ."""
    scheduler = Scheduler(request, clock, RULES)
    outcome = run_and_report(scheduler)
    for _ in range(DISCOVERY_SETTINGS.max_revisions):
        if outcome.is_cut_short or not request.noises[0].has_estimated_size:
            break
        searched_noise = _get_noise(outcome.best)
        refit = functools.partial(_refit_winner, scheduler, outcome.best)
        noise = _alternate(request, outcome.best, refit)
        if _measure_change(request, searched_noise, noise) < DISCOVERY_SETTINGS.search_scale_change:
            break
        scheduler, outcome = search_again(scheduler, noise)
    return outcome


def fit_censored_scale(request: Request, fit_model: Callable[[Request], FittedModel]) -> Request:
    """Return a request whose noise has the most likely σ for what ``fit_model`` fits. No search is made."""
    if not (request.table.is_censored and request.noises[0].has_estimated_size):
        return request
    with silence_warnings():  # only the final fit is reported
        return Request(request.table, request.options, _alternate(request, fit_model(request), fit_model))


@np.errstate(all="ignore")
def _alternate(request: Request, model: FittedModel, fit_model: Callable[[Request], FittedModel]) -> Censored:
    """Find the σ that a fit under that σ gives back."""
    previous: tuple[float, float] | None = None
    for _ in range(DISCOVERY_SETTINGS.max_scale_rounds):
        noise = _get_noise(model)
        estimate = estimate_scale(request.table, model.equation, noise, never_cancel)
        if _measure_change(request, noise, estimate) < DISCOVERY_SETTINGS.fit_scale_change:
            break
        step = estimate.scale - noise.scale
        stretch = 1.0
        if previous is not None and previous[1] != step:
            previous_scale, previous_step = previous
            stretch = (noise.scale - previous_scale) / (previous_step - step)
            stretch = min(max(stretch, 1), DISCOVERY_SETTINGS.max_scale_stretch)
        previous = (noise.scale, step)
        trial = replace(estimate, scale=max(noise.scale + stretch * step, estimate.scale / 2))
        model = fit_model(Request(request.table, request.options, trial))
    return estimate


def _refit_winner(scheduler: Scheduler, best: FittedModel, request: Request) -> FittedModel:
    """Fit the terms of a scheduler's winner under a request's noise. If that fails, the winner stays as it is."""
    search = scheduler.searches[scheduler.winner]
    start = search.best.fit
    noise = request.noises[0]
    model_class = replace(search.problem.model_class, noise=noise, intercept=start.has_constant)
    problem = Problem(search.problem.table, model_class)
    (fits,) = problem.fit([start.terms], [start.equation])
    if not fits:
        return FittedModel(best.equation, replace(best.statistics, noise=noise))
    (model,) = finish_fits(problem, [(fits[0], best.statistics.bits)], best.statistics.score, 0, ())
    return model


def _get_noise(model: FittedModel) -> Censored:
    noise = model.statistics.noise
    assert isinstance(noise, Censored)
    return noise


def _measure_change(request: Request, before: Censored, after: Censored) -> float:
    """Return the change in log σ, in its standard errors."""
    return abs(math.log(after.scale / before.scale)) * math.sqrt(2 * request.table.measured_weight)
