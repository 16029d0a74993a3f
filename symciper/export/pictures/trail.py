"""The way that a search took through its lattice, and what it passed over."""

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
class Trail:
    """A lattice, with the derivation of its chosen structure.

    Attributes
    ----------
    steps
        The derivation, which is empty if the lattice was not searched.
    finding
        The chosen model, if more than the lattice is known.
    """

    lattice: Lattice
    steps: tuple[sympy.Expr, ...]
    finding: FittedModel | None = None

    @classmethod
    def of(cls, source: SearchOutcome | Lattice) -> "Trail":
        if isinstance(source, SearchOutcome):
            return cls(source.lattice, tuple(source.lattice.derivation(source.best.equation.structure)), source.best)
        if not isinstance(source, Lattice):
            raise InputError(f"Pass the result of a search or a Lattice, not a {type(source).__name__}.")
        fitted = {node: about["bits"] for node, about in source.graph.nodes.items() if about.get("state") == "fitted"}
        return cls(source, tuple(source.derivation(min(fitted, key=fitted.__getitem__))) if fitted else ())

    def extra(self, node: sympy.Expr) -> float:
        """Return a structure's bits above the chosen one's. They are not finite if it was never scored."""
        nodes = self.lattice.graph.nodes
        return float(nodes[node].get("bits", math.inf) - nodes[self.steps[-1]]["bits"])

    def closest(self, count: int) -> list[sympy.Expr]:
        """Return the structures that came nearest to being chosen."""
        return self._best((node for node in self.lattice.graph if node != self.steps[-1]), count)

    def passed_over(self, step: int) -> list[sympy.Expr]:
        """Return the best structure off the derivation that a step could have gone to, if there is one."""
        neighbours = nx.all_neighbors(self.lattice.graph, self.steps[step - 1]) if step else ()
        return self._best((node for node in neighbours if node not in self.steps), 1)

    def _best(self, nodes: Iterable[sympy.Expr], count: int) -> list[sympy.Expr]:
        scored = (node for node in nodes if self.lattice.graph.nodes[node].get("state") in ("fitted", "screened"))
        return heapq.nsmallest(count, (node for node in scored if math.isfinite(self.extra(node))), key=self.extra)


def change(before: sympy.Expr, after: sympy.Expr) -> list[str]:
    """Say how one structure differs from another, in a piece for each term.

    >>> x, y = sympy.symbols("x y")
    >>> change(x, x + y), change(x + y, x + y**2), change(x + y, x * y)
    (['add y'], ['y', '→ y²'], ['drop x,', 'drop y,', 'add x·y'])
    """
    old, new = typeset.terms(before), typeset.terms(after)
    gone = [typeset.monomial(term) for term in old if term not in new]
    come = [typeset.monomial(term) for term in new if term not in old]
    if len(gone) == len(come) == 1:
        return [gone[0], f"→ {come[0]}"]
    *first, last = [f"drop {term}" for term in gone] + [f"add {term}" for term in come]
    return [*(f"{piece}," for piece in first), last]
