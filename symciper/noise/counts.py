"""Counts: the terms add up to the logarithm of the mean, and the variance is a fitted multiple of the mean."""

from dataclasses import dataclass

import numpy as np

from symciper.algebra.links import LOG_RATE
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.noise.likelihood import Forecast, Noise

LEAST_MEAN = 1e-200  # stands in for one that has underflowed, so that errors can still be squared


@dataclass(frozen=True)
class Counts(Noise):
    """Poisson's quasi-likelihood.

    Attributes
    ----------
    excess
        By how much the target's variance exceeds what its deviance foretells. A few large counts then lower the
        deviance by chance more than its mean allows for, so what a term saves is divided by this.
    """

    name, link, prior = "counts", LOG_RATE, 2.0
    excess: float = 1.0

    def why_unsuitable(self, table: Table) -> str | None:
        name, low = table.notation.target, table.low[-1]
        if low < 0:
            return f'noise="counts" needs {name!r} to be 0 or more, but it reaches {low:g}. Correct it, or drop noise.'
        return (not table.high[-1]) * f"{name!r} is 0 in every row, so it has no rate. Add rows in which it is not."

    def initialize(self, table: Table) -> Noise:
        target, weights = table.sample.target, table.sample.weights
        mean = np.full(len(target), np.average(target, weights=weights) or 1.0)
        deviance = max(weights @ self.deviances(target, mean), weights.sum())
        return Counts(max(float(weights @ self.residuals(target, mean)[0] ** 2 / deviance), 1.0))

    def residuals(self, target: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        slope = 1 / np.sqrt(np.maximum(predicted, LEAST_MEAN))
        return (target - predicted) * slope, slope

    def deviances(self, target: Floats, predicted: Floats) -> Floats:
        """Return Poisson's deviances. A mean below 0 has none, not even in an empty row."""
        ratio = np.maximum(predicted, LEAST_MEAN) / np.where(target > 0, target, 1)
        each = np.where(np.abs(ratio - 1) < 1e-6, (ratio - 1) ** 2 / 2, ratio - 1 - np.log(ratio))
        deviances = 2 * np.where(target > 0, target * each, predicted)
        return np.where(predicted < 0, np.inf, deviances)

    def dispersion_weights(self, predicted: Floats) -> Floats:
        """Pearson's square has the variance 2 + 1/mean: under a mean of 1 it is mostly near 0, and rarely vast."""
        return np.clip(predicted, 0, 1)

    def guess(self, target: Floats) -> Floats:
        return np.asarray((target + target.mean()) / 2)

    def squares(self, loss: Floats, rows: float) -> Floats:
        """The dispersion is free above Poisson's own. Below that, a small deviance only means that counts are rare."""
        mean = loss / rows
        return np.asarray(rows * np.where(mean > 1, mean, np.exp(np.minimum(mean - 1, 0))) ** (1 / self.excess))

    def information(self, loss: Floats, rows: float, mean: float) -> Floats:
        return np.asarray(rows * mean / self.excess / np.maximum(loss / rows, 1))

    def deviation(self, scatter: float, values: Floats) -> Floats:
        return scatter * np.sqrt(values)

    def interval(self, scatter: float, forecast: Forecast) -> tuple[Floats, Floats]:
        """Return whole numbers, from the negative binomial with the same mean and variance."""
        from scipy.stats import nbinom

        means = np.maximum(forecast.values, LEAST_MEAN)
        share = 1 / np.maximum(scatter**2 + forecast.doubts**2 / means, 1 + 1e-6)
        tail, size = (1 - forecast.level) / 2, means * share / (1 - share)
        return nbinom.ppf(tail, size, share), nbinom.ppf(1 - tail, size, share)

    def describe(self, scatter: float) -> str:
        return f"The variance is {scatter**2:.3g} times the mean"
