"""The paper's ad-hoc score, which charges for the sum of the terms' degrees as BIC charges for parameters."""

import math

from symciper.scores.base import SCORES, Candidates, Code, Score, compute_gaussian_bits


class AdHoc(Score):
    """Half of ``length·log n + n·log MSE``. The paper's formula is twice a code length."""

    def _code(self, candidates: Candidates) -> Code:
        bits_per_degree = math.log2(candidates.rows) / 2
        # Each term's first degree is counted as its coefficient, and the rest as structure.
        return Code(
            structure=(candidates.lengths - candidates.sizes) * bits_per_degree,
            coefficients=candidates.parameters * bits_per_degree,
            errors=compute_gaussian_bits(candidates),
        )


SCORES["adhoc"] = AdHoc()
