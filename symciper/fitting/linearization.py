"""An equation's value and derivatives on a block: the linear problem that it looks like from close by."""

import functools
from collections.abc import Sequence

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import Term
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.compiled import CompiledEquation


class Linearization:
    """An equation evaluated on a block's samples, with its own numbers or with others in their places.

    Attributes
    ----------
    total
        The sum of the terms.
    value
        The prediction.
    """

    def __init__(self, columns: DesignColumns, equation: Equation, numbers: Floats | None = None) -> None:
        self.columns, self.equation = columns, equation
        self.numbers: Floats = np.array(equation.parameters, dtype=float) if numbers is None else numbers
        self._program = CompiledEquation.of(columns, equation)
        self._values = self._program.evaluate(self.numbers)
        self.total = self._program.total(self.numbers, self._values, columns.samples)
        self.value = self.total if equation.link == IDENTITY else equation.link.inverse.value(self.total)

    @functools.cached_property
    def _bent(self) -> tuple[Floats, Floats] | None:
        noise = self.columns.scaling.noise
        return noise.residuals(self.columns.block.target, self.value) if noise.is_nonlinear else None

    @property
    def residuals(self) -> Floats:
        """The errors of the samples, which have to be the rows too."""
        return self._bent[0] if self._bent else self.columns.block.target - self.value

    def weighted_residuals(self) -> Floats:
        """Return the weighted errors of the rows."""
        return (
            self.columns.whiten(self._bent[0]) if self._bent else self.columns.target - self.columns.whiten(self.value)
        )

    def deviance(self) -> float | None:
        """Return the misfit, unless that is the residual's sum of squares."""
        costs, root = (
            self.columns.scaling.noise.deviances(self.columns.block.target, self.value),
            self.columns.root_weights,
        )
        return None if costs is None else float(costs.sum() if root is None else (costs * root) @ root)

    @functools.cached_property
    def gain(self) -> Floats | None:
        """How fast the errors fall as the sum rises, or None where that is 1."""
        gain = self._bent[1] if self._bent else None
        if self.equation.link != IDENTITY:
            gain = self.equation.link.slope(self.total) * (1.0 if gain is None else gain)
        return gain

    def gained(self, change: Floats) -> Floats:
        """Return the fall in the errors that a change in the sum is worth."""
        return change if self.gain is None else change * self.gain

    def jacobian(self, constant: bool = False) -> Floats:
        """Return the derivatives by the equation's numbers and, first, by a ``constant`` that it may lack."""
        extra = int(constant and self.equation.intercept is None)
        rows = np.empty((extra + len(self.numbers), self.columns.samples))
        rows[:extra] = 1
        self._program.differentiate(self.numbers, self._values, rows[extra:])
        return self.gained(rows)

    def cross(self, rows: Floats, stems: Sequence[Term], factors: Sequence[Term]) -> Floats:
        """Return the cross products of some rows with the derivative by each stem times each factor."""
        down, across, pulled = (
            self.columns.stack(stems),
            self.columns.stack(factors),
            self.gained(self.columns.whiten_transposed(rows)),
        )
        if len(stems) < len(factors):
            return np.array([((down * row) @ across.T).ravel() for row in pulled])
        return np.array([(down @ (across * row).T).ravel() for row in pulled])

    def squares(self, stems: Sequence[Term], factors: Sequence[Term]) -> Floats:
        """Return the sums of squares of the same derivatives."""
        across = self.columns.stack(factors)
        if self.columns.operator is not None:
            known = self.columns.window_squares.setdefault(tuple(factors), {}) if self.gain is None else {}
            for stem in (stem for stem in stems if stem not in known):
                known[stem] = np.square(self.columns.whiten(across * self.gained(self.columns.term(stem)))).sum(axis=1)
            return np.concatenate([known[stem] for stem in stems])
        down = self.gained(self.columns.stack(stems))
        return np.ravel(np.square(self.columns.whiten(down)) @ np.square(across).T)


def evaluate(equation: Equation, inputs: Floats) -> Linearization:
    """Evaluate an equation in the user's units. Where it is undefined its value is not finite."""
    with np.errstate(all="ignore"):
        return Linearization(DesignColumns(Block(inputs, np.zeros(inputs.shape[1])), ColumnScaling()), equation)
