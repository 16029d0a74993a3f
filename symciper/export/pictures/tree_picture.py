"""The picture of a decision tree, from left to right, with a condition on each branch and an equation at each leaf.

All measures are in points, from the top left.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from symciper.algebra.pieces import Fork, Summands, negate_test
from symciper.algebra.terms import Atom
from symciper.export import typeset
from symciper.export.pictures import canvas
from symciper.export.rounding import round_equation
from symciper.results.fitted_model import FittedModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LINE_HEIGHT = 11.0
MARGIN = 10.0
GAP = 12.0
MAX_TARGET_WIDTH = 90
MAX_CONDITION_WIDTH = 130
MAX_LEAF_WIDTH = 340
MAX_LEAF_LINES = 3


def draw_figure(model: FittedModel, figure: Figure) -> Axes:
    """Draw a tree on a figure, and give the figure the size that the tree needs."""
    page = canvas.add_page(figure)
    width, height = draw(page, model)
    canvas.set_page_size(page, figure, width, height)
    return page


def draw(ax: Axes, model: FittedModel) -> tuple[float, float]:
    """Draw a tree on some Axes, and return the width and the height that it takes."""
    drawing = _TreeDrawing(ax, model)
    drawing.draw_subtree(drawing.equation.tree, MARGIN)
    width = math.ceil(drawing.right + MARGIN)
    height = drawing.bottom + MARGIN / 2
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_axis_off()
    return width, height


class _TreeDrawing:
    """Draws the leaves one below another. ``right`` and ``bottom`` bound what has been drawn so far."""

    def __init__(self, ax: Axes, model: FittedModel) -> None:
        self.ax = ax
        self.equation = round_equation(model)
        self.right = 0.0
        self.bottom = MARGIN
        target = canvas.shorten_text(model.target, MAX_TARGET_WIDTH)
        self._left_side = f"P({target})" if model.statistics.noise.has_implied_size else target
        self._leaf_formulas = iter(typeset.format_leaves(model, typeset.UNICODE))  # in the order of drawing

    def draw_subtree(self, tree: Fork[Summands] | Summands, x: float) -> float:
        """Draw a subtree from x to the right, below all that is drawn, and return the y of its root."""
        if not isinstance(tree, Fork):
            return self._draw_next_leaf(x)
        no_text = self._format_condition(negate_test(tree.test))
        yes_text = self._format_condition(tree.test)
        child_x = x + GAP + max(canvas.measure_text(no_text), canvas.measure_text(yes_text))
        no_y = self.draw_subtree(tree.no, child_x)
        yes_y = self.draw_subtree(tree.yes, child_x)
        self.ax.plot([child_x, x, x, child_x], [no_y, no_y, yes_y, yes_y], color=canvas.GREY, linewidth=0.8)
        canvas.draw_text(self.ax, x + GAP / 2, no_y - LINE_HEIGHT / 2, no_text)
        canvas.draw_text(self.ax, x + GAP / 2, yes_y - LINE_HEIGHT / 2, yes_text)
        return (no_y + yes_y) / 2

    def _draw_next_leaf(self, x: float) -> float:
        words = f"{self._left_side} = {next(self._leaf_formulas)}".split(" ")
        lines = canvas.wrap_text(words, MAX_LEAF_WIDTH, MAX_LEAF_LINES)
        y = self.bottom + LINE_HEIGHT
        self.bottom += LINE_HEIGHT * (len(lines) + 1)
        for index, line in enumerate(lines):
            indent = 0 if index == 0 else GAP
            canvas.draw_text(self.ax, x + 6 + indent, y + LINE_HEIGHT * index, line, color=canvas.BLUE)
            self.right = max(self.right, x + 2 * GAP + canvas.measure_text(line))
        self.ax.plot(x, y, "o", color=canvas.BLUE, markersize=3.5, zorder=3)
        return y

    def _format_condition(self, test: Atom) -> str:
        return canvas.shorten_text(typeset.format_test(self.equation, test, typeset.UNICODE), MAX_CONDITION_WIDTH)
