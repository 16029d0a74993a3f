"""The entrance for data: a user's table goes in, and a `Table` of checked rows comes out.

The steps are the same in memory and on Dask. The target, the weights and the error bars become columns. The inputs
that are not plainly numbers are surveyed, which gives a `Layout`. One pass then checks every cell and gives a
`Profile`, with the ranges and the sample. Last, the inputs that cannot help are set aside.
"""

import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np

from symciper.algebra.labels import BLANK
from symciper.algebra.notation import Column, Notation
from symciper.arrays import Floats
from symciper.data import dates, remarks
from symciper.data.block import Block, MemorySource, Source, never_cancel
from symciper.data.cells import MIN_MAGNITUDE
from symciper.data.frame import Frame, as_frame, is_dask
from symciper.data.layout import KnownColumns, Layout, Roles, build_layout, find_inputs_to_survey
from symciper.data.limits import LimitCounts, split_limits
from symciper.data.partitions import Partitions
from symciper.data.profile import Profile, profile_block
from symciper.data.survey import (
    Survey,
    describe_case_variants,
    describe_number_format,
    find_target_classes,
    merge_surveys,
    survey_columns,
)
from symciper.data.useless_inputs import find_useless_inputs
from symciper.errors import InputError, format_items, suggest_name
from symciper.notes import Note, Topic

T = TypeVar("T")

# Takes a table's notation, and returns the indices of the inputs that a formula uses.
UsedInputs = Callable[[Notation], Collection[int]]

