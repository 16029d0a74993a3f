"""Outliers: rows that are shorter to spell out than to explain.

An outlier costs log n bits to name, and its value. Rows are deleted one by one, each time the one with the largest
studentised residual. A few are given up only if they are gross, stand clear of the rest, and are not `signal`.
"""

import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import columns_in
from symciper.arrays import Array, Floats
from symciper.data.block import Block, carry_on
from symciper.data.table import Table
from symciper.diagnostics import patterns
from symciper.diagnostics.signal import GROSS, SUSPECT, LargeErrors
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.linearization import Linearization, evaluate
from symciper.fitting.screen import orthonormal
from symciper.noise.likelihood import Noise

MOST_SHARE, MOST_ROWS = 0.05, 500  # more are heavy tails, and without them a fit leaves the mean for the median
CLEAR = 2.5  # times the next largest error
NORMAL = 1.25  # the most by which normal errors' deviation exceeds what their median size foretells
LEAST_FREEDOM = 6  # that the other rows must leave, to judge a row by
MEDIAN_SIZE = 0.6745  # of a standard normal error
ONE_SIDED = 0.8  # the least size of a cluster's mean error over its mean size: with less it is only noisier

Sizes = Callable[[Block], Floats]


class Outliers(NamedTuple):
    """Some rows, the bits that are saved by spelling them out, and whether the other errors still have gross ones."""

    rows: Block
    saving: float
    heavy: bool


class _Deletion(NamedTuple):
    """A row that has gone, how far the others missed it, how many have gone in all, and the errors that are left."""

    row: int
    miss: float
    gone: float
    errors: Floats

    @property
    def squares(self) -> float:
        return float(self.errors @ self.errors)


def most_outliers(table: Table) -> float:
    """Return how many of a table's rows may be set aside."""
    return min(max(MOST_SHARE * table.weight, 1), MOST_ROWS)


class Residuals:
    """An equation's errors on rows that hold a table's largest ones, as the worst are deleted in turn."""

    def __init__(self, equation: Equation, noise: Noise, table: Table, rows: Block) -> None:
        self.equation = equation
        self.table = table
        self.rows = rows
        linearization = Linearization(DesignColumns(rows, ColumnScaling(noise=noise)), equation)
        errors = linearization.weighted_residuals()
        self.predicted = linearization.value
        self.design = linearization.columns.whiten(linearization.jacobian())
        self.deletions: list[_Deletion] = []
        if np.isfinite(errors).all() and np.isfinite(self.design).all() and errors.any():
            self.unit = np.abs(errors).max()  # so that squares do not overflow
            self.errors = errors / self.unit
            self.target = linearization.columns.target / self.unit / np.sqrt(rows.weights)
            self.floor = max(100 * table.rounding, 1e-12) * max(np.abs(self.target).max(), 1)
            self.deletions = list(_delete_rows(self.errors, self.design, rows.weights, most_outliers(table)))

    def find_outliers(self, keep_tails: bool) -> Outliers:
        """Return the rows whose deletion saves the most bits, which are mostly none.

        A tail is told from slipped decimal points by the predictions, so ``keep_tails`` only if those are sound.
        """
        best = Outliers(self.rows[:0], 0.0, self._has_gross_error)
        checked = 0
        for count in range(1, len(self.deletions) - 1):
            gone = self._first_deleted(count)
            if not self._has_filled_cell[gone].all():  # such a cell is cause enough for an error of any size
                if not self._may_delete(count):
                    continue
                large, new = self._large_errors, gone[checked:]
                if any(len(large.find_cluster(row)) or (keep_tails and len(large.find_tail(row))) for row in new):
                    break
            checked = count
            saving = self._saving(count)
            if saving > best.saving:
                best = Outliers(self.rows[np.array(gone)], saving, False)
        return best

    def describe_missed_signal(self) -> str | None:
        """Say which gross errors are signal that the equation does not explain, if any are."""
        if not self._has_gross_error:
            return None
        large = self._large_errors
        for row in self._first_deleted(len(self.deletions) - 1):
            if abs(large.errors[row]) < GROSS:
                continue
            cluster = large.errors[large.find_cluster(row)]
            if abs(cluster.sum()) > ONE_SIDED * np.abs(cluster).sum():
                inputs = self.rows.inputs[:, row].tolist()
                used = [index for index in range(len(inputs)) if index not in self.table.unused]
                place = self.table.notation.point(inputs, used[: patterns.MOST_INPUTS])
                return f"It misses a group of rows by far more than the rest, near {place}."
            if len(large.find_tail(row)):
                side = "above" if large.errors[row] > 0 else "below"
                return f"A few rows lie far {side} it. They count in its mean, and it does not explain them."
        return None

    @property
    def _has_gross_error(self) -> bool:
        return len(self.deletions) > 2 and self.deletions[1].miss > GROSS * self._deviation(self.deletions[-1])

    @functools.cached_property
    def _has_filled_cell(self) -> Array:
        """Whether each row has the filling of a gap in a column of numbers that the equation uses."""
        found = np.zeros(len(self.rows), dtype=bool)
        for index in columns_in(self.equation.terms) if self.table.filled else ():
            column = self.table.notation.columns[index]
            if column.levels is None and column.fill is not None:
                found |= self.rows.inputs[index] == column.fill
        return found

    @functools.cached_property
    def _large_errors(self) -> LargeErrors:
        """The errors of all rows, from a fit without the deleted ones."""
        kept = np.delete(np.arange(len(self.rows)), self._first_deleted(len(self.deletions) - 1))
        shifts = solve_scaled(self.design.T[kept], self.errors[kept])
        scale = self._deviation(self.deletions[-1]) * np.sqrt(self.rows.weights)
        predicted = self.predicted + self.unit * shifts @ evaluate(self.equation, self.rows.inputs).jacobian()
        return LargeErrors(self.rows, (self.errors - shifts @ self.design) / scale, predicted)

    def _first_deleted(self, count: int) -> list[int]:
        return [deletion.row for deletion in self.deletions[1 : count + 1]]

    def _deviation(self, deletion: _Deletion) -> float:
        """Return the standard deviation of the errors that are left."""
        freedom = max(self.rows.weights.sum() - deletion.gone - len(self.design), 1)
        return max(math.sqrt(deletion.squares / freedom), self.floor)

    def _may_delete(self, count: int) -> bool:
        """Return whether so many of the worst rows are gross, and stand clear of the rest."""
        last, following = self.deletions[count : count + 2]
        if last.miss < GROSS * self._deviation(last):
            return False
        kept = np.delete(np.arange(len(self.rows)), self._first_deleted(count))
        if len(kept) - len(self.design) < LEAST_FREEDOM or not np.ptp(self.rows.target[kept]):
            return False
        is_clear = last.miss > CLEAR * following.miss
        if not is_clear and following.miss >= GROSS * self._deviation(following):
            return False
        # Where the equation itself is off, its worst rows are no outliers unless they are wild by any measure.
        if is_clear and last.squares < self.deletions[0].squares / 2 and last.miss > 0.1 * self.target[kept].std():
            return True
        errors = last.errors[kept] / np.sqrt(self.rows.weights[kept])
        return _is_noise(errors, self.rows[kept], self.predicted[kept])

    def _saving(self, count: int) -> float:
        """Return the bits that are saved by spelling out so many of the worst rows."""
        counts, last = self.rows.weights, self.deletions[count]
        misses = np.array([deletion.miss for deletion in self.deletions[1 : count + 1]]) / self._deviation(last)
        each = math.log2(self.table.weight) + 2 * np.log2(np.maximum(misses, 2))
        gain = counts.sum() / 2 * math.log2(self.deletions[0].squares / max(last.squares, self.floor**2))
        return float(gain - counts[self._first_deleted(count)] @ each)


