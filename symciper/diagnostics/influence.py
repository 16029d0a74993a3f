"""Finds a row that decides a fit by itself.

Such a row is an outlier to the fit of all the others, and moves a parameter by more than that fit's uncertainty. One
pass finds the suspects by the usual leave-one-out formulas. Those hold only for a linear fit, so the equation is then
really refitted without each suspect.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import list_columns
from symciper.arrays import Floats
from symciper.data.block import Block, never_cancel
from symciper.data.table import Table
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.errors import InputError
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.linearization import Linearization, evaluate
from symciper.notes import Note, Topic
from symciper.results.fitted_model import FitStatistics, FittedModel
from symciper.results.groups import ParameterValue, list_values, project_jacobian
from symciper.results.significance import is_exact

MIN_DIGITS = 4  # significant digits of a parameter in the note
MAX_DIGITS = 8


class Suspect(NamedTuple):
    """The row that stands out most by one measure, with the value of that measure and the row's leverage."""

    score: float
    leverage: float
    row: Block


class Suspects(NamedTuple):
    """The rows with the largest studentized residual, with the most leverage, and farthest from the rest."""

    by_residual: Suspect
    by_leverage: Suspect
    by_distance: Suspect


@np.errstate(all="ignore")
def build_influence_note(table: Table, model: FittedModel, refit: Callable[[Table], FittedModel]) -> Note | None:
    """Return a note on the row that decides a fit, if there is one. ``refit`` fits the equation to another table."""
    statistics = model.statistics
    # Robust noise bounds the influence of a row, and serial noise cannot do without a row.
    if statistics.noise.has_parameters or statistics.noise.is_order_dependent:
        return None
    if statistics.degrees_of_freedom < 2 or not model.equation.parameters:
        return None
    for suspect in _find_suspects(table, model):
        try:
            other_rows = table.without_rows(suspect.row)
            refitted = refit(other_rows)
        except InputError:
            continue
        if _moves_parameters(model, refitted) and _is_outlier(table, other_rows, suspect, model, refitted):
            return Note(Topic.ERRORS, _describe_change(other_rows, model, refitted))
    return None


# Choosing the suspects


def _find_suspects(table: Table, model: FittedModel) -> list[Suspect]:
    """Return up to three distinct rows that are worth a refit."""
    statistics = model.statistics
    if is_exact(statistics):
        return []
    # The range of each column without its one lowest and one highest value.
    values = np.sort(_get_numeric_values(model, table.sample), axis=1)
    count = len(table.sample)
    inner_range = values[:, [min(1, count - 1), max(count - 2, 0)]]
    work = functools.partial(_find_suspects_in_block, model, inner_range)
    by_residual, by_leverage, by_distance = table.source.reduce(work, _merge_suspects, never_cancel)

    suspects = []
    if _compute_linear_p_value(statistics, by_residual.score) * table.rows < DIAGNOSTICS_SETTINGS.influence_suspicion:
        suspects.append(by_residual)
    if by_leverage.score > DIAGNOSTICS_SETTINGS.high_leverage and _may_be_outlier(model, by_leverage):
        suspects.append(by_leverage)
    if model.equation.fitted_atoms and by_distance.score > 1:
        suspects.append(by_distance)
    by_hash = {int(suspect.row.compute_hashes()[0]): suspect for suspect in suspects}
    return list(by_hash.values())


def _get_numeric_values(model: FittedModel, block: Block) -> Floats:
    """Return the numeric inputs that an equation reads, and the target."""
    columns = model.equation.notation.columns
    numeric = [index for index in list_columns(model.equation.terms) if not columns[index].levels]
    return np.vstack([block.inputs[numeric], block.target])


