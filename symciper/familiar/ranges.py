"""Where the nonlinear parameters of familiar laws lie, in relation to the values of an input.

`algebra/catalog.py` lists the kinds of parameter. All that is done here follows the input's own range, so a law is
found in any unit.
"""

import functools
import math
from collections.abc import Mapping

import numpy as np

from symciper.arrays import Floats
from symciper.familiar.settings import FAMILIAR_SETTINGS
from symciper.fitting import periodogram
from symciper.fitting.problem import Problem


class InputRange:
    """One input of a problem.

    Attributes
    ----------
    low, high, span
        Its range.
    spacing
        The median gap between its distinct values.
    """

    def __init__(self, problem: Problem, column: int) -> None:
        self._values = problem.table.sample.inputs[column]
        self._target = problem.table.sample.target
        self._rows = problem.table.rows
        self.low = float(problem.table.low[column])
        self.high = float(problem.table.high[column])
        self.span = self.high - self.low
        distinct = np.unique(self._values)
        gaps = np.diff(distinct) if len(distinct) > 1 else np.ones(1)
        self.spacing = float(np.median(gaps))
        self._finest_gap = float(np.quantile(gaps, 0.1))
        sizes = np.abs(distinct[distinct != 0]) if distinct.any() else np.ones(1)
        self._smallest_size = float(sizes.min())
        self._largest_size = float(sizes.max())

    def place(self, kind: str, shares: Floats, placed: dict[str, Floats]) -> Floats:
        """Map numbers between 0 and 1 to likely values of a parameter. ``placed`` has other parameters, by kind."""
        match kind:
            case "scale":
                return _interpolate_logs(self._smallest_size / 3, 10 * self._largest_size, shares)
            case "rate":
                return _interpolate_logs(0.05 / self.span, min(3 / self._finest_gap, 300 / self.span), shares)
            case "faster rate":
                return np.asarray(placed["rate"] * _interpolate_logs(1.5, 100, shares))
            case "activation":
                return self._place_activation(shares, placed.get("shift", 0.0))
            case "location":
                return self.low + self.span * (1.5 * shares - 0.25)
            case "peak":  # Half of the points are at the row that stands out most.
                return np.where(shares < 0.5, self._peak, self.low + self.span * (2 * shares - 1))
            case "width":
                return _interpolate_logs(max(self._finest_gap / 2, self.span / 500), self.span, shares)
            case "shift":
                return _interpolate_logs(0.02 * self.span, 20 * self.span, shares) - self.low
            case "ceiling":
                return _interpolate_logs(0.02 * self.span, 10 * self.span, shares) + self.high
            case "exponent":  # Most points are near 0, and the ends are at about ±10.
                return np.asarray(np.sinh(6 * shares - 3))
            case "power":
                return _interpolate_logs(0.2, 10, shares)
            case "period":
                return np.asarray(self._periods[(shares * len(self._periods)).astype(int) % len(self._periods)])
            case "origin":  # An origin amid the data is the least correlated with the period.
                return np.asarray((self.low + self.high) / 2 + (shares - 0.5) * placed["period"])
        return shares  # a fraction

    def admits(self, kind: str, value: float, others: Mapping[str, float]) -> bool:
        """Whether the rows can show a parameter with this value. ``others`` has the law's parameters, by kind."""
        match kind:
            case "exponent" | "power":
                return abs(value) <= FAMILIAR_SETTINGS.max_exponent
            case "scale":  # Far beyond the data, a law is only a simpler one.
                return (
                    self._smallest_size / FAMILIAR_SETTINGS.max_reach
                    <= value
                    <= self._largest_size * FAMILIAR_SETTINGS.max_reach
                )
            case "ceiling":
                return value <= self.high + FAMILIAR_SETTINGS.max_reach * self.span
            case "location":
                return self.low - self.span <= value <= self.high + self.span
            case "peak":  # The rows have to show both of its sides.
                margin = others.get("width", 0.0) / 2
                return self.low + margin <= value <= self.high - margin
            case "width":  # Anything narrower would rest on one row.
                return value >= self._finest_gap / 2
            case "period":
                return 2 * self.spacing < value <= self.span / FAMILIAR_SETTINGS.min_cycles
            case "fraction":
                return value <= 1
        return True

    def compute_search_bits(self, kind: str, value: float) -> float:
        """Return the bits that pick one of the many local optima of a parameter.

        A score pays for the digits of a parameter near one optimum. A narrow feature could also have been at many
        other locations, and a wave could have had many other periods.
        """
        if kind == "width":
            return math.log2(max(self.span / (4 * value), 1))
        if kind == "period":
            return math.log2(max(2 * self.span / value, 1)) + 1
        return 0.0

    def _place_activation(self, shares: Floats, shift: Floats | float) -> Floats:
        """Return values of b for which b/(x + shift) changes by between 0.1 and 40 over the range, in either sign."""
        change = np.abs(np.divide(1, self.low + shift) - np.divide(1, self.high + shift))
        signed = 2 * shares - 1
        return np.asarray(np.sign(signed) * _interpolate_logs(0.1, 40, np.abs(signed)) / change)

    @functools.cached_property
    def _peak(self) -> float:
        """The input at the row whose target is the furthest from the median."""
        return float(self._values[np.abs(self._target - np.median(self._target)).argmax()])

    @functools.cached_property
    def _periods(self) -> Floats:
        """The strongest periods of the target about its linear trend."""
        centred = self._values - self._values.mean()
        deviations = self._target - self._target.mean()
        deviations = deviations - centred * (centred @ deviations) / (centred @ centred)
        max_cycles = periodogram.compute_max_cycles(self._values, self._rows)
        cycles, _ = periodogram.find_peaks(self._values, deviations, max_cycles)
        periods = [period for period in np.ptp(self._values) / cycles if period > 2 * self.spacing]
        return np.array(periods[: FAMILIAR_SETTINGS.periods] or [self.span])


def _interpolate_logs(low: float, high: float, shares: Floats) -> Floats:
    return np.asarray(low * (high / low) ** shares)
