"""What each column of a table is for, and what it holds: numbers, a category, or nothing of use."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from symciper.algebra.labels import Level
from symciper.algebra.notation import Column, Notation
from symciper.arrays import Array, Floats
from symciper.data import cells
from symciper.data.block import BLOCK_ROWS, Block
from symciper.data.frame import Frame, as_frame
from symciper.errors import InputError, listing

MAX_LEVELS = 200

_NAMES_A_KEY = re.compile(r"(.*[\W_])?id|index|unnamed: \d+", re.IGNORECASE)


class Roles(NamedTuple):
    """The positions in a frame of the target, the counts and the error bars. The rest are inputs."""

    target: int
    counts: int | None = None
    sigma: int | None = None

    def inputs(self, frame: Frame) -> list[int]:
        return [position for position in range(len(frame.names)) if position not in self]


class Like(NamedTuple):
    """The columns of an earlier table: all of them, and those that have to be read again."""

    notation: Notation
    used: Collection[int]

    def positions(self, frame: Frame, inputs: list[int]) -> dict[int, int]:
        """Find the used columns among a frame's inputs: by name if both have names, and otherwise by place."""
        columns, names = self.notation.columns, {frame.names[position]: position for position in inputs}
        if frame.named and (self.notation.named or any(column.name in names for column in columns)):
            if absent := [columns[index].name for index in self.used if columns[index].name not in names]:
                raise InputError(f"The model needs the columns {listing(absent)}. The table has {listing(names)}.")
            return {index: names[columns[index].name] for index in self.used}
        if len(inputs) != len(columns):
            raise InputError(
                f"The model has {len(columns)} input columns, {listing(column.name for column in columns)}, "
                f"but these rows have {len(inputs)}. Pass a (rows, {len(columns)}) array, or name the columns."
            )
        return {index: inputs[index] for index in self.used}


@dataclass(frozen=True)
class Survey:
    """What is in a column that may be a category. Surveys of parts of a column add up."""

    levels: frozenset[Level] = frozenset()  # at most a few more than can be used
    numbers: int = 0
    texts: int = 0
    dates: bool = False

    @classmethod
    def of(cls, frame: Frame, position: int) -> "Survey":
        counts = cells.tally(frame, position)
        numbers = sum(
            n for level, n in counts.items() if not isinstance(level, bool) and cells.number(level) is not None
        )
        levels = frozenset(list(counts)[: MAX_LEVELS + 1])
        return cls(levels, numbers, counts.total() - numbers, cells.holds_dates(frame.columns[position]))

    def __add__(self, other: "Survey") -> "Survey":
        levels = frozenset(list(self.levels | other.levels)[: MAX_LEVELS + 1])
        return Survey(levels, self.numbers + other.numbers, self.texts + other.texts, self.dates or other.dates)


class Dropped(NamedTuple):
    """The rows that were left out, of the ``read`` that there were.

    For a missing cell: how many, the columns at fault, and the first few. As ``outliers``: each position and name.
    """

    rows: int = 0
    columns: frozenset[str] = frozenset()
    examples: tuple[str, ...] = ()
    read: int = 0
    outliers: tuple[tuple[int, str], ...] = ()

    def merged(self, other: "Dropped") -> "Dropped":
        return Dropped(
            self.rows + other.rows,
            self.columns | other.columns,
            (self.examples + other.examples)[:3],
            self.read + other.read,
            (*self.outliers, *((self.read + position, name) for position, name in other.outliers)),
        )


