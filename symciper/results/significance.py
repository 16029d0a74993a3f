"""How sure a fitted number is: alone, and as one of many that were tried."""

import math
import numbers
from collections.abc import Iterable

import numpy as np

from symciper.arrays import Floats
from symciper.errors import InputError
from symciper.results.fitted_model import FitStatistics

ROUND_OFF = 1e-14


def critical(statistics: FitStatistics, level: float) -> float:
    """Return the half-width, in standard errors, of an interval that holds a given share."""
    from scipy.special import stdtrit

    if not isinstance(level, numbers.Real) or not 0 < level < 1:
        raise InputError(f"level must be a share between 0 and 1, such as 0.95, not {level!r}.")
    return -float(stdtrit(_freedom(statistics), (1 - float(level)) / 2))


def t_tests(statistics: FitStatistics, values: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Return each number's t statistic, and its two-sided p-value against zero."""
    from scipy.special import stdtr

    with np.errstate(all="ignore"):
        t = values / errors
        if is_exact(statistics):  # round-off is not random, so a number is either needed or it is not
            needed = np.abs(values) > 100 * errors + round_off(statistics) / statistics.sensitivities
            t = np.where(needed, np.copysign(np.inf, values), 0.0)
    return t, 2 * stdtr(_freedom(statistics), -np.abs(t))


def is_exact(statistics: FitStatistics) -> bool:
    """Whether round-off is all the scatter that there is to judge the numbers by."""
    return (
        not (statistics.noise.known or statistics.noise.implied)
        and statistics.degrees_of_freedom > 0
        and statistics.rmse <= round_off(statistics)
    )


def simes_limit(p_values: Iterable[float], bonferroni: float) -> float:
    """Return the p-value below which Simes's procedure accepts a term.

    The k-th smallest p-value must be below k times Bonferroni's limit, and the first that is not ends it.

    >>> simes_limit([0.039, 0.015, 0.001, 0.035], bonferroni=0.01)
    0.02
    """
    ranked = enumerate([*sorted(p_values), math.inf], 1)
    failure = next(rank for rank, p in ranked if not p < rank * bonferroni)
    return max(failure - 1, 1) * bonferroni


def _freedom(statistics: FitStatistics) -> float:
    """Error bars are known and not estimated, which makes Student's distribution the normal one."""
    if not statistics.noise.estimated:
        return math.inf
    return statistics.degrees_of_freedom if statistics.degrees_of_freedom > 0 else math.nan


def round_off(statistics: FitStatistics) -> float:
    return ROUND_OFF * float(max(abs(statistics.low[-1]), abs(statistics.high[-1])))
