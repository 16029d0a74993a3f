"""Errors in proportion to the fitted value, by the quasi-likelihood that has that variance."""

from dataclasses import dataclass

import numpy as np

from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.noise.likelihood import Noise

_NOTHING = 30.0  # the cost of predicting 0, which has to be finite: a search without a constant sets out from there


@dataclass(frozen=True)
class ByMeasured(Noise):
    """Errors in proportion to the measured value. One solve fits them, but low rows weigh too much.

    Attributes
    ----------
    least
        For a target that reaches 0, the size below which errors stop shrinking.
    """

    proportional = True
    least: float = 0.0

    def error_bars(self, block: Block) -> Floats:
        return np.hypot(block.target, self.least)


@dataclass(frozen=True)
class Relative(ByMeasured):
    """Its errors undo the measured error bars, which only put the size of the targets into the code."""

    name = "relative"

    @property
    def rough(self) -> Noise:
        return ByMeasured(self.least)

    def fault(self, table: Table) -> str | None:
        return (not table.sample.target.any()) * (
            f'{table.notation.target!r} is 0 throughout, where a relative error means nothing. Pass noise="absolute".'
        )

    def suited(self, table: Table) -> Noise:
        sizes = np.abs(table.sample.target[table.sample.target != 0])
        return Relative(float(sizes.min()) if table.low[-1] <= 0 <= table.high[-1] and len(sizes) else 0.0)

    def errors(self, target: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        bars, sizes = np.hypot(target, self.least), np.hypot(predicted, self.least)
        slope = bars / np.where(sizes == 0, bars, sizes)
        return (target - predicted) * slope, slope

    def costs(self, target: Floats, predicted: Floats) -> Floats:
        """Integrate 2·(y − t)/(t² + least²) from the prediction to y. With no least size, it is the gamma deviance."""
        bars = np.hypot(target, self.least)
        y, fitted, least = target / bars, predicted / bars, np.maximum(self.least / bars, 1e-12)
        miss, variance = y - fitted, fitted**2 + least**2
        whole = 2 * y / least * np.arctan2(least * miss, least**2 + y * fitted) + np.log(variance)
        whole = np.where(np.hypot(predicted, self.least) == 0, _NOTHING, whole)
        near = miss**2 * (1 + 4 / 3 * y * miss)  # where the two parts of the whole cancel
        return np.asarray(np.where(np.abs(miss) < 1e-4, near, whole) * bars**2)

    def is_credible(self, scatter: float) -> bool:
        """With larger errors a quasi-likelihood is no fair code."""
        return scatter < 0.35

    def deviation(self, scatter: float, values: Floats) -> Floats:
        return scatter * np.hypot(values, self.least)

    def described(self, scatter: float) -> str:
        return f"Residual standard deviation {100 * scatter:.3g}% of the value"


RELATIVE = Relative()
