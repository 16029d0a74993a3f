"""Pilot equations, whose residuals are used to estimate a noise's parameters and to find outliers.

The best equation is not enough for that, as it may have spent terms on the very drift or wild row that is in question.
So shorter equations serve as pilots too.
"""

from symciper.algebra.terms import list_fitted_atoms
from symciper.discovery.finishing import finish_fits
from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome
from symciper.search.scheduler import Scheduler


def select_pilots(outcome: SearchOutcome) -> list[FittedModel]:
    """Return the best equation, and the shorter ones of the front that are nearest to a constant and to the best."""
    count = DISCOVERY_SETTINGS.pilots_per_end
    shorter = [model for model in outcome.front if model.size < outcome.best.size]
    return list(dict.fromkeys([outcome.best, *shorter[:count], *shorter[-count:]]))


def fit_reduced_pilots(scheduler: Scheduler, best: FittedModel) -> list[FittedModel]:
    """Refit a law without each of its nested terms in turn. A pole can hide an outlier in every law of the front."""
    terms = best.equation.terms
    if scheduler.winner.language not in ("laws", "familiar") or not scheduler.table.in_memory or len(terms) < 2:
        return []
    nested_terms = [term for term in terms if list_fitted_atoms([term])]
    if not nested_terms:
        return []

    search = scheduler.searches[scheduler.winner]
    structures = [tuple(term for term in terms if term != dropped) for dropped in nested_terms]
    fits_per_structure = search.problem.fit(structures, [best.equation] * len(structures))
    fits = [fit for structure_fits in fits_per_structure for fit in structure_fits]
    if not fits:
        return []
    fits_with_bits = list(zip(fits, search.scorer.split_bits(fits), strict=True))
    return finish_fits(search.problem, fits_with_bits, best.statistics.score, best.statistics.candidate_count, ())
