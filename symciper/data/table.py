"""The edge of the package: a user's table goes in, and checked rows come out."""

import functools
import itertools
import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from symciper.algebra.labels import BLANK
from symciper.algebra.notation import Column, Notation
from symciper.arrays import Array, Floats
from symciper.data import dates
from symciper.data.block import Block, Memory, Source, carry_on
from symciper.data.cells import SMALLEST
from symciper.data.frame import Frame, as_frame, is_dask
from symciper.data.layout import Dropped, Layout, Like, Roles, doubtful, lay_out
from symciper.data.names import names_a_key, names_a_row_count
from symciper.data.partitions import Partitions
from symciper.data.profile import Profile, profile_block
from symciper.data.survey import case_notes, classes_in, format_notes, survey
from symciper.errors import InputError, listing, suggestion
from symciper.notes import Note, Topic

T = TypeVar("T")

NAMED_OUTLIERS = 10

_ROLES = ("the target", "sample_weight", "sigma")


@dataclass(frozen=True)
class Table:
    """Checked rows, and what is known about them.

    Attributes
    ----------
    source
        All the rows.
    sample
        Distinct rows in an order that only their values decide. If ``complete``, they are the whole table.
    rows, weight
        The number of rows used, and what they count for.
    low, high
        The range of each input and, last, of the target.
    unused
        The inputs that were set aside, each with the note that says why.
    unread
        Those of them whose cells were not even read.
    rounding
        The relative precision of the numbers as they came.
    remarks
        What else the user should know about how the table was read.
    scatter
        The target's sum of squares about its mean on all rows, weighted by counts and error bars, if it is known.
    first
        The first rows, in the table's own order.
    origin
        What it was read from, and how.
    outliers, aside
        The position and the name of each row that was set aside, and their values.
    filled
        How many cells were filled in each input that had gaps.
    stand_in, noise_loss
        For windows: single points like them, and a misfit that is known to be no more than noise.
    """

    notation: Notation
    source: Source
    sample: Block
    in_memory: bool
    rows: int
    weight: float
    low: Floats
    high: Floats
    unused: Mapping[int, Note] = field(default_factory=dict)
    unread: frozenset[int] = frozenset()
    rounding: float = float(np.finfo(float).eps)
    remarks: tuple[Note, ...] = ()
    scatter: float = np.nan
    first: Block | None = None
    origin: "tuple[Parts, Layout] | None" = None
    outliers: tuple[tuple[int, str], ...] = ()
    aside: Block | None = None
    filled: Mapping[int, int] = field(default_factory=dict)
    stand_in: Block | None = None
    noise_loss: float = 0.0

    @property
    def points(self) -> Block:
        """Rows that are each one point, to propose from."""
        return self.sample if self.stand_in is None else self.stand_in

    def notes(self, used: Collection[int] = ()) -> tuple[Note, ...]:
        """Return what the user should know if an equation uses some columns, even ones that were set aside."""
        idle = (note for index, note in self.unused.items() if index not in used)
        columns = self.notation.columns
        dated = (f"{columns[i].name!r} is counted in {columns[i].epoch}." for i in used if columns[i].epoch)
        flags = (f"Empty cells of {columns[i].name!r} are a level, {BLANK!r}." for i in used if columns[i].is_flag)
        read = (Note(Topic.TABLE, text) for text in (*dated, *flags, *_filled_note(columns, self.filled, used)))
        return *self.remarks, *read, *idle, *(Note(Topic.TABLE, text) for text in _outliers_note(self.outliers))

    def of(self, block: Block) -> "Table":
        """Return a table of some of the sample's rows, read in the same way."""
        weight = float(block.weights.sum())
        return replace(self, source=Memory(block), sample=block, in_memory=True, rows=len(block), weight=weight)

    def without(self, rows: Block) -> "Table":
        """Read the table again, and set aside the rows that are equal to some given ones."""
        assert self.origin is not None
        parts, layout = self.origin
        source, profile = parts.read(replace(layout, outliers=tuple(rows.hashes().tolist())))
        return replace(self, aside=rows, **_profiled(source, profile))


class Parts(Protocol):
    """A user's table, whole or in partitions, before it is checked."""

    @property
    def head(self) -> Frame:
        """A frame with the table's names and types. It need not have any rows."""

    def joined(self, name: str, values: Any, role: str) -> "Parts":
        """Return the table with one more column."""

    def reduce(self, work: Callable[[Frame], T], merge: Callable[[T, T], T]) -> T:
        """Apply ``work`` to each part, and merge the results."""

    def read(self, layout: Layout) -> tuple[Source, Profile]:
        """Check every cell, and return the rows and their profile."""


