"""The lecture's code for a tree: a bit for each node, each split, and each leaf's equation or its exceptions."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from symciper.algebra.pieces import Fork, Summands, tree_of
from symciper.algebra.terms import ONE, Structure
from symciper.arrays import Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.model_class import Fit
from symciper.results.fitted_model import Bits
from symciper.scores.codes import exception_bits
from symciper.search.scorer import Scorer


class TreeScorer(Scorer):
    """Under the default score, a leaf of classes names one and codes the rows that have the other."""

    def bits(self, fits: Sequence[Fit]) -> Floats:
        return np.array(list(map(sum, self.split_bits(fits)))) if self._classes else super().bits(fits)

    def split_bits(self, fits: Sequence[Fit]) -> list[Bits]:
        if not self._classes:
            return super().split_bits(fits)
        problem, parts = self.problem, []
        for fit in fits:
            counts, yes = problem.reduce(_tallies, operator.add, fit.terms or (ONE,))
            errors = sum(map(exception_bits, counts.tolist(), np.minimum(yes, counts - yes).tolist()))
            # Other codes leave out what the constant's errors cost.
            errors -= problem.constant_loss / math.log(4)
            parts.append(Bits(self.structure_bits(fit.terms) + problem.model_class.bits, len(counts), errors))
        return parts

    def structure_bits(self, structure: Structure) -> float:
        return self._tree_bits(tree_of([(1.0, term) for term in structure]))

    @property
    def _classes(self) -> bool:
        return self.problem.model_class.noise.implied and self.score is self._default

    def _tree_bits(self, tree: Fork[Summands] | Summands) -> float:
        if isinstance(tree, Fork):
            return (
                self.lattice_builder.alphabet.fork_bits(tree.test)
                + self._tree_bits(tree.no)
                + self._tree_bits(tree.yes)
            )
        terms = tuple(term for _, term in tree if term)
        return 1 + (0 if self.problem.model_class.noise.implied else super().structure_bits(terms))


def _tallies(columns: DesignColumns, leaves: Structure) -> Floats:
    weights = columns.block.weights
    return np.array([weights, weights * columns.block.target]) @ columns.stack(leaves).T
