"""Making one fit meet its limits everywhere: find where it does not, add those places, and fit it again."""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.pieces import breaks_in
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.diagnostics.poles import may_have_pole
from symciper.fitting import nonlinear
from symciper.fitting.columns import DesignColumns, columns_at
from symciper.fitting.constrained import ConstraintPoints, fit_constrained
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.requirements import ROUND_OFF
from symciper.fitting.settings import FITTING_SETTINGS
from symciper.requirements.minimax import excesses, least_excess, minimax, with_midpoints
from symciper.requirements.settings import REQUIREMENTS_SETTINGS


class ConstrainedFit(NamedTuple):
    """A fit that keeps its shapes, and its largest error over that allowed: with midpoints, and on the rows alone."""

    fit: Fit
    excess: float
    on_rows: float


class CuttingPlaneFit:
    """The limits of a problem, with the rows that a tolerance is first tried on. Without ``levels`` it has none."""

    def __init__(self, problem: Problem, levels: bool = True) -> None:
        self.problem, self.grip = problem, problem.constraint_points
        self.limits, table = self.grip.limits, problem.table
        self.levels = levels and self.limits.has_tolerance
        varying = [index for index in range(len(table.notation.columns)) if index not in table.unused]
        rows = Block(table.sample.inputs, table.sample.target)
        if self.levels and len(varying) == 1 and not self.limits.box.discrete[varying[0]]:
            rows = with_midpoints(rows, varying[0], self.grip)
        self.rows = DesignColumns(rows, self.grip.recipe)

    @np.errstate(all="ignore")
    def hope(self, fit: Fit) -> float:
        """Return about the least excess that a fit's terms could have."""
        return least_excess(self.rows, fit.equation, self.grip)

    @np.errstate(all="ignore")
    def met(self, fit: Fit) -> ConstrainedFit | None:
        """Return a fit with the numbers that suit the limits best, or None if it cannot keep their shapes."""
        problem, grip, rows, excess = self.problem, self.grip, self.rows, 0.0
        shown = 0.0
        for _ in range(REQUIREMENTS_SETTINGS.cutting_rounds):
            if not (moved := self._levelled(fit, rows, grip) if self.levels else fit_constrained(problem, fit, grip)):
                return None
            fit, settled = moved, True
            if (breaches := self._breaches(fit.equation, grip)) is None:
                return None
            if breaches.size:
                grip, settled = grip.wider(breaches), False
            if self.levels:
                excess = float(np.abs(excesses(rows, fit.equation, grip)).max())
                worst = problem.reduce(_worst, functools.partial(_worse, grip, fit.equation), fit.equation, grip)
                shown = float(np.abs(excesses(DesignColumns(worst, grip.recipe), fit.equation, grip)).max())
                if shown > excess:  # rows outside the sample do worse
                    settled &= shown < 1.001 * excess and not excess <= 1 < shown
                    rows, excess = DesignColumns(rows.block.joined(worst), grip.recipe), shown
            if settled:
                low, high = grip.ranges(fit.equation)
                return ConstrainedFit(replace(fit, free=np.flatnonzero(low < high).tolist()), excess, shown)
        return None

    def _levelled(self, fit: Fit, rows: DesignColumns, grip: ConstraintPoints) -> Fit | None:
        equation = minimax(rows, fit.equation, grip, self.problem.model_class.is_linear(fit.terms))
        if equation is None:
            return None
        (factor,) = nonlinear.run_fits(self.problem, [nonlinear.local(equation, np.array(equation.parameters))])
        return None if factor is None else replace(fit, equation=equation, loss=float(factor[:, -1] @ factor[:, -1]))

    def _breaches(self, equation: Equation, grip: ConstraintPoints) -> Floats | None:
        """Return points where an equation breaks a shape, or None if a pole does."""
        limits = self.limits
        if not limits.has_shape_constraints:
            return None if may_have_pole(equation, self.rows) else grip.points[:, :0]
        probes = limits.box.probes(FITTING_SETTINGS.box_walks**2, breaks_in(equation.terms))
        if may_have_pole(equation, columns_at(probes, grip.recipe)):
            return None

        def least(points: Floats) -> Floats:
            values = Linearization(columns_at(limits.paired(points), grip.recipe), equation).value
            return np.asarray(np.nan_to_num(limits.slacks(values).reshape(-1, points.shape[1]).min(0), nan=-np.inf))

        tight = grip.points[:, np.argsort(least(grip.points))[: FITTING_SETTINGS.box_walks]]
        points, slacks = limits.box.lowest(least, probes, tight)
        breaches: Floats = np.unique(points[:, slacks < -ROUND_OFF * limits.size], axis=1)
        return breaches


def _worst(columns: DesignColumns, equation: Equation, grip: ConstraintPoints) -> Block:
    rows = Block(columns.block.inputs, columns.block.target)
    return rows[
        np.argsort(-np.abs(excesses(columns, equation, grip)), kind="stable")[: REQUIREMENTS_SETTINGS.program_rows]
    ]


@np.errstate(all="ignore")
def _worse(grip: ConstraintPoints, equation: Equation, left: Block, right: Block) -> Block:
    return _worst(DesignColumns(left.joined(right), grip.recipe), equation, grip)
