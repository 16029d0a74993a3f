"""Fitting an ODE to its samples by Gauss-Newton steps, which move the parameters and the trajectory together.

The steps alternate with updates of the noise variances. A poor fit has much process noise, which decouples the
intervals and lets the trajectory follow the samples. As the process noise falls, the trajectory becomes one solution of
the ODE.

Throughout, ``check_time`` is a function that raises an exception when the time is up.
"""

import contextlib
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symciper.arrays import Floats
from symciper.dynamics.linearized import LinearizedODE
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.variances import DIFFUSE_PRIOR_RATIO, WhitenedResiduals
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linear import compute_norms

RCOND = 1e-10
# The line search accepts a step that raises the loss by less than this.
LOSS_TOLERANCE = 1e-3


class StepBounds(NamedTuple):
    """The least and the greatest change of each parameter in one step."""

    low: Floats
    high: Floats


StepBoundsRule = Callable[[WhitenedResiduals], StepBounds]


def take_step(fit: WhitenedResiduals, bound_step: StepBoundsRule | None = None) -> tuple[WhitenedResiduals, float]:
    """Take one Gauss-Newton step with a backtracking line search, and refine the mesh.

    Return the new fit, and the gain in loss that was predicted for the full step. Raise an ArithmeticError if no
    fraction of the step is an improvement.
    """
    ode, noise = fit.ode, fit.noise
    parameter_change = _solve_parameter_change(fit, bound_step)
    explained = fit.jacobian @ parameter_change
    measurement_noise, forcing = fit.estimate_noise(fit.residuals - explained)
    sample_changes, node_changes = ode.compute_trajectory_change(parameter_change, measurement_noise, forcing)

    relative_moves = np.square(sample_changes / noise.scales) / np.maximum(noise.measurement, noise.process)
    predicted_gain = float(explained @ explained + relative_moves.mean(axis=0).max())
    trajectory_loss = fit.compute_trajectory_loss(ode)

    for fraction in DYNAMICS_SETTINGS.line_search_fractions:
        with contextlib.suppress(ArithmeticError):
            trajectory = ode.trajectory.shift(sample_changes, node_changes, fraction)
            new_ode = LinearizedODE(ode.field, ode.parameters + fraction * parameter_change, trajectory, noise.scales)
            new_fit = WhitenedResiduals(new_ode, noise, fit.diffuse_variance)
            # Either loss may accept the step. The trajectory's loss overrates the defects that the next step will
            # remove, and the linearized loss underrates them.
            if new_fit.loss < fit.loss + LOSS_TOLERANCE or fit.compute_trajectory_loss(new_ode) < trajectory_loss:
                return _refine_mesh(new_fit), predicted_gain
    raise ArithmeticError


def minimize(
    fit: WhitenedResiduals,
    check_time: Callable[[], None],
    bound_step: StepBoundsRule | None = None,
    *,
    fit_process_noise: bool = True,
) -> WhitenedResiduals:
    """Alternate between steps and updates of the variances until neither gains. On failure, return the last fit."""
    with contextlib.suppress(ArithmeticError):
        for iteration in range(DYNAMICS_SETTINGS.max_gauss_newton_steps):
            check_time()
            previous_step_count = fit.ode.step_count
            previous_nats = fit.nats
            fit, predicted_gain = take_step(fit, bound_step)
            if iteration % DYNAMICS_SETTINGS.steps_per_profile_update == 1:
                fit = fit.update_profile()
            updated_once = fit.update_variances(fit_process_noise=fit_process_noise)
            fit = updated_once.update_variances(fit_process_noise=fit_process_noise)
            if (
                iteration > 0
                and predicted_gain < DYNAMICS_SETTINGS.converged_gain
                and abs(previous_nats - fit.nats) < DYNAMICS_SETTINGS.converged_nats
                and fit.ode.step_count == previous_step_count
            ):
                fit.converged = True
                break
    return fit


