"""Cutting runs into segments on which the states are smooth, and reducing long records to fewer samples."""

import math
from collections.abc import Sequence

import numpy as np

from symciper.arrays import Array, Floats
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.splines import MIN_SPLINE_SAMPLES, choose_smoothing
from symciper.dynamics.time_series import Run
from symciper.errors import InputError
from symciper.export.formats.tables import format_count

# The fewest samples in a segment that a trajectory can be fitted to.
MIN_TRAJECTORY_SAMPLES = 3


def split_into_segments(
    runs: Sequence[Run], *, control_count: int, min_length: int, min_total: int
) -> tuple[list[Run], list[str]]:
    """Cut runs at their gaps, and where one of their last ``control_count`` variables switches.

    Return the segments of at least ``min_length`` samples, and notes for the user. Raise an InputError if those
    segments have fewer than ``min_total`` samples in all.
    """
    gapless = []
    for run in runs:
        gapless += _split_at(run, _find_gaps(run.t))
    segments = []
    for part in gapless:
        controls = part.values[len(part.values) - control_count :]
        segments += _split_at(part, _find_switches(controls))

    kept = [segment for segment in segments if len(segment.t) >= min_length]
    if count_samples(kept) < min_total:
        longest = max(len(segment.t) for segment in segments)
        raise InputError(
            f"There are too few samples: at least {min_total} are needed, {min_length} or more in a row, and the "
            f"longest stretch without a gap has {longest}. Record for longer, or more often."
        )

    notes = []
    gap_count = len(gapless) - len(runs)
    if gap_count:
        notes.append(f"Nothing was assumed across {format_count(gap_count, 'gap')} in time.")
    lost_count = count_samples(segments) - count_samples(kept)
    if lost_count:
        notes.append(
            f"Stretches of under {min_length} samples, between gaps or switches of a control, were left out: "
            f"{format_count(lost_count, 'sample')} in all."
        )
    return kept, notes


def count_samples(segments: Sequence[Run]) -> int:
    return sum(len(segment.t) for segment in segments)


def reduce_samples(segments: Sequence[Run], state_count: int, max_samples: int) -> tuple[list[Run], int]:
    """Return segments with at most ``max_samples`` samples, and the number of original samples that they stand for.

    Neighbouring samples are merged as far as that loses no detail, and then each segment is truncated.
    """
    group_size = _choose_group_size(segments, state_count, max_samples)
    merged = [
        _merge_samples(segment, group_size)
        for segment in segments
        if len(segment.t) >= group_size * MIN_TRAJECTORY_SAMPLES
    ]

    kept_fraction = max_samples / count_samples(merged)
    kept = []
    samples_left = max_samples
    for segment in merged:
        wanted = max(math.ceil(kept_fraction * len(segment.t)), DYNAMICS_SETTINGS.min_truncated_samples)
        length = min(len(segment.t), wanted, samples_left)
        if length >= MIN_TRAJECTORY_SAMPLES:
            kept.append(segment.select(slice(length)))
            samples_left -= length
    return kept, group_size * count_samples(kept)


def _choose_group_size(segments: Sequence[Run], state_count: int, max_samples: int) -> int:
    """Return how many neighbouring samples to merge into one, so that each piece of a spline still holds two."""
    count = count_samples(segments)
    longest = max(segments, key=lambda segment: len(segment.t))
    group_size = 1
    while count / group_size > max_samples and len(longest.t) // group_size >= DYNAMICS_SETTINGS.min_samples_to_merge:
        beginning = _merge_samples(longest.select(slice(group_size * max_samples)), group_size)
        span = choose_smoothing([beginning.shift_to_zero()], state_count, min_pieces=1).span
        needed_factor = math.ceil(count / group_size / max_samples)
        factor = min(int(span / 2), needed_factor)
        if factor < 2:
            break
        group_size *= factor
    return group_size


def _merge_samples(segment: Run, group_size: int) -> Run:
    """Replace each group of samples by its least-squares parabola's value at the middle sample.

    The group's mean would round off the bends. A group too small for a parabola is replaced by its first sample.
    """
    if group_size < DYNAMICS_SETTINGS.min_parabola_samples:
        return segment.select(slice(None, None, group_size))
    t = segment.t[: len(segment.t) // group_size * group_size].reshape(-1, group_size)
    values = segment.values[:, : t.size].reshape(len(segment.values), -1, group_size)
    middles = t[:, group_size // 2]
    offsets = (t - middles[:, None]) / np.ptp(t, axis=1, keepdims=True)
    design = offsets[..., None] ** np.arange(3)
    intercept_weights = (design @ np.linalg.inv(design.swapaxes(1, 2) @ design)[..., :1])[..., 0]
    return Run(middles, values[..., 0] + ((values - values[..., :1]) * intercept_weights).sum(axis=2))


def _split_at(run: Run, indices: Array) -> list[Run]:
    pairs = zip(np.split(run.t, indices), np.split(run.values, indices, axis=1), strict=True)
    return [Run(t, values) for t, values in pairs]


def _find_gaps(t: Floats) -> Array:
    """Return the index of the first sample after each gap."""
    from scipy.ndimage import median_filter

    steps = np.diff(t)
    if not len(steps):
        return np.empty(0, int)
    usual_steps = median_filter(steps, DYNAMICS_SETTINGS.neighbouring_steps, mode="mirror")
    return 1 + np.flatnonzero(steps > DYNAMICS_SETTINGS.gap_ratio * usual_steps)


def _find_switches(controls: Floats) -> Array:
    """Return the index of the first sample after each switch of a piecewise constant control.

    The states have corners there, which a spline cannot follow. If cutting would lose too many samples, return none.
    """
    sample_count = controls.shape[1]
    changes = np.diff(controls) != 0
    is_piecewise_constant = changes.sum(axis=1) * DYNAMICS_SETTINGS.min_hold_samples < changes.shape[1]
    switches = 1 + np.flatnonzero(changes[is_piecewise_constant].any(axis=0))
    lengths = np.diff([0, *switches, sample_count])
    lost_count = lengths[lengths < MIN_SPLINE_SAMPLES].sum()
    if lost_count > DYNAMICS_SETTINGS.max_lost_fraction * sample_count:
        return np.empty(0, int)
    return switches
