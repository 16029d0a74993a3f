"""A function of some terms and some fitted numbers, as a SymPy expression and as NumPy functions.

A shape is written in internal symbols alone, so no name from a user ever reaches `sympy.lambdify`.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self, TypeVar

import numpy as np
import sympy

from symciper.algebra.formula import CALLABLE, FUNCTIONS, parse
from symciper.algebra.switches import Switch
from symciper.arrays import Floats
from symciper.errors import InputError

OPERANDS = sympy.symbols("u:256")
NUMBERS = sympy.symbols("k:200")
KNOWN: "dict[str, Shape]" = {}

S = TypeVar("S", bound="Shape")

_SYMBOLS = {symbol.name: symbol for symbol in (*OPERANDS, *NUMBERS)}
_SPANS = np.array([0.15, 0.35, 0.6, 0.85, 0.97, *np.geomspace(1.5, 15_000, 17)])  # the largest size of k0*u0
_FLAT = 25  # beyond this size of k0*u0, no function has anything new to show


@dataclass(eq=False, repr=False)
class Shape(str):
    """A formula in operands ``u0, u1, ...`` and fitted numbers ``k0, k1, ...``. It sorts and hashes as its text.

    Attributes
    ----------
    family
        Its name in a `Language`. One with numbers reads its operand only as ``k0*u0`` or ``k0*u0 + k1``.
    price
        Its cost, on top of its operand's and its exponent's.
    exponents
        The powers of it that are worth trying.
    signs
        The signs of ``k0*u0`` that give different functions.
    parity
        What its value is multiplied by when its numbers change sign, or 0 if it has no such symmetry.
    """

    formula: str
    family: str = ""
    price: int = 0
    exponents: tuple[float, ...] = (1,)
    signs: tuple[int, ...] = (1, -1)
    parity: int = 0

    periodic = False  # whether a periodogram, and not `grid`, gives its first numbers
    grows = False  # whether the logarithm of its coefficient follows its numbers
    absorbs = False  # whether a power of it is itself, of a multiple of its operand
    subtracts = False  # whether it is the difference of its operands, in which an arbitrary zero cancels
    joins = False  # whether its operands must have the same unit

    def __new__(cls, formula: str, *_: Any, **__: Any) -> Self:
        return super().__new__(cls, formula)

    def __reduce__(self) -> tuple[Any, ...]:
        return shape_of, (self.formula,)

    @functools.cached_property
    def template(self) -> sympy.Expr:
        return sympy.Add(*parse(self.formula, _SYMBOLS))

    @functools.cached_property
    def _symbols(self) -> set[sympy.Symbol]:
        return set(self.template.free_symbols)

    @functools.cached_property
    def operands(self) -> list[sympy.Symbol]:
        return [symbol for symbol in OPERANDS if symbol in self._symbols]

    @functools.cached_property
    def parameters(self) -> list[sympy.Symbol]:
        return [symbol for symbol in NUMBERS if symbol in self._symbols]

    @functools.cached_property
    def value(self) -> Callable[..., Floats]:
        """The function, of its operands and then its numbers."""
        return self._compiled(self.template)

    @functools.cached_property
    def parameter_derivatives(self) -> Callable[..., list[Floats]]:
        """Its derivative by each number, as a function of the same."""
        return self._compiled(_slopes(self.template, self.parameters))

    @functools.cached_property
    def operand_derivatives(self) -> Callable[..., list[Floats]]:
        return self._compiled(_slopes(self.template, self.operands))

    @functools.cached_property
    def divisors(self) -> Callable[..., list[Floats]]:
        """All that it divides by, as a function of the same."""
        below = [part.base for part in self.template.atoms(sympy.Pow) if part.exp.is_negative]
        below += [sympy.cos(*part.args) for part in self.template.atoms(sympy.tan)]
        return self._compiled(below) if below else lambda *_: []

    def linear_among(self, places: Sequence[int]) -> tuple[int, ...]:
        """Return those of some numbers that it is linear in all at once. The outermost are taken first."""
        return _linear_among(self, tuple(places))

    @functools.lru_cache(maxsize=64)  # noqa: B019  # shapes are few, and are kept anyway
    def linear_parts(self, places: tuple[int, ...]) -> Callable[..., list[Floats]]:
        """Return a function for its value and its derivatives by some numbers."""
        return self._compiled([self.template, *_slopes(self.template, [self.parameters[place] for place in places])])

    def substitute(self, operands: Sequence[sympy.Expr], numbers: Sequence[sympy.Expr] = ()) -> sympy.Expr:
        """Return the formula with expressions in the places of its operands and numbers."""
        values = dict(zip(OPERANDS, operands, strict=False)) | dict(zip(NUMBERS, numbers, strict=False))

        def fill(part: sympy.Expr) -> sympy.Expr:
            if not part.args:
                return values.get(part, part)
            inner = [fill(argument) for argument in part.args]
            return (product if part.is_Mul else part.public if isinstance(part, Switch) else part.func)(*inner)

        return fill(self.template)

    def role(self, index: int) -> str:
        """Say what one of its numbers is."""
        return "exponent" if f"**k{index}" in self else "scale" if f"k{index}*" in self else "offset"

    def grid(self, ordered: Floats) -> Floats:
        """Return rows of numbers to set out from, given its operand's values in order."""
        if len(self.parameters) > 1:
            steep = np.outer(self.signs, (4, 9, 20)).ravel() / (ordered[-1] - ordered[0])
            middles = [ordered[int(share * len(ordered))] for share in (0.15, 0.5, 0.85)]
            return np.array([(scale, -scale * middle) for scale in steep for middle in middles])
        peak = max(ordered[-1], ordered[0], key=abs)
        spans = _SPANS[_SPANS * np.sort(np.abs(ordered))[len(ordered) // 4] < _FLAT * abs(peak)]
        return np.asarray(np.outer(self.signs, spans).reshape(-1, 1) / peak)

    def suits(self, low: float, high: float) -> bool:
        """Whether, with no number to scale it, it is defined and neither straight nor wild over a range."""
        return high - low > 0.2 and max(-low, high) < 200

    def exponent(self, numbers: Sequence[float]) -> Fraction | float | None:
        """Return the power of its operand that it is, if it is one."""
        return None

    def canonical_parameters(self, numbers: Sequence[float], lead: float) -> tuple[list[float], int, int]:
        """Return its usual numbers, the sign by which they follow these, and that by which its value changes.

        ``lead`` is the first coefficient that changes sign with its value, or 0.
        """
        if self.parity and numbers[0] < 0:
            return [-number for number in numbers], -1, self.parity
        return list(numbers), 1, 1

    def _compiled(self, expr: Any) -> Callable[..., Any]:
        symbols = [*self.operands, *self.parameters]
        function: Callable[..., Any] = sympy.lambdify(symbols, expr, np, cse=len(symbols) > 3, docstring_limit=0)
        return function


def register(shape: S) -> S:
    KNOWN[shape.formula] = shape
    return shape


def shape_of(formula: str) -> Shape:
    """Return the registered shape with a formula or, if there is none, one with nothing particular to it."""
    return KNOWN[formula] if formula in KNOWN else _unregistered(formula)


_unregistered = functools.lru_cache(maxsize=1024)(Shape)


def shape_from(expr: sympy.Expr) -> Shape:
    """Return the shape that computes an expression in operands and numbers just as it is written."""
    for part in sympy.preorder_traversal(expr):
        plain = part.is_Symbol or part.is_Add or part.is_Mul or part.is_Pow or part in (sympy.pi, sympy.E)
        if not (plain or part.func in CALLABLE or part.is_Number):
            raise InputError(f"A formula cannot hold {part.func}. Its functions are {', '.join(FUNCTIONS)}, max, min.")
    digits = {number: sympy.Float(float(number), 17) for number in expr.atoms(sympy.Float)}
    shape = shape_of(str(expr.xreplace(digits)))
    try:
        sound = shape.template.free_symbols == expr.free_symbols
        # Only in SymPy's own functions does it show that 1/[x > 0] divides by 0, or that sqrt(-[x > 0]) is not real.
        sound = sound and not (
            expr.has(Switch) and shape.substitute(OPERANDS, NUMBERS).has(sympy.zoo, sympy.nan, sympy.I)
        )
    except (InputError, TypeError, ValueError, ZeroDivisionError):
        sound = False
    if not sound:
        raise InputError("A part of the formula is too long, too deeply nested, too extreme or undefined in places.")
    return shape


def _slopes(expr: sympy.Expr, symbols: Sequence[sympy.Symbol]) -> list[sympy.Expr]:
    """Differentiate by each symbol. A long sum is stepped through once, as its many numbers share the way to it."""
    long = sorted((part for part in expr.atoms(sympy.Add) if len(part.args) > 3 and part != expr), key=str)
    sums = {part: sympy.Dummy(real=True) for part in long}
    real = {symbol: sympy.Dummy(real=True) for symbol in expr.free_symbols}  # or abs has no derivative
    outer, back = expr.xreplace(sums | real), {dummy: part for part, dummy in (sums | real).items()}
    through = {part: outer.diff(dummy).xreplace(back) for part, dummy in sums.items() if outer.has(dummy)}
    inner = {part: dict(zip(symbols, _slopes(part, symbols), strict=True)) for part in through}
    direct = (outer.diff(real[symbol]).xreplace(back) if symbol in real else sympy.S.Zero for symbol in symbols)
    return [
        sum((through[part] * inner[part][k] for part in through), slope)
        for k, slope in zip(symbols, direct, strict=True)
    ]


@functools.lru_cache(maxsize=256)
def _linear_among(shape: Shape, places: tuple[int, ...]) -> tuple[int, ...]:
    def degree(part: sympy.Expr, chosen: set[sympy.Symbol]) -> float:
        inner = [degree(argument, chosen) for argument in part.args]
        return max(inner) if part.is_Add else sum(inner) if part.is_Mul else math.inf if any(inner) else part in chosen

    def depth(part: sympy.Expr, symbol: sympy.Symbol) -> float:
        return 0 if part == symbol else 1 + min((depth(argument, symbol) for argument in part.args), default=math.inf)

    linear: list[int] = []
    for place in sorted(places, key=lambda place: depth(shape.template, shape.parameters[place])):
        linear += [place] * (degree(shape.template, {shape.parameters[other] for other in (*linear, place)}) <= 1)
    return tuple(sorted(linear))


def product(*factors: sympy.Expr) -> sympy.Expr:
    """Multiply, but leave ``2.5*(x - 2010)`` as it stands, where SymPy would multiply it out."""
    number, rest = sympy.Mul(*factors[1:]).as_coeff_Mul()
    if factors[0].is_Number and rest.is_Add and factors[0] * number != 1:
        return sympy.Mul(factors[0] * number, rest, evaluate=False)
    return sympy.Mul(*factors)
