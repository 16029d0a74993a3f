"""Finding a row that decides a fit on its own.

Such a row is an outlier to the fit of all the others, and moves a parameter by more than that fit allows. One pass
finds the suspects by the usual leave-one-out formulas. Those only hold for a linear fit, so each suspect is then left
out in earnest.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import columns_in
from symciper.arrays import Floats
from symciper.data.block import Block, carry_on
from symciper.data.table import Table
from symciper.errors import InputError
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.linearization import Linearization, evaluate
from symciper.notes import Note, Topic
from symciper.results.fitted_model import FitStatistics, FittedModel
from symciper.results.significance import is_exact

FALSE_ALARMS = 0.002  # the share of tables with normal errors in which some row passes for an outlier
SUSPICION = 0.03  # the same for the linear approximation, which only chooses whom to try
HIGH_LEVERAGE = 0.9  # few rows can have more, so they are tested as a family of their own
FULL_LEVERAGE = 0.999  # with more, the fit bends to the row, and the linear approximation says nothing
SHIFT = 2.0  # standard errors by which the row must move a parameter: out of its 95% interval
NEIGHBOURS = 8  # rows that show how large errors are at one size of the target
MOST_SHOWN = 8  # parameters


class Suspect(NamedTuple):
    """The row that stands out most by one measure, and its leverage."""

    score: float
    leverage: float
    row: Block


class Suspects(NamedTuple):
    """The rows with the largest studentized residual, with the most leverage, and farthest from the rest."""

    residual: Suspect
    leverage: Suspect
    distance: Suspect


@np.errstate(all="ignore")
def influence_note(table: Table, model: FittedModel, refit: Callable[[Table], FittedModel]) -> Note | None:
    """Return a note on the row that decides a fit, if there is one."""
    statistics = model.statistics
    # Robust errors bound a row's pull, and serial ones cannot do without a row.
    if (
        statistics.noise.has_parameters
        or statistics.noise.ordered
        or statistics.degrees_of_freedom < 2
        or not model.equation.parameters
    ):
        return None
    for suspect in _find_suspects(table, model):
        try:
            others = table.without(suspect.row)
            without = refit(others)
        except InputError:
            continue
        if _moves_parameters(model, without) and _is_outlier(table, others, suspect, model, without):
            return Note(Topic.ERRORS, _describe(others, model, without))
    return None


def _find_suspects(table: Table, model: FittedModel) -> list[Suspect]:
    statistics, sample = model.statistics, table.sample
    if is_exact(statistics):
        return []
    values = np.sort(_measured_values(model, sample), axis=1)
    inner_range = values[:, [min(1, len(sample) - 1), max(len(sample) - 2, 0)]]
    work = functools.partial(_block_suspects, model, inner_range)
    found = table.source.reduce(work, _merge_suspects, carry_on)

    suspects = []
    if _linear_p_value(statistics, found.residual.score) * table.rows < SUSPICION:
        suspects.append(found.residual)
    if found.leverage.score > HIGH_LEVERAGE and _may_be_outlier(model, found.leverage):
        suspects.append(found.leverage)
    if model.equation.fitted_atoms and found.distance.score > 1:
        suspects.append(found.distance)
    return list({int(suspect.row.hashes()[0]): suspect for suspect in suspects}.values())


def _may_be_outlier(model: FittedModel, suspect: Suspect) -> bool:
    """Whether a row of high leverage is worth a refit."""
    if suspect.leverage > FULL_LEVERAGE:
        return True
    return _linear_p_value(model.statistics, _row_loss(model, suspect.row) / (1 - suspect.leverage)) < SUSPICION


def _linear_p_value(statistics: FitStatistics, fall: float) -> float:
    """Test the externally studentized residual, given r²/(1 - h), by which a linear fit's loss falls without it."""
    squared = float(np.divide(fall, np.square(statistics.sigma)))
    return _p_value(
        squared * (statistics.degrees_of_freedom - 1) / max(statistics.degrees_of_freedom - squared, 1e-12),
        statistics.degrees_of_freedom - 1,
    )


def _measured_values(model: FittedModel, block: Block) -> Floats:
    """Return the numeric inputs that an equation reads, and the target."""
    columns = model.equation.notation.columns
    numeric = [index for index in columns_in(model.equation.terms) if not columns[index].levels]
    return np.vstack([block.inputs[numeric], block.target])


@np.errstate(all="ignore")
def _block_suspects(model: FittedModel, inner_range: Floats, block: Block) -> Suspects:
    statistics = model.statistics
    columns = DesignColumns(block, ColumnScaling(noise=statistics.noise))
    linearization = Linearization(columns, model.equation)
    copies = np.maximum(block.weights, 1)  # of a row that is repeated, only one is in question

    # The hat matrix's diagonal is the variance of each fitted value, over that of an error.
    root = statistics.covariance_root / (1 if statistics.noise.known else statistics.sigma)
    leverage = np.square(root.T @ columns.whiten(linearization.jacobian())).sum(axis=0) / copies
    leverage = np.clip(np.nan_to_num(leverage), 0, 1)
    residuals = np.square(linearization.weighted_residuals()) / copies / np.maximum(1 - leverage, 1 - FULL_LEVERAGE)

    # How far a value lies outside the range of the others, as a multiple of that range.
    values, low, high = _measured_values(model, block), inner_range[:, :1], inner_range[:, 1:]
    distances = (np.maximum(low - values, values - high) / np.where(high > low, high - low, np.inf)).max(axis=0)

    def highest(scores: Floats) -> Suspect:
        row = int(np.nan_to_num(scores).argmax())
        return Suspect(float(scores[row]), float(leverage[row]), block[np.array([row])])

    return Suspects(highest(residuals), highest(leverage), highest(distances))


