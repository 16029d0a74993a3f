"""The picture of a complete lattice: a column for each length, and in it a box for each same-degree group.

A group is the structures whose terms have the same degrees, and its length is the sum of those degrees. All measures
are in points, from the top left.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import sympy

from symciper.algebra.lattice import Degrees, Lattice
from symciper.errors import InputError
from symciper.export import typeset
from symciper.export.formats.tables import format_count
from symciper.export.pictures import canvas
from symciper.export.settings import EXPORT_SETTINGS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_LENGTH = 10  # of the structures in a lattice that can be drawn

MARGIN = 12
HEADER_HEIGHT = 56
MIN_CONTENT_WIDTH = 330  # for the header's text
LINE_HEIGHT = 12.5
PADDING = 6  # inside a box
BOX_GAP = 8
COLUMN_GAP = 52
MAX_TEXT_WIDTH = 220


@dataclass(frozen=True)
class _GroupBox:
    """The box of a group: its degrees, the number of its structures, and those that are listed in it."""

    degrees: Degrees
    count: int
    members: list[sympy.Expr]

    @property
    def heading(self) -> str:
        return f"({', '.join(map(str, self.degrees))})"

    @property
    def height(self) -> float:
        return LINE_HEIGHT * (1 + len(self.members)) + (PADDING if self.members else 2)

    @property
    def width(self) -> float:
        lines = [f"{self.heading}      {self.count:,}", *map(_format_member, self.members)]
        return 2 * PADDING + max(map(canvas.measure_text, lines))


class _Anchor(NamedTuple):
    """Where edges meet a box or a listed structure: they arrive at the left, and leave at the right."""

    left: float
    right: float
    y: float


def draw_figure(lattice: Lattice, figure: Figure) -> Axes:
    """Size and fill a figure."""
    page = canvas.add_page(figure)
    width, height = _measure_picture(_build_columns(lattice))
    canvas.set_page_size(page, figure, width, height)
    draw(page, lattice)
    return page


def draw(ax: Axes, lattice: Lattice) -> None:
    """Fill some Axes, with text as large as they allow."""
    columns = _build_columns(lattice)
    width, height = _measure_picture(columns)
    axes_width, axes_height = canvas.measure_axes(ax)
    font_size = canvas.SMALL_FONT * min(axes_width / width, axes_height / height)
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_axis_off()

    group_count = sum(len(column) for column in columns)
    title = f"{format_count(len(lattice.graph), 'structure')} in {format_count(group_count, 'group')}"
    subtitle = "Each box is a group: the degrees of its terms, and how many structures it has."
    canvas.draw_text(ax, MARGIN, MARGIN, title, size=1.25 * font_size)
    canvas.draw_text(ax, MARGIN, MARGIN + 14, subtitle, size=font_size, color=canvas.GREY)

    anchors: dict[object, _Anchor] = {}
    left: float = MARGIN
    for length, column in enumerate(columns):
        right = left + max(box.width for box in column)
        top = (HEADER_HEIGHT + height - MARGIN + BOX_GAP - _measure_column_height(column)) / 2  # centred
        heading = f"length {length}"
        canvas.draw_text(
            ax, (left + right) / 2, HEADER_HEIGHT - 10, heading, size=font_size, ha="center", weight="bold"
        )
        for box in column:
            anchors |= _draw_box(ax, box, left=left, right=right, top=top, font_size=font_size)
            top += box.height + BOX_GAP
        left = right + COLUMN_GAP

    segments = []
    for parent, child in _list_edges(lattice, between_structures=bool(columns[0][0].members)):
        start = anchors[parent]
        end = anchors[child]
        segments.append([(start.right, start.y), (end.left, end.y)])
    lines = canvas.import_matplotlib("collections").LineCollection(
        segments, colors=canvas.GREY, linewidths=font_size / 20
    )
    ax.add_collection(lines)


def _list_edges(lattice: Lattice, between_structures: bool) -> list[tuple[object, object]]:
    """Return the edges between structures, or else the distinct edges between their groups' degrees."""
    if between_structures:
        return list(lattice.graph.edges)
    degrees = dict(lattice.graph.nodes(data="degrees"))
    return list(dict.fromkeys((degrees[parent], degrees[child]) for parent, child in lattice.graph.edges))


def _draw_box(
    ax: Axes, box: _GroupBox, left: float, right: float, top: float, font_size: float
) -> dict[object, _Anchor]:
    """Draw a box, and return the anchors of its degrees and of each listed structure."""
    rectangle = canvas.import_matplotlib("patches").Rectangle
    corner = (left, top)
    width = right - left
    ax.add_patch(rectangle(corner, width, LINE_HEIGHT + 2, color=canvas.SKY_BLUE, alpha=0.3, linewidth=0))
    ax.add_patch(rectangle(corner, width, box.height, fill=False, color=canvas.BLUE, linewidth=font_size / 12))

    heading_y = top + LINE_HEIGHT / 2 + 1
    canvas.draw_text(ax, left + PADDING, heading_y, box.heading, size=font_size)
    canvas.draw_text(ax, right - PADDING, heading_y, f"{box.count:,}", size=font_size, ha="right", weight="bold")
    anchors: dict[object, _Anchor] = {box.degrees: _Anchor(left, right, heading_y)}
    for index, node in enumerate(box.members):
        y = top + LINE_HEIGHT * (index + 1.5) + 4
        canvas.draw_text(ax, left + PADDING, y, _format_member(node), size=font_size)
        anchors[node] = _Anchor(left, right, y)
    return anchors


def _build_columns(lattice: Lattice) -> list[list[_GroupBox]]:
    """Return the boxes of each length. They list their structures only if every column then fits."""
    counts = lattice.groups()
    longest = max(map(sum, counts))
    if longest > MAX_LENGTH:
        raise InputError(
            f"A complete lattice can be drawn up to length {MAX_LENGTH}, and this one reaches {longest}. "
            "Lower max_length, or write it to a .graphml file."
        )
    node_degrees = lattice.graph.nodes(data="degrees")
    count_by_length = Counter(sum(degrees) for _, degrees in node_degrees)
    members: dict[Degrees, list[sympy.Expr]] = {degrees: [] for degrees in sorted(counts, reverse=True)}
    if max(count_by_length.values()) <= EXPORT_SETTINGS.max_listed_structures:
        for node, degrees in node_degrees:
            members[degrees].append(node)

    columns: list[list[_GroupBox]] = [[] for _ in range(longest + 1)]
    for degrees, nodes in members.items():
        columns[sum(degrees)].append(_GroupBox(degrees, counts[degrees], nodes))
    return columns


def _measure_picture(columns: list[list[_GroupBox]]) -> tuple[float, float]:
    """Return the width and the height."""
    column_widths = [max(box.width for box in column) for column in columns]
    content_width = sum(width + COLUMN_GAP for width in column_widths) - COLUMN_GAP
    tallest = max(map(_measure_column_height, columns))
    return max(content_width, MIN_CONTENT_WIDTH) + 2 * MARGIN, HEADER_HEIGHT + tallest - BOX_GAP + MARGIN


def _measure_column_height(column: list[_GroupBox]) -> float:
    return sum(box.height + BOX_GAP for box in column)


def _format_member(node: sympy.Expr) -> str:
    return canvas.shorten_text(typeset.format_structure(node), MAX_TEXT_WIDTH)
