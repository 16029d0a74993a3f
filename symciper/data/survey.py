"""Inferring what a column holds from one look at its cells: numbers, dates, a category, or nothing of use."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from symciper.algebra.labels import BLANK, Level
from symciper.algebra.notation import Column, NumberFormat
from symciper.arrays import Floats
from symciper.data import cells, dates
from symciper.data.amounts import AmountSurvey, Totals
from symciper.data.dates import DateSurvey
from symciper.data.frame import Frame
from symciper.data.settings import DATA_SETTINGS
from symciper.errors import InputError, format_items

MAX_LEVELS = 200
MAX_GROUPS = 50_000  # levels of a column by which parameters vary, as those need no terms
_LABELS_PER_LEVEL = 4  # that are counted, since a level may occur in several letter cases


@dataclass(frozen=True)
class Survey:
    """A summary of a column's cells. The surveys of the parts of a column can be merged.

    Attributes
    ----------
    rows
        The number of cells, with the missing ones.
    label_counts
        How often each label occurs, up to a few times ``max_levels`` labels.
    number_count, text_count
        How many cells are numbers, and how many other cells are filled.
    totals
        The totals of the finite numbers.
    as_amounts, as_dates
        What the column holds if it is read as numbers with a unit, and as dates.
    has_times
        Whether it holds durations, or times of day without a date.
    max_levels
        The most levels that it may have as a category.
    """

    rows: int = 0
    label_counts: Counter[Level] = field(default_factory=Counter)
    number_count: int = 0
    text_count: int = 0
    totals: Totals = Totals()
    as_amounts: AmountSurvey = field(default_factory=AmountSurvey)
    as_dates: DateSurvey = DateSurvey()
    has_times: bool = False
    max_levels: int = MAX_LEVELS

    @classmethod
    def from_column(cls, frame: Frame, position: int, is_categorical: bool, max_levels: int = MAX_LEVELS) -> "Survey":
        """Survey a column. If it is declared categorical, it is a category whatever its cells are."""
        values = frame.columns[position]
        label_counts = Counter[Level]()
        if values.dtype.kind in "iuf" and not is_categorical:
            numbers = values[~np.isnan(values)].astype(float)
        else:
            if is_categorical or values.dtype.kind != "M":
                label_counts = cells.count_labels(frame, position)
            numbers = _extract_numbers(label_counts)

        finite = numbers[np.isfinite(numbers)]
        survey = cls(
            rows=len(frame),
            label_counts=_limit_labels(label_counts, max_levels),
            max_levels=max_levels,
            number_count=len(numbers),
            text_count=max(label_counts.total() - len(numbers), 0),
            totals=Totals(
                size=len(finite),
                total=float(finite.sum()),
                low=float(finite.min(initial=np.inf)),
                high=float(finite.max(initial=-np.inf)),
            ),
        )
        if is_categorical:
            return survey
        survey = replace(survey, as_amounts=AmountSurvey.from_counts(label_counts))
        if dates.may_be_dates(values):
            return replace(survey, as_dates=DateSurvey.from_cells(values))
        return replace(survey, has_times=cells.has_temporal_type(values))

    def merge(self, other: "Survey") -> "Survey":
        return Survey(
            rows=self.rows + other.rows,
            label_counts=_limit_labels(self.label_counts + other.label_counts, self.max_levels),
            max_levels=self.max_levels,
            number_count=self.number_count + other.number_count,
            text_count=self.text_count + other.text_count,
            totals=self.totals.merge(other.totals),
            as_amounts=self.as_amounts.merge(other.as_amounts),
            as_dates=self.as_dates.merge(other.as_dates),
            has_times=self.has_times or other.has_times,
        )

    def merge_case_variants(self) -> "Survey":
        """Return the survey with labels that differ only in letter case counted as their commonest variant."""
        if len(self.label_counts) > _LABELS_PER_LEVEL * self.max_levels:
            return self
        label_counts = Counter[Level]()
        for variants in self.case_variants:
            label_counts[variants[0]] = sum(self.label_counts[variant] for variant in variants)
        return replace(self, label_counts=label_counts)

    @property
    def case_variants(self) -> list[list[Level]]:
        """The labels, in groups that differ only in letter case. Each group has its commonest label first."""
        groups: dict[Level, list[Level]] = {}
        for level in self.label_counts:
            groups.setdefault(cells.fold_case(level), []).append(level)
        return [sorted(group, key=lambda level: (-self.label_counts[level], str(level))) for group in groups.values()]

    @property
    def filled_count(self) -> int:
        return self.number_count + self.text_count

    @property
    def is_mostly_blank(self) -> bool:
        return 2 * self.filled_count < self.rows

    @property
    def is_mostly_numbers(self) -> bool:
        return self.text_count < max(self.number_count, 1)

    @property
    def holds_dates(self) -> bool:
        """Whether most cells are dates. A number may look like a date by accident, so nearly all numbers have to."""
        date_count = self.as_dates.date_counts.max()
        outnumber_strays = date_count > self.as_dates.stray_counts.min()
        return bool(outnumber_strays and date_count >= DATA_SETTINGS.min_agreement * self.number_count)

    @property
    def number_format(self) -> NumberFormat | None:
        """How the numbers are written, if they have one unit or have marks that Python does not read."""
        if self.is_mostly_numbers or self.holds_dates:
            return None
        # Among few labels all must agree, because "10 mg", "20 mg" and "placebo" are a category.
        has_many_labels = len(self.label_counts) > DATA_SETTINGS.few_levels
        min_agreement = DATA_SETTINGS.min_agreement if has_many_labels else 1
        return self.as_amounts.number_format if self.as_amounts.agreement >= min_agreement else None

    def infer_column(self, name: str, is_categorical: bool, missing: str) -> Column | str:
        """Return how to read the column, or why it cannot be used, as a phrase that follows "it"."""
        if self.holds_dates:
            return self._infer_date_column(name, missing)
        if self.has_times:
            return "holds durations or times without a date: turn them into numbers to use it"
        if self.rows and not self.filled_count:
            return "is empty"
        if is_categorical:
            return self._infer_category(name, is_categorical, missing)
        holds_only_ones = self.totals.low == self.totals.high == 1 and not self.text_count
        if holds_only_ones and self.is_mostly_blank:  # a flag, in which a blank means "no"
            return Column(name, levels=(BLANK, 1.0), fill=BLANK)
        number_format = self.number_format
        if number_format:
            mean = self.as_amounts.totals[number_format.decimal].mean
            return Column(name, fill=mean if missing == "fill" else None, number_format=number_format)
        if self.is_mostly_numbers:
            return Column(name, fill=self.totals.mean if missing == "fill" else None)
        return self._infer_category(name, is_categorical, missing)

    def _infer_date_column(self, name: str, missing: str) -> Column | str:
        if self.as_dates.order is None:
            return dates.AMBIGUOUS_ORDER
        strays = self.as_dates.stray_counts.min()
        if strays:
            return f"holds dates, but {strays:,} of its cells are none in the same spelling: correct those"
        # Dates with gaps are often a time stamp that only some records have, and no reason to refuse the table.
        if self.as_dates.date_counts.max() < self.rows and missing == "raise":
            return 'holds dates with gaps: to use it, pass missing="fill" or "drop"'
        epoch, middle = self.as_dates.choose_epoch()
        return Column(name, epoch=epoch, fill=middle if missing == "fill" else None)

    def _infer_category(self, name: str, is_categorical: bool, missing: str) -> Column | str:
        if not is_categorical:
            reason = self._explain_why_no_category()
            if reason:
                return reason
        if len(self.label_counts) > self.max_levels:
            return f"has over {self.max_levels:,} categories"

        # A level that occurs both as 4 and as "4" is kept as text.
        texts = sorted(level for level in self.label_counts if isinstance(level, str))
        known_texts = set(texts)
        non_texts = sorted(level for level in self.label_counts if cells.format_level(level) not in known_texts)
        levels = (*non_texts, *texts)

        user_handles_blanks = is_categorical and missing != "raise"
        blanks_are_meant = self.is_mostly_blank and not user_handles_blanks
        is_flag = len(self.label_counts) == 1 and self.filled_count < self.rows
        if blanks_are_meant or is_flag or BLANK in levels:
            filled_levels = [level for level in levels if level != BLANK]
            return Column(name, levels=(BLANK, *filled_levels), fill=BLANK)
        commonest = max(levels, key=self.label_counts.__getitem__, default=None)
        return Column(name, levels=levels, fill=commonest if missing == "fill" else None)

    def _explain_why_no_category(self) -> str | None:
        """Return what a column of text holds if its labels repeat too seldom for a category, and otherwise None."""
        distinct = len(self.label_counts)
        filled = self.filled_count
        if self.is_mostly_blank and distinct > filled / 2:
            return "holds text in few rows, as comments do (name it in `categorical` to use it)"
        never_repeats = distinct == filled and filled > 2
        if never_repeats or distinct > max(DATA_SETTINGS.few_levels, filled / 2):
            units = self.as_amounts.stated_units
            if len(units) > 1 and self.as_amounts.units.total() >= DATA_SETTINGS.min_agreement * filled:
                return f"holds numbers in several units, {format_items(units, 4)}: convert them to one"
            return "holds identifiers or free text, not categories"
        return None


def survey_columns(
    frame: Frame, positions: list[int], categorical: Collection[str] = (), groups: Collection[str] = ()
) -> list[Survey]:
    """Survey some of a frame's columns. Those named in ``categorical`` and in ``groups`` are declared categories."""
    surveys = []
    for position in positions:
        name = frame.names[position]
        max_levels = MAX_GROUPS if name in groups else MAX_LEVELS
        surveys.append(Survey.from_column(frame, position, name in categorical or name in groups, max_levels))
    return surveys


