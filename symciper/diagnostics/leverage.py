"""Measures how much a linear fit depends on a few rows, and so how much worse it is likely to do on new ones.

This costs no pass over the rows. A large table is judged by its sample, its columns' ranges and the fit's own factor.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symciper.algebra.terms import ONE, list_columns, power
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linear import compute_norms, factor_matrix
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem


class Leverage:
    """Compares a fit on the sample with the same fit on a stretched sample, whose outermost values lie further out."""

    def __init__(self, problem: Problem, fit: Fit) -> None:
        self._problem = problem
        self._fit = fit
        self._counts = problem.table.sample.weights
        self._table_to_sample_ratio = problem.rows / self._counts.sum()
        self._on_sample = Linearization(problem.sample, fit.equation)
        self._on_stretched = Linearization(DesignColumns(_stretch_sample(problem.table), problem.scaling), fit.equation)
        self._residuals = self._on_sample.compute_weighted_residuals()
        self._basis = self._orthonormalize_design(self._on_sample)

    @functools.cached_property
    def inflation(self) -> float:
        """A cautious factor by which the squared error grows on new rows. It is 1 if all rows have the same leverage.

        It multiplies three signs of trouble: residuals that grow when their row is left out, the variance of the
        predictions further out, and how much faster the equation departs from a plane there.
        """
        squared_basis = np.square(self._basis)
        leverages = np.minimum(squared_basis.sum(axis=1) / self._counts, DIAGNOSTICS_SETTINGS.full_leverage)
        mean_leverage = np.average(leverages, weights=self._counts)
        # A residual grows by 1/(1 - h) when its row is left out. The growth at the mean leverage does not count.
        growths = ((1 - mean_leverage) / (1 - leverages)) ** 2
        leave_one_out = np.average(growths, weights=self._residuals**2 + 1e-300)

        stretched_basis = self._orthonormalize_design(self._on_stretched)
        extra_variance = (np.square(stretched_basis).sum() - squared_basis.sum()) / self._problem.rows

        curvature = (1 + max(self._measure_curvature(), 0)) ** DIAGNOSTICS_SETTINGS.curvature_exponent
        return float(max(leave_one_out, 1) * (1 + max(extra_variance, 0)) * curvature)

    @property
    def inflation_bits(self) -> float:
        """The bits that the residuals would cost in addition if their variance grew by `inflation`."""
        return self._problem.rows / 2 * math.log2(self.inflation)

    @functools.cached_property
    def tail_bits(self) -> float:
        """The bits of the residuals under Student's t after a robust refit, less their bits under normal noise.

        Under Student's t, a term earns little by fitting a few wild rows. The refit is by iteratively reweighted least
        squares. A constant that is the same for all fits is left out.
        """
        settings = DIAGNOSTICS_SETTINGS
        nu = settings.robust_degrees_of_freedom
        counts = self._counts
        rows = counts.sum()
        residuals = self._residuals
        normal_variance = max(float(residuals @ residuals / rows), self._problem.round_off)
        variance = normal_variance
        for _ in range(settings.robust_steps):
            weights = (nu + 1) / (nu + residuals**2 / counts / variance)
            weighted_basis = self._basis.T * weights
            shift = np.linalg.lstsq(weighted_basis @ self._basis, weighted_basis @ self._residuals, rcond=None)[0]
            residuals = self._residuals - self._basis @ shift
            variance = max(float(weights @ residuals**2 / rows), settings.min_robust_variance * normal_variance)
        scale_cost = rows * np.log2(variance / normal_variance)
        tail_cost = ((nu + 1) * counts) @ np.log2(1 + residuals**2 / counts / variance / nu)
        return float(self._table_to_sample_ratio * (scale_cost + tail_cost) / 2)

    def _orthonormalize_design(self, linearization: Linearization) -> Floats:
        """Return the design matrix at some rows, in the basis in which that of the whole table is orthonormal."""
        factor = factor_matrix(self._fit.design)
        scales = compute_norms(factor)
        design = linearization.columns.whiten(linearization.compute_jacobian()).T
        return np.asarray((design / scales) @ np.linalg.inv(factor / scales))

    def _measure_curvature(self) -> float:
        """Return the share by which the equation's squared distance from the best plane grows on stretching."""
        used = list_columns(self._fit.terms)
        letters = self._problem.model_class.alphabet.letters
        plane_terms = [ONE] + [power(atom) for atom in letters if atom.column in used]

        sample = self._on_sample.columns
        stretched = self._on_stretched.columns
        sample_design = sample.whiten(sample.stack(plane_terms)).T
        stretched_design = stretched.whiten(stretched.stack(plane_terms)).T
        plane = np.linalg.lstsq(sample_design, sample.target, rcond=None)[0]

        sample_distance = np.square(sample.whiten(self._on_sample.value) - sample_design @ plane).sum()
        stretched_distance = np.square(stretched.whiten(self._on_stretched.value) - stretched_design @ plane).sum()
        plane_loss = self._table_to_sample_ratio * sample_distance + self._fit.loss
        return float((stretched_distance - sample_distance) / plane_loss)


def is_designed(table: Table, columns: Sequence[int]) -> bool:
    """Return whether some columns look like a designed experiment: each has a few levels, balanced about its middle."""
    for column in columns:
        values = table.sample.inputs[column]
        low, high = table.low[column], table.high[column]
        imbalance = abs(np.average(values, weights=table.sample.weights) - (low + high) / 2) / (high - low)
        level_count = len(np.unique(values))
        has_few_levels = level_count <= DIAGNOSTICS_SETTINGS.max_design_levels and level_count < table.rows
        if level_count > 2 and not (has_few_levels and imbalance <= DIAGNOSTICS_SETTINGS.max_design_imbalance):
            return False
    return True


def _stretch_sample(table: Table) -> Block:
    """Spread each column's outermost values, so that they reach twice as far beyond the inner ones as the table does.

    Flags and categories stay as they are.
    """
    inputs = table.sample.inputs
    low = table.low[:-1, None]
    high = table.high[:-1, None]
    is_numeric = np.array([column.levels is None for column in table.notation.columns])
    has_inner_values = ((low < inputs) & (inputs < high)).any(axis=1)

    share = min(DIAGNOSTICS_SETTINGS.outer_share, DIAGNOSTICS_SETTINGS.outer_rows / len(table.sample))
    inner_low, inner_high = np.quantile(inputs, [share, 1 - share], axis=1, keepdims=True, method="nearest")
    stretched = np.clip(inputs, inner_low, inner_high)
    for sign, inner_end, table_end in ((-1, inner_low, low), (1, inner_high, high)):
        excess = np.maximum(sign * (inputs - inner_end), 0)
        largest_excess = np.maximum(excess.max(axis=1, keepdims=True), 1e-300)
        stretched += 2 * (table_end - inner_end) * excess / largest_excess
    is_stretched = (is_numeric & has_inner_values)[:, None]
    return replace(table.sample, inputs=np.where(is_stretched, stretched, inputs))
