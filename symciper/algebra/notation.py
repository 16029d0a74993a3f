"""From atoms and terms to SymPy, in the user's names."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import sympy

from symciper.algebra.exact import Exact
from symciper.algebra.labels import BLANK, Label, Level
from symciper.algebra.pieces import is_held, is_test, tested
from symciper.algebra.shapes.breaks import ABOVE, BELOW, IS, RISING
from symciper.algebra.terms import COMPOUND, TARGET, Atom, Term, fitted_atoms, is_fitted
from symciper.algebra.times import Epoch, day_of

Number = Callable[[float], sympy.Expr]


def exact(value: float) -> sympy.Expr:
    """Return a Float that keeps every digit, in print and through `sympy.lambdify`, or a snapped number."""
    return value.expr if isinstance(value, Exact) else sympy.Float(value, 17)


class NumberFormat(NamedTuple):
    """How a column writes its numbers as text: with which currency sign or unit, and with which decimal mark."""

    unit: str
    decimal: str = "."

    @property
    def spellings(self) -> tuple[str, ...]:
        """The unit or, if it is a word such as "day", its plural and its singular. "ms" is no plural of "m"."""
        singular = self.unit.removesuffix("s")
        return (f"{singular}s", singular) if singular.isalpha() and len(singular) > 2 else (self.unit,)


@dataclass(frozen=True)
class Column:
    """An input column: a category has levels, and dates have an epoch. ``fill`` stands for a missing cell."""

    name: str
    levels: tuple[Level, ...] | None = None
    epoch: Epoch | None = None
    fill: Level | None = None
    number_format: NumberFormat | None = None

    @property
    def is_flag(self) -> bool:
        """Whether an empty cell is a level of its own, and no gap."""
        return self.fill == BLANK

    def label(self, level: int) -> str:
        """Return the name of one level's indicator, such as ``supplier[south]``, or of a weekday's."""
        value = self.epoch.weekday(level) if self.epoch and not self.levels else (self.levels or ())[level]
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
    named
        Whether the columns' names are the user's.
    classes
        The labels that a yes-or-no target's 0 and 1 stand for.
    target_format
        How the target wrote its numbers, if they had a unit.
    """

    columns: tuple[Column, ...]
    target: str = "y"
    named: bool = True
    classes: tuple[Level, ...] | None = None
    target_format: NumberFormat | None = None

    @functools.cached_property
    def symbols(self) -> tuple[sympy.Symbol, ...]:
        return tuple(sympy.Symbol(column.name) for column in self.columns)

    def atom(self, atom: Atom, number: Number = exact, labels: bool = False) -> sympy.Expr:
        """Return what an atom stands for. With ``labels`` an indicator is a Symbol, not a Piecewise."""
        if is_test(atom) and not labels:
            return sympy.Piecewise((1, self.test(atom)), (0, True))
        if is_test(atom) or (is_held(atom) and labels):
            return self.symbol(atom)
        if is_held(atom):
            return atom.shape.substitute([self.symbols[atom.column]], [_given(atom.parameters[0])])
        if labels and (day := day_of(atom)) and self.columns[day[0]].epoch:
            return sympy.Symbol(self.columns[day[0]].label(day[1]))
        if atom.column == COMPOUND:
            operands = [self.term(operand, number, labels) for operand in atom.operands]
            return atom.shape.substitute(operands, [number(value) for value in atom.parameters])
        if atom == TARGET:
            return sympy.Symbol(self.target)
        column, symbol = self.columns[atom.column], self.symbols[atom.column]
        if atom.level is None:
            return symbol - _given(atom.centre) if atom.centre else symbol
        if labels:
            return sympy.Symbol(column.label(atom.level))
        return sympy.Piecewise((1, sympy.Eq(symbol, self._level(atom.column, atom.level), evaluate=False)), (0, True))

    def test(self, test: Atom) -> sympy.Basic:
        """Return the condition under which a step is 1."""
        column, level = tested(test)
        if level is None:
            return sympy.Rel(self.symbols[column], _given(test.parameters[0]), ">" if test.shape == ABOVE else "<=")
        relation = sympy.Eq if test.shape == IS else sympy.Ne
        return relation(self.symbols[column], self._level(column, level), evaluate=False)

    def _level(self, column: int, index: int) -> sympy.Expr:
        level = (levels := self.columns[column].levels or ())[index]
        return _given(level) if isinstance(level, float) else Label(level, levels)

    def term(self, term: Term, number: Number = exact, labels: bool = False) -> sympy.Expr:
        """Return a term, with its atoms written out."""
        factors = [self.atom(atom, number, labels) ** sympy.Rational(power) for atom, power in term]
        # One over a step is undefined on one side, which NumPy can say only as NaN.
        return sympy.Mul(*(f.xreplace({sympy.zoo: sympy.nan}) if f.is_Piecewise else f for f in factors))

    def name(self, term: Term) -> str:
        """Return a term as short text for a message or a label."""
        return str(self.term(term, lambda value: sympy.Float(value, 4), labels=True)).replace("**", "^")

    def point(self, row: Sequence[float], used: Iterable[int]) -> str:
        """Return some columns' values in a row as text."""
        pairs = ((self.columns[index], row[index]) for index in used)
        return ", ".join(f"{c.name} = {c.levels[int(value)] if c.levels else f'{value:.4g}'}" for c, value in pairs)

    def symbol(self, atom: Atom) -> sympy.Symbol:
        """Return the plain Symbol that stands for an atom in the lattice, where fitted numbers are letters."""
        if not atom.shape:
            return self.atom(atom)
        marks = len(atom.parameters) - len(atom.shape.parameters) if atom.operands else 0  # see `blanks`
        if is_held(atom) or is_test(atom):
            name = self._break(atom)
        elif atom.centre:
            centre = sympy.sstr(_given(abs(atom.centre)), full_prec=False)
            name = f"({self.columns[atom.column].name} {'-' if atom.centre > 0 else '+'} {centre})"
        elif is_fitted(atom) and (len(atom.operands) > 1 or fitted_atoms(atom.operands)):
            name = self._sketch(atom) + "′" * marks  # SymPy would take longer than the fit
        else:
            letters = itertools.cycle(sympy.symbols("k φ"))
            expr = self.atom(atom, lambda _: next(letters), labels=True)
            text = str(expr).replace("**", "^")
            name = (f"({text})" if expr.is_Add or expr.is_Mul or expr.is_Pow else text) + "′" * marks
        while sympy.Symbol(name) in self.symbols:  # or the lattice would take it for that column
            name = f"({name})"
        return sympy.Symbol(name)

    def _break(self, atom: Atom) -> str:
        index, level = tested(atom)
        if level is not None:
            return f"[{'' if atom.shape == IS else 'not '}{self.columns[index].label(level)}]"
        name, place = self.columns[index].name, repr(atom.parameters[0]).removesuffix(".0")
        if atom.shape in (ABOVE, BELOW):
            return f"[{name} {'>' if atom.shape == ABOVE else '<='} {place}]"
        return (f"max({name} - {place}, 0)" if atom.shape == RISING else f"max({place} - {name}, 0)").replace(
            "- -", "+ "
        )

    def _sketch(self, atom: Atom) -> str:
        def part(symbol: re.Match[str]) -> str:
            if symbol[1] == "k":
                return "k"
            factors = [
                self._name(inner) + f"^{power:g}" * (power != 1) for inner, power in atom.operands[int(symbol[2])]
            ]
            return f"({'*'.join(factors)})" if f"{symbol[0]}**" in atom.shape and factors[1:] else "*".join(factors)

        text = re.sub(r"([uk])(\d+)", part, atom.shape).replace("**", "^")
        return text if re.fullmatch(r"[a-z]+\(.*\)", atom.shape) else f"({text})"

    @functools.cached_property
    def _name(self) -> Callable[[Atom], str]:
        return functools.lru_cache(maxsize=4096)(lambda atom: self.symbol(atom).name)

    @functools.cached_property
    def power(self) -> Callable[[Atom, float], sympy.Expr]:
        """Returns a power of an atom as the lattice has it."""
        return functools.lru_cache(4096)(lambda atom, power: sympy.Symbol(self._name(atom)) ** sympy.Rational(power))

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def monomial(self, term: Term) -> sympy.Expr:
        """Return a term as the lattice has it."""
        return sympy.Mul(*itertools.starmap(self.power, term))


def _given(value: float) -> sympy.Expr:
    """Return a number that was not fitted, such as a centre, in as few digits as give it back."""
    return sympy.Integer(int(value)) if float(value).is_integer() and abs(value) < 1e15 else _short(value)


def _short(value: float) -> sympy.Expr:
    return sympy.Float(value) if float(f"{value:.15g}") == value else exact(value)
