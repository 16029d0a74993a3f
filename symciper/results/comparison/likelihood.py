"""Summing up, at the end of a fit, what a comparison of models needs to know of its rows."""

import functools
import math

import numpy as np

from symciper.algebra.terms import list_columns
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.fitting.columns import DesignColumns
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.results.fitted_model import LikelihoodSummary


class LikelihoodSummarizer:
    """Sums up the fits of one problem, which share the work on its rows."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._get_checksum = functools.cache(functools.partial(_compute_checksum, problem.table))
        self._get_pure_error = functools.cache(lambda used: _measure_pure_error(problem.sample, list(used)))

    @np.errstate(all="ignore")
    def summarize(self, fit: Fit, parameter_count: int) -> LikelihoodSummary:
        """Sum up a fit without a pass over a large table, which therefore gets no checksum and no pure error."""
        problem = self._problem
        table, noise = problem.table, problem.model_class.noise
        if table.stand_in_points is not None or table.sample.windows is not None:
            return LikelihoodSummary()  # the rows of a differential equation are not measurements
        loss = fit.loss
        if table.in_memory and (noise.is_nonlinear or problem.model_class.requirements):
            loss = _measure_loss(Linearization(problem.sample, fit.equation))  # the fit's own may include a prior

        typical_error = problem.scaling.typical_error
        summary = LikelihoodSummary(
            weight=float(problem.rows),
            parameters=float(parameter_count),
            log_likelihood=noise.compute_log_likelihood(loss, table.measured_weight, typical_error),
            loss=loss / typical_error**2,
            limits=float(table.limits.weight),
            input_errors=_sum_input_errors(table.sample),
        )
        if not table.in_memory:
            return summary
        settings, pure_error = self._get_pure_error(tuple(list_columns(fit.terms)))
        return summary._replace(
            checksum=self._get_checksum(), settings=float(settings), pure_error=pure_error / typical_error**2
        )


def _measure_loss(linearization: Linearization) -> float:
    deviance = linearization.compute_deviance()
    if deviance is None:
        return float(np.square(linearization.compute_weighted_residuals()).sum())
    return deviance


def _sum_input_errors(rows: Block) -> float:
    if rows.input_sigma is None:
        return 0.0
    return float(np.average(rows.input_sigma.sum(axis=0), weights=rows.weights))


def _compute_checksum(table: Table) -> float:
    """Return the mean hash of the target. The inputs are left out, since two fits may read or transform others."""
    rows = table.sample
    hashes = _hash_rows(rows.inputs[:0], rows.target)
    return float(np.average(hashes / 2.0**64, weights=rows.weights))


def _measure_pure_error(columns: DesignColumns, used: list[int]) -> tuple[int, float]:
    """Return the number of distinct settings of some inputs, and the loss if each were predicted by its own mean."""
    rows, noise = columns.block, columns.scaling.noise
    distinct, setting_of_row = np.unique(_hash_rows(rows.inputs[used], np.zeros(len(rows))), return_inverse=True)
    # Under heavy tails, serial correlation, limits or errors in the inputs, the mean is not the best prediction.
    if noise.has_parameters or noise != noise.plain:
        return len(distinct), math.nan

    weights = rows.weights if columns.root_weights is None else columns.root_weights**2
    mean_weights = weights if noise.has_known_size else rows.weights
    means = np.bincount(setting_of_row, mean_weights * rows.target) / np.bincount(setting_of_row, mean_weights)
    predictions = means[setting_of_row]
    deviances = noise.compute_deviances(rows.target, predictions)
    if deviances is None:
        deviances = noise.compute_residuals(rows.target, predictions)[0] ** 2
    return len(distinct), float(weights @ deviances)


def _hash_rows(inputs: Floats, target: Floats) -> Floats:
    return Block(inputs + 0.0, target + 0.0).compute_hashes()  # the sums turn -0.0 into 0.0
