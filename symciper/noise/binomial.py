"""Logistic regression for a yes-or-no target. The terms add up to the log odds, and a prediction is a probability."""

import numpy as np

from symciper.algebra.links import LOGIT
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.noise.likelihood import Forecast, Noise

_MIN_PROBABILITY = 1e-15


class Binomial(Noise):
    """The Bernoulli likelihood. A target between 0 and 1 with a weight stands for that many yes-or-no rows."""

    name = "binomial"
    has_implied_size = True
    link = LOGIT
    prior_precision = 0.3

    def explain_unsuitability(self, table: Table) -> str | None:
        name = table.notation.target
        low, high = table.low[-1], table.high[-1]
        if low < 0 or high > 1:
            return (
                f'noise="binomial" needs {name!r} to be 0 or 1, or a share, but it runs from {low:g} to {high:g}. '
                "Give it as True and False, or as two labels."
            )
        if low == high:
            return f"{name!r} has the same answer in every row. Add rows that have the other."
        return None

    def compute_residuals(self, target: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        """Return Pearson's residuals, (y - p)/√(p·(1 - p)), and their slopes."""
        probability = _clip_probability(predicted)
        slope = 1 / np.sqrt(probability * (1 - probability))
        return (target - probability) * slope, slope

    def compute_deviances(self, target: Floats, predicted: Floats) -> Floats:
        probability = _clip_probability(predicted)
        return np.asarray(-2 * (target * np.log(probability) + (1 - target) * np.log1p(-probability)))

    def guess_predictions(self, target: Floats) -> Floats:
        """Move the targets halfway to 1/2, where their log odds are finite."""
        return 0.25 + target / 2

    def compute_equivalent_squares(self, loss: Floats, rows: float) -> Floats:
        return np.asarray(rows * np.exp(loss / rows))

    def compute_log_likelihood(self, loss: float, rows: float, typical_error: float) -> float:
        return -loss / 2

    def estimate_information(self, loss: Floats, rows: float, mean: float) -> Floats:
        """The sum of p·(1 - p) is near a sixth of the deviance, whether the classes overlap much or little."""
        return np.maximum(loss, 0) / 6

    def estimate_scatter(self, squares: float, rows: float, freedom: float) -> float:
        return 1.0

    def compute_deviation(self, scatter: float, values: Floats) -> float:
        return 0.0

    def compute_interval(self, scatter: float, forecast: Forecast) -> tuple[Floats, Floats]:
        """Return the confidence interval of the probability, since a new answer may always be yes or no.

        The interval is symmetric in the log odds, whose standard error comes from the delta method.
        """
        probability = _clip_probability(forecast.values)
        log_odds = LOGIT.forward.value(probability)
        half_width = forecast.critical_value * forecast.standard_errors / (probability * (1 - probability))
        return LOGIT.inverse.value(log_odds - half_width), LOGIT.inverse.value(log_odds + half_width)

    def describe(self, scatter: float) -> str:
        return "The terms add up to the log odds"


def _clip_probability(predicted: Floats) -> Floats:
    """Keep probabilities away from 0 and 1, where the logarithms and the weights are infinite."""
    return np.clip(predicted, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)


BINOMIAL = Binomial()
