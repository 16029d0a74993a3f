"""Dates and times in cells. Each is read as a wall clock shows it, since that is what people's days follow."""

import contextlib
import datetime
import functools
import math
import re
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.times import UNITS, Epoch
from symciper.arrays import Array, Floats
from symciper.errors import InputError

AMBIGUOUS = "holds dates that could be day/month or month/day: write them as year-month-day"

_ZERO = datetime.datetime(1970, 1, 1)
_CELL = re.compile(r"(\d{1,4}[-/. ]+\w[^:]*?|[A-Za-z]{3,9} \d[^:]*?)(?:[T ,]+(\d\d?:\d\d.{0,20}))?", re.ASCII)
_PLAIN = "%Y-%m-%d|%Y/%m/%d|%Y.%m.%d|%d.%m.%Y|%d %b %Y|%d %B %Y|%d-%b-%Y|%d-%b-%y|%b %d, %Y|%B %d, %Y|%b %Y|%B %Y"
_ORDERS = [f"{_PLAIN}|{a}/{b}/%Y|{a}-{b}-%Y|{a}/{b}/%y".split("|") for a, b in (("%d", "%m"), ("%m", "%d"))]
_GAPS = {"", "?", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "none"}


class Span(NamedTuple):
    """What a column is as dates, if read day first and if read month first. Spans of its parts merge.

    Attributes
    ----------
    read, unread
        For each order, how many cells are dates, and how many are something else.
    differ
        Whether some cell is one date in one order, and another in the other.
    """

    low: Floats = np.full(2, np.inf)
    high: Floats = np.full(2, -np.inf)
    read: Array = np.zeros(2, int)
    unread: Array = np.zeros(2, int)
    differ: bool = False

    @classmethod
    def of(cls, both: Floats) -> "Span":
        good = np.isfinite(both)
        low, high = both.min(1, where=good, initial=np.inf), both.max(1, where=good, initial=-np.inf)
        return cls(low, high, good.sum(1), np.isinf(both).sum(1), bool((good.all(0) & (both[0] != both[1])).any()))

    def merged(self, other: "Span") -> "Span":
        ends = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Span(*ends, self.read + other.read, self.unread + other.unread, self.differ or other.differ)

    @property
    def order(self) -> int | None:
        """Which of the two readings suits more cells, or None if that is left open and matters."""
        return None if self.differ and self.read[0] == self.read[1] else int(self.read.argmax())

    def epoch(self) -> tuple[Epoch, float]:
        """Return a round origin and a unit that suit the dates, and the middle of their range in those."""
        low, high = float(self.low[self.order]), float(self.high[self.order])
        unit = next((name for name in ("days", "hours") if high - low >= 2 * UNITS[name]), "seconds")
        start = low - low % (60 if unit == "seconds" else UNITS["days"])
        day_first = None if self.read[0] == self.read[1] else self.order == 0
        middle = round(((low + high) / 2 - start) / UNITS[unit])
        return Epoch(_ZERO + datetime.timedelta(seconds=start), unit, day_first), float(middle)


def may_be_dates(values: Array) -> bool:
    """Look at the first cells, which spares a column of other text a slow reading."""
    if values.dtype.kind != "O":
        return values.dtype.kind == "M"
    filled = (both for both in map(_readings, values) if not math.isnan(both[0]))
    return any(min(both) < math.inf for both, _ in zip(filled, range(5), strict=False))


def readings(values: Array) -> Floats:
    """Return the seconds since 1970 in both orders: NaN where a cell is missing, and infinite where it is no date."""
    if values.dtype.kind == "M":
        return np.tile((values.astype("M8[us]") - np.datetime64(_ZERO)) / np.timedelta64(1, "s"), (2, 1))
    return np.array(list(map(_readings, values.tolist())), dtype=float).reshape(-1, 2).T


def elapsed(values: Array, epoch: Epoch, name: str) -> Floats:
    """Return the time since an epoch, which is infinite where a cell is no date."""
    if (order := Span.of(both := readings(values)).order) is None and epoch.day_first is None:
        raise InputError(f"Column {name!r} {AMBIGUOUS}.")
    seconds: Floats = both[int(not epoch.day_first) if order is None else order]
    return (seconds - (epoch.origin - _ZERO).total_seconds()) / UNITS[epoch.unit]


def _readings(cell: Any) -> tuple[float, float]:
    if str(cell).strip().lower() in _GAPS:
        return math.nan, math.nan
    if not (match := _CELL.fullmatch(str(cell).strip())):  # a date of any library prints as ISO 8601 does
        return math.inf, math.inf
    (first, second), time = _days(match[1]), _seconds(match[2]) if match[2] else 0.0
    return first + time, second + time


@functools.lru_cache(maxsize=65536)
def _days(text: str) -> tuple[float, ...]:
    text += "-01" * bool(re.fullmatch(r"(19|20)\d\d-\d\d", text))  # a month
    return tuple(min((_since(text, form, _ZERO) for form in forms), default=math.inf) for forms in _ORDERS)


@functools.lru_cache(maxsize=65536)
def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        time = datetime.time.fromisoformat("0" * (text[1] == ":") + text.removesuffix(" UTC"))
        return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6
    return min(_since(text, form, datetime.datetime(1900, 1, 1)) for form in ("%I:%M %p", "%I:%M:%S %p"))


def _since(text: str, form: str, origin: datetime.datetime) -> float:
    with contextlib.suppress(ValueError):
        return (datetime.datetime.strptime(text, form) - origin).total_seconds()
    return math.inf
