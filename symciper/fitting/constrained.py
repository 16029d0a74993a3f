"""Least squares under limits. At given points they are linear inequalities, or nearly so, on the numbers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.arrays import Floats
from symciper.fitting import linear, nonlinear
from symciper.fitting.columns import ColumnScaling, columns_at
from symciper.fitting.least_squares import invert_triangle
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.requirements import ROUND_OFF, Requirements
from symciper.fitting.settings import FITTING_SETTINGS

MARGIN = 0.01  # of a standard error, by which a shape holds at the points, so that it also does between them


class LinearInequalities(NamedTuple):
    """Inequalities ``normals @ z >= heights`` on a step z, in coordinates where it has no preferred direction."""

    normals: Floats
    heights: Floats
    soft: Floats  # 1 for those that take a margin


class ConstraintPoints:
    """The limits at some points of the box."""

    def __init__(self, limits: Requirements, scaling: ColumnScaling, points: Floats) -> None:
        self.limits, self.recipe, self.points = limits, ColumnScaling(scaling.scales), points
        self._columns = columns_at(limits.paired(points), self.recipe)

    def wider(self, points: Floats) -> "ConstraintPoints":
        return ConstraintPoints(self.limits, self.recipe, np.hstack([self.points, points]))

    def ranges(self, equation: Equation) -> Floats:
        """Return the least and the most that each number may be, for the scaled atoms."""
        ends = self.limits.ranges(equation)
        ends[:, equation.coefficient_slice] *= list(map(self.recipe.scale, equation.terms))
        return ends

    def holds(self, equation: Equation, numbers: Floats) -> bool:
        (low, high), slacks = (
            self.ranges(equation),
            self.limits.slacks(Linearization(self._columns, equation, numbers).value),
        )
        return bool(
            (low <= numbers).all() and (numbers <= high).all() and (slacks >= -ROUND_OFF * self.limits.size).all()
        )

    def walls(self, equation: Equation, numbers: Floats, basis: Floats) -> LinearInequalities | None:
        """Return the limits on a step of ``basis @ z``, or None if no step can mend a breach."""
        linearization, (low, high), each = (
            Linearization(self._columns, equation, numbers),
            self.ranges(equation),
            np.eye(len(numbers)),
        )
        slacks, normals = (
            self.limits.slacks(linearization.value),
            self.limits.slacks(linearization.jacobian(), True).T @ basis,
        )
        if not (np.isfinite(slacks).all() and np.isfinite(normals).all()):
            return None
        sizes = linear.norms(normals.T)
        moving = sizes > 1e-9 * sizes.max(initial=0)
        if (slacks[~moving] < -ROUND_OFF * self.limits.size).any():
            return None
        ended = np.isfinite(rooms := np.concatenate([numbers - low, high - numbers]))
        normals = np.vstack([normals[moving], np.vstack([each, -each])[ended] @ basis])
        sizes, soft = linear.norms(normals.T), np.arange(len(normals)) < moving.sum()
        return LinearInequalities(
            normals / sizes[:, None], -np.append(slacks[moving], rooms[ended]) / sizes, soft.astype(float)
        )


@np.errstate(all="ignore")
def fit_constrained(problem: nonlinear.Passes, fit: Fit, grip: ConstraintPoints) -> Fit | None:
    """Return the best fit of the same terms that keeps to the limits at some points, if one is found."""
    equation, numbers = fit.equation, np.array(fit.equation.parameters)
    if grip.holds(equation, numbers):
        return fit
    straight, last, size = problem.model_class.is_linear(fit.terms), np.inf, len(numbers)
    for _ in range(FITTING_SETTINGS.constrained_steps if size else 0):
        if (
            factor := nonlinear.run_fits(problem, [nonlinear.local(equation, numbers, problem.prior(equation))])[0]
        ) is None:
            return None
        loss = float(factor[:, -1] @ factor[:, -1])
        if last < np.inf and (straight or abs(last - loss) < 0.1 * loss / problem.rows):
            if grip.holds(equation, numbers):
                return replace(fit, equation=equation.with_parameters(numbers.tolist()), loss=loss)
            if straight:
                return None
        factor, last = linear.upper(factor[:, equation.intercept is None :]), loss
        basis, pull = invert_triangle(factor[:size, :size]), factor[:size, -1]
        if basis is None or not (walls := grip.walls(equation, numbers, basis)):
            return None
        for margin in (
            MARGIN * (loss / problem.rows + problem.round_off) ** 0.5,
            0,
        ):  # limits may leave no room for one
            if (
                step := _nearest(walls.normals, walls.heights - walls.normals @ pull + margin * walls.soft)
            ) is not None:
                numbers = np.clip(numbers + basis @ (pull + step), *grip.ranges(equation))
                break
        else:
            return None
    return None


def _nearest(normals: Floats, heights: Floats) -> Floats | None:
    """Return the shortest vector that clears some walls, by Lawson and Hanson's least-distance programming."""
    from scipy.optimize import nnls

    if (top := heights.max(initial=0)) <= 0:
        return np.zeros(normals.shape[1])
    matrix = np.vstack([normals.T, np.maximum(heights / top, -1e6) - 1e-11])
    try:
        weights, _ = nnls(matrix, wanted := np.eye(len(matrix))[-1], maxiter=50 * len(matrix) + len(heights))
    except (RuntimeError, np.linalg.LinAlgError):
        return None
    rest = matrix @ weights - wanted
    return -top * rest[:-1] / rest[-1] if rest[-1] < -1e-12 else None
