"""Errors with heavy tails: Student's t, with its scale and its degrees of freedom fitted."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.noise.likelihood import SETTLED, Forecast, Noise

TAILS = (1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 6.0, 10.0, 30.0)  # degrees of freedom
_STRETCHES = np.linspace(-40, 80, 1201)  # logarithms of the errors' true scale over the one that is assumed


@dataclass(frozen=True)
class Robust(Noise):
    """A misfit is in the target's units squared, as that of normal errors is."""

    name = "robust"
    scale: float = 1.0
    tails: float = 3.0

    def __post_init__(self) -> None:
        if not (self.scale > 0 and self.tails > 0):
            raise ValueError("a scale and tails above 0")

    def initialize(self, table: Table) -> Noise:
        target, weights = table.sample.target, table.sample.weights
        misses = np.abs(target - _median(target, weights))
        return Robust(_median(misses, weights) or float(np.average(misses, weights=weights)) or 1.0)

    def fit_parameters(self, block: Block, predicted: Floats) -> Noise:
        misses, weights = np.abs(block.target - predicted), block.weights
        least, scale = 1e-13 * _median(np.abs(block.target), weights) + 1e-150, _median(misses, weights)
        tails, scales = np.array(TAILS)[:, None], np.full((len(TAILS), 1), max(scale, least))
        for _ in range(40):  # expectation and maximisation, for all the tails at once
            trust = (tails + 1) / (tails + (misses / scales) ** 2) * weights
            scales = np.maximum(np.sqrt((trust * misses**2).sum(1) / trust.sum(1)), least)[:, None]
        best = min(map(Robust, scales.ravel().tolist(), TAILS), key=lambda noise: noise.bits(misses, weights))
        return best if best.bits(misses, weights) < self.bits(misses, weights) - SETTLED else self

    def bits(self, misses: Floats, weights: Floats) -> float:
        nats = (self.tails + 1) / 2 * np.log1p((misses / self.scale) ** 2 / self.tails)
        return float(weights @ (nats + math.log(self.scale) + _log_width(self.tails))) / math.log(2)

    def residuals(self, target: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        """The weights are those of expectation and maximisation, scaled so that their mean is Fisher's information."""
        trust = (self.tails + 1) / (self.tails + ((target - predicted) / self.scale) ** 2)
        share = (self.tails + 1) / (self.tails + 3)
        return (target - predicted) * np.sqrt(trust / share), np.sqrt(trust * share)

    def deviances(self, target: Floats, predicted: Floats) -> Floats:
        return self.scale**2 * (self.tails + 1) * np.log1p(((target - predicted) / self.scale) ** 2 / self.tails)

    def squares(self, loss: Floats, rows: float) -> Floats:
        """Find the scale at which such errors would have this misfit: a poor fit is not coded at a good one's."""
        costs, spread = _expected(self.tails)
        stretch = np.interp(np.log(loss / rows / self.scale**2 + 1e-300), costs, _STRETCHES)
        return np.asarray(np.where(np.isfinite(loss), rows * (spread * self.scale * np.exp(stretch)) ** 2, loss))

    def scatter(self, squares: float, rows: float, freedom: float) -> float:
        return super().scatter(rows * self.scale**2, rows, freedom)

    def interval(self, scatter: float, forecast: Forecast) -> tuple[Floats, Floats]:
        from scipy.special import stdtrit

        half = np.hypot(scatter * stdtrit(self.tails, (1 + forecast.level) / 2), forecast.critical * forecast.doubts)
        return forecast.values - half, forecast.values + half

    def describe(self, scatter: float) -> str:
        return f"Errors of Student's t({self.tails:g}) on a scale of {scatter:.4g}"


def _median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _log_width(tails: float) -> float:
    """Return minus the logarithm of the density at 0."""
    return math.lgamma(tails / 2) - math.lgamma((tails + 1) / 2) + math.log(tails * math.pi) / 2


@functools.cache
def _expected(tails: float) -> tuple[Floats, float]:
    """Return the logarithm of the mean cost at each stretch, and the deviation of normal errors of equal entropy."""
    from scipy.special import stdtrit

    sizes = stdtrit(tails, 0.5 + (np.arange(200) + 0.5) / 400)
    costs = (tails + 1) * np.log1p(np.outer(np.exp(_STRETCHES), sizes) ** 2 / tails).mean(axis=1)
    entropy = float(np.interp(0, _STRETCHES, costs)) / 2 + _log_width(tails)
    return np.log(costs), math.exp(entropy) / math.sqrt(math.tau * math.e)
