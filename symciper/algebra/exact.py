"""Parameters that are known exactly, as a fraction times a power of π. Snapping a fitted value produces them."""

import math
from fractions import Fraction

import sympy


class Exact(float):
    """A float that remembers its exact value. Arithmetic treats it as any float, and printers write the exact value.

    Attributes
    ----------
    ratio, pi_exponent
        The value is ``ratio * π**pi_exponent``.

    Examples
    --------
    >>> number = Exact(Fraction(1, 4), -1)
    >>> round(number, 4), (-number).expr
    (0.0796, -1/(4*pi))
    """

    ratio: Fraction
    pi_exponent: int

    def __new__(cls, ratio: Fraction, pi: int = 0) -> "Exact":
        number = super().__new__(cls, ratio * math.pi**pi)
        number.ratio = ratio
        number.pi_exponent = pi
        return number

    def __reduce__(self) -> tuple[type, tuple[Fraction, int]]:
        return Exact, (self.ratio, self.pi_exponent)

    def __neg__(self) -> "Exact":
        return Exact(-self.ratio, self.pi_exponent)

    @property
    def expr(self) -> sympy.Expr:
        """The exact value in SymPy."""
        return sympy.Rational(self.ratio) * sympy.pi**self.pi_exponent
