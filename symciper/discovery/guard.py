"""The guard, which keeps a polynomial from blowing up on new rows.

A code length judges a fit on the rows at hand. Where a few outlying rows carry a high power, that says
little about the next one. Such a fit has to beat searches of lower degree, under a code for errors with
heavy tails and with a charge for the error that its leverage foretells.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.notes import Note, Topic
from symciper.piecewise.space import BREAK_SPACES
from symciper.search.loop import Search
from symciper.search.scheduler import Scheduler, SearchTask
from symciper.search.space import SearchSpace


def lower_degrees(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Charge each search for leaning on a few rows, and bid for a lower degree wherever that could win."""
    if not (scheduler.options.guarded and scheduler.operator.is_extended):
        return
    yield from [SearchTask(space) for space in scheduler.searches if space.max_degree < math.inf]
    whole = scheduler.winner.all_rows
    rivals = {space: search for space, search in scheduler.eligible.items() if space.all_rows == whole}
    free = sorted(
        (space for space in rivals if space.max_degree == math.inf), key=lambda space: rivals[space].best.bits
    )
    boldest = rivals[free[0]]
    # Up to this inflation another search is not worth while. Many rows dilute the sign of a wild one.
    harmless = 1 + min(max(200 / boldest.problem.rows, 0.03), 0.1)
    if boldest.beam.is_exact or _degree(boldest) < 2 or boldest.checks.leverage.inflation < harmless:
        return
    leanings = {space: search.checks.leverage for space, search in rivals.items()}
    scheduler.penalties = {space: leverage.tail_bits + leverage.inflation_bits for space, leverage in leanings.items()}
    least = rivals[scheduler.winner].best.bits + scheduler.penalties[scheduler.winner]
    for first in (space for space in free if not _repeats_better(space, free, rivals[space])):
        space = min((p for p in rivals if replace(p, max_degree=math.inf) == first), key=lambda p: p.max_degree)
        search, leverage = rivals[space], leanings[space]
        caps = (
            (1,) if space.language in BREAK_SPACES and whole else DISCOVERY_SETTINGS.guard_degrees
        )  # each search for breaks in many rows takes seconds
        for cap in caps if leverage.inflation > harmless else ():
            # A lower degree seldom shortens the code itself, but a plane may: wild rows do not bend it.
            if (search.best.bits + leverage.tail_bits < least or cap == 1) and _lowest(
                scheduler, space
            ) <= cap < _degree(search):
                yield SearchTask(replace(space, max_degree=cap, all_rows=False), search)
    if _degree(rivals[scheduler.winner]) < _degree(boldest):
        text = (
            f"An equation of degree {_degree(boldest)} has a shorter code, but leans on a few outlying rows and "
            "was passed over. Pass guard=False to allow it."
        )
        scheduler.notes.append(Note(Topic.SEARCH, text))


def _repeats_better(space: SearchSpace, ranked: list[SearchSpace], search: Search) -> bool:
    """Whether a long polynomial lost to its plain or centred twin. At lower degrees the two fit much alike."""
    twin = replace(space, centred=not space.centred)
    return search.best.size >= DISCOVERY_SETTINGS.twin_size and twin in ranked[: ranked.index(space)]


def _degree(search: Search) -> int:
    return max(map(search.refiner.cost, search.best.fit.terms), default=0)


def _lowest(scheduler: Scheduler, space: SearchSpace) -> int:
    """Return the lowest degree that the user's own terms allow."""
    model_class, _, starts = space.set_up(scheduler.request)
    return max([1, *(model_class.alphabet.cost(term) for start in starts for term in start)])
