"""A comparison of models as plain text, as LaTeX and as HTML. A column that is empty for all models is left out."""

import math
import re

from symciper.export import notebook
from symciper.export.formats import latex, tables, text
from symciper.export.latex_names import format_upright
from symciper.export.typeset import escape_html
from symciper.results.comparison.table import ComparedModel, ComparisonTable

EMPTY = "-"
_CHI_SQUARED = "χ²"
_PLAIN_WORDS = re.compile(r"[A-Za-z0-9 ,.:()'-]+")
_LATEX_HEADINGS = {"p": "$p$", "F": "$F$", _CHI_SQUARED: r"$\chi^2$", "lack of fit": "Lack of fit ($p$)"}


def format_text(table: ComparisonTable) -> str:
    lines = [*tables.align_columns(_format_grid(table)), "", *_explain_columns(table), *text.format_notes(table.notes)]
    return "\n".join(lines)


def format_html(table: ComparisonTable) -> str:
    header, *rows = _format_grid(table)
    cells = [[escape_html(name), *map(notebook.format_number, numbers)] for name, *numbers in rows]
    asides = [notebook.format_aside(f"{line}.") for line in _explain_columns(table)]
    return "".join([notebook.format_table(header, cells, words=0), *asides, notebook.format_notes(table.notes)])


def format_latex(table: ComparisonTable) -> str:
    header, *rows = _format_grid(table)
    headings = [_LATEX_HEADINGS.get(heading, tables.capitalize_name(heading)) for heading in header]
    cells = [[_format_latex_name(name), *map(latex.typeset_number, numbers)] for name, *numbers in rows]
    return latex.build_tabular("l" + "r" * (len(header) - 1), headings, cells)


def _format_latex_name(name: str) -> str:
    """Leave plain words as they are, so that they can be read and edited, and escape any other name."""
    return rf"\text{{{name}}}" if _PLAIN_WORDS.fullmatch(name) else format_upright(name)


def _format_grid(table: ComparisonTable) -> list[list[str]]:
    """Return the headings, and then the cells of each model."""
    rows = [_format_row(row) for row in table.rows]
    headings = [heading for heading in rows[0] if any(row[heading] != EMPTY for row in rows)]
    if len(rows) == 1 and "weight" in headings:
        headings.remove("weight")
    return [headings, *([row[heading] for heading in headings] for row in rows)]


def _format_row(row: ComparedModel) -> dict[str, str]:
    return {
        "model": text.make_printable(row.name),
        "parameters": str(row.parameters),
        "RMSE": _format_number(row.rmse, ".4g"),
        "bits": _format_number(row.bits, "z.1f"),
        "AIC": _format_number(row.aic, "z.1f"),
        "BIC": _format_number(row.bic, "z.1f"),
        "weight": _format_number(row.weight, ".3f"),
        "F": _format_number(row.statistic, ".4g") if row.test == "F" else EMPTY,
        _CHI_SQUARED: _format_number(row.statistic, ".4g") if row.test == "chi-squared" else EMPTY,
        "p": _format_number(row.p, ".2g"),
        "lack of fit": _format_number(row.lack_of_fit, ".2g"),
    }


def _format_number(value: float, specification: str) -> str:
    return EMPTY if math.isnan(value) else format(value, specification)


def _explain_columns(table: ComparisonTable) -> list[str]:
    """Return the lines under the table."""
    lines = [f"Fitted to {tables.format_count(table.observations, 'row')}"]
    if len(table.rows) > 1:
        lines[0] += ". Lower bits, AIC and BIC are better, and the weights are Akaike's"
    if any(row.test for row in table.rows):
        lines.append("p tests a model against the one above it, if they are nested: a small p favours the larger")
    if any(not math.isnan(row.lack_of_fit) for row in table.rows):
        lines.append("Lack of fit is a p-value: a small one says that the model misses the means of the replicates")
    return lines
