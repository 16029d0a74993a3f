"""The refinement lattice: the graph of the structures that a search has seen, which is its only record of them.

`Lattice` is the public view of the graph, and `LatticeBuilder` is what a search writes to it with.
"""

import bisect
import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from operator import attrgetter

import networkx as nx
import sympy

from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.constraints import Constraints
from symciper.algebra.notation import Column, Notation
from symciper.algebra.refinement import PAPER_OPERATOR, Refiner
from symciper.algebra.terms import Atom, Structure, Term, erase_structure_parameters
from symciper.errors import InputError

# Limits on `Lattice.complete`. The limit on the length is checked first, so that counting the nodes stays quick.
MAX_COMPLETE_NODES = 200_000
MAX_COMPLETE_LENGTH = 100

Degrees = tuple[int, ...]  # the degrees of a structure's terms, in falling order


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
        if isinstance(symbols, str | sympy.Symbol):
            symbols = [symbols]
        names = [str(symbol) for symbol in symbols]
        if len(set(names)) < len(names) or not isinstance(max_length, Integral) or max_length < 0:
            raise InputError("A complete lattice needs distinct symbols and a whole max_length of 0 or more.")
        notation = Notation(tuple(map(Column, names)))
        alphabet = Alphabet(notation, letters={Atom(index): Powers() for index in range(len(names))})
        if max_length > MAX_COMPLETE_LENGTH or _count_structures(alphabet, max_length) > MAX_COMPLETE_NODES:
            raise InputError(f"This lattice would have over {MAX_COMPLETE_NODES:,} nodes. Lower max_length.")
        return _build_complete_lattice(alphabet, max_length)

    def group_size(self, degrees: Iterable[int]) -> int:
        """Count the structures whose terms have these degrees, whether or not a search has met them."""
        size = 1
        for degree, term_count in Counter(list(degrees)).items():
            size *= math.comb(self._alphabet.count_terms(degree), term_count) if degree > 0 else 0
        return size

    def groups(self) -> dict[Degrees, int]:
        """Count the nodes of each same-degree group. In a complete lattice these are the groups' sizes."""
        return dict(Counter(degrees for _, degrees in self.graph.nodes(data="degrees")))

    def derivation(self, structure: sympy.Expr) -> list[sympy.Expr]:
        """List the structures that led to a structure, from the start of the search."""
        if structure not in self.graph:
            raise InputError(f"{structure} is not in this lattice. Pass a model's `structure`.")
        steps = []
        node = structure
        while node is not None:
            steps.append(node)
            node = self.graph.nodes[node]["parent"]
        return steps[::-1]

    def __repr__(self) -> str:
        return f"<Lattice of {len(self.graph):,} structures and {self.graph.number_of_edges():,} refinements>"


@dataclass(eq=False, slots=True)
class _RankedMonomial:
    """A term as a SymPy monomial, with its rank in SymPy's order among all the monomials seen so far."""

    monomial: sympy.Expr
    rank: int = 0


