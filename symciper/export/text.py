"""Equations and results as plain text."""

import re
import shutil
import textwrap
from collections.abc import Sequence

import sympy
from sympy.printing.precedence import precedence
from sympy.printing.str import StrPrinter

from symciper.algebra import shapes
from symciper.algebra.formula import quoted
from symciper.algebra.notation import Notation
from symciper.algebra.terms import Term
from symciper.export.rounding import digits, rounded
from symciper.model.equation import Equation, Summand
from symciper.model.model import Model
from symciper.model.result import Result

FRONT_LINES = 12

_STOPS = {
    "converged": "Converged",
    "precision": "Reached the precision asked for",
    "max_size": "Stopped at the cap on size",
    "time_limit": "Stopped at the time limit",
    "interrupted": "Interrupted",
}


class _Printer(StrPrinter):  # type: ignore[misc]
    def __init__(self, notation: Notation) -> None:
        super().__init__()
        self.notation = notation

    def _print_Float(self, number: sympy.Float) -> str:
        return digits(float(number))

    def _print_Pow(self, power: sympy.Pow, rational: bool = False) -> str:
        if power.exp in (sympy.S.Half, -sympy.S.Half, sympy.S.NegativeOne):
            return str(super()._print_Pow(power, rational))
        return "^".join(self.parenthesize(part, precedence(power)) for part in power.args)

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return printable(quoted(symbol.name, (column.name for column in self.notation.columns)))


def printable(name: str) -> str:
    """Return a name with no character that would move a terminal's cursor."""
    return "".join(character if character.isprintable() else " " for character in name)


def equation(model: Model) -> str:
    return f"{printable(model.target)} = {formula(rounded(model))}"


def formula(equation: Equation) -> str:
    """Write an equation's right-hand side, with its terms in their own order."""
    total = _sum(equation, equation.numerator)
    if equation.denominator:
        above = f"({total})" if len(equation.numerator) > 1 else total
        total = f"{above}/({_sum(equation, [(1.0, ()), *equation.denominator])})"
    outer = str(_Printer(Notation(())).doprint(shapes.template(equation.link.inverse)))
    return outer.replace("u0", total if outer == "u0" or "(u0)" in outer else f"({total})")


def term(equation: Equation, factors: Term, coefficient: float | None = None) -> str:
    """Write one term, with its factors in the order of the columns."""
    above = [_power(equation, ((atom, power),)) for atom, power in factors if power > 0]
    below = [_power(equation, ((atom, -power),)) for atom, power in factors if power < 0]
    lead = [] if coefficient in (None, 1) else [digits(coefficient or 0.0)]
    top = "*".join(lead + above) or "1"
    return top if not below else f"{top}/{below[0]}" if len(below) == 1 else f"{top}/({'*'.join(below)})"


def result(found: Result) -> str:
    best, stats = found.best, found.stats
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 60), 120)
    structure, coefficients, errors = best.code
    lines = [
        wrapped(equation(best), width),
        "",
        f"RMSE {best.rmse:.4g} and R² {_r2(best.r2)} on {best.rows:,} rows",
        f"{best.bits:,.1f} bits: {structure:,.1f} structure, {coefficients:,.1f} coefficients, {errors:,.1f} errors",
        "",
        *_front(found, width),
        "",
        f"{_STOPS[found.stop_reason]} after {stats.seconds:.2f} s: "
        f"{stats.generated:,} refinements, {stats.fitted:,} fitted.",
        *(textwrap.fill(f"Note: {printable(note)}", width, subsequent_indent="      ") for note in found.notes),
    ]
    return "\n".join(lines)


def wrapped(text: str, width: int) -> str:
    """Break an equation between its outermost summands."""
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


def _front(found: Result, width: int) -> list[str]:
    models: Sequence[Model] = [model for model in found.front if model.size <= found.best.size + 2]
    if len(models) > FRONT_LINES:
        keep = {round((len(models) - 1) ** (step / (FRONT_LINES - 3))) for step in range(FRONT_LINES - 2)}
        models = [model for place, model in enumerate(models) if place in keep | {0} or model is found.best]
    lines = ["  terms       RMSE  extra bits  equation"]
    for model in models:
        mark = ">" if model is found.best else " "
        start = f"{mark} {model.size:5} {model.rmse:10.4g} {model.bits - found.best.bits:11,.1f}  "
        shown, room = formula(rounded(model)), width - len(start)
        lines.append(start + (shown if len(shown) <= room else shown[: room - 4].rpartition(" ")[0] + " ..."))
    return lines


def _r2(value: float) -> str:
    return f"{value:.4f}" if value < 0.9999 else f"{value:.8g}"


def _power(equation: Equation, factor: Term) -> str:
    expr = equation.notation.term(factor, labels=True)
    text = str(_Printer(equation.notation).doprint(expr))
    return f"({text})" if expr.is_Add or expr.is_Mul else text


def _sum(equation: Equation, summands: list[Summand]) -> str:
    text = "".join(f" {'-' if value < 0 else '+'} {term(equation, factors, abs(value))}" for value, factors in summands)
    return ("-" if text.startswith(" -") else "") + text[3:] if text else "0"