@dataclass(frozen=True)
class Whole:
    """A table in memory."""

    head: Frame

    def joined(self, name: str, values: Any, role: str) -> "Whole":
        return Whole(self.head.joined(name, values, role))

    def reduce(self, work: Callable[[Frame], T], merge: Callable[[T, T], T]) -> T:
        return work(self.head)

    def read(self, layout: Layout) -> tuple[Source, Profile]:
        block, dropped = layout.encode(self.head)
        return Memory(block), profile_block(block, dropped, layout)


def prepare(
    X: Any,
    y: Any,
    *,
    names: Sequence[str] | None = None,
    sample_weight: Any = None,
    sigma: Any = None,
    categorical: Collection[str] = (),
    groups: Collection[str] = (),
    missing: str = "raise",
    like: Like | None = None,
    labels: bool = False,
    ordered: bool = False,
    check: Callable[[], None] = carry_on,
) -> Table:
    """Check a table. The target, the weights and the error bars are each a column's name or its values.

    With ``like``, the inputs are read as those of an earlier table were. ``check`` is called while partitions are read.
    ``labels`` says whether the target may be two labels, and ``ordered`` whether the rows' order matters.
    """
    given = y, sample_weight, sigma
    if is_dask(X):
        X = Partitions.of(X, names, alone=not any(map(is_dask, given)))
    parts: Parts = replace(X, check=check) if isinstance(X, Partitions) else Whole(as_frame(X, names))
    if like and isinstance(y, str):
        y = like.names_in(parts.head.names).get(y, y)
    parts, roles = with_roles(parts, y, sample_weight, sigma)
    head, named = parts.head, {"categorical": categorical, "by": groups}
    if like:
        layout = Layout(like.notation, roles, like.positions(head, roles.inputs(head)), drop=missing != "raise")
        like.check_bare_numbers(head, layout.positions)
    else:
        layout = _surveyed(parts, roles, named, missing)
    layout = replace(_with_target(parts, layout, labels and not like), ordered=ordered)
    source, profile = parts.read(layout)
    # Columns of numbers get no survey, which would cost a pass, unless their sample looks like 20240109.
    suspects = [] if like else _like_dates(layout, profile)
    if suspects:
        layout = _surveyed(parts, roles, named, missing, suspects)
        layout = replace(_with_target(parts, layout, labels), ordered=ordered)
        source, profile = parts.read(layout)
    _check_size(profile)
    _check_magnitudes(layout, profile)
    if not like and (present := _without_absent_levels(layout, profile)) != layout:
        layout = present
        source, profile = parts.read(layout)
    reasons = {} if like else layout.unread | dict(_idle(layout, source, profile))
    inputs = [column.name for column in layout.notation.columns]
    idle = {i: Note(Topic.TABLE, f"Column {inputs[i]!r} was set aside: it {reasons[i]}.") for i in sorted(reasons)}
    remarks = *head.notes, *layout.notes, *_dropped_note(profile.dropped), *_classes_note(layout.notation)
    repeats = (Note(Topic.REPEATS, text) for text in _repeats_note(profile, layout))
    return Table(
        notation=layout.notation if like else replace(layout.notation, named=head.named),
        unused=idle,
        unread=frozenset(layout.unread),
        rounding=_rounding(head, layout, idle, profile),
        remarks=(*(Note(Topic.TABLE, text) for text in remarks), *repeats),
        origin=(parts, layout),
        **_profiled(source, profile),
    )


def _profiled(source: Source, profile: Profile) -> dict[str, Any]:
    """Return the fields of a table that depend on which rows are used."""
    return {
        "sample": profile.sample,
        "rows": profile.rows,
        "weight": profile.weight,
        "low": profile.low,
        "high": profile.high,
        "first": profile.first,
        "in_memory": profile.complete,
        "source": Memory(profile.sample) if profile.complete else source,
        "scatter": profile.moments.scatter,
        "outliers": profile.dropped.outliers,
        "filled": profile.dropped.filled,
    }


def _with_target(parts: Parts, layout: Layout, labels: bool) -> Layout:
    """Find what a target of text holds: numbers with a unit or, if it may, two labels."""
    notation, position = layout.notation, layout.roles.target
    if parts.head.columns[position].dtype.kind in "iufcmM" or notation.classes or notation.target_format:
        return layout
    (found,) = parts.reduce(functools.partial(survey, positions=[position]), _add_each)
    classes = classes_in(notation.target, found) if labels else None
    notation = replace(notation, classes=classes, target_format=found.number_format)
    notes = *case_notes(notation.target, found, classes), *format_notes(notation.target, found.number_format)
    return replace(layout, notation=notation, notes=(*layout.notes, *notes))


