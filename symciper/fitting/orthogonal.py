"""Orthogonal distance regression: the residuals of rows whose inputs have error bars too.

A row's residual is its distance from the nearest point of the equation, with each coordinate measured in its own error
bar. That point is found anew for every set of parameters, so the solver sees only the parameters. As the point
minimises the distance, its own movement drops out of the derivatives, which are the equation's at that point.

The loss and the covariance are those of ODRPACK (Boggs, Byrd and Schnabel, 1987).
"""

from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import list_columns
from symciper.arrays import Array, Floats
from symciper.data.block import Block
from symciper.fitting.columns import ColumnScaling, DesignColumns, build_columns_at
from symciper.fitting.compiled import CompiledEquation, ForwardPass

MAX_STEPS = 60
STEP_TOLERANCE = 1e-8  # in error bars
DIFFERENCE_STEP = 1e-4  # in error bars, for the equation's slopes along the inputs
ROUND_OFF_RISE = 1e-13  # A step may lengthen a distance by this share, or round-off would hide the last steps.


class NearestPoints(NamedTuple):
    """The equation, evaluated at the point nearest to each row.

    Attributes
    ----------
    inputs
        Those points.
    residuals
        Each row's signed distance from that point, times the error bar of its target.
    slopes
        How fast that residual falls as the equation rises there.
    """

    inputs: Floats
    compiled: CompiledEquation
    forward_pass: ForwardPass
    residuals: Floats
    slopes: Floats


def find_nearest_points(columns: DesignColumns, equation: Equation, parameters: Floats) -> NearestPoints:
    """Move from each row's inputs to the nearest point of an equation, by Gauss-Newton steps with backtracking."""
    block = columns.block
    assert block.sigma is not None
    surface = _Surface(block, columns.scaling, equation, parameters)
    all_rows = np.arange(len(block))
    shifts = np.zeros((len(surface.uncertain), len(block)))
    misses = surface.compute_misses(shifts, all_rows)
    gradients = surface.compute_gradients(shifts, all_rows, misses)
    step_lengths = np.ones(len(block))

    rows = all_rows[np.isfinite(misses)]
    for _ in range(MAX_STEPS):
        shift, miss, gradient = shifts[:, rows], misses[rows], gradients[:, rows]
        # The nearest point of the tangent plane.
        nearest = gradient * (miss + np.sum(gradient * shift, axis=0)) / (1 + np.sum(gradient**2, axis=0))
        steps = step_lengths[rows] * (nearest - shift)
        is_moving = np.abs(steps).max(axis=0, initial=0) > STEP_TOLERANCE
        if not is_moving.any():
            break
        rows = rows[is_moving]
        trials = (shift + steps)[:, is_moving]
        trial_misses = surface.compute_misses(trials, rows)
        present = _compute_distances(shifts[:, rows], misses[rows])
        is_nearer = _compute_distances(trials, trial_misses) < present * (1 + ROUND_OFF_RISE)

        moved = rows[is_nearer]
        shifts[:, moved] = trials[:, is_nearer]
        misses[moved] = trial_misses[is_nearer]
        gradients[:, moved] = surface.compute_gradients(shifts[:, moved], moved, misses[moved])
        # Where the equation bends, full steps swing from side to side. A step that has swung is followed by a shorter.
        pulls = gradients[:, rows] * misses[rows] - shifts[:, rows]
        has_overshot = ~is_nearer | (np.sum(pulls * steps[:, is_moving], axis=0) < 0)
        step_lengths[rows] = np.where(has_overshot, step_lengths[rows] / 2, np.minimum(step_lengths[rows] * 1.5, 1))

    inputs = surface.shift_inputs(shifts, all_rows)
    compiled, forward_pass = surface.evaluate(inputs, all_rows)
    signs = np.where(misses + np.sum(gradients * shifts, axis=0) < 0, -1, 1)
    residuals = signs * _compute_distances(shifts, misses) * block.sigma
    slopes = 1 / np.hypot.reduce(gradients, axis=0, initial=1)
    return NearestPoints(inputs, compiled, forward_pass, residuals, slopes)


class _Surface:
    """An equation near the rows of a block, with every coordinate in error bars.

    A *shift* has a row for each ``uncertain`` input, and moves it from its measured value. A *miss* is how far the
    target lies above the equation there.
    """

    def __init__(self, block: Block, scaling: ColumnScaling, equation: Equation, parameters: Floats) -> None:
        assert block.sigma is not None
        assert block.input_sigma is not None
        self.uncertain = [index for index in list_columns(equation.terms) if block.input_sigma[index].any()]
        self._block = block
        self._sigma = block.sigma
        self._input_sigma = block.input_sigma[self.uncertain]
        self._scaling = ColumnScaling(scaling.scales)
        self._equation = equation
        self._parameters = parameters

    def shift_inputs(self, shifts: Floats, rows: Array) -> Floats:
        inputs = self._block.inputs[:, rows]
        inputs[self.uncertain] += shifts * self._input_sigma[:, rows]
        return inputs

    def select_parameters(self, rows: Array) -> Floats:
        """Return the parameters, which have a column for each row if they differ between groups."""
        return self._parameters if self._parameters.ndim == 1 else self._parameters[:, rows]

    def evaluate(self, inputs: Floats, rows: Array) -> tuple[CompiledEquation, ForwardPass]:
        compiled = CompiledEquation(build_columns_at(inputs, self._scaling), self._equation)
        return compiled, compiled.evaluate(self.select_parameters(rows))

    def compute_misses(self, shifts: Floats, rows: Array) -> Floats:
        compiled, forward_pass = self.evaluate(self.shift_inputs(shifts, rows), rows)
        values = compiled.compute_sum(self.select_parameters(rows), forward_pass, len(rows))
        return np.asarray((self._block.target[rows] - values) / self._sigma[rows])

    def compute_gradients(self, shifts: Floats, rows: Array, misses: Floats) -> Floats:
        """Return the equation's slopes, by central differences or, at the edge of its domain, by one-sided ones."""
        gradients = np.empty_like(shifts)
        for index, step in enumerate(DIFFERENCE_STEP * np.eye(len(shifts))):
            ahead = (misses - self.compute_misses(shifts + step[:, None], rows)) / DIFFERENCE_STEP
            behind = (self.compute_misses(shifts - step[:, None], rows) - misses) / DIFFERENCE_STEP
            one_sided = np.where(np.isfinite(ahead), ahead, behind)
            gradients[index] = np.where(np.isfinite(ahead + behind), (ahead + behind) / 2, one_sided)
        return gradients


def _compute_distances(shifts: Floats, misses: Floats) -> Floats:
    return np.asarray(np.sqrt(misses**2 + np.sum(shifts**2, axis=0)))
