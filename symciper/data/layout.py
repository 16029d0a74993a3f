"""The layout of a table: what each column is for, what it holds, and how its cells become a block of floats.

A column's *position* is its index in the frame, and an input's *index* counts only the inputs.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.labels import BLANK
from symciper.algebra.notation import Column, Notation
from symciper.algebra.times import compute_plausible_range
from symciper.arrays import Array, Floats
from symciper.data import cells, dates, limits
from symciper.data.block import BLOCK_ROWS, Block, select_rows
from symciper.data.frame import Frame, as_frame
from symciper.data.names import match_names
from symciper.data.survey import Survey, describe_case_variants, describe_century, describe_number_format
from symciper.errors import InputError, format_items

_MAX_EXAMPLES = 3  # dropped rows that a note names


class Roles(NamedTuple):
    """The positions in a frame of the target, the counts and the error bars. All other columns are inputs.

    Attributes
    ----------
    input_sigmas
        For each input that has error bars, its own position and theirs.
    """

    target: int
    counts: int | None = None
    sigma: int | None = None
    input_sigmas: tuple[tuple[int, int], ...] = ()

    def list_inputs(self, frame: Frame) -> list[int]:
        """Return the positions of the inputs."""
        taken = {self.target, self.counts, self.sigma, *(bars for _, bars in self.input_sigmas)}
        return [position for position in range(len(frame.names)) if position not in taken]


class KnownColumns(NamedTuple):
    """The columns of an earlier table, which a new table has to match.

    Attributes
    ----------
    notation
        All of the earlier table's columns.
    used
        The indices of the inputs that have to be read again.
    ranges
        The lowest and the highest value of each input, if they are known.
    """

    notation: Notation
    used: Collection[int]
    ranges: tuple[Floats, Floats] | None = None

    def find_names(self, offered: Iterable[str]) -> dict[str, str]:
        """Map the names of the inputs and of the target to the names that a new table has for them."""
        input_names = [column.name for column in self.notation.columns]
        return match_names([*input_names, self.notation.target], offered)

    def find_positions(self, frame: Frame, inputs: list[int]) -> dict[int, int]:
        """Return the position in a frame of each used input: by name if both have names, and otherwise by order."""
        known_names = [column.name for column in self.notation.columns]
        position_of = {frame.names[position]: position for position in inputs}
        matches = self.find_names(position_of)
        if frame.named and (self.notation.named or any(name in matches for name in known_names)):
            absent = [known_names[index] for index in self.used if known_names[index] not in matches]
            if absent:
                raise InputError(
                    f"The model needs the columns {format_items(absent)}. The table has {format_items(position_of)}."
                )
            return {index: position_of[matches[known_names[index]]] for index in self.used}
        if len(inputs) != len(known_names):
            raise InputError(
                f"The model has {len(known_names)} input columns, {format_items(known_names)}, "
                f"but these rows have {len(inputs)}. Pass a (rows, {len(known_names)}) array, or name the columns."
            )
        return {index: inputs[index] for index in self.used}

    def check_numbers_for_dates(self, frame: Frame, positions: dict[int, int]) -> None:
        """Refuse a number in place of a date, if it is too far out to be the time since the column's origin."""
        if self.ranges is None:
            return
        lows, highs = self.ranges
        for index, position in positions.items():
            column = self.notation.columns[index]
            values = frame.columns[position]
            if column.epoch is None or values.dtype.kind not in "iuf":
                continue
            low, high = lows[index], highs[index]
            min_plausible, max_plausible = compute_plausible_range(low, high)
            is_far = ((values < min_plausible) | (values > max_plausible)) & ~dates.is_eight_digit_date(values)
            if is_far.any():
                row = int(is_far.argmax())
                raise InputError(
                    f"Column {column.name!r} has the number {values[row]:.15g} in {frame.describe_row(row)}. A "
                    "number there "
                    f"counts {column.epoch}, and the data ran from {low:g} to {high:g}. If it is a spreadsheet's "
                    "serial number or a timestamp, or is meant to lie so far out, give it as a date."
                )


