"""The table of a model's coefficients as plain text, and the parts of it that the other formats share."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from symciper.algebra.exact import Exact
from symciper.errors import silence_warnings
from symciper.export.formats import text
from symciper.export.printer import FORMATS
from symciper.export.rounding import round_equation
from symciper.noise.likelihood import NOISES
from symciper.results.coefficient_table import (
    Coefficient,
    CoefficientTable,
    ParameterRole,
    build_coefficient_table,
    iterate_parameter_roles,
)
from symciper.results.digits import format_ends, format_measurement
from symciper.results.estimates import Estimate
from symciper.results.fitted_model import FittedModel
from symciper.results.naming import NamedLaw, estimate_parameters, name_law


class RowCells(NamedTuple):
    """The text of one row of the table. A cell that does not apply holds a dash."""

    name: str
    value: str
    standard_error: str
    low: str = "-"
    high: str = "-"
    t_statistic: str = "-"
    p_value: str = "-"
    bonferroni: str = "-"
    simes: str = "-"


def tabulate_model(model: FittedModel, level: float) -> CoefficientTable:
    """Compute a model's table at a confidence level, with a name in plain text for each row."""
    return build_coefficient_table(model, level, text.format_model(model), label_parameters(model))


def label_parameters(model: FittedModel) -> list[str]:
    """Return a name in plain text for each of an equation's parameters."""
    equation = round_equation(model)
    names = [
        describe_parameter(location, text.format_term(equation, location.term))
        for location in iterate_parameter_roles(equation)
    ]
    if model.statistics.named_parameters:
        names[1:] = [text.make_printable(parameter.name) for parameter in model.statistics.named_parameters]
    for index, parameter in equation.per_group.items():
        names[index] = text.make_printable(parameter.name)
    return names


def format_summary(model: FittedModel, level: float = 0.95) -> str:
    """Write a model's summary: its equation, any familiar law, its table, the statistics of its fit, and its notes."""
    summary = tabulate_model(model, level)
    is_named = bool(model.statistics.named_parameters)
    lines = [
        text.wrap_equation(summary.equation),
        "",
        *format_law(model, level),
        *align_columns(format_grid(summary, is_named)),
        "",
        *format_footer(summary, is_named),
        *text.format_notes(summary.notes),
    ]
    return "\n".join(lines)


def format_law(model: FittedModel, level: float, width: int = text.DEFAULT_WIDTH) -> list[str]:
    """Return the name, formula and parameters of a model's familiar law and then an empty line, or else no lines."""
    law = name_law(model)
    if law is None:
        return []
    name = text.make_printable(capitalize_name(law.name)) + ":"
    formula = text.make_printable(f"{model.target} = {law.formula}")
    if len(name) + len(formula) < width:
        lines = [f"{name} {formula}"]
    else:
        lines = [textwrap.fill(name, width), text.wrap_equation(f"  {formula}", width)]

    rows = tabulate_law(model, law, level)
    name_width = max(len(row.name) for row in rows)
    value_width = max(len(row.value) for row in rows)
    for row in rows:
        remark = row.standard_error if row.low == "-" else f"{100 * level:.10g}% interval {row.low} to {row.high}"
        lines.append(f"  {row.name:{name_width}} = {row.value:{value_width}}  ({remark})")
    return [*lines, ""]


def tabulate_law(model: FittedModel, law: NamedLaw, level: float) -> list[RowCells]:
    """Write each parameter of a model's familiar law, with its standard error and its interval."""
    with silence_warnings():  # the equation says so itself if its fit did not converge
        estimates = estimate_parameters(model, law, level)
    return [format_estimate(name, estimate) for name, estimate in estimates.items()]


def format_estimate(name: str, estimate: Estimate) -> RowCells:
    if not 0 < estimate.standard_error < math.inf or math.isnan(estimate.low):
        remark = "exact" if estimate.standard_error == 0 else "no interval"
        return RowCells(name, f"{estimate.value:.6g}", standard_error=remark)
    value, error = (format_measurement(number, estimate.standard_error) for number in estimate[:2])
    return RowCells(name, value, error, *format_ends(*estimate))


def capitalize_name(name: str) -> str:
    """Start a law's name with a capital. `str.capitalize` would take those of the people in it."""
    return name[:1].upper() + name[1:]


