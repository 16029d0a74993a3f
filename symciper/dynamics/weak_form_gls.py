"""Generalized least squares (GLS) for the weak form.

The scores assume independent residuals of equal variance, but overlapping windows share their noise. The noise also
reaches both sides of an equation, the right-hand side through its partial derivatives. So the covariance of the
residuals depends on the equation, and is computed from an earlier one, the pilot. This is known as feasible GLS.

Noise in the inputs would also bias the coefficients, and false terms would then pay for themselves by undoing the bias.
So the noise that the pilot's residuals reveal is removed from the inputs, and the pilot's partial derivatives account
for the difference. This is the Gauss-Helmert model for errors in variables.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import list_columns
from symciper.arrays import Floats
from symciper.dynamics.linearized import zero_non_finite
from symciper.dynamics.regression import ReflectedOperator, Regression
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.weak_form import NodeValues, WindowBatch
from symciper.fitting.linearization import evaluate

# The least error of a window, as a fraction of the derivative's root mean square.
RELATIVE_ERROR_FLOOR = 1e-5
# The step of the central differences, as a fraction of an input's standard deviation.
RELATIVE_DIFFERENCE_STEP = 1e-6


class _BatchResiduals(NamedTuple):
    """The pilot's residuals in one batch and their covariance, with the pilot linearized about some inputs.

    Attributes
    ----------
    inputs
        The inputs at the nodes, about which the pilot is linearized.
    derivative
        What the terms at those inputs should add up to.
    noise_maps
        By state, the sparse matrix from the noise in its spline's coefficients to the residuals of the windows.
    to_components, from_components
        The matrices from the windows to components whose residuals are uncorrelated, and back.
    variances, residuals
        For each component, the variance that measurement noise and quadrature explain, and the residual.
    quadrature_errors
        The estimated error of the quadrature in each window.
    """

    inputs: Floats
    derivative: Floats
    noise_maps: dict[int, Any]
    to_components: Floats
    from_components: Floats
    variances: Floats
    residuals: Floats
    quadrature_errors: Floats


class _NoisyInput(NamedTuple):
    """An input that comes from a state's spline, and the matrix from that spline's coefficients to the input."""

    column: int
    state: int
    basis: Any


def build_weak_form_regression(batches: Sequence[WindowBatch], state: int, pilot: Equation | None) -> Regression:
    """Return the whitened regression for one state. Without a pilot, only the left-hand side's noise is allowed for."""
    mean_derivatives = np.concatenate([batch.averaging @ batch.values.derivatives[state] for batch in batches])
    min_error = RELATIVE_ERROR_FLOOR * math.sqrt(np.mean(mean_derivatives**2))
    if min_error == 0:
        min_error = 1.0

    analyses = [_analyse_residuals(batch, batch.values.inputs, state, pilot, min_error) for batch in batches]
    if pilot is not None and pilot.terms:
        for _ in range(DYNAMICS_SETTINGS.denoising_rounds):
            process_variance = _estimate_process_variance(analyses)
            for index, batch in enumerate(batches):
                inputs = _denoise_inputs(batch, analyses[index], process_variance, pilot)
                analyses[index] = _analyse_residuals(batch, inputs, state, pilot, min_error)

    whiteners = _build_whiteners(analyses)
    floor_variances = [
        np.square(whitener @ analysis.quadrature_errors) + np.square(min_error * whitener).sum(axis=1)
        for whitener, analysis in zip(whiteners, analyses, strict=True)
    ]
    operator = _build_operator(whiteners, batches)
    return Regression(
        inputs=np.hstack([analysis.inputs for analysis in analyses]),
        operator=operator,
        target=operator @ np.concatenate([analysis.derivative for analysis in analyses]),
        error_floor=math.sqrt(np.mean(np.concatenate(floor_variances))),
        points=np.hstack([np.vstack([batch.values.inputs, batch.values.derivatives[state]]) for batch in batches]),
        independent_rows=len(mean_derivatives),
    )


def _analyse_residuals(
    batch: WindowBatch, inputs: Floats, state: int, pilot: Equation | None, min_error: float
) -> _BatchResiduals:
    """Compute the covariance of the pilot's residuals, and split them into uncorrelated components."""
    from scipy.linalg import cho_solve_banded, eigh
    from scipy.ndimage import uniform_filter1d
    from scipy.sparse import diags

    derivative, noise_maps = _linearize_pilot(batch, inputs, state, pilot)
    quadrature_errors = _estimate_quadrature_errors(batch, state, pilot)
    covariance = np.diag(uniform_filter1d(quadrature_errors**2, 3).clip(0) + min_error**2)
    for source, noise_map in noise_maps.items():
        propagated = noise_map @ cho_solve_banded((batch.cholesky, False), noise_map.T.toarray())
        covariance += batch.noise[source] ** 2 * propagated

    # Process noise is white in time, and of unknown size. The generalized eigenvectors diagonalize both covariances,
    # and give the process noise the same variance in every component.
    process_covariance = (batch.averaging @ diags(1 / batch.weights) @ batch.averaging.T).toarray()
    variances, eigenvectors = eigh(covariance, process_covariance)
    window_residuals = batch.averaging @ (derivative - _evaluate_pilot(pilot, inputs))
    return _BatchResiduals(
        inputs=inputs,
        derivative=derivative,
        noise_maps=noise_maps,
        to_components=eigenvectors.T,
        from_components=process_covariance @ eigenvectors,
        variances=np.maximum(variances, 1e-13 * variances[-1]),
        residuals=eigenvectors.T @ window_residuals,
        quadrature_errors=quadrature_errors,
    )


