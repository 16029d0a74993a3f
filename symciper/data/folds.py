"""Splitting a table's rows into folds for cross-validation.

A row's fold comes from a hash of its values or of its group. The order of the rows therefore has no effect, and
copies of a row share a fold.
"""

import hashlib
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from symciper.algebra.labels import Level
from symciper.algebra.notation import Column, Notation
from symciper.arrays import Array
from symciper.data import cells
from symciper.data.block import Block
from symciper.data.frame import Frame
from symciper.data.layout import Layout, Roles, build_layout, find_inputs_to_survey
from symciper.data.survey import survey_columns
from symciper.data.table import InMemoryTable, assign_roles
from symciper.errors import InputError

GroupLabels = list[Level | None]


@dataclass(frozen=True)
class FoldedTable:
    """A table whose rows are assigned to folds.

    Attributes
    ----------
    frame
        The table, with its target, counts and error bars as columns.
    options
        The options with which any subset of the frame's rows is read in the same way.
    folds
        Each row's fold, or -1 if the row is left out.
    block
        The rows that are not left out.
    notes
        What the user should know about the rows that are left out.
    """

    frame: Frame
    options: dict[str, Any]
    folds: Array
    block: Block
    notes: tuple[str, ...]

    def select_test_rows(self, fold: int) -> Frame:
        """Return the rows of one fold, to test on."""
        # The columns must be matched by name. By order, the target would be taken for an input.
        return replace(_select_rows(self.frame, self.folds == fold), named=True)

    def select_training_rows(self, fold: int) -> Frame:
        """Return the rows of all other folds, to train on."""
        return _select_rows(self.frame, (self.folds != fold) & (self.folds >= 0))


def split_off_groups(frame: Frame, groups: Any) -> tuple[Frame, GroupLabels | None]:
    """Return a frame without its column of groups, and each row's group. ``groups`` is a name, values or None."""
    if groups is None:
        return frame, None
    if isinstance(groups, str):
        position = frame.find_column(groups, "groups")
    else:
        position = len(frame.names)
        frame = frame.add_column("groups", groups, "groups")
    names, columns = list(frame.names), list(frame.columns)
    del names[position]
    labels = [cells.to_label(cell) for cell in columns.pop(position).tolist()]
    return replace(frame, names=tuple(names), columns=tuple(columns)), labels


def split_into_folds(
    frame: Frame,
    notation: Notation,
    given: Sequence[Any],
    labels: GroupLabels | None,
    count: int,
    missing: str,
    by: Sequence[str] = (),
) -> FoldedTable:
    """Assign the rows of a table to folds.

    Parameters
    ----------
    frame, notation
        A table that `prepare_table` has accepted, and the notation that it gave.
    given
        The target, the counts and the error bars. Each is a column's name, values or None.
    labels
        Each row's group, if the rows of a group have to share a fold.
    count
        The number of folds.
    missing
        What to do about a missing cell: "raise", "drop" or "fill".
    by
        The columns of groups, which may have any number of levels.
    """
    if not isinstance(count, numbers.Integral) or int(count) < 2:
        raise InputError(f"folds must be a whole number, 2 or more, not {count!r}.")
    raw, roles = assign_roles(InMemoryTable(frame), *given)
    columns_by_position = dict(zip(roles.list_inputs(raw.head), notation.columns, strict=False))
    frame = _normalize_labels(raw.head, columns_by_position)
    categorical = [column.name for column in notation.columns if column.levels is not None and column.name not in by]
    layout = _build_fold_layout(frame, roles, notation, categorical, by, missing)

    is_used = _flag_usable_rows(frame, layout)
    notes = []
    if labels is not None:
        ungrouped_rows = [row for row in np.flatnonzero(is_used).tolist() if labels[row] is None]
        if ungrouped_rows:
            notes.append(_report_ungrouped_rows(frame, ungrouped_rows, missing))
            is_used[ungrouped_rows] = False

    block, _ = layout.encode(_select_rows(frame, is_used))
    folds = np.full(len(frame), -1)
    if labels is None:
        values = np.column_stack([*block.inputs, block.target]) + 0.0  # turns -0.0, whose bytes differ, into 0.0
        folds[is_used] = _assign_folds([row.tobytes() for row in values], count, "distinct rows")
    else:
        keys = [ascii(labels[row]).encode() for row in np.flatnonzero(is_used)]
        folds[is_used] = _assign_folds(keys, count, "groups")

    options = {
        "names": None,
        "inputs": None,
        "sample_weight": None if roles.counts is None else frame.names[roles.counts],
        "sigma": None if roles.sigma is None else frame.names[roles.sigma],
        "categorical": categorical,
    }
    frame = replace(_zero_unread_columns(frame, layout), categorical=frozenset(), notes=())
    return FoldedTable(frame=frame, options=options, folds=folds, block=block, notes=tuple(notes))


