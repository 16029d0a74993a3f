"""Converting unchecked cells to floats: the values of a numeric column, or the level indices of a category.

A cell's *label* is its normalised value: a bool, a float, stripped text, or None if the cell is missing.
"""

import datetime
import math
import numbers
from collections import Counter
from typing import Any

import numpy as np

from symciper.algebra.labels import Level
from symciper.algebra.notation import Column
from symciper.algebra.times import Epoch
from symciper.arrays import Array, Floats
from symciper.data import amounts, dates
from symciper.data.frame import Frame
from symciper.data.limits import split_limit
from symciper.errors import InputError, format_items

# Limits on the size of a column's values, within which their squares are still floats.
MAX_MAGNITUDE = 1e150
MIN_MAGNITUDE = 1e-150

UNSEEN = -1.0  # stands for the index of a level that the column does not know

_BOOLEANS = {"true": True, "false": False}


def to_label(cell: Any) -> Level | None:
    """Return a cell's label, or None if the cell is missing."""
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, numbers.Integral) and abs(int(cell)) >= 10**15:
        return str(cell)  # as floats, two long codes could become one
    if isinstance(cell, numbers.Real):
        return None if math.isnan(cell) else float(cell)
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return None
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    return text.strip() or None


def parse_number(level: Level) -> float | None:
    """Return the number that a label stands for, or None if it is other text."""
    if "_" in str(level):  # Python would read "1_2" as 12
        return None
    try:
        return float(level)
    except ValueError:
        return None


def format_level(level: Level) -> str:
    """Write a level as a file would have it, so that 4.0 becomes "4"."""
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def fold_case(level: Level) -> Level:
    return level.casefold() if isinstance(level, str) else level


def has_temporal_type(values: Array) -> bool:
    """Return whether a column holds date, time or duration objects. Its first filled cell decides."""
    if values.dtype.kind != "O":
        return values.dtype.kind in "mM"
    first_cell = next((cell for cell in values if to_label(cell) is not None), None)
    return isinstance(first_cell, datetime.date | datetime.time | datetime.timedelta)


def count_labels(frame: Frame, position: int) -> Counter[Level]:
    """Count the cells of a column by label, leaving out the missing ones."""
    counts: Counter[Level] = Counter()
    for cell, count in Counter(_list_hashable_cells(frame, position)).items():
        level = to_label(cell)
        if level is not None:
            counts[level] += count
    return counts


def fill_missing(values: Floats, column: Column) -> Floats:
    """Replace the missing values of an encoded column by its fill value, if it has one."""
    if column.fill is None:
        return values
    fill_value = column.levels.index(column.fill) if column.levels else column.fill
    return np.where(np.isnan(values), fill_value, values)


def encode(
    frame: Frame,
    position: int,
    column: Column,
    lenient: bool = False,
    categories: bool = True,
    as_written: Array | None = None,
) -> Floats:
    """Convert one of a frame's columns to floats, with NaN where a cell is missing.

    Parameters
    ----------
    frame, position
        Where the cells are.
    column
        What the cells should hold.
    lenient
        Whether an unknown level becomes `UNSEEN`, and is not refused.
    categories
        Whether the caller accepts categories, so that an error may suggest declaring one.
    as_written
        For a target: its cells with the signs of any limits, which is how an error quotes them.
    """
    values = frame.columns[position]
    if column.epoch and values.dtype.kind not in "cm":
        return _encode_dates(frame, values, column.epoch, column.name)
    if column.levels is None and values.dtype.kind in "biuf":
        return values.astype(float, copy=False)
    if values.dtype.kind == "c" or (column.levels is None and has_temporal_type(values)):
        kind = "complex numbers" if values.dtype.kind == "c" else "dates or durations"
        raise InputError(f"Column {column.name!r} holds {kind}. Turn them into real numbers first.")

    # Each distinct cell is encoded only once.
    cells = _list_hashable_cells(frame, position)
    level_indices = {level: float(index) for index, level in enumerate(column.levels or ())}
    codes = {cell: _encode_label(to_label(cell), column, level_indices) for cell in set(cells)}
    if lenient and column.levels is not None:
        codes = {cell: UNSEEN if code is None else code for cell, code in codes.items()}
    if None in codes.values():
        row = next(row for row, cell in enumerate(cells) if codes[cell] is None)
        if as_written is not None and column.levels is None and not column.number_format:
            raise InputError(
                f"Column {column.name!r} should hold numbers, but has the text {to_label(as_written[row])!r} in "
                f"{frame.describe_row(row)}. Correct the cell. Write a limit with its number, as in <0.1, and with "
                "the decimal mark of the other cells."
            )
        raise _build_cell_error(column, to_label(cells[row]), frame.describe_row(row), categories)
    return np.fromiter(map(codes.__getitem__, cells), float, len(cells))


