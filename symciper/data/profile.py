"""What one pass tells about a table: its size, its ranges and a sample.

The sample is the rows with the smallest hashes of their values, in that order, with equal rows merged
into a count. It is therefore the same however the rows are ordered, partitioned or repeated. Only
where their order matters do the hashes come from their places.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.data.block import BLOCK_ROWS, Block
from symciper.data.frame import Frame
from symciper.data.layout import Dropped, Layout

SAMPLE_ROWS, FIRST_ROWS = 5000, 2000


class Moments(NamedTuple):
    """The target's mean and its sum of squares about it, with each row weighted by its count and error bar."""

    weight: float = 0.0
    mean: float = 0.0
    scatter: float = 0.0

    @classmethod
    @np.errstate(all="ignore")  # extreme error bars overflow, and then the sample has to serve
    def of(cls, block: Block) -> "Moments":
        weights = block.weights if block.sigma is None else block.weights / block.sigma**2
        if not (weight := weights.sum()):
            return cls()
        mean = weights @ block.target / weight
        return cls(float(weight), float(mean), float(weights @ np.square(block.target - mean)))

    def merged(self, other: "Moments") -> "Moments":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight if weight else 0.0
        return Moments(weight, self.mean + share * gap, self.scatter + other.scatter + share * self.weight * gap * gap)


@dataclass(frozen=True)
class Profile:
    """A summary of some rows. Profiles of parts of a table merge.

    Attributes
    ----------
    rows, weight
        The number of rows, and the sum of their counts.
    low, high
        The range of each input and, last, of the target.
    levels
        The indices of the levels that occur in each category.
    sample, hashes
        Up to `SAMPLE_ROWS` + 1 distinct rows, and their hashes.
    first
        Up to `FIRST_ROWS` rows, in the table's own order.
    """

    rows: int
    weight: float
    low: Floats
    high: Floats
    levels: dict[int, frozenset[int]]
    sample: Block
    hashes: Array
    dropped: Dropped
    moments: Moments
    first: Block

    @property
    def complete(self) -> bool:
        """Whether the sample is the whole table."""
        return len(self.sample) <= SAMPLE_ROWS

    def merged(self, other: "Profile") -> "Profile":
        return Profile(
            self.rows + other.rows,
            self.weight + other.weight,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            {index: levels | other.levels[index] for index, levels in self.levels.items()},
            *_smallest(self.sample.joined(other.sample), np.concatenate([self.hashes, other.hashes])),
            self.dropped.merged(other.dropped),
            self.moments.merged(other.moments),
            self.first.joined(other.first)[:FIRST_ROWS],
        )


def profile_frame(frame: Frame, layout: Layout) -> Profile:
    return profile_block(*layout.encode(frame), layout)


def profile_block(block: Block, dropped: Dropped, layout: Layout) -> Profile:
    columns = [*block.inputs, block.target]
    categories = [index for index, column in enumerate(layout.notation.columns) if column.levels is not None]
    return Profile(
        len(block),
        float(len(block) if block.counts is None else block.counts.sum()),
        np.array([column.min(initial=np.inf) for column in columns]),
        np.array([column.max(initial=-np.inf) for column in columns]),
        {index: frozenset(np.flatnonzero(np.bincount(columns[index].astype(int))).tolist()) for index in categories},
        *_smallest(block, np.concatenate([part.hashes() for part in block.split(4 * BLOCK_ROWS)])),
        dropped,
        Moments.of(block),
        block[np.arange(min(len(block), FIRST_ROWS))],
    )


def _smallest(block: Block, hashes: Array) -> tuple[Block, Array]:
    rows = np.arange(len(block))
    if len(block) > 4 * SAMPLE_ROWS:
        # Hashes are uniform, so sorting the few below a bound is enough unless many rows are equal.
        low = np.flatnonzero(hashes < np.uint64(1.2 * SAMPLE_ROWS / len(block) * 2.0**64))
        rows = low if len(np.unique(hashes[low])) > SAMPLE_ROWS else rows
    distinct, first, groups = np.unique(hashes[rows], return_index=True, return_inverse=True)
    counts = np.bincount(groups, None if block.counts is None else block.counts[rows])[: SAMPLE_ROWS + 1]
    kept = block[rows[first[: SAMPLE_ROWS + 1]]]
    plain = (counts == 1).all()
    return replace(kept, counts=None if plain else counts.astype(float)), distinct[: len(kept)]
