"""Reading Excel workbooks. Cells are written as exact text, so that sheets follow the same rules as text files."""

import io
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from symciper.data.files.contents import FileContents, explain_decoding_errors
from symciper.data.files.file_options import FileOptions
from symciper.data.files.grid import convert_grid
from symciper.data.files.header import Row, find_table_start
from symciper.data.files.numerals import AMBIGUOUS_NUMBER, find_proven_marks, is_number
from symciper.data.files.settings import FILE_SETTINGS
from symciper.data.limits import split_limit
from symciper.errors import InputError, format_items, suggest_name
from symciper.extras import require

Grid = list[Sequence[object]]


def read_workbook(file: Path, options: FileOptions) -> FileContents:
    """Read one sheet of a workbook."""
    content = file.read_bytes()
    with explain_decoding_errors("an Excel workbook"):
        grids = _load_xls(content) if file.suffix.lower() == ".xls" else _load_xlsx(content)
    sheets = {name: _format_rows(grid, options.decimal or _find_mark_of_limits(grid)) for name, grid in grids.items()}
    name = _choose_sheet(sheets, options.sheet)
    notes = []
    skipped = [other for other, rows in sheets.items() if other != name and rows]
    if options.sheet is None and skipped:
        notes.append(f"Read sheet {name!r} and skipped {format_items(skipped)}, with no table of numbers.")
    try:
        return _convert_sheet(sheets[name], options, notes)
    except InputError as error:
        raise InputError(f"in sheet {name!r}, {error}") from None


def _convert_sheet(rows: list[Row], options: FileOptions, notes: list[str]) -> FileContents:
    head_rows = FILE_SETTINGS.head_rows + (options.header_row or 0)
    start = find_table_start(rows[:head_rows], options)
    start = replace(start, notes=notes + start.notes)
    records = [row for row in rows if row.line >= start.first_record.line]
    # The names are transposed too, so that a named column without any cells is not lost.
    columns_with_names = zip_longest(start.names, *(row.cells for row in records), fillvalue="")
    columns = (cells[1:] for cells in columns_with_names)
    return convert_grid(columns, np.array([row.line for row in records]), start, options)


def _load_xlsx(content: bytes) -> dict[str, Grid]:
    book = require("openpyxl", "files").load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record a size that leaves rows out
    return {sheet.title: list(sheet.iter_rows(values_only=True)) for sheet in book.worksheets}


def _load_xls(content: bytes) -> dict[str, Grid]:
    xlrd = require("xlrd", "files")
    book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO())

    def decode(cell: Any) -> object:
        """The format stores booleans, dates and errors as numbers."""
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value)
        return cell.value

    grids: dict[str, Grid] = {}
    for sheet in book.sheets():
        grids[sheet.name] = [list(map(decode, row)) for row in sheet.get_rows()]
    return grids


def _find_mark_of_limits(grid: Grid) -> str:
    """Return the decimal mark that limits such as ``<0,5`` were typed with. Stored numbers have none of their own."""
    limits = {value.strip() for row in grid for value in row if isinstance(value, str) and split_limit(value)[0]}
    return "," if find_proven_marks(limits) == {","} else "."


def _format_rows(grid: Grid, mark: str) -> list[Row]:
    """Return the rows that are not empty, as text with a given decimal mark."""
    rows = []
    for line, values in enumerate(grid, 1):
        cells = [_format_cell(value, mark) for value in values]
        if any(cells):
            rows.append(Row(line, cells))
    return rows


def _format_cell(value: object, mark: str) -> str:
    """Write a cell as exact text. A trailing zero keeps a stored number from looking ambiguous.

    >>> [_format_cell(value, ".") for value in (None, 3.0, 0.1, 1.234)]
    ['', '3', '0.1', '1.2340']
    """
    if value is None:
        return ""
    if not isinstance(value, float):
        return str(value).strip()
    digits = repr(value).removesuffix(".0").replace(".", mark)
    return digits + "0" if AMBIGUOUS_NUMBER.fullmatch(digits) else digits


def _choose_sheet(sheets: dict[str, list[Row]], wanted: str | int | None) -> str:
    """Return the name of the wanted sheet, or else of the only one that holds a table."""
    if wanted is not None:
        if str(wanted) in sheets:
            return str(wanted)
        names_by_number = {str(number): name for number, name in enumerate(sheets, 1)}
        if str(wanted) not in names_by_number:
            raise InputError(f"--sheet {wanted!r} is not one of its sheets. {suggest_name(wanted, sheets)}")
        return names_by_number[str(wanted)]
    filled = [name for name, rows in sheets.items() if rows]
    with_tables = [name for name in filled if _has_table_of_numbers(sheets[name])]
    candidates = with_tables or filled
    if not candidates:
        raise InputError("there is no data in it.")
    if len(candidates) > 1:
        raise InputError(f"several sheets hold data: {format_items(candidates)}. Choose one with --sheet.")
    return candidates[0]


def _has_table_of_numbers(rows: list[Row]) -> bool:
    rows_with_numbers = sum(any(map(is_number, row.cells)) for row in rows[: FILE_SETTINGS.head_rows])
    return rows_with_numbers > 1
