"""How much a linear fit leans on a few rows, and so how much worse it is likely to do on new ones.

It costs no pass: a large table is judged by its sample, its columns' ranges and the fit's own factor.
"""

import functools
import math
from dataclasses import replace

import numpy as np

from symciper.algebra.terms import ONE, columns_in, power
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linear import norms, upper
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem

TAIL_SHARE, TAIL_ROWS = 0.05, 15  # the outermost values of a column are the fewer of these
CURVE_WEIGHT = 1 / 6
MOST_LEVERAGE = 0.999
FREEDOM = 3  # of Student's t


class Leverage:
    """A fit on the sample's rows, and on the same rows with their outermost values twice as far out."""

    def __init__(self, problem: Problem, fit: Fit) -> None:
        self.problem, self.fit, self.counts = problem, fit, problem.table.sample.weights
        self.near = Linearization(problem.sample, fit.equation)
        self.far = Linearization(DesignColumns(_stretched(problem.table), problem.scaling), fit.equation)
        self.residual, self.basis = self.near.weighted_residuals(), self._whitened(self.near)
        self.ratio = problem.rows / self.counts.sum()

    @functools.cached_property
    def inflation(self) -> float:
        """A cautious factor by which the squared error grows on new rows. It is 1 if all rows weigh alike.

        It joins three signs: errors that grow when their row is left out, the variance of the predictions
        farther out, and how much faster the equation leaves a plane there.
        """
        leverage = np.minimum(np.square(self.basis).sum(axis=1) / self.counts, MOST_LEVERAGE)
        even = np.average(leverage, weights=self.counts)
        left_out = np.average(((1 - even) / (1 - leverage)) ** 2, weights=self.residual**2 + 1e-300)
        beyond = (np.square(self._whitened(self.far)).sum() - np.square(self.basis).sum()) / self.problem.rows
        return float(max(left_out, 1) * (1 + max(beyond, 0)) * (1 + max(self._curving(), 0)) ** CURVE_WEIGHT)

    @property
    def inflation_bits(self) -> float:
        return self.problem.rows / 2 * math.log2(self.inflation)

    @functools.cached_property
    def tail_bits(self) -> float:
        """What the errors cost under Student's t and a robust refit, less what they cost as normal ones.

        Under it a term earns little by fitting a few wild rows.
        """
        counts, errors, rows = self.counts, self.residual, self.counts.sum()
        normal = variance = max(float(errors @ errors / rows), self.problem.round_off)
        for _ in range(15):
            trust = (FREEDOM + 1) / (FREEDOM + errors**2 / counts / variance)
            pulled = self.basis.T * trust
            shift = np.linalg.lstsq(pulled @ self.basis, pulled @ self.residual, rcond=None)[0]
            errors = self.residual - self.basis @ shift
            variance = max(float(trust @ errors**2 / rows), 1e-4 * normal)
        tails = (FREEDOM + 1) * counts @ np.log2(1 + errors**2 / counts / variance / FREEDOM)
        return float(self.ratio * (rows * np.log2(variance / normal) + tails) / 2)

    def _whitened(self, at: Linearization) -> Floats:
        """Return the rows in a basis that is orthonormal over the whole table."""
        factor, design = upper(self.fit.design), at.columns.whiten(at.jacobian())
        sizes = norms(factor)
        return np.asarray((design.T / sizes) @ np.linalg.inv(factor / sizes))

    def _curving(self) -> float:
        """Return by what share the squared distance from the best plane grows farther out."""
        used = columns_in(self.fit.terms)
        plane = [ONE, *(power(atom) for atom in self.problem.model_class.alphabet.letters if atom.column in used)]
        near, far = (at.columns.whiten(at.columns.stack(plane)).T for at in (self.near, self.far))
        slopes = np.linalg.lstsq(near, self.near.columns.target, rcond=None)[0]
        here, there = (
            np.square(at.columns.whiten(at.value) - flat @ slopes).sum()
            for at, flat in ((self.near, near), (self.far, far))
        )
        return float((there - here) / (self.ratio * here + self.fit.loss))


def _stretched(table: Table) -> Block:
    """Spread each column's outermost values out to twice the table's own reach. Flags and categories stay."""
    inputs, low, high = table.sample.inputs, table.low[:-1, None], table.high[:-1, None]
    numeric = np.array([column.levels is None for column in table.notation.columns])
    measured = (numeric & ((low < inputs) & (inputs < high)).any(axis=1))[:, None]
    tail = min(TAIL_SHARE, TAIL_ROWS / len(table.sample))
    inner = np.quantile(inputs, [tail, 1 - tail], axis=1, keepdims=True, method="nearest")
    moved = np.clip(inputs, *inner)
    for sign, edge, end in zip((-1, 1), inner, (low, high), strict=True):
        beyond = np.maximum(sign * (inputs - edge), 0)
        moved += 2 * (end - edge) * beyond / np.maximum(beyond.max(axis=1, keepdims=True), 1e-300)
    return replace(table.sample, inputs=np.where(measured, moved, inputs))
