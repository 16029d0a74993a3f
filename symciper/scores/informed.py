"""The default score where terms add up to log odds or to a log rate, which are known only roughly."""

import numpy as np

from symciper.scores.base import Candidates, Code, Score, gaussian_bits


class Informed(Score):
    """A coefficient costs ``log(1 + I/10)`` bits, for the information ``I`` on it: from ``log e`` to ``½·log 16I``.

    Such a target says so little in each row that most real effects are weak, and yet together they predict. So with
    little information a term is as cheap as by Akaike's rule, and with much as dear as by Schwarz's.
    """

    def _code(self, candidates: Candidates) -> Code:
        information = np.asarray(candidates.information)
        dear = np.log2(1 + 16 * information) / 2
        cheap = np.log2(np.maximum(1 + information / 10, np.e))
        saved = np.maximum(dear - cheap, 0)  # but not on the numbers inside functions
        coefficients = candidates.parameters * dear - candidates.sizes * saved
        return Code(candidates.structure_bits, coefficients, gaussian_bits(candidates))
