"""Splitting the lines of a text file into cells, and detecting its separator and its comments.

Each usual separator is tried on the first lines, and the one under which they look most like a table wins.
"""

import contextlib
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

from symciper.data.files.header import Row, is_settings_line, measure_width, select_typical_rows
from symciper.data.files.numerals import is_number
from symciper.data.files.settings import FILE_SETTINGS
from symciper.errors import InputError

SEPARATORS = "\t;|, "  # a tie goes to the earlier one, which is less likely to occur inside a cell
COMMENT_MARKS = ("#", "%", "//")

_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]|#{3,}", re.I)
_COMMENT_PREFIX = re.compile(r"(#+|%+|//)\s*((columns?|column names|names|fields|data|variables)\s*[:=]\s*)?", re.I)
_NAME_WITH_UNIT = re.compile(r"\S+(?:\s+(?:\[[^\]]*\]|\([^)]*\)))?")


class _Rank(NamedTuple):
    """How much some lines look like a table when they are split at a separator. Earlier fields count for more."""

    has_numbers: bool = False
    has_header: bool = False
    has_several_columns: bool = False


@dataclass(frozen=True)
class Dialect:
    """A separator, and what the records look like when they are split at it.

    Attributes
    ----------
    separator
        One character. A space stands for any run of blanks.
    length
        The number of cells in a record.
    width
        The same, without the empty cells that trailing separators make.
    starts_with_number
        Whether the first cell of most records is a number.
    """

    separator: str
    length: int
    width: int
    starts_with_number: bool

    def is_comment(self, line: str, cells: Sequence[str]) -> bool:
        """Tell a comment from a record that starts with the same mark, as ``#1`` and ``#N/A`` do."""
        if not _has_comment_mark(line):
            return False
        if self.separator == " " and cells[0] == "#":
            return True
        is_as_wide_as_record = self.width <= len(cells) <= self.length
        if not is_as_wide_as_record:
            return self.starts_with_number or not line.lstrip(" #%/")[:1].isdigit()
        if cells[0].startswith("#"):
            return self.starts_with_number and not _SPREADSHEET_ERROR.fullmatch(cells[0])
        return self.starts_with_number and not re.search(r"\d", line)  # a row may be labelled %CV

    def split_names(self, text: str) -> list[str] | None:
        """Split a line into one name for each column, or return None if no separator does that.

        NumPy writes a header as it was typed, so the header need not have the separator of the records.
        """
        splits = [_split_line(text, separator) for separator in self.separator + SEPARATORS if separator != " "]
        splits.append(re.split(r"\s{2,}", text))  # aligned names, which may hold single spaces
        splits.append(_split_line(text, " ") if '"' in text else _NAME_WITH_UNIT.findall(text))
        return next((cells for cells in splits if measure_width(cells) == self.width), None)


