"""The rules by which the default search goes beyond polynomials under absolute noise, when the table calls for it.

They apply only where few inputs matter, or a short equation fits closely. Any other equation is an empirical summary,
whose residuals are mostly what it leaves out. Other forms or noises would cost much time there, and predict no better.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from symciper.algebra.pieces import list_breakpoints
from symciper.algebra.recognition import is_polynomial
from symciper.data.table import Table
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.familiar.rules import list_few_inputs, search_familiar_laws
from symciper.laws.rules import schedule_first_laws, schedule_laws
from symciper.noise.likelihood import Noise
from symciper.piecewise.rules import schedule_piecewise
from symciper.search.loop import Search
from symciper.search.scheduler import Scheduler, SearchTask
from symciper.search.settings import SEARCH_SETTINGS
from symciper.search.space import SearchSpace


def exclude_false_growth(scheduler: Scheduler) -> Iterable[SearchTask]:
    """Rule out each search under growing noise that only trades the large values for the small ones.

    Residuals with a pattern are no noise, so they say nothing of how noise grows. Such a fit is kept only if it also
    passes about as near to the large values as the best fit under absolute noise does. A fit that is worse than the
    mean is kept only for a target that spans decades. This rule has no tasks.
    """
    scheduler.passed_over = set()  # the rules that follow have to see every search
    default_noise = scheduler.request.noises[0]
    started = {space: search for space, search in scheduler.searches.items() if search.has_started and space.is_final}
    growing = {space: search.checks for space, search in started.items() if space.noise != default_noise}
    if growing:
        least_share = min(search.checks.unexplained_share for space, search in started.items() if space not in growing)
        max_share = max(DISCOVERY_SETTINGS.visible_miss_share, DISCOVERY_SETTINGS.visible_miss_ratio * least_share)
        scheduler.excluded = {
            space
            for space, checks in growing.items()
            if (checks.unexplained_share > max_share and checks.hints_at_pattern)
            or (checks.unexplained_share > max(max_share, 1) and not scheduler.request.spans_decades)
        }
    return ()


def schedule_growing_noise(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Give noise that grows with the value its own polynomials and familiar laws, if the residuals may grow."""
    default_noise, *other_noises = scheduler.request.noises
    spaces = [space for space in scheduler.rank_spaces() if space.noise == default_noise]
    has_begun = any(space.noise != default_noise for space in scheduler.searches)
    if not (other_noises and (has_begun or _may_have_growing_noise(scheduler, scheduler.searches[spaces[0]]))):
        return
    polynomial = next(space for space in spaces if space.language == "polynomial")
    for noise in other_noises:
        # Relative noise can favour a wholly different equation. With a floor it mostly favours the leader's.
        needs_trial = noise != other_noises[0] or not (_keeps_sign(scheduler.table) or scheduler.request.spans_decades)
        if needs_trial and not _has_been_refined(scheduler, noise):
            leading = next(space for space in scheduler.rank_spaces() if space.noise != noise)
            trial = replace(leading, noise=noise)
            yield SearchTask(trial, source=scheduler.searches[leading], refine=False)
            max_bits = scheduler.searches[leading].best.bits + DISCOVERY_SETTINGS.near_noise_bits
            if trial not in scheduler.eligible or scheduler.searches[trial].best.bits > max_bits:
                continue
        source = scheduler.searches[polynomial]
        # A long polynomial is only refitted, as each fit iterates. If it then leads, the rule for polynomials goes on.
        is_short = source.best.size < SEARCH_SETTINGS.long_size
        yield SearchTask(replace(polynomial, noise=noise), source=source, refine=is_short)
        yield from search_familiar_laws(scheduler, noise)


def _has_been_refined(scheduler: Scheduler, noise: Noise) -> bool:
    return any(search.beam.refined for space, search in scheduler.searches.items() if space.noise == noise)


def _keeps_sign(table: Table) -> bool:
    return bool(table.low[-1] >= 0 or table.high[-1] <= 0)


def _may_have_growing_noise(scheduler: Scheduler, leader: Search) -> bool:
    """Whether the leader's residuals grow with its predictions, or say too little to rule that out."""
    if not scheduler.table.sample.target.any() or (leader.beam.is_exact and not leader.checks.is_series):
        return False
    is_short = leader.best.size < SEARCH_SETTINGS.long_size
    is_close = leader.checks.unexplained_share < DISCOVERY_SETTINGS.close_fit_share
    if not ((is_short and is_close) or list_few_inputs(scheduler)):
        return False
    if scheduler.request.spans_decades or leader.checks.residuals_grow:
        return True
    smallest, largest = sorted(abs(float(ends[-1])) for ends in (scheduler.table.low, scheduler.table.high))
    if not (_keeps_sign(scheduler.table) and largest > DISCOVERY_SETTINGS.growing_noise_ratio * smallest):
        return False
    return len(scheduler.table.sample) < DIAGNOSTICS_SETTINGS.few_rows or leader.checks.leaves_pattern


def schedule_open_forms(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Go on to any law and to breaks, on a small budget, if few inputs matter and the leader leaves a pattern."""
    if not any(space.language == "laws" for space in scheduler.searches):
        leader = scheduler.searches[scheduler.rank_spaces()[0]]
        if not (list_few_inputs(scheduler) and _is_approximation(leader)):
            return
        scheduler.work_limit = DISCOVERY_SETTINGS.open_law_work
    yield from schedule_first_laws(scheduler)
    yield from schedule_laws(scheduler)
    yield from schedule_piecewise(scheduler, ["piecewise"])


def pass_over_unusual_forms(scheduler: Scheduler) -> Iterable[SearchTask]:
    """Rule out open laws, breaks and high powers that fit little better than a familiar law. This rule has no tasks.

    No real measurement follows its law exactly, and on many rows a flexible form can be paid for by the small rest. It
    is then no nearer to the truth, and it runs wild beyond the data.
    """
    eligible = scheduler.eligible
    spaces = scheduler.rank_spaces()
    familiar = next((eligible[space] for space in spaces if space.language == "familiar"), None)
    if familiar is None or not familiar.best.size:
        return ()
    settings = DISCOVERY_SETTINGS
    margin = min(settings.unusual_form_bits_per_row * familiar.problem.rows, settings.max_unusual_form_bits)
    for space in spaces:
        search = eligible[space]
        if familiar.best.bits - margin < search.best.bits < familiar.best.bits and _is_unusual(space, search):
            removes_pattern = familiar.checks.leaves_pattern and not search.checks.leaves_pattern
            is_short = search.best.size <= familiar.best.size + settings.pattern_terms
            if not (search.beam.is_exact or (removes_pattern and is_short)):
                scheduler.passed_over.add(space)
    return ()


def _is_unusual(space: SearchSpace, search: Search) -> bool:
    terms = search.best.fit.terms
    if space.language != "polynomial":
        return space.language != "familiar" and (bool(list_breakpoints(terms)) or not is_polynomial(terms))
    exponents = [exponent for term in terms for _, exponent in term]
    return len(terms) > 1 and max(exponents) > DISCOVERY_SETTINGS.max_usual_exponent


def _is_approximation(leader: Search) -> bool:
    """Whether the best equation leaves a pattern, or avoids one only by a series or by several high powers."""
    if leader.checks.leaves_pattern or leader.checks.is_series:
        return True
    terms = leader.best.fit.terms
    if leader.beam.is_exact or not is_polynomial(terms):
        return False
    high_powers = Counter(
        atom for term in terms for atom, exponent in term if exponent > DISCOVERY_SETTINGS.max_usual_exponent
    )
    return any(count > 1 for count in high_powers.values())
