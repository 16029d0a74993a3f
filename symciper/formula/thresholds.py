"""Placing the thresholds of a formula, such as ``c`` in ``[x > c]`` or ``max(x - c, 0)``, by trying values.

A step has no slope for a solver to follow, and neither has a kink that lies outside the rows.
"""

import functools
from collections.abc import Callable

import numpy as np
import sympy

from symciper.algebra.shapes.shape import Shape
from symciper.algebra.switches import Larger, Step
from symciper.arrays import Floats
from symciper.formula.guesses import value_of

GRID = 16  # candidates that are tried at once, before the search narrows to those around the best


@functools.lru_cache(maxsize=64)
def threshold_formulas(shape: Shape, kinks: bool = False) -> dict[int, sympy.Expr]:
    """Return, for each number that a step's argument is linear in, the value at which that argument is 0."""
    arguments = [step.args[0] for step in shape.template.atoms(Step)]
    if kinks:
        arguments += [kink.args[0] - kink.args[1] for kink in shape.template.atoms(Larger)]
    formulas: dict[int, sympy.Expr] = {}
    for argument in sorted(arguments, key=str):
        for place, number in enumerate(shape.parameters):
            offset, rest = sympy.expand_mul(argument).as_independent(number, as_Add=True)
            slope = sympy.expand_mul(rest / number)
            if slope != 0 and not slope.has(number):
                formulas.setdefault(place, -offset / slope)
    return formulas


def threshold_candidates(shape: Shape, formula: sympy.Expr, operands: Floats, numbers: Floats) -> Floats:
    """Return one value of a threshold for each gap between two rows, in increasing order."""
    values = dict(zip([*shape.operands, *shape.parameters], [*operands, *numbers], strict=True))
    crossings = np.ravel(value_of(formula, values))
    crossings = np.unique(crossings[np.isfinite(crossings)])
    return np.asarray(crossings[:-1] / 2 + crossings[1:] / 2)


def grid_search(cost: Callable[[float], float], candidates: Floats) -> tuple[float, float]:
    """Return the least cost that ever finer grids find among some sorted candidates, and its candidate."""
    while True:
        tried = np.unique(np.linspace(0, len(candidates) - 1, GRID).round().astype(int))
        costs = np.nan_to_num([cost(float(candidates[index])) for index in tried], nan=np.inf, posinf=np.inf)
        best = int(costs.argmin())
        if len(tried) == len(candidates):
            return float(costs[best]), float(candidates[best])
        first, last = tried[max(best - 1, 0)], tried[min(best + 1, len(tried) - 1)]
        candidates = candidates[first : last + 1]
