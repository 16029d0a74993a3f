"""The default score: the stochastic complexity of a linear model with normal errors."""

import numpy as np

from symciper.arrays import Floats
from symciper.scores.base import SCORES, Candidates, Code, Score, gaussian_bits


class NML(Score):
    """Rissanen's normalised maximum likelihood, in Stirling's form, plus the structure's code.

    With ``k`` coefficients, ``m`` rows after the constant's, and the noise ``S = RSS/(m - k)``, the data
    cost ``(m - k)/2·log S + k/2·log(max((TSS - RSS)/k, S))``: a coefficient is paid for by how far it stands
    above the noise. The constant is coded to the target's own spread, so an offset costs nothing extra.
    """

    def __call__(self, candidates: Candidates) -> Floats:
        k, rows = candidates.parameters, candidates.rows
        free = np.maximum(rows - candidates.constants - k, 0.5)
        noise = candidates.rss / free
        signal = np.maximum((candidates.total - candidates.rss) / np.maximum(k, 1), noise)
        fixed = candidates.constants * np.log2(rows) + np.log2(np.maximum(k, 1) * np.where(k, free, 1))
        return np.asarray(candidates.structure_bits + (free * np.log2(noise) + k * np.log2(signal) + fixed) / 2)

    def _code(self, candidates: Candidates) -> Code:
        errors = gaussian_bits(candidates)
        return Code(candidates.structure_bits, self(candidates) - candidates.structure_bits - errors, errors)


SCORES["nml"] = NML()
