"""Plots that judge an equation: its fit, its residuals, and its place on the front."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from symciper.arrays import Floats
from symciper.export import typeset
from symciper.export.pictures import canvas, effects, groups
from symciper.export.pictures.scene import Scene
from symciper.results.outcome import SearchOutcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ANNOTATED = 9


def fit(ax: Axes, scene: Scene) -> None:
    if (index := only_variable(scene)) is not None:
        effects.draw(ax, scene, index)
        return
    if grouped := groups.groups_of(scene):
        groups.draw(ax, scene, grouped)
        return
    measured, predicted, target = scene.rows.target, scene.predicted, scene.finding.target
    dots = scene.scatter(ax, predicted, measured, scene.rows.sigma)
    both = np.concatenate([measured, predicted])
    ends = [np.nanmin(predicted if scene.binned else both), np.nanmax(predicted if scene.binned else both)]
    (line,) = ax.plot(ends, ends, color=canvas.RED, linewidth=1.2, zorder=1)
    ax.set(xscale=scene.scale(both), yscale=scene.scale(both))
    canvas.label(ax, f"predicted {target}", f"measured {target}", scene.caption)
    marks = scene.mark(ax, lambda some: (some.predicted, some.rows.target))
    canvas.legend(ax, [(dots, "rows"), (line, "perfect agreement"), *marks])


def residuals(ax: Axes, scene: Scene) -> None:
    grouped = scene.finding.statistics.parameters and groups.groups_of(scene)
    index = grouped.column if grouped else only_variable(scene)

    def place(some: Scene) -> tuple[Floats, Floats]:
        return some.predicted if index is None else some.rows.inputs[index], _errors(some)[0]

    x, errors = place(scene)
    if index is None:
        ax.set_xscale(scene.scale(x))
    else:
        scene.across(ax, index)
    scene.scatter(ax, x, errors)
    ax.axhline(0, color=canvas.RED, linewidth=1.2, zorder=1)
    reach = np.abs(ax.get_ylim() if scene.binned else errors[np.isfinite(errors)]).max(initial=0)
    ax.set(ylim=(-1.08 * reach or -1, 1.08 * reach or 1))
    across = f"predicted {scene.finding.target}" if index is None else scene.columns[index].name
    canvas.label(ax, across, _errors(scene)[1], scene.caption)
    if marks := scene.mark(ax, place):
        canvas.legend(ax, marks)


@np.errstate(all="ignore")
def _errors(scene: Scene) -> tuple[Floats, str]:
    """Return the residuals on a scale where they should all be alike, and its name."""
    errors, statistics = scene.rows.target - scene.predicted, scene.finding.statistics
    if scene.rows.sigma is not None:
        return errors / scene.rows.sigma, "residual, in error bars"
    if scene.relative:
        return 100 * errors / np.abs(scene.predicted), "residual, % of the prediction"
    if np.ndim(deviations := statistics.noise.deviation(statistics.sigma, scene.predicted)):
        return errors / deviations, "residual, standardised"
    return errors, "measured − predicted"


def front(ax: Axes, found: SearchOutcome) -> None:
    sizes, errors = [model.size for model in found.front], [model.statistics.rmse for model in found.front]
    few, best = len(sizes) <= MAX_ANNOTATED, found.best
    (line,) = ax.plot(sizes, errors, "o-", color=canvas.BLUE, linewidth=1, markersize=5 if len(sizes) < 30 else 2.5)
    (star,) = ax.plot(best.size, best.statistics.rmse, "*", color=canvas.RED, markersize=15, markeredgecolor="white")
    if 0 < 30 * min(errors) < max(errors):
        ax.set_yscale("log")
    else:
        ax.set_ylim(0, 1.05 * max(errors) or 1)
    span = max(sizes) - min(sizes)
    ax.set_xlim(min(sizes) - 0.2 - 0.03 * span, max(sizes) + 0.2 + (0.15 if few else 0.03) * span)
    ax.xaxis.set_major_locator(
        canvas.matplotlib("ticker").MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    )
    others = [model for model in found.front if few and model is not best]
    for model in others:
        extra, place = typeset.signed(model.bits - best.bits), (model.size, model.statistics.rmse)
        ax.annotate(extra, place, (2, 5), textcoords="offset points", size=7, color=canvas.GREY, **canvas.LITERAL)
    canvas.label(ax, "terms", f"RMSE of {best.target}", "numbers are bits above the chosen equation" * bool(others))
    canvas.legend(ax, [(line, "best of its size"), (star, "chosen")])


def only_variable(scene: Scene) -> int | None:
    """Return the one numeric column that the equation uses, or that a constant was offered."""
    indices = scene.used or range(len(scene.columns))
    return indices[0] if len(indices) == 1 and not scene.columns[indices[0]].levels else None
