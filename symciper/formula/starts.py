"""The loss surfaces on which a formula's starting values are found. They have few rows, and use least squares."""

import numpy as np
import sympy

from symciper.algebra.terms import Atom, Term
from symciper.arrays import Array, Floats
from symciper.fitting.columns import DesignColumns
from symciper.fitting.problem import Problem
from symciper.formula.settings import FORMULA_SETTINGS
from symciper.formula.surface import LossSurface
from symciper.formula.thresholds import solve_for_thresholds
from symciper.noise.counts import Counts


def prepare_start(problem: Problem, atom: Atom, low: Floats, high: Floats) -> Atom:
    """Do what the final descent cannot: place the steps, and bring the predicted mean of counts above 0."""
    has_steps = bool(solve_for_thresholds(atom.shape))
    has_counts = isinstance(problem.model_class.noise, Counts)
    if not (has_steps or has_counts):
        return atom
    columns = problem.gathered_columns
    surface = build_surface(problem, columns, np.arange(columns.sample_count), atom, low, high)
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
    return build_surface(problem, columns, rows, atom, low, high)


def build_surface(
    problem: Problem, columns: DesignColumns, rows: Array, atom: Atom, low: Floats, high: Floats
) -> LossSurface:
    """Return the loss of a formula on some rows of a block."""
    operands = [columns.evaluate_operand(term)[rows] for term in atom.operands]
    return LossSurface(
        shape=atom.shape,
        operands=np.reshape(operands, (len(operands), len(rows))),  # a form whose holes are constants has none
        target=columns.block.target[rows],
        root_weights=np.ones(len(rows)) if columns.root_weights is None else columns.root_weights[rows],
        low=low,
        high=high,
        loss_floor=problem.round_off * len(rows),
        table_rows=problem.table.rows,
    )
