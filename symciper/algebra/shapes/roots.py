"""Shapes for the powers that a term cannot express, since the exponents in a term are multiples of 1/2.

So ``x**(2/3)`` is the square of the atom ``x**(1/3)``, and ``x**0.8`` is an atom with a fitted exponent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from symciper.algebra.exact import Exact
from symciper.algebra.shapes.shape import Shape, register


@dataclass(eq=False, repr=False)
class Root(Shape):
    """The power ``u0**(1/denominator)``."""

    denominator: int = 1

    def get_exponent(self, parameters: Sequence[float]) -> Fraction:
        return Fraction(1, self.denominator)


class FittedPower(Shape):
    """The power ``u0**k0``. Its exponent is a fraction once it has been snapped to one."""

    has_log_coefficient = True

    def get_exponent(self, parameters: Sequence[float]) -> Fraction | float:
        exponent = parameters[0]
        if isinstance(exponent, Exact) and not exponent.pi_exponent:
            return exponent.ratio
        return exponent


_ROOT_PRICES = {3: 2, 4: 2, 5: 2, 10: 3}  # by denominator

ROOTS = {n: register(Root(f"u0**(1/{n})", price=price, denominator=n)) for n, price in _ROOT_PRICES.items()}
FITTED_POWER = register(FittedPower("u0**k0"))
