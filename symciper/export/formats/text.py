"""Equations and results as plain text."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from fractions import Fraction

import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.formula import quoted
from symciper.algebra.labels import Level
from symciper.algebra.notation import Column
from symciper.algebra.terms import Atom, Term
from symciper.export.printer import FORMATS, POWER, PRODUCT, WHOLE, Piece, Printer
from symciper.export.rounding import digits, rounded
from symciper.piecewise.breakpoints import roundest
from symciper.results.estimates import estimated_breaks
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome, Verdict

WIDTH = 100
FRONT_LINES = 12
SHOWN_BREAKS = 6  # more only bend a curve, and mark no threshold

_STOPS = {
    "converged": "Converged",
    "precision": "Reached the precision asked for",
    "max_size": "Stopped at the cap on size",
    "time_limit": "Stopped at the time limit",
    "interrupted": "Interrupted",
}


class _Text(Printer):
    """Writes a formula that `symciper.fit` can read."""

    def __init__(self, columns: Sequence[Column]) -> None:
        super().__init__(columns, [column.name for column in columns])

    def variable(self, column: int) -> Piece:
        return Piece(printable(quoted(self.names[column], self.names)))

    def indicator(self, column: int, level: Level) -> Piece:
        category = self.columns[column]
        return Piece(printable(quoted(category.label((category.levels or ()).index(level)), self.names)))

    def weekday(self, column: int, day: int) -> Piece:
        return Piece(printable(quoted(self.columns[column].label(day), self.names)))

    def call(self, function: str, argument: Piece) -> Piece:
        return Piece(f"{function}({self.text(argument)})")

    def power(self, base: Piece, exponent: Piece) -> Piece:
        return Piece(f"{self.text(base, WHOLE)}^{self.text(exponent, WHOLE)}", POWER)

    def raised(self, base: Piece, exponent: float) -> Piece:
        return self.power(base, self.rational(Fraction(exponent)))

    def digits(self, size: float) -> Piece:
        return Piece(digits(size))

    def constant(self, constant: sympy.NumberSymbol) -> Piece:
        return Piece(str(constant))


class _Shown(_Text):
    """Writes a tree as a rule on each line."""

    def is_level(self, column: int, level: Level, wanted: bool) -> str:
        return f"{'' if wanted else 'not '}{self.indicator(column, level).text}"

    def tree(self, equation: Equation) -> str:
        return "\n".join(f"{value}  if {' and '.join(tests)}" for value, tests in self.rules(equation))


def printable(name: str) -> str:
    """Return a name with no character that would move a terminal's cursor."""
    return "".join(character if character.isprintable() else " " for character in name)


def equation(model: FittedModel) -> str:
    left, failure = f"{printable(model.target)} = ", "  (not converged)" * (not model.statistics.converged)
    return left + shown(rounded(model)).replace("\n", "\n" + " " * len(left)) + failure


def shown(equation: Equation) -> str:
    """Write an equation's right-hand side for a reader."""
    return _Shown(equation.notation.columns).formula(equation)


def rules(equation: Equation) -> list[tuple[str, list[str]]]:
    return _Shown(equation.notation.columns).rules(equation)


def test(equation: Equation, atom: Atom) -> str:
    return _Shown(equation.notation.columns).test(atom)


def formula(equation: Equation) -> str:
    """Write an equation's right-hand side, with its terms in their own order."""
    return _Text(equation.notation.columns).formula(equation)


def term(equation: Equation, factors: Term) -> str:
    """Write one term, with its factors in the order of the columns."""
    writer = _Shown(equation.notation.columns)
    return writer.text(writer.term(factors), PRODUCT)


def number(value: float) -> str:
    writer = _Text(())
    return writer.text(writer.number(value))


def result(found: SearchOutcome) -> str:
    best, stats = found.best, found.stats
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 60), 120)
    structure, coefficients, errors = best.statistics.bits
    lines = [
        wrapped(equation(best), width),
        "",
        textwrap.fill(printable(verdict(found.verdict)), width, subsequent_indent="  "),
        "",
        f"RMSE {best.statistics.rmse:.4g} and R² {_r2(best.statistics.r2)} on {best.statistics.rows:,} rows",
        f"{best.bits:,.1f} bits: {structure:,.1f} structure, {coefficients:,.1f} coefficients, {errors:,.1f} errors",
        *_breaks(best),
        "",
        *_front(found, width),
        "",
        f"{_STOPS[found.stop_reason]} after {stats.seconds:.2f} s: "
        f"{stats.generated:,} refinements, {stats.fitted:,} fitted.",
        *noted(found.best.statistics.notes, width),
    ]
    return "\n".join(lines)


def _breaks(model: FittedModel) -> list[str]:
    lines = [
        f"Break in {printable(name)}: {digits(roundest(place.value, place.standard_error / 20))}, "
        f"with a standard error of {place.standard_error:.2g}"
        for name, places in estimated_breaks(model).items()
        for place in places
    ]
    return lines if len(lines) <= SHOWN_BREAKS else []


def verdict(given: Verdict) -> str:
    return f"Verdict: {given.name}. {reason(given)}"


def reason(given: Verdict) -> str:
    return f"{given.reason} The rival is {equation(given.rival)}" if given.rival else given.reason


def noted(notes: Iterable[object], width: int = WIDTH) -> list[str]:
    return [textwrap.fill(f"Note: {printable(str(note))}", width, subsequent_indent="      ") for note in notes]


def wrapped(text: str, width: int = WIDTH) -> str:
    """Break an equation between its outermost summands. A tree has its lines already."""
    if "\n" in text:
        return text
    pieces: list[tuple[int, str]] = []
    depth = 0
    for piece in re.split(r"(?= [-+] )", text):
        pieces.append((depth, piece))
        depth += piece.count("(") - piece.count(")")
    outermost = min((depth for depth, _ in pieces[1:]), default=0)
    summands: list[str] = []
    for depth, piece in pieces:
        summands.append(piece if depth <= outermost or not summands else summands.pop() + piece)
    lines = summands[:1]
    for summand in summands[1:]:
        lines.append(lines.pop() + summand if len(lines[-1] + summand) < width else "   " + summand)
    return "\n".join(lines)


def _front(found: SearchOutcome, width: int) -> list[str]:
    models: Sequence[FittedModel] = [model for model in found.front if model.size <= found.best.size + 2]
    if len(models) > FRONT_LINES:
        keep = {round((len(models) - 1) ** (step / (FRONT_LINES - 3))) for step in range(FRONT_LINES - 2)}
        models = [model for place, model in enumerate(models) if place in keep | {0} or model is found.best]
    lines = ["  terms       RMSE  extra bits  equation"]
    for model in models:
        mark = ">" if model is found.best else " "
        start = f"{mark} {model.size:5} {model.statistics.rmse:10.4g} {model.bits - found.best.bits:11,.1f}  "
        line, room = shown(rounded(model)).replace("\n", "; ").replace("  if ", " if "), width - len(start)
        head = line[: room - 4]
        whole = head.rpartition(" ")[0]  # cut between terms, unless that leaves next to nothing
        lines.append(start + (line if len(line) <= room else f"{whole if 2 * len(whole) > room else head} ..."))
    return lines


def _r2(value: float) -> str:
    return f"{value:.4f}" if value < 0.9999 else f"{value:.8g}"


FORMATS["text"] = equation, ()
