"""Linear least squares, on a triangular factor that stands in for the rows."""

from collections.abc import Sequence

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import ONE, Structure, Term
from symciper.arrays import Floats
from symciper.fitting.columns import Columns
from symciper.fitting.form import Fit, Form

RCOND = 1e-12  # columns of unit norm that come nearer than this to dependence cannot be told apart
WELL_SEPARATED = 1e-3


def upper(matrix: Floats) -> Floats:
    """Return the R of a matrix's QR decomposition."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def triangle(columns: Floats, quick: bool = False) -> Floats:
    """Return R, whose columns have the same cross products as these, which lie one under another.

    A column that is not finite comes out as NaN, so that no fit can use it. With ``quick``, Cholesky's factor
    is taken where the columns are so well separated that squaring them costs few digits.
    """
    if quick:
        products = columns @ columns.T
        try:
            lower = np.linalg.cholesky(products)
            if (np.diag(lower) > WELL_SEPARATED * np.sqrt(np.diag(products))).all():
                return np.asarray(lower.T, dtype=float)
        except np.linalg.LinAlgError:
            pass
    finite = np.isfinite(np.einsum("ij,ij->i", columns, columns))
    factor = upper((columns if finite.all() else np.where(finite[:, None], columns, 0)).T)
    factor[:, ~finite] = np.nan
    return factor


def merge_triangles(first: Floats, second: Floats) -> Floats:
    return triangle(np.vstack([first, second]).T)


def block_triangle(columns: Columns, terms: Sequence[Term], quick: bool) -> Floats:
    """Return the factor of the constant, some terms and the target."""
    if columns.block.windows is not None:
        return triangle(np.vstack([columns.mix(columns.stack((ONE, *terms))), columns.target]))
    return triangle(columns.mix(np.array([*map(columns.term, (ONE, *terms)), columns.block.target])), quick)


def norms(matrix: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", matrix, matrix)))


def solve(form: Form, terms: Structure, factor: Floats, columns: list[int], intercept: bool | None) -> list[Fit]:
    """Return the fits with and without a constant, as far as they are wanted and their terms can be told apart.

    The factor's first column is the constant and its last the target. One call of ``lstsq`` serves both
    fits: the constant is fitted to what the terms leave of it and of the target.
    """
    design, wanted = factor[:, columns[1:]], factor[:, [-1, 0]]
    sizes = norms(design)
    if not (sizes > 0).all():
        return []
    solution, _, rank, _ = np.linalg.lstsq(design / sizes, wanted, rcond=RCOND)
    if rank < len(terms):
        return []
    solution /= sizes[:, None]
    residual, spare = (wanted - design @ solution).T
    room = float(spare @ spare)
    spanned = room <= (RCOND * factor[0, 0]) ** 2
    constants = [] if intercept is False or spanned else [float(spare @ residual) / room]
    fits = []
    for constant in constants if intercept else [*constants, None]:
        coefficients, left = solution[:, 0] - (constant or 0) * solution[:, 1], residual - (constant or 0) * spare
        equation = Equation(form.alphabet.notation, terms, tuple(coefficients.tolist()), constant, form.link)
        fits.append(Fit(equation, float(left @ left), factor, columns, spanned and intercept is None))
    return fits
