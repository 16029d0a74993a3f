"""Shapes with no fitted parameter: functions of one variable, such as ``log(x)``, and of two, such as ``x - z``."""

from symciper.algebra.settings import ALGEBRA_SETTINGS
from symciper.algebra.shapes.shape import Shape, register


class Exponential(Shape):
    """``exp(x)``, which suits only a variable of moderate size."""

    absorbs_powers = True

    def suits_range(self, low: float, high: float) -> bool:
        is_wide_enough = high - low > ALGEBRA_SETTINGS.min_unscaled_range
        return is_wide_enough and max(-low, high) < ALGEBRA_SETTINGS.max_unscaled_exp_argument


class Logarithm(Shape):
    """``log(x)``, which needs a positive variable."""

    def suits_range(self, low: float, high: float) -> bool:
        return low > 0


class AbsoluteValue(Shape):
    """``abs(x)``, which is new only for a variable that takes both signs."""

    def suits_range(self, low: float, high: float) -> bool:
        return low < 0 < high


class SumShape(Shape):
    """The sum of two variables."""

    needs_equal_units = True


class Difference(SumShape):
    """The difference of two variables."""

    is_difference = True


register(Shape("sin(u0)", family="sin", price=1, exponents=(1, 2)))
register(Shape("cos(u0)", family="cos", price=1, exponents=(1, 2)))
register(Exponential("exp(u0)", family="exp", price=1, exponents=(1, 2)))
LOG = register(Logarithm("log(u0)", family="log", price=1, exponents=(1, 2, 3)))
ABS = register(AbsoluteValue("Abs(u0)", family="abs", price=1))

DIFFERENCE = register(Difference("u0 - u1"))
SUM = register(SumShape("u0 + u1"))
DISTANCE = register(Shape("Abs(u0 - u1)"))
WAVES_OF_DIFFERENCE = {name: register(Shape(f"{name}(u0 - u1)")) for name in ("sin", "cos")}