ROLE_NAMES = ("the target", "sample_weight", "sigma")  # in the order of the fields of `Roles`
_DOUBLE_PRECISION = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Table:
    """Checked rows, and what is known about them.

    Attributes
    ----------
    notation
        The names of the columns, and what each holds.
    source
        All the rows.
    sample
        Distinct rows, in an order that only their values decide.
    in_memory
        Whether the sample is the whole table.
    rows, weight
        The number of rows that are used, and the sum of their counts.
    low, high
        The range of each input and, last, of the target.
    unused
        The indices of the inputs that were set aside, each with the note that says why.
    unread
        The unused inputs whose cells were not even read.
    rounding
        The relative precision of the numbers as they were given.
    remarks
        What else the user should know about how the table was read.
    total_squares
        The target's sum of squares about its mean on all rows, weighted by counts and error bars, if it is known.
    first_rows
        The first rows, in the table's own order.
    origin
        The unchecked table and its layout, from which the rows can be read again.
    outliers, outlier_rows
        The index and the name of each row that was set aside, and the values of those rows.
    filled
        How many cells were filled in each input that had gaps.
    stand_in_points
        For rows that are windows of a time series: single points that resemble them.
    noise_loss
        For such rows: a loss that is known to be no more than noise.
    limits
        How many values of the target are censored.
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
    rounding: float = _DOUBLE_PRECISION
    remarks: tuple[Note, ...] = ()
    total_squares: float = np.nan
    first_rows: Block | None = None
    origin: "tuple[RawTable, Layout] | None" = None
    outliers: tuple[tuple[int, str], ...] = ()
    outlier_rows: Block | None = None
    filled: Mapping[int, int] = field(default_factory=dict)
    stand_in_points: Block | None = None
    noise_loss: float = 0.0
    limits: LimitCounts = LimitCounts()

    @classmethod
    def from_block(cls, notation: Notation, block: Block) -> "Table":
        """Return a table of rows that were computed, and so need no checks. Each row counts once."""
        cells = np.vstack([block.inputs, block.target])
        return cls(
            notation=notation,
            source=MemorySource(block),
            sample=block,
            in_memory=True,
            rows=len(block),
            weight=float(len(block)),
            low=cells.min(axis=1),
            high=cells.max(axis=1),
        )

    @property
    def is_censored(self) -> bool:
        """Whether some values of the target are only limits."""
        return self.limits.rows > 0

    @property
    def measured_weight(self) -> float:
        """The sum of the counts of the rows that are not censored."""
        return self.weight - self.limits.weight

    @property
    def points(self) -> Block:
        """Rows that are each a single point, from which terms can be proposed."""
        return self.sample if self.stand_in_points is None else self.stand_in_points

    def collect_notes(self, used: Collection[int] = ()) -> tuple[Note, ...]:
        """Return what the user should know about an equation that uses some inputs, even ones that were set aside."""
        columns = self.notation.columns
        used_columns = [columns[index] for index in used]
        texts = [f"{column.name!r} is counted in {column.epoch}." for column in used_columns if column.epoch]
        texts += [
            f"Empty cells of {column.name!r} are a level, {BLANK!r}." for column in used_columns if column.is_flag
        ]
        texts += remarks.describe_filled_cells(columns, self.filled, used)

        notes = list(self.remarks)
        notes += [Note(Topic.TABLE, text) for text in texts]
        notes += [note for index, note in self.unused.items() if index not in used]
        notes += [Note(Topic.TABLE, text) for text in remarks.describe_outliers(self.outliers)]
        return tuple(notes)

    def with_rows(self, block: Block) -> "Table":
        """Return a table of some of the sample's rows, with the same columns."""
        weight = float(block.weights.sum())
        table = replace(self, source=MemorySource(block), sample=block, in_memory=True, rows=len(block), weight=weight)
        return replace(table, limits=LimitCounts.from_block(block))

    def without_columns(self, indices: Iterable[int], reason: str) -> "Table":
        """Return the table with some more inputs set aside."""
        names = {index: self.notation.columns[index].name for index in indices}
        notes = {index: Note(Topic.TABLE, f"Column {name!r} {reason}.") for index, name in names.items()}
        return replace(self, unused={**notes, **self.unused})

    def without_rows(self, rows: Block) -> "Table":
        """Read the table again, and set aside as outliers the rows that are equal to some given ones."""
        return replace(self._read_again(outlier_hashes=tuple(rows.compute_hashes().tolist())), outlier_rows=rows)

    def with_row_order(self) -> "Table":
        """Read the table again, and keep the index of each row."""
        return self._read_again(ordered=True)

    def _read_again(self, **layout_changes: Any) -> "Table":
        assert self.origin is not None
        raw, layout = self.origin
        source, profile = raw.read(replace(layout, **layout_changes))
        fresh = _build_table(self.notation, source, profile)
        return replace(
            fresh,
            unused=self.unused,
            unread=self.unread,
            rounding=self.rounding,
            remarks=self.remarks,
            origin=self.origin,
            stand_in_points=self.stand_in_points,
            noise_loss=self.noise_loss,
        )


@runtime_checkable
class RawTable(Protocol):
    """A user's table before it is checked, either in memory or in partitions."""

    @property
    def head(self) -> Frame:
        """A frame with the table's names and types. It need not have any rows."""

    def select(self, names: Sequence[str]) -> "RawTable":
        """Return the table with only some of its columns."""

    def add_column(self, name: str, values: Any, role: str) -> "RawTable":
        """Return the table with one more column."""

    def reduce(self, work: Callable[[Frame], T], merge: Callable[[T, T], T]) -> T:
        """Apply ``work`` to each partition, and merge the results."""

    def read(self, layout: Layout) -> tuple[Source, Profile]:
        """Check every cell, and return the rows and their profile."""


@dataclass(frozen=True)
class InMemoryTable:
    """A `RawTable` that is a single frame."""

    head: Frame

    def select(self, names: Sequence[str]) -> "InMemoryTable":
        return InMemoryTable(self.head.select(names))

    def add_column(self, name: str, values: Any, role: str) -> "InMemoryTable":
        return InMemoryTable(self.head.add_column(name, values, role))

    def reduce(self, work: Callable[[Frame], T], merge: Callable[[T, T], T]) -> T:
        return work(self.head)

    def read(self, layout: Layout) -> tuple[Source, Profile]:
        block, report = layout.encode(self.head)
        return MemorySource(block), profile_block(block, report, layout)


