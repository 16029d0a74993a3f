"""Solving a system, and saying where and why a solution ends early."""

import functools
import numbers
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy

from symciper.algebra.notation import Column, Notation
from symciper.arrays import Floats
from symciper.data.names import match_names
from symciper.dynamics.record import Motion, Variables
from symciper.errors import InputError, listing, suggestion, warn

METHODS = ("LSODA", "DOP853", "RK45", "RK23", "Radau", "BDF")
MOST_STEPS = 100_000  # from one of the times asked for to the next
FAR = 100.0  # times the largest value in the samples or at the start
_ONE_AT_A_TIME = threading.RLock()  # older SciPy keeps the state of LSODA in globals

Signal = Callable[[float], Any]


class Solution(NamedTuple):
    """A row for each time, and why the rows are NaN from some time on, if they are."""

    values: Floats
    failure: str | None


class _Undefined(Exception):
    """Leaves a solver, which may never return from a derivative that is not finite."""

    def __init__(self, time: float) -> None:
        self.time = time


def simulate(motion: Motion, x0: Any, t: Any, controls: Any, method: str, rtol: float) -> Floats:
    times = _numbers(t, "t")
    if times.ndim != 1 or not len(times) or (np.diff(times) <= 0).any():
        raise InputError("t must be a list of times that increase. The first is that of x0.")
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. {suggestion(method, METHODS)}")
    if not (isinstance(rtol, numbers.Real) and 1e-13 <= rtol < 1):
        raise InputError(f"rtol must be a number from 1e-13 to below 1, not {rtol!r}.")
    start, signals = _start(x0, motion.variables), signals_of(controls, motion.variables, times)
    values, failure = Integrator(motion, method, rtol).solve(start, times, signals)
    if failure:
        lost = np.isnan(values[:, 0]).sum()
        warn(f"{failure} The last {lost:,} of {len(times):,} rows are NaN.", stacklevel=3)
    return values


class Integrator:
    """A system's right-hand side, compiled, and a way to integrate it."""

    def __init__(self, motion: Motion, method: str = "LSODA", rtol: float = 1e-9) -> None:
        variables, models = motion.variables, motion.findings
        self.variables, self.method, self.rtol = variables, method, rtol
        # Users' names never reach lambdify, which would run them.
        notation = Notation(tuple(Column(f"v{index}") for index in range(len(variables.inputs))))
        rates = notation.symbols[len(variables.states) : len(variables.phase)]
        sides = [replace(model.equation, notation=notation).expr() for model in models]
        self.sides = sympy.lambdify(notation.symbols, [*rates, *sides], "numpy")
        statistics = models[0].statistics
        self.sizes = np.maximum(np.abs(statistics.low), np.abs(statistics.high))[: len(variables.phase)]

    def solve(self, start: Floats, t: Floats, signals: Sequence[Signal]) -> Solution:
        from scipy import integrate

        values, elapsed = np.full((len(t), len(start)), np.nan), t - t[0]
        values[0], done, steps, reached, last = start, 1, 0, 0.0, start
        if len(t) == 1:
            return Solution(values, None)

        def derivatives(since: float, state: Floats) -> Floats:
            rates = np.array(self.sides(*state, *(signal(t[0] + since) for signal in signals)), dtype=float)
            if not np.isfinite(rates).all():
                raise _Undefined(since)
            return rates

        atol = 1e-3 * self.rtol * np.where(self.sizes > 0, self.sizes, 1)
        longest = np.diff(t).max() if signals else np.inf  # or a solver at rest would step over a pulse
        kind = functools.partial(getattr(integrate, self.method), max_step=longest, rtol=self.rtol, atol=atol)
        solver, first_step, reason = None, None, "needs steps too short to go on"
        with np.errstate(all="ignore"), _ONE_AT_A_TIME:
            while done < len(t) and steps < MOST_STEPS:
                steps += 1
                try:
                    solver = solver or kind(derivatives, reached, last, elapsed[-1], first_step=first_step)
                    solver.step()
                    if solver.status == "failed" or not solver.t > reached or not np.isfinite(solver.y).all():
                        break
                    if solver.t >= elapsed[done]:
                        upto = int(np.searchsorted(elapsed, solver.t, "right"))
                        values[done:upto], done, steps = solver.dense_output()(elapsed[done:upto]).T, upto, 0
                    reached, last = solver.t, solver.y.copy()
                except _Undefined as trial:
                    # A long step can overshoot a domain that the solution stays in, so try a shorter one.
                    solver, first_step = None, (min(trial.time, elapsed[-1]) - reached) / 4
                    if not first_step > self.rtol * elapsed[done] / 100:
                        reason = "leaves the domain of its equations"
                        break
        if steps == MOST_STEPS:
            reason = f"takes over {MOST_STEPS:,} steps from one time to the next, and was given up"
        return Solution(values, None if done == len(t) else self._failure(reason, t[0] + reached, start, last))

    def _failure(self, reason: str, time: float, start: Floats, last: Floats) -> str:
        growth = np.abs(last) / np.maximum(self.sizes, np.abs(start)).clip(1e-150)
        when, worst = f"at {self.variables.time} = {time:.6g}", int(growth.argmax())
        if growth[worst] > FAR:
            return f"The solution blows up {when}, where {self.variables.phase[worst]} has reached {last[worst]:.3g}."
        where = ", ".join(f"{name} = {value:.3g}" for name, value in zip(self.variables.phase, last, strict=True))
        return f"The solution {reason} {when}, where {where}."


