"""The regression of one field's rate on some candidates, when the candidates are as noisy as the rate.

Least squares would use the noise in a high derivative to cancel the noise in the others. So the coefficients c minimise
a ratio instead, as in generalized total least squares:

    (|residuals(c)|² + F) / (|noise(c)|² + F)

Here noise(c) is what the replicas leave in the residuals. F stands for the errors of the simulation or the experiment
that no term should be bought for. The ratio is 1 for a true equation, and its minimum is an eigenvalue.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symciper.arrays import Floats
from symciper.fields.settings import FIELD_SETTINGS
from symciper.fields.weak_form import WeakForm

BITS_PER_CHI_SQUARED = 1 / (2 * math.log(2))
MAX_CONDITION = 1e12  # of the cross products of columns that can be told apart


class CorrectedFit(NamedTuple):
    """A fit that allows for the noise in its columns.

    Attributes
    ----------
    columns, coefficients
        The indices of its candidates, and the coefficient of each in the user's units.
    error_bits
        The code length of its residuals, up to a constant.
    """

    columns: tuple[int, ...]
    coefficients: Floats
    error_bits: float


class Misfit(NamedTuple):
    """The least and the most of the rate that an equation may miss beyond the noise, as shares of the rate."""

    low: float
    high: float


class Regression:
    """The weak form of one equation, with each row weighted by the inverse of its error.

    Parameters
    ----------
    target
        The index of the rate among the candidates.
    pilot
        The equation whose noise gives the weights. Without one, only the rate's own noise does.
    min_share
        The share of the rate that a term has to explain.

    Attributes
    ----------
    values, scales
        The weighted candidates, which were then divided by their norms, and those norms.
    """

    def __init__(self, form: WeakForm, target: int, pilot: CorrectedFit | None, min_share: float) -> None:
        from scipy.ndimage import uniform_filter

        self.form = form
        self.target = target
        self.row_count = form.values.shape[1]
        noise = form.replicas[target]
        if pilot is not None:
            noise = noise - np.tensordot(pilot.coefficients, form.replicas[list(pilot.columns)], 1)
        # Neighbouring frequencies have about the same variance, and their mean is a steadier estimate.
        variances = np.abs(uniform_filter(np.mean(noise**2, axis=0).reshape(form.mode_counts), 3).ravel())

        # With this variance in each row, a term that explains `min_share` of the rate just pays for itself.
        rate_squares = max(np.sum(form.values[target] ** 2) - np.sum(form.replicas[target] ** 2) / len(noise), 0)
        floor = min_share**2 * rate_squares * BITS_PER_CHI_SQUARED / FIELD_SETTINGS.typical_term_bits
        variances += floor
        self.weights = np.where(variances > 0, variances, 1) ** -0.5
        self._floor_variances = floor * self.weights**2

        weighted = form.values * self.weights
        norms = np.hypot.reduce(weighted, axis=1)
        self.scales = np.where(norms > 0, norms, 1)
        self.values = weighted / self.scales[:, None]
        self._noise_products: dict[tuple[int, int], float] = {}

    def fit(self, columns: Sequence[int]) -> CorrectedFit | None:
        """Return the fit of some candidates, or None if they cannot be told apart."""
        if not self.values[self.target].any():
            return CorrectedFit(tuple(columns), np.zeros(len(columns)), 0.0)
        products, noise_products = self._compute_products(columns)
        if columns and np.linalg.cond(products[:-1, :-1]) > MAX_CONDITION:
            return None
        try:
            root = np.linalg.inv(np.linalg.cholesky(products))
        except np.linalg.LinAlgError:
            return None
        inverse_ratios, vectors = np.linalg.eigh(root @ noise_products @ root.T)
        vector = root.T @ vectors[:, -1]
        if not (vector[-1] and inverse_ratios[-1] > 0):
            return None
        coefficients = -vector[:-1] / vector[-1] * self.scales[self.target] / self.scales[list(columns)]
        chi_squared = self.row_count / inverse_ratios[-1]
        return CorrectedFit(tuple(columns), coefficients, float(chi_squared * BITS_PER_CHI_SQUARED))

    def subtract_noise(self, columns: Sequence[int]) -> Floats:
        """Return some columns and the target, shrunk so that their cross products lack most of the noise's share.

        Least squares on these is close to the corrected fit. Each principal direction keeps the share of its sum of
        squares that is no noise, but never less than a little, since a sum of squares cannot be negative.
        """
        indices = [*columns, self.target]
        values = self.values[indices]
        squares, directions = np.linalg.eigh(values @ values.T)
        is_kept = squares > squares[-1] / MAX_CONDITION
        whitening = (directions[:, is_kept] / np.sqrt(squares[is_kept])).T

        stride = math.ceil(self.form.replicas[0].size / FIELD_SETTINGS.search_noise_values)
        replicas = self.form.replicas[indices, ::stride] * self.weights
        noise = replicas.reshape(len(indices), -1) / self.scales[indices, None]
        noise_products = noise @ noise.T / replicas.shape[1]
        noise_shares, rotation = np.linalg.eigh(whitening @ noise_products @ whitening.T)

        components = rotation.T @ whitening @ values
        shrinkage = np.sqrt(np.maximum(1 - noise_shares, FIELD_SETTINGS.min_signal_share))
        return np.asarray((values @ components.T * shrinkage) @ components)

    def compute_covariance_root(self, fit: CorrectedFit, misfit: float) -> Floats:
        """Return R such that R Rᵀ is the covariance of the coefficients, by the sandwich formula.

        Each replica is a draw of the noise, and shows how far that moves the coefficients. A ``misfit`` is no noise,
        and does not average out over the rows: all of it could lie along any one column.
        """
        columns = list(fit.columns)
        products, noise_products = self._compute_products(columns)
        ratio = fit.error_bits / BITS_PER_CHI_SQUARED / self.row_count
        inverse = np.linalg.pinv((products - ratio * noise_products)[:-1, :-1], hermitian=True)
        design = self.values[columns]
        residuals, noise = self._compute_residuals(fit)
        # The product of the noise in a column and that in the residuals varies once more since the two are correlated,
        # and twice more since the mean that is subtracted from it is only estimated from the replicas.
        column_noise = self.form.replicas[columns] @ (residuals * self.weights) / self.scales[columns, None]
        scores = np.hstack([design @ noise.T, column_noise * math.sqrt(1 + 2 / self.form.independent_replicas)])
        moves = inverse @ scores / math.sqrt(len(noise))
        bias = np.linalg.pinv(np.linalg.qr(design.T, mode="r")) * misfit * self.scales[self.target]
        root = np.transpose(np.linalg.qr(np.hstack([moves, bias]).T, mode="r"))
        return np.asarray(root / self.scales[columns, None])

    def measure_misfit(self, fit: CorrectedFit) -> Misfit:
        """Compare a fit's residuals with the noise that it should leave."""
        if not self.values[self.target].any():
            return Misfit(0.0, 0.0)
        residuals, noise = self._compute_residuals(fit)
        variances = np.mean(noise**2, axis=0)
        excess = residuals @ residuals - variances.sum()
        margin = FIELD_SETTINGS.misfit_deviations * math.sqrt(2 * variances @ variances)
        margin += FIELD_SETTINGS.misfit_allowance * variances.sum()
        rate_noise = np.mean((self.form.replicas[self.target] * self.weights) ** 2, axis=0).sum()
        rate_squares = self.scales[self.target] ** 2 - rate_noise
        if not rate_squares > 0:
            return Misfit(0.0, 1.0)
        low, high = np.sqrt(np.clip([excess - margin, max(excess, 0) + margin], 0, rate_squares) / rate_squares)
        return Misfit(float(low), float(high))

    def _compute_residuals(self, fit: CorrectedFit) -> tuple[Floats, Floats]:
        """Return a fit's weighted residuals, and the replicas of their noise."""
        columns = [*fit.columns, self.target]
        factors = np.append(-fit.coefficients, 1)
        residuals = factors @ self.form.values[columns]
        noise = np.tensordot(factors, self.form.replicas[columns], 1)
        return residuals * self.weights, noise * self.weights

    def _compute_products(self, columns: Sequence[int]) -> tuple[Floats, Floats]:
        """Return the cross products of some columns and the target, and those of their noise. Both include F."""
        indices = [*columns, self.target]
        products = self.values[indices] @ self.values[indices].T
        noise_products = np.array([[self._get_noise_product(first, second) for second in indices] for first in indices])
        floor = self._floor_variances.sum() / self.scales[self.target] ** 2
        products[-1, -1] += floor
        noise_products[-1, -1] += floor
        return products, noise_products

    def _get_noise_product(self, first: int, second: int) -> float:
        key = (min(first, second), max(first, second))
        if key not in self._noise_products:
            replicas = self.form.replicas
            by_row = np.einsum("ij,ij->j", replicas[first], replicas[second]) / replicas.shape[1]
            self._noise_products[key] = by_row @ self.weights**2 / self.scales[first] / self.scales[second]
        return self._noise_products[key]