def prepare_table(
    X: Any,
    y: Any,
    *,
    names: Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    find_used: UsedInputs | None = None,
    sample_weight: Any = None,
    sigma: Any = None,
    categorical: Collection[str] = (),
    groups: Collection[str] = (),
    missing: str = "raise",
    like: KnownColumns | None = None,
    labels: bool = False,
    ordered: bool = False,
    check: Callable[[], None] = never_cancel,
) -> Table:
    """Check a user's table, and return its rows.

    Parameters
    ----------
    X
        An array, a dict of columns, a DataFrame, a Dask collection or a `RawTable`.
    y, sample_weight, sigma
        The target, the counts and the error bars. Each is a column's name or its values. ``sigma`` may also be a
        dict of those, for the target and for some inputs.
    names
        Names that replace those of the columns of ``X``.
    inputs
        The only columns to take as inputs, beside the ``groups``.
    find_used
        If it is given, an input that has gaps and is not used is set aside.
    categorical, groups
        The inputs that the user declared as categories, with ``categorical=`` and with ``by=``.
    missing
        What to do about a missing cell: "raise", "drop" or "fill".
    like
        The columns of an earlier table. If they are given, the inputs are read as they were then.
    labels
        Whether the target may hold two labels in place of numbers.
    ordered
        Whether the order of the rows matters.
    check
        Called often while partitions are read. It raises an exception to abandon the reading.
    """
    error_bars = sigma.values() if isinstance(sigma, Mapping) else [sigma]
    if is_dask(X):
        X = Partitions.from_dask(X, names, is_alone=not any(map(is_dask, (y, sample_weight, *error_bars))))
    if isinstance(X, Partitions):
        X = replace(X, check=check)
    raw: RawTable = X if isinstance(X, RawTable) else InMemoryTable(as_frame(X, names))
    if inputs is not None:
        others = list(zip(ROLE_NAMES, (y, sample_weight), strict=False))
        others += [("sigma", given) for given in error_bars]
        others += [("by", name) for name in groups]
        raw = raw.select(raw.head.choose_columns(inputs, others))
    if like and isinstance(y, str):
        y = like.find_names(raw.head.names).get(y, y)
    raw, roles = assign_roles(raw, y, sample_weight, sigma)
    if like:
        return _read_like_earlier_table(raw, roles, like, missing, ordered)

    def infer_layout(also_survey: Collection[int] = ()) -> Layout:
        layout = _infer_inputs(raw, roles, categorical, groups, missing, also_survey)
        return replace(_infer_target(raw, layout, labels), ordered=ordered)

    layout, source, profile = _read_around_gaps(raw, infer_layout(), find_used, groups)
    # Columns of numbers get no survey, which would cost a pass, unless their sample looks like 20240109.
    possible_dates = _find_possible_dates(layout, profile)
    if possible_dates:
        layout, source, profile = _read_around_gaps(raw, infer_layout(also_survey=possible_dates), find_used, groups)
    _check_profile(layout, profile)

    pruned_layout = _remove_absent_levels(layout, profile)
    if pruned_layout != layout:
        layout = pruned_layout
        source, profile = raw.read(layout)
    unused_reasons = layout.unread | find_useless_inputs(layout, source, profile)
    table = _build_table(replace(layout.notation, named=raw.head.named), source, profile)
    return _annotate_table(table, raw, layout, profile, unused_reasons)


