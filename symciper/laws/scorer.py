"""The code for a law: name the smallest alphabet that spells it, and then the structure in that alphabet."""

import functools

from symciper.algebra.lattice import Degrees, Lattice
from symciper.algebra.terms import Structure, Term
from symciper.laws.alphabet import LawAlphabet
from symciper.search.scorer import Scorer


class LawScorer(Scorer):
    """A polynomial then costs what it does among polynomials, and a plain law is found under more noise."""

    def structure_bits(self, structure: Structure) -> float:
        level = max(map(self._level, structure), default=0)
        return self._bits_at(level, tuple(sorted(map(self.lattice_builder.degree, structure))))

    @functools.cached_property
    def _levels(self) -> list[Lattice]:
        """The lattices of ever larger alphabets. Each takes one bit more to name than the one before."""
        alphabet = self.lattice_builder.alphabet
        assert isinstance(alphabet, LawAlphabet)
        return [*map(Lattice, alphabet.subsets), self.lattice_builder.lattice]

    @functools.cached_property
    def _known(self) -> dict[tuple[int, Degrees], float]:
        return {}

    def _level(self, term: Term) -> int:
        alphabet = self.lattice_builder.alphabet
        assert isinstance(alphabet, LawAlphabet)
        return next(
            (level for level, subset in enumerate(alphabet.subsets) if subset.allows(term)), len(alphabet.subsets)
        )

    def _bits_at(self, level: int, degrees: Degrees) -> float:
        if (level, degrees) not in self._known:
            self._known[level, degrees] = level + self.code_structure(self._levels[level], degrees)
        return self._known[level, degrees]
