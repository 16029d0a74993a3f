"""Finds outliers, which are the rows that take fewer bits to list than to explain.

Listing an outlier costs log n bits to name its row, and some more for its value. Rows are deleted one by one, each time
the one with the largest studentized residual. The first few deletions count as outliers only if their residuals are
gross, stand clear of the rest, and are not signal that the equation has missed (see `LargeResiduals`).
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import list_columns
from symciper.arrays import Array, Floats
from symciper.data.block import Block, never_cancel
from symciper.data.table import Table
from symciper.diagnostics import patterns
from symciper.diagnostics.large_residuals import GROSS_RESIDUAL, LargeResiduals
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linearization import Linearization, evaluate
from symciper.fitting.screen import compute_orthonormal_basis
from symciper.noise.likelihood import Noise

NORMAL_MEDIAN_SIZE = 0.6745  # the median absolute value of a standard normal variable
MIN_LEVERAGE_COMPLEMENT = 1e-6  # A row whose leverage is nearer than this to 1 cannot be deleted.

RowMeasure = Callable[[Block], Floats]  # gives a size for each row of a block


class Outliers(NamedTuple):
    """The outliers of one equation.

    Attributes
    ----------
    saved_bits
        The bits that are saved by listing these rows.
    has_heavy_tails
        Whether there are gross residuals, and yet none of them counts as an outlier.
    """

    rows: Block
    saved_bits: float
    has_heavy_tails: bool


class _Deletion(NamedTuple):
    """The state of a fit after one more row has been deleted.

    Attributes
    ----------
    row
        The index of that row.
    size
        Its absolute residual just before, divided by the root of one minus its leverage.
    deleted_weight
        The weight of all rows that have been deleted so far.
    residuals
        The residuals of the refit, which are 0 at the deleted rows.
    """

    row: int
    size: float
    deleted_weight: float
    residuals: Floats

    @property
    def loss(self) -> float:
        return float(self.residuals @ self.residuals)


def compute_max_outliers(table: Table) -> float:
    """Return how many of a table's rows may be set aside."""
    by_share = max(DIAGNOSTICS_SETTINGS.max_outlier_share * table.weight, 1)
    return min(by_share, DIAGNOSTICS_SETTINGS.max_outlier_rows)


