"""Finding the table in the first rows of a text file or a sheet: its header, its first record and its decimal mark.

Instruments and people put titles, lines of settings and comments above a table, and a row of units under its names.
The later rows are past all of that, so they show which columns are numeric. The first *record* is the first row that
looks like those later rows, and the header is the row above it that names the columns best.

A cell's *position* is its index in its row. A row's *width* counts its cells up to the last filled one.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, pairwise, zip_longest
from statistics import mode
from typing import NamedTuple

from symciper.data.files.contents import NoRows
from symciper.data.files.file_options import FileOptions
from symciper.data.files.numerals import find_proven_marks, is_number, is_word
from symciper.data.files.unit_rows import is_unit_row
from symciper.data.limits import split_limit
from symciper.errors import InputError, format_items

TAIL_ROWS = 20  # the last rows of a file's head, which are past any title and show how wide a record is

_RULED_LINE = re.compile(r"[-=_*~+]{3}[-=_*~+\s]*")  # a line drawn under the names
_ASSIGNMENT = re.compile(r"([^=:]+?) *(?:=|: ) *\S.*")
_MAX_QUOTED_CHARACTERS = 60


class Row(NamedTuple):
    """The cells of one row, and the line on which it starts. A comment can be the header, but never a record."""

    line: int
    cells: list[str]
    is_comment: bool = False


@dataclass(frozen=True)
class TableStart:
    """What the first rows of a grid say about the rest.

    Attributes
    ----------
    names
        The name at each position, which is empty where the header has none.
    header, first_record
        The row of names, if there is one, and the first row of data.
    default_mark
        The decimal mark for a column that does not prove one itself, if any may be assumed.
    notes
        What was skipped.
    """

    names: list[str]
    header: Row | None
    first_record: Row
    default_mark: str | None
    notes: list[str]


class _Mismatch(NamedTuple):
    """How badly a row would serve as the header. A title leaves columns unnamed or, cut at its spaces, is too wide."""

    unnamed_columns: int
    is_too_wide: bool


_PERFECT_MATCH = _Mismatch(unnamed_columns=0, is_too_wide=False)


def find_table_start(head: Sequence[Row], options: FileOptions, separator: str | None = None) -> TableStart:
    """Tell the title, the header, the units and the records apart in the first rows of a file."""
    head = [row for row in head if any(row.cells) and not _RULED_LINE.fullmatch("".join(row.cells))]
    rows = [row for row in head if not row.is_comment]
    if not rows:
        raise NoRows("there is no data in it.")

    header = _find_labelled_header(rows, options.header_row) or _find_given_header(head, options.header_row)
    past_settings = _select_rows_below(header, rows) if header else _skip_settings(rows)
    numeric = _find_numeric_positions(past_settings)
    records = _skip_to_first_record(past_settings, numeric)
    if header is None:
        header = _detect_header(head, rows, records, numeric, options, separator)
    if header is None and not options.names:
        header = _find_header_of_ranges(rows)

    body = _select_rows_below(header, rows) if header else _skip_title(rows, numeric)
    unit_row = None
    if header and len(body) > 1 and _holds_units(body[0], numeric):
        unit_row = body[0]
        body = _skip_title(body[1:], numeric, any_width=True)
    _check_start(header, body, numeric, options)
    return TableStart(
        names=_assign_names(header, body, options.names),
        header=header,
        first_record=body[0],
        default_mark=_choose_default_mark(body, numeric, separator),
        notes=_describe_skipped_rows(head, header, unit_row, body[0], options),
    )


def resolve_names(file_names: Sequence[str], given: Sequence[str] | None, where: str) -> list[str]:
    """Return the given names, or else a file's own, with normalised spaces and accents. ``where`` is for messages."""
    if given and len(given) != len(file_names):
        raise InputError(f"--names gives {len(given)} names, but {where} has {len(file_names)} columns.")
    names = [" ".join(unicodedata.normalize("NFC", name).split()) for name in given or file_names]
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if repeated:
        raise InputError(f"{where} repeats the name {format_items(repeated)}. Rename a column, or pass --names.")
    return names


