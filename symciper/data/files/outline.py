"""Finding the table in a grid of text: its title, its header, and rows that are not records."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile, zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from symciper.data.files.file_options import FileOptions
from symciper.data.files.numerals import is_number, is_word, matches, proven_marks, text, typed
from symciper.data.files.summaries import check_closing_rows
from symciper.data.frame import as_array
from symciper.errors import InputError, listing
from symciper.extras import require

HEAD = 500  # rows that are looked at one by one
# Numbers with a currency, a unit or an accountant's minus: $5, 5 kg, 5%, (5), 5-.
DRESSED = r"[$€£(] ?-?[0-9][0-9.,]*\)?|-?[0-9][0-9.,]*( ?[-%€°]| \pL)[\pL/²³]{0,5}"


class NoRows(InputError):
    """A file has no records: an error, unless it is one of several."""


class Row(NamedTuple):
    """The cells of one record, and the line on which it starts."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Outline:
    """What the first rows of a grid say about the rest."""

    names: list[str]  # one for each position, empty where the header is
    header: Row | None
    first: Row
    usual_mark: str | None
    notes: list[str]


def find_outline(head: Sequence[Row], options: FileOptions, separator: str | None = None) -> Outline:
    """Tell title, header and records apart in the first rows that are not empty."""
    if not head:
        raise NoRows("there is no data in it.")
    header = _marked_header(head, options.header_row)
    above = sum(row.line <= header.line for row in head) if header else _preamble(head)
    numeric = _numeric_positions(head[above:])
    header = header or _header(head, above, numeric, options)
    if header:
        body = [row for row in head if row.line > header.line]
    else:
        body = list(dropwhile(lambda row: numeric and not _numbers(row, numeric), head))
    if not body:
        raise NoRows("there is a header, but there are no rows under it.")
    if header is None and options.names is None:
        raise InputError(
            f"line {body[0].line} holds numbers, so there seems to be no header. Name the "
            f"{len(_used(body))} columns with --names a,b,..., or pass --header-row {body[0].line} "
            "if that line does hold their names."
        )
    if header and not _numbers(body[0], numeric) and 2 * _words(body[0], numeric) >= max(len(numeric), 1):
        raise InputError(
            f"line {body[0].line} has text ({listing(filter(None, body[0].cells), 4)}) where numbers belong, "
            f"like a row of units or a second header. Correct or delete it, or pass --header-row {body[0].line} "
            "to start there, with --names if it does not hold the names."
        )
    start = (header or body[0]).line
    notes = [f"Skipped line {r.line}, above the table: {_quoted(r)}." for r in head if r.line < start]
    if header and header not in head:
        notes.append(f"Skipped the label before the names on line {header.line}.")
    if header and options.names:
        notes.append(f"Replaced the names on line {header.line}: {_quoted(header)}.")
    names = _names(header, body, options.names)
    return Outline(names, header, body[0], _usual_mark(body, numeric, separator), notes)


def build_frame(columns: Sequence[Any], lines: NDArray[np.int64], outline: Outline, options: FileOptions) -> Any:
    """Make the DataFrame from the records, which come as one Arrow array of text for each position."""
    pc = require("pyarrow.compute", "files")
    columns = [pc.utf8_trim_whitespace(cells) for cells in columns]
    filled = [np.asarray(pc.not_equal(cells, "")) for cells in columns]
    kept = np.logical_or.reduce(filled)
    if not kept.all():
        columns, lines = [cells.filter(kept) for cells in columns], lines[kept]
    table, labels, notes = {}, {}, list(outline.notes)
    for position, cells in enumerate(columns):
        name = outline.names[position] if position < len(outline.names) else ""
        if name:
            table[name] = (
                text(cells) if name in options.text else typed(cells, lines, options.decimal, outline.usual_mark)
            )
            dressed = matches(cells[:HEAD], DRESSED)
            if 2 * dressed.sum() >= max(len(dressed), 1) and not isinstance(table[name], np.ndarray):
                example = cells[int(dressed.argmax())].as_py()
                notes.append(f"Read {name!r} as text, because cells such as {example!r} are not numbers.")
        elif position == 0 and _labels_rows(cells):
            notes.append("Skipped the first column, which has no name and only labels the rows.")
            labels[name] = np.asarray(cells, dtype=object)
        elif filled[position].any():
            at = int(filled[position][kept].argmax())
            raise InputError(
                f"line {lines[at]} has {cells[at].as_py()!r} in column {position + 1}, which has no name. "
                "Name the column in the header or with --names, delete it, or pass the right --header-row."
            )
    frame = framed(table, lines, "line", notes)
    frame.attrs["mark"] = options.decimal or outline.usual_mark  # the files of a folder must agree on it
    cells = {name: as_array(column, name) for name, column in frame.items()}
    frame.attrs["notes"] += check_closing_rows(cells | labels, frame.index)
    return frame


def framed(table: dict[str, Any], labels: Any, label: str, notes: list[str]) -> Any:
    """Put finished columns under the index that error messages quote."""
    pd = require("pandas", "files")
    if not len(labels):
        raise NoRows("there is a header, but there are no rows under it.")
    frame = pd.DataFrame(table).set_axis(pd.Index(labels, dtype="int64", name=label))
    frame.attrs["notes"] = notes
    return frame


