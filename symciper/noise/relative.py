"""Noise in proportion to the target, and the test for whether a target calls for it.

`Relative` is the noise model proper: a quasi-likelihood whose standard deviation is proportional to the fitted
value, so that every fit iterates. `ByMeasured` and `ByEnvelope` approximate it with fixed error bars, which need only
one linear solve.
"""

import math
from dataclasses import dataclass

import numpy as np

from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.noise.likelihood import Forecast, Noise
from symciper.noise.settings import NOISE_SETTINGS

# The deviance of predicting 0. It has to be finite, because a search without a constant term starts from there.
_ZERO_PREDICTION_DEVIANCE = 30.0
_LOG_NOISE_VARIANCE = math.pi**2 / 8  # the variance of log|y| where y is normal noise about 0


@dataclass(frozen=True)
class ByMeasured(Noise):
    """Error bars in proportion to the measured value. Rows that were measured too low then weigh too much.

    Attributes
    ----------
    least
        For a target that reaches 0, the size below which the error bars stop shrinking.
    """

    proportional = True

    least: float = 0.0

    def compute_error_bars(self, block: Block) -> Floats:
        return np.hypot(block.target, self.least)


@dataclass(frozen=True)
class ByEnvelope(Noise):
    """Error bars in proportion to the measured value, or to the usual size for a row's inputs where that is larger.

    Laws are searched under this model in place of relative noise. One solve fits it, a wrong sign costs no more than
    a wrong size, and a row in which two parts of the law cancel does not outweigh the rest.

    Attributes
    ----------
    exponents, log_scale
        The usual size is the power law exp(log_scale)·∏|input|^exponent.
    """

    proportional = True

    exponents: tuple[float, ...] = ()
    log_scale: float = 0.0

    @classmethod
    def from_table(cls, table: Table) -> "ByEnvelope":
        """Fit the power law to a table's sample by log-log regression on the numeric inputs that are never 0."""
        rows = _select_nonzero_rows(table)
        columns = table.notation.columns
        is_numeric = np.array([column.levels is None for column in columns], bool)
        is_used = is_numeric & table.sample.inputs.all(axis=1)
        design = np.vstack([np.ones(len(rows)), np.log(np.abs(rows.inputs[is_used]))])
        coefficients = np.linalg.lstsq(design.T, np.log(np.abs(rows.target)), rcond=1e-10)[0]
        exponents = np.zeros(len(columns))
        exponents[is_used] = coefficients[1:]
        return cls(exponents=tuple(exponents.tolist()), log_scale=float(coefficients[0]))

    def predict_usual_sizes(self, block: Block) -> Floats:
        """Evaluate the power law. An input of 0 counts as 1."""
        log_inputs = np.log(np.abs(np.where(block.inputs == 0, 1, block.inputs)))
        return np.asarray(np.exp(self.log_scale + np.array(self.exponents) @ log_inputs))

    def compute_error_bars(self, block: Block) -> Floats:
        floor = NOISE_SETTINGS.envelope_floor_share * self.predict_usual_sizes(block)
        return np.asarray(np.hypot(block.target, floor))


