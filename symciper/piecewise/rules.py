"""The scheduler's rule for piecewise equations and trees."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from symciper.piecewise.settings import PIECEWISE_SETTINGS
from symciper.piecewise.space import BREAK_SPACES
from symciper.search.scheduler import Scheduler, SearchTask
from symciper.search.space import SearchSpace


def schedule_piecewise(scheduler: Scheduler, languages: Sequence[str]) -> Iterator[SearchTask]:
    """Search some languages with breaks under the leading noise, unless a short equation without breaks is exact."""
    ranked = scheduler.rank_spaces()
    if ranked:
        leader = scheduler.searches[ranked[0]]
        if leader.beam.is_exact and not leader.checks.is_series and ranked[0].language not in BREAK_SPACES:
            return
    noise = ranked[0].noise if ranked else scheduler.request.noises[0]
    for language in languages:
        space = BREAK_SPACES[language](noise)
        yield SearchTask(space)
        if language == "piecewise":
            yield from _restart_from_additive(scheduler, space)
        # A sample underrates equations with breaks, so they go on to all rows even if they do not lead.
        if scheduler.search_table is not scheduler.table and space in scheduler.eligible:
            yield SearchTask(replace(space, all_rows=True), scheduler.searches[space])


def _restart_from_additive(scheduler: Scheduler, space: SearchSpace) -> Iterator[SearchTask]:
    """Search without products too, and continue from that result.

    A product of kinks can mimic two lines from the first step on, and then shuts them out.
    """
    search = scheduler.eligible.get(space)
    if search is None or not 0 < search.best.size <= PIECEWISE_SETTINGS.additive_size or search.beam.is_exact:
        return
    additive = replace(space, max_degree=1)
    yield SearchTask(additive)
    if additive in scheduler.eligible:
        yield SearchTask(space, scheduler.searches[additive])
