"""The least-squares loss of a formula on some rows, and local minimization of that loss."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from symciper.algebra.shapes.shape import Shape
from symciper.arrays import Floats
from symciper.fitting.solver import Iterate
from symciper.formula.rescaling import build_solver
from symciper.formula.settings import FORMULA_SETTINGS
from symciper.formula.thresholds import list_threshold_candidates, minimize_on_grid, solve_for_thresholds

MIN_GAIN = 1e-7  # the share of the loss that a step must promise, for a descent to go on
MAX_MAGNITUDE = 1e300  # of a parameter or a derivative, which leaves the final descent room before a float overflows


@dataclass(frozen=True)
class LossSurface:
    """The weighted sum of a shape's squared residuals on some rows, as a function of its parameters.

    Attributes
    ----------
    operands
        One row of values for each operand of the shape.
    target, root_weights
        The target, and the square roots of the rows' weights.
    low, high
        The bounds of the parameters. A parameter whose bounds are equal is fixed.
    loss_floor
        The loss that round-off alone could cause.
    table_rows
        The number of rows in the table that these rows are taken from.
    """

    shape: Shape
    operands: Floats
    target: Floats
    root_weights: Floats
    low: Floats
    high: Floats
    loss_floor: float
    table_rows: float

    def descend(self, parameters: Floats, max_steps: int) -> Iterate | None:
        """Take Gauss-Newton steps from some parameters. Return None if the formula is undefined there."""
        solver = build_solver(self.shape, self.low, self.high, max_steps, MIN_GAIN, self.loss_floor)
        return solver.solve(self._linearize, np.clip(parameters, self.low, self.high))

    def place_steps(self, parameters: Floats) -> Floats:
        """Move the threshold of each step to its best gap between rows, descend, and repeat until none moves."""
        for _ in range(FORMULA_SETTINGS.max_rounds):
            moved = self._move_thresholds(parameters)
            if np.array_equal(moved, parameters):
                break
            minimum = self.descend(moved, FORMULA_SETTINGS.solver_steps)
            if minimum is None:
                break
            parameters = minimum.parameters
        return parameters

    def reweight_for_counts(self, parameters: Floats) -> Floats:
        """Take a least-squares fit of counts near to Poisson's, by iteratively reweighted least squares.

        Least squares all but ignores a faint background and may put it below 0, where counts have no likelihood.
        A small pseudo-count in each row keeps the mean above 0 even where all rows are empty.
        """
        pseudo_count = FORMULA_SETTINGS.pseudo_count * min(self.target.mean(), 1)
        target = self.target + pseudo_count
        min_variance = max(self.target.mean(), 1)
        for _ in range(FORMULA_SETTINGS.max_reweightings):
            means = self.shape.value(*self.operands, *parameters)
            if min_variance < pseudo_count / 100 and (means >= 0).all():
                break
            root_weights = self.root_weights / np.sqrt(np.maximum(means, min_variance))
            reweighted = replace(self, target=target, root_weights=root_weights)
            minimum = reweighted.descend(parameters, FORMULA_SETTINGS.short_descent_steps)
            if minimum is None:
                break
            parameters = minimum.parameters
            min_variance = min_variance / 10
        return parameters

    def _move_thresholds(self, parameters: Floats) -> Floats:
        """Return the parameters with each threshold in turn moved to the best value that a grid search finds."""
        moved = parameters.copy()
        for index, solution in solve_for_thresholds(self.shape).items():
            candidates = list_threshold_candidates(self.shape, solution, self.operands, moved)
            candidates = candidates[(self.low[index] <= candidates) & (candidates <= self.high[index])]
            if len(candidates):
                compute_loss = functools.partial(self._compute_loss_with, moved, index)
                loss, value = minimize_on_grid(compute_loss, candidates)
                if loss <= compute_loss(moved[index]):
                    moved[index] = value
        return moved

    def _compute_loss_with(self, parameters: Floats, index: int, value: float) -> float:
        """Return the loss with one parameter set to another value."""
        changed = parameters.copy()
        changed[index] = value
        residuals = (self.target - self.shape.value(*self.operands, *changed)) * self.root_weights
        return float(residuals @ residuals)

    def _linearize(self, parameters: Floats) -> Floats | None:
        """Return the weighted Jacobian with the residuals as its last column, or None if any entry is out of range."""
        columns = np.empty((len(parameters) + 1, len(self.target)))
        jacobian = columns[:-1]
        derivatives = self.shape.parameter_derivatives(*self.operands, *parameters)
        for column, derivative in zip(columns, derivatives, strict=False):
            column[:] = derivative
        jacobian[np.isnan(jacobian)] = 0
        columns[-1] = self.target - self.shape.value(*self.operands, *parameters)
        if np.abs(columns).max() < MAX_MAGNITUDE and np.abs(parameters).max() < MAX_MAGNITUDE:
            return (columns * self.root_weights).T
        return None
