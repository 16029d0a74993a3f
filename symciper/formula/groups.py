"""Fitting an equation whose parameters differ between groups, as ``Parameter(by="strain")`` and ``by=`` ask.

All groups start from the same values, and the `BlockSolver` descends from there. A group that is then fitted badly may
sit in a local minimum, so the worst groups get a global search of their own.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.equation import Equation
from symciper.algebra.groups import Groups, PerGroup
from symciper.algebra.notation import Notation
from symciper.algebra.terms import list_columns
from symciper.arrays import Floats
from symciper.data.survey import MAX_LEVELS
from symciper.data.table import Table
from symciper.diagnostics.hazards import add_hazard_notes
from symciper.discovery.finishing import finish_fits
from symciper.errors import format_items
from symciper.fitting.block_solver import VAST_DEVIATION, BlockSolver, GroupSolution
from symciper.fitting.linear import factor_matrix
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit, ModelClass
from symciper.fitting.problem import Problem
from symciper.formula.multistart import find_global_minimum
from symciper.formula.parameters import Parameter, get_formula_atom
from symciper.formula.settings import FORMULA_SETTINGS
from symciper.formula.starts import build_surface
from symciper.formula.thresholds import solve_for_thresholds
from symciper.noise.likelihood import Noise
from symciper.notes import Note, Topic
from symciper.results.fitted_model import Bits, FittedModel, NamedParameter, collect_bounds
from symciper.results.groups import compute_typical_root, iterate_groups

Named = Sequence[NamedParameter]


class Effort(NamedTuple):
    """How hard a grouped fit tries.

    Attributes
    ----------
    max_steps, tolerance
        The solver's steps, and the share of the loss that one must promise.
    patience, p_value
        Groups are started again until so many in a row have gained nothing, if their loss stands out at this p-value.
    """

    max_steps: int = FORMULA_SETTINGS.solver_steps
    tolerance: float = FORMULA_SETTINGS.group_tolerance
    patience: int = FORMULA_SETTINGS.group_patience
    p_value: float = 1.0


FULL_EFFORT = Effort()


def find_groups(notation: Notation, name: str) -> Groups:
    """Return the groups of a category."""
    index = [column.name for column in notation.columns].index(name)
    return Groups(index, tuple(map(float, range(len(notation.columns[index].levels or ())))))


def hide_long_categories(table: Table) -> Table:
    """Keep out of the alphabet the columns of groups that have more levels than a term may choose among."""
    columns = table.notation.columns
    long = [index for index, column in enumerate(columns) if len(column.levels or ()) > MAX_LEVELS]
    return table.without_columns(long, "has too many levels to be an input")


def build_unscaled_problem(table: Table, noise: Noise) -> Problem:
    """Return a problem whose equations are in the user's units. It has no letters, so it scales none."""
    return Problem(table, ModelClass(Alphabet(table.notation, {}), intercept=False, noise=noise))


def assign_groups(values: Sequence[float], parameters: dict[str, Parameter], notation: Notation) -> list[float]:
    """Give each group the present value of each parameter that the user lets vary."""
    return [
        value if parameter.by is None else PerGroup(name, find_groups(notation, parameter.by), value)
        for value, (name, parameter) in zip(values, parameters.items(), strict=True)
    ]


def solve_groups(
    problem: Problem, equation: Equation, named: Named, effort: Effort = FULL_EFFORT
) -> GroupSolution | None:
    """Descend from an equation's parameters, and start the worst groups again. Return None if it is undefined."""
    low, high = collect_bounds(equation, named)
    solver = BlockSolver(problem, equation, low, high)
    solution = solver.solve(effort.max_steps, effort.tolerance)
    if solution is None or not (named and solver.layout.own and effort.patience):
        return solution
    restarted = _restart_worst_groups(problem, solution, solver.layout.own, named, effort)
    if restarted is None:
        return solution
    second = BlockSolver(problem, restarted, low, high).solve(effort.max_steps, effort.tolerance)
    is_better = second is not None and second.loss < solution.loss
    return second if is_better else solution


def _restart_worst_groups(
    problem: Problem, solution: GroupSolution, own: list[int], named: Named, effort: Effort
) -> Equation | None:
    """Return the equation with better values for some groups, or None if a global search finds none."""
    equation = solution.equation
    atom = get_formula_atom(equation.terms)
    varying = [index - 1 for index in own]  # the equation's first parameter is its coefficient
    if len(atom.shape.choose_linear_parameters(varying)) == len(varying):
        return None  # each group has only one minimum
    columns = problem.gathered_columns
    group_of_row = equation.per_group[own[0]].groups.locate(columns.block.inputs)
    is_varying = np.isin(np.arange(len(named)), varying)
    bounds = np.array([(parameter.low, parameter.high) for parameter in named]).T
    values = np.array([equation.per_group[index].values for index in own])

    failures = 0
    has_improved = False
    for group in _list_worst_groups(solution.group_losses, problem.rows, len(own), effort.p_value):
        problem.check()
        rows = np.flatnonzero(group_of_row == group)[: FORMULA_SETTINGS.starting_rows]
        if len(rows) <= len(varying):
            continue
        first_row = columns.block.inputs[:, rows[:1]]
        present = np.array([v.look_up(first_row)[0] if isinstance(v, PerGroup) else v for v in atom.parameters])
        low, high = np.where(is_varying, bounds, present)  # equal bounds fix the other parameters
        surface = build_surface(problem, columns, rows, atom, low, high)
        nearby = surface.descend(present, FORMULA_SETTINGS.short_descent_steps)
        distant = find_global_minimum(surface, np.full(len(present), math.nan), 1 / FORMULA_SETTINGS.patience)
        if distant is not None and solve_for_thresholds(atom.shape):
            distant = surface.descend(surface.place_steps(distant.parameters), FORMULA_SETTINGS.short_descent_steps)
        failures += 1
        if nearby and distant and distant.loss < FORMULA_SETTINGS.group_loss_ratio * nearby.loss:
            values[:, group] = distant.parameters[varying]
            failures = 0
            has_improved = True
        if failures >= effort.patience:
            break
    if not has_improved:
        return None

    parameters = equation.parameters
    for index, row in zip(own, values, strict=True):
        old = equation.per_group[index]
        parameters[index] = PerGroup(old.name, old.groups, row, math.nan if old.shrinkage else 0.0)
    return equation.with_parameters(parameters)


