"""Integrating a system from an initial state, and explaining where and why a solution ends early.

SciPy's solver classes are stepped here directly, because ``solve_ivp`` cannot follow a solution to the edge of its
domain, such as x = 0 in ``x' = -sqrt(x)``. Its events are checked only after a step has been accepted, but it is a
trial point within a step that leaves the domain. The only safe way out of that step is an exception, on which
``solve_ivp`` would discard the solution so far. It has no limit on the number of steps either.
"""

import numbers
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy

from symciper.algebra.notation import Column, Notation
from symciper.algebra.special import convert_to_special_calls
from symciper.arrays import Floats
from symciper.data.names import match_names
from symciper.dynamics.fitted_system import FittedSystem
from symciper.dynamics.time_series import Variables
from symciper.errors import InputError, format_items, suggest_name, warn

METHODS = ("LSODA", "DOP853", "RK45", "RK23", "Radau", "BDF")
# The most solver steps from one requested time to the next.
MAX_STEPS = 100_000
# A failed solution has blown up if a state is this many times its largest value in the samples or at the start.
BLOW_UP_RATIO = 100.0
# Older versions of SciPy keep the state of LSODA in global variables.
_SOLVER_LOCK = threading.RLock()

ControlFunction = Callable[[float], Any]


class Solution(NamedTuple):
    """The states at some times, with a row for each time. If the rows end in NaN, ``failure`` says why."""

    t: Floats
    values: Floats
    failure: str | None


class _UndefinedRate(Exception):
    """Breaks out of a solver's step. Given a rate that is not finite, a solver might never return."""

    def __init__(self, time: float) -> None:
        self.time = time


def simulate(system: FittedSystem, x0: Any, t: Any, controls: Any, method: str, rtol: float) -> Floats:
    """Check the arguments of `System.simulate`, integrate, and warn if the solution ends early."""
    times = _read_finite_array(t, "t")
    if times.ndim != 1 or not len(times) or (np.diff(times) <= 0).any():
        raise InputError("t must be a list of times that increase. The first is that of x0.")
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. {suggest_name(method, METHODS)}")
    if not (isinstance(rtol, numbers.Real) and 1e-13 <= rtol < 1):
        raise InputError(f"rtol must be a number from 1e-13 to below 1, not {rtol!r}.")
    initial_state = _read_initial_state(x0, system.variables)
    control_functions = read_controls(controls, system.variables, times)

    solution = Integrator(system, method, rtol).solve(initial_state, times, control_functions)
    if solution.failure:
        lost_count = np.isnan(solution.values[:, 0]).sum()
        warn(f"{solution.failure} The last {lost_count:,} of {len(times):,} rows are NaN.", stacklevel=3)
    return solution.values


class Integrator:
    """A system's compiled right-hand side, with a choice of solver.

    Attributes
    ----------
    scales
        The largest magnitude that each state had in the samples.
    """

    def __init__(self, system: FittedSystem, method: str = "LSODA", rtol: float = 1e-9) -> None:
        self.variables = variables = system.variables
        self._method = method
        self._rtol = rtol
        state_count = len(variables.first_order_states)

        # The user's names must never reach lambdify, which would run them as code.
        notation = Notation(tuple(Column(f"v{index}") for index in range(len(variables.inputs))))
        position_rates = notation.symbols[len(variables.states) : state_count]  # none in a first-order system
        right_hand_sides = [replace(model.equation, notation=notation).build_expr() for model in system.models]
        right_hand_sides = [convert_to_special_calls(side) for side in right_hand_sides]  # NumPy has none of SymPy's
        self._compiled_rates = sympy.lambdify(notation.symbols, [*position_rates, *right_hand_sides], "numpy")

        statistics = system.models[0].statistics
        self.scales = np.maximum(np.abs(statistics.low), np.abs(statistics.high))[:state_count]

    def solve(self, initial_state: Floats, t: Floats, controls: Sequence[ControlFunction]) -> Solution:
        """Integrate from ``t[0]`` for as long as the solution can be followed."""
        values = np.full((len(t), len(initial_state)), np.nan)
        values[0] = initial_state
        if len(t) == 1:
            return Solution(t, values, None)

        elapsed = t - t[0]  # the solver counts time from the start
        filled_rows = 1
        steps_since_row = 0
        time_reached = 0.0
        state_reached = initial_state
        solver = None
        first_step = None
        reason = "needs steps too short to go on"
        with np.errstate(all="ignore"), _SOLVER_LOCK:
            while filled_rows < len(t) and steps_since_row < MAX_STEPS:
                steps_since_row += 1
                try:
                    if solver is None:
                        solver = self._start_solver(t, controls, time_reached, state_reached, first_step)
                    solver.step()
                    if solver.status == "failed" or not solver.t > time_reached or not np.isfinite(solver.y).all():
                        break
                    if solver.t >= elapsed[filled_rows]:
                        end = int(np.searchsorted(elapsed, solver.t, side="right"))
                        values[filled_rows:end] = solver.dense_output()(elapsed[filled_rows:end]).T
                        filled_rows = end
                        steps_since_row = 0
                    time_reached = solver.t
                    state_reached = solver.y.copy()
                except _UndefinedRate as undefined:
                    # A long step can overshoot a domain that the solution stays in, so restart with a shorter one.
                    solver = None
                    first_step = (min(undefined.time, elapsed[-1]) - time_reached) / 4
                    if not first_step > self._rtol * elapsed[filled_rows] / 100:
                        reason = "leaves the domain of its equations"
                        break

        if filled_rows == len(t):
            return Solution(t, values, None)
        if steps_since_row == MAX_STEPS:
            reason = f"takes over {MAX_STEPS:,} steps from one time to the next, and was given up"
        return Solution(t, values, self._describe_failure(reason, t[0] + time_reached, initial_state, state_reached))

    def _start_solver(
        self, t: Floats, controls: Sequence[ControlFunction], elapsed: float, state: Floats, first_step: float | None
    ) -> Any:
        """Return a SciPy solver that goes on from a state, ``elapsed`` after ``t[0]``, to the last of the times."""
        from scipy import integrate

        def compute_rates(time: float, current_state: Floats) -> Floats:
            control_values = [control(t[0] + time) for control in controls]
            rates = np.array(self._compiled_rates(*current_state, *control_values), dtype=float)
            if not np.isfinite(rates).all():
                raise _UndefinedRate(time)
            return rates

        # Without a limit on its steps, a solver at rest would step over a pulse in a control.
        max_step = np.diff(t).max() if controls else np.inf
        atol = 1e-3 * self._rtol * np.where(self.scales > 0, self.scales, 1)
        solver_class = getattr(integrate, self._method)
        return solver_class(
            compute_rates,
            t0=elapsed,
            y0=state,
            t_bound=t[-1] - t[0],
            first_step=first_step,
            max_step=max_step,
            rtol=self._rtol,
            atol=atol,
        )

    def _describe_failure(self, reason: str, time: float, initial_state: Floats, last_state: Floats) -> str:
        """Return the sentence on why a solution ended. A blow-up takes precedence over the given reason."""
        names = self.variables.first_order_states
        when = f"at {self.variables.time} = {time:.6g}"
        growth = np.abs(last_state) / np.maximum(self.scales, np.abs(initial_state)).clip(1e-150)
        worst = int(growth.argmax())
        if growth[worst] > BLOW_UP_RATIO:
            return f"The solution blows up {when}, where {names[worst]} has reached {last_state[worst]:.3g}."
        point = ", ".join(f"{name} = {value:.3g}" for name, value in zip(names, last_state, strict=True))
        return f"The solution {reason} {when}, where {point}."


