"""`discover_dynamics`."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.notation import Notation
from symciper.data.block import Block, Memory, carry_on
from symciper.data.table import Table
from symciper.discovery.conclusion import run_and_report
from symciper.discovery.rules import RULES
from symciper.dynamics import splines
from symciper.dynamics.descent import descended
from symciper.dynamics.record import Motion, Record, Run, Variables, read
from symciper.dynamics.rows import first_guess, rows_of
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.starts import other_starts
from symciper.dynamics.state_options import shared_options, state_options
from symciper.dynamics.system import System
from symciper.dynamics.system_search import SystemSearch
from symciper.dynamics.verdict import verdict_on
from symciper.dynamics.whitening import Rows, weigh
from symciper.dynamics.windows import windows_of
from symciper.errors import InputError
from symciper.notes import Note, Topic
from symciper.request.options import Options
from symciper.request.request import Request
from symciper.results.fitted_model import FitStatistics, FittedModel
from symciper.search.clock import Clock, Timer
from symciper.search.scheduler import Scheduler

FEW_SAMPLES = 50

Tabler = Callable[[int, Rows], Table]

_CUT_SHORT = {
    reason: Note(Topic.SEARCH, f"The search {text}, and this is the best so far.")
    for reason, text in (("time_limit", "stopped at the time limit"), ("interrupted", "was interrupted"))
}


def discover_dynamics(states: Any, t: Any = None, *, controls: Any = None, order: int = 1, **options: Any) -> System:
    """Find the shortest differential equation for each of some time series.

    Noisy samples are never differentiated: equations are integrated, and judged against the samples themselves.

    Parameters
    ----------
    states : DataFrame, dict of columns, array of shape (samples, states), or a list of these
        One run, or several of the same system. Each column is a state, unless it is the time or a control.
    t : str, array, number, or a list of these
        The name of the time's column, the times, or the step between samples. Time must increase. Its steps
        may be uneven, and nothing is assumed across a gap.
    controls : list of str, table, or a list of tables, optional
        Inputs that get no equation: the names of columns, or their values at the same times. Name the time
        as a control if the equations may depend on it.
    order : {1, 2}
        With 2 the states are positions. Each gets an equation for ``x''``, which may use the rates ``x'``.
    **options
        As for `discover`: ``names``, ``missing``, ``time_limit`` (for the whole system) and ``progress``; the
        constraints; ``language``, ``intercept``, ``center`` (by default False), ``score``, ``precision``,
        ``initial`` and ``beam_width``. All but the first four may be a dict by state, as in
        ``require={"x": "y"}``.

    Returns
    -------
    System

    Raises
    ------
    InputError
        If time does not increase, there are too few samples, or a column or an option cannot be used.

    Examples
    --------
    >>> t = np.linspace(0, 10, 200)
    >>> print(discover_dynamics({"x": np.sin(2 * t), "v": 2 * np.cos(2 * t)}, t))
    x' = v
    v' = -4*x
    <BLANKLINE>
    Verdict: law. Its solution misses the samples only by noise, and no rival is near.
    """
    shared = shared_options(options)
    time = Timer(shared.time_limit, shared.progress)
    record = read(states, t, controls, order, shared.names, shared.missing)
    variables, wishes = record.variables, state_options(options, record.variables)
    integrates = len(variables.phase) <= DYNAMICS_SETTINGS.path_states
    parts, texts = splines.stretches(
        record.runs, len(variables.controls), splines.LEAST_RUN if integrates else splines.LEAST_SAMPLES
    )
    idle, count = _idle(parts, variables), sum(len(part.t) for part in parts)
    most = min(
        DYNAMICS_SETTINGS.path_samples if integrates else count,
        (shared.time_limit or math.inf) * DYNAMICS_SETTINGS.samples_a_second + 200,
    )
    if count > most:
        (parts, used), total = splines.fewer(parts, len(variables.states), int(most)), count
        if (count := min(used, total)) < 0.99 * total:
            texts.append(f"Only the first {count:,} of {total:,} samples were used, to save time.")
    if count < FEW_SAMPLES:
        texts.append(f"With only {count} samples, a term has to be strong to be found.")
    table = functools.partial(_table, record, idle)
    with np.errstate(all="ignore"):  # candidates may overflow or be undefined; such fits are refused
        models, trial = _pilots(parts, variables, wishes, table, time, integrates), None
        with contextlib.suppress(ArithmeticError):
            trial = (
                SystemSearch(first_guess(parts, variables, [f.equation for f in models]), models, table, time.clock)
                if integrates and not time.stopped
                else None
            )
        if trial:
            time.within(functools.partial(trial.run, wishes, time.check))
            models = [
                _reported(*trial.final(state), own, time.stopped or trial.cut_short.get(state))
                for state, own in enumerate(wishes)
            ]
        verdict = verdict_on(trial, models, variables, bool(time.stopped))
    notes = *(Note(Topic.TABLE, text) for text in (*record.notes, *texts)), *idle.values()
    return System(Motion(variables, tuple(models), count, notes, record.runs, *verdict))


def _pilots(
    parts: Sequence[Run], variables: Variables, wishes: Sequence[Options], table: Tabler, time: Timer, rough: bool
) -> list[FittedModel]:
    """Find equations from splines through the samples. ``rough`` ones need only be good enough to fit a path with."""
    long = [part for part in parts if len(part.t) >= splines.LEAST_SAMPLES]
    if rough and 2 * sum(len(part.t) for part in long) < sum(len(part.t) for part in parts):
        still = [Equation(Notation(variables.columns), (), (), None)] * len(wishes)
        here = descended(first_guess(parts, variables, still), carry_on)
        weighings = [functools.partial(lambda state, _: rows_of(here, still, state), i) for i in range(len(wishes))]
    else:
        batches = windows_of(long, variables)
        weighings = [functools.partial(weigh, batches, state) for state in range(len(wishes))]
    models = []
    for state, (own, weighing) in enumerate(zip(wishes, weighings, strict=True)):
        clock = time.clock((0.5 if rough else 1) / (len(wishes) - state))
        try:
            model, cut_short = _settle(weighing, functools.partial(table, state), own, clock, rough)
        except InputError as error:
            raise InputError(f"For {variables.target(variables.states[state])}: {error}") from None
        time.stopped = time.stopped or (cut_short if cut_short == "interrupted" or not rough else None)
        models.append(_reported(model, 0, own, time.stopped or cut_short))
    return models


def _settle(
    weighing: Callable[[Equation | None], Rows],
    table: Callable[[Rows], Table],
    options: Options,
    clock: Clock,
    rough: bool,
) -> tuple[FittedModel, str | None]:
    """Search for one state's equation, weigh the windows by it, and search again until its terms stay."""
    rows, earlier = weighing(None), list[FittedModel]()
    for turn in range(DYNAMICS_SETTINGS.pilot_rounds if rough else DYNAMICS_SETTINGS.rounds):
        rows = weighing(earlier[-1].equation) if earlier else rows
        floored = replace(options, precision=max(rows.floor, options.precision or 0))
        if (
            rough or not turn
        ) and not options.names_terms:  # with the weights unknown, high degrees would fit the noise
            degree = min(d for d in (options.max_degree, DYNAMICS_SETTINGS.dense_degrees[0]) if d is not None)
            floored = replace(floored, language="polynomial", max_degree=degree)
        scheduler = Scheduler(Request(table(rows), floored), clock, [*RULES, functools.partial(other_starts, earlier)])
        model = (found := run_and_report(scheduler)).best
        if found.cut_short:
            return _reported(
                earlier[-1] if earlier else model, rows.floor, options, found.stop_reason
            ), found.stop_reason
        if any(model.equation.structure == other.equation.structure for other in earlier):
            break
        earlier.append(model)
    return _reported(model, rows.floor, options, None), None