class OutlierAnalysis:
    """Deletes an equation's worst rows in turn, and judges what they are.

    ``rows`` has to include the table's largest residuals. The refits are those of the equation's linearization.
    """

    def __init__(self, equation: Equation, noise: Noise, table: Table, rows: Block) -> None:
        self._equation = equation
        self._table = table
        self._rows = rows
        linearization = Linearization(DesignColumns(rows, ColumnScaling(noise=noise)), equation)
        residuals = _compute_symmetric_residuals(linearization)
        self._predicted = linearization.value
        self._design = linearization.columns.whiten(linearization.compute_jacobian())
        # Entry k is the state after k deletions. The last deletion is only there for comparison.
        self._deletions: list[_Deletion] = []
        if not (np.isfinite(residuals).all() and np.isfinite(self._design).all() and residuals.any()):
            return

        self._unit = np.abs(residuals).max()  # In this unit no square overflows.
        self._residuals = residuals / self._unit
        self._target = linearization.columns.target / self._unit / np.sqrt(rows.weights)
        self._min_deviation = max(100 * table.rounding, 1e-12) * max(np.abs(self._target).max(), 1)
        self._deletions = list(_delete_rows(self._residuals, self._design, rows.weights, compute_max_outliers(table)))

    def find_outliers(self, keep_tails: bool) -> Outliers:
        """Return the rows whose deletion saves the most bits. Mostly there are none.

        With ``keep_tails``, a one-sided tail of residuals is signal. A tail is told from slipped decimal points by the
        predictions, so that option suits only an equation whose predictions are sound.
        """
        can_judge = len(self._rows) - len(self._design) >= 2 * DIAGNOSTICS_SETTINGS.min_degrees_of_freedom
        best = Outliers(self._rows[:0], saved_bits=0.0, has_heavy_tails=self._has_gross_residual and can_judge)
        checked_count = 0
        for count in range(1, len(self._deletions) - 1):
            deleted = self._list_deleted(count)
            if not self._has_filled_cell[deleted].all():  # A filled cell is cause enough for a residual of any size.
                if not self._may_delete(count):
                    continue
                if any(self._is_signal(row, keep_tails) for row in deleted[checked_count:]):
                    break
            checked_count = count
            saved_bits = self._compute_saved_bits(count)
            if saved_bits > best.saved_bits:
                best = Outliers(self._rows[np.array(deleted)], saved_bits=saved_bits, has_heavy_tails=False)
        return best

    def describe_missed_signal(self) -> str | None:
        """Say which gross residuals are signal that the equation does not explain, if any are."""
        if not self._has_gross_residual:
            return None
        large = self._large_residuals
        for row in self._list_deleted(len(self._deletions) - 1):
            if abs(large.residuals[row]) < GROSS_RESIDUAL:
                continue
            cluster = large.residuals[large.find_cluster(row)]
            if abs(cluster.sum()) > DIAGNOSTICS_SETTINGS.one_sided_share * np.abs(cluster).sum():
                return f"It misses a group of rows by far more than the rest, near {self._format_row(row)}."
            if len(large.find_tail(row)):
                side = "above" if large.residuals[row] > 0 else "below"
                return f"A few rows lie far {side} it. They count in its mean, and it does not explain them."
        return None

    def _format_row(self, row: int) -> str:
        inputs = self._rows.inputs[:, row].tolist()
        used = [index for index in range(len(inputs)) if index not in self._table.unused]
        return self._table.notation.format_point(inputs, used[: DIAGNOSTICS_SETTINGS.max_neighbour_inputs])

    @property
    def _has_gross_residual(self) -> bool:
        if len(self._deletions) <= 2:
            return False
        return self._deletions[1].size > GROSS_RESIDUAL * self._estimate_deviation(self._deletions[-1])

    @functools.cached_property
    def _has_filled_cell(self) -> Array:
        """Whether each row had a missing value filled in, in a numeric column that the equation uses."""
        is_filled = np.zeros(len(self._rows), dtype=bool)
        if not self._table.filled:
            return is_filled
        for index in list_columns(self._equation.terms):
            column = self._table.notation.columns[index]
            if column.levels is None and column.fill is not None:
                is_filled |= self._rows.inputs[index] == column.fill
        return is_filled

    @functools.cached_property
    def _large_residuals(self) -> LargeResiduals:
        """The standardised residuals of all rows, from a fit without any of the deleted ones."""
        kept = self._list_kept(len(self._deletions) - 1)
        step = solve_scaled(self._design.T[kept], self._residuals[kept])
        deviations = self._estimate_deviation(self._deletions[-1]) * np.sqrt(self._rows.weights)
        residuals = (self._residuals - step @ self._design) / deviations
        predicted = (
            self._predicted + (self._unit * step) @ evaluate(self._equation, self._rows.inputs).compute_jacobian()
        )
        return LargeResiduals(self._rows, residuals, predicted)

    def _is_signal(self, row: int, keep_tails: bool) -> bool:
        if len(self._large_residuals.find_cluster(row)):
            return True
        return keep_tails and len(self._large_residuals.find_tail(row)) > 0

    def _list_deleted(self, count: int) -> list[int]:
        return [deletion.row for deletion in self._deletions[1 : count + 1]]

    def _list_kept(self, count: int) -> Array:
        return np.delete(np.arange(len(self._rows)), self._list_deleted(count))

    def _estimate_deviation(self, deletion: _Deletion) -> float:
        """Return the standard deviation of the residuals that are left after a deletion."""
        degrees_of_freedom = max(self._rows.weights.sum() - deletion.deleted_weight - len(self._design), 1)
        return max(math.sqrt(deletion.loss / degrees_of_freedom), self._min_deviation)

    def _may_delete(self, count: int) -> bool:
        """Return whether so many of the worst rows are gross, and stand clear of the rest."""
        settings = DIAGNOSTICS_SETTINGS
        last = self._deletions[count]
        following = self._deletions[count + 1]
        if last.size < GROSS_RESIDUAL * self._estimate_deviation(last):
            return False
        kept = self._list_kept(count)
        if len(kept) - len(self._design) < settings.min_degrees_of_freedom or not np.ptp(self._rows.target[kept]):
            return False
        is_clear = last.size > settings.clear_gap_ratio * following.size
        if not is_clear and following.size >= GROSS_RESIDUAL * self._estimate_deviation(following):
            return False

        # Where the equation itself is wrong, its worst rows are no outliers unless they are wild by any measure.
        halves_loss = last.loss < self._deletions[0].loss / 2
        if is_clear and halves_loss and last.size > settings.wild_residual_share * self._target[kept].std():
            return True
        residuals = last.residuals[kept] / np.sqrt(self._rows.weights[kept])
        return _is_normal_noise(residuals, self._rows[kept], self._predicted[kept])

    def _compute_saved_bits(self, count: int) -> float:
        """Return the bits that the other residuals save without so many of the worst rows, less those rows' cost."""
        weights = self._rows.weights
        last = self._deletions[count]
        remaining_loss = max(last.loss, self._min_deviation**2)
        gain = weights.sum() / 2 * math.log2(self._deletions[0].loss / remaining_loss)
        sizes = np.array([deletion.size for deletion in self._deletions[1 : count + 1]])
        z_scores = sizes / self._estimate_deviation(last)
        row_costs = math.log2(self._table.weight) + 2 * np.log2(np.maximum(z_scores, 2))
        return float(gain - weights[self._list_deleted(count)] @ row_costs)


