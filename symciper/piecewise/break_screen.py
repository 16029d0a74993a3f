"""The screen for kinks and steps: all the breaks of a column at once, from sums over the bins between them."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.shapes.breaks import BREAKS
from symciper.algebra.terms import Term
from symciper.arrays import Array, Floats
from symciper.fitting import linear
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.screen import Projections, project_candidates


class Cuts(NamedTuple):
    """Where a column may break, in order, and which of those places a parent has already."""

    column: int
    places: Floats
    used: Array


class Offers(NamedTuple):
    """Some candidates, each a stem times a break, and how they lie against a parent.

    Attributes
    ----------
    stems, cuts, shapes, places
        For each, its indices among the stems, the cuts, the `BREAKS` and that cut's places.
    """

    stems: Array
    cuts: Array
    shapes: Array
    places: Array
    geometry: Projections


def offers(problem: Problem, parent: Fit, stems: Sequence[Term], cuts: Sequence[Cuts], fewest: float) -> Offers:
    """Return, for each stem, column and shape, the best new break and the best that the parent has.

    A break needs the ``fewest`` rows on each side, among those where the stem is not 0.
    """
    constant = parent.has_constant or (problem.model_class.intercept is None and not parent.hides_constant)
    factor, sums = problem.reduce(_sums, _merge, parent.equation, constant, stems, cuts)
    size = factor.shape[1]
    factor = np.vstack([factor, np.zeros((size - len(factor), size))])
    lacking = np.flatnonzero(~(np.abs(np.diag(factor)[:-1]) > 0))
    factor[lacking, lacking] = 1
    inverse, found = np.linalg.inv(factor[:-1, :-1]), []
    for index, (cut, binned) in enumerate(zip(cuts, sums, strict=True)):
        cross, squares, rows = _at_places(binned, cut.places - _middle(cut), size)
        along = cross[..., :-1] @ inverse
        spare = squares - np.einsum("...i,...i", along, along)
        gains = np.square(cross[..., -1] - along @ factor[:-1, -1]) / (np.maximum(spare, 0) + 1e-9 * squares + 1e-300)
        for which in (~cut.used, cut.used):
            allowed = np.where(which[:, None] & (rows >= fewest), gains, -1)
            shapes, at = np.nonzero(allowed.max(axis=1) >= 0)
            places = allowed.argmax(axis=1)[shapes, at]
            found.append(
                (at, np.full(len(at), index), shapes, places, cross[shapes, places, at], squares[shapes, places, at])
            )
    at, columns, shapes, places, cross, squares = map(np.concatenate, zip(*found, strict=True))
    lie = project_candidates(factor, slice(int(constant), int(constant) + len(parent.terms)), cross.T, squares)
    lie = lie._replace(beta=lie.beta + parent.equation.coefficients)
    return Offers(at, columns, shapes, places, _in_misfits(lie, problem, parent, float(factor[:, -1] @ factor[:, -1])))


def _in_misfits(lie: Projections, problem: Problem, parent: Fit, squares: float) -> Projections:
    """Go from the sums of squares that were screened to the noise's own misfits."""
    scale = parent.loss / squares if problem.model_class.noise.ordered else 1.0
    return lie._replace(
        loss=max(parent.loss - scale * (squares - lie.loss), 0),
        beta=lie.beta * scale**0.5,
        cr=lie.cr * scale**0.5,
    )


def _middle(cut: Cuts) -> float:
    return float(cut.places[len(cut.places) // 2])


def _sums(
    columns: DesignColumns, equation: Equation, constant: bool, stems: Sequence[Term], cuts: Sequence[Cuts]
) -> tuple[Floats, list[Floats]]:
    """Return the parent's factor and, for each column, bin and stem, the sums that `_at_places` reads."""
    linearization = Linearization(columns := columns if columns.operator is None else columns.rough, equation)
    rows = np.vstack([columns.whiten(linearization.jacobian(constant)), linearization.weighted_residuals()])
    down = np.ascontiguousarray(columns.whiten(linearization.gained(columns.stack(stems))).T)
    across, size, found = np.ascontiguousarray(rows.T), len(rows), list[Floats]()
    for cut in cuts:
        order = columns.order(cut.column)
        x = columns.block.inputs[cut.column, order]
        ends, x = [0, *np.searchsorted(x, cut.places, "right").tolist(), len(x)], x - _middle(cut)
        sums = np.zeros((len(ends) - 1, len(stems), 2 * size + 4))
        for totals, start, end in zip(sums, ends, ends[1:], strict=False):
            at, own = order[start:end], x[start:end]
            left, right = down[at].T, across[at]
            totals[:, :size], totals[:, size:-4] = left @ right, left * own @ right
            totals[:, -4:-1] = np.square(left) @ np.array([np.ones(len(own)), own, own * own]).T
            totals[:, -1] = (left != 0) @ columns.block.weights[at]
        found.append(sums)
    return linear.triangle(rows, quick=True), found


def _merge(left: tuple[Floats, list[Floats]], right: tuple[Floats, list[Floats]]) -> tuple[Floats, list[Floats]]:
    return linear.merge_triangles(left[0], right[0]), list(map(operator.add, left[1], right[1]))


def _at_places(binned: Floats, places: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """Return the cross products and the squares for each shape, place and stem, and the rows on its smaller side."""
    lower, at = np.tri(len(places), len(binned)), places[:, None]
    below, above = (np.tensordot(bins, binned, 1) for bins in (lower, 1 - lower))
    cross, squares = [], []
    for shape in BREAKS:
        side, sign = (above, 1) if shape.rises else (below, -1)
        ones, (count, first, second) = side[..., :size], np.moveaxis(side[..., -4:-1], -1, 0)
        cross.append(ones if shape.jumps else sign * (side[..., size:-4] - at[..., None] * ones))
        squares.append(count if shape.jumps else np.maximum(second - 2 * at * first + at * at * count, 0))
    return np.array(cross), np.array(squares), np.minimum(below[..., -1], above[..., -1])
