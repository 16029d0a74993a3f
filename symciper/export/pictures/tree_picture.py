"""A tree from left to right: each branch carries its test, and each leaf has a line for its equation."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from symciper.algebra.pieces import Fork, Summands, opposite
from symciper.algebra.terms import Atom
from symciper.export import typeset
from symciper.export.pictures import canvas
from symciper.export.rounding import rounded
from symciper.results.fitted_model import FittedModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LINE, MARGIN, GAP = 11.0, 10.0, 12.0  # in points
TEST_ROOM, LEAF_ROOM, LEAF_LINES = 130, 340, 3


def picture(model: FittedModel, figure: Figure) -> Axes:
    """Draw on a figure of the size that the tree needs."""
    width, height = draw(ax := canvas.sheet(figure), model)
    canvas.cut(ax, figure, width, height)
    return ax


def draw(ax: Axes, model: FittedModel) -> tuple[float, float]:
    """Draw in points from the top left, and return the width and the height that were taken."""
    equation, target = rounded(model), canvas.clipped(model.target, 90)
    formulas = iter(typeset.leaves(model, typeset.UNICODE))
    left = f"P({target})" if model.statistics.noise.implied else target
    right, bottom = 0.0, MARGIN

    def branch(tree: Fork[Summands] | Summands, x: float) -> float:
        """Draw what begins at a place across, below all that is drawn, and return the height of its root."""
        nonlocal right, bottom
        if not isinstance(tree, Fork):
            lines = canvas.wrapped(f"{left} = {next(formulas)}".split(" "), LEAF_ROOM, LEAF_LINES)
            y, bottom = bottom + LINE, bottom + LINE * (len(lines) + 1)
            for place, line in enumerate(lines):
                canvas.write(ax, x + 6 + GAP * bool(place), y + LINE * place, line, color=canvas.BLUE)
                right = max(right, x + 2 * GAP + canvas.width_of(line))
            ax.plot(x, y, "o", color=canvas.BLUE, markersize=3.5, zorder=3)
            return y
        tests = [label(opposite(tree.test)), label(tree.test)]
        end = x + GAP + max(map(canvas.width_of, tests))
        top, low = branch(tree.no, end), branch(tree.yes, end)
        ax.plot([end, x, x, end], [top, top, low, low], color=canvas.GREY, linewidth=0.8)
        for y, test in zip((top, low), tests, strict=True):
            canvas.write(ax, x + GAP / 2, y - LINE / 2, test)
        return (top + low) / 2

    def label(test: Atom) -> str:
        return canvas.clipped(typeset.test(equation, test, typeset.UNICODE), TEST_ROOM)

    branch(equation.tree, MARGIN)
    ax.set(xlim=(0, width := math.ceil(right + MARGIN)), ylim=(bottom + MARGIN / 2, 0))
    ax.set_axis_off()
    return width, bottom + MARGIN / 2
