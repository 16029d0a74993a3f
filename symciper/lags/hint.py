"""Telling the user of a search without lags that its residuals follow an earlier input.

Three things must hold. The input's earlier values explain a good share of the residuals. Its later values explain
much less, whereas rows that are only sorted or grouped look alike in both directions. And Granger's test says that
the earlier values add to what the residuals' own past tells, since two slow series seem related whatever they are.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from symciper.algebra.links import IDENTITY
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.diagnostics.patterns import compute_chi_squared_tail
from symciper.diagnostics.verdict import SERIAL_ADVICE
from symciper.fitting.linearization import evaluate
from symciper.lags.settings import LAG_SETTINGS
from symciper.notes import Note, Topic
from symciper.results.outcome import SearchOutcome, Verdict
from symciper.results.significance import is_exact

RIDGE = 1e-10  # added to a correlation matrix, as the lags of a smooth input are collinear


class _Memory(NamedTuple):
    """The share of the residuals that an input's earlier values explain, the lags that this takes, and the input."""

    share: float
    lags: int
    name: str


def add_lag_hint(table: Table, outcome: SearchOutcome) -> SearchOutcome:
    """Return the outcome with a note that names ``lags``, if the residuals follow an earlier input."""
    memory = _find_memory(table, outcome)
    if memory is None:
        return outcome
    verdict = outcome.verdict._replace(reason=outcome.verdict.reason.replace(SERIAL_ADVICE, ""))
    if verdict.name == "law":
        verdict = Verdict("approximation", "It leaves out the effect of earlier rows.")
    text = (
        f"The errors follow earlier values of {memory.name!r}, which explain {memory.share:.0%} of their variance. "
        f"If the rows are in order of time, pass lags={memory.lags}."
    )
    return replace(outcome, verdict=verdict).with_note(Note(Topic.SEARCH, text))


@np.errstate(all="ignore")
def _find_memory(table: Table, outcome: SearchOutcome) -> _Memory | None:
    settings = LAG_SETTINGS
    rows = table.first_rows
    best = outcome.best
    if rows is None or len(rows) < settings.min_hint_rows:
        return None
    if best.equation.link != IDENTITY or is_exact(best.statistics):
        return None
    residuals = rows.target - evaluate(best.equation, rows.inputs).value
    max_lag = min(settings.hint_lags, len(rows) // 16 * 2)  # the chi-squared tail needs an even number

    columns = table.notation.columns
    indices = [index for index, column in enumerate(columns) if len(column.levels or ()) <= 2]
    indices = [index for index in indices if index not in table.unused][: settings.hint_inputs]
    memories = []
    for index in indices:
        values = rows.inputs[index]
        if _is_sorted_by(values) or not 0 < values.std() * residuals.std() < math.inf:
            continue
        shares = _compute_shares(residuals, values, max_lag)
        share = float(shares[-1])
        if share < settings.min_hint_share:
            continue
        later_share = _compute_shares(residuals[::-1], values[::-1], max_lag)[-1]
        p_value = len(indices) * _compute_granger_p_value(residuals, values, max_lag)
        if share > settings.hint_asymmetry * later_share and p_value < settings.hint_p_value:
            needed_lags = 1 + int(np.argmax(shares >= settings.suggested_share * share))
            memories.append(_Memory(share, needed_lags + settings.spare_lags, columns[index].name))
    if not memories:
        return None
    return max(memories)._replace(lags=max(memory.lags for memory in memories))


def _is_sorted_by(values: Floats) -> bool:
    """Whether a column only rises or only falls, as a time or a sort key does. A single step is an experiment."""
    steps = np.diff(values)
    return bool(np.count_nonzero(steps) > 1 and ((steps >= 0).all() or (steps <= 0).all()))


def _compute_shares(residuals: Floats, values: Floats, max_lag: int) -> Floats:
    """Return the share of the residuals' variance that an input's lags up to 1, 2, ... add to its present value.

    The shares are adjusted for the number of coefficients.
    """
    unexplained = _compute_unexplained(_build_lags(values, max_lag), residuals[max_lag:])
    unexplained /= len(residuals) - max_lag - np.arange(2, max_lag + 3)
    return np.asarray(1 - unexplained[1:] / unexplained[0])


def _compute_granger_p_value(residuals: Floats, values: Floats, max_lag: int) -> float:
    """Test, by the likelihood ratio, whether an input's lags add to its present value and two lags of the residuals."""
    regressors = np.vstack([_build_lags(residuals, max_lag)[1:3], _build_lags(values, max_lag)])
    unexplained = _compute_unexplained(regressors, residuals[max_lag:])
    degrees_of_freedom = regressors.shape[1] - len(regressors) - 1
    return compute_chi_squared_tail(degrees_of_freedom * math.log(unexplained[2] / unexplained[-1]), max_lag)


def _build_lags(values: Floats, max_lag: int) -> Floats:
    """Return a row for each lag from 0."""
    return sliding_window_view(values, len(values) - max_lag)[::-1]


def _compute_unexplained(regressors: Floats, target: Floats) -> Floats:
    """Return 1 - R² of the regression on a constant and the first regressor, on the first two, and so on."""
    columns = np.vstack([regressors, target])
    columns -= columns.mean(axis=1, keepdims=True)
    columns /= np.linalg.norm(columns, axis=1, keepdims=True) + 1e-300
    factor = np.linalg.cholesky(columns @ columns.T + RIDGE * np.eye(len(columns)))
    # The last row holds the target's parts along each regressor in turn, and then what is left.
    return np.cumsum(np.square(factor[-1, ::-1]))[::-1][1:]
