"""Equations and tables as LaTeX that needs amsmath alone."""

import functools
import math
import numbers
import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.algebra.labels import Level
from symciper.algebra.links import IDENTITY
from symciper.algebra.notation import Notation
from symciper.algebra.shapes.shape import NUMBERS, OPERANDS, shape_from
from symciper.algebra.terms import indicator, power
from symciper.errors import InputError
from symciper.export import rounding
from symciper.export.formats import tables
from symciper.export.latex_names import symbols, upright
from symciper.export.printer import FORMATS, POWER, PRODUCT, SUM, WHOLE, Piece, Printer
from symciper.results.coefficient_table import Place, places_in
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome

FRONT_WIDTH = 40
FRONT_LINES = 32  # for all its equations: a tabular cannot be broken over pages

_FUNCTIONS = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "log": "ln"}
_WAVE = re.compile(r"(\\(?:sin|cos|tan)h?)([(\\].*)")
_TOP, _END = "\\begin{aligned}[t]\n&", "\n\\end{aligned}"


def equation(model: FittedModel, width: int | None = 70, names: bool = False) -> str:
    """Write a model for math mode, in lines of about ``width`` characters."""
    model.check_exportable()
    check_width(width)
    shown = rounding.rounded(model)
    target = Latex(shown.notation).target
    if names:
        return f"{target} = {_in_names(model)}"
    right = formula(shown, width and max(width - _length(target) - 3, width // 2, 1))
    if right.startswith(_TOP):  # one environment is easier to edit, and KaTeX does not know [t]
        return f"\\begin{{aligned}}\n{target} = {{}} &{right.removeprefix(_TOP)}"
    return f"{target} = {right}"


def _in_names(model: FittedModel) -> str:
    if not model.statistics.parameters:
        raise InputError("Only a formula that was fitted with `parameters` has names to show. Leave out names=True.")
    writer, (atom,) = Latex(model.equation.notation), model.equation.fitted_atoms
    names, template = _parameter_names(model), atom.shape.template
    # A parameter with a value for each level is written once, with its column in the place of the level.
    for places, marks, column in _levels(model):
        template = template.xreplace({NUMBERS[place]: 0 for place in places[1:]})
        template = template.xreplace({NUMBERS[places[0]]: NUMBERS[places[0]] / marks[0]})
        names[places[0]] = names[places[0]].removesuffix(upright(_split(model)[places[0]][1])) + upright(f"[{column}]")
    operands, numbers = list(map(writer.term, atom.operands)), [Piece(name, POWER) for name in names]
    return writer.text(writer.shape(shape_from(template), operands, numbers))


def _levels(model: FittedModel) -> Iterator[tuple[list[int], list[sympy.Symbol], str]]:
    """Yield, for each parameter that varies by a column, the places of its values, their indicators and that column."""
    (atom,), parts = model.equation.fitted_atoms, _split(model)
    for stem in dict.fromkeys(stem for stem, level in parts if level):
        places = [place for place, part in enumerate(parts) if part[0] == stem]
        for index, column in enumerate(model.equation.notation.columns):
            terms = [power(indicator(index, level)) for level in range(len(column.levels or ()))]
            marks = [OPERANDS[atom.operands.index(term)] for term in terms if term in atom.operands]
            products = [set(product.args) for product in atom.shape.template.atoms(sympy.Mul)]
            if len(marks) == len(places) and all(
                any({NUMBERS[place], mark} <= factors for factors in products)
                for place, mark in zip(places, marks, strict=True)
            ):
                yield places, marks, column.name
                break


def _split(model: FittedModel) -> list[tuple[str, str]]:
    """Return each parameter's own name, and its level in brackets if it has one."""
    found = (re.fullmatch(r"(.+?)(\[.*\])?", one.name, re.DOTALL) for one in model.statistics.parameters)
    return [(part[1], part[2] or "") for part in found if part]


def _parameter_names(model: FittedModel) -> list[str]:
    """Write each parameter as a symbol, and its level after it."""
    parts = _split(model)
    written = dict(zip(stems := list(dict.fromkeys(stem for stem, _ in parts)), symbols(stems), strict=True))
    return [written[stem] + (upright(level) if level else "") for stem, level in parts]


def check_width(width: object) -> None:
    if width is not None and not (isinstance(width, numbers.Real) and float(width) > 0):
        raise InputError(f"width must be a number of characters above 0, or None for no breaks, not {width!r}.")


def formula(equation: Equation, width: int | None, most_lines: int | None = None) -> str:
    """Write a right-hand side, with its numbers as they are: round them first. Lines after the first hang below it."""
    bare = equation.link == IDENTITY
    room = math.inf if width is None else width if bare else width - 8
    return Latex(equation.notation, room, most_lines, hanging=bare).formula(equation)


def front(result: SearchOutcome) -> str:
    """Tabulate the front. A star marks the best model, and dots end any other that is too long for a table."""
    lines = max(FRONT_LINES // len(result.front), 1)
    rows = [
        [
            (r"{}^{\ast}" if model is result.best else "") + str(model.size),
            _figure(f"{model.statistics.rmse:.4g}"),
            f"{model.bits - result.best.bits:.1f}",
            r"\displaystyle " + formula(rounding.rounded(model), FRONT_WIDTH, None if model is result.best else lines),
        ]
        for model in result.front
    ]
    target = Latex(result.best.equation.notation).target
    return _tabular("rrrl", ["Terms", "RMSE", "Extra bits", f"Equation for ${target}$"], rows)


def coefficients(model: FittedModel, level: float = 0.95) -> str:
    """Tabulate each fitted number with its standard error, its interval and its p-value."""
    model.check_exportable()
    summary, writer, rows = tables.statistics_of(model, level), Latex(model.equation.notation), []
    labels = _parameter_names(model) or [_label(writer, place) for place in places_in(rounding.rounded(model))]
    for label, row in zip(labels, summary.rows, strict=True):
        if isinstance(row.value, Exact):
            rows.append([label, writer.text(writer.number(row.value)), r"\text{exact}", *[_figure("-")] * 2])
            continue
        value, error, low, high, _, p = map(_figure, tables.cells(row)[1:7])
        p = "< 10^{-12}" if row.p < 1e-12 else p
        rows.append([label, value, error, low if math.isnan(row.p) else f"[{low}, {high}]", p])
    header = [
        "Parameter" if model.statistics.parameters else "Term",
        "Value",
        "Std.\\ error",
        rf"{100 * summary.level:.10g}\% interval",
        "$p$",
    ]
    caution = "A search chose these terms: errors and $p$-values are optimistic." if summary.searched else ""
    return _tabular("lrrrr", header, rows, caution)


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
        return self.truth(self.is_level(column, level, True))

    def weekday(self, column: int, day: int) -> Piece:
        return self.truth(rf"{self.names[column]} \text{{ on {self.columns[column].label(day)[-4:-1]}}}")

    def is_level(self, column: int, level: Level, wanted: bool) -> str:
        value = self.text(self.number(level)) if isinstance(level, float) else upright(str(level))
        return " ".join([self.names[column], "=" if wanted else r"\neq", value])

    def comparison(self, left: Piece, sign: str, right: Piece) -> str:
        return super().comparison(left, r"\leq" if sign == "<=" else sign, right)

    def tree(self, equation: Equation) -> str:
        comma = r",\ "
        cases = [rf"{{{value}}} & \text{{if }} {comma.join(tests)}" for value, tests in self.rules(equation)]
        if self.most_lines and len(cases) > self.most_lines + 1:
            cases[self.most_lines :] = [r"\cdots"]
        return "\\begin{cases}\n" + " \\\\\n".join(cases) + "\n\\end{cases}"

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
        if (wave := _WAVE.fullmatch(base.text)) and base.binding == POWER and not base.negative and not exponent % 1:
            return Piece(f"{wave[1]}^{{{exponent:g}}}{wave[2]}", POWER)
        return self.power(base, Piece(f"{2 * exponent:g}/2" if exponent % 1 else f"{exponent:g}"))

    def rational(self, exponent: Fraction) -> Piece:
        return Piece(str(abs(exponent)), PRODUCT, exponent < 0)

    def digits(self, size: float) -> Piece:
        written = _figure(rounding.digits(size))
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
        if self.most_lines and len(lines) > self.most_lines:
            lines[self.most_lines - 1 :] = [lines[self.most_lines - 1] + r" + \cdots"]
        if len(lines) == 1:
            return lines[0]
        lines[0] = re.sub("^-", "{-}", lines[0])  # aligned would space it as a subtraction
        return (_TOP if self.hanging else _TOP.replace("[t]", "")) + " \\\\\n&".join(lines) + _END


def _length(text: str) -> int:
    """Estimate how many characters wide some math is. It errs on the wide side for fractions and scripts."""
    unseen = r"\\(?:mathrm|mathopen|text|frac|left|right|,)(?![a-z])|[{}^]|(?<!\\)_"
    symbol = r"\\(?!arc|sin|cos|tan|exp|ln)[A-Za-z]+"
    return len(re.sub(unseen, "", re.sub(rf"(?!{unseen}){symbol}", "x", text)).replace("\\", ""))


def _figure(number: str) -> str:
    """Typeset a number as Python writes it."""
    mantissa, _, exponent = number.partition("e")
    if number == "fixed":
        return r"\text{fixed}"
    if exponent:
        return rf"{mantissa} \times 10^{{{int(exponent)}}}"
    return r"\text{--}" if number in ("nan", "-") else number.replace("inf", r"\infty")


def _label(writer: Latex, place: Place) -> str:
    term = writer.text(writer.term(place.term)) if place.term else r"\text{constant}"
    return term if place.role == "coefficient" else rf"\text{{{place.role} in }} {term}"


def _tabular(alignment: str, header: Sequence[str], rows: Iterable[Sequence[str]], note: str = "") -> str:
    """Set rows of math under a header of text."""
    body = [" & ".join(f"${cell}$" for cell in row) + r" \\ \noalign{\smallskip}" for row in rows]
    rule = r"\hline\noalign{\smallskip}"
    head = " & ".join(header) + r" \\ \noalign{\smallskip}"
    foot = [rf"\multicolumn{{{len(header)}}}{{l}}{{\footnotesize {note}}} \\"] if note else []
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", rule, head, rule, *body, rule, *foot, r"\end{tabular}"])


FORMATS.update({"latex": (equation, ()), "latex-table": (coefficients, ())})
FORMATS["latex-names"] = functools.partial(equation, names=True), ()
