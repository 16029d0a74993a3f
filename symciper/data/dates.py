"""Reading dates and times in cells.

A time is read as a wall clock shows it, without its zone, because people's days follow the wall clock. A cell such as
``03/04/2024`` is a different date with the day first and with the month first. Every cell is therefore read in both
*orders*, and the column as a whole decides. A reading is in seconds since 1970: NaN for a missing cell, and infinity
for a cell that is no date.
"""

import datetime
import functools
import itertools
import math
import re
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.times import FIRST_YEAR, SECONDS_PER_UNIT, Epoch
from symciper.arrays import Array, Floats
from symciper.data.settings import DATA_SETTINGS
from symciper.errors import InputError

AMBIGUOUS_ORDER = "holds dates that could be day/month or month/day: write them as year-month-day"
MISSING_MARKERS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none"})
EIGHT_DIGIT_RANGE = 19000101, 20991231  # the range of the numbers that may be dates, such as 20240109

# The rows of an array that holds the readings in both orders.
_DAY_FIRST = 0
_MONTH_FIRST = 1

_UNIX_EPOCH = datetime.datetime(1970, 1, 1)
_FULL_YEAR = 100  # takes the place of a two-digit year, 0 to 99, for a date whose year is written out
_EARLIEST_MIDDLE_YEAR = 1940  # two-digit years get the century that puts their middle in the 100 years from this one
_SPREADSHEET_PIVOT = 30  # the two-digit year at which spreadsheets change the century

# `strptime` would take the names of the months, and AM and PM, from the process's locale.
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: month
    for month, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)  # "sep", "sept" and "september"
}

_DATE_AND_TIME = re.compile(r"([^:]{6,30}?)(?:[T ,]+(\d\d?:\d\d.{0,20}))?", re.ASCII)
_TWELVE_HOURS = re.compile(r"(0?[1-9]|1[0-2])(:[\d:.]+)\s*([ap])m", re.IGNORECASE)
_CLOCK = re.compile(r"(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?", re.ASCII)
_ZONE = re.compile(r":\d\d(?:\.\d+)?([-+])(\d\d):?(\d\d)?$", re.ASCII)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_RECENT_YEAR = r"(?P<year>(19|20)\d\d)"
_DATE_FORMATS = [
    re.compile(pattern, re.ASCII | re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)/\d{4}-\d\d-\d\d",  # a week, as pandas writes it
        rf"{_RECENT_YEAR}(?P<month>\d\d)(?P<day>\d\d)(\.0)?",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"(?P<first>\d\d?)/(?P<second>\d\d?)/{_YEAR}",
        r"(?P<first>\d\d?)-(?P<second>\d\d?)-(?P<year>\d{4})",
        rf"(?P<day>\d\d?)[- ]+(?P<name>[a-z]+)[- ]+{_YEAR}",
        r"(?P<name>[a-z]+) +(?P<day>\d\d?),? +(?P<year>\d{4})",
        r"(?P<name>[a-z]+)[- ]+(?P<year>\d{4})",
        rf"{_RECENT_YEAR}-(?P<month>\d\d)",
        rf"{_RECENT_YEAR}[- ]?Q(?P<quarter>[1-4])",
        rf"Q(?P<quarter>[1-4])[- ]{_RECENT_YEAR}",
        rf"{_RECENT_YEAR}-?W(?P<week>\d\d)",
    )
]


