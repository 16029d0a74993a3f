"""The plots by which an equation is judged: its fit, its residuals, and the front of size against error."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from symciper.arrays import Floats
from symciper.export import typeset
from symciper.export.pictures import canvas, effects, group_curves
from symciper.export.pictures.plot_data import PlotData
from symciper.export.settings import EXPORT_SETTINGS
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.linearization import Linearization
from symciper.noise.normal import INPUT_ERRORS
from symciper.results.outcome import SearchOutcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def find_only_variable(data: PlotData) -> int | None:
    """Return the column if the equation uses just one and it is numeric. For a constant, all the inputs count."""
    indices = data.used_columns or range(len(data.columns))
    if len(indices) == 1 and not data.columns[indices[0]].levels and not data.model.equation.per_group:
        return indices[0]
    return None


def draw_fit(ax: Axes, data: PlotData) -> None:
    """Draw curves through the rows if the equation has one numeric column, or else measured against predicted."""
    index = find_only_variable(data)
    if index is not None:
        effects.draw(ax, data, index)
    elif grouping := group_curves.find_grouping(data):
        group_curves.draw(ax, data, grouping)
    else:
        _draw_parity_plot(ax, data)


def _draw_parity_plot(ax: Axes, data: PlotData) -> None:
    """Draw the measured values against the predicted ones, with the line on which they agree."""
    dots = data.draw_rows(ax, data.predicted, data.rows.target, data.rows.sigma)
    all_values = np.concatenate([data.rows.target, data.predicted])
    spanned = data.predicted if data.is_binned else all_values
    ends = [np.nanmin(spanned), np.nanmax(spanned)]
    (line,) = ax.plot(ends, ends, color=canvas.RED, linewidth=1.2, zorder=1)
    scale = data.choose_scale(all_values)
    ax.set(xscale=scale, yscale=scale)
    canvas.label_axes(ax, f"predicted {data.model.target}", f"measured {data.model.target}", data.caption)
    outlier_entries = data.draw_outliers(ax, lambda subset: (subset.predicted, subset.rows.target))
    canvas.add_legend(ax, [(dots, "rows"), (line, "perfect agreement"), *outlier_entries])


def draw_residuals(ax: Axes, data: PlotData) -> None:
    """Draw the residuals against the equation's only numeric column, or else against the prediction."""
    grouping = group_curves.find_grouping(data) if data.model.statistics.named_parameters else None
    index = grouping.column if grouping else find_only_variable(data)

    def locate(subset: PlotData) -> tuple[Floats, Floats]:
        x = subset.predicted if index is None else subset.rows.inputs[index]
        y, _ = _compute_scaled_residuals(subset)
        return x, y

    x, y = locate(data)
    if data.rows.sides is not None:
        y = _pull_in_met_limits(y, data.rows.sides)
    if index is None:
        ax.set_xscale(data.choose_scale(x))
        x_label = f"predicted {data.model.target}"
    else:
        data.set_input_scale(ax, index)
        x_label = data.columns[index].name
    data.draw_rows(ax, x, y)
    ax.axhline(0, color=canvas.RED, linewidth=1.2, zorder=1)

    shown = ax.get_ylim() if data.is_binned else y[np.isfinite(y)]
    largest = np.abs(shown).max(initial=0)
    y_limit = 1.08 * largest if largest else 1
    ax.set(ylim=(-y_limit, y_limit))
    _, y_label = _compute_scaled_residuals(data)
    canvas.label_axes(ax, x_label, y_label, data.caption)
    if outlier_entries := data.draw_outliers(ax, locate):
        canvas.add_legend(ax, outlier_entries)


def _pull_in_met_limits(residuals: Floats, sides: Floats) -> Floats:
    """Keep the limits that an equation meets within the range of the other residuals, which they would dwarf."""
    is_met = sides * residuals < 0
    largest = np.abs(residuals[~is_met & np.isfinite(residuals)]).max(initial=0)
    return np.where(is_met, np.clip(residuals, -largest, largest), residuals)


@np.errstate(all="ignore")
def _compute_scaled_residuals(data: PlotData) -> tuple[Floats, str]:
    """Return the residuals on a scale where they should all have the same spread, and the label of that scale."""
    raw = data.rows.target - data.predicted
    if data.rows.sigma is not None and data.rows.input_sigma is not None:
        columns = DesignColumns(data.rows, ColumnScaling(noise=INPUT_ERRORS))
        return Linearization(columns, data.model.equation).residuals / data.rows.sigma, "distance, in error bars"
    if data.rows.sigma is not None:
        return raw / data.rows.sigma, "residual, in error bars"
    if data.has_relative_noise:
        return 100 * raw / np.abs(data.predicted), "residual, % of the prediction"
    statistics = data.model.statistics
    deviations = statistics.noise.compute_deviation(statistics.sigma, data.predicted)
    if np.ndim(deviations):  # the noise differs from row to row
        return raw / deviations, "residual, standardised"
    return raw, "measured − predicted"


def draw_front(ax: Axes, outcome: SearchOutcome) -> None:
    """Draw the RMSE of the best model of each size. On a short front, each model is labelled with its extra bits."""
    best = outcome.best
    sizes = [model.size for model in outcome.front]
    rmses = [model.statistics.rmse for model in outcome.front]
    is_annotated = len(sizes) <= EXPORT_SETTINGS.max_annotated_models
    (line,) = ax.plot(sizes, rmses, "o-", color=canvas.BLUE, linewidth=1, markersize=5 if len(sizes) < 30 else 2.5)
    (star,) = ax.plot(best.size, best.statistics.rmse, "*", color=canvas.RED, markersize=15, markeredgecolor="white")

    if 0 < EXPORT_SETTINGS.log_axis_ratio * min(rmses) < max(rmses):
        ax.set_yscale("log")
    else:
        ax.set_ylim(0, 1.05 * max(rmses) or 1)
    span = max(sizes) - min(sizes)
    right_margin = 0.15 if is_annotated else 0.03  # the last label needs room
    ax.set_xlim(min(sizes) - 0.2 - 0.03 * span, max(sizes) + 0.2 + right_margin * span)
    canvas.use_integer_x_ticks(ax)

    caption = ""
    others = [model for model in outcome.front if model is not best]
    if is_annotated and others:
        caption = "numbers are bits above the chosen equation"
        style: dict[str, Any] = {"textcoords": "offset points", "size": 7, "color": canvas.GREY, **canvas.LITERAL_TEXT}
        for model in others:
            extra_bits = typeset.format_extra_bits(model.bits - best.bits)
            ax.annotate(extra_bits, xy=(model.size, model.statistics.rmse), xytext=(2, 5), **style)
    canvas.label_axes(ax, "terms", f"RMSE of {best.target}", caption)
    canvas.add_legend(ax, [(line, "best of its size"), (star, "chosen")])
