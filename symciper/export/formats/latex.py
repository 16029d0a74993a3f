"""Equations and tables as LaTeX that needs only the amsmath package."""

import functools
import itertools
import math
import numbers
import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.algebra.groups import PerGroup
from symciper.algebra.labels import Level
from symciper.algebra.lagged_names import split_lag
from symciper.algebra.links import IDENTITY
from symciper.algebra.notation import Notation
from symciper.algebra.special import SpecialFunction
from symciper.errors import InputError
from symciper.export import rounding
from symciper.export.formats import group_tables, tables
from symciper.export.latex_names import format_lagged_symbols, format_symbols, format_upright
from symciper.export.printer import FORMATS, POWER, PRIMARY, PRODUCT, SUM, Piece, Printer
from symciper.export.settings import EXPORT_SETTINGS
from symciper.results.coefficient_table import Coefficient, ParameterRole, iterate_parameter_roles, list_shown_values
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome

_LATEX_NAMES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "log": "ln"}
_TRIGONOMETRIC_CALL = re.compile(r"(?P<function>\\(?:sin|cos|tan)h?)(?P<argument>[(\\].*)")
_PARAMETER_NAME = re.compile(r"(?P<stem>.+?)(?P<level>\[.*\])?", re.DOTALL)

_BEGIN_CENTRED = "\\begin{aligned}\n&"
_BEGIN_HANGING = "\\begin{aligned}[t]\n&"
_END_ALIGNED = "\n\\end{aligned}"
_LINK_WIDTH = 8  # the characters of a line that are left for an inverse link around the sum


# Equations.


