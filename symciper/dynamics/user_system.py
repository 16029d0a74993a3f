"""Parsing the user's own right-hand sides and initial conditions into a vector field with named parameters."""

import functools
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy

from symciper.algebra.shapes.shape import OPERANDS, PARAMETERS, Shape, build_shape
from symciper.algebra.switches import Step, Upto
from symciper.arrays import Floats
from symciper.dynamics.time_series import Run, TimeSeries, Variables
from symciper.dynamics.vector_field import Jumps, VectorField
from symciper.errors import InputError, format_items, suggest_name
from symciper.formula.guesses import evaluate_expression
from symciper.formula.parameters import Parameter, read_expression, read_parameters

MAX_STATES = 20


class Discontinuity(NamedTuple):
    """A step function in a formula, whose position depends on parameters.

    Attributes
    ----------
    argument
        The expression whose sign decides which side of the step applies.
    jump
        How much the formula changes as the argument rises through 0.
    gradient
        The argument's derivative by each parameter of the formula.
    """

    argument: sympy.Expr
    jump: sympy.Expr
    gradient: list[sympy.Expr]


@dataclass(frozen=True)
class Formula:
    """A compiled right-hand side or initial condition. Its methods take all inputs and parameters of the system.

    Attributes
    ----------
    input_indices, parameter_indices
        The indices, in the system, of the shape's operands and of its parameters.
    """

    shape: Shape
    input_indices: list[int]
    parameter_indices: list[int]

    @classmethod
    def compile(cls, expr: sympy.Expr, input_names: Sequence[str], parameter_names: Sequence[str]) -> "Formula":
        used = {symbol.name for symbol in expr.free_symbols}
        input_indices = [index for index, name in enumerate(input_names) if name in used]
        parameter_indices = [index for index, name in enumerate(parameter_names) if name in used]
        placeholders = {}
        for index, placeholder in zip(input_indices, OPERANDS, strict=False):
            placeholders[sympy.Symbol(input_names[index])] = placeholder
        for index, placeholder in zip(parameter_indices, PARAMETERS, strict=False):
            placeholders[sympy.Symbol(parameter_names[index])] = placeholder
        return cls(build_shape(expr.xreplace(placeholders)), input_indices, parameter_indices)

    def evaluate(self, inputs: Floats, parameters: Floats) -> Floats:
        """Return the value at each point, even if the formula is a constant."""
        return np.zeros(inputs.shape[1]) + self.shape.value(*self._select_arguments(inputs, parameters))

    def compute_jacobian(self, inputs: Floats, parameters: Floats) -> Floats:
        """Return the derivatives by all the system's parameters, with shape (parameters, points)."""
        jacobian = np.zeros((len(parameters), inputs.shape[1]))
        derivatives = self.shape.parameter_derivatives(*self._select_arguments(inputs, parameters))
        for index, derivative in zip(self.parameter_indices, derivatives, strict=True):
            jacobian[index] = derivative
        return jacobian

    @functools.cached_property
    def discontinuities(self) -> list[Discontinuity]:
        """The step functions that a parameter moves."""
        template = self.shape.template
        discontinuities = []
        for argument in sorted({step.args[0] for step in template.atoms(Step)}, key=str):
            if not argument.has(*self.shape.parameters):
                continue
            above = template.xreplace({Step(argument): sympy.S.One, Upto(argument): sympy.S.Zero})
            below = template.xreplace({Step(argument): sympy.S.Zero, Upto(argument): sympy.S.One})
            # SymPy can differentiate abs only if its symbols are real.
            to_real = {symbol: sympy.Dummy(real=True) for symbol in template.free_symbols}
            from_real = {dummy: symbol for symbol, dummy in to_real.items()}
            real_argument = argument.xreplace(to_real)
            gradient = [real_argument.diff(to_real[symbol]).xreplace(from_real) for symbol in self.shape.parameters]
            discontinuities.append(Discontinuity(argument, above - below, gradient))
        return discontinuities

    def find_jumps(self, earlier_inputs: Floats, later_inputs: Floats, parameters: Floats) -> Jumps:
        """Return the jumps that the formula makes between each pair of points.

        A step's argument g is taken to be linear in time between the two points. Where g changes sign, a change dg
        then increases the fraction of the time with g > 0 by ``dg / |g(later) - g(earlier)|``.
        """
        symbols = [*self.shape.operands, *self.shape.parameters]
        earlier = dict(zip(symbols, self._select_arguments(earlier_inputs, parameters), strict=True))
        later = dict(zip(symbols, self._select_arguments(later_inputs, parameters), strict=True))
        count = later_inputs.shape[1]
        sizes = np.zeros(count)
        delays = np.zeros(count)
        jacobian = np.zeros((len(parameters), count))
        for argument, jump, gradient in self.discontinuities:
            g_earlier = evaluate_expression(argument, earlier)
            g_later = evaluate_expression(argument, later)
            changes_sign = (g_earlier > 0) != (g_later > 0)
            jump_per_g = np.where(changes_sign, evaluate_expression(jump, later) / np.abs(g_later - g_earlier), 0)
            sizes += np.ravel(jump_per_g * (g_later - g_earlier))
            delays -= np.ravel(jump_per_g * g_earlier)
            for index, derivative in zip(self.parameter_indices, gradient, strict=True):
                jacobian[index] += np.ravel(jump_per_g * evaluate_expression(derivative, later))
        return Jumps(sizes, delays, jacobian)

    def _select_arguments(self, inputs: Floats, parameters: Floats) -> list[Any]:
        return [*inputs[self.input_indices], *parameters[self.parameter_indices]]


