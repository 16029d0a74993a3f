"""What an equation's errors do not show: a pole or a swing between its rows, and a term that rests on one."""

from collections.abc import Iterator

import numpy as np

from symciper.algebra.terms import columns_in
from symciper.arrays import Floats
from symciper.diagnostics.poles import has_pole
from symciper.fitting.columns import ColumnScaling, DesignColumns, columns_at
from symciper.fitting.least_squares import invert_triangle
from symciper.fitting.linear import upper
from symciper.fitting.linearization import Linearization
from symciper.fitting.problem import Problem
from symciper.notes import Note, Topic
from symciper.results.fitted_model import FittedModel
from symciper.results.significance import is_exact

GAPS = 4  # of a column that are looked into: so many of the widest, and at each end
SWING = 0.5  # of the target's range, by which an equation may leave that range


@np.errstate(all="ignore")
def with_hazards(problem: Problem, model: FittedModel) -> FittedModel:
    """Add a note on each."""
    rows = problem.table.sample
    if rows.windows is not None or not model.equation.terms:
        return model
    texts = [*_between(rows.inputs, model), *(_lone_rows(problem, model) if problem.table.in_memory else ())]
    return model.with_notes(*model.statistics.notes, *(Note(Topic.HAZARD, text) for text in texts))


def _between(inputs: Floats, model: FittedModel) -> Iterator[str]:
    equation, low, high = model.equation, model.statistics.low[-1], model.statistics.high[-1]
    columns = equation.notation.columns
    crossings = [_crossings(inputs, index) for index in columns_in(equation.terms) if not columns[index].levels]
    if has_pole(equation, np.hstack([inputs, *crossings[: len(crossings) == 1]])):
        yield "The equation has a pole, or is undefined, between its rows. Plot it before you use it there."
    elif crossings and not (is_exact(model.statistics) and 2 * len(equation.parameters) < inputs.shape[1]):
        points = np.hstack(crossings)
        values = Linearization(columns_at(points, ColumnScaling()), equation).value
        beyond = np.nan_to_num(np.maximum(values - high, low - values))
        if beyond.max(initial=0) > SWING * (high - low):
            yield (
                f"The equation swings between its rows: at {_where(model, points[:, beyond.argmax()])} it gives "
                f"{values[beyond.argmax()]:.4g}, and the rows run from {low:.4g} to {high:.4g}. Measure there, lower "
                "max_degree, or give `bounds`."
            )


def _crossings(inputs: Floats, column: int) -> Floats:
    """Return the rows at the edges of a column's likeliest gaps, each moved across its gap in steps."""
    x, rows = np.unique(inputs[column], return_index=True)
    gaps = np.arange((len(x) - 1) * (len(x) > 2))  # nothing lies between the two values of a flag
    gaps = np.unique([*np.argsort(np.diff(x)[gaps])[-GAPS:], *gaps[:GAPS], *gaps[-GAPS:]]).astype(int)
    shares = np.linspace(0, 1, 12)[1:-1]
    points = inputs[:, rows[gaps[:, None] + (shares > 0.5)].ravel()]
    points[column] = (x[gaps, None] + np.diff(x)[gaps, None] * shares).ravel()
    return points


def _lone_rows(problem: Problem, model: FittedModel) -> Iterator[str]:
    """Name a term that would be lost in the noise without one row."""
    equation, statistics, block = model.equation, model.statistics, problem.table.sample
    if (
        statistics.parameters
        or statistics.noise.is_nonlinear
        or statistics.noise.ordered
        or len(block) <= len(equation.parameters) + 2
    ):
        return
    rows = DesignColumns(block, ColumnScaling(noise=statistics.noise, typical_error=problem.scaling.typical_error))
    slopes = rows.whiten(Linearization(rows, equation).jacobian()).T
    if not np.isfinite(slopes).all() or (basis := invert_triangle(upper(slopes))) is None:
        return
    leverage = np.square(turned := slopes @ basis).sum(axis=1) / block.weights
    if leverage[row := int(leverage.argmax())] > 0.9:
        variances, pull = np.square(basis).sum(axis=1), np.square(basis @ turned[row])
        growth = (1 + pull / variances / max(1 - leverage[row], 1e-300))[equation.coefficient_slice]
        t = (np.abs(equation.parameters) / np.linalg.norm(statistics.covariance_root, axis=1))[
            equation.coefficient_slice
        ]
        if (lost := (t > 2) & ((t**2 < 4 * growth) | (growth > 1e8))).any():
            term = equation.notation.name(equation.terms[int((lost * growth).argmax())])
            yield (
                f"The term {term} rests on one row, at {_where(model, block.inputs[:, row])}. "
                "Check that row, or measure more like it."
            )


def _where(model: FittedModel, row: Floats) -> str:
    return model.equation.notation.point(row.tolist(), columns_in(model.equation.terms))
