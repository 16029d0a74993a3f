"""The fit of an equation in one numeric column and some categories: one curve for each group, through its rows.

A group is the rows that have one combination of levels.
"""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from symciper.arrays import Array
from symciper.export.pictures import canvas
from symciper.export.pictures.effects import get_level_name
from symciper.export.pictures.plot_data import PlotData
from symciper.export.settings import EXPORT_SETTINGS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
    """

    column: int
    categories: list[int]
    curves: list[tuple[str, Array]]


def find_grouping(data: PlotData) -> Grouping | None:
    """Return the curves, or None if the equation is of another kind or has more curves than there are styles."""
    categories = [index for index in data.used_columns if data.columns[index].levels]
    numeric = [index for index in data.used_columns if index not in categories]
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
        name = ", ".join(get_level_name(data.columns[index], int(inputs[index, row])) for index in categories)
        if rows_of_other_groups:
            name += f" and {len(rows_of_other_groups)} more"
        curves.append((name, curve_of_row == curve))
    return Grouping(column, categories, curves)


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
    column = grouping.column
    point_count = EXPORT_SETTINGS.curve_points
    space_evenly = data.set_input_scale(ax, column)
    entries: list[canvas.LegendEntry] = []
    for (name, mask), style in zip(grouping.curves, _STYLES, strict=False):
        group = replace(data, rows=data.rows[mask])
        x = group.rows.inputs[column]
        inputs = np.repeat(group.rows.inputs[:, :1], point_count, axis=1)
        inputs[column] = space_evenly(x.min(), x.max(), point_count)
        dots = group.draw_rows(ax, x, group.rows.target, group.rows.sigma, colour=style.colour, marker=style.marker)
        group.draw_input_error_bars(ax, column, group.rows.target, colour=style.colour)
        (line,) = ax.plot(inputs[column], data.predict(inputs), style.line, color=style.colour, linewidth=1.5, zorder=4)
        entries.append(((dots, line), name))

    data.set_target_scale(ax, data.rows.target, data.predicted)
    category_names = " and ".join(data.columns[index].name for index in grouping.categories)
    caption = f"by {canvas.shorten_text(category_names, 90)}; {data.caption}"
    canvas.label_axes(ax, data.columns[column].name, data.model.target, caption)
    entries += data.draw_outliers(ax, lambda subset: (subset.rows.inputs[column], subset.rows.target))
    canvas.add_legend(ax, entries)
