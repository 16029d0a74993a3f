"""Sorting a record's rows into runs, and checking that the rows of each run are evenly spaced in time."""

import functools
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symciper.algebra.notation import Column
from symciper.arrays import Array, Floats
from symciper.data import cells, dates
from symciper.data.frame import Frame
from symciper.data.settings import DATA_SETTINGS
from symciper.errors import InputError
from symciper.lags.settings import LAG_SETTINGS

# A capital T is left out, because it is mostly a temperature. A unit may follow, as in "time (s)" or "time_ms".
_TIME_NAME = re.compile(r"(t|(?i:time|timestamp))(\s*[(\[].*|[_ ](ms|s|sec|min|h))?")
_SECONDS_PER_UNIT = {"days": 86400, "hours": 3600, "minutes": 60}


class Times(NamedTuple):
    """The time of each row.

    Attributes
    ----------
    name
        The column, or None for the table's index.
    values
        The times, in the order of the runs.
    in_seconds
        Whether they were dates or durations, and are now seconds.
    """

    name: str | None
    values: Floats
    in_seconds: bool

    @property
    def label(self) -> str:
        return "The index" if self.name is None else f"Column {self.name!r}"

    def format_step(self, step: float) -> str:
        if not self.in_seconds:
            return f"{step:.6g}"
        unit = next((unit for unit, seconds in _SECONDS_PER_UNIT.items() if abs(step) >= seconds), "seconds")
        amount = step / _SECONDS_PER_UNIT.get(unit, 1)
        return f"{amount:.6g} {unit.removesuffix('s') if amount == 1 else unit}"


