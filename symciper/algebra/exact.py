"""Numbers that are known exactly: a fraction times a power of π."""

import math
from fractions import Fraction

import sympy


class Exact(float):
    """A float that remembers what it stands for. It computes as any float, and printers spell it out.

    >>> number = Exact(Fraction(1, 4), -1)
    >>> round(number, 4), (-number).expr
    (0.0796, -1/(4*pi))
    """

    ratio: Fraction
    pi: int

    def __new__(cls, ratio: Fraction, pi: int = 0) -> "Exact":
        number = super().__new__(cls, ratio * math.pi**pi)
        number.ratio, number.pi = ratio, pi
        return number

    def __reduce__(self) -> tuple[type, tuple[Fraction, int]]:
        return Exact, (self.ratio, self.pi)

    def __neg__(self) -> "Exact":
        return Exact(-self.ratio, self.pi)

    @property
    def expr(self) -> sympy.Expr:
        return sympy.Rational(self.ratio) * sympy.pi**self.pi
