"""Effect plots: how an equation changes with one column while the others stay at typical values.

The rows are shown as partial residuals: each is moved to the typical values of the other columns, and keeps its
residual. If a second column changes the effect, the equation is also drawn at other values of that column.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from symciper.algebra.notation import Column
from symciper.algebra.terms import list_atoms
from symciper.arrays import Floats
from symciper.export.pictures import canvas
from symciper.export.pictures.canvas import CurveStyle, LegendEntry
from symciper.export.pictures.plot_data import PlotData
from symciper.export.settings import EXPORT_SETTINGS
from symciper.results.groups import list_groupings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INTERACTION_STYLES = (
    CurveStyle(canvas.GREEN, "--", "v"),
    CurveStyle(canvas.PURPLE, "-.", "^"),
    CurveStyle(canvas.BLACK, ":", "s"),
)
_BAR_WIDTH = 0.7  # for a level of a category, whose neighbours are 1 away
_ROUND_OFF = 1e-9  # a relative change that counts as none


def draw(ax: Axes, data: PlotData, index: int) -> None:
    """Draw the effect of the column of some index."""
    column = data.columns[index]
    is_adjusted = _uses_other_columns(data, index)
    typical = compute_typical_row(data)
    grid = _set_up_grid(ax, data, index)
    inputs = _vary_column(typical, index, grid)

    locate = functools.partial(_compute_partial_residuals, typical, index)
    x, y = locate(data)
    dots = data.draw_rows(ax, x, y, data.rows.sigma)
    data.draw_input_error_bars(ax, index, y)
    entries = [(dots, "measured, adjusted" if is_adjusted else "measured")]

    partner, partner_values = _find_interaction(data, index, inputs)
    name = "equation"
    if partner_values:
        name += f" {_describe_value(data.columns[partner], typical[partner])}"
    entries += _draw_equation(ax, data, inputs, index, name)
    for value, style in zip(partner_values, _INTERACTION_STYLES, strict=False):
        curve = _compute_curve(data, _set_column(inputs, partner, value), index)
        line_format = style.marker if column.levels else style.line
        (line,) = ax.plot(grid, curve, line_format, color=style.colour, linewidth=1.2, markersize=5, zorder=3)
        entries.append((line, _describe_value(data.columns[partner], value)))

    data.set_target_scale(ax, y, data.predict(_vary_column(typical, index, data.rows.inputs[index])))
    caption = f"{data.caption}; other columns typical" if is_adjusted else data.caption
    canvas.label_axes(ax, column.name, data.model.target, caption)
    if column.levels:
        used_levels = {atom.level or 0 for atom in list_atoms(data.model.equation.terms) if atom.column == index}
        _label_levels(ax, column, used_levels)
    entries += data.draw_outliers(ax, locate)
    canvas.add_legend(ax, entries)


def _uses_other_columns(data: PlotData, index: int) -> bool:
    return any(other != index for other in data.used_columns)


def _set_up_grid(ax: Axes, data: PlotData, index: int) -> Floats:
    """Return the values of a column at which the equation is drawn. For a numeric column, also scale the x axis."""
    column = data.columns[index]
    if column.levels:
        return np.arange(len(column.levels), dtype=float)
    for groups in list_groupings(data.model.equation):
        if groups.column == index:  # nothing lies between labels
            return np.array(groups.keys)
    point_count = EXPORT_SETTINGS.curve_points
    if column.epoch:
        point_count *= EXPORT_SETTINGS.date_curve_factor
    space_evenly = data.set_input_scale(ax, index)
    x = data.rows.inputs[index]
    return space_evenly(x.min(), x.max(), point_count)


@np.errstate(all="ignore")
def _compute_partial_residuals(typical: Floats, index: int, data: PlotData) -> tuple[Floats, Floats]:
    """Return where to draw the rows. Each keeps its residual, as a ratio if the noise grows with the prediction."""
    x = data.rows.inputs[index]
    y = data.rows.target
    if _uses_other_columns(data, index):
        at_typical = data.predict(_vary_column(typical, index, x))
        noise_grows = np.ndim(data.model.statistics.noise.compute_deviation(1, y)) > 0
        y = y / data.predicted * at_typical if noise_grows else y - data.predicted + at_typical
    if data.columns[index].levels and not data.is_binned:
        x = x + 0.6 * canvas.compute_jitter(len(x))
    return x, y


def _draw_equation(ax: Axes, data: PlotData, inputs: Floats, index: int, name: str) -> list[LegendEntry]:
    """Draw the equation and its 95% band: as a curve, or as a bar for each level of a category."""
    grid = inputs[index]
    curve = _compute_curve(data, inputs, index)
    band = data.compute_band(inputs)
    shading: dict[str, Any] = {"color": canvas.RED, "alpha": 0.17, "linewidth": 0, "zorder": 1}
    entries: list[LegendEntry] = []

    if data.columns[index].levels:
        half_width = _BAR_WIDTH / 2
        lines = ax.hlines(curve, grid - half_width, grid + half_width, color=canvas.RED, linewidth=1.8, zorder=4)
        entries.append((lines, name))
        if band:
            ax.use_sticky_edges = False
            bars = ax.bar(grid, band.high - band.low, width=_BAR_WIDTH, bottom=band.low, **shading)
            entries.append((bars, band.name))
        return entries

    if _has_many_jumps(curve):  # thin and behind the rows, which it would hide
        (line,) = ax.plot(grid, curve, color=canvas.RED, linewidth=0.4, zorder=1.5)
    else:
        (line,) = ax.plot(grid, curve, color=canvas.RED, linewidth=1.6, zorder=4)
    entries.append((line, name))
    if band:
        high = np.where(np.isnan(curve), np.nan, band.high)
        entries.append((ax.fill_between(grid, band.low, high, **shading), band.name))
    return entries


def _has_many_jumps(curve: Floats) -> bool:
    is_jump = np.abs(np.diff(curve)) > _compute_range(curve) / EXPORT_SETTINGS.jump_range_divisor
    return bool(np.count_nonzero(is_jump) > EXPORT_SETTINGS.dense_curve_jumps)


def _compute_curve(data: PlotData, inputs: Floats, index: int) -> Floats:
    """Evaluate the equation along a grid, with NaN near a pole between the rows, which would dwarf all else."""
    curve = data.predict(inputs)
    at_rows = data.predict(_vary_column(inputs[:, 0], index, data.rows.inputs[index]))
    if data.columns[index].levels:
        return curve
    margin = EXPORT_SETTINGS.pole_cutoff * _compute_range(at_rows)
    if margin <= _ROUND_OFF * _compute_range(curve):
        return curve
    is_near_rows = (np.nanmin(at_rows) - margin <= curve) & (curve <= np.nanmax(at_rows) + margin)
    return np.where(is_near_rows, curve, np.nan)


def _find_interaction(data: PlotData, index: int, inputs: Floats) -> tuple[int, list[float]]:
    """Return the column that most changes this one's effect, and the values of it to show.

    There are no values if no column changes the effect by more than the noise. A single curve would hide an
    interaction: the effect of ``a`` in ``a*b`` is flat where ``b`` is 0.
    """
    curve = data.predict(inputs)
    noise = data.model.statistics.rmse
    if data.is_binned:
        noise = noise / EXPORT_SETTINGS.binned_noise_divisor
    largest_change = max(noise, _ROUND_OFF * np.nanmax(np.abs(curve), initial=0))
    partner = index
    partner_values: list[float] = []
    for other in data.used_columns:
        if other == index:
            continue
        # A mere shift of the curve is no interaction, so a change is measured by its range.
        changes = {}
        for value in _choose_contrasting_values(data, other):
            if value != inputs[other, 0]:
                changes[value] = _compute_range(data.predict(_set_column(inputs, other, value)) - curve)
        change = max(changes.values(), default=0)
        if change > largest_change:
            largest_change = change
            partner = other
            by_change = sorted(changes, key=changes.__getitem__)
            partner_values = by_change[-len(_INTERACTION_STYLES) :]
    return partner, sorted(partner_values)


def _choose_contrasting_values(data: PlotData, index: int) -> list[float]:
    """Return a low and a high value of a numeric column, or all the levels that occur in a category."""
    values = data.rows.inputs[index]
    if data.columns[index].levels:
        return sorted(set(map(float, values)))
    quantiles = EXPORT_SETTINGS.interaction_quantiles
    return sorted({_compute_weighted_quantile(values, data.rows.weights, quantile) for quantile in quantiles})


def _describe_value(column: Column, value: float) -> str:
    name = canvas.shorten_text(column.name, 90)
    if column.levels:
        return f"at {name} = {canvas.shorten_text(column.format_label(int(value)), 70)}"
    number = f"{value:.4g}".replace("-", "−")
    return f"at {name} = {number}"


def compute_typical_row(data: PlotData) -> Floats:
    """Return each numeric column's median, and each category's commonest level."""
    typical = np.empty(len(data.columns))
    for index, (column, values) in enumerate(zip(data.columns, data.rows.inputs, strict=True)):
        if column.levels:
            typical[index] = np.bincount(values.astype(int), data.rows.weights).argmax()
        else:
            typical[index] = _compute_weighted_quantile(values, data.rows.weights, 0.5)
    return typical


def _compute_weighted_quantile(values: Floats, weights: Floats, quantile: float) -> float:
    """Invert the weighted empirical distribution function.

    `numpy.quantile` normalises the weights first, and so can round an exact tie to the neighbouring value.
    """
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(cumulative, quantile * cumulative[-1])]])


def _vary_column(row: Floats, index: int, values: Floats) -> Floats:
    """Return inputs that repeat one row, except that one column runs through some values."""
    inputs = np.repeat(row[:, None], len(values), axis=1)
    inputs[index] = values
    return inputs


def _set_column(inputs: Floats, index: int, value: float) -> Floats:
    """Return a copy of some inputs with one column set to a constant."""
    changed = inputs.copy()
    changed[index] = value
    return changed


def _compute_range(values: Floats) -> float:
    """Return the largest finite value minus the smallest, or 0 if there is none."""
    finite = values[np.isfinite(values)]
    return float(np.ptp(finite)) if len(finite) else 0.0


def _label_levels(ax: Axes, column: Column, used_levels: set[int]) -> None:
    """Name as many levels on the x axis as there is room for. Those in the equation come first."""
    level_count = len(column.levels or ())
    min_spacing = level_count / EXPORT_SETTINGS.max_level_ticks
    labelled: set[int] = set()
    for level in (*sorted(used_levels), *range(level_count)):
        if all(abs(level - other) >= min_spacing for other in labelled):
            labelled.add(level)
    ticks = sorted(labelled)
    names = [canvas.shorten_text(column.format_label(level), 100) for level in ticks]

    axes_width, _ = canvas.measure_axes(ax)
    is_crowded = max(canvas.measure_text(name, size=10) for name in names) > 0.9 * axes_width / len(names)
    style: dict[str, Any] = {"rotation": 90, "size": canvas.SMALL_FONT} if is_crowded else {}
    ax.set_xticks(ticks, names, **style, **canvas.LITERAL_TEXT)
    ax.set_xlim(-0.6, level_count - 0.4)
