"""The last word on a reported fit: its errors in the target's units, and the last digits of its numbers."""

import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import ONE, Term
from symciper.arrays import Floats
from symciper.fitting import nonlinear
from symciper.fitting.columns import DesignColumns
from symciper.fitting.least_squares import invert_triangle
from symciper.fitting.linear import upper
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem


def refined(problem: Problem, fit: Fit) -> Fit:
    """Win back the last digits: by more steps or, for a linear fit, by one step in extended precision."""
    if fit.free is not None:
        return fit
    if problem.table.in_memory and not problem.model_class.is_linear(fit.terms):
        for _ in range(4 if problem.model_class.noise.is_nonlinear else 1):  # weights that follow the fit settle slowly
            fit = nonlinear.run_fits(problem, [nonlinear.descend(problem, fit.equation, 1e-12)])[0] or fit
        return fit
    rows, skip = problem.sample, int(not fit.has_constant)
    if not problem.table.in_memory or skip == len(fit.columns):
        return fit
    design = rows.whiten(rows.stack((ONE, *fit.terms)[skip:])).astype(np.longdouble)
    numbers = np.array(fit.equation.parameters)
    gradient = (design @ (rows.target - numbers @ design)).astype(float)
    inverse = invert_triangle(upper(fit.design))
    if inverse is None:
        return fit
    numbers += inverse @ (gradient @ inverse)  # the corrected seminormal equations: RᵀR·step = gradient
    return replace(fit, equation=fit.equation.with_parameters(numbers.tolist()))


def errors(problem: Problem, fits: Sequence[Fit]) -> tuple[Floats, Floats, float]:
    """Return each fit's mean squared and largest error, and the target's variance, all without error bars."""
    block = problem.table.sample
    middle = Equation(problem.table.notation, (), (), float(np.average(block.target, weights=block.weights)))
    sums, squares, largest = problem.reduce(_errors, _merge, [*(fit.equation for fit in fits), middle])
    mean = squares / problem.rows
    return mean[:-1], largest[:-1], float(mean[-1] - (sums[-1] / problem.rows) ** 2)


def squares(problem: Problem, fits: Sequence[Fit], rows: float) -> list[tuple[float, float]]:
    """Return each fit's sum of squared errors in a table of so many rows, and how many rows that sum stands for.

    Mostly those are its misfit and all rows. Where the noise weighs the rows' squares, they are the weighted mean
    times Kish's effective number of rows, and that number.
    """
    if not problem.model_class.noise.is_nonlinear:
        return [(fit.loss, rows) for fit in fits]
    sums = problem.reduce(_squares, operator.add, [fit.equation for fit in fits])
    found = []
    for total, weight, weight_squared, count in sums.tolist():
        share = weight**2 / weight_squared / count if weight_squared else 0.0
        effective = rows if share > 1 - 1e-9 else rows * share
        found.append((total / (weight or 1) * effective, effective))
    return found


def _squares(columns: DesignColumns, equations: list[Equation]) -> Floats:
    sums, counts = [], columns.block.weights
    for equation in equations:
        linearization = Linearization(columns, equation)
        weights = columns.scaling.noise.dispersion_weights(linearization.value)
        total = np.square(linearization.weighted_residuals() * np.sqrt(weights)).sum()
        sums.append([total, counts @ weights, counts @ weights**2, counts.sum()])
    return np.array(sums)


def _errors(columns: DesignColumns, equations: list[Equation]) -> Floats:
    plain = [one.link == IDENTITY and not one.fitted_atoms for one in equations]
    places: dict[Term, int] = {ONE: 0}
    summands = [(row, *summand) for row in np.flatnonzero(plain) for summand in equations[row].summands_with_constant]
    numbers = np.zeros((len(equations), len({ONE, *(term for *_, term in summands)})))
    for row, coefficient, term in summands:
        numbers[row, places.setdefault(term, len(places))] = coefficient
    misses = numbers @ columns.stack(list(places))  # one product serves them all
    for row in np.flatnonzero(np.logical_not(plain)):
        misses[row] = Linearization(columns, equations[row]).value
    if columns.block.windows is not None:
        misses = (columns.block.windows @ misses.T).T
    misses -= columns.block.target
    sums = misses @ columns.block.weights
    np.square(misses, out=misses)
    return np.array([sums, misses @ columns.block.weights, np.sqrt(misses.max(axis=1))])


def _merge(left: Floats, right: Floats) -> Floats:
    return np.vstack([left[:2] + right[:2], np.maximum(left[2], right[2])])
