"""The default score, which is the stochastic complexity of a linear model with normal noise."""

import numpy as np

from symciper.arrays import Floats
from symciper.scores.base import SCORES, Candidates, Code, Score, compute_gaussian_bits


class NML(Score):
    """Rissanen's normalised maximum likelihood, in Stirling's approximation, plus the structure's code.

    Let there be ``k`` parameters, ``m`` rows after one for the constant term, and the noise variance
    ``S = RSS/(m - k)``. Then the data cost

        (m - k)/2·log S + k/2·log max((TSS - RSS)/k, S) + ½·log(k·(m - k))

    so that a coefficient costs more the further it stands above the noise. The constant term costs ``½·log n``. It is
    coded relative to the target's own spread, so a large offset costs nothing extra.
    """

    def __call__(self, candidates: Candidates) -> Floats:
        k = candidates.parameters
        degrees_of_freedom = np.maximum(candidates.rows - candidates.constants - k, 0.5)
        noise_variance = candidates.rss / degrees_of_freedom
        signal_variance = np.maximum((candidates.total - candidates.rss) / np.maximum(k, 1), noise_variance)

        # Each of these is twice its number of bits.
        variance_cost = degrees_of_freedom * np.log2(noise_variance) + k * np.log2(signal_variance)
        constant_cost = candidates.constants * np.log2(candidates.rows)
        stirling_cost = np.log2(np.maximum(k, 1) * np.where(k, degrees_of_freedom, 1))  # It is 0 if k is 0.
        return np.asarray(candidates.structure_bits + (variance_cost + (constant_cost + stirling_cost)) / 2)

    def _code(self, candidates: Candidates) -> Code:
        # This code has no separate parts. The coefficients are charged whatever the other two do not account for.
        residual_bits = compute_gaussian_bits(candidates)
        return Code(
            structure=candidates.structure_bits,
            coefficients=self(candidates) - candidates.structure_bits - residual_bits,
            errors=residual_bits,
        )


SCORES["nml"] = NML()
