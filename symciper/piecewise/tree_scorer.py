"""The code length of a tree: a bit for each node, each split's test, and each leaf's equation or exceptions."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from symciper.algebra.pieces import Fork, Summands, build_tree
from symciper.algebra.terms import ONE, Structure
from symciper.arrays import Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.model_class import Fit
from symciper.results.fitted_model import Bits
from symciper.scores.codes import exception_bits
from symciper.search.scorer import Scorer


class TreeScorer(Scorer):
    """A scorer that codes a structure as a tree.

    For a yes-or-no target under the default score, a leaf names one class and codes its *exceptions*, which are the
    rows that have the other class.
    """

    def compute_bits(self, fits: Sequence[Fit]) -> Floats:
        if not self._codes_exceptions:
            return super().compute_bits(fits)
        return np.array([sum(parts) for parts in self.split_bits(fits)])

    def split_bits(self, fits: Sequence[Fit]) -> list[Bits]:
        if not self._codes_exceptions:
            return super().split_bits(fits)
        return [self._code_decision_tree(fit) for fit in fits]

    def compute_structure_bits(self, structure: Structure) -> float:
        return self._compute_tree_bits(build_tree([(1.0, term) for term in structure]))

    @property
    def _codes_exceptions(self) -> bool:
        return self.problem.model_class.noise.has_implied_size and self.score is self._default_score

    def _code_decision_tree(self, fit: Fit) -> Bits:
        """Return the bits of a tree of classes: its structure, one bit for each leaf's class, and the exceptions."""
        counts, yes_counts = self.problem.reduce(_count_classes, operator.add, fit.terms or (ONE,))
        exceptions = np.minimum(yes_counts, counts - yes_counts)
        residual_bits = sum(map(exception_bits, counts.tolist(), exceptions.tolist()))
        # The other codes leave out the bits of the constant model's residuals, which are its deviance over 2·log(2).
        residual_bits -= self.problem.constant_loss / math.log(4)
        return Bits(self.compute_structure_bits(fit.terms) + self.problem.model_class.bits, len(counts), residual_bits)

    def _compute_tree_bits(self, tree: Fork[Summands] | Summands) -> float:
        if isinstance(tree, Fork):
            fork_bits = self.lattice_builder.alphabet.compute_fork_bits(tree.test)
            return fork_bits + self._compute_tree_bits(tree.no) + self._compute_tree_bits(tree.yes)
        if self.problem.model_class.noise.has_implied_size:  # a leaf of classes has no terms
            return 1
        terms = tuple(term for _, term in tree if term)
        return 1 + super().compute_structure_bits(terms)


def _count_classes(columns: DesignColumns, leaves: Structure) -> Floats:
    """Return, for each leaf, the number of a block's rows in it, and the number of those that have the class yes."""
    weights = columns.block.weights
    return np.array([weights, weights * columns.block.target]) @ columns.stack(leaves).T
