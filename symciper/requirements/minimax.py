"""Minimax (Chebyshev) fitting, which finds the parameters that make an equation's largest residual least.

Each residual is scaled by the tolerance of its row. With scaled residuals r and Jacobian J, the best step d solves the
linear program

    minimize t  subject to  -t <= r - J d <= t,  and to the other requirements, linearized.

One program is exact for an equation that is linear in its parameters. Any other equation takes a sequence of them, each
followed by a line search.
"""

import math

import numpy as np

from symciper.algebra.equation import Equation
from symciper.arrays import Floats
from symciper.fitting import linear
from symciper.fitting.columns import DesignColumns
from symciper.fitting.constrained import ConstraintPoints, LinearInequalities
from symciper.fitting.least_squares import invert_factor
from symciper.fitting.linearization import Linearization
from symciper.fitting.settings import FITTING_SETTINGS
from symciper.requirements.settings import REQUIREMENTS_SETTINGS

MIN_SCALE = 1e-3  # the least excess that a linear program is scaled by
INEQUALITY_MARGIN = 1e-4  # by which a program keeps inside the soft inequalities, where they leave room
MAX_RIGHT_SIDE = 1e9  # stands in for an inequality's infinite right side


def compute_scaled_residuals(
    rows: DesignColumns, equation: Equation, points: ConstraintPoints, parameters: Floats | None = None
) -> Floats:
    """Return each row's residual divided by its tolerance. Where the equation is undefined, that is infinite."""
    target = rows.block.target
    residuals = (target - Linearization(rows, equation, parameters).value) / points.requirements.compute_tolerances(
        target
    )
    return np.nan_to_num(residuals, nan=np.inf, posinf=np.inf, neginf=np.inf)


def compute_excess_bound(rows: DesignColumns, equation: Equation, points: ConstraintPoints) -> float:
    """Return a lower bound on the excess that any parameters could give an equation.

    The least-squares residuals r are orthogonal to the Jacobian, so by duality no step brings the largest residual
    below r·r / sum|r|. The bound is strict for a linear equation, and approximate for any other.
    """
    residuals = compute_scaled_residuals(rows, equation, points)
    if not np.isfinite(residuals).all():
        return math.inf
    jacobian = _compute_scaled_jacobian(rows, equation, points, None)
    if not np.isfinite(jacobian).all():
        return math.inf
    basis, _ = np.linalg.qr(jacobian)
    residuals -= basis @ (residuals @ basis)
    return float(residuals @ residuals / (np.abs(residuals).sum() + 1e-300))


def fit_minimax(rows: DesignColumns, equation: Equation, points: ConstraintPoints, is_linear: bool) -> Equation | None:
    """Return an equation with the least excess that the other requirements allow, or None if it cannot meet those."""
    parameters = np.array(equation.parameters)
    is_feasible = points.is_satisfied_by(equation, parameters)
    residuals = compute_scaled_residuals(rows, equation, points)
    excess = np.abs(residuals).max()

    if len(parameters) == 0 or (is_feasible and excess <= REQUIREMENTS_SETTINGS.safe_excess):
        max_steps = 0
    elif is_linear:
        max_steps = 1
    else:
        max_steps = FITTING_SETTINGS.constrained_steps

    for _ in range(max_steps):
        if not math.isfinite(excess):
            return None
        jacobian = _compute_scaled_jacobian(rows, equation, points, parameters)
        if not np.isfinite(jacobian).all():
            return None

        # The step is written in a basis that makes the Jacobian orthogonal, and the program's entries near 1.
        basis = invert_factor(linear.factor_matrix(jacobian))
        if basis is None:
            break
        scale = max(excess, MIN_SCALE)
        basis *= scale * len(residuals) ** 0.5
        inequalities = points.linearize(equation, parameters, basis)
        if not inequalities:
            break
        step = _solve_linear_program(jacobian @ basis / scale, residuals / scale, inequalities)
        if step is None:
            break

        # Halve the step until the excess falls. From an infeasible start, the whole step is taken.
        for length in 0.5 ** np.arange(REQUIREMENTS_SETTINGS.step_halvings):
            new_parameters = np.clip(parameters + length * basis @ step, *points.compute_ranges(equation))
            new_residuals = compute_scaled_residuals(rows, equation, points, new_parameters)
            new_excess = np.abs(new_residuals).max()
            if new_excess < excess or not is_feasible:
                break
        else:
            break  # no length gains anything

        has_stalled = is_feasible and new_excess > REQUIREMENTS_SETTINGS.stalled_excess_ratio * excess
        parameters = new_parameters
        residuals = new_residuals
        excess = new_excess
        is_feasible = points.is_satisfied_by(equation, parameters)
        if has_stalled and is_feasible:
            break
    return equation.with_parameters(parameters.tolist()) if is_feasible else None


def _compute_scaled_jacobian(
    rows: DesignColumns, equation: Equation, points: ConstraintPoints, parameters: Floats | None
) -> Floats:
    """Return the Jacobian, with one row for each row of the table, divided by that row's tolerance."""
    return (
        Linearization(rows, equation, parameters).compute_jacobian()
        / points.requirements.compute_tolerances(rows.block.target)
    ).T


def _solve_linear_program(jacobian: Floats, residuals: Floats, inequalities: LinearInequalities) -> Floats | None:
    """Return the step that makes the largest linearized residual least, or None if there is no feasible step.

    The program starts with evenly spaced rows, and each round adds those with the largest residuals (row generation).
    """
    from scipy.optimize import linprog

    settings = REQUIREMENTS_SETTINGS
    objective = np.zeros(jacobian.shape[1] + 1)  # the unknowns are the step, and then the largest residual t
    objective[-1] = 1
    margin = INEQUALITY_MARGIN
    stride = max(len(residuals) // settings.program_rows, 1)
    is_included = np.arange(len(residuals)) % stride == 0
    remaining = np.abs(residuals)

    for _ in range(settings.cutting_rounds):
        is_included[np.argsort(-remaining)[: settings.program_rows // 2]] = True
        step_columns = np.vstack([-jacobian[is_included], jacobian[is_included], -inequalities.normals])
        is_residual_row = np.arange(len(step_columns)) < 2 * is_included.sum()
        matrix = np.column_stack([step_columns, -is_residual_row.astype(float)])
        inequality_sides = np.minimum(-inequalities.lower_bounds - margin * inequalities.takes_margin, MAX_RIGHT_SIDE)
        right_side = np.concatenate([-residuals[is_included], residuals[is_included], inequality_sides])

        solution = linprog(objective, matrix, right_side, bounds=(None, None), options={"presolve": False})
        if not solution.success:
            if not (margin and inequalities.takes_margin.any()):
                return None
            margin = 0  # the requirements may leave no room for a margin
            continue
        remaining = np.abs(residuals - jacobian @ solution.x[:-1])
        if remaining.max() <= settings.cutting_gap * solution.fun + 1e-9:
            break
    return np.asarray(solution.x[:-1]) if solution.success else None
