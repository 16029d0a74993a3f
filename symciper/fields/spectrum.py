"""Estimating a field's noise, and the frequencies along each axis at which it stands above that noise."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.fields.settings import FIELD_SETTINGS

MIN_LINES = 16  # that are read along an axis, however long it is


class Band(NamedTuple):
    """Two frequencies along an axis, in radians per step.

    Attributes
    ----------
    bulk
        Nearly all the power of the field's gradient lies below this one.
    limit
        There is only noise above this one.
    """

    bulk: float
    limit: float


def analyse_fields(fields: Mapping[str, Array]) -> tuple[dict[str, float], list[Band]]:
    """Return the variance of each field's noise, and for each axis a band that covers all fields."""
    variances = {}
    bands = []
    for name, field in fields.items():
        all_lines = [_sample_lines(field, axis) for axis in range(field.ndim)]
        # The field itself adds to each estimate, and least along the axis on which it is best resolved.
        variances[name] = min(map(_estimate_noise_variance, all_lines))
        bands.append([_find_band(lines, variances[name]) for lines in all_lines])
    return variances, [Band(*widest) for widest in np.max(bands, axis=0).tolist()]


def _sample_lines(field: Array, axis: int) -> Floats:
    """Return some of a field's lines along an axis, as rows."""
    lines = np.moveaxis(field, axis, -1)
    total = field.size // field.shape[axis]
    count = min(total, max(FIELD_SETTINGS.spectrum_values // field.shape[axis], MIN_LINES))
    chosen = np.sort(np.random.default_rng(0).choice(total, count, replace=False))
    return np.asarray(lines[np.unravel_index(chosen, lines.shape[:-1])], dtype=float)


def _estimate_noise_variance(lines: Floats) -> float:
    """The k-th difference of white noise has C(2k, k) times its variance."""
    order = FIELD_SETTINGS.noise_difference_order
    return float(np.mean(np.diff(lines, order) ** 2)) / math.comb(2 * order, order)


def _find_band(lines: Floats, noise_variance: float) -> Band:
    """Find the band from the mean periodogram of some lines."""
    count, size = lines.shape
    window = np.hanning(size)
    centred = lines - lines.mean(axis=1, keepdims=True)
    power = np.mean(np.abs(np.fft.rfft(centred * window)) ** 2, axis=0) / (window @ window)
    frequencies = 2 * np.pi * np.fft.rfftfreq(size)

    is_signal = power > noise_variance * (1 + FIELD_SETTINGS.signal_deviations / math.sqrt(count))
    # A lone frequency above the threshold is chance, since the window spreads a real one over its neighbours.
    is_signal[1:] &= is_signal[:-1]
    gradient_power = np.cumsum(np.where(is_signal, power - noise_variance, 0) * frequencies**2)
    if not gradient_power[-1] > 0:
        return Band(0.0, 0.0)
    bulk = frequencies[np.searchsorted(gradient_power, FIELD_SETTINGS.covered_power * gradient_power[-1])]
    return Band(float(bulk), float(frequencies[is_signal][-1]))
