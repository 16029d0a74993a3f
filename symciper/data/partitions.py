"""Tables in partitions, which are read afresh in each pass and never held together."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from symciper.arrays import Floats
from symciper.data.block import Block, Source, carry_on
from symciper.data.frame import Frame, as_frame, is_dask
from symciper.data.layout import Layout
from symciper.data.passes import later, merged
from symciper.data.profile import Profile, profile_frame
from symciper.errors import InputError, listing
from symciper.extras import require

T = TypeVar("T")

_ALIGN = "Take both from one Dask table or, best, make it a column of that table and pass its name."


@dataclass(frozen=True, eq=False)
class Partitions:
    """A table that is not in memory, before it is checked.

    Attributes
    ----------
    head
        A frame with the table's names and types, and no rows.
    frames
        For each partition, the task that reads it.
    lengths
        The number of rows in each, if that is known without reading.
    check
        Called here, often, during a pass.
    """

    head: Frame
    frames: Sequence[Any]
    lengths: tuple[int, ...] | None = None
    check: Callable[[], None] = carry_on

    @classmethod
    def of(cls, table: Any, names: Sequence[str] | None, alone: bool) -> "Partitions":
        """Take a Dask DataFrame or array. It is ``alone`` if no other collection will be joined to it."""
        own = _head(table)
        head = as_frame(replace(own, declared=own.declared - _folder_keys(table)), names)
        # Simplified, it reads only the columns it needs. But it may no longer share a shuffle with its target.
        pieces = _pieces(table.simplify() if alone and _is_frame(table) else table)
        read = later(_frame, own.names, names)
        return cls(head, [read(piece, number) for number, piece in enumerate(pieces)], _lengths(table))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.head.names

    def __getitem__(self, names: Sequence[str]) -> "Partitions":
        select = later(functools.partial(Frame.select, names=names))
        return replace(self, head=self.head.select(names), frames=list(map(select, self.frames)))

    def joined(self, name: str, values: Any, role: str) -> "Partitions":
        if role in ("sample_weight", "sigma") and np.isscalar(values):
            like, pieces = values, [values] * len(self.frames)
        else:
            values = self._aligned(values, role)
            like, pieces = _empty(values), _pieces(values)
        if len(pieces) != len(self.frames):
            raise InputError(
                f"{role} has {len(pieces):,} partitions, but the inputs have {len(self.frames):,}. {_ALIGN}"
            )
        frames = list(map(later(_joined, name, role), self.frames, pieces))
        return replace(self, head=self.head.joined(name, like, role), frames=frames)

    def reduce(self, work: Callable[[Frame], T], merge: Callable[[T, T], T]) -> T:
        return merged(list(map(later(work), self.frames)), merge, self.check)

    def read(self, layout: Layout) -> tuple[Source, Profile]:
        frames = list(map(later(_placed), self.frames, range(len(self.frames)))) if layout.ordered else self.frames
        profile = replace(self, frames=frames).reduce(functools.partial(profile_frame, layout=layout), Profile.merged)
        return Stream(frames, replace(layout, drop=bool(profile.dropped.rows)), profile.rows), profile

    def _aligned(self, values: Any, role: str) -> Any:
        """Return a column as a Dask collection: cut like the table, where the lengths of both are known."""
        if not is_dask(values):
            if self.lengths is None:
                raise InputError(f"The inputs are a Dask table, but {role} is in memory. {_ALIGN}")
            values = require("dask.array", "dask").asarray(np.atleast_1d(values))
        if self.lengths is None or _lengths(values) is None:
            return values
        if len(values) != sum(self.lengths):
            raise InputError(f"{role} has {len(values):,} values, but the inputs have {sum(self.lengths):,} rows.")
        return values.rechunk({0: self.lengths})


@dataclass(frozen=True, eq=False)
class Stream:
    """Partitions whose cells have been checked, and of which ``rows`` rows are used."""

    frames: Sequence[Any]
    layout: Layout
    rows: int

    def reduce(self, work: Callable[[Block], T], merge: Callable[[T, T], T], check: Callable[[], None]) -> T:
        tasks = list(map(later(_summarise, self.layout, work, merge), self.frames))
        rows, summary = merged(tasks, functools.partial(_merge_counted, merge), check)
        if rows != self.rows:
            raise InputError(
                f"The table had {self.rows:,} rows, and now has {rows:,}. It is read many times and must stay "
                "the same: leave its files alone during a search, and give any random step a seed."
            )
        result: T = summary
        return result


def mapped(function: Callable[[Frame], Floats], table: Any, name: str) -> Any:
    """Give each row of a Dask table a value, lazily: as a Series with its index, or for an array as an array."""
    function(_head(table))  # a column that is lacking shows now, and not when the result is computed
    if _is_frame(table):
        numbered = table.optimize(fuse=False).npartitions == table.npartitions  # Dask may join narrow partitions
        return table.map_partitions(functools.partial(_series, function, name, numbered), meta=(name, float))
    table = table.rechunk({1: -1}) if table.ndim == 2 else table
    return table.map_blocks(functools.partial(_array, function), drop_axis=range(1, table.ndim), meta=np.empty(0))


def _series(
    function: Callable[[Frame], Floats], name: str, numbered: bool, piece: Any, partition_info: Any = None
) -> Any:
    values = function(_located(as_frame(piece), partition_info["number"]) if numbered else as_frame(piece))
    return require("pandas", "dask").Series(values, piece.index, name=name)


def _array(function: Callable[[Frame], Floats], piece: Any, block_id: Any = None) -> Floats:
    return function(_located(as_frame(piece), block_id[0]))


def _is_frame(collection: Any) -> bool:
    return hasattr(collection, "divisions")


def _empty(collection: Any) -> Any:
    """Return what a partition with no rows would be."""
    if not getattr(collection, "ndim", 0):
        raise InputError(f"A Dask {type(collection).__name__} has no rows. Pass a Dask DataFrame, Series or array.")
    if _is_frame(collection):
        return collection._meta
    if np.isnan(collection.shape[1:]).any():
        raise InputError("The Dask array does not know how many columns it has. Call its compute_chunk_sizes().")
    return np.empty((0, *collection.shape[1:]), collection.dtype)


def _head(table: Any) -> Frame:
    return as_frame(_empty(table))


def _folder_keys(table: Any) -> set[str]:
    """Return the columns that come from folders such as year=2020. Dask calls them categories, whatever they hold."""
    steps = table.expr.walk() if _is_frame(table) else ()
    reads = (step._dataset_info for step in steps if hasattr(type(step), "_dataset_info"))  # it has no public list
    return {name for read in reads for name in read.get("partition_names", ())}


def _lengths(collection: Any) -> tuple[int, ...] | None:
    """Return the lengths of an array's runs of rows, if it knows them."""
    lengths = None if _is_frame(collection) or not getattr(collection, "ndim", 0) else collection.chunks[0]
    return None if lengths is None or np.isnan(lengths).any() else lengths