def split_lines(
    lines: Iterable[str], separator: str, start: int = 1, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the stripped cells of each row that is not empty. All delimited text is parsed here.

    ``start`` is the number of the first line, and ``strict`` makes misplaced quotation marks an error.
    """
    cleaned_lines: Iterator[str]
    if separator == " ":
        cleaned_lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:
        cleaned_lines = _remove_spaces_after_quotes(lines, separator)
    reader = csv.reader(cleaned_lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line_number = start
    try:
        for record in reader:
            cells = list(map(str.strip, record))
            if any(cells):
                yield line_number, cells
            line_number = start + reader.line_num  # a quoted cell may span several lines
    except csv.Error as error:
        raise InputError(
            f"line {line_number} cannot be split at {separator!r} ({error}). "
            "Check that its quotation marks are paired, or pass --separator."
        ) from error


def detect_dialect(lines: Sequence[str], separator: str | None, names: Sequence[str] | None) -> Dialect:
    """Choose the separator under which the first lines look most like a table, unless one is given."""
    head = lines[: FILE_SETTINGS.head_rows]
    trials = [_try_separator(head, candidate, names) for candidate in separator or SEPARATORS]
    _, dialect = max(trials, key=lambda trial: trial[0])
    return dialect


def split_head(lines: Sequence[str], dialect: Dialect, start: int) -> list[Row]:
    """Split the first rows from line ``start`` on. A title may have stray quotes, so none are refused here."""
    head: list[Row] = []
    rows = split_lines(lines[start - 1 :], dialect.separator, start, strict=False)
    for number, cells in islice(rows, FILE_SETTINGS.head_rows):
        line = lines[number - 1].strip()
        is_opening_comment = (
            line.startswith("#") and all(row.is_comment for row in head) and not any(map(is_number, cells))
        )
        if is_opening_comment or dialect.is_comment(line, cells):
            follows_comment = bool(head) and head[-1].is_comment
            head.append(Row(number, _split_comment(line, dialect, follows_comment), is_comment=True))
        else:
            head.append(Row(number, cells))
    return _resplit_header(head, lines, dialect)


def _remove_spaces_after_quotes(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Prepare lines for the csv module, which allows spaces before an opening quote but not after a closing one."""
    padded_quote = re.compile(f'" +(?={re.escape(separator)}|$)')
    for line in lines:
        if '" ' in line:
            line = padded_quote.sub('"', line)
        yield line + "\n"


def _resplit_header(head: list[Row], lines: Sequence[str], dialect: Dialect) -> list[Row]:
    """If no row has a name for each column, split the row above the records in another way.

    That row may have another separator than the records, or spaces inside names such as "time (s)".
    """
    for index, (row, below) in enumerate(pairwise(head)):
        if row.is_comment or any(map(is_number, row.cells)):
            continue
        if measure_width(row.cells) == dialect.width:
            break
        is_above_record = len(below.cells) == dialect.length and any(map(is_number, below.cells))
        if is_above_record and (dialect.separator == " " or len(row.cells) == 1):
            names = dialect.split_names(lines[row.line - 1].strip())
            if names:
                return [*head[:index], Row(row.line, names), *head[index + 1 :]]
    return head


def _try_separator(lines: Sequence[str], separator: str, names: Sequence[str] | None) -> tuple[_Rank, Dialect]:
    """Split some lines at a separator, and return how well that works and the dialect that results."""
    rows = []
    with contextlib.suppress(InputError):  # the quotes make no sense with this separator
        for number, cells in split_lines(lines, separator, strict=False):
            rows.append(Row(number, cells))
    unmarked_rows = [row for row in rows if not _has_comment_mark(lines[row.line - 1])]
    # A first column such as #1, #2 makes every record look like a comment.
    records_are_marked = len(unmarked_rows) < 2 and not any(any(map(is_number, row.cells)) for row in unmarked_rows)
    records = select_typical_rows(rows if records_are_marked else unmarked_rows)
    if not records:
        return _Rank(), Dialect(separator, length=0, width=0, starts_with_number=False)

    later_records = [row.cells for row in records[len(records) // 2 :]]
    dialect = Dialect(
        separator,
        length=len(later_records[0]),
        width=max(map(measure_width, later_records)),
        starts_with_number=2 * sum(is_number(cells[0]) for cells in later_records) > len(later_records),
    )
    has_numbers = 2 * sum(any(map(is_number, cells)) for cells in later_records) >= len(later_records)
    if names:
        filled_counts = {sum(map(bool, cells)) for cells in later_records}
        has_header = len(names) == dialect.length or len(names) in filled_counts
    else:
        has_header = any(_could_be_header(lines[row.line - 1].strip(), row.cells, dialect) for row in rows)
    return _Rank(has_numbers, has_header, has_several_columns=dialect.length > 1), dialect


def _could_be_header(line: str, cells: list[str], dialect: Dialect) -> bool:
    """Return whether a line is as wide as a record, and holds neither numbers nor settings."""
    if line.startswith(COMMENT_MARKS):
        cells = _split_comment(line, dialect, follows_comment=False)
    if dialect.length == 1 and re.search("[\t;|,]", cells[0]):  # another separator would split this lone name
        return False
    if measure_width(cells) > dialect.length or len(cells) < dialect.width:
        return False
    return not any(map(is_number, cells)) and not is_settings_line(cells, prose=dialect.separator == " ")


def _split_comment(line: str, dialect: Dialect, follows_comment: bool) -> list[str]:
    """Split a comment into names, without its mark. If it has too few or too many names, it stays whole."""
    names = dialect.split_names(_COMMENT_PREFIX.sub("", line, count=1))
    # The mark can belong to the first name, as in "% fat" and "# of cells", or can itself be that name.
    mark_may_start_name = not follows_comment and re.match("%|# of ", line)
    if names is None or not names[0] or mark_may_start_name:
        cells = _split_line(line, dialect.separator)
        if measure_width(cells) == dialect.width and (cells[0] not in COMMENT_MARKS or dialect.separator != " "):
            return cells
    return names or [line.lstrip("#%/ \t")]


def _has_comment_mark(line: str) -> bool:
    return line.lstrip(" ").startswith(COMMENT_MARKS)


def _split_line(text: str, separator: str) -> list[str]:
    """Return the cells of a single line, or no cells if it is empty."""
    for _, cells in split_lines([text], separator, strict=False):
        return cells
    return []
