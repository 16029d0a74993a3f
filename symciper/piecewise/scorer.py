"""The code length of a piecewise equation, in which a product with a kink pays for resting on few rows.

Such a product is 0 on most rows and grows fast in one corner. If only a few rows lie in that corner, they alone set its
coefficient, and a new row a little further out gets a wild prediction. Among the many products that a search tries,
some fit those few rows by chance.
"""

import functools
from collections.abc import Callable

import numpy as np

from symciper.algebra.pieces import is_fixed_break, is_test
from symciper.algebra.terms import Structure, Term
from symciper.piecewise.settings import PIECEWISE_SETTINGS
from symciper.search.scorer import Scorer


class PiecewiseScorer(Scorer):
    """A scorer that adds the bits for thinly supported products to those of the breakpoints."""

    def compute_unshared_breakpoint_bits(self, structure: Structure, term: Term) -> float:
        return super().compute_unshared_breakpoint_bits(structure, term) + self._get_corner_bits(term)

    def _compute_breakpoint_bits(self, structure: Structure) -> float:
        return super()._compute_breakpoint_bits(structure) + sum(map(self._get_corner_bits, structure))

    @functools.cached_property
    def _get_corner_bits(self) -> Callable[[Term], float]:
        return functools.cache(self._compute_corner_bits)

    @functools.cached_property
    def _open_columns(self) -> set[int]:
        """The columns in which a new row may lie further out. A flag or a set level has many rows at both its ends."""
        sample = self.problem.table.sample
        rows_at_ends = [
            (sample.inputs == end(sample.inputs, axis=1, keepdims=True)) @ sample.weights for end in (np.min, np.max)
        ]
        return set(np.flatnonzero(np.minimum(*rows_at_ends) < PIECEWISE_SETTINGS.min_piece_rows).tolist())

    def _compute_corner_bits(self, term: Term) -> float:
        """Return the bits for each further column that grows with a kink, divided by the rows that carry the term."""
        growing = [atom for atom, _ in term if atom.level is None and not is_test(atom)]
        columns = {atom.column for atom in growing}
        further_columns = len(columns) - 1
        if further_columns < 1 or not any(map(is_fixed_break, growing)) or columns.isdisjoint(self._open_columns):
            return 0.0
        return PIECEWISE_SETTINGS.corner_bits * further_columns / self._count_carrying_rows(term)

    def _count_carrying_rows(self, term: Term) -> float:
        """Return Kish's effective number of rows, (Σt²)² / Σt⁴, as a row's weight in the coefficient is t²."""
        sample = self.problem.sample
        squares = np.square(sample.evaluate_term(term))
        if not squares.any():
            return 1.0
        squares /= squares.max()
        counts = sample.block.weights
        return float((counts @ squares) ** 2 / (counts @ np.square(squares)))
