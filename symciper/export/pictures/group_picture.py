"""The picture of a complete lattice: a column for each length, and in it a box for each same-degree group.

Measures are in points.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

import sympy

from symciper.algebra.lattice import Degrees, Lattice
from symciper.errors import InputError
from symciper.export import typeset
from symciper.export.formats.tables import counted
from symciper.export.pictures import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_LISTED, MAX_LENGTH = 60, 10  # the structures in one column, and the last column
LINE, PAD, GAP, GUTTER, MARGIN, HEAD, MAX_TEXT = 12.5, 6, 8, 52, 12, 56, 220


@dataclass(frozen=True)
class _Box:
    """A group: its heading, its count, and the structures that are listed in it."""

    degrees: Degrees
    count: int
    members: list[sympy.Expr]

    @property
    def heading(self) -> str:
        return f"({', '.join(map(str, self.degrees))})"

    @property
    def height(self) -> float:
        return LINE * (1 + len(self.members)) + (PAD if self.members else 2)

    @property
    def width(self) -> float:
        heading = canvas.width_of(f"{self.heading}      {self.count:,}")
        return 2 * PAD + max([heading, *(canvas.width_of(_name(node)) for node in self.members)])


def page(figure: Figure, lattice: Lattice) -> Axes:
    """Size and fill a figure."""
    ax = canvas.sheet(figure)
    canvas.cut(ax, figure, *_size(_columns(lattice)))
    draw(ax, lattice)
    return ax


def draw(ax: Axes, lattice: Lattice) -> None:
    """Fill some Axes, with text as large as they allow."""
    columns = _columns(lattice)
    (width, height), room = _size(columns), canvas.extent(ax)
    size = canvas.SMALL * min(room[0] / width, room[1] / height)
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_axis_off()
    listed = bool(columns[0][0].members)
    title = f"{counted(len(lattice.graph), 'structure')} in {counted(sum(map(len, columns)), 'group')}"
    key = "Each box is a group: the degrees of its terms, and how many structures it has."
    canvas.write(ax, MARGIN, MARGIN, title, size=1.25 * size)
    canvas.write(ax, MARGIN, MARGIN + 14, key, size=size, color=canvas.GREY)
    ports: dict[object, tuple[float, float, float]] = {}  # the left, right and height of each box and listed node
    left: float = MARGIN
    for length, column in enumerate(columns):
        right, top = left + max(box.width for box in column), (HEAD + height - MARGIN + GAP - _height(column)) / 2
        canvas.write(ax, (left + right) / 2, HEAD - 10, f"length {length}", size=size, ha="center", weight="bold")
        for box in column:
            _draw_box(ax, box, left, right, top, size)
            ports[box.degrees] = left, right, top + LINE / 2 + 1
            ports |= {node: (left, right, _line(top, line)) for line, node in enumerate(box.members)}
            top += box.height + GAP
        left = right + GUTTER
    degrees = dict(lattice.graph.nodes(data="degrees"))
    edges = lattice.graph.edges if listed else dict.fromkeys((degrees[a], degrees[b]) for a, b in lattice.graph.edges)
    lines = [(ports[a][1:], ports[b][::2]) for a, b in edges]
    ax.add_collection(canvas.matplotlib("collections").LineCollection(lines, colors=canvas.GREY, linewidths=size / 20))


def _draw_box(ax: Axes, box: _Box, left: float, right: float, top: float, size: float) -> None:
    rectangle = canvas.matplotlib("patches").Rectangle
    ax.add_patch(rectangle((left, top), right - left, LINE + 2, color=canvas.SKY, alpha=0.3, linewidth=0))
    ax.add_patch(rectangle((left, top), right - left, box.height, fill=False, color=canvas.BLUE, linewidth=size / 12))
    canvas.write(ax, left + PAD, top + LINE / 2 + 1, box.heading, size=size)
    canvas.write(ax, right - PAD, top + LINE / 2 + 1, f"{box.count:,}", size=size, ha="right", weight="bold")
    for line, node in enumerate(box.members):
        canvas.write(ax, left + PAD, _line(top, line), _name(node), size=size)


def _columns(lattice: Lattice) -> list[list[_Box]]:
    """Return the boxes of each length. They list their structures only if every column then fits."""
    groups = lattice.groups()
    longest = max(map(sum, groups))
    if longest > MAX_LENGTH:
        raise InputError(
            f"A complete lattice can be drawn up to length {MAX_LENGTH}, and this one reaches {longest}. "
            "Lower max_length, or write it to a .graphml file."
        )
    members: dict[Degrees, list[sympy.Expr]] = {degrees: [] for degrees in sorted(groups, reverse=True)}
    if max(Counter(sum(degrees) for _, degrees in lattice.graph.nodes(data="degrees")).values()) <= MAX_LISTED:
        for node, degrees in lattice.graph.nodes(data="degrees"):
            members[degrees].append(node)
    boxes = [_Box(degrees, groups[degrees], nodes) for degrees, nodes in members.items()]
    return [[box for box in boxes if sum(box.degrees) == length] for length in range(longest + 1)]


def _size(columns: list[list[_Box]]) -> tuple[float, float]:
    width = sum(max(box.width for box in column) + GUTTER for column in columns) - GUTTER
    return max(width, 330) + 2 * MARGIN, HEAD + max(map(_height, columns)) - GAP + MARGIN


def _height(column: list[_Box]) -> float:
    return sum(box.height + GAP for box in column)


def _line(top: float, line: int) -> float:
    return top + LINE * (line + 1.5) + 4


def _name(node: sympy.Expr) -> str:
    return canvas.clipped(typeset.structure(node), MAX_TEXT)
