"""Fits an equation by least squares under its requirements, which are imposed at a finite set of points.

At given points, monotonicity and bounds are linear inequalities on the parameters, or nearly so. With the fit's
triangular factor R, a step of ``R⁻¹z`` changes the loss by the squared distance of z from the unconstrained step. So
the best step is the nearest point that meets the inequalities, which Lawson and Hanson's least-distance programming
finds. An equation that is not linear in its parameters repeats this from each new linearization.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.arrays import Floats
from symciper.fitting import linear, nonlinear
from symciper.fitting.columns import ColumnScaling, build_columns_at
from symciper.fitting.least_squares import invert_factor
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.requirements import SLACK_TOLERANCE, Requirements
from symciper.fitting.settings import FITTING_SETTINGS

NEGLIGIBLE_NORMAL = 1e-9  # A slack whose gradient is below this share of the largest does not respond to a step.


class LinearInequalities(NamedTuple):
    """Inequalities ``normals @ z >= lower_bounds`` on a step z, in coordinates where the loss is spherical.

    Attributes
    ----------
    normals
        A row of unit norm for each inequality.
    takes_margin
        1 for an inequality at a point, which should hold with a margin, and 0 for the range of a parameter.
    """

    normals: Floats
    lower_bounds: Floats
    takes_margin: Floats


class ConstraintPoints:
    """An equation's requirements, imposed at some points of the box."""

    def __init__(self, requirements: Requirements, scaling: ColumnScaling, points: Floats) -> None:
        self.requirements = requirements
        self.scaling = ColumnScaling(scaling.scales)  # The noise model has no bearing on these points.
        self.points = points
        self._columns = build_columns_at(requirements.add_slope_points(points), self.scaling)

    def add_points(self, points: Floats) -> "ConstraintPoints":
        """Return the same requirements at these points and some more."""
        return ConstraintPoints(self.requirements, self.scaling, np.hstack([self.points, points]))

    def compute_ranges(self, equation: Equation) -> Floats:
        """Return the lower and the upper bound of each parameter, for the scaled atoms."""
        bounds = self.requirements.compute_ranges(equation)
        bounds[:, equation.coefficient_slice] *= [self.scaling.compute_scale(term) for term in equation.terms]
        return bounds

    def is_satisfied_by(self, equation: Equation, parameters: Floats) -> bool:
        """Return whether an equation with these parameters meets the requirements, up to round-off."""
        low, high = self.compute_ranges(equation)
        slacks = self.requirements.compute_slacks(Linearization(self._columns, equation, parameters).value)
        is_in_range = (low <= parameters).all() and (parameters <= high).all()
        return bool(is_in_range and (slacks >= -SLACK_TOLERANCE * self.requirements.target_size).all())

    def linearize(self, equation: Equation, parameters: Floats, basis: Floats) -> LinearInequalities | None:
        """Return the requirements as inequalities on a step of ``basis @ z``, or None if no step can meet them."""
        linearization = Linearization(self._columns, equation, parameters)
        low, high = self.compute_ranges(equation)
        slacks = self.requirements.compute_slacks(linearization.value)
        slack_normals = (
            self.requirements.compute_slacks(linearization.compute_jacobian(), are_derivatives=True).T @ basis
        )
        if not (np.isfinite(slacks).all() and np.isfinite(slack_normals).all()):
            return None
        sensitivities = linear.compute_norms(slack_normals.T)
        is_movable = sensitivities > NEGLIGIBLE_NORMAL * sensitivities.max(initial=0)
        if (slacks[~is_movable] < -SLACK_TOLERANCE * self.requirements.target_size).any():
            return None

        range_slacks = np.concatenate([parameters - low, high - parameters])
        is_bounded = np.isfinite(range_slacks)
        identity = np.eye(len(parameters))
        range_normals = np.vstack([identity, -identity])[is_bounded] @ basis

        normals = np.vstack([slack_normals[is_movable], range_normals])
        lengths = linear.compute_norms(normals.T)
        lower_bounds = -np.append(slacks[is_movable], range_slacks[is_bounded]) / lengths
        takes_margin = np.arange(len(normals)) < is_movable.sum()
        return LinearInequalities(normals / lengths[:, None], lower_bounds, takes_margin.astype(float))


