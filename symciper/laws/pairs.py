"""The best two functions from some grids, for when neither pays alone."""

from typing import NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.laws.grid_screen import pair_gains


class BestPairs(NamedTuple):
    """For each two grids, and each grid alone: their indices, their best rows, and about the misfit that is left."""

    grids: Array
    rows: Array
    misfits: Floats


def best_pairs(basis: Floats, residual: Floats, columns: Floats, starts: Array) -> BestPairs:
    """Try every two of some columns beside an orthonormal basis. ``starts`` says where each grid of them begins.

    Grids are coarse, so the best two of each are also allowed to slide along theirs, to the first order. A grid alone
    is paired with the index -1.
    """
    firsts, lengths, places = starts[:-1], np.diff(starts), np.arange(len(columns))
    gains = pair_gains(basis, residual, columns)
    grids: list[Array] = []
    rows: list[Array] = []
    for grid, first in enumerate(firsts.tolist()):
        block = gains[first : starts[grid + 1], first:]
        most = block.max(axis=0)
        later = firsts[grid:] - first
        is_best = most == np.repeat(np.maximum.reduceat(most, later), lengths[grid:])
        partners = np.maximum.reduceat(np.where(is_best, places[: len(most)], 0), later)
        grids += [np.column_stack([np.full(len(later), grid), np.arange(grid, len(firsts))]), np.array([[grid, -1]])]
        rows.append(np.column_stack([block[:, partners].argmax(axis=0), partners]) + first)
        rows.append(np.array([[first + block.diagonal().argmax(), -1]]))
    chosen = np.vstack(rows)
    above = columns[np.minimum(places + 1, np.repeat(starts[1:] - 1, lengths))]
    below = columns[np.maximum(places - 1, np.repeat(firsts, lengths))]
    values, slopes = (_unit_residuals(basis, own) for own in (columns, above - below))
    losses = np.empty(len(chosen))
    for first in range(0, len(chosen), 128):  # so many stay in cache
        some = chosen[first : first + 128]
        design = np.concatenate([values[some], slopes[some]], axis=1)
        pulls = design @ residual
        solved = np.linalg.solve(design @ design.transpose(0, 2, 1) + 1e-11 * np.eye(4), pulls[..., None])
        losses[first : first + 128] = residual @ residual - np.einsum("ij,ij->i", solved[..., 0], pulls)
    return BestPairs(np.vstack(grids), chosen, np.maximum(losses, 0))


def _unit_residuals(basis: Floats, columns: Floats) -> Floats:
    """Return what a basis leaves of each column, scaled to a norm of 1, and last a column of zeros."""
    spare = columns - columns @ basis @ basis.T
    sizes = np.linalg.norm(spare, axis=1)
    spare /= np.where(sizes > 1e-7 * np.linalg.norm(columns, axis=1), sizes, np.inf)[:, None]
    return np.vstack([spare, np.zeros(len(basis))])