def signals_of(controls: Any, variables: Variables, t: Floats) -> list[Signal]:
    """Return each control as a function of the time."""
    wanted = [name for name in variables.controls if name != variables.time]
    if controls is not None and not wanted:
        raise InputError("This system has no controls. Leave them out.")
    if not (isinstance(controls, dict) or hasattr(controls, "columns")):
        controls = {wanted[0]: controls} if len(wanted) == 1 and controls is not None else {}
    spelt = match_names([*variables.inputs, variables.time], getattr(controls, "columns", controls))
    if lacking := [name for name in wanted if name not in spelt]:
        raise InputError(
            f"The controls {listing(lacking)} are needed. Pass controls as a dict that holds, for each, a number, "
            "a function of the time, or a value for each of the times."
        )
    return [
        np.float64 if name == variables.time else _signal(controls[spelt[name]], name, t) for name in variables.controls
    ]


def _signal(given: Any, name: str, t: Floats) -> Signal:
    role = f"The control {name!r}"
    if callable(given):
        if _numbers(given(t[0]), role).ndim:
            raise InputError(f"{role} must return one number for a time.")
        return lambda time: np.float64(given(time))
    values = _numbers(given, role)
    if values.shape not in ((), t.shape):
        raise InputError(f"{role} has the shape {values.shape}, but there are {len(t):,} times.")
    samples = np.broadcast_to(values, t.shape).copy()
    return lambda time: np.interp(time, t, samples)


def _start(x0: Any, variables: Variables) -> Floats:
    names = variables.phase
    if hasattr(x0, "keys") and not all(isinstance(key, int) for key in x0.keys()):  # noqa: SIM118 (a Series too)
        spelt = match_names([*variables.inputs, variables.time], x0.keys())
        if lacking := [name for name in names if name not in spelt]:
            raise InputError(f"x0 has no value for {listing(lacking)}. It needs one for each of {listing(names)}.")
        x0 = [x0[spelt[name]] for name in names]
    start = np.atleast_1d(_numbers(x0, "x0"))
    if start.shape != (len(names),):
        raise InputError(f"x0 needs one number for each of {listing(names)}, but has the shape {start.shape}.")
    return start


def _numbers(given: Any, role: str) -> Floats:
    try:
        values = np.array(given)
        if values.dtype.kind in "biufO" and np.isfinite(floats := values.astype(float)).all():
            return floats
    except (TypeError, ValueError):
        pass
    raise InputError(f"{role} must hold only finite numbers.")