def minimize_and_test_process_noise(fit: WhitenedResiduals, check_time: Callable[[], None]) -> WhitenedResiduals:
    """Fit with process noise and then without. Keep the process noise only if it is clearly more likely."""
    fit = minimize(fit, check_time)
    nats_to_beat = fit.nats + DYNAMICS_SETTINGS.process_noise_nats + len(fit.noise.process)
    with contextlib.suppress(ArithmeticError):
        deterministic = WhitenedResiduals(fit.ode, fit.noise.remove_process_noise())
        is_hopeful = _predict_nats(deterministic) < nats_to_beat + deterministic.row_count
        if is_hopeful:
            deterministic = minimize(deterministic, check_time, fit_process_noise=False)
            if deterministic.nats < nats_to_beat:
                return deterministic
    return fit


def get_jacobian_resolution(fit: WhitenedResiduals) -> float:
    """Return the relative singular value below which the Jacobian cannot tell parameters apart.

    The prior of an unmeasured state is not infinitely wide, which lends each parameter a small effect of its own.
    """
    if fit.ode.samples.is_measured_state.all():
        return 1e-7
    return 1 / DIFFUSE_PRIOR_RATIO


def _predict_nats(fit: WhitenedResiduals) -> float:
    """Return the nats that are to be expected after one linear step, with all variances rescaled to what it leaves."""
    remaining = fit.residuals - fit.jacobian @ _solve_parameter_change(fit, None)
    variance_factor = max(remaining @ remaining / fit.row_count, 1e-3)
    return float(fit.nats - fit.loss / 2 + fit.row_count / 2 * (1 + math.log(variance_factor)))


def _solve_parameter_change(fit: WhitenedResiduals, bound_step: StepBoundsRule | None) -> Floats:
    """Solve the linear least-squares problem of a step, within its bounds if there are any."""
    from scipy.optimize import lsq_linear

    column_norms = compute_norms(fit.jacobian) + 1e-300
    design = fit.jacobian / column_norms
    if not np.isfinite(design).all():
        raise ArithmeticError
    if bound_step is None:
        return solve_scaled(fit.jacobian, fit.residuals, RCOND)

    change = solve_scaled(fit.jacobian, fit.residuals, get_jacobian_resolution(fit))
    if not len(change):
        return change
    low, high = bound_step(fit)
    if ((low <= change) & (change <= high)).all():
        return change

    scaled_low = low * column_norms
    scaled_high = high * column_norms
    is_free = (scaled_low < scaled_high) & (column_norms > 1e-290)
    change = np.zeros(len(change))
    if is_free.any():
        bounds = (scaled_low[is_free], scaled_high[is_free])
        solution = lsq_linear(design[:, is_free], fit.residuals, bounds, method="bvls")
        change[is_free] = solution.x / column_norms[is_free]
    return np.clip(change, low, high)


def _refine_mesh(fit: WhitenedResiduals) -> WhitenedResiduals:
    """Subdivide the mesh steps whose error of integration would show beside the noise."""
    ode, noise, mesh = fit.ode, fit.noise, fit.ode.mesh
    # An unmeasured state is held to about the noise from which its diffuse prior was derived.
    variances = np.where(ode.samples.is_measured_state, noise.mean_measurement, fit.diffuse_variance / 1e7)
    allowed_errors = DYNAMICS_SETTINGS.mesh_error_fraction * np.sqrt(variances + noise.process)
    allowed_errors = np.maximum(allowed_errors, DYNAMICS_SETTINGS.min_mesh_error_fraction * noise.floor**0.5)
    # The estimate of a step's error is of order 4 in its length, and the true error of order 6.
    part_counts = ode.count_subdivisions(
        DYNAMICS_SETTINGS.mesh_tolerance_factor * allowed_errors ** (2 / 3) * noise.scales
    )

    steps_in_interval = np.bincount(mesh.interval)[mesh.interval]
    part_counts[steps_in_interval >= DYNAMICS_SETTINGS.max_steps_per_interval] = 1
    max_steps = DYNAMICS_SETTINGS.max_extra_mesh_steps + 3 * len(mesh.first_steps)
    if not ode.step_count < part_counts.sum() <= max_steps:
        return fit
    try:
        finer_ode = LinearizedODE(ode.field, ode.parameters, ode.trajectory.subdivide(part_counts), noise.scales)
        return WhitenedResiduals(finer_ode, noise)
    except ArithmeticError:
        return fit
