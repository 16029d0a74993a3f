"""Links: functions of the target that a sum of terms may stand for, in place of the target itself."""

import math
from typing import NamedTuple

from symciper.algebra import shapes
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
    """

    name: str
    forward: str
    inverse: str
    low: float = -math.inf
    high: float = math.inf

    def apply(self, target: Floats) -> Floats:
        return shapes.compiled(self.forward, 1, 0)(target)

    def invert(self, total: Floats) -> Floats:
        return shapes.compiled(self.inverse, 1, 0)(total)

    def slope(self, total: Floats) -> Floats:
        """Return the derivative of the target by the sum of the terms."""
        return shapes.compiled(self.inverse, 1, 0, by="u0")(total)


IDENTITY = Link("y", "u0", "u0")

LINKS = {
    link.name: link
    for link in (
        IDENTITY,
        Link("1/y", "1/u0", "1/u0"),
        Link("y^2", "u0**2", "sqrt(u0)", low=0),
        Link("1/y^2", "1/u0**2", "1/sqrt(u0)", low=0),
        Link("log(y)", "log(u0)", "exp(u0)", low=0),
        Link("sin(y)", "sin(u0)", "asin(u0)", low=-math.pi / 2, high=math.pi / 2),
        Link("cos(y)", "cos(u0)", "acos(u0)", low=0, high=math.pi),
    )
}
