"""Student's t-tests and critical values for fitted parameters, and Simes's correction for multiple tests."""

import math
import numbers
from collections.abc import Iterable

import numpy as np

from symciper.arrays import Floats
from symciper.errors import InputError
from symciper.results.fitted_model import FitStatistics

RELATIVE_ROUND_OFF = 1e-14  # as a share of the largest absolute value of the target
ROUND_OFF_STANDARD_ERRORS = 100  # how far round-off alone may move a parameter of an exact fit from 0


def compute_critical_value(statistics: FitStatistics, level: float) -> float:
    """Return the half-width, in standard errors, of a two-sided interval at a confidence level."""
    from scipy.special import stdtrit

    if not isinstance(level, numbers.Real) or not 0 < level < 1:
        raise InputError(f"level must be a share between 0 and 1, such as 0.95, not {level!r}.")
    lower_tail = (1 - float(level)) / 2
    return -float(stdtrit(_get_t_degrees_of_freedom(statistics), lower_tail))


def run_t_tests(statistics: FitStatistics, values: Floats, standard_errors: Floats) -> tuple[Floats, Floats]:
    """Return each parameter's t statistic, and its two-sided p-value against zero."""
    from scipy.special import stdtr

    with np.errstate(all="ignore"):
        t_values = values / standard_errors
        if is_exact(statistics):
            # Round-off is not random, so a parameter is either needed (p = 0) or not (p = 1).
            too_small_to_matter = compute_round_off(statistics) / statistics.sensitivities
            is_needed = np.abs(values) > ROUND_OFF_STANDARD_ERRORS * standard_errors + too_small_to_matter
            t_values = np.where(is_needed, np.copysign(np.inf, values), 0.0)
    p_values = 2 * stdtr(_get_t_degrees_of_freedom(statistics), -np.abs(t_values))
    return t_values, p_values


def is_exact(statistics: FitStatistics) -> bool:
    """Tell whether the size of the noise is estimated from residuals that are only round-off."""
    return (
        statistics.noise.has_estimated_size
        and statistics.degrees_of_freedom > 0
        and statistics.rmse <= compute_round_off(statistics)
    )


def compute_round_off(statistics: FitStatistics) -> float:
    """Return the size of a residual that floating-point arithmetic alone can cause."""
    largest_target = max(abs(statistics.low[-1]), abs(statistics.high[-1]))
    return RELATIVE_ROUND_OFF * float(largest_target)


def compute_simes_limit(p_values: Iterable[float], bonferroni: float) -> float:
    """Return the p-value below which Simes's procedure accepts a term.

    The k-th smallest p-value must be below k times Bonferroni's limit. The first that is not ends the procedure.

    >>> compute_simes_limit([0.039, 0.015, 0.001, 0.035], bonferroni=0.01)
    0.02
    """
    accepted = 0
    for rank, p_value in enumerate(sorted(p_values), start=1):
        if not p_value < rank * bonferroni:  # a NaN fails too
            break
        accepted = rank
    return max(accepted, 1) * bonferroni


def _get_t_degrees_of_freedom(statistics: FitStatistics) -> float:
    if not statistics.noise.has_estimated_size:
        return math.inf  # with noise of a known size, Student's distribution becomes the normal one
    if statistics.degrees_of_freedom > 0:
        return statistics.degrees_of_freedom
    return math.nan
