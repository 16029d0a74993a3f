"""The plot of an equation in one column with its rivals, which goes on beyond the rows, where the curves part."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from symciper.algebra.terms import list_columns
from symciper.arrays import Floats
from symciper.export import typeset
from symciper.export.formats import results, tables
from symciper.export.pictures import canvas, date_axis
from symciper.export.pictures.plot_data import PlotData
from symciper.export.settings import EXPORT_SETTINGS
from symciper.results.fitted_model import FittedModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A colour and a line style for each rival. Either tells them apart alone.
_STYLES = (
    (canvas.GREEN, "--"),
    (canvas.PURPLE, "-."),
    (canvas.BLACK, ":"),
    (canvas.SKY_BLUE, (0, (8, 2))),
    (canvas.GREY, (0, (4, 1.5, 1, 1.5, 1, 1.5))),
    (canvas.BLUE, "-"),
)
_LABEL_WIDTH = 150  # of a curve's name in the legend, in points
_MARGIN = 0.04  # above and below the curves, as a share of their range


def select_drawable(rivals: Sequence[FittedModel], index: int) -> list[FittedModel]:
    """Return the rivals that are curves along the column of some index, as they read no other."""
    return [rival for rival in rivals if set(list_columns(rival.equation.terms)) <= {index}]


def draw(ax: Axes, data: PlotData, index: int, rivals: Sequence[FittedModel]) -> None:
    """Draw the rows, the equation with its band, and each rival as a thin line. Beyond the rows the ground is grey."""
    grid = _set_up_grid(ax, data, index)
    inputs = np.repeat(data.rows.inputs[:, :1], len(grid), axis=1)
    inputs[index] = grid
    drawable = select_drawable(rivals, index)
    curve = data.predict(inputs)
    rival_curves = [replace(data, model=rival).predict(inputs) for rival in drawable]

    x = data.rows.inputs[index]
    data.draw_rows(ax, x, data.rows.target, data.rows.sigma)
    data.set_target_scale(ax, data.rows.target, data.predicted)
    low, high = _choose_y_range(ax, np.concatenate([curve, *rival_curves]))
    for start, end in [(grid[0], x.min()), (x.max(), grid[-1])]:
        ax.axvspan(start, end, color=canvas.LIGHT_GREY, alpha=0.2, linewidth=0, zorder=0)

    (line,) = ax.plot(grid, _cut_off(curve, low, high), color=canvas.RED, linewidth=1.6, zorder=3)
    name = canvas.shorten_text(results.format_short_name(data.model) or "equation", _LABEL_WIDTH)
    entries: list[canvas.LegendEntry] = [(line, name)]
    if band := data.compute_band(inputs):
        ends = np.clip([band.low, band.high], low, high)
        shade = ax.fill_between(grid, ends[0], ends[1], color=canvas.RED, alpha=0.12, linewidth=0, zorder=1)
        entries.append((shade, band.name))
    for rival, values, (colour, style) in zip(drawable, rival_curves, _STYLES, strict=False):
        (line,) = ax.plot(grid, _cut_off(values, low, high), color=colour, linestyle=style, linewidth=0.9, zorder=4)
        entries.append((line, _label_rival(rival, data.model)))

    ax.set(xlim=(grid[0], grid[-1]), ylim=(low, high))
    caption = data.caption
    if left_out := len(rivals) - len(drawable):
        caption += f"; not drawn: {tables.format_count(left_out, 'rival')} in other columns"
    canvas.label_axes(ax, data.columns[index].name, data.model.target, caption)
    entries += data.draw_outliers(ax, lambda subset: (subset.rows.inputs[index], subset.rows.target))
    _add_legend(ax, entries)


def _add_legend(ax: Axes, entries: Sequence[canvas.LegendEntry]) -> None:
    """Put a legend where it covers least. Along the top, so many entries would take half of the height."""
    handles = [handle for handle, _ in entries]
    labels = [label for _, label in entries]
    box = ax.legend(handles, labels, loc="best", fontsize=7, labelspacing=0.3, edgecolor="none", framealpha=0.7)
    for label in box.get_texts():
        label.set(**canvas.LITERAL_TEXT)


def _set_up_grid(ax: Axes, data: PlotData, index: int) -> Floats:
    """Scale the x axis, and return points on it that reach beyond the rows. An input keeps its sign."""
    space_evenly = data.set_input_scale(ax, index)
    x = data.rows.inputs[index]
    scale = ax.xaxis.get_transform()
    first, last = scale.transform(np.array([x.min(), x.max()])).ravel()
    share = EXPORT_SETTINGS.rival_reach if ax.get_xscale() == "linear" else EXPORT_SETTINGS.rival_log_reach
    reach = share * (last - first) or 1.0
    low, high = scale.inverted().transform(np.array([first - reach, last + reach])).ravel()

    point_count = 2 * EXPORT_SETTINGS.curve_points
    if epoch := data.columns[index].epoch:  # the 0 of a date means nothing
        date_axis.set_date_ticks(ax, epoch, float(low), float(high))
        return space_evenly(low, high, point_count * EXPORT_SETTINGS.date_curve_factor)
    if x.min() >= 0 >= low:
        low = x.min() / point_count  # not 0 itself, where many laws are undefined
    if x.max() <= 0 <= high:
        high = x.max() / point_count
    return space_evenly(low, high, point_count)


def _choose_y_range(ax: Axes, values: Floats) -> tuple[float, float]:
    """Widen the y range of the rows to take in some values, but not so far that the rows are flattened."""
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(np.array(ax.get_ylim())).ravel()
    is_shown = values > 0 if ax.get_yscale() == "log" else np.isfinite(values)
    scaled = scale.transform(values[is_shown]).ravel()
    headroom = EXPORT_SETTINGS.rival_headroom * (high - low)
    margin = _MARGIN * (high - low)
    bottom = max((scaled - margin).min(initial=low), low - headroom)
    top = min((scaled + margin).max(initial=high), high + headroom)
    bottom, top = scale.inverted().transform(np.array([bottom, top])).ravel()
    return float(bottom), float(top)


def _cut_off(curve: Floats, low: float, high: float) -> Floats:
    """End a curve where it leaves a range, so that the two sides of a pole are not joined."""
    is_inside = (low <= curve) & (curve <= high)
    is_kept = np.convolve(is_inside, [1, 1, 1], mode="same") > 0  # with the first point outside
    return np.where(is_kept, np.clip(curve, low, high), np.nan)


def _label_rival(rival: FittedModel, best: FittedModel) -> str:
    """Name a rival by its law, or else by its equation, and add its extra bits."""
    name = results.format_short_name(rival) or " ".join(typeset.format_summands(rival, typeset.UNICODE))
    return f"{canvas.shorten_text(name, _LABEL_WIDTH)}, {typeset.format_extra_bits(rival.bits - best.bits)} bits"
