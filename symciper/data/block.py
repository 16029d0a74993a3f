"""Blocks of checked rows, and the sources that serve them."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from symciper.arrays import Array, Floats

T = TypeVar("T")

BLOCK_ROWS = 8192  # a few dozen columns of this length stay in the processor's cache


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
    """

    inputs: Floats
    target: Floats
    counts: Floats | None = None
    sigma: Floats | None = None
    windows: Any = None

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, rows: Array | slice) -> "Block":
        counts, sigma = (None if values is None else values[rows] for values in (self.counts, self.sigma))
        inputs = self.inputs[:, rows]
        return Block(
            inputs if isinstance(rows, slice) else np.ascontiguousarray(inputs),
            self.target[rows],
            counts,
            sigma,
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
        sigma = None if self.sigma is None or other.sigma is None else np.concatenate([self.sigma, other.sigma])
        inputs, target = np.hstack([self.inputs, other.inputs]), np.concatenate([self.target, other.target])
        return Block(inputs, target, np.concatenate([self.weights, other.weights]), sigma)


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
