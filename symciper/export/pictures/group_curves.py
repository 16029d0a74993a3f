"""The fit of an equation in one numeric column and some categories: one curve for each group, through its rows.

A group is the rows that have one combination of levels. A few groups share the axes, and more get a small panel each.
"""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symciper.algebra.groups import sort_naturally
from symciper.arrays import Array
from symciper.export.pictures import canvas
from symciper.export.pictures.plot_data import PlotData
from symciper.export.settings import EXPORT_SETTINGS
from symciper.results.groups import list_groupings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PANEL_FONT = 7  # in points
_COLOURS = (canvas.BLUE, canvas.RED, canvas.GREEN, canvas.PURPLE, canvas.SKY_BLUE, canvas.BLACK)
_STYLES = [
    canvas.CurveStyle(colour, line, marker)
    for (line, marker), colour in itertools.product([("-", "o"), ("--", "^")], _COLOURS)
]


class Grouping(NamedTuple):
    """The curves to draw.

    Attributes
    ----------
    column
        The index of the numeric column.
    categories
        The indices of the categorical columns.
    curves
        For each curve, its name and a mask of its rows.
    group_count
        The number of groups, if they have values of their own. The curves may be only the first of them.
    """

    column: int
    categories: list[int]
    curves: list[tuple[str, Array]]
    group_count: int = 0


def find_grouping(data: PlotData) -> Grouping | None:
    """Return the curves, or None if the equation is of another kind or has more curves than can be shown."""
    labels = [groups.column for groups in list_groupings(data.model.equation)]
    categories = [index for index in data.used_columns if data.columns[index].levels or index in labels]
    numeric = [index for index in data.used_columns if index not in categories]
    if labels:
        return _find_own_curves(data, categories, numeric)
    if not categories or len(numeric) != 1:
        return None
    column = numeric[0]
    inputs = data.rows.inputs
    _, first_rows, group_of_row = np.unique(inputs[categories], axis=1, return_index=True, return_inverse=True)
    if len(first_rows) > len(_STYLES):
        curve_of_group = _merge_equal_curves(data, column, first_rows)
    else:
        curve_of_group = np.arange(len(first_rows))
    if curve_of_group.max() >= len(_STYLES):
        return None

    curve_of_row = curve_of_group[group_of_row.ravel()]
    curves = []
    for curve in np.unique(curve_of_group):
        row, *rows_of_other_groups = first_rows[curve_of_group == curve]
        name = ", ".join(data.columns[index].format_label(int(inputs[index, row])) for index in categories)
        if rows_of_other_groups:
            name += f" and {len(rows_of_other_groups)} more"
        curves.append((name, curve_of_row == curve))
    return Grouping(column, categories, curves)


def _find_own_curves(data: PlotData, categories: list[int], numeric: list[int]) -> Grouping | None:
    """Return a curve for each group that has values of its own, in natural order, if one input varies within them."""
    inputs = data.rows.inputs
    _, first_rows, group_of_row = np.unique(inputs[categories], axis=1, return_index=True, return_inverse=True)
    group_of_row = group_of_row.ravel()
    varying = [index for index in numeric if (inputs[index] != inputs[index, first_rows][group_of_row]).any()]
    if len(varying) != 1:
        return None

    def get_name(index: int, value: float) -> str:
        return data.columns[index].format_label(int(value)) if data.columns[index].levels else f"{value:.15g}"

    names = [", ".join(get_name(index, inputs[index, row]) for index in categories) for row in first_rows]
    shown = sort_naturally(names)[: EXPORT_SETTINGS.max_group_panels]
    count = max(len(names), *(len(groups.keys) for groups in list_groupings(data.model.equation)))
    return Grouping(varying[0], categories, [(names[group], group_of_row == group) for group in shown], count)


def _merge_equal_curves(data: PlotData, column: int, first_rows: Array) -> Array:
    """Number the groups, given a row of each, so that those whose curves agree at a few points share a number."""
    count = EXPORT_SETTINGS.group_probe_points
    inputs = data.rows.inputs
    probes = np.repeat(inputs[:, first_rows], count, axis=1)
    probes[column] = np.tile(np.quantile(inputs[column], np.linspace(0, 1, count)), len(first_rows))
    values = np.nan_to_num(data.predict(probes)).reshape(-1, count)
    _, curve_of_group = np.unique(values, axis=0, return_inverse=True)
    return curve_of_group.ravel()


