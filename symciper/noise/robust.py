"""Noise with heavy tails: Student's t, whose scale and degrees of freedom are fitted by maximum likelihood."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.noise.likelihood import Forecast, Noise
from symciper.noise.settings import NOISE_SETTINGS

# The values of log(true scale / assumed scale) at which the expected deviance is tabulated.
_LOG_SCALE_RATIOS = np.linspace(-40, 80, 1201)
_QUANTILE_COUNT = 200  # points of the midpoint rule that gives an expectation over |t|


@dataclass(frozen=True)
class Robust(Noise):
    """Student's t. Its loss is scaled to be in the target's units squared, as the loss of normal noise is.

    Attributes
    ----------
    scale
        The scale of the distribution, in the target's units.
    tails
        Its degrees of freedom. Fewer give heavier tails.
    """

    name = "robust"

    scale: float = 1.0
    tails: float = 3.0

    def __post_init__(self) -> None:
        if not (self.scale > 0 and self.tails > 0):
            raise ValueError("a scale and tails above 0")

    def initialize(self, table: Table) -> Noise:
        """Start from the target's median absolute deviation or, if that is 0, from the mean one."""
        target, weights = table.sample.target, table.sample.weights
        deviations = np.abs(target - _compute_median(target, weights))
        scale = _compute_median(deviations, weights)
        if scale == 0:
            scale = float(np.average(deviations, weights=weights))
        return Robust(scale=scale or 1.0)

    def fit_parameters(self, block: Block, predicted: Floats) -> Noise:
        """Fit the scale for each of a few degrees of freedom, and take the pair with the shortest code."""
        residuals = block.target - predicted
        weights = block.weights
        # Residuals below this size are round-off.
        min_scale = 1e-13 * _compute_median(np.abs(block.target), weights) + 1e-150
        candidates = [
            _fit_scale(residuals, weights, tails, min_scale) for tails in NOISE_SETTINGS.student_degrees_of_freedom
        ]
        best = min(candidates, key=lambda noise: noise.compute_bits(residuals, weights))
        bits_to_beat = self.compute_bits(residuals, weights) - NOISE_SETTINGS.min_refit_saving_bits
        return best if best.compute_bits(residuals, weights) < bits_to_beat else self

    def compute_bits(self, residuals: Floats, weights: Floats) -> float:
        """Return the negative log-likelihood of some residuals, in bits."""
        nats = (self.tails + 1) / 2 * np.log1p((residuals / self.scale) ** 2 / self.tails)
        return float(weights @ (nats + math.log(self.scale) + _compute_log_normalizer(self.tails))) / math.log(2)

    def compute_residuals(self, target: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        """Weight the rows as the EM algorithm does, scaled so that the mean weight is the Fisher information."""
        residuals = target - predicted
        em_weights = (self.tails + 1) / (self.tails + (residuals / self.scale) ** 2)
        information = (self.tails + 1) / (self.tails + 3)
        return residuals * np.sqrt(em_weights / information), np.sqrt(em_weights * information)

    def compute_deviances(self, target: Floats, predicted: Floats) -> Floats:
        return self.scale**2 * (self.tails + 1) * np.log1p(((target - predicted) / self.scale) ** 2 / self.tails)

    def compute_equivalent_squares(self, loss: Floats, rows: float) -> Floats:
        """Find the scale at which t noise would have this loss, so that a poor fit is not coded at a good one's."""
        log_deviances, normal_deviation = _tabulate_expected_deviances(self.tails)
        log_mean_deviance = np.log(loss / rows / self.scale**2 + 1e-300)
        log_scale_ratio = np.interp(log_mean_deviance, log_deviances, _LOG_SCALE_RATIOS)
        squares = rows * (normal_deviation * self.scale * np.exp(log_scale_ratio)) ** 2
        return np.asarray(np.where(np.isfinite(loss), squares, loss))

    def compute_log_likelihood(self, loss: float, rows: float, typical_error: float) -> float:
        return -loss / self.scale**2 / 2 - rows * (math.log(self.scale) + _compute_log_normalizer(self.tails))

    def estimate_scatter(self, squares: float, rows: float, freedom: float) -> float:
        """Return the fitted scale, corrected for the degrees of freedom that the equation used."""
        return super().estimate_scatter(rows * self.scale**2, rows, freedom)

    def compute_interval(self, scatter: float, forecast: Forecast) -> tuple[Floats, Floats]:
        from scipy.special import stdtrit

        noise_half_width = scatter * stdtrit(self.tails, (1 + forecast.level) / 2)
        half_width = np.hypot(noise_half_width, forecast.critical_value * forecast.standard_errors)
        return forecast.values - half_width, forecast.values + half_width

    def describe(self, scatter: float) -> str:
        return f"Errors of Student's t({self.tails:g}) on a scale of {scatter:.4g}"


def _fit_scale(residuals: Floats, weights: Floats, tails: float, min_scale: float) -> Robust:
    """Return the model with the most likely scale for some degrees of freedom.

    The code length is convex in the logarithm of the scale, and its minimum is not above the largest residual.
    """
    from scipy.optimize import minimize_scalar

    max_scale = float(np.abs(residuals).max())
    if max_scale <= min_scale:
        return Robust(scale=min_scale, tails=tails)

    def compute_bits(log_scale: float) -> float:
        return Robust(scale=math.exp(log_scale), tails=tails).compute_bits(residuals, weights)

    optimum = minimize_scalar(compute_bits, bounds=(math.log(min_scale), math.log(max_scale)), method="bounded")
    return Robust(scale=math.exp(optimum.x), tails=tails)


def _compute_median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _compute_log_normalizer(tails: float) -> float:
    """Return minus the logarithm of the density of Student's t at 0."""
    return math.lgamma(tails / 2) - math.lgamma((tails + 1) / 2) + math.log(tails * math.pi) / 2


@functools.cache
def _tabulate_expected_deviances(tails: float) -> tuple[Floats, float]:
    """Return the logarithm of a row's expected deviance at each of `_LOG_SCALE_RATIOS`.

    The second result is the standard deviation of the normal distribution that has the same entropy as Student's t.
    """
    from scipy.special import stdtrit

    quantiles = stdtrit(tails, 0.5 + (np.arange(_QUANTILE_COUNT) + 0.5) / (2 * _QUANTILE_COUNT))
    scaled_quantiles = np.outer(np.exp(_LOG_SCALE_RATIOS), quantiles)
    deviances = (tails + 1) * np.log1p(scaled_quantiles**2 / tails).mean(axis=1)
    entropy = float(np.interp(0, _LOG_SCALE_RATIOS, deviances)) / 2 + _compute_log_normalizer(tails)
    return np.log(deviances), math.exp(entropy) / math.sqrt(math.tau * math.e)
