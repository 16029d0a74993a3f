"""Making one fit meet its requirements everywhere, by the cutting-plane method.

Monotonicity and bounds must hold at every point in the box of the data, and a tolerance on every row, but a fit can
only enforce a limited number of inequalities. So the method repeats three steps: fit under the present points and rows,
look for the worst violations, and add those. It ends when none is found.
"""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.pieces import list_breakpoints
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.diagnostics.poles import may_have_pole
from symciper.fitting import nonlinear
from symciper.fitting.columns import DesignColumns, build_columns_at
from symciper.fitting.constrained import ConstraintPoints, fit_constrained
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.requirements import SLACK_TOLERANCE
from symciper.fitting.settings import FITTING_SETTINGS
from symciper.requirements.midpoints import add_midpoints
from symciper.requirements.minimax import compute_excess_bound, compute_scaled_residuals, fit_minimax
from symciper.requirements.settings import REQUIREMENTS_SETTINGS


class ConstrainedFit(NamedTuple):
    """A fit that meets the shape requirements and the ranges of its coefficients.

    Attributes
    ----------
    excess
        The largest residual divided by its tolerance, midpoints included. It is 0 if no tolerance was applied.
    excess_on_rows
        The same on the table's own rows alone.
    """

    fit: Fit
    excess: float
    excess_on_rows: float


class CuttingPlaneFit:
    """Refits the fits of one problem so that they meet its requirements everywhere.

    Parameters
    ----------
    use_tolerance
        Whether to minimize the largest residual if there is a tolerance. Otherwise fits stay least squares.

    Attributes
    ----------
    points
        The points at which the shape requirements are first enforced.
    rows
        The rows on which the tolerance is first enforced: the table's sample, and for a curve its midpoints.
    """

    def __init__(self, problem: Problem, use_tolerance: bool = True) -> None:
        self.problem = problem
        self.points = problem.constraint_points
        self.requirements = self.points.requirements
        self.is_minimax = use_tolerance and self.requirements.has_tolerance

        table = problem.table
        rows = Block(table.sample.inputs, table.sample.target)
        used_columns = [index for index in range(len(table.notation.columns)) if index not in table.unused]
        if self.is_minimax and len(used_columns) == 1 and not self.requirements.box.is_categorical[used_columns[0]]:
            rows = add_midpoints(rows, used_columns[0], self.requirements)
        self.rows = DesignColumns(rows, self.points.scaling)

    @np.errstate(all="ignore")
    def estimate_least_excess(self, fit: Fit) -> float:
        """Return about the least excess that a fit's terms could have, at far less cost than `refit`."""
        return compute_excess_bound(self.rows, fit.equation, self.points)

    @np.errstate(all="ignore")
    def refit(self, fit: Fit) -> ConstrainedFit | None:
        """Return a fit with the parameters that best suit the requirements, or None if it cannot meet them.

        A fit that only misses the tolerance is still returned, with an excess above 1.
        """
        points = self.points
        rows = self.rows
        excess = 0.0
        excess_on_rows = 0.0
        for _ in range(REQUIREMENTS_SETTINGS.cutting_rounds):
            new_fit = self._fit_once(fit, rows, points)
            if new_fit is None:
                return None
            fit = new_fit

            violations = self._find_violations(fit.equation, points)
            if violations is None:
                return None
            has_converged = violations.size == 0
            if not has_converged:
                points = points.add_points(violations)

            if self.is_minimax:
                excess = _compute_excess(rows, fit.equation, points)
                merge = functools.partial(_merge_worst_rows, points, fit.equation)
                worst_rows = self.problem.reduce(_select_worst_rows, merge, fit.equation, points)
                excess_on_rows = _compute_excess(DesignColumns(worst_rows, points.scaling), fit.equation, points)
                if excess_on_rows > excess:  # rows outside the sample do worse
                    is_close = excess_on_rows < REQUIREMENTS_SETTINGS.cutting_gap * excess
                    crosses_tolerance = excess <= 1 < excess_on_rows
                    has_converged = has_converged and is_close and not crosses_tolerance
                    rows = DesignColumns(rows.block.concatenate(worst_rows), points.scaling)
                    excess = excess_on_rows

            if has_converged:
                low, high = points.compute_ranges(fit.equation)
                return ConstrainedFit(
                    replace(fit, free_indices=np.flatnonzero(low < high).tolist()), excess, excess_on_rows
                )
        return None

    def _fit_once(self, fit: Fit, rows: DesignColumns, points: ConstraintPoints) -> Fit | None:
        """Refit under the requirements at the given rows and points only."""
        if not self.is_minimax:
            return fit_constrained(self.problem, fit, points)
        equation = fit_minimax(rows, fit.equation, points, self.problem.model_class.is_linear(fit.terms))
        if equation is None:
            return None
        # One pass over the table gives the loss at the new parameters. The factor's last column is the residuals'.
        (factor,) = nonlinear.run_fits(
            self.problem, [nonlinear.request_factor(equation, np.array(equation.parameters))]
        )
        if factor is None:
            return None
        return replace(fit, equation=equation, loss=float(factor[:, -1] @ factor[:, -1]))

    def _find_violations(self, equation: Equation, points: ConstraintPoints) -> Floats | None:
        """Return the points, one in each column, where an equation violates a shape requirement.

        Return None if the equation may have a pole, which no further points would mend.
        """
        requirements = self.requirements
        if not requirements.has_shape_constraints:
            if may_have_pole(equation, self.rows):
                return None
            return points.points[:, :0]

        probes = requirements.box.sample_points(FITTING_SETTINGS.box_walks**2, list_breakpoints(equation.terms))
        if may_have_pole(equation, build_columns_at(probes, points.scaling)):
            return None

        def compute_least_slack(locations: Floats) -> Floats:
            """Return the slack of the tightest requirement at each location. It is negative at a violation."""
            values = Linearization(
                build_columns_at(requirements.add_slope_points(locations), points.scaling), equation
            ).value
            slacks = requirements.compute_slacks(values).reshape(-1, locations.shape[1])
            return np.asarray(np.nan_to_num(slacks.min(axis=0), nan=-np.inf))

        # Minimize the slack over the box, starting from the probes and from the tightest of the present points.
        tightest = points.points[:, np.argsort(compute_least_slack(points.points))[: FITTING_SETTINGS.box_walks]]
        minima, least_slacks = requirements.box.find_minima(compute_least_slack, probes, tightest)
        violations: Floats = np.unique(minima[:, least_slacks < -SLACK_TOLERANCE * requirements.target_size], axis=1)
        return violations


def _compute_excess(rows: DesignColumns, equation: Equation, points: ConstraintPoints) -> float:
    return float(np.abs(compute_scaled_residuals(rows, equation, points)).max())


def _select_worst_rows(columns: DesignColumns, equation: Equation, points: ConstraintPoints) -> Block:
    """Return the rows of one block that have the largest scaled residuals. This is the map of a map-reduce."""
    worst_first = np.argsort(-np.abs(compute_scaled_residuals(columns, equation, points)), kind="stable")
    rows = Block(columns.block.inputs, columns.block.target)
    return rows[worst_first[: REQUIREMENTS_SETTINGS.program_rows]]


@np.errstate(all="ignore")
def _merge_worst_rows(points: ConstraintPoints, equation: Equation, left: Block, right: Block) -> Block:
    return _select_worst_rows(DesignColumns(left.concatenate(right), points.scaling), equation, points)
