"""Blocks of checked rows, and the sources that serve them to a map-reduce pass."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from symciper.arrays import Array, Floats
from symciper.data.settings import DATA_SETTINGS

T = TypeVar("T")

BLOCK_ROWS = 8192  # a few dozen columns of this length stay in the processor's cache

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, as in Fibonacci hashing
_HASH_SHIFT = np.uint64(32)


@dataclass(frozen=True)
class Block:
    """Some rows of a table, as floats.

    Attributes
    ----------
    inputs
        An array of shape (columns, rows). A category holds the indices of its levels.
    target
        The column to explain.
    counts, sigma
        How many times each row counts, and its error bar, where these were given.
    windows
        In dynamics, a matrix that maps a column of samples to the rows that are fitted. The target then has one
        value for each of those rows. A block with windows cannot be split.
    row_indices
        The index of each row in the table, if the order of the rows matters. The indices of different partitions
        are far apart.
    sides
        If the target has censored values: -1 where the true value is below the target, 1 where it is above, and else 0.
    input_sigma
        The error bars of the inputs, if any has some. It has the shape of ``inputs``, with 0 for an exact cell.
    """

    inputs: Floats
    target: Floats
    counts: Floats | None = None
    sigma: Floats | None = None
    windows: Any = None
    row_indices: Array | None = None
    sides: Floats | None = None
    input_sigma: Floats | None = None

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: Array | slice) -> "Block":
        inputs = self.inputs[:, rows]
        if not isinstance(rows, slice):
            inputs = np.ascontiguousarray(inputs)
        return Block(
            inputs=inputs,
            target=self.target[rows],
            counts=select_rows(self.counts, rows),
            sigma=select_rows(self.sigma, rows),
            row_indices=select_rows(self.row_indices, rows),
            sides=select_rows(self.sides, rows),
            input_sigma=None if self.input_sigma is None else self.input_sigma[:, rows],
        )

    @property
    def weights(self) -> Floats:
        """The counts, or ones if there are none."""
        return np.ones(len(self)) if self.counts is None else self.counts

    def select_measured(self) -> "Block":
        """Return the rows whose target is a measured value, and no limit."""
        return self if self.sides is None else self[self.sides == 0]

    def split(self, rows: int) -> Iterator["Block"]:
        """Yield consecutive blocks of at most so many rows. A block with windows stays whole."""
        if len(self) <= rows or self.windows is not None:
            yield self
            return
        for start in range(0, len(self), rows):
            yield self[start : start + rows]

    def concatenate(self, other: "Block") -> "Block":
        """Return this block's rows followed by those of another."""
        sides = None
        if self.sides is not None or other.sides is not None:  # a partition without limits has no sides
            sides = np.concatenate(
                [np.zeros(len(part)) if part.sides is None else part.sides for part in (self, other)]
            )
        return Block(
            inputs=np.hstack([self.inputs, other.inputs]),
            target=np.concatenate([self.target, other.target]),
            counts=np.concatenate([self.weights, other.weights]),
            sigma=_concatenate_optional(self.sigma, other.sigma),
            row_indices=_concatenate_optional(self.row_indices, other.row_indices),
            sides=sides,
            input_sigma=_concatenate_optional(self.input_sigma, other.input_sigma),
        )

    def compute_hashes(self) -> Array:
        """Return a hash of each row's values.

        If the order of the rows matters, their indices are hashed instead, in such a way that the rows of a short
        run get consecutive hashes and so stay together in a sample.
        """
        if self.row_indices is not None:
            run_rows = np.uint64(DATA_SETTINGS.run_rows)
            runs, offsets = np.divmod(self.row_indices.astype(np.uint64), run_rows)
            return np.asarray(_hash_columns([runs]) // run_rows * run_rows + offsets)
        columns = [*self.inputs, self.target]
        if self.sigma is not None:
            columns.append(self.sigma)
        if self.input_sigma is not None:
            columns.extend(self.input_sigma)
        hashes = _hash_columns(columns)
        if self.sides is None:
            return hashes
        # A measured row has the same hash whether or not its block holds any limits.
        return np.where(self.sides == 0, hashes, _hash_columns([hashes, self.sides]))

    def has_hash_in(self, hashes: Array) -> Array:
        """Return a mask of the rows whose hash is one of the given ones."""
        return np.isin(self.compute_hashes(), hashes, kind="sort")  # the default method overflows in NumPy 2.0


def select_rows(values: Array | None, rows: Array | slice) -> Array | None:
    """Index a column that may be absent."""
    return None if values is None else values[rows]


def _concatenate_optional(left: Array | None, right: Array | None) -> Array | None:
    if left is None or right is None:
        return None
    return np.concatenate([left, right], axis=-1)


def _hash_columns(columns: list[Array]) -> Array:
    """Hash each row's bits by multiplying and xor-shifting. A last round with zeros mixes the last column again."""
    hashes = np.full(len(columns[0]), _HASH_MULTIPLIER)
    for column in (*columns, np.zeros(1)):
        hashes ^= column.view(np.uint64)
        hashes *= _HASH_MULTIPLIER
        hashes ^= hashes >> _HASH_SHIFT
    return hashes


class Source(Protocol):
    """Rows that can only be summarised, a block at a time."""

    def reduce(self, work: Callable[[Block], T], merge: Callable[[T, T], T], check: Callable[[], None]) -> T:
        """Make one pass: apply ``work`` to each block that has rows, and merge the results.

        ``work`` and ``merge`` may be sent to other processes. ``check`` is called often in this process, and raises
        an exception to abandon the pass.
        """


@dataclass(frozen=True)
class MemorySource:
    """A source whose rows are all in memory."""

    block: Block

    def reduce(self, work: Callable[[Block], T], merge: Callable[[T, T], T], check: Callable[[], None]) -> T:
        def check_and_work(block: Block) -> T:
            check()
            return work(block)

        return functools.reduce(merge, map(check_and_work, self.block.split(BLOCK_ROWS)))


def never_cancel() -> None:
    """Do nothing. This is the ``check`` of a pass that has to finish."""
