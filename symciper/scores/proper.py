"""The paper's proper score: a two-part code in which everything is an integer."""

from dataclasses import dataclass

import numpy as np

from symciper.arrays import Floats
from symciper.errors import InputError
from symciper.scores.base import Candidates, Code, Score
from symciper.scores.codes import size_bits, universal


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
        if not (self.epsilon > 0 and self.coefficient_bits >= 0):
            raise InputError("epsilon must be above 0, and coefficient_bits must not be negative.")

    def residual_code(self, residuals: Floats) -> Floats:
        steps = np.ceil(np.abs(residuals) / self.epsilon)
        top = steps.max(initial=0)
        return universal(np.arange(top + 1))[steps.astype(int)] if top < len(steps) else universal(steps)

    def lower_bound(self, candidates: Candidates) -> Floats:
        """Return the model's code plus one bit a row, which is what residuals of zero would cost."""
        structure, coefficients, _ = self.code(candidates)
        return np.asarray(structure + coefficients + candidates.rows)

    def code(self, candidates: Candidates) -> Code:
        sizes, lengths = candidates.sizes, candidates.lengths
        return Code(
            candidates.structure_bits - size_bits(sizes, lengths) + universal(sizes) + universal(lengths),
            self.coefficient_bits * (candidates.parameters + candidates.constants),
            np.nan if candidates.residual_bits is None else candidates.residual_bits,
        )
