"""Linear least squares on a triangular factor, which stands in for the rows.

The *triangular factor* of a matrix A, or *factor* for short, is the R of its QR factorisation A = QR. Q has
orthonormal columns, so RᵀR = AᵀA: the columns of R have the same cross products as those of A. Any regression of one
column on some others thus has the same coefficients and the same loss in R as in A, although R has no more rows than
columns. Unlike AᵀA, the factor does not square the condition number.

Two stacked factors have the same factor as all their rows together. So each block of a table is factored by itself,
and the results are merged. By convention the first column is the constant term, and the last is the target or the
residuals.
"""

import functools
from collections.abc import Sequence

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import ONE, Structure, Term
from symciper.arrays import Array, Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.model_class import Fit, ModelClass

RCOND = 1e-12  # Columns of unit norm that come nearer than this to dependence cannot be told apart.
MIN_CHOLESKY_PIVOT = 1e-3  # as a share of its column's norm: with more, squaring the columns costs few digits
SLICE_ROWS = 512  # rows of a tall matrix that are factored at a time
MIN_SHARED_COLUMNS = 8  # So many columns are worth eliminating once for a whole batch,
MIN_SHARING_SUBSETS = 3  # if the batch has so many structures.


def compute_norms(matrix: Floats) -> Floats:
    """Return the Euclidean norm of each column."""
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", matrix, matrix)))


def factor_matrix(matrix: Floats) -> Floats:
    """Return the triangular factor of a matrix, which is the R of its QR factorisation."""
    row_count, column_count = matrix.shape
    height = max(SLICE_ROWS, 8 * column_count)
    if row_count > 2 * height:
        # This is tall-skinny QR. A slice stays in the processor's cache, and its shorter sums lose fewer digits.
        matrix = np.vstack([factor_matrix(matrix[start : start + height]) for start in range(0, row_count, height)])
    # With mode="r", NumPy would build the triangular mask anew, which takes as long as a small factorisation.
    packed = np.linalg.qr(matrix, mode="raw")[0].T[: min(matrix.shape)]
    return np.where(_build_upper_mask(*packed.shape), packed, 0.0)


@functools.lru_cache(maxsize=128)
def _build_upper_mask(row_count: int, column_count: int) -> Array:
    return ~np.tri(row_count, column_count, -1, bool)


def factor_columns(columns: Floats, quick: bool = False) -> Floats:
    """Return the triangular factor of some columns that lie one under another, as `DesignColumns` gives them.

    A column that is not finite comes out as NaN, so that no fit can use it, and the others are unharmed. With
    ``quick``, the Cholesky factor of the cross products is taken instead, if that is accurate enough.
    """
    if quick:
        factor = _try_cholesky(columns)
        if factor is not None:
            return factor
    is_finite = np.isfinite(np.einsum("ij,ij->i", columns, columns))
    if not is_finite.all():
        columns = np.where(is_finite[:, None], columns, 0)
    factor = factor_matrix(columns.T)
    factor[:, ~is_finite] = np.nan
    return factor


def _try_cholesky(columns: Floats) -> Floats | None:
    """Return the factor from the columns' cross products, or None if the columns are too nearly dependent for that."""
    products = columns @ columns.T
    try:
        lower = np.linalg.cholesky(products)
    except np.linalg.LinAlgError:
        return None
    if (np.diag(lower) > MIN_CHOLESKY_PIVOT * np.sqrt(np.diag(products))).all():
        return np.asarray(lower.T, dtype=float)
    return None


def merge_factors(first: Floats, second: Floats) -> Floats:
    """Return the factor of two blocks together, given the factor of each."""
    return factor_columns(np.vstack([first, second]).T)


def factor_block(columns: DesignColumns, terms: Sequence[Term], quick: bool) -> Floats:
    """Return a block's factor of the constant, some terms and the target."""
    if columns.block.windows is not None:  # The target then has a value for each window, and not for each sample.
        design = columns.whiten(columns.stack((ONE, *terms)))
        return factor_columns(np.vstack([design, columns.target]))
    values = np.array([*map(columns.evaluate_term, (ONE, *terms)), columns.block.target])
    return factor_columns(columns.whiten(values), quick)


