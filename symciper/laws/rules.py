"""The scheduler's rules for laws: under which noise the search runs, and for how long.

A rule is a generator of search tasks. The scheduler runs the first task that is not yet done, and then asks the rules
again from the top. So the code after a ``yield`` runs only once that task has nothing left to do.
"""

from collections.abc import Iterator

from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.laws.beam import LawBeam
from symciper.laws.settings import LAW_SETTINGS
from symciper.laws.space import LawSpace
from symciper.noise.likelihood import Noise
from symciper.search.scheduler import Scheduler, SearchTask


def schedule_first_laws(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Take the first steps for laws before any for polynomials, which a short law soon outruns."""
    yield SearchTask(LawSpace(scheduler.request.noises[0]), refine=False)
    space = _choose_space(scheduler, _choose_first_noise(scheduler))
    yield SearchTask(space, refine=False)
    search = scheduler.searches[space]
    if search.has_started and isinstance(search.beam, LawBeam):
        is_early = search.beam.transform_rounds < LAW_SETTINGS.early_rounds and not search.beam.is_exact
        if is_early or search.best.fit not in search.beam.refined:
            yield SearchTask(space)
        if search.beam.is_exact:
            yield from _rescore_finalists(scheduler, space, space.noise)


def schedule_laws(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Search under the first noise until the residuals show no pattern, and from then on under the leading noise."""
    first = _choose_space(scheduler, _choose_first_noise(scheduler))
    if not scheduler.searches[first].has_started:
        return
    yield from _rescore_finalists(scheduler, first, first.noise)
    if first.approximates_noise:  # a refit under absolute noise is cheap, and may show that it was right all along
        yield from _try_other_noises(scheduler, first)
    leader = scheduler.searches[scheduler.rank_spaces()[0]]
    if leader.checks.leaves_pattern and not _should_give_way(scheduler, first):
        yield from _continue_search(scheduler, first)
    yield from _try_other_noises(scheduler, first)

    leading = _choose_leading_space(scheduler)
    if leading == first or scheduler.searches[first].beam.is_exact:
        yield from _continue_search(scheduler, first)
        return
    if leading not in scheduler.searches:
        yield SearchTask(leading, scheduler.searches[first], refine=False)
    if scheduler.searches[leading].has_started:
        yield from _rescore_finalists(scheduler, leading, leading.noise)
        yield from _continue_search(scheduler, leading)
        yield from _rescore_finalists(scheduler, leading, first.noise)


def _choose_first_noise(scheduler: Scheduler) -> Noise:
    """Prefer relative noise for a target that spans decades. Under absolute noise only its largest rows count."""
    noises = scheduler.request.noises
    for noise in noises:
        if noise.proportional and scheduler.request.spans_decades:
            return noise
    return noises[0]


def _choose_space(scheduler: Scheduler, noise: Noise) -> LawSpace:
    """Return the space that searches for laws under a noise. Relative noise would make every fit iterate."""
    # Fixed error bars would take a limit for a value.
    may_approximate = scheduler.operator.is_extended and not scheduler.table.is_censored
    return LawSpace(noise, approximates_noise=noise.proportional and may_approximate)


def _choose_leading_space(scheduler: Scheduler) -> LawSpace:
    """Return the space that searches for laws under the noise of the best equation so far."""
    return _choose_space(scheduler, scheduler.rank_spaces()[0].noise)


def _should_give_way(scheduler: Scheduler, first: LawSpace) -> bool:
    """Return whether the first search has stalled, and the search under the leading noise has not."""
    leading = _choose_leading_space(scheduler)
    has_stalled = _count_parents_since_gain(scheduler, first) >= LAW_SETTINGS.max_patience
    return has_stalled and _count_parents_since_gain(scheduler, leading) < LAW_SETTINGS.min_patience


def _count_parents_since_gain(scheduler: Scheduler, space: LawSpace) -> int:
    if space not in scheduler.searches:
        return 0
    beam = scheduler.searches[space].beam
    return beam.parents_since_gain if isinstance(beam, LawBeam) else 0


def _try_other_noises(scheduler: Scheduler, space: LawSpace) -> Iterator[SearchTask]:
    """Score a search's finalists under each noise, but under relative noise only if their residuals may grow."""
    search = scheduler.searches[space]
    for noise in scheduler.request.noises:
        if noise == space.noise or search.beam.is_exact or noise.explain_unsuitability(scheduler.table):
            continue
        is_too_small_to_tell = len(scheduler.table.sample) < DIAGNOSTICS_SETTINGS.few_rows
        if not noise.proportional or is_too_small_to_tell or search.checks.residuals_grow:
            yield from _rescore_finalists(scheduler, space, noise)


def _rescore_finalists(scheduler: Scheduler, space: LawSpace, noise: Noise) -> Iterator[SearchTask]:
    """Fit and score a search's finalists under a noise, once its best has been simplified."""
    search = scheduler.searches[space]
    scoring_space = LawSpace(noise)
    if scoring_space != space and search.best.fit in search.beam.refined:
        yield SearchTask(scoring_space, search, refine=False)


def _continue_search(scheduler: Scheduler, space: LawSpace) -> Iterator[SearchTask]:
    """Take in familiar laws and short polynomials that leave only noise, and ask for a step unless one is exact."""
    for other_space, search in scheduler.eligible.items():
        is_source = other_space.language in ("polynomial", "familiar") and not other_space.all_rows
        if not is_source or search.checks.is_series:  # a series that reaches round-off must not end the search
            continue
        if search.beam.is_exact and not (space.approximates_noise and scheduler.request.spans_decades):
            return
        is_short = not other_space.centred and search.best.size <= LAW_SETTINGS.max_size
        if other_space.language == "familiar" or (is_short and not search.checks.leaves_pattern):
            yield SearchTask(space, search, refine=False)
    yield SearchTask(space)
