"""Equations, reasons and notes as plain text."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from fractions import Fraction

import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.groups import PerGroup
from symciper.algebra.labels import Level
from symciper.algebra.labels import make_printable as make_printable
from symciper.algebra.notation import Column
from symciper.algebra.parser import quote_name
from symciper.algebra.terms import Atom, Term
from symciper.export.printer import POWER, PRIMARY, PRODUCT, Piece, Printer
from symciper.export.rounding import format_shortest, round_equation
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import Verdict

DEFAULT_WIDTH = 100  # of a line, in characters


class _FormulaPrinter(Printer):
    """Writes a formula that `symciper.fit` can read back."""

    def __init__(self, columns: Sequence[Column]) -> None:
        super().__init__(columns, [column.name for column in columns])

    def format_variable(self, column: int) -> Piece:
        return self._format_name(self.names[column])

    def format_indicator(self, column: int, level: Level) -> Piece:
        category = self.columns[column]
        levels = category.levels or ()
        return self._format_name(category.format_level(levels.index(level)))

    def format_weekday(self, column: int, day: int) -> Piece:
        return self._format_name(self.columns[column].format_level(day))

    def format_call(self, function: str, argument: Piece) -> Piece:
        return Piece(f"{function}({self.render(argument)})")

    def format_power(self, base: Piece, exponent: Piece) -> Piece:
        return Piece(f"{self.render(base, PRIMARY)}^{self.render(exponent, PRIMARY)}", POWER)

    def format_simple_power(self, base: Piece, exponent: float) -> Piece:
        return self.format_power(base, self.format_rational(Fraction(exponent)))

    def format_magnitude(self, magnitude: float) -> Piece:
        return Piece(format_shortest(magnitude))

    def format_constant(self, constant: sympy.NumberSymbol) -> Piece:
        return Piece(str(constant))

    def _format_name(self, name: str) -> Piece:
        return Piece(make_printable(quote_name(name, self.names)))


class _ReaderPrinter(_FormulaPrinter):
    """Writes for a person: a tree has one rule on each line, and a condition on a level is the level's name."""

    is_for_reading = True

    def format_per_group(self, parameter: PerGroup) -> Piece:
        return Piece(make_printable(f"{parameter.name}[{self.columns[parameter.groups.column].name}]"))

    def format_level_condition(self, column: int, level: Level, equal: bool) -> str:
        name = self.format_indicator(column, level).text
        return name if equal else f"not {name}"

    def format_tree(self, equation: Equation) -> str:
        rules = self.format_rules(equation)
        return "\n".join(f"{value}  if {' and '.join(conditions)}" for value, conditions in rules)


# Equations and their parts.


def format_model(model: FittedModel) -> str:
    """Write a model's whole equation, rounded. The rules of a tree are aligned under the first."""
    left = f"{make_printable(model.target)} = "
    right = format_for_reader(round_equation(model)).replace("\n", "\n" + " " * len(left))
    remark = "" if model.statistics.converged else "  (not converged)"
    return left + right + remark


def format_for_reader(equation: Equation) -> str:
    """Write an equation's right-hand side for a person."""
    return _ReaderPrinter(equation.notation.columns).format_equation(equation)


def format_with_names(model: FittedModel) -> str:
    """Write a model's whole equation, with the names of its parameters if it has any."""
    named = model.statistics.named_parameters
    if not named:
        return format_model(model)
    printer = _ReaderPrinter(model.equation.notation.columns)
    (atom,) = model.equation.fitted_atoms
    parameters = [
        printer.format_per_group(value) if isinstance(value, PerGroup) else Piece(make_printable(parameter.name))
        for parameter, value in zip(named, atom.parameters, strict=True)
    ]
    formula = printer.format_shape(atom.shape, list(map(printer.format_term, atom.operands)), parameters)
    remark = "" if model.statistics.converged else "  (not converged)"
    return f"{make_printable(model.target)} = {printer.render(formula)}{remark}"


def format_formula(equation: Equation) -> str:
    """Write an equation's right-hand side as one sum that `symciper.fit` can read, with its terms in their order."""
    return _FormulaPrinter(equation.notation.columns).format_equation(equation)


def format_rules(equation: Equation) -> list[tuple[str, list[str]]]:
    """Return the formula and the conditions of each leaf of a tree."""
    return _ReaderPrinter(equation.notation.columns).format_rules(equation)


def format_test(equation: Equation, test: Atom) -> str:
    """Write the condition of a tree's split."""
    return _ReaderPrinter(equation.notation.columns).format_test(test)


def format_term(equation: Equation, factors: Term) -> str:
    """Write one term, with its factors in the order of the columns."""
    printer = _ReaderPrinter(equation.notation.columns)
    return printer.render(printer.format_term(factors), PRODUCT)


def format_number(value: float) -> str:
    printer = _FormulaPrinter(())
    return printer.render(printer.format_number(value))


def wrap_equation(text: str, width: int = DEFAULT_WIDTH) -> str:
    """Break an equation into lines between its outermost summands. A tree has its lines already."""
    if "\n" in text:
        return text
    first, *others = _split_outermost_summands(text)
    lines = [first]
    for summand in others:
        if len(lines[-1] + summand) < width:
            lines[-1] += summand
        else:
            lines.append("   " + summand)
    return "\n".join(lines)


def _split_outermost_summands(text: str) -> list[str]:
    """Split text before each " + " and " - " that is inside the fewest brackets."""
    pieces = re.split(r"(?= [-+] )", text)
    depths = []  # the open brackets before each piece
    depth = 0
    for piece in pieces:
        depths.append(depth)
        depth += piece.count("(") - piece.count(")")
    outermost = min(depths[1:], default=0)

    summands = [pieces[0]]
    for piece, depth in zip(pieces[1:], depths[1:], strict=True):
        if depth <= outermost:
            summands.append(piece)
        else:
            summands[-1] += piece
    return summands


# Reasons and notes.


def format_reason(verdict: Verdict) -> str:
    """Write the reason for a verdict, with the rival equation if there is one."""
    if verdict.rival:
        return f"{verdict.reason} The rival is {format_model(verdict.rival)}"
    return verdict.reason


def format_notes(notes: Iterable[object], width: int = DEFAULT_WIDTH) -> list[str]:
    """Return a wrapped paragraph for each note."""
    return [textwrap.fill(f"Note: {make_printable(str(note))}", width, subsequent_indent="      ") for note in notes]


def truncate(line: str, width: int) -> str:
    """Cut a line that is too long, and end it in dots. The cut is at a space, unless that loses half of the width."""
    if len(line) <= width:
        return line
    ending = " ..."
    head = line[: width - len(ending)]
    whole_words, _, _ = head.rpartition(" ")
    if 2 * len(whole_words) > width:
        return whole_words + ending
    return head + ending
