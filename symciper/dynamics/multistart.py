"""Fitting the parameters of the user's equations without starting values, by multistart with annealing.

Each attempt draws random parameters and starts with much process noise, under which the trajectory follows the samples
whatever the parameters are. The process noise is then lowered level by level, with Gauss-Newton steps in between, until
the trajectory solves the ODE. This continuation avoids many of the local minima of fitting a simulation directly.

A *threshold* is a parameter that places a step or a kink, such as ``c`` in ``max(t - c, 0)``.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from symciper.arrays import Array, Floats
from symciper.dynamics import gauss_newton
from symciper.dynamics.collocation import Samples, Trajectory
from symciper.dynamics.gauss_newton import StepBounds, StepBoundsRule
from symciper.dynamics.linearized import LinearizedODE
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.time_series import Run
from symciper.dynamics.user_system import UserSystem
from symciper.dynamics.variances import NoiseVariances, WhitenedResiduals
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linear import compute_norms
from symciper.formula.parameters import get_bounds
from symciper.formula.thresholds import list_threshold_candidates, minimize_on_grid, solve_for_thresholds

# Relative variances below this are errors of integration.
VARIANCE_FLOOR = 1e-14


class Multistart:
    """Fits of the user's system from many starting values.

    Attributes
    ----------
    samples
        The samples of all runs.
    low, high, is_free
        The bounds of each parameter, and whether they leave it room to vary.
    scales
        The largest magnitude of each state. An unmeasured state has the largest of all.
    """

    def __init__(self, system: UserSystem) -> None:
        self.system = system
        self.samples = _collect_samples(system)
        parameters = system.parameters.values()
        self.low, self.high = np.array([get_bounds(parameter) for parameter in parameters]).reshape(-1, 2).T
        self.is_free: Array = self.low < self.high
        self._given_starts = np.array(
            [math.nan if parameter.start is None else parameter.start for parameter in parameters]
        )
        magnitudes = np.abs(np.nan_to_num(self.samples.values)).max(axis=0)
        self.scales = np.where(magnitudes > 0, magnitudes, magnitudes.max() or 1.0)
        self._mean_interval = float(np.mean(self.samples.interval_lengths)) or 1.0

        thresholds = set()
        for formula in system.right_hand_sides:
            for position in solve_for_thresholds(formula.shape, kinks=True):
                thresholds.add(formula.parameter_indices[position])
        self._thresholds = sorted(thresholds)

    def generate_fits(self, check_time: Callable[[], None]) -> Iterator[WhitenedResiduals]:
        """Yield each attempt's first, annealed and final fit, so that there is an answer whenever the time is up."""
        random = np.random.default_rng(0)
        last_solution: Floats | None = None
        declared_count = len(self.low) - len(self.system.fitted_initial_states)
        pairs = itertools.combinations(np.flatnonzero(self.is_free)[:declared_count], 2)

        for attempt in range(DYNAMICS_SETTINGS.max_attempts):
            # Rate constants in a chain of compartments can often change places. So every other attempt starts from the
            # last solution with two parameters swapped, and holds those two while it anneals.
            swapped: list[int] = []
            if attempt % 2 == 1 and last_solution is not None:
                swapped = list(next(pairs, ()))
            # Rate constants and amounts mostly keep their signs, so only every fourth attempt lets signs change.
            bound_step = functools.partial(self._bound_step, keep_signs=attempt % 4 != 2, held=swapped)

            with contextlib.suppress(ArithmeticError):
                fit = self._build_first_fit(random, attempt, last_solution, swapped)
                yield fit
                fit = self._scan_thresholds(fit, check_time)
                fit = self._anneal(fit, bound_step, check_time)
                yield fit
                if fit.noise.process.max() <= VARIANCE_FLOOR:
                    fit = gauss_newton.minimize(fit, check_time, self._bound_step, fit_process_noise=False)
                    yield fit
                    if fit.converged:
                        last_solution = fit.ode.parameters

    def _bound_step(self, fit: WhitenedResiduals, *, keep_signs: bool = False, held: Sequence[int] = ()) -> StepBounds:
        """Return how far each parameter may move in one step. The ``held`` parameters may not move at all."""
        parameters = fit.ode.parameters
        radius = DYNAMICS_SETTINGS.max_relative_step * np.abs(parameters)
        if not keep_signs:
            # Three standard errors let a parameter leave zero.
            radius = radius + 3 / (compute_norms(fit.jacobian) + 1e-100)
        radius = np.minimum(radius, 1e3 * np.abs(parameters) + self.scales.max())
        low, high = -radius, radius

        if keep_signs:
            towards_zero = -DYNAMICS_SETTINGS.max_step_towards_zero * parameters
            low = np.where(parameters > 0, towards_zero, low)
            high = np.where(parameters < 0, towards_zero, high)
            # The initial value of a measured state is tied to its samples, and needs no bound.
            for index, (_, state) in self.system.fitted_initial_states.items():
                if self.samples.is_measured_state[state]:
                    low[index] = -np.inf
                    high[index] = np.inf
        low[list(held)] = 0
        high[list(held)] = 0
        return StepBounds(np.maximum(low, self.low - parameters), np.minimum(high, self.high - parameters))

    def _build_first_fit(
        self, random: np.random.Generator, attempt: int, last_solution: Floats | None, swapped: list[int]
    ) -> WhitenedResiduals:
        """Guess the parameters, and join the samples by straight lines. An unmeasured state stays near its start."""
        samples, is_measured = self.samples, self.samples.is_measured_state
        states = _fill_missing_samples(samples)
        guess = self._draw_parameters(random, attempt, states)
        if last_solution is not None and swapped:
            guess = last_solution.copy()
            guess[swapped] = guess[swapped[::-1]]
        guess = self._move_inside_bounds(random, guess)
        if last_solution is None and attempt < DYNAMICS_SETTINGS.attempts_with_given_starts:
            guess = np.where(np.isnan(self._given_starts), guess, self._given_starts)

        initial_states, _ = self.system.compute_initial_states(guess)
        takes_initial_scale = ~is_measured & initial_states.any(axis=0)
        scales = np.where(takes_initial_scale, np.abs(initial_states).max(axis=0), self.scales)
        states = np.where(is_measured, states, (initial_states + 0.01 * scales)[samples.run])
        states[samples.run_starts] = initial_states
        trajectory = Trajectory.interpolate(samples, states)

        inputs = trajectory.inputs.reshape(len(trajectory.inputs), -1)
        for index in self._thresholds:
            candidates = self._list_threshold_candidates(inputs, guess, index)
            if len(candidates) and guess[index] != self._given_starts[index]:
                guess[index] = random.choice(candidates)

        process_fractions = np.where(is_measured, 1, DYNAMICS_SETTINGS.unmeasured_process_fraction)
        noise = NoiseVariances(
            scales=scales,
            mean_interval=self._mean_interval,
            measurement=np.full(len(scales), DYNAMICS_SETTINGS.first_measurement_noise),
            process=DYNAMICS_SETTINGS.first_process_noise * process_fractions,
            profile=np.ones(states.shape),
            floor=VARIANCE_FLOOR,
            allows_process_noise=is_measured,
        )
        return WhitenedResiduals(LinearizedODE(self.system.field, guess, trajectory, scales), noise)

    def _draw_parameters(self, random: np.random.Generator, attempt: int, states: Floats) -> Floats:
        """Draw log-normal parameters around plausible magnitudes. A measured initial state is read from ``states``."""
        samples, count = self.samples, len(self.low)
        # The typical time is the geometric mean of the sampling interval and the duration.
        rate = 1 / math.sqrt((self._mean_interval * samples.t.max()) or 1)
        amount = self.scales.max()
        # A parameter is mostly a rate constant, an amount, a rate constant per amount, or near 1.
        magnitudes = [rate] if attempt == 0 else [rate, rate, amount, rate / amount, 1]
        decades = DYNAMICS_SETTINGS.first_guess_decades + attempt / DYNAMICS_SETTINGS.attempts_per_decade
        decades = min(decades, DYNAMICS_SETTINGS.max_guess_decades)
        guess: Floats = random.choice(magnitudes, count) * 10 ** random.normal(0, decades, count)

        for index, (run, state) in self.system.fitted_initial_states.items():
            if samples.is_observed[samples.run == run, state].any():
                guess[index] = states[samples.run_starts[run], state]
            else:
                guess[index] = self.scales[state] * 10 ** random.normal(0, DYNAMICS_SETTINGS.initial_state_decades)
        return guess

    def _move_inside_bounds(self, random: np.random.Generator, guess: Floats) -> Floats:
        """Replace each value outside its bounds: at random between two bounds, or by its own size from a single one."""
        widths = self.high - self.low
        offsets = np.where(np.isfinite(widths), random.uniform(0.1, 0.9, len(guess)) * widths, np.abs(guess))
        replacements = np.where(np.isfinite(self.low), self.low + offsets, self.high - offsets)
        return np.where((self.low < guess) & (guess < self.high), guess, replacements)

    def _list_threshold_candidates(self, inputs: Floats, parameters: Floats, index: int) -> Floats:
        """Return the values of a threshold, within its bounds, that put its step or kink between two of the points."""
        for formula in self.system.right_hand_sides:
            if index not in formula.parameter_indices:
                continue
            position = formula.parameter_indices.index(index)
            crossings = solve_for_thresholds(formula.shape, kinks=True)
            if position in crossings:
                values = list_threshold_candidates(
                    formula.shape,
                    crossings[position],
                    inputs[formula.input_indices],
                    parameters[formula.parameter_indices],
                )
                return np.asarray(values[(self.low[index] < values) & (values < self.high[index])])
        return np.zeros(0)

    def _scan_thresholds(self, fit: WhitenedResiduals, check_time: Callable[[], None]) -> WhitenedResiduals:
        """Place each threshold that has no given start by a grid search. Its derivative sees only one interval."""
        for index in self._thresholds:
            candidates = self._list_threshold_candidates(fit.ode.inputs, fit.ode.parameters, index)
            if len(candidates) and np.isnan(self._given_starts[index]):
                compute_loss = functools.partial(self._compute_profile_loss, fit, index, check_time)
                best_loss, best_value = minimize_on_grid(compute_loss, candidates)
                if best_loss < compute_loss(fit.ode.parameters[index]):
                    fit = _replace_parameter(fit, index, best_value)
        return fit

    def _compute_profile_loss(
        self, fit: WhitenedResiduals, index: int, check_time: Callable[[], None], value: float
    ) -> float:
        """Return the loss at one value of a threshold, after the other parameters have followed by a linear step."""
        check_time()
        try:
            new_fit = _replace_parameter(fit, index, value)
        except ArithmeticError:
            return math.inf
        other_parameters = np.setdiff1d(np.flatnonzero(self.is_free), self._thresholds)
        design = new_fit.jacobian[:, other_parameters]
        if not np.isfinite(design).all():
            return math.inf
        remaining = new_fit.residuals - design @ solve_scaled(design, new_fit.residuals, gauss_newton.RCOND)
        return float(remaining @ remaining)

    def _anneal(
        self, fit: WhitenedResiduals, bound_step: StepBoundsRule, check_time: Callable[[], None]
    ) -> WhitenedResiduals:
        """Lower the process noise whenever the steps have caught up with it, until it is negligible."""
        steps_at_level = 0
        for _ in range(DYNAMICS_SETTINGS.max_annealing_steps):
            check_time()
            try:
                fit, predicted_gain = gauss_newton.take_step(fit, bound_step)
            except ArithmeticError:
                predicted_gain = 0.0
            steps_at_level += 1
            if steps_at_level < DYNAMICS_SETTINGS.max_steps_per_level and predicted_gain > 1:
                continue

            steps_at_level = 0
            if fit.noise.process.max() > DYNAMICS_SETTINGS.threshold_scan_process_noise:
                fit = self._scan_thresholds(fit, check_time)
            fit, is_finished = self._lower_process_noise(fit)
            if is_finished:
                break
        return fit

    def _lower_process_noise(self, fit: WhitenedResiduals) -> tuple[WhitenedResiduals, bool]:
        """Return the fit at the next level of process noise, and whether that level is the last."""
        noise, is_measured = fit.noise, self.samples.is_measured_state
        # The scale of an unmeasured state moves towards the size that its trajectory has reached.
        reached = np.abs(fit.ode.trajectory.at_samples).max(axis=0)
        scales = np.where(~is_measured & (reached > 0), np.sqrt(reached * noise.scales), noise.scales)

        process = np.maximum(noise.process * DYNAMICS_SETTINGS.annealing_factor, VARIANCE_FLOOR)
        is_negligible = process.max() * len(self.samples.t) ** 2 < noise.measurement[is_measured].min()
        is_last = bool(is_negligible or process.max() <= VARIANCE_FLOOR)
        if is_last:
            process[:] = VARIANCE_FLOOR

        fit = WhitenedResiduals(fit.ode, replace(noise, scales=scales, process=process))
        noise = fit.update_variances(fit_process_noise=False).noise
        # Under much process noise the measurement noise would be estimated as zero, and could not grow back.
        measurement = np.maximum(noise.measurement, process.max() / 100)
        return WhitenedResiduals(fit.ode, replace(noise, measurement=measurement)), is_last


