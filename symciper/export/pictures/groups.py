"""An equation in one number and some categories: a curve for each group, through its own rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from symciper.arrays import Array
from symciper.export.pictures import canvas
from symciper.export.pictures.effects import CURVE_POINTS, level_name
from symciper.export.pictures.scene import Scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = canvas.BLUE, canvas.RED, canvas.GREEN, canvas.PURPLE, canvas.SKY, canvas.INK
STYLES = [(colour, line, marker) for line, marker in (("-", "o"), ("--", "^")) for colour in COLOURS]


class Groups(NamedTuple):
    """The column of numbers, the categories, and the name and the rows of each curve."""

    column: int
    categories: list[int]
    members: list[tuple[str, Array]]


def groups_of(scene: Scene) -> Groups | None:
    """Return the groups, if there are styles enough. Where there are not, those with the same curve count as one."""
    categories = [index for index in scene.used if scene.columns[index].levels]
    if not categories or len(numeric := [index for index in scene.used if index not in categories]) != 1:
        return None
    inputs, (index,) = scene.rows.inputs, numeric
    _, firsts, group = np.unique(inputs[categories], axis=1, return_index=True, return_inverse=True)
    if len(firsts) > len(STYLES):
        probes = np.repeat(inputs[:, firsts], 5, axis=1)
        probes[index] = np.tile(np.quantile(inputs[index], np.linspace(0, 1, 5)), len(firsts))
        curves = np.unique(np.nan_to_num(scene.at(probes)).reshape(-1, 5), axis=0, return_inverse=True)[1].ravel()
    else:
        curves = np.arange(len(firsts))

    def member(curve: int) -> tuple[str, Array]:
        first, *others = firsts[curves == curve]
        name = ", ".join(level_name(scene.columns[at], int(inputs[at, first])) for at in categories)
        return name + f" and {len(others)} more" * bool(others), curves[group.ravel()] == curve

    return Groups(index, categories, list(map(member, np.unique(curves)))) if curves.max() < len(STYLES) else None


def draw(ax: Axes, scene: Scene, groups: Groups) -> None:
    index, spacing, entries = groups.column, scene.across(ax, groups.column), []
    for (name, rows), (colour, dashes, marker) in zip(groups.members, STYLES, strict=False):
        own = replace(scene, rows=scene.rows[rows])
        x, inputs = own.rows.inputs[index], np.repeat(own.rows.inputs[:, :1], CURVE_POINTS, axis=1)
        inputs[index] = spacing(x.min(), x.max(), CURVE_POINTS)
        dots = own.scatter(ax, x, own.rows.target, own.rows.sigma, colour, marker)
        (line,) = ax.plot(inputs[index], scene.at(inputs), dashes, color=colour, linewidth=1.5, zorder=4)
        entries.append(((dots, line), name))
    scene.upright(ax, scene.rows.target, scene.predicted)
    names = " and ".join(scene.columns[category].name for category in groups.categories)
    canvas.label(
        ax, scene.columns[index].name, scene.finding.target, f"by {canvas.clipped(names, 90)}; {scene.caption}"
    )
    canvas.legend(ax, [*entries, *scene.mark(ax, lambda some: (some.rows.inputs[index], some.rows.target))])
