"""What a column holds, from one look at its cells: numbers, dates, a category, or nothing of use."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from symciper.algebra.labels import Level
from symciper.algebra.notation import Column
from symciper.data import cells, dates
from symciper.data.frame import Frame
from symciper.errors import InputError, listing

MAX_LEVELS = 200
MAX_SPELLINGS = 4 * MAX_LEVELS


@dataclass(frozen=True)
class Survey:
    """What is in a column. Surveys of parts of a column add up.

    Attributes
    ----------
    levels
        The count of each label, for at most a few more than can be used.
    total, low, high
        Of its numbers.
    clocks
        Whether it holds durations, or times of day without a date.
    """

    rows: int = 0
    levels: Counter[Level] = field(default_factory=Counter)
    numbers: int = 0
    texts: int = 0
    total: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    span: dates.Span = dates.Span()
    clocks: bool = False

    @classmethod
    def of(cls, frame: Frame, position: int, labelled: bool) -> "Survey":
        """Look at a column. One that is ``labelled`` is a category whatever its cells are."""
        values, counts, rows = frame.columns[position], Counter[Level](), len(frame)
        if values.dtype.kind in "iuf" and not labelled:
            numbers = values[~np.isnan(values)].astype(float)
        else:
            counts = Counter() if values.dtype.kind == "M" and not labelled else cells.tally(frame, position)
            spelt = {level: cells.number(level) for level in counts if not isinstance(level, bool)}
            known = {level: number for level, number in spelt.items() if number is not None}
            numbers = np.repeat(np.array(list(known.values()), dtype=float), [counts[level] for level in known])
        finite, dated = numbers[np.isfinite(numbers)], not labelled and dates.may_be_dates(values)
        return cls(
            rows,
            _few(counts),
            len(numbers),
            max(counts.total() - len(numbers), 0),
            float(finite.sum()),
            float(finite.min(initial=np.inf)),
            float(finite.max(initial=-np.inf)),
            dates.Span.of(dates.readings(values)) if dated else dates.Span(),
            not (dated or labelled) and cells.holds_dates(values),
        )

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.rows + other.rows,
            _few(self.levels + other.levels),
            self.numbers + other.numbers,
            self.texts + other.texts,
            self.total + other.total,
            min(self.low, other.low),
            max(self.high, other.high),
            self.span.merged(other.span),
            self.clocks or other.clocks,
        )

    def in_one_case(self) -> "Survey":
        """Return it with labels that differ only in letter case as one, in their commonest spelling."""
        levels = Counter[Level]()
        for spellings in self.spellings:
            levels[spellings[0]] = sum(map(self.levels.__getitem__, spellings))
        return replace(self, levels=levels) if len(self.levels) <= MAX_SPELLINGS else self

    @property
    def spellings(self) -> list[list[Level]]:
        """The labels, grouped where only their letter case differs, and the commonest first."""
        groups: dict[Level, list[Level]] = {}
        for level in self.levels:
            groups.setdefault(cells.folded(level), []).append(level)
        return [sorted(group, key=lambda level: (-self.levels[level], str(level))) for group in groups.values()]

    def column(self, name: str, labelled: bool, missing: str) -> Column | str:
        """Return the column that this makes, or why it cannot be used."""
        filled, distinct, fill = self.numbers + self.texts, len(self.levels), missing == "fill"
        if self.span.read.max() > self.span.unread.min():
            if self.span.order is None:
                return dates.AMBIGUOUS
            if strays := self.span.unread.min():
                return f"holds dates, but {strays:,} of its cells are none in the same spelling: correct those"
            # Such a column is often a stamp that only some records have, and no reason to refuse the table.
            if self.span.read.max() < self.rows and missing == "raise":
                return 'holds dates with gaps: to use it, pass missing="fill" or "drop"'
            epoch, middle = self.span.epoch()
            return Column(name, epoch=epoch, fill=middle if fill else None)
        if self.clocks:
            return "holds durations or times without a date: turn them into numbers to use it"
        if not filled and self.rows:
            return "is empty"
        if not labelled and self.texts < max(self.numbers, 1):
            return Column(name, fill=self._mean if fill else None)
        if not labelled and 2 * filled < self.rows:
            return "holds text in few rows, as comments do (name it in `categorical` to use it)"
        if not labelled and (distinct == filled > 2 or distinct > max(10, filled / 2)):
            return "holds identifiers or free text, not categories"
        if distinct > MAX_LEVELS:
            return f"has over {MAX_LEVELS} categories"
        # One that is there both as 4 and as "4" is kept as text.
        texts = sorted(level for level in self.levels if isinstance(level, str))
        levels = *sorted(level for level in self.levels if cells.spelling(level) not in texts), *texts
        return Column(name, levels, fill=max(levels, key=self.levels.__getitem__, default=None) if fill else None)

    @property
    def _mean(self) -> float:
        """The mean, to a thousandth of the range: the order of the rows then leaves no trace in it."""
        if not self.low < self.high:
            return self.low if self.low == self.high else 0.0
        return round(self.total / self.numbers, 3 - math.floor(math.log10(self.high - self.low))) + 0.0


def survey(frame: Frame, positions: list[int], labelled: Collection[str] = ()) -> list[Survey]:
    return [Survey.of(frame, position, frame.names[position] in labelled) for position in positions]


def classes_in(name: str, found: Survey) -> tuple[Level, ...] | None:
    """Return a target's two labels, in the order of the alphabet, or None if it is meant to hold numbers."""
    merged = found if len(found.levels) == 2 else found.in_one_case()
    labels = sorted(merged.levels, key=lambda level: (str(level).casefold(), str(level)))
    dated = found.clocks or found.span.read.any()
    if found.numbers or dated or (len(labels) < 2 and not any(isinstance(label, str) for label in labels)):
        return None
    if len(labels) != 2:
        advice = "Add rows that have another" if len(labels) < 2 else "Merge them into two, or use CiperClassifier"
        raise InputError(f"Column {name!r} should hold numbers or two labels, but has {listing(labels, 6)}. {advice}.")
    return tuple(labels)


def case_notes(name: str, found: Survey, levels: Collection[Level] | None) -> Iterator[str]:
    """Say what became of labels that differ only in letter case, given the levels that their column has."""
    if levels and (mixed := sorted((group for group in found.spellings if len(group) > 1), key=str)):
        head = f"In {name!r}, labels such as {listing(mixed[0], 4)} differ only in letter case"
        if mixed[0][1] in levels:
            yield f"{head}, and were kept apart. If they mean the same, spell them alike."
        else:
            yield f"{head}, and were read as one. If they mean different things, name an input in `categorical`."


def _few(counts: Counter[Level]) -> Counter[Level]:
    return counts if len(counts) <= MAX_SPELLINGS else Counter(dict(list(counts.items())[: MAX_SPELLINGS + 1]))
