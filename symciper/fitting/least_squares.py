"""Solves and inverts with columns of any sizes. Each is scaled to unit norm first, so that its unit decides nothing."""

import numpy as np

from symciper.arrays import Floats
from symciper.fitting.linear import compute_norms

MIN_PIVOT = 1e-15  # A triangular factor is singular if a diagonal entry is below this share of its column's norm.


def solve_scaled(design: Floats, target: Floats, rcond: float | None = None) -> Floats:
    """Return the x that minimizes ``|design @ x - target|``, with a column for each column of the target.

    Singular values of the scaled design below ``rcond`` times the largest count as 0. By default that is round-off.
    A column of zeros gets the coefficient 0. All values have to be finite.

    >>> solve_scaled(np.array([[1e-20, 0], [0, 1e20], [0, 0]]), np.array([2e-20, 3e20, 0])).round(9).tolist()
    [2.0, 3.0]
    """
    scales = compute_norms(design)
    scales[scales == 0] = 1
    solution: Floats = np.linalg.lstsq(design / scales, target, rcond=rcond)[0]
    return np.asarray((solution.T / scales).T)


def invert_factor(factor: Floats) -> Floats | None:
    """Return the inverse of a triangular factor, or None if the factor is singular or not square."""
    scales = compute_norms(factor)
    is_square = len(factor) == len(scales)
    if not is_square or not (np.abs(np.diag(factor)) > MIN_PIVOT * scales).all():
        return None
    return np.asarray(np.linalg.inv(factor / scales) / scales[:, None])