@np.errstate(all="ignore")
def _find_suspects_in_block(model: FittedModel, inner_range: Floats, block: Block) -> Suspects:
    statistics = model.statistics
    columns = DesignColumns(block, ColumnScaling(noise=statistics.noise))
    linearization = Linearization(columns, model.equation)
    copies = np.maximum(block.weights, 1)  # Only one copy of a repeated row is in question.

    # The leverage, or the hat matrix's diagonal, is the variance of each fitted value over that of the noise.
    noise_size = 1 if statistics.noise.has_known_size else statistics.sigma
    projections = project_jacobian(model, columns.whiten(linearization.compute_jacobian()), block.inputs)
    leverages = np.square(projections / noise_size).sum(axis=0) / copies
    leverages = np.clip(np.nan_to_num(leverages), 0, 1)

    # A linear fit's loss falls by r²/(1 - h) without a row.
    complements = np.maximum(1 - leverages, 1 - DIAGNOSTICS_SETTINGS.full_leverage)
    loss_drops = np.square(linearization.compute_weighted_residuals()) / copies / complements

    # How far a value lies outside the range of the others, as a multiple of that range.
    values = _get_numeric_values(model, block)
    low = inner_range[:, :1]
    high = inner_range[:, 1:]
    widths = np.where(high > low, high - low, np.inf)
    distances = (np.maximum(low - values, values - high) / widths).max(axis=0)

    def pick_highest(scores: Floats) -> Suspect:
        row = int(np.nan_to_num(scores).argmax())
        return Suspect(float(scores[row]), float(leverages[row]), block[np.array([row])])

    return Suspects(pick_highest(loss_drops), pick_highest(leverages), pick_highest(distances))


def _merge_suspects(left: Suspects, right: Suspects) -> Suspects:
    highest = [max(pair, key=lambda suspect: suspect.score) for pair in zip(left, right, strict=True)]
    return Suspects(*highest)


def _may_be_outlier(model: FittedModel, suspect: Suspect) -> bool:
    """Return whether a row of high leverage is worth a refit."""
    if suspect.leverage > DIAGNOSTICS_SETTINGS.full_leverage:
        return True
    loss_drop = _compute_row_loss(model, suspect.row) / (1 - suspect.leverage)
    return _compute_linear_p_value(model.statistics, loss_drop) < DIAGNOSTICS_SETTINGS.influence_suspicion


def _compute_linear_p_value(statistics: FitStatistics, loss_drop: float) -> float:
    """Test a row's externally studentized residual, given how far a linear fit's loss falls without the row."""
    degrees_of_freedom = statistics.degrees_of_freedom
    internal_squared = float(np.divide(loss_drop, np.square(statistics.sigma)))
    external_squared = internal_squared * (degrees_of_freedom - 1) / max(degrees_of_freedom - internal_squared, 1e-12)
    return _compute_t_test_p_value(external_squared, degrees_of_freedom - 1)


def _compute_t_test_p_value(squared_t: float, degrees_of_freedom: float) -> float:
    """Return the two-sided p-value of a t statistic, whose square has an F distribution."""
    from scipy.special import fdtrc

    return float(fdtrc(1, degrees_of_freedom, max(squared_t, 0)))


# Judging a suspect by the refit without it


def _moves_parameters(model: FittedModel, refitted: FittedModel) -> bool:
    """Return whether the refit changes a parameter beyond its uncertainty, and in a digit that anyone reads."""
    if not refitted.statistics.converged or len(refitted.equation.parameters) != len(model.equation.parameters):
        return False
    before, _ = _stack_values(list_values(model))
    after, standard_errors = _stack_values(list_values(refitted))
    thresholds = np.maximum(
        DIAGNOSTICS_SETTINGS.influence_shift * standard_errors,
        DIAGNOSTICS_SETTINGS.influence_relative_shift * np.abs(after),
    )
    return bool((np.abs(before - after) > thresholds).any())


def _stack_values(values: list[ParameterValue]) -> tuple[Floats, Floats]:
    """Return some values and their standard errors, as two arrays."""
    return np.array([entry.value for entry in values], float), np.array([entry.standard_error for entry in values])


def _is_outlier(table: Table, other_rows: Table, suspect: Suspect, model: FittedModel, refitted: FittedModel) -> bool:
    """Test a row by how far the loss falls without it. This is an F-test, with Bonferroni's correction."""
    statistics = refitted.statistics
    if statistics.degrees_of_freedom < 1:
        return False
    copies = max(table.weight - other_rows.weight, 1)
    loss_drop = (_compute_table_loss(table, model) - _compute_table_loss(other_rows, refitted)) / copies
    # A refit may reach a lower minimum that owes nothing to the row.
    loss_drop = np.fmin(loss_drop, _compute_row_loss(refitted, suspect.row))

    variance = np.float64(statistics.sigma) ** 2
    local_variance = _estimate_local_variance(other_rows, refitted, suspect.row)
    if local_variance > DIAGNOSTICS_SETTINGS.local_variance_ratio * variance:
        variance = np.float64(local_variance)
    if statistics.noise.has_known_size or statistics.noise.link != IDENTITY:
        variance = max(variance, np.float64(1))  # Error bars, counts and classes imply a variance of 1.

    test_count = 1 if suspect.leverage > DIAGNOSTICS_SETTINGS.high_leverage else table.rows
    p_value = _compute_t_test_p_value(loss_drop / variance, statistics.degrees_of_freedom)
    return p_value * test_count < DIAGNOSTICS_SETTINGS.influence_false_alarms


