"""Reading data files. A file is either read as it was meant, or refused with a message that says what to do.

A text file goes through `dialect.py` (the separator), `header.py` (where the table starts), and then `grid.py` and
`numerals.py` (the columns). A workbook's cells are written as text, and then follow the last two steps.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from symciper.data.files.arff import read_arff
from symciper.data.files.contents import FileContents
from symciper.data.files.delimited import read_delimited
from symciper.data.files.file_options import FileOptions
from symciper.data.files.parquet import read_parquet
from symciper.data.files.workbook import read_workbook
from symciper.errors import InputError

__all__ = ["read_table"]


def read_table(
    path: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    names: str | Sequence[str] | None = None,
) -> Any:
    """Read a delimited text, Excel, Parquet or ARFF file.

    Parameters
    ----------
    path : str or path
        The suffix gives the format. A file with an unknown suffix is delimited text.
    separator : str, optional
        One character, or "comma", "semicolon", "tab" or "space" (any run of blanks). Detected by default.
    decimal : {".", ","}, optional
        The decimal mark, which makes the other one a thousands mark. Detected by default.
    header_row : int, optional
        The line or sheet row that holds the names, counted from 1. Detected by default.
    sheet : str or int, optional
        A sheet's name, or its position counted from 1. By default, the only one that holds a table.
    encoding : str, optional
        The encoding of a text file. By default UTF-8, with or without a byte-order mark.
    names : sequence of str, or one str with commas, optional
        Column names for a file that has none, or to replace those it has.

    Returns
    -------
    pandas.DataFrame
        Numbers are int64 or float64, with NaN for missing cells; Parquet's floats keep their width. A column of
        numbers with stray text holds floats and strings. The index, named "line" or "row", is each record's place
        in the file, and ``attrs["notes"]`` lists what was skipped.

    Raises
    ------
    InputError
        If the file is unreadable or ambiguous. The message names the place and the way out.
    """
    options = FileOptions.from_arguments(
        separator=separator, decimal=decimal, header_row=header_row, sheet=sheet, encoding=encoding, names=names
    )
    return read_file(Path(path), options).to_pandas()


def read_file(file: Path, options: FileOptions) -> FileContents:
    """Choose a reader by the suffix. The file's name is added to any error here, so that no reader has to add it."""
    try:
        if file.is_dir():
            raise InputError("this is a folder. Name a file inside it.")
        match file.suffix.lower():
            case ".xlsx" | ".xlsm" | ".xls":
                options.refuse_inapplicable("a workbook", "separator", "encoding")
                return read_workbook(file, options)
            case ".parquet" | ".pq":
                options.refuse_inapplicable("a Parquet file", "separator", "decimal", "header_row", "sheet", "encoding")
                return read_parquet(file, options.names)
            case ".arff":
                options.refuse_inapplicable("an ARFF file", "separator", "decimal", "header_row", "sheet")
                return read_arff(_read_text(file, options.encoding), options.names)
            case _:
                options.refuse_inapplicable("a text file", "sheet")
                return read_delimited(_read_text(file, options.encoding), options)
    except InputError as error:
        raise type(error)(f"{file}: {error}") from error.__cause__
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}. Check the path.") from error


def _read_text(file: Path, encoding: str | None) -> str:
    """Decode a text file, and name the line at which that fails."""
    advice = "Name its encoding, as in --encoding cp1252 or --encoding utf-16, or save it as UTF-8 CSV."
    try:
        text = file.read_text(encoding or "utf-8-sig")
    except LookupError as error:
        raise InputError(f"--encoding {encoding!r} is not a known text encoding. {advice}") from error
    except UnicodeError as error:
        line = 1
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        raise InputError(f"line {line} is not {encoding or 'UTF-8'} text. {advice}") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"line {line} holds a zero byte, so the file is binary or not UTF-8. {advice}")
    return text.removeprefix("\ufeff")  # --encoding utf-8 leaves the byte-order mark in
