"""The map of a search: a scatter plot of every structure by its length and its bits, with the derivation marked."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from symciper.arrays import Array, Floats
from symciper.export.pictures import canvas
from symciper.export.pictures.canvas import LegendEntry
from symciper.export.pictures.search_trace import SearchTrace, describe_change
from symciper.export.settings import EXPORT_SETTINGS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINEAR_DECADES = 0.7  # the height of the linear part of the scale of bits, in decades of the logarithmic part
_MAX_LABEL_WIDTH = 110  # in points
# Where a label may stand beside its step, in order of preference, in units of about half of the label's size.
_LABEL_DIRECTIONS = ((-1, -1), (1, 1), (0, -1.3), (0, 1.3), (-1.2, 0), (1.2, 0), (1, -1), (-1, 1))


def build_colour_map(trace: SearchTrace) -> Any:
    """Return the ScalarMappable that turns extra bits into colours."""
    extra_bits = np.array([trace.compute_extra_bits(node) for node in trace.lattice.graph])
    linear_bits = EXPORT_SETTINGS.linear_bits
    max_bits = extra_bits[np.isfinite(extra_bits)].max(initial=linear_bits)
    norm = canvas.import_matplotlib("colors").SymLogNorm(linear_bits, linscale=_LINEAR_DECADES, vmin=0, vmax=max_bits)
    return canvas.import_matplotlib("cm").ScalarMappable(norm, "viridis")


def draw_standalone(ax: Axes, trace: SearchTrace) -> None:
    """Draw the map without the tables of `search_picture`. Each step is then labelled by what it changed."""
    labels = {}
    for step, (before, after) in enumerate(itertools.pairwise(trace.steps), start=1):
        labels[step] = canvas.shorten_text(" ".join(describe_change(before, after)), _MAX_LABEL_WIDTH)
    draw(ax, trace, labels)


def draw(ax: Axes, trace: SearchTrace, labels: Mapping[int, str]) -> None:
    """Draw the map. ``labels`` has text for some steps of the derivation, which is shown where there is room."""
    graph = trace.lattice.graph
    colour_map = build_colour_map(trace)
    index_of = {node: index for index, node in enumerate(graph)}
    step_indices = [index_of[node] for node in trace.steps]

    jitter = 0.7 * canvas.compute_jitter(len(graph))
    jitter[step_indices] = 0
    lengths = np.array([sum(degrees) for _, degrees in graph.nodes(data="degrees")])
    points = np.column_stack([lengths + jitter, [trace.compute_extra_bits(node) for node in graph]])
    is_scored = np.isfinite(points[:, 1])
    points[~is_scored, 1] = 1.6 * colour_map.norm.vmax  # in a row above all others
    is_pruned = is_scored & [state == "pruned" for _, state in graph.nodes(data="state")]
    _set_up_axes(ax, points)

    ranking = np.argsort(np.where(is_pruned, np.inf, points[:, 1]), kind="stable")
    joined = {*ranking[: EXPORT_SETTINGS.max_joined_nodes].tolist(), *step_indices}
    segments = []
    for parent, child in graph.edges:
        ends = [index_of[parent], index_of[child]]
        if joined.issuperset(ends):
            segments.append(points[ends])

    edge_entry = _draw_edges(ax, segments, node_count=len(graph))
    node_entries = _draw_nodes(ax, points, is_scored, is_pruned, colour_map)
    derivation = points[step_indices]
    derivation_entries = _draw_derivation(ax, derivation, colour_map)
    canvas.add_legend(ax, [*derivation_entries, edge_entry, *node_entries])
    _label_steps(ax, derivation, labels)


def _set_up_axes(ax: Axes, points: Floats) -> None:
    left, bottom = points.min(axis=0)
    right, top = points.max(axis=0)
    ax.set_yscale("symlog", linthresh=EXPORT_SETTINGS.linear_bits, linscale=_LINEAR_DECADES)
    x_margin = 0.4 + 0.03 * (right - left)
    y_max = 1.35 * max(top, EXPORT_SETTINGS.linear_bits)
    ax.set(xlim=(left - x_margin, right + x_margin), ylim=(1.3 * bottom - 3.5, y_max))

    round_values = [0, 5]
    for exponent in range(1, 12):
        round_values += [10**exponent, 3 * 10**exponent]
    ticks = [value for value in round_values if value <= y_max]
    ax.set_yticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.minorticks_off()
    canvas.use_integer_x_ticks(ax)
    canvas.label_axes(ax, "length (the sum of the terms' degrees)", "bits above the chosen equation")


def _draw_edges(ax: Axes, segments: list[Floats], node_count: int) -> LegendEntry:
    collections = canvas.import_matplotlib("collections")
    lines = collections.LineCollection(segments, colors=canvas.LIGHT_GREY, linewidths=0.35, zorder=1)
    ax.add_collection(lines, autolim=False)
    handle = canvas.import_matplotlib("lines").Line2D([], [], color=canvas.LIGHT_GREY, linewidth=1)
    if node_count <= EXPORT_SETTINGS.max_joined_nodes:
        return handle, "refinement"
    return handle, f"refinements among the best {EXPORT_SETTINGS.max_joined_nodes}"


def _draw_nodes(ax: Axes, points: Floats, is_scored: Array, is_pruned: Array, colour_map: Any) -> list[LegendEntry]:
    """Draw a ring for a pruned structure, a cross for one without a score, and a coloured dot for any other."""
    style: dict[str, Any] = {
        "s": float(np.clip(400 / len(points) ** 0.5, 4, 24)),
        "rasterized": len(points) > canvas.MAX_VECTOR_MARKS,
        "zorder": 2,
    }
    rings = ax.scatter(*points[is_pruned].T, facecolors="none", edgecolors=canvas.GREY, linewidths=0.4, **style)
    crosses = ax.scatter(*points[~is_scored].T, marker="x", color=canvas.GREY, linewidths=0.6, **style)
    x, y = points[is_scored & ~is_pruned].T
    ax.scatter(x, y, c=colour_map.to_rgba(y), linewidths=0, **style)

    entries: list[LegendEntry] = []
    if is_pruned.any():
        entries.append((rings, f"{is_pruned.sum():,} pruned, at their bound"))
    if not is_scored.all():
        entries.append((crosses, f"{(~is_scored).sum():,} not fitted"))
    return entries


def _draw_derivation(ax: Axes, derivation: Floats, colour_map: Any) -> list[LegendEntry]:
    """Draw a red line through the steps, which ends in a star."""
    (line,) = ax.plot(*derivation.T, color=canvas.RED, linewidth=1.5, zorder=3)
    dot_area = 42 if len(derivation) <= 30 else 12
    x, y = derivation[:-1].T
    ax.scatter(x, y, s=dot_area, c=colour_map.to_rgba(y), edgecolors=canvas.RED, linewidths=1, zorder=4)
    (star,) = ax.plot(*derivation[-1], "*", color=canvas.RED, markersize=14, markeredgecolor="white", zorder=5)
    return [(star, "chosen"), (line, "derivation")]


def _label_steps(ax: Axes, derivation: Floats, labels: Mapping[int, str]) -> None:
    """Put each label in the first position beside its step that is inside the Axes and overlaps nothing.

    The last step chooses first. Positions are worked out in points from the bottom left of the Axes.
    """
    make_box = canvas.import_matplotlib("transforms").Bbox
    width, height = canvas.measure_axes(ax)
    to_fractions = ax.transAxes.inverted()
    positions = to_fractions.transform(ax.transData.transform(derivation)) * np.array([width, height])
    occupied = [make_box([position - 3, position + 3]) for position in positions]
    legend_box = ax.get_legend().get_window_extent()  # type: ignore[union-attr]
    legend_bottom = height * to_fractions.transform(legend_box)[0, 1]
    style: dict[str, Any] = {
        "textcoords": "offset points",
        "zorder": 6,
        "size": canvas.SMALL_FONT,
        "ha": "center",
        "va": "center",
        "path_effects": [canvas.import_matplotlib("patheffects").withStroke(linewidth=2.5, foreground="white")],
        **canvas.LITERAL_TEXT,
    }

    for step in sorted(labels, key=lambda step: step < len(derivation) - 1):
        half_size = np.array([canvas.measure_text(labels[step]) / 2 + 2, 5])
        for direction in _LABEL_DIRECTIONS:
            offset = direction * (half_size + 3.1)
            centre = positions[step] + offset
            box = make_box([centre - half_size, centre + half_size])
            is_inside = (box.min > 0).all() and (box.max < [width, legend_bottom]).all()
            if is_inside and not box.count_overlaps(occupied):
                occupied.append(box)
                ax.annotate(labels[step], derivation[step], offset, **style)
                break