def _estimate_local_variance(other_rows: Table, refitted: FittedModel, row: Block) -> float:
    """Return the variance that a row would have if noise grew with the value, or 0 if that cannot apply.

    Noise often does grow so, and the largest row of a steep curve is then no outlier. The estimate comes from the rows
    whose predictions are nearest in size, with their residuals scaled up to the size of this row.
    """
    noise = refitted.statistics.noise
    measured = row.target[0]
    expected = evaluate(refitted.equation, row.inputs).value[0]
    size = min(abs(measured), abs(expected))
    could_be_noise = abs(measured - expected) < size / 2  # No noise is a larger share of the value.
    if noise.is_nonlinear or noise.has_known_size or not could_be_noise:
        return 0.0
    sample = other_rows.sample
    predicted = evaluate(refitted.equation, sample.inputs).value
    nearest = np.argsort(np.abs(np.abs(predicted) - size), kind="stable")[: DIAGNOSTICS_SETTINGS.influence_neighbours]
    residuals = (sample.target - predicted)[nearest]
    growth = np.maximum(size / np.hypot(predicted[nearest], residuals), 1)
    return float(np.mean(np.square(residuals * growth)))


@np.errstate(all="ignore")
def _compute_block_loss(model: FittedModel, block: Block) -> float:
    linearization = Linearization(DesignColumns(block, ColumnScaling(noise=model.statistics.noise)), model.equation)
    deviance = linearization.compute_deviance()
    if deviance is not None:
        return deviance
    return float(np.square(linearization.compute_weighted_residuals()).sum())


def _compute_table_loss(table: Table, model: FittedModel) -> float:
    return float(table.source.reduce(functools.partial(_compute_block_loss, model), operator.add, never_cancel))


def _compute_row_loss(model: FittedModel, row: Block) -> float:
    """Return the loss of one copy of a row."""
    return _compute_block_loss(model, row) / max(float(row.weights[0]), 1)


# Writing the note


def _describe_change(other_rows: Table, model: FittedModel, refitted: FittedModel) -> str:
    """Name the row, and list the parameters that move by the most standard errors without it."""
    names = _name_parameters(model)
    values = [entry for entry in list_values(model) if entry.parameter_index in names]
    before, _ = _stack_values(values)
    after, standard_errors = _stack_values([entry for entry in list_values(refitted) if entry.parameter_index in names])
    shifts = np.nan_to_num(np.abs(before - after) / standard_errors)
    largest = np.argsort(-shifts, kind="stable")[: DIAGNOSTICS_SETTINGS.max_shown_parameters]

    changes = []
    for index in sorted(largest.tolist()):
        digits = _choose_digits(before[index], after[index])
        name = names[values[index].parameter_index] + values[index].suffix
        changes.append(f"{name} = {after[index]:.{digits}g} (not {before[index]:.{digits}g})")
    row_names = " and its copy ".join(name for _, name in other_rows.outliers[:2])
    return (
        f"One row decides this fit: {row_names}. Without it, {', '.join(changes)}, and the RMSE is "
        f"{refitted.statistics.rmse:.4g} (not {model.statistics.rmse:.4g}). Correct that row, or leave it out."
    )


def _name_parameters(model: FittedModel) -> dict[int, str]:
    """Name, by their indices, the parameters that may be shown: those of a user's formula, or else the coefficients."""
    if model.statistics.named_parameters:  # The formula is one term, whose coefficient comes first and is always 1.
        return {index: parameter.name for index, parameter in enumerate(model.statistics.named_parameters, start=1)}
    equation = model.equation
    names = [f"the coefficient of {equation.notation.format_term(term)}" for term in equation.terms]
    if equation.intercept is not None:
        names.insert(0, "the constant")
    return dict(enumerate(names))


def _choose_digits(first: float, second: float) -> int:
    """Return enough significant digits to tell two values apart."""
    if first == second:
        return MIN_DIGITS
    relative_difference = abs(first - second) / max(abs(first), abs(second))
    digits = 2 - math.floor(math.log10(relative_difference))
    return min(max(digits, MIN_DIGITS), MAX_DIGITS)
