"""The screen: the misfit after every move of a parent, from cross products alone."""

from typing import NamedTuple

import numpy as np

from symciper.algebra.terms import Structure
from symciper.arrays import Floats
from symciper.fitting.linear import norms, upper
from symciper.fitting.model_class import Fit

ROUND_OFF = 1e-14


class Projections(NamedTuple):
    """How the candidate columns ``c`` lie against a parent's columns ``S = QR`` and its residual ``r``.

    Attributes
    ----------
    beta, h
        For each term, its coefficient and its entry on the diagonal of the inverse of SᵀS.
    u
        For each term and candidate, the term's coefficient when the candidate is fitted by the parent.
    d
        For each candidate, the sum of squares that this fit leaves.
    cr
        For each candidate, cᵀr.
    doubt
        For each candidate, how far round-off may have moved ``d``.
    """

    loss: float
    beta: Floats
    h: Floats
    u: Floats
    d: Floats
    cr: Floats
    doubt: Floats


def project_candidates(factor: Floats, terms: slice, cross: Floats, squares: Floats) -> Projections:
    """Work out a parent's geometry.

    Parameters
    ----------
    factor
        The triangular factor of the parent's columns and then the target.
    terms
        Which of those columns are terms that a move can take out.
    cross, squares
        The cross products of the same columns with the candidates, and the candidates' own.
    """
    count = factor.shape[1] - 1
    inverse, explained = np.linalg.inv(factor[:count, :count]), factor[:count, -1]
    w = inverse.T @ cross[:-1]  # SᵀS is never formed: its inverse loses twice the digits
    u = inverse @ w
    return Projections(
        float(factor[count:, -1] @ factor[count:, -1]),
        (inverse @ explained)[terms],
        norms(inverse.T)[terms] ** 2,
        u[terms],
        squares - np.einsum("ij,ij->j", w, w),
        cross[-1] - explained @ w,
        ROUND_OFF * (squares + np.sqrt(squares) * (norms(factor[:, :count]) @ np.abs(u))),
    )


def loss_after_moves(geometry: Projections, hopeful: bool) -> Floats:
    """Return a table with a row for each term going out and a column for each candidate coming in.

    The last row and the last column are for none. Where round-off leaves a figure in doubt it is low if
    ``hopeful``, so that nothing good is missed, and otherwise high.
    """
    loss, beta, h, u, d, cr, doubt = geometry
    d = np.maximum(d - doubt, 0) if hopeful else np.maximum(d, 0) + 100 * doubt
    removed = loss + beta**2 / h
    table = np.empty((len(beta) + 1, len(d) + 1))
    table[:-1, -1], table[-1, -1] = removed, loss
    table[-1, :-1] = loss - cr**2 / d
    # This is the search's innermost loop, so it works in place.
    spare = u * (roots := h**-0.5)[:, None]
    gains = spare * (beta * roots)[:, None]
    gains += cr
    gains *= gains
    spare *= spare
    spare += d
    gains /= spare
    np.subtract(removed[:, None], gains, out=table[:-1, :-1])
    if hopeful:
        table -= 1e-9 * table[:, -1:]
        return np.fmax(table, 0)
    if not table.min() >= 0:
        return np.where(table > -0.01 * table[:, -1:], np.maximum(table, 0), np.inf)
    return table


def needed_terms(fit: Fit, slack: float) -> Structure:
    """Remove the weakest term again and again, while that adds less than ``slack`` to the misfit."""
    # The rows of this root of the covariance are deflated in turn, as each coefficient is set to zero.
    root = np.linalg.inv(upper(fit.design))[fit.equation.coefficient_slice]
    terms, beta = list(fit.terms), np.array(fit.equation.coefficients)
    while terms and (rises := beta**2 / norms(root.T) ** 2).min() < slack:
        weakest = int(rises.argmin())
        shares = root @ root[weakest] / (root[weakest] @ root[weakest])
        beta = np.delete(beta - shares * beta[weakest], weakest)
        root = np.delete(root - np.outer(shares, root[weakest]), weakest, axis=0)
        del terms[weakest]
    return tuple(terms)


def orthonormal(columns: Floats) -> Floats:
    """Return a basis, with a row for each sample, of some columns that lie one under another and may be dependent."""
    left, strengths, _ = np.linalg.svd(columns.T / (norms(columns.T) + 1e-300), full_matrices=False)
    return np.asarray(left[:, strengths > 1e-9])
