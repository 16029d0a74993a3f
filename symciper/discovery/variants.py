"""Scheduling rules that vary one thing about the leading search: its noise, its size limit or its rows."""

import math
from collections.abc import Iterator
from dataclasses import replace

from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.search.scheduler import Scheduler, SearchTask
from symciper.search.settings import SEARCH_SETTINGS
from symciper.search.space import SearchSpace


def schedule_other_noises(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Refit the leader's finalists under each other noise, and search on from there if they do about as well."""
    if len(scheduler.request.noises) < 2:
        return
    ranked = scheduler.rank_spaces()
    if not ranked or not _is_ready_for_other_noises(scheduler, ranked[0]):
        return

    space = ranked[0]
    leader = scheduler.searches[space]
    for noise in scheduler.request.noises:
        if noise == space.noise or noise.explain_unsuitability(scheduler.table):
            continue
        rival_space = replace(space, noise=noise)
        yield SearchTask(rival_space, source=leader, refine=False)

        rival = scheduler.eligible.get(rival_space)
        if rival is None:
            continue
        is_near = rival.best.bits < leader.best.bits + DISCOVERY_SETTINGS.near_noise_bits
        if is_near and rival.best.fit not in rival.beam.refined:
            yield SearchTask(rival_space)


def _is_ready_for_other_noises(scheduler: Scheduler, space: SearchSpace) -> bool:
    """Whether the leading search has settled on an equation whose residuals look like noise."""
    leader = scheduler.searches[space]
    if space.language in ("laws", "familiar"):
        return False  # the rule for laws does this
    if scheduler.options.laws and space.language == "polynomial" and leader.checks.leaves_pattern:
        return False  # a law may yet be found
    return not leader.beam.is_exact and leader.best.size > 0 and leader.best.fit in leader.beam.refined


def schedule_overshoot(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Search a few terms beyond ``max_size`` when the leader has reached it, and hand the results back.

    The path to the best equation of a size can lead through longer equations.
    """
    if not scheduler.operator.is_extended:
        return
    options = scheduler.options
    space = scheduler.rank_spaces()[0]
    leader = scheduler.searches[space]
    wider_space = replace(space, overshoot=SEARCH_SETTINGS.lookahead)

    if wider_space in scheduler.searches:
        yield SearchTask(wider_space)
    else:
        is_capped = leader.best.size == options.max_size and not leader.beam.is_exact
        if not is_capped or options.hierarchy or space.language == "tree":
            return
        yield SearchTask(wider_space, source=leader)
    yield SearchTask(space, source=scheduler.searches[wider_space])


def schedule_all_rows(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Carry the leader, and each finished search with a degree cap, from the sample over to the whole table."""
    if scheduler.search_table is scheduler.table:
        return
    spaces = [scheduler.rank_spaces()[0]]
    for space, search in scheduler.eligible.items():
        if space.max_degree < math.inf and search.beam.select_parents() is None:
            spaces.append(space)
    for space in spaces:
        if not space.all_rows:
            yield SearchTask(replace(space, all_rows=True), source=scheduler.searches[space])
