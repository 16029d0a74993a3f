"""A yes-or-no target: the terms add up to the log odds, and the prediction is a probability."""

import numpy as np

from symciper.algebra.links import LOGIT
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.noise.likelihood import Forecast, Noise

_SUREST = 1e-15


class Binomial(Noise):
    """Bernoulli's likelihood. A share with a weight is the same as that many rows."""

    name, implied, link, prior = "binomial", True, LOGIT, 0.3

    def why_unsuitable(self, table: Table) -> str | None:
        name, low, high = table.notation.target, table.low[-1], table.high[-1]
        if low < 0 or high > 1:
            return (
                f'noise="binomial" needs {name!r} to be 0 or 1, or a share, but it runs from {low:g} to {high:g}. '
                "Give it as True and False, or as two labels."
            )
        return bool(low == high) * f"{name!r} has the same answer in every row. Add rows that have the other."

    def residuals(self, target: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        chance = np.clip(predicted, _SUREST, 1 - _SUREST)
        slope = 1 / np.sqrt(chance * (1 - chance))
        return (target - chance) * slope, slope

    def deviances(self, target: Floats, predicted: Floats) -> Floats:
        chance = np.clip(predicted, _SUREST, 1 - _SUREST)
        return np.asarray(-2 * (target * np.log(chance) + (1 - target) * np.log1p(-chance)))

    def guess(self, target: Floats) -> Floats:
        return 0.25 + target / 2

    def squares(self, loss: Floats, rows: float) -> Floats:
        return np.asarray(rows * np.exp(loss / rows))

    def information(self, loss: Floats, rows: float, mean: float) -> Floats:
        """The sum of p·(1 − p) is near a sixth of the deviance, whether the classes overlap much or little."""
        return np.maximum(loss, 0) / 6

    def scatter(self, squares: float, rows: float, freedom: float) -> float:
        return 1.0

    def deviation(self, scatter: float, values: Floats) -> float:
        return 0.0

    def interval(self, scatter: float, forecast: Forecast) -> tuple[Floats, Floats]:
        """A new answer may be either, so this is the range of the probability. It is even on the scale of the odds."""
        chance = np.clip(forecast.values, _SUREST, 1 - _SUREST)
        odds, half = LOGIT.forward.value(chance), forecast.critical * forecast.doubts / (chance * (1 - chance))
        return LOGIT.inverse.value(odds - half), LOGIT.inverse.value(odds + half)

    def describe(self, scatter: float) -> str:
        return "The terms add up to the log odds"


BINOMIAL = Binomial()
