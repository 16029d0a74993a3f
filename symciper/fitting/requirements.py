"""Describes what an equation is required to do, and measures how well it does so at some points.

The *slack* of a requirement at a point is the amount by which it is met there. A negative slack is a violation.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import ONE, Term
from symciper.arrays import Floats
from symciper.fitting.box import Box

SLOPE_STEP = 1e-4  # the share of a column's range over which a slope is measured
SLACK_TOLERANCE = 1e-10  # the share of the target's size by which a slack may be negative

Range = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class Requirements:
    """The requirements on an equation: monotonicity, bounds, ranges of coefficients, and tolerances.

    Attributes
    ----------
    box
        The region of the inputs in which monotonicity and bounds have to hold.
    target_size
        The size of the target, by which round-off is judged.
    monotonic_signs
        By column, 1 if the prediction may only rise with that column, and -1 if it may only fall.
    bounds
        The range of the prediction.
    coefficients
        The range of the coefficients of some terms.
    max_error, max_relative_error
        The tolerances: the largest residual that a row may have, in the target's units and as a share of its target.
    """

    box: Box
    target_size: float
    monotonic_signs: Mapping[int, int] = field(default_factory=dict)
    bounds: Range = UNBOUNDED
    coefficients: Mapping[Term, Range] = field(default_factory=dict)
    max_error: float = math.inf
    max_relative_error: float = math.inf

    @property
    def has_shape_constraints(self) -> bool:
        """Whether there is a requirement of monotonicity or bounds, which has to hold throughout the box."""
        return bool(self.monotonic_signs) or self.bounds != UNBOUNDED

    @property
    def has_tolerance(self) -> bool:
        return min(self.max_error, self.max_relative_error) < math.inf

    def compute_tolerances(self, target: Floats) -> Floats:
        """Return the largest residual that the tolerances allow for each value of the target."""
        if self.max_relative_error == math.inf:
            return np.full(len(target), self.max_error)
        return np.minimum(self.max_error, self.max_relative_error * np.abs(target))

    def add_slope_points(self, points: Floats) -> Floats:
        """Return some points and then, for each monotonic column, two copies of them that are a small step apart."""
        copies = [points]
        for column in self.monotonic_signs:
            step = SLOPE_STEP * (self.box.high - self.box.low)[column]
            before = points.copy()
            before[column] = np.minimum(points[column], self.box.high[column] - step)
            direction = np.zeros((len(points), 1))
            direction[column] = 1
            copies += [before, before + step * direction]
        return np.hstack(copies)

    def compute_slacks(self, values: Floats, are_derivatives: bool = False) -> Floats:
        """Return the slack of each monotonicity and bound at each point, joined along the last axis.

        The ``values`` are predictions at the points of `add_slope_points`. If they are derivatives of those
        predictions, the results are the derivatives of the slacks.
        """
        at_points, *at_copies = np.split(values, 1 + 2 * len(self.monotonic_signs), axis=-1)
        slacks: list[Floats] = [at_points[..., :0]]  # This gives the result its shape if nothing is required.
        for sign, before, after in zip(self.monotonic_signs.values(), at_copies[::2], at_copies[1::2], strict=True):
            slacks.append(sign * (after - before) / SLOPE_STEP)
        for sign, bound in zip((1, -1), self.bounds, strict=True):
            if math.isfinite(bound):
                excess = at_points if are_derivatives else at_points - bound
                slacks.append(sign * excess)
        return np.concatenate(slacks, axis=-1)

    def compute_ranges(self, equation: Equation) -> Floats:
        """Return a row of lower and a row of upper bounds for an equation's parameters, in the user's units."""
        terms = equation.terms if equation.intercept is None else (ONE, *equation.terms)
        ranges = [self.coefficients.get(term, UNBOUNDED) for term in terms]
        inner_parameter_count = len(equation.parameters) - len(terms)
        ranges += [UNBOUNDED] * inner_parameter_count
        return np.array(ranges, dtype=float).reshape(-1, 2).T