def _like_dates(layout: Layout, profile: Profile) -> list[int]:
    """Return the positions of the inputs that were read as numbers, and may be dates of eight digits."""
    return [
        position
        for index, position in layout.positions.items()
        if not layout.notation.columns[index].epoch and dates.may_be_dates(profile.sample.inputs[index])
    ]


def _surveyed(
    parts: Parts, roles: Roles, named: Mapping[str, Collection[str]], missing: str, also: Collection[int] = ()
) -> Layout:
    head = parts.head
    inputs = [head.names[position] for position in roles.inputs(head)]
    for option, name in ((option, name) for option, names in named.items() for name in names if name not in inputs):
        raise InputError(f"{option} names {name!r}, which is no input. {suggestion(name, inputs)}")
    categorical = head.declared.union(named["categorical"])
    labelled = categorical.union(named["by"])
    positions = sorted({*doubtful(head, roles, labelled, missing == "fill"), *also})
    work = functools.partial(survey, positions=positions, labelled=labelled)
    surveys = parts.reduce(work, _add_each) if positions else []
    return lay_out(head, roles, dict(zip(positions, surveys, strict=True)), categorical, missing, named["by"])


def with_roles(parts: Parts, y: Any, sample_weight: Any, sigma: Any) -> tuple[Parts, Roles]:
    """Find the target, the counts and the error bars, and make a column of each that is given as values."""
    if y is None:
        raise InputError("Say what to explain: pass the target's values, or the name of its column.")
    own_name = None if is_dask(y) and hasattr(y, "chunks") else getattr(y, "name", None)  # an array's is its key
    positions: list[int | None] = []
    for role, given in zip(_ROLES, (y, sample_weight, sigma), strict=True):
        if given is None or isinstance(given, str):
            position = None if given is None else parts.head.position(given, role)
            if position is not None and position in positions:
                raise InputError(
                    f"Column {given!r} cannot be both {_ROLES[positions.index(position)]} and {role}. Give each "
                    'its own column or, for errors in proportion to the target, pass noise="relative".'
                )
            positions.append(position)
            continue
        wishes = [own_name if isinstance(own_name, str) else "y", "target"] if given is y else [role]
        spare = (wishes[-1] + "_" * count for count in itertools.count(1))
        name = next(name for name in itertools.chain(wishes, spare) if name not in parts.head.names)
        positions.append(len(parts.head.names))
        parts = parts.joined(name, given, role)
    return parts, Roles(positions[0] or 0, *positions[1:])


def _add_each(left: list[Any], right: list[Any]) -> list[Any]:
    return list(map(operator.add, left, right))


def _check_size(profile: Profile) -> None:
    if not profile.rows and profile.dropped.rows:
        raise InputError(f"No rows are left: each has a missing cell, in {listing(sorted(profile.dropped.columns))}.")
    if not profile.rows:
        raise InputError("The table is empty: it has no rows, or sample_weight is zero in all of them.")
    if profile.weight < min(profile.rows, 2):
        raise InputError(
            f"sample_weight counts rows, and these add up to only {profile.weight:.3g}. "
            "Scale them to add up to the number of rows, or pass error bars as sigma."
        )


def _check_magnitudes(layout: Layout, profile: Profile) -> None:
    names = [*(column.name for column in layout.notation.columns), layout.notation.target]
    for name, size in zip(names, np.maximum(-profile.low, profile.high), strict=True):
        if 0 < size < SMALLEST:
            raise InputError(f"Column {name!r} has no value above {SMALLEST:g} in size. Give it in a smaller unit.")


def _rounding(head: Frame, layout: Layout, idle: Collection[int], profile: Profile) -> float:
    """Return the relative precision of the target. A coarse input blurs only the part of it that varies."""

    def step(position: int) -> float:
        dtype = head.columns[position].dtype
        return float(np.finfo(dtype).eps) if dtype.kind == "f" else 0.0

    low, high = profile.low[-1], profile.high[-1]
    varying = min((high - low) / (max(-low, high) or 1), 1)
    inputs = [step(position) * varying for index, position in layout.positions.items() if index not in idle]
    return float(max([Table.rounding, step(layout.roles.target), *inputs]))


