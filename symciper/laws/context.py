"""The parts of a search for laws, as they are handed to its proposers."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from symciper.algebra.nests import Sum
from symciper.algebra.terms import ONE, structure_of
from symciper.fitting.model_class import Fit
from symciper.laws.beam import LawBeam
from symciper.laws.library import CandidateLibrary
from symciper.search.beams import Proposal
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit

UNWRITABLE = ArithmeticError, ValueError  # of a sum that no shape holds, or whose numbers are beyond a float's range


@dataclass(frozen=True, eq=False)
class LawContext(SearchContext):
    """The parts of one search, with what only the proposers of laws need."""

    beam: LawBeam

    @functools.cached_property
    def library(self) -> CandidateLibrary:
        return CandidateLibrary(self.problem)

    def sum_of(self, fit: Fit) -> Sum:
        """Return an equation as a sum, in the user's units."""
        return {term: value / self.problem.scaling.scale(term) for value, term in fit.equation.summands_with_constant}

    def propose(self, top: Sum, parent: ScoredFit, estimate: float | None = None) -> Iterator[Proposal]:
        """Yield the structure of a sum, if the alphabet has it. Its fit starts with a constant if the sum has one."""
        self.stats.generated += 1
        if all(self.refiner.alphabet.allows(term) for term in top if term):
            start = replace(parent.fit.equation, intercept=0.0 if ONE in top else None)
            yield Proposal(structure_of(filter(None, top)), parent, estimate, start=start)
