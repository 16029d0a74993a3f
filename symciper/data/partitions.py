"""Tables in Dask partitions, which are read afresh in each pass and never held in memory together."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from symciper.arrays import Floats
from symciper.data.block import Block, Source, never_cancel
from symciper.data.frame import SCALAR_ROLES, Frame, as_frame, is_dask
from symciper.data.layout import Layout
from symciper.data.passes import make_delayed, run_and_merge
from symciper.data.profile import Profile, profile_frame
from symciper.errors import InputError, format_items
from symciper.extras import require

T = TypeVar("T")

_ALIGNMENT_ADVICE = "Take both from one Dask table or, best, make it a column of that table and pass its name."
_ROW_INDICES_PER_PARTITION = 2**32  # how many rows come before a partition is not known, so each gets ample room


@dataclass(frozen=True, eq=False)
class Partitions:
    """A `RawTable` that is not in memory.

    Attributes
    ----------
    head
        A frame with the table's names and types, and no rows.
    frames
        For each partition, the Dask task that reads it into a frame.
    lengths
        The number of rows in each partition, if that is known without reading.
    check
        Called often in this process during a pass. It raises an exception to abandon the pass.
    """

    head: Frame
    frames: Sequence[Any]
    lengths: tuple[int, ...] | None = None
    check: Callable[[], None] = never_cancel

    @classmethod
    def from_dask(cls, table: Any, names: Sequence[str] | None, is_alone: bool) -> "Partitions":
        """Wrap a Dask DataFrame or array. It is alone if no other Dask collection will be added to it as a column."""
        original_head = as_frame(_build_empty_partition(table))
        categorical = original_head.categorical - _find_folder_columns(table)
        head = as_frame(replace(original_head, categorical=categorical), names)
        # A simplified DataFrame reads only the columns it needs. But it may no longer share a shuffle with its target.
        pieces = _split_into_tasks(table.simplify() if is_alone and _is_dataframe(table) else table)
        convert = make_delayed(_convert_partition, original_head.names, names)
        frames = [convert(piece, number) for number, piece in enumerate(pieces)]
        return cls(head, frames, lengths=_get_chunk_lengths(table))

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns, as a DataFrame gives them."""
        return self.head.names

    def select(self, names: Sequence[str]) -> "Partitions":
        """Return the table with only some of its columns."""
        select = make_delayed(functools.partial(Frame.select, names=names))
        return replace(self, head=self.head.select(names), frames=[select(frame) for frame in self.frames])

    def add_column(self, name: str, values: Any, role: str) -> "Partitions":
        """Return the table with one more column, which must be partitioned in the same way."""
        if role in SCALAR_ROLES and np.isscalar(values):
            head_values = values
            pieces = [values] * len(self.frames)
        else:
            values = self._align_column(values, role)
            head_values = _build_empty_partition(values)
            pieces = _split_into_tasks(values)
        if len(pieces) != len(self.frames):
            raise InputError(
                f"{role} has {len(pieces):,} partitions, but the inputs have {len(self.frames):,}. {_ALIGNMENT_ADVICE}"
            )
        add = make_delayed(_add_column_to_partition, name, role)
        frames = [add(frame, piece) for frame, piece in zip(self.frames, pieces, strict=True)]
        return replace(self, head=self.head.add_column(name, head_values, role), frames=frames)

    def reduce(self, work: Callable[[Frame], T], merge: Callable[[T, T], T]) -> T:
        """Apply ``work`` to each partition, and merge the results."""
        delayed_work = make_delayed(work)
        return run_and_merge([delayed_work(frame) for frame in self.frames], merge, self.check)

    def read(self, layout: Layout) -> tuple[Source, Profile]:
        """Check every cell in one pass, and return the rows and their profile."""
        frames = self.frames
        if layout.ordered:
            set_first_row_index = make_delayed(_set_first_row_index)
            frames = [set_first_row_index(frame, number) for number, frame in enumerate(frames)]
        profile = replace(self, frames=frames).reduce(functools.partial(profile_frame, layout=layout), Profile.merge)
        # Later passes need not look for missing cells if this one found none.
        layout = replace(layout, drop_missing=bool(profile.report.dropped_rows))
        return PartitionSource(frames, layout, profile.rows), profile

    def _align_column(self, values: Any, role: str) -> Any:
        """Return a column as a Dask collection, which is cut like the table if the lengths of both are known."""
        if not is_dask(values):
            if self.lengths is None:
                raise InputError(f"The inputs are a Dask table, but {role} is in memory. {_ALIGNMENT_ADVICE}")
            values = require("dask.array", "dask").asarray(np.atleast_1d(values))
        if self.lengths is None or _get_chunk_lengths(values) is None:
            return values
        if len(values) != sum(self.lengths):
            raise InputError(f"{role} has {len(values):,} values, but the inputs have {sum(self.lengths):,} rows.")
        return values.rechunk({0: self.lengths})


@dataclass(frozen=True, eq=False)
class PartitionSource:
    """A `Source` of partitions whose cells have been checked. Every pass must find the same number of ``rows``."""

    frames: Sequence[Any]
    layout: Layout
    rows: int

    def reduce(self, work: Callable[[Block], T], merge: Callable[[T, T], T], check: Callable[[], None]) -> T:
        summarise = make_delayed(_summarise_partition, self.layout, work, merge)
        tasks = [summarise(frame) for frame in self.frames]
        rows, summary = run_and_merge(tasks, functools.partial(_merge_counted, merge), check)
        if rows != self.rows:
            raise InputError(
                f"The table had {self.rows:,} rows, and now has {rows:,}. It is read many times and must stay "
                "the same: leave its files alone during a search, and give any random step a seed."
            )
        result: T = summary
        return result