def column_names(found: Sequence[str], given: Sequence[str] | None, place: str) -> list[str]:
    """Tidy a file's own names, or check that the given ones can stand in for them."""
    if given and len(given) != len(found):
        raise InputError(f"--names gives {len(given)} names, but {place} has {len(found)} columns.")
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in given or found]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{place} repeats the name {listing(repeated)}. Rename a column, or pass --names.")
    return names


def _marked_header(head: Sequence[Row], line: int | None) -> Row | None:
    """Return the header if its line is given, or if a label marks it, as in ``Data:  y  x``."""
    words = [list(map(is_word, row.cells)) for row in head]
    if first := words.index(words[-1]):  # the first row that is like the last
        row, width = head[first - 1], len(words[-1])
        label, names = " ".join(row.cells[:-width]), row.cells[-width:]
        if label.endswith(":") and line in (None, row.line) and all(map(is_word, names)):
            return Row(row.line, names)
    header = next((row for row in head if row.line == line), None)
    if line and header is None:
        raise InputError(f"--header-row is {line}, but no row starts on that line.")
    return header


def _is_setting(row: Row) -> bool:
    return not is_number(row.cells[0]) and not any(row.cells[2:])


def _preamble(head: Sequence[Row]) -> int:
    """Count the first rows that are like an instrument's ``key,value`` lines, unless the records are too."""
    return 0 if _is_setting(head[-1]) else len(list(takewhile(_is_setting, head)))


def _header(head: Sequence[Row], above: int, numeric: set[int], options: FileOptions) -> Row | None:
    if not numeric and options.names:
        return None
    start = next((i for i in range(above, len(head)) if 2 * _numbers(head[i], numeric) > len(numeric)), len(head))
    body = head[start:] or head
    used, width = _used(body), max(len(row.cells) for row in body)
    candidates = [
        row
        for row in head[:start]
        if (not numeric or _words(row, numeric))
        and not _numbers(row, numeric)
        and (not options.names or 2 * len(_used([row])) > len(used))
    ]
    # Over two columns, settings look like names. A lone one right above them could be names over units.
    pairs = [row.line for row in head[:start] if _used([row]) == used == {0, 1}]
    if numeric and (len(pairs) > 2 or (len(pairs) == 2 and pairs[1] > pairs[0] + 1)):
        candidates.reverse()
    # A title leaves columns without a name or, cut at its spaces, has too many.
    return min(candidates, key=lambda row: (len(used - _used([row])), len(row.cells) > width), default=None)


def _names(header: Row | None, body: Sequence[Row], given: Sequence[str] | None) -> list[str]:
    top = header or body[0]
    if not given or len(given) == len(top.cells):
        return column_names(top.cells, given, f"line {top.line}")
    used = sorted(_used([top, *body]))  # empty columns need no names
    placed = dict(zip(used, column_names([""] * len(used), given, "the table"), strict=True))
    return [placed.get(position, "") for position in range(used[-1] + 1)]


def _numeric_positions(head: Sequence[Row]) -> set[int]:
    """Find the columns that hold numbers, judging by the later rows, which are past any title."""
    columns = zip_longest(*(row.cells for row in head[len(head) // 2 :]), fillvalue="")
    counts = ((sum(map(is_number, cells)), sum(map(is_word, cells))) for cells in columns)
    return {position for position, (numbers, words) in enumerate(counts) if numbers >= max(words, 1)}


def _usual_mark(body: Sequence[Row], numeric: set[int], separator: str | None) -> str | None:
    """Say which mark may be taken as decimal in a column that does not prove one itself."""
    cells = [cell for row in body for position, cell in enumerate(row.cells) if position in numeric]
    marks = proven_marks(cells)
    if marks:
        return marks.pop() if len(marks) == 1 else None
    # Semicolons come from countries that write a thousand as 1.000, and 980 beside 1.020 hints at the same.
    hundreds = separator != "," and any(re.fullmatch("[1-9][0-9]{2}", cell) for cell in cells)
    return None if separator == ";" or hundreds else "."


def _labels_rows(cells: Any) -> bool:
    """Recognise the row numbers or row names that pandas and R write under an empty name."""
    if matches(cells, "[0-9]{1,15}").all():
        return bool(np.all(np.diff(np.asarray(cells.cast("int64"))) > 0))
    return len(cells.unique()) == len(cells) and all(map(is_word, cells[:HEAD].to_pylist()))


def _used(rows: Sequence[Row]) -> set[int]:
    return {position for row in rows for position, cell in enumerate(row.cells) if cell}


def _numbers(row: Row, numeric: set[int]) -> int:
    return sum(is_number(cell) for position, cell in enumerate(row.cells) if position in numeric)


def _words(row: Row, numeric: set[int]) -> int:
    return sum(is_word(cell) for position, cell in enumerate(row.cells) if position in numeric)


def _quoted(row: Row) -> str:
    return repr(" ".join(filter(None, row.cells))[:60])