def _read_around_gaps(
    raw: RawTable, layout: Layout, find_used: UsedInputs | None, groups: Collection[str]
) -> tuple[Layout, Source, Profile]:
    """Read a table without the unused inputs that have gaps, so that those are no error and cost no rows.

    The other unused inputs are read, because the bits of a formula compare with those of a search only on the same
    columns. A table without gaps takes one pass.
    """
    if find_used is None:
        return layout, *raw.read(layout)
    source, profile = raw.read(replace(layout, drop_missing=True))
    if not profile.report.dropped_rows:
        return layout, source, profile

    used = find_used(layout.notation)
    columns = list(layout.notation.columns)
    positions = dict(layout.positions)
    unread = dict(layout.unread)
    for index in layout.positions:
        name = columns[index].name
        if name in profile.report.dropped_columns and index not in used and name not in groups:
            columns[index] = Column(name)
            del positions[index]
            unread[index] = "has gaps, and the formula does not use it"
    if layout.drop_missing and unread == layout.unread:
        return layout, source, profile
    notation = replace(layout.notation, columns=tuple(columns))
    layout = replace(layout, notation=notation, positions=positions, unread=unread)
    return layout, *raw.read(layout)


def assign_roles(raw: RawTable, y: Any, sample_weight: Any, sigma: Any) -> tuple[RawTable, Roles]:
    """Find the target, the counts and the error bars, and add a column for each that is given as values."""
    if y is None:
        raise InputError("Say what to explain: pass the target's values, or the name of its column.")
    if isinstance(sigma, Mapping):
        return _assign_error_bars_by_name(raw, y, sample_weight, {str(name): bars for name, bars in sigma.items()})
    positions: list[int | None] = []
    for role, given in zip(ROLE_NAMES, (y, sample_weight, sigma), strict=True):
        if given is None:
            positions.append(None)
        elif isinstance(given, str):
            position = raw.head.find_column(given, role)
            if position in positions:
                raise InputError(
                    f"Column {given!r} cannot be both {ROLE_NAMES[positions.index(position)]} and {role}. Give each "
                    'its own column or, for errors in proportion to the target, pass noise="relative".'
                )
            positions.append(position)
        else:
            preferred_names = [_get_target_name(y), "target"] if given is y else [role]
            positions.append(len(raw.head.names))
            raw = raw.add_column(_choose_free_name(preferred_names, raw.head.names), given, role)
    target_position, counts_position, sigma_position = positions
    assert target_position is not None
    return raw, Roles(target_position, counts_position, sigma_position)


def _assign_error_bars_by_name(
    raw: RawTable, y: Any, sample_weight: Any, sigma: dict[str, Any]
) -> tuple[RawTable, Roles]:
    """Assign the roles, where the error bars of the target and of some inputs are given under those columns' names."""
    raw, roles = assign_roles(raw, y, sample_weight, None)
    target = raw.head.names[roles.target]
    for name in sigma:
        raw.head.find_column(name, "sigma")
    if sigma.get(target) is None:
        raise InputError(f"sigma has no error bars for the target, {target!r}. Add them: the fit needs their size too.")
    counts = None if roles.counts is None else raw.head.names[roles.counts]
    raw, roles = assign_roles(raw, target, counts, sigma.pop(target))

    input_sigmas = []
    for name, bars in sigma.items():
        if not isinstance(bars, str):
            bars_name = _choose_free_name([f"sigma of {name}"], raw.head.names)
            raw = raw.add_column(bars_name, bars, "sigma")
            bars = bars_name
        if bars in (target, counts):
            raise InputError(f"Column {bars!r} cannot also be the error bars of {name!r}. Give those their own column.")
        input_sigmas.append((raw.head.names.index(name), raw.head.find_column(bars, "sigma")))

    roles = roles._replace(input_sigmas=tuple(input_sigmas))
    inputs = roles.list_inputs(raw.head)
    for position, _ in input_sigmas:
        if position not in inputs:
            raise InputError(f"sigma has an entry for {raw.head.names[position]!r}, which is no input. Leave it out.")
    return raw, roles


def _get_target_name(y: Any) -> str:
    """Return the name that the target's values carry, as a Series does, or else "y"."""
    if is_dask(y) and hasattr(y, "chunks"):  # the name of a Dask array is only its key in the graph
        return "y"
    name = getattr(y, "name", None)
    return name if isinstance(name, str) else "y"


