"""The settings that decide which searches are run, and what a result reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DiscoverySettings:
    """The budgets and thresholds of the scheduler's rules, of repeated searches, and of the report."""

    # Another noise gets a search of its own if its refits come within this many bits of the leader. The margin allows
    # for the terms having been chosen under the first noise.
    near_noise_bits: float = 5.0
    # A polynomial search is dropped if its best is longer than the leader's and has over this many times the mean
    # squared residual. Raising it keeps losing searches going for longer.
    outrun_variance_ratio: float = 1.5

    # The degree caps that the guard tries, in order. A cap of 5 seldom differs from 4 or 6.
    guard_degrees: tuple[int, ...] = (6, 4, 3, 2, 1)
    # From this many terms on, the guard tries the caps only for the better of the plain and the centred polynomial.
    guard_twin_size: int = 12
    # The guard ignores a fit whose leverage inflates the predicted error by less than the share guard_rows / rows. The
    # share falls with the rows, because many rows dilute the sign of a single wild one.
    guard_rows: int = 200
    # The least and the most that this share may be. Raising them saves searches, and lets more risky fits pass.
    guard_min_inflation: float = 0.03
    guard_max_inflation: float = 0.1

    # The most extra searches for finding outliers or a noise's parameters. Two or three are usually enough.
    max_revisions: int = 5
    # How many equations from each end of the front serve as pilots for those searches. Each costs one more estimate.
    pilots_per_end: int = 3

    # How many runners-up a result keeps. Each costs a share of a pass over the rows.
    runners_up: int = 10
    # A pass over this many rows is too short to matter to a time limit.
    quick_rows: int = 200_000
    # The count of candidate terms that a result reports covers the monomials up to at least this degree. Raising it
    # makes the corrections for multiple testing stricter.
    min_candidate_degree: int = 3
    # A simplified law may have this multiple of the original's loss. Raising it admits forms that are not quite equal.
    simplified_loss_ratio: float = 1.001


DISCOVERY_SETTINGS = DiscoverySettings()
