"""Reading the series of a record: for a search, and again for a model that was found on another record."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.lagged_names import Lags, join_lag, split_lag
from symciper.algebra.notation import Column, Notation
from symciper.algebra.terms import list_columns
from symciper.arrays import Array, Floats
from symciper.data import cells
from symciper.data.frame import MAX_COLUMNS, Frame, as_frame, is_dask
from symciper.data.names import match_names
from symciper.data.partitions import Partitions
from symciper.data.table import ROLE_NAMES, InMemoryTable, assign_roles
from symciper.errors import InputError, format_items
from symciper.lags.runs import Runs
from symciper.lags.settings import LAG_SETTINGS
from symciper.notes import Topic
from symciper.request.options import Options, list_column_names
from symciper.request.request import read_user_table
from symciper.results.fitted_model import FittedModel

ROW_OPTIONS = ("sample_weight", "sigma")  # also the names of their columns in the lagged table


class Series(NamedTuple):
    """One column of a record.

    Attributes
    ----------
    column
        Its name, and how its cells were read.
    values
        Its values in the order of the runs, with NaN where one is missing. A category holds the indices of its levels.
    lags
        The lags at which it is an input.
    """

    column: Column
    values: Floats
    lags: tuple[int, ...]

    def select_cells(self, rows: Array | slice) -> Array:
        """Return some values as the cells of a table: numbers, or the labels of a category."""
        if self.column.levels is None:
            return self.values[rows]
        return np.asarray(np.array(self.column.levels, dtype=object)[self.values[rows].astype(int)])


@dataclass(frozen=True, eq=False)
class Record:
    """Checked series, in the order of their runs.

    Attributes
    ----------
    row_values
        The values of those of `ROW_OPTIONS` that were given.
    notes
        What the user should know about how the record was read.
    """

    lags: Lags
    runs: Runs
    target: Series
    inputs: tuple[Series, ...]
    row_values: dict[str, Floats]
    notes: tuple[str, ...] = ()

    def iterate_columns(self) -> Iterator[tuple[str, Series, int]]:
        """Yield the name, the series and the lag of each input of the lagged table."""
        for series in (self.target, *self.inputs):
            for lag in series.lags:
                yield join_lag(series.column.name, lag), series, lag

    def find_rows(self, needs_target: bool = True) -> Array:
        """Return the rows that have a whole history, with no missing cell among their inputs."""
        is_usable = self.runs.ages >= self.lags.count
        for series in (self.target, *self.inputs):
            missing_rows = np.flatnonzero(np.isnan(series.values))
            for lag in series.lags:
                later_rows = missing_rows + lag
                is_usable[later_rows[later_rows < len(is_usable)]] = False
        if needs_target:
            for values in (self.target.values, *self.row_values.values()):
                is_usable &= ~np.isnan(values)
        return np.flatnonzero(is_usable)


def read_record(X: Any, y: Any, options: Options) -> Record:
    """Check a table that is to be searched with lags."""
    assert options.lags is not None
    count = int(options.lags)
    frame = _as_record_frame(X, options.names)
    if options.inputs is not None:
        others = [*zip(ROLE_NAMES, (y, options.sample_weight, options.sigma), strict=True), ("by", options.by)]
        frame = frame.select(frame.choose_columns(list_column_names(options.inputs), others))
    frame, role_names = _join_roles(frame, y, options)
    by = options.by
    if by is not None and (not isinstance(by, str) or by in role_names.values()):
        raise InputError("With `lags`, `by` must be the name of a column that only tells the runs apart.")
    runs = Runs.from_frame(frame, by)
    runs.check_lengths(count)

    categorical = [name for name in list_column_names(options.categorical) if name != by]
    not_times = {by, *role_names.values(), *categorical, *frame.categorical}
    all_times = runs.find_times([name for name in frame.names if name not in not_times])
    time_names = [times.name for times in all_times]
    notes = [f"Column {name!r} was taken for the time of the rows, and is no input." for name in time_names]
    if not all_times and (index_times := runs.read_index()):
        all_times = [index_times]
    steps = [runs.check_times(times) for times in all_times]
    if all_times:
        lags = Lags(count, by, time=all_times[0].name, step=steps[0])
    else:
        runs.check_positions()
        notes += runs.describe_index_gaps()
        lags = Lags(count, by)

    # The columns are first read as a table without lags, so that each is checked and remarked on only once.
    frame = frame.select([name for name in frame.names if name != by and name not in time_names])
    row_names: dict[str, Any] = {option: role_names.get(option) for option in ROW_OPTIONS}
    table = read_user_table(
        frame, role_names["y"], replace(options, names=None, inputs=None, categorical=categorical, **row_names)
    )
    if table.is_censored:
        raise InputError(
            f"Column {role_names['y']!r} has limits in place of values, and with `lags` its earlier values are inputs. "
            'Empty those cells, and pass missing="drop".'
        )
    used = [index for index in range(len(table.notation.columns)) if index not in table.unused]
    notes += [note.text for note in table.collect_notes(used) if note.topic == Topic.TABLE]
    _check_width(len(used) + 1, count)

    inputs = []
    for column in (table.notation.columns[index] for index in used):
        values = _read_values(runs, column, lenient=True)
        is_fixed_in_runs = not runs.compute_steps(values).any()  # its earlier values would only be copies
        inputs.append(Series(column, values, (0,) if is_fixed_in_runs else tuple(range(count + 1))))
    target_values = _read_values(runs, _describe_target(table.notation, role_names["y"], frame))
    target_column = _describe_target(table.notation, role_names["y"])
    target = Series(target_column, target_values, tuple(range(1, count + 1)))
    row_values = _read_row_values(runs, role_names, target_column)
    return _check_rows(Record(lags, runs, target, tuple(inputs), row_values, tuple(notes)))


def read_record_for(model: FittedModel, X: Any, y: Any = None, options: Options | None = None) -> Record:
    """Read the series that a model uses from another record.

    With ``options`` the record is to be fitted or plotted, so it needs the target, and the option ``missing`` applies.
    """
    notation = model.equation.notation
    lags = notation.lags
    assert lags is not None
    target_name, _ = split_lag(notation.target)
    used_lags = _list_used_lags(model)
    frame = _as_record_frame(X)
    frame = _match_columns(frame, [target_name, *used_lags, *filter(None, (lags.by, lags.time))])

    role_names = {"y": target_name}
    if options is not None:
        frame, role_names = _join_roles(frame, target_name if y is None else y, options)
    needed = [role_names["y"] if name == target_name else name for name in used_lags]
    if absent := [name for name in needed if name not in frame.names]:
        raise InputError(
            f"The model needs the columns {format_items(absent)}. The table has {format_items(frame.names)}."
        )
    runs = Runs.from_frame(frame, lags.by if lags.by in frame.names else None)
    _check_times_again(runs, lags)

    target_column = _describe_target(notation, target_name)
    target_values = np.full(len(frame), np.nan)
    if role_names["y"] in frame.names:
        target_values = _read_values(runs, _describe_target(notation, role_names["y"], frame))
    target = Series(target_column, target_values, used_lags.pop(target_name, ()))
    inputs = []
    for name, series_lags in used_lags.items():
        column = _describe_series(notation, name)
        inputs.append(Series(column, _read_values(runs, column), series_lags))
    record = Record(lags, runs, target, tuple(inputs), _read_row_values(runs, role_names, target_column))
    if options is None:
        return record

    if options.missing == "raise":
        columns = {series.column.name: series.values for series in (target, *inputs)} | record.row_values
        for name, values in columns.items():
            refuse_missing(runs, name, np.isnan(values), 'Fill it in, or pass missing="drop".')
    return _check_rows(record)


def refuse_missing(runs: Runs, name: str, is_missing: Array, advice: str) -> None:
    if is_missing.any():
        raise InputError(
            f"Column {name!r} has a missing value (NaN) in {runs.describe_row(int(is_missing.argmax()))}. {advice}"
        )


def _as_record_frame(X: Any, names: Any = None) -> Frame:
    if is_dask(X) or isinstance(X, Partitions):
        raise InputError(
            "Lags reach across the partitions of a Dask table and the files of a folder, so the record must be in "
            "memory. Pass one file, or the result of compute(). Its lagged columns are never held whole."
        )
    return as_frame(X, names)


def _join_roles(frame: Frame, y: Any, options: Options) -> tuple[Frame, dict[str, str]]:
    """Make columns of the target and of the `ROW_OPTIONS` that are given, and return the name of each."""
    if isinstance(options.sigma, Mapping):
        raise InputError("With `lags` the inputs are taken as exact, so sigma can be only the target's error bars.")
    raw, roles = assign_roles(InMemoryTable(frame), y, options.sample_weight, options.sigma)
    positions = dict(zip(("y", *ROW_OPTIONS), (roles.target, roles.counts, roles.sigma), strict=True))
    return raw.head, {role: raw.head.names[position] for role, position in positions.items() if position is not None}


def _match_columns(frame: Frame, known_names: Collection[str]) -> Frame:
    """Give a frame's columns the letter case that a model knows them by."""
    known_name_of = {offered: known for known, offered in match_names(known_names, frame.names).items()}
    return as_frame(frame, [known_name_of.get(name, name) for name in frame.names])