def format_model(model: FittedModel, width: int | None = 70, names: bool = False) -> str:
    """Write a model for math mode, in lines of about ``width`` characters, or with its parameters' ``names``."""
    model.check_exportable()
    check_width(width)
    rounded_equation = rounding.round_equation(model)
    target = LatexPrinter(rounded_equation.notation).target
    if names:
        return f"{target} = {_format_with_parameter_names(model)}"
    if model.equation.per_group:
        has_names = bool(model.statistics.named_parameters)
        right = _format_with_parameter_names(model) if has_names else format_formula(rounded_equation, width)
        return _format_grouped_model(model, f"{target} = {right}")
    if width is not None:
        width = max(width - _estimate_width(target) - len(" = "), width // 2, 1)
    right = format_formula(rounded_equation, width)
    if right.startswith(_BEGIN_HANGING):  # one environment is easier to edit, and KaTeX does not know [t]
        return f"\\begin{{aligned}}\n{target} = {{}} &{right.removeprefix(_BEGIN_HANGING)}"
    return f"{target} = {right}"


def check_width(width: object) -> None:
    if width is not None and not (isinstance(width, numbers.Real) and float(width) > 0):
        raise InputError(f"width must be a number of characters above 0, or None for no breaks, not {width!r}.")


def format_formula(equation: Equation, width: int | None, max_lines: int | None = None) -> str:
    """Write a right-hand side without rounding its parameters. Lines after the first hang below it."""
    has_link = equation.link != IDENTITY
    sum_width: float = math.inf
    if width is not None:
        sum_width = width - _LINK_WIDTH if has_link else width
    printer = LatexPrinter(equation.notation, width=sum_width, max_lines=max_lines, hanging=not has_link)
    return printer.format_equation(equation)


# Formulas with named parameters.


class _ParameterName(NamedTuple):
    """A name such as "Vmax[treated]", split into "Vmax" and "[treated]". The level is empty if there is none."""

    stem: str
    level: str


def _format_with_parameter_names(model: FittedModel) -> str:
    """Write the user's own formula with the names of its parameters instead of their values."""
    if not model.statistics.named_parameters:
        raise InputError("Only a formula that was fitted with `parameters` has names to show. Leave out names=True.")
    printer = LatexPrinter(model.equation.notation)
    (atom,) = model.equation.fitted_atoms
    parameters = [
        printer.format_per_group(value) if isinstance(value, PerGroup) else Piece(name, POWER)
        for name, value in zip(_format_parameter_names(model), atom.parameters, strict=True)
    ]
    return printer.render(printer.format_shape(atom.shape, list(map(printer.format_term, atom.operands)), parameters))


def _format_grouped_model(model: FittedModel, equation: str) -> str:
    """Set an equation above its shared values, and above a table with a row for each group."""
    printer = LatexPrinter(model.equation.notation)
    lines = [equation]
    shared = group_tables.tabulate_shared(model)
    if shared:
        pairs = zip(format_symbols(list(shared)), shared.values(), strict=True)
        lines.append(r", \quad ".join(f"{symbol} = {_typeset_measurement(value)}" for symbol, value in pairs))
    for table in group_tables.tabulate_groups(model):
        rows = [" & ".join([printer.names[table.column], *format_symbols(table.names)])]
        for label, values in table.rows:
            rows.append(" & ".join([format_upright(label), *map(_typeset_measurement, values)]))
        if table.hidden_count:
            rows.append(r"\vdots")
        body = f"{rows[0]} \\\\ \\hline\n" + " \\\\\n".join(rows[1:])
        lines.append(f"\\begin{{array}}{{l{'r' * len(table.names)}}}\n{body}\n\\end{{array}}")
    return "\\begin{gathered}\n" + " \\\\\n".join(lines) + "\n\\end{gathered}"


def _typeset_measurement(measurement: group_tables.Measurement) -> str:
    value = typeset_number(measurement.value).replace("pi", r"\pi ").replace("*", "")
    return rf"{value} \pm {typeset_number(measurement.error)}" if measurement.error else value


def _split_parameter_names(model: FittedModel) -> list[_ParameterName]:
    names = []
    for parameter in model.statistics.named_parameters:
        if match := _PARAMETER_NAME.fullmatch(parameter.name):
            names.append(_ParameterName(stem=match["stem"], level=match["level"] or ""))
    return names


def _format_parameter_names(model: FittedModel) -> list[str]:
    """Write each named parameter as a symbol, with any level after it."""
    names = _split_parameter_names(model)
    stems = list(dict.fromkeys(name.stem for name in names))
    symbol_of = dict(zip(stems, format_symbols(stems), strict=True))
    return [symbol_of[stem] + (format_upright(level) if level else "") for stem, level in names]


# Tables.


def format_front(outcome: SearchOutcome) -> str:
    """Tabulate the front. A star marks the best model, and dots end any other that is too long for a table."""
    lines_each = max(EXPORT_SETTINGS.latex_front_lines // len(outcome.front), 1)
    rows = []
    for model in outcome.front:
        is_best = model is outcome.best
        star = r"{}^{\ast}" if is_best else ""
        max_lines = None if is_best else lines_each
        right_side = format_formula(rounding.round_equation(model), EXPORT_SETTINGS.latex_front_width, max_lines)
        rmse = typeset_number(f"{model.statistics.rmse:.4g}")
        extra_bits = f"{model.bits - outcome.best.bits:.1f}"
        rows.append([star + str(model.size), rmse, extra_bits, r"\displaystyle " + right_side])
    target = LatexPrinter(outcome.best.equation.notation).target
    return build_tabular("rrrl", ["Terms", "RMSE", "Extra bits", f"Equation for ${target}$"], rows)


def format_coefficients(model: FittedModel, level: float = 0.95) -> str:
    """Tabulate each parameter with its standard error, its interval and its p-value."""
    model.check_exportable()
    summary = tables.tabulate_model(model, level)
    printer = LatexPrinter(model.equation.notation)
    labels = _format_parameter_names(model)
    if not labels:
        labels = [
            _describe_parameter(printer, location)
            for location in iterate_parameter_roles(rounding.round_equation(model))
        ]
    else:
        labels.insert(0, "")  # the formula's coefficient has no row
    for index, parameter in model.equation.per_group.items():
        (labels[index],) = format_symbols([parameter.name])
    rows = []
    for value, row in zip(list_shown_values(model), summary.rows, strict=True):
        label = labels[value.parameter_index] + (format_upright(value.suffix) if value.suffix else "")
        rows.append([label, *_format_estimate(printer, row)])
    header = [
        "Parameter" if model.statistics.named_parameters else "Term",
        "Value",
        "Std.\\ error",
        rf"{100 * summary.level:.10g}\% interval",
        "$p$",
    ]
    caution = "A search chose these terms: errors and $p$-values are optimistic." if summary.searched else ""
    return build_tabular("lrrrr", header, rows, caution)


def _format_estimate(printer: Printer, row: Coefficient) -> list[str]:
    """Return the cells for a parameter's value, standard error, interval and p-value."""
    dash = typeset_number("-")
    if isinstance(row.value, Exact):
        return [printer.render(printer.format_number(row.value)), r"\text{exact}", dash, dash]
    cells = tables.format_cells(row)
    interval = dash if math.isnan(row.p) else f"[{typeset_number(cells.low)}, {typeset_number(cells.high)}]"
    p_value = "< 10^{-12}" if row.p < 1e-12 else typeset_number(cells.p_value)
    return [typeset_number(cells.value), typeset_number(cells.standard_error), interval, p_value]


def _describe_parameter(printer: Printer, location: ParameterRole) -> str:
    """Name a parameter by its term, and by its role unless it is the coefficient."""
    term = printer.render(printer.format_term(location.term)) if location.term else r"\text{constant}"
    if location.role == "coefficient":
        return term
    return rf"\text{{{location.role} in }} {term}"


def build_tabular(alignment: str, header: Sequence[str], rows: Iterable[Sequence[str]], footnote: str = "") -> str:
    """Set rows of math under a header of text."""
    rule = r"\hline\noalign{\smallskip}"
    row_end = r" \\ \noalign{\smallskip}"
    lines = [rf"\begin{{tabular}}{{{alignment}}}", rule, " & ".join(header) + row_end, rule]
    for row in rows:
        lines.append(" & ".join(f"${cell}$" for cell in row) + row_end)
    lines.append(rule)
    if footnote:
        lines.append(rf"\multicolumn{{{len(header)}}}{{l}}{{\footnotesize {footnote}}} \\")
    lines.append(r"\end{tabular}")
    return "\n".join(lines)


class LatexPrinter(Printer):
    """Writes LaTeX for math mode.

    Parameters
    ----------
    notation
        The columns and the target.
    width
        A sum of more characters than this is broken between its terms.
    max_lines
        A sum or a tree of more lines than this ends in dots.
    hanging
        Whether a broken sum is aligned with its surroundings at its first line, and not at its middle.
    """

    is_for_reading = True

    def __init__(
        self, notation: Notation, width: float = math.inf, max_lines: int | None = None, hanging: bool = False
    ) -> None:
        column_names = [column.name for column in notation.columns]
        format_names = format_lagged_symbols if notation.lags else format_symbols
        self.target, *column_symbols = format_names([notation.target, *column_names])
        self._has_lags = notation.lags is not None
        super().__init__(notation.columns, column_symbols)
        self.width = width
        self.max_lines = max_lines
        self.hanging = hanging

    def format_variable(self, column: int) -> Piece:
        """Write a column. A name that looks like a sum, or is more than one word, needs brackets as those do."""
        name = self.columns[column].name
        symbol = self.names[column]
        if self._has_lags:
            name, _ = split_lag(name)
        if re.search(r"\+|(^| )[-−]", name):
            return Piece(symbol, SUM)
        if re.fullmatch(r"\w+", name) and "^" not in symbol:
            return Piece(symbol, PRIMARY)
        return Piece(symbol, POWER)

    def format_indicator(self, column: int, level: Level) -> Piece:
        return self.format_truth_value(self.format_level_condition(column, level, equal=True))

    def format_per_group(self, parameter: PerGroup) -> Piece:
        (symbol,) = format_symbols([parameter.name])
        return Piece(symbol + format_upright(f"[{self.columns[parameter.groups.column].name}]"), POWER)

    def format_weekday(self, column: int, day: int) -> Piece:
        day_name = self.columns[column].format_level(day)[-4:-1]  # a label ends in three letters in brackets
        return self.format_truth_value(rf"{self.names[column]} \text{{ on {day_name}}}")

    def format_level_condition(self, column: int, level: Level, equal: bool) -> str:
        value = self.render(self.format_number(level)) if isinstance(level, float) else format_upright(str(level))
        operator = "=" if equal else r"\neq"
        return f"{self.names[column]} {operator} {value}"

    def format_comparison(self, left: Piece, operator: str, right: Piece) -> str:
        return super().format_comparison(left, r"\leq" if operator == "<=" else operator, right)

    def format_tree(self, equation: Equation) -> str:
        cases = []
        for value, conditions in self.format_rules(equation):
            cases.append(rf"{{{value}}} & \text{{if }} " + r",\ ".join(conditions))
        if self.max_lines and len(cases) > self.max_lines + 1:
            cases = [*cases[: self.max_lines], r"\cdots"]
        return "\\begin{cases}\n" + " \\\\\n".join(cases) + "\n\\end{cases}"

    def format_call(self, function: str, argument: Piece) -> Piece:
        inside = self.render(argument)
        if function == "sqrt":
            return Piece(rf"\sqrt{{{inside}}}", POWER)
        if function == "Abs":
            return Piece(rf"\left|{inside}\right|")
        return Piece(rf"\{_LATEX_NAMES.get(function, function)}{self.add_brackets(inside)}", POWER)

    def format_special_call(self, function: SpecialFunction, arguments: Sequence[Piece]) -> Piece:
        symbol = function.latex
        texts = [self.render(argument) for argument in arguments]
        if function.has_order:
            symbol += f"_{{{texts.pop(0)}}}"
        return Piece(symbol + self.add_brackets(", ".join(texts)), POWER)

    def format_power(self, base: Piece, exponent: Piece) -> Piece:
        return Piece(f"{self.render(base, PRIMARY)}^{{{self.render(exponent)}}}", POWER)

    def format_simple_power(self, base: Piece, exponent: float) -> Piece:
        """Write a power. A whole power of a trigonometric function has its exponent on the name, as in sin²(x)."""
        if exponent % 1:
            return self.format_power(base, Piece(f"{2 * exponent:g}/2"))
        call = _TRIGONOMETRIC_CALL.fullmatch(base.text)
        if call and base.precedence == POWER and not base.negative:
            return Piece(f"{call['function']}^{{{exponent:g}}}{call['argument']}", POWER)
        return self.format_power(base, Piece(f"{exponent:g}"))

    def format_rational(self, exponent: Fraction) -> Piece:
        return Piece(str(abs(exponent)), PRODUCT, negative=exponent < 0)

    def format_magnitude(self, magnitude: float) -> Piece:
        number = typeset_number(rounding.format_shortest(magnitude))
        return Piece(number, PRODUCT if "^" in number else PRIMARY)

    def format_constant(self, constant: sympy.NumberSymbol) -> Piece:
        return Piece(r"\pi" if constant == sympy.pi else r"\mathrm{e}")

    def format_division(self, numerator: Piece, denominator: Piece) -> Piece:
        return Piece(rf"\frac{{{self.render(numerator)}}}{{{self.render(denominator)}}}", POWER)

    def add_brackets(self, text: str) -> str:
        is_tall = re.search(r"\\frac|\\sqrt|\\begin", text)
        return rf"\mathopen{{}}\left({text}\right)" if is_tall else f"({text})"

    def join_factors(self, factors: list[str]) -> str:
        """Set symbols side by side, but put a dot next to a word and before a number."""
        product = factors[0]
        for previous, factor in itertools.pairwise(factors):
            needs_dot = factor[0].isdigit() or previous.startswith(r"\mathrm") or factor.startswith(r"\mathrm")
            separator = r" \cdot " if needs_dot else r"\,"
            product += separator + factor
        return product

    def join_summands(self, summands: list[str]) -> str:
        """Fill lines with summands, and set more than one line in an aligned environment."""
        lines = summands[:1]
        for summand in summands[1:]:
            extended = f"{lines[-1]} {summand}"
            if _estimate_width(extended) <= self.width:
                lines[-1] = extended
            else:
                lines.append(summand)
        if self.max_lines and len(lines) > self.max_lines:
            lines = lines[: self.max_lines]
            lines[-1] += r" + \cdots"
        if len(lines) == 1:
            return lines[0]
        lines[0] = re.sub("^-", "{-}", lines[0])  # aligned would space a leading minus as a subtraction
        begin = _BEGIN_HANGING if self.hanging else _BEGIN_CENTRED
        return begin + " \\\\\n&".join(lines) + _END_ALIGNED


def _estimate_width(text: str) -> int:
    """Estimate how many characters wide some math is. The estimate is too high for fractions and scripts."""
    invisible = r"\\(?:mathrm|mathopen|text|frac|left|right|,)(?![a-z])|[{}^]|(?<!\\)_"
    one_symbol = r"\\(?!arc|sin|cos|tan|exp|ln)[A-Za-z]+"
    text = re.sub(rf"(?!{invisible}){one_symbol}", "x", text)
    text = re.sub(invisible, "", text)
    return len(text.replace("\\", ""))


def typeset_number(number: str) -> str:
    """Typeset a number as Python writes it, or one of the words that stand for a number in a table."""
    if number == "fixed":
        return r"\text{fixed}"
    if number in ("nan", "-"):
        return r"\text{--}"
    mantissa, _, exponent = number.partition("e")
    if exponent:
        return rf"{mantissa} \times 10^{{{int(exponent)}}}"
    return number.replace("inf", r"\infty")


FORMATS["latex"] = (format_model, ())
FORMATS["latex-table"] = (format_coefficients, ())
FORMATS["latex-names"] = (functools.partial(format_model, names=True), ())
