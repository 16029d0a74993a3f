"""Criteria that judge a fit, in bits. Fewer is better."""

from collections.abc import Callable, Mapping

from symciper.arrays import Floats
from symciper.scores.adhoc import AdHoc
from symciper.scores.base import Candidates
from symciper.scores.nml import NML
from symciper.scores.penalized import CRITERIA, Penalized
from symciper.scores.proper import Proper

__all__ = ["Candidates", "Penalized", "Proper"]

SCORES: Mapping[str, Callable[[Candidates], Floats]] = {
    "nml": NML(),
    "adhoc": AdHoc(),
    "proper": Proper(),
    **{name: Penalized(name) for name in CRITERIA},
}