def _describe_target(notation: Notation, name: str, frame: Frame | None = None) -> Column:
    """Return the target as a column. A ``frame`` may give the two classes of a yes-or-no target as 0 and 1."""
    if frame is not None and frame.columns[frame.names.index(name)].dtype.kind in "biuf":
        return Column(name)
    return Column(name, levels=notation.classes, number_format=notation.target_format)


def _describe_series(notation: Notation, name: str) -> Column:
    """Return the column that some lagged columns come from. A level may be absent from some of those."""
    lagged = [column for column in notation.columns if split_lag(column.name)[0] == name]
    levels = tuple(dict.fromkeys(level for column in lagged for level in column.levels or ()))
    fill = next((column.fill for column in lagged if column.fill is not None), None)
    return replace(lagged[0], name=name, levels=levels or None, fill=fill)


def _list_used_lags(model: FittedModel) -> dict[str, tuple[int, ...]]:
    """Return the lags at which an equation reads each series."""
    used_lags: dict[str, tuple[int, ...]] = {}
    for index in list_columns(model.equation.terms):
        name, lag = split_lag(model.equation.notation.columns[index].name)
        used_lags[name] = (*used_lags.get(name, ()), lag)
    return used_lags


def _read_values(runs: Runs, column: Column, lenient: bool = False) -> Floats:
    """Read a series. If ``lenient``, a level that occurs only in rows which are left out counts as missing."""
    frame = runs.frame
    values = cells.fill_missing(cells.encode(frame, frame.names.index(column.name), column, lenient), column)
    cells.check_finite(frame, column.name, values, advice=None)
    if column.levels is not None:
        values = np.where(values == cells.UNSEEN, np.nan, values)
    return values[runs.positions]


