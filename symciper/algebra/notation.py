"""From atoms and terms to SymPy, in the user's names."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import sympy

from symciper.algebra import shapes
from symciper.algebra.exact import Exact
from symciper.algebra.terms import COMPOUND, TARGET, Atom, Term

Level = str | float | bool
Number = Callable[[float], sympy.Expr]


def exact(value: float) -> sympy.Expr:
    """Return a Float that keeps every digit, in print and through `sympy.lambdify`, or a snapped number."""
    return value.expr if isinstance(value, Exact) else sympy.Float(value, 17)


class Label(sympy.AtomicExpr):  # type: ignore[misc]
    """The level of a category that is named by text. It equals only itself."""

    __slots__ = ("name",)
    name: str
    is_commutative = True

    def __new__(cls, name: str) -> "Label":
        label: Label = super().__new__(cls)
        label.name = name
        return label

    def __getnewargs__(self) -> tuple[str]:
        return (self.name,)

    def _hashable_content(self) -> tuple[str]:
        return (self.name,)

    def _eval_Eq(self, other: sympy.Basic) -> sympy.Basic | None:
        return sympy.S(self == other) if isinstance(other, Label) else None

    def _sympystr(self, printer: object) -> str:
        return repr(self.name)

    _numpycode = _pythoncode = _sympystr


@dataclass(frozen=True)
class Column:
    """An input column: its name and, for a category, its levels."""

    name: str
    levels: tuple[Level, ...] | None = None

    def label(self, level: int) -> str:
        """Return the name of one level's indicator, such as ``supplier[south]``."""
        value = (self.levels or ())[level]
        return f"{self.name}[{value:.15g}]" if isinstance(value, float) else f"{self.name}[{value}]"


@dataclass(frozen=True)
class Notation:
    """The names in which terms are shown.

    Attributes
    ----------
    columns
        The input columns, in order.
    target
        The name of the column that is explained.
    """

    columns: tuple[Column, ...]
    target: str = "y"

    @functools.cached_property
    def symbols(self) -> tuple[sympy.Symbol, ...]:
        return tuple(sympy.Symbol(column.name) for column in self.columns)

    def atom(self, atom: Atom, number: Number = exact, labels: bool = False) -> sympy.Expr:
        """Return what an atom stands for. With ``labels`` an indicator is a Symbol, not a Piecewise."""
        if atom.column == COMPOUND:
            operands = [self.term(operand, number, labels) for operand in atom.operands]
            return shapes.filled(atom.shape, operands, [number(value) for value in atom.numbers])
        if atom == TARGET:
            return sympy.Symbol(self.target)
        column, symbol = self.columns[atom.column], self.symbols[atom.column]
        if atom.shape == "level" and labels:
            return sympy.Symbol(column.label(int(atom.numbers[0])))
        if atom.shape == "level":
            level = (column.levels or ())[int(atom.numbers[0])]
            value = Label(level) if isinstance(level, str) else _given(float(level))
            return sympy.Piecewise((1, sympy.Eq(symbol, value, evaluate=False)), (0, True))
        return symbol - _given(atom.numbers[0]) if atom.numbers else symbol

    def term(self, term: Term, number: Number = exact, labels: bool = False) -> sympy.Expr:
        """Return a term, with its atoms written out."""
        return sympy.Mul(*(self.atom(atom, number, labels) ** sympy.Rational(power) for atom, power in term))

    def name(self, term: Term) -> str:
        """Return a term as short text for a message or a label."""
        return str(self.term(term, lambda value: sympy.Float(value, 4), labels=True)).replace("**", "^")

    def symbol(self, atom: Atom) -> sympy.Symbol:
        """Return the plain Symbol that stands for an atom in the lattice, where fitted numbers are letters."""
        if not atom.shape:
            return self.atom(atom)
        letters = iter(sympy.symbols("k φ") * shapes.MAX_OPERANDS)
        expr = self.atom(atom, lambda _: next(letters), labels=True)
        text = str(expr).replace("**", "^")
        return sympy.Symbol(f"({text})" if expr.is_Add or expr.is_Mul or expr.is_Pow else text)


def _given(value: float) -> sympy.Expr:
    """Return a number that was not fitted, such as a centre, in as few digits as give it back."""
    return sympy.Integer(int(value)) if float(value).is_integer() and abs(value) < 1e15 else _short(value)


def _short(value: float) -> sympy.Expr:
    return sympy.Float(value) if float(f"{value:.15g}") == value else exact(value)
