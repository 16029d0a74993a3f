"""Rational approximation: y·Q = P is linear in the coefficients of both polynomials (Padé's and Levy's method)."""

import numpy as np

from symciper.arrays import Floats
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linear import upper

ROUND_OFF = 1e-22  # of a sum of squares


def fit_ratio(monomials: Floats, target: Floats, weights: Floats, slack: float) -> tuple[Floats, Floats, float]:
    """Return sparse coefficients of P and of Q for some monomials, and the misfit of P/Q.

    The rows are weighed again by 1/Q (Sanathanan and Koerner). Monomials then go, the weakest first, for as long as
    each adds less than the share ``slack`` to the linear problem's misfit.
    """
    count, columns = len(monomials), np.vstack([monomials, -target * monomials])
    trust = weights
    for _ in range(3):
        design = columns * trust
        sizes = np.linalg.norm(design, axis=1) + 1e-300
        design /= sizes[:, None]
        factor = upper(design.T)
        denominator = np.linalg.svd(factor[count:, count:])[2][-1]
        values = np.abs(denominator / sizes[count:] @ monomials)
        trust = weights / np.maximum(values, np.quantile(values, 0.05))
    lead = count + int(np.abs(denominator).argmax())
    kept = [place for place in range(2 * count) if place != lead]
    while True:
        solution = solve_scaled(factor[:, kept], -factor[:, lead], 1e-14)
        loss = float(np.square(factor[:, kept] @ solution + factor[:, lead]).sum())
        rises = np.square(solution / np.linalg.norm(np.linalg.pinv(factor[:, kept], 1e-14), axis=1))
        if len(kept) == 1 or rises.min() > slack * loss + ROUND_OFF:
            break
        del kept[int(rises.argmin())]
    coefficients = np.zeros(2 * count)
    coefficients[kept], coefficients[lead] = solution, 1
    above, below = np.split(coefficients / sizes, 2)
    return above, below, float(np.square((target - (above @ monomials) / (below @ monomials)) * weights).sum())
