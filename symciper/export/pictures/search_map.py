"""Every structure that a search met, placed by length and bits, with the derivation marked."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from symciper.arrays import Floats
from symciper.export.pictures import canvas
from symciper.export.pictures.trail import Trail, change

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_JOINED = 250  # edges among more nodes than this only make a fog
LINEAR_BITS = 10  # the scale is linear where structures compete, and logarithmic beyond


def palette(trail: Trail) -> Any:
    """Return the map from extra bits to colours."""
    extra = np.array(list(map(trail.extra, trail.lattice.graph)))
    most = extra[np.isfinite(extra)].max(initial=LINEAR_BITS)
    norm = canvas.matplotlib("colors").SymLogNorm(LINEAR_BITS, linscale=0.7, vmin=0, vmax=most)
    return canvas.matplotlib("cm").ScalarMappable(norm, "viridis")


def alone(ax: Axes, trail: Trail) -> None:
    """Draw the map with no table beside it: the steps are labelled by what they changed."""
    changes = itertools.starmap(change, itertools.pairwise(trail.steps))
    draw(ax, trail, {step: canvas.clipped(" ".join(pieces), 110) for step, pieces in enumerate(changes, 1)})


def draw(ax: Axes, trail: Trail, labels: Mapping[int, str]) -> None:
    """Draw the map. Some steps have labels, and those that find room are shown."""
    graph, colours = trail.lattice.graph, palette(trail)
    index = {node: number for number, node in enumerate(graph)}
    steps = [index[node] for node in trail.steps]
    nudges = 0.7 * canvas.nudges(len(graph))
    nudges[steps] = 0
    lengths = np.array([sum(degrees) for _, degrees in graph.nodes(data="degrees")])
    points = np.column_stack([lengths + nudges, list(map(trail.extra, graph))])
    scored = np.isfinite(points[:, 1])
    points[~scored, 1] = 1.6 * colours.norm.vmax
    pruned = scored & [state == "pruned" for _, state in graph.nodes(data="state")]
    _frame(ax, points)

    best = np.argsort(np.where(pruned, np.inf, points[:, 1]), kind="stable")[:MAX_JOINED]
    joined = {*best.tolist(), *steps}
    edges = [points[[index[a], index[b]]] for a, b in graph.edges if index[a] in joined and index[b] in joined]
    web = canvas.matplotlib("collections").LineCollection(edges, colors=canvas.FAINT, linewidths=0.35, zorder=1)
    ax.add_collection(web, autolim=False)
    many = len(graph) > canvas.MAX_VECTOR
    dots: dict[str, Any] = {"s": float(np.clip(400 / len(graph) ** 0.5, 4, 24)), "rasterized": many, "zorder": 2}
    bounds = ax.scatter(*points[pruned].T, facecolors="none", edgecolors=canvas.GREY, linewidths=0.4, **dots)
    refused = ax.scatter(*points[~scored].T, marker="x", color=canvas.GREY, linewidths=0.6, **dots)
    plain = points[scored & ~pruned]
    ax.scatter(plain[:, 0], plain[:, 1], c=colours.to_rgba(plain[:, 1]), linewidths=0, **dots)

    way = points[steps]
    (line,) = ax.plot(*way.T, color=canvas.RED, linewidth=1.5, zorder=3)
    ring = 42 if len(way) <= 30 else 12
    x, y = way[:-1].T
    ax.scatter(x, y, s=ring, c=colours.to_rgba(y), edgecolors=canvas.RED, linewidths=1, zorder=4)
    (star,) = ax.plot(*way[-1], "*", color=canvas.RED, markersize=14, markeredgecolor="white", zorder=5)
    key = canvas.matplotlib("lines").Line2D([], [], color=canvas.FAINT, linewidth=1)
    entries = [
        (star, "chosen"),
        (line, "derivation"),
        (key, "refinement" if len(graph) <= MAX_JOINED else f"refinements among the best {MAX_JOINED}"),
        *[(bounds, f"{pruned.sum():,} pruned, at their bound")] * int(pruned.any()),
        *[(refused, f"{(~scored).sum():,} not fitted")] * int(not scored.all()),
    ]
    canvas.legend(ax, entries)
    _label_steps(ax, way, labels)


def _frame(ax: Axes, points: Floats) -> None:
    ticker, (left, low), (right, high) = canvas.matplotlib("ticker"), points.min(axis=0), points.max(axis=0)
    ax.set_yscale("symlog", linthresh=LINEAR_BITS, linscale=0.7)
    margin, high = 0.4 + 0.03 * (right - left), 1.35 * max(high, LINEAR_BITS)
    ax.set(xlim=(left - margin, right + margin), ylim=(1.3 * low - 3.5, high))
    marks = [0, 5, *(first * 10**power for power in range(1, 12) for first in (1, 3))]
    ticks = [mark for mark in marks if mark <= high]
    ax.set_yticks(ticks, [f"{mark:,}" for mark in ticks])
    ax.minorticks_off()
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    canvas.label(ax, "length (the sum of the terms' degrees)", "bits above the chosen equation")


def _label_steps(ax: Axes, way: Floats, labels: Mapping[int, str]) -> None:
    """Put each label in the first place beside its step that is inside the Axes and clear of the others."""
    box, size = canvas.matplotlib("transforms").Bbox, np.array(canvas.extent(ax))
    spots = ax.transAxes.inverted().transform(ax.transData.transform(way)) * size
    taken = [box([spot - 3, spot + 3]) for spot in spots]
    ceiling = size[1] * ax.transAxes.inverted().transform(ax.get_legend().get_window_extent())[0, 1]  # type: ignore[union-attr]
    glow = [canvas.matplotlib("patheffects").withStroke(linewidth=2.5, foreground="white")]
    for step in sorted(labels, key=lambda step: step < len(way) - 1):
        half = np.array([canvas.width_of(labels[step]) / 2 + 2, 5])
        for side in ((-1, -1), (1, 1), (0, -1.3), (0, 1.3), (-1.2, 0), (1.2, 0), (1, -1), (-1, 1)):
            offset = side * (half + 3.1)
            room = box([spots[step] + offset - half, spots[step] + offset + half])
            if (room.min > 0).all() and (room.max < [size[0], ceiling]).all() and not room.count_overlaps(taken):
                taken.append(room)
                style: dict[str, Any] = {"size": canvas.SMALL, "ha": "center", "va": "center", "path_effects": glow}
                ax.annotate(
                    labels[step], way[step], offset, textcoords="offset points", zorder=6, **style, **canvas.LITERAL
                )
                break
