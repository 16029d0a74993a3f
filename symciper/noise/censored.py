"""Noise for a target with censored values, which is Tobin's (tobit) model.

A measured row costs what it costs under the plain noise. A censored row costs -2σ²·log Φ(z), where σ is the size of the
noise, and the *margin* z says by how many σ the prediction lies on the right side of the limit. So σ has to be known
during a fit, and `discovery/censoring.py` estimates it between fits. While σ is near 0, a limit costs the square by
which it is missed, and nothing if it is met.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.noise.likelihood import Noise
from symciper.noise.normal import ABSOLUTE, ERROR_BARS, Absolute, ErrorBars
from symciper.noise.relative import Relative
from symciper.noise.settings import NOISE_SETTINGS

MIN_SCALE = 1e-15  # as a share of the target's size: round-off
MAX_MARGIN = 40.0  # Φ is 1 to the last digit beyond this
MIN_SLOPE = 1e-8  # keeps a parameter in the fit even if it acts only on limits that are amply met


class Margins(NamedTuple):
    """The margins z of some censored rows, with the first two derivatives of -log Φ(z).

    Attributes
    ----------
    hazards
        φ(z)/Φ(z), the inverse Mills ratio, which is how fast that cost falls.
    curvatures
        The second derivative. It runs from 1, for a limit that is badly missed, to 0.
    """

    values: Floats
    hazards: Floats
    curvatures: Floats

    @classmethod
    def from_values(cls, values: Floats) -> "Margins":
        from scipy.special import erfcx

        values = np.minimum(values, MAX_MARGIN)
        hazards = math.sqrt(2 / math.pi) / erfcx(-values / math.sqrt(2))
        # Far on the wrong side, z + φ/Φ cancels to nothing.
        curvatures = np.where(values < -1e4, 1.0, hazards * (values + hazards))
        return cls(values, hazards, curvatures)


@dataclass(frozen=True)
class Censored(Noise):
    """What censoring adds to a plain noise model. Each subclass joins this class to one such model.

    Attributes
    ----------
    scale
        σ, in units of the plain model's error bars.
    mean_loss
        The loss of the fit that σ was estimated from, for each measured row. It is 0 before there is one.
    excess
        The ratio of that loss to the part of it that residuals cause. The rest grows with σ², and comes from
        predictions near a limit.
    """

    scale: float = 1.0
    mean_loss: float = 0.0
    excess: float = 1.0

    @property
    def is_nonlinear(self) -> bool:
        return True

    @property
    def approximation(self) -> Noise:
        return _LimitsAsValues(self)

    def compute_plain_error_bars(self, block: Block) -> Floats:
        """Return the error bars of the plain model, which are ones if it has none."""
        error_bars = self.plain.compute_error_bars(block)
        return np.ones(len(block)) if error_bars is None else error_bars

    def compute_error_bars(self, block: Block) -> Floats:
        """Widen the bars of limits, for the methods that take them for values. The residuals below undo that."""
        error_bars = self.compute_plain_error_bars(block)
        if block.sides is None:
            return error_bars
        return np.where(block.sides == 0, error_bars, NOISE_SETTINGS.limit_error_ratio * error_bars)

    def standardize(self, block: Block, predicted: Floats) -> tuple[Floats, Floats]:
        """Return how far each target lies above its prediction, on a scale where the noise is normal with size σ.

        The second result is how fast that distance falls as the prediction rises.
        """
        error_bars = self.compute_plain_error_bars(block)
        return (block.target - predicted) / error_bars, 1 / error_bars

    def compute_margins(self, limits: Block, predicted: Floats) -> Margins:
        """Return the margins of a block whose rows are all censored."""
        assert limits.sides is not None
        distances, _ = self.standardize(limits, predicted)
        return Margins.from_values(-limits.sides * distances / self.scale)

    def compute_block_residuals(self, block: Block, predicted: Floats) -> tuple[Floats, Floats]:
        """For a limit, return the residual and the slope with which least squares takes Newton's step."""
        residuals, slopes = self.compute_residuals(block.target, predicted)
        if block.sides is None:
            return residuals, slopes
        is_limit = block.sides != 0
        limits = block[is_limit]
        margins = self.compute_margins(limits, predicted[is_limit])
        error_bars = self.compute_error_bars(limits)
        _, distance_slopes = self.standardize(limits, predicted[is_limit])
        rates = np.where(margins.hazards > 0, distance_slopes * error_bars, 0)

        slopes[is_limit] = np.maximum(np.sqrt(margins.curvatures) * rates, MIN_SLOPE)
        pulls = block.sides[is_limit] * self.scale * error_bars * margins.hazards * rates
        residuals[is_limit] = pulls / slopes[is_limit]
        return residuals, slopes

    def compute_block_deviances(self, block: Block, predicted: Floats) -> Floats:
        from scipy.special import log_ndtr

        deviances = self.compute_deviances(block.target, predicted)
        if deviances is None:
            deviances = np.square(block.target - predicted)
        if block.sides is None:
            return deviances
        is_limit = block.sides != 0
        limits = block[is_limit]
        margins = self.compute_margins(limits, predicted[is_limit])
        costs = -2 * np.square(self.scale * self.compute_error_bars(limits)) * log_ndtr(margins.values)
        deviances[is_limit] = np.where(np.isfinite(predicted[is_limit]), costs, np.inf)
        return deviances

    def compute_log_likelihood(self, loss: float, rows: float, typical_error: float) -> float:
        """Return the log-likelihood at this σ. ``rows`` counts the measured rows, since only they have a density."""
        deviation = self.scale * typical_error
        return -loss / deviation**2 / 2 - rows * math.log(math.sqrt(math.tau) * deviation)

    def compute_equivalent_squares(self, loss: Floats, rows: float) -> Floats:
        """Return the sum of squares that has the same profile likelihood. ``rows`` counts the measured rows.

        It is exact for the fit that σ was estimated from, and exact to first order about that fit.
        """
        if not self.mean_loss:
            return loss
        ratio = loss / (rows * self.mean_loss)
        # A worse fit adds only to the residuals. For a better one, the power keeps the result above 0.
        growth = np.where(ratio > 1, 1 + self.excess * (ratio - 1), np.minimum(ratio, 1) ** self.excess)
        return np.asarray(rows * self.mean_loss / self.excess * np.exp(self.excess - 1) * growth)


