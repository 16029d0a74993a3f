"""Converting columns of text cells to numbers, under the right decimal mark.

A cell *proves* a decimal mark if it is a number under that mark only, as ``2,5`` is. A cell such as ``1,234`` is
ambiguous, and is refused unless its column or the rest of the file settles the mark.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symciper.arrays import Array
from symciper.data.limits import split_limit
from symciper.errors import InputError

_MISSING_MARKERS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none"})
_SIGN = "[-+\u2212]?"
_THOUSANDS_MARKS = " \u00a0\u2009\u202f'\u2019"  # these are never decimal marks
_OTHER_MARK = {".": ",", ",": "."}


def _compile_number_pattern(mark: str) -> re.Pattern[str]:
    """Return the pattern of a number that has a given decimal mark."""
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[mark]}{_THOUSANDS_MARKS}][0-9]{{3}})+"
    digits = f"(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return re.compile(f"{_SIGN}(?:(?:{digits})(?:[eE]{_SIGN}[0-9]+)?|(?ai:inf|infinity))")


AMBIGUOUS_NUMBER = re.compile(f"{_SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}")
_NUMBER_PATTERNS = {mark: _compile_number_pattern(mark) for mark in _OTHER_MARK}
_CODE = re.compile("0[0-9]+|[0-9]{19,}")  # digits that a number would not give back: 007, or a long serial number
_BOOLEANS = {"true": True, "false": False}


def is_number(cell: str) -> bool:
    """Return whether a cell is a number under either decimal mark, or a limit such as ``<0.1``.

    >>> [is_number(cell) for cell in ("1,5", "1 234.5", "< 0,1", "1.2.3", "nan")]
    [True, True, True, False, False]
    """
    _, number = split_limit(cell)
    return bool(_NUMBER_PATTERNS["."].fullmatch(number) or _NUMBER_PATTERNS[","].fullmatch(number))


def is_word(cell: str) -> bool:
    """Return whether a cell is neither a number nor missing."""
    return cell.lower() not in _MISSING_MARKERS and not is_number(cell)


def find_proven_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that some cell proves.

    >>> find_proven_marks(["1.234", "7", "2,5"])
    {','}
    """
    proven = set()
    for cell in cells:
        marks = [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(split_limit(cell)[1])]
        if len(marks) == 1:
            proven.add(marks[0])
    return proven


def convert_column(
    cells: Sequence[str], lines: NDArray[np.int64], given_mark: str | None, default_mark: str | None
) -> Array:
    """Convert stripped cells to numbers, booleans, text, or numbers with stray text.

    ``given_mark`` is the decimal mark that the user gave, and ``default_mark`` the one that the rest of the file
    suggests. ``lines`` holds each cell's line, for messages.
    """
    # Most columns are plain numbers, which can be converted without matching each cell.
    likely_mark = given_mark or default_mark or ""
    numbers = _parse_plain_numbers(cells, likely_mark)
    if numbers is not None:
        return numbers
    is_filled = [cell.lower() not in _MISSING_MARKERS for cell in cells]
    filled = list(compress(cells, is_filled))
    has_gaps = len(filled) < len(cells)
    if has_gaps:
        numbers = _parse_plain_numbers(filled, likely_mark)
        if numbers is not None:
            column = np.full(len(cells), np.nan)
            column[is_filled] = numbers
            return column

    counts = Counter(filled)
    limits = _find_limits(counts)
    if limits:
        numbers = convert_column([limits.get(cell, cell) for cell in cells], lines, given_mark, default_mark)
        return _restore_limits(cells, numbers, limits)
    if _are_codes(filled):
        return _map_cells(cells, {cell: cell for cell in counts}, missing=None)
    if all(cell.lower() in _BOOLEANS for cell in counts):
        booleans = _map_cells(cells, {cell: _BOOLEANS[cell.lower()] for cell in counts}, missing=None)
        return booleans if has_gaps else booleans.astype(bool)
    numbers_by_mark = {mark: set(filter(pattern.fullmatch, counts)) for mark, pattern in _NUMBER_PATTERNS.items()}
    number_count = sum(counts[cell] for cell in numbers_by_mark["."] | numbers_by_mark[","])
    if 2 * number_count < len(filled):
        return convert_text_column(cells)

    mark = given_mark or _choose_mark(cells, lines, numbers_by_mark, default_mark)
    to_plain = str.maketrans(mark + "\u2212", ".-", _OTHER_MARK[mark] + _THOUSANDS_MARKS)
    strays = counts.keys() - numbers_by_mark[mark]
    if not strays and not has_gaps:
        return _parse_numbers([cell.translate(to_plain) for cell in cells])
    values = {cell: cell if cell in strays else float(cell.translate(to_plain)) for cell in counts}
    return _map_cells(cells, values, missing=np.nan).astype(object if strays else float)


