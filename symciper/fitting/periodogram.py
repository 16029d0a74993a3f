"""Computes periodograms of rows with any spacing, by a fast Fourier transform of their sums in narrow bins.

A frequency is given in *cycles* over the range of its coordinate.
"""

import math

import numpy as np

from symciper.arrays import Array, Floats
from symciper.fitting.settings import FITTING_SETTINGS

OVERSAMPLING = 4  # the oversampling: frequencies for each cycle, and the fewest bins in the shortest period


def compute_max_cycles(x: Floats, rows: float) -> float:
    """Return the most cycles over the range of ``x`` that can be told from fewer, if ``x`` is a sample of ``rows``.

    On an even grid that is the Nyquist limit. Uneven rows have no such limit, and get a few cycles for each row.

    >>> compute_max_cycles(np.repeat(np.arange(101.0), 3), 303)
    50.0
    """
    gaps = np.diff(np.unique(x))
    span = gaps.sum()
    if not len(gaps) or not np.isfinite(span):
        return 1.0
    nyquist_limit = span / gaps.min() / 2
    uneven_limit = max(2 * rows, span / np.median(gaps) / 2)
    return float(np.clip(min(nyquist_limit, uneven_limit), 1, FITTING_SETTINGS.max_cycles))


def compute_periodogram(coordinates: Floats, values: Floats, max_cycles: float) -> Floats:
    """Return the power of some values at each frequency, for several choices of coordinates at once.

    Parameters
    ----------
    coordinates
        An array of shape (periodograms, axes, samples). With two axes, the waves are plane waves.
    values
        One value for each sample.
    max_cycles
        The highest frequency along each axis.

    Returns
    -------
    ndarray
        The first index is the periodogram. Index k along each further axis means ``k / OVERSAMPLING`` cycles. All axes
        but the last also have negative frequencies, at negative indices.
    """
    count, axis_count, _ = coordinates.shape
    bins_per_cycle = 2 * OVERSAMPLING if count * axis_count == 1 else OVERSAMPLING
    bin_count = 2 ** math.ceil(math.log2(bins_per_cycle * max_cycles))
    values = values / np.abs(values).max()
    sums = _sum_in_bins(coordinates, values, bin_count)

    highest = int(OVERSAMPLING * max_cycles)
    both_signs: Array = np.concatenate([np.arange(highest + 1), np.arange(-highest, 0)])
    spectrum: Array = np.fft.rfft(sums, OVERSAMPLING * bin_count)[..., : highest + 1]
    for axis in range(1, axis_count):
        spectrum = np.fft.fft(spectrum, OVERSAMPLING * bin_count, axis).take(both_signs, axis)
    return np.asarray((spectrum.real**2 + spectrum.imag**2) / (values @ values))


def _sum_in_bins(coordinates: Floats, values: Floats, bin_count: int) -> Array:
    """Add each value to the nearest point of an even grid, with one grid for each periodogram."""
    count, axis_count, _ = coordinates.shape
    low = coordinates.min(axis=2, keepdims=True)
    spans = np.ptp(coordinates, axis=2, keepdims=True)
    bins = np.rint((coordinates - low) / spans * bin_count).astype(int)
    shape = (count,) + (bin_count + 1,) * axis_count
    cells = np.ravel_multi_index((np.arange(count)[:, None], *bins.transpose(1, 0, 2)), shape)
    return np.bincount(cells.ravel(), np.tile(values, count), math.prod(shape)).reshape(shape)


def find_peaks(x: Floats, values: Floats, max_cycles: float) -> tuple[Floats, Floats]:
    """Return the frequencies of the periodogram's peaks, the strongest first, and their powers.

    The power of noise at any one frequency has an exponential distribution with a mean of 1.
    """
    if not (0 < np.ptp(x) < math.inf and 0 < np.abs(values).max() < math.inf):
        return np.empty(0), np.empty(0)
    (powers,) = compute_periodogram(x[None, None], values, max_cycles)
    is_peak = (powers[1:-1] > powers[:-2]) & (powers[1:-1] >= powers[2:])
    indices = 1 + np.flatnonzero(is_peak)
    indices = indices[np.argsort(-powers[indices], kind="stable")]
    return indices / OVERSAMPLING, powers[indices]