def _without_absent_levels(layout: Layout, profile: Profile) -> Layout:
    """Forget the levels that occur only in rows which were left out: the model will not have seen them."""
    columns = tuple(
        replace(
            column,
            levels=tuple(
                one for at, one in enumerate(column.levels) if at in profile.levels[index] or one == column.fill
            ),
        )
        if column.levels
        else column
        for index, column in enumerate(layout.notation.columns)
    )
    return replace(layout, notation=replace(layout.notation, columns=columns))


def _idle(layout: Layout, source: Source, profile: Profile) -> Iterator[tuple[int, str]]:
    """Yield the inputs that cannot help, each with the reason."""
    columns = layout.notation.columns
    first: dict[tuple[bool, bytes], int] = {}
    alike = []
    for index, values in enumerate(profile.sample.inputs):
        if index in layout.unread:
            continue
        if profile.low[index] == profile.high[index]:
            yield index, "is constant"
        elif names_a_key(columns[index].name) and _tells_rows_apart(columns[index], values):
            yield index, "holds identifiers (rename it, if it is a quantity)"
        elif len(layout.positions) > 1 and _counts_rows(columns[index], values, profile.rows):
            yield index, "counts the rows (rename it, if it is a quantity)"
        elif (twin := first.setdefault((columns[index].levels is None, values.tobytes()), index)) != index:
            alike.append((twin, index))
    if alike:
        same = source.reduce(functools.partial(_equal, pairs=alike), operator.and_, carry_on)
        yield from ((index, f"repeats {columns[twin].name!r}") for twin, index in itertools.compress(alike, same))


def _tells_rows_apart(column: Column, values: Floats) -> bool:
    return column.levels is None and not (values % 1).any() and len(set(values)) == len(values) > 2


def _counts_rows(column: Column, values: Floats, rows: int) -> bool:
    """Whether a column numbers the rows, of which some may be gone. Its name has to say so: 1, 2, 3 may be a time."""
    if column.epoch or column.number_format or not names_a_row_count(column.name):
        return False
    return _tells_rows_apart(column, values) and bool(np.ptp(values) < 4 * rows)


def _equal(block: Block, pairs: list[tuple[int, int]]) -> Array:
    return np.array([np.array_equal(block.inputs[left], block.inputs[right]) for left, right in pairs])


def _dropped_note(dropped: Dropped) -> Iterator[str]:
    if dropped.rows:
        rows = f"{dropped.rows:,} rows were" if dropped.rows > 1 else "1 row was"
        examples = ", ".join(dropped.examples) + (" and others" if dropped.rows > len(dropped.examples) else "")
        yield f"{rows} dropped for a missing cell in {listing(sorted(dropped.columns))}: {examples}."


def _filled_note(columns: Sequence[Column], filled: Mapping[int, int], used: Collection[int]) -> Iterator[str]:
    if filled:
        own = [f"{filled[i]:,} in {columns[i].name!r} with {columns[i].fill!r}" for i in used if i in filled]
        others = sum(count for index, count in filled.items() if index not in used)
        own += [f"{others:,} in columns that the equation does not use"] * bool(others)
        head = "Missing cells were filled with their column's mean or commonest level, as they will be in new rows"
        yield f"{head}: {', '.join(own)}."


def _classes_note(notation: Notation) -> Iterator[str]:
    if notation.classes:
        no, yes = notation.classes
        yield f"The equation gives the probability that {notation.target!r} is {yes!r}, and not {no!r}."


def _outliers_note(outliers: Sequence[tuple[int, str]]) -> Iterator[str]:
    if count := len(outliers):
        names = ", ".join(name for _, name in outliers[:NAMED_OUTLIERS])
        names += f" and {count - NAMED_OUTLIERS:,} more" * (count > NAMED_OUTLIERS)
        head = f"{count:,} rows were set aside as outliers" if count > 1 else "1 row was set aside as an outlier"
        yield f'{head}: {names}. The errors are those of the others. To keep every row, pass noise="absolute".'


def _repeats_note(profile: Profile, layout: Layout) -> Iterator[str]:
    """Notice copies of rows. Measurements that were really repeated would not agree wherever their inputs do."""
    sample = profile.sample
    repeated = layout.roles.counts is None and sample.weights.mean() >= 1.5 and len(sample) >= 10
    if repeated and np.unique(sample.inputs, axis=1).shape[1] >= 0.9 * len(sample):
        yield (
            f"Rows are repeated to the last digit, {sample.weights.mean():.3g} times each. Every copy counts as "
            "evidence, which buys terms and narrows the errors. Unless they are new measurements, drop the copies."
        )
