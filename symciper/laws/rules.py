"""The search for a law: under which noise it runs, and for how long."""

from collections.abc import Iterator

from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.laws.beam import LawBeam
from symciper.laws.settings import LAW_SETTINGS
from symciper.laws.space import LawSpace
from symciper.noise.likelihood import Noise
from symciper.search.scheduler import Scheduler, SearchTask


def first_laws(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Take the first steps for laws before any for polynomials, which a short law soon outruns."""
    if not scheduler.options.laws:
        return
    yield SearchTask(LawSpace(scheduler.request.noises[0]), refine=False)
    space = _searching_plan(scheduler, _first_noise(scheduler))
    yield SearchTask(space, refine=False)
    search = scheduler.searches[space]
    if search.started and isinstance(search.beam, LawBeam):
        is_early = search.beam.outlined < LAW_SETTINGS.first_outlines and not search.beam.is_exact
        if is_early or search.best.fit not in search.beam.refined:
            yield SearchTask(space)
        if search.beam.is_exact:
            yield from _hand_over(scheduler, space, space.noise)


def laws(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Search under the first noise until only noise is left, and from then on under whichever noise leads."""
    if not scheduler.options.laws:
        return
    first = _searching_plan(scheduler, _first_noise(scheduler))
    if not scheduler.searches[first].started:
        return
    yield from _hand_over(scheduler, first, first.noise)
    if first.rough:  # a refit under absolute errors is cheap, and may show that they were the right ones all along
        yield from _try_other_noises(scheduler, first)
    if scheduler.searches[scheduler.rank_spaces()[0]].checks.leaves_pattern and not _gives_way(scheduler, first):
        yield from _continue(scheduler, first)
    yield from _try_other_noises(scheduler, first)
    leading = _searching_plan(scheduler, scheduler.rank_spaces()[0].noise)
    if leading != first and not scheduler.searches[first].beam.is_exact:
        if leading not in scheduler.searches:
            yield SearchTask(leading, scheduler.searches[first], refine=False)
        if scheduler.searches[leading].started:
            yield from _hand_over(scheduler, leading, leading.noise)
            yield from _continue(scheduler, leading)
            yield from _hand_over(scheduler, leading, first.noise)
    else:
        yield from _continue(scheduler, first)


def _gives_way(scheduler: Scheduler, first: LawSpace) -> bool:
    """Return whether the first search has stalled, and the one under the leading noise has not."""
    spaces = first, _searching_plan(scheduler, scheduler.rank_spaces()[0].noise)
    beams = (scheduler.searches[space].beam if space in scheduler.searches else None for space in spaces)
    own, leading = (beam.fruitless if isinstance(beam, LawBeam) else 0 for beam in beams)
    return own >= LAW_SETTINGS.max_patience and leading < LAW_SETTINGS.min_patience


def _first_noise(scheduler: Scheduler) -> Noise:
    """Return relative errors for a target that spans decades: under absolute ones, only its largest rows count."""
    noises = scheduler.request.noises
    return next((noise for noise in noises if noise.proportional and scheduler.request.spans_decades), noises[0])


def _try_other_noises(scheduler: Scheduler, space: LawSpace) -> Iterator[SearchTask]:
    """Have a search's finalists judged under each noise, but under relative errors only if theirs may grow."""
    search = scheduler.searches[space]
    for noise in scheduler.request.noises:
        if noise == space.noise or search.beam.is_exact or noise.why_unsuitable(scheduler.table):
            continue
        if (
            not noise.proportional
            or len(scheduler.table.sample) < DIAGNOSTICS_SETTINGS.few_rows
            or search.checks.errors_grow
        ):
            yield from _hand_over(scheduler, space, noise)


def _searching_plan(scheduler: Scheduler, noise: Noise) -> LawSpace:
    return LawSpace(noise, rough=noise.proportional and scheduler.operator.is_extended)


def _hand_over(scheduler: Scheduler, space: LawSpace, noise: Noise) -> Iterator[SearchTask]:
    """Have a search's finalists judged under a noise, once its best has been tidied."""
    search, judged = scheduler.searches[space], LawSpace(noise)
    if judged != space and search.best.fit in search.beam.refined:
        yield SearchTask(judged, search, refine=False)


def _continue(scheduler: Scheduler, space: LawSpace) -> Iterator[SearchTask]:
    """Take in a polynomial that leaves only noise, and bid for a step if the search has any left."""
    for other, search in scheduler.eligible.items():
        is_polynomial = other.language == "polynomial" and not other.all_rows
        if is_polynomial and not search.checks.is_series:  # a series that reaches round-off would end the search
            if search.beam.is_exact and not (space.rough and scheduler.request.spans_decades):
                return
            if not other.centred and search.best.size <= LAW_SETTINGS.max_size and not search.checks.leaves_pattern:
                yield SearchTask(space, search, refine=False)
    yield SearchTask(space)
