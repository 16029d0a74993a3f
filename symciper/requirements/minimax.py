"""The numbers that make an equation's largest error least, measured in the errors that are allowed."""

import math

import numpy as np

from symciper.algebra.equation import Equation
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.fitting import linear
from symciper.fitting.columns import DesignColumns
from symciper.fitting.constrained import ConstraintPoints, LinearInequalities
from symciper.fitting.least_squares import invert_triangle
from symciper.fitting.linearization import Linearization
from symciper.fitting.settings import FITTING_SETTINGS
from symciper.requirements.settings import REQUIREMENTS_SETTINGS

SAFE = 0.9  # of the tolerance: least squares within this share is kept, as it is the better estimate
SMOOTH = 0.05  # of the tolerance, within which a spline must foretell every other row, to be trusted between them


def excesses(rows: DesignColumns, equation: Equation, grip: ConstraintPoints, numbers: Floats | None = None) -> Floats:
    """Return each row's error over the error that it may have."""
    errors = (rows.block.target - Linearization(rows, equation, numbers).value) / grip.limits.allowed(rows.block.target)
    return np.nan_to_num(errors, nan=np.inf, posinf=np.inf, neginf=np.inf)


def least_excess(rows: DesignColumns, equation: Equation, grip: ConstraintPoints) -> float:
    """Return a bound below the largest excess. It is exact duality for a linear equation, and near it for others."""
    if not np.isfinite(errors := excesses(rows, equation, grip)).all():
        return math.inf
    if not np.isfinite(slopes := _slopes(rows, equation, grip, None)).all():
        return math.inf
    basis = np.linalg.qr(slopes)[0]
    errors -= basis @ (errors @ basis)
    return float(errors @ errors / (np.abs(errors).sum() + 1e-300))


def minimax(rows: DesignColumns, equation: Equation, grip: ConstraintPoints, straight: bool) -> Equation | None:
    """Level an equation's errors by linear programs, within the other limits. A ``straight`` one needs only one."""
    numbers = np.array(equation.parameters)
    holds, worst = grip.holds(equation, numbers), np.abs(errors := excesses(rows, equation, grip)).max()
    for _ in range(
        (1 if straight else FITTING_SETTINGS.constrained_steps) * (len(numbers) > 0 and not (holds and worst <= SAFE))
    ):
        if not (math.isfinite(worst) and np.isfinite(slopes := _slopes(rows, equation, grip, numbers)).all()):
            return None
        if (basis := invert_triangle(linear.upper(slopes))) is None:
            break
        basis *= max(worst, 1e-3) * len(errors) ** 0.5  # so that the program's numbers are near 1
        walls = grip.walls(equation, numbers, basis)
        if (
            not walls
            or (step := _levelled(slopes @ basis / max(worst, 1e-3), errors / max(worst, 1e-3), walls)) is None
        ):
            break
        for share in 0.5 ** np.arange(8):
            moved = np.clip(numbers + share * basis @ step, *grip.ranges(equation))
            if (reached := np.abs(after := excesses(rows, equation, grip, moved)).max()) < worst or not holds:
                break
        else:
            break
        settled = holds and reached > 0.99 * worst
        numbers, errors, worst, holds = moved, after, reached, grip.holds(equation, moved)
        if settled and holds:
            break
    return equation.with_parameters(numbers.tolist()) if holds else None


def with_midpoints(rows: Block, column: int, grip: ConstraintPoints) -> Block:
    """Add a row in each gap of a curve where its neighbours leave no doubt about the value."""
    from scipy.interpolate import make_interp_spline

    x, first = np.unique(rows.inputs[column], return_index=True)
    if not 12 < len(x) == len(rows) or np.diff(x).min() < 1e-9 * np.ptp(x):
        return rows
    y, middles, inputs = rows.target[first], x[:-1] / 2 + x[1:] / 2, rows.inputs[:, first[:-1]]
    inputs[column], left_out = middles, np.arange(1, len(x) - 1, 2)
    thinned = make_interp_spline(np.delete(x, left_out), np.delete(y, left_out), 5)
    values = make_interp_spline(x, y, 5)(middles)
    doubts = np.interp(middles, x[left_out], np.abs(thinned(x[left_out]) - y[left_out]))
    doubts = np.maximum(doubts, np.abs(thinned(middles) - values)) / grip.limits.allowed(values)
    # Where most rows are foretold the curve has no noise, and twice the rows then do dozens of times better.
    # But a spline rings around a wild row, so it may leave its neighbours' range only where it is beyond doubt.
    trusted = doubts < np.where((values - y[:-1]) * (values - y[1:]) <= 0, 4, SMOOTH)
    return rows.joined(Block(inputs, values)[trusted]) if np.quantile(doubts, 0.8) < SMOOTH else rows


def _slopes(rows: DesignColumns, equation: Equation, grip: ConstraintPoints, numbers: Floats | None) -> Floats:
    return (Linearization(rows, equation, numbers).jacobian() / grip.limits.allowed(rows.block.target)).T


def _levelled(slopes: Floats, errors: Floats, walls: LinearInequalities) -> Floats | None:
    """Return the step that makes the largest error least. Rows join the program as they turn out to matter."""
    from scipy.optimize import linprog

    size, margin = slopes.shape[1], 1e-4
    taken = np.arange(len(errors)) % max(len(errors) // REQUIREMENTS_SETTINGS.program_rows, 1) == 0
    left = np.abs(errors)
    for _ in range(REQUIREMENTS_SETTINGS.cutting_rounds):
        taken[np.argsort(-left)[: REQUIREMENTS_SETTINGS.program_rows // 2]] = True
        matrix = np.vstack([-slopes[taken], slopes[taken], -walls.normals])
        matrix = np.column_stack([matrix, -1.0 * (np.arange(len(matrix)) < 2 * taken.sum())])
        tops = np.concatenate([-errors[taken], errors[taken], np.minimum(-walls.heights - margin * walls.soft, 1e9)])
        found = linprog(np.eye(size + 1)[-1], matrix, tops, bounds=(None, None), options={"presolve": False})
        if not found.success:
            if not (margin and walls.soft.any()):
                return None
            margin = 0  # the limits may leave no room for one
            continue
        if (left := np.abs(errors - slopes @ found.x[:-1])).max() <= 1.001 * found.fun + 1e-9:
            break
    return np.asarray(found.x[:-1]) if found.success else None
