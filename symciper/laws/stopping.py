"""When a search for a law ends.

Such a search always has more to try, so its work is limited. The limit is a count and not a time, so that every machine
gives the same result.
"""

from collections.abc import Iterable

from symciper.algebra.terms import COMPOUND
from symciper.laws.beam import LawBeam
from symciper.laws.settings import LAW_SETTINGS
from symciper.search.loop import Search


def should_stop(search: Search, searches: Iterable[Search], work_limit: float) -> bool:
    """Return whether a search is exact, or all ``searches`` have used up their work, or it has stalled at noise."""
    beam = search.beam
    if not isinstance(beam, LawBeam) or search.best.fit not in beam.refined:  # a new best is always simplified
        return False
    if beam.is_exact and not search.checks.is_series:
        return True
    if beam.work_done >= LAW_SETTINGS.min_patience and _sum_work(searches) >= work_limit:
        return True
    if search.checks.leaves_pattern or search.checks.is_series:
        return False

    # The best leaves only noise, but a shorter law may do so too.
    if _is_bare_monomial(search):
        return beam.parents_since_gain > 0
    excess_complexity = beam.best_complexity - LAW_SETTINGS.short_complexity
    if beam.transform_rounds < LAW_SETTINGS.independent_rounds and excess_complexity > 0:
        return False
    patience = min(max(LAW_SETTINGS.min_patience, excess_complexity), LAW_SETTINGS.max_patience)
    return beam.parents_since_gain >= patience


def _sum_work(searches: Iterable[Search]) -> float:
    return sum(search.beam.work_done for search in searches if isinstance(search.beam, LawBeam))


def _is_bare_monomial(search: Search) -> bool:
    """Return whether the best is one product of whole powers, and accounts for most of the target."""
    fit = search.best.fit
    if len(fit.terms) != 1 or fit.has_constant:
        return False
    has_whole_powers = all(atom.column != COMPOUND and exponent % 1 == 0 for atom, exponent in fit.terms[0])
    return has_whole_powers and search.problem.explains_most(fit)
