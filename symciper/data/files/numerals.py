"""Columns of text turned into numbers, a whole Arrow array at a time."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symciper.errors import InputError
from symciper.extras import require

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none"})
SIGN = "[-+\u2212]?"
GAPS = " \u00a0\u2009\u202f'\u2019"  # these can only be thousands marks
OTHER = {".": ",", ",": "."}


def _grouped(marks: str) -> str:
    return f"[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{3}})+"


def _number(mark: str) -> str:
    whole = f"(?:[0-9]+|{_grouped(OTHER[mark] + GAPS)})"
    return f"{SIGN}(?:(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE]{SIGN}[0-9]+)?|(?i:inf|infinity))"


# Python's re and Arrow's RE2 both read these patterns. NUMBER has one for each decimal mark.
NUMBER = {mark: re.compile(_number(mark)) for mark in OTHER}
CODE = "0[0-9]+|[0-9]{19,}"  # digits that a number would not give back: 007, or a long serial number
AMBIGUOUS = re.compile(f"{SIGN}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}")


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number under either decimal mark.

    >>> [is_number(cell) for cell in ("1,5", "1 234.5", "1.2.3", "nan")]
    [True, True, False, False]
    """
    return bool(NUMBER["."].fullmatch(cell) or NUMBER[","].fullmatch(cell))


def is_word(cell: str) -> bool:
    """Tell whether a cell is neither a number nor missing."""
    return cell.lower() not in MISSING and not is_number(cell)


def proven_marks(cells: Iterable[str]) -> set[str]:
    """Find the decimal marks that some cell cannot be read without.

    >>> proven_marks(["1.234", "7", "2,5"])
    {','}
    """
    readings = ([mark for mark in NUMBER if NUMBER[mark].fullmatch(cell)] for cell in cells)
    return {marks[0] for marks in readings if len(marks) == 1}


def matches(cells: Any, pattern: str) -> NDArray[np.bool_]:
    """Mark the cells that match a pattern from end to end."""
    return np.asarray(require("pyarrow.compute", "files").match_substring_regex(cells, f"^(?:{pattern})$"))


def typed(cells: Any, lines: NDArray[np.int64], decimal: str | None, usual: str | None) -> Any:
    """Turn stripped cells into numbers, booleans, text, or numbers with stray text.

    `decimal` is the mark that the user gave, and `usual` the one that the rest of the file suggests.
    """
    pc = require("pyarrow.compute", "files")
    if (codes := _codes(cells)) is not None:
        return codes
    if (decimal or usual) == "." and (plain := _plain(cells)) is not None:
        return plain
    missing = _missing(cells)
    valid = {mark: matches(cells, pattern.pattern) for mark, pattern in NUMBER.items()}
    if 2 * np.sum(valid["."] | valid[","]) < np.sum(~missing):
        return _truths(cells, missing) if np.all(missing | matches(cells, "(?i:true|false)")) else text(cells)
    mark = decimal or _decimal_mark(cells, lines, valid, usual)
    digits = pc.if_else(valid[mark], cells, "nan")
    digits = pc.replace_substring_regex(digits, f"[{OTHER[mark]}{GAPS}]", "")
    numbers = _plain(pc.replace_substring(pc.replace_substring(digits, ",", "."), "\u2212", "-"))
    stray = ~valid[mark] & ~missing
    if stray.any():
        numbers = numbers.astype(object)
        numbers[stray] = cells.filter(stray).to_pylist()
    return numbers


def text(cells: Any) -> Any:
    """Keep cells as text. Only the empty ones are missing, since "NA" may be a level."""
    pc = require("pyarrow.compute", "files")
    column = pc.if_else(pc.equal(cells, ""), None, cells).to_pandas()
    if pc.all(pc.string_is_ascii(cells)).as_py() is False:
        column = column.str.normalize("NFC")  # an accent has two spellings, which would be two levels
    return column.array


def _missing(cells: Any) -> NDArray[np.bool_]:
    pa, pc = require("pyarrow", "files"), require("pyarrow.compute", "files")
    return np.asarray(pc.is_in(pc.ascii_lower(cells), pa.array(sorted(MISSING))))


def _codes(cells: Any) -> Any:
    """Keep a column of digits as text if reading it would change a code, or return None."""
    pc = require("pyarrow.compute", "files")
    digits = np.asarray(pc.ascii_is_decimal(cells))
    if digits.any() and matches(cells, CODE).any() and np.all(digits | _missing(cells)):
        return text(pc.if_else(digits, cells, ""))
    return None


def _truths(cells: Any, missing: NDArray[np.bool_]) -> Any:
    true = matches(cells, "(?i:true)")
    return np.where(missing, np.array(None), true) if missing.any() else true


def _plain(cells: Any) -> Any:
    """Read cells that all are numbers as programs write them, or return None."""
    numbers = None
    for kind in ("float64", "int64"):  # in this order, because Arrow's integers include 0x1F
        try:
            cells[:100].cast(kind)  # a failing cast is slow, so fail early
            numbers = np.asarray(cells.cast(kind))
        except ValueError:
            break
    return numbers


def _decimal_mark(cells: Any, lines: NDArray[np.int64], valid: dict[str, NDArray[np.bool_]], usual: str | None) -> str:
    """Choose a column's decimal mark, and refuse a cell such as 1,234 unless the file settles it."""
    proof = {mark: valid[mark] & ~valid[OTHER[mark]] for mark in OTHER}
    proven = [mark for mark in OTHER if proof[mark].any()]
    mark = max(proven, key=lambda mark: proof[mark].sum()) if proven else usual
    doubtful = matches(cells, AMBIGUOUS.pattern)
    if mark and doubtful.any():
        grouping = matches(cells, f".*[{OTHER[mark]}].*")
        doubtful = doubtful & grouping & ~np.any(grouping & proof[mark])
    if doubtful.any():
        at = int(doubtful.argmax())
        cell = cells[at].as_py()
        inside = cell[-4]
        raise InputError(
            f"line {lines[at]} has {cell!r}, which could be a decimal or a whole number with a thousands "
            f"mark. Pass --decimal '{inside}' to read {cell.replace(',', '.')}, "
            f"or --decimal '{OTHER[inside]}' to read {cell.replace(inside, '')}."
        )
    return mark or "."