def _reported(model: FittedModel, floor: float, options: Options, cut_short: str | None) -> FittedModel:
    """Return an equation with the notes that are meant for the user. The floor was no precision of theirs."""
    asked = options.precision is not None and options.precision >= floor
    notes = [note for note in model.statistics.notes if asked or note.topic != Topic.PRECISION]
    notes = [note for note in notes if note not in _CUT_SHORT.values()] + ([_CUT_SHORT[cut_short]] if cut_short else [])
    return FittedModel(model.equation, replace(_no_surer_than(model.statistics, floor), notes=tuple(notes)))


def _no_surer_than(statistics: FitStatistics, floor: float) -> FitStatistics:
    """Raise the errors to those of the quadrature, or clean samples would vouch for digits that are wrong."""
    if not 0 < statistics.sigma < floor:
        return statistics
    spread = statistics.covariance_root * (floor / statistics.sigma)
    return replace(
        statistics, rmse=floor, sigma=floor, max_error=max(statistics.max_error, floor), covariance_root=spread
    )


def _table(record: Record, idle: dict[int, Note], state: int, rows: Rows) -> Table:
    variables, block = record.variables, Block(rows.inputs, rows.target, windows=rows.operator)
    points = Block(rows.points[:-1], rows.points[-1])
    return Table(
        Notation(variables.columns, variables.target(variables.states[state]), record.named),
        Memory(block),
        block,
        in_memory=True,
        rows=max(rows.independent, 1),
        weight=float(max(rows.independent, 1)),
        low=np.append(rows.inputs.min(axis=1), points.target.min()),
        high=np.append(rows.inputs.max(axis=1), points.target.max()),
        unused=idle,
        noise_loss=rows.noise_misfit,
        stand_in=points[np.argsort(points.hashes(), kind="stable")],
    )


def _idle(parts: Sequence[Run], variables: Variables) -> dict[int, Note]:
    """Return the inputs that cannot help, each with the note that says why."""
    first: dict[bytes, str] = {}
    reasons = {}
    measured = np.hstack([part.values for part in parts])
    for name, values in zip((*variables.states, *variables.controls), measured, strict=True):
        twin = first.setdefault(values.tobytes(), name)
        if twin != name or not np.ptp(values):
            reasons[name] = f"repeats {twin!r}" if np.ptp(values) else "is constant"
    # A rate is set aside with its state.
    owners = (*variables.states * variables.order, *variables.controls)
    return {
        index: Note(Topic.TABLE, f"{variables.inputs[index]!r} is on no right-hand side: it {reasons[owner]}.")
        for index, owner in enumerate(owners)
        if owner in reasons
    }
