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

    # With censored values, the size of the noise is final once it moves by less than this many standard errors: the
    # first number for a fit, and the second for a search, where each round costs far more.
    fit_scale_change: float = 1e-3
    search_scale_change: float = 0.25
    # The most fits for that estimate. Four are usually enough.
    max_scale_rounds: int = 12
    # The most that the secant method lengthens a step of it. Raising it helps only if nearly all rows are censored.
    max_scale_stretch: float = 5.0

    # How many runners-up a result keeps. Each costs a share of a pass over the rows.
    runners_up: int = 10
    # A pass over this many rows is too short to matter to a time limit.
    quick_rows: int = 200_000
    # The count of candidate terms that a result reports covers the monomials up to at least this degree. Raising it
    # makes the corrections for multiple testing stricter.
    min_candidate_degree: int = 3
    # A simplified law may have this multiple of the original's loss. Raising it admits forms that are not quite equal.
    simplified_loss_ratio: float = 1.001

    # On a few rows, noise that grows with the value is tried if the target's sizes differ by more than this factor.
    # Within it, the two noises fit alike.
    growing_noise_ratio: float = 3.0
    # In many inputs, growing noise is tried only for a short equation that leaves less than this share of the variance.
    close_fit_share: float = 0.05
    # A fit under growing noise visibly misses the large values if it leaves more than this share of the target's
    # variance, and more than this many times what a fit under absolute noise leaves.
    visible_miss_share: float = 0.01
    visible_miss_ratio: float = 3.0
    # The work that the default search spends on open laws, in the units of `LawSettings.work_limit`: about a second.
    open_law_work: int = 6
    # The most rivals that a result lists.
    listed_rivals: int = 5
    # Serial noise is refused if its innovations are correlated by more than this and one standard error. The residuals
    # are then a smooth curve that the equation has missed, either alone (positive) or under white noise (negative).
    max_innovation_correlation: float = 0.15
    # A polynomial with a higher power of one input is likely to imitate some function, so open laws are searched too.
    max_usual_exponent: int = 4
    # Such a polynomial, an open law or breaks have to beat the best familiar law by these bits for each row, which is a
    # quarter of the residuals' variance, or else by the second number in all.
    unusual_form_bits_per_row: float = 0.2
    max_unusual_form_bits: float = 40.0
    # Any saving will do for a form that removes a pattern, with at most this many more terms.
    pattern_terms: int = 2


DISCOVERY_SETTINGS = DiscoverySettings()
