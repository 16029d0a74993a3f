"""Reading and checking the user's time series: one run or several, each with its times, states and controls."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.notation import Column
from symciper.arrays import Array, Floats
from symciper.data import cells
from symciper.data.frame import Frame, as_array, as_frame
from symciper.data.names import match_names
from symciper.errors import InputError, format_items


class Run(NamedTuple):
    """The samples of one run, or of a segment of one.

    Attributes
    ----------
    t : ndarray of shape (samples,)
        The times, in increasing order.
    values : ndarray of shape (variables, samples)
        A row for each state and then each control.
    """

    t: Floats
    values: Floats

    def shift_to_zero(self) -> "Run":
        """Return the run with its time counted from its start. Large time stamps leave too few digits between them."""
        return Run(self.t - self.t[0], self.values)

    def select(self, indices: slice | Array) -> "Run":
        """Return a run of some of the samples."""
        return Run(self.t[indices], self.values[:, indices])


@dataclass(frozen=True)
class Variables:
    """The names in a system, and its order. A control that has the name of the time is the time itself."""

    time: str
    states: tuple[str, ...]
    controls: tuple[str, ...]
    order: int

    @property
    def first_order_states(self) -> tuple[str, ...]:
        """The names of the state vector: the states and, in a second-order system, then their rates."""
        if self.order == 1:
            return self.states
        return self.states + tuple(f"{name}'" for name in self.states)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names that a right-hand side may use."""
        return self.first_order_states + self.controls

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(Column(name) for name in self.inputs)

    def format_derivative(self, state: str) -> str:
        """Return the left-hand side of a state's equation, such as ``x'`` or ``x''``."""
        return state + "'" * self.order


@dataclass(frozen=True)
class TimeSeries:
    """Checked runs, whether their columns came with names, and what the user should know about how they were read."""

    variables: Variables
    runs: tuple[Run, ...]
    has_names: bool
    notes: tuple[str, ...]


def read_time_series(
    states: Any, t: Any, *, controls: Any = None, order: int = 1, names: Any = None, missing: str = "raise"
) -> TimeSeries:
    """Check one run or several. The arguments are those of `discover_dynamics`.

    There is one more choice for ``missing``. With "keep", a state may lack samples and a time may be repeated.
    """
    if not isinstance(order, numbers.Integral) or isinstance(order, bool) or order not in (1, 2):
        raise InputError(f"order must be 1 or 2, not {order!r}.")
    if t is None:
        raise InputError("Say when the samples were taken: pass t as the times, the name of their column, or a step.")
    if not _has_several_runs(states, t):
        return _read_run(states, t, controls, order=int(order), names=names, missing=missing)

    times_by_run = _broadcast_to_runs(t, "t", len(states), dimensions_per_run=1)
    controls_by_run = _broadcast_to_runs(controls, "controls", len(states), dimensions_per_run=2)
    all_series = []
    notes = []
    for index, (table, times, run_controls) in enumerate(zip(states, times_by_run, controls_by_run, strict=True)):
        try:
            series = _read_run(table, times, run_controls, order=int(order), names=names, missing=missing)
        except InputError as error:
            raise InputError(f"Run {index}: {error}") from None
        all_series.append(series)
        notes += [f"Run {index}: {note}" for note in series.notes]

    first = all_series[0]
    runs = tuple(_reorder_variables(series, first.variables)[0] for series in all_series)
    return TimeSeries(first.variables, runs, has_names=first.has_names, notes=tuple(notes))


def read_runs_of_system(variables: Variables, states: Any, t: Any, controls: Any) -> tuple[Run, ...]:
    """Read further runs of a known system. Columns without names are taken in the order of its states."""
    frame = as_frame(states[0] if _has_several_runs(states, t) else states)
    names = None
    if not frame.named and len(frame.names) == len(variables.states):
        names = variables.states
    column_names = match_names([variables.time, *variables.states, *variables.controls], frame.names)
    if t is None:
        t = column_names.get(variables.time, variables.time)
    if controls is None:
        controls = [column_names.get(name, name) for name in variables.controls]
    series = read_time_series(states, t, controls=controls, order=variables.order, names=names)
    return _reorder_variables(series, variables)


def _reorder_variables(series: TimeSeries, wanted: Variables) -> tuple[Run, ...]:
    """Return the runs with their rows in the order of the wanted variables."""
    given_names = series.variables.states + series.variables.controls
    wanted_names = wanted.states + wanted.controls
    matches = match_names(wanted_names, given_names)
    if not len(given_names) == len(wanted_names) == len(matches):
        raise InputError(
            f"Every run must have the columns {format_items(wanted_names)}, but one has {format_items(given_names)}."
        )
    rows = [given_names.index(matches[name]) for name in wanted_names]
    return tuple(Run(run.t, run.values[rows]) for run in series.runs)


def _has_several_runs(states: Any, t: Any) -> bool:
    """Whether ``states`` is a list of tables, or a list of series of a single state that each have their own times."""
    if not _is_nonempty_list(states):
        return False
    first = states[0]
    if isinstance(first, Mapping) and all(np.ndim(value) == 0 for value in first.values()):
        return False  # a table given as a dict for each row, which the reader of tables will explain
    if _is_table(first):
        return True
    return _is_nonempty_list(t) and np.ndim(first) == 1 and np.size(t[0]) == len(first) > 1


