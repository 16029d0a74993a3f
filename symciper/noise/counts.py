"""Quasi-Poisson regression for counts.

The terms add up to the logarithm of the mean, and the variance is a fitted multiple of the mean (the dispersion).
"""

from dataclasses import dataclass

import numpy as np

from symciper.algebra.links import LOG_RATE
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.noise.likelihood import Forecast, Noise

_MIN_MEAN = 1e-200  # replaces a mean that has underflowed, so that residuals can still be squared
_MIN_DISPERSION = 1 + 1e-6  # a negative binomial's variance must exceed its mean


@dataclass(frozen=True)
class Counts(Noise):
    """The Poisson quasi-likelihood.

    Attributes
    ----------
    excess
        The ratio of Pearson's statistic to the deviance for a constant model, and at least 1. Where it is large,
        fitting a few large counts lowers the deviance by accident more than the mean deviance allows for. The bits
        that a term saves are therefore divided by this ratio.
    """

    name = "counts"
    link = LOG_RATE
    prior_precision = 2.0

    excess: float = 1.0

    def explain_unsuitability(self, table: Table) -> str | None:
        name = table.notation.target
        low, high = table.low[-1], table.high[-1]
        if low < 0:
            return f'noise="counts" needs {name!r} to be 0 or more, but it reaches {low:g}. Correct it, or drop noise.'
        if high == 0:
            return f"{name!r} is 0 in every row, so it has no rate. Add rows in which it is not."
        return None

    def initialize(self, table: Table) -> Noise:
        target, weights = table.sample.target, table.sample.weights
        mean = np.full(len(target), np.average(target, weights=weights) or 1.0)
        deviance = max(weights @ self.compute_deviances(target, mean), weights.sum())
        residuals, _ = self.compute_residuals(target, mean)
        pearson_statistic = weights @ residuals**2
        return Counts(excess=max(float(pearson_statistic / deviance), 1.0))

    def compute_residuals(self, target: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        """Return Pearson's residuals, (y - mean)/√mean, and their slopes."""
        slope = 1 / np.sqrt(np.maximum(predicted, _MIN_MEAN))
        return (target - predicted) * slope, slope

    def compute_deviances(self, target: Floats, predicted: Floats) -> Floats:
        """Return 2·y·(r - 1 - log r), with r = mean/y. A negative mean is impossible, even for a count of 0."""
        ratio = np.maximum(predicted, _MIN_MEAN) / np.where(target > 0, target, 1)
        # Near r = 1 the formula loses its digits by cancellation, so its Taylor series is used.
        per_count = np.where(np.abs(ratio - 1) < 1e-6, (ratio - 1) ** 2 / 2, ratio - 1 - np.log(ratio))
        deviances = 2 * np.where(target > 0, target * per_count, predicted)
        return np.where(predicted < 0, np.inf, deviances)

    def compute_dispersion_weights(self, predicted: Floats) -> Floats:
        """A squared Pearson residual has the variance 2 + 1/mean: below a mean of 1 it is mostly tiny, rarely vast."""
        return np.clip(predicted, 0, 1)

    def guess_predictions(self, target: Floats) -> Floats:
        """Move the counts halfway to their mean, so that each has a logarithm."""
        return np.asarray((target + target.mean()) / 2)

    def compute_equivalent_squares(self, loss: Floats, rows: float) -> Floats:
        """The dispersion is free above Poisson's 1. Below that, a small deviance only means that counts are rare."""
        mean_deviance = loss / rows
        variance = np.where(mean_deviance > 1, mean_deviance, np.exp(np.minimum(mean_deviance - 1, 0)))
        return np.asarray(rows * variance ** (1 / self.excess))

    def compute_log_likelihood(self, loss: float, rows: float, typical_error: float) -> float:
        """Return Poisson's, less that of a model which predicts every count exactly."""
        return -loss / 2

    def estimate_information(self, loss: Floats, rows: float, mean: float) -> Floats:
        return np.asarray(rows * mean / self.excess / np.maximum(loss / rows, 1))

    def compute_deviation(self, scatter: float, values: Floats) -> Floats:
        return scatter * np.sqrt(values)

    def compute_interval(self, scatter: float, forecast: Forecast) -> tuple[Floats, Floats]:
        """Return whole numbers: quantiles of the negative binomial that has the same mean and variance."""
        from scipy.stats import nbinom

        means = np.maximum(forecast.values, _MIN_MEAN)
        dispersion = np.maximum(scatter**2 + forecast.standard_errors**2 / means, _MIN_DISPERSION)
        probability = 1 / dispersion
        successes = means * probability / (1 - probability)
        tail = (1 - forecast.level) / 2
        return nbinom.ppf(tail, successes, probability), nbinom.ppf(1 - tail, successes, probability)

    def describe(self, scatter: float) -> str:
        return f"The variance is {scatter**2:.3g} times the mean"
