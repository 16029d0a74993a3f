"""Setting up the collocation fit of discovered equations.

A second-order system is fitted in first-order form. Its states are the positions and then their rates, which were not
measured. The equations then belong to the last states, and each position's rate is simply another state.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from symciper.algebra.equation import Equation
from symciper.arrays import Floats
from symciper.dynamics.collocation import Samples, Trajectory
from symciper.dynamics.linearized import LinearizedODE
from symciper.dynamics.time_series import Run, Variables
from symciper.dynamics.variances import NoiseVariances, WhitenedResiduals
from symciper.dynamics.vector_field import VectorField
from symciper.fitting.columns import ColumnScaling, build_columns_at
from symciper.fitting.linearization import Linearization

# Residuals below this fraction of a state's change from one sample to the next are errors of integration.
RELATIVE_ERROR_FLOOR = 1e-6


def build_initial_fit(
    segments: Sequence[Run], variables: Variables, equations: Sequence[Equation]
) -> WhitenedResiduals:
    """Start from straight lines through the samples, and put their roughness down to both kinds of noise."""
    samples, states = _collect_samples(segments, variables)
    noise = _guess_noise(samples, states, variables)
    field, parameters = _build_vector_field(equations, variables.order)
    ode = LinearizedODE(field, parameters, Trajectory.interpolate(samples, states), noise.scales)
    return WhitenedResiduals(ode, noise)


def replace_equations(fit: WhitenedResiduals, equations: Sequence[Equation]) -> WhitenedResiduals:
    """Return the fit of other equations, on the same trajectory and with the same noise."""
    field, parameters = _build_vector_field(equations, order=fit.ode.state_count // len(equations))
    return WhitenedResiduals(LinearizedODE(field, parameters, fit.ode.trajectory, fit.noise.scales), fit.noise)


def _build_vector_field(equations: Sequence[Equation], order: int) -> tuple[VectorField, Floats]:
    """Return the vector field of some equations, and all their parameters as one vector."""
    count = len(equations)
    state_count = count * order
    offsets = np.cumsum([0, *(len(equation.parameters) for equation in equations)])

    def linearize(inputs: Floats, parameters: Floats) -> list[Linearization]:
        columns = build_columns_at(inputs, ColumnScaling())
        pairs = zip(equations, np.split(parameters, offsets[1:-1]), strict=True)
        return [Linearization(columns, equation, values) for equation, values in pairs]

    def compute_rates(inputs: Floats, parameters: Floats) -> Floats:
        position_rates = inputs[count:state_count]  # none in a first-order system
        right_hand_sides = [linearization.value for linearization in linearize(inputs, parameters)]
        return np.array([*position_rates, *right_hand_sides])

    def compute_jacobian(inputs: Floats, parameters: Floats) -> Floats:
        jacobian = np.zeros((len(parameters), state_count, inputs.shape[1]))
        for index, linearization in enumerate(linearize(inputs, parameters)):
            jacobian[offsets[index] : offsets[index + 1], state_count - count + index] = (
                linearization.compute_jacobian()
            )
        return jacobian

    all_parameters = np.array([value for equation in equations for value in equation.parameters])
    return VectorField(compute_rates, compute_jacobian), all_parameters


def _collect_samples(segments: Sequence[Run], variables: Variables) -> tuple[Samples, Floats]:
    """Return the samples with each segment as a run of its own, and a guess at all states at the sample times."""
    count = len(variables.states)
    segments = [segment.shift_to_zero() for segment in segments]
    measured = np.hstack([segment.values[:count] for segment in segments]).T
    states = [measured]
    observations = [measured]
    if variables.order == 2:
        # With the first sample subtracted, a constant state has a rate of exactly 0 rather than of round-off.
        changes = [(segment.values[:count].T - segment.values[:count, 0], segment.t) for segment in segments]
        rates = np.vstack([np.gradient(change, t, axis=0) for change, t in changes])
        states.append(rates)
        observations.append(np.full_like(rates, np.nan))
    samples = Samples(
        t=np.concatenate([segment.t for segment in segments]),
        run=np.repeat(range(len(segments)), [len(segment.t) for segment in segments]),
        values=np.hstack(observations),
        controls=[_interpolate_controls(segment, count) for segment in segments],
    )
    return samples, np.hstack(states)


def _guess_noise(samples: Samples, states: Floats, variables: Variables) -> NoiseVariances:
    """Return starting variances, from the second differences of the states."""
    deviations = states.std(axis=0)
    scales = np.where(deviations > 0, deviations, np.abs(states).max(axis=0))
    scales[scales == 0] = 1
    changes = (states[samples.interval_starts + 1] - states[samples.interval_starts]) / scales

    relative_floor = RELATIVE_ERROR_FLOOR
    if variables.controls:
        relative_floor *= 10  # controls are only interpolated between the samples
    integration_variance = relative_floor**2 * max(np.square(changes).mean(), 1e-4)
    round_off_variance = (1e-14 * np.abs(states / scales).max()) ** 2
    floor = max(integration_variance, round_off_variance)

    roughness = np.ones(len(scales))
    if len(changes) > 1:
        # The second difference of white noise has 6 times its variance.
        roughness = np.square(np.diff(changes, axis=0)).mean(axis=0) / 6 + floor
    has_equation = np.arange(len(scales)) >= len(scales) - len(variables.states)
    return NoiseVariances(
        scales=scales,
        mean_interval=float(np.mean(samples.interval_lengths)),
        measurement=roughness,
        process=np.where(has_equation, roughness, floor),
        profile=np.ones(states.shape),
        floor=floor,
        allows_process_noise=has_equation,
    )


def _interpolate_controls(segment: Run, state_count: int) -> Callable[[Floats], Floats]:
    """Return a function from times to a row for each control, which is a quintic interpolating spline."""
    from scipy.interpolate import make_interp_spline

    controls = segment.values[state_count:]
    if not len(controls):
        return functools.partial(np.multiply.outer, np.empty(0))  # gives the shape (0, *times.shape)
    spline: Callable[[Floats], Floats] = make_interp_spline(segment.t, controls, min(5, len(segment.t) - 1), axis=1)
    return spline
