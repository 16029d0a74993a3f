"""The periods that some rows show, however they are spaced."""

import math

import numpy as np

from symciper.arrays import Array, Floats
from symciper.fitting.settings import FITTING_SETTINGS

FINE = 4  # frequencies to a turn, and bins to half of the shortest period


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
    return float(np.clip(min(reach / gaps.min() / 2, uneven), 1, FITTING_SETTINGS.max_cycles))


def periodogram(coordinates: Floats, values: Floats, most: float) -> Floats:
    """Return the power of the waves in some values, by a fast Fourier transform of their sums in bins.

    ``coordinates`` has a table for each periodogram, with a row for each of its axes. Index k along an axis of the
    result is k/`FINE` turns over that axis's range, up to ``most``. Before the last axis, negative indices count too.
    """
    count, axes, _ = coordinates.shape
    bins = 2 ** math.ceil(math.log2((2 * FINE if count * axes == 1 else FINE) * most))
    low, spans = coordinates.min(axis=2, keepdims=True), np.ptp(coordinates, axis=2, keepdims=True)
    places = np.rint((coordinates - low) / spans * bins).astype(int)
    shape = (count, *[bins + 1] * axes)
    cells = np.ravel_multi_index((np.arange(count)[:, None], *places.transpose(1, 0, 2)), shape)
    values = values / np.abs(values).max()
    waves: Array = np.bincount(cells.ravel(), np.tile(values, count), math.prod(shape)).reshape(shape)
    top = int(FINE * most)
    kept: Array = np.concatenate([np.arange(top + 1), np.arange(-top, 0)])
    waves = np.fft.rfft(waves, FINE * bins)[..., : top + 1]
    for axis in range(1, axes):
        waves = np.fft.fft(waves, FINE * bins, axis).take(kept, axis)
    return np.asarray((waves.real**2 + waves.imag**2) / (values @ values))


def peaks(x: Floats, values: Floats, most: float) -> tuple[Floats, Floats]:
    """Return the periodogram's peaks as turns over the range of ``x``, the highest first, and their heights.

    The height of noise at any one frequency has an exponential distribution with a mean of 1.
    """
    if not (0 < np.ptp(x) < math.inf and 0 < np.abs(values).max() < math.inf):
        return np.empty(0), np.empty(0)
    (heights,) = periodogram(x[None, None], values, most)
    tops = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]))
    tops = tops[np.argsort(-heights[tops], kind="stable")]
    return tops / FINE, heights[tops]
