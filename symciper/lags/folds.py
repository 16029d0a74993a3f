"""Cross-validation in blocks of time. Folds of scattered rows would test each row beside its own neighbours."""

import math
import numbers
from typing import NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.data.block import Block
from symciper.errors import InputError
from symciper.fitting.linearization import evaluate
from symciper.lags.record import Record
from symciper.lags.search import search_record
from symciper.lags.settings import LAG_SETTINGS
from symciper.lags.simulation import Simulator, can_simulate, compute_rmse
from symciper.lags.table import LaggedTable
from symciper.request.options import Options
from symciper.results.fitted_model import FittedModel
from symciper.search.clock import Clock


class BlockResult(NamedTuple):
    """How the equation that was found without a block does on that block.

    Attributes
    ----------
    rows
        The block's target and weights.
    positions
        The positions of its rows in the user's table.
    predictions, simulated
        The equation's values one step ahead, and running freely. A simulation that diverges is NaN.
    """

    model: FittedModel
    stop_reason: str
    rows: Block
    positions: Array
    predictions: Floats
    simulated: Floats | None


def split_into_blocks(record: Record, count: int) -> list[Array]:
    """Cut the rows that have a whole history into blocks of equal length, in the order of the runs."""
    if not isinstance(count, numbers.Integral) or int(count) < 2:
        raise InputError(f"folds must be a whole number, 2 or more, not {count!r}.")
    rows = record.find_rows()
    training_count = len(rows) - math.ceil(len(rows) / count) - record.lags.count
    needed = max(LAG_SETTINGS.min_rows, LAG_SETTINGS.min_rows_per_lag * record.lags.count)
    if len(rows) < count or training_count < needed:
        raise InputError(
            f"{len(rows):,} rows with a whole history are too few for {count:,} folds with lags={record.lags.count}. "
            "Lower `lags`, or pass a longer record."
        )
    return np.array_split(rows, count)


@np.errstate(all="ignore")
def validate_block(record: Record, block: Array, options: Options) -> BlockResult:
    """Search without a block, and without the rows whose history lies in it. Then predict and simulate the block."""
    rows = record.find_rows()
    training_rows = rows[(rows < block[0]) | (rows > block[-1] + record.lags.count)]
    outcome = search_record(record, options, Clock(options.time_limit, options.progress), training_rows)
    if outcome.stop_reason == "interrupted":
        raise KeyboardInterrupt  # the error of an interrupted search is not the one that was asked for

    model = outcome.best
    held_out = LaggedTable(record, block).build_block(model.equation.notation, [*model.training_columns.used])
    values = evaluate(model.equation, held_out.inputs).value
    simulated = None
    if can_simulate(model):
        simulator = Simulator(model)
        simulated = simulator.simulate(held_out)
        simulated[simulator.flag_diverged(simulated)] = np.nan
    return BlockResult(
        model=model,
        stop_reason=outcome.stop_reason,
        rows=Block(np.empty((0, len(block))), held_out.target, held_out.counts),
        positions=record.runs.positions[block],
        predictions=np.where(np.isfinite(values), values, np.nan),
        simulated=simulated,
    )


def describe_blocks(results: list[BlockResult]) -> list[str]:
    """Return the notes on the folds, with the errors of their simulations."""
    notes = []
    errors = []
    for fold, result in enumerate(results):
        if result.stop_reason == "time_limit":
            notes.append(f"Fold {fold}: the search stopped at the time limit.")
        if np.isnan(result.predictions).any():
            notes.append(f"Fold {fold}: the equation is undefined in some rows, which makes the errors NaN.")
        if result.simulated is not None:
            error = compute_rmse(result.rows, result.simulated)
            errors.append("none (it diverges)" if np.isnan(error) else f"{error:.4g}")
    text = "The folds are blocks in time, and the errors are for one step ahead."
    if errors:
        text += f" Running freely, the blocks have the RMSEs {', '.join(errors)}."
    return [text, *notes]
