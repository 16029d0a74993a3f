"""What one pass tells about a table: its size, its ranges and a sample of its rows.

The sample is a bottom-k sample: the rows with the smallest hashes of their values, in the order of those hashes, with
equal rows merged into a count. It is therefore the same however the rows are ordered, partitioned or repeated. Only
where the order of the rows matters do the hashes come from the rows' indices.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.data.block import BLOCK_ROWS, Block
from symciper.data.frame import Frame
from symciper.data.layout import Layout, ReadReport
from symciper.data.limits import LimitCounts
from symciper.data.settings import DATA_SETTINGS

SAMPLE_ROWS = 5000  # a table with no more distinct rows than this is held in memory whole


class Moments(NamedTuple):
    """The target's mean and its sum of squares about the mean, with each row weighted by count/sigma²."""

    weight: float = 0.0
    mean: float = 0.0
    squares: float = 0.0

    @classmethod
    @np.errstate(all="ignore")  # extreme error bars overflow, and then the sample is used instead
    def from_block(cls, block: Block) -> "Moments":
        weights = block.weights if block.sigma is None else block.weights / block.sigma**2
        total_weight = weights.sum()
        if not total_weight:
            return cls()
        mean = weights @ block.target / total_weight
        squares = weights @ np.square(block.target - mean)
        return cls(weight=float(total_weight), mean=float(mean), squares=float(squares))

    def merge(self, other: "Moments") -> "Moments":
        """Combine the moments of two sets of rows, by Chan's pairwise update."""
        total_weight = self.weight + other.weight
        difference = other.mean - self.mean
        other_share = other.weight / total_weight if total_weight else 0.0
        return Moments(
            weight=total_weight,
            mean=self.mean + other_share * difference,
            squares=self.squares + other.squares + other_share * self.weight * difference * difference,
        )


@dataclass(frozen=True)
class Profile:
    """A summary of some rows. The profiles of the parts of a table can be merged.

    Attributes
    ----------
    rows, weight
        The number of rows, and the sum of their counts.
    low, high
        The range of each input and, last, of the target.
    levels
        For each categorical input, the indices of the levels that occur.
    sample, hashes
        Up to `SAMPLE_ROWS` + 1 distinct rows, and their hashes. The extra row shows that the table has more.
    report
        The rows that were left out, and the cells that were filled.
    moments
        The target's weighted mean and sum of squares.
    first_rows
        The first rows, in the table's own order.
    limits
        How many values of the target are censored.
    """

    rows: int
    weight: float
    low: Floats
    high: Floats
    levels: dict[int, frozenset[int]]
    sample: Block
    hashes: Array
    report: ReadReport
    moments: Moments
    first_rows: Block
    limits: LimitCounts

    @property
    def is_complete(self) -> bool:
        """Whether the sample is the whole table."""
        return len(self.sample) <= SAMPLE_ROWS

    def merge(self, other: "Profile") -> "Profile":
        """Return the profile of these rows followed by those of another profile."""
        sample, hashes = _select_sample(
            self.sample.concatenate(other.sample), np.concatenate([self.hashes, other.hashes])
        )
        return Profile(
            rows=self.rows + other.rows,
            weight=self.weight + other.weight,
            low=np.minimum(self.low, other.low),
            high=np.maximum(self.high, other.high),
            levels={index: levels | other.levels[index] for index, levels in self.levels.items()},
            sample=sample,
            hashes=hashes,
            report=self.report.merge(other.report),
            moments=self.moments.merge(other.moments),
            first_rows=self.first_rows.concatenate(other.first_rows)[: DATA_SETTINGS.first_rows],
            limits=self.limits.merge(other.limits),
        )


def profile_frame(frame: Frame, layout: Layout) -> Profile:
    """Check a frame's cells, and summarise its rows."""
    block, report = layout.encode(frame)
    return profile_block(block, report, layout)


def profile_block(block: Block, report: ReadReport, layout: Layout) -> Profile:
    """Summarise checked rows."""
    levels = {}
    for index, column in enumerate(layout.notation.columns):
        if column.levels is not None:
            level_counts = np.bincount(block.inputs[index].astype(int))
            levels[index] = frozenset(np.flatnonzero(level_counts).tolist())

    all_hashes = np.concatenate([part.compute_hashes() for part in block.split(4 * BLOCK_ROWS)])
    sample, hashes = _select_sample(block, all_hashes)
    columns = [*block.inputs, block.target]
    return Profile(
        rows=len(block),
        weight=float(len(block) if block.counts is None else block.counts.sum()),
        low=np.array([values.min(initial=np.inf) for values in columns]),
        high=np.array([values.max(initial=-np.inf) for values in columns]),
        levels=levels,
        sample=sample,
        hashes=hashes,
        report=report,
        moments=Moments.from_block(block),
        first_rows=block[np.arange(min(len(block), DATA_SETTINGS.first_rows))],
        limits=LimitCounts.from_block(block),
    )


def _select_sample(block: Block, hashes: Array) -> tuple[Block, Array]:
    """Return the distinct rows with the smallest hashes, each with its total count, and those hashes."""
    rows = np.arange(len(block))
    if len(block) > DATA_SETTINGS.partial_sort_from * SAMPLE_ROWS:
        # Hashes are uniform, so sorting the few below a bound is enough unless many rows are equal.
        bound = np.uint64(DATA_SETTINGS.partial_sort_margin * SAMPLE_ROWS / len(block) * 2.0**64)
        rows_below_bound = np.flatnonzero(hashes < bound)
        if len(np.unique(hashes[rows_below_bound])) > SAMPLE_ROWS:
            rows = rows_below_bound

    distinct_hashes, first_occurrences, groups = np.unique(hashes[rows], return_index=True, return_inverse=True)
    row_counts = None if block.counts is None else block.counts[rows]
    counts = np.bincount(groups, weights=row_counts)[: SAMPLE_ROWS + 1]
    sample = block[rows[first_occurrences[: SAMPLE_ROWS + 1]]]
    sample_counts = None if (counts == 1).all() else counts.astype(float)
    return replace(sample, counts=sample_counts), distinct_hashes[: len(sample)]
