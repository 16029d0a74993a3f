"""The path that a search took through its lattice, and the structures that it passed over."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass

import networkx as nx
import sympy

from symciper.algebra.lattice import Lattice
from symciper.errors import InputError
from symciper.export import typeset
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome


@dataclass(frozen=True)
class SearchTrace:
    """A lattice, with the derivation of its chosen structure.

    Attributes
    ----------
    steps
        The derivation: the structures from the start of the search to the chosen one. It is empty if the lattice was
        not searched.
    model
        The chosen model, or None if only the lattice is known.
    """

    lattice: Lattice
    steps: tuple[sympy.Expr, ...]
    model: FittedModel | None = None

    @classmethod
    def from_source(cls, source: SearchOutcome | Lattice) -> "SearchTrace":
        """Trace the best model of a search or, in a bare lattice, the fitted structure with the fewest bits."""
        if isinstance(source, SearchOutcome):
            steps = source.lattice.derivation(source.best.equation.structure)
            return cls(source.lattice, tuple(steps), source.best)
        if not isinstance(source, Lattice):
            raise InputError(f"Pass the result of a search or a Lattice, not a {type(source).__name__}.")
        nodes = source.graph.nodes
        fitted = [node for node, attributes in nodes.items() if attributes.get("state") == "fitted"]
        if not fitted:
            return cls(source, steps=())
        best = min(fitted, key=lambda node: nodes[node]["bits"])
        return cls(source, tuple(source.derivation(best)))

    @property
    def chosen(self) -> sympy.Expr:
        return self.steps[-1]

    def compute_extra_bits(self, node: sympy.Expr) -> float:
        """Return a structure's bits above the chosen one's. They are not finite if it was never scored."""
        nodes = self.lattice.graph.nodes
        return float(nodes[node].get("bits", math.inf) - nodes[self.chosen]["bits"])

    def find_runners_up(self, count: int) -> list[sympy.Expr]:
        """Return the structures that came nearest to being chosen."""
        return self._find_best((node for node in self.lattice.graph if node != self.chosen), count)

    def find_alternative(self, step: int) -> sympy.Expr | None:
        """Return the best structure off the derivation that a step could have gone to, if there is one."""
        if step == 0:
            return None
        neighbours = nx.all_neighbors(self.lattice.graph, self.steps[step - 1])
        best = self._find_best((node for node in neighbours if node not in self.steps), count=1)
        return best[0] if best else None

    def _find_best(self, nodes: Iterable[sympy.Expr], count: int) -> list[sympy.Expr]:
        return heapq.nsmallest(count, filter(self._is_scored, nodes), key=self.compute_extra_bits)

    def _is_scored(self, node: sympy.Expr) -> bool:
        state = self.lattice.graph.nodes[node].get("state")
        return state in ("fitted", "screened") and math.isfinite(self.compute_extra_bits(node))


def describe_change(before: sympy.Expr, after: sympy.Expr) -> list[str]:
    """Say how one structure differs from another, in a piece of text for each term.

    >>> x, y = sympy.symbols("x y")
    >>> describe_change(x, x + y), describe_change(x + y, x + y**2), describe_change(x + y, x * y)
    (['add y'], ['y', '→ y²'], ['drop x,', 'drop y,', 'add x·y'])
    """
    old_terms = typeset.list_monomials(before)
    new_terms = typeset.list_monomials(after)
    dropped = [typeset.format_monomial(term) for term in old_terms if term not in new_terms]
    added = [typeset.format_monomial(term) for term in new_terms if term not in old_terms]
    if len(dropped) == len(added) == 1:
        return [dropped[0], f"→ {added[0]}"]
    changes = [f"drop {term}" for term in dropped] + [f"add {term}" for term in added]
    *earlier, last = changes
    return [*(f"{change}," for change in earlier), last]
