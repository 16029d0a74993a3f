"""The likelihood of the samples under measurement noise and process noise, and estimates of both variances.

An interval's *mismatch* is its last sample less the state to which the ODE carries its first sample. Its *transition*
is the derivative of that state by the first sample. `linearized` derives both. The *multipliers* are the inverse
covariance of the mismatches times their values. In `einsum`, k is a sample, i a state and c a column.

The mismatches are correlated, because two adjacent intervals share a sample. Their covariance is
block tridiagonal, so a banded Cholesky factor whitens them in linear time. Fitting the whitened mismatches is
generalized least squares, and gives the likelihood that a Kalman filter would.
"""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symciper.arrays import Array, Floats
from symciper.dynamics.linearized import LinearizedODE
from symciper.dynamics.settings import DYNAMICS_SETTINGS

# A value that was not measured has a diffuse prior, whose standard deviation is this multiple of the noise. With a
# larger multiple, round-off would swamp the measurements.
DIFFUSE_PRIOR_RATIO = 3e3
# For that prior, a state's noise is its measurement variance, but at least its process variance divided by this.
DIFFUSE_PROCESS_DIVISOR = 100
# The least and the most that one update multiplies a variance by.
VARIANCE_FACTOR_LIMITS = (1e-3, 1e3)


@dataclass(frozen=True, eq=False)
class NoiseVariances:
    """The variances of the measurement noise and of the process noise, relative to the square of each state's scale.

    Attributes
    ----------
    scales : ndarray of shape (states,)
        The typical size of each state.
    mean_interval
        The mean time between samples.
    measurement : ndarray of shape (states,)
        The variance of a measurement, before it is multiplied by the profile.
    process : ndarray of shape (states,)
        The variance that process noise adds to a state over the mean interval.
    profile : ndarray of shape (samples, states)
        The factor by which the measurement variance differs from sample to sample.
    floor
        The least variance. Smaller residuals are put down to round-off and to the error of integration.
    allows_process_noise : ndarray of shape (states,)
        Whether a state's equation may leave something out.
    """

    scales: Floats
    mean_interval: float
    measurement: Floats
    process: Floats
    profile: Floats
    floor: float
    allows_process_noise: Array

    @property
    def process_intensities(self) -> Floats:
        """The variance per unit of time of the white noise in each rate, in the user's units."""
        return self.process * self.scales**2 / self.mean_interval

    @property
    def mean_measurement(self) -> Floats:
        """Each state's measurement variance, averaged over the samples."""
        return np.asarray(self.measurement * self.profile.mean(axis=0))

    @property
    def negligible(self) -> float:
        """The variance below which a noise counts as absent."""
        return DYNAMICS_SETTINGS.negligible_variance_ratio * self.floor

    @property
    def has_process_noise(self) -> Array:
        """For each state, whether its process noise is more than negligible."""
        return self.process > self.negligible

    def remove_process_noise(self) -> "NoiseVariances":
        """Return variances in which measurement noise takes the place of the process noise."""
        # A mismatch holds the noise of two measurements.
        equivalent = np.where(self.has_process_noise, self.process / 2 / self.profile.mean(axis=0), 0)
        measurement = np.maximum(self.measurement, equivalent)
        return replace(self, measurement=measurement, process=np.full_like(self.process, self.floor))

    def raise_process_noise(self, fraction: float) -> "NoiseVariances":
        """Return variances whose process noise, where allowed, is at least a fraction of the measurement noise."""
        raised = np.maximum(self.process, fraction * self.measurement)
        return replace(self, process=np.where(self.allows_process_noise, raised, self.process))


