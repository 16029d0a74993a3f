"""The plot of one run, which shows each state's samples beside a simulation of the system."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from symciper.arrays import Floats
from symciper.dynamics import splines
from symciper.dynamics.fitted_system import FittedSystem
from symciper.dynamics.segments import MIN_TRAJECTORY_SAMPLES, split_into_segments
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.simulation import ControlFunction, Integrator, Solution, read_controls
from symciper.dynamics.time_series import Run, Variables
from symciper.export.pictures import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MIN_CURVE_POINTS = 500


def create_panels(figure: Figure, count: int) -> list[Axes]:
    """Size a figure for some Axes, one under another, and create them."""
    figure.set_size_inches(6.5, 1.2 + 1.4 * count)
    figure.set_layout_engine("constrained")
    return list(figure.subplots(count, sharex=True, squeeze=False)[:, 0])


def draw_run(axes: Sequence[Axes], system: FittedSystem, run: Run) -> None:
    """Draw each state on its own Axes. If a simulation fails, the first Axes say why."""
    states = system.variables.states
    solutions = _simulate_run(system, run)
    failures = [solution.failure for solution in solutions if solution.failure]
    marker_size = float(np.clip(60 / len(run.t) ** 0.5, 1.5, 4.5))

    for index, (ax, state) in enumerate(zip(axes, states, strict=True)):
        measured = run.values[index]
        (dots,) = ax.plot(run.t, measured, "o", color=canvas.BLUE, markersize=marker_size, markeredgewidth=0, alpha=0.6)
        dots.set_rasterized(len(measured) > canvas.MAX_VECTOR_MARKS)
        for solution in solutions:
            (line,) = ax.plot(solution.t, solution.values[:, index], color=canvas.RED, linewidth=1.1)
        _limit_vertical_range(ax, measured, [solution.values[:, index] for solution in solutions])

        time_label = system.variables.time if index == len(states) - 1 else ""
        caption = failures[0] if failures and index == 0 else ""
        width, _ = canvas.measure_axes(ax)
        canvas.label_axes(ax, time_label, state, canvas.shorten_text(caption, width))
        ax.locator_params("x", steps=[1, 2, 5, 10])  # no ticks at half years
        if index == 0:
            canvas.add_legend(ax, [(dots, "samples"), (line, "simulation")])


def _limit_vertical_range(ax: Axes, measured: Floats, curves: Sequence[Floats]) -> None:
    """Show at most three times the range of the samples, so that a diverging simulation does not flatten them."""
    measured = measured[~np.isnan(measured)]
    if not len(measured) or np.ptp(measured) == 0:
        return
    sample_range = np.ptp(measured)
    drawn = np.concatenate([measured, *curves])
    low = max(np.nanmin(drawn), measured.min() - sample_range)
    high = min(np.nanmax(drawn), measured.max() + sample_range)
    ax.set_ylim(low - 0.05 * sample_range, high + 0.05 * sample_range)


def _simulate_run(system: FittedSystem, run: Run) -> list[Solution]:
    """Simulate a run from its fitted initial state, if the system has one.

    Otherwise simulate each segment from its own start, because the controls are unknown within a gap.
    """
    integrator = Integrator(system, rtol=1e-7)
    for fitted_run, initial_state in zip(system.runs, system.initial_states, strict=False):
        if fitted_run is run:
            t = np.union1d(np.linspace(run.t[0], run.t[-1], MIN_CURVE_POINTS), run.t)
            control_rows = run.values[len(system.variables.states) :]
            controls = [functools.partial(np.interp, xp=run.t, fp=row) for row in control_rows]
            return [integrator.solve(np.array(initial_state), t, controls)]

    segments, _ = split_into_segments(
        [run], control_count=0, min_length=MIN_TRAJECTORY_SAMPLES, min_total=MIN_TRAJECTORY_SAMPLES
    )
    return [_simulate_segment(integrator, segment) for segment in segments]


def _simulate_segment(integrator: Integrator, segment: Run) -> Solution:
    variables = integrator.variables
    control_rows = segment.values[len(variables.states) :]
    given = {name: row for name, row in zip(variables.controls, control_rows, strict=True) if name != variables.time}
    controls = read_controls(given or None, variables, segment.t)
    initial_state = _fit_initial_state(integrator, segment, controls)
    t = np.linspace(segment.t[0], segment.t[-1], max(len(segment.t), MIN_CURVE_POINTS))
    return integrator.solve(initial_state, t, controls)


def _fit_initial_state(integrator: Integrator, segment: Run, controls: Sequence[ControlFunction]) -> Floats:
    """Fit the initial state to the first few samples by single shooting. The first sample alone is too noisy."""
    from scipy.optimize import least_squares

    count = len(integrator.variables.states)
    guess, span = _guess_initial_state(segment, integrator.variables)
    sample_count = max(int(DYNAMICS_SETTINGS.plot_start_pieces * span), splines.MIN_SPLINE_SAMPLES)
    beginning = segment.select(slice(sample_count))
    scales = np.where(integrator.scales > 0, integrator.scales, 1)
    measured = segment.values[:count]
    deviations = np.where(np.ptp(measured, axis=1) > 0, measured.std(axis=1), 1)

    def to_state(unknowns: Floats) -> Floats:
        # The unknowns start at 1 and not at 0, because the solver's finite differences are relative to them.
        return np.asarray(guess + (unknowns - 1) * scales)

    def compute_residuals(unknowns: Floats) -> Floats:
        simulated = integrator.solve(to_state(unknowns), beginning.t, controls).values
        return np.nan_to_num((simulated[:, :count] - beginning.values[:count].T) / deviations, nan=1e3).ravel()

    result = least_squares(
        compute_residuals, np.ones(len(guess)), diff_step=1e-4, max_nfev=DYNAMICS_SETTINGS.plot_start_evaluations
    )
    return to_state(result.x)


def _guess_initial_state(segment: Run, variables: Variables) -> tuple[Floats, float]:
    """Return the initial state of a smoothing spline, and the spline's span. A short segment is taken as it is."""
    count = len(variables.states)
    if len(segment.t) < splines.MIN_SPLINE_SAMPLES:
        states = segment.values[:count]
        rates = np.gradient(states, segment.t, axis=1)
        return np.append(states[:, 0], rates[:, 0])[: len(variables.first_order_states)], 1.0

    segment = segment.shift_to_zero()
    span = splines.choose_smoothing([segment], count).span
    spline = splines.fit_spline(segment, span).spline
    return np.concatenate([spline(0.0, derivative)[:count] for derivative in range(variables.order)]), span
