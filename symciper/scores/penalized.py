"""The classical criteria: the errors' code plus a fixed penalty for each term."""

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from symciper.errors import InputError, suggestion
from symciper.scores.base import SCORES, Candidates, Code, Score, gaussian_bits, is_finite

CRITERIA = ("aic", "bic", "ric", "cp", "mdl", "entropy")

_NAT = math.log2(math.e)


@dataclass(frozen=True)
class Penalized(Score):
    """``RSS/2σ² + λ·size``, in bits.

    Parameters
    ----------
    criterion : {"aic", "bic", "ric", "cp", "mdl", "entropy"}
        In nats, λ is 1 for ``aic`` and ``cp``, ``½·log n`` for ``bic``, ``log p`` for ``ric``, and
        ``-log π + ½·log n`` with ``π = q/p`` for ``mdl``. ``entropy`` is ``mdl`` that also pays
        ``-log(1 - π)`` for each feature that is left out.
    variance : float, "known", "previous" or "current", optional
        Where σ² comes from: a number in the target's units squared, the error bars in ``sigma``, the best
        fit of the previous step, or the fit being scored. By default it is known if there are error bars,
        and otherwise current, except that ``cp`` needs a fixed variance and takes the previous.
    degree : int
        The number of features ``p`` is that of the monomials up to this degree.
    expected : float, optional
        For ``mdl`` and ``entropy``, the number of features ``q`` that you expect. By default it is each fit's size.
    """

    criterion: str
    variance: float | str | None = None
    degree: int = 3
    expected: float | None = None

    def __post_init__(self) -> None:
        if self.criterion not in CRITERIA:
            raise InputError(f"There is no criterion {self.criterion!r}. {suggestion(self.criterion, CRITERIA)}")
        given = is_finite(self.variance) and self.variance > 0
        if not given and self.variance not in (None, "known", "previous", "current"):
            raise InputError(f'variance must be above 0, "known", "previous" or "current", not {self.variance!r}.')
        if (self.criterion, self.variance) == ("cp", "current"):
            raise InputError('cp cannot take the variance from the fit that it scores. Use "previous" or a number.')
        if not isinstance(self.degree, Integral) or not 1 <= self.degree <= 100:
            raise InputError(f"degree must be a whole number from 1 to 100, not {self.degree!r}.")
        if self.expected is not None and not (is_finite(self.expected) and self.expected > 0):
            raise InputError(f"expected must be a number of features above 0, not {self.expected!r}.")
        if self.expected is not None and self.criterion not in ("mdl", "entropy"):
            raise InputError(f'{self.criterion} expects no number of features. Use "mdl" or "entropy".')

    @property
    def follows(self) -> bool:
        return self.variance == "previous" or (self.criterion, self.variance) == ("cp", None)

    def _code(self, candidates: Candidates) -> Code:
        sizes, features = candidates.sizes, max(candidates.monomials(self.degree), 1)
        share = np.minimum((self.expected or np.maximum(sizes, 1)) / features, 1)
        choice = {"ric": math.log2(features), "mdl": -np.log2(share), "entropy": -np.log2(share)}
        absent = 0.0
        if self.criterion == "entropy":
            share = np.minimum(self.expected or sizes, features - 0.5) / features
            absent = -np.maximum(features - sizes, 0) * np.log2(1 - share)
        accuracy = {"aic": _NAT, "cp": _NAT, "ric": 0.0}.get(self.criterion, math.log2(candidates.rows) / 2)
        variance = self._fixed_variance(candidates)
        if variance is None:
            errors = gaussian_bits(candidates)
        else:
            errors = (candidates.rows * (math.log2(variance) - _NAT) + _NAT * candidates.rss / variance) / 2
        return Code(
            (candidates.parameters + candidates.constants * (self.criterion == "ric")) * choice.get(self.criterion, 0.0)
            + absent,
            (candidates.parameters + candidates.constants) * accuracy,
            errors,
        )

    def _fixed_variance(self, candidates: Candidates) -> float | None:
        if is_finite(self.variance):
            return float(self.variance) / candidates.unit
        if self.variance == "known" and candidates.known_variance is None:
            raise InputError('variance="known" needs error bars. Pass sigma, or give the variance as a number.')
        if self.variance in (None, "known") and candidates.known_variance is not None:
            return candidates.known_variance
        return candidates.previous_rss / candidates.rows if self.follows else None


SCORES.update({name: Penalized(name) for name in CRITERIA})
