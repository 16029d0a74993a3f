"""When piecewise equations and trees are searched."""

from collections.abc import Iterator
from dataclasses import replace

from symciper.piecewise.settings import PIECEWISE_SETTINGS
from symciper.piecewise.space import BREAK_SPACES
from symciper.search.scheduler import Scheduler, SearchTask


def pieces(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Bid for each language with breaks, unless a short equation is exact. A sample underrates them, so all go on."""
    ranked = scheduler.rank_spaces()
    leader = scheduler.searches[ranked[0]] if ranked else None
    if leader and leader.beam.is_exact and not leader.checks.is_series and ranked[0].language not in BREAK_SPACES:
        return
    for language in scheduler.options.pieces:
        space = BREAK_SPACES[language](ranked[0].noise if ranked else scheduler.request.noises[0])
        yield SearchTask(space)
        search = scheduler.eligible.get(space)
        # A product of kinks can mimic two lines from the first step on, and then shuts them out.
        if (
            language == "piecewise"
            and search
            and 0 < search.best.size <= PIECEWISE_SETTINGS.additive_size
            and not search.beam.is_exact
        ):
            yield SearchTask(additive := replace(space, max_degree=1))
            yield from [SearchTask(space, scheduler.searches[additive])] if additive in scheduler.eligible else ()
        if scheduler.search_table is not scheduler.table and space in scheduler.eligible:
            yield SearchTask(replace(space, all_rows=True), scheduler.searches[space])
