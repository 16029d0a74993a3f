"""The race between the searches for plain and for centred polynomials."""

import math
from collections.abc import Iterator
from dataclasses import replace

from symciper.search.loop import Search
from symciper.search.scheduler import Scheduler, SearchTask
from symciper.search.space import SearchSpace


def polynomials(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Search plain and centred polynomials. They compete with laws too, which are shorter and have no centres.

    The search with the better outlook takes the next step, and one that cannot hope to catch up takes no more.
    """
    if (
        scheduler.options.language == "tree" and scheduler.request.noises[0].implied
    ):  # a leaf of classes has no equation
        return
    ranked, entrants = scheduler.rank_spaces(), scheduler.eligible
    noise = ranked[0].noise if ranked and ranked[0].language != "laws" else scheduler.request.noises[0]
    spaces = _list_plans(scheduler, SearchSpace(noise))
    if not scheduler.operator.is_extended:
        yield from map(SearchTask, spaces)
        return
    racing = {space: entrants[space] for space in spaces if space in entrants}
    outlooks = {space: search.beam.outlook for space, search in racing.items()}
    for space in sorted(spaces, key=lambda space: outlooks.get(space, -math.inf)):
        if space in racing:
            search = racing[space]
            hopeless = any(other.best.bits < outlooks[space] for other in racing.values())
            if hopeless or _is_outrun(search, entrants[ranked[0]]):
                continue
        yield SearchTask(space)


def _list_plans(scheduler: Scheduler, plain: SearchSpace) -> list[SearchSpace]:
    """Return the plain plan, the centred one or both, as far as the options allow them and they differ."""
    options, centred = scheduler.options, replace(plain, centred=True)
    if not isinstance(options.center, str):
        return [centred if options.center else plain]
    if options.names_terms or not centred.build_model_class(scheduler.request).bits:
        return [plain]
    return [plain, centred]


def _is_outrun(search: Search, leader: Search) -> bool:
    """Whether a search's best is longer than the leader's, and yet much less accurate."""
    best, rival = search.best, leader.best
    if best.bits <= rival.bits or leader.beam.is_exact:
        return best.bits > rival.bits and best.size >= rival.size
    return (
        best.size > rival.size + 1
        and search.problem.rms_residual(best.fit) ** 2 > 1.5 * leader.problem.rms_residual(rival.fit) ** 2
    )
