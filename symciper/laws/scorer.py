"""The code length of a law: name the smallest alphabet that has its terms, and then the structure in that alphabet."""

import functools
from collections.abc import Callable
from typing import cast

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.lattice import Degrees, Lattice
from symciper.algebra.terms import Structure, Term
from symciper.laws.alphabet import LawAlphabet
from symciper.search.scorer import Scorer


class LawScorer(Scorer):
    """A scorer with four *levels* of alphabet: polynomials, any powers, all letters, and nested sums.

    Naming level k takes k bits. A polynomial so costs what it does among polynomials, and a plain law is found under
    more noise.
    """

    def compute_structure_bits(self, structure: Structure) -> float:
        level = max(map(self._find_level, structure), default=0)
        degrees = tuple(sorted(map(self.lattice_builder.degree, structure)))
        return level + self._code_by_level[level](degrees)

    @functools.cached_property
    def _smaller_alphabets(self) -> list[Alphabet]:
        return cast(LawAlphabet, self.lattice_builder.alphabet).subsets

    @functools.cached_property
    def _code_by_level(self) -> list[Callable[[Degrees], float]]:
        """For each level, the cached function from the degrees of a structure's terms to its bits."""
        lattices = [*map(Lattice, self._smaller_alphabets), self.lattice_builder.lattice]
        return [functools.cache(functools.partial(self.compute_degree_bits, lattice)) for lattice in lattices]

    def _find_level(self, term: Term) -> int:
        for level, alphabet in enumerate(self._smaller_alphabets):
            if alphabet.allows(term):
                return level
        return len(self._smaller_alphabets)
