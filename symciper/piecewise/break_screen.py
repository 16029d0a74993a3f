"""The screen for kinks and steps, which tries all breakpoints of a column at once.

A candidate is a *stem* s, which is any term, times a break. Its cross product with a column r is a sum over the rows on
one side of the breakpoint c: Σ s·r for a step, and Σ s·x·r - c·Σ s·r for a kink. So one pass collects such sums for the
bins between the candidate breakpoints, and adding up bins gives the cross products of every candidate.
"""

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

# The last axis of a bin's sums holds Σ s·r for each of the parent's columns r, then Σ s·x·r for each, and then these:
_SQUARES = slice(-4, -1)  # Σ s², Σ s²·x and Σ s²·x²
_ROW_COUNT = -1  # the rows where s is not 0


class ColumnBreakpoints(NamedTuple):
    """The candidate breakpoints of a column, in order, and for each whether the parent has a break there already."""

    column: int
    breakpoints: Floats
    is_used: Array


class BreakCandidates(NamedTuple):
    """Some candidates, each a stem times a break, and their projections on a parent.

    Attributes
    ----------
    stem_indices, column_indices, shape_indices, breakpoint_indices
        For each candidate, its index among the stems, the screened columns, the `BREAKS` and the column's breakpoints.
    """

    stem_indices: Array
    column_indices: Array
    shape_indices: Array
    breakpoint_indices: Array
    projections: Projections


class _Selection(NamedTuple):
    """The indices of some candidates, as in `BreakCandidates`, with their cross products and sums of squares."""

    stem_indices: Array
    column_indices: Array
    shape_indices: Array
    breakpoint_indices: Array
    cross: Floats
    squares: Floats


def screen_breaks(
    problem: Problem, parent: Fit, stems: Sequence[Term], cuts: Sequence[ColumnBreakpoints], min_rows: float
) -> BreakCandidates:
    """Return, for each stem, column and shape, the best new breakpoint and the best that the parent has already.

    A break needs ``min_rows`` on each side, among the rows where the stem is not 0.
    """
    may_gain_intercept = problem.model_class.intercept is None and not parent.hides_constant
    has_intercept = parent.has_constant or may_gain_intercept
    factor, all_bin_sums = problem.reduce(_sum_block, _merge_blocks, parent.equation, has_intercept, stems, cuts)
    factor = _make_invertible(factor)
    # The last column of the factor, and of `cross` below, is for the residuals. The others are for the Jacobian.
    inverse = np.linalg.inv(factor[:-1, :-1])

    selections = []
    for column_index, (cut, bin_sums) in enumerate(zip(cuts, all_bin_sums, strict=True)):
        cross, squares, smaller_side = _combine_bins(bin_sums, cut.breakpoints - _choose_origin(cut), len(factor))
        along_parent = cross[..., :-1] @ inverse
        projected_squares = squares - np.einsum("...i,...i", along_parent, along_parent)
        with_residual = cross[..., -1] - along_parent @ factor[:-1, -1]
        gains = np.square(with_residual) / (np.maximum(projected_squares, 0) + 1e-9 * squares + 1e-300)
        for is_eligible in (~cut.is_used, cut.is_used):
            eligible_gains = np.where(is_eligible[:, None] & (smaller_side >= min_rows), gains, -1)
            selections.append(_select_best_breakpoints(column_index, eligible_gains, cross, squares))
    best = _Selection(*(np.concatenate(field) for field in zip(*selections, strict=True)))

    first_term = 1 if has_intercept else 0
    term_slice = slice(first_term, first_term + len(parent.terms))
    projections = project_candidates(factor, term_slice, best.cross.T, best.squares)
    # The screen fits the parent's residuals, so its coefficients are changes of the parent's.
    projections = projections._replace(coefficients=projections.coefficients + parent.equation.coefficients)
    return BreakCandidates(
        stem_indices=best.stem_indices,
        column_indices=best.column_indices,
        shape_indices=best.shape_indices,
        breakpoint_indices=best.breakpoint_indices,
        projections=_convert_to_loss(projections, problem, parent, float(factor[:, -1] @ factor[:, -1])),
    )


def _make_invertible(factor: Floats) -> Floats:
    """Pad a triangular factor to a square, and put 1 on the diagonal wherever a column depends on the others."""
    size = factor.shape[1]
    factor = np.vstack([factor, np.zeros((size - len(factor), size))])
    dependent = np.flatnonzero(~(np.abs(np.diag(factor)[:-1]) > 0))
    factor[dependent, dependent] = 1
    return factor