def _choose_free_name(preferred_names: Sequence[str], taken: Collection[str]) -> str:
    """Return the first preferred name that is free, or else the last one with enough underscores after it."""
    for name in preferred_names:
        if name not in taken:
            return name
    name = preferred_names[-1]
    while name in taken:
        name += "_"
    return name


def _read_like_earlier_table(raw: RawTable, roles: Roles, like: KnownColumns, missing: str, ordered: bool) -> Table:
    """Read a table whose inputs are known, so that none is surveyed or set aside."""
    positions = like.find_positions(raw.head, roles.list_inputs(raw.head))
    like.check_numbers_for_dates(raw.head, positions)
    layout = Layout(like.notation, roles, positions, drop_missing=missing != "raise", ordered=ordered)
    layout = _infer_target(raw, layout, allow_labels=False)
    source, profile = raw.read(layout)
    _check_profile(layout, profile)
    table = _build_table(layout.notation, source, profile)
    return _annotate_table(table, raw, layout, profile, unused_reasons={})


def _build_table(notation: Notation, source: Source, profile: Profile) -> Table:
    """Return a table with just those fields that depend on which rows are used."""
    return Table(
        notation=notation,
        source=MemorySource(profile.sample) if profile.is_complete else source,
        sample=profile.sample,
        in_memory=profile.is_complete,
        rows=profile.rows,
        weight=profile.weight,
        low=profile.low,
        high=profile.high,
        total_squares=profile.moments.squares,
        first_rows=profile.first_rows,
        outliers=profile.report.outliers,
        filled=profile.report.filled,
        limits=profile.limits,
    )


def _annotate_table(
    table: Table, raw: RawTable, layout: Layout, profile: Profile, unused_reasons: Mapping[int, str]
) -> Table:
    """Add to a table how it was read: its notes, its unused inputs, its precision and its origin."""
    unused = {}
    for index, reason in sorted(unused_reasons.items()):
        name = layout.notation.columns[index].name
        unused[index] = Note(Topic.TABLE, f"Column {name!r} was set aside: it {reason}.")

    texts = [*raw.head.notes, *layout.notes]
    texts += remarks.describe_dropped_rows(profile.report)
    texts += remarks.describe_classes(layout.notation)
    texts += remarks.describe_limits(profile, layout.notation)
    texts += remarks.describe_input_errors(profile, layout.notation)
    notes = [Note(Topic.TABLE, text) for text in texts]
    notes += [Note(Topic.REPEATS, text) for text in remarks.describe_copied_rows(profile, layout)]
    return replace(
        table,
        unused=unused,
        unread=frozenset(layout.unread),
        rounding=_estimate_rounding(raw.head, layout, unused, profile),
        remarks=tuple(notes),
        origin=(raw, layout),
    )


def _infer_inputs(
    raw: RawTable,
    roles: Roles,
    categorical: Collection[str],
    groups: Collection[str],
    missing: str,
    also_survey: Collection[int],
) -> Layout:
    """Survey the inputs that need it, and those at the positions ``also_survey``, and decide what each holds."""
    head = raw.head
    input_names = [head.names[position] for position in roles.list_inputs(head)]
    for option, names in (("categorical", categorical), ("by", groups)):
        for name in names:
            if name not in input_names:
                raise InputError(f"{option} names {name!r}, which is no input. {suggest_name(name, input_names)}")

    declared = head.categorical.union(categorical)
    all_categories = declared.union(groups)
    positions = sorted({*find_inputs_to_survey(head, roles, all_categories, missing == "fill"), *also_survey})
    surveys = {}
    if positions:
        work = functools.partial(survey_columns, positions=positions, categorical=declared, groups=groups)
        surveys = dict(zip(positions, raw.reduce(work, merge_surveys), strict=True))
    return build_layout(head, roles, surveys, declared, missing, groups)