def fit_structures(
    model_class: ModelClass,
    structures: Sequence[Structure],
    factor: Floats,
    columns: Sequence[list[int]],
    intercept: bool | None,
) -> list[list[Fit]]:
    """Fit a batch of structures from one factor, and return the fits of each.

    One call of ``lstsq`` serves the fits with and without a constant term. It regresses both the target and the
    constant's column on the terms. The constant is then the slope between the two residuals (Frisch-Waugh-Lovell).
    A structure whose columns are dependent, zero or not finite gets no fit.

    Parameters
    ----------
    factor
        The factor of the constant, all the structures' terms, and the target.
    columns
        For each structure, its columns of the factor: first 0, for the constant, and then one for each term.
    intercept
        Whether the fits have a constant term, or None for both fits.
    """
    scales = compute_norms(factor)
    scaled = np.divide(factor, scales, out=np.zeros(factor.shape), where=scales > 0)
    targets = factor[:, [-1, 0]]
    unusable = set(np.flatnonzero(~(scales > 0)).tolist())
    subsets = {index: subset[1:] for index, subset in enumerate(columns) if unusable.isdisjoint(subset[1:])}

    solutions = np.zeros((len(structures), len(scales), 2))  # by structure, column of the factor, and target
    shared = _find_shared_columns(list(subsets.values()))
    if shared:
        solved = _solve_with_shared_columns(shared, scaled, targets, subsets, solutions)
    else:
        solved = _solve_each(scaled, targets, subsets, solutions)

    target_residuals, constant_residuals = (targets - scaled @ solutions).transpose(2, 0, 1)
    constant_squares = np.square(constant_residuals).sum(axis=1)
    spans_constant = constant_squares <= (RCOND * factor[0, 0]) ** 2
    divisors = np.where(spans_constant, np.inf, constant_squares)
    constants = (constant_residuals * target_residuals).sum(axis=1) / divisors

    # The first axis of these arrays has the fit with a constant term, and then the fit without one.
    offsets = np.array([constants, np.zeros(len(constants))])[:, :, None]
    coefficients = ((solutions[:, :, 0] - offsets * solutions[:, :, 1]) / np.where(scales > 0, scales, 1)).tolist()
    losses = np.square(target_residuals - offsets * constant_residuals).sum(axis=2).tolist()

    fits: list[list[Fit]] = [[] for _ in structures]
    for index in solved:
        is_spanned = bool(spans_constant[index])
        variants: list[tuple[int, float | None]] = []
        if intercept in (None, True) and not is_spanned:
            variants.append((0, float(constants[index])))
        if intercept in (None, False):
            variants.append((1, None))
        hides_constant = is_spanned and intercept is None
        for variant, constant in variants:
            values = tuple(map(coefficients[variant][index].__getitem__, columns[index][1:]))
            equation = Equation(model_class.alphabet.notation, structures[index], values, constant, model_class.link)
            fits[index].append(Fit(equation, losses[variant][index], factor, columns[index], hides_constant))
    return fits


def _find_shared_columns(subsets: list[list[int]]) -> list[int]:
    """Return the columns that all subsets have, or none if eliminating them first would save no time."""
    if len(subsets) < MIN_SHARING_SUBSETS:
        return []
    shared = set(subsets[0]).intersection(*subsets)
    return sorted(shared) if len(shared) >= MIN_SHARED_COLUMNS else []


def _solve_each(matrix: Floats, targets: Floats, subsets: dict[int, list[int]], solutions: Floats) -> list[int]:
    """Fit the targets by each subset of the columns, into ``solutions``. Return the keys of those of full rank."""
    solved = []
    for index, subset in subsets.items():
        solution, _, rank, _ = np.linalg.lstsq(matrix.take(subset, axis=1), targets, rcond=RCOND)
        solutions[index, subset] = solution
        if rank == len(subset):
            solved.append(index)
    return solved


def _solve_with_shared_columns(
    shared: list[int], matrix: Floats, targets: Floats, subsets: dict[int, list[int]], solutions: Floats
) -> list[int]:
    """Do what `_solve_each` does, for subsets that share many columns (Frisch-Waugh-Lovell).

    The shared columns are regressed out of all others once, and each subset then fits only its extra columns.
    """
    shared_matrix = matrix.take(shared, axis=1)
    augmented = np.hstack([matrix, targets])  # Its last two columns are the targets.
    slopes, _, rank, _ = np.linalg.lstsq(shared_matrix, augmented, rcond=RCOND)
    if rank < len(shared):
        return []
    residuals = augmented - shared_matrix @ slopes
    # A column's residual is a combination of columns. With weights of unit norm, it compares with RCOND as they do.
    scales = np.hypot(1, compute_norms(slopes[:, :-2]))
    column_residuals = residuals[:, :-2] / scales
    target_residuals = residuals[:, -2:]

    shared_set = set(shared)
    solved = []
    for index, subset in subsets.items():
        extra = [column for column in subset if column not in shared_set]
        design = column_residuals.take(extra, axis=1)
        solution, _, rank, singular_values = np.linalg.lstsq(design, target_residuals, rcond=RCOND)
        solutions[index, extra] = solution
        if not extra or (rank == len(extra) and singular_values[-1] > RCOND * len(subset) ** 0.5):
            solved.append(index)
    solutions /= scales[:, None]
    solutions[:, shared] = slopes[:, -2:] - slopes[:, :-2] @ solutions
    return solved
