"""The refinement lattice: a search's only record of the structures that it has seen."""

import bisect
import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from operator import attrgetter

import networkx as nx
import sympy

from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.constraints import Constraints
from symciper.algebra.notation import Column, Notation
from symciper.algebra.refinement import PAPER, Refiner
from symciper.algebra.terms import Atom, Structure, Term, blanks
from symciper.errors import InputError

MAX_COMPLETE = 200_000

Degrees = tuple[int, ...]


class Lattice:
    """Structures, joined where one is a refinement of another.

    Attributes
    ----------
    graph : networkx.DiGraph
        Each node is a SymPy sum of monomials without coefficients, and 0 is the constant alone. Edges run
        from the shorter structure to the longer, so there is no cycle. Every node has ``degrees``, those
        of its terms in falling order, and ``parent``, the node that it was first reached from. A search
        adds ``bits`` and ``state``: "fitted", "screened" (the bits are the screen's estimate), "pruned"
        (they are a lower bound) or "refused" (it could not be fitted, and they are infinite).

    Examples
    --------
    >>> x, y = sympy.symbols("x y")
    >>> lattice = Lattice.complete((x, y), 3)
    >>> lattice.group_size((2, 1)), lattice.groups()[2, 1]
    (6, 6)
    >>> lattice.derivation(x**2 + y)
    [0, x, x**2, x**2 + y]
    """

    def __init__(self, alphabet: Alphabet) -> None:
        self.graph = nx.DiGraph()
        self._alphabet = alphabet

    @classmethod
    def complete(cls, symbols: Iterable[sympy.Symbol | str] | sympy.Symbol, max_length: int) -> "Lattice":
        """Build the lattice of every polynomial structure up to a length.

        Parameters
        ----------
        symbols
            The variables, as Symbols or names.
        max_length
            The largest sum of exponents. The lattice may have at most 200,000 nodes.
        """
        names = [str(symbols)] if isinstance(symbols, str | sympy.Symbol) else [str(symbol) for symbol in symbols]
        if len(set(names)) < len(names) or not isinstance(max_length, Integral) or max_length < 0:
            raise InputError("A complete lattice needs distinct symbols and a whole max_length of 0 or more.")
        alphabet = Alphabet(Notation(tuple(map(Column, names))), {Atom(i): Powers() for i in range(len(names))})
        if max_length > 100 or _structures_up_to(alphabet, max_length) > MAX_COMPLETE:
            raise InputError(f"This lattice would have over {MAX_COMPLETE:,} nodes. Lower max_length.")
        lattice_builder, refiner = (
            LatticeBuilder(alphabet),
            Refiner(PAPER, alphabet, Constraints(max_length=max_length)),
        )
        layer: list[tuple[Structure, sympy.Expr]] = [((), lattice_builder.add((), None)[0])]
        while layer:
            met = ((new, *lattice_builder.add(new, node)) for old, node in layer for new in refiner.children(old))
            layer = [(structure, node) for structure, node, is_new in met if is_new]
        return lattice_builder.lattice

    def group_size(self, degrees: Iterable[int]) -> int:
        """Count the structures whose terms have these degrees, whether or not a search has met them."""
        degrees, count = list(degrees), self._alphabet.count
        return math.prod([math.comb(count(d), degrees.count(d)) if d > 0 else 0 for d in set(degrees)])

    def groups(self) -> dict[Degrees, int]:
        """Count the nodes of each same-degree group. In a complete lattice these are the groups' sizes."""
        return dict(Counter(degrees for _, degrees in self.graph.nodes(data="degrees")))

    def derivation(self, structure: sympy.Expr) -> list[sympy.Expr]:
        """List the structures that led to one, from the start of the search."""
        if structure not in self.graph:
            raise InputError(f"{structure} is not in this lattice. Pass a model's `structure`.")
        steps = [structure]
        while (parent := self.graph.nodes[steps[-1]]["parent"]) is not None:
            steps.append(parent)
        return steps[::-1]

    def __repr__(self) -> str:
        return f"<Lattice of {len(self.graph):,} structures and {self.graph.number_of_edges():,} refinements>"


@dataclass(eq=False, slots=True)
class _Spelt:
    """A term as the lattice has it, and its place among the others in SymPy's order."""

    monomial: sympy.Expr
    place: int = 0


class LatticeBuilder:
    """Writes structures into a lattice. It remembers only how they are spelt: the graph alone says which are new."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet, self.lattice = alphabet, Lattice(alphabet)
        self.nodes = self.lattice.graph.nodes
        self.degree = functools.lru_cache(maxsize=4096)(alphabet.cost)
        # SymPy would take longer to put the parts of a sum or a product in order than it takes to fit them.
        self._ordered: list[_Spelt] = []
        self._spelt = functools.cache(self._placed)

    def add(self, structure: Structure, parent: sympy.Expr | None) -> tuple[sympy.Expr, bool]:
        """Add a structure and its edge. Return its node, and whether it is new. Nothing else changes the graph."""
        graph, terms = self.lattice.graph, sorted(map(self._spelt, blanks(structure)), key=attrgetter("place"))
        node = _sum(tuple(terms))
        if is_new := node not in graph:
            graph.add_node(node, degrees=tuple(sorted(map(self.degree, structure), reverse=True)), parent=parent)
        if parent is not None and not graph.has_edge(parent, node) and not graph.has_edge(node, parent):
            longer = sum(self.nodes[node]["degrees"]) - sum(self.nodes[parent]["degrees"]) or _compare(node, parent)
            if longer:
                graph.add_edge(*((parent, node) if longer > 0 else (node, parent)))
        return node, is_new

    def _placed(self, term: Term) -> _Spelt:
        powers = sorted(itertools.starmap(self.alphabet.notation.power, term), key=_IN_ORDER)
        new = _Spelt(sympy.Mul._from_args(powers, is_commutative=True))
        first = bisect.bisect(self._ordered, _IN_ORDER(new.monomial), key=lambda old: _IN_ORDER(old.monomial))
        self._ordered.insert(first, new)
        for place, spelt in enumerate(self._ordered[first:], first):
            spelt.place = place
        return new


@functools.lru_cache(maxsize=1024)  # a node that is met again is then the same object, and so quickly found
def _sum(terms: tuple[_Spelt, ...]) -> sympy.Expr:
    return sympy.Add._from_args([term.monomial for term in terms], is_commutative=True)


def _compare(one: sympy.Expr, other: sympy.Expr) -> int:
    """Return what `sympy.Basic.compare` does, without looking into the parts that two sums or products share."""
    if type(one) is not type(other) or not (one.is_Add or one.is_Mul):
        return _compare_parts(one, other)
    for left, right in zip(one.args, other.args, strict=False) if len(one.args) == len(other.args) else ():
        if left is not right and (order := _compare(left, right)):
            return order
    return len(one.args) - len(other.args)


_compare_parts: Callable[[sympy.Expr, sympy.Expr], int] = functools.lru_cache(4096)(sympy.Basic.compare)
_IN_ORDER = functools.cmp_to_key(_compare)


def _structures_up_to(alphabet: Alphabet, length: int) -> int:
    counts: Sequence[int] = [1] + [0] * length
    for degree in range(1, length + 1):
        counts = [
            sum(math.comb(alphabet.count(degree), k) * counts[total - k * degree] for k in range(total // degree + 1))
            for total in range(length + 1)
        ]
    return sum(counts)