def merge_surveys(left: list[Survey], right: list[Survey]) -> list[Survey]:
    """Merge the surveys of the same columns in two parts of a table."""
    return list(map(Survey.merge, left, right))


def find_target_classes(name: str, survey: Survey) -> tuple[Level, ...] | None:
    """Return a target's two labels in alphabetical order, or None if the target is meant to hold numbers."""
    holds_times = survey.has_times or survey.as_dates.date_counts.any()
    if survey.number_count or holds_times or survey.number_format:
        return None
    if len(survey.label_counts) != 2:
        survey = survey.merge_case_variants()
    labels = sorted(survey.label_counts, key=lambda level: (str(level).casefold(), str(level)))
    if len(labels) < 2 and not any(isinstance(label, str) for label in labels):
        return None
    if len(labels) != 2:
        advice = "Add rows that have another" if len(labels) < 2 else "Merge them into two, or use CiperClassifier"
        raise InputError(
            f"Column {name!r} should hold numbers or two labels, but has {format_items(labels, 6)}. {advice}."
        )
    return tuple(labels)


def describe_number_format(name: str, number_format: NumberFormat | None) -> Iterator[str]:
    """Yield a note on how numbers that came as text were read, if there were any."""
    if number_format:
        unit, mark = number_format
        form = f"with {unit!r}" if unit else "as text"
        yield f"{name!r} holds numbers {form}. They were kept as written, with {mark!r} as the decimal mark."