@dataclass(frozen=True, eq=False)
class Runs:
    """The rows of a table, run after run. A *row* here is an index into that order.

    Attributes
    ----------
    frame, by
        The user's table, and its column that tells the runs apart.
    positions
        The position of each row in the user's table.
    ages
        How many rows of its own run come before each row.
    """

    frame: Frame
    by: str | None
    positions: Array
    ages: Array

    @classmethod
    def from_frame(cls, frame: Frame, by: str | None) -> "Runs":
        """Sort the rows by run, and otherwise keep their order."""
        all_rows = np.arange(len(frame))
        if by is None:
            return cls(frame, by, positions=all_rows, ages=all_rows)
        codes = _number_runs(frame, by)
        positions = np.argsort(codes, kind="stable")
        sorted_codes = codes[positions]
        return cls(frame, by, positions, ages=all_rows - np.searchsorted(sorted_codes, sorted_codes))

    def describe_row(self, row: int) -> str:
        """Name a row as the user knows it, with its run."""
        position = int(self.positions[row])
        place = self.frame.describe_row(position)
        if self.by is None:
            return place
        label = cells.to_label(self.frame.columns[self.frame.names.index(self.by)][position])
        assert label is not None
        return f"{place} (where {self.by!r} is {cells.format_level(label)!r})"

    def compute_steps(self, values: Array) -> Floats:
        """Return the change to each row from the row before, for the rows that do not start a run."""
        return np.asarray(np.diff(values)[self.ages[1:] > 0], dtype=float)

    def check_lengths(self, lags: int) -> None:
        """Refuse a run in which no row has a whole history."""
        starts = np.flatnonzero(self.ages == 0)
        lengths = np.diff(starts, append=len(self.ages))
        if self.by is not None and (lengths <= lags).any():
            run = int((lengths <= lags).argmax())
            raise InputError(
                f"The run that starts in {self.describe_row(int(starts[run]))} has too few rows: {lengths[run]:,}, "
                f"and lags={lags} needs at least {lags + 1:,}. Leave that run out, or lower `lags`."
            )

    def find_times(self, names: Collection[str]) -> list[Times]:
        """Return the times among some columns: dates, durations, and numbers that are named or behave as a time."""
        found = []
        for name in names:
            times = self.read_times(name)
            if times is not None and (
                times.in_seconds or _TIME_NAME.fullmatch(name) or self._rises_evenly(times.values)
            ):
                found.append(times)
        if found:
            return found
        # Numbers that fall evenly, with no other time, are most likely years or days with the newest first.
        columns = filter(None, map(self.read_times, names))
        return [times for times in columns if self._rises_evenly(-times.values)]

    def read_times(self, name: str) -> Times | None:
        """Read a column as times, or return None if it holds neither dates, durations nor numbers.

        If the days and the times of day stand in two columns, each of them reads as their sum.
        """
        values = self.frame.columns[self.frame.names.index(name)]
        if values.dtype.kind == "m":
            return Times(name, values[self.positions] / np.timedelta64(1, "s"), in_seconds=True)
        if (seconds := self._read_dates(name)) is not None:
            return Times(name, seconds, in_seconds=True)
        if self._clock is not None and name == self._clock.name:
            with_dates = (self._read_dates(other) for other in self.frame.names)
            seconds = next((found for found in with_dates if found is not None), _unwrap_days(self._clock.values))
            return Times(name, seconds, in_seconds=True)
        if values.dtype.kind in "iuf":
            return Times(name, values[self.positions].astype(float), in_seconds=False)
        return None

    def read_index(self) -> Times | None:
        """Return the times in the table's index, if it holds dates, periods or durations."""
        index = self.frame.index
        if hasattr(index, "start_time"):
            index = index.start_time
        values = getattr(index, "values", None)  # in UTC, if they have a time zone
        if not isinstance(values, np.ndarray) or values.dtype.kind not in "mM" or not len(values):
            return None
        origin = np.zeros(1, values.dtype)
        durations: Array = values[self.positions] - origin
        return Times(None, durations / np.timedelta64(1, "s"), in_seconds=True)

    def check_times(self, times: Times) -> float | None:
        """Refuse times that are missing or uneven. Return their step, or None if no run has two rows."""
        is_unreadable = ~np.isfinite(times.values)
        if is_unreadable.any():
            place = self.describe_row(int(is_unreadable.argmax()))
            raise InputError(
                f"{times.label} has no time in {place}. Lags need evenly spaced rows: fill in or correct that cell."
            )
        steps = self.compute_steps(times.values)
        if not len(steps):
            return None
        usual_step = _find_usual_step(steps)
        is_uneven = _flag_uneven(steps)
        if not is_uneven.any():
            return usual_step

        first = int(is_uneven.argmax())
        place = self.describe_row(int(np.flatnonzero(self.ages)[first]))
        if steps[first] <= 0:
            fault = f"{'goes back' if steps[first] < 0 else 'stands still'} in {place}"
            advice = "Sort the rows by time, and tell several runs apart with `by`"
        else:
            fault = (
                f"has a step of {times.format_step(steps[first])} before {place}, and its usual step is "
                f"{times.format_step(usual_step)}"
            )
            advice = 'Resample the record, add empty rows and pass missing="drop", or start a new run there with `by`'
        if times.in_seconds and abs(steps[first] - usual_step) == _SECONDS_PER_UNIT["hours"]:
            advice += ". If the clocks changed there, give the times in UTC"
        raise InputError(
            f"Lags need rows that are in order and evenly spaced. {times.label} {fault}. {advice}. "
            f"If it is not the time of the rows, {'reset it' if times.name is None else 'leave it out'}."
        )

    def check_positions(self) -> None:
        """Refuse a run that breaks off and resumes, unless the runs take turns. This stands in for a check of times."""
        steps = self.compute_steps(self.positions)
        is_uneven = _flag_uneven(steps)
        if is_uneven.any():
            place = self.describe_row(int(np.flatnonzero(self.ages)[is_uneven.argmax()]))
            raise InputError(
                f"A run breaks off, and goes on in {place}. Give each run a label of its own, or add a column of times "
                "that shows that the run has no gap."
            )

    def describe_index_gaps(self) -> list[str]:
        """Point out a jump in an index of row numbers, as filtering a DataFrame leaves it."""
        values = getattr(self.frame.index, "values", None)
        if not isinstance(values, np.ndarray) or values.dtype.kind != "i":
            return []
        is_uneven = _flag_uneven(self.compute_steps(values[self.positions]))
        if not is_uneven.any():
            return []
        place = self.describe_row(int(np.flatnonzero(self.ages)[is_uneven.argmax()]))
        return [f"The rows' numbers jump before {place}. The rows were taken as evenly spaced all the same."]

    @functools.cached_property
    def _clock(self) -> Times | None:
        """The first column of times of day that is named or behaves as the time of the rows."""
        for name, values in zip(self.frame.names, self.frame.columns, strict=True):
            seconds = dates.read_clock_times(values[self.positions])
            if seconds is None:
                continue
            unwrapped = _unwrap_days(seconds)
            if _TIME_NAME.fullmatch(name) or self._rises_evenly(unwrapped) or self._rises_evenly(-unwrapped):
                return Times(name, seconds, in_seconds=True)
        return None

    def _read_dates(self, name: str) -> Floats | None:
        """Return a column's dates in seconds, and in UTC if they name their zone, or None if it holds no dates."""
        values = self.frame.columns[self.frame.names.index(name)][self.positions]
        if not dates.may_be_dates(values):
            return None
        readings = dates.read_both_orders(values) - dates.read_zone_offsets(values)
        is_date = np.isfinite(readings)
        if self._clock is not None and not (readings[is_date] % _SECONDS_PER_UNIT["days"]).any():
            readings = readings + self._clock.values
        # A date such as 03/04/2024 is read in the order, day first or month first, that has the fewer faults.
        order = min((0, 1), key=lambda order: self._count_faults(readings[order]))
        return np.asarray(readings[order]) if is_date[order].mean() >= DATA_SETTINGS.min_agreement else None

    def _rises_evenly(self, values: Floats) -> bool:
        steps = self.compute_steps(values)
        if not len(steps) or not (steps >= 0).all():
            return False
        return bool(np.mean(~_flag_uneven(steps)) >= LAG_SETTINGS.min_even_share)

    def _count_faults(self, seconds: Floats) -> int:
        with np.errstate(invalid="ignore"):  # a cell that is no date is infinite
            return int(_flag_uneven(self.compute_steps(seconds)).sum())


def _number_runs(frame: Frame, by: str) -> Array:
    """Number each row's run, in the order in which the runs first appear."""
    position = frame.find_column(by, "by")
    labels = cells.count_labels(frame, position)
    if labels.total() < len(frame):
        row = next(row for row, cell in enumerate(frame.columns[position].tolist()) if cells.to_label(cell) is None)
        raise InputError(f"Column {by!r} names no run in {frame.describe_row(row)}. Fill it in.")
    return cells.encode(frame, position, Column(by, levels=tuple(labels)))


def _unwrap_days(seconds: Floats) -> Floats:
    """Add a day to times of day at each midnight that they pass."""
    is_known = np.isfinite(seconds)
    unwrapped = seconds.copy()
    unwrapped[is_known] = np.unwrap(seconds[is_known], period=_SECONDS_PER_UNIT["days"])
    return unwrapped


def _find_usual_step(steps: Floats) -> float:
    """Return the lower median of the steps forward, or NaN if there are none."""
    forward = steps[(steps > 0) & np.isfinite(steps)]
    return float(np.quantile(forward, 0.5, method="lower")) if len(forward) else np.nan


def _flag_uneven(steps: Floats) -> Array:
    return np.asarray(~(np.abs(steps / _find_usual_step(steps) - 1) <= LAG_SETTINGS.step_tolerance))
