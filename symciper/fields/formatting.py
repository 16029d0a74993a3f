"""Writing partial differential equations as SymPy, plain text, HTML and LaTeX."""

import math
import textwrap

import sympy

from symciper.export import notebook, rounding
from symciper.export.formats import tables, text
from symciper.export.formats.latex import LatexPrinter, check_width
from symciper.export.latex_names import format_symbols
from symciper.export.printer import PRODUCT, Piece
from symciper.export.typeset import escape_html
from symciper.fields.fitted_pde import FittedPDE
from symciper.fields.library import Variable, Variables
from symciper.results.digits import format_measurement
from symciper.results.estimates import Estimate

_HEADINGS = ("term", "coefficient", "std. error")
_LEFT_SIDE_WIDTH = 10  # the characters of a LaTeX line that are set aside for the rate


def build_equations(system: FittedPDE) -> tuple[sympy.Eq, ...]:
    """Return the equations, with each field as a function of the axes."""
    variables = Variables(system.fields, system.axes)
    coordinates = sympy.symbols(system.axes)
    derivatives = {}
    for symbol, (field, orders) in zip(variables.notation.symbols, variables.items, strict=True):
        derivatives[symbol] = sympy.Function(field)(*coordinates).diff(*zip(coordinates, orders, strict=True))
    equations = []
    for state, model in system.models.items():
        rate = derivatives[sympy.Symbol(state)].diff(coordinates[0], system.order)
        equations.append(sympy.Eq(rate, model.equation.build_expr().xreplace(derivatives), evaluate=False))
    return tuple(equations)


def format_text(system: FittedPDE, estimates: dict[str, Estimate]) -> str:
    """Return the equations, their coefficients, the verdict and the notes, as paragraphs."""
    paragraphs = ["\n".join(text.wrap_equation(text.format_model(model)) for model in system.models.values())]
    if estimates:
        paragraphs.append("\n".join(tables.align_columns([_HEADINGS, *_tabulate(estimates)], left=0)))
    verdict = text.make_printable(_format_verdict(system))
    paragraphs.append(textwrap.fill(verdict, text.DEFAULT_WIDTH, subsequent_indent="  "))
    paragraphs.append("\n".join(text.format_notes(system.notes)))
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def format_html(system: FittedPDE, estimates: dict[str, Estimate]) -> str:
    """Return the same content as `format_text`, for a notebook."""
    parts = [notebook.format_equation(model) for model in system.models.values()]
    if estimates:
        rows = [[escape_html(cell) for cell in row] for row in _tabulate(estimates)]
        parts.append(notebook.format_table(list(_HEADINGS), rows, words=0))
    parts.append(notebook.format_aside(_format_verdict(system)))
    return notebook.build_fragment(*parts, notebook.format_notes(system.notes))


def _format_verdict(system: FittedPDE) -> str:
    return f"Verdict: {system.verdict}. {system.reason}"


def _tabulate(estimates: dict[str, Estimate]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for name, (value, error, _, _) in estimates.items():
        rows.append(
            (
                text.make_printable(name),
                format_measurement(value, error),
                format_measurement(error, error),
            )
        )
    return rows


class _DerivativePrinter(LatexPrinter):
    """Writes a derivative as a fraction, which needs brackets under a power."""

    def format_variable(self, column: int) -> Piece:
        if self.names[column].startswith(r"\frac"):
            return Piece(self.names[column], PRODUCT)
        return super().format_variable(column)


def format_latex(system: FittedPDE, width: int | None) -> str:
    """Return the equations as an ``aligned`` environment."""
    check_width(width)
    variables = Variables(system.fields, system.axes)
    field_symbols = dict(zip(system.fields, format_symbols(system.fields), strict=True))

    def format_derivative(variable: Variable) -> str:
        symbol = field_symbols[variable.field]
        if not any(variable.orders):
            return symbol
        pairs = zip(system.axes, variable.orders, strict=True)
        denominator = r"\,".join(rf"\partial {axis}{_format_exponent(order)}" for axis, order in pairs if order)
        return rf"\frac{{\partial{_format_exponent(sum(variable.orders))} {symbol}}}{{{denominator}}}"

    by_name = dict(zip(variables.names, variables.items, strict=True))
    right_side_width = max(width - _LEFT_SIDE_WIDTH, width // 2) if width else math.inf
    lines = []
    for state, model in system.models.items():
        equation = rounding.round_equation(model)
        printer = _DerivativePrinter(equation.notation, right_side_width, hanging=True)
        printer.names = [format_derivative(by_name[column.name]) for column in equation.notation.columns]
        rate = Variable(state, variables.build_orders(*[0] * system.order))
        lines.append(f"{format_derivative(rate)} &= {printer.format_equation(equation)}")
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _format_exponent(order: int) -> str:
    return f"^{{{order}}}" if order > 1 else ""
