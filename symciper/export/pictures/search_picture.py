"""The picture of a search: how the chosen equation was reached, and what came close.

From the top it has the equation, the map of all structures (see `search_map`), and two tables with one node in each
row. All measures are in points, from the top left.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sympy

from symciper.algebra.pieces import Fork
from symciper.export import typeset
from symciper.export.formats.tables import format_count
from symciper.export.pictures import canvas, search_map
from symciper.export.pictures.search_trace import SearchTrace, describe_change
from symciper.export.settings import EXPORT_SETTINGS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PAGE_WIDTH = 580
MARGIN = 14
TITLE_FONT_SIZE = 10
MAP_LEFT = 62
MAP_HEIGHT = 215
MAP_TO_TABLES = 52  # room for the map's axis
ROW_HEIGHT = 15
LINE_HEIGHT = 10.5  # of the further lines of a wrapped row
MAX_LINES = 4  # in the title, and in a row
DERIVATION_X = 44  # the dots of the derivation
DERIVATION_RIGHT = 292
ALTERNATIVE_X = 316  # the dots of the alternatives beside them
DOT_TO_TEXT = 11


def draw_figure(trace: SearchTrace, figure: Figure) -> Axes:
    """Size and fill a figure, and return the Axes of the map."""
    page = canvas.add_page(figure)
    map_bottom = _draw_title(page, trace) + MAP_HEIGHT
    tables = _NodeTables(page, trace, search_map.build_colour_map(trace))
    derivation_bottom = tables.draw_derivation(map_bottom + MAP_TO_TABLES)
    height = tables.draw_runners_up(derivation_bottom)
    canvas.set_page_size(page, figure, PAGE_WIDTH, height)

    map_width = 1 - (MAP_LEFT + MARGIN) / PAGE_WIDTH
    ax = figure.add_axes((MAP_LEFT / PAGE_WIDTH, 1 - map_bottom / height, map_width, MAP_HEIGHT / height))
    ax.tick_params(labelsize=canvas.SMALL_FONT)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_fontsize(9)
    last_step = len(trace.steps) - 1
    stride = 10 if _is_abridged(len(trace.steps)) else 1
    numbered_steps = [*range(0, last_step, stride), last_step]
    search_map.draw(ax, trace, {step: str(step) for step in numbered_steps})
    return ax


def _draw_title(page: Axes, trace: SearchTrace) -> float:
    """Write the equation and a line of counts, and return the y below them."""
    lines = canvas.wrap_text(_split_title(trace), PAGE_WIDTH - 3 * MARGIN, MAX_LINES, TITLE_FONT_SIZE)
    for index, line in enumerate(lines):
        x = MARGIN if index == 0 else 2 * MARGIN
        canvas.draw_text(page, x, MARGIN + ROW_HEIGHT * index, line, size=TITLE_FONT_SIZE)
    canvas.draw_text(page, MARGIN, MARGIN + ROW_HEIGHT * len(lines), _describe_counts(trace), color=canvas.GREY)
    return MARGIN + ROW_HEIGHT * (len(lines) + 1)


@dataclass(frozen=True)
class _NodeTables:
    """Draws nodes as rows: a dot in the colour of the node's bits, a change of terms, and the bits.

    Each method takes the y at which to start, and returns the y at which to go on.
    """

    page: Axes
    trace: SearchTrace
    colour_map: Any

    def draw_derivation(self, top: float) -> float:
        """Draw the steps along a red line, each with its best alternative beside it."""
        steps = self.trace.steps
        first_y = self._draw_heading(top, MARGIN, DERIVATION_RIGHT, "How it was reached")
        if len(steps) > 1:
            heading = "The best other neighbour, if one was kept"
            self._draw_heading(top, ALTERNATIVE_X - 4, PAGE_WIDTH - MARGIN, heading)
        y = first_y
        for step in _choose_listed_steps(len(steps)):
            if step is None:
                y = self._draw_omission(y)
                continue
            if step == len(steps) - 1:
                self.page.plot([DERIVATION_X] * 2, [first_y, y], color=canvas.RED, linewidth=1.5, zorder=1)
            y = self._draw_step(y, step)
        return y

    def draw_runners_up(self, y: float) -> float:
        nodes = self.trace.find_runners_up(EXPORT_SETTINGS.listed_runners_up)
        if not nodes:
            return y
        right = PAGE_WIDTH - MARGIN
        y = self._draw_heading(y + 10, MARGIN, right, "What came close, as a change to the chosen equation")
        for node in nodes:
            y = self._draw_row(y, DERIVATION_X, right, node, describe_change(self.trace.chosen, node))
        return y

    def _draw_step(self, y: float, step: int) -> float:
        steps = self.trace.steps
        canvas.draw_text(self.page, DERIVATION_X - DOT_TO_TEXT, y, str(step), ha="right", color=canvas.GREY)
        if step == 0:
            return self._draw_row(y, DERIVATION_X, DERIVATION_RIGHT, steps[0], ["start:", *_split_structure(steps[0])])
        previous = steps[step - 1]
        bottom = self._draw_row(y, DERIVATION_X, DERIVATION_RIGHT, steps[step], describe_change(previous, steps[step]))
        alternative = self.trace.find_alternative(step)
        if alternative is None:
            return bottom
        change = describe_change(previous, alternative)
        return max(bottom, self._draw_row(y, ALTERNATIVE_X, PAGE_WIDTH - MARGIN, alternative, change))

    def _draw_omission(self, y: float) -> float:
        """Draw the row that stands for the middle of a long derivation."""
        self.page.plot([DERIVATION_X] * 2, [y - 7, y + 7], ":", color="white", linewidth=2)
        count = len(self.trace.steps) - EXPORT_SETTINGS.first_listed_steps - EXPORT_SETTINGS.last_listed_steps
        text = f"{count} more steps"
        canvas.draw_text(self.page, DERIVATION_X + DOT_TO_TEXT, y, text, color=canvas.GREY, style="italic")
        return y + ROW_HEIGHT

    def _draw_heading(self, y: float, left: float, right: float, text: str) -> float:
        canvas.draw_text(self.page, left, y, text, weight="bold")
        canvas.draw_text(self.page, right, y, "extra bits", ha="right", color=canvas.GREY)
        self.page.plot([left, right], [y + 8] * 2, color=canvas.LIGHT_GREY, linewidth=0.6)
        return y + ROW_HEIGHT + 3

    def _draw_row(self, y: float, left: float, right: float, node: sympy.Expr, pieces: list[str]) -> float:
        """Draw a node's dot at the left, its bits at the right, and between them some wrapped pieces of text."""
        if node == self.trace.chosen:
            self.page.plot(left, y, "*", color=canvas.RED, markersize=13, markeredgecolor="white", markeredgewidth=0.5)
            bits = "chosen"
        else:
            extra_bits = self.trace.compute_extra_bits(node)
            edge = canvas.RED if node in self.trace.steps else "none"
            colour = self.colour_map.to_rgba(extra_bits)
            self.page.plot(left, y, "o", color=colour, markersize=6.5, markeredgecolor=edge)
            bits = typeset.format_extra_bits(extra_bits) if math.isfinite(extra_bits) else "not fitted"
        canvas.draw_text(self.page, right, y, bits, ha="right")

        text_left = left + DOT_TO_TEXT
        text_right = right - canvas.measure_text(bits) - 4
        lines = canvas.wrap_text(pieces, text_right - text_left, MAX_LINES)
        for index, line in enumerate(lines):
            canvas.draw_text(self.page, text_left, y + LINE_HEIGHT * index, line)
        dotted_leader = [text_left + canvas.measure_text(lines[0]) + 5, text_right]
        self.page.plot(dotted_leader, [y + 2.5] * 2, color=canvas.LIGHT_GREY, linewidth=0.7, linestyle=(0, (1, 4)))
        return y + ROW_HEIGHT + LINE_HEIGHT * (len(lines) - 1)


