"""Telling the user of a search without lags that its residuals follow an earlier input.

The test is Haugh's (1976). The input and the residuals are each whitened by an autoregression, since two slow series
seem related whatever they are. The squared cross-correlations of what is left then add up to a chi-squared statistic.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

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

ROUND_OFF = 1e-6  # a series that an autoregression predicts to this share of its spread has nothing new in it


class _Echo(NamedTuple):
    """How surely the residuals follow an input, and the lag at which they do so most."""

    p_value: float
    lag: int
    name: str


def add_lag_hint(table: Table, outcome: SearchOutcome) -> SearchOutcome:
    """Return the outcome with a note that names ``lags``, if the residuals follow an earlier input."""
    echo = _find_echo(table, outcome)
    if echo is None:
        return outcome
    verdict = outcome.verdict._replace(reason=outcome.verdict.reason.replace(SERIAL_ADVICE, ""))
    if verdict.name == "law":
        verdict = Verdict("approximation", "It leaves out the effect of earlier rows.")
    text = (
        f"The errors follow {echo.name!r} of {echo.lag} {'row' if echo.lag == 1 else 'rows'} earlier, so the target "
        f"has a memory that this equation lacks. If the rows are in order of time, pass lags={2 * echo.lag + 2}."
    )
    return replace(outcome, verdict=verdict).with_note(Note(Topic.SEARCH, text))


def _find_echo(table: Table, outcome: SearchOutcome) -> _Echo | None:
    settings = LAG_SETTINGS
    rows = table.first_rows
    best = outcome.best
    if (
        rows is None
        or len(rows) < settings.min_hint_rows
        or best.equation.link != IDENTITY
        or is_exact(best.statistics)
    ):
        return None
    residuals = _whiten(rows.target - evaluate(best.equation, rows.inputs).value)
    if residuals is None:
        return None

    columns = table.notation.columns
    indices = [index for index, column in enumerate(columns) if index not in table.unused and not column.epoch]
    indices = [index for index in indices if len(columns[index].levels or ()) <= 2][: settings.hint_inputs]
    max_lag = min(settings.hint_lags, len(rows) // 16 * 2)  # the tail below needs an even number
    echoes = []
    for index in indices:
        innovations = _whiten(rows.inputs[index])
        if innovations is None:
            continue
        earlier = _compute_squared_scores(innovations, residuals, max_lag)
        p_value = len(indices) * compute_chi_squared_tail(earlier.sum(), max_lag)
        if p_value < settings.hint_p_value:
            later = _compute_squared_scores(residuals, innovations, max_lag)
            if earlier.sum() > settings.hint_asymmetry * later.sum():
                echoes.append(_Echo(p_value, int(earlier.argmax()) + 1, columns[index].name))
    return min(echoes, default=None)


def _whiten(values: Floats) -> Floats | None:
    """Return the residuals of an autoregression, or None if they are only round-off."""
    spread = values.std()
    if not 0 < spread < np.inf:
        return None
    windows = np.lib.stride_tricks.sliding_window_view(
        (values - values.mean()) / spread, LAG_SETTINGS.whitening_order + 1
    )
    history = np.column_stack([np.ones(len(windows)), windows[:, :-1]])
    innovations = windows[:, -1] - history @ np.linalg.lstsq(history, windows[:, -1])[0]
    return innovations if innovations.std() > ROUND_OFF else None


def _compute_squared_scores(cause: Floats, effect: Floats, max_lag: int) -> Floats:
    """Return the squared z-score of the cross-correlation at each lag from 1. Two spikes that meet score only 1."""
    scores = np.empty(max_lag)
    for lag in range(1, max_lag + 1):
        products = cause[:-lag] * effect[lag:]
        scores[lag - 1] = products.sum() ** 2 / (products @ products + 1e-300)
    return scores
