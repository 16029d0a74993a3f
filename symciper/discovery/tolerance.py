"""Searching under a tolerance, which limits the largest residual.

A search minimizes squared residuals, so it aims at an RMSE that is a fraction of the tolerance. If no equation then
meets the tolerance, the search is repeated with a smaller fraction.
"""

import math
from dataclasses import replace

import numpy as np

from symciper.discovery.conclusion import run_and_report
from symciper.discovery.rules import RULES
from symciper.request.request import Request
from symciper.requirements.cheapest import ToleranceError
from symciper.requirements.settings import REQUIREMENTS_SETTINGS
from symciper.results.outcome import SearchOutcome, Stats
from symciper.search.clock import Clock
from symciper.search.scheduler import Scheduler


def search_within_tolerance(request: Request, clock: Clock) -> SearchOutcome:
    """Aim at ever smaller RMSEs, for as long as the search reaches them and still misses the tolerance."""
    assert request.requirements is not None
    options = request.options
    stats = Stats()
    allowed_errors = request.requirements.compute_tolerances(request.table.sample.target)
    typical_tolerance = math.exp(np.log(allowed_errors).mean())

    noise = options.noise
    if options.chooses_noise and options.sigma is None:
        noise = "absolute" if options.max_relative_error is None else "relative"

    def build_scheduler(ratio: float) -> Scheduler:
        precision = options.precision or typical_tolerance / ratio
        search_options = replace(options, noise=noise, guard=False, precision=precision)
        return Scheduler(Request(request.table, search_options), clock, RULES, stats)

    ratios: tuple[float, ...] = REQUIREMENTS_SETTINGS.tolerance_ratios
    if options.laws:
        ratios = (REQUIREMENTS_SETTINGS.law_tolerance_ratio,)

    for ratio in ratios[:-1]:
        scheduler = build_scheduler(ratio)
        try:
            return run_and_report(scheduler)
        except ToleranceError:
            # A smaller aim helps only if the aim is not the user's own, and the search stopped because it reached it.
            is_out_of_time = clock.seconds > (options.time_limit or math.inf)
            if is_out_of_time or options.precision or not scheduler.searches[scheduler.winner].beam.is_exact:
                raise
    return run_and_report(build_scheduler(ratios[-1]))
