"""What a reader found in a file. It converts to a DataFrame for users, and to a `Frame`, which needs no pandas."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symciper.data.frame import Frame, as_frame
from symciper.errors import InputError, SymciperError
from symciper.extras import require


class NoRows(InputError):
    """A file has no records. That is an error, unless the file is one of several in a folder."""


class _LineNumbers(np.ndarray[Any, np.dtype[np.int64]]):
    """An array with a name, like an index of pandas, so that messages say "line 7"."""

    name = "line"


@dataclass(frozen=True)
class FileContents:
    """The converted columns of a file.

    Attributes
    ----------
    columns
        NumPy arrays, by name. Only Parquet and ARFF, whose columns declare a type, also give arrays of pandas.
    index
        Where each record is in the file, counted from 1.
    notes
        What was skipped.
    index_name
        What the index counts: "line" or "row".
    decimal_mark
        The decimal mark of a text file, if it shows one. The files of a folder must agree on it.
    """

    columns: dict[str, Any]
    index: NDArray[np.int64]
    notes: list[str]
    index_name: str = "line"
    decimal_mark: str | None = None

    def __post_init__(self) -> None:
        if not len(self.index):
            raise NoRows("there is a header, but there are no rows under it.")

    def to_pandas(self) -> Any:
        """Return a DataFrame that has the notes in its ``attrs``."""
        pd = require("pandas", "files")
        table = pd.DataFrame(self.columns)
        table.index = pd.Index(self.index, dtype="int64", name=self.index_name)
        table.attrs["notes"] = self.notes
        return table

    def to_frame(self) -> Frame:
        """Return a `Frame`. A text file or a workbook gives one without importing pandas."""
        is_all_numpy = all(isinstance(column, np.ndarray) for column in self.columns.values())
        if self.index_name == "line" and is_all_numpy:
            return replace(as_frame(self.columns), index=self.index.view(_LineNumbers), notes=tuple(self.notes))
        return as_frame(self.to_pandas())


@contextlib.contextmanager
def explain_decoding_errors(file_kind: str) -> Iterator[None]:
    """Turn whatever a library raises for a damaged binary file into an `InputError`."""
    try:
        yield
    except (SymciperError, MemoryError):
        raise
    except Exception as error:  # a damaged archive fails in more ways than its libraries list
        raise InputError(
            f"it cannot be opened as {file_kind} ({error}). It may be damaged, have a password or have the "
            "wrong suffix. Save it again from the program that made it."
        ) from error