def describe_century(column: Column, survey: Survey) -> Iterator[str]:
    """Yield a note on how two-digit years are read, if there are any."""
    if column.epoch and survey.as_dates.short_years:
        first_year = column.epoch.first_year
        yield f"In {column.name!r}, years of two digits are read as {first_year} to {first_year + 99}."


def describe_case_variants(name: str, survey: Survey, levels: Collection[Level] | None) -> Iterator[str]:
    """Yield a note on what became of labels that differ only in letter case, given the column's final levels."""
    if not levels:
        return
    mixed_groups = [variants for variants in survey.case_variants if len(variants) > 1]
    if not mixed_groups:
        return
    example = min(mixed_groups, key=str)
    opening = f"In {name!r}, labels such as {format_items(example, 4)} differ only in letter case"
    if example[1] in levels:
        yield f"{opening}, and were kept apart. If they mean the same, spell them alike."
    else:
        yield f"{opening}, and were read as one. If they mean different things, name an input in `categorical`."


def _extract_numbers(label_counts: Counter[Level]) -> Floats:
    """Return the labels that are numbers, each as many times as it occurs. Booleans are not numbers here."""
    numbers = []
    counts = []
    for level, count in label_counts.items():
        number = None if isinstance(level, bool) else cells.parse_number(level)
        if number is not None:
            numbers.append(number)
            counts.append(count)
    return np.repeat(np.array(numbers, dtype=float), counts)


def _limit_labels(label_counts: Counter[Level], max_levels: int) -> Counter[Level]:
    """Keep just enough labels to show that there are too many."""
    limit = _LABELS_PER_LEVEL * max_levels
    if len(label_counts) <= limit:
        return label_counts
    return Counter(dict(list(label_counts.items())[: limit + 1]))
