"""Links: the scales on which terms add up under some noises, as in a generalised linear model."""

import math
from typing import NamedTuple

import numpy as np

from symciper.algebra.shapes.shape import Shape, shape_of
from symciper.arrays import Floats


class Link(NamedTuple):
    """A one-to-one map between the target and the scale on which the terms add up.

    Attributes
    ----------
    name
        How saved files write it.
    forward, inverse
        The shapes that take the target to the link's scale, and back.
    low, high
        The range of targets that the inverse can return.
    multiplies
        Whether the terms are factors of the target, so that the constant takes the logarithm of its unit.
    """

    name: str
    forward: Shape
    inverse: Shape
    low: float = -math.inf
    high: float = math.inf
    multiplies: bool = False

    def slope(self, total: Floats) -> Floats:
        """Return the derivative of the target by the sum of the terms."""
        return self.inverse.operand_derivatives(total)[0]


class _Logit(Link):
    def slope(self, total: Floats) -> Floats:
        """The slope is even, and overflows on one side."""
        return super().slope(np.abs(total))


IDENTITY = Link("y", shape_of("u0"), shape_of("u0"))
LOG_RATE = Link("log(y)", shape_of("log(u0)"), shape_of("exp(u0)"), low=0, multiplies=True)
LOGIT = _Logit("logit(y)", shape_of("log(u0/(1 - u0))"), shape_of("1/(1 + exp(-u0))"), 0, 1)
