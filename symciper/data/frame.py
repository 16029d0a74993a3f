"""`Frame`, the one form into which every kind of user table is converted: named columns of unchecked cells.

Tables of pandas, polars and Arrow are recognised by their attributes, so that none of these has to be imported.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symciper.arrays import Array
from symciper.errors import InputError, format_items, suggest_name
from symciper.extras import require

MAX_COLUMNS = 5_000

SCALAR_ROLES = ("sample_weight", "sigma")  # these may be given as one number for all rows

_CATEGORICAL_TYPE = re.compile(r"categor|enum|dictionary<values=\w*string")  # as pandas, polars and Arrow name it


@dataclass(frozen=True)
class Frame:
    """Named columns of equal length. A column's *position* is its index in the frame.

    Attributes
    ----------
    named
        Whether the names are the user's, and not ``x0, x1, ...``.
    categorical
        The names of the columns whose data type says that they are categories.
    index
        The rows' labels, if they have any.
    origin
        Where the rows come from, for messages, such as ``" of part-3.parquet"``.
    notes
        What the reader of the file skipped.
    first_row_index
        The index of the first row in the whole table, if the frame is one of several partitions.
    """

    names: tuple[str, ...]
    columns: tuple[Array, ...]
    named: bool = True
    categorical: frozenset[str] = frozenset()
    index: Any = None
    origin: str = ""
    notes: tuple[str, ...] = ()
    first_row_index: int = 0

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def describe_row(self, position: int) -> str:
        """Name a row for a message, as the user knows it: "row 3", or "line 7 of data.csv"."""
        if self.index is None:
            return f"row {position}{self.origin}"
        word = "line" if getattr(self.index, "name", None) == "line" else "row"
        return f"{word} {self.index[position]}{self.origin}"

    def find_column(self, name: str, role: str) -> int:
        """Return the position of a column. ``role`` says what it is needed for, should it be absent."""
        if name not in self.names:
            raise InputError(f"There is no column {name!r} for {role}. {suggest_name(name, self.names)}")
        return self.names.index(name)

    def choose_columns(self, inputs: Sequence[str], others: Iterable[tuple[str, Any]]) -> list[str]:
        """Return the names of the chosen inputs and of the columns that other options name, in the frame's order.

        ``others`` has pairs of an option and its value, which names a column if it is text.
        """
        positions = {self.find_column(value, option) for option, value in others if isinstance(value, str)}
        positions.update(self.find_column(name, "inputs") for name in inputs)
        if not positions:
            raise InputError(f"inputs is empty. Choose from {format_items(self.names)}.")
        return [self.names[position] for position in sorted(positions)]

    def select(self, names: Sequence[str]) -> "Frame":
        """Return the frame with only some of its columns, in the given order."""
        columns_by_name = dict(zip(self.names, self.columns, strict=True))
        columns = tuple(columns_by_name[name] for name in names)
        return replace(self, names=tuple(names), columns=columns, categorical=self.categorical.intersection(names))

    def add_column(self, name: str, values: Any, role: str) -> "Frame":
        """Return the frame with one more column, which must have a value for each row."""
        column = as_array(values, role)
        if column.ndim == 0 and role in SCALAR_ROLES:
            column = np.full(len(self), column)
        if column.ndim == 2 and column.shape[1] == 1:
            column = column[:, 0]
        if column.ndim != 1:
            raise InputError(f"{role} must be one column or a column's name, but has the shape {column.shape}.")
        if self.columns and len(column) != len(self):
            raise InputError(f"{role} has {len(column):,} values, but the inputs have {len(self):,} rows.")
        return replace(self, names=(*self.names, name), columns=(*self.columns, column))


def is_dask(values: Any) -> bool:
    """Return whether something is a Dask collection, without importing Dask."""
    return type(values).__module__.startswith("dask") and hasattr(type(values), "__dask_graph__")


def as_frame(table: Any, names: Sequence[str] | None = None) -> Frame:
    """Convert an array, a dict of columns or a DataFrame. ``names`` replaces the names that it has."""
    if is_dask(table):
        raise InputError(
            "This needs its rows in memory, and a Dask table is never loaded whole. Pass some of them, such as "
            "table.partitions[0].compute(), or call it on each partition with table.map_partitions."
        )
    frame = table if isinstance(table, Frame) else _convert_labelled_table(table)
    if frame is None:
        frame = _convert_array(table)
    if names is not None:
        frame = _rename_columns(frame, names)
    _check_columns(frame)
    return frame


def as_array(values: Any, what: str) -> Array:
    """Convert values to an array in which whatever is missing is NaN or None. ``what`` names them in errors."""
    if is_dask(values):
        raise InputError(
            f"{what} is a Dask collection, but the table is not. Make one Dask DataFrame of all columns, "
            "or bring this one into memory with its compute()."
        )
    if hasattr(values, "toarray"):
        raise InputError(f"{what} is a sparse matrix. Pass a dense one, from its toarray().")
    if _is_lazy(values):
        raise InputError(f"A {type(values).__name__} has no rows yet. For {what}, pass the result of its collect().")

    if hasattr(getattr(values, "type", None), "index_type"):
        # An Arrow dictionary is decoded first, because its conversion to NumPy would give a null some label.
        values = values.cast(values.type.value_type)
    values = _remove_time_zone(values)
    dtype = getattr(values, "dtype", None)
    if hasattr(values, "iloc") and dtype is not None and not isinstance(dtype, np.dtype):
        return _convert_extension_series(values)
    if np.ma.is_masked(values):
        return np.asarray(np.where(values.mask, np.array(None), values.data))
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"The rows of {what} are not all of one length.") from error
    if array.dtype.kind == "U":  # NumPy turns a list of numbers and text into text alone
        return np.asarray(values, dtype=object)
    return array


def _is_lazy(values: Any) -> bool:
    """Return whether something is a query that has not run yet, such as a LazyFrame of polars."""
    return hasattr(type(values), "collect")


def _rename_columns(frame: Frame, names: Sequence[str]) -> Frame:
    if isinstance(names, str | Set) or len(names) != len(frame.names):
        raise InputError(f"names must list one name for each of the {len(frame.names)} columns, not {names!r}.")
    new_names = tuple(map(str, names))
    new_name_of = dict(zip(frame.names, new_names, strict=True))
    categorical = frozenset(new_name_of[name] for name in frame.categorical)
    return replace(frame, names=new_names, named=True, categorical=categorical)


def _check_columns(frame: Frame) -> None:
    """Refuse too many columns, repeated names, and columns that are not flat or differ in length."""
    if len(frame.names) > MAX_COLUMNS:
        raise InputError(f"The table has {len(frame.names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    repeated = [name for name, count in Counter(frame.names).items() if count > 1]
    if repeated:
        raise InputError(f"More than one column is named {format_items(repeated)}. Give each its own name.")
    for name, column in zip(frame.names, frame.columns, strict=True):
        if column.ndim != 1:
            raise InputError(f"Column {name!r} must be a flat list of values, but has the shape {column.shape}.")
        if len(column) != len(frame):
            raise InputError(f"Column {name!r} has {len(column):,} values, but {frame.names[0]!r} has {len(frame):,}.")


def _convert_extension_series(series: Any) -> Array:
    """Convert a pandas Series whose data type is not one of NumPy's."""
    dtype = series.dtype
    if dtype.kind == "M":
        return np.asarray(series.dt.tz_localize(None).to_numpy("datetime64[us]"))
    if dtype.type is str:
        # Factorizing makes one object for each distinct text, and not for each cell. A missing cell has the code -1.
        codes, texts = series.factorize()
        return np.asarray(np.append(texts.to_numpy(object), np.array(None))[codes])
    if dtype.kind == "f":
        return np.asarray(series.to_numpy(getattr(dtype, "numpy_dtype", float), na_value=np.nan))
    if dtype.kind in "iu":
        return np.asarray(series.to_numpy(float, na_value=np.nan))
    return np.asarray(series.to_numpy(object, na_value=None))