def _collect_samples(system: UserSystem) -> Samples:
    count = len(system.right_hand_sides)
    runs = [run.shift_to_zero() for run in system.runs]
    return Samples(
        t=np.concatenate([run.t for run in runs]),
        run=np.repeat(range(len(runs)), [len(run.t) for run in runs]),
        values=np.hstack([run.values[:count] for run in runs]).T,
        controls=[functools.partial(_interpolate_linearly, Run(run.t, run.values[count:])) for run in runs],
    )


def _interpolate_linearly(controls: Run, times: Floats) -> Floats:
    """Join the samples of controls by straight lines, as a simulation does."""
    return np.array([np.interp(times, controls.t, values) for values in controls.values]).reshape(-1, *times.shape)


def _fill_missing_samples(samples: Samples) -> Floats:
    """Return the states with missing values interpolated linearly. A state is 0 in a run that never measures it."""
    states = np.zeros(samples.values.shape)
    for run in range(len(samples.run_starts)):
        in_run = samples.run == run
        for state in range(samples.values.shape[1]):
            observed = in_run & samples.is_observed[:, state]
            if observed.any():
                values = samples.values[observed, state]
                states[in_run, state] = np.interp(samples.t[in_run], samples.t[observed], values)
    return states


def _replace_parameter(fit: WhitenedResiduals, index: int, value: float) -> WhitenedResiduals:
    """Return the fit with another value of one parameter, on the same trajectory."""
    parameters = fit.ode.parameters.copy()
    parameters[index] = value
    return WhitenedResiduals(LinearizedODE(fit.ode.field, parameters, fit.ode.trajectory, fit.noise.scales), fit.noise)
