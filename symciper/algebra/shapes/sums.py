"""Shapes that are a function of a sum, with one operand for each term of the sum and a fitted coefficient for each.

For example, ``sin(2*x + 3*z**2 + 1)`` is the shape ``sin(k0*u0 + k1*u1 + k2)`` with the operands ``x`` and ``z**2``.
A shape is generated for each outer function and each number of terms. With one term, some of them are the shapes of
`smooth` and `waves`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symciper.algebra.shapes import smooth, waves
from symciper.algebra.shapes.shape import SHAPE_REGISTRY, Shape, register
from symciper.arrays import Floats

MAX_SUMMANDS = 6


class Outer(NamedTuple):
    """A function that is applied to an inner sum.

    Attributes
    ----------
    formula
        The function's text, with ``{}`` for the sum.
    derivative
        The derivative by the sum.
    family
        The function's name in a `Language`.
    exponents
        Powers of the function that span those allowed, as in `Shape.exponents`.
    """

    formula: str
    derivative: Callable[[Floats], Floats]
    family: str
    exponents: tuple[float, ...]


def _differentiate_cos(angle: Floats) -> Floats:
    return -np.sin(angle)


def _differentiate_asin(sine: Floats) -> Floats:
    return np.asarray(1 / np.sqrt(1 - sine**2))


def _differentiate_acos(cosine: Floats) -> Floats:
    return -_differentiate_asin(cosine)


# PLAIN is the identity: the sum itself is a factor, as the denominator of a ratio is.
PLAIN = Outer("{}", np.ones_like, family="binomial", exponents=(-4, 0.5, 4))
EXP = Outer("exp({})", np.exp, family="exp", exponents=(1,))
SIN = Outer("sin({})", np.cos, family="sin", exponents=(1, 2))
COS = Outer("cos({})", _differentiate_cos, family="cos", exponents=(1, 2))
ASIN = Outer("asin({})", _differentiate_asin, family="asin", exponents=(1,))
ACOS = Outer("acos({})", _differentiate_acos, family="acos", exponents=(1,))


class SumLayout(NamedTuple):
    """How the operands and parameters of a shape make up its inner sum.

    Attributes
    ----------
    outer
        The function that is applied to the sum.
    size
        The number of operands.
    has_constant
        Whether the sum has a constant term. The constant is the last parameter, unless it is normalized.
    normalized, sign
        The scale of a plain sum can move into the coefficient outside it, so one coefficient inside is fixed at
        ``sign``, which is 1 or -1. That is the "constant", as in ``1 + k0*u0``, or the coefficient of the first
        "operand", as in ``u0 + k0*u1``. Inside any other function no coefficient is fixed, and ``normalized`` is empty.
    """

    outer: Outer
    size: int
    has_constant: bool
    normalized: str = ""
    sign: int = 1

    @property
    def formula(self) -> str:
        """The text of the shape with this layout."""
        first_fitted = 1 if self.normalized == "operand" else 0
        summands = [f"k{index - first_fitted}*u{index}" for index in range(first_fitted, self.size)]
        if self.has_constant and self.normalized != "constant":
            summands.append(f"k{len(summands)}")
        text = " + ".join(summands)
        if self.normalized:
            fixed = "1" if self.normalized == "constant" else "u0"
            text = f"{fixed} + {text}" if self.sign > 0 else f"{text} - {fixed}"
        return self.outer.formula.format(text)


LAYOUT_BY_SHAPE: dict[Shape, SumLayout] = {}
SHAPE_BY_LAYOUT: dict[SumLayout, Shape] = {}


def _register_layout(layout: SumLayout, shape_class: type[Shape] = Shape, parity: int = 0) -> None:
    """Pair a layout with its shape, and register that shape unless another module has."""
    shape = SHAPE_REGISTRY.get(layout.formula)
    if shape is None:
        shape = register(shape_class(layout.formula, parity=parity))
    SHAPE_BY_LAYOUT[layout] = shape
    LAYOUT_BY_SHAPE[shape] = layout


def _register_all_layouts() -> None:
    for size in range(1, MAX_SUMMANDS + 1):
        # A constant inside exp is a coefficient outside it, and a cosine with a phase is a sine with another.
        _register_layout(SumLayout(EXP, size, has_constant=False), smooth.Growth)
        _register_layout(SumLayout(SIN, size, has_constant=True), waves.PhasedWave, parity=-1)
        _register_layout(SumLayout(SIN, size, has_constant=False), waves.Wave, parity=-1)
        _register_layout(SumLayout(COS, size, has_constant=False), waves.Wave, parity=1)
        for outer in (ASIN, ACOS):
            _register_layout(SumLayout(outer, size, has_constant=True))
            _register_layout(SumLayout(outer, size, has_constant=False))
        for sign in (1, -1):
            _register_layout(SumLayout(PLAIN, size, has_constant=True, normalized="constant", sign=sign))
            _register_layout(SumLayout(PLAIN, size, has_constant=size == 1, normalized="operand", sign=sign))


_register_all_layouts()

# The textbook forms of four nested sums. Parameters that are a position and a width are also easier to fit.
BELL = register(Shape("exp(-u0/k0)"))  # a Gaussian, whose operand is (x + k)**2
LOGISTIC = register(Shape("1 + exp(k0*(u0 - k1))"))  # the denominator of a logistic curve
HILL = register(Shape("1 + (u0/k0)**k1"))  # the denominator of Hill's equation
VARIABLE_POWER = register(Shape("u0**(k0*u1)"))
