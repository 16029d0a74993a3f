"""Tables of coefficients as plain text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from symciper.algebra.exact import Exact
from symciper.export.formats import text
from symciper.export.printer import FORMATS
from symciper.export.rounding import rounded
from symciper.noise.likelihood import NOISES
from symciper.results.coefficient_table import Coefficient, CoefficientTable, Place, places_in, summarise
from symciper.results.fitted_model import FittedModel


def statistics_of(model: FittedModel, level: float) -> CoefficientTable:
    shown = rounded(model)
    names = [named(place, text.term(shown, place.term)) for place in places_in(shown)]
    if model.statistics.parameters:
        names[1:] = [text.printable(one.name) for one in model.statistics.parameters]
    return summarise(model, level, text.equation(model), names)


def printed(model: FittedModel, level: float = 0.95) -> str:
    summary = statistics_of(model, level)
    lines = [
        text.wrapped(summary.equation),
        "",
        *grid([heads(summary, bool(model.statistics.parameters)), *map(cells, summary.rows)]),
        "",
        *statistics(summary, "parameter" if model.statistics.parameters else "term"),
        *text.noted(summary.notes),
    ]
    return "\n".join(lines)


def heads(summary: CoefficientTable, named: bool = False) -> tuple[str, ...]:
    t, level = (
        "z" if NOISES[summary.noise].known or NOISES[summary.noise].implied else "t",
        f"{100 * summary.level:.10g}%",
    )
    return (
        "parameter" if named else "term",
        "value",
        "std. error",
        f"{level} low",
        f"{level} high",
        t,
        "p",
        "Bonferroni",
        "Simes",
    )


def cells(row: Coefficient) -> tuple[str, ...]:
    """Write a row, with its value and interval to the second digit of its standard error."""
    if isinstance(row.value, Exact):
        return row.term, text.number(row.value), "exact", *"-" * 6
    if math.isnan(row.p):
        return row.term, f"{row.value:.6g}", "fixed" if row.low == row.high else "-", *"-" * 6
    value, low, high = (measured(number, row.standard_error) for number in (row.value, row.low, row.high))
    t = f"{row.t:.2f}" if abs(row.t) < 1e4 else f"{row.t:.2g}"
    p = "<1e-300" if row.p < 1e-300 and math.isfinite(row.t) else f"{row.p:.2g}"
    passes = ("yes" if passed else "no" for passed in (row.bonferroni, row.simes))
    return row.term, value, measured(row.standard_error, row.standard_error), low, high, t, p, *passes


def measured(value: float, error: float) -> str:
    """Write a number as far as the second digit of its error, but to no more than ten digits.

    >>> measured(2.99971, 0.013), measured(-1234.5, 210.0), measured(3.00012e-9, 4e-13), measured(2.0, 1e-16)
    ('3.000', '-1230', '3.00012e-09', '2')
    """
    if not value or not 1e-9 * abs(value) < error < math.inf:
        return f"{value:.10g}"
    first = math.floor(math.log10(abs(value)))
    last = min(math.floor(math.log10(error)) - 1, first)
    return f"{round(value, -last):.{max(-last, 0)}f}" if -5 < first < 6 else f"{value:.{first - last}e}"


def statistics(summary: CoefficientTable, noun: str = "term") -> Iterator[str]:
    """Yield the lines that go under the table."""
    structure, coefficients, errors = summary.code
    yield (
        f"RMSE {summary.rmse:.4g}, largest error {summary.max_error:.4g} and R² {summary.r2:.6g} "
        f"on {counted(summary.observations, 'row')}"
    )
    if summary.freedom > 0:
        scatter = replace(NOISES[summary.noise], **summary.noise_numbers).describe(summary.scatter)
        yield f"{scatter}, with {counted(summary.freedom, 'degree')} of freedom"
    yield (
        f"{sum(summary.code):,.1f} bits: "
        f"{structure:,.1f} structure, {coefficients:,.1f} coefficients, {errors:,.1f} errors"
    )
    family = "that could have been chosen" if summary.searched else "given"
    yield f"Bonferroni and Simes test at {1 - summary.level:.6g}, over the {counted(summary.choices, noun)} {family}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.{12 if count < 1e12 else 2}g} {noun}{'' if count == 1 else 's'}"


def grid(rows: Sequence[Sequence[str]], left: int = 0) -> list[str]:
    """Line up cells: those of one column to the left, and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    styles = [f"{'<' if place == left else '>'}{width}" for place, width in enumerate(widths)]
    return ["  ".join(map(format, row, styles)).rstrip() for row in rows]


def named(place: Place, term: str) -> str:
    """Say what a number belongs to, given its term in any medium."""
    name = term if place.term else "(constant)"
    return name if place.role == "coefficient" else f"{place.role} in {name}"


FORMATS["summary"] = printed, ()
