"""An exhaustive search for the best two functions from some grids, for when neither pays alone."""

from typing import NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.laws.grid_screen import compute_pair_gains

NO_PARTNER = -1  # the second index of a candidate that stands alone
_CHUNK_PAIRS = 128  # that stay in cache together


class BestPairs(NamedTuple):
    """The best candidates of every two grids, and of every grid alone, with an entry for each.

    Attributes
    ----------
    grids, rows
        The indices of the two grids, and of their best candidates among the rows of all grids.
    losses
        The estimated loss with those candidates.
    """

    grids: Array
    rows: Array
    losses: Floats


def find_best_pairs(basis: Floats, residual: Floats, columns: Floats, starts: Array) -> BestPairs:
    """Try every two candidates beside an orthonormal basis that the residual is orthogonal to.

    ``columns`` has a row for each candidate. ``starts`` has the row at which each grid begins and, last, their number.
    """
    grids, rows = _choose_pairs(compute_pair_gains(basis, residual, columns), starts)
    return BestPairs(grids, rows, _estimate_losses(basis, residual, columns, starts, rows))


def _choose_pairs(gains: Floats, starts: Array) -> tuple[Array, Array]:
    """Return the grids and the rows of the largest gain in each block of the table's upper triangle."""
    first_rows = starts[:-1]
    lengths = np.diff(starts)
    grids: list[Array] = []
    rows: list[Array] = []
    for grid, first_row in enumerate(first_rows.tolist()):
        # This grid's candidates, against its own and those of all later grids. Indices count from `first_row`.
        block = gains[first_row : starts[grid + 1], first_row:]
        partner_gains = block.max(axis=0)
        partner_starts = first_rows[grid:] - first_row
        is_best = partner_gains == np.repeat(np.maximum.reduceat(partner_gains, partner_starts), lengths[grid:])
        partners = np.maximum.reduceat(np.where(is_best, np.arange(len(partner_gains)), 0), partner_starts)
        grids.append(np.column_stack([np.full(len(partners), grid), np.arange(grid, len(first_rows))]))
        rows.append(np.column_stack([block[:, partners].argmax(axis=0), partners]) + first_row)

        grids.append(np.array([[grid, NO_PARTNER]]))
        rows.append(np.array([[first_row + block.diagonal().argmax(), NO_PARTNER]]))
    return np.vstack(grids), np.vstack(rows)


def _estimate_losses(basis: Floats, residual: Floats, columns: Floats, starts: Array, pairs: Array) -> Floats:
    """Return the loss with each pair of rows.

    Grids are coarse, so each candidate may also slide along its grid, to the first order: the fit includes the
    difference between its two neighbours.
    """
    indices = np.arange(len(columns))
    lengths = np.diff(starts)
    following = columns[np.minimum(indices + 1, np.repeat(starts[1:] - 1, lengths))]
    preceding = columns[np.maximum(indices - 1, np.repeat(starts[:-1], lengths))]
    values = _project_and_normalize(basis, columns)
    slopes = _project_and_normalize(basis, following - preceding)
    losses = np.empty(len(pairs))
    for start in range(0, len(pairs), _CHUNK_PAIRS):
        chunk = slice(start, start + _CHUNK_PAIRS)
        design = np.concatenate([values[pairs[chunk]], slopes[pairs[chunk]]], axis=1)
        correlations = design @ residual
        solutions = np.linalg.solve(design @ design.transpose(0, 2, 1) + 1e-11 * np.eye(4), correlations[..., None])
        losses[chunk] = residual @ residual - np.einsum("ij,ij->i", solutions[..., 0], correlations)
    return np.maximum(losses, 0)


def _project_and_normalize(basis: Floats, columns: Floats) -> Floats:
    """Return the part of each candidate that is orthogonal to a basis, with a norm of 1.

    A last row of zeros is added, which the index `NO_PARTNER` selects.
    """
    projected = columns - columns @ basis @ basis.T
    sizes = np.linalg.norm(projected, axis=1)
    projected /= np.where(sizes > 1e-7 * np.linalg.norm(columns, axis=1), sizes, np.inf)[:, None]
    return np.vstack([projected, np.zeros(len(basis))])
