"""The screen for grids of candidate functions: the least-squares gain of each candidate, alone and in pairs.

Let the residual r be orthogonal to the columns that are already in a fit, and let c be the part of a candidate that is
orthogonal to them. Adding the candidate then lowers the loss by (c·r)² / (c·c). That is its *gain*.
"""

from typing import NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.fitting.linear import compute_norms

# Lagrange's weights, which interpolate five neighbouring grid points at 161 positions around the middle one.
_LAGRANGE = (np.vander(np.linspace(-0.8, 0.8, 161), 5) @ np.linalg.inv(np.vander(np.arange(-2.0, 3), 5))).T
# The products of those weights in pairs, which interpolate a 5 by 5 Gram matrix.
_LAGRANGE_PAIRS = (_LAGRANGE[:, None] * _LAGRANGE).reshape(25, -1)

_CHUNK_ROWS = 32  # of the table of pairs, which stay in cache together


class OpeningBatch(NamedTuple):
    """The linear problems at several openings, which are positions where a factor may join a fit.

    The first axis of each array runs over the openings, and the last over the samples.

    Attributes
    ----------
    weights
        What a factor is multiplied by at the opening.
    vectors
        Along the middle axis: the residual, then an orthonormal basis that it is orthogonal to, then zeros as padding.
    """

    weights: Floats
    vectors: Floats


def compute_pair_gains(basis: Floats, residual: Floats, columns: Floats) -> Floats:
    """Return the gain of every two candidates together, beside an orthonormal basis. The diagonal has each alone.

    ``columns`` has a row for each candidate. For unit candidates a and b, the gain is
    (a·r)² + ((a·b)(a·r) - b·r)² / (1 - (a·b)²).
    """
    full_norms = compute_norms(columns.T)
    columns = columns - columns @ basis @ basis.T
    projected_norms = compute_norms(columns.T)
    columns /= np.where(projected_norms > 1e-7 * full_norms, projected_norms, np.inf)[:, None]
    correlations = columns @ residual
    table = columns @ columns.T  # holds the cosines a·b at first, and is turned into the gains in place
    for start in range(0, len(table), _CHUNK_ROWS):
        chunk = table[start : start + _CHUNK_ROWS]
        chunk_correlations = correlations[start : start + _CHUNK_ROWS, None]
        squared_sines = np.maximum(1 - chunk * chunk, 1e-6)
        chunk *= chunk_correlations
        chunk -= correlations
        chunk *= chunk
        chunk /= squared_sines
        chunk += chunk_correlations * chunk_correlations
    return np.asarray(table)


def screen_grids(openings: OpeningBatch, factors: Floats, squares: Floats, starts: Array) -> tuple[Array, Floats]:
    """Find the best factor of each grid at each opening.

    A grid is too coarse to show that one function can replace another, so the loss is interpolated between the best
    factor's neighbours.

    Parameters
    ----------
    factors, squares
        The values of all grids' factors, with a row for each factor, and the squares of those values.
    starts
        The row at which each grid begins and, last, the number of rows.

    Returns
    -------
    best, losses
        The row of the best factor and its estimated loss, with a row for each grid and a column for each opening.
    """
    opening_count, vector_count, samples = openings.vectors.shape
    weighted_vectors = (openings.vectors * openings.weights[:, None]).reshape(-1, samples)
    # The axes are (factor, opening, vector). Vector 0 is the residual, and the others are the basis.
    products = (factors @ weighted_vectors.T).reshape(len(factors), opening_count, vector_count)
    full_squares = squares @ np.square(openings.weights).T
    projected_squares = full_squares - np.einsum("ijk,ijk->ij", products[..., 1:], products[..., 1:])
    gains = np.square(products[..., 0]) / (np.maximum(projected_squares, 0) + 1e-11 * full_squares + 1e-300)
    gains[~np.isfinite(gains)] = 0

    first_rows = starts[:-1]
    lengths = np.diff(starts)
    best_gains = np.maximum.reduceat(gains, first_rows)
    is_best = gains == np.repeat(best_gains, lengths, axis=0)
    best = np.maximum.reduceat(np.where(is_best, np.arange(len(factors))[:, None], 0), first_rows)

    long_grids = np.flatnonzero(lengths > 1)
    neighbours = best[long_grids, :, None] + np.arange(-2, 3)
    neighbours = np.clip(neighbours, first_rows[long_grids, None, None], starts[long_grids + 1, None, None] - 1)
    for opening in range(opening_count):
        rows = neighbours[:, opening]
        interpolated = _interpolate_gains(factors[rows] * openings.weights[opening], products[rows, opening])
        best_gains[long_grids, opening] = np.fmax(best_gains[long_grids, opening], interpolated)

    losses_before = np.square(openings.vectors[:, 0]).sum(axis=1)
    return best, np.maximum(losses_before - best_gains, 0)


def _interpolate_gains(values: Floats, products: Floats) -> Floats:
    """Return, for each grid, the largest gain of a factor that is interpolated between five neighbours.

    ``values`` are the weighted neighbours, and ``products`` their products with the residual and with the basis.
    """
    grams = values @ values.transpose(0, 2, 1)
    floor = 1e-12 * grams[:, 2, 2, None] + 1e-300
    grams -= products[..., 1:] @ products[..., 1:].transpose(0, 2, 1)
    projected_squares = np.maximum(grams.reshape(-1, 25) @ _LAGRANGE_PAIRS, 0)
    gains = np.square(products[..., 0] @ _LAGRANGE) / (projected_squares + floor)
    return np.asarray(gains.max(axis=1))
