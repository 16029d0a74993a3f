"""Constraints on structures, and the smallest structures that meet them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.terms import Structure, Term, blank, common_multiple, divides, divisors, structure_of
from symciper.errors import InputError

MAX_MERGED = 7  # terms of super_of that are tried in every grouping: 877 of them


@dataclass(frozen=True)
class Constraints:
    """What a structure must satisfy.

    Attributes
    ----------
    max_size, max_length, max_degree
        The paper's complexity constraints.
    sub_of, super_of
        Its language constraints: each term divides one of ``sub_of``, and each of ``super_of`` divides a term.
    require, forbid
        Terms that must and must not be there.
    hierarchy
        Whether every divisor of a term must be a term too.
    dimensions
        Whether a term has the right units.
    """

    max_size: float = math.inf
    max_length: float = math.inf
    max_degree: float = math.inf
    sub_of: Structure | None = None
    super_of: Structure = ()
    require: Structure = ()
    forbid: Structure = ()
    hierarchy: bool = False
    dimensions: Callable[[Term], bool] | None = None

    @property
    def name_terms(self) -> bool:
        return bool(self.sub_of is not None or self.super_of or self.require or self.forbid)

    def against_term(self, term: Term) -> str | None:
        """Return the option that rules a term out, other than by its degree."""
        if self.forbid and blank(term) in self.forbid:
            return "forbid"
        if self.sub_of is not None and not any(divides(term, upper) for upper in self.sub_of):
            return "sub_of"
        return "units" if self.dimensions and not self.dimensions(term) else None

    def against(self, structure: Structure, cost: Callable[[Term], int]) -> str | None:
        """Return the option that rules a completed structure out."""
        if len(structure) > self.max_size:
            return "max_size"
        if self.max_degree < math.inf and max(map(cost, structure), default=0) > self.max_degree:
            return "max_degree"
        if self.max_length < math.inf and sum(map(cost, structure)) > self.max_length:
            return "max_length"
        if not all(any(divides(lower, term) for term in structure) for lower in self.super_of):
            return "super_of"
        if self.name_terms or self.dimensions:
            return next(filter(None, map(self.against_term, structure)), None)
        return None

    def completed(self, structure: Structure) -> Structure:
        """Return a structure with the terms that ``require`` and ``hierarchy`` call for."""
        if self.require:
            structure = structure_of((*structure, *self.require))
        return structure_of(set().union(*map(divisors, structure))) if self.hierarchy else structure

    def pins(self, term: Term, structure: Structure) -> bool:
        """Whether a term would come straight back if it were taken out of a structure."""
        return term in self.require or (self.hierarchy and sum(divides(term, upper) for upper in structure) > 1)

    def starts(self, alphabet: Alphabet, initial: Structure = ()) -> list[Structure]:
        """Return the smallest legal structures above ``initial``. Every legal one can be reached from them."""
        fixed = self.completed(initial)
        lacking = [lower for lower in self.super_of if not any(divides(lower, term) for term in fixed)]
        found: dict[Structure, None] = {}
        obstacles = []
        for groups in _groupings(lacking):
            for terms in self._unblocked(list(map(common_multiple, groups)), alphabet):
                structure = self.completed(structure_of((*fixed, *terms)))
                obstacle = self.against(structure, alphabet.cost)
                if not obstacle and all(map(alphabet.allows, structure)):
                    found[structure] = None
                obstacles.append((obstacle, structure))
        if not found:
            raise self._contradiction(*(obstacles or [("forbid", structure_of(lacking))])[0], alphabet, initial)
        return list(found)

    def blocked_above(self, term: Term) -> list[Term]:
        """Return the forbidden terms that a refinement of ``term`` has to step over."""
        return [blocked for blocked in self.forbid if blocked != term and divides(term, blocked)]

    def _unblocked(self, terms: list[Term], alphabet: Alphabet) -> Iterator[tuple[Term, ...]]:
        """Yield the terms, with each forbidden one replaced in every way by a nearest multiple that is not."""
        if not terms:
            yield ()
            return
        options = [terms[0]]
        if terms[0] in self.forbid and not self.hierarchy:
            options = alphabet.multiples([terms[0], *self.blocked_above(terms[0])])
        for rest in self._unblocked(terms[1:], alphabet):
            yield from ((option, *rest) for option in options)

    def _contradiction(
        self, obstacle: str | None, structure: Structure, alphabet: Alphabet, initial: Structure
    ) -> InputError:
        given = {
            "initial": initial,
            "require": self.require,
            "super_of": self.super_of,
            "hierarchy": self.hierarchy,
        }
        causes = " with ".join(option for option, value in given.items() if value)
        terms = " + ".join(map(alphabet.notation.name, structure))
        limit = f"={getattr(self, obstacle):g}" if obstacle and obstacle.startswith("max") else ""
        return InputError(
            f"The constraints contradict each other: {causes} calls for {terms}, "
            f"which {obstacle or 'the language'}{limit} rules out. Loosen one of them."
        )


def _groupings(terms: list[Term]) -> Iterator[list[list[Term]]]:
    """Yield the ways to split some terms into groups, the finest first: one term can cover several."""
    if len(terms) > MAX_MERGED:
        for groups in range(len(terms), 0, -1):
            yield [terms[start::groups] for start in range(groups)]
    elif not terms:
        yield []
    else:
        for rest in _groupings(terms[1:]):
            yield [[terms[0]], *rest]
            yield from ([*rest[:i], [terms[0], *rest[i]], *rest[i + 1 :]] for i in range(len(rest)))