def _normalize_labels(frame: Frame, columns_by_position: dict[int, Column]) -> Frame:
    """Give each label the letter case that it has in the whole table, so that all folds have the same levels."""
    columns = list(frame.columns)
    for position, column in columns_by_position.items():
        if column.levels and (column.is_flag or columns[position].dtype.kind == "O"):
            encoded = cells.encode(frame, position, column, lenient=True)
            if column.is_flag:
                encoded = cells.fill_missing(encoded, column)
            level_indices = np.nan_to_num(encoded, nan=cells.UNSEEN).astype(int)
            levels = np.array(column.levels, object)
            columns[position] = np.where(level_indices >= 0, levels[level_indices], columns[position])
    return replace(frame, columns=tuple(columns))


def _build_fold_layout(
    frame: Frame, roles: Roles, notation: Notation, categorical: list[str], by: Sequence[str], missing: str
) -> Layout:
    """Survey the inputs, and return a layout that reads the target as ``notation`` does and drops incomplete rows."""
    positions = find_inputs_to_survey(frame, roles, [*categorical, *by], missing == "fill")
    surveys = dict(zip(positions, survey_columns(frame, positions, categorical, groups=by), strict=True))
    layout = build_layout(frame, roles, surveys, categorical, missing, by)
    fold_notation = replace(layout.notation, classes=notation.classes, target_format=notation.target_format)
    return replace(layout, drop_missing=True, notation=fold_notation)


def _flag_usable_rows(frame: Frame, layout: Layout) -> Array:
    """Return a mask of the rows that have every cell, and count for something."""
    target, _ = layout.read_target(frame)
    is_usable = ~np.isnan(target)
    for index, position in layout.positions.items():
        column = layout.notation.columns[index]
        is_usable &= ~np.isnan(cells.fill_missing(cells.encode(frame, position, column), column))
    counts = layout.read_counts(frame)
    if counts is not None:
        is_usable &= counts > 0
    sigma = layout.read_sigma(frame)
    if sigma is not None:
        is_usable &= ~np.isnan(sigma)
    return is_usable


def _report_ungrouped_rows(frame: Frame, rows: list[int], missing: str) -> str:
    """Return the note on rows that have no group, or raise an error if they may not be dropped."""
    where = frame.describe_row(rows[0])
    if len(rows) > 1:
        where += f" and {len(rows) - 1:,} more"
    if missing == "raise":
        raise InputError(f'groups has no label in {where}. Fill it in, or pass missing="drop" to leave it out.')
    return f"Dropped for a missing group: {where}."


def _assign_folds(keys: list[bytes], count: int, what: str) -> list[int]:
    """Return each key's fold. The distinct keys are shuffled by hash and assigned in turn, so no fold is empty."""
    shuffled = sorted(set(keys), key=lambda key: hashlib.blake2b(key).digest())
    if len(shuffled) < count:
        raise InputError(f"{count} folds need at least {count} {what}, but the table has {len(shuffled)}.")
    fold_of = {key: rank % count for rank, key in enumerate(shuffled)}
    return [fold_of[key] for key in keys]


def _zero_unread_columns(frame: Frame, layout: Layout) -> Frame:
    """Make the unread columns constant, so that every fold sets them aside.

    Otherwise, a part of a column of identifiers might look like a category.
    """
    read_positions = {*layout.positions.values(), *layout.roles}
    columns = tuple(
        column if position in read_positions else np.zeros(len(frame)) for position, column in enumerate(frame.columns)
    )
    return replace(frame, columns=columns)


def _select_rows(frame: Frame, mask: Array) -> Frame:
    """Return some of a frame's rows, which keep their names in messages."""
    index = np.flatnonzero(mask) if frame.index is None else frame.index[mask]
    return replace(frame, columns=tuple(column[mask] for column in frame.columns), index=index)
