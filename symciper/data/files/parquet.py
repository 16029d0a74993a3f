"""Reading Parquet files, whose columns have types of their own."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from symciper.data.files.contents import FileContents, explain_decoding_errors
from symciper.data.files.header import resolve_names
from symciper.extras import require

# pandas and Dask store an index under these names if it has no name, or has that of a column.
_UNNAMED_INDEX = re.compile(r"__(index_level_\d+|null_dask_index)__")


def read_parquet(file: Path, names: Sequence[str] | None) -> FileContents:
    """Read a Parquet file. A stored index becomes a column if it has a name of its own."""
    parquet = require("pyarrow.parquet", "files")
    with file.open("rb") as stream, explain_decoding_errors("a Parquet file"):
        table = parquet.ParquetFile(stream).read()
        stored_indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])

    notes = []
    unnamed_indexes = [name for name in table.column_names if _UNNAMED_INDEX.fullmatch(name)]
    if unnamed_indexes:
        notes.append("Skipped the stored index, which has no name of its own.")
    table = table.drop_columns(unnamed_indexes)
    names = resolve_names(table.column_names, names, "the file")
    columns = {name: _convert_arrow_column(cells) for name, cells in zip(names, table.columns, strict=True)}

    for index in stored_indexes:
        if isinstance(index, dict) and index["name"] is not None:  # of a RangeIndex, only the bounds are stored
            name = str(index["name"])
            values = range(index["start"], index["stop"], index["step"])
            if name in columns or len(values) != table.num_rows:
                notes.append(f"Skipped the stored index {name!r}, which has a column's name or another length.")
            else:
                columns[name] = np.array(values)
    return FileContents(columns, np.arange(1, table.num_rows + 1), notes, index_name="row")


def _convert_arrow_column(cells: Any) -> Any:
    """Convert numbers to an array of NumPy, and anything else to an array of pandas."""
    arrow = require("pyarrow", "files")
    types = arrow.types
    if types.is_decimal(cells.type):
        return np.asarray(cells.cast("string").cast("float64"))  # the direct cast can miss the last digit
    if types.is_integer(cells.type):
        with contextlib.suppress(arrow.ArrowInvalid):  # integers that are too large for int64 become floats below
            return np.asarray(cells.cast("int64"))
    if types.is_floating(cells.type):
        return np.asarray(cells)  # the width is kept, as it tells a search how the numbers were rounded
    if types.is_integer(cells.type) or types.is_null(cells.type):
        return np.asarray(cells.cast("float64", safe=False))
    if types.is_string(cells.type) or types.is_large_string(cells.type):
        return _convert_arrow_text(cells)
    return cells.to_pandas().array


def _convert_arrow_text(cells: Any) -> Any:
    """Treat text as in a text file: it is stripped, an empty cell is missing, and accents are normalised."""
    compute = require("pyarrow.compute", "files")
    cells = compute.utf8_trim_whitespace(cells)
    column = compute.if_else(compute.equal(cells, ""), None, cells).to_pandas()
    if compute.all(compute.string_is_ascii(cells)).as_py() is False:  # it is None if all cells are null
        column = column.str.normalize("NFC")
    return column.array
