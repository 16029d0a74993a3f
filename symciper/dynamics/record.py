"""Checking time series: one run or several, each with its times, states and controls."""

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
from symciper.errors import InputError, listing
from symciper.notes import Note
from symciper.results.estimates import Estimate
from symciper.results.fitted_model import FittedModel


class Run(NamedTuple):
    """Increasing times, and a row of values for each state and then each control."""

    t: Floats
    values: Floats

    @property
    def from_zero(self) -> "Run":
        """The run timed from its own start. Between time stamps, too few digits are left."""
        return Run(self.t - self.t[0], self.values)


@dataclass(frozen=True)
class Variables:
    """The names in a system. A control with the name of the time is the time itself."""

    time: str
    states: tuple[str, ...]
    controls: tuple[str, ...]
    order: int

    @property
    def phase(self) -> tuple[str, ...]:
        """What a simulation sets out from: the states and, in second order, their rates."""
        return tuple(name + "'" * primes for primes in range(self.order) for name in self.states)

    @property
    def inputs(self) -> tuple[str, ...]:
        return *self.phase, *self.controls

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(map(Column, self.inputs))

    def target(self, state: str) -> str:
        return state + "'" * self.order


@dataclass(frozen=True)
class Record:
    """Checked runs, whether their columns came with names, and what the user should know of their reading."""

    variables: Variables
    runs: tuple[Run, ...]
    named: bool
    notes: tuple[str, ...]


class Motion(NamedTuple):
    """What a `System` is the face of: a finding for each state, the number of samples, and the runs for pictures.

    The user's own equations also have ``parameters``, and the ``starts`` of the runs.
    """

    variables: Variables
    findings: tuple[FittedModel, ...]
    rows: int
    notes: tuple[Note, ...]
    runs: tuple[Run, ...] = ()
    verdict: str | None = None
    reason: str = ""
    parameters: dict[str, Estimate] | None = None
    starts: tuple[tuple[float, ...], ...] = ()


def read(
    states: Any, t: Any, controls: Any = None, order: int = 1, names: Any = None, missing: str = "raise"
) -> Record:
    """Check some runs. With ``missing="keep"`` a state may lack samples, and a time may be repeated."""
    if not isinstance(order, numbers.Integral) or isinstance(order, bool) or order not in (1, 2):
        raise InputError(f"order must be 1 or 2, not {order!r}.")
    if t is None:
        raise InputError("Say when the samples were taken: pass t as the times, the name of their column, or a step.")
    if not _several(states, t):
        return _read_run(states, t, controls, int(order), names, missing)
    records = []
    each = zip(states, _for_each(t, "t", len(states)), _for_each(controls, "controls", len(states)), strict=True)
    for index, (table, times, inputs) in enumerate(each):
        try:
            records.append(_read_run(table, times, inputs, int(order), names, missing))
        except InputError as error:
            raise InputError(f"Run {index}: {error}") from None
    first = records[0]
    notes = (f"Run {index}: {note}" for index, record in enumerate(records) for note in record.notes)
    return Record(first.variables, tuple(_aligned(r, first.variables)[0] for r in records), first.named, tuple(notes))


def read_like(variables: Variables, states: Any, t: Any, controls: Any) -> tuple[Run, ...]:
    """Read further runs of a known system. Columns without names are taken in its order."""
    several = _several(states, t)
    frame = as_frame(states[0] if several else states)
    names = variables.states if not frame.named and len(frame.names) == len(variables.states) else None
    spelt = match_names([variables.time, *variables.states, *variables.controls], frame.names)
    time = spelt.get(variables.time, variables.time) if t is None else t
    driving = [spelt.get(name, name) for name in variables.controls] if controls is None else controls
    return _aligned(read(states, time, driving, variables.order, names), variables)


def _aligned(record: Record, wanted: Variables) -> tuple[Run, ...]:
    """Return a record's runs with their rows in the order of some variables."""
    own, names = (*record.variables.states, *record.variables.controls), (*wanted.states, *wanted.controls)
    spelt = match_names(names, own)
    if not len(own) == len(names) == len(spelt):
        raise InputError(f"Every run must have the columns {listing(names)}, but one has {listing(own)}.")
    return tuple(Run(run.t, run.values[[own.index(spelt[name]) for name in names]]) for run in record.runs)


def _numbers_in(frame: Frame, way_out: str | None) -> Floats:
    """Return a row of floats for each column. Missing cells are NaN, unless there is a ``way_out`` to offer."""
    rows = []
    for position, name in enumerate(frame.names):
        rows.append(cells.encode(frame, position, Column(name), categories=False))
        cells.check_finite(frame, name, rows[-1], way_out)
    return np.array(rows)


