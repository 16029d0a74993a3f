"""The table of a record's lagged columns, which is made afresh in pieces for each pass over its rows."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from symciper.algebra.lagged_names import join_lag, split_lag
from symciper.algebra.notation import Notation
from symciper.arrays import Array
from symciper.data.block import Block, Source
from symciper.data.frame import Frame
from symciper.data.layout import KnownColumns, Layout
from symciper.data.profile import Profile, profile_frame
from symciper.data.table import Table
from symciper.lags.record import ROW_OPTIONS, Record
from symciper.lags.settings import LAG_SETTINGS
from symciper.notes import Note, Topic
from symciper.request.options import Options, list_column_names
from symciper.request.request import read_user_table
from symciper.results.intervals import read_inputs_with_new_levels

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class LaggedTable:
    """A `RawTable` of some rows of a record, which must all have a whole history.

    Its columns are the lagged inputs and, if it ``has_target``, the target and the `ROW_OPTIONS` that were given.
    """

    record: Record
    rows: Array
    has_target: bool = True

    @property
    def target(self) -> str:
        return join_lag(self.record.target.column.name, 0)

    @property
    def row_options(self) -> dict[str, Any]:
        """The options that name the columns of the weights and the error bars."""
        return {option: option if option in self.record.row_values else None for option in ROW_OPTIONS}

    @functools.cached_property
    def head(self) -> Frame:
        return self.build_frame(slice(0))

    def build_frame(self, part: slice = slice(None)) -> Frame:
        """Build the lagged columns for a part of the rows, which keep the names that the user knows."""
        record = self.record
        rows = self.rows[part]
        is_one_stretch = len(rows) > 0 and rows[-1] - rows[0] == len(rows) - 1
        sources = list(record.iterate_columns())
        if self.has_target:
            sources.append((self.target, record.target, 0))

        columns = {}
        for name, series, lag in sources:
            # A slice copies nothing.
            earlier_rows = slice(rows[0] - lag, rows[-1] + 1 - lag) if is_one_stretch else rows - lag
            columns[name] = series.select_cells(earlier_rows)
        if self.has_target:
            columns |= {option: values[rows] for option, values in record.row_values.items()}
        if not columns:  # the equation is a constant, and a frame needs a column to have a length
            columns[""] = rows

        user_frame = record.runs.frame
        positions = record.runs.positions[rows]
        return Frame(
            names=tuple(columns),
            columns=tuple(columns.values()),
            categorical=frozenset(name for name, series, _ in record.iterate_columns() if series.column.levels),
            index=positions if user_frame.index is None else user_frame.index[positions],
            origin=user_frame.origin,
            first_row_index=part.start or 0,
        )

    def iterate_parts(self) -> Iterator[slice]:
        """Yield slices of the rows, each for a frame of a limited size. There is at least one."""
        size = LAG_SETTINGS.piece_cells // len(self.head.names)
        for start in range(0, max(len(self.rows), 1), size):
            yield slice(start, start + size)

    def build_block(self, notation: Notation, used: list[int]) -> Block:
        """Return the rows in their order, as a simulation needs them. Only the ``used`` inputs are read."""
        counts = self.record.row_values.get("sample_weight")
        return Block(
            inputs=read_inputs_with_new_levels(KnownColumns(notation, used), self.build_frame()),
            target=self.record.target.values[self.rows],
            counts=None if counts is None else counts[self.rows],
            row_indices=self.rows,
        )

    def select(self, names: Sequence[str]) -> "LaggedTable":
        raise TypeError("Columns are chosen from the record, before it is lagged.")

    def add_column(self, name: str, values: Any, role: str) -> "LaggedTable":
        raise TypeError("A column is added to the record, before it is lagged.")

    def reduce(self, work: Callable[[Frame], T], merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, (work(self.build_frame(part)) for part in self.iterate_parts()))

    def read(self, layout: Layout) -> tuple[Source, Profile]:
        profile = self.reduce(functools.partial(profile_frame, layout=layout), Profile.merge)
        return LaggedSource(self, layout), profile


@dataclass(frozen=True, eq=False)
class LaggedSource:
    """The `Source` of a lagged table whose cells have been checked."""

    table: LaggedTable
    layout: Layout

    def reduce(self, work: Callable[[Block], T], merge: Callable[[T, T], T], check: Callable[[], None]) -> T:
        def iterate_results() -> Iterator[T]:
            for part in self.table.iterate_parts():
                for block in self.layout.iterate_blocks(self.table.build_frame(part)):
                    check()
                    yield work(block)

        return functools.reduce(merge, iterate_results())


def translate_options(lagged: LaggedTable, options: Options) -> Options:
    """Return the options for a search of the lagged table. What was said of a series holds for all its lags."""
    names_of: dict[str, list[str]] = {}
    for name, series, _ in lagged.record.iterate_columns():
        names_of.setdefault(series.column.name, []).append(name)

    changes = dict(lagged.row_options)
    for option in ("increasing", "decreasing"):
        if getattr(options, option) is not None:
            given = list_column_names(getattr(options, option))
            changes[option] = [name for series in given for name in names_of.get(series, [series])]
    if isinstance(options.units, Mapping):
        names_of[lagged.record.target.column.name].append(lagged.target)
        units = options.units.items()
        changes["units"] = {name: unit for series, unit in units for name in names_of.get(series, [series])}
    return replace(options, lags=None, by=None, names=None, inputs=None, categorical=None, missing="raise", **changes)


def read_lagged_table(lagged: LaggedTable, options: Options) -> Table:
    """Return the checked table. Its notation says how the record was read, so that every model can read another."""
    record = lagged.record
    table = read_user_table(lagged, lagged.target, options)
    sources = {series.column.name: series.column for series in (record.target, *record.inputs)}
    columns = []
    for column in table.notation.columns:
        source = sources[split_lag(column.name)[0]]
        can_be_filled = column.levels is None or source.fill in column.levels
        columns.append(replace(column, fill=source.fill if can_be_filled else None, number_format=source.number_format))
    notation = replace(
        table.notation, columns=tuple(columns), target_format=record.target.column.number_format, lags=record.lags
    )
    return replace(table, notation=notation, remarks=tuple(Note(Topic.TABLE, text) for text in record.notes))
