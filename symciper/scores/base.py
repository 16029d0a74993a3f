"""Defines what a score is given, what it returns, and the base class of the built-in scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple, TypeGuard

import numpy as np

from symciper.arrays import Array, Floats

SCORES: "dict[str, Callable[[Candidates], Floats]]" = {}  # the scores that users can ask for by name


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
        The code length of each structure: its size, its degrees, and which of the structures with those degrees it is.
    parameters : ndarray
        The numbers of fitted parameters other than the constant term. For a polynomial these are the sizes.
    constants : ndarray
        1 for a fit that pays for a constant term, and otherwise 0.
    total : float
        The sum of squares of the target about its mean.
    unit : float
        The variance by which the target was standardised.
    known_variance : float or None
        The variance of the noise, if error bars were given.
    previous_rss : float
        The residual sum of squares of the best fit before this step of the search.
    monomials : callable
        A function from a degree to the number of terms that there are up to that degree.
    residual_bits : ndarray or None
        For a score with a ``residual_code``, the sum of that code over the rows. It is None before the fit, when the
        extended operator's screen asks for an estimate.
    information : ndarray or None
        For a yes-or-no target or counts, the Fisher information on the coefficient of a term whose variance is 1.
        ``rss`` is then the sum of squares for which normal noise would cost as many bits.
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
    """How a score's bits divide among the structure, the coefficients and the residuals (``errors``)."""

    structure: Floats | float
    coefficients: Floats | float
    errors: Floats | float


class Score:
    """A criterion that knows how its bits divide. Any callable from `Candidates` to bits is also a score.

    A score may have these attributes too:

    ``lower_bound(candidates)``
        The bits that a structure cannot beat, which are known before it is fitted. This enables branch and bound.
    ``residual_code(residuals)``
        The bits for each standardised residual. Once there is a fit, the score gets their sum as ``residual_bits``.
    ``follows``
        True if the score reads ``previous_rss``. All fits are then scored again at each step of the search.
    """

    def _code(self, candidates: Candidates) -> Code:
        """Return the three parts of the bits."""
        raise NotImplementedError

    def __call__(self, candidates: Candidates) -> Floats:
        """Return the bits of each candidate."""
        code = self._code(candidates)
        return np.asarray(code.structure + code.coefficients + code.errors)


def split_score(score: Callable[[Candidates], Floats], candidates: Candidates) -> Code:
    """Divide any score's bits into their three parts.

    A plain callable is scored again without the structure's code, and then without any terms. The differences are the
    bits of the structure and of the coefficients.
    """
    if isinstance(score, Score):
        return score._code(candidates)
    zeros = np.zeros(len(candidates.rss), dtype=int)
    without_structure = replace(candidates, structure_bits=np.zeros(len(candidates.rss)))
    without_terms = replace(without_structure, sizes=zeros, lengths=zeros, parameters=zeros, constants=zeros)
    residual_bits = score(without_terms)
    all_bits = score(candidates)
    bits_without_structure = score(without_structure)
    return Code(
        structure=all_bits - bits_without_structure,
        coefficients=bits_without_structure - residual_bits,
        errors=residual_bits,
    )


def is_finite_number(value: object) -> TypeGuard[float]:
    """Return whether an option's value is a finite real number, and not a bool."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def compute_gaussian_bits(candidates: Candidates) -> Floats:
    """Return ``n/2·log(RSS/n)``, the code length of normal residuals up to a constant for their resolution."""
    return np.asarray(candidates.rows / 2 * np.log2(candidates.rss / candidates.rows))
