"""Searching under a tolerance: aim at ever smaller errors until the largest is small enough."""

import math
from dataclasses import replace

import numpy as np

from symciper.discovery.conclusion import run_and_report
from symciper.discovery.rules import RULES
from symciper.request.request import Request
from symciper.requirements.choice import ToleranceError
from symciper.requirements.settings import REQUIREMENTS_SETTINGS
from symciper.results.outcome import SearchOutcome, Stats
from symciper.search.clock import Clock
from symciper.search.scheduler import Scheduler


def search_within_tolerance(request: Request, clock: Clock) -> SearchOutcome:
    """Aim at ever smaller errors, for as long as they are reached and the largest is still too large."""
    options, rows, stats = request.options, request.table.sample, Stats()
    assert request.requirements is not None
    allowed = math.exp(np.log(request.requirements.allowed(rows.target)).mean())
    kind = "absolute" if options.max_relative_error is None else "relative"
    noise = kind if options.chooses_noise and options.sigma is None else options.noise
    # A law is far cheaper than the first series that would do, so its search must not stop there.
    *first, last = (REQUIREMENTS_SETTINGS.law_tightening,) if options.laws else REQUIREMENTS_SETTINGS.tightenings

    def aimed(tightening: float) -> Scheduler:
        own = replace(options, noise=noise, guard=False, precision=options.precision or allowed / tightening)
        return Scheduler(Request(request.table, own), clock, RULES, stats)

    for scheduler in map(aimed, first):
        try:
            return run_and_report(scheduler)
        except ToleranceError:
            late = clock.seconds > (options.time_limit or math.inf)
            if late or options.precision or not scheduler.searches[scheduler.winner].beam.is_exact:
                raise
    return run_and_report(aimed(last))
