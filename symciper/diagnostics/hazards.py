"""Warns of what residuals do not show: a pole or a swing between the rows, and a term that rests on one row."""

import numpy as np

from symciper.algebra.terms import Term, list_columns
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.diagnostics.poles import has_pole
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.identifiability import Identifiability
from symciper.fitting.least_squares import invert_factor
from symciper.fitting.linear import factor_matrix
from symciper.fitting.linearization import Linearization, evaluate
from symciper.fitting.problem import Problem
from symciper.notes import Note, Topic
from symciper.results.fitted_model import FittedModel
from symciper.results.groups import list_groupings
from symciper.results.significance import is_exact

UNDETERMINED_GROWTH = 1e8  # A coefficient whose variance grows by more without a row is undetermined without it.


@np.errstate(all="ignore")
def add_hazard_notes(problem: Problem, model: FittedModel) -> FittedModel:
    """Return the model with a note on each hazard that it has."""
    sample = problem.table.sample
    if sample.windows is not None or not model.equation.terms:
        return model
    texts = [_describe_hazard_between_rows(sample.inputs, model)]
    if problem.table.in_memory:
        texts.append(_describe_term_on_one_row(problem, model))
    if problem.table.is_censored:
        texts.append(_describe_part_on_limits(sample, model))
    notes = [Note(Topic.HAZARD, text) for text in texts if text is not None]
    return model.with_notes(*model.statistics.notes, *notes)


def _describe_hazard_between_rows(inputs: Floats, model: FittedModel) -> str | None:
    """Describe a pole between the rows, or else a swing far outside the target's range, if there is one."""
    equation = model.equation
    columns = equation.notation.columns
    labels = [groups.column for groups in list_groupings(equation)]
    numeric = [index for index in list_columns(equation.terms) if not columns[index].levels and index not in labels]
    gap_points = [_build_gap_points(inputs, index) for index in numeric]

    pole_points = [inputs]
    if len(numeric) == 1:  # With several inputs, a point in the gap of one may lie outside the data.
        pole_points += gap_points
    if has_pole(equation, np.hstack(pole_points)):
        return "The equation has a pole, or is undefined, between its rows. Plot it before you use it there."

    if not numeric:
        return None
    if is_exact(model.statistics) and 2 * len(equation.parameters) < inputs.shape[1]:
        return None  # An exact fit with rows to spare is right between them too.
    return _describe_swing(np.hstack(gap_points), inputs, model)


def _describe_swing(points: Floats, inputs: Floats, model: FittedModel) -> str | None:
    low = model.statistics.low[-1]
    high = model.statistics.high[-1]
    values = evaluate(model.equation, points).value
    at_rows = evaluate(model.equation, inputs).value  # An equation that misses an outer row does not swing for that.
    overshoots = np.nan_to_num(np.maximum(values - max(high, at_rows.max()), min(low, at_rows.min()) - values))
    if not overshoots.max(initial=0) > DIAGNOSTICS_SETTINGS.max_swing * (high - low):
        return None
    worst = overshoots.argmax()
    return (
        f"The equation swings between its rows: at {_format_point(model, points[:, worst])} it gives "
        f"{values[worst]:.4g}, and the rows run from {low:.4g} to {high:.4g}. Measure there, lower "
        "max_degree, or give `bounds`."
    )


def _build_gap_points(inputs: Floats, column: int) -> Floats:
    """Return points that cross a column's widest and outermost gaps in even steps.

    Each point takes its other inputs from the row at the nearer edge of its gap.
    """
    values, rows = np.unique(inputs[column], return_index=True)
    widths = np.diff(values)
    if len(values) <= 2:  # Nothing lies between the two values of a flag.
        widths = widths[:0]
    count = DIAGNOSTICS_SETTINGS.probed_gaps
    all_gaps = np.arange(len(widths))
    widest = np.argsort(widths)[-count:]
    gaps = np.unique(np.concatenate([widest, all_gaps[:count], all_gaps[-count:]]))

    shares = np.linspace(0, 1, DIAGNOSTICS_SETTINGS.points_per_gap + 2)[1:-1]
    nearer_edges = gaps[:, None] + np.where(shares > 0.5, 1, 0)
    points = inputs[:, rows[nearer_edges].ravel()]
    points[column] = (values[gaps, None] + widths[gaps, None] * shares).ravel()
    return points


def _describe_term_on_one_row(problem: Problem, model: FittedModel) -> str | None:
    """Describe a term that would be lost in the noise without the row of the highest leverage, if there is one."""
    equation = model.equation
    noise = model.statistics.noise
    block = problem.table.sample
    is_users_formula = bool(model.statistics.named_parameters or equation.per_group)
    if is_users_formula or noise.is_nonlinear or noise.is_order_dependent or len(block) <= len(equation.parameters) + 2:
        return None

    columns = DesignColumns(block, ColumnScaling(noise=noise, typical_error=problem.scaling.typical_error))
    design = columns.whiten(Linearization(columns, equation).compute_jacobian()).T
    if not np.isfinite(design).all():
        return None
    inverse_factor = invert_factor(factor_matrix(design))
    if inverse_factor is None:
        return None
    basis = design @ inverse_factor  # the Q of design = QR
    leverages = np.square(basis).sum(axis=1) / block.weights
    row = int(leverages.argmax())
    if not leverages[row] > DIAGNOSTICS_SETTINGS.high_leverage:
        return None

    # By Sherman and Morrison, leaving out a row x with leverage h adds ((XᵀX)⁻¹x)² / (1 - h) to the variances.
    variances = np.square(inverse_factor).sum(axis=1)
    squared_influences = np.square(inverse_factor @ basis[row])
    variance_growth = 1 + squared_influences / variances / max(1 - leverages[row], 1e-300)
    term = _find_lost_term(model, variance_growth[equation.coefficient_slice])
    if term is None:
        return None
    return (
        f"The term {equation.notation.format_term(term)} rests on one row, at "
        f"{_format_point(model, block.inputs[:, row])}. "
        "Check that row, or measure more like it."
    )


def _describe_part_on_limits(rows: Block, model: FittedModel) -> str | None:
    """Say so if some parameters act only on censored rows, as those of a group that is all below its limit do."""
    is_free = model.statistics.covariance_root.any(axis=1)
    jacobians = [
        evaluate(model.equation, part.inputs).compute_jacobian()[is_free] for part in (rows, rows.select_measured())
    ]
    if not (is_free.any() and np.isfinite(jacobians[0]).all()):
        return None
    rank, measured_rank = (Identifiability(jacobian.T).rank for jacobian in jacobians)
    if measured_rank >= rank:
        return None
    return (
        "A part of the equation rests on limits alone, which may bound it on one side only. Do not rely on its "
        "numbers or their standard errors. Add measured values there."
    )


def _find_lost_term(model: FittedModel, variance_growth: Floats) -> Term | None:
    """Among the terms that cease to be significant when their variances grow, return the one whose grows most."""
    equation = model.equation
    threshold = DIAGNOSTICS_SETTINGS.significant_t
    standard_errors = np.linalg.norm(model.statistics.covariance_root, axis=1)
    t_values = (np.abs(equation.parameters) / standard_errors)[equation.coefficient_slice]
    becomes_insignificant = (t_values**2 < threshold**2 * variance_growth) | (variance_growth > UNDETERMINED_GROWTH)
    is_lost = (t_values > threshold) & becomes_insignificant
    if not is_lost.any():
        return None
    return equation.terms[int((is_lost * variance_growth).argmax())]


def _format_point(model: FittedModel, point: Floats) -> str:
    return model.equation.notation.format_point(point.tolist(), list_columns(model.equation.terms))