def _remove_time_zone(values: Any) -> Any:
    """Return the zoned times of polars and Arrow as their wall clock shows them. NumPy would get them in UTC."""
    dtype = getattr(values, "dtype", None)
    if getattr(dtype, "time_zone", None):
        return values.dt.replace_time_zone(None)
    if hasattr(dtype, "pyarrow_dtype") and getattr(dtype, "kind", None) == "M":  # Arrow's dates, inside pandas
        values = require("pyarrow", "files").array(values)
    if getattr(getattr(values, "type", None), "tz", None):
        return require("pyarrow.compute", "files").local_timestamp(values)
    return values


def _convert_labelled_table(table: Any) -> Frame | None:
    """Convert a table whose columns have labels. Return None for anything else."""
    if hasattr(table, "iloc"):  # pandas
        if table.ndim == 1:
            table = table.to_frame()
        frame = _build_frame(list(table.columns), [column for _, column in table.items()])
        return replace(frame, index=table.index, notes=tuple(table.attrs.get("notes", ())))
    if isinstance(table, Mapping):
        return _build_frame(list(table), list(table.values()))
    # A structured array of NumPy, or a table of Arrow.
    fields = getattr(getattr(table, "dtype", None), "names", None) or getattr(table, "column_names", None)
    if fields:
        return _build_frame(list(fields), [table[name] for name in fields])
    if not _is_lazy(table) and hasattr(table, "columns"):  # polars
        return _build_frame(list(table.columns), [table[name] for name in table.columns])
    return None


def _build_frame(labels: list[Any], columns: list[Any]) -> Frame:
    """Build a frame from labelled columns. The default labels 0, 1, ... do not count as names."""
    named = labels != list(range(len(labels)))
    names = tuple(str(label) if named else f"x{label}" for label in labels)
    categorical = set()
    arrays = []
    for name, column in zip(names, columns, strict=True):
        data_type = getattr(column, "dtype", getattr(column, "type", ""))
        if _CATEGORICAL_TYPE.match(str(data_type).lower()):
            categorical.add(name)
        arrays.append(np.atleast_1d(as_array(column, f"column {name!r}")))
    if not arrays:
        raise InputError("The table is empty: it has no columns.")
    return Frame(names, tuple(arrays), named=named, categorical=frozenset(categorical))


def _convert_array(table: Any) -> Frame:
    """Convert one column of values, or an array of shape (rows, columns)."""
    array = as_array(table, "the table")
    if array.ndim == 1 and len(array) and isinstance(array[0], Mapping):
        raise InputError("The table is a list of records. Make a DataFrame of it, or pass a dict of columns.")
    if array.ndim not in (1, 2):
        given = type(table).__name__ if array.ndim == 0 else f"an array of shape {array.shape}"
        raise InputError(
            f"The table must be a DataFrame, a dict of columns, or an array of rows and columns, not {given}."
        )
    columns = (array,) if array.ndim == 1 else tuple(array.T)
    if not columns:
        raise InputError("The table is empty: it has no columns.")
    names = tuple(f"x{index}" for index in range(len(columns)))
    return Frame(names, columns, named=False)