class CensoredAbsolute(Censored, Absolute):
    """Normal noise of one unknown size, with limits."""

    @property
    def plain(self) -> Noise:
        return ABSOLUTE


class CensoredErrorBars(Censored, ErrorBars):
    """Error bars, with limits. The bars give the size of the noise, so σ is 1."""

    @property
    def plain(self) -> Noise:
        return ERROR_BARS


@dataclass(frozen=True)
class CensoredRelative(Censored, Relative):
    """Noise in proportion to the fitted value, with limits."""

    @property
    def plain(self) -> Noise:
        return Relative(self.least)

    def standardize(self, block: Block, predicted: Floats) -> tuple[Floats, Floats]:
        """Return the signed root of the deviance. For gamma noise it is nearly normal, with the mean -σ²/3."""
        error_bars = self.compute_plain_error_bars(block)
        residuals, slopes = self.compute_residuals(block.target, predicted)
        roots = np.sign(residuals) * np.sqrt(self.compute_deviances(block.target, predicted))
        ratios = np.divide(residuals, roots, out=np.ones(len(block)), where=roots != 0)
        return (roots + self.scale**2 / 3 * block.target) / error_bars, ratios * slopes / error_bars


@dataclass(frozen=True)
class _LimitsAsValues(Noise):
    """Least squares, in which a limit is a value of little weight."""

    censored: Censored = CensoredAbsolute()

    def compute_error_bars(self, block: Block) -> Floats:
        return self.censored.compute_error_bars(block)


def add_censoring(noise: Noise, table: Table) -> Censored | None:
    """Return the counterpart of a noise for a censored table, with σ at its least, or None if it has none."""
    if isinstance(noise, Censored):
        return noise
    if noise == ERROR_BARS:
        return CensoredErrorBars()
    censored: Censored
    if noise == ABSOLUTE:
        censored = CensoredAbsolute()
    elif isinstance(noise, Relative):
        censored = CensoredRelative(least=noise.least)
    else:
        return None
    return replace(censored, scale=compute_min_scale(censored, table))


def compute_min_scale(noise: Censored, table: Table) -> float:
    """Return the σ that round-off alone would give."""
    size = 1.0 if noise.proportional else float(np.abs(table.sample.target).max())
    return MIN_SCALE * (size or 1.0)
