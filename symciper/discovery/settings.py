"""The tuning numbers of this folder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DiscoverySettings:
    """Each setting stands with its unit and its reason."""

    # models that a result keeps: each costs a share of a pass
    runners_up: int = 10
    # bits within which another noise is worth a search, as its terms were chosen under the first
    near_noise_bits: float = 5.0
    # lower degrees that the guard tries: 5 seldom differs from 4 or 6
    guard_degrees: tuple[int, ...] = (6, 4, 3, 2, 1)
    # terms, from which it tries them only for the better of the plain and the centred polynomial
    twin_size: int = 12
    # a pass over this many is too short to matter to a time limit
    quick_rows: int = 200000
    # searches more, for outliers or the numbers of a noise: two or three are the rule
    revisions: int = 5
    # equations from each end of the front, whose errors have a say in that
    pilots: int = 3


DISCOVERY_SETTINGS = DiscoverySettings()
