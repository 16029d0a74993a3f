"""Errors in proportion to the fitted value, by the quasi-likelihood that has that variance."""

import math
from dataclasses import dataclass

import numpy as np

from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.noise.likelihood import Noise

_NOTHING = 30.0  # the cost of predicting 0, which has to be finite: a search without a constant sets out from there
_ENVELOPE_SHARE = 0.3  # of a row's usual size, below which its error stops shrinking
_DECADES = 1.3  # the standard deviation of log|y| at which the middle 90% of sizes span about two decades
_NOISE_VARIANCE = math.pi**2 / 8  # of log|y|, for normal noise about 0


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
class ByEnvelope(Noise):
    """Errors in proportion to the measured value, or to the usual size for a row's inputs where that is larger.

    Laws are searched under it in the place of relative errors. One solve fits it, a wrong sign costs no more than a
    wrong size, and a row in which two parts of the law cancel does not outweigh the rest.

    Attributes
    ----------
    exponents, log_scale
        The usual size is a power law in the inputs' sizes.
    """

    proportional = True
    exponents: tuple[float, ...] = ()
    log_scale: float = 0.0

    @classmethod
    def of(cls, table: Table) -> "ByEnvelope":
        """Fit the power law to a table's sample, in the numeric inputs that are never 0."""
        rows = table.sample[table.sample.target != 0]
        columns = table.notation.columns
        used = np.array([column.levels is None for column in columns], bool) & table.sample.inputs.all(axis=1)
        design = np.vstack([np.ones(len(rows)), np.log(np.abs(rows.inputs[used]))])
        fitted = np.linalg.lstsq(design.T, np.log(np.abs(rows.target)), rcond=1e-10)[0]
        exponents = np.zeros(len(columns))
        exponents[used] = fitted[1:]
        return cls(tuple(exponents.tolist()), float(fitted[0]))

    def usual_sizes(self, block: Block) -> Floats:
        logs = np.log(np.abs(np.where(block.inputs == 0, 1, block.inputs)))
        return np.asarray(np.exp(self.log_scale + np.array(self.exponents) @ logs))

    def error_bars(self, block: Block) -> Floats:
        return np.asarray(np.hypot(block.target, _ENVELOPE_SHARE * self.usual_sizes(block)))


def relative_round_off(table: Table) -> float:
    """Return the share of its value that a row's round-off may be. It is large where parts of a law cancel."""
    rows = table.sample[table.sample.target != 0]
    cancelled = ByEnvelope.of(table).error_bars(rows) / np.abs(rows.target)
    return float(np.clip(1e-14 * np.sqrt(np.mean(np.minimum(cancelled, 1e10) ** 2)), 1e-12, 1e-9))


def spans_decades(table: Table) -> bool:
    """Return whether a target's sizes differ by decades, and the small ones are more than noise about 0."""
    if table.sample.windows is not None or np.mean(table.sample.target == 0) > 0.1:
        return False
    rows = table.sample[table.sample.target != 0]
    logs = np.log(np.abs(rows.target))
    if logs.std() < _DECADES:
        return False
    if len(rows) == len(table.sample) and (rows.target.min() > 0 or rows.target.max() < 0):
        return True
    smaller = rows[logs < np.median(logs)]
    explained = np.log(ByEnvelope.of(table.of(smaller)).usual_sizes(smaller)).var()
    return bool(explained > _NOISE_VARIANCE * (0.1 + 3 * len(rows.inputs) / len(smaller)))


@dataclass(frozen=True)
class Relative(ByMeasured):
    """Its errors undo the measured error bars, which only put the size of the targets into the code."""

    name = "relative"

    @property
    def rough(self) -> Noise:
        return ByMeasured(self.least)

    def why_unsuitable(self, table: Table) -> str | None:
        return (not table.sample.target.any()) * (
            f'{table.notation.target!r} is 0 throughout, where a relative error means nothing. Pass noise="absolute".'
        )

    def initialize(self, table: Table) -> Noise:
        sizes = np.abs(table.sample.target[table.sample.target != 0])
        return Relative(float(sizes.min()) if table.low[-1] <= 0 <= table.high[-1] and len(sizes) else 0.0)

    def residuals(self, target: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        bars, sizes = np.hypot(target, self.least), np.hypot(predicted, self.least)
        slope = bars / np.where(sizes == 0, bars, sizes)
        return (target - predicted) * slope, slope

    def deviances(self, target: Floats, predicted: Floats) -> Floats:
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

    def describe(self, scatter: float) -> str:
        return f"Residual standard deviation {100 * scatter:.3g}% of the value"


RELATIVE = Relative()
