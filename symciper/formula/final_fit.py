"""The final fit of a formula: a descent on all rows under the real noise, and the fitted model at its end."""

import functools
import math
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import sympy

from symciper.algebra.exact import Exact
from symciper.algebra.groups import PerGroup
from symciper.algebra.switches import Larger
from symciper.algebra.terms import Atom, list_columns
from symciper.arrays import Floats
from symciper.diagnostics.hazards import add_hazard_notes
from symciper.discovery.finishing import finish_fits
from symciper.fitting import nonlinear
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.solver import Iterate, Solver
from symciper.formula.diagnosis import diagnose_fit
from symciper.formula.groups import finish_groups, price_solution, solve_groups, summarize_solution
from symciper.formula.parameters import build_formula_equation
from symciper.formula.pricing import compute_formula_bits
from symciper.formula.rescaling import build_solver
from symciper.formula.settings import FORMULA_SETTINGS
from symciper.formula.starts import prepare_start
from symciper.formula.symmetries import find_phases
from symciper.request.request import Request
from symciper.results.fitted_model import Bits, FittedModel, NamedParameter

# A formula is fitted as the equation 1 * atom. In the solver's vector, the atom's parameters come after the intercept,
# which is absent, and the coefficient, which is fixed at 1.
PARAMETER_OFFSET = 2


def fit_from_start(
    request: Request, problem: Problem, atom: Atom, named: tuple[NamedParameter, ...], bits: Bits | None = None
) -> FittedModel | None:
    """Descend from the parameters of ``atom``, and return the model with its notes, or None if it is undefined.

    A formula that a search has found brings its own ``bits``.
    """
    if any(isinstance(value, PerGroup) for value in atom.parameters):
        return _fit_groups_from_start(request, problem, atom, named)
    low, high = stack_bounds(named)
    atom = prepare_start(problem, atom, low, high)
    solver = _build_final_solver(problem, atom, low, high)
    start = build_formula_equation(problem.table.notation, atom)
    (minimum,) = nonlinear.run_fits(problem, [nonlinear.follow_descent(solver, start)])
    if minimum is None:
        return None

    parameters = _reduce_phases(minimum.parameters[PARAMETER_OFFSET:].tolist(), atom, low, high)
    equation = start.with_parameters([Exact(Fraction(1)), *parameters])
    fit = Fit(
        equation=equation,
        loss=minimum.loss,
        factor=minimum.factor,
        columns=list(range(PARAMETER_OFFSET + len(named))),
        # The equation's first parameter is the fixed coefficient.
        free_indices=(1 + np.flatnonzero(low < high)).tolist(),
    )
    converged = _has_converged(problem, solver, minimum, has_kinks=atom.shape.template.has(Larger, sympy.Abs))

    notes = (*request.table.collect_notes(list_columns(equation.terms)), *diagnose_fit(fit, named, problem, converged))
    if bits is None:
        bits = compute_formula_bits(request, problem, fit)
    (model,) = finish_fits(problem, [(fit, bits)], request.options.score_name, candidate_count=0, notes=notes)
    model = FittedModel(model.equation, replace(model.statistics, named_parameters=named))
    return add_hazard_notes(problem, model if converged else _mark_unconverged(model))


def _fit_groups_from_start(
    request: Request, problem: Problem, atom: Atom, named: tuple[NamedParameter, ...]
) -> FittedModel | None:
    solution = solve_groups(problem, build_formula_equation(problem.table.notation, atom), named)
    if solution is None:
        return None
    fit = summarize_solution(problem, solution, named)
    bits = price_solution(solution, fit, functools.partial(compute_formula_bits, request, problem))
    converged = solution.converged or atom.shape.template.has(Larger, sympy.Abs)  # at a kink, the slopes mislead
    notes = list(diagnose_fit(fit, named, problem, converged))
    model = finish_groups(problem, fit, named, bits, request.options.score_name, notes)
    return model if converged else _mark_unconverged(model)


def _mark_unconverged(model: FittedModel) -> FittedModel:
    """Away from a minimum, the covariance means nothing."""
    statistics = replace(
        model.statistics,
        converged=False,
        covariance_root=model.statistics.covariance_root * math.nan,
        group_roots=tuple(rows * math.nan for rows in model.statistics.group_roots),
    )
    return FittedModel(model.equation, statistics)


def stack_bounds(named: tuple[NamedParameter, ...]) -> tuple[Floats, Floats]:
    """Return the lower and the upper bounds of some parameters, as two arrays."""
    return np.array([parameter.low for parameter in named]), np.array([parameter.high for parameter in named])


def _build_final_solver(problem: Problem, atom: Atom, low: Floats, high: Floats) -> Solver:
    """Return a solver that goes to the last digit in memory, and stops sooner where each step is a long pass."""
    solver = build_solver(
        atom.shape,
        low,
        high,
        max_steps=FORMULA_SETTINGS.solver_steps,
        min_gain=1e-22 if problem.table.in_memory else 1e-4 / problem.rows,
        loss_floor=1e-6 * problem.round_off * problem.rows,
        offset=PARAMETER_OFFSET,
    )
    if not problem.model_class.noise.is_nonlinear:
        return solver
    # Under a nonlinear noise, the residuals are not linear in any parameter.
    is_free = low < high
    return replace(
        solver,
        linear=solver.linear[:0],
        nonlinear=PARAMETER_OFFSET + np.flatnonzero(is_free),
        bounds=(low[is_free], high[is_free]),
    )


def _reduce_phases(parameters: list[float], start: Atom, low: Floats, high: Floats) -> list[float]:
    """Remove whole turns from the unbounded phases that have moved far from their start.

    Where a column is far from 0, a slight change of frequency moves a phase by many turns.
    """
    reduced = list(parameters)
    for index in find_phases(start.shape):
        is_unbounded = np.isinf(low[index]) and np.isinf(high[index])
        if is_unbounded and abs(parameters[index] - start.parameters[index]) > math.pi:
            reduced[index] = math.remainder(parameters[index], math.tau)
    return reduced


def _has_converged(problem: Problem, solver: Solver, minimum: Iterate, has_kinks: bool) -> bool:
    """Whether one more step would move the parameters by only a small share of a standard error.

    A step of s standard errors lowers the loss by s² times the residual variance, so the predicted gain is tested.
    """
    # Scale the Jacobian's columns to norm 1. ``hypot`` copes with a derivative that is too small to square.
    norms = np.hypot.reduce(np.abs(minimum.factor))
    norms[-1] = 1  # the residuals keep their scale
    norms[norms < sys.float_info.min] = 1
    factor = minimum.factor / norms
    following = minimum.linear_response * norms[solver.linear, None] / norms[solver.nonlinear]
    if not (np.isfinite(factor).all() and np.isfinite(following).all()):
        return False  # the descent ran into the end of a float's range

    solver_gain = solver.predict_gain(minimum._replace(factor=factor, linear_response=following))
    # Where the linear parameters can stand in for all the others, the solver's prediction is round-off alone. The gain
    # of a least-squares step without bounds is an upper limit on it.
    jacobian = factor[:, [*solver.linear, *solver.nonlinear]]
    step = np.linalg.lstsq(jacobian, factor[:, -1], rcond=1e-14)[0]
    unbounded_gain = np.square(jacobian @ step).sum()

    max_step = FORMULA_SETTINGS.kink_convergence_step if has_kinks else FORMULA_SETTINGS.convergence_step
    max_gain = max_step**2 * minimum.loss / problem.rows + problem.round_off * problem.rows
    return bool(min(solver_gain, unbounded_gain) <= max_gain)
