"""The test functions along one axis, and the stencils that take derivatives along it.

A test function of the whole grid is a product of one from each axis. Along an axis they are cosines, tapered to 0 at
both ends and made orthonormal. So each picks out about one frequency, and their noises are nearly independent.

All derivatives are per step of the grid. A derivative is moved onto a test function by applying the transposed stencil
to it. That is summation by parts, which is exact.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symciper.arrays import Floats
from symciper.fields.settings import FIELD_SETTINGS
from symciper.fields.spectrum import Band

# On a longer axis the stencil skips points, as the fourth difference of a slow wave would be lost in round-off.
MAX_DENSE_POINTS = 2000


class Basis(NamedTuple):
    """The test functions and the filters of one axis.

    Attributes
    ----------
    weights
        For each order of derivative, an array of shape (test functions, points). Its product with some values is the
        integral of their derivative against each test function.
    filters
        For each order, the stencil that estimates a derivative of the noisy data. That of order 0 changes nothing.
    top_frequency
        That of the fastest test function, as a share of the Nyquist frequency.
    """

    weights: list[Floats]
    filters: list[Floats]
    top_frequency: float


def build_bases(shape: Sequence[int], bands: Sequence[Band]) -> list[Basis]:
    """Return a basis for each axis, which covers its band as far as the limit on rows allows."""
    settings = FIELD_SETTINGS
    radii = [settings.stencil_radius]
    radii += [_choose_filter_radius(size, band) for size, band in zip(shape[1:], bands[1:], strict=True)]
    reaches = []  # in half waves along the axis
    for size, band, radius in zip(shape, bands, radii, strict=True):
        wanted = max(math.ceil(band.bulk * size / math.pi), settings.min_modes)
        reaches.append(min(wanted, max((size - 2 * radius) // settings.points_per_mode, 3)))
    counts = []
    for size, reach in zip(shape, reaches, strict=True):
        affordable = max(settings.max_basis_values // size, settings.min_modes)
        counts.append(min(reach, settings.max_modes, affordable))
    while math.prod(counts) > settings.max_rows:
        counts[counts.index(max(counts))] -= 1

    bases = []
    for axis, size in enumerate(shape):
        taper = settings.space_taper if axis else settings.time_taper
        max_order = settings.max_derivative if axis else 2
        half_waves = _spread_frequencies(counts[axis], reaches[axis])
        weights = _build_weights(size, radii[axis], half_waves, taper, max_order)
        filters = [build_stencil(radii[axis], order) for order in range(max_order + 1)]
        filters[0] = np.eye(1, 2 * radii[axis] + 1, radii[axis])[0]
        bases.append(Basis(weights, filters, top_frequency=(reaches[axis] + taper) / (size - 2 * radii[axis])))
    return bases


def _choose_filter_radius(size: int, band: Band) -> int:
    """Return the radius of the widest filter that leaves the band as it is."""
    settings = FIELD_SETTINGS
    radius = settings.max_filter_share * size
    if band.limit:
        radius = min(radius, settings.filter_passband / band.limit)
    return max(int(radius), settings.stencil_radius)


def _spread_frequencies(count: int, reach: int) -> Floats:
    """Return some whole numbers below ``reach``. If they cannot be all, the gaps grow with the frequency."""
    indices = np.arange(count)
    return np.asarray(indices + np.floor((reach - count) * (indices / (count - 1)) ** 3))


def build_stencil(radius: int, order: int) -> Floats:
    """Return the Savitzky-Golay weights for a derivative. At the least radius they are the central differences.

    >>> (840 * build_stencil(4, 1)).round().astype(int).tolist()
    [3, -32, 168, -672, 0, 672, -168, 32, -3]
    """
    powers = np.vander(np.linspace(-1, 1, 2 * radius + 1), 2 * FIELD_SETTINGS.stencil_radius + 1, increasing=True)
    return np.asarray(np.linalg.pinv(powers)[order] * math.factorial(order) / radius**order)


def _build_weights(size: int, margin: int, half_waves: Floats, taper: int, max_order: int) -> list[Floats]:
    """Return `Basis.weights` for test functions that are 0 within a margin of each end."""
    radius = FIELD_SETTINGS.stencil_radius
    stride = math.ceil(size / max(MAX_DENSE_POINTS, 20 * half_waves[-1]))
    margin = max(margin, radius * stride)
    angles = np.linspace(0, np.pi, size - 2 * margin + 2)[1:-1]
    functions = np.linalg.qr((np.sin(angles) ** taper * np.cos(np.outer(half_waves, angles))).T)[0].T
    # In the eigenvectors of the slopes' cross products, the noise of a first derivative is independent too.
    slopes = np.diff(functions, prepend=0, append=0)
    functions = np.linalg.eigh(slopes @ slopes.T)[1].T @ functions

    weights = [np.pad(functions, ((0, 0), (margin, margin)))]
    for order in range(1, max_order + 1):
        moved = np.zeros(weights[0].shape)
        for offset, factor in enumerate(build_stencil(radius, order) / stride**order, -radius):
            start = margin + offset * stride
            moved[:, start : start + len(angles)] += factor * functions
        weights.append(moved)
    return weights
