"""The screen predicts the loss after every move of a parent from cross products alone, without fitting any of them.

A move adds a candidate term, removes one of the parent's terms, or does both. These are the update formulas of
stepwise regression. Let the parent have the columns S, the coefficients β, the residuals r and the loss L. For a
term j and a candidate column c, define

    h = entry (j, j) of (SᵀS)⁻¹
    u = coefficient j in the regression of c on S
    d = the sum of squares that this regression leaves of c

Then the loss after a move is

    add c:               L - (cᵀr)² / d
    remove j:            L + β² / h
    replace j with c:    L + β² / h - (cᵀr + u·β/h)² / (d + u²/h)

The last line applies the first to the parent without j. Removing j gives back to r and to c their parts along the
direction that only j covered, and those parts are β/√h and u/√h. The formulas are exact for a linear fit, and
otherwise hold for its linearization.
"""

from typing import NamedTuple

import numpy as np

from symciper.algebra.terms import Structure
from symciper.arrays import Floats
from symciper.fitting.linear import compute_norms, factor_matrix
from symciper.fitting.model_class import Fit

ROUND_OFF = 1e-14  # the relative error of a cross product
CAUTION = 100  # A cautious estimate allows for so many times the estimated round-off in d.
HOPEFUL_DISCOUNT = 1e-9  # A hopeful estimate is lowered by this share of the loss without the candidate.
MAX_NEGATIVE_LOSS = 0.01  # A cautious estimate further below 0 than this share of that loss is meaningless.
MIN_SINGULAR_VALUE = 1e-9  # Columns of unit norm that come nearer than this to dependence span one dimension less.


class Projections(NamedTuple):
    """What the screen's formulas need to know of one parent and its candidates.

    Attributes
    ----------
    loss
        The parent's loss L.
    coefficients
        β, for each term.
    inverse_diagonal
        h, for each term.
    slopes
        u, with a row for each term and a column for each candidate.
    unexplained
        d, for each candidate.
    residual_products
        cᵀr, for each candidate.
    round_off
        For each candidate, how far round-off may have moved d.
    """

    loss: float
    coefficients: Floats
    inverse_diagonal: Floats
    slopes: Floats
    unexplained: Floats
    residual_products: Floats
    round_off: Floats


def project_candidates(factor: Floats, terms: slice, cross: Floats, squares: Floats) -> Projections:
    """Project candidate columns on a parent's columns S = QR.

    Parameters
    ----------
    factor
        The triangular factor of the parent's columns and, last, the target y.
    terms
        Which of the parent's columns are terms that a move can remove.
    cross
        The cross products of the factor's columns (rows) with the candidates (columns).
    squares
        Each candidate's sum of squares.
    """
    count = factor.shape[1] - 1
    inverse = np.linalg.inv(factor[:count, :count])  # SᵀS is never formed: its inverse loses twice the digits.
    target_components = factor[:count, -1]  # Qᵀy
    target_remainder = factor[count:, -1]
    candidate_components = inverse.T @ cross[:-1]  # Qᵀc = R⁻ᵀSᵀc
    slopes = inverse @ candidate_components
    # d is a difference, so its round-off grows with the size of what cancels in it.
    cancelled_size = compute_norms(factor[:, :count]) @ np.abs(slopes)
    return Projections(
        loss=float(target_remainder @ target_remainder),
        coefficients=(inverse @ target_components)[terms],
        inverse_diagonal=compute_norms(inverse.T)[terms] ** 2,
        slopes=slopes[terms],
        unexplained=squares - np.einsum("ij,ij->j", candidate_components, candidate_components),
        residual_products=cross[-1] - target_components @ candidate_components,
        round_off=ROUND_OFF * (squares + np.sqrt(squares) * cancelled_size),
    )


def compute_move_losses(projections: Projections, hopeful: bool) -> Floats:
    """Return the losses, with a row for each term that is removed and a column for each candidate that is added.

    The last row removes nothing, and the last column adds nothing. Where round-off leaves a loss in doubt, the
    estimate is low if ``hopeful``, so that no good move is missed. Otherwise it is cautious, and high.
    """
    loss, beta, h, u, d, residual_products, round_off = projections
    d = np.maximum(d - round_off, 0) if hopeful else np.maximum(d, 0) + CAUTION * round_off

    loss_after_removal = loss + beta**2 / h
    losses = np.empty((len(beta) + 1, len(d) + 1))
    losses[-1, -1] = loss
    losses[:-1, -1] = loss_after_removal
    losses[-1, :-1] = loss - residual_products**2 / d

    # The replacements are the search's innermost loop, so they are computed in place.
    inverse_root_h = h**-0.5
    denominators = u * inverse_root_h[:, None]  # u/√h
    gains = denominators * (beta * inverse_root_h)[:, None]  # u·β/h
    gains += residual_products
    gains *= gains  # (cᵀr + u·β/h)²
    denominators *= denominators
    denominators += d  # d + u²/h
    gains /= denominators
    np.subtract(loss_after_removal[:, None], gains, out=losses[:-1, :-1])

    if hopeful:
        losses -= HOPEFUL_DISCOUNT * losses[:, -1:]
        return np.fmax(losses, 0)
    if losses.min() >= 0:
        return losses
    is_meaningful = losses > -MAX_NEGATIVE_LOSS * losses[:, -1:]  # NaN fails this test too.
    return np.where(is_meaningful, np.maximum(losses, 0), np.inf)


def eliminate_weak_terms(fit: Fit, max_rise: float) -> Structure:
    """Return the terms that survive backward elimination, in which each removal adds less than ``max_rise`` loss."""
    terms = list(fit.terms)
    coefficients = np.array(fit.equation.coefficients)
    # This root of the covariance has a row for each term, whose squared norm is the term's h.
    root = np.linalg.inv(factor_matrix(fit.design))[fit.equation.coefficient_slice]
    while terms:
        rises = coefficients**2 / compute_norms(root.T) ** 2
        if not rises.min() < max_rise:
            break
        # Setting a coefficient to 0 moves the others by their regression on it, and deflates their covariance.
        weakest = int(rises.argmin())
        slopes = root @ root[weakest] / (root[weakest] @ root[weakest])
        coefficients = np.delete(coefficients - slopes * coefficients[weakest], weakest)
        root = np.delete(root - np.outer(slopes, root[weakest]), weakest, axis=0)
        del terms[weakest]
    return tuple(terms)


def compute_orthonormal_basis(columns: Floats) -> Floats:
    """Return an orthonormal basis, with a row for each sample, of some columns that may be dependent.

    The given columns lie one under another.
    """
    unit_columns = columns.T / (compute_norms(columns.T) + 1e-300)
    basis, singular_values, _ = np.linalg.svd(unit_columns, full_matrices=False)
    return np.asarray(basis[:, singular_values > MIN_SINGULAR_VALUE])