def _is_abridged(step_count: int) -> bool:
    """Tell whether the middle of a derivation is left out. That is not worth a row for one or two steps."""
    return step_count > EXPORT_SETTINGS.first_listed_steps + EXPORT_SETTINGS.last_listed_steps + 2


def _choose_listed_steps(step_count: int) -> list[int | None]:
    """Return the steps that get a row, with one None for those that are left out."""
    if not _is_abridged(step_count):
        return list(range(step_count))
    first = range(EXPORT_SETTINGS.first_listed_steps)
    last = range(step_count - EXPORT_SETTINGS.last_listed_steps, step_count)
    return [*first, None, *last]


def _split_title(trace: SearchTrace) -> list[str]:
    """Return the chosen equation, or else its structure, in the pieces between which a line may break."""
    if trace.model is None:
        return _split_structure(trace.chosen)
    *earlier, last = typeset.format_summands(trace.model, typeset.UNICODE)
    if isinstance(trace.model.equation.tree, Fork):
        earlier = [f"{rule};" for rule in earlier]
    return [f"{typeset.UNICODE.format_name(trace.model.target)} =", *earlier, last]


def _split_structure(node: sympy.Expr) -> list[str]:
    monomials = [typeset.format_monomial(term) for term in typeset.list_monomials(node)]
    if not monomials:
        return ["constant"]
    return [monomials[0], *(f"+ {monomial}" for monomial in monomials[1:])]


def _describe_counts(trace: SearchTrace) -> str:
    graph = trace.lattice.graph
    term_count = len(typeset.list_monomials(trace.chosen))
    fitted_count = sum(state == "fitted" for _, state in graph.nodes(data="state"))
    return (
        f"{format_count(term_count, 'term')}, reached in {format_count(len(trace.steps) - 1, 'step')}. "
        f"The lattice holds {format_count(len(graph), 'structure')}, {fitted_count:,} of them fitted."
    )