def _compute_symmetric_residuals(linearization: Linearization) -> Floats:
    """Return the weighted residuals. Large relative errors are skewed, so for those these are deviance residuals."""
    columns = linearization.columns
    residuals = linearization.compute_weighted_residuals()
    if not columns.scaling.noise.proportional:
        return residuals
    deviances = columns.scaling.noise.compute_deviances(columns.block.target, linearization.value)
    if deviances is None:
        return residuals
    return np.asarray(np.sign(residuals) * columns.whiten(np.sqrt(np.maximum(deviances, 0))))


def _delete_rows(residuals: Floats, design: Floats, counts: Floats, max_weight: float) -> Iterator[_Deletion]:
    """Yield the fit of all rows, and then the fit after each deletion of the worst row.

    Deleting a row is the same as adding a column that is 1 at that row and 0 elsewhere. So each deletion is a rank-one
    update, which projects that column out of the residuals. The deletions end beyond ``max_weight``, or after two rows
    that are not even suspect.
    """
    basis = compute_orthonormal_basis(design) if len(design) else design.T
    complements = 1 - np.square(basis).sum(axis=1)  # one minus each row's leverage
    inverse_gram = np.eye(basis.shape[1])  # the inverse of the basis's cross products over the kept rows
    state = _Deletion(row=-1, size=0.0, deleted_weight=0.0, residuals=residuals - basis @ (residuals @ basis))
    yield state

    ordinary_count = 0
    while state.deleted_weight <= max_weight and ordinary_count < 2:
        is_deletable = complements > MIN_LEVERAGE_COMPLEMENT
        if not is_deletable.any():
            return
        scales = np.sqrt(np.maximum(complements, MIN_LEVERAGE_COMPLEMENT) * counts)
        sizes = np.where(is_deletable, np.abs(state.residuals) / scales, -1)
        row = int(sizes.argmax())

        # The row's indicator column, made orthogonal to the design and scaled to unit norm.
        norm = math.sqrt(complements[row])
        slopes = inverse_gram @ basis[row] / norm
        indicator = basis @ -slopes
        indicator[row] += 1 / norm

        inverse_gram = inverse_gram + np.outer(slopes, slopes)  # Sherman and Morrison's formula
        complements = complements - indicator**2
        basis[row] = 0
        state = _Deletion(
            row=row,
            size=float(sizes[row]),
            deleted_weight=state.deleted_weight + counts[row],
            residuals=state.residuals - indicator * (indicator @ state.residuals),
        )
        yield state
        if state.size < DIAGNOSTICS_SETTINGS.suspect_residual * math.sqrt(state.loss / counts.sum()):
            ordinary_count += 1


def _is_normal_noise(residuals: Floats, rows: Block, predicted: Floats) -> bool:
    """Return whether residuals have neither heavy tails nor a pattern."""
    max_deviation = DIAGNOSTICS_SETTINGS.max_normal_deviation_ratio * np.median(np.abs(residuals)) / NORMAL_MEDIAN_SIZE
    if residuals.std() > max_deviation:
        return False
    return bool(patterns.compute_pattern_p_values(residuals, rows.inputs, predicted).min() >= patterns.PATTERN_P_VALUE)


# Fetching the extreme rows of a table that is not in memory


def gather_worst_rows(table: Table, equation: Equation, noise: Noise) -> Block:
    """Return a large table's sample, together with the rows that have gross residuals. This takes one pass."""
    measure = functools.partial(_measure_residuals, equation, noise)
    median = float(np.median(measure(table.sample)))
    return gather_largest_rows(table, measure, threshold=GROSS_RESIDUAL * median / NORMAL_MEDIAN_SIZE)


def gather_largest_rows(table: Table, measure: RowMeasure, threshold: float) -> Block:
    """Return a large table's sample, together with the largest of the rows above a threshold. This takes one pass."""
    work = functools.partial(_keep_largest, measure)
    merge = functools.partial(_merge_largest, measure)
    largest = table.source.reduce(work, merge, never_cancel)
    is_wanted = (measure(largest) > threshold) & ~largest.has_hash_in(table.sample.compute_hashes())
    return table.sample.concatenate(largest[is_wanted])


@np.errstate(all="ignore")
def _measure_residuals(equation: Equation, noise: Noise, rows: Block) -> Floats:
    linearization = Linearization(DesignColumns(rows, ColumnScaling(noise=noise)), equation)
    return np.abs(linearization.compute_weighted_residuals()) / np.sqrt(rows.weights)


def _keep_largest(measure: RowMeasure, rows: Block) -> Block:
    count = DIAGNOSTICS_SETTINGS.max_outlier_rows + 1
    if len(rows) <= count:
        return rows
    return rows[np.argpartition(-measure(rows), count)[:count]]


def _merge_largest(measure: RowMeasure, left: Block, right: Block) -> Block:
    return _keep_largest(measure, left.concatenate(right))
