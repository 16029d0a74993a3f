"""Trees as a proposer: a polynomial in steps has too many terms that only pay together for single moves to find."""

import math
from collections.abc import Iterator

import numpy as np

from symciper import budgets
from symciper.algebra.terms import ONE, Term
from symciper.fitting.leaves import Stand
from symciper.search.beams import Proposal
from symciper.search.growth import Grower
from symciper.search.proposers.setting import Setting, proposer
from symciper.search.standings import Scored

NUMBER_BITS = 4.0  # for a coefficient while a tree grows: the score then judges it in full


@proposer(lambda setting: setting.grows)
def trees(setting: Setting, parents: list[Scored]) -> Iterator[Proposal]:
    problem, parent = setting.problem, min(setting.beam.standings.fitted, key=lambda scored: scored.size)
    fewest = min(max(problem.rows / 10, 2), 2 if problem.form.noise.implied else budgets.PIECE_ROWS)
    for structure in Grower(problem, _stand(setting), problem.form.noise.implied, fewest).structures():
        setting.stats.generated += 1
        yield Proposal(structure, parent)


def _stand(setting: Setting) -> Stand:
    problem, alphabet, noise = setting.problem, setting.refiner.alphabet, setting.problem.form.noise
    columns, terms = problem.gathered.rough, _leaf_terms(setting)
    target, counts = columns.block.target, columns.block.weights
    weights = counts if columns.root is None else columns.root**2
    if noise.prior and not noise.implied:  # one step of a fit on the link's scale, from near the target itself
        total = noise.link.forward.value(guess := noise.guess(target))
        errors, slope = noise.errors(target, guess)
        gain = noise.link.slope(total) * slope
        target, weights = total + errors / gain, weights * gain**2
    degrees = [alphabet.cost(term) for term in terms[1:]]
    prices = np.array([2, *(1 + math.log2(alphabet.count(degree)) for degree in degrees)]) + NUMBER_BITS
    floor = setting.judge.floor / problem.rows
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


def _leaf_terms(setting: Setting) -> list[Term]:
    """Return the constant, and all monomials up to the highest degree that has not too many."""
    alphabet, terms = setting.refiner.alphabet, [ONE]
    top = 0 if setting.options.max_degree == 0 else min(setting.refiner.constraints.max_degree, budgets.LEAF_DEGREE)
    for degree in range(1, int(top) + 1):
        if degree == 1 or len(terms) + alphabet.count(degree) <= budgets.LEAF_TERMS:
            terms += [term for term in alphabet.multiples(terms) if alphabet.cost(term) == degree]
    return terms
