"""An equation in one number and one category: a curve for each level, through its own rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from symciper.export.pictures import canvas
from symciper.export.pictures.effects import CURVE_POINTS, level_name
from symciper.export.pictures.scene import Scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = canvas.BLUE, canvas.RED, canvas.GREEN, canvas.PURPLE, canvas.SKY, canvas.INK


def columns_of(scene: Scene) -> tuple[int, int] | None:
    """Return the column of numbers and the category, if the equation uses just those and there are colours enough."""
    used = sorted(scene.used, key=lambda index: bool(scene.columns[index].levels))
    counts = [len(scene.columns[index].levels or ()) for index in used]
    return (used[0], used[1]) if len(used) == 2 and counts[0] == 0 < counts[1] <= len(COLOURS) else None


def draw(ax: Axes, scene: Scene, index: int, category: int) -> None:
    spacing, entries = scene.across(ax, scene.rows.inputs[index]), []
    for level in np.unique(scene.rows.inputs[category]).astype(int).tolist():
        own, colour = replace(scene, rows=scene.rows[scene.rows.inputs[category] == level]), COLOURS[level]
        x, inputs = own.rows.inputs[index], np.repeat(own.rows.inputs[:, :1], CURVE_POINTS, axis=1)
        inputs[index] = spacing(x.min(), x.max(), CURVE_POINTS)
        dots = own.scatter(ax, x, own.rows.target, own.rows.sigma, colour)
        (line,) = ax.plot(inputs[index], scene.at(inputs), color=colour, linewidth=1.5, zorder=4)
        entries.append(((dots, line), level_name(scene.columns[category], level)))
    ax.set(yscale=scene.scale(scene.rows.target))
    caption = f"by {canvas.clipped(scene.columns[category].name, 90)}; {scene.caption}"
    canvas.label(ax, scene.columns[index].name, scene.finding.target, caption)
    canvas.legend(ax, [*entries, *scene.mark(ax, lambda some: (some.rows.inputs[index], some.rows.target))])