def select_typical_rows(rows: Sequence[Row]) -> list[Row]:
    """Return the rows that have as many cells as most of the last rows have."""
    if not rows:
        return []
    last_rows = rows[-TAIL_ROWS:]
    # In a short file under a long title, the records are the last rows that hold nothing but numbers.
    numeric_rows = [row for row in last_rows if all(is_number(cell) for cell in row.cells if cell)]
    if len(numeric_rows) > 1 and numeric_rows[-1] is last_rows[-1]:
        last_rows = [row for row in last_rows if row.line >= numeric_rows[0].line]
    length = mode(len(row.cells) for row in reversed(last_rows))  # a tie goes to the later row
    return [row for row in rows if len(row.cells) == length]


def measure_width(cells: Sequence[str]) -> int:
    """Count the cells up to the last that is not empty."""
    return max((count for count, cell in enumerate(cells, 1) if cell), default=0)


def is_settings_line(cells: Sequence[str], prose: bool) -> bool:
    """Recognise a line of settings. Names such as ``T=300`` differ from settings in that they repeat their key.

    A comment or a line that was split at spaces may be ``prose``, in which a first word with a colon is a key.

    >>> [is_settings_line(line.split(), True) for line in ("rate=10 gain=2", "Anode: Cu", "T=300 T=400")]
    [True, True, False]
    """
    filled = [cell for cell in cells if cell]
    if not filled:
        return False
    starts_with_key = filled[0].endswith(":") and not filled[-1].endswith(":")
    if "=" in filled or (prose and starts_with_key):
        return True
    keys = {match[1] for match in map(_ASSIGNMENT.fullmatch, filled) if match}
    return len(keys) == len(filled)


# The header


def _find_given_header(head: Sequence[Row], line: int | None) -> Row | None:
    """Return the row on the line that the user named, if any was named."""
    if line is None:
        return None
    for row in head:
        if row.line == line:
            return row
    raise InputError(f"--header-row is {line}, but no row starts on that line.")


def _find_labelled_header(rows: Sequence[Row], given_line: int | None) -> Row | None:
    """Return just the names of a header that has a label before them, as in ``Data:  y  x``."""
    word_patterns = [list(map(is_word, row.cells)) for row in rows]
    first_record = word_patterns.index(word_patterns[-1])
    if first_record == 0:
        return None
    row = rows[first_record - 1]
    record_length = len(rows[-1].cells)
    label = " ".join(row.cells[:-record_length])
    names = row.cells[-record_length:]
    if not label.endswith((":", "=")) or given_line not in (None, row.line):
        return None
    if all(map(is_word, names)) and not is_settings_line(names, prose=True):
        return Row(row.line, names)
    return None


def _detect_header(
    head: Sequence[Row],
    rows: Sequence[Row],
    records: Sequence[Row],
    numeric: set[int],
    options: FileOptions,
    separator: str | None,
) -> Row | None:
    """Choose among the rows above the records. A comment serves only if no other row has a name for each column."""
    if not numeric and options.names:
        return None
    rows_above = [row for row in rows if not records or row.line < records[0].line]
    used = _find_filled_positions(records or rows)
    record_length = max(len(row.cells) for row in select_typical_rows(records or rows))

    def measure_mismatch(row: Row) -> _Mismatch:
        return _Mismatch(len(used - _find_filled_positions([row])), measure_width(row.cells) > record_length)

    def is_perfect(row: Row) -> bool:
        return measure_mismatch(row) == _PERFECT_MATCH

    def names_most_columns(row: Row) -> bool:
        mismatch = measure_mismatch(row)
        return 2 * mismatch.unnamed_columns < len(used) and not mismatch.is_too_wide

    candidates = [row for row in rows_above if _could_be_names(row, numeric, separator)]
    if options.names:
        candidates = [row for row in candidates if names_most_columns(row)]
    if numeric and _has_settings_like_names(rows_above, used):
        candidates.reverse()  # a tie now goes to the row nearest to the records
        # Under a block of settings in words, single letters are names, even if they are also units.
        if len(candidates) > 2 and all(len(cell) <= 1 for cell in candidates[0].cells):
            return candidates[0]
    header = min(candidates, key=measure_mismatch, default=None)

    if numeric and records and (header is None or not is_perfect(header)):
        comments = [row for row in head if row.is_comment and row.line < records[0].line]
        perfect_comments = [row for row in comments if _could_be_names(row, numeric, separator) and is_perfect(row)]
        # R and pandas leave the first name out, and such a row is still the header.
        lacks_only_first_name = header is not None and used - _find_filled_positions([header]) == {0}
        if perfect_comments and not lacks_only_first_name:
            candidates = perfect_comments
            header = candidates[-1]

    # Units name every column as well as names do, but they stand under the names.
    for upper, lower in pairwise(sorted(candidates)):
        if lower.line == upper.line + 1 and _holds_units(lower, numeric) and is_perfect(upper):
            return upper
    return header


