"""The screen for grids of candidate functions, alone and in pairs."""

from typing import NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.fitting.linear import norms

# Lagrange's weights on five points, for places near the middle one, and their products in pairs.
_BETWEEN = (np.vander(np.linspace(-0.8, 0.8, 161), 5) @ np.linalg.inv(np.vander(np.arange(-2.0, 3), 5))).T


_PAIRED = (_BETWEEN[:, None] * _BETWEEN).reshape(25, -1)


def pair_gains(basis: Floats, residual: Floats, columns: Floats) -> Floats:
    """Return the fall in the misfit from each two columns together, beside a basis. The diagonal has each alone."""
    sizes = norms(columns.T)
    columns = columns - columns @ basis @ basis.T
    spare = norms(columns.T)
    columns /= np.where(spare > 1e-7 * sizes, spare, np.inf)[:, None]
    pull, gains = columns @ residual, columns @ columns.T
    for first in range(0, len(gains), 32):  # a few rows at a time, which stay in cache
        alike, own = gains[first : first + 32], pull[first : first + 32, None]
        apart = np.maximum(1 - alike * alike, 1e-6)
        alike *= own
        alike -= pull
        alike *= alike
        alike /= apart
        alike += own * own
    return np.asarray(gains)


class Openings(NamedTuple):
    """Some places where a factor may join a fit, one along the first axis of each array.

    Attributes
    ----------
    weights
        What the factor is multiplied by there.
    rows
        The residual, and then an orthonormal basis that it is normal to, filled up with zeros.
    """

    weights: Floats
    rows: Floats


def best_of_grids(openings: Openings, factors: Floats, squares: Floats, starts: Array) -> tuple[Array, Floats]:
    """Return, for each grid of factors (down) and each opening (across), the best factor and about its misfit.

    ``starts`` says where each grid begins among the ``factors``, and where the last ends. A grid is too coarse to show
    that one function can take another's place, so the misfit is the least between the best factor's neighbours.
    """
    count, size, samples = openings.rows.shape
    weighted = (openings.rows * openings.weights[:, None]).reshape(-1, samples)
    products = (factors @ weighted.T).reshape(len(factors), count, size)
    whole = squares @ np.square(openings.weights).T
    spare = whole - np.einsum("ijk,ijk->ij", products[..., 1:], products[..., 1:])
    gains = np.square(products[..., 0]) / (np.maximum(spare, 0) + 1e-11 * whole + 1e-300)
    gains[~np.isfinite(gains)] = 0
    firsts, lengths, across = starts[:-1], np.diff(starts), np.arange(count)
    most = np.maximum.reduceat(gains, firsts)
    is_best = gains == np.repeat(most, lengths, axis=0)
    best = np.maximum.reduceat(np.where(is_best, np.arange(len(factors))[:, None], 0), firsts)
    grids = np.flatnonzero(lengths > 1)
    runs = best[grids, :, None] + np.arange(-2, 3)
    runs = np.clip(runs, firsts[grids, None, None], starts[grids + 1, None, None] - 1)
    for place in across.tolist():
        values, along = factors[runs[:, place]] * openings.weights[place], products[runs[:, place], place]
        grams = values @ values.transpose(0, 2, 1)
        floor = 1e-12 * grams[:, 2, 2, None] + 1e-300
        grams -= along[..., 1:] @ along[..., 1:].transpose(0, 2, 1)
        between = np.square(along[..., 0] @ _BETWEEN) / (np.maximum(grams.reshape(-1, 25) @ _PAIRED, 0) + floor)
        most[grids, place] = np.fmax(most[grids, place], between.max(axis=1))
    total = np.square(openings.rows[:, 0]).sum(axis=1)
    return best, np.maximum(total - most, 0)