def format_grid(summary: CoefficientTable, is_named: bool) -> list[Sequence[str]]:
    """Write the headings and the rows. Nobody chooses among named parameters, so they have no multiple tests."""
    rows = [build_header(summary, "parameter" if is_named else "term"), *map(format_cells, summary.rows)]
    column_count = RowCells._fields.index("bonferroni") if is_named else len(RowCells._fields)
    return [row[:column_count] for row in rows]


def build_header(summary: CoefficientTable, row_noun: str = "term") -> RowCells:
    """Return the headings. The statistic is z where the noise's size is not estimated, and otherwise t."""
    noise = NOISES[summary.noise]
    level = f"{100 * summary.level:.10g}%"
    return RowCells(
        name=row_noun,
        value="value",
        standard_error="std. error",
        low=f"{level} low",
        high=f"{level} high",
        t_statistic="z" if noise.has_known_size or noise.has_implied_size else "t",
        p_value="p",
        bonferroni="Bonferroni",
        simes="Simes",
    )


def format_cells(row: Coefficient) -> RowCells:
    """Write a row, with its value and interval to the second digit of its standard error."""
    if isinstance(row.value, Exact):
        return RowCells(name=row.term, value=text.format_number(row.value), standard_error="exact")
    if math.isnan(row.p):
        remark = "fixed" if row.low == row.high else "-"
        return RowCells(name=row.term, value=f"{row.value:.6g}", standard_error=remark)
    has_underflowed = row.p < 1e-300 and math.isfinite(row.t)
    low, high = format_ends(row.value, row.standard_error, row.low, row.high)
    return RowCells(
        name=row.term,
        value=format_measurement(row.value, row.standard_error),
        standard_error=format_measurement(row.standard_error, row.standard_error),
        low=low,
        high=high,
        t_statistic=f"{row.t:.2f}" if abs(row.t) < 1e4 else f"{row.t:.2g}",
        p_value="<1e-300" if has_underflowed else f"{row.p:.2g}",
        bonferroni="yes" if row.bonferroni else "no",
        simes="yes" if row.simes else "no",
    )


def format_footer(summary: CoefficientTable, is_named: bool) -> list[str]:
    """Return the lines under the table: the accuracy, the noise, the bits, and the family of the multiple tests."""
    lines = [
        f"RMSE {summary.rmse:.4g}, largest error {summary.max_error:.4g} and R² {summary.r2:.6g} "
        f"on {format_count(summary.observations, 'row')}"
    ]
    if summary.freedom > 0:
        noise = replace(NOISES[summary.noise], **summary.noise_numbers)
        lines.append(f"{noise.describe(summary.scatter)}, with {format_count(summary.freedom, 'degree')} of freedom")
    structure_bits, coefficient_bits, residual_bits = summary.code
    lines.append(
        f"{sum(summary.code):,.1f} bits: "
        f"{structure_bits:,.1f} structure, {coefficient_bits:,.1f} coefficients, {residual_bits:,.1f} errors"
    )
    if is_named:
        return lines
    family_size = format_count(summary.choices, "term")
    family = "that could have been chosen" if summary.searched else "given"
    lines.append(f"Bonferroni and Simes test at {1 - summary.level:.6g}, over the {family_size} {family}")
    return lines


def format_count(count: float, noun: str) -> str:
    """Write a count with its noun, such as "1 row" or "2,500 rows"."""
    digit_count = 12 if count < 1e12 else 2
    plural = "" if count == 1 else "s"
    return f"{count:,.{digit_count}g} {noun}{plural}"


def align_columns(rows: Sequence[Sequence[str]], left: int = 0) -> list[str]:
    """Line up cells in columns. The column of index ``left`` is aligned left, and the others right."""
    specifications = []
    for index, column in enumerate(zip(*rows, strict=True)):
        alignment = "<" if index == left else ">"
        specifications.append(f"{alignment}{max(map(len, column))}")
    return ["  ".join(map(format, row, specifications)).rstrip() for row in rows]


def describe_parameter(location: ParameterRole, term_text: str) -> str:
    """Name a parameter by its term, and by its role unless it is the coefficient. The term may be in any markup."""
    name = term_text if location.term else "(constant)"
    if location.role == "coefficient":
        return name
    return f"{location.role} in {name}"


FORMATS["summary"] = (format_summary, ())
