"""The proposer and the beam for trees.

A tree is a polynomial in steps, but its terms only pay together, so single moves would not find it. A tree is
therefore grown by `tree_growth`, and proposed whole.
"""

import math
from collections.abc import Iterator

import numpy as np

from symciper.algebra.terms import ONE, Term
from symciper.piecewise.breakpoints import compute_min_piece_rows
from symciper.piecewise.leaves import TreeData
from symciper.piecewise.settings import PIECEWISE_SETTINGS
from symciper.piecewise.tree_growth import TreeGrower
from symciper.search.beams import Beam, Proposal
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit


class TreeBeam(Beam):
    """A beam that takes one step, with no parent."""

    def select_parents(self) -> list[ScoredFit] | None:
        return None if self._steps_as_best else []


def propose_trees(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Grow one tree, and propose it at each strength of pruning."""
    problem = context.problem
    root = min(context.beam.hall_of_fame.fitted, key=lambda scored: scored.size)
    has_classes = problem.model_class.noise.has_implied_size
    min_rows = PIECEWISE_SETTINGS.fewest_piece_rows if has_classes else compute_min_piece_rows(problem)
    grower = TreeGrower(problem=problem, data=_build_tree_data(context), has_classes=has_classes, min_rows=min_rows)
    for structure in grower.grow_structures():
        context.stats.generated += 1
        yield Proposal(structure, root)


def _build_tree_data(context: SearchContext) -> TreeData:
    """Return the rows in memory as a weighted linear problem, with the terms that a leaf may use."""
    problem = context.problem
    alphabet = context.refiner.alphabet
    noise = problem.model_class.noise
    columns = problem.gathered_columns.rough
    target = columns.block.target
    counts = columns.block.weights
    weights = counts if columns.root_weights is None else columns.root_weights**2
    if noise.prior_precision and not noise.has_implied_size:
        # The working response and weights of iteratively reweighted least squares, from near the target itself.
        guess = noise.guess_predictions(target)
        on_link_scale = noise.link.forward.value(guess)
        residuals, residual_slope = noise.compute_residuals(target, guess)
        slope = noise.link.compute_derivative(on_link_scale) * residual_slope
        target = on_link_scale + residuals / slope
        weights = weights * slope**2

    terms = _list_leaf_terms(context)
    degrees = [alphabet.compute_cost(term) for term in terms[1:]]
    naming_bits = [2, *(1 + math.log2(alphabet.count_terms(degree)) for degree in degrees)]  # the constant's come first
    return TreeData(
        terms=terms,
        values=np.ascontiguousarray(columns.stack(terms).T),
        term_bits=np.array(naming_bits) + PIECEWISE_SETTINGS.coefficient_bits,
        linear_terms=1 + degrees.count(1),
        target=target,
        counts=counts,
        weights=weights,
        variance_floor=context.scorer.loss_floor / problem.rows,
    )


def _list_leaf_terms(context: SearchContext) -> list[Term]:
    """Return the constant, and all monomials up to the highest degree that has not too many."""
    terms = [ONE]
    if context.options.max_degree == 0:
        return terms
    alphabet = context.refiner.alphabet
    max_degree = min(context.refiner.constraints.max_degree, PIECEWISE_SETTINGS.leaf_degree)
    for degree in range(1, int(max_degree) + 1):
        if degree == 1 or len(terms) + alphabet.count_terms(degree) <= PIECEWISE_SETTINGS.max_leaf_candidates:
            terms += [term for term in alphabet.list_multiples(terms) if alphabet.compute_cost(term) == degree]
    return terms
