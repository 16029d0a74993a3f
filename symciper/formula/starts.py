"""Finding the values from which the final fit of a formula starts. This works on few rows, and by least squares."""

import numpy as np
import sympy

from symciper.algebra.terms import Atom, Term, compound
from symciper.arrays import Array, Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.problem import Problem
from symciper.fitting.solver import Iterate
from symciper.formula.groups import ExpandedFormula
from symciper.formula.multistart import find_global_minimum
from symciper.formula.parameters import get_bounds
from symciper.formula.settings import FORMULA_SETTINGS
from symciper.formula.surface import LossSurface
from symciper.formula.thresholds import solve_for_thresholds
from symciper.noise.counts import Counts


def find_starts(
    problem: Problem, formula: ExpandedFormula, given: Floats, effort: float, first_level: Term | None
) -> list[float] | None:
    """Return a start for each expanded parameter, or None if the formula is undefined for every guess.

    The pooled formula is fitted first: to all rows, or to those of ``first_level``. Each level then refits the
    parameters that it has to itself. ``given`` holds the user's starts, with NaN where there is none.
    """
    atom = compound(formula.pooled.shape, *formula.pooled.operands)
    low, high = np.array([get_bounds(parameter) for parameter in formula.pooled.parameters.values()]).T
    pooled = find_global_minimum(build_sample_surface(problem, atom, low, high, first_level), given, effort)
    if pooled is None:
        return None

    by_level: dict[Term | None, Floats] = {None: pooled.parameters}
    for level in formula.indicators:
        # Equal bounds fix the parameters that do not belong to this level.
        belongs_to_level = np.array([level in levels for levels in formula.levels])
        level_low, level_high = np.where(belongs_to_level, [low, high], pooled.parameters)
        surface = build_sample_surface(problem, atom, level_low, level_high, level)
        by_level[level] = _fit_level(surface, pooled, given, effort).parameters
    return [float(by_level[level][index]) for index, levels in enumerate(formula.levels) for level in levels]


def _fit_level(surface: LossSurface, pooled: Iterate, given: Floats, effort: float) -> Iterate:
    """Return one level's minimum next to the pooled fit, unless a short global search finds a clearly lower one."""
    if len(surface.target) <= 1:
        return pooled
    nearby = surface.descend(pooled.parameters, FORMULA_SETTINGS.solver_steps)
    if nearby is None:
        return pooled
    distant = find_global_minimum(surface, given, effort / FORMULA_SETTINGS.patience)
    if distant is not None and distant.loss < FORMULA_SETTINGS.level_loss_ratio * nearby.loss:
        return distant
    return nearby


def prepare_start(problem: Problem, atom: Atom, low: Floats, high: Floats) -> Atom:
    """Do what the final descent cannot: place the steps, and bring the predicted mean of counts above 0."""
    has_steps = bool(solve_for_thresholds(atom.shape))
    has_counts = isinstance(problem.model_class.noise, Counts)
    if not (has_steps or has_counts):
        return atom
    columns = problem.gathered_columns
    surface = _build_surface(problem, columns, np.arange(columns.sample_count), atom, low, high)
    parameters = surface.place_steps(np.array(atom.parameters))
    if has_counts:
        parameters = surface.reweight_for_counts(parameters)
    return atom._replace(parameters=tuple(parameters.tolist()))


def build_sample_surface(
    problem: Problem, atom: Atom, low: Floats, high: Floats, level: Term | None = None
) -> LossSurface:
    """Return the loss of a formula on enough rows to find starts by: rows of all levels, or of one ``level``."""
    columns = problem.sample
    rows = np.arange(columns.sample_count) if level is None else np.flatnonzero(columns.evaluate_operand(level))
    if not atom.shape.template.has(sympy.sin, sympy.cos):  # a faint wave shows only in many rows
        rows = rows[: FORMULA_SETTINGS.starting_rows]
    return _build_surface(problem, columns, rows, atom, low, high)


def _build_surface(
    problem: Problem, columns: DesignColumns, rows: Array, atom: Atom, low: Floats, high: Floats
) -> LossSurface:
    return LossSurface(
        shape=atom.shape,
        operands=np.array([columns.evaluate_operand(term)[rows] for term in atom.operands]),
        target=columns.block.target[rows],
        root_weights=np.ones(len(rows)) if columns.root_weights is None else columns.root_weights[rows],
        low=low,
        high=high,
        loss_floor=problem.round_off * len(rows),
        table_rows=problem.table.rows,
    )
