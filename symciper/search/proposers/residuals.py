"""Proposers that add or remove many terms at once, which would take single moves many steps."""

import math
from collections.abc import Iterator

from symciper.algebra.terms import Structure
from symciper.fitting.model_class import Fit
from symciper.fitting.screen import eliminate_weak_terms
from symciper.request.settings import REQUEST_SETTINGS
from symciper.search.beams import Proposal
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.proposers.registry import adviser
from symciper.search.settings import SEARCH_SETTINGS


def propose_from_sweep(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Add the monomials that correlate with the best fit's residuals: the first few singly, and then all together.

    The *sweep* that finds those monomials is expensive, so it runs only in a step without parents.
    """
    if parents:
        return
    best = context.beam.best
    refiner = context.refiner
    monomials = context.problem.sweep_monomials(best.fit, refiner.pool_degree, refiner.constraints.max_degree)
    new_terms = [term for term in monomials if term not in best.fit.terms and refiner.alphabet.allows(term)]

    additions = [[term] for term in new_terms[: SEARCH_SETTINGS.single_sweep_terms]]
    if len(new_terms) > 1:
        additions.append(new_terms)
    for addition in additions:
        context.stats.generated += 1
        yield Proposal(tuple(sorted((*best.fit.terms, *addition))), best)


@adviser
def remove_weak_terms(context: SearchContext, parent: Fit) -> Iterator[Structure]:
    """Remove all the terms that no longer pay for themselves, if there are two or more."""
    if len(context.refiner.constraints.require) > REQUEST_SETTINGS.max_size:
        return
    problem = context.problem
    variance = max(problem.compute_rms_residual(parent) ** 2, problem.round_off)
    kept = eliminate_weak_terms(parent, variance * (SEARCH_SETTINGS.weak_term_margin + math.log(problem.rows)))
    if len(kept) < len(parent.terms) - 1:
        yield kept
