"""The user's names for the columns, and the conversion of atoms and terms to SymPy and to text in those names.

An atom has two SymPy forms. Its *expression* has the fitted values and can be evaluated, as ``exp(-0.5*t)`` can. Its
*lattice symbol* is a single Symbol whose name has letters for the fitted values, such as ``Symbol("exp(k*t)")``.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import sympy

from symciper.algebra.exact import Exact
from symciper.algebra.groups import Groups, PerGroup
from symciper.algebra.labels import BLANK, Label, Level
from symciper.algebra.lagged_names import Lags
from symciper.algebra.pieces import get_column_and_level, is_fixed_break, is_test
from symciper.algebra.shapes.breaks import ABOVE, BELOW, IS, RISING
from symciper.algebra.terms import COMPOUND, OFFSET, TARGET, Atom, Term, is_fitted, list_fitted_atoms
from symciper.algebra.times import Epoch, get_weekday

NumberConverter = Callable[[float], sympy.Expr]  # turns a fitted value into SymPy, and may round it


def convert_exactly(value: float) -> sympy.Expr:
    """Return a snapped value's exact form, or else a Float that keeps every digit in print and in `sympy.lambdify`."""
    return value.expr if isinstance(value, Exact) else sympy.Float(value, 17)


def _convert_unfitted(value: float) -> sympy.Expr:
    """Convert a value that was not fitted, such as a centre, with as few digits as reproduce it."""
    if float(value).is_integer() and abs(value) < 1e15:
        return sympy.Integer(int(value))
    if float(f"{value:.15g}") == value:
        return sympy.Float(value)
    return convert_exactly(value)


class NumberFormat(NamedTuple):
    """How a column writes its numbers as text: with which currency sign or unit, and with which decimal mark."""

    unit: str
    decimal: str = "."

    @property
    def unit_forms(self) -> tuple[str, ...]:
        """The unit or, for a word such as "day", its plural and its singular. But "ms" is no plural of "m"."""
        singular = self.unit.removesuffix("s")
        if singular.isalpha() and len(singular) > 2:
            return (f"{singular}s", singular)
        return (self.unit,)


