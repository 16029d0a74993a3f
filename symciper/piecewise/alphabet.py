"""The alphabets of piecewise equations and of trees."""

import numpy as np

from symciper.algebra.alphabet import Alphabet, Series, choices
from symciper.algebra.pieces import is_test
from symciper.algebra.terms import (
    Term,
)
from symciper.data.table import Table
from symciper.piecewise.breakpoints import between
from symciper.piecewise.settings import PIECEWISE_SETTINGS
from symciper.request.alphabets import build_polynomial_alphabet


class PiecewiseAlphabet(Alphabet):
    """The polynomials' alphabet, with kinks and steps in the place of high powers."""

    @property
    def default_max_degree(self) -> int:
        return PIECEWISE_SETTINGS.max_degree if self.cuts else super().default_max_degree


class TreeAlphabet(PiecewiseAlphabet):
    """A tree's tests are coded as its forks, so a term has only the degree of its leaf's monomial, and at least 1."""

    least_max_degree = 1  # a leaf with a constant alone is still a term

    def cost(self, term: Term) -> int:
        return max(super().cost(tuple(factor for factor in term if not is_test(factor[0]))), int(bool(term)))

    def counts(self, term: Term) -> bool:
        monomial = tuple(factor for factor in term if not is_test(factor[0]))
        return not monomial or super().counts(monomial)

    def _count_up_to(self, top: int) -> Series:
        return choices(tuple(self._listed(top).items()), top)


def build_piecewise_alphabet(table: Table, tree: bool, logs: bool = False) -> Alphabet:
    """Return the polynomials' alphabet with breaks, which take the place of high powers. A tree also splits flags."""
    letters, cuts = build_polynomial_alphabet(table, logs=logs).letters, {}
    letters = {atom: powers._replace(cap=min(powers.cap, 2)) for atom, powers in letters.items()}
    numeric = [atom.column for atom, powers in letters.items() if not atom.shape and (tree or powers.cap > 1)]
    for column in numeric[: None if tree else PIECEWISE_SETTINGS.break_columns]:
        values, groups = np.unique(table.sample.inputs[column], return_inverse=True)
        shares = np.cumsum(np.bincount(groups, table.sample.weights))
        gaps = np.searchsorted(
            shares[:-1], np.arange(1, PIECEWISE_SETTINGS.cuts) / PIECEWISE_SETTINGS.cuts * shares[-1]
        )
        gaps = (
            np.arange(len(values) - 1)
            if len(values) <= PIECEWISE_SETTINGS.cuts
            else np.unique(np.minimum(gaps, len(values) - 2))
        )
        if len(gaps):
            cuts[column] = np.array([between(*values[gap : gap + 2].tolist()) for gap in gaps])
    return (TreeAlphabet if tree else PiecewiseAlphabet)(table.notation, letters, None, cuts)
