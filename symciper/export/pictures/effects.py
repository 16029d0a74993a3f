"""How an equation changes with one column, while the others stay at typical values."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from symciper.algebra.notation import Column
from symciper.algebra.terms import atoms_in
from symciper.arrays import Floats
from symciper.export.pictures import canvas
from symciper.export.pictures.scene import Entry, Scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CURVE_POINTS, MAX_TICKS = 300, 30
_BESIDE = ((canvas.GREEN, "--", "v"), (canvas.PURPLE, "-.", "^"), (canvas.INK, ":", "s"))


def draw(ax: Axes, scene: Scene, index: int) -> None:
    """Draw the equation along one column, with the rows moved to where the others are held."""
    column, x = scene.columns[index], scene.rows.inputs[index]
    alone, typical = set(scene.used) <= {index}, _typical(scene)
    count = len(column.levels or ())
    points = CURVE_POINTS * (12 if column.epoch else 1)  # a year has hundreds of steps and waves
    grid = np.arange(count, dtype=float) if count else scene.across(ax, index)(x.min(), x.max(), points)
    inputs, (places, y) = _along(typical, index, grid), (place := functools.partial(_placed, typical, index))(scene)
    entries = [(scene.scatter(ax, places, y, scene.rows.sigma), "measured" if alone else "measured, adjusted")]
    partner, contrasts = _partner(scene, index, inputs)
    name = f"equation {_where(scene.columns[partner], typical[partner])}" if contrasts else "equation"
    entries += _equation(ax, scene, inputs, index, name)
    for value, (colour, dashes, marker) in zip(contrasts, _BESIDE, strict=False):
        curve, style = _curve(scene, _moved(inputs, partner, value), index), marker if column.levels else dashes
        (line,) = ax.plot(grid, curve, style, color=colour, linewidth=1.2, markersize=5, zorder=3)
        entries.append((line, _where(scene.columns[partner], value)))
    scene.upright(ax, y, scene.at(_along(typical, index, x)))
    canvas.label(ax, column.name, scene.finding.target, scene.caption + ("" if alone else "; other columns typical"))
    if column.levels:
        atoms = atoms_in(scene.finding.equation.terms)
        _name_levels(ax, column, {atom.level or 0 for atom in atoms if atom.column == index})
    canvas.legend(ax, [*entries, *scene.mark(ax, place)])


@np.errstate(all="ignore")
def _placed(typical: Floats, index: int, scene: Scene) -> tuple[Floats, Floats]:
    """Return where to draw the rows: each keeps its error, as a share of the prediction if errors grow with that."""
    x, y, statistics = scene.rows.inputs[index], scene.rows.target, scene.finding.statistics
    if not set(scene.used) <= {index}:
        held, grows = scene.at(_along(typical, index, x)), np.ndim(statistics.noise.deviation(1, y))
        y = y / scene.predicted * held if grows else y - scene.predicted + held
    return x + 0.6 * canvas.nudges(len(x)) if scene.columns[index].levels and not scene.binned else x, y


def _equation(ax: Axes, scene: Scene, inputs: Floats, index: int, name: str) -> Iterator[Entry]:
    grid, curve, band, levels = (
        inputs[index],
        _curve(scene, inputs, index),
        scene.band(inputs),
        scene.columns[index].levels,
    )
    shade: dict[str, Any] = {"color": canvas.RED, "alpha": 0.17, "linewidth": 0, "zorder": 1}
    dense = np.count_nonzero(np.abs(np.diff(curve)) > _span(curve) / 20) > 40  # as the steps of many weeks are
    if levels:
        yield ax.hlines(curve, grid - 0.35, grid + 0.35, color=canvas.RED, linewidth=1.8, zorder=4), name
    else:
        yield (
            ax.plot(grid, curve, color=canvas.RED, linewidth=0.4 if dense else 1.6, zorder=1.5 if dense else 4)[0],
            name,
        )
    if band and levels:
        ax.use_sticky_edges = False
        yield ax.bar(grid, band[1] - band[0], 0.7, band[0], **shade), band[2]
    elif band:
        yield ax.fill_between(grid, band[0], np.where(np.isnan(curve), np.nan, band[1]), **shade), band[2]


def _partner(scene: Scene, index: int, inputs: Floats) -> tuple[int, list[float]]:
    """Return the column that most changes this one's effect, and the values of it to show, if it matters.

    One curve would hide an interaction: the effect of ``a`` in ``a*b`` is flat where ``b`` is 0.
    """
    curve = scene.at(inputs)
    noise = scene.finding.statistics.rmse / (4 if scene.binned else 1)  # as the rows of a bin average it out
    most, partner, shown = max(noise, 1e-9 * np.nanmax(np.abs(curve), initial=0)), index, []
    for other in scene.used:
        values = [] if other == index else [value for value in _contrasts(scene, other) if value != inputs[other, 0]]
        changes = {value: _span(scene.at(_moved(inputs, other, value)) - curve) for value in values}
        if (strongest := max(changes.values(), default=0)) > most:
            most, partner, shown = strongest, other, sorted(values, key=changes.__getitem__)[-len(_BESIDE) :]
    return partner, sorted(shown)


def _where(column: Column, value: float) -> str:
    name = canvas.clipped(level_name(column, int(value)), 70) if column.levels else f"{value:.4g}".replace("-", "−")
    return f"at {canvas.clipped(column.name, 90)} = {name}"


def _typical(scene: Scene) -> Floats:
    """Return each column's median, or a category's commonest level."""
    return np.array(
        [
            np.bincount(values.astype(int), scene.rows.weights).argmax()
            if column.levels
            else _quantile(scene, values, 0.5)
            for column, values in zip(scene.columns, scene.rows.inputs, strict=True)
        ],
        dtype=float,
    )


def _contrasts(scene: Scene, index: int) -> list[float]:
    """Return a low and a high value of a column, or all of a category's levels."""
    values = scene.rows.inputs[index]
    chosen = values if scene.columns[index].levels else [_quantile(scene, values, share) for share in (0.1, 0.9)]
    return sorted(set(map(float, chosen)))