def refuse_unseen_levels(frame: Frame, position: int, column: Column, is_unseen: Array) -> None:
    """Raise an error for the first of the rows that are flagged as having an unknown level."""
    if is_unseen.any():
        row = int(is_unseen.argmax())
        cell = _list_hashable_cells(frame, position)[row]
        raise _build_cell_error(column, to_label(cell), frame.describe_row(row))


def check_finite(frame: Frame, name: str, values: Floats, advice: str | None) -> Array | None:
    """Refuse huge values, and return a mask of the missing cells, or None if there are none.

    If there is ``advice`` to give about missing cells, those are refused too.
    """
    if not len(values) or -MAX_MAGNITUDE < values.min() <= values.max() < MAX_MAGNITUDE:
        return None
    is_huge = np.abs(values) >= MAX_MAGNITUDE
    if is_huge.any():
        row = int(is_huge.argmax())
        raise InputError(
            f"Column {name!r} has {values[row]:g} in {frame.describe_row(row)}. "
            f"Values must be finite and below {MAX_MAGNITUDE:g} in size: correct it, or leave the row out."
        )
    is_missing = np.isnan(values)
    if advice is not None:
        rows = frame.describe_row(int(is_missing.argmax()))
        if is_missing.sum() > 1:
            rows += f" and {is_missing.sum() - 1:,} more"
        raise InputError(f"Column {name!r} has a missing value (NaN) in {rows}. {advice}")
    return is_missing


def _encode_dates(frame: Frame, values: Array, epoch: Epoch, name: str) -> Floats:
    """Return the time since an epoch, and refuse a cell that is no date."""
    times = dates.compute_elapsed(values, epoch, name)
    is_unreadable = np.isinf(times)
    if is_unreadable.any():
        row = int(is_unreadable.argmax())
        order = ""
        if epoch.day_first is not None:
            order = ", with the day first" if epoch.day_first else ", with the month first"
        raise InputError(
            f"Column {name!r} should hold dates in one spelling{order}, but has {str(values[row])!r} in "
            f"{frame.describe_row(row)}. Correct the cell."
        )
    return times


def _list_hashable_cells(frame: Frame, position: int) -> list[Any]:
    """Return a column's cells as Python objects, and refuse cells such as lists."""
    values = frame.columns[position]
    if values.dtype.kind in "mM":  # in nanoseconds, these would come out as integers
        values = values.astype(f"{values.dtype.kind}8[us]")
    cells: list[Any] = values.tolist()
    try:
        hash(tuple(cells))
    except TypeError as error:
        raise InputError(f"Column {frame.names[position]!r} holds cells that are not numbers or text.") from error
    return cells


def _encode_label(level: Level | None, column: Column, level_indices: dict[Level, float]) -> float | None:
    """Return the float for a label: NaN if it is missing, and None if it does not suit the column."""
    if level is None:
        return math.nan
    if column.number_format:
        return amounts.read_amount(level, column.number_format)
    if column.levels is None:
        return parse_number(level)

    # One file gives a level as 4 or True, and another as "4" or "true".
    text = format_level(level)
    for variant in (level, parse_number(level), text, _BOOLEANS.get(text.lower())):
        if variant is not None and variant in level_indices:
            return level_indices[variant]
    matches = [index for known, index in level_indices.items() if fold_case(known) == fold_case(level)]
    return matches[0] if len(matches) == 1 else None


def _build_cell_error(column: Column, level: Level | None, row: str, categories: bool = True) -> InputError:
    """Return the error for a cell that does not suit its column."""
    if column.number_format:
        unit, mark = column.number_format
        wanted = f"numbers in {unit!r}" if unit else "numbers"
        return InputError(
            f"Column {column.name!r} should hold {wanted}, with the decimal mark {mark!r}, but has {level!r} in {row}. "
            "Convert or correct the cell."
        )
    if column.levels is None:
        advice = "Correct the cell"
        if split_limit(level)[0]:
            advice = "Only the target of fit or discover may hold limits. " + advice
        if categories:
            advice += " or, if this input is a category, name it in `categorical`"
        return InputError(f"Column {column.name!r} should hold numbers, but has the text {level!r} in {row}. {advice}.")
    known = format_items(map(_drop_decimal_point, column.levels))
    return InputError(
        f"Column {column.name!r} has the category {_drop_decimal_point(level)!r} in {row}, which the model has not "
        f"seen. It knows {known}."
    )


def _drop_decimal_point(level: Level | None) -> Level | None:
    return int(level) if isinstance(level, float) and level.is_integer() and abs(level) < 1e15 else level
