"""What an equation is required to do, and how far it is from that at some points."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import ONE, Term
from symciper.arrays import Floats
from symciper.fitting.box import Box

STRIDE = 1e-4  # of a column's range, over which a slope is measured
ROUND_OFF = 1e-10  # of the target's size

Range = tuple[float, float]
OPEN = -math.inf, math.inf


@dataclass(frozen=True, eq=False)
class Requirements:
    """Requirements on an equation.

    Attributes
    ----------
    box, size
        Where they hold, and the size of the target.
    slopes
        1 or -1 for each column that the equation may only rise or fall with.
    bounds, coefficients
        The range of the prediction, and of some terms' coefficients.
    """

    box: Box
    size: float
    slopes: Mapping[int, int] = field(default_factory=dict)
    bounds: Range = OPEN
    coefficients: Mapping[Term, Range] = field(default_factory=dict)
    max_error: float = math.inf
    max_relative_error: float = math.inf

    @property
    def has_shape_constraints(self) -> bool:
        """Whether any has to hold throughout the box."""
        return bool(self.slopes) or self.bounds != OPEN

    @property
    def has_tolerance(self) -> bool:
        return min(self.max_error, self.max_relative_error) < math.inf

    def allowed(self, target: Floats) -> Floats:
        """Return the error that each value may have."""
        if self.max_relative_error == math.inf:
            return np.full(len(target), self.max_error)
        return np.minimum(self.max_error, self.max_relative_error * np.abs(target))

    def paired(self, points: Floats) -> Floats:
        """Return some points and then, for each slope, a point just before each and one just after."""
        copies = [points]
        for column in self.slopes:
            stride, before = STRIDE * (self.box.high - self.box.low)[column], points.copy()
            before[column] = np.minimum(points[column], self.box.high[column] - stride)
            copies += [before, before + stride * (np.arange(len(points)) == column)[:, None]]
        return np.hstack(copies)

    def slacks(self, values: Floats, slopes: bool = False) -> Floats:
        """Go from predictions at `paired` points, or their derivatives, to the room that each shape leaves at each."""
        here, *pairs = np.split(values, 1 + 2 * len(self.slopes), axis=-1)
        rooms: list[Floats] = [
            sign * (pairs[2 * at + 1] - pairs[2 * at]) / STRIDE for at, sign in enumerate(self.slopes.values())
        ]
        for sign, end in zip((1, -1), self.bounds, strict=True):
            rooms += [sign * (here if slopes else here - end)] if math.isfinite(end) else []
        return np.concatenate([here[..., :0], *rooms], axis=-1)

    def ranges(self, equation: Equation) -> Floats:
        """Return the least and the most that each of an equation's numbers may be, in the user's units."""
        terms = [ONE] * equation.coefficient_slice.start + list(equation.terms)
        ends = [self.coefficients.get(term, OPEN) for term in terms] + [OPEN] * (len(equation.parameters) - len(terms))
        return np.array(ends, dtype=float).reshape(-1, 2).T