class DateSurvey(NamedTuple):
    """What a column holds if it is read as dates, in each order. The surveys of its parts can be merged.

    Attributes
    ----------
    low, high
        For each order, the earliest and the latest reading in each two-digit year and, last, among all other dates.
        The years are kept apart because their centuries are known only once the whole column has been seen.
    date_counts, stray_counts
        For each order, how many cells are dates, and how many are something else.
    orders_differ
        Whether some cell is one date in one order, and another date in the other.
    eight_digits
        Whether the dates are written as in 20240109.
    """

    low: Floats = np.full((2, _FULL_YEAR + 1), np.inf)
    high: Floats = np.full((2, _FULL_YEAR + 1), -np.inf)
    date_counts: Array = np.zeros(2, int)
    stray_counts: Array = np.zeros(2, int)
    orders_differ: bool = False
    eight_digits: bool = False

    @classmethod
    def from_cells(cls, values: Array) -> "DateSurvey":
        seconds, short_years = _read_cells(values, FIRST_YEAR)
        is_date = np.isfinite(seconds)
        empty = cls()
        low, high = empty.low.copy(), empty.high.copy()
        for order, rows in enumerate(is_date):
            np.minimum.at(low[order], short_years[rows], seconds[order, rows])
            np.maximum.at(high[order], short_years[rows], seconds[order, rows])
        date_cells = values[is_date[_DAY_FIRST]]
        return cls(
            low=low,
            high=high,
            date_counts=is_date.sum(axis=1),
            stray_counts=np.isinf(seconds).sum(axis=1),
            orders_differ=_do_orders_differ(seconds),
            eight_digits=len(date_cells) > 0 and str(date_cells[0]).strip()[:8].isdigit(),
        )

    def merge(self, other: "DateSurvey") -> "DateSurvey":
        return DateSurvey(
            low=np.minimum(self.low, other.low),
            high=np.maximum(self.high, other.high),
            date_counts=self.date_counts + other.date_counts,
            stray_counts=self.stray_counts + other.stray_counts,
            orders_differ=self.orders_differ or other.orders_differ,
            eight_digits=self.eight_digits or other.eight_digits,
        )

    @property
    def orders_tie(self) -> bool:
        """Whether both orders suit the same number of cells."""
        return bool(self.date_counts[_DAY_FIRST] == self.date_counts[_MONTH_FIRST])

    @property
    def order(self) -> int | None:
        """The order that suits more cells, or None if the orders tie and give different dates."""
        if self.orders_differ and self.orders_tie:
            return None
        return int(self.date_counts.argmax())

    @property
    def short_years(self) -> list[int]:
        """The years that are written with two digits."""
        return [year for year in range(100) if np.isfinite(self.low[:, year]).any()]

    def choose_epoch(self) -> tuple[Epoch, float]:
        """Return a round origin and a unit that suit the dates, and the middle of their range in that unit."""
        low, high = self._compute_range()
        if high - low >= 2 * SECONDS_PER_UNIT["days"]:
            unit = "days"
        elif high - low >= 2 * SECONDS_PER_UNIT["hours"]:
            unit = "hours"
        else:
            unit = "seconds"
        start = low - low % (60 if unit == "seconds" else SECONDS_PER_UNIT["days"])  # a whole minute, or midnight
        middle = round(((low + high) / 2 - start) / SECONDS_PER_UNIT[unit])
        origin = _UNIX_EPOCH + datetime.timedelta(seconds=start)
        latest = _UNIX_EPOCH + datetime.timedelta(seconds=high)

        # The century of two-digit years ends as far after the dates as it starts before them.
        spare_years = max(99 - (latest.year - origin.year), 0)
        first_year = max(latest.year + spare_years // 2 - 99, 1)
        day_first = None if self.orders_tie else self.order == _DAY_FIRST
        return Epoch(origin, unit, day_first, first_year, self.eight_digits), float(middle)

    def _compute_range(self) -> tuple[float, float]:
        """Return the earliest and the latest reading, after moving each two-digit year to its century."""
        shifts = np.zeros(_FULL_YEAR + 1)
        for short_year, year in _assign_centuries(self.short_years).items():
            provisional_year = _expand_year(short_year, FIRST_YEAR)
            shifts[short_year] = (datetime.date(year, 1, 1) - datetime.date(provisional_year, 1, 1)).total_seconds()
        return float((self.low[self.order] + shifts).min()), float((self.high[self.order] + shifts).max())


def may_be_dates(values: Array) -> bool:
    """Return whether one of the first filled cells is a date. This spares other columns a slow reading."""
    if values.dtype.kind not in "Oiuf":
        return values.dtype.kind == "M"
    if values.dtype.kind == "f":
        values = values[~np.isnan(values)]
    cell_readings = (_read_cell(cell, FIRST_YEAR) for cell in values)
    seconds = (min(day_first, month_first) for day_first, month_first, _ in cell_readings)
    filled = itertools.filterfalse(math.isnan, seconds)
    return any(map(math.isfinite, itertools.islice(filled, DATA_SETTINGS.date_probe_cells)))


def is_eight_digit_date(values: Array) -> Array:
    """Return a mask of the numbers that lie in the range of dates such as 20240109."""
    earliest, latest = EIGHT_DIGIT_RANGE
    return (values >= earliest) & (values <= latest)


def read_both_orders(values: Array, first_year: int = FIRST_YEAR) -> Floats:
    """Return the cells' readings in both orders. Two-digit years fall in the century from ``first_year``."""
    seconds, _ = _read_cells(values, first_year)
    return seconds


def read_clock_times(values: Array) -> Floats | None:
    """Return the seconds in cells such as 14:05 or 2:05:30 PM, or None unless the first cell is one. Others are NaN.

    >>> read_clock_times(np.array(["0:01", "1:00:30 PM", "25:00", "soon"], object)).tolist()
    [60.0, 46830.0, 90000.0, nan]
    """
    if values.dtype.kind != "O" or not len(values) or math.isnan(_read_clock_time(values[0])):
        return None
    return np.array([_read_clock_time(cell) for cell in values.tolist()])


def read_zone_offsets(values: Array) -> Floats:
    """Return the seconds by which each cell's zone, such as +02:00, is ahead of UTC. A cell without one gets 0."""
    offsets = np.zeros(len(values))
    if values.dtype.kind == "O":
        for row, cell in enumerate(values.tolist()):
            if match := _ZONE.search(str(cell).strip()):
                sign, hours, minutes = match.groups("0")
                offsets[row] = int(f"{sign}1") * (3600 * int(hours) + 60 * int(minutes))
    return offsets


def _read_clock_time(cell: Any) -> float:
    text = str(cell).strip()
    if match := _CLOCK.fullmatch(text):
        hours, minutes, seconds = map(float, match.groups("0"))
        return 3600 * hours + 60 * minutes + seconds
    return _read_time(text) if _TWELVE_HOURS.fullmatch(text) else math.nan


def compute_elapsed(values: Array, epoch: Epoch, name: str) -> Floats:
    """Return the time since an epoch, in its unit. The time is infinite where a cell is no date.

    A number is taken to be that time already, unless it may be a date of eight digits.
    """
    if values.dtype.kind in "biuf":
        times = values.astype(float)
        is_date = is_eight_digit_date(times)
        times[is_date] = compute_elapsed(times[is_date].astype(object), epoch, name)
        return times

    both_orders = read_both_orders(values, epoch.first_year)
    day_first = epoch.day_first
    if day_first is None:
        day_first_count, month_first_count = np.isfinite(both_orders).sum(axis=1)
        if day_first_count == month_first_count and _do_orders_differ(both_orders):
            raise InputError(f"Column {name!r} {AMBIGUOUS_ORDER}.")
        day_first = day_first_count >= month_first_count
    seconds: Floats = both_orders[_DAY_FIRST if day_first else _MONTH_FIRST]
    return (seconds - (epoch.origin - _UNIX_EPOCH).total_seconds()) / SECONDS_PER_UNIT[epoch.unit]


def _do_orders_differ(seconds: Floats) -> bool:
    """Return whether some cell is a date in both orders, but not the same date."""
    is_date_in_both = np.isfinite(seconds).all(axis=0)
    return bool((is_date_in_both & (seconds[_DAY_FIRST] != seconds[_MONTH_FIRST])).any())


def _expand_year(short_year: int, first_year: int) -> int:
    """Return the year that ends in two given digits, among the 100 years from ``first_year``."""
    return first_year + (short_year - first_year) % 100


def _assign_centuries(short_years: list[int]) -> dict[int, int]:
    """Give two-digit years the centuries in which they lie closest together.

    >>> _assign_centuries([2, 60, 99])
    {2: 2002, 60: 1960, 99: 1999}
    """
    if not short_years:
        return {}
    spans = {}
    for start in short_years:
        spans[start] = max((year - start) % 100 for year in short_years)
    earliest = min(short_years, key=lambda year: (spans[year], abs(year - _SPREADSHEET_PIVOT)))
    half_span = spans[earliest] // 2
    first_year = _expand_year(earliest + half_span, _EARLIEST_MIDDLE_YEAR) - half_span
    return {year: _expand_year(year, first_year) for year in short_years}


def _read_cells(values: Array, first_year: int) -> tuple[Floats, Array]:
    """Return the readings in both orders, and each cell's two-digit year or `_FULL_YEAR`."""
    if values.dtype.kind == "M":
        seconds = (values.astype("M8[us]") - np.datetime64(_UNIX_EPOCH)) / np.timedelta64(1, "s")
        return np.tile(seconds, (2, 1)), np.full(len(values), _FULL_YEAR)
    cell_readings = [_read_cell(cell, first_year) for cell in values.tolist()]
    fields = np.array(cell_readings, dtype=float).reshape(-1, 3).T
    return fields[:2], fields[2].astype(int)


def _read_cell(cell: Any, first_year: int) -> tuple[float, float, int]:
    """Return a cell's reading with the day first, that with the month first, and its two-digit year."""
    # A period of pandas counts from its start. A date of any library prints in ISO 8601.
    text = str(getattr(cell, "start_time", cell)).strip()
    if text.lower() in MISSING_MARKERS:
        return math.nan, math.nan, _FULL_YEAR
    match = _DATE_AND_TIME.fullmatch(text)
    if not match:
        return math.inf, math.inf, _FULL_YEAR
    date_text, time_text = match.groups()
    day_first, month_first, short_year = _read_date(date_text, first_year)
    time = _read_time(time_text) if time_text else 0.0
    return day_first + time, month_first + time, short_year


@functools.lru_cache(maxsize=65536)
def _read_date(text: str, first_year: int) -> tuple[float, float, int]:
    """Do as `_read_cell` does, for a date without a time of day."""
    for date_format in _DATE_FORMATS:
        match = date_format.fullmatch(text)
        if match:
            break
    else:
        return math.inf, math.inf, _FULL_YEAR

    fields = match.groupdict()
    year = int(fields["year"])
    short_year = _FULL_YEAR
    if len(fields["year"]) == 2:
        short_year = year
        year = _expand_year(short_year, first_year)
    if "first" in fields:
        day_first = _compute_midnight(year, {"day": fields["first"], "month": fields["second"]})
        month_first = _compute_midnight(year, {"month": fields["first"], "day": fields["second"]})
        return day_first, month_first, short_year
    seconds = _compute_midnight(year, fields)
    return seconds, seconds, short_year


def _compute_midnight(year: int, fields: dict[str, str]) -> float:
    """Return the second at which a day, week, month or quarter starts, or infinity if it does not exist."""
    if "name" in fields:
        month = _MONTHS.get(fields["name"].lower(), 0)
    elif "quarter" in fields:
        month = 3 * int(fields["quarter"]) - 2
    else:
        month = int(fields.get("month", 1))
    try:
        if "week" in fields:
            day = datetime.datetime.fromisocalendar(year, int(fields["week"]), 1)
        else:
            day = datetime.datetime(year, month, int(fields.get("day", 1)))
    except ValueError:
        return math.inf
    return (day - _UNIX_EPOCH).total_seconds()


@functools.lru_cache(maxsize=65536)
def _read_time(text: str) -> float:
    """Return the seconds since midnight, or infinity if the text is no time of day."""
    match = _TWELVE_HOURS.fullmatch(text)
    if match:
        hour_text, minutes_and_seconds, half_of_day = match.groups()
        hour = int(hour_text) % 12
        if half_of_day.lower() == "p":
            hour += 12
        text = f"{hour}{minutes_and_seconds}"
    if text[1] == ":":
        text = "0" + text
    try:
        time = datetime.time.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        return math.inf
    return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6
