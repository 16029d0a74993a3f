"""Placing the thresholds of a formula, such as ``c`` in ``[x > c]`` or ``max(x - c, 0)``, by a grid search.

A step has no slope for a solver to follow, and neither has a kink that lies outside the rows.
"""

import functools
from collections.abc import Callable

import numpy as np
import sympy

from symciper.algebra.shapes.shape import Shape
from symciper.algebra.switches import Larger, Step
from symciper.arrays import Floats
from symciper.formula.guesses import evaluate_expression
from symciper.formula.settings import FORMULA_SETTINGS


@functools.lru_cache(maxsize=64)
def solve_for_thresholds(shape: Shape, kinks: bool = False) -> dict[int, sympy.Expr]:
    """Solve the argument of each step for the parameters that it is linear in. With ``kinks``, do so for kinks too.

    The result maps a parameter's index to the value at which the argument is 0. For ``[x > c]`` that value is ``x``.
    """
    arguments = [step.args[0] for step in shape.template.atoms(Step)]
    if kinks:
        arguments += [kink.args[0] - kink.args[1] for kink in shape.template.atoms(Larger)]

    solutions: dict[int, sympy.Expr] = {}
    for argument in sorted(arguments, key=str):
        for index, parameter in enumerate(shape.parameters):
            offset, dependent_part = sympy.expand_mul(argument).as_independent(parameter, as_Add=True)
            slope = sympy.expand_mul(dependent_part / parameter)
            if slope != 0 and not slope.has(parameter):
                solutions.setdefault(index, -offset / slope)
    return solutions


def list_threshold_candidates(shape: Shape, formula: sympy.Expr, operands: Floats, numbers: Floats) -> Floats:
    """Return one value of a threshold for each gap between two rows, in increasing order.

    ``formula`` is the threshold's solution from `solve_for_thresholds`, and ``numbers`` are the present parameters.
    """
    values = dict(zip([*shape.operands, *shape.parameters], [*operands, *numbers], strict=True))
    crossings = np.ravel(evaluate_expression(formula, values))
    crossings = np.unique(crossings[np.isfinite(crossings)])
    return np.asarray(crossings[:-1] / 2 + crossings[1:] / 2)


def minimize_on_grid(cost: Callable[[float], float], candidates: Floats) -> tuple[float, float]:
    """Return the least cost that ever finer grids find among some sorted candidates, and the candidate that has it."""
    while True:
        positions = np.linspace(0, len(candidates) - 1, FORMULA_SETTINGS.threshold_grid_size)
        grid = np.unique(positions.round().astype(int))
        costs = np.nan_to_num([cost(float(candidates[index])) for index in grid], nan=np.inf, posinf=np.inf)
        best = int(costs.argmin())
        if len(grid) == len(candidates):
            return float(costs[best]), float(candidates[best])
        first = grid[max(best - 1, 0)]
        last = grid[min(best + 1, len(grid) - 1)]
        candidates = candidates[first : last + 1]