def _quantile(scene: Scene, values: Floats, share: float) -> float:
    order = np.argsort(values)
    below = np.cumsum(scene.rows.weights[order])
    return float(values[order[np.searchsorted(below, share * below[-1])]])


def _along(typical: Floats, index: int, values: Floats) -> Floats:
    inputs = np.repeat(typical[:, None], len(values), axis=1)
    inputs[index] = values
    return inputs


def _moved(inputs: Floats, index: int, value: float) -> Floats:
    moved = inputs.copy()
    moved[index] = value
    return moved


def _span(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(np.ptp(known)) if len(known) else 0.0


def _curve(scene: Scene, inputs: Floats, index: int) -> Floats:
    """Return the equation along a grid. It breaks off at a pole between rows, which would dwarf all else."""
    curve = scene.at(inputs)
    at_rows = scene.at(_along(inputs[:, 0], index, scene.rows.inputs[index]))
    if scene.columns[index].levels or (reach := 3 * _span(at_rows)) <= 1e-9 * _span(curve):
        return curve
    return np.where((np.nanmin(at_rows) - reach <= curve) & (curve <= np.nanmax(at_rows) + reach), curve, np.nan)


def _name_levels(ax: Axes, column: Column, used: set[int]) -> None:
    """Name as many levels as there is room for, those in the equation first."""
    count, chosen = len(column.levels or ()), set[int]()
    for level in (*sorted(used), *range(count)):
        if all(abs(level - other) >= count / MAX_TICKS for other in chosen):
            chosen.add(level)
    ticks = sorted(chosen)
    names = [canvas.clipped(level_name(column, level), 100) for level in ticks]
    crowded = max(canvas.width_of(name, 10) for name in names) > 0.9 * canvas.extent(ax)[0] / len(names)
    style: dict[str, Any] = {"rotation": 90, "size": canvas.SMALL} if crowded else {}
    ax.set_xticks(ticks, names, **style, **canvas.LITERAL)
    ax.set_xlim(-0.6, count - 0.4)


def level_name(column: Column, level: int) -> str:
    return column.label(level)[len(column.name) + 1 : -1]