def _list_worst_groups(losses: Floats, rows: float, own_count: int, p_value: float) -> list[int]:
    """Return the groups whose loss stands out from the better groups' by a chi-squared test, the worst first."""
    from scipy.special import chdtrc, chdtri

    freedom = max(rows / len(losses) - own_count, 1)
    share = FORMULA_SETTINGS.good_group_share
    variance = np.quantile(losses, share) / chdtri(freedom, 1 - share)
    p_values = np.minimum(chdtrc(freedom, losses / max(variance, 1e-300)) * len(losses), 1)
    return [group for group in np.argsort(-losses, kind="stable").tolist() if p_values[group] <= p_value]


def summarize_solution(problem: Problem, solution: GroupSolution, named: Named) -> Fit:
    """Return a fit in which each parameter counts once, as if all its values moved together."""
    equation = solution.equation
    low, high = collect_bounds(equation, named)
    columns = problem.sample
    linearization = Linearization(columns, equation)
    jacobian = columns.whiten(linearization.compute_jacobian(constant=True))
    matrix = np.nan_to_num(np.vstack([jacobian, linearization.compute_weighted_residuals()]).T)
    counts = [solution.value_counts.get(index, len(value.values)) for index, value in equation.per_group.items()]
    return Fit(
        equation=equation,
        loss=solution.loss,
        factor=factor_matrix(matrix) * math.sqrt(problem.rows / columns.block.weights.sum()),
        columns=list(range(len(jacobian))),
        free_indices=np.flatnonzero(low < high).tolist(),
        group_parameter_count=round(sum(counts) - len(counts)),
    )


def price_solution(solution: GroupSolution, fit: Fit, price: Callable[[Fit], Bits]) -> Bits:
    """Return the bits of a solution, given a function that prices fits of plain parameters.

    Values that are draws about a mean cost that mean, their spread, and each one's distance from the mean.
    """
    parameters = solution.equation.per_group.values()
    plain_count = sum(len(value.values) - 1 for value in parameters if not value.shrinkage)
    bits = price(replace(fit, loss=solution.loss + solution.penalty, group_parameter_count=plain_count))
    spread_bits = [FORMULA_SETTINGS.spread_bits + math.log2(len(v.values)) / 2 for v in parameters if v.shrinkage]
    return bits._replace(coefficients=bits.coefficients + solution.value_bits + sum(spread_bits))


def finish_groups(
    problem: Problem, fit: Fit, named: Named, bits: Bits, score: str, notes: Sequence[Note] = ()
) -> FittedModel:
    """Return the fitted model of a grouped fit, with the uncertainty of every value and the notes on them."""
    all_notes = (*problem.table.collect_notes(list_columns(fit.terms)), *notes)
    (model,) = finish_fits(problem, [(fit, bits)], score, candidate_count=0, notes=all_notes)
    solver = BlockSolver(problem, model.equation, *collect_bounds(model.equation, named))
    unit_roots = solver.compute_covariance_roots()
    sigma = problem.scaling.typical_error * (1 if model.statistics.noise.has_known_size else model.statistics.sigma)
    roots = tuple(sigma * rows for rows in unit_roots)
    statistics = replace(
        model.statistics,
        named_parameters=tuple(named),
        group_roots=roots,
        private_columns=len(solver.layout.own),
        covariance_root=compute_typical_root(roots),
        notes=(*all_notes, *_diagnose_groups(model, named, unit_roots)),
    )
    return add_hazard_notes(problem, FittedModel(model.equation, statistics))


def _diagnose_groups(model: FittedModel, named: Named, unit_roots: tuple[Floats, ...]) -> Iterator[Note]:
    """Yield notes on the groups' values that sit on a bound, and on those that the rows do not determine."""
    equation = model.equation
    low, high = collect_bounds(equation, named)
    bounded = []
    undetermined = []
    for index, parameter in equation.per_group.items():
        effects = np.linalg.norm(unit_roots[index], axis=1) * model.statistics.sensitivities[index]
        for group, label in iterate_groups(equation, parameter.groups):
            name = f"{parameter.name}[{label}]"
            if low[index] < high[index] and parameter.values[group] in (low[index], high[index]):
                bounded.append(name)
            elif effects[group] > math.sqrt(VAST_DEVIATION):
                undetermined.append(name)
    if bounded:
        text = f"A bound holds {format_items(bounded)}, so the intervals are only a guide. Widen the bound."
        yield Note(Topic.BOUNDS, text)
    if undetermined:
        text = f"These rows do not determine {format_items(undetermined)}. Add rows, or share more parameters."
        yield Note(Topic.NUMBERS, text)
