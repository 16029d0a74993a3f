"""The scan for a factor that a term lacks: a function of an unknown monomial, with an unknown scale.

The scan works in logarithms, where the missing factor is added and a change of the term's exponents is linear. It has
two stages. The operand comes from the curvature of the residual in the logarithms of the variables. The shape and the
scale then come from a grid search.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.shapes.shape import Shape
from symciper.algebra.terms import Term, build_term, compound
from symciper.arrays import Floats
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.screen import compute_orthonormal_basis
from symciper.laws.relaxation import LogVariables
from symciper.laws.settings import LAW_SETTINGS


class MissingFactor(NamedTuple):
    """A function that a term may lack.

    Attributes
    ----------
    unexplained
        The share of the residual's sum of squares that is left with it.
    coefficient, shifts
        What the term is multiplied by besides the ``factor``, and how the exponents of its variables change.
    """

    unexplained: float
    factor: Term
    coefficient: float
    shifts: Floats


class _GridPoint(NamedTuple):
    """The best point of a coarse grid: a power of a shape of an operand. Points sort by the share that they leave."""

    unexplained: float
    shape: Shape
    exponent: float
    operand: Term
    parameters: list[float]


class LogLinearFit:
    """A weighted linear fit of log(ratio) to the logarithms of the variables.

    One projection then lets the term's exponents adjust to every candidate function.

    Parameters
    ----------
    ratio
        The factor by which a term is off on each row. Rows where it is not positive are left out.
    other_terms
        The equation's other terms as shares of this one. Any multiple of them is fitted too.
    """

    def __init__(self, logs: LogVariables, ratio: Floats, weights: Floats, other_terms: Sequence[Floats]) -> None:
        self._logs = logs
        usable = (ratio > 0) & np.isfinite([ratio, weights, *other_terms]).all(axis=0)
        self.weights = np.where(usable, weights / weights[usable].max(), 0)
        self._target = np.log(np.where(usable, ratio, 1)) * self.weights
        self._design = np.where(usable, np.vstack([np.ones(len(ratio)), logs.values, *other_terms]), 0) * self.weights
        self.basis = compute_orthonormal_basis(self._design)
        self.residual = self._target - self.basis @ (self._target @ self.basis)
        self._basis_and_residual = np.column_stack([self.basis, self.residual]) * self.weights[:, None]

    def find_curved_operands(self) -> list[Term]:
        """Return the monomials along which the residual curves most, and their reciprocals.

        In logarithms, a function of one monomial has a Hessian of rank one, whose direction is the exponents.
        """
        atoms = self._logs.atoms
        count = len(atoms)
        if not count or len(self._target) < count * (count + 3):  # under two rows for each term of a quadratic
            return [build_term({atom: sign}) for atom in atoms[: LAW_SETTINGS.fallback_operands] for sign in (1, -1)]

        spreads = self._logs.values.std(axis=1) + 1e-300
        standardized = self._logs.values / spreads[:, None]
        first, second = np.triu_indices(count)
        design = np.vstack([standardized[first] * standardized[second] * self.weights, self._design])
        curvature = np.zeros((count, count))
        curvature[first, second] = solve_scaled(design.T, self._target, 1e-8)[: len(first)]
        eigenvalues, eigenvectors = np.linalg.eigh(curvature + curvature.T)
        direction = eigenvectors[:, np.abs(eigenvalues).argmax()]
        is_strong = np.abs(direction) > LAW_SETTINGS.faint_exponent_share * np.abs(direction).max()
        direction = np.where(is_strong, direction / spreads, 0)

        guesses = [
            np.round(direction / np.abs(direction).max() * largest)
            for largest in LAW_SETTINGS.largest_operand_exponents
        ]
        guesses.append(np.eye(count)[np.abs(np.diag(curvature)).argmax()])  # the most curved variable alone
        operands = []
        for exponents in guesses:
            for sign in (1, -1):
                operands.append(build_term(dict(zip(atoms, (sign * exponents).tolist(), strict=True))))
        return list(dict.fromkeys(operands))

    def find_factors(self, families: Sequence[Shape], operands: Sequence[Term]) -> list[MissingFactor]:
        """Return the functions of some operands that explain more of the residual than noise would, the best first."""
        points = [point for operand in operands for point in self._search_coarse_grids(families, operand)]
        threshold = 1 - LAW_SETTINGS.significant_rows / len(self._target)
        factors = []
        for point in sorted(points)[: LAW_SETTINGS.refined_functions]:
            if point.unexplained < (1 + threshold) / 2:  # on the coarse grid, half of the gain is enough
                factor = self._refine_scale(point)
                if factor.unexplained < threshold:
                    factors.append(factor)
        return sorted(factors, key=lambda factor: factor.unexplained)

    def _search_coarse_grids(self, families: Sequence[Shape], operand: Term) -> list[_GridPoint]:
        """Return the best parameters for each power of each shape of an operand. Waves are left to a periodogram."""
        values = self._logs.columns.evaluate_operand(operand)
        ordered = np.sort(values)
        if not 0 < ordered[-1] - ordered[0] < math.inf:
            return []
        points = []
        for shape in families:
            if shape.is_periodic:
                continue
            grid = shape.build_start_grid(ordered)
            candidates = shape.value(values, *grid.T[:, :, None])
            table = self._compute_unexplained(candidates, shape.exponents, LAW_SETTINGS.coarse_slack)
            for exponent, shares, best in zip(shape.exponents, table, table.argmin(axis=1).tolist(), strict=True):
                points.append(_GridPoint(float(shares[best]), shape, exponent, operand, grid[best].tolist()))
        return points

    def _compute_unexplained(self, values: Floats, exponents: Sequence[float], slack: float) -> Floats:
        """Return the share of the residual that is left, with a row for each exponent and a column for each candidate.

        The logarithm of a candidate gets its least-squares coefficient, held within a factor ``slack`` of the exponent.
        """
        log_values = _compute_log_magnitudes(values)
        powers = np.array(exponents)[:, None]
        products = log_values @ self._basis_and_residual
        along_basis = products[:, :-1]
        cross = products[:, -1]
        squares = np.square(log_values, out=log_values) @ self.weights**2 - np.square(along_basis).sum(axis=1)
        coefficients = powers * np.minimum(np.maximum(cross / squares / powers, 1 / slack), slack)
        shares = 1 - coefficients * (2 * cross - coefficients * squares) / (self.residual @ self.residual)
        is_real = (values.min(axis=1) >= 0) | ((values.max(axis=1) < 0) & (powers % 1 == 0))
        return np.where(is_real & (squares > 0) & ~np.isnan(shares), shares, np.inf)

    def _refine_scale(self, point: _GridPoint) -> MissingFactor:
        """Fix a factor's scale on ever finer grids, and fit the coefficient and the exponents that go with it."""
        operand_values = self._logs.columns.evaluate_operand(point.operand)
        parameters = np.array(point.parameters)
        for ratio in LAW_SETTINGS.scale_ratios:
            grid = np.outer(ratio ** np.arange(-3, 4), parameters)
            values = point.shape.value(operand_values, *grid.T[:, :, None])
            (shares,) = self._compute_unexplained(values, [point.exponent], slack=1 + (ratio - 1) / 2)
            best = int(shares.argmin())
            parameters = grid[best]
            if ratio <= LAW_SETTINGS.sufficient_scale_ratio and shares[best] > LAW_SETTINGS.inexact_share:
                break
        rest = self._target - point.exponent * np.nan_to_num(_compute_log_magnitudes(values[best]) * self.weights)
        solution = solve_scaled(self._design.T, rest, 1e-10)
        sign = np.sign(values[best].max()) ** round(point.exponent)
        return MissingFactor(
            unexplained=float(shares[best]),
            factor=((compound(point.shape, point.operand, parameters=parameters), point.exponent),),
            coefficient=float(sign * np.exp(solution[0])),
            shifts=solution[1 : 1 + len(self._logs.atoms)],
        )


def _compute_log_magnitudes(values: Floats) -> Floats:
    sizes: Floats = np.abs(values)
    return np.log(sizes.clip(1e-300, 1e300, out=sizes), out=sizes)  # in place, as these arrays outgrow the cache
