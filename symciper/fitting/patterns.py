"""Whether a fit's errors are noise, or still follow a column."""

import math

import numpy as np

from symciper.arrays import Array, Floats
from symciper.fitting import periods

_ALIKE = 3.1  # standard deviations, which noise passes less than once in a thousand tables
_PEAK = 9.0  # above the logarithm of the number of frequencies, which is rarer still


def has_pattern(x: Floats, errors: Floats, groups: Array, rows: float) -> bool:
    """Whether errors are like those of the next ``x`` in their group, or repeat with some period.

    The rows are a sample of so many. Each test takes its scale from the errors, which need not be of one size.
    """
    ordered = errors[np.lexsort((x, groups))] / np.abs(errors).max()
    products = ordered[1:] * ordered[:-1]
    if products.sum() > _ALIKE * math.sqrt(products @ products):
        return True
    most = periods.most_turns(x, rows)
    return bool(periods.peaks(x, errors - errors.mean(), most)[1].max(initial=0) > math.log(most) + _PEAK)
