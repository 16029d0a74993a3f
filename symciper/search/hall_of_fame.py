"""The hall of fame, which ranks the fits that a search has made by their description length."""

import bisect
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import sympy

from symciper.algebra.terms import Structure
from symciper.fitting.model_class import Fit

# Round-off can account for a difference in bits beyond this decimal, so such a difference is a tie.
TIE_DECIMALS = 7
TIE_BITS = 1e-7


class ScoredFit(NamedTuple):
    """A fit, with its description length and its node in the lattice."""

    bits: float
    fit: Fit
    node: sympy.Expr

    @property
    def size(self) -> int:
        """The number of terms, without the intercept."""
        return len(self.fit.terms)

    def sort_key(self) -> tuple[float, Structure]:
        """Order fits by their bits. The terms break a tie, so that round-off does not."""
        return round(self.bits, TIE_DECIMALS), self.fit.terms


class HallOfFame:
    """All the scored fits of one search, ranked overall and within each size.

    Attributes
    ----------
    beam
        The best ``width`` fits, best first, among those that met the improvement rule.
    front
        The best fit of each size.
    by_size
        All fits of each size, best first.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.beam: list[ScoredFit] = []
        self.front: dict[int, ScoredFit] = {}
        self.by_size: dict[int, list[ScoredFit]] = defaultdict(list)
        self._required_bits = math.inf  # what the improvement rule asks of a newcomer to the beam

    @property
    def best(self) -> ScoredFit:
        return self.beam[0]

    @property
    def fitted(self) -> list[ScoredFit]:
        """All fits, grouped by size."""
        return [scored for ranked in self.by_size.values() for scored in ranked]

    @property
    def beam_threshold(self) -> float:
        """The bits that a fit has to beat to enter the beam."""
        if len(self.beam) < self.width:
            return self._required_bits
        return min(self._required_bits, self.beam[-1].bits)

    def get_front_threshold(self, size: int) -> float:
        """Return the bits that a fit has to beat to be the best of its size."""
        return self.front[size].bits if size in self.front else math.inf

    def require_improvement(self, improvement: float) -> None:
        """Admit to the beam only fits that score below ``improvement`` times the beam's present mean.

        This is the paper's improvement rule, written so that it also holds for a negative mean.
        """
        mean = statistics.fmean(scored.bits for scored in self.beam)
        self._required_bits = mean + (improvement - 1) * abs(mean)

    def add(self, newcomers: Iterable[ScoredFit]) -> None:
        """Record some fits, and update the front and the beam."""
        ranked = sorted(newcomers, key=ScoredFit.sort_key)
        for scored in ranked:
            if scored.bits < self.get_front_threshold(scored.size) - TIE_BITS:
                self.front[scored.size] = scored
            bisect.insort(self.by_size[scored.size], scored, key=ScoredFit.sort_key)

        beam = self.beam.copy()
        for scored in ranked:
            if scored.bits < self._required_bits:
                bisect.insort(beam, scored, key=ScoredFit.sort_key)
        self.beam = beam[: self.width]
