"""The classical criteria, such as AIC and BIC, which add a penalty for each term to the residuals' code length."""

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from symciper.arrays import Floats
from symciper.errors import InputError, suggest_name
from symciper.scores.base import SCORES, Candidates, Code, Score, compute_gaussian_bits, is_finite_number

CRITERIA = ("aic", "bic", "ric", "cp", "mdl", "entropy")

_BITS_PER_NAT = math.log2(math.e)


@dataclass(frozen=True)
class Penalized(Score):
    """The criterion ``RSS/2σ² + λ·size``, in bits.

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
            raise InputError(f"There is no criterion {self.criterion!r}. {suggest_name(self.criterion, CRITERIA)}")
        is_positive_number = is_finite_number(self.variance) and self.variance > 0
        if not is_positive_number and self.variance not in (None, "known", "previous", "current"):
            raise InputError(f'variance must be above 0, "known", "previous" or "current", not {self.variance!r}.')
        if (self.criterion, self.variance) == ("cp", "current"):
            raise InputError('cp cannot take the variance from the fit that it scores. Use "previous" or a number.')
        if not isinstance(self.degree, Integral) or not 1 <= self.degree <= 100:
            raise InputError(f"degree must be a whole number from 1 to 100, not {self.degree!r}.")
        if self.expected is not None and not (is_finite_number(self.expected) and self.expected > 0):
            raise InputError(f"expected must be a number of features above 0, not {self.expected!r}.")
        if self.expected is not None and self.criterion not in ("mdl", "entropy"):
            raise InputError(f'{self.criterion} expects no number of features. Use "mdl" or "entropy".')

    @property
    def follows(self) -> bool:
        """Whether the variance comes from the best fit of the previous step."""
        return self.variance == "previous" or (self.criterion == "cp" and self.variance is None)

    def _code(self, candidates: Candidates) -> Code:
        return Code(
            structure=self._compute_selection_bits(candidates),
            coefficients=(candidates.parameters + candidates.constants) * self._price_coefficient(candidates.rows),
            errors=self._compute_residual_bits(candidates),
        )

    def _compute_selection_bits(self, candidates: Candidates) -> Floats:
        """Return the part of the penalty that pays for saying which features are in the equation."""
        sizes = candidates.sizes
        feature_count = max(candidates.monomials(self.degree), 1)
        parameters_with_constant = candidates.parameters + candidates.constants
        if self.criterion == "ric":
            return np.asarray(parameters_with_constant * math.log2(feature_count))
        if self.criterion not in ("mdl", "entropy"):
            return np.zeros(np.shape(parameters_with_constant))

        # Each feature is in the equation with the probability π = q/p. The clipping keeps both logarithms finite.
        expected = np.maximum(sizes, 1) if self.expected is None else self.expected
        included_bits = candidates.parameters * -np.log2(np.minimum(expected / feature_count, 1))
        excluded_bits = 0.0
        if self.criterion == "entropy":
            expected = sizes if self.expected is None else self.expected
            probability = np.minimum(expected, feature_count - 0.5) / feature_count
            excluded_bits = -np.maximum(feature_count - sizes, 0) * np.log2(1 - probability)
        return np.asarray(included_bits + excluded_bits)

    def _price_coefficient(self, rows: float) -> float:
        """Return the part of the penalty that pays for the value of one coefficient."""
        if self.criterion in ("aic", "cp"):
            return _BITS_PER_NAT
        if self.criterion == "ric":
            return 0.0
        return math.log2(rows) / 2

    def _compute_residual_bits(self, candidates: Candidates) -> Floats:
        """Return the code length of normal residuals, with the same constant left out for any source of variance."""
        variance = self._choose_fixed_variance(candidates)
        if variance is None:
            return compute_gaussian_bits(candidates)
        scale_cost = candidates.rows * (math.log2(variance) - _BITS_PER_NAT)
        return (scale_cost + _BITS_PER_NAT * candidates.rss / variance) / 2

    def _choose_fixed_variance(self, candidates: Candidates) -> float | None:
        """Return the standardised variance of the noise, or None if each fit estimates its own."""
        if is_finite_number(self.variance):
            return float(self.variance) / candidates.unit
        if self.variance == "known" and candidates.known_variance is None:
            raise InputError('variance="known" needs error bars. Pass sigma, or give the variance as a number.')
        if self.variance in (None, "known") and candidates.known_variance is not None:
            return candidates.known_variance
        if self.follows:
            return candidates.previous_rss / candidates.rows
        return None


SCORES.update({name: Penalized(name) for name in CRITERIA})
