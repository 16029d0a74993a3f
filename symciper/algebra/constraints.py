"""Constraints on structures, and the smallest structures that satisfy them.

The methods that look for a violation return the name of the violated option, for use in messages, or None.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.settings import ALGEBRA_SETTINGS
from symciper.algebra.terms import (
    ONE,
    Structure,
    Term,
    build_structure,
    divides,
    erase_parameters,
    find_common_multiple,
    find_divisors,
)
from symciper.errors import InputError

CostFunction = Callable[[Term], int]


@dataclass(frozen=True)
class Constraints:
    """What a structure must satisfy.

    Attributes
    ----------
    max_size, max_length, max_degree
        The complexity constraints of the CIPER paper: the number of terms, their total cost, and the cost of each.
    sub_of, super_of
        The paper's language constraints. Each term divides a term of ``sub_of``, and each term of ``super_of``
        divides a term.
    require, forbid
        Terms that must, and must not, be in the structure.
    hierarchy
        Whether every divisor of a term must be a term too.
    has_valid_units
        Tells whether a term is dimensionally consistent.
    extra_stems
        Stems that are offered to every parent, for when legal terms are too far apart for one move to join them.
    complete_units
        Multiplies a term by the physical constants that its units call for. The data cannot tell where they belong.
    is_computable
        Tells whether a term and its coefficient are within the range of a float.
    """

    max_size: float = math.inf
    max_length: float = math.inf
    max_degree: float = math.inf
    sub_of: Structure | None = None
    super_of: Structure = ()
    require: Structure = ()
    forbid: Structure = ()
    hierarchy: bool = False
    has_valid_units: Callable[[Term], bool] | None = None
    extra_stems: Structure = ()
    complete_units: Callable[[Term], Term] | None = None
    is_computable: Callable[[Term], bool] | None = None

    @property
    def mentions_terms(self) -> bool:
        """Whether any constraint names particular terms."""
        return bool(self.sub_of is not None or self.super_of or self.require or self.forbid)

    def find_term_violation(self, term: Term) -> str | None:
        """Check a term against ``forbid``, ``sub_of`` and the units."""
        if self.forbid and erase_parameters(term) in self.forbid:
            return "forbid"
        if self.sub_of is not None and not any(divides(term, upper) for upper in self.sub_of):
            return "sub_of"
        if self.has_valid_units and not self.has_valid_units(term):
            return "units"
        return None

    def find_structure_violation(self, structure: Structure, compute_cost: CostFunction) -> str | None:
        """Check the constraints that concern a structure as a whole, and not its single terms."""
        if len(structure) > self.max_size:
            return "max_size"
        if self.max_length < math.inf and sum(map(compute_cost, structure)) > self.max_length:
            return "max_length"
        for lower in self.super_of:
            if not any(divides(lower, term) for term in structure):
                return "super_of"
        return None

    def find_violation(self, structure: Structure, compute_cost: CostFunction) -> str | None:
        """Check a structure, which already has its implied terms, against every constraint."""
        if len(structure) <= self.max_size and max(map(compute_cost, structure), default=0) > self.max_degree:
            return "max_degree"
        if violation := self.find_structure_violation(structure, compute_cost):
            return violation
        for term in structure:
            if violation := self._find_range_or_term_violation(term):
                return violation
        return None

    def find_obstacle(self, structure: Structure, alphabet: Alphabet) -> str | None:
        """Check a structure against every constraint, and then against the alphabet."""
        is_in_alphabet = all(map(alphabet.allows, structure))
        if violation := self.find_violation(structure, alphabet.compute_cost):
            return violation
        return None if is_in_alphabet else "the language"

    def allows(self, term: Term, cost: CostFunction) -> bool:
        """Return whether a term satisfies all the constraints on single terms."""
        return cost(term) <= self.max_degree and not self._find_range_or_term_violation(term)

    def _find_range_or_term_violation(self, term: Term) -> str | None:
        if self.is_computable and not self.is_computable(term):
            return "the range of a float"
        return self.find_term_violation(term)

    def add_implied_terms(self, structure: Structure) -> Structure:
        """Return a structure with the physical constants, required terms and divisors that it must have."""
        if self.complete_units:
            structure = build_structure(map(self.complete_units, structure))
        if self.require:
            structure = build_structure((*structure, *self.require))
        if self.hierarchy:
            structure = build_structure(set().union(*map(find_divisors, structure)))
        return structure

    def is_pinned(self, term: Term, structure: Structure) -> bool:
        """Return whether `add_implied_terms` would put a term straight back if it were removed from a structure."""
        if term in self.require:
            return True
        # The term divides itself, so a second multiple is another term that needs it.
        return self.hierarchy and sum(divides(term, upper) for upper in structure) > 1

    def list_forbidden_multiples(self, term: Term) -> list[Term]:
        """Return the forbidden multiples of a term, which its refinements have to step over."""
        return [forbidden for forbidden in self.forbid if forbidden != term and divides(term, forbidden)]

    def find_starting_structures(self, alphabet: Alphabet, initial: Structure = ()) -> list[Structure]:
        """Return the smallest legal structures that contain ``initial``. Every legal one can be reached from them.

        Raises
        ------
        InputError
            If the constraints contradict each other, or no legal structure turns up in the allowed attempts.
        """
        fixed = self.add_implied_terms(initial)
        uncovered = self._list_uncovered(fixed)
        candidates = self._generate_covers(fixed, uncovered, alphabet)
        max_attempts = ALGEBRA_SETTINGS.max_cover_attempts
        attempts = itertools.islice(candidates, max_attempts)
        legal = (structure for structure in attempts if not self.find_obstacle(structure, alphabet))
        structures = list(dict.fromkeys(itertools.islice(legal, ALGEBRA_SETTINGS.max_starting_structures)))
        if structures:
            return structures
        if next(candidates, None) is not None:
            raise InputError(
                f"None of {max_attempts:,} ways to meet super_of fits the other constraints. "
                "Loosen them, or pass terms that meet them all as initial."
            )
        plainest = self.add_implied_terms(build_structure((*fixed, *uncovered)))
        raise self._build_contradiction_error(plainest, alphabet, initial)

    def _list_uncovered(self, fixed: Structure) -> list[Term]:
        """Return the terms of ``super_of`` that divide neither a fixed term nor another term of ``super_of``."""
        uncovered = []
        for lower in self.super_of:
            others = [other for other in self.super_of if other != lower]
            if not any(divides(lower, term) for term in (*fixed, *others)):
                uncovered.append(lower)
        return uncovered

    def _generate_covers(self, fixed: Structure, uncovered: list[Term], alphabet: Alphabet) -> Iterator[Structure]:
        """Yield structures in which each uncovered term divides a term, by a depth-first search over groupings.

        ``x`` and ``z`` are covered by ``x + z`` or by ``x*z``. Dead ends are yielded too, so that the caller's limit
        on attempts bounds the work.
        """
        # Covering more terms can mend only super_of, and a violation by a term that may still grow.
        # A branch that violates any other constraint is a dead end.
        permanent = replace(self, super_of=(), forbid=self.forbid if self.hierarchy else (), has_valid_units=None)
        stack: list[tuple[Structure, int]] = [((), 0)]
        while stack:
            chosen, covered_count = stack.pop()
            structure = self.add_implied_terms(build_structure((*fixed, *chosen)))
            if permanent.find_obstacle(structure, alphabet):
                yield structure
            elif covered_count < len(uncovered):
                # Merge the next term into each chosen term in turn, or into ONE, which starts a new term.
                for index, term in enumerate((*chosen, ONE)):
                    merged = find_common_multiple((term, uncovered[covered_count]))
                    stack.append(((*chosen[:index], merged, *chosen[index + 1 :]), covered_count + 1))
            else:
                substitutes = [self._list_substitutes(term, alphabet) for term in chosen]
                for terms in itertools.product(*substitutes):
                    yield self.add_implied_terms(build_structure((*fixed, *terms)))

    def _list_substitutes(self, term: Term, alphabet: Alphabet) -> list[Term]:
        """Return the term itself or, if it is forbidden or has the wrong units, its nearest allowed multiples."""
        if self.find_term_violation(term) not in ("forbid", "units"):
            return [term]
        stems = [term, *self.list_forbidden_multiples(term), *self.extra_stems]
        candidates = sorted(alphabet.list_multiples(stems), key=alphabet.compute_cost)
        allowed = [other for other in candidates if divides(term, other) and not self.find_term_violation(other)]
        return allowed or [term]

    def _build_contradiction_error(self, structure: Structure, alphabet: Alphabet, initial: Structure) -> InputError:
        """Name the options that call for a structure, and the option that rules it out."""
        obstacle = self.find_obstacle(structure, alphabet)
        demands = {
            "initial": initial,
            "require": self.require,
            "super_of": self.super_of,
            "hierarchy": self.hierarchy,
        }
        causes = " with ".join(option for option, value in demands.items() if value)
        terms = " + ".join(map(alphabet.notation.format_term, structure))
        limits = {"max_size": self.max_size, "max_length": self.max_length, "max_degree": self.max_degree}
        limit = f"={limits[obstacle]:g}" if obstacle in limits else ""
        return InputError(
            f"The constraints contradict each other: {causes} calls for {terms}, "
            f"which {obstacle}{limit} rules out. Loosen one of them."
        )