@dataclass(frozen=True)
class Column:
    """An input column.

    Attributes
    ----------
    name
        The column's name.
    levels
        The levels of a category, or None for a numeric column.
    epoch
        How dates become numbers, if the column holds dates.
    fill
        The value that stands for a missing cell, if any.
    number_format
        How the column wrote its numbers, if they were text.
    """

    name: str
    levels: tuple[Level, ...] | None = None
    epoch: Epoch | None = None
    fill: Level | None = None
    number_format: NumberFormat | None = None

    @property
    def is_flag(self) -> bool:
        """Whether an empty cell is a level of the category, and not a missing value."""
        return self.fill == BLANK

    def format_level(self, level: int) -> str:
        """Return the name of the indicator of one level, such as ``supplier[south]``, or of one weekday."""
        return f"{self.name}[{self.format_label(level)}]"

    def format_label(self, level: int) -> str:
        """Return one level or weekday as text, without the column's name."""
        if self.epoch and not self.levels:
            return self.epoch.get_weekday_name(level)
        value = (self.levels or ())[level]
        return f"{value:.15g}" if isinstance(value, float) else f"{value}"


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
        Whether the columns' names come from the user, and were not generated.
    classes
        The labels that the 0 and 1 of a yes-or-no target stand for.
    target_format
        How the target wrote its numbers, if they had a unit.
    lags
        How the rows were lagged, if the columns are earlier values such as ``u[t-4]``.
    """

    columns: tuple[Column, ...]
    target: str = "y"
    named: bool = True
    classes: tuple[Level, ...] | None = None
    target_format: NumberFormat | None = None
    lags: Lags | None = None

    def __getstate__(self) -> dict[str, object]:
        # The cached functions cannot be pickled, so only the fields are.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @functools.cached_property
    def symbols(self) -> tuple[sympy.Symbol, ...]:
        """The Symbol of each input column."""
        return tuple(sympy.Symbol(column.name) for column in self.columns)

    def build_atom_expr(
        self, atom: Atom, number: NumberConverter = convert_exactly, labels: bool = False
    ) -> sympy.Expr:
        """Build the SymPy expression of an atom.

        Parameters
        ----------
        atom
            The atom.
        number
            Converts each fitted value.
        labels
            Whether an indicator or a fixed break becomes a readable Symbol, such as ``supplier[south]``, in place of
            an expression that can be evaluated.
        """
        if is_test(atom):
            return (
                self.build_lattice_symbol(atom)
                if labels
                else sympy.Piecewise((1, self.build_condition(atom)), (0, True))
            )
        if is_fixed_break(atom):
            if labels:
                return self.build_lattice_symbol(atom)
            return atom.shape.substitute([self.symbols[atom.column]], [_convert_unfitted(atom.parameters[0])])
        if atom.column == COMPOUND:
            return self._build_compound_expr(atom, number, labels)
        if atom == TARGET:
            return sympy.Symbol(self.target)

        symbol = self.symbols[atom.column]
        if atom.level is None:
            return symbol - _convert_unfitted(atom.centre) if atom.centre else symbol
        if labels:
            return sympy.Symbol(self.columns[atom.column].format_level(atom.level))
        has_level = sympy.Eq(symbol, self._build_level_expr(atom.column, atom.level), evaluate=False)
        return sympy.Piecewise((1, has_level), (0, True))

    def _build_compound_expr(self, atom: Atom, number: NumberConverter, labels: bool) -> sympy.Expr:
        weekday = get_weekday(atom) if labels else None
        if weekday is not None:
            column, day = weekday
            if self.columns[column].epoch:
                return sympy.Symbol(self.columns[column].format_level(day))
        operands = [self.build_term_expr(operand, number, labels) for operand in atom.operands]
        parameters = [
            self._build_lookup_expr(value, number, labels) if isinstance(value, PerGroup) else number(value)
            for value in atom.parameters
        ]
        return atom.shape.substitute(operands, parameters)

    def _build_lookup_expr(self, parameter: PerGroup, number: NumberConverter, labels: bool) -> sympy.Expr:
        """Build the expression that picks a group's value, or with ``labels`` a Symbol such as ``height[run]``."""
        index, keys = parameter.groups
        column = self.columns[index]
        if labels:
            return sympy.Symbol(f"{parameter.name}[{column.name}]")
        pieces = []
        for key, value in zip(keys, parameter.values.tolist(), strict=True):
            label = self._build_level_expr(index, int(key)) if column.levels else _convert_unfitted(key)
            pieces.append((number(value), sympy.Eq(self.symbols[index], label, evaluate=False)))
        return sympy.Piecewise(*pieces, (number(float(parameter)), True), evaluate=False)

    def list_group_labels(self, groups: Groups) -> list[str]:
        """Return the label of each group as text."""
        column = self.columns[groups.column]
        if column.levels:
            return [column.format_label(int(key)) for key in groups.keys]
        return [f"{key:.15g}" for key in groups.keys]

    def build_condition(self, test: Atom) -> sympy.Basic:
        """Build the SymPy condition under which a test is 1."""
        column, level = get_column_and_level(test)
        symbol = self.symbols[column]
        if level is None:
            return sympy.Rel(symbol, _convert_unfitted(test.parameters[0]), ">" if test.shape == ABOVE else "<=")
        relation = sympy.Eq if test.shape == IS else sympy.Ne
        return relation(symbol, self._build_level_expr(column, level), evaluate=False)

    def _build_level_expr(self, column: int, level_index: int) -> sympy.Expr:
        levels = self.columns[column].levels or ()
        level = levels[level_index]
        return _convert_unfitted(level) if isinstance(level, float) else Label(level, levels)

    def build_term_expr(
        self, term: Term, number: NumberConverter = convert_exactly, labels: bool = False
    ) -> sympy.Expr:
        """Build the SymPy expression of a term. `build_atom_expr` describes the arguments."""
        factors = []
        for atom, exponent in term:
            factor = self.build_atom_expr(atom, number, labels) ** sympy.Rational(exponent)
            if factor.is_Piecewise:
                # The reciprocal of a step is undefined on one side, which NumPy can express only as NaN.
                factor = factor.xreplace({sympy.zoo: sympy.nan})
            factors.append(factor)
        return sympy.Mul(*factors)

    def format_term(self, term: Term) -> str:
        """Return a term as short text for a message or a label, with four digits of each fitted value."""
        expr = self.build_term_expr(term, lambda value: sympy.Float(value, 4), labels=True)
        return str(expr).replace("**", "^")

    def format_point(self, row: Sequence[float], column_indices: Iterable[int]) -> str:
        """Return the values of some columns in a row as text, such as ``x = 1.5, supplier = south``."""
        assignments = []
        for index in column_indices:
            column = self.columns[index]
            value = f"{row[index]:.4g}"
            if column.levels:
                value = column.format_label(int(row[index]))
            assignments.append(f"{column.name} = {value}")
        return ", ".join(assignments)

    def build_lattice_symbol(self, atom: Atom) -> sympy.Symbol:
        """Build the single Symbol that stands for an atom in the lattice."""
        if not atom.shape:
            return self.build_atom_expr(atom)
        name = self._format_atom(atom)
        while sympy.Symbol(name) in self.symbols:  # the lattice would confuse the atom with that column
            name = f"({name})"
        return sympy.Symbol(name)

    def _format_atom(self, atom: Atom) -> str:
        """Return an atom as text, with letters for its fitted values."""
        if is_fixed_break(atom) or is_test(atom):
            return self._format_break(atom)
        if atom.centre:
            sign = "-" if atom.centre > 0 else "+"
            centre = sympy.sstr(_convert_unfitted(abs(atom.centre)), full_prec=False)
            return f"({self.columns[atom.column].name} {sign} {centre})"

        if atom.shape == OFFSET:
            return "offsets"

        # `erase_structure_parameters` tells look-alike atoms apart by dummy parameters. Each becomes a prime.
        dummy_count = len(atom.parameters) - len(atom.shape.parameters) if atom.operands else 0
        primes = "′" * dummy_count
        if is_fitted(atom) and (len(atom.operands) > 1 or list_fitted_atoms(atom.operands)):
            return self._format_nested_atom(atom) + primes
        letters = itertools.cycle(sympy.symbols("k φ"))
        expr = self.build_atom_expr(atom, lambda _: next(letters), labels=True)
        text = str(expr).replace("**", "^")
        if expr.is_Add or expr.is_Mul or expr.is_Pow:
            text = f"({text})"
        return text + primes

    def _format_break(self, atom: Atom) -> str:
        column_index, level = get_column_and_level(atom)
        column = self.columns[column_index]
        if level is not None:
            negation = "" if atom.shape == IS else "not "
            return f"[{negation}{column.format_level(level)}]"
        position = repr(atom.parameters[0]).removesuffix(".0")
        if atom.shape in (ABOVE, BELOW):
            relation = ">" if atom.shape == ABOVE else "<="
            return f"[{column.name} {relation} {position}]"
        difference = f"{column.name} - {position}" if atom.shape == RISING else f"{position} - {column.name}"
        return f"max({difference}, 0)".replace("- -", "+ ")

    def _format_nested_atom(self, atom: Atom) -> str:
        """Fill in the text of a nested atom's shape directly. Going through SymPy would take longer than the fit."""

        def format_symbol(match: re.Match[str]) -> str:
            letter, index = match.groups()
            if letter == "k":
                return "k"
            factors = []
            for inner, exponent in atom.operands[int(index)]:
                name = self._get_symbol_name(inner)
                factors.append(name if exponent == 1 else f"{name}^{exponent:g}")
            product = "*".join(factors)
            is_base_of_power = f"{letter}{index}**" in atom.shape
            return f"({product})" if is_base_of_power and len(factors) > 1 else product

        text = re.sub(r"([uk])(\d+)", format_symbol, atom.shape).replace("**", "^")
        is_function_call = re.fullmatch(r"[a-z]+\(.*\)", atom.shape)
        return text if is_function_call else f"({text})"

    @functools.cached_property
    def _get_symbol_name(self) -> Callable[[Atom], str]:
        """A cached function that returns the name of an atom's lattice symbol."""
        return functools.lru_cache(maxsize=4096)(lambda atom: self.build_lattice_symbol(atom).name)

    @functools.cached_property
    def build_lattice_power(self) -> Callable[[Atom, float], sympy.Expr]:
        """A cached function that raises an atom's lattice symbol to an exponent."""

        @functools.lru_cache(maxsize=4096)
        def build_power(atom: Atom, exponent: float) -> sympy.Expr:
            return sympy.Symbol(self._get_symbol_name(atom)) ** sympy.Rational(exponent)

        return build_power

    def build_lattice_monomial(self, term: Term) -> sympy.Expr:
        """Build a term as the lattice has it: a product of powers of lattice symbols."""
        return sympy.Mul(*itertools.starmap(self.build_lattice_power, term))
