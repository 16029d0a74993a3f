"""Turning the grid of text cells under a header into named, converted columns. Text files and sheets share this."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from symciper.arrays import Array
from symciper.data.files.contents import FileContents
from symciper.data.files.file_options import FileOptions
from symciper.data.files.header import TableStart
from symciper.data.files.numerals import convert_column, convert_text_column, is_number, is_word
from symciper.data.files.settings import FILE_SETTINGS
from symciper.data.files.summaries import check_closing_rows
from symciper.errors import InputError

_MAX_ROW_NUMBER_DIGITS = 15


def convert_grid(
    columns: Iterable[Sequence[str]], lines: NDArray[np.int64], start: TableStart, options: FileOptions
) -> FileContents:
    """Name and convert columns of stripped cells. They may come one at a time, so that only one is in memory."""
    table = {}
    row_labels = {}
    notes = list(start.notes)
    for position, cells in enumerate(columns):
        name = start.names[position] if position < len(start.names) else ""
        if name in options.text_columns:
            table[name] = convert_text_column(cells)
        elif name:
            table[name] = convert_column(cells, lines, options.decimal, start.default_mark)
            if name in options.label_columns:
                _check_labels_stay_apart(name, cells, table[name], lines)
        elif position == 0 and _are_row_labels(cells):
            notes.append("Skipped the first column, which has no name and only labels the rows.")
            row_labels[name] = np.array(cells, dtype=object)  # a label such as "Total" is still looked for in it
        elif any(cells):
            row = next(row for row, cell in enumerate(cells) if cell)
            raise InputError(
                f"line {lines[row]} has {cells[row]!r} in column {position + 1}, which has no name. "
                "Name the column in the header or with --names, delete it, or pass the right --header-row."
            )
    notes += check_closing_rows(table | row_labels, lines)
    return FileContents(table, lines, notes, decimal_mark=options.decimal or start.default_mark)


def _check_labels_stay_apart(name: str, cells: Sequence[str], values: Array, lines: NDArray[np.int64]) -> None:
    """Refuse labels such as 1.1 and 1.10, which would become one group because they are one number."""
    spellings: dict[float, str] = {}
    for cell, value, line in zip(cells, values.tolist(), lines, strict=True):
        if is_number(cell) and not isinstance(value, str) and spellings.setdefault(value, cell) != cell:
            raise InputError(
                f"line {line} has the label {cell!r} in column {name!r}, which is the same number as "
                f"{spellings[value]!r}. Spell them alike if they are one group, or else start each with a letter."
            )


def _are_row_labels(cells: Sequence[str]) -> bool:
    """Recognise the rising row numbers or the distinct row names that pandas and R write under an empty name."""
    if all(cell.isdecimal() and len(cell) <= _MAX_ROW_NUMBER_DIGITS for cell in cells):
        return all(earlier < later for earlier, later in pairwise(map(int, cells)))
    return len(set(cells)) == len(cells) and all(map(is_word, cells[: FILE_SETTINGS.head_rows]))
