"""A contour plot: an equation over two numeric columns, with the rows as dots and the other columns held."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from symciper.arrays import Floats
from symciper.errors import InputError, format_items
from symciper.export.pictures import canvas, effects
from symciper.export.pictures.plot_data import PlotData
from symciper.export.settings import EXPORT_SETTINGS
from symciper.results.optimum import find_best_point, read_held_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Section:
    """The plane through the inputs that a contour plot shows. Building it checks the user's arguments.

    Attributes
    ----------
    axes
        The indices of the columns along x and y.
    point
        The values of all inputs. If there is a ``goal``, they are its optimum.
    """

    def __init__(
        self, data: PlotData, names: Sequence[Any] | None, fixed: Mapping[Any, Any] | None, goal: str | None
    ) -> None:
        held = read_held_values(data.model, fixed)
        self.goal = goal
        self.point = effects.compute_typical_row(data) if goal is None else find_best_point(data.model, goal, held)
        self.point[list(held)] = list(held.values())
        self.axes = _choose_axes(data, held) if names is None else _find_axes(data, names, held)


def _list_candidates(data: PlotData, held: Mapping[int, float]) -> list[int]:
    """Return the numeric columns that vary, and that the equation uses and the user does not hold."""
    return [
        index
        for index in data.used_columns
        if not data.columns[index].levels and index not in held and np.ptp(data.rows.inputs[index])
    ]


def _choose_axes(data: PlotData, held: Mapping[int, float]) -> list[int]:
    """Return the two columns that the prediction depends on most, by how far it moves when each is shuffled."""
    candidates = _list_candidates(data, held)
    if len(candidates) < 2:
        raise InputError(
            "A contour plot needs an equation in two numeric columns that are not held, and this has "
            f"{len(candidates)}. Plot its fit or its effects instead."
        )
    order = np.random.default_rng(0).permutation(len(data.rows))

    def measure_effect(index: int) -> float:
        inputs = data.rows.inputs.copy()
        inputs[index] = inputs[index, order]
        return float(np.nansum(np.abs(data.predict(inputs) - data.predicted)))

    return sorted(sorted(candidates, key=measure_effect)[-2:])


def _find_axes(data: PlotData, names: Sequence[Any], held: Mapping[int, float]) -> list[int]:
    index_of = {data.columns[index].name: index for index in _list_candidates(data, held)}
    wanted = [str(name) for name in names] if isinstance(names, list | tuple) else []
    if len(wanted) != 2 or wanted[0] == wanted[1] or not set(wanted) <= index_of.keys():
        raise InputError(
            f"columns must list two numeric columns that the equation uses and that are not held, not {names!r}. "
            f"It has {format_items(index_of) or 'none'}."
        )
    return [index_of[name] for name in wanted]


def draw(ax: Axes, data: PlotData, section: Section) -> None:
    """Draw the filled contours over the range of the model's data and of the rows."""
    x_index, y_index = section.axes
    x_grid, y_grid = (_build_grid(data, index) for index in section.axes)
    inputs = np.repeat(section.point[:, None], len(x_grid) * len(y_grid), axis=1)
    inputs[section.axes] = np.reshape(np.meshgrid(x_grid, y_grid), (2, -1))
    surface = data.predict(inputs).reshape(len(y_grid), len(x_grid))
    if np.isnan(surface).all():
        raise InputError("The equation is undefined all over this plot. Hold the other columns at other values.")

    levels, extend = _choose_levels(data, surface)
    filled = ax.contourf(x_grid, y_grid, surface, levels=levels, extend=extend, cmap="viridis", alpha=0.85)
    ax.contour(x_grid, y_grid, surface, levels=levels, colors="white", linewidths=0.4, linestyles="solid")
    colour_bar = ax.figure.colorbar(filled, ax=ax)
    colour_bar.set_label(canvas.shorten_text(data.model.target, 150), **canvas.LITERAL_TEXT)

    rows = data.rows
    style: dict[str, Any] = {"color": "white", "edgecolors": canvas.BLACK, "linewidths": 0.6, "clip_on": False}
    area = max(22 * (max(len(rows), 40) / 40) ** -0.5, 3)
    is_many = len(rows) > canvas.MAX_VECTOR_MARKS
    dots = ax.scatter(rows.inputs[x_index], rows.inputs[y_index], s=area, zorder=3, rasterized=is_many, **style)
    entries: list[canvas.LegendEntry] = [(dots, "runs")]
    if section.goal is not None:
        style["color"] = canvas.RED
        star = ax.scatter(section.point[x_index], section.point[y_index], s=200, marker="*", zorder=4, **style)
        entries.append((star, "highest" if section.goal == "max" else "lowest"))

    ax.use_sticky_edges = False
    ax.margins(0.03)
    ax.autoscale_view()
    x_name, y_name = (_name_axis(data, index) for index in section.axes)
    canvas.label_axes(ax, x_name, y_name, _write_caption(ax, data, section))
    canvas.add_legend(ax, entries)


def _build_grid(data: PlotData, index: int) -> Floats:
    statistics = data.model.statistics
    values = data.rows.inputs[index]
    low, high = min(statistics.low[index], values.min()), max(statistics.high[index], values.max())
    return np.asarray(np.linspace(low, high, EXPORT_SETTINGS.contour_points))


def _choose_levels(data: PlotData, surface: Floats) -> tuple[Floats, Any]:
    """Return round levels, and whether the surface goes beyond them. They ignore a pole, which would dwarf all else."""
    low, high = data.model.statistics.low[-1], data.model.statistics.high[-1]
    margin = EXPORT_SETTINGS.pole_cutoff * (high - low)
    ends = np.array([np.nanmin(surface), np.nanmax(surface)])
    shown = np.clip(ends, low - margin, high + margin)
    locator = canvas.import_matplotlib("ticker").MaxNLocator(EXPORT_SETTINGS.contour_levels)
    return locator.tick_values(*shown), "neither" if np.array_equal(shown, ends) else "both"


def _name_axis(data: PlotData, index: int) -> str:
    column = data.columns[index]
    return f"{column.name}, in {column.epoch}" if column.epoch else column.name


def _write_caption(ax: Axes, data: PlotData, section: Section) -> str:
    """Say where the other columns are held."""
    others = [index for index in data.used_columns if index not in section.axes]
    if not others:
        return data.caption.partition("\n")[0]
    width, _ = canvas.measure_axes(ax)
    return canvas.shorten_text(f"at {data.model.equation.notation.format_point(section.point.tolist(), others)}", width)
