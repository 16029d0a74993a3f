"""The paper's proper score: a two-part code in which everything is an integer."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from symciper.arrays import Floats
from symciper.errors import InputError
from symciper.scores.base import SCORES, Candidates, Code, Score, is_finite
from symciper.scores.codes import size_bits, universal

_NORMAL_SIZES = np.array([NormalDist().inv_cdf(0.5 + (step + 0.5) / 128) for step in range(64)])


@dataclass(frozen=True)
class Proper(Score):
    """The universal code of each residual, the structure's code, and coefficients of fixed length.

    The paper gives neither parameter. The defaults came nearest to its tables on its nine small data sets.

    Parameters
    ----------
    epsilon
        The precision to which residuals are coded, as a share of the target's standard deviation.
        A finer one buys more terms.
    coefficient_bits
        The length of each coefficient's code.
    """

    epsilon: float = 0.25
    coefficient_bits: float = 32.0

    def __post_init__(self) -> None:
        if not (is_finite(self.epsilon) and self.epsilon > 0):
            raise InputError(f"epsilon must be a number above 0, not {self.epsilon!r}.")
        if not (is_finite(self.coefficient_bits) and self.coefficient_bits >= 0):
            raise InputError(f"coefficient_bits must be a number, 0 or more, not {self.coefficient_bits!r}.")

    def residual_code(self, residuals: Floats) -> Floats:
        steps = np.ceil(np.abs(residuals) / self.epsilon)
        top = steps.max(initial=0)
        return universal(np.arange(top + 1))[steps.astype(int)] if top < len(steps) else universal(steps)

    def lower_bound(self, candidates: Candidates) -> Floats:
        """Return the model's code plus one bit a row, which is what residuals of zero would cost."""
        structure, coefficients, _ = self._code(candidates)
        return np.asarray(structure + coefficients + candidates.rows)

    def _code(self, candidates: Candidates) -> Code:
        sizes, lengths = candidates.sizes, candidates.lengths
        return Code(
            candidates.structure_bits - size_bits(sizes, lengths) + universal(sizes) + universal(lengths),
            self.coefficient_bits * (candidates.parameters + candidates.constants),
            self._expected_bits(candidates) if candidates.residual_bits is None else candidates.residual_bits,
        )

    def _expected_bits(self, candidates: Candidates) -> Floats:
        """Return what normal residuals would cost. The screen ranks by this, as it has only their sum of squares."""
        residuals = np.multiply.outer(np.sqrt(candidates.rss / candidates.rows), _NORMAL_SIZES)
        bits = self.residual_code(residuals.ravel()).reshape(residuals.shape)
        return np.asarray(candidates.rows * bits.mean(axis=-1))


SCORES["proper"] = Proper()
