"""The default score for yes-or-no targets and counts, whose terms add up to log odds or to a log rate."""

import numpy as np

from symciper.scores.base import Candidates, Code, Score, compute_gaussian_bits


class Informed(Score):
    """Prices each coefficient by the Fisher information ``I`` that the rows have on it.

    A coefficient costs ``log(1 + I/10)`` bits, but at least ``log e`` and at most ``½·log(1 + 16·I)``. A parameter
    inside a function always costs the latter.

    Such a target says so little in each row that most real effects are weak, and yet together they predict. So with
    little information a term is as cheap as under AIC, and with much it is as expensive as under BIC.
    """

    def _code(self, candidates: Candidates) -> Code:
        information = np.asarray(candidates.information)
        full_price = np.log2(1 + 16 * information) / 2
        reduced_price = np.log2(np.maximum(1 + information / 10, np.e))
        discount = np.maximum(full_price - reduced_price, 0)
        return Code(
            structure=candidates.structure_bits,
            coefficients=candidates.parameters * full_price - candidates.sizes * discount,
            errors=compute_gaussian_bits(candidates),
        )
