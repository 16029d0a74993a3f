"""The parts of a search for laws, as they are handed to its proposers."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from symciper.algebra.nested_sums import Sum
from symciper.algebra.terms import ONE, build_structure
from symciper.fitting.model_class import Fit
from symciper.laws.beam import LawBeam
from symciper.laws.library import CandidateLibrary
from symciper.search.beams import Proposal
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit

# What building a sum raises if no shape can hold it, or if its parameters are beyond a float's range. A proposer then
# skips that candidate.
UNWRITABLE = (ArithmeticError, ValueError)


@dataclass(frozen=True, eq=False)
class LawContext(SearchContext):
    """The parts of one search, with what only the proposers of laws need."""

    beam: LawBeam

    @functools.cached_property
    def library(self) -> CandidateLibrary:
        return CandidateLibrary(self.problem)

    def convert_to_sum(self, fit: Fit) -> Sum:
        """Return a fit's equation as a sum, in the user's units."""
        return {
            term: value / self.problem.scaling.compute_scale(term)
            for value, term in fit.equation.summands_with_constant
        }

    def propose(self, law: Sum, parent: ScoredFit, estimate: float | None = None) -> Iterator[Proposal]:
        """Yield the structure of a sum, if the alphabet has it. Its fit starts with an intercept if the sum has one."""
        self.stats.generated += 1
        terms = [term for term in law if term]
        if all(map(self.refiner.alphabet.allows, terms)):
            start = replace(parent.fit.equation, intercept=0.0 if ONE in law else None)
            yield Proposal(build_structure(terms), parent, estimate, start=start)
