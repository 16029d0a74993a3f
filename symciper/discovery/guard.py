"""The guard, a scheduling rule that keeps a polynomial from blowing up on new rows.

A code length judges a fit on the rows at hand. Where a few outlying rows carry a high power, the code length says
little about the next row. Such a fit has to beat searches of lower degree, after every search has been given a penalty:
its residuals are coded with heavy tails, and it pays for the prediction error that its leverage foretells.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from symciper.algebra.terms import list_columns
from symciper.diagnostics.leverage import is_designed
from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.notes import Note, Topic
from symciper.piecewise.space import BREAK_SPACES
from symciper.search.loop import Search
from symciper.search.scheduler import Scheduler, SearchTask
from symciper.search.space import SearchSpace


def schedule_lower_degrees(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Penalize each search for its leverage, and search at a lower degree wherever that could win."""
    if not (scheduler.options.uses_guard and scheduler.operator.is_extended):
        return
    # The capped searches that are already open run to their end first.
    yield from [SearchTask(space) for space in scheduler.searches if space.max_degree < math.inf]

    all_rows = scheduler.winner.all_rows
    rivals = {space: search for space, search in scheduler.eligible.items() if space.all_rows == all_rows}
    uncapped = [space for space in rivals if space.max_degree == math.inf]
    uncapped.sort(key=lambda space: rivals[space].best.bits)
    leader = rivals[uncapped[0]]
    if not _is_guarded(scheduler, uncapped[0]):
        return
    harmless_inflation = _compute_harmless_inflation(leader.problem.rows)
    if leader.beam.is_exact or _compute_degree(leader) < 2 or leader.checks.leverage.inflation < harmless_inflation:
        return

    leverages = {space: search.checks.leverage for space, search in rivals.items()}
    scheduler.penalties = {space: leverage.tail_bits + leverage.inflation_bits for space, leverage in leverages.items()}
    winning_bits = rivals[scheduler.winner].best.bits + scheduler.penalties[scheduler.winner]

    for uncapped_space in uncapped:
        if _is_beaten_by_twin(uncapped_space, uncapped, rivals[uncapped_space]):
            continue
        # Go on from the lowest cap that this space has been searched with.
        variants = [space for space in rivals if replace(space, max_degree=math.inf) == uncapped_space]
        space = min(variants, key=lambda variant: variant.max_degree)
        if leverages[space].inflation > harmless_inflation:
            could_win = rivals[space].best.bits + leverages[space].tail_bits < winning_bits
            yield from _schedule_caps(scheduler, space, could_win)

    if _compute_degree(rivals[scheduler.winner]) < _compute_degree(leader):
        text = (
            f"An equation of degree {_compute_degree(leader)} has a shorter code, but leans on a few outlying rows and "
            "was passed over. Pass guard=False to allow it."
        )
        scheduler.notes.append(Note(Topic.SEARCH, text))


def _is_guarded(scheduler: Scheduler, space: SearchSpace) -> bool:
    """Whether a space is worth searching at a lower degree. Laws have few terms, and are only if the user asked."""
    return space.language != "familiar" and not (space.language == "laws" and scheduler.options.is_adaptive)


def _schedule_caps(scheduler: Scheduler, space: SearchSpace, could_win: bool) -> Iterator[SearchTask]:
    """Ask for searches below the degree of a space's best. ``could_win`` says that only its leverage holds it back."""
    if not _is_guarded(scheduler, space):
        return
    search = scheduler.searches[space]
    caps = DISCOVERY_SETTINGS.guard_degrees
    if space.language in BREAK_SPACES and space.all_rows:
        caps = (1,)  # each search for breakpoints in many rows takes seconds
    for cap in caps:
        # A lower degree seldom shortens the code itself. A linear equation may, as wild rows do not bend it.
        if (could_win or cap == 1) and _compute_lowest_cap(scheduler, space) <= cap < _compute_degree(search):
            yield SearchTask(replace(space, max_degree=cap, all_rows=False), source=search)


def _compute_harmless_inflation(rows: float) -> float:
    """Return the factor on the predicted error up to which a search at a lower degree is not worth its time."""
    share = max(DISCOVERY_SETTINGS.guard_rows / rows, DISCOVERY_SETTINGS.guard_min_inflation)
    return 1 + min(share, DISCOVERY_SETTINGS.guard_max_inflation)


def _is_beaten_by_twin(space: SearchSpace, ranked: list[SearchSpace], search: Search) -> bool:
    """Whether a long polynomial lost to its plain or centred twin. At lower degrees the two fit much alike."""
    twin = replace(space, centred=not space.centred)
    return search.best.size >= DISCOVERY_SETTINGS.guard_twin_size and twin in ranked[: ranked.index(space)]


def _compute_degree(search: Search) -> int:
    """Return the highest degree of a term in a search's best fit."""
    return max(map(search.refiner.compute_cost, search.best.fit.terms), default=0)


def _compute_lowest_cap(scheduler: Scheduler, space: SearchSpace) -> int:
    """Return the lowest degree cap that the user's own starting terms and the table allow."""
    model_class, _, starts = space.set_up(scheduler.request)
    degrees = [model_class.alphabet.compute_cost(term) for start in starts for term in start]
    # A designed experiment has its outer runs on purpose, to measure the curvature.
    is_design = is_designed(scheduler.table, list_columns(scheduler.searches[space].best.fit.terms))
    return max([2 if is_design else 1, *degrees])
