"""The alphabets of piecewise equations and of trees: that of polynomials, with candidate breakpoints."""

import numpy as np

from symciper.algebra.alphabet import Alphabet, Series, count_products
from symciper.algebra.pieces import is_test
from symciper.algebra.terms import Term
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.piecewise.breakpoints import choose_round_between
from symciper.piecewise.settings import PIECEWISE_SETTINGS
from symciper.request.alphabets import build_polynomial_alphabet

MAX_EXPONENT = 2  # of a column: breaks take the place of higher powers


class PiecewiseAlphabet(Alphabet):
    """The alphabet of polynomials, with kinks and steps instead of high powers."""

    @property
    def default_max_degree(self) -> int:
        return PIECEWISE_SETTINGS.max_degree if self.breakpoints else super().default_max_degree


class TreeAlphabet(PiecewiseAlphabet):
    """The alphabet of trees, in which a term is the tests on the way to a leaf times a monomial of that leaf.

    The tests are coded with the tree's forks. So a term costs only the degree of its monomial, and at least 1.
    """

    least_max_degree = 1  # a leaf with a constant alone is still a term

    def compute_cost(self, term: Term) -> int:
        if not term:
            return 0
        return max(super().compute_cost(_drop_tests(term)), 1)

    def is_counted(self, term: Term) -> bool:
        monomial = _drop_tests(term)
        return not monomial or super().is_counted(monomial)

    def _count_up_to(self, top: int) -> Series:
        """Count the monomials of each cost, without any breaks."""
        return count_products(tuple(self._count_letters(top).items()), top)


def build_piecewise_alphabet(table: Table, tree: bool, logs: bool = False) -> Alphabet:
    """Return the alphabet of piecewise equations or, if ``tree``, of trees. Only a tree splits on a flag."""
    letters = {
        atom: powers._replace(max_exponent=min(powers.max_exponent, MAX_EXPONENT))
        for atom, powers in build_polynomial_alphabet(table, logs=logs).letters.items()
    }
    columns = [atom.column for atom, powers in letters.items() if not atom.shape and (tree or powers.max_exponent > 1)]
    if not tree:
        columns = columns[: PIECEWISE_SETTINGS.max_break_columns]
    cuts = {}
    for column in columns:
        breakpoints = _choose_candidate_breakpoints(table.sample.inputs[column], table.sample.weights)
        if len(breakpoints):
            cuts[column] = breakpoints
    alphabet_class = TreeAlphabet if tree else PiecewiseAlphabet
    return alphabet_class(table.notation, letters, None, cuts)


def _choose_candidate_breakpoints(x: Floats, weights: Floats) -> Floats:
    """Return a round number in each gap between a column's values or, if those are many, in the gaps at quantiles."""
    bins = PIECEWISE_SETTINGS.bins
    values, value_of_row = np.unique(x, return_inverse=True)
    if len(values) <= bins:
        gaps = np.arange(len(values) - 1)
    else:
        cumulative = np.cumsum(np.bincount(value_of_row, weights))
        at_quantiles = np.searchsorted(cumulative[:-1], np.arange(1, bins) / bins * cumulative[-1])
        gaps = np.unique(np.minimum(at_quantiles, len(values) - 2))
    return np.array([choose_round_between(float(values[gap]), float(values[gap + 1])) for gap in gaps])


def _drop_tests(term: Term) -> Term:
    return tuple((atom, exponent) for atom, exponent in term if not is_test(atom))
