"""Differential equations of which a part is known, as the option ``form`` of `discover_dynamics` states it.

The holes are searched in a table of smoothed derivatives, which only has to propose candidates. Each candidate is then
fitted to the samples as the user's own equations would be, and the one with the fewest bits is kept.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy

from symciper.algebra.notation import Notation
from symciper.algebra.parser import Hole
from symciper.algebra.shapes.shape import OPERANDS, build_shape
from symciper.data.block import Block, never_cancel
from symciper.data.table import Table
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.dynamics.fitted_system import FittedSystem
from symciper.dynamics.multistart import Multistart
from symciper.dynamics.parameter_estimation import estimate_system
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.splines import MIN_SPLINE_SAMPLES, choose_smoothing, fit_spline
from symciper.dynamics.time_series import Run, TimeSeries, Variables
from symciper.dynamics.user_system import UserSystem, read_user_system
from symciper.errors import InputError, suggest_name
from symciper.formula.parameters import (
    Parameter,
    UserFormula,
    get_formula_atom,
    read_expression,
    read_formula,
    read_parameters,
)
from symciper.knowledge.search import run_contest
from symciper.knowledge.template import Template
from symciper.knowledge.trials import Trial
from symciper.request.options import Options
from symciper.request.request import Request
from symciper.search.clock import Timer

FITS_PER_ATTEMPT = 3  # that a `Multistart` yields: the first, the annealed and the final one


class Rate(NamedTuple):
    """A candidate for one state's rate, with a start for each of its parameters, and the bits of its fillings."""

    expr: sympy.Expr
    parameters: dict[str, Parameter]
    structure_bits: float = 0.0


@np.errstate(all="ignore")
def search_forms(
    series: TimeSeries, segments: Sequence[Run], form: Any, parameters: Any, options: Sequence[Options], timer: Timer
) -> FittedSystem:
    """Fill the holes of each state's formula. A state without a formula is one hole."""
    variables = series.variables
    declared = {} if parameters is None else read_parameters(parameters)
    _check_form(form, variables)
    tables = _tabulate_derivatives(segments, variables)
    candidates: list[list[Rate]] = []
    for index, state in enumerate(variables.states):
        taken = {name for rates in candidates for rate in rates for name in rate.parameters} | {variables.time}
        try:
            clock_share = DYNAMICS_SETTINGS.pilot_time_share / (len(tables) - index)
            candidates.append(
                _propose(tables[index], form.get(state), declared, taken, options[index], timer, clock_share)
            )
        except InputError as error:
            raise InputError(f"For {variables.format_derivative(state)}: {error}") from None

    build_system = functools.partial(_build_system, replace(series, runs=tuple(segments), notes=()), declared)
    chosen = [rates[0] for rates in candidates]
    build_system(chosen)  # which reports a parameter that no formula uses
    near_misses: dict[int, tuple[float, Rate]] = {}
    timer.run_interruptibly(functools.partial(_choose, build_system, candidates, chosen, near_misses, timer))
    fitted = estimate_system(build_system(chosen), timer)
    return _present(fitted, series, near_misses)


def _check_form(form: Any, variables: Variables) -> None:
    if not isinstance(form, Mapping):
        raise InputError('form must be a dict from states to formulas, as in {"v": "-k*x + ?(v)"}.')
    for state in form:
        if state not in variables.states:
            raise InputError(f"form names {state!r}, which is no state. {suggest_name(state, variables.states)}")


