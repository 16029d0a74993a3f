"""The definition of a proposer, and the registry of the advisers that every search asks."""

from collections.abc import Callable, Iterable, Iterator

from symciper.algebra.terms import Structure
from symciper.fitting.model_class import Fit
from symciper.search.beams import Proposal
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit

# A proposer takes the parents of one step, and yields structures that may be worth a fit.
Proposer = Callable[[list[ScoredFit]], Iterable[Proposal]]
# An adviser is the simplest kind of proposer: it reads one fit, and yields structures that no single move reaches.
Adviser = Callable[[SearchContext, Fit], Iterable[Structure]]

_ADVISERS: list[Adviser] = []


def adviser(function: Adviser) -> Adviser:
    """Register a function as an adviser, which every search with the extended operator then asks."""
    _ADVISERS.append(function)
    return function


def ask_advisers(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Propose what each registered adviser derives from the parents that the beam selects for advice."""
    for advise in _ADVISERS:
        for parent in context.beam.select_for_advisers(parents):
            for structure in advise(context, parent.fit):
                context.stats.generated += 1
                yield Proposal(structure, parent)