def _read_row_values(runs: Runs, role_names: dict[str, str], target: Column) -> dict[str, Floats]:
    number_formats = {"sample_weight": None, "sigma": target.number_format}
    return {
        option: _read_values(runs, Column(role_names[option], number_format=number_formats[option]))
        for option in ROW_OPTIONS
        if option in role_names
    }


def _check_times_again(runs: Runs, lags: Lags) -> None:
    """Refuse uneven times in another record, and a step that is not the one which the model was found for."""
    times = runs.read_times(lags.time) if lags.time and lags.time in runs.frame.names else runs.read_index()
    if times is None:
        runs.check_positions()
        return
    step = runs.check_times(times)
    if step and lags.step and times.name == lags.time and abs(step / lags.step - 1) > LAG_SETTINGS.step_tolerance:
        raise InputError(
            f"{times.label} has a step of {times.format_step(step)}, and the equation holds for a step of "
            f"{times.format_step(lags.step)}. Resample the record."
        )


def _check_width(series_count: int, lags: int) -> None:
    column_count = series_count * (lags + 1)
    if column_count + len(ROW_OPTIONS) > MAX_COLUMNS:
        raise InputError(
            f"lags={lags} makes {column_count:,} columns, and the limit is about {MAX_COLUMNS:,}. Lower it, or keep "
            "only every second or tenth row."
        )


def _check_rows(record: Record) -> Record:
    """Refuse a record with too few rows to fit, and note the rows that missing cells have cost."""
    count = record.lags.count
    rows = len(record.find_rows())
    needed = max(LAG_SETTINGS.min_rows, LAG_SETTINGS.min_rows_per_lag * count)
    if rows < needed:
        raise InputError(
            f"There are too few rows for lags={count}: {rows:,} of the {len(record.runs.ages):,} have a whole history "
            f"of {count:,} earlier rows, and at least {needed:,} must. Lower `lags`, or pass a longer record."
        )
    lost_rows = int((record.runs.ages >= count).sum()) - rows
    if not lost_rows:
        return record
    note = f"With the rows that have a missing cell in their history, {lost_rows:,} in all were not fitted."
    return replace(record, notes=(*record.notes, note))
