"""Kinks and steps."""

from dataclasses import dataclass

from symciper.algebra.shapes.shape import Shape, register


@dataclass(eq=False, repr=False)
class Break(Shape):
    """A function of a column that is 0 on one side of a break.

    Attributes
    ----------
    rises
        Whether that is the lower side, which has the break itself.
    jumps
        Whether it is a step, and not a kink.
    """

    rises: bool = True
    jumps: bool = False

    def role(self, index: int) -> str:
        return "break"


RISING = register(Break("Larger(u0 - k0, 0)"))
FALLING = register(Break("Larger(k0 - u0, 0)", rises=False))
ABOVE = register(Break("Step(u0 - k0)", jumps=True))
BELOW = register(Break("Upto(u0 - k0)", rises=False, jumps=True))
BREAKS = RISING, FALLING, ABOVE, BELOW

# A tree's tests of one level of a category, which are steps in its indicator.
IS, IS_NOT = register(Shape("Step(u0)")), register(Shape("Upto(u0)"))
