"""The scan for a function of an unknown monomial, with an unknown scale, that a term is lacking as a factor.

Two things are unknown, so there are two stages. The operand comes from the residual's curvature in the logarithms of
the variables. The shape and the scale come from a grid.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.shapes.shape import Shape
from symciper.algebra.terms import Term, compound, term_of
from symciper.arrays import Floats
from symciper.fitting.least_squares import solve_scaled
from symciper.fitting.screen import orthonormal
from symciper.laws.relaxation import Logs
from symciper.laws.settings import LAW_SETTINGS

COARSE_PLAY = 1.35  # the factor by which a function's effect may be off, as the first grid of scales is coarse
FINER_STEPS = 1.15, 1.04, 1.01, 1.002, 1.0004  # between the scales of the later grids
FINE_ENOUGH = 0.01  # of the residual: where more is left, a scale within 1% will do
FAINT = 0.15  # of the largest exponent of an operand: a smaller one is taken for 0


class Factor(NamedTuple):
    """A function, the share of the residual that it leaves, and the coefficient and exponents that go with it."""

    left: float
    factor: Term
    coefficient: float
    shifts: Floats


class LogLine:
    """A weighted straight line in logarithms through the ``ratio`` by which a term is off, and what functions add.

    In logarithms a change of the term's exponents is linear, so one projection allows for it with every candidate. It
    also allows for any multiple of the rows ``beside``, which are the other terms as shares of this one.
    """

    def __init__(self, logs: Logs, ratio: Floats, weights: Floats, beside: Sequence[Floats]) -> None:
        self.logs = logs
        usable = (ratio > 0) & np.isfinite([ratio, weights, *beside]).all(axis=0)
        self.weights = np.where(usable, weights / weights[usable].max(), 0)
        self.wanted = np.log(np.where(usable, ratio, 1)) * self.weights
        self.design = np.where(usable, np.vstack([np.ones(len(ratio)), logs.values, *beside]), 0) * self.weights
        self.basis = orthonormal(self.design)
        self.residual = self.wanted - self.basis @ (self.wanted @ self.basis)
        self._against = np.column_stack([self.basis, self.residual]) * self.weights[:, None]

    def curved_operands(self) -> list[Term]:
        """Return the monomials along which the line's residual curves most.

        A function of one monomial has a second derivative of rank one, whose direction is the exponents.
        """
        atoms, count = self.logs.atoms, len(self.logs.atoms)
        if not count or len(self.wanted) < count * (count + 3):
            return [term_of({atom: sign}) for atom in atoms[:4] for sign in (1, -1)]
        spread = self.logs.values.std(axis=1) + 1e-300
        values, pairs = self.logs.values / spread[:, None], np.triu_indices(count)
        design = np.vstack([values[pairs[0]] * values[pairs[1]] * self.weights, self.design])
        curvature = np.zeros((count, count))
        curvature[pairs] = solve_scaled(design.T, self.wanted, 1e-8)[: len(pairs[0])]
        sizes, vectors = np.linalg.eigh(curvature + curvature.T)
        direction = vectors[:, np.abs(sizes).argmax()]
        direction = np.where(np.abs(direction) > FAINT * np.abs(direction).max(), direction / spread, 0)
        rows = [np.round(direction / np.abs(direction).max() * top) for top in (1.25, 2)]
        rows.append(np.eye(count)[np.abs(np.diag(curvature)).argmax()])
        operands = (term_of(dict(zip(atoms, (sign * row).tolist(), strict=True))) for row in rows for sign in (1, -1))
        return list(dict.fromkeys(operands))

    def find_factors(self, families: Sequence[Shape], operands: Sequence[Term]) -> list[Factor]:
        """Return the functions of some operands that explain more of the residual than chance would, the best first."""
        coarse = []
        for operand in operands:
            values = self.logs.columns.operand(operand)
            ordered = np.sort(values)
            if not 0 < ordered[-1] - ordered[0] < math.inf:
                continue
            for family in (family for family in families if not family.periodic):
                numbers = family.grid(ordered)
                left = self._left(family.value(values, *numbers.T[:, :, None]), family.exponents, COARSE_PLAY)
                for exponent, row, place in zip(family.exponents, left, left.argmin(axis=1).tolist(), strict=True):
                    coarse.append((float(row[place]), family, exponent, operand, numbers[place].tolist()))
        bar = 1 - LAW_SETTINGS.significant_rows / len(self.wanted)
        found = [self._zoom(*entry[1:]) for entry in sorted(coarse)[: LAW_SETTINGS.zoomed] if entry[0] < (1 + bar) / 2]
        return sorted((one for one in found if one.left < bar), key=lambda one: one.left)

    def _left(self, values: Floats, exponents: Sequence[float], play: float) -> Floats:
        """Return the share of the residual that is left, for each exponent (down) and row of values (across)."""
        logged, powers = _log_sizes(values), np.array(exponents)[:, None]
        products = logged @ self._against
        explained, cross = products[:, :-1], products[:, -1]
        square = np.square(logged, out=logged) @ self.weights**2 - np.square(explained).sum(axis=1)
        amount = powers * np.minimum(np.maximum(cross / square / powers, 1 / play), play)
        left = 1 - amount * (2 * cross - amount * square) / (self.residual @ self.residual)
        real = (values.min(axis=1) >= 0) | ((values.max(axis=1) < 0) & (powers % 1 == 0))
        return np.where(real & (square > 0) & ~np.isnan(left), left, np.inf)

    def _zoom(self, shape: Shape, exponent: float, operand: Term, start: Sequence[float]) -> Factor:
        """Fix a factor's scale on ever finer grids."""
        inner, numbers = self.logs.columns.operand(operand), np.array(start)
        for step in FINER_STEPS:
            grid = np.outer(step ** np.arange(-3, 4), numbers)
            values = shape.value(inner, *grid.T[:, :, None])
            (left,) = self._left(values, [exponent], 1 + (step - 1) / 2)
            best = int(left.argmin())
            numbers = grid[best]
            if step <= 1.01 and left[best] > FINE_ENOUGH:
                break
        rest = self.wanted - exponent * np.nan_to_num(_log_sizes(values[best]) * self.weights)
        fitted = solve_scaled(self.design.T, rest, 1e-10)
        coefficient = float(np.sign(values[best].max()) ** round(exponent) * np.exp(fitted[0]))
        factor = ((compound(shape, operand, numbers=numbers), exponent),)
        return Factor(float(left[best]), factor, coefficient, fitted[1 : 1 + len(self.logs.atoms)])


def _log_sizes(values: Floats) -> Floats:
    sizes: Floats = np.abs(values)
    return np.log(sizes.clip(1e-300, 1e300, out=sizes), out=sizes)  # in place, as these arrays outgrow the cache
