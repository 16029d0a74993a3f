"""Patterns: what is left in a fit's errors that noise would not leave."""

import functools
import math

import numpy as np

from symciper.arrays import Array, Floats
from symciper.fitting import periodogram

FEWEST = 8  # rows: fewer show no pattern, whatever they hold
NEARBY_ROWS = 1000  # that are searched for neighbours, at the square of their number
MOST_INPUTS = 8  # among more, no row is near another
_PEAK = 9.0  # of a periodogram, above the logarithm of the number of frequencies: rarer than `CHANCE`
CHANCE = 1e-3  # below which a pattern is believed, over all the places that were looked at


def chance_along(errors: Floats, along: Floats) -> float:
    """Return how often noise would be as smooth along something: from row to row, or in a few slow waves.

    Each statistic is scaled by the errors that are in it, so noise may be larger in some rows than in others.

    >>> x = np.arange(50.0)
    >>> chance_along(np.sin(x / 5), x) < 1e-6 < chance_along((-1) ** x, x)
    True
    """
    if len(errors) < FEWEST or not errors.any() or not np.ptp(along):
        return 1.0
    ordered = errors[np.argsort(along, kind="stable")] / np.abs(errors).max()
    chances = [chance_alike(ordered[1:], ordered[:-1])]
    waves, squares = _slow_waves(len(errors))
    count, strengths = len(waves), np.cumsum(np.square(waves @ ordered) / (squares @ np.square(ordered)))
    chances += [_chi_squared_tail(strengths[some - 1], some) for some in {min(4, count), count}]
    return min(1.0, len(chances) * min(chances))


def chance_alike(errors: Floats, neighbours: Floats) -> float:
    """Return how often noise would agree as well between some pairs of rows."""
    products = errors * neighbours
    return math.erfc(products.sum() / (math.sqrt(2 * products @ products) + 1e-300)) / 2


def chance_nearby(errors: Floats, inputs: Floats) -> float:
    """Return how often noise would agree as well between each row and the nearest in all the inputs at once."""
    if len(errors) < FEWEST or len(inputs) < 2 or not errors.any():
        return 1.0
    ranks = np.array([np.searchsorted(np.sort(values), values) for values in inputs[:, :NEARBY_ROWS]], dtype=np.float32)
    distances = np.square(ranks).sum(axis=0) - 2 * ranks.T @ ranks  # squared, and less the same along each row
    np.fill_diagonal(distances, np.inf)
    pairs = np.unique(np.sort(np.column_stack([np.arange(len(distances)), distances.argmin(axis=1)])), axis=0)
    return chance_alike(*(errors / np.abs(errors).max())[pairs.T])


def chances(errors: Floats, inputs: Floats, predictions: Floats) -> Floats:
    """Return the chance of the errors' pattern along each input, along the predictions, and between near rows."""
    along = [chance_along(errors, values) for values in (*inputs, predictions)]
    return np.multiply([*along, chance_nearby(errors, inputs[:MOST_INPUTS])], len(inputs) + 2)


def chance_between_replicates(errors: Floats, weights: Floats, inputs: Floats, numbers: int) -> float:
    """Return how often noise would be as large as some weighted errors, given how rows with equal inputs scatter."""
    groups = np.unique(inputs, axis=1, return_inverse=True)[1].ravel()
    means = np.bincount(groups, weights * errors) / np.bincount(groups, weights**2)
    within, between = len(errors) - len(means), len(means) - numbers
    pure = float(np.square(errors - weights * means[groups]).sum())
    if within < 2 or between < 1 or not pure > 0:
        return 1.0
    from scipy.special import fdtrc

    return float(fdtrc(between, within, max(float(errors @ errors) - pure, 0) / between / (pure / within)))


def chance_of_size(squares: float, freedom: float) -> float:
    """Return how often errors of one error bar would have as large a sum of squares."""
    from scipy.special import chdtrc

    return float(chdtrc(freedom, squares)) if freedom > 0 else 1.0


def has_pattern(x: Floats, errors: Floats, groups: Array, rows: float) -> bool:
    """Whether errors are like those of the next ``x`` in their group, or repeat. They are a sample of so many rows."""
    ordered, most = errors[np.lexsort((x, groups))] / np.abs(errors).max(), periodogram.most_turns(x, rows)
    if chance_alike(ordered[1:], ordered[:-1]) < CHANCE:
        return True
    return bool(periodogram.peaks(x, errors - errors.mean(), most)[1].max(initial=0) > math.log(most) + _PEAK)


@functools.lru_cache(maxsize=2)
def _slow_waves(rows: int) -> tuple[Floats, Floats]:
    waves = np.cos(np.outer(np.arange(1, min(16, rows // 8 * 2) + 1), np.arange(0.5, rows)) * math.pi / rows)
    return waves, np.square(waves)


def _chi_squared_tail(squares: float, freedom: int) -> float:
    """Return the tail for an even freedom. SciPy would take longer to import than most searches take."""
    return math.exp(-squares / 2) * sum(float(squares / 2) ** k / math.factorial(k) for k in range(freedom // 2))
