"""`discover_dynamics`."""

import functools
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symciper import budgets
from symciper.algebra.notation import Notation
from symciper.data.block import Block, Memory
from symciper.data.table import Table
from symciper.dynamics import curves
from symciper.dynamics.record import Motion, Record, Run, Variables, read
from symciper.dynamics.starts import other_starts
from symciper.dynamics.state_options import shared_options, state_options
from symciper.dynamics.system import System
from symciper.dynamics.weighing import Rows, weigh
from symciper.dynamics.windows import Windows, windows_of
from symciper.errors import InputError
from symciper.findings.evidence import Evidence, Finding
from symciper.notes import Note, Topic
from symciper.request.demands import Request
from symciper.request.options import Options
from symciper.search.agenda import Agenda
from symciper.search.clock import Clock
from symciper.search.conclusion import concluded
from symciper.search.neighbours import RULES

SURPLUS = 3.0  # errors this many times what the noise explains get a note
FEW_SAMPLES = 50

_CUT_SHORT = {"time_limit": "stopped at the time limit", "interrupted": "was interrupted"}


def discover_dynamics(states: Any, t: Any = None, *, controls: Any = None, order: int = 1, **options: Any) -> System:
    """Find the shortest differential equation for each of some time series.

    Noisy samples are never differentiated: both sides of an equation are averaged over windows of time.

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
        ``require={"x": "y"}``. A language can have no links and no ratios: "laws" leaves them out here.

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
    """
    shared = shared_options(options)
    deadline = time.perf_counter() + (shared.time_limit or math.inf)
    record = read(states, t, controls, order, shared.names, shared.missing == "drop")
    variables, findings = record.variables, []
    wishes = state_options(options, variables)
    parts, gaps = curves.stretches(record.runs, len(variables.controls))
    idle = _idle(parts, variables)
    notes = [*(Note(Topic.TABLE, text) for text in (*record.notes, *gaps)), *idle.values()]
    with np.errstate(all="ignore"):  # candidates may overflow or be undefined; such fits are refused
        batches = windows_of(parts, variables)
        for state, own in enumerate(wishes):
            clock = Clock(max(deadline - time.perf_counter(), 1e-9) / (len(wishes) - state), shared.progress)
            finding, cut_short = _settle(batches, record, idle, state, own, clock)
            if cut_short == "interrupted":
                deadline = -math.inf
            findings.append(finding)
    if (count := sum(len(part.t) for part in parts)) < FEW_SAMPLES:
        notes.append(Note(Topic.TABLE, f"With only {count} samples, a term has to be strong to be found."))
    return System(Motion(variables, tuple(findings), count, tuple(notes), record.runs))


def _settle(
    batches: Sequence[Windows], record: Record, idle: dict[int, Note], state: int, options: Options, clock: Clock
) -> tuple[Finding, str | None]:
    """Search for one state's equation, weigh the windows by it, and search again until its terms stay."""
    name = record.variables.target(record.variables.states[state])
    rows, notes = weigh(batches, state, None), []
    earlier: list[Finding] = []
    for _ in range(budgets.ROUNDS):
        floored = replace(options, precision=max(rows.floor, options.precision or 0))
        if not (earlier or options.laws or options.names_terms):
            # The first round only finds a pilot. With its weights unknown, high degrees would fit the noise.
            floored = replace(
                floored, max_degree=min(d for d in (options.max_degree, budgets.DENSE_DEGREES[0]) if d is not None)
            )
        try:
            request = Request(_table(batches, record, idle, state, rows), floored)
            found = concluded(Agenda(request, clock, [*RULES, functools.partial(other_starts, earlier)]))
        except InputError as error:
            raise InputError(f"For {name}: {error}") from None
        finding, cut_short = found.best, found.stop_reason if found.stop_reason in _CUT_SHORT else None
        if cut_short:
            finding = earlier[-1] if earlier else finding
            notes.append(Note(Topic.SEARCH, f"The search {_CUT_SHORT[cut_short]}, and this is the best so far."))
            break
        rows = weigh(batches, state, finding.equation)
        if any(finding.equation.structure == other.equation.structure for other in earlier):
            break
        earlier.append(finding)
    if not notes and rows.surplus > SURPLUS and finding.evidence.rmse > (options.precision or 0):
        text = (
            f"The errors are {rows.surplus:,.0f} times what the noise in the samples explains. A state, a control "
            "or a kind of term may be missing, or the system may be driven by noise."
        )
        notes.append(Note(Topic.ERRORS, text))
    # The search takes the floor for a precision that was asked for, and would report missing it.
    kept = (
        note
        for note in finding.evidence.notes
        if floored.precision == options.precision or note.topic != Topic.PRECISION
    )
    evidence = replace(_no_surer_than(finding.evidence, rows.floor * bool(rows.target.any())), notes=(*kept, *notes))
    return Finding(finding.equation, evidence), cut_short


def _no_surer_than(evidence: Evidence, floor: float) -> Evidence:
    """Raise the errors to those of the quadrature, or clean samples would vouch for digits that are wrong."""
    if not 0 < evidence.sigma < floor:
        return evidence
    spread = evidence.spread * (floor / evidence.sigma)
    return replace(evidence, rmse=floor, sigma=floor, max_error=max(evidence.max_error, floor), spread=spread)


def _table(batches: Sequence[Windows], record: Record, idle: dict[int, Note], state: int, rows: Rows) -> Table:
    variables = record.variables
    block = Block(rows.inputs, rows.target, windows=rows.operator)
    values = np.vstack([block.inputs, np.concatenate([batch.nodes.derivatives[state] for batch in batches])])
    return Table(
        Notation(variables.columns, variables.target(variables.states[state]), record.named),
        Memory(block),
        block,
        complete=True,
        rows=len(block),
        weight=float(len(block)),
        low=values.min(axis=1),
        high=values.max(axis=1),
        idle=idle,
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