@dataclass(frozen=True)
class Layout:
    """How to turn a frame into a block.

    Attributes
    ----------
    positions
        The place in the frame of each input that is read, by index.
    unread
        Why the others are not, where the user should be told.
    drop
        Whether a row with a missing cell is dropped, and not refused.
    ordered
        Whether blocks say where their rows stand.
    outliers
        The hashes of the rows to set aside.
    """

    notation: Notation
    roles: Roles
    positions: dict[int, int]
    unread: dict[int, str] = field(default_factory=dict)
    drop: bool = False
    ordered: bool = False
    outliers: tuple[int, ...] = ()

    def encode(self, frame: Frame) -> tuple[Block, Dropped]:
        way_out = None if self.drop else 'Fill it in, or pass missing="drop" to leave such rows out.'
        counts = None if self.roles.counts is None else _read(frame, self.roles.counts)
        gaps, inputs = {}, np.zeros((len(self.notation.columns), len(frame)))
        for index in self.positions:
            name, inputs[index] = self.notation.columns[index].name, self._input(frame, index)
            gaps[name] = cells.check_finite(frame, name, inputs[index], way_out)
        target, sigma = self.target(frame), None
        if self.roles.sigma is not None:
            sigma = _read(frame, self.roles.sigma)
            _refuse(frame, sigma <= 0, sigma, "sigma must be above 0")
        if counts is not None:
            _refuse(frame, counts < 0, counts, "sample_weight must not be negative")
        for place, values in zip(self.roles, (target, counts, sigma), strict=True):
            if place is not None and values is not None:
                gaps[frame.names[place]] = cells.check_finite(frame, frame.names[place], values, way_out)
        missing = {name: gap for name, gap in gaps.items() if gap is not None}
        lost = np.any([np.zeros(len(frame), bool), *missing.values()], axis=0)
        examples = tuple(map(frame.row, np.flatnonzero(lost)[:3].tolist()))
        idle = lost if counts is None else lost | (counts == 0)
        for index, position in self.positions.items():
            if (column := self.notation.columns[index]).levels is not None:  # a row that is left out may have any level
                cells.check_seen(frame, position, column, (inputs[index] == cells.UNSEEN) & ~idle)
        block = Block(inputs, target, counts, sigma, places=self._places(frame))
        wild = self._wild(block) & ~idle
        outliers = tuple((row, frame.row(row)) for row in np.flatnonzero(wild).tolist())
        dropped = Dropped(int(lost.sum()), frozenset(missing), examples, len(frame), outliers)
        return block[~(idle | wild)] if outliers or idle.any() else block, dropped

    def blocks(self, frame: Frame) -> Iterator[Block]:
        """Yield the rows that `encode` has passed before, without checking them or copying all of them at once."""
        inputs = {index: self._input(frame, index) for index in self.positions}
        target = self.target(frame)
        others = [None if place is None else _read(frame, place) for place in self.roles[1:]]
        others += [None, self._places(frame)]
        for start in range(0, len(frame), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            stacked = np.empty((len(self.notation.columns), len(target[rows])))
            for index, row in enumerate(stacked):
                row[:] = inputs[index][rows] if index in inputs else 0
            block = Block(stacked, target[rows], *(None if values is None else values[rows] for values in others))
            if self.drop or self.outliers or block.counts is not None:
                used = (block.weights > 0) & ~self._wild(block)
                if self.drop:  # checked cells are too small to overflow, so only a missing one makes a sum NaN
                    used &= ~np.isnan(stacked.sum(axis=0) + block.target + (0 if block.sigma is None else block.sigma))
                block = block if used.all() else block[used]
            if len(block):
                yield block

    def target(self, frame: Frame) -> Floats:
        """Read the target. Its classes, if it has any, may also come as 0 and 1."""
        position = self.roles.target
        classes = None if frame.columns[position].dtype.kind in "biuf" else self.notation.classes
        return np.ascontiguousarray(cells.encode(frame, position, Column(frame.names[position], classes)))

    def _places(self, frame: Frame) -> Array | None:
        return frame.start + np.arange(len(frame)) if self.ordered else None

    def _wild(self, block: Block) -> Array:
        if not self.outliers:
            return np.zeros(len(block), bool)
        return np.isin(block.hashes(), np.array(self.outliers, np.uint64))

    def _input(self, frame: Frame, index: int) -> Floats:
        return cells.encode(frame, self.positions[index], self.notation.columns[index], lenient=True)


def doubtful(frame: Frame, roles: Roles, categorical: Collection[str]) -> list[int]:
    """Return the positions of the inputs whose type does not settle that they are numbers."""
    return [
        position
        for position in roles.inputs(frame)
        if frame.columns[position].dtype.kind not in "iufcmM" or frame.names[position] in categorical
    ]


def survey(frame: Frame, positions: list[int]) -> list[Survey]:
    return [Survey.of(frame, position) for position in positions]


def lay_out(frame: Frame, roles: Roles, surveys: dict[int, Survey], categorical: Collection[str], drop: bool) -> Layout:
    """Decide what each input is, from its type and the survey of its cells."""
    columns, unread = [], {}
    for index, position in enumerate(roles.inputs(frame)):
        name, found = frame.names[position], surveys.get(position)
        levels = None
        if (found.dates and name not in categorical) if found else cells.holds_dates(frame.columns[position]):
            unread[index] = "holds dates or durations: turn them into numbers to use it"
        elif found and (name in categorical or found.texts >= max(found.numbers, 1)):
            distinct, filled = len(found.levels), found.numbers + found.texts
            unique = name not in categorical and (distinct == filled > 2 or distinct > max(10, filled / 2))
            if unique or distinct > MAX_LEVELS:
                unread[index] = "holds identifiers, not categories" if unique else f"has over {MAX_LEVELS} categories"
            else:
                levels = _ordered(found.levels)
        columns.append(Column(name, levels))
    positions = {index: position for index, position in enumerate(roles.inputs(frame)) if index not in unread}
    return Layout(Notation(tuple(columns), frame.names[roles.target]), roles, positions, unread, drop)


def classes_in(name: str, found: Survey) -> tuple[Level, ...] | None:
    """Return a target's two labels, in the order of the alphabet, or None if it is meant to hold numbers."""
    labels = sorted(found.levels, key=lambda level: (str(level).casefold(), str(level)))
    if found.numbers or found.dates or (len(labels) < 2 and not any(isinstance(label, str) for label in labels)):
        return None
    if len(labels) != 2:
        advice = "Add rows that have another" if len(labels) < 2 else "Merge them into two, or use CiperClassifier"
        raise InputError(f"Column {name!r} should hold numbers or two labels, but has {listing(labels, 6)}. {advice}.")
    return tuple(labels)


def _ordered(levels: frozenset[Level]) -> tuple[Level, ...]:
    """Sort a category's levels, numbers first. One that is there both as 4 and as "4" is kept as text."""
    texts = sorted(level for level in levels if isinstance(level, str))
    return *sorted(level for level in levels if cells.spelling(level) not in texts), *texts


def is_key(name: str, values: Floats) -> bool:
    """Whether a column of numbers only tells rows apart. The name has to say so: 1, 2, 3 may be a time."""
    return bool(_NAMES_A_KEY.fullmatch(name)) and not (values % 1).any() and len(set(values)) == len(values) > 2


def new_inputs(table: object, like: Like) -> Floats:
    """Read rows to predict for. Only the columns that are used are read."""
    frame, columns = as_frame(table), like.notation.columns
    positions = like.positions(frame, list(range(len(frame.names))))
    inputs = np.zeros((len(columns), len(frame)))
    for index, position in positions.items():
        inputs[index] = cells.encode(frame, position, columns[index])
        cells.check_finite(frame, columns[index].name, inputs[index], "Fill it in, or leave the row out.")
    return inputs


def _read(frame: Frame, position: int) -> Floats:
    return np.ascontiguousarray(cells.encode(frame, position, Column(frame.names[position])))


def _refuse(frame: Frame, wrong: Array, values: Floats, rule: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(f"{rule}, but is {values[row]:g} in {frame.row(row)}.")
