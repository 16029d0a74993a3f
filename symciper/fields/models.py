"""Writing a fit of candidates as an ordinary model, whose columns are the fields and their derivatives."""

import math
from collections.abc import Sequence

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.notation import Column, Notation
from symciper.algebra.terms import ONE, Term, list_columns, renumber_columns
from symciper.arrays import Floats
from symciper.fields.grid import Grid
from symciper.fields.library import Candidate, Variable, Variables
from symciper.fields.regression import CorrectedFit
from symciper.fields.selection import Selection
from symciper.fields.settings import FIELD_SETTINGS
from symciper.noise.normal import ABSOLUTE
from symciper.results.fitted_model import Bits, FitStatistics, FittedModel

RANGE_TIMES = 8  # the range of a derivative is measured at so many times


def expand_fit(library: Sequence[Candidate], fit: CorrectedFit) -> tuple[list[Term], Floats]:
    """Return the terms of a fit, the constant first, and the matrix from its coefficients to theirs."""
    expansions = [library[column].expansion for column in fit.columns]

    def sort_key(term: Term) -> tuple[object, ...]:
        return list_columns([term])[::-1], term

    terms = sorted({term for expansion in expansions for term in expansion}, key=sort_key)
    matrix = np.array([[expansion.get(term, 0.0) for expansion in expansions] for term in terms])
    return terms, matrix.reshape(len(terms), len(expansions))


def build_model(grid: Grid, variables: Variables, library: Sequence[Candidate], selection: Selection) -> FittedModel:
    """Return the model of a chosen fit. Its columns are the fields, and the derivatives that it uses."""
    regression, fit = selection.regression, selection.best
    terms, matrix = expand_fit(library, fit)
    coefficients = (matrix @ fit.coefficients).tolist()
    columns = sorted({*range(len(variables.fields)), *list_columns(terms)})
    target = library[regression.target]
    rate = Variable(variables.list_factors(target.integrand)[0].field, target.outer)
    start = 1 if ONE in terms else 0
    equation = Equation(
        notation=Notation(tuple(Column(variables.names[column]) for column in columns), variables.format_name(rate)),
        terms=tuple(renumber_columns(term, columns) for term in terms[start:]),
        coefficients=tuple(coefficients[start:]),
        intercept=coefficients[0] if start else None,
    )

    # The norm of a column of the weak form is the root mean square of its smooth part on the grid.
    design = regression.form.values[list(fit.columns)]
    rates = regression.form.values[regression.target]
    residuals = rates - fit.coefficients @ design
    rate_size = math.hypot(*rates)
    rmse = max(math.hypot(*residuals), FIELD_SETTINGS.min_error * rate_size)

    root = regression.compute_covariance_root(fit, max(selection.misfit.low, FIELD_SETTINGS.min_error))
    square_root = np.zeros((len(terms), len(terms)))
    square_root[:, : len(fit.columns)] = matrix @ root
    ranges = np.array([_measure_range(grid, variable) for variable in (*(variables.items[i] for i in columns), rate)])
    statistics = FitStatistics(
        rows=regression.row_count,
        degrees_of_freedom=float(max(regression.row_count - len(fit.columns), 1)),
        rmse=rmse,
        r2=1 - (rmse / rate_size) ** 2 if rate_size else 1.0,
        max_error=max(float(np.abs(residuals).max()) * math.sqrt(len(residuals)), rmse),
        noise=ABSOLUTE,
        sigma=rmse,
        covariance_root=square_root,
        sensitivities=np.hypot.reduce(np.linalg.pinv(matrix).T @ design, axis=1),
        low=ranges[:, 0],
        high=ranges[:, 1],
        degrees=tuple(max(round(sum(abs(exponent) for _, exponent in term)), 1) for term in equation.terms),
        score="weak form",
        bits=Bits(
            structure=sum(selection.choices.bits[column] for column in fit.columns),
            coefficients=FIELD_SETTINGS.coefficient_bits * len(fit.columns),
            errors=fit.error_bits,
        ),
        candidate_count=len(selection.choices.bits),
    )
    return FittedModel(equation, statistics)


def _measure_range(grid: Grid, variable: Variable) -> tuple[float, float]:
    """Return the range of a field, or roughly that of a derivative, from plain differences at a few times."""
    field = grid.fields[variable.field]
    if not any(variable.orders):
        return float(field.min()), float(field.max())
    low, high = math.inf, -math.inf
    frame_count = variable.orders[0] + 1
    for start in np.linspace(0, len(field) - frame_count, RANGE_TIMES).astype(int):
        values = field[start : start + frame_count].astype(float)
        for index, (axis, order) in enumerate(zip(grid.axes, variable.orders, strict=True)):
            values = np.diff(values, order, axis=index) / axis.step**order
        low, high = min(low, values.min()), max(high, values.max())
    return low, high