class Whitener:
    """The inverse of L, where L Lᵀ is the Cholesky factorization of the covariance of the mismatches.

    Parameters
    ----------
    sample_variances : ndarray of shape (samples, states)
        The variance of each measurement, in the user's units.
    process_intensities : ndarray of shape (states,)
        The intensity of the white noise in each rate.

    Attributes
    ----------
    log_determinant
        The logarithm of the determinant of L.
    """

    def __init__(self, ode: LinearizedODE, sample_variances: Floats, process_intensities: Floats) -> None:
        from scipy.linalg import lapack

        starts = ode.samples.interval_starts
        intervals, states = ode.mismatches.shape
        diagonal = np.arange(states)
        carried_variances = ode.transitions * sample_variances[starts, None]

        # Each interval has its diagonal block of the covariance, the block under that, and a block of zeros.
        # The zeros are padding, for the bands that reach below the second block.
        blocks = np.zeros((intervals, 3 * states, states))
        process_covariances = np.tensordot(process_intensities, ode.process_covariances, 1)
        blocks[:, :states] = carried_variances @ ode.transitions.swapaxes(1, 2) + process_covariances
        # The last factor keeps the matrix positive definite under round-off.
        blocks[:, diagonal, diagonal] = (blocks[:, diagonal, diagonal] + sample_variances[starts + 1]) * (1 + 1e-14)
        shares_a_sample = np.diff(starts) == 1  # false where one run ends and the next begins
        blocks[:-1, states : 2 * states] = -carried_variances[1:] * shares_a_sample[:, None, None]

        # LAPACK's band storage holds each column from its diagonal entry downwards.
        band_rows = diagonal[:, None] + np.arange(2 * states)
        bands = blocks[:, band_rows, diagonal[:, None]].reshape(-1, 2 * states).T
        self._factor, failed = lapack.dpbtrf(bands, lower=1)
        if failed or not np.isfinite(self._factor[0]).all():
            raise ArithmeticError
        self.log_determinant = float(np.log(self._factor[0]).sum())

    def apply(self, columns: Floats) -> Any:
        """Return ``L⁻¹ columns``, as a matrix with a row for each interval and state."""
        return self._solve(columns, "N")

    def apply_transposed(self, columns: Floats) -> Any:
        """Return ``L⁻ᵀ columns``, as a matrix with a row for each interval and state."""
        return self._solve(columns, "T")

    def _solve(self, columns: Floats, transposition: str) -> Any:
        from scipy.linalg import lapack

        matrix = columns.reshape(self._factor.shape[1], -1)
        if not matrix.size:
            return matrix
        return lapack.dtbtrs(self._factor, matrix, "L", transposition)[0]