def _find_header_of_ranges(rows: Sequence[Row]) -> Row | None:
    """Return the first row if its only numbers are names such as ``<25``, and no row below it has a limit."""
    if any(split_limit(cell)[0] for row in rows[1:] for cell in row.cells):
        return None
    numbers = [cell for cell in rows[0].cells if is_number(cell)]
    return rows[0] if numbers and all(split_limit(cell)[0] for cell in numbers) else None


def _has_settings_like_names(rows_above: Sequence[Row], used: set[int]) -> bool:
    """Return whether a table of two columns has ``key,value`` lines above it, which look just like its names.

    Two adjacent rows of two cells do not count, because they could be names over units.
    """
    if used != {0, 1}:
        return False
    lines = [row.line for row in rows_above if _find_filled_positions([row]) == used]
    return len(lines) > 2 or (len(lines) == 2 and lines[1] > lines[0] + 1)


def _could_be_names(row: Row, numeric: set[int], separator: str | None) -> bool:
    """Return whether a row has words and no numbers above the numeric columns, and is no line of settings."""
    if not numeric:
        return True
    if is_settings_line(row.cells, prose=row.is_comment or separator == " "):
        return False
    return _count_words(row, numeric) > 0 and _count_numbers(row, numeric) == 0


def _holds_units(row: Row, numeric: set[int]) -> bool:
    cells = _select_cells(row, numeric)
    numbers = [cell for cell in cells if is_number(cell)]
    has_only_ones = set(numbers) <= {"1"}  # 1 is the unit of a pure number
    return is_unit_row(cells) and has_only_ones and len(numbers) < _count_words(row, numeric)


def _assign_names(header: Row | None, body: Sequence[Row], given: Sequence[str] | None) -> list[str]:
    """Return the name at each position. Given names may leave out the columns that are empty."""
    top_row = header or body[0]
    if not given or len(given) == len(top_row.cells):
        return resolve_names(top_row.cells, given, f"line {top_row.line}")
    used = sorted(_find_filled_positions([top_row, *body]))
    names = resolve_names([""] * len(used), given, "the table")
    name_at = dict(zip(used, names, strict=True))
    return [name_at.get(position, "") for position in range(used[-1] + 1)]


def _describe_skipped_rows(
    head: Sequence[Row], header: Row | None, unit_row: Row | None, first_record: Row, options: FileOptions
) -> list[str]:
    """Return a note on everything above the first record that is not used."""
    notes = []
    for row in head:
        if row.line >= first_record.line:
            break
        if header is None or row.line < header.line:
            notes.append(f"Skipped line {row.line}, above the table: {_quote(row)}.")
        elif row.line > header.line:
            description = "a row of units" if row is unit_row else "under the names"
            notes.append(f"Skipped line {row.line}, {description}: {_quote(row)}.")
    if header and header not in head:
        notes.append(f"Skipped the label before the names on line {header.line}.")
    if header and options.names:
        notes.append(f"Replaced the names on line {header.line}: {_quote(header)}.")
    return notes


def _quote(row: Row) -> str:
    text = " ".join(cell for cell in row.cells if cell)
    return repr(text[:_MAX_QUOTED_CHARACTERS])


# The records


def _select_rows_below(header: Row, rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.line > header.line]


def _skip_settings(rows: Sequence[Row]) -> Sequence[Row]:
    """Leave out the first rows that are like an instrument's ``key,value`` lines, unless the records are too."""

    def is_setting(row: Row) -> bool:
        return not is_number(row.cells[0]) and measure_width(row.cells) <= 2

    if is_setting(rows[-1]):
        return rows
    return list(dropwhile(is_setting, rows))