def map_rows(function: Callable[[Frame], Floats], table: Any, name: str) -> Any:
    """Compute a value for each row of a Dask table, lazily. A DataFrame gives a Series, and an array an array."""
    # Trying the empty head reports a missing column now, and not when the result is computed.
    function(as_frame(_build_empty_partition(table)))
    if _is_dataframe(table):
        # Dask may join narrow partitions, whose numbers would then mean nothing to the user.
        keeps_numbers = table.optimize(fuse=False).npartitions == table.npartitions
        work = functools.partial(_map_dataframe_partition, function, name, keeps_numbers)
        return table.map_partitions(work, meta=(name, float))
    if table.ndim == 2:
        table = table.rechunk({1: -1})
    work = functools.partial(_map_array_chunk, function)
    return table.map_blocks(work, drop_axis=range(1, table.ndim), meta=np.empty(0))


def _map_dataframe_partition(
    function: Callable[[Frame], Floats], name: str, keeps_numbers: bool, piece: Any, partition_info: Any = None
) -> Any:
    """Apply a function to one partition. Dask supplies ``partition_info``, because of that name."""
    frame = as_frame(piece)
    if keeps_numbers:
        frame = _set_origin(frame, partition_info["number"])
    return require("pandas", "dask").Series(function(frame), piece.index, name=name)


def _map_array_chunk(function: Callable[[Frame], Floats], piece: Any, block_id: Any = None) -> Floats:
    """Apply a function to one chunk. Dask supplies ``block_id``, because of that name."""
    return function(_set_origin(as_frame(piece), block_id[0]))


def _is_dataframe(collection: Any) -> bool:
    """Return whether a Dask collection is a DataFrame or a Series, and not an array."""
    return hasattr(collection, "divisions")


def _build_empty_partition(collection: Any) -> Any:
    """Return what a partition with no rows would be."""
    if not getattr(collection, "ndim", 0):
        raise InputError(f"A Dask {type(collection).__name__} has no rows. Pass a Dask DataFrame, Series or array.")
    if _is_dataframe(collection):
        return collection._meta
    if np.isnan(collection.shape[1:]).any():
        raise InputError("The Dask array does not know how many columns it has. Call its compute_chunk_sizes().")
    return np.empty((0, *collection.shape[1:]), collection.dtype)


def _find_folder_columns(table: Any) -> set[str]:
    """Return the columns that come from folders such as year=2020. Dask calls them categories, whatever they hold."""
    names: set[str] = set()
    if _is_dataframe(table):
        for step in table.expr.walk():
            if hasattr(type(step), "_dataset_info"):  # Dask has no public list of these columns
                names.update(step._dataset_info.get("partition_names", ()))
    return names


def _get_chunk_lengths(collection: Any) -> tuple[int, ...] | None:
    """Return the number of rows in each chunk of an array, or None if that is not known."""
    if _is_dataframe(collection) or not getattr(collection, "ndim", 0):
        return None
    lengths: tuple[int, ...] = collection.chunks[0]
    return None if np.isnan(lengths).any() else lengths


def _split_into_tasks(collection: Any) -> list[Any]:
    """Return a task for each run of whole rows. Optimising the graph would join partitions, and so renumber them."""
    if _is_dataframe(collection):
        return list(collection.to_delayed(optimize_graph=False))
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def _set_origin(frame: Frame, number: int) -> Frame:
    return replace(frame, origin=f" of partition {number}")


def _set_first_row_index(frame: Frame, number: int) -> Frame:
    return replace(frame, first_row_index=number * _ROW_INDICES_PER_PARTITION)


def _convert_partition(table_names: tuple[str, ...], new_names: Sequence[str] | None, piece: Any, number: int) -> Frame:
    """Convert a partition to a frame that has the table's columns, in the table's order."""
    frame = as_frame(piece)
    if set(frame.names) != set(table_names):
        raise InputError(
            f"Partition {number} has the columns {format_items(frame.names)}, but the table has "
            f"{format_items(table_names)}."
        )
    return _set_origin(as_frame(frame.select(table_names), new_names), number)


def _add_column_to_partition(name: str, role: str, frame: Frame, values: Any) -> Frame:
    if np.ndim(values) and len(values) != len(frame):
        raise InputError(
            f"{role} has {len(values):,} values for the {len(frame):,} rows{frame.origin}. {_ALIGNMENT_ADVICE}"
        )
    return frame.add_column(name, values, role)


def _summarise_partition(
    layout: Layout, work: Callable[[Block], T], merge: Callable[[T, T], T], frame: Frame
) -> tuple[int, Any]:
    """Return the number of rows that a partition contributes, and the merged results of ``work`` on its blocks."""
    counted: tuple[int, Any] = (0, None)
    for block in layout.iterate_blocks(frame):
        counted = _merge_counted(merge, counted, (len(block), work(block)))
    return counted


def _merge_counted(merge: Callable[[T, T], T], left: tuple[int, Any], right: tuple[int, Any]) -> tuple[int, Any]:
    """Merge two summaries, each with its number of rows. Where there are no rows, there is no summary."""
    left_rows, left_summary = left
    right_rows, right_summary = right
    if not left_rows:
        return right
    if not right_rows:
        return left
    return left_rows + right_rows, merge(left_summary, right_summary)