@dataclass(frozen=True)
class Relative(ByMeasured):
    """Noise in proportion to the fitted value.

    The residuals and deviances are multiplied by the inherited error bars, and a fit divides by those again. The
    error bars thus serve only to bring the sizes of the targets into the code length.
    """

    name = "relative"

    @property
    def approximation(self) -> Noise:
        return ByMeasured(self.least)

    def explain_unsuitability(self, table: Table) -> str | None:
        if table.sample.target.any():
            return None
        return (
            f'{table.notation.target!r} is 0 throughout, where a relative error means nothing. Pass noise="absolute".'
        )

    def initialize(self, table: Table) -> Noise:
        target = table.sample.target
        nonzero_sizes = np.abs(target[target != 0])
        reaches_zero = table.low[-1] <= 0 <= table.high[-1]
        if reaches_zero and len(nonzero_sizes):
            return Relative(least=float(nonzero_sizes.min()))
        return Relative(least=0.0)

    def compute_residuals(self, target: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        error_bars = np.hypot(target, self.least)
        predicted_sizes = np.hypot(predicted, self.least)
        slope = error_bars / np.where(predicted_sizes == 0, error_bars, predicted_sizes)
        return (target - predicted) * slope, slope

    def compute_deviances(self, target: Floats, predicted: Floats) -> Floats:
        """Integrate 2·(y - t)/(t² + least²) over t from the prediction to y. For least = 0, this is gamma deviance."""
        # Everything is measured in error bars, so that y² + least² = 1.
        error_bars = np.hypot(target, self.least)
        y = target / error_bars
        fitted = predicted / error_bars
        least = np.maximum(self.least / error_bars, 1e-12)
        residual = y - fitted
        variance = fitted**2 + least**2

        integral = 2 * y / least * np.arctan2(least * residual, least**2 + y * fitted) + np.log(variance)
        integral = np.where(np.hypot(predicted, self.least) == 0, _ZERO_PREDICTION_DEVIANCE, integral)
        # For a small residual the two parts of the integral cancel, so its Taylor series is used.
        series = residual**2 * (1 + 4 / 3 * y * residual)
        return np.asarray(np.where(np.abs(residual) < 1e-4, series, integral) * error_bars**2)

    def is_credible(self, scatter: float) -> bool:
        if not self.least:  # This is the gamma distribution, which is a true likelihood.
            return scatter < NOISE_SETTINGS.max_credible_gamma_error
        return scatter < NOISE_SETTINGS.max_credible_relative_error

    def compute_deviation(self, scatter: float, values: Floats) -> Floats:
        return scatter * np.hypot(values, self.least)

    def compute_interval(self, scatter: float, forecast: Forecast) -> tuple[Floats, Floats]:
        low, high = super().compute_interval(scatter, forecast)
        if self.least:
            return low, high
        # Noise in proportion cannot take a value across 0.
        low = np.where(forecast.values > 0, np.maximum(low, 0), low)
        high = np.where(forecast.values < 0, np.minimum(high, 0), high)
        return low, high

    def describe(self, scatter: float) -> str:
        floor = f", with a floor of {scatter * self.least:.3g}" if self.least else ""
        return f"Residual standard deviation {100 * scatter:.3g}% of the value{floor}"


RELATIVE = Relative()


def list_floored_noises(table: Table) -> tuple[Noise, ...]:
    """Return relative noise with a floor amid the target's sizes, if those differ enough for that to be another model.

    This is the combined error model of analytical chemistry: small values have the instrument's constant noise, and
    large ones have an error in proportion.
    """
    sizes = np.abs(_select_nonzero_rows(table).target)
    if not len(sizes) or sizes.max() < NOISE_SETTINGS.min_floored_ratio * sizes.min():
        return ()
    geometric_middle = math.sqrt(sizes.min()) * math.sqrt(sizes.max())
    return (Relative(least=float(max(geometric_middle, NOISE_SETTINGS.min_floor_share * sizes.max()))),)


def estimate_relative_round_off(table: Table) -> float:
    """Estimate a row's round-off error as a share of its target. The share is large where parts of a law cancel."""
    rows = _select_nonzero_rows(table)
    cancellation = ByEnvelope.from_table(table).compute_error_bars(rows) / np.abs(rows.target)
    rms_cancellation = np.sqrt(np.mean(np.minimum(cancellation, 1e10) ** 2))
    return float(np.clip(1e-14 * rms_cancellation, 1e-12, 1e-9))


def spans_decades(table: Table) -> bool:
    """Return whether the target's sizes differ by decades, and the small ones are more than noise about 0."""
    sample = table.sample
    if sample.windows is not None or np.mean(sample.target == 0) > NOISE_SETTINGS.max_zero_share:
        return False
    rows = _select_nonzero_rows(table)
    log_sizes = np.log(np.abs(rows.target))
    if log_sizes.std() < NOISE_SETTINGS.min_log_size_deviation:
        return False
    has_one_sign = rows.target.min() > 0 or rows.target.max() < 0
    if has_one_sign and len(rows) == len(sample):
        return True

    # Noise about 0 also gives sizes that differ widely, but the inputs do not explain those sizes.
    smaller_half = rows[log_sizes < np.median(log_sizes)]
    envelope = ByEnvelope.from_table(table.with_rows(smaller_half))
    explained_variance = np.log(envelope.predict_usual_sizes(smaller_half)).var()
    overfit_share = NOISE_SETTINGS.overfit_allowance * len(rows.inputs) / len(smaller_half)
    return bool(explained_variance > _LOG_NOISE_VARIANCE * (NOISE_SETTINGS.min_explained_share + overfit_share))


def _select_nonzero_rows(table: Table) -> Block:
    return table.sample[table.sample.target != 0]
