"""The report on a search or a fit: one self-contained HTML page, which loads nothing and runs no script."""

from __future__ import annotations

import base64
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from symciper.algebra.pieces import Fork
from symciper.atomic import write_atomically
from symciper.export import notebook, typeset
from symciper.export.formats import comparison, results, tables
from symciper.export.pictures import canvas, effects, lattice_file, plots, rival_curves, tree_picture
from symciper.export.pictures.plot_data import PlotData
from symciper.export.pictures.search_trace import SearchTrace
from symciper.export.rounding import round_equation
from symciper.export.settings import EXPORT_SETTINGS
from symciper.export.typeset import escape_html
from symciper.results.coefficient_table import iterate_parameter_roles
from symciper.results.comparison.table import ComparisonTable
from symciper.results.estimates import Estimate
from symciper.results.fitted_model import FittedModel
from symciper.results.naming import name_formula
from symciper.results.outcome import SearchOutcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FRONT_SIZE = (10, 3.3)  # in inches
_CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; overflow-wrap: break-word; }
main { max-width: 62em; margin: 2.5em auto; padding: 0 1.2em; }
h1 { font-size: 1.6em; }
h2 { font-size: 1.2em; margin: 2em 0 0.4em; padding-top: 0.8em; border-top: 1px solid #ddd; break-after: avoid; }
table { width: 100%; font-size: 0.9em; }
img { display: block; width: 100%; break-inside: avoid; }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24em, 100%), 1fr)); gap: 1em; }
.tree img { width: auto; max-width: 100%; zoom: 1.25; }
.aside { margin: 0.3em 0; }
.aside + .plots, .aside + img { margin-top: 1em; }
.scroll { margin: 1em 0; }
"""


def write_report(outcome: SearchOutcome, path: str | os.PathLike[str]) -> None:
    write_atomically(path, build_page(outcome))


def build_page(outcome: SearchOutcome) -> str:
    """Return the HTML of the whole report on a search."""
    best = outcome.best
    data = PlotData.from_outcome(outcome)
    early_stop = results.format_early_stop(outcome)
    parts = [
        notebook.format_equation(best),
        notebook.format_law(best),
        notebook.format_verdict(outcome),
        notebook.format_rivals(outcome, outcome.rivals),
        notebook.format_accuracy(best),
        notebook.format_aside(early_stop) if early_stop else "",
        notebook.format_notes(best.statistics.notes),
        *_build_tree_section(best),
        *_build_fit_section(data, outcome.rivals),
        *_build_coefficient_section(best),
        *_build_effect_section(data),
        *_build_front_section(outcome),
        *_build_lattice_section(outcome),
    ]
    return _wrap_in_page(f"An equation for {best.target}", parts)


def build_fit_page(data: PlotData, derived: Mapping[str, Estimate], table: ComparisonTable) -> str:
    """Return the HTML of the whole report on one model, with some functions of its parameters and a comparison."""
    model = data.model
    name = None if model.equation.per_group else name_formula(model)  # the table of groups has the name
    parts = [
        notebook.format_equation(model),
        notebook.format_law(model),
        f"<p><b>{escape_html(tables.capitalize_name(name))}</b></p>" if name else "",
        notebook.format_accuracy(model),
        notebook.format_notes(model.statistics.notes),
        *_build_tree_section(model),
        *_build_fit_section(data, rivals=()),
        *_build_coefficient_section(model),
        *_build_derived_section(derived),
        "<h2>Comparison</h2>" if len(table.rows) > 1 else "<h2>Goodness of fit</h2>",
        comparison.format_html(table),
        *_build_effect_section(data),
    ]
    return _wrap_in_page(f"A fit of {model.target}", parts)


def _wrap_in_page(title: str, parts: Sequence[str]) -> str:
    title = escape_html(title)
    lines = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{notebook.STYLE}{_STYLE}</style></head>",
        f'<body><main class="symciper"><h1>{title}</h1>',
        *(part for part in parts if part),
        "</main></body></html>\n",
    ]
    return "\n".join(lines)


def _build_tree_section(model: FittedModel) -> list[str]:
    if not isinstance(model.equation.tree, Fork):
        return []
    image = _embed_figure("The tree", functools.partial(tree_picture.draw_figure, model))
    return ["<h2>The tree</h2>", f'<div class="tree">{image}</div>']


def _build_fit_section(data: PlotData, rivals: Sequence[FittedModel]) -> list[str]:
    images = [
        _embed_plot("The fit", lambda ax: plots.draw_fit(ax, data)),
        _embed_plot("The residuals", lambda ax: plots.draw_residuals(ax, data)),
    ]
    index = plots.find_only_variable(data)
    if index is not None and rival_curves.select_drawable(rivals, index):
        images.append(_embed_plot("The rivals, beyond the data", lambda ax: rival_curves.draw(ax, data, index, rivals)))
    return ["<h2>Fit</h2>", _arrange_in_grid(images)]


def _build_coefficient_section(model: FittedModel) -> list[str]:
    summary = tables.tabulate_model(model, 0.95)
    is_named = bool(model.statistics.named_parameters)
    header, *grid = tables.format_grid(summary, is_named)
    if is_named or model.equation.per_group:
        labels = [typeset.HTML.format_name(row.term) for row in summary.rows]
    else:
        labels = [
            tables.describe_parameter(location, typeset.format_term(model.equation, location.term, typeset.HTML))
            for location in iterate_parameter_roles(round_equation(model))
        ]
    rows = [[label, *map(notebook.format_number, cells[1:])] for label, cells in zip(labels, grid, strict=True)]

    parts = ["<h2>Parameters</h2>" if is_named else "<h2>Coefficients</h2>"]
    if rows:
        parts.append(notebook.format_table(header, rows, words=0))
    parts.extend(notebook.format_aside(f"{line}.") for line in tables.format_footer(summary, is_named))
    shown_above = [str(note) for note in model.statistics.notes]
    parts.append(notebook.format_notes(note for note in summary.notes if note not in shown_above))
    return parts


def _build_derived_section(derived: Mapping[str, Estimate]) -> list[str]:
    if not derived:
        return []
    rows = []
    for formula, estimate in derived.items():
        cells = tables.format_estimate(formula, estimate)
        numbers = (cells.value, cells.standard_error, cells.low, cells.high)
        rows.append([f"<code>{escape_html(formula)}</code>", *map(notebook.format_number, numbers)])
    header = ("formula", "value", "std. error", "95% low", "95% high")
    return ["<h2>Derived quantities</h2>", notebook.format_table(header, rows, words=0)]


def _build_effect_section(data: PlotData) -> list[str]:
    # With at most one variable, the plot of the fit shows all there is.
    if not data.used_columns or plots.find_only_variable(data) is not None:
        return []
    images = []
    for index in data.used_columns[: EXPORT_SETTINGS.max_report_effects]:
        draw = functools.partial(effects.draw, data=data, index=index)
        images.append(_embed_plot(f"The effect of {data.columns[index].name}", draw))
    parts = [
        "<h2>The effect of each column</h2>",
        notebook.format_aside(
            "The other columns are held at their medians or commonest levels, and each row is moved there with its "
            "residual. Where an effect depends on another column, it is also drawn at other values of that one."
        ),
        _arrange_in_grid(images),
    ]
    left_out = len(data.used_columns) - len(images)
    if left_out:
        parts.append(
            notebook.format_aside(
                f"Left out: {tables.format_count(left_out, 'more column')}. See symciper.plot.effect."
            )
        )
    return parts


def _build_front_section(outcome: SearchOutcome) -> list[str]:
    def draw(figure: Figure) -> None:
        plots.draw_front(canvas.add_single_axes(figure, _FRONT_SIZE), outcome)

    return [
        "<h2>Shorter and longer equations</h2>",
        notebook.format_aside(
            "The best equation of each size. Extra bits weigh its length against its errors: fewer are better."
        ),
        _embed_figure("The error at each size", draw),
        notebook.format_front(outcome.front, outcome.best),
    ]


def _build_lattice_section(outcome: SearchOutcome) -> list[str]:
    draw = functools.partial(lattice_file.draw_figure, SearchTrace.from_source(outcome))
    effort = notebook.format_search_effort(outcome)
    return ["<h2>Why this equation</h2>", effort, _embed_figure("The lattice of the search", draw)]


def _arrange_in_grid(images: list[str]) -> str:
    return f'<div class="plots">{"".join(images)}</div>'


def _embed_plot(description: str, draw: Callable[[Axes], None]) -> str:
    return _embed_figure(description, lambda figure: draw(canvas.add_single_axes(figure)))


def _embed_figure(description: str, draw: Callable[[Figure], object]) -> str:
    """Return a figure as an <img> and not as inline SVG, so that its ids and styles cannot clash with another's."""
    encoded = base64.b64encode(canvas.render_figure(draw, "svg")).decode()
    return f'<img alt="{escape_html(description)}" src="data:image/svg+xml;base64,{encoded}">'
