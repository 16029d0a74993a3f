"""The paper's ad-hoc score."""

import math

from symciper.scores.base import SCORES, Candidates, Code, Score, gaussian_bits


class AdHoc(Score):
    """``len·log n + n·log MSE``, halved, since as it stands it is twice a code length."""

    def _code(self, candidates: Candidates) -> Code:
        each = math.log2(candidates.rows) / 2
        return Code(
            (candidates.lengths - candidates.sizes) * each,
            candidates.parameters * each,
            gaussian_bits(candidates),
        )


SCORES["adhoc"] = AdHoc()
