"""Columns of dates: how a date becomes a number, and the atoms for weekdays and for daily and yearly cycles."""

import datetime
import functools
from collections.abc import Iterator
from typing import NamedTuple

import sympy

from symciper.algebra.settings import ALGEBRA_SETTINGS
from symciper.algebra.shapes.shape import OPERANDS, Shape
from symciper.algebra.switches import OnDay
from symciper.algebra.terms import Atom, compound, get_sole_atom, power

SECONDS_PER_UNIT = {"seconds": 1, "hours": 3600, "days": 86400}  # the length of each unit of time, in seconds
WEEKDAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
DAYS_PER_YEAR = 365.25
FIRST_YEAR = 1969  # POSIX reads a two-digit year as one of the hundred years that start with this


class Epoch(NamedTuple):
    """How the dates of a column become numbers.

    Attributes
    ----------
    origin, unit
        A date becomes the time since ``origin``, in a unit from `SECONDS_PER_UNIT`.
    day_first
        Whether the column means 1 February by 01/02/2020, or None if its dates did not show that.
    first_year
        A two-digit year is one of the hundred years that start with this.
    eight_digits
        Whether the column wrote its dates as in 20240109.
    """

    origin: datetime.datetime
    unit: str = "days"
    day_first: bool | None = None
    first_year: int = FIRST_YEAR
    eight_digits: bool = False

    def __str__(self) -> str:
        origin = str(self.origin).removesuffix(" 00:00:00")
        return f"{self.unit} since {origin}"

    def get_weekday_name(self, day: int) -> str:
        """Return the name of the weekday that falls ``day`` days after the origin."""
        return WEEKDAY_NAMES[(self.origin.weekday() + day) % 7]


def compute_plausible_range(low: float, high: float) -> tuple[float, float]:
    """Return the range in which a bare number is read as a time since the origin, given the range of the data.

    The range leaves room to forecast. A number further out probably counts from another origin, as a spreadsheet's
    45300 does.
    """
    margin = max((high - low) / 2, ALGEBRA_SETTINGS.forecast_years * DAYS_PER_YEAR)
    return float(low - margin), float(high + margin)


def build_weekday_atoms(column: int) -> list[Atom]:
    """Return the indicators of the seven weekdays for a time in days, starting with the weekday of its origin."""
    return [compound(f"OnDay(u0, {day})", power(Atom(column))) for day in range(7)]


def generate_cycle_atoms(column: int, epoch: Epoch, span: float) -> Iterator[Atom]:
    """Yield the weekdays, and two harmonics of the day and of the year, as far as the span of the data shows them."""
    if epoch.unit == "days" and span >= ALGEBRA_SETTINGS.min_weekday_span:
        yield from build_weekday_atoms(column)
    for period_in_days in (1, DAYS_PER_YEAR):
        period = period_in_days * SECONDS_PER_UNIT["days"] / SECONDS_PER_UNIT[epoch.unit]
        if span >= ALGEBRA_SETTINGS.min_period_coverage * period:
            for harmonic_period in (period, period / 2):
                for function in ("sin", "cos"):
                    yield compound(f"{function}(Turn(u0, {harmonic_period:g}))", power(Atom(column)))


def get_weekday(atom: Atom) -> tuple[int, int] | None:
    """Return the column and the day of a weekday's indicator, or None for any other atom."""
    if not atom.operands:
        return None
    day = _read_day(atom.shape)
    if day is None:
        return None
    time = get_sole_atom(atom.operands[0])
    if time is None or time.shape:
        return None
    return time.column, day


@functools.lru_cache(maxsize=4096)
def _read_day(shape: Shape) -> int | None:
    """Return the day of the shape ``OnDay(u0, day)``, or None for any other shape."""
    if not shape.startswith("OnDay(") or not isinstance(shape.template, OnDay):
        return None
    time, day = shape.template.args
    if time == OPERANDS[0] and isinstance(day, sympy.Integer) and 0 <= day < 7:
        return int(day)
    return None