class ReadReport(NamedTuple):
    """The rows that were left out of a table, and the cells that were filled.

    Attributes
    ----------
    total_rows
        How many rows were read, with those that were left out.
    dropped_rows, dropped_columns, dropped_examples
        How many rows were dropped for a missing cell, the columns at fault, and the names of the first few rows.
    outliers
        The index and the name of each row that was set aside as an outlier.
    filled
        How many cells were filled, by the index of their input.
    """

    total_rows: int
    dropped_rows: int
    dropped_columns: frozenset[str]
    dropped_examples: tuple[str, ...]
    outliers: tuple[tuple[int, str], ...]
    filled: Counter[int]

    def merge(self, other: "ReadReport") -> "ReadReport":
        """Return the report on these rows followed by those of another report."""
        later_outliers = tuple((self.total_rows + row, name) for row, name in other.outliers)
        return ReadReport(
            total_rows=self.total_rows + other.total_rows,
            dropped_rows=self.dropped_rows + other.dropped_rows,
            dropped_columns=self.dropped_columns | other.dropped_columns,
            dropped_examples=(self.dropped_examples + other.dropped_examples)[:_MAX_EXAMPLES],
            outliers=self.outliers + later_outliers,
            filled=self.filled + other.filled,
        )


@dataclass(frozen=True)
class Layout:
    """The instructions for turning a frame into a block.

    Attributes
    ----------
    notation, roles
        What each input holds, and where the target, the counts and the error bars are.
    positions
        The position in the frame of each input that is read, by its index. The other inputs become zeros.
    unread
        Why other inputs are not read, by index, where the user should be told.
    drop_missing
        Whether a row with a missing cell is dropped, and not refused.
    ordered
        Whether blocks carry the indices of their rows.
    outlier_hashes
        The hashes of the rows to set aside.
    notes
        What the user should know about how the columns are read.
    groups
        The names of the inputs that divide the rows into groups. Their missing cells are never filled.
    """

    notation: Notation
    roles: Roles
    positions: dict[int, int]
    unread: dict[int, str] = field(default_factory=dict)
    drop_missing: bool = False
    ordered: bool = False
    outlier_hashes: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()
    groups: frozenset[str] = frozenset()

    def encode(self, frame: Frame) -> tuple[Block, ReadReport]:
        """Check every cell of a frame, and return the rows that are used with a report on the others."""
        counts = self.read_counts(frame)
        inputs, input_gaps, fill_masks = self._check_inputs(frame)
        target, sides = self.read_target(frame)
        block = Block(
            inputs=inputs,
            target=target,
            counts=counts,
            sigma=self.read_sigma(frame),
            row_indices=self._number_rows(frame),
            sides=sides,
            input_sigma=self._read_input_sigma(frame),
        )
        gaps = input_gaps | self._check_roles(frame, block)

        is_dropped = np.zeros(len(frame), bool)
        for is_missing in gaps.values():
            is_dropped |= is_missing
        is_unused = is_dropped if counts is None else is_dropped | (counts == 0)
        for index, position in self.positions.items():
            column = self.notation.columns[index]
            if column.levels is not None:  # a row that is left out may have any level
                cells.refuse_unseen_levels(frame, position, column, (inputs[index] == cells.UNSEEN) & ~is_unused)
        is_outlier = self._flag_outliers(block) & ~is_unused

        fill_counts = Counter({index: int((mask & ~is_unused).sum()) for index, mask in fill_masks.items()})
        report = ReadReport(
            total_rows=len(frame),
            dropped_rows=int(is_dropped.sum()),
            dropped_columns=frozenset(gaps),
            dropped_examples=tuple(
                frame.describe_row(row) for row in np.flatnonzero(is_dropped)[:_MAX_EXAMPLES].tolist()
            ),
            outliers=tuple((row, frame.describe_row(row)) for row in np.flatnonzero(is_outlier).tolist()),
            filled=+fill_counts,  # the plus sign removes the counts of 0
        )
        is_left_out = is_unused | is_outlier
        if is_left_out.any():
            block = block[~is_left_out]
        return block, report

    def iterate_blocks(self, frame: Frame) -> Iterator[Block]:
        """Yield the rows that `encode` has accepted before, without checking them or copying all of them at once."""
        columns = self.notation.columns
        inputs = {}
        for index, position in self.positions.items():
            values = cells.encode(frame, position, columns[index], lenient=True)
            inputs[index] = cells.fill_missing(values, columns[index])
        target, sides = self.read_target(frame)
        input_sigma = self._read_input_sigma(frame)
        counts = self.read_counts(frame)
        sigma = self.read_sigma(frame)
        row_indices = self._number_rows(frame)

        for start in range(0, len(frame), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            block_inputs = np.empty((len(columns), len(target[rows])))
            for index in range(len(columns)):
                block_inputs[index] = inputs[index][rows] if index in inputs else 0
            block = Block(
                inputs=block_inputs,
                target=target[rows],
                counts=select_rows(counts, rows),
                sigma=select_rows(sigma, rows),
                row_indices=select_rows(row_indices, rows),
                sides=select_rows(sides, rows),
                input_sigma=None if input_sigma is None else input_sigma[:, rows],
            )
            block = self._remove_unused_rows(block)
            if len(block):
                yield block

    def read_target(self, frame: Frame) -> tuple[Floats, Floats | None]:
        """Read the target and, if it has censored values, each row's side. Classes may also come as 0 and 1."""
        name = frame.names[self.roles.target]
        values = as_written = frame.columns[self.roles.target]
        classes = None if values.dtype.kind in "biuf" else self.notation.classes
        sides = None
        if classes is None:
            values, sides = limits.split_limits(values)
        column = Column(name, levels=classes, number_format=self.notation.target_format)
        target = cells.encode(replace(frame, names=(name,), columns=(values,)), 0, column, as_written=as_written)
        return np.ascontiguousarray(target), sides

    def read_counts(self, frame: Frame) -> Floats | None:
        """Read how many times each row counts, if that is given."""
        position = self.roles.counts
        if position is None:
            return None
        return np.ascontiguousarray(cells.encode(frame, position, Column(frame.names[position])))

    def read_sigma(self, frame: Frame) -> Floats | None:
        """Read the error bars, if there are any. They may be written with the target's unit."""
        position = self.roles.sigma
        if position is None:
            return None
        column = Column(frame.names[position], number_format=self.notation.target_format)
        return np.ascontiguousarray(cells.encode(frame, position, column))

    def _read_input_sigma(self, frame: Frame) -> Floats | None:
        """Read the error bars of the inputs, if any has some. Each may be written with its input's unit."""
        if not self.roles.input_sigmas:
            return None
        bars_of = dict(self.roles.input_sigmas)
        input_sigma = np.zeros((len(self.notation.columns), len(frame)))
        for index, position in self.positions.items():
            if position not in bars_of:
                continue
            column = self.notation.columns[index]
            if column.levels is not None or column.epoch:
                raise InputError(
                    f"sigma gives error bars for {column.name!r}, which holds categories or dates. "
                    "Leave it out of sigma, or turn it into numbers."
                )
            bars = Column(frame.names[bars_of[position]], number_format=column.number_format)
            input_sigma[index] = cells.encode(frame, bars_of[position], bars)
        return input_sigma

    @property
    def _missing_advice(self) -> str | None:
        """What the error for a missing cell advises, or None if a missing cell is no error."""
        return None if self.drop_missing else 'Fill it in, or pass missing="drop" to leave such rows out.'

    def _advise_on_input(self, name: str) -> str | None:
        """Return the advice for a missing cell of an input."""
        if self._missing_advice is None:
            return None
        if name in self.groups:
            return f"Every row needs the label of its group, also under a merged cell. {self._missing_advice}"
        return f'{self._missing_advice} To keep them, pass missing="fill".'

    def _check_inputs(self, frame: Frame) -> tuple[Floats, dict[str, Array], dict[int, Array]]:
        """Return the inputs, masks of their missing cells by name, and masks of their filled cells by index."""
        inputs = np.zeros((len(self.notation.columns), len(frame)))
        gaps = {}
        fill_masks = {}
        for index, position in self.positions.items():
            column = self.notation.columns[index]
            values = cells.encode(frame, position, column, lenient=True)
            if column.fill is not None and not column.is_flag:
                fill_masks[index] = np.isnan(values)
            inputs[index] = cells.fill_missing(values, column)
            is_missing = cells.check_finite(frame, column.name, inputs[index], self._advise_on_input(column.name))
            if is_missing is not None:
                gaps[column.name] = is_missing
        return inputs, gaps, fill_masks

    def _check_roles(self, frame: Frame, block: Block) -> dict[str, Array]:
        """Check the target, the counts and the error bars, and return masks of their missing cells by name."""
        if block.sigma is not None:
            _refuse_rows(frame, block.sigma <= 0, block.sigma, "sigma must be above 0")
        if block.counts is not None:
            _refuse_rows(frame, block.counts < 0, block.counts, "sample_weight must not be negative")
        roles = self.roles
        to_check = [(roles.target, block.target), (roles.counts, block.counts), (roles.sigma, block.sigma)]
        bars_of = dict(roles.input_sigmas)
        for index, input_position in self.positions.items():
            if block.input_sigma is not None and input_position in bars_of:
                bars = block.input_sigma[index]
                _refuse_rows(frame, bars < 0, bars, f"sigma of {frame.names[input_position]!r} must not be negative")
                to_check.append((bars_of[input_position], bars))
        gaps = {}
        for position, values in to_check:
            if position is None or values is None:
                continue
            name = frame.names[position]
            is_missing = cells.check_finite(frame, name, values, self._missing_advice)
            if is_missing is not None:
                gaps[name] = is_missing
        return gaps

    def _remove_unused_rows(self, block: Block) -> Block:
        """Remove the rows that have a missing cell, count for nothing or are outliers."""
        if not self.drop_missing and not self.outlier_hashes and block.counts is None:
            return block
        is_used = (block.weights > 0) & ~self._flag_outliers(block)
        if self.drop_missing:
            # Checked cells are too small to overflow, so only a missing one makes a row's sum NaN.
            row_sums = block.inputs.sum(axis=0) + block.target
            if block.sigma is not None:
                row_sums += block.sigma
            if block.input_sigma is not None:
                row_sums += block.input_sigma.sum(axis=0)
            is_used &= ~np.isnan(row_sums)
        return block if is_used.all() else block[is_used]

    def _number_rows(self, frame: Frame) -> Array | None:
        return frame.first_row_index + np.arange(len(frame)) if self.ordered else None

    def _flag_outliers(self, block: Block) -> Array:
        if not self.outlier_hashes:
            return np.zeros(len(block), bool)
        return block.has_hash_in(np.array(self.outlier_hashes, np.uint64))


def find_inputs_to_survey(frame: Frame, roles: Roles, categorical: Collection[str], fill: bool) -> list[int]:
    """Return the positions of the inputs that need a survey.

    Plain numbers need none, unless their mean is wanted to ``fill`` gaps with. Numbers with gaps need one, because
    their column may be empty or a flag.
    """

    def is_plain_numbers(position: int) -> bool:
        values = frame.columns[position]
        return frame.names[position] not in categorical and values.dtype.kind in "iufc" and not np.isnan(values).any()

    return [position for position in roles.list_inputs(frame) if fill or not is_plain_numbers(position)]


def build_layout(
    frame: Frame,
    roles: Roles,
    surveys: dict[int, Survey],
    categorical: Collection[str],
    missing: str,
    groups: Collection[str] = (),
) -> Layout:
    """Decide what each input holds, from the surveys by position. An input without a survey holds numbers.

    The columns named in ``categorical`` and in ``groups`` are categories. Letter case counts only in the former.
    """
    columns = []
    positions = {}
    unread = {}
    notes: list[str] = []
    for index, position in enumerate(roles.list_inputs(frame)):
        name = frame.names[position]
        column = Column(name)
        survey = surveys.get(position)
        if survey is not None:
            labels = survey if name in categorical else survey.merge_case_variants()
            column_or_reason = labels.infer_column(name, name in categorical or name in groups, missing)
            if name in groups:
                column_or_reason = _check_groups(name, column_or_reason, labels)
            if isinstance(column_or_reason, str):
                unread[index] = column_or_reason
            else:
                column = column_or_reason
                notes += describe_case_variants(name, survey, column.levels)
                notes += describe_number_format(name, column.number_format)
                notes += describe_century(column, survey)
        columns.append(column)
        if index not in unread:
            positions[index] = position
    return Layout(
        notation=Notation(tuple(columns), frame.names[roles.target]),
        roles=roles,
        positions=positions,
        unread=unread,
        drop_missing=missing != "raise",
        notes=tuple(notes),
        groups=frozenset(groups),
    )


def _check_groups(name: str, column_or_reason: Column | str, survey: Survey) -> Column:
    """Refuse a column of groups that cannot be read. Its empty cells are a group only beside a single label."""
    if isinstance(column_or_reason, str):
        raise InputError(f"Column {name!r} cannot give the groups for `by`: it {column_or_reason}.")
    column = column_or_reason
    if column.is_flag and (len(survey.label_counts) == 1 or BLANK in survey.label_counts):
        return column
    return replace(column, levels=tuple(level for level in column.levels or () if level != BLANK), fill=None)


def read_new_inputs(table: object, like: KnownColumns) -> Floats:
    """Read the rows to predict for, as an array of shape (inputs, rows). Inputs that are not used become zeros."""
    frame = as_frame(table)
    positions = like.find_positions(frame, list(range(len(frame.names))))
    like.check_numbers_for_dates(frame, positions)
    inputs = np.zeros((len(like.notation.columns), len(frame)))
    for index, position in positions.items():
        column = like.notation.columns[index]
        inputs[index] = cells.fill_missing(cells.encode(frame, position, column), column)
        cells.check_finite(frame, column.name, inputs[index], "Fill it in, or leave the row out.")
    return inputs


def _refuse_rows(frame: Frame, is_wrong: Array, values: Floats, rule: str) -> None:
    """Raise an error for the first of the rows that break a rule."""
    if is_wrong.any():
        row = int(is_wrong.argmax())
        raise InputError(f"{rule}, but is {values[row]:g} in {frame.describe_row(row)}.")
