"""Rules that vary one thing about the leading search: its noise, its centres, its size or its rows."""

import math
from collections.abc import Iterator
from dataclasses import replace

from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.search.scheduler import Scheduler, SearchTask
from symciper.search.settings import SEARCH_SETTINGS


def other_noises(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Refit the leader's finalists under each other noise, and go on from there if they do about as well."""
    for space in scheduler.rank_spaces()[:1] if len(scheduler.request.noises) > 1 else ():
        leader = scheduler.searches[space]
        if space.language == "laws" or (
            scheduler.options.laws and space.language == "polynomial" and leader.checks.leaves_pattern
        ):  # a law may yet be found
            return
        if leader.beam.is_exact or not leader.best.size or leader.best.fit not in leader.beam.refined:
            return
        for noise in (
            noise
            for noise in scheduler.request.noises
            if noise != space.noise and not noise.why_unsuitable(scheduler.table)
        ):
            yield SearchTask(other := replace(space, noise=noise), leader, refine=False)
            rival = scheduler.eligible.get(other)
            if (
                rival
                and rival.best.bits < leader.best.bits + DISCOVERY_SETTINGS.near_noise_bits
                and rival.best.fit not in rival.beam.refined
            ):
                yield SearchTask(other)


def overshoot(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Mend an equation that ``max_size`` has cut short: the way to the best of a size can lead past it."""
    leader, options = scheduler.searches[space := scheduler.rank_spaces()[0]], scheduler.options
    wider = replace(space, overshoot=SEARCH_SETTINGS.lookahead)
    cut_short = leader.best.size == options.max_size and not leader.beam.is_exact and not options.hierarchy
    cut_short &= space.language != "tree"
    if scheduler.operator.is_extended and (cut_short or wider in scheduler.searches):
        yield SearchTask(wider, None if wider in scheduler.searches else leader)
        yield SearchTask(space, scheduler.searches[wider])


def all_rows(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Carry the leader, and each finished search of a lower degree, on from the sample to the whole table."""
    capped = [p for p, s in scheduler.eligible.items() if p.max_degree < math.inf and s.beam.next_parents() is None]
    for space in (scheduler.rank_spaces()[0], *capped) if scheduler.search_table is not scheduler.table else ():
        if not space.all_rows:
            yield SearchTask(replace(space, all_rows=True), scheduler.searches[space])