def read_controls(controls: Any, variables: Variables, t: Floats) -> list[ControlFunction]:
    """Check the ``controls`` of `System.simulate`, and return each control as a function of the time."""
    needed = [name for name in variables.controls if name != variables.time]
    if controls is not None and not needed:
        raise InputError("This system has no controls. Leave them out.")
    if not isinstance(controls, dict) and not hasattr(controls, "columns"):
        is_single_control = len(needed) == 1 and controls is not None
        controls = {needed[0]: controls} if is_single_control else {}

    given_names = match_names([*variables.inputs, variables.time], getattr(controls, "columns", controls))
    missing = [name for name in needed if name not in given_names]
    if missing:
        raise InputError(
            f"The controls {format_items(missing)} are needed. Pass controls as a dict that holds, for each, a number, "
            "a function of the time, or a value for each of the times."
        )

    functions: list[ControlFunction] = []
    for name in variables.controls:
        if name == variables.time:
            functions.append(np.float64)  # the identity
        else:
            functions.append(_read_control(controls[given_names[name]], name, t))
    return functions


def _read_control(given: Any, name: str, t: Floats) -> ControlFunction:
    """Return a function of the time, from a function, a number, or a value for each of the times."""
    description = f"The control {name!r}"
    if callable(given):
        if _read_finite_array(given(t[0]), description).ndim > 0:
            raise InputError(f"{description} must return one number for a time.")
        return lambda time: np.float64(given(time))
    values = _read_finite_array(given, description)
    if values.shape not in ((), t.shape):
        raise InputError(f"{description} has the shape {values.shape}, but there are {len(t):,} times.")
    samples = np.broadcast_to(values, t.shape).copy()
    return lambda time: np.interp(time, t, samples)


def _read_initial_state(x0: Any, variables: Variables) -> Floats:
    """Return the initial state as a vector, from values in order or by name."""
    names = variables.first_order_states
    # Iterating over a pandas Series gives its values, so the keys are asked for explicitly.
    is_by_name = hasattr(x0, "keys") and not all(isinstance(key, int) for key in x0.keys())  # noqa: SIM118
    if is_by_name:
        given_names = match_names([*variables.inputs, variables.time], x0.keys())
        missing = [name for name in names if name not in given_names]
        if missing:
            raise InputError(
                f"x0 has no value for {format_items(missing)}. It needs one for each of {format_items(names)}."
            )
        x0 = [x0[given_names[name]] for name in names]
    state = np.atleast_1d(_read_finite_array(x0, "x0"))
    if state.shape != (len(names),):
        raise InputError(f"x0 needs one number for each of {format_items(names)}, but has the shape {state.shape}.")
    return state


def _read_finite_array(given: Any, description: str) -> Floats:
    try:
        values = np.array(given)
        if values.dtype.kind in "biufO":  # booleans, integers, floats or objects
            floats = values.astype(float)
            if np.isfinite(floats).all():
                return floats
    except (TypeError, ValueError):
        pass
    raise InputError(f"{description} must hold only finite numbers.")
