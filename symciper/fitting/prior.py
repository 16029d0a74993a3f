"""A normal prior on log odds and log rates, as one more error for each coefficient."""

import math
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.arrays import Floats
from symciper.fitting import linear
from symciper.fitting.columns import DesignColumns


class Prior(NamedTuple):
    """What each of an equation's numbers is multiplied by to count as an error, beside so many rows."""

    pulls: Floats
    rows: float

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, equation: Equation, precision: float, sample: DesignColumns, rows: float) -> "Prior":
        """Take a precision for terms whose variance is 1 to the terms as they are."""
        shares, pulls = sample.block.weights / sample.block.weights.sum(), np.zeros(len(equation.parameters))
        values = sample.stack(equation.terms)
        variances = np.square(values - (values @ shares)[:, None]) @ shares
        pulls[equation.coefficient_slice] = np.sqrt(precision * np.nan_to_num(variances, posinf=0))
        return cls(pulls, rows)

    def joined(self, factor: Floats, numbers: Floats) -> Floats:
        """Add it to a factor of the rows. The more those scatter, the more it weighs against them."""
        pulls = self.pulls * math.sqrt(max(float(factor[:, -1] @ factor[:, -1]) / self.rows, 1))
        unused = np.zeros((factor.shape[1] - 1 - len(pulls), len(pulls)))  # a constant that the equation lacks
        return linear.triangle(np.hstack([factor.T, np.vstack([unused, np.diag(pulls), -pulls * numbers])]))
