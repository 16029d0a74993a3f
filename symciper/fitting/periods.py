"""The periods that some rows show, however they are spaced."""

import math

import numpy as np

from symciper import budgets
from symciper.arrays import Floats

_FINE = 4  # frequencies to a turn, and bins to half of the shortest period


def most_turns(x: Floats, rows: float) -> float:
    """Return how many periods over the range of ``x`` can be told from fewer, if it is a sample of so many rows.

    On an even grid that is the sampling limit. Uneven rows have none, and get a few periods for each row.

    >>> most_turns(np.repeat(np.arange(101.0), 3), 303)
    50.0
    """
    gaps = np.diff(np.unique(x))
    if not (len(gaps) and np.isfinite(reach := gaps.sum())):
        return 1.0
    uneven = max(2 * rows, reach / np.median(gaps) / 2)
    return float(np.clip(min(reach / gaps.min() / 2, uneven), 1, budgets.MOST_TURNS))


def peaks(x: Floats, values: Floats, most: float) -> tuple[Floats, Floats]:
    """Return the periodogram's peaks as turns over the range of ``x``, the highest first, and their heights.

    The height of noise at any one frequency has an exponential distribution with a mean of 1.
    """
    if not (0 < (reach := np.ptp(x)) < math.inf and 0 < (size := np.abs(values).max()) < math.inf):
        return np.empty(0), np.empty(0)
    bins, values = 2 ** math.ceil(math.log2(2 * _FINE * most)), values / size
    sums = np.bincount(np.rint((x - x.min()) / reach * bins).astype(int), values)
    heights = np.abs(np.fft.rfft(sums, _FINE * bins)[: int(_FINE * most) + 1]) ** 2 / (values @ values)
    tops = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
    tops = tops[np.argsort(-heights[tops], kind="stable")]
    return tops / _FINE, heights[tops]
