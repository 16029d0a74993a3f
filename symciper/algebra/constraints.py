"""Constraints on structures, and the smallest structures that meet them."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.terms import (
    ONE,
    Structure,
    Term,
    common_multiple,
    divides,
    divisors,
    structure_of,
    without_parameters,
)
from symciper.errors import InputError

MAX_STARTS = 1_000
MAX_TRIES = 20_000  # packing the terms of super_of into a few is as hard as colouring a graph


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
    leads
        Stems to offer every parent, where legal terms are too far apart for one move to join them.
    dress
        Gives a term the physical constants that its units call for. The rows cannot tell where they go.
    computable
        Whether a term and its coefficient are within the range of a float.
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
    leads: Structure = ()
    dress: Callable[[Term], Term] | None = None
    computable: Callable[[Term], bool] | None = None

    @property
    def name_terms(self) -> bool:
        return bool(self.sub_of is not None or self.super_of or self.require or self.forbid)

    def against_term(self, term: Term) -> str | None:
        """Return the option that rules a term out, other than by its degree."""
        if self.forbid and without_parameters(term) in self.forbid:
            return "forbid"
        if self.sub_of is not None and not any(divides(term, upper) for upper in self.sub_of):
            return "sub_of"
        return "units" if self.dimensions and not self.dimensions(term) else None

    def against(self, structure: Structure, cost: Callable[[Term], int]) -> str | None:
        """Return the option that rules a completed structure out."""
        if len(structure) <= self.max_size and max(map(cost, structure), default=0) > self.max_degree:
            return "max_degree"
        faults = (self._fault(term) for term in structure)
        return self.against_whole(structure, cost) or next(filter(None, faults), None)

    def against_whole(self, structure: Structure, cost: Callable[[Term], int]) -> str | None:
        """Return the option that rules a structure out, though each of its terms may be allowed."""
        if len(structure) > self.max_size:
            return "max_size"
        if self.max_length < math.inf and sum(map(cost, structure)) > self.max_length:
            return "max_length"
        if self.super_of and not all(any(divides(lower, term) for term in structure) for lower in self.super_of):
            return "super_of"
        return None

    def allows(self, term: Term, cost: Callable[[Term], int]) -> bool:
        return cost(term) <= self.max_degree and not self._fault(term)

    def _fault(self, term: Term) -> str | None:
        return "the range of a float" if self.computable and not self.computable(term) else self.against_term(term)

    def completed(self, structure: Structure) -> Structure:
        """Return a structure with the terms that ``require`` and ``hierarchy`` call for."""
        if self.dress:
            structure = structure_of(map(self.dress, structure))
        if self.require:
            structure = structure_of((*structure, *self.require))
        return structure_of(set().union(*map(divisors, structure))) if self.hierarchy else structure

    def pins(self, term: Term, structure: Structure) -> bool:
        """Whether a term would come straight back if it were taken out of a structure."""
        return term in self.require or (self.hierarchy and sum(divides(term, upper) for upper in structure) > 1)

    def starts(self, alphabet: Alphabet, initial: Structure = ()) -> list[Structure]:
        """Return the smallest legal structures above ``initial``. Every legal one can be reached from them."""
        fixed = self.completed(initial)
        lacking = [
            lower
            for lower in self.super_of
            if not any(divides(lower, term) for term in (*fixed, *(other for other in self.super_of if other != lower)))
        ]
        tries = self._covers(fixed, lacking, alphabet)
        legal = (s for s in itertools.islice(tries, MAX_TRIES) if not self.obstacle(s, alphabet))
        if found := list(dict.fromkeys(itertools.islice(legal, MAX_STARTS))):
            return found
        if next(tries, None) is not None:
            raise InputError(
                f"None of {MAX_TRIES:,} ways to meet super_of fits the other constraints. "
                "Loosen them, or pass terms that meet them all as initial."
            )
        raise self._contradiction(self.completed(structure_of((*fixed, *lacking))), alphabet, initial)

    def blocked_above(self, term: Term) -> list[Term]:
        """Return the forbidden terms that a refinement of ``term`` has to step over."""
        return [blocked for blocked in self.forbid if blocked != term and divides(term, blocked)]

    def obstacle(self, structure: Structure, alphabet: Alphabet) -> str | None:
        spelt = all(map(alphabet.allows, structure))
        return self.against(structure, alphabet.cost) or (None if spelt else "the language")

    def _covers(self, fixed: Structure, lacking: list[Term], alphabet: Alphabet) -> Iterator[Structure]:
        """Yield the ways to cover some terms, each by itself or with others, and the dead ends on the way."""
        # Covering more terms can mend only super_of, and what is wrong with a term that may still grow.
        lasting = replace(self, super_of=(), forbid=self.forbid if self.hierarchy else (), dimensions=None)
        stack: list[tuple[Structure, int]] = [((), 0)]
        while stack:
            chosen, covered = stack.pop()
            structure = self.completed(structure_of((*fixed, *chosen)))
            if lasting.obstacle(structure, alphabet):
                yield structure
            elif covered < len(lacking):
                for place, term in enumerate((*chosen, ONE)):
                    merged = common_multiple((term, lacking[covered]))
                    stack.append(((*chosen[:place], merged, *chosen[place + 1 :]), covered + 1))
            else:
                for terms in itertools.product(*(self._unblocked(term, alphabet) for term in chosen)):
                    yield self.completed(structure_of((*fixed, *terms)))

    def _unblocked(self, term: Term, alphabet: Alphabet) -> list[Term]:
        """Return a term or, if it is forbidden or inconsistent, its nearest multiples that are not ruled out."""
        if self.against_term(term) not in ("forbid", "units"):
            return [term]
        multiples = sorted(alphabet.multiples([term, *self.blocked_above(term), *self.leads]), key=alphabet.cost)
        return [other for other in multiples if divides(term, other) and not self.against_term(other)] or [term]

    def _contradiction(self, structure: Structure, alphabet: Alphabet, initial: Structure) -> InputError:
        obstacle = self.obstacle(structure, alphabet)
        given = {
            "initial": initial,
            "require": self.require,
            "super_of": self.super_of,
            "hierarchy": self.hierarchy,
        }
        causes = " with ".join(option for option, value in given.items() if value)
        terms = " + ".join(map(alphabet.notation.name, structure))
        limits = {"max_size": self.max_size, "max_length": self.max_length, "max_degree": self.max_degree}
        limit = f"={limits[obstacle]:g}" if obstacle in limits else ""
        return InputError(
            f"The constraints contradict each other: {causes} calls for {terms}, "
            f"which {obstacle}{limit} rules out. Loosen one of them."
        )