def _is_table(value: Any) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "columns") or as_array(value, "a run").ndim == 2


def _is_nonempty_list(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0 and len(value) > 0
    return isinstance(value, list | tuple) and len(value) > 0


def _broadcast_to_runs(given: Any, argument: str, run_count: int, *, dimensions_per_run: int) -> Sequence[Any]:
    """Return an argument's value for each run. It was given either for each run, or once for all."""
    may_list_runs = isinstance(given, list | tuple) or np.ndim(given) == dimensions_per_run + 1
    lists_runs = may_list_runs and _is_nonempty_list(given) and not np.isscalar(given[0])
    if not lists_runs:
        return [given] * run_count
    if len(given) != run_count:
        raise InputError(
            f"There are {run_count} runs, but {argument} lists {len(given)}. Give one for each, or one for all."
        )
    return list(given)


def _read_run(table: Any, t: Any, controls: Any, *, order: int, names: Any, missing: str) -> TimeSeries:
    frame, time_name = _add_time(as_frame(table, names), t)
    frame, control_names = _add_controls(frame, controls)
    state_names = tuple(name for name in frame.names if name != time_name and name not in control_names)
    if not state_names:
        raise InputError("There is no state to find an equation for: each column is the time or a control.")
    variables = Variables(time=time_name, states=state_names, controls=control_names, order=order)
    for rate_name in variables.first_order_states[len(state_names) :]:
        if rate_name in frame.names:
            raise InputError(f"With order=2, {rate_name!r} is the name of a rate. Rename that column, or use order=1.")

    values = _convert_to_floats(frame, allow_missing=missing != "raise")
    required_names = (time_name, *control_names) if missing == "keep" else frame.names
    required = [frame.names.index(name) for name in required_names]
    kept_rows = np.flatnonzero(~np.isnan(values[required]).any(axis=0))
    ordered = [frame.names.index(name) for name in (time_name, *state_names, *control_names)]
    times, *columns = values[ordered][:, kept_rows]
    _check_increasing(times, frame, kept_rows, allow_repeats=missing == "keep")

    notes = list(frame.notes)
    if len(kept_rows) < len(frame):
        notes.append(f"{len(frame) - len(kept_rows):,} of {len(frame):,} rows had a missing cell and were dropped.")
    return TimeSeries(variables, (Run(times, np.array(columns)),), has_names=frame.named, notes=tuple(notes))


def _add_time(frame: Frame, t: Any) -> tuple[Frame, str]:
    """Return a frame that has a column for the time, and the name of that column."""
    if isinstance(t, str):
        return frame, frame.names[frame.find_column(t, "t")]

    name = getattr(t, "name", None)
    if not isinstance(name, str):
        name = "t"
    if name in frame.names and np.array_equal(frame.columns[frame.names.index(name)], t):
        return _add_time(frame, name)
    while name in frame.names:
        name += "_"

    times = t
    if isinstance(t, numbers.Real):
        if isinstance(t, bool) or not 0 < float(t) < np.inf:
            raise InputError(f"As one number, t is the step between samples. It must be above 0, not {t!r}.")
        times = float(t) * np.arange(len(frame))
    return frame.add_column(name, times, "t"), name


def _add_controls(frame: Frame, controls: Any) -> tuple[Frame, tuple[str, ...]]:
    """Return a frame that has a column for each control, and the names of those columns."""
    if controls is None:
        return frame, ()
    if isinstance(controls, str):
        controls = [controls]
    if isinstance(controls, list | tuple) and all(isinstance(name, str) for name in controls):
        column_names = [frame.names[frame.find_column(name, "controls")] for name in controls]
        return frame, tuple(dict.fromkeys(column_names))

    if callable(controls) or (isinstance(controls, Mapping) and any(map(callable, controls.values()))):
        raise InputError("controls must be measured values, one for each time, or the names of their columns.")
    given = as_frame(controls)
    names = given.names if given.named else tuple(f"u{index}" for index in range(len(given.names)))
    for name, column in zip(names, given.columns, strict=True):
        if name in frame.names:
            raise InputError(f"{name!r} is both a state and a control. If it is a column, pass only its name.")
        frame = frame.add_column(name, column, f"The control {name!r}")
    return frame, names


def _convert_to_floats(frame: Frame, *, allow_missing: bool) -> Floats:
    """Return a row of floats for each column. A missing cell is NaN if that is allowed, and an error otherwise."""
    advice = None if allow_missing else 'Fill it in, or pass missing="drop" to leave such rows out.'
    rows = []
    for position, name in enumerate(frame.names):
        values = cells.encode(frame, position, Column(name), categories=False)
        cells.check_finite(frame, name, values, advice)
        rows.append(values)
    return np.array(rows)


def _check_increasing(t: Floats, frame: Frame, rows: Array, *, allow_repeats: bool) -> None:
    """Refuse times that do not increase. ``rows`` holds the frame's row for each time."""
    steps = np.diff(t)
    violations = np.flatnonzero(steps < 0 if allow_repeats else steps <= 0)
    if len(violations):
        index = violations[0]
        row_name = frame.describe_row(int(rows[index + 1]))
        raise InputError(
            f"Time must increase, but goes from {t[index]:.15g} to {t[index + 1]:.15g} in {row_name}. "
            "Sort the rows, merge repeated times, and give separate runs separately."
        )
