"""The formulas behind compound atoms and links, as SymPy expressions and as NumPy functions.

A shape is written in internal symbols alone, so no name from a user ever reaches `sympy.lambdify`.
"""

import functools
from collections.abc import Callable, Sequence

import sympy

from symciper.algebra.formula import parse
from symciper.arrays import Floats

MAX_OPERANDS = 16

OPERANDS = sympy.symbols(f"u:{MAX_OPERANDS}")
NUMBERS = sympy.symbols("k:2")
_SYMBOLS = {symbol.name: symbol for symbol in (*OPERANDS, *NUMBERS)}

DIFFERENCE = "u0 - u1"
SUM = "u0 + u1"
FITTED_POWER = "u0**k0"
PHASED = "sin(k0*u0 + k1)"
BELL = "exp(-(k0*u0 + k1)**2)"


@functools.lru_cache(maxsize=1024)
def template(shape: str) -> sympy.Expr:
    return sympy.Add(*parse(shape, _SYMBOLS))


@functools.lru_cache(maxsize=1024)
def compiled(shape: str, operands: int, numbers: int, by: str = "") -> Callable[..., Floats]:
    """Return a shape, or its derivative by one symbol, as a function of its operands and then its numbers."""
    expr = template(shape).diff(_SYMBOLS[by]) if by else template(shape)
    function: Callable[..., Floats] = sympy.lambdify([*OPERANDS[:operands], *NUMBERS[:numbers]], expr, "numpy")
    return function


@functools.lru_cache(maxsize=4096)
def monomial(exponents: tuple[float, ...]) -> Callable[..., Floats]:
    """Return the product of some powers as a function. Monomials with the same exponents share it.

    >>> monomial((2, 1))(3.0, 5.0)
    45.0
    """
    factors: list[sympy.Expr] = []
    bases = sympy.symbols(f"u:{len(exponents)}")
    for base, exponent in zip(bases, exponents, strict=True):
        # NumPy multiplies ten times faster than it raises to a power.
        whole, half = divmod(abs(exponent), 1)
        parts = [base] * int(whole) + [base ** sympy.Rational(half)] * bool(half)
        factors += parts if exponent > 0 else [sympy.Pow(part, -1, evaluate=False) for part in parts]
    function: Callable[..., Floats] = sympy.lambdify(
        bases, sympy.Mul(*factors, evaluate=False), "numpy", docstring_limit=0
    )
    return function


def product(*factors: sympy.Expr) -> sympy.Expr:
    """Multiply, but leave ``2.5*(x - 2010)`` as it stands, where SymPy would multiply it out."""
    number, rest = sympy.Mul(*factors[1:]).as_coeff_Mul()
    if factors[0].is_Number and rest.is_Add and factors[0] * number != 1:
        return sympy.Mul(factors[0] * number, rest, evaluate=False)
    return sympy.Mul(*factors)


def filled(shape: str, operands: Sequence[sympy.Expr], numbers: Sequence[sympy.Expr] = ()) -> sympy.Expr:
    """Return a shape with expressions in the places of its operands and numbers."""
    values = dict(zip(OPERANDS, operands, strict=False)) | dict(zip(NUMBERS, numbers, strict=False))

    def fill(part: sympy.Expr) -> sympy.Expr:
        if not part.args:
            return values.get(part, part)
        inner = [fill(argument) for argument in part.args]
        return product(*inner) if part.is_Mul else part.func(*inner)

    return fill(template(shape))
