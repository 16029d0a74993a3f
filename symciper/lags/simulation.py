"""Running an equation freely: its own results take the place of the target's earlier values."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy

from symciper.algebra.lagged_names import split_lag
from symciper.algebra.notation import Column, Notation
from symciper.algebra.terms import list_columns
from symciper.arrays import Array, Floats
from symciper.data.block import BLOCK_ROWS, Block
from symciper.errors import InputError
from symciper.lags.settings import LAG_SETTINGS
from symciper.results.fitted_model import FittedModel


class Simulator:
    """A model's equation as a function of Python floats, which are many times faster than NumPy's for a single row.

    Attributes
    ----------
    feedback
        The lag of each column in use that is an earlier value of the target, by the column's index.
    drivers
        The indices of the other columns in use.
    """

    def __init__(self, model: FittedModel) -> None:
        if not can_simulate(model):
            raise InputError("A yes-or-no target cannot run freely, as the equation gives only its probability.")
        equation = model.equation
        columns = equation.notation.columns
        target_name, _ = split_lag(model.target)
        self.feedback: dict[int, int] = {}
        self.drivers: list[int] = []
        for index in list_columns(equation.terms):
            name, lag = split_lag(columns[index].name)
            if name == target_name:
                self.feedback[index] = lag
            else:
                self.drivers.append(index)

        # The user's names and labels must never reach lambdify, which would run them as code.
        anonymous = []
        for index, column in enumerate(columns):
            level_indices = tuple(map(float, range(len(column.levels or ()))))
            anonymous.append(Column(f"v{index}", level_indices or None))
        notation = Notation(tuple(anonymous))
        arguments = [notation.symbols[index] for index in (*self.feedback, *self.drivers)]
        expr = replace(equation, notation=notation).build_expr()
        self._compute = sympy.lambdify(arguments, expr, "math", docstring_limit=0)

        low, high = model.statistics.low[-1], model.statistics.high[-1]
        margin = LAG_SETTINGS.divergence_ranges * ((high - low) or abs(high) or 1)
        self._limits = low - margin, high + margin

    def simulate(self, rows: Block) -> Floats:
        """Simulate each stretch of some rows from its measured history. From an undefined value on, it is NaN.

        The earlier values of the target are read for the first ``lag`` rows of a stretch, and not after that.
        """
        values = np.full(len(rows), np.nan)
        for stretch in split_into_stretches(rows):
            results = self._simulate_stretch(rows.inputs[:, stretch])
            values[stretch.start : stretch.start + len(results)] = results
        return values

    def flag_diverged(self, values: Floats) -> Array:
        """Flag the values that are undefined, or far outside the range of the target."""
        low, high = self._limits
        return np.asarray(~((low <= values) & (values <= high)))

    def _simulate_stretch(self, inputs: Floats) -> list[float]:
        depth = max(self.feedback.values(), default=0)
        outputs = [math.nan] * depth
        for index, lag in self.feedback.items():
            for row, value in enumerate(inputs[index, :lag].tolist()):
                outputs[depth + row - lag] = value

        offsets = [-lag for lag in self.feedback.values()]
        for drivers in self._iterate_drivers(inputs):
            try:
                value = self._compute(*[outputs[offset] for offset in offsets], *drivers)
                if not math.isfinite(value):
                    break
            except (ArithmeticError, ValueError, TypeError):  # the last is for a complex power
                break
            outputs.append(value)
        return outputs[depth:]

    def _iterate_drivers(self, inputs: Floats) -> Iterator[list[float]]:
        """Yield each row's drivers. Lists take four times the memory of arrays, so few are made at a time."""
        for start in range(0, inputs.shape[1], BLOCK_ROWS):
            yield from inputs[self.drivers, start : start + BLOCK_ROWS].T.tolist()


def can_simulate(model: FittedModel) -> bool:
    return not model.statistics.noise.has_implied_size


def split_into_stretches(rows: Block) -> list[slice]:
    """Return a slice for each sequence of consecutive rows."""
    assert rows.row_indices is not None
    breaks = np.flatnonzero(np.diff(rows.row_indices) != 1) + 1
    return [slice(start, stop) for start, stop in itertools.pairwise([0, *breaks.tolist(), len(rows)])]


def compute_rmse(rows: Block, values: Floats) -> float:
    """Return the root mean squared difference from the target, with each row counted by its weight."""
    with np.errstate(all="ignore"):
        return math.sqrt(rows.weights @ np.square(values - rows.target) / rows.weights.sum())
