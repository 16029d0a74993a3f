"""Proposers that add or remove many terms at once."""

import math
from collections.abc import Iterator

from symciper.algebra.terms import Structure
from symciper.fitting.model_class import Fit
from symciper.fitting.screen import needed_terms
from symciper.request.settings import REQUEST_SETTINGS
from symciper.search.beams import Proposal
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.proposers.registry import adviser


def propose_from_sweep(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """When the beam offers no parent, add the monomials that the best's residual points to: each alone, and all."""
    best, refiner = context.beam.best, context.refiner
    found = [] if parents else context.problem.sweep(best.fit, refiner.pool_degree, refiner.constraints.max_degree)
    found = [term for term in found if term not in best.fit.terms and refiner.alphabet.allows(term)]
    for terms in (*([term] for term in found[:4]), *([found] if len(found) > 1 else [])):
        context.stats.generated += 1
        yield Proposal(tuple(sorted((*best.fit.terms, *terms))), best)


@adviser
def remove_weak_terms(context: SearchContext, parent: Fit) -> Iterator[Structure]:
    """Remove all the terms that have stopped paying."""
    if len(context.refiner.constraints.require) > REQUEST_SETTINGS.max_size:
        return
    variance = max(context.problem.rms_residual(parent) ** 2, context.problem.round_off)
    kept = needed_terms(parent, variance * (4 + math.log(context.problem.rows)))
    if len(kept) < len(parent.terms) - 1:
        yield kept
