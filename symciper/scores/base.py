"""What a score is given, and what it returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple, TypeGuard

import numpy as np

from symciper.arrays import Array, Floats

SCORES: "dict[str, Callable[[Candidates], Floats]]" = {}  # those that go by a name


@dataclass(frozen=True)
class Candidates:
    """Some fits to be scored. The arrays broadcast together, with an entry for each fit.

    The target is standardised to a variance of 1, so that its units do not matter.

    Attributes
    ----------
    rss : ndarray
        The residual sums of squares, floored at round-off and at ``precision``.
    rows : float
        The number of rows.
    sizes, lengths : ndarray
        The numbers of terms, and the sums of their degrees.
    structure_bits : ndarray
        The code for each structure: its size, its degrees, and its place in its same-degree group.
    parameters : ndarray
        The numbers of fitted numbers other than the constant. For a polynomial these are the sizes.
    constants : ndarray
        1 for a fit that pays for a constant, and otherwise 0.
    total : float
        The sum of squares of the target about its mean.
    unit : float
        The variance by which the target was divided.
    known_variance : float or None
        The variance of the errors, if error bars were given.
    previous_rss : float
        The residual sum of squares of the best fit before this step of the search.
    monomials : callable
        The number of terms that there are up to a degree.
    residual_bits : ndarray or None
        For a score with a ``residual_code``, its sum over the rows. It is None before the fit, when the
        extended operator's screen asks for an estimate.
    information : ndarray or None
        For a yes-or-no target or counts, the Fisher information on the coefficient of a term whose variance is 1.
        ``rss`` is then the sum of squares for which normal errors would cost as many bits.
    """

    rss: Floats
    rows: float
    sizes: Array
    lengths: Array
    structure_bits: Floats
    parameters: Array
    constants: Array
    total: float
    unit: float
    known_variance: float | None
    previous_rss: float
    monomials: Callable[[int], int]
    residual_bits: Floats | None = None
    information: Floats | None = None


class Code(NamedTuple):
    """How bits divide among the structure, the coefficients and the errors."""

    structure: Floats | float
    coefficients: Floats | float
    errors: Floats | float


class Score:
    """A criterion that knows how its bits divide. Any callable from `Candidates` to bits is also a score.

    A score may have these too:

    ``lower_bound(candidates)``
        Bits that a structure cannot beat, known before it is fitted. It enables branch and bound.
    ``residual_code(residuals)``
        The bits for each standardised residual. The score then gets their sum, once there is a fit.
    ``follows``
        True if the score reads ``previous_rss``. Everything is then scored again at each step.
    """

    def _code(self, candidates: Candidates) -> Code:
        raise NotImplementedError

    def __call__(self, candidates: Candidates) -> Floats:
        structure, coefficients, errors = self._code(candidates)
        return np.asarray(structure + coefficients + errors)


def code_of(score: Callable[[Candidates], Floats], candidates: Candidates) -> Code:
    """Divide some bits. A user's score is asked what the structure and then the terms add."""
    if isinstance(score, Score):
        return score._code(candidates)
    none = np.zeros(len(candidates.rss), dtype=int)
    unshaped = replace(candidates, structure_bits=none * 0.0)
    errors = score(replace(unshaped, sizes=none, lengths=none, parameters=none, constants=none))
    return Code(score(candidates) - score(unshaped), score(unshaped) - errors, errors)


def is_finite(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def gaussian_bits(candidates: Candidates) -> Floats:
    """Return the code for normal errors with their own variance, up to a constant for the resolution."""
    return np.asarray(candidates.rows / 2 * np.log2(candidates.rss / candidates.rows))
