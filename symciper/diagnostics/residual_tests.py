"""Two quick tests of a fit's residuals, which steer the search."""

import math

import numpy as np

from symciper.diagnostics import patterns
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem


def leaves_pattern(problem: Problem, fit: Fit) -> bool:
    """Whether a fit's errors on the sample are more than noise."""
    if problem.table.sample.windows is not None:
        return fit.loss > problem.table.noise_loss
    with np.errstate(all="ignore"):
        linearization = Linearization(problem.sample, fit.equation)
        return bool(
            patterns.chances(linearization.weighted_residuals(), problem.table.sample.inputs, linearization.value).min()
            < patterns.CHANCE
        )


@np.errstate(all="ignore")
def errors_grow(problem: Problem, fit: Fit) -> bool:
    """Whether the ranks of a fit's errors follow those of its predictions' sizes, by over two standard errors."""
    linearization = Linearization(problem.sample, fit.equation)
    count = len(linearization.value)
    first, second = (
        np.abs(values).argsort().argsort() for values in (linearization.weighted_residuals(), linearization.value)
    )
    spearman = 1 - 6 * np.square(first - second).sum() / (count * (count**2 - 1))
    return bool(spearman > 2 / math.sqrt(count))