class LatticeBuilder:
    """Writes structures into a lattice. The graph alone says which structures are new.

    SymPy would take longer to sort the parts of a sum or a product than it takes to fit them. So the builder converts
    each term once, keeps all terms in SymPy's order, and assembles nodes from parts that are already sorted.
    """

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self.lattice = Lattice(alphabet)
        self.nodes = self.lattice.graph.nodes
        self.degree = functools.lru_cache(maxsize=4096)(alphabet.compute_cost)
        self._sorted_monomials: list[_RankedMonomial] = []
        self._get_monomial = functools.cache(self._insert_monomial)

    def add(self, structure: Structure, parent: sympy.Expr | None) -> tuple[sympy.Expr, bool]:
        """Add a structure and the edge to its parent. Return the structure's node, and whether that node is new.

        No other method adds nodes or edges.
        """
        graph = self.lattice.graph
        monomials = sorted(map(self._get_monomial, erase_structure_parameters(structure)), key=attrgetter("rank"))
        node = _build_node(tuple(monomials))
        is_new = node not in graph
        if is_new:
            degrees = tuple(sorted(map(self.degree, structure), reverse=True))
            graph.add_node(node, degrees=degrees, parent=parent)
        if parent is not None and not graph.has_edge(parent, node) and not graph.has_edge(node, parent):
            self._add_edge(parent, node)
        return node, is_new

    def _add_edge(self, parent: sympy.Expr, node: sympy.Expr) -> None:
        """Point an edge at the longer structure, with SymPy's order to break a tie, so that no cycle can arise."""
        order = sum(self.nodes[node]["degrees"]) - sum(self.nodes[parent]["degrees"])
        if order == 0:
            order = _compare(node, parent)
        if order > 0:
            self.lattice.graph.add_edge(parent, node)
        elif order < 0:
            self.lattice.graph.add_edge(node, parent)

    def _insert_monomial(self, term: Term) -> _RankedMonomial:
        """Convert a new term to SymPy, insert it among the sorted monomials, and update their ranks."""
        factors = sorted(itertools.starmap(self.alphabet.notation.build_lattice_power, term), key=_SYMPY_ORDER)
        new = _RankedMonomial(sympy.Mul._from_args(factors, is_commutative=True))
        index = bisect.bisect(
            self._sorted_monomials, _SYMPY_ORDER(new.monomial), key=lambda entry: _SYMPY_ORDER(entry.monomial)
        )
        self._sorted_monomials.insert(index, new)
        for rank, entry in enumerate(self._sorted_monomials[index:], index):
            entry.rank = rank
        return new


@functools.lru_cache(maxsize=1024)
def _build_node(monomials: tuple[_RankedMonomial, ...]) -> sympy.Expr:
    """Add up sorted monomials. The cache returns the same object for a repeated node, which the graph finds quickly."""
    return sympy.Add._from_args([entry.monomial for entry in monomials], is_commutative=True)


def _compare(left: sympy.Expr, right: sympy.Expr) -> int:
    """Order two expressions as `sympy.Basic.compare` does, but skip the parts that two sums or products share."""
    if type(left) is not type(right) or not (left.is_Add or left.is_Mul):
        return _compare_in_sympy(left, right)
    if len(left.args) != len(right.args):
        return len(left.args) - len(right.args)
    for left_part, right_part in zip(left.args, right.args, strict=True):
        if left_part is not right_part:
            order = _compare(left_part, right_part)
            if order:
                return order
    return 0


_compare_in_sympy: Callable[[sympy.Expr, sympy.Expr], int] = functools.lru_cache(4096)(sympy.Basic.compare)
_SYMPY_ORDER = functools.cmp_to_key(_compare)


def _build_complete_lattice(alphabet: Alphabet, max_length: int) -> Lattice:
    """Visit every structure up to a length, breadth first from the empty structure."""
    builder = LatticeBuilder(alphabet)
    refiner = Refiner(PAPER_OPERATOR, alphabet, Constraints(max_length=max_length))
    root, _ = builder.add((), None)
    layer: list[tuple[Structure, sympy.Expr]] = [((), root)]
    while layer:
        next_layer = []
        for parent, parent_node in layer:
            for child in refiner.generate_children(parent):
                child_node, is_new = builder.add(child, parent_node)
                if is_new:
                    next_layer.append((child, child_node))
        layer = next_layer
    return builder.lattice


def _count_structures(alphabet: Alphabet, max_length: int) -> int:
    """Count the structures whose degrees add up to at most ``max_length``.

    Each term is in a structure or not. So with n(d) terms of degree d, the generating function of the structures by
    their length is ∏ (1 + t**d)**n(d). The loop multiplies in one degree at a time, by the binomial theorem.
    """
    counts = [1] + [0] * max_length
    for degree in range(1, max_length + 1):
        term_count = alphabet.count_terms(degree)
        new_counts = [0] * (max_length + 1)
        for length in range(max_length + 1):
            for chosen in range(length // degree + 1):
                new_counts[length] += math.comb(term_count, chosen) * counts[length - chosen * degree]
        counts = new_counts
    return sum(counts)