def _check_increasing(t: Floats, frame: Frame, rows: Array, repeats: bool) -> None:
    if len(wrong := np.flatnonzero(np.diff(t) < 0 if repeats else np.diff(t) <= 0)):
        before, after = t[wrong[0] : wrong[0] + 2]
        place = frame.row(int(rows[wrong[0] + 1]))
        raise InputError(
            f"Time must increase, but goes from {before:.15g} to {after:.15g} in {place}. "
            "Sort the rows, merge repeated times, and give separate runs separately."
        )


def _is_table(value: Any) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "columns") or as_array(value, "a run").ndim == 2


def _is_list(value: Any) -> bool:
    return (isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)) and len(value) > 0


def _several(states: Any, t: Any) -> bool:
    """Whether these are several runs: a list of tables or, with a list of times for each, of single states."""
    if not _is_list(states):
        return False
    if isinstance(states[0], Mapping) and not any(map(np.ndim, states[0].values())):
        return False  # rows as records, which the reader of tables explains
    return _is_table(states[0]) or (_is_list(t) and np.ndim(states[0]) == 1 and np.size(t[0]) == len(states[0]) > 1)


def _for_each(given: Any, role: str, count: int) -> Sequence[Any]:
    """Return what was given for each run, or once for all."""
    listed = isinstance(given, list | tuple) or np.ndim(given) == (2 if role == "t" else 3)
    if not (listed and _is_list(given)) or np.isscalar(given[0]):
        return [given] * count
    if len(given) != count:
        raise InputError(f"There are {count} runs, but {role} lists {len(given)}. Give one for each, or one for all.")
    return list(given)


def _read_run(table: Any, t: Any, controls: Any, order: int, names: Any, missing: str) -> Record:
    frame = as_frame(table, names)
    if isinstance(t, str):
        time = frame.names[frame.position(t, "t")]
    else:
        own = getattr(t, "name", None)
        time = own if isinstance(own, str) else "t"
        if time in frame.names and np.array_equal(frame.columns[frame.names.index(time)], t):
            return _read_run(table, time, controls, order, names, missing)
        while time in frame.names:
            time += "_"
        frame = frame.joined(time, _times(t, len(frame)), "t")
    frame, driving = _with_controls(frame, controls)
    variables = Variables(time, tuple(n for n in frame.names if n != time and n not in driving), driving, order)
    if not variables.states:
        raise InputError("There is no state to find an equation for: each column is the time or a control.")
    derived = [name + "'" for name in variables.states] if order == 2 else []
    if taken := [name for name in derived if name in frame.names]:
        raise InputError(f"With order=2, {taken[0]!r} is the name of a rate. Rename that column, or use order=1.")
    values = _numbers_in(
        frame, None if missing != "raise" else 'Fill it in, or pass missing="drop" to leave such rows out.'
    )
    needed = [frame.names.index(name) for name in ((time, *driving) if missing == "keep" else frame.names)]
    kept = np.flatnonzero(~np.isnan(values[needed]).any(axis=0))
    times, *rest = values[[frame.names.index(name) for name in (time, *variables.states, *driving)]][:, kept]
    _check_increasing(times, frame, kept, missing == "keep")
    notes = list(frame.notes)
    if len(kept) < len(frame):
        notes.append(f"{len(frame) - len(kept):,} of {len(frame):,} rows had a missing cell and were dropped.")
    return Record(variables, (Run(times, np.array(rest)),), frame.named, tuple(notes))


def _times(t: Any, count: int) -> Any:
    if not isinstance(t, numbers.Real):
        return t
    if isinstance(t, bool) or not 0 < float(t) < np.inf:
        raise InputError(f"As one number, t is the step between samples. It must be above 0, not {t!r}.")
    return float(t) * np.arange(count)


def _with_controls(frame: Frame, controls: Any) -> tuple[Frame, tuple[str, ...]]:
    """Return a frame that holds the controls too, and their names."""
    controls = [] if controls is None else [controls] if isinstance(controls, str) else controls
    if isinstance(controls, list | tuple) and all(isinstance(name, str) for name in controls):
        return frame, tuple(dict.fromkeys(frame.names[frame.position(name, "controls")] for name in controls))
    if callable(controls) or (isinstance(controls, Mapping) and any(map(callable, controls.values()))):
        raise InputError("controls must be measured values, one for each time, or the names of their columns.")
    given = as_frame(controls)
    names = given.names if given.named else tuple(f"u{index}" for index in range(len(given.names)))
    for name, column in zip(names, given.columns, strict=True):
        if name in frame.names:
            raise InputError(f"{name!r} is both a state and a control. If it is a column, pass only its name.")
        frame = frame.joined(name, column, f"The control {name!r}")
    return frame, names
