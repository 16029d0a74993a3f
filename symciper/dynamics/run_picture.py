"""The samples of one run, beside the system's solution."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from symciper.arrays import Floats
from symciper.dynamics import splines
from symciper.dynamics.record import Motion, Run
from symciper.dynamics.simulation import Integrator, signals_of
from symciper.export.pictures import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OPENING = 6  # pieces of spline, to whose samples the start is fitted
LEAST_POINTS = 500  # of a curve


def panels(figure: Figure, count: int) -> list[Axes]:
    """Give a figure its size, and Axes one under another."""
    figure.set_size_inches(6.5, 1.2 + 1.4 * count)
    figure.set_layout_engine("constrained")
    return list(figure.subplots(count, sharex=True, squeeze=False)[:, 0])


def draw(axes: Sequence[Axes], motion: Motion, run: Run) -> None:
    """Draw each state on its Axes. After a gap the solution starts anew, as the controls there are unknown."""
    integrator, states = Integrator(motion, rtol=1e-7), motion.variables.states
    if start := next((start for own, start in zip(motion.runs, motion.starts, strict=False) if own is run), None):
        t = np.union1d(np.linspace(run.t[0], run.t[-1], LEAST_POINTS), run.t)
        signals = [functools.partial(np.interp, xp=run.t, fp=own) for own in run.values[len(states) :]]
        solved = [(t, *integrator.solve(np.array(start), t, signals))]
    else:
        solved = [
            _follow(integrator, part) for part in splines.stretches([run], 0, splines.LEAST_RUN, splines.LEAST_RUN)[0]
        ]
    size = float(np.clip(60 / len(run.t) ** 0.5, 1.5, 4.5))
    for index, (ax, state) in enumerate(zip(axes, states, strict=True)):
        values = run.values[index]
        (dots,) = ax.plot(run.t, values, "o", color=canvas.BLUE, markersize=size, markeredgewidth=0, alpha=0.6)
        dots.set_rasterized(len(values) > canvas.MAX_VECTOR)
        for t, solution, _ in solved:
            (line,) = ax.plot(t, solution[:, index], color=canvas.RED, linewidth=1.1)
        # A solution that runs away must not flatten the samples.
        if len(values := values[~np.isnan(values)]) and (room := np.ptp(values)):
            shown = np.concatenate([values, *(solution[:, index] for _, solution, _ in solved)])
            low, high = max(np.nanmin(shown), values.min() - room), min(np.nanmax(shown), values.max() + room)
            ax.set_ylim(low - 0.05 * room, high + 0.05 * room)
        failure = next((failure for _, _, failure in solved if failure and not index), "")
        canvas.label(
            ax, motion.variables.time * (index == len(states) - 1), state, canvas.clipped(failure, canvas.extent(ax)[0])
        )
        ax.locator_params("x", steps=[1, 2, 5, 10])  # years are not cut in halves
        if not index:
            canvas.legend(ax, [(dots, "samples"), (line, "simulation")])


def _follow(integrator: Integrator, part: Run) -> tuple[Floats, Floats, str | None]:
    """Solve over a stretch, from the start that suits its first samples best: a single one is too noisy."""
    from scipy.optimize import least_squares

    variables, count = integrator.variables, len(integrator.variables.states)
    signals = signals_of(
        {n: v for n, v in zip(variables.controls, part.values[count:], strict=True) if n != variables.time} or None,
        variables,
        part.t,
    )
    span, guess = 1.0, np.append(part.values[:count, 0], np.gradient(part.values[:count], part.t, axis=1)[:, 0])
    guess = guess[: len(variables.phase)]
    if len(part.t) >= splines.LEAST_SAMPLES:
        span, _ = splines.resolution([part.from_zero], count)
        spline = splines.fit(part.from_zero, span).spline
        guess = np.concatenate([spline(0.0, derivative)[:count] for derivative in range(variables.order)])
    first, sizes = (
        slice(max(int(OPENING * span), splines.LEAST_SAMPLES)),
        np.where(integrator.sizes > 0, integrator.sizes, 1),
    )
    spreads = np.where(np.ptp(part.values[:count], axis=1) > 0, part.values[:count].std(axis=1), 1)

    def misses(shift: Floats) -> Floats:
        solution = integrator.solve(guess + (shift - 1) * sizes, part.t[first], signals).values
        return np.nan_to_num((solution[:, :count] - part.values[:count, first].T) / spreads, nan=1e3).ravel()

    start = guess + (least_squares(misses, np.ones(len(guess)), diff_step=1e-4, max_nfev=6).x - 1) * sizes
    t = np.linspace(part.t[0], part.t[-1], max(len(part.t), LEAST_POINTS))
    return t, *integrator.solve(start, t, signals)
