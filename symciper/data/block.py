"""Blocks of checked rows, and the sources that serve them."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from symciper.arrays import Array, Floats

T = TypeVar("T")

BLOCK_ROWS = 8192  # a few dozen columns of this length stay in the processor's cache
RUN_ROWS = np.uint64(8)  # longer runs would leave the first rows of a sample in a few parts of the table

_ODD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


@dataclass(frozen=True)
class Block:
    """Some rows, as floats.

    Attributes
    ----------
    inputs
        One array for each input column. A category holds the indices of its levels.
    target
        The column to explain.
    counts, sigma
        How many times each row counts, and its error bar, where these were given.
    windows
        A matrix that takes a column of samples to the rows that are fitted, which are then the
        target's. A block that has one cannot be split.
    places
        Where each row stands in the table, if its order matters. Partitions are far apart.
    """

    inputs: Floats
    target: Floats
    counts: Floats | None = None
    sigma: Floats | None = None
    windows: Any = None
    places: Array | None = None

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: Array | slice) -> "Block":
        counts, sigma, places = (None if v is None else v[rows] for v in (self.counts, self.sigma, self.places))
        inputs = self.inputs[:, rows]
        return Block(
            inputs if isinstance(rows, slice) else np.ascontiguousarray(inputs),
            self.target[rows],
            counts,
            sigma,
            places=places,
        )

    @property
    def weights(self) -> Floats:
        return np.ones(len(self)) if self.counts is None else self.counts

    def split(self, rows: int) -> Iterator["Block"]:
        if len(self) <= rows or self.windows is not None:
            yield self
        else:
            yield from (self[start : start + rows] for start in range(0, len(self), rows))

    def joined(self, other: "Block") -> "Block":
        pairs = (self.sigma, other.sigma), (self.places, other.places)
        sigma, places = (None if left is None or right is None else np.append(left, right) for left, right in pairs)
        inputs, target = np.hstack([self.inputs, other.inputs]), np.concatenate([self.target, other.target])
        return Block(inputs, target, np.concatenate([self.weights, other.weights]), sigma, places=places)

    def hashes(self) -> Array:
        """Return a hash of each row's values or, if their order matters, one that keeps short runs of rows together."""
        if self.places is not None:
            runs, within = np.divmod(self.places.astype(np.uint64), RUN_ROWS)
            return np.asarray(_mixed([runs]) // RUN_ROWS * RUN_ROWS + within)
        return _mixed([*self.inputs, self.target, *([] if self.sigma is None else [self.sigma])])

    def among(self, hashes: Array) -> Array:
        """Return which rows have one of some hashes."""
        return np.isin(self.hashes(), hashes, kind="sort")  # the default overflows in NumPy 2.0


def _mixed(columns: list[Array]) -> Array:
    hashes = np.full(len(columns[0]), _ODD)
    for column in (*columns, np.zeros(1)):
        hashes ^= column.view(np.uint64)
        hashes *= _ODD
        hashes ^= hashes >> _HALF
    return hashes


class Source(Protocol):
    """Rows that can only be summarised, a block at a time."""

    def reduce(self, work: Callable[[Block], T], merge: Callable[[T, T], T], check: Callable[[], None]) -> T:
        """Make one pass: apply ``work`` to each block that has rows, and merge the results.

        ``work`` and ``merge`` may be sent to other processes. ``check`` is called here, often, and
        raises to abandon the pass.
        """


@dataclass(frozen=True)
class Memory:
    """Rows that are all at hand."""

    block: Block

    def reduce(self, work: Callable[[Block], T], merge: Callable[[T, T], T], check: Callable[[], None]) -> T:
        def checked(block: Block) -> T:
            check()
            return work(block)

        return functools.reduce(merge, map(checked, self.block.split(BLOCK_ROWS)))


def carry_on() -> None:
    """The ``check`` of a pass that has to finish."""
