"""Finds the rows that have a wild input, such as -999 for a missing value.

Such a row has so much leverage that every equation passes through it, and so it has no large residual to be found by.
It is found by its input instead, and is then judged by an equation that was fitted to the other rows.
"""

import functools

import numpy as np

from symciper.algebra.equation import Equation
from symciper.arrays import Array, Floats
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.diagnostics.outliers import compute_max_outliers, gather_largest_rows
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.linearization import Linearization
from symciper.noise.likelihood import Noise

ROUND_OFF = 1e-9  # the share of its target by which a row may always be missed


def find_wild_inputs(table: Table) -> Block:
    """Return the rows in which some input lies beyond a wide gap, or none if there are too many of them."""
    columns = table.notation.columns
    numeric = [index for index in range(len(columns)) if columns[index].levels is None and index not in table.unused]
    rows = table.sample
    if not numeric or len(rows) <= DIAGNOSTICS_SETTINGS.min_degrees_of_freedom + 2:
        return rows[:0]
    medians = np.median(rows.inputs[numeric], axis=1, keepdims=True)
    if not table.in_memory:
        rows = _gather_farthest_rows(table, numeric, medians)

    max_outliers = compute_max_outliers(table)
    is_wild = np.zeros(len(rows), bool)
    for distances in np.abs(rows.inputs[numeric] - medians):
        distant = _find_rows_beyond_gap(distances, int(max_outliers))
        if len(distant) and not _have_similar_targets(rows.target, distant):
            is_wild[distant] = True
    if rows.weights[is_wild].sum() <= max_outliers:
        return rows[is_wild]
    return rows[:0]


@np.errstate(all="ignore")
def is_outside_prediction_interval(equation: Equation, noise: Noise, fitted_rows: Block, new_rows: Block) -> Array:
    """Mark the new rows that lie outside the prediction interval of an equation, or at which it is undefined."""
    scaling = ColumnScaling(noise=noise)
    fitted = Linearization(DesignColumns(fitted_rows, scaling), equation)
    new = Linearization(DesignColumns(new_rows, scaling), equation)
    design = fitted.columns.whiten(fitted.compute_jacobian())
    degrees_of_freedom = fitted_rows.weights.sum() - len(design)
    if degrees_of_freedom < DIAGNOSTICS_SETTINGS.min_degrees_of_freedom:
        return np.zeros(len(new_rows), bool)
    deviation = np.hypot.reduce(np.abs(fitted.compute_weighted_residuals())) / np.sqrt(degrees_of_freedom)

    # The leverage xᵀ(XᵀX)⁻¹x of a new row x is the squared norm of the shortest solution w of Xᵀw = x.
    scales = np.linalg.norm(design, axis=1, keepdims=True) + 1e-300
    new_design = np.nan_to_num(new.columns.whiten(new.compute_jacobian()) / scales, posinf=0, neginf=0)
    leverages = np.square(np.linalg.lstsq(design / scales, new_design, rcond=None)[0]).sum(axis=0)

    half_widths = DIAGNOSTICS_SETTINGS.suspect_residual * deviation * np.sqrt(new_rows.weights + leverages)
    is_inside = np.abs(new.compute_weighted_residuals()) <= half_widths + ROUND_OFF * np.abs(new.columns.target)
    return np.asarray(~is_inside)


def _find_rows_beyond_gap(distances: Floats, max_count: int) -> Array:
    """Return the farthest rows if a gap parts them from the rest. The longer the rest's tail, the wider it must be."""
    typical = np.median(distances)
    order = np.argsort(-distances, kind="stable")[: max_count + 1]
    outer = distances[order[:-1]]
    inner = distances[order[1:]]
    with np.errstate(all="ignore"):
        min_ratios = np.maximum(DIAGNOSTICS_SETTINGS.wild_gap_ratio, inner / typical)
        gaps = np.flatnonzero(outer > inner * min_ratios)
    innermost_gap = gaps.max(initial=-1)
    return order[: innermost_gap + 1]


def _have_similar_targets(target: Floats, rows: Array) -> bool:
    """Return whether some distant rows agree well enough to be a real region of the inputs."""
    if len(rows) < DIAGNOSTICS_SETTINGS.agreeing_rows:
        return False
    return bool(target[rows].std() < DIAGNOSTICS_SETTINGS.agreeing_spread * np.delete(target, rows).std())


def _gather_farthest_rows(table: Table, numeric: list[int], medians: Floats) -> Block:
    """Return a large table's sample and, if a column's range shows that there may be wild rows, its farthest rows."""
    distances = np.abs(table.sample.inputs[numeric] - medians)
    scales = np.quantile(distances, DIAGNOSTICS_SETTINGS.ordinary_distance_quantile, axis=1, keepdims=True)
    scales[np.median(distances, axis=1) == 0] = np.inf  # A column that is mostly one value has no scale.
    measure = functools.partial(_measure_distances, numeric, medians, scales)
    extremes = Block(np.column_stack([table.low[:-1], table.high[:-1]]), np.zeros(2))
    if measure(extremes).max() > DIAGNOSTICS_SETTINGS.wild_gap_ratio:
        return gather_largest_rows(table, measure, threshold=1.0)
    return table.sample


def _measure_distances(numeric: list[int], medians: Floats, scales: Floats, rows: Block) -> Floats:
    """Return each row's largest scaled distance from the median of a column."""
    return np.asarray((np.abs(rows.inputs[numeric] - medians) / scales).max(axis=0))
