"""Linear least squares, on a triangular factor that stands in for the rows."""

import functools
from collections.abc import Sequence

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import ONE, Structure, Term
from symciper.arrays import Array, Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.model_class import Fit, ModelClass

RCOND = 1e-12  # columns of unit norm that come nearer than this to dependence cannot be told apart
WELL_SEPARATED = 1e-3
SLICE_ROWS = 512  # of a tall matrix that are decomposed at a time
FEWEST_SHARED = 8  # columns that are worth eliminating once for a whole batch


def upper(matrix: Floats) -> Floats:
    """Return the R of a matrix's QR decomposition."""
    rows, width = matrix.shape
    height = max(SLICE_ROWS, 8 * width)
    if rows > 2 * height:  # tall-skinny QR: a slice stays in cache, and its shorter sums lose fewer digits
        matrix = np.vstack([upper(matrix[start : start + height]) for start in range(0, rows, height)])
    packed = np.linalg.qr(matrix, mode="raw")[0].T[: min(matrix.shape)]
    return np.where(_above(*packed.shape), packed, 0.0)


@functools.lru_cache(maxsize=128)
def _above(rows: int, columns: int) -> Array:
    """Making this mask takes as long as a small decomposition."""
    return ~np.tri(rows, columns, -1, bool)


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


def block_triangle(columns: DesignColumns, terms: Sequence[Term], quick: bool) -> Floats:
    """Return the factor of the constant, some terms and the target."""
    if columns.block.windows is not None:
        return triangle(np.vstack([columns.whiten(columns.stack((ONE, *terms))), columns.target]))
    return triangle(columns.whiten(np.array([*map(columns.term, (ONE, *terms)), columns.block.target])), quick)


def norms(matrix: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", matrix, matrix)))


def solve(
    model_class: ModelClass,
    structures: Sequence[Structure],
    factor: Floats,
    columns: Sequence[list[int]],
    intercept: bool | None,
) -> list[list[Fit]]:
    """Return each structure's fits with and without a constant, as far as they are wanted and can be told apart.

    The factor's first column is the constant and its last the target. One call of ``lstsq`` serves both
    fits: the constant is fitted to what the terms leave of it and of the target.
    """
    sizes, wanted = norms(factor), factor[:, [-1, 0]]
    unusable = set(np.flatnonzero(~(sizes > 0)).tolist())
    scaled = np.divide(factor, sizes, out=np.zeros(factor.shape), where=sizes > 0)
    usable = {index: own[1:] for index, own in enumerate(columns) if unusable.isdisjoint(own[1:])}
    solutions = np.zeros((len(structures), len(sizes), 2))
    shared = _shared_columns(list(usable.values()))
    if shared:
        solved = _solve_beside(shared, scaled, wanted, usable, solutions)
    else:
        solved = _solve_each(scaled, wanted, usable, solutions)
    residual, spare = (wanted - scaled @ solutions).transpose(2, 0, 1)
    room = np.square(spare).sum(axis=1)
    spanned = room <= (RCOND * factor[0, 0]) ** 2
    constants = (spare * residual).sum(axis=1) / np.where(spanned, np.inf, room)
    shifts = np.array([constants, np.zeros(len(room))])[:, :, None]  # with the constant, and without
    numbers = ((solutions[:, :, 0] - shifts * solutions[:, :, 1]) / np.where(sizes > 0, sizes, 1)).tolist()
    losses = np.square(residual - shifts * spare).sum(axis=2).tolist()
    choices: list[list[Fit]] = [[] for _ in structures]
    for index in solved:
        own, hidden = columns[index], bool(spanned[index])
        for kind, constant in enumerate((float(constants[index]), None)):
            if intercept in (None, not kind) and (kind or not hidden):
                coefficients = tuple(map(numbers[kind][index].__getitem__, own[1:]))
                equation = Equation(
                    model_class.alphabet.notation, structures[index], coefficients, constant, model_class.link
                )
                choices[index].append(Fit(equation, losses[kind][index], factor, own, hidden and intercept is None))
    return choices


def _shared_columns(subsets: list[list[int]]) -> list[int]:
    """Return the columns that all subsets have, or none if eliminating them first would save no time."""
    if len(subsets) < 3:
        return []
    shared = set(subsets[0]).intersection(*subsets)
    return sorted(shared) if len(shared) >= FEWEST_SHARED else []


def _solve_each(matrix: Floats, targets: Floats, subsets: dict[int, list[int]], solutions: Floats) -> list[int]:
    """Fit the targets by each subset of the columns, into ``solutions``. Return the subsets of full rank."""
    solved = []
    for index, own in subsets.items():
        solutions[index, own], _, rank, _ = np.linalg.lstsq(matrix.take(own, axis=1), targets, rcond=RCOND)
        if rank == len(own):
            solved.append(index)
    return solved


def _solve_beside(
    shared: list[int], matrix: Floats, targets: Floats, subsets: dict[int, list[int]], solutions: Floats
) -> list[int]:
    """Do what `_solve_each` does, for subsets that share many columns (Frisch-Waugh-Lovell).

    The shared columns are regressed out of all others once, and each subset then fits only what it has besides.
    """
    core, others = matrix.take(shared, axis=1), np.hstack([matrix, targets])
    slopes, _, rank, _ = np.linalg.lstsq(core, others, rcond=RCOND)
    if rank < len(shared):
        return []
    left = others - core @ slopes
    # A remainder is a combination of columns. With weights of unit norm, its size compares with RCOND as theirs does.
    scales = np.hypot(1, norms(slopes[:, :-2]))
    remainders, is_shared, solved = left[:, :-2] / scales, set(shared), []
    for index, columns in subsets.items():
        own = [column for column in columns if column not in is_shared]
        solutions[index, own], _, rank, singular = np.linalg.lstsq(
            remainders.take(own, axis=1), left[:, -2:], rcond=RCOND
        )
        if not own or (rank == len(own) and singular[-1] > RCOND * len(columns) ** 0.5):
            solved.append(index)
    solutions /= scales[:, None]
    solutions[:, shared] = slopes[:, -2:] - slopes[:, :-2] @ solutions
    return solved
