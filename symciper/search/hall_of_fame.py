"""What a search has found so far: its beam, its front, and everything else that it fitted."""

import bisect
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import sympy

from symciper.algebra.terms import Structure
from symciper.fitting.model_class import Fit

TIE = 1e-7  # bits that round-off could account for


class ScoredFit(NamedTuple):
    bits: float
    fit: Fit
    node: sympy.Expr

    @property
    def size(self) -> int:
        return len(self.fit.terms)

    def rank(self) -> tuple[float, Structure]:
        return round(self.bits, 7), self.fit.terms  # round-off must not settle a tie


class HallOfFame:
    """Scored fits, in order.

    Attributes
    ----------
    beam
        The best ``width`` of those that came below the entry mark, best first.
    front
        The best of each size.
    sized
        All of each size, best first.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.beam: list[ScoredFit] = []
        self.front: dict[int, ScoredFit] = {}
        self.sized: dict[int, list[ScoredFit]] = defaultdict(list)
        self._entry = math.inf

    @property
    def best(self) -> ScoredFit:
        return self.beam[0]

    @property
    def beam_mark(self) -> float:
        """The bits that a structure has to beat to enter the beam."""
        return min(self._entry, self.beam[-1].bits if len(self.beam) >= self.width else math.inf)

    def front_mark(self, size: int) -> float:
        """Return the bits that a structure has to beat to be the best of its size."""
        return self.front[size].bits if size in self.front else math.inf

    @property
    def fitted(self) -> list[ScoredFit]:
        return [scored for ranked in self.sized.values() for scored in ranked]

    def demand(self, improvement: float) -> None:
        """Set the entry mark to a multiple of the beam's mean: the paper's rule, for a score of either sign."""
        mean = statistics.fmean(bits for bits, *_ in self.beam)
        self._entry = mean + (improvement - 1) * abs(mean)

    def keep(self, newcomers: Iterable[ScoredFit]) -> None:
        ranked = sorted(newcomers, key=ScoredFit.rank)
        for scored in ranked:
            if scored.bits < self.front_mark(scored.size) - TIE:
                self.front[scored.size] = scored
            bisect.insort(self.sized[scored.size], scored, key=ScoredFit.rank)
        beam = self.beam.copy()
        for scored in ranked:
            if scored.bits < self._entry:
                bisect.insort(beam, scored, key=ScoredFit.rank)
        self.beam = beam[: self.width]
