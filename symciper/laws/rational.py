"""Rational approximation by Levy's method, with the reweighting of Sanathanan and Koerner.

The equation y = P/Q is not linear in the coefficients of Q, but P - y·Q = 0 is linear in those of both polynomials.
Its residuals are Q times the true ones, so the rows are weighted by 1/Q of the previous pass.
"""

import numpy as np

from symciper.arrays import Floats
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linear import factor_matrix
from symciper.laws.settings import LAW_SETTINGS

ROUND_OFF = 1e-22  # of a sum of squares


def fit_ratio(monomials: Floats, target: Floats, weights: Floats, slack: float) -> tuple[Floats, Floats, float]:
    """Return sparse coefficients of P and of Q, and the loss of P/Q.

    ``monomials`` has a row of values for each monomial. A monomial is dropped if that adds less than the share
    ``slack`` to the loss of the linear problem.
    """
    count = len(monomials)
    columns = np.vstack([monomials, -target * monomials])
    row_weights = weights
    for _ in range(LAW_SETTINGS.ratio_passes):
        design = columns * row_weights
        sizes = np.linalg.norm(design, axis=1) + 1e-300
        design /= sizes[:, None]
        factor = factor_matrix(design.T)
        # With P projected out, the best Q of unit norm is the last right singular vector.
        _, _, right_vectors = np.linalg.svd(factor[count:, count:])
        scaled_denominator = right_vectors[-1]
        magnitudes = np.abs(scaled_denominator / sizes[count:] @ monomials)
        row_weights = weights / np.maximum(magnitudes, np.quantile(magnitudes, LAW_SETTINGS.min_denominator_quantile))

    pivot = count + int(np.abs(scaled_denominator).argmax())
    numerator, denominator = np.split(_eliminate_backwards(factor, pivot, slack) / sizes, 2)
    predicted = (numerator @ monomials) / (denominator @ monomials)
    return numerator, denominator, float(np.square((target - predicted) * weights).sum())


def _eliminate_backwards(factor: Floats, pivot: int, slack: float) -> Floats:
    """Return a sparse c with c[pivot] = 1 that makes factor @ c small, by dropping the weakest column in turn."""
    size = factor.shape[1]
    kept = [index for index in range(size) if index != pivot]
    while True:
        solution = solve_scaled(factor[:, kept], -factor[:, pivot], 1e-14)
        loss = float(np.square(factor[:, kept] @ solution + factor[:, pivot]).sum())
        loss_increases = np.square(solution / np.linalg.norm(np.linalg.pinv(factor[:, kept], 1e-14), axis=1))
        if len(kept) == 1 or loss_increases.min() > slack * loss + ROUND_OFF:
            break
        del kept[int(loss_increases.argmin())]
    coefficients = np.zeros(size)
    coefficients[kept] = solution
    coefficients[pivot] = 1
    return coefficients