def _linearize_pilot(
    batch: WindowBatch, inputs: Floats, state: int, pilot: Equation | None
) -> tuple[Floats, dict[int, Any]]:
    """Return the ``derivative`` and the ``noise_maps`` of `_BatchResiduals`."""
    from scipy.sparse import diags

    derivative = batch.values.derivatives[state]
    node_maps = {state: batch.bases[-1]}
    for column, source, basis in _list_noisy_inputs(batch):
        if pilot is not None and column in list_columns(pilot.terms):
            slope = _differentiate(pilot, inputs, column)
            derivative = derivative - slope * (batch.values.inputs[column] - inputs[column])
            node_maps[source] = node_maps.get(source, 0) - diags(slope) @ basis
    return derivative, {source: batch.averaging @ node_map for source, node_map in node_maps.items()}


def _estimate_quadrature_errors(batch: WindowBatch, state: int, pilot: Equation | None) -> Floats:
    """Return how much each window's residual changes if splines of a higher degree are used, with a safety factor."""

    def compute_residuals(values: NodeValues) -> Any:
        return batch.averaging @ (values.derivatives[state] - _evaluate_pilot(pilot, values.inputs))

    differences = compute_residuals(batch.values) - compute_residuals(batch.reference_values)
    return DYNAMICS_SETTINGS.quadrature_safety_factor * zero_non_finite(differences)


def _estimate_process_variance(analyses: Sequence[_BatchResiduals]) -> float:
    """Return the variance of what the equation leaves out, by maximum likelihood on a logarithmic grid."""
    variances = np.concatenate([analysis.variances for analysis in analyses])
    residuals = np.concatenate([analysis.residuals for analysis in analyses])
    candidates = np.append(0, np.mean(residuals**2) * np.logspace(-10, 0, 41))
    totals = variances + candidates[:, None]
    deviances = (np.log(totals) + residuals**2 / totals).sum(axis=1)
    return float(candidates[np.argmin(deviances)])


def _denoise_inputs(batch: WindowBatch, analysis: _BatchResiduals, process_variance: float, pilot: Equation) -> Floats:
    """Return the inputs minus their expected noise, given the residuals. No node leaves the pilot's domain."""
    from scipy.linalg import cho_solve_banded

    multipliers = analysis.to_components.T @ (analysis.residuals / (analysis.variances + process_variance))
    inputs = batch.values.inputs.copy()
    for column, source, basis in _list_noisy_inputs(batch):
        if source in analysis.noise_maps:
            coefficient_noise = cho_solve_banded((batch.cholesky, False), analysis.noise_maps[source].T @ multipliers)
            inputs[column] -= batch.noise[source] ** 2 * (basis @ coefficient_noise)
    return np.where(np.isfinite(_evaluate_pilot(pilot, inputs)), inputs, batch.values.inputs)


def _list_noisy_inputs(batch: WindowBatch) -> list[_NoisyInput]:
    """Return the states and, in a second-order system, their rates. Controls are taken to be exact."""
    state_count = len(batch.noise)
    noisy_inputs = []
    for derivative, basis in enumerate(batch.bases[:-1]):
        for state in range(state_count):
            noisy_inputs.append(_NoisyInput(derivative * state_count + state, state, basis))
    return noisy_inputs


def _build_whiteners(analyses: Sequence[_BatchResiduals]) -> list[Floats]:
    """Return for each batch the matrix from its windows to uncorrelated rows of equal variance.

    That variance is the median of the windows' own, so that the rows stay in the units of the derivative.
    """
    process_variance = _estimate_process_variance(analyses)
    window_variances = [
        np.square(analysis.from_components) @ (analysis.variances + process_variance) for analysis in analyses
    ]
    typical_variance = np.median(np.concatenate(window_variances))
    return [
        analysis.to_components * np.sqrt(typical_variance / (analysis.variances + process_variance))[:, None]
        for analysis in analyses
    ]


def _build_operator(whiteners: Sequence[Floats], batches: Sequence[WindowBatch]) -> Any:
    """Return the operator that averages and then whitens. As one matrix, it would be dense over all the nodes."""
    from scipy.sparse import block_diag

    averaging = block_diag([batch.averaging for batch in batches], "csr")
    averaging_transposed = averaging.T
    boundaries = np.cumsum([len(whitener) for whitener in whiteners])[:-1]

    def apply(nodes: Floats) -> Any:
        blocks = np.split(averaging @ nodes, boundaries)
        return np.concatenate([whitener @ block for whitener, block in zip(whiteners, blocks, strict=True)])

    def apply_transposed(rows: Floats) -> Any:
        blocks = np.split(rows, boundaries)
        windows = np.concatenate([whitener.T @ block for whitener, block in zip(whiteners, blocks, strict=True)])
        return averaging_transposed @ windows

    return ReflectedOperator(averaging.shape, apply, apply_transposed, normalize=False).to_scipy()


def _evaluate_pilot(pilot: Equation | None, inputs: Floats) -> Floats:
    if pilot is None:
        return np.zeros(inputs.shape[1])
    return evaluate(pilot, inputs).value


def _differentiate(equation: Equation, inputs: Floats, column: int) -> Floats:
    """Return an equation's partial derivative by one input, from central differences."""
    step = np.zeros((len(inputs), 1))
    step[column] = (RELATIVE_DIFFERENCE_STEP * inputs[column].std()) or 1.0
    difference = evaluate(equation, inputs + step).value - evaluate(equation, inputs - step).value
    return zero_non_finite(difference / (2 * step[column]))
