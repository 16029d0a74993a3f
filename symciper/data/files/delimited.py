"""Text with one record on each line: CSV, TSV and columns set apart by spaces."""

import contextlib
import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from statistics import mode
from typing import Any

import numpy as np

from symciper.data.files.file_options import FileOptions
from symciper.data.files.numerals import is_number
from symciper.data.files.outline import HEAD, Outline, Row, build_frame, find_outline
from symciper.errors import InputError
from symciper.extras import require

SEPARATORS = "\t;|, "  # ties go to the earlier one, which is less likely to occur inside a cell


def read_delimited(text: str, options: FileOptions) -> Any:
    """Read delimited text into a DataFrame."""
    lines = text.rstrip("\n").split("\n")
    separator, outline = _survey(lines, options)
    start = outline.first.line
    body = lines[start - 1 :]
    width = max(position for position, name in enumerate(outline.names, 1) if name)
    _check_width(outline.first, width, None, separator, outline)
    columns = _split_at_once(body, separator, len(outline.first.cells))
    if columns is not None:
        return build_frame(columns, np.arange(start, start + len(body)), outline, options)
    rows, notes = [], list(outline.notes)
    lengths = {width, len(outline.names), len(outline.first.cells)}  # they differ by trailing separators
    for row in _rows(body, separator, start):
        if lines[row.line - 1].startswith("# ") and (separator == " " or len(row.cells) not in lengths):
            notes.append(f"Skipped line {row.line}, a comment.")
        else:
            _check_width(row, width, lengths, separator, outline)
            rows.append(row)
    pa = require("pyarrow", "files")
    columns = [
        pa.array([cells[position] if position < len(cells) else "" for _, cells in rows], pa.string())
        for position in range(max(lengths))
    ]
    numbers = np.array([row.line for row in rows])
    return build_frame(columns, numbers, replace(outline, notes=notes), options)


def _survey(lines: Sequence[str], options: FileOptions) -> tuple[str, Outline]:
    skipped = (options.header_row or 1) - 1
    sample = lines[skipped : skipped + HEAD]
    separator = options.separator or max(SEPARATORS, key=lambda each: _fit(sample, each, options.names))
    titles = [Row(number, [line.strip()]) for number, line in enumerate(lines[:skipped], 1) if line.strip()]
    head = list(islice(_rows(lines[skipped:], separator, skipped + 1), HEAD))
    return separator, find_outline(titles + head, options, separator)


def _fit(lines: Sequence[str], separator: str, names: Sequence[str] | None) -> tuple[bool, bool, bool]:
    """Rank a separator: it should lay bare some numbers, agree with a header, and split something."""
    rows: list[list[str]] = []
    with contextlib.suppress(InputError):  # quotes that make no sense with this separator
        rows.extend(row.cells for row in _rows(lines, separator, 1, strict=False))
    if not rows:
        return False, False, False
    width = mode(len(cells) for cells in reversed(rows))
    records = [cells for cells in rows if len(cells) == width]
    wordy = [cells for cells in records if not any(map(is_number, cells))]
    if names:
        headed = any(len(names) in (width, sum(map(bool, cells))) for cells in records)
    else:
        headed = any(width > 1 or not re.search("[\t;|,]", cells[0]) for cells in wordy)
    return 2 * len(wordy) <= len(records), headed, width > 1


def _rows(lines: Sequence[str], separator: str, start: int, strict: bool = True) -> Iterator[Row]:
    """Split lines one by one, leaving out the empty ones."""
    if separator == " ":
        # NumPy writes its header as a comment.
        tidy = (line.replace("\t", " ").strip().removeprefix("# ") for line in lines)
    else:
        padding = re.compile(f'" +(?={re.escape(separator)}|$)')
        tidy = (padding.sub('"', line) if '" ' in line else line for line in lines)
    ended = (line + "\n" for line in tidy)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)
    line = start
    try:
        for record in reader:
            if any(cells := list(map(str.strip, record))):
                yield Row(line, cells)
            line = start + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"line {line} cannot be split at {separator!r} ({error}). "
            "Check that its quotation marks are paired, or pass --separator."
        ) from error


def _split_at_once(lines: Sequence[str], separator: str, width: int) -> list[Any] | None:
    """Split with Arrow's parser, or return None unless every line is one record of the given width."""
    pa, pc, parser = (require(module, "files") for module in ("pyarrow", "pyarrow.compute", "pyarrow.csv"))
    text = "\n".join(lines) + "\n"
    # Arrow knows no comments, and takes a quote after a space for text.
    if "\n# " in text or ' "' in text or '\t"' in text and separator == " " or not separator.isascii():
        return None
    if separator == " ":
        split = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(pa.array(lines)))
        if '"' in text or np.any(np.asarray(pc.list_value_length(split)) != width):
            return None
        return [pc.list_element(split, position) for position in range(width)]
    names = [str(position) for position in range(width)]
    try:
        table = parser.read_csv(
            pa.BufferReader(text.encode()),
            parser.ReadOptions(column_names=names),
            parser.ParseOptions(delimiter=separator, ignore_empty_lines=False, newlines_in_values=True),
            parser.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.columns if table.num_rows == len(lines) else None


def _check_width(row: Row, width: int, lengths: set[int] | None, separator: str, outline: Outline) -> None:
    count = len(row.cells)
    unnamed = any(row.cells[len(outline.names) :])
    if count < width or unnamed or (lengths and count not in lengths):
        source = f"the header on line {outline.header.line}" if outline.header else "--names"
        edit = "Fill in the missing ones" if count < width else "Quote any cell that holds the separator"
        raise InputError(
            f"line {row.line} has {count} field{'s' * (count != 1)} when split at {separator!r}, but "
            f"{source} has {width}. {edit}, delete the line, or pass the right --separator or --header-row."
        )
