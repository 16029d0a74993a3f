"""The shapes of kinks and steps. Their parameter ``k0`` is the breakpoint."""

from dataclasses import dataclass

from symciper.algebra.shapes.shape import Shape, register


@dataclass(eq=False, repr=False)
class Break(Shape):
    """A function of a column that is 0 on one side of a breakpoint.

    Attributes
    ----------
    is_zero_below
        Whether the function is 0 on the lower side. The breakpoint itself belongs to the lower side.
    is_step
        Whether the function is a step, and not a kink.
    """

    is_zero_below: bool = True
    is_step: bool = False

    def describe_parameter(self, index: int) -> str:
        return "break"


RISING = register(Break("Larger(u0 - k0, 0)"))
FALLING = register(Break("Larger(k0 - u0, 0)", is_zero_below=False))
ABOVE = register(Break("Step(u0 - k0)", is_step=True))
BELOW = register(Break("Upto(u0 - k0)", is_zero_below=False, is_step=True))
BREAKS = (RISING, FALLING, ABOVE, BELOW)

# A tree tests one level of a category by a step in the indicator of that level.
IS = register(Shape("Step(u0)"))
IS_NOT = register(Shape("Upto(u0)"))