def _tabulate_derivatives(segments: Sequence[Run], variables: Variables) -> list[Table]:
    """Return for each state a table of the inputs and its derivative, with about one row for each piece of a spline."""
    long_segments = [segment for segment in segments if len(segment.t) >= MIN_SPLINE_SAMPLES]
    if not long_segments:
        raise InputError(f"A form needs runs of at least {MIN_SPLINE_SAMPLES} samples without a gap. Drop it.")
    count = len(variables.states)
    span = choose_smoothing(long_segments, count).span
    stride = max(int(span / DYNAMICS_SETTINGS.form_rows_per_piece), 1)
    inputs = []
    derivatives = []
    for segment in long_segments:
        spline = fit_spline(segment, span).spline
        margin = min(math.ceil(span / 2), len(segment.t) // 8)  # a spline's derivative is poor at its ends
        rows = slice(margin, len(segment.t) - margin, stride)
        smoothed = [spline(segment.t[rows], order)[:, :count].T for order in range(variables.order + 1)]
        inputs.append(np.vstack([*smoothed[:-1], segment.values[count:, rows]]))
        derivatives.append(smoothed[-1])

    tables = []
    for state, target in zip(variables.states, np.hstack(derivatives), strict=True):
        block = Block(np.hstack(inputs), target)
        block = block[np.argsort(block.compute_hashes(), kind="stable")[: DYNAMICS_SETTINGS.max_form_rows]]
        notation = Notation(variables.columns, variables.format_derivative(state))
        tables.append(Table.from_block(notation, block))
    return tables


def _propose(
    table: Table,
    text: Any,
    declared: dict[str, Parameter],
    taken: set[str],
    options: Options,
    timer: Timer,
    clock_share: float,
) -> list[Rate]:
    """Return the candidates for one state, the best first: the leading forms, and the best of each smaller size."""
    notation = table.notation
    if text is None:
        formula = UserFormula(build_shape(OPERANDS[0]), (), {}, holes=(tuple(range(len(notation.columns))),))
    else:
        names = [*(column.name for column in notation.columns), *declared]
        given = text if isinstance(text, sympy.Expr) else str(text)
        expr = read_expression(given, names, "state or parameter", allow_holes=True)
        own = {name: parameter for name, parameter in declared.items() if sympy.Symbol(name) in expr.free_symbols}
        if not expr.has(Hole):
            return [Rate(expr, own)]
        formula = read_formula(text, own, notation, allow_holes=True)

    template = Template(table, formula, reserved=frozenset({*taken, *declared}))
    contest, _ = run_contest(Request(table, options), template, timer.build_clock(clock_share))
    trials = contest.ranking[: DYNAMICS_SETTINGS.form_finalists]
    sizes = {len(trial.candidate.named) for trial in trials}
    for trial in contest.ranking:
        if len(trial.candidate.named) < max(sizes) and len(trial.candidate.named) not in sizes:
            sizes.add(len(trial.candidate.named))
            trials.append(trial)
    return [_convert_trial(trial, notation) for trial in trials]


def _convert_trial(trial: Trial, notation: Notation) -> Rate:
    atom = get_formula_atom(trial.candidate.equation.terms)
    named = trial.candidate.named
    arguments = [*map(notation.build_term_expr, atom.operands), *(sympy.Symbol(parameter.name) for parameter in named)]
    expr = atom.shape.template.xreplace(
        dict(zip([*atom.shape.operands, *atom.shape.parameters], arguments, strict=True))
    )
    parameters = {
        name: Parameter(value, low, high) for (name, low, high), value in zip(named, atom.parameters, strict=True)
    }
    return Rate(expr, parameters, trial.bits.structure)


def _build_system(series: TimeSeries, declared: dict[str, Parameter], rates: Sequence[Rate]) -> UserSystem:
    """Return some rates as a system of the first order. With ``order=2``, each state's own rate is a state too."""
    variables = series.variables
    exprs = [sympy.Symbol(name) for name in variables.first_order_states[len(variables.states) :]]
    equations = dict(zip(variables.first_order_states, [*exprs, *(rate.expr for rate in rates)], strict=True))
    parameters = dict(declared)
    for rate in rates:
        parameters |= {name: value for name, value in rate.parameters.items() if value.start is not None}
    return read_user_system(series, equations, parameters, start=None)


def _choose(
    build_system: "functools.partial[UserSystem]",
    candidates: list[list[Rate]],
    chosen: list[Rate],
    near_misses: dict[int, tuple[float, Rate]],
    timer: Timer,
) -> None:
    """Choose each state's candidate in turn, and record the next best. Both are changed in place, as time may end."""
    for state, rates in enumerate(candidates):
        if len(rates) == 1:
            continue
        scored: list[tuple[float, Rate]] = []
        for rate in rates:
            timer.check()
            trial = [*chosen[:state], rate, *chosen[state + 1 :]]
            with contextlib.suppress(InputError):
                scored.append((_compute_bits(build_system(trial)) + rate.structure_bits, rate))
                scored.sort(key=lambda entry: entry[0])
                chosen[state] = scored[0][1]
        others = [
            (bits - scored[0][0], rate)
            for bits, rate in scored[1:]
            if len(rate.parameters) <= len(chosen[state].parameters)
        ]
        if others:
            near_misses[state] = others[0]


def _compute_bits(system: UserSystem) -> float:
    """Fit a system from its starts, and return the bits of the samples and, as in BIC, those of the parameters."""
    multistart = Multistart(system)
    first_attempt = itertools.islice(multistart.generate_fits(never_cancel), FITS_PER_ATTEMPT)
    fit = min(first_attempt, key=lambda fit: fit.nats, default=None)
    if fit is None:
        return math.inf
    return fit.nats / math.log(2) + int(multistart.is_free.sum()) * math.log2(fit.row_count) / 2


def _present(fitted: FittedSystem, series: TimeSeries, near_misses: dict[int, tuple[float, Rate]]) -> FittedSystem:
    """Return a fitted system in the order that the user asked for, with a verdict that allows for rivals."""
    variables = replace(series.variables, controls=fitted.variables.controls)
    rows = [
        [*series.variables.states, *series.variables.controls].index(name)
        for name in (*variables.states, *variables.controls)
    ]
    models = []
    for state, model in zip(variables.states, fitted.models[-len(variables.states) :], strict=True):
        notation = Notation(variables.columns, variables.format_derivative(state), series.has_names)
        models.append(replace(model, equation=replace(model.equation, notation=notation)))
    fitted = fitted._replace(
        variables=variables,
        models=tuple(models),
        runs=tuple(Run(run.t, run.values[rows]) for run in series.runs),
        initial_states=(),
    )
    for index, (extra_bits, rate) in near_misses.items():
        if fitted.verdict == "law" and extra_bits < DIAGNOSTICS_SETTINGS.tie_bits:
            rival = str(rate.expr).replace("**", "^")
            reason = (
                f"For {models[index].target}: {rival} fits about as well ({extra_bits:+.1f} bits). Add another run."
            )
            return fitted._replace(verdict="ambiguous", reason=reason)
    return fitted
