"""Link functions, as in a generalised linear model.

Under most noises the terms add up to the target itself. For counts they add up to the logarithm of the rate, and for
a yes-or-no target to the log odds.
"""

import math
from typing import NamedTuple

import numpy as np

from symciper.algebra.shapes.shape import Shape, get_shape
from symciper.arrays import Floats


class Link(NamedTuple):
    """A one-to-one map between the target and the scale on which the terms add up.

    Attributes
    ----------
    name
        The link's name in saved files.
    forward, inverse
        The shapes that take the target to the link's scale, and back.
    low, high
        The range of targets that the inverse can return.
    is_multiplicative
        Whether the terms are factors of the target, so that the intercept absorbs the logarithm of its unit.
    """

    name: str
    forward: Shape
    inverse: Shape
    low: float = -math.inf
    high: float = math.inf
    is_multiplicative: bool = False

    def compute_derivative(self, total: Floats) -> Floats:
        """Return the derivative of the target by the sum of the terms."""
        return self.inverse.operand_derivatives(total)[0]


class _Logit(Link):
    """The log odds, with a derivative that does not overflow."""

    def compute_derivative(self, total: Floats) -> Floats:
        # The derivative is an even function, and its formula overflows only for negative sums.
        return super().compute_derivative(np.abs(total))


IDENTITY = Link("y", forward=get_shape("u0"), inverse=get_shape("u0"))
LOG_RATE = Link("log(y)", forward=get_shape("log(u0)"), inverse=get_shape("exp(u0)"), low=0, is_multiplicative=True)
LOGIT = _Logit("logit(y)", forward=get_shape("log(u0/(1 - u0))"), inverse=get_shape("1/(1 + exp(-u0))"), low=0, high=1)
