"""Choosing, among equations that predict one step ahead, one that also simulates well.

Bits measure the errors of one step. In a simulation those errors feed back, so the equation with the fewest bits may
drift or diverge where a neighbour does not. The choice narrows the candidates in three steps, and bits decide among
those that are left. So the shortest equation stays, unless the simulations give a reason against it.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from symciper.data.block import Block
from symciper.lags.settings import LAG_SETTINGS
from symciper.lags.simulation import Simulator, compute_rmse
from symciper.results.fitted_model import FittedModel


@dataclass(frozen=True, eq=False)
class Trial:
    """A model with the rows that it is simulated on. Each simulation is run only when its result is asked for."""

    model: FittedModel
    rows: Block

    @functools.cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.model)

    @functools.cached_property
    def error(self) -> float:
        """The RMSE of the simulation, or infinity if it diverges."""
        values = self.simulator.simulate(self.rows)
        return math.inf if self.simulator.flag_diverged(values).any() else compute_rmse(self.rows, values)

    @functools.cached_property
    def is_robust(self) -> bool:
        """Whether the equation stays bounded a little beyond the data.

        The swings of the inputs and of the starts are widened. A polynomial runs away from an extreme state first, so
        the simulation also starts afresh from the target's highest and lowest values.
        """
        rows = self.rows
        is_numeric = np.array([column.levels is None for column in self.model.equation.notation.columns])
        swings = rows.inputs - rows.inputs.mean(axis=1, keepdims=True)
        stressed = replace(rows, inputs=rows.inputs + (LAG_SETTINGS.stress_factor - 1) * swings * is_numeric[:, None])
        extreme_rows = [int(rows.target.argmax()), int(rows.target.argmin())]
        parts = [stressed, *(stressed[row:][: LAG_SETTINGS.restart_rows] for row in extreme_rows)]
        return not any(self.simulator.flag_diverged(self.simulator.simulate(part)).any() for part in parts)


def choose_by_simulation(shortest: Trial, others: Sequence[Trial], spread: float) -> Trial:
    """Return the trial of the equation to report. ``spread`` is the standard deviation of the target."""
    settings = LAG_SETTINGS
    useful_error = settings.max_useful_error * spread
    by_bits = [shortest, *sorted(others, key=lambda trial: trial.model.bits)]

    # 1. It must not diverge. A far worse predictor is a way out only if its simulation follows the record.
    max_rmse = settings.max_one_step_ratio * shortest.model.statistics.rmse
    stable = [trial for trial in by_bits if trial.model.statistics.rmse <= max_rmse and trial.error < math.inf]
    stable = stable or [trial for trial in by_bits if trial.simulator.drivers and trial.error < useful_error]
    if not stable:
        return shortest

    # 2. It must simulate about as well as any. Without an input, a simulation soon parts from the record by chance.
    least_error = min((trial.error for trial in stable if trial.simulator.drivers), default=math.inf)
    if least_error < useful_error:
        stable = [trial for trial in stable if trial.error <= settings.simulation_tie_ratio * least_error]

    # 3. It should not be about to diverge, if another that predicts as well is not.
    max_rmse = settings.max_robust_ratio * stable[0].model.statistics.rmse
    robust = (trial for trial in stable if trial.model.statistics.rmse <= max_rmse and trial.is_robust)
    return next(robust, stable[0])