@dataclass(frozen=True)
class UserSystem:
    """The user's equations, checked against their samples.

    Attributes
    ----------
    parameters
        By name, the user's parameters and then the initial states that are fitted.
    right_hand_sides
        The rate of each state.
    initial_conditions
        For each run, the initial value of each state.
    runs
        The samples, with a row for every state. Each run has an extra first sample at the time of its initial state.
    fitted_initial_states
        For the index of each parameter that is an initial state, the indices of its run and its state.
    """

    variables: Variables
    parameters: dict[str, Parameter]
    right_hand_sides: list[Formula]
    initial_conditions: list[list[Formula]]
    runs: tuple[Run, ...]
    fitted_initial_states: dict[int, tuple[int, int]]
    notes: tuple[str, ...]

    @functools.cached_property
    def field(self) -> VectorField:
        has_jumps = any(formula.discontinuities for formula in self.right_hand_sides)
        return VectorField(
            rates=self._compute_rates,
            jacobian=self._compute_jacobian,
            initial_states=self.compute_initial_states,
            jumps=self._find_jumps if has_jumps else None,
        )

    def compute_initial_states(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return the initial states of all runs, and their Jacobian."""
        no_inputs = np.zeros((0, 1))
        values = []
        jacobians = []
        for formulas in self.initial_conditions:
            values.append([formula.evaluate(no_inputs, parameters)[0] for formula in formulas])
            jacobians.append([formula.compute_jacobian(no_inputs, parameters)[:, 0] for formula in formulas])
        return np.array(values), np.array(jacobians)

    def _compute_rates(self, inputs: Floats, parameters: Floats) -> Floats:
        return np.array([formula.evaluate(inputs, parameters) for formula in self.right_hand_sides])

    def _compute_jacobian(self, inputs: Floats, parameters: Floats) -> Floats:
        return np.stack([formula.compute_jacobian(inputs, parameters) for formula in self.right_hand_sides], axis=1)

    def _find_jumps(self, earlier_inputs: Floats, later_inputs: Floats, parameters: Floats) -> Jumps:
        by_state = [formula.find_jumps(earlier_inputs, later_inputs, parameters) for formula in self.right_hand_sides]
        return Jumps(
            sizes=np.stack([jumps.sizes for jumps in by_state]),
            delays=np.stack([jumps.delays for jumps in by_state]),
            jacobian=np.stack([jumps.jacobian for jumps in by_state], axis=1),
        )


class _InitialConditions(NamedTuple):
    """For each run and state an expression, all parameters with the new ones, and the run and state of each new one."""

    expressions: list[list[sympy.Expr]]
    parameters: dict[str, Parameter]
    fitted: dict[int, tuple[int, int]]


def read_user_system(series: TimeSeries, equations: Any, parameters: Any, start: Any) -> UserSystem:
    """Check the arguments of `fit_dynamics` against the samples."""
    if not isinstance(equations, Mapping) or not 0 < len(equations) <= MAX_STATES:
        raise InputError(
            f"equations must be a dict from each of 1 to {MAX_STATES} states to its rate, as in {{'x': '-k*x'}}."
        )
    states = tuple(str(state) for state in equations)
    time = series.variables.time
    columns = series.variables.states + series.variables.controls
    declared = read_parameters(parameters) if parameters else {}
    _check_roles(states, series.variables, declared)

    known_names = list(dict.fromkeys([*states, *columns, time, *declared]))
    rates = [
        _parse_formula(formula, known_names, f"The equation for {state!r}")
        for state, formula in zip(states, equations.values(), strict=True)
    ]
    used = _collect_names(rates)
    controls = tuple(name for name in dict.fromkeys((*columns, time)) if name in used and name not in states)
    variables = Variables(time=time, states=states, controls=controls, order=1)

    starts = _read_starts(start, len(series.runs), (*states, time))
    initial = _parse_initial_conditions(starts, states, declared)
    for expressions in initial.expressions:
        used |= _collect_names(expressions)
    parameter_names = list(initial.parameters)
    for name in parameter_names:
        if name not in used:
            raise InputError(f"The equations do not use the parameter {name!r}. Leave it out, or put it in.")

    right_hand_sides = [Formula.compile(rate, variables.inputs, parameter_names) for rate in rates]
    initial_conditions = []
    for expressions in initial.expressions:
        initial_conditions.append([Formula.compile(expr, (), parameter_names) for expr in expressions])
    runs = tuple(
        _arrange_run(run, columns, variables, run_start.get(time))
        for run, run_start in zip(series.runs, starts, strict=True)
    )

    notes = list(series.notes)
    unused_columns = [name for name in columns if name not in variables.inputs]
    if unused_columns:
        notes.append(f"No equation is for {format_items(unused_columns)} or uses it, so that was left out.")
    return UserSystem(
        variables=variables,
        parameters=initial.parameters,
        right_hand_sides=right_hand_sides,
        initial_conditions=initial_conditions,
        runs=runs,
        fitted_initial_states=initial.fitted,
        notes=tuple(notes),
    )


def _check_roles(states: Sequence[str], table_variables: Variables, parameters: Mapping[str, Parameter]) -> None:
    """Refuse a name with two roles, a parameter that varies by group, and a system with no measured state."""
    time = table_variables.time
    columns = table_variables.states + table_variables.controls
    clashes = [name for name in parameters if name in (*states, *columns, time)]
    if time in states:
        clashes.append(time)
    if clashes:
        raise InputError(f"{clashes[0]!r} has two roles among the parameters, states and columns. Rename one of them.")
    for name, parameter in parameters.items():
        if parameter.by:
            raise InputError(f"{name!r} cannot vary by a column here. Fit the groups apart.")
    if set(states).isdisjoint(table_variables.states):
        raise InputError(
            f"No state was measured: the equations are for {format_items(states)}, and the table has "
            f"{format_items(columns)}."
        )


def _parse_formula(formula: Any, names: Sequence[str], description: str) -> sympy.Expr:
    """Return a number, text or SymPy expression as an expression. An error's message begins with the description."""
    try:
        if isinstance(formula, numbers.Real) and math.isfinite(formula):
            return sympy.Float(float(formula), 17)
        return read_expression(formula, names, "state, column or parameter")
    except InputError as error:
        raise InputError(f"{description}: {error}") from None


def _collect_names(expressions: Sequence[sympy.Expr]) -> set[str]:
    return {symbol.name for expr in expressions for symbol in expr.free_symbols}


def _read_starts(start: Any, run_count: int, allowed_names: Sequence[str]) -> list[Mapping[str, Any]]:
    """Return the argument ``start`` as a dict for each run."""
    starts = start
    if start is None or isinstance(start, Mapping):
        starts = [start or {}] * run_count
    is_list_of_dicts = isinstance(starts, list | tuple) and all(isinstance(item, Mapping) for item in starts)
    if not is_list_of_dicts or len(starts) != run_count:
        raise InputError(f"start must be a dict by state, or a list of {run_count} such dicts, one for each run.")
    for run_start in starts:
        for name in run_start:
            if name not in allowed_names:
                raise InputError(f"start names {name!r}, which is no state. {suggest_name(name, allowed_names)}")
    return list(starts)


def _parse_initial_conditions(
    starts: Sequence[Mapping[str, Any]], states: Sequence[str], declared: Mapping[str, Parameter]
) -> _InitialConditions:
    """Parse each initial state. One that is no number or formula becomes a new parameter, named like "x(0)"."""
    parameters = dict(declared)
    fitted = {}
    expressions = []
    for run, run_start in enumerate(starts):
        run_expressions = []
        for index, state in enumerate(states):
            value = run_start.get(state)
            if value is None or isinstance(value, Parameter):
                name = f"{state}(0)[{run}]" if len(starts) > 1 else f"{state}(0)"
                fitted[len(parameters)] = (run, index)
                parameters[name] = Parameter() if value is None else value
                run_expressions.append(sympy.Symbol(name))
            else:
                run_expressions.append(_parse_formula(value, list(declared), f"The start of {state!r}"))
        expressions.append(run_expressions)
    return _InitialConditions(expressions, parameters, fitted)


def _arrange_run(run: Run, columns: Sequence[str], variables: Variables, start_time: Any) -> Run:
    """Return a run with a row for each input, and with an unmeasured first sample at the time of its initial state."""
    is_valid = len(run.t) > 0
    if is_valid and start_time is not None:
        is_valid = isinstance(start_time, numbers.Real) and -math.inf < float(start_time) <= run.t[0]
    if not is_valid:
        raise InputError(f"A run needs samples, and the start of {variables.time!r} cannot be after its first.")

    t = np.append(run.t[0] if start_time is None else float(start_time), run.t)
    padded_values = np.pad(run.values, ((0, 0), (1, 0)), mode="edge")
    rows_by_name = dict(zip(columns, padded_values, strict=True))
    rows_by_name[variables.time] = t
    for name in variables.controls:
        if np.isnan(rows_by_name[name]).any():
            raise InputError(
                f"{name!r} has no equation, so it is a control, and needs a value at every time. Fill it in."
            )

    unmeasured = np.full(len(t), np.nan)
    values = np.array([rows_by_name.get(name, unmeasured) for name in variables.inputs])
    values[: len(variables.states), 0] = np.nan
    return Run(t, values)
