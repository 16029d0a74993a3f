"""When a search for a law ends. It always has more to try, so its work is bounded by a count."""

from collections.abc import Iterable

from symciper.algebra.terms import COMPOUND
from symciper.laws.beam import LawBeam
from symciper.laws.settings import LAW_SETTINGS
from symciper.search.loop import Search


def is_spent(search: Search, searches: Iterable[Search], most_work: float) -> bool:
    """Return whether the work of all ``searches`` is used up, or this one leaves only noise and has stalled."""
    beam = search.beam
    if not isinstance(beam, LawBeam) or search.best.fit not in beam.refined:
        return False
    if beam.is_exact and not search.checks.is_series:
        return True
    beams = (other.beam for other in searches)
    if beam.work >= LAW_SETTINGS.min_patience and sum(b.work for b in beams if isinstance(b, LawBeam)) >= most_work:
        return True
    if search.checks.leaves_pattern or search.checks.is_series:
        return False
    if _is_bare_monomial(search):
        return beam.fruitless > 0
    if beam.outlined < LAW_SETTINGS.blind_outlines and beam.complexity > LAW_SETTINGS.short_complexity:
        return False
    return beam.fruitless >= min(max(LAW_SETTINGS.min_patience, beam.complexity - 6), LAW_SETTINGS.max_patience)


def _is_bare_monomial(search: Search) -> bool:
    """Return whether one product of whole powers accounts for most of the target."""
    fit = search.best.fit
    plain = all(atom.column != COMPOUND and exponent % 1 == 0 for term in fit.terms for atom, exponent in term)
    return len(fit.terms) == 1 and not fit.has_constant and plain and search.problem.explains(fit)