def sample_with_worst(table: Table, equation: Equation, noise: Noise) -> Block:
    """Return a large table's sample, and the rows that an equation misses most. It takes one pass."""
    sizes = functools.partial(_error_sizes, equation, noise)
    return sample_with_largest(table, sizes, GROSS * float(np.median(sizes(table.sample))) / MEDIAN_SIZE)


def sample_with_largest(table: Table, sizes: Sizes, least: float) -> Block:
    """Return a large table's sample, and the rows of the largest sizes above some least one. It takes one pass."""
    work, merge = functools.partial(_largest, sizes), functools.partial(_largest_of_both, sizes)
    largest = table.source.reduce(work, merge, carry_on)
    return table.sample.joined(largest[(sizes(largest) > least) & ~largest.among(table.sample.hashes())])


def _delete_rows(errors: Floats, design: Floats, counts: Floats, most: float) -> Iterator[_Deletion]:
    """Yield the fit of all rows, and then delete rows by rank-one updates. The last is only there to compare with."""
    basis = orthonormal(design) if len(design) else design.T
    room = 1 - np.square(basis).sum(axis=1)  # one less the leverage
    inverse = np.eye(basis.shape[1])  # of the kept rows' cross products
    step = _Deletion(-1, 0.0, 0.0, errors - basis @ (errors @ basis))
    yield step
    ordinary = 0
    while step.gone <= most and ordinary < 2 and (room > 1e-6).any():
        misses = np.where(room > 1e-6, np.abs(step.errors) / np.sqrt(np.maximum(room, 1e-6) * counts), -1)
        row = int(misses.argmax())
        root = math.sqrt(room[row])
        pull = inverse @ basis[row] / root
        indicator = basis @ -pull  # of the row, made orthonormal to the design
        indicator[row] += 1 / root
        inverse = inverse + np.outer(pull, pull)
        room = room - indicator**2
        basis[row] = 0
        left = step.errors - indicator * (indicator @ step.errors)
        step = _Deletion(row, float(misses[row]), step.gone + counts[row], left)
        yield step
        if step.miss < SUSPECT * math.sqrt(step.squares / counts.sum()):
            ordinary += 1


def _is_noise(errors: Floats, rows: Block, predicted: Floats) -> bool:
    """Return whether errors look normal, and have no pattern."""
    if errors.std() > NORMAL * np.median(np.abs(errors)) / MEDIAN_SIZE:
        return False
    return bool(patterns.chances(errors, rows.inputs, predicted).min() >= patterns.CHANCE)


@np.errstate(all="ignore")
def _error_sizes(equation: Equation, noise: Noise, rows: Block) -> Floats:
    return np.abs(
        Linearization(DesignColumns(rows, ColumnScaling(noise=noise)), equation).weighted_residuals()
    ) / np.sqrt(rows.weights)


def _largest(sizes: Sizes, rows: Block) -> Block:
    return rows if len(rows) <= MOST_ROWS + 1 else rows[np.argpartition(-sizes(rows), MOST_ROWS + 1)[: MOST_ROWS + 1]]


def _largest_of_both(sizes: Sizes, left: Block, right: Block) -> Block:
    return _largest(sizes, left.joined(right))
