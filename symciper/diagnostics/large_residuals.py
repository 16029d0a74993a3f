"""Tells the large residuals that are signal from those that are mistakes in the data.

A mistake is an isolated row, a slipped decimal point, or a sensor that is stuck at one value. Large residuals are
signal if they form a *cluster* in one region of the inputs (by a scan statistic), or a *tail* on one side of the
equation (by a sign test).
"""

import functools
from typing import NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.data.block import Block
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS

GROSS_RESIDUAL = DIAGNOSTICS_SETTINGS.gross_residual
CORNERS = 4  # of a pair of inputs


class _Region(NamedTuple):
    """The p-value of a region's number of large residuals, and the rows that have them."""

    p_value: float
    members: Array


class LargeResiduals:
    """The rows that an equation misses by far more than the rest.

    Parameters
    ----------
    rows
        All the rows.
    residuals
        Their residuals, in standard deviations of the ordinary ones.
    predicted
        The equation's predictions for them.
    """

    def __init__(self, rows: Block, residuals: Floats, predicted: Floats) -> None:
        self.residuals = residuals
        self._rows = rows
        self._predicted = predicted
        large = np.flatnonzero(np.abs(residuals) > DIAGNOSTICS_SETTINGS.suspect_residual)
        self._suspects = large[~_is_stuck(rows.target, large, residuals)]

    def find_tail(self, row: int) -> Array:
        """Return the rows with gross residuals of this row's sign, if they are significantly many. Else return none."""
        from scipy.special import bdtrc

        gross: Array = self._suspects[np.abs(self.residuals[self._suspects]) > GROSS_RESIDUAL]
        no_rows = gross[:0]
        same_side: Array = gross[self.residuals[gross] * self.residuals[row] > 0]
        if row not in same_side:
            return no_rows
        other_sizes = np.abs(self.residuals[same_side[same_side != row]])
        if abs(self.residuals[row]) > DIAGNOSTICS_SETTINGS.max_peer_ratio * other_sizes.max(initial=0):
            return no_rows
        p_value = bdtrc(len(other_sizes), len(gross), 0.5)  # bdtrc(k, n, p) is the probability of more than k.
        if p_value > DIAGNOSTICS_SETTINGS.tail_p_value or self._are_decimal_slips(same_side):
            return no_rows
        return same_side

    def find_cluster(self, row: int) -> Array:
        """Return the rows of the most significant cluster that contains this row, or none if none is significant.

        Only the row's *peers* count, which are the suspects whose residuals are not far smaller than its own.
        """
        sizes = np.abs(self.residuals[self._suspects])
        peers: Array = self._suspects[DIAGNOSTICS_SETTINGS.max_peer_ratio * sizes > abs(self.residuals[row])]
        no_rows = peers[:0]
        if row not in peers or len(peers) < 2:
            return no_rows
        around_row = _scan_regions(self._measure_distances_from_row(row), row, peers, is_centred=True)
        in_corner = _scan_regions(self._measure_distances_from_corners(row), row, peers, is_centred=False)
        best = min(around_row, in_corner, key=lambda region: region.p_value)
        if best.p_value < DIAGNOSTICS_SETTINGS.cluster_p_value and not self._are_decimal_slips(best.members):
            return best.members
        return no_rows

    @functools.cached_property
    def _ranks(self) -> Array:
        """Twice each row's mid-rank in each input that varies and last, unless that is one input, in the prediction."""
        columns = [values for values in self._rows.inputs if np.ptp(values) > 0]
        if len(columns) != 1:
            columns.append(self._predicted)
        ranks = []
        for values in columns:
            ordered = np.sort(values)
            ranks.append(np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right"))
        return np.array(ranks, dtype=np.int32)

    def _measure_distances_from_row(self, row: int) -> Array:
        """Return every row's distance in ranks from one row: by each column, each pair of inputs, and all inputs.

        Over several inputs the largest distance counts, so that regions are boxes.
        """
        by_column = np.abs(self._ranks - self._ranks[:, [row]])
        by_input = by_column[:-1][: DIAGNOSTICS_SETTINGS.max_neighbour_inputs]
        first, second = np.triu_indices(len(by_input), 1)
        distances = [by_column, np.maximum(by_input[first], by_input[second])]
        if len(by_input) > 2:
            distances.append(by_input.max(axis=0, keepdims=True))
        return np.vstack(distances)

    def _measure_distances_from_corners(self, row: int) -> Array:
        """Return every row's distance in ranks from each input's end nearest to one row, and from each two ends."""
        input_count = max(len(self._ranks) - 1, 1)
        ranks = self._ranks[: min(input_count, DIAGNOSTICS_SETTINGS.max_neighbour_inputs)]
        top_rank = 2 * len(self._rows)
        is_in_upper_half = 2 * ranks[:, [row]] > top_rank
        by_input = np.where(is_in_upper_half, top_rank - ranks, ranks)
        first, second = np.triu_indices(len(by_input))
        return np.asarray(np.maximum(by_input[first], by_input[second]))

    @np.errstate(all="ignore")
    def _are_decimal_slips(self, rows: Array) -> bool:
        """Return whether a power of ten would bring each of these rows back among the ordinary residuals."""
        target = self._rows.target[rows]
        predicted = self._predicted[rows]
        deviations = np.abs((target - predicted) / self.residuals[rows])
        tolerances = DIAGNOSTICS_SETTINGS.suspect_residual * deviations
        corrected = target / 10 ** np.round(np.log10(target / predicted))
        is_mended = np.abs(corrected - predicted) < tolerances
        is_telling = tolerances < np.abs(predicted)  # With more noise, a power of ten would mend nearly any value.
        return bool((is_mended & is_telling).all())


def _scan_regions(distances: Array, row: int, peers: Array, is_centred: bool) -> _Region:
    """Return the region in which peers are most crowded, by a binomial test with Bonferroni's correction.

    Each row of ``distances`` is one way to measure distance. By each, regions reach as far as the row and its 1st, 2nd,
    4th, ... nearest peer. A region that ``is_centred`` on the row contains it by design, so the row is not counted.
    """
    from scipy.special import bdtrc

    others = peers[peers != row]
    neighbour_counts = np.minimum(2 ** np.arange(len(others).bit_length() + 1), len(others))
    neighbour_distances = np.sort(distances[:, others], axis=1)[:, neighbour_counts - 1]
    radii = np.maximum(neighbour_distances, distances[:, [row]])
    is_inside = distances[:, None, :] <= radii[:, :, None]  # by kind of distance, radius and row

    uncounted = 1 if is_centred else 0
    rows_inside = is_inside.sum(axis=2) - uncounted
    peers_inside = is_inside[:, :, peers].sum(axis=2) - uncounted
    peer_share = (len(peers) - uncounted) / (distances.shape[1] - uncounted)
    p_values = bdtrc(peers_inside - 1, rows_inside, peer_share)

    centre_count = len(peers) / peers_inside if is_centred else CORNERS
    p_values *= len(distances) * centre_count
    p_values[peers_inside < DIAGNOSTICS_SETTINGS.cluster_share * rows_inside] = 1
    best = np.unravel_index(p_values.argmin(), p_values.shape)
    return _Region(float(p_values[best]), peers[is_inside[best][peers]])


def _is_stuck(target: Floats, large: Array, residuals: Floats) -> Array:
    """Mark those of the ``large`` rows that share one value of the target, where that is not to be expected.

    A detector that saturates also repeats a value. But that value is its most extreme, and the equation goes beyond it.
    """
    values = target[large]
    _, groups, repeats = np.unique(values, return_inverse=True, return_counts=True)
    is_repeated = repeats[groups] > 1
    ordinary = np.delete(target, large)
    is_continuous = len(np.unique(ordinary)) > len(ordinary) / 2
    is_unexpected = is_continuous | ~np.isin(values, ordinary)
    is_saturated = np.where(residuals[large] < 0, values == target.max(), values == target.min())
    return np.asarray(is_repeated & is_unexpected & ~is_saturated)