@np.errstate(all="ignore")
def fit_constrained(problem: nonlinear.FittingProblem, fit: Fit, points: ConstraintPoints) -> Fit | None:
    """Return the best fit of the same terms that meets the requirements at some points, or None if none is found."""
    equation = fit.equation
    parameters = np.array(equation.parameters)
    if points.is_satisfied_by(equation, parameters):
        return fit
    if not len(parameters):
        return None

    is_linear = problem.model_class.is_linear(fit.terms)
    previous_loss = np.inf
    for _ in range(FITTING_SETTINGS.constrained_steps):
        (factor,) = nonlinear.run_fits(
            problem, [nonlinear.request_factor(equation, parameters, problem.build_prior(equation))]
        )
        if factor is None:
            return None
        loss = float(factor[:, -1] @ factor[:, -1])
        has_stepped = previous_loss < np.inf
        has_settled = abs(previous_loss - loss) < FITTING_SETTINGS.constrained_tolerance * loss / problem.rows
        if has_stepped and (is_linear or has_settled):
            if points.is_satisfied_by(equation, parameters):
                return replace(fit, equation=equation.with_parameters(parameters.tolist()), loss=loss)
            if is_linear:  # One step is exact, so another would not help.
                return None
        previous_loss = loss

        margin = FITTING_SETTINGS.constraint_margin * (loss / problem.rows + problem.round_off) ** 0.5
        step = _find_step(points, equation, parameters, factor, margin)
        if step is None:
            return None
        parameters = np.clip(parameters + step, *points.compute_ranges(equation))
    return None


def _find_step(
    points: ConstraintPoints, equation: Equation, parameters: Floats, factor: Floats, margin: float
) -> Floats | None:
    """Return the change in the parameters that is best under the linearized requirements, if there is one."""
    count = len(parameters)
    first_column = 1 if equation.intercept is None else 0  # The factor always has a column for a constant.
    factor = linear.factor_matrix(factor[:, first_column:])
    basis = invert_factor(factor[:count, :count])
    if basis is None:
        return None
    inequalities = points.linearize(equation, parameters, basis)
    if inequalities is None:
        return None

    free_step = factor[:count, -1]
    shortfalls = inequalities.lower_bounds - inequalities.normals @ free_step
    for trial_margin in (margin, 0):  # The requirements may leave no room for a margin.
        correction = _solve_least_distance(inequalities.normals, shortfalls + trial_margin * inequalities.takes_margin)
        if correction is not None:
            return basis @ (free_step + correction)
    return None


def _solve_least_distance(normals: Floats, lower_bounds: Floats) -> Floats | None:
    """Return the shortest z with ``normals @ z >= lower_bounds``, or None if there is none.

    Lawson and Hanson reduce this to non-negative least squares: fit (0, ..., 0, 1) by the columns (normal, bound).
    The residual of that fit is proportional to (z, -1), and is 0 if the inequalities contradict each other.
    """
    from scipy.optimize import nnls

    scale = lower_bounds.max(initial=0)
    if scale <= 0:
        return np.zeros(normals.shape[1])
    # Distant bounds are drawn in, and all bounds are relaxed by round-off.
    matrix = np.vstack([normals.T, np.maximum(lower_bounds / scale, -1e6) - 1e-11])
    if not np.isfinite(matrix).all():
        return None
    target = np.eye(len(matrix))[-1]
    try:
        weights, _ = nnls(matrix, target, maxiter=50 * len(matrix) + len(lower_bounds))
    except (RuntimeError, np.linalg.LinAlgError):
        return None
    residual = matrix @ weights - target
    is_feasible = residual[-1] < -1e-12
    return -scale * residual[:-1] / residual[-1] if is_feasible else None
