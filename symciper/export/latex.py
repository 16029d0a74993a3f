"""Equations and tables as LaTeX that needs amsmath alone."""

import math
import numbers
import re
from collections.abc import Iterable, Sequence

import sympy

from symciper.algebra.links import IDENTITY
from symciper.algebra.notation import Level, Notation
from symciper.errors import InputError
from symciper.export import rounding
from symciper.export.latex_names import symbols, upright
from symciper.export.printer import POWER, PRODUCT, SUM, WHOLE, Piece, Printer
from symciper.model.equation import Equation
from symciper.model.model import Model
from symciper.model.result import Result

FRONT_WIDTH = 42
FRONT_LINES = 4

_FUNCTIONS = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "log": "ln"}
_TOP, _END = "\\begin{aligned}[t]\n&", "\n\\end{aligned}"


def equation(model: Model, width: int | None) -> str:
    """Write a model for math mode, in lines of about ``width`` characters."""
    if width is not None and not (isinstance(width, numbers.Real) and width > 0):
        raise InputError(f"width must be a number of characters above 0, or None for one line, not {width!r}.")
    shown = rounding.rounded(model)
    target = Latex(shown.notation).target
    right = formula(shown, width and max(width - _length(target) - 3, width // 2, 1))
    if right.startswith(_TOP):  # one environment is easier to edit, and KaTeX does not know [t]
        return f"\\begin{{aligned}}\n{target} = {{}} &{right.removeprefix(_TOP)}"
    return f"{target} = {right}"


def formula(equation: Equation, width: int | None, most_lines: int | None = None) -> str:
    """Write a right-hand side, with its numbers as they are: round them first. Lines after the first hang below it."""
    bare = equation.link == IDENTITY and not equation.denominator
    room = math.inf if width is None else width if bare else width - 8
    return Latex(equation.notation, room, most_lines, hanging=bare).formula(equation)


def front(result: Result) -> str:
    """Tabulate the front. A star marks the best model, and dots end an equation that is too long for a table."""
    rows = [
        [
            (r"{}^{\ast}" if model is result.best else "") + str(model.size),
            _figure(model.rmse),
            f"{model.bits - result.best.bits:.1f}",
            r"\displaystyle " + formula(rounding.rounded(model), FRONT_WIDTH, FRONT_LINES),
        ]
        for model in result.front
    ]
    target = Latex(result.best._equation.notation).target
    return _tabular("rrrl", ["Terms", "RMSE", "Extra bits", f"Equation for ${target}$"], rows)


class Latex(Printer):
    """Writes math. A sum that is wider than ``width`` is broken between its terms."""

    def __init__(
        self, notation: Notation, width: float = math.inf, most_lines: int | None = None, hanging: bool = False
    ) -> None:
        self.target, *names = symbols([notation.target, *(column.name for column in notation.columns)])
        super().__init__(notation.columns, names)
        self.width, self.most_lines, self.hanging = width, most_lines, hanging

    def variable(self, column: int) -> Piece:
        name, written = self.columns[column].name, self.names[column]
        if re.search(r"\+|(^| )[-−]", name):
            return Piece(written, SUM)
        return Piece(written, WHOLE if re.fullmatch(r"\w+", name) and "^" not in written else POWER)

    def indicator(self, column: int, level: Level) -> Piece:
        value = self.text(self.number(level)) if isinstance(level, float) else upright(str(level))
        return Piece(f"[{self.names[column]} = {value}]")

    def call(self, function: str, argument: Piece) -> Piece:
        inside = self.text(argument)
        if function == "sqrt":
            return Piece(rf"\sqrt{{{inside}}}", POWER)
        if function == "Abs":
            return Piece(rf"\left|{inside}\right|")
        return Piece(rf"\{_FUNCTIONS.get(function, function)}{self.bracket(inside)}", POWER)

    def power(self, base: Piece, exponent: Piece) -> Piece:
        return Piece(f"{self.text(base, WHOLE)}^{{{self.text(exponent)}}}", POWER)

    def raised(self, base: Piece, exponent: float) -> Piece:
        return self.power(base, Piece(f"{2 * exponent:g}/2" if exponent % 1 else f"{exponent:g}"))

    def digits(self, size: float) -> Piece:
        written = _scientific(rounding.digits(size))
        return Piece(written, PRODUCT if "^" in written else WHOLE)

    def constant(self, constant: sympy.NumberSymbol) -> Piece:
        return Piece(r"\pi" if constant == sympy.pi else r"\mathrm{e}")

    def bracket(self, text: str) -> str:
        tall = re.search(r"\\frac|\\sqrt|\\begin", text)
        return rf"\mathopen{{}}\left({text}\right)" if tall else f"({text})"

    def times(self, factors: list[str]) -> str:
        """Set symbols side by side, but put a dot next to a word and before a number."""
        written = factors[0]
        for before, factor in zip(factors, factors[1:], strict=False):
            dotted = factor[0].isdigit() or any(part.startswith(r"\mathrm") for part in (before, factor))
            written += (r" \cdot " if dotted else r"\,") + factor
        return written

    def over(self, above: Piece, below: Piece) -> Piece:
        return Piece(rf"\frac{{{self.text(above)}}}{{{self.text(below)}}}", POWER)

    def lines(self, summands: list[str]) -> str:
        lines = summands[:1]
        for summand in summands[1:]:
            longer = f"{lines[-1]} {summand}"
            lines[-1:] = [longer] if _length(longer) <= self.width else [lines[-1], summand]
        if len(lines) == 1:
            return lines[0]
        if self.most_lines and len(lines) > self.most_lines:
            lines[self.most_lines - 1 :] = [r"+ \cdots"]
        return (_TOP if self.hanging else _TOP.replace("[t]", "")) + " \\\\\n&".join(lines) + _END


def _length(math: str) -> int:
    """Estimate how many characters wide some math is. It errs on the wide side for fractions and scripts."""
    unseen = r"\\(?:mathrm|mathopen|text|frac|left|right|,)(?![a-z])|[{}^]|(?<!\\)_"
    symbol = r"\\(?!arc|sin|cos|tan|exp|ln)[A-Za-z]+"
    return len(re.sub(unseen, "", re.sub(rf"(?!{unseen}){symbol}", "x", math)).replace("\\", ""))


def _scientific(number: str) -> str:
    mantissa, _, exponent = number.partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa.replace("inf", r"\infty")


def _figure(value: float, digits: int = 4) -> str:
    return r"\text{--}" if math.isnan(value) else _scientific(f"{value:.{digits}g}")


def _tabular(alignment: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Set rows of math under a header of text."""
    body = [" & ".join(f"${cell}$" for cell in row) + r" \\ \noalign{\smallskip}" for row in rows]
    rule = r"\hline\noalign{\smallskip}"
    head = " & ".join(header) + r" \\ \noalign{\smallskip}"
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", rule, head, rule, *body, r"\hline", r"\end{tabular}"])
