"""The regression for one equation near a fitted trajectory.

Near the trajectory, a new term changes the whitened mismatches linearly, so the search for an equation is again an
ordinary regression. Unlike the weak form, this regression needs no smoothing between the samples, and the samples of
every state inform it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symciper.algebra.equation import Equation
from symciper.arrays import Array, Floats
from symciper.dynamics.collocation import Trajectory
from symciper.dynamics.linearized import LinearizedODE
from symciper.dynamics.regression import ReflectedOperator, Regression
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.variances import WhitenedResiduals
from symciper.fitting.screen import compute_orthonormal_basis


def build_trajectory_regression(fit: WhitenedResiduals, equations: Sequence[Equation], state: int) -> Regression:
    """Return the regression for the equation of one state.

    The other equations' parameters are free to adjust, so their columns of the Jacobian are projected out.
    """
    ode = fit.ode
    rate_index = ode.state_count - len(equations) + state

    # The process noise of the other equations would hide this equation's last digits, so it is taken as known.
    _, forcing = fit.estimate_noise(fit.residuals)
    has_known_forcing = fit.noise.has_process_noise & (np.arange(ode.state_count) != rate_index)
    known_mismatches = ode.propagate_forcing(forcing * has_known_forcing)
    residuals = fit.residuals - fit.whitener.apply(known_mismatches)[:, 0]
    remaining_share = 1.0
    if has_known_forcing.any():
        remaining_share = min(float(residuals @ residuals) / fit.loss, 1)
    row_count = max(round(remaining_share * fit.row_count), len(ode.mesh.first_steps))

    state_of_parameter = np.repeat(range(len(equations)), [len(equation.parameters) for equation in equations])
    nuisance_basis = compute_orthonormal_basis(fit.jacobian[:, state_of_parameter != state].T)
    independent_rows = row_count
    if not has_known_forcing.any():
        independent_rows -= nuisance_basis.shape[1]

    def project_out(rows: Floats) -> Any:
        return rows - nuisance_basis @ (nuisance_basis.T @ rows)

    integration = _build_integration_matrix(ode, rate_index)
    integration_transposed = integration.T.tocsr()
    reflected = ReflectedOperator(
        integration.shape,
        forward=lambda nodes: project_out(fit.whitener.apply(integration @ nodes)),
        transposed=lambda rows: integration_transposed @ fit.whitener.apply_transposed(project_out(rows)),
        normalize=True,
    )
    operator = reflected.to_scipy()

    rates = ode.rates[..., rate_index]
    derivative = rates + forcing[..., rate_index]
    noise_share = min(fit.estimate_measurement_share(), remaining_share)
    return Regression(
        inputs=ode.inputs,
        operator=operator,
        target=operator @ rates.ravel() + reflected.reflect(project_out(residuals[:, None]))[:, 0],
        error_floor=reflected.scale * _compute_relative_floor(fit, has_known_forcing, row_count),
        points=np.vstack([ode.inputs, derivative.ravel()])[:, _choose_proposal_nodes(ode.trajectory)],
        independent_rows=independent_rows,
        noise_loss=reflected.scale**2 * (noise_share * fit.loss + DYNAMICS_SETTINGS.pattern_margin),
    )


def _build_integration_matrix(ode: LinearizedODE, rate_index: int) -> Any:
    """Return the sparse matrix from a change of one rate at the nodes to the change of all states at interval ends."""
    from scipy.sparse import csr_array

    count = ode.state_count
    entries = ode.forcing_responses.reshape(-1, count, 3, count)[..., rate_index]  # by (step, state, node)
    steps, states, nodes = np.indices(entries.shape).reshape(3, -1)
    rows = ode.mesh.interval[steps] * count + states
    columns = 3 * steps + nodes
    return csr_array((entries.ravel(), (rows, columns)))


def _compute_relative_floor(fit: WhitenedResiduals, has_known_forcing: Array, row_count: int) -> float:
    """Return the size, relative to the present residuals, below which residuals are no evidence for a term.

    The size is the geometric mean, over the rows, of the standard deviation at the variance floor over the present one.
    """
    noise = fit.noise
    floors = np.full(fit.ode.state_count, noise.floor)
    least_noise = replace(
        noise,
        measurement=floors,
        process=np.where(has_known_forcing, noise.process, floors),
        profile=np.ones_like(noise.profile),
    )
    noiseless = WhitenedResiduals(fit.ode, least_noise, fit.diffuse_variance)
    ratio = math.exp((noiseless.whitener.log_determinant - fit.whitener.log_determinant) / row_count)
    return min(max(ratio, DYNAMICS_SETTINGS.linearization_floor), 1)


def _choose_proposal_nodes(trajectory: Trajectory) -> Array:
    """Return the indices of middle nodes that are evenly spaced in arc length.

    If they were evenly spaced in time, most would lie where the trajectory has come to rest.
    """
    inputs = trajectory.inputs  # by (input, step, point); the first point is a step's start, and the last its end
    ranges = np.ptp(inputs, axis=(1, 2))[:, None] + 1e-300
    moves = (inputs[..., -1] - inputs[..., 0]) / ranges
    step_count = moves.shape[1]
    # Every step has a small length, so that a trajectory at rest gets some points too.
    arc_lengths = np.cumsum(np.linalg.norm(moves, axis=0) + 0.5 / step_count)
    point_count = min(step_count, DYNAMICS_SETTINGS.max_proposal_points)
    steps = np.searchsorted(arc_lengths, np.linspace(0, arc_lengths[-1], point_count, endpoint=False))
    return np.asarray(3 * steps + 1)  # the second of each step's three nodes
