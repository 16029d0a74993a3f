"""Tests residuals for patterns that independent noise would not leave.

The tests for smoothness scale each statistic by the residuals that are in it. So they hold even if the noise is larger
in some rows than in others.
"""

import functools
import math

import numpy as np

from symciper.arrays import Array, Floats
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.fitting import periodogram

PATTERN_P_VALUE = DIAGNOSTICS_SETTINGS.pattern_p_value


def compute_pattern_p_values(residuals: Floats, inputs: Floats, predictions: Floats) -> Floats:
    """Return the p-values of a pattern along each input, along the predictions, and between nearest neighbours.

    They have Bonferroni's correction for their number, and so may exceed 1.
    """
    p_values = [compute_smoothness_p_value(residuals, coordinate) for coordinate in (*inputs, predictions)]
    p_values.append(_compute_neighbour_p_value(residuals, inputs[: DIAGNOSTICS_SETTINGS.max_neighbour_inputs]))
    return np.multiply(p_values, len(p_values))


def compute_smoothness_p_value(residuals: Floats, coordinate: Floats) -> float:
    """Return the p-value of the residuals' smoothness in the order of a coordinate.

    One test is for correlation from row to row. The others are chi-squared tests of the slowest components of the
    discrete cosine transform. The least p-value gets Bonferroni's correction.

    >>> x = np.arange(50.0)
    >>> compute_smoothness_p_value(np.sin(x / 5), x) < 1e-6 < compute_smoothness_p_value((-1) ** x, x)
    True
    """
    if len(residuals) < DIAGNOSTICS_SETTINGS.min_pattern_rows or not residuals.any() or not np.ptp(coordinate):
        return 1.0
    ordered = residuals[np.argsort(coordinate, kind="stable")] / np.abs(residuals).max()
    p_values = [_compute_correlation_p_value(ordered[1:], ordered[:-1])]

    cosines, squared_cosines = _build_slow_cosines(len(residuals))
    squared_z_scores = np.square(cosines @ ordered) / (squared_cosines @ np.square(ordered))
    chi_squared = np.cumsum(squared_z_scores)
    for count in {min(DIAGNOSTICS_SETTINGS.few_cosines, len(cosines)), len(cosines)}:
        p_values.append(compute_chi_squared_tail(chi_squared[count - 1], count))
    return min(1.0, len(p_values) * min(p_values))


def is_serial(residuals: Floats, target: Floats) -> bool:
    """Return whether residuals are correlated in the order of their rows, unless the rows were sorted by the target."""
    steps = np.diff(target)
    if (steps >= 0).all() or (steps <= 0).all():  # Sorting by the target puts the noise in order too.
        return False
    return compute_smoothness_p_value(residuals, np.arange(len(residuals), dtype=float)) < PATTERN_P_VALUE


@functools.lru_cache(maxsize=2)
def _build_slow_cosines(row_count: int) -> tuple[Floats, Floats]:
    """Return an even number of the slowest cosines, at most one for every four rows, and their squares."""
    count = min(DIAGNOSTICS_SETTINGS.max_cosines, row_count // 8 * 2)
    cosines = np.cos(np.outer(np.arange(1, count + 1), np.arange(0.5, row_count)) * math.pi / row_count)
    return cosines, np.square(cosines)


def compute_chi_squared_tail(statistic: float, degrees_of_freedom: int) -> float:
    """Return the upper tail of the chi-squared distribution, by its closed form for even degrees of freedom.

    Every search calls this, and importing `scipy.special` for ``chdtrc`` would take longer than a small search does.
    """
    half = float(statistic / 2)
    return math.exp(-half) * sum(half**k / math.factorial(k) for k in range(degrees_of_freedom // 2))


def _compute_correlation_p_value(first: Floats, second: Floats) -> float:
    """Return the p-value of a positive correlation between pairs of residuals, by a z-test of their products."""
    products = first * second
    return math.erfc(products.sum() / (math.sqrt(2 * products @ products) + 1e-300)) / 2


def _compute_neighbour_p_value(residuals: Floats, inputs: Floats) -> float:
    """Return the p-value of the correlation between each row and its nearest neighbour in the ranks of all inputs."""
    if len(residuals) < DIAGNOSTICS_SETTINGS.min_pattern_rows or len(inputs) < 2 or not residuals.any():
        return 1.0
    inputs = inputs[:, : DIAGNOSTICS_SETTINGS.max_neighbour_rows]
    ranks = np.array([np.searchsorted(np.sort(values), values) for values in inputs], dtype=np.float32)
    # Of |a - b|² = |a|² + |b|² - 2a·b, the first term does not change which b is nearest to a.
    distances = np.square(ranks).sum(axis=0) - 2 * ranks.T @ ranks
    np.fill_diagonal(distances, np.inf)
    pairs = np.column_stack([np.arange(len(distances)), distances.argmin(axis=1)])
    pairs = np.unique(np.sort(pairs), axis=0)  # Mutual neighbours count once.
    first, second = (residuals / np.abs(residuals).max())[pairs.T]
    return _compute_correlation_p_value(first, second)


def compute_lack_of_fit_p_value(residuals: Floats, root_weights: Floats, inputs: Floats, parameter_count: int) -> float:
    """Return the p-value of the lack-of-fit F-test, or 1 if too few rows have the same inputs.

    The test compares the weighted residuals with the pure error, which is their scatter among rows with equal inputs.
    """
    groups = np.unique(inputs, axis=1, return_inverse=True)[1].ravel()
    means = np.bincount(groups, root_weights * residuals) / np.bincount(groups, root_weights**2)
    pure_error = float(np.square(residuals - root_weights * means[groups]).sum())
    within_degrees = len(residuals) - len(means)
    between_degrees = len(means) - parameter_count
    if within_degrees < 2 or between_degrees < 1 or not pure_error > 0:
        return 1.0

    from scipy.special import fdtrc

    lack_of_fit = max(float(residuals @ residuals) - pure_error, 0)
    statistic = lack_of_fit / between_degrees / (pure_error / within_degrees)
    return float(fdtrc(between_degrees, within_degrees, statistic))


def compute_chi_squared_p_value(statistic: float, degrees_of_freedom: float) -> float:
    """Return the p-value of a sum of squared residuals that are measured in error bars."""
    from scipy.special import chdtrc

    return float(chdtrc(degrees_of_freedom, statistic)) if degrees_of_freedom > 0 else 1.0


def has_pattern(x: Floats, residuals: Floats, groups: Array, rows: float) -> bool:
    """Return whether residuals are correlated along ``x`` within their groups, or are periodic in ``x``.

    The residuals are a sample from a table of so many ``rows``.
    """
    ordered = residuals[np.lexsort((x, groups))] / np.abs(residuals).max()
    if _compute_correlation_p_value(ordered[1:], ordered[:-1]) < PATTERN_P_VALUE:
        return True
    max_cycles = periodogram.compute_max_cycles(x, rows)
    _, powers = periodogram.find_peaks(x, residuals - residuals.mean(), max_cycles)
    return bool(powers.max(initial=0) > math.log(max_cycles) + DIAGNOSTICS_SETTINGS.peak_margin)