def _find_numeric_positions(rows: Sequence[Row]) -> set[int]:
    """Find the columns that hold mostly numbers in the later half of the rows, which is past any title."""
    typical = select_typical_rows(rows)
    if not typical:
        return set()
    middle_line = typical[len(typical) // 2].line
    later_rows = [row.cells for row in rows if row.line >= middle_line]
    numeric = set()
    for position, cells in enumerate(zip_longest(*later_rows, fillvalue="")):
        if sum(map(is_number, cells)) >= max(sum(map(is_word, cells)), 1):
            numeric.add(position)
    return numeric


def _skip_to_first_record(rows: Sequence[Row], numeric: set[int]) -> Sequence[Row]:
    """Return the rows from the first that is as wide as a record, and has numbers in most numeric columns."""
    typical = select_typical_rows(rows)
    for index, row in enumerate(rows):
        if 2 * _count_numbers(row, numeric) > len(numeric) and _is_as_wide(row, typical[-1]):
            return rows[index:]
    return []


def _skip_title(rows: Sequence[Row], numeric: set[int], any_width: bool = False) -> list[Row]:
    """Return the rows from the first that has a number where one belongs.

    Unless ``any_width`` is set, that row must also be as wide as a record, and not be a key with its value.
    """
    if not numeric:
        return list(rows)
    typical = select_typical_rows(rows)
    for index, row in enumerate(rows):
        number_count = _count_numbers(row, numeric)
        if not number_count:
            continue
        is_setting = 0 in numeric and is_word(row.cells[0]) and number_count == 1
        if any_width or (_is_as_wide(row, typical[-1]) and not is_setting):
            return list(rows[index:])
    return []


def _is_as_wide(row: Row, record: Row) -> bool:
    """Return whether a row has as many cells as a record, apart from trailing separators."""
    return measure_width(row.cells) <= len(record.cells) and len(row.cells) >= measure_width(record.cells)


def _check_start(header: Row | None, body: Sequence[Row], numeric: set[int], options: FileOptions) -> None:
    """Refuse a table that has no records, has no names, or starts with what looks like a second header."""
    if not body:
        raise NoRows("there is a header, but there are no rows under it.")
    first = body[0]
    if header is None and options.names is None:
        raise InputError(
            f"line {first.line} holds numbers, so there seems to be no header. Name the "
            f"{len(_find_filled_positions(body))} columns with --names a,b,..., or pass --header-row "
            "with the line that holds their names."
        )
    is_mostly_words = 2 * _count_words(first, numeric) >= max(len(numeric), 1)
    if header and is_mostly_words and not _count_numbers(first, numeric):
        raise InputError(
            f"line {first.line} has text ({format_items(filter(None, first.cells), 4)}) where numbers belong, "
            f"like a second header or unknown units. Correct or delete it, or pass --header-row {first.line} "
            "to start there, with --names if it does not hold the names."
        )


def _choose_default_mark(body: Sequence[Row], numeric: set[int], separator: str | None) -> str | None:
    """Return the decimal mark that may be assumed in a column that does not prove one itself, or None."""
    cells: set[str] = set()
    for row in body:
        cells.update(_select_cells(row, numeric))
    marks = find_proven_marks(cells)
    if marks:
        return marks.pop() if len(marks) == 1 else None
    # Semicolons come from countries that write a thousand as 1.000, and 980 beside 1.020 hints at the same.
    has_hundreds = separator != "," and any(re.fullmatch("[1-9][0-9]{2}", cell) for cell in cells)
    return None if separator == ";" or has_hundreds else "."


def _find_filled_positions(rows: Sequence[Row]) -> set[int]:
    """Return the positions at which some row has a cell that is not empty."""
    return {position for row in rows for position, cell in enumerate(row.cells) if cell}


def _select_cells(row: Row, positions: set[int]) -> list[str]:
    return [cell for position, cell in enumerate(row.cells) if position in positions]


def _count_numbers(row: Row, positions: set[int]) -> int:
    return sum(map(is_number, _select_cells(row, positions)))


def _count_words(row: Row, positions: set[int]) -> int:
    return sum(map(is_word, _select_cells(row, positions)))
