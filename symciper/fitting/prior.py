"""Applies a normal prior to the coefficients of log odds and log rates, as ridge regression does.

The prior adds one row to the least-squares problem for each parameter, which pulls that parameter towards 0.
"""

import math
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.arrays import Floats
from symciper.fitting import linear
from symciper.fitting.columns import DesignColumns


class Prior(NamedTuple):
    """A normal prior with a mean of 0 on each parameter of an equation.

    Attributes
    ----------
    root_precisions
        One over each parameter's prior standard deviation, or 0 for a parameter that has no prior.
    rows
        The number of rows in the table.
    """

    root_precisions: Floats
    rows: float

    @classmethod
    @np.errstate(all="ignore")
    def from_precision(cls, equation: Equation, precision: float, sample: DesignColumns, rows: float) -> "Prior":
        """Build the prior that gives this precision to the coefficient of each standardised term."""
        shares = sample.block.weights / sample.block.weights.sum()
        values = sample.stack(equation.terms)
        means = values @ shares
        variances = np.square(values - means[:, None]) @ shares
        root_precisions = np.zeros(len(equation.parameters))
        root_precisions[equation.coefficient_slice] = np.sqrt(precision * np.nan_to_num(variances, posinf=0))
        return cls(root_precisions, rows)

    def add_to_factor(self, factor: Floats, parameters: Floats) -> Floats:
        """Add the prior's rows to a factor. The more overdispersed the data are, the more the prior weighs."""
        dispersion = max(float(factor[:, -1] @ factor[:, -1]) / self.rows, 1)
        weights = self.root_precisions * math.sqrt(dispersion)
        # The factor has a column for a constant term even if the equation has none.
        padding = np.zeros((factor.shape[1] - 1 - len(weights), len(weights)))
        prior_columns = np.vstack([padding, np.diag(weights), -weights * parameters])
        return linear.factor_columns(np.hstack([factor.T, prior_columns]))
