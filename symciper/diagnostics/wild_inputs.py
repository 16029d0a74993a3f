"""Rows with a wild input, such as -999.

Such a row has so much leverage that every equation passes through it, and so it has no large error to be found by. It
is found by its input instead, and judged by the equation of the other rows.
"""

import functools

import numpy as np

from symciper.algebra.equation import Equation
from symciper.arrays import Array, Floats
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.diagnostics.outliers import LEAST_FREEDOM, most_outliers, sample_with_largest
from symciper.diagnostics.signal import SUSPECT
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.linearization import Linearization
from symciper.noise.likelihood import Noise

GAP = 3.0  # a wild value is at least so many times as far from the median as any other
AGREEING_ROWS = 3  # so many far rows with like targets are a region of the inputs
AGREEING_SPREAD = 1 / 3  # their targets' standard deviation over that of the other rows, if they are alike


def find_wild_inputs(table: Table) -> Block:
    """Return the few rows in which some input lies beyond a wide gap."""
    columns = table.notation.columns
    numeric = [index for index in range(len(columns)) if columns[index].levels is None and index not in table.unused]
    rows, most = table.sample, most_outliers(table)
    if not numeric or len(rows) <= LEAST_FREEDOM + 2:
        return rows[:0]
    medians = np.median(rows.inputs[numeric], axis=1, keepdims=True)
    if not table.in_memory:
        rows = _sample_with_farthest(table, numeric, medians)
    wild = np.zeros(len(rows), bool)
    for distances in np.abs(rows.inputs[numeric] - medians):
        far = _beyond_gap(distances, int(most))
        if len(far) and not _targets_agree(rows.target, far):
            wild[far] = True
    return rows[wild] if rows.weights[wild].sum() <= most else rows[:0]


@np.errstate(all="ignore")
def is_missed(equation: Equation, noise: Noise, others: Block, rows: Block) -> Array:
    """Mark the rows that lie outside the prediction interval of an equation which was fitted to other rows."""
    fitted, new = (
        Linearization(DesignColumns(block, ColumnScaling(noise=noise)), equation) for block in (others, rows)
    )
    design = fitted.columns.whiten(fitted.jacobian())
    freedom = others.weights.sum() - len(design)
    if freedom < LEAST_FREEDOM:
        return np.zeros(len(rows), bool)
    deviation = np.hypot.reduce(np.abs(fitted.weighted_residuals())) / np.sqrt(freedom)
    sizes = np.linalg.norm(design, axis=1, keepdims=True) + 1e-300
    slopes = np.nan_to_num(new.columns.whiten(new.jacobian()) / sizes, posinf=0, neginf=0)
    leverage = np.square(np.linalg.lstsq(design / sizes, slopes, rcond=None)[0]).sum(axis=0)
    round_off = 1e-9 * np.abs(new.columns.target)
    is_inside = np.abs(new.weighted_residuals()) <= SUSPECT * deviation * np.sqrt(rows.weights + leverage) + round_off
    return np.asarray(~is_inside)  # so a row where the equation is undefined is missed too


def _beyond_gap(distances: Floats, most: int) -> Array:
    """Return the farthest rows, if a gap parts them from the rest. The longer the rest's tail, the wider it must be."""
    typical = np.median(distances)
    order = np.argsort(-distances, kind="stable")[: most + 1]
    outer, inner = distances[order[:-1]], distances[order[1:]]
    with np.errstate(all="ignore"):
        gaps = np.flatnonzero(outer > inner * np.maximum(GAP, inner / typical))
    return order[: gaps.max(initial=-1) + 1]


def _targets_agree(target: Floats, far: Array) -> bool:
    return len(far) >= AGREEING_ROWS and bool(target[far].std() < AGREEING_SPREAD * np.delete(target, far).std())


def _sample_with_farthest(table: Table, numeric: list[int], medians: Floats) -> Block:
    """Return a large table's sample and, if a column's range shows that there may be wild rows, its farthest ones."""
    distances = np.abs(table.sample.inputs[numeric] - medians)
    reach = np.quantile(distances, 0.99, axis=1, keepdims=True)
    reach[np.median(distances, axis=1) == 0] = np.inf  # a column that is mostly one value has no scale
    sizes = functools.partial(_relative_distances, numeric, medians, reach)
    ends = Block(np.column_stack([table.low[:-1], table.high[:-1]]), np.zeros(2))
    return sample_with_largest(table, sizes, 1.0) if sizes(ends).max() > GAP else table.sample


def _relative_distances(numeric: list[int], medians: Floats, reach: Floats, rows: Block) -> Floats:
    return np.asarray((np.abs(rows.inputs[numeric] - medians) / reach).max(axis=0))
