"""The last word on a reported fit: its errors in the target's units, and the last digits of its numbers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symciper.algebra.terms import ONE
from symciper.arrays import Floats
from symciper.fitting.columns import Columns
from symciper.fitting.form import Fit
from symciper.fitting.linear import norms, upper
from symciper.fitting.nonlinear import is_linear
from symciper.fitting.problem import Problem
from symciper.fitting.tangent import Point, Tangent


def own_factor(fit: Fit) -> Floats:
    """Return the triangular factor of the derivatives by just those numbers that a fit has."""
    return upper(fit.factor[:, fit.columns[fit.intercept is None :]])


def refined(problem: Problem, fit: Fit) -> Fit:
    """Take a step of iterative refinement in extended precision, which wins back the digits of a hard fit."""
    rows, skip = problem.sample, int(fit.intercept is None)
    if not problem.table.complete or not is_linear(fit.terms, problem.form.link) or skip == len(fit.columns):
        return fit
    design = rows.mix(rows.stack((ONE, *fit.terms)[skip:])).astype(np.longdouble)
    numbers = np.array([fit.intercept or 0.0, *fit.coefficients])[skip:]
    gradient = (design @ (rows.target - numbers @ design)).astype(float)
    factor = own_factor(fit)
    sizes = norms(factor)
    halfway = np.linalg.lstsq((factor / sizes).T, gradient / sizes, rcond=0)[0]
    numbers += np.linalg.lstsq(factor / sizes, halfway, rcond=0)[0] / sizes
    return replace(fit, coefficients=numbers[1 - skip :], intercept=None if skip else float(numbers[0]))


def errors(problem: Problem, fits: Sequence[Fit]) -> tuple[Floats, Floats, float]:
    """Return each fit's mean squared and largest error, and the target's variance, all without error bars."""
    block = problem.table.sample
    middle = Point((), np.empty(0), float(np.average(block.target, weights=block.weights)))
    sums, squares, largest = problem.reduce(_errors, _merge, [*map(problem.point, fits), middle])
    mean = squares / problem.rows
    return mean[:-1], largest[:-1], float(mean[-1] - (sums[-1] / problem.rows) ** 2)


def _errors(columns: Columns, points: list[Point]) -> Floats:
    plain = [is_linear(point.terms, point.link) for point in points]
    terms = dict.fromkeys(term for point, own in zip(points, plain, strict=True) if own for term in point.terms)
    places = {term: place for place, term in enumerate((ONE, *terms))}
    numbers = np.zeros((len(points), len(places)))
    for row in np.flatnonzero(plain):
        numbers[row, [0, *map(places.__getitem__, points[row].terms)]] = (
            points[row].intercept or 0,
            *points[row].coefficients,
        )
    misses = numbers @ columns.stack(list(places))
    for row in np.flatnonzero(np.logical_not(plain)):
        misses[row] = Tangent(columns, points[row]).value
    if columns.block.windows is not None:
        misses = (columns.block.windows @ misses.T).T
    misses -= columns.block.target
    sums = misses @ columns.block.weights
    np.square(misses, out=misses)
    return np.array([sums, misses @ columns.block.weights, np.sqrt(misses.max(axis=1))])


def _merge(left: Floats, right: Floats) -> Floats:
    return np.vstack([left[:2] + right[:2], np.maximum(left[2], right[2])])