def _merge_suspects(left: Suspects, right: Suspects) -> Suspects:
    return Suspects(*(max(pair, key=lambda suspect: suspect.score) for pair in zip(left, right, strict=True)))


def _is_outlier(table: Table, others: Table, suspect: Suspect, model: FittedModel, without: FittedModel) -> bool:
    """Test a row by how much the loss falls without it: an F-test, with Bonferroni's correction."""
    statistics = without.statistics
    if statistics.degrees_of_freedom < 1:
        return False
    copies = max(table.weight - others.weight, 1)
    fall = (_table_loss(table, model) - _table_loss(others, without)) / copies
    # A refit may reach a lower minimum that owes nothing to the row.
    fall = np.fmin(fall, _row_loss(without, suspect.row))
    variance = np.float64(statistics.sigma) ** 2
    nearby = _nearby_variance(others, without, suspect.row)
    if nearby > 2 * variance:
        variance = np.float64(nearby)
    if statistics.noise.known or statistics.noise.link != IDENTITY:  # error bars, counts and classes have a size of 1
        variance = max(variance, np.float64(1))
    tests = 1 if suspect.leverage > HIGH_LEVERAGE else table.rows
    return _p_value(fall / variance, statistics.degrees_of_freedom) * tests < FALSE_ALARMS


def _nearby_variance(others: Table, without: FittedModel, row: Block) -> float:
    """Return the variance that a row would have if errors grew with the value, from the rows of the nearest sizes.

    Errors often do, and the largest row of steep growth is then no outlier.
    """
    noise = without.statistics.noise
    measured, expected = row.target[0], evaluate(without.equation, row.inputs).value[0]
    size = min(abs(measured), abs(expected))
    if noise.is_nonlinear or noise.known or not abs(measured - expected) < size / 2:  # no noise is so large a share
        return 0.0
    predicted = evaluate(without.equation, others.sample.inputs).value
    nearest = np.argsort(np.abs(np.abs(predicted) - size), kind="stable")[:NEIGHBOURS]
    values, errors = predicted[nearest], (others.sample.target - predicted)[nearest]
    growth = np.maximum(size / np.hypot(values, errors), 1)
    return float(np.mean(np.square(errors * growth)))


def _moves_parameters(model: FittedModel, without: FittedModel) -> bool:
    """Whether some number changes by more than its error without the row, and in a digit that anyone reads."""
    if not without.statistics.converged or len(without.equation.parameters) != len(model.equation.parameters):
        return False
    before, after = (
        np.array(model.equation.parameters, dtype=float),
        np.array(without.equation.parameters, dtype=float),
    )
    errors = np.hypot.reduce(np.abs(without.statistics.covariance_root), axis=1)
    return bool((np.abs(before - after) > np.maximum(SHIFT * errors, 1e-4 * np.abs(after))).any())


def _p_value(squared_t: float, freedom: float) -> float:
    from scipy.special import fdtrc

    return float(fdtrc(1, freedom, max(squared_t, 0)))


@np.errstate(all="ignore")
def _block_loss(model: FittedModel, block: Block) -> float:
    linearization = Linearization(DesignColumns(block, ColumnScaling(noise=model.statistics.noise)), model.equation)
    deviance = linearization.deviance()
    return float(np.square(linearization.weighted_residuals()).sum()) if deviance is None else deviance


def _table_loss(table: Table, model: FittedModel) -> float:
    return float(table.source.reduce(functools.partial(_block_loss, model), operator.add, carry_on))


def _row_loss(model: FittedModel, row: Block) -> float:
    return _block_loss(model, row) / max(float(row.weights[0]), 1)


def _names(model: FittedModel) -> list[str]:
    """Return a name for each of the numbers that are shown: a formula's parameters, or the coefficients."""
    equation = model.equation
    if model.statistics.parameters:
        return [parameter.name for parameter in model.statistics.parameters]
    constant = [] if equation.intercept is None else ["the constant"]
    return constant + [f"the coefficient of {equation.notation.name(term)}" for term in equation.terms]


def _describe(others: Table, model: FittedModel, without: FittedModel) -> str:
    names = _names(model)
    first = 1 if model.statistics.parameters else 0  # a formula's own coefficient is always 1
    before, after = model.equation.parameters[first:], without.equation.parameters[first:]
    errors = np.hypot.reduce(np.abs(without.statistics.covariance_root[first:]), axis=1)
    shifts = np.nan_to_num(np.abs(np.subtract(before, after, dtype=float)) / errors)[: len(names)]
    shown = sorted(np.argsort(-shifts, kind="stable")[:MOST_SHOWN].tolist())
    changes = []
    for place in shown:
        digits = _digits(before[place], after[place])
        changes.append(f"{names[place]} = {after[place]:.{digits}g} (not {before[place]:.{digits}g})")
    rows = " and its copy ".join(name for _, name in others.outliers[:2])
    return (
        f"One row decides this fit: {rows}. Without it, {', '.join(changes)}, and the RMSE is "
        f"{without.statistics.rmse:.4g} (not {model.statistics.rmse:.4g}). Correct that row, or leave it out."
    )


def _digits(first: float, second: float) -> int:
    """Return enough significant digits to tell two numbers apart, from 4 to 8."""
    if first == second:
        return 4
    return min(max(2 - math.floor(math.log10(abs(first - second) / max(abs(first), abs(second)))), 4), 8)