def convert_text_column(cells: Sequence[str]) -> Array:
    """Keep cells as text. Only the empty ones are missing, since "NA" may be a level."""
    distinct = set(cells) - {""}
    levels = {}
    for cell in distinct:
        # Two encodings of a space or of an accent would otherwise be two levels.
        with_plain_spaces = cell.replace("\u00a0", " ")
        levels[cell] = unicodedata.normalize("NFC", with_plain_spaces if with_plain_spaces in distinct else cell)
    return _map_cells(cells, levels, missing=None)


def _find_limits(counts: Counter[str]) -> dict[str, str]:
    """Map each cell such as ``<0,5`` to its number, if the column holds plain numbers too and little else."""
    limits = {}
    for cell in counts:
        sign, number = split_limit(cell)
        if sign and is_number(cell):
            limits[cell] = number
    if not limits:
        return {}
    numbers = set(filter(is_number, counts))
    is_mostly_numbers = 2 * sum(counts[cell] for cell in numbers) >= counts.total()
    return limits if is_mostly_numbers and len(numbers) > len(limits) else {}


def _restore_limits(cells: Sequence[str], numbers: Array, limits: Mapping[str, str]) -> Array:
    """Put the signs back before the converted numbers of some limits, which then have a decimal point."""
    column = numbers.astype(object if numbers.dtype.kind == "O" else float).astype(object)
    for row, cell in enumerate(cells):
        if cell in limits:
            is_plain = isinstance(column[row], str) or _parse_plain_numbers([limits[cell]], ".") == column[row]
            column[row] = cell if is_plain else f"{split_limit(cell)[0]}{column[row]:.15g}"
    return column


def _map_cells(cells: Sequence[str], values: Mapping[str, Any], missing: float | None) -> Array:
    return np.array([values.get(cell, missing) for cell in cells], dtype=object)


def _are_codes(cells: Sequence[str]) -> bool:
    return all(map(str.isdecimal, cells)) and any(map(_CODE.fullmatch, cells))


def _parse_plain_numbers(cells: Sequence[str], mark: str) -> Array | None:
    """Convert cells that all are numbers as programs write them, with this decimal mark. Otherwise return None."""
    text = "\0".join(cells)
    if "" in cells or not re.fullmatch(f"[-+0-9eE{mark}\0]*", text) or _are_codes(cells):
        return None
    if "," in text:
        cells = text.replace(",", ".").split("\0")
    try:
        return _parse_numbers(cells)
    except ValueError:  # such as 2024-05-01
        return None


def _parse_numbers(cells: Sequence[str]) -> Array:
    """Return integers if all cells are such and fit into 64 bits, and otherwise floats."""
    try:
        return np.fromiter(map(int, cells), np.int64, len(cells))
    except (ValueError, OverflowError):
        return np.fromiter(map(float, cells), np.float64, len(cells))


def _choose_mark(
    cells: Sequence[str], lines: NDArray[np.int64], numbers_by_mark: dict[str, set[str]], default_mark: str | None
) -> str:
    """Choose the decimal mark that most cells prove, and refuse an ambiguous cell unless the file settles it."""
    proofs = {mark: numbers_by_mark[mark] - numbers_by_mark[other] for mark, other in _OTHER_MARK.items()}
    mark = default_mark
    if any(proofs.values()):
        mark = max(proofs, key=lambda candidate: sum(cell in proofs[candidate] for cell in cells))

    ambiguous = set(filter(AMBIGUOUS_NUMBER.fullmatch, numbers_by_mark["."] & numbers_by_mark[","]))
    if mark:
        # The other mark is taken for a thousands mark only beside a cell such as 1.234,5.
        if any(_OTHER_MARK[mark] in cell for cell in proofs[mark]):
            return mark
        ambiguous = {cell for cell in ambiguous if _OTHER_MARK[mark] in cell}
    if ambiguous:
        row = next(row for row, cell in enumerate(cells) if cell in ambiguous)
        cell = cells[row]
        cell_mark = cell[-4]
        raise InputError(
            f"line {lines[row]} has {cell!r}, which could be a decimal or a whole number with a thousands "
            f"mark. Pass --decimal '{cell_mark}' to read {cell.replace(',', '.')}, "
            f"or --decimal '{_OTHER_MARK[cell_mark]}' to read {cell.replace(cell_mark, '')}."
        )
    return mark or "."
