"""Trees as a proposer: a polynomial in steps has too many terms that only pay together for single moves to find."""

import math
from collections.abc import Iterator

import numpy as np

from symciper.algebra.terms import ONE, Term
from symciper.piecewise.leaves import Stand
from symciper.piecewise.settings import PIECEWISE_SETTINGS
from symciper.piecewise.tree_growth import Grower
from symciper.search.beams import Beam, Proposal
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit

NUMBER_BITS = 4.0  # for a coefficient while a tree grows: the score then judges it in full


def trees(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    problem, parent = context.problem, min(context.beam.hall_of_fame.fitted, key=lambda scored: scored.size)
    fewest = min(max(problem.rows / 10, 2), 2 if problem.model_class.noise.implied else PIECEWISE_SETTINGS.piece_rows)
    for structure in Grower(problem, _stand(context), problem.model_class.noise.implied, fewest).structures():
        context.stats.generated += 1
        yield Proposal(structure, parent)


def _stand(context: SearchContext) -> Stand:
    problem, alphabet, noise = context.problem, context.refiner.alphabet, context.problem.model_class.noise
    columns, terms = problem.in_memory.rough, _leaf_terms(context)
    target, counts = columns.block.target, columns.block.weights
    weights = counts if columns.root_weights is None else columns.root_weights**2
    if noise.prior and not noise.implied:  # one step of a fit on the link's scale, from near the target itself
        total = noise.link.forward.value(guess := noise.guess(target))
        errors, slope = noise.residuals(target, guess)
        gain = noise.link.slope(total) * slope
        target, weights = total + errors / gain, weights * gain**2
    degrees = [alphabet.cost(term) for term in terms[1:]]
    prices = np.array([2, *(1 + math.log2(alphabet.count(degree)) for degree in degrees)]) + NUMBER_BITS
    floor = context.scorer.loss_floor / problem.rows
    return Stand(
        terms,
        np.ascontiguousarray(columns.stack(terms).T),
        prices,
        1 + degrees.count(1),
        target,
        counts,
        weights,
        floor,
    )


def _leaf_terms(context: SearchContext) -> list[Term]:
    """Return the constant, and all monomials up to the highest degree that has not too many."""
    alphabet, terms = context.refiner.alphabet, [ONE]
    top = (
        0
        if context.options.max_degree == 0
        else min(context.refiner.constraints.max_degree, PIECEWISE_SETTINGS.leaf_degree)
    )
    for degree in range(1, int(top) + 1):
        if degree == 1 or len(terms) + alphabet.count(degree) <= PIECEWISE_SETTINGS.leaf_terms:
            terms += [term for term in alphabet.multiples(terms) if alphabet.cost(term) == degree]
    return terms


class TreeBeam(Beam):
    """Takes one step, with no parent: a tree is proposed whole."""

    def next_parents(self) -> list[ScoredFit] | None:
        return None if self._steps else []
