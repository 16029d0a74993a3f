"""Quick tests of a fit's residuals on the sample, which steer the search."""

import math

import numpy as np

from symciper.diagnostics import patterns
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.fitting.censoring import impute_limits
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem


def leaves_pattern(problem: Problem, fit: Fit, p_value: float = patterns.PATTERN_P_VALUE) -> bool:
    """Return whether a fit's residuals are more than noise. For the windows of dynamics, only their size is judged."""
    sample = problem.table.sample
    if sample.windows is not None:
        return fit.loss > problem.table.noise_loss
    with np.errstate(all="ignore"):
        linearization = Linearization(impute_limits(problem.sample, fit.equation), fit.equation)
        p_values = patterns.compute_pattern_p_values(
            linearization.compute_weighted_residuals(), linearization.inputs, linearization.value
        )
        return bool(p_values.min() < p_value)


@np.errstate(all="ignore")
def has_growing_residuals(problem: Problem, fit: Fit) -> bool:
    """Return whether a fit's residuals grow with its predictions, by Spearman's rank correlation of their sizes."""
    linearization = Linearization(impute_limits(problem.sample, fit.equation), fit.equation)
    residual_ranks = np.abs(linearization.compute_weighted_residuals()).argsort().argsort()
    prediction_ranks = np.abs(linearization.value).argsort().argsort()
    count = len(prediction_ranks)
    correlation = 1 - 6 * np.square(residual_ranks - prediction_ranks).sum() / (count * (count**2 - 1))
    return bool(correlation > DIAGNOSTICS_SETTINGS.growth_z_score / math.sqrt(count))


@np.errstate(all="ignore")
def compute_unexplained_share(problem: Problem, fit: Fit) -> float:
    """Return the share of the target's variance that a fit leaves, with no weights from the noise."""
    rows = problem.table.sample
    residuals = rows.target - Linearization(problem.sample, fit.equation).value
    if rows.sides is not None:
        residuals[rows.sides * residuals < 0] = 0  # a limit that is met leaves nothing
    deviations = rows.target - np.average(rows.target, weights=rows.weights)
    return float(rows.weights @ residuals**2 / (rows.weights @ deviations**2))