def _pieces(collection: Any) -> list[Any]:
    """Return a task for each run of whole rows. Optimising would join partitions, and so renumber them."""
    if _is_frame(collection):
        return list(collection.to_delayed(optimize_graph=False))
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def _located(frame: Frame, number: int) -> Frame:
    return replace(frame, origin=f" of partition {number}")


def _placed(frame: Frame, number: int) -> Frame:
    return replace(frame, start=number << 32)  # how many rows come before it is not known


def _frame(own: tuple[str, ...], names: Sequence[str] | None, piece: Any, number: int) -> Frame:
    frame = as_frame(piece)
    if set(frame.names) != set(own):
        raise InputError(
            f"Partition {number} has the columns {listing(frame.names)}, but the table has {listing(own)}."
        )
    return _located(as_frame(frame.select(own), names), number)


def _joined(name: str, role: str, frame: Frame, values: Any) -> Frame:
    if np.ndim(values) and len(values) != len(frame):
        raise InputError(f"{role} has {len(values):,} values for the {len(frame):,} rows{frame.origin}. {_ALIGN}")
    return frame.joined(name, values, role)


def _summarise(layout: Layout, work: Callable[[Block], T], merge: Callable[[T, T], T], frame: Frame) -> tuple[int, Any]:
    counted = ((len(block), work(block)) for block in layout.blocks(frame))
    return functools.reduce(functools.partial(_merge_counted, merge), counted, (0, None))


def _merge_counted(merge: Callable[[T, T], T], left: tuple[int, Any], right: tuple[int, Any]) -> tuple[int, Any]:
    """Merge two summaries, each with its number of rows. There is no summary of no rows."""
    if not left[0] or not right[0]:
        return left if left[0] else right
    return left[0] + right[0], merge(left[1], right[1])
