"""The paper's proper score, which is a two-part code in which everything is sent as an integer."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from symciper.arrays import Floats
from symciper.errors import InputError
from symciper.scores.base import SCORES, Candidates, Code, Score, is_finite_number
from symciper.scores.codes import compute_size_bits, compute_universal_bits

# These are 64 evenly spaced quantiles of the absolute value of a standard normal variable.
_HALF_NORMAL_QUANTILES = np.array([NormalDist().inv_cdf(0.5 + (step + 0.5) / 128) for step in range(64)])


@dataclass(frozen=True)
class Proper(Score):
    """The universal code of each residual, plus the structure's code, plus coefficients of a fixed length.

    The paper gives neither parameter. The defaults came nearest to its tables on its nine small data sets.

    Parameters
    ----------
    epsilon
        The precision to which residuals are coded, as a share of the target's standard deviation.
        A finer precision buys more terms.
    coefficient_bits
        The length of each coefficient's code.
    """

    epsilon: float = 0.25
    coefficient_bits: float = 32.0

    def __post_init__(self) -> None:
        if not (is_finite_number(self.epsilon) and self.epsilon > 0):
            raise InputError(f"epsilon must be a number above 0, not {self.epsilon!r}.")
        if not (is_finite_number(self.coefficient_bits) and self.coefficient_bits >= 0):
            raise InputError(f"coefficient_bits must be a number, 0 or more, not {self.coefficient_bits!r}.")

    def residual_code(self, residuals: Floats) -> Floats:
        """Return the bits for each standardised residual, which is rounded up to a multiple of ``epsilon``."""
        multiples = np.ceil(np.abs(residuals) / self.epsilon)
        largest = multiples.max(initial=0)
        if largest < len(multiples):  # A table of all the values is then quicker.
            table = compute_universal_bits(np.arange(largest + 1))
            return np.asarray(table[multiples.astype(int)])
        return compute_universal_bits(multiples)

    def lower_bound(self, candidates: Candidates) -> Floats:
        """Return the model's code plus one bit a row, which is what residuals of zero would cost."""
        code = self._code(candidates)
        return np.asarray(code.structure + code.coefficients + candidates.rows)

    def _code(self, candidates: Candidates) -> Code:
        sizes = candidates.sizes
        lengths = candidates.lengths
        # The paper sends the size and the length as two plain integers, in place of the usual code for them.
        choice_bits = candidates.structure_bits - compute_size_bits(sizes, lengths)
        residual_bits = candidates.residual_bits
        if residual_bits is None:
            residual_bits = self._estimate_residual_bits(candidates)
        return Code(
            structure=choice_bits + compute_universal_bits(sizes) + compute_universal_bits(lengths),
            coefficients=self.coefficient_bits * (candidates.parameters + candidates.constants),
            errors=residual_bits,
        )

    def _estimate_residual_bits(self, candidates: Candidates) -> Floats:
        """Return what normal residuals would cost. The screen ranks by this, as it has only their sum of squares."""
        residuals = np.multiply.outer(np.sqrt(candidates.rss / candidates.rows), _HALF_NORMAL_QUANTILES)
        bits = self.residual_code(residuals.ravel()).reshape(residuals.shape)
        return np.asarray(candidates.rows * bits.mean(axis=-1))


SCORES["proper"] = Proper()