def draw(ax: Axes, data: PlotData, grouping: Grouping) -> None:
    """Draw each curve over the range of its own rows."""
    category_names = " and ".join(data.columns[index].name for index in grouping.categories)
    caption = f"by {canvas.shorten_text(category_names, 90)}; {data.caption}"
    if grouping.group_count > len(grouping.curves):
        caption = f"the first {len(grouping.curves)} of {grouping.group_count:,} groups {caption}"
    column = grouping.column
    if grouping.group_count > EXPORT_SETTINGS.max_overlaid_groups:
        _draw_panels(ax, data, grouping)
        canvas.label_axes(ax, data.columns[column].name, data.model.target, f"{caption}; 95% bands")
        return

    entries: list[canvas.LegendEntry] = []
    for (name, mask), style in zip(grouping.curves, _STYLES, strict=False):
        entries.append((_draw_curve(ax, data, column, mask, style, has_band=grouping.group_count > 0), name))
    data.set_target_scale(ax, data.rows.target, data.predicted)
    canvas.label_axes(ax, data.columns[column].name, data.model.target, caption)
    entries += data.draw_outliers(ax, lambda subset: (subset.rows.inputs[column], subset.rows.target))
    canvas.add_legend(ax, entries)


def _draw_curve(ax: Axes, data: PlotData, column: int, mask: Array, style: canvas.CurveStyle, has_band: bool) -> Any:
    """Draw one group's rows and curve, and return them for a legend."""
    space_evenly = data.set_input_scale(ax, column)
    group = replace(data, rows=data.rows[mask])
    x = group.rows.inputs[column]
    inputs = np.repeat(group.rows.inputs[:, :1], EXPORT_SETTINGS.curve_points, axis=1)
    inputs[column] = space_evenly(x.min(), x.max(), EXPORT_SETTINGS.curve_points)
    if has_band and (band := data.compute_band(inputs)):
        ax.fill_between(inputs[column], band.low, band.high, color=style.colour, alpha=0.15, linewidth=0)
    dots = group.draw_rows(ax, x, group.rows.target, group.rows.sigma, colour=style.colour, marker=style.marker)
    group.draw_input_error_bars(ax, column, group.rows.target, colour=style.colour)
    (line,) = ax.plot(inputs[column], data.predict(inputs), style.line, color=style.colour, linewidth=1.5, zorder=4)
    return dots, line


def _draw_panels(ax: Axes, data: PlotData, grouping: Grouping) -> None:
    """Fill the axes with a panel for each group. The panels share their scales, which the outer ones show."""
    count = len(grouping.curves)
    column_count = math.ceil(math.sqrt(count))
    row_count = math.ceil(count / column_count)
    ax.set(xticks=[], yticks=[], frame_on=False)
    ax.xaxis.labelpad = 18  # in points, which leaves room for the panels' ticks
    ax.yaxis.labelpad = 28
    width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi  # in points
    panel_height = max(1 / row_count - 2 * _PANEL_FONT / height, 0.5 / row_count)  # the rest is for the name
    first = None
    for position, (name, mask) in enumerate(grouping.curves):
        row, column = divmod(position, column_count)
        bounds = (column / column_count, 1 - (row + 1) / row_count, 0.9 / column_count, panel_height)
        panel = ax.inset_axes(bounds, sharex=first, sharey=first)
        first = first or panel
        _draw_curve(panel, data, grouping.column, mask, _STYLES[0], has_band=True)
        data.set_target_scale(panel, data.rows.target, data.predicted)
        panel.set_in_layout(False)
        is_lowest = position + column_count >= count
        panel.tick_params(labelsize=_PANEL_FONT, length=2, labelleft=column == 0, labelbottom=is_lowest)
        panel.spines[["top", "right"]].set_visible(False)
        label = canvas.shorten_text(name, 0.9 * width / column_count, _PANEL_FONT)
        place: dict[str, Any] = {"transform": panel.transAxes, "ha": "center", "va": "bottom"}
        panel.text(0.5, 1.01, label, size=_PANEL_FONT, **place, **canvas.LITERAL_TEXT)