class WhitenedResiduals:
    """The present state of a collocation fit: a linearized ODE, its noise variances, and the resulting likelihood.

    Parameters
    ----------
    diffuse_variance
        The relative prior variance of values that were not measured. By default it follows from the noise.

    Attributes
    ----------
    residuals, jacobian
        The mismatches of the ODE and their Jacobian, whitened.
    loss
        The sum of the squared residuals.
    nats
        The negative log likelihood of the samples, up to a constant.
    row_count
        The number of residuals, less the number of unmeasured values that they have to determine.
    converged
        Whether Gauss-Newton steps have ended here because no step gained any more. `gauss_newton.minimize` sets it.

    Raises
    ------
    ArithmeticError
        If the likelihood is not finite.
    """

    def __init__(self, ode: LinearizedODE, noise: NoiseVariances, diffuse_variance: float | None = None) -> None:
        self.ode = ode
        self.noise = noise
        self.converged = False
        samples = ode.samples

        if not diffuse_variance:
            noise_levels = np.maximum(noise.measurement, noise.process / DIFFUSE_PROCESS_DIVISOR)
            # The least noisy state sets the prior, as round-off would swamp its measurements first.
            diffuse_variance = DIFFUSE_PRIOR_RATIO**2 * float(noise_levels[samples.is_measured_state].min())
        self.diffuse_variance = diffuse_variance
        is_unknown = ~samples.is_observed
        if ode.field.initial_states:
            # The parameters give each run's first state, so it needs no prior.
            is_unknown[samples.run_starts] = False
        variances = noise.measurement * noise.profile * noise.scales**2
        self._measurement_variances = np.where(samples.is_observed, variances, 0)
        self._sample_variances = np.where(is_unknown, diffuse_variance * noise.scales**2, self._measurement_variances)

        self.whitener = Whitener(ode, self._sample_variances, noise.process_intensities)
        self.residuals: Floats = self.whitener.apply(ode.mismatches)[:, 0]
        self.loss = float(self.residuals @ self.residuals)
        # The width of the diffuse prior is arbitrary, so its part of the determinant is taken out.
        diffuse_nats = float(np.log(self._sample_variances[is_unknown]).sum()) / 2
        self.nats = self.loss / 2 + self.whitener.log_determinant - diffuse_nats
        self.row_count = self.residuals.size - int(is_unknown.sum())
        if not np.isfinite(self.nats):
            raise ArithmeticError

    @functools.cached_property
    def jacobian(self) -> Floats:
        return np.asarray(self.whitener.apply(self.ode.jacobian))

    def estimate_measurement_share(self) -> float:
        """Return the fraction of the residuals' variance that is measurement noise, and not process noise."""
        probes = _draw_probes(len(self.residuals))
        at_samples = self.ode.backpropagate_to_samples(self._compute_multipliers(probes))
        total = np.einsum("ki,kic->", self._measurement_variances, np.square(at_samples))
        return float(total / probes.shape[1] / self.row_count)

    def estimate_noise(self, residuals: Floats) -> tuple[Floats, Floats]:
        """Split whitened residuals into the most likely noise in each sample, and process noise at each node."""
        multipliers = self.whitener.apply_transposed(residuals).reshape(self.ode.mismatches.shape)
        measurement_noise = self._sample_variances * self.ode.backpropagate_to_samples(multipliers[..., None])[..., 0]
        return measurement_noise, self.ode.estimate_forcing(multipliers, self.noise.process_intensities)

    def compute_trajectory_loss(self, ode: LinearizedODE) -> float:
        """Return the weighted squares of a trajectory's sample residuals and defects, under these variances.

        A *defect* is the trajectory's slope less the ODE's rate at a node: the process noise that it implies there.
        Unlike `loss`, this sum does not rely on the linearization.
        """
        # An infinite variance leaves out the values that were not measured.
        variances = np.where(self._measurement_variances > 0, self._measurement_variances, np.inf)
        measurement_losses = np.square(ode.sample_residuals) / variances
        process_losses = np.square(ode.defects) * ode.mesh.weights[..., None] / self.noise.process_intensities
        return float(measurement_losses.sum() + process_losses.sum())

    def update_variances(self, *, fit_process_noise: bool) -> "WhitenedResiduals":
        """Return the fit after one fixed-point step of restricted maximum likelihood (REML) for the variances.

        Each variance is multiplied by the sum of squares that it explains, over the sum that it would be expected to
        explain if the variances were right. That expectation is a trace, which Hutchinson's method estimates from
        random probes. The probes are projected off the Jacobian, as the residuals of a fit are.

        The variances are relative, so their limit of 1 is a noise as large as the state. Without ``fit_process_noise``,
        only those of the measurements are estimated.
        """
        ode, noise = self.ode, self.noise
        probes = _draw_probes(len(self.residuals))
        basis = np.linalg.qr(self.jacobian)[0]
        columns = np.column_stack([self.residuals, probes - basis @ (basis.T @ probes)])
        multipliers = self._compute_multipliers(columns)

        at_samples = ode.backpropagate_to_samples(multipliers)
        explained = np.einsum("ki,kic->ic", self._measurement_variances, np.square(at_samples))
        measurement = (noise.measurement * _divide_by_expectation(explained)).clip(noise.floor, 1)

        process = noise.process
        if fit_process_noise:
            explained = (multipliers * (ode.process_covariances @ multipliers)).sum(axis=(1, 2))
            process = np.where(noise.allows_process_noise, process * _divide_by_expectation(explained), 0)
        return WhitenedResiduals(ode, replace(noise, measurement=measurement, process=process.clip(noise.floor, 1)))

    def update_profile(self) -> "WhitenedResiduals":
        """Return the fit with measurement noise that grows with a state's value, wherever the residuals clearly do.

        The profile is ``c + (1 - c) * value**2``, and c is chosen from a grid by maximum likelihood.
        """
        noise, samples = self.noise, self.ode.samples
        residuals = self.estimate_noise(self.residuals)[0] / noise.scales
        values = self.ode.trajectory.at_samples / noise.scales
        measurement = noise.measurement.copy()
        profile = noise.profile.copy()
        for state in self.find_noisy_states():
            rows = samples.is_observed[:, state]
            squares = residuals[rows, state] ** 2 + noise.floor
            candidates = [c + (1 - c) * values[:, state] ** 2 for c in DYNAMICS_SETTINGS.constant_noise_fractions]
            levels = [np.mean(squares / candidate[rows]) for candidate in candidates]
            nats = [
                np.log(level * candidate[rows]).sum() / 2 for level, candidate in zip(levels, candidates, strict=True)
            ]
            best = 0  # the constant profile
            if min(nats) < nats[0] - DYNAMICS_SETTINGS.proportional_noise_nats:
                best = int(np.argmin(nats))
            # The REML estimate is rescaled to suit the new profile, and stays as it is if the profile does.
            present_level = np.mean(squares / profile[rows, state])
            measurement[state] = measurement[state] * levels[best] / present_level
            profile[:, state] = candidates[best]
        return WhitenedResiduals(self.ode, replace(noise, measurement=measurement, profile=profile))

    def find_noisy_states(self) -> Array:
        """Return the indices of the measured states whose residuals are well above the error of integration."""
        is_noisy = self.noise.measurement > DYNAMICS_SETTINGS.testable_variance_ratio * self.noise.floor
        return np.flatnonzero(self.ode.samples.is_measured_state & is_noisy)

    def _compute_multipliers(self, columns: Floats) -> Any:
        """Return the Lagrange multipliers for columns of whitened residuals, as (intervals, states, columns)."""
        return self.whitener.apply_transposed(columns).reshape(*self.ode.mismatches.shape, -1)


def _divide_by_expectation(explained: Floats) -> Floats:
    """Return column 0, from the residuals, over the mean of the other columns, from the probes."""
    return np.asarray((explained[:, 0] / (explained[:, 1:].mean(axis=1) + 1e-300)).clip(*VARIANCE_FACTOR_LIMITS))


@functools.lru_cache(maxsize=4)
def _draw_probes(rows: int) -> Floats:
    """Return columns of random signs, which are the same in every call."""
    return np.random.default_rng(0).choice([-1.0, 1.0], (rows, DYNAMICS_SETTINGS.trace_probes))
