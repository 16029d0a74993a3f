"""The picture of a search: why this equation, and what came close.

Under the map of all structures stands the part of the lattice that matters, a node to a line. Measures are in points.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sympy

from symciper.algebra.pieces import Fork
from symciper.export import typeset
from symciper.export.formats.tables import counted
from symciper.export.pictures import canvas, search_map
from symciper.export.pictures.trail import Trail, change

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH, MARGIN, ROW, LINE, MAP_HEIGHT = 580, 14, 15, 10.5, 215
TRUNK, BRANCH = 44, 316  # where the derivation's nodes stand, and those beside it
FIRST_STEPS, LAST_STEPS, CLOSEST, MAX_LINES = 12, 6, 6, 4


def page(figure: Figure, trail: Trail) -> Axes:
    """Size and fill a figure, and return the Axes of the map."""
    sheet, title = canvas.sheet(figure), canvas.wrapped(_title(trail), WIDTH - 3 * MARGIN, MAX_LINES, 10)
    for line, text in enumerate(title):
        canvas.write(sheet, MARGIN * (1 + bool(line)), MARGIN + ROW * line, text, size=10)
    canvas.write(sheet, MARGIN, MARGIN + ROW * len(title), _counts(trail), color=canvas.GREY)
    map_bottom = MARGIN + ROW * (len(title) + 1) + MAP_HEIGHT
    lattice_builder = _Ledger(sheet, trail, search_map.palette(trail))
    height = lattice_builder.closest(lattice_builder.derivation(map_bottom + 52))
    canvas.cut(sheet, figure, WIDTH, height)
    ax = figure.add_axes((62 / WIDTH, 1 - map_bottom / height, 1 - (62 + MARGIN) / WIDTH, MAP_HEIGHT / height))
    ax.tick_params(labelsize=canvas.SMALL)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_fontsize(9)
    last = len(trail.steps) - 1
    numbered = [*range(0, last, 10 if None in _shown(last + 1) else 1), last]
    search_map.draw(ax, trail, {step: str(step) for step in numbered})
    return ax


@dataclass(frozen=True)
class _Ledger:
    """Writes nodes as rows: a dot in the colour of their bits, a change, and the bits.

    Each method takes the height at which to start, and returns that at which to go on.
    """

    ax: Axes
    trail: Trail
    colours: Any

    def derivation(self, top: float) -> float:
        steps = self.trail.steps
        y = first = self._heading(top, MARGIN, BRANCH - 24, "How it was reached")
        if len(steps) > 1:
            self._heading(top, BRANCH - 4, WIDTH - MARGIN, "The best other neighbour, if one was kept")
        for step in _shown(len(steps)):
            if step is None:
                self.ax.plot([TRUNK] * 2, [y - 7, y + 7], ":", color="white", linewidth=2)
                skipped = f"{len(steps) - FIRST_STEPS - LAST_STEPS} more steps"
                canvas.write(self.ax, TRUNK + 11, y, skipped, color=canvas.GREY, style="italic")
                y += ROW
                continue
            if step == len(steps) - 1:
                self.ax.plot([TRUNK] * 2, [first, y], color=canvas.RED, linewidth=1.5, zorder=1)
            canvas.write(self.ax, TRUNK - 11, y, str(step), ha="right", color=canvas.GREY)
            pieces = change(steps[step - 1], steps[step]) if step else ["start:", *_sum(steps[0])]
            ends = [self._row(y, TRUNK, BRANCH - 24, steps[step], pieces)]
            for node in self.trail.passed_over(step):
                ends.append(self._row(y, BRANCH, WIDTH - MARGIN, node, change(steps[step - 1], node)))
            y = max(ends)
        return y

    def closest(self, y: float) -> float:
        if nodes := self.trail.closest(CLOSEST):
            y = self._heading(y + 10, MARGIN, WIDTH - MARGIN, "What came close, as a change to the chosen equation")
        for node in nodes:
            y = self._row(y, TRUNK, WIDTH - MARGIN, node, change(self.trail.steps[-1], node))
        return y

    def _heading(self, y: float, left: float, right: float, text: str) -> float:
        canvas.write(self.ax, left, y, text, weight="bold")
        canvas.write(self.ax, right, y, "extra bits", ha="right", color=canvas.GREY)
        self.ax.plot([left, right], [y + 8] * 2, color=canvas.FAINT, linewidth=0.6)
        return y + ROW + 3

    def _row(self, y: float, left: float, right: float, node: sympy.Expr, pieces: list[str]) -> float:
        extra, chosen = self.trail.extra(node), node == self.trail.steps[-1]
        if chosen:
            self.ax.plot(left, y, "*", color=canvas.RED, markersize=13, markeredgecolor="white", markeredgewidth=0.5)
        else:
            edge = canvas.RED if node in self.trail.steps else "none"
            self.ax.plot(left, y, "o", color=self.colours.to_rgba(extra), markersize=6.5, markeredgecolor=edge)
        bits = "chosen" if chosen else typeset.signed(extra) if math.isfinite(extra) else "not fitted"
        canvas.write(self.ax, right, y, bits, ha="right")
        left, right = left + 11, right - canvas.width_of(bits) - 4
        lines = canvas.wrapped(pieces, right - left, MAX_LINES)
        for line, text in enumerate(lines):
            canvas.write(self.ax, left, y + LINE * line, text)
        leader = [left + canvas.width_of(lines[0]) + 5, right]
        self.ax.plot(leader, [y + 2.5] * 2, color=canvas.FAINT, linewidth=0.7, linestyle=(0, (1, 4)))
        return y + ROW + LINE * (len(lines) - 1)


def _shown(count: int) -> list[int | None]:
    """Return the steps that get a line, with None for those left out of a long derivation."""
    if count <= FIRST_STEPS + LAST_STEPS + 2:
        return list(range(count))
    return [*range(FIRST_STEPS), None, *range(count - LAST_STEPS, count)]


def _title(trail: Trail) -> list[str]:
    if trail.finding is None:
        return _sum(trail.steps[-1])
    *pieces, last = typeset.summands(trail.finding, typeset.UNICODE)
    end = ";" * isinstance(trail.finding.equation.tree, Fork)
    return [f"{typeset.UNICODE.name(trail.finding.target)} =", *(piece + end for piece in pieces), last]


def _sum(node: sympy.Expr) -> list[str]:
    first, *rest = list(map(typeset.monomial, typeset.terms(node))) or ["constant"]
    return [first, *(f"+ {term}" for term in rest)]


def _counts(trail: Trail) -> str:
    graph, size = trail.lattice.graph, len(typeset.terms(trail.steps[-1]))
    fitted = sum(state == "fitted" for _, state in graph.nodes(data="state"))
    return (
        f"{counted(size, 'term')}, reached in {counted(len(trail.steps) - 1, 'step')}. "
        f"The lattice holds {counted(len(graph), 'structure')}, {fitted:,} of them fitted."
    )
