"""Letting serial noise compete with independent noise.

Two series that drift seem related, whatever they are. So if a result leaves residuals that are alike from row to row,
the table is searched again under serial noise, and the result with the fewer bits is kept.
"""

from dataclasses import replace

import numpy as np

from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.diagnostics import patterns
from symciper.discovery.noise_parameters import choose_noise, search_with_fitted_noise
from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.familiar.rules import list_few_inputs
from symciper.fitting.linearization import evaluate
from symciper.noise.serial import Serial
from symciper.notes import Note, Topic
from symciper.request.request import Request
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome, Verdict
from symciper.search.scheduler import Scheduler

DRIFT_REASON = (
    "Its errors are alike from row to row: either the measurements drift, or the equation misses a slow change."
)


def search_under_serial_noise(scheduler: Scheduler, outcome: SearchOutcome) -> SearchOutcome | None:
    """Return the result under serial noise if it is shorter than that of a finished scheduler, and otherwise None."""
    table = scheduler.table
    rows = table.first_rows
    if not (scheduler.options.is_adaptive and scheduler.options.sigma is None and list_few_inputs(scheduler)):
        return None
    if outcome.is_cut_short or rows is None or table.outliers or not _has_serial_residuals(outcome.best, rows):
        return None
    pilot_bits, noise = choose_noise(table, rows, outcome, Serial())
    correlation_bits = np.log2(table.rows) / 2 + 1
    if pilot_bits + correlation_bits > outcome.best.bits:
        return None

    request = Request(table.with_row_order(), replace(scheduler.options, noise=Serial.name), noise)
    serial = search_with_fitted_noise(request, scheduler.clock, scheduler.stats)
    if serial.best.bits + correlation_bits > outcome.best.bits or not _has_white_innovations(serial.best, rows):
        return None
    if serial.verdict.name == "law":
        serial = replace(serial, verdict=Verdict("approximation", DRIFT_REASON))
    text = (
        f"The errors are alike from row to row, so the noise was taken as serial, which saves "
        f'{outcome.best.bits - serial.best.bits:,.0f} bits. Pass noise="absolute" if their order means nothing.'
    )
    return serial.with_note(Note(Topic.SEARCH, text))


def _compute_residuals(model: FittedModel, rows: Block) -> Floats:
    return np.asarray(rows.target - evaluate(model.equation, rows.inputs).value)


def _has_serial_residuals(model: FittedModel, rows: Block) -> bool:
    """Whether a model's residuals are more than round-off, and are correlated in the order of some rows."""
    residuals = _compute_residuals(model, rows)
    is_round_off = np.abs(residuals).max() < 1e-10 * np.abs(rows.target).max()
    return not is_round_off and patterns.is_serial(residuals, rows.target)


def _has_white_innovations(model: FittedModel, rows: Block) -> bool:
    """Whether what is new in each residual is about independent of the row before, as serial noise has it."""
    noise = model.statistics.noise
    assert isinstance(noise, Serial)
    residuals = _compute_residuals(model, rows)
    innovations = residuals[1:] - noise.correlation * residuals[:-1]
    correlation = innovations[1:] @ innovations[:-1] / (innovations @ innovations)
    return bool(abs(correlation) < DISCOVERY_SETTINGS.max_innovation_correlation + 1 / np.sqrt(len(rows)))