def _infer_target(raw: RawTable, layout: Layout, allow_labels: bool) -> Layout:
    """Decide what a target of text holds: numbers with a unit or, if that is allowed, two labels."""
    notation = layout.notation
    position = layout.roles.target
    if raw.head.columns[position].dtype.kind in "iufcmM" or notation.classes or notation.target_format:
        return layout
    as_written, without_signs = raw.reduce(functools.partial(_survey_target, position), merge_surveys)
    # Two labels such as "<=50K" and ">50K" are classes, and no limits.
    has_two_labels = len(as_written.case_variants) == 2 and not as_written.number_count
    survey = as_written if allow_labels and has_two_labels else without_signs
    classes = find_target_classes(notation.target, survey) if allow_labels else None
    notes = list(layout.notes)
    notes += describe_case_variants(notation.target, survey, classes)
    notes += describe_number_format(notation.target, survey.number_format)
    notation = replace(notation, classes=classes, target_format=survey.number_format)
    return replace(layout, notation=notation, notes=tuple(notes))


def _survey_target(position: int, frame: Frame) -> list[Survey]:
    """Survey the target as it is written, and again without the signs of its limits."""
    as_written = Survey.from_column(frame, position, is_categorical=False)
    values, sides = split_limits(frame.columns[position])
    if sides is None:
        return [as_written, as_written]
    return [as_written, Survey.from_column(Frame((frame.names[position],), (values,)), 0, is_categorical=False)]


def _find_possible_dates(layout: Layout, profile: Profile) -> list[int]:
    """Return the positions of the inputs that were read as numbers, and may be dates of eight digits."""
    return [
        position
        for index, position in layout.positions.items()
        if not layout.notation.columns[index].epoch and dates.may_be_dates(profile.sample.inputs[index])
    ]


def _check_profile(layout: Layout, profile: Profile) -> None:
    """Refuse a table that has no rows, too little weight, or a column whose squares would underflow."""
    if not profile.rows and profile.report.dropped_rows:
        columns = format_items(sorted(profile.report.dropped_columns))
        raise InputError(f"No rows are left: each has a missing cell, in {columns}.")
    if not profile.rows:
        raise InputError("The table is empty: it has no rows, or sample_weight is zero in all of them.")
    if profile.weight < min(profile.rows, 2):
        raise InputError(
            f"sample_weight counts rows, and these add up to only {profile.weight:.3g}. "
            "Scale them to add up to the number of rows, or pass error bars as sigma."
        )
    names = [column.name for column in layout.notation.columns] + [layout.notation.target]
    for name, magnitude in zip(names, np.maximum(-profile.low, profile.high), strict=True):
        if 0 < magnitude < MIN_MAGNITUDE:
            raise InputError(
                f"Column {name!r} has no value above {MIN_MAGNITUDE:g} in size. Give it in a smaller unit."
            )


def _estimate_rounding(head: Frame, layout: Layout, unused: Collection[int], profile: Profile) -> float:
    """Return the relative precision of the target. A coarse input blurs only the part of the target that varies."""

    def get_epsilon(position: int) -> float:
        dtype = head.columns[position].dtype
        return float(np.finfo(dtype).eps) if dtype.kind == "f" else 0.0

    low, high = profile.low[-1], profile.high[-1]
    magnitude = max(-low, high) or 1
    varying_share = min((high - low) / magnitude, 1)
    precisions = [_DOUBLE_PRECISION, get_epsilon(layout.roles.target)]
    for index, position in layout.positions.items():
        if index not in unused:
            precisions.append(get_epsilon(position) * varying_share)
    return float(max(precisions))


def _remove_absent_levels(layout: Layout, profile: Profile) -> Layout:
    """Forget the levels that occur only in rows which were left out, because the model will not have seen them."""
    columns = []
    for index, column in enumerate(layout.notation.columns):
        if column.levels:
            present = profile.levels[index]
            levels = [level for code, level in enumerate(column.levels) if code in present or level == column.fill]
            column = replace(column, levels=tuple(levels))
        columns.append(column)
    return replace(layout, notation=replace(layout.notation, columns=tuple(columns)))
