"""Reading text with one record on each line: CSV, TSV, and columns that are set apart by spaces."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from symciper.data.files.contents import FileContents
from symciper.data.files.dialect import COMMENT_MARKS, Dialect, detect_dialect, split_head, split_lines
from symciper.data.files.file_options import FileOptions
from symciper.data.files.grid import convert_grid
from symciper.data.files.header import Row, TableStart, find_table_start, measure_width
from symciper.data.files.settings import FILE_SETTINGS
from symciper.errors import InputError


def read_delimited(text: str, options: FileOptions) -> FileContents:
    """Detect the separator, the header and the decimal mark from the first lines, and then read all records."""
    lines = text.split("\n")
    first_line = options.header_row or 1
    dialect = detect_dialect(lines[first_line - 1 :], options.separator, options.names)
    titles = [Row(number, [line.strip()]) for number, line in enumerate(lines[: first_line - 1], 1) if line.strip()]
    start = find_table_start(titles + split_head(lines, dialect, first_line), options, dialect.separator)

    line_numbers = array("q")
    notes = list(start.notes)
    width = measure_width(start.names)
    allowed_lengths = {width, len(start.names), len(start.first_record.cells)}  # they differ by trailing separators
    padded_length = max(allowed_lengths)

    def iterate_records() -> Iterator[list[str]]:
        """Yield each record's cells, padded to one length, and fill in the line numbers and the notes."""
        record_line = start.first_record.line
        for line, cells in split_lines(lines[record_line - 1 :], dialect.separator, record_line):
            if cells[0].startswith(COMMENT_MARKS) and dialect.is_comment(lines[line - 1], cells):
                notes.append(f"Skipped line {line}, a comment.")
                continue
            length = len(cells)
            if length != width and (length not in allowed_lengths or length < width or any(cells[len(start.names) :])):
                raise _build_width_error(line, length, dialect, start)
            line_numbers.append(line)
            yield cells if length == padded_length else cells + [""] * (padded_length - length)

    columns = _transpose(iterate_records())
    return convert_grid(columns, np.array(line_numbers), replace(start, notes=notes), options)


def _transpose(records: Iterator[Sequence[str]]) -> Iterator[list[str]]:
    """Read all records now, and return their columns one at a time.

    A string takes 50 bytes beyond its text. The cells of a column therefore wait joined by a zero byte, which no
    text file has.
    """
    batches = []
    while batch := list(islice(records, FILE_SETTINGS.batch_rows)):
        batches.append(["\0".join(cells) for cells in zip(*batch, strict=True)])
    return ("\0".join(column_parts).split("\0") for column_parts in zip(*batches, strict=True))


def _build_width_error(line: int, length: int, dialect: Dialect, start: TableStart) -> InputError:
    """Return the error for a record that has the wrong number of cells."""
    width = measure_width(start.names)
    source = f"the header on line {start.header.line}" if start.header else "--names"
    remedy = "Fill in the missing ones" if length < width else "Quote any cell that holds the separator"
    fields = "1 field" if length == 1 else f"{length} fields"
    advice = f"{remedy}, delete the line, or pass the right --separator or --header-row."
    if start.header and line == start.first_record.line:
        advice += f" If line {start.header.line} is no header, name the columns with --names."
    return InputError(
        f"line {line} has {fields} when split at {dialect.separator!r}, but {source} has {width}. {advice}"
    )
