"""Links: functions of the target that a sum of terms may stand for, in place of the target itself."""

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
        How users write it, such as ``"1/y"``.
    forward, inverse
        The shapes that take the target to the link's scale, and back.
    low, high
        The range of targets that the inverse can return.
    divides
        Whether the target has a pole where the sum is 0. A denominator would then say nothing new.
    multiplies
        Whether the terms are factors of the target, so that the constant takes the logarithm of its unit.
    """

    name: str
    forward: Shape
    inverse: Shape
    low: float = -math.inf
    high: float = math.inf
    divides: bool = False
    multiplies: bool = False

    def slope(self, total: Floats) -> Floats:
        """Return the derivative of the target by the sum of the terms."""
        return self.inverse.by_operands(total)[0]


class _Logit(Link):
    def slope(self, total: Floats) -> Floats:
        """The slope is even, and overflows on one side."""
        return super().slope(np.abs(total))


IDENTITY = Link("y", shape_of("u0"), shape_of("u0"))

LINKS = {
    link.name: link
    for link in (
        IDENTITY,
        Link("1/y", shape_of("1/u0"), shape_of("1/u0"), divides=True),
        Link("y^2", shape_of("u0**2"), shape_of("sqrt(u0)"), low=0),
        Link("1/y^2", shape_of("1/u0**2"), shape_of("1/sqrt(u0)"), low=0, divides=True),
        Link("log(y)", shape_of("log(u0)"), shape_of("exp(u0)"), low=0, multiplies=True),
        Link("sin(y)", shape_of("sin(u0)"), shape_of("asin(u0)"), low=-math.pi / 2, high=math.pi / 2),
        Link("cos(y)", shape_of("cos(u0)"), shape_of("acos(u0)"), low=0, high=math.pi),
    )
}

LOGIT = _Logit("logit(y)", shape_of("log(u0/(1 - u0))"), shape_of("1/(1 + exp(-u0))"), 0, 1)  # no law has it
