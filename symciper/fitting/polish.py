"""Finishes the fits that are reported: it recovers their parameters' last digits, and measures their residuals."""

import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import ONE, Term
from symciper.arrays import Floats
from symciper.fitting import censoring, nonlinear
from symciper.fitting.columns import DesignColumns
from symciper.fitting.least_squares import invert_factor
from symciper.fitting.linear import factor_matrix
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.settings import FITTING_SETTINGS

POLISHING_TOLERANCE = 1e-12  # the share of the loss below which a step's gain ends the descent


def polish_fit(problem: Problem, fit: Fit) -> Fit:
    """Recover the last digits of a fit's parameters, unless they are final or the table is not in memory."""
    if fit.free_indices is not None or not problem.table.in_memory:
        return fit
    if problem.model_class.is_linear(fit.terms):
        return _polish_linear(problem, fit)
    rounds = FITTING_SETTINGS.polishing_rounds if problem.model_class.noise.is_nonlinear else 1
    for _ in range(rounds):
        (polished,) = nonlinear.run_fits(problem, [nonlinear.descend(problem, fit.equation, POLISHING_TOLERANCE)])
        if polished is not None:
            fit = polished
    return fit


def _polish_linear(problem: Problem, fit: Fit) -> Fit:
    """Take one step of iterative refinement, with the residuals in extended precision."""
    terms = (ONE, *fit.terms) if fit.has_constant else fit.terms
    if not terms:
        return fit
    columns = problem.sample
    design = columns.whiten(columns.stack(terms)).astype(np.longdouble)
    parameters = np.array(fit.equation.parameters)
    gradient = (design @ (columns.target - parameters @ design)).astype(float)
    inverse = invert_factor(factor_matrix(fit.design))
    if inverse is None:
        return fit
    parameters += inverse @ (gradient @ inverse)  # the corrected seminormal equations: RᵀR·step = gradient
    return replace(fit, equation=fit.equation.with_parameters(parameters.tolist()))


def measure_residuals(problem: Problem, fits: Sequence[Fit]) -> tuple[Floats, Floats, float]:
    """Return each fit's mean squared and largest residual, and the target's variance.

    All are in the target's own units: the rows' counts apply, but not the noise model's weights. Censored rows
    are left out.
    """
    # The variance comes from the residuals of one more equation, the sample's mean, so that it cancels no digits.
    mean_equation = Equation(problem.table.notation, (), (), problem.target_mean)
    equations = [fit.equation for fit in fits] + [mean_equation]
    sums, sums_of_squares, largest = problem.reduce(_summarize_block, _merge_summaries, equations)
    rows = problem.table.measured_weight
    mean_squares = sums_of_squares / rows
    variance = float(mean_squares[-1] - (sums[-1] / rows) ** 2)
    return mean_squares[:-1], largest[:-1], variance


def _summarize_block(columns: DesignColumns, equations: list[Equation]) -> Floats:
    """Return three rows: each equation's sum of differences from the target, their sum of squares, and the largest."""
    block = columns.block
    differences = _predict_all(columns, equations)
    if block.windows is not None:
        differences = (block.windows @ differences.T).T
    differences -= block.target
    if block.sides is not None:
        differences[:, block.sides != 0] = 0
    sums = differences @ block.weights
    squared = np.square(differences, out=differences)
    return np.array([sums, squared @ block.weights, np.sqrt(squared.max(axis=1))])


def _merge_summaries(left: Floats, right: Floats) -> Floats:
    return np.vstack([left[:2] + right[:2], np.maximum(left[2], right[2])])


def _predict_all(columns: DesignColumns, equations: list[Equation]) -> Floats:
    """Return a row of predictions for each equation. One matrix product serves all the linear equations."""
    term_indices: dict[Term, int] = {ONE: 0}
    entries = []
    nonlinear_rows = []
    for row, equation in enumerate(equations):
        if equation.link != IDENTITY or equation.fitted_atoms:
            nonlinear_rows.append(row)
            continue
        for coefficient, term in equation.summands_with_constant:
            entries.append((row, term_indices.setdefault(term, len(term_indices)), coefficient))

    coefficients = np.zeros((len(equations), len(term_indices)))
    for row, index, coefficient in entries:
        coefficients[row, index] = coefficient
    predictions = coefficients @ columns.stack(list(term_indices))
    for row in nonlinear_rows:
        predictions[row] = Linearization(columns, equations[row]).value
    return predictions


def compute_dispersion_sums(problem: Problem, fits: Sequence[Fit], rows: float) -> list[tuple[float, float]]:
    """Return for each fit the sum of squares that estimates the noise, and the number of rows that it stands for.

    Mostly these are the loss and ``rows``, the size of the whole table. Where the noise model weights the squared
    residuals, they are the weighted mean square times Kish's effective number of rows, and that number. With censored
    values, only the measured rows count.
    """
    if problem.table.is_censored:
        table = problem.table
        squares = censoring.sum_censored_squares(problem, [fit.equation for fit in fits]) * rows / table.weight
        return [(each, table.measured_weight * (rows / table.weight)) for each in squares.tolist()]
    if not problem.model_class.noise.is_nonlinear:
        return [(fit.loss, rows) for fit in fits]
    sums = problem.reduce(_sum_dispersion_on_block, operator.add, [fit.equation for fit in fits])
    results = []
    for weighted_squares, weight, squared_weight, count in sums.tolist():
        effective_share = weight**2 / squared_weight / count if squared_weight else 0.0
        effective_rows = rows if effective_share > 1 - 1e-9 else rows * effective_share
        mean_square = weighted_squares / (weight or 1)
        results.append((mean_square * effective_rows, effective_rows))
    return results


def _sum_dispersion_on_block(columns: DesignColumns, equations: list[Equation]) -> Floats:
    """Return for each equation the sums of w·r², of w, of w² and of 1, for its dispersion weights w."""
    counts = columns.block.weights
    sums = []
    for equation in equations:
        linearization = Linearization(columns, equation)
        weights = columns.scaling.noise.compute_dispersion_weights(linearization.value)
        weighted_squares = np.square(linearization.compute_weighted_residuals() * np.sqrt(weights)).sum()
        sums.append([weighted_squares, counts @ weights, counts @ weights**2, counts.sum()])
    return np.array(sums)