def _select_best_breakpoints(column_index: int, gains: Floats, cross: Floats, squares: Floats) -> _Selection:
    """Select the best breakpoint for each shape and stem. A negative gain marks a candidate that is not eligible.

    The arrays have the axes (shape, breakpoint, stem), and ``cross`` has one more for the parent's columns.
    """
    shapes, stems = np.nonzero(gains.max(axis=1) >= 0)
    breakpoints = gains.argmax(axis=1)[shapes, stems]
    return _Selection(
        stem_indices=stems,
        column_indices=np.full(len(stems), column_index),
        shape_indices=shapes,
        breakpoint_indices=breakpoints,
        cross=cross[shapes, breakpoints, stems],
        squares=squares[shapes, breakpoints, stems],
    )


def _convert_to_loss(projections: Projections, problem: Problem, parent: Fit, parent_squares: float) -> Projections:
    """Convert the sums of squares that were screened to the noise's own loss."""
    scale = parent.loss / parent_squares if problem.model_class.noise.is_order_dependent else 1.0
    return projections._replace(
        loss=max(parent.loss - scale * (parent_squares - projections.loss), 0),
        coefficients=projections.coefficients * scale**0.5,
        residual_products=projections.residual_products * scale**0.5,
    )


def _choose_origin(cut: ColumnBreakpoints) -> float:
    """Return the middle breakpoint. Measuring x from it keeps the sums of x and x² from cancelling."""
    return float(cut.breakpoints[len(cut.breakpoints) // 2])


def _sum_block(
    columns: DesignColumns,
    equation: Equation,
    has_intercept: bool,
    stems: Sequence[Term],
    cuts: Sequence[ColumnBreakpoints],
) -> tuple[Floats, list[Floats]]:
    """Return the triangular factor of the parent's Jacobian and residuals, and each column's sums by bin and stem."""
    if columns.operator is not None:
        columns = columns.rough
    linearization = Linearization(columns, equation)
    parent_rows = np.vstack(
        [columns.whiten(linearization.compute_jacobian(has_intercept)), linearization.compute_weighted_residuals()]
    )
    size = len(parent_rows)
    # Both have a row for each sample, so that the samples of a bin are quick to gather.
    stem_values = np.ascontiguousarray(columns.whiten(linearization.apply_gain(columns.stack(stems))).T)
    parent_values = np.ascontiguousarray(parent_rows.T)

    all_bin_sums: list[Floats] = []
    for cut in cuts:
        order = columns.argsort(cut.column)
        sorted_x = columns.block.inputs[cut.column, order]
        edges = [0, *np.searchsorted(sorted_x, cut.breakpoints, "right").tolist(), len(sorted_x)]
        sorted_x = sorted_x - _choose_origin(cut)
        bin_sums = np.zeros((len(edges) - 1, len(stems), 2 * size + 4))
        for sums, start, end in zip(bin_sums, edges[:-1], edges[1:], strict=True):
            samples = order[start:end]
            x = sorted_x[start:end]
            bin_stems = stem_values[samples].T
            bin_parent = parent_values[samples]
            sums[:, :size] = bin_stems @ bin_parent
            sums[:, size : 2 * size] = (bin_stems * x) @ bin_parent
            sums[:, _SQUARES] = np.square(bin_stems) @ np.array([np.ones(len(x)), x, x * x]).T
            sums[:, _ROW_COUNT] = (bin_stems != 0) @ columns.block.weights[samples]
        all_bin_sums.append(bin_sums)
    return linear.factor_columns(parent_rows, quick=True), all_bin_sums


def _merge_blocks(left: tuple[Floats, list[Floats]], right: tuple[Floats, list[Floats]]) -> tuple[Floats, list[Floats]]:
    left_factor, left_sums = left
    right_factor, right_sums = right
    return linear.merge_factors(left_factor, right_factor), list(map(operator.add, left_sums, right_sums))


def _combine_bins(bin_sums: Floats, breakpoints: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """Add up the bins on each side of every breakpoint.

    Returns
    -------
    cross, squares
        The cross products with the parent's ``size`` columns and the sums of squares, by shape, breakpoint and stem.
    smaller_side
        The rows on the side that has fewer, by breakpoint and stem.
    """
    is_below = np.tri(len(breakpoints), len(bin_sums))
    below = np.tensordot(is_below, bin_sums, 1)
    above = np.tensordot(1 - is_below, bin_sums, 1)
    c = breakpoints[:, None]
    cross = []
    squares = []
    for shape in BREAKS:
        side = above if shape.is_zero_below else below
        step_cross = side[..., :size]
        step_squares, first_moment, second_moment = np.moveaxis(side[..., _SQUARES], -1, 0)
        if shape.is_step:
            cross.append(step_cross)
            squares.append(step_squares)
        else:
            sign = 1 if shape.is_zero_below else -1
            cross.append(sign * (side[..., size : 2 * size] - c[..., None] * step_cross))
            squares.append(np.maximum(second_moment - 2 * c * first_moment + c * c * step_squares, 0))
    return np.array(cross), np.array(squares), np.minimum(below[..., _ROW_COUNT], above[..., _ROW_COUNT])
