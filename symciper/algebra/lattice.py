"""The refinement lattice: a search's only record of the structures that it has seen."""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import networkx as nx
import sympy

from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.constraints import Constraints
from symciper.algebra.notation import Column, Notation
from symciper.algebra.refinement import PAPER, Refiner
from symciper.algebra.terms import Atom, Structure, Term, blank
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
        self._nodes: dict[tuple[int, ...], sympy.Expr] = {}
        self._numbers: dict[Term, int] = {}  # terms are numbered as they are met, which makes keys cheap
        self._monomials: list[tuple[sympy.Expr, int]] = []
        self._symbols: dict[Atom, sympy.Symbol] = {}
        self._order: dict[tuple[int, int], int] = {}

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
        lattice, refiner = cls(alphabet), Refiner(PAPER, alphabet, Constraints(max_length=max_length))
        layer: list[Structure] = [()]
        lattice._admit((), None)
        while layer:
            layer = [new for old in layer for new in refiner.children(old) if lattice._admit(new, old)]
        return lattice

    def group_size(self, degrees: Iterable[int]) -> int:
        """Count the structures whose terms have these degrees, whether or not a search has met them."""
        return math.prod(math.comb(self._alphabet.count(d), k) if d > 0 else 0 for d, k in Counter(degrees).items())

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

    def _admit(self, structure: Structure, parent: Structure | None) -> bool:
        """Add a structure and its edge, and return whether it is new. Nothing else changes the graph's shape."""
        key, source = self._key(structure), None if parent is None else self._node(parent)
        new = key not in self._nodes
        if new:
            self._nodes[key] = self._sum(key)
            degrees = tuple(sorted((self._monomials[number][1] for number in key), reverse=True))
            self.graph.add_node(self._nodes[key], degrees=degrees, parent=source)
        if source is not None and source is not self._nodes[key]:
            self._join(source, self._nodes[key])
        return new

    def _join(self, one: sympy.Expr, other: sympy.Expr) -> None:
        longer = sum(self.graph.nodes[other]["degrees"]) - sum(self.graph.nodes[one]["degrees"])
        if not self.graph.has_edge(one, other) and not self.graph.has_edge(other, one):
            self.graph.add_edge(*((one, other) if (longer or other.compare(one)) > 0 else (other, one)))

    def _node(self, structure: Structure) -> sympy.Expr:
        return self._nodes[self._key(structure)]

    def _about(self, structure: Structure) -> dict[str, Any]:
        """Return the attributes of a structure's node, to read or to add to."""
        attributes: dict[str, Any] = self.graph.nodes[self._node(structure)]
        return attributes

    def _degrees(self, structure: Structure) -> list[int]:
        return [self._monomials[self._number(term)][1] for term in structure]

    def _key(self, structure: Structure) -> tuple[int, ...]:
        return tuple(sorted(map(self._number, structure)))

    def _number(self, term: Term) -> int:
        number = self._numbers.get(term)
        if number is None:
            if (plain := blank(term)) != term:
                return self._number(plain)
            number = self._numbers[term] = len(self._monomials)
            factors = (self._symbol(atom) ** sympy.Rational(exponent) for atom, exponent in term)
            self._monomials.append((sympy.Mul(*factors), self._alphabet.cost(term)))
        return number

    def _symbol(self, atom: Atom) -> sympy.Symbol:
        if atom not in self._symbols:
            self._symbols[atom] = self._alphabet.notation.symbol(atom)
        return self._symbols[atom]

    def _sum(self, numbers: Iterable[int]) -> sympy.Expr:
        """Add monomials in SymPy's own order. Remembering that order makes this five times faster."""
        ordered = sorted(numbers, key=functools.cmp_to_key(self._compare))
        return sympy.Add(*(self._monomials[number][0] for number in ordered), evaluate=False)

    def _compare(self, left: int, right: int) -> int:
        if (left, right) not in self._order:
            self._order[left, right] = self._monomials[left][0].compare(self._monomials[right][0])
        return self._order[left, right]


def _structures_up_to(alphabet: Alphabet, length: int) -> int:
    counts: Sequence[int] = [1] + [0] * length
    for degree in range(1, length + 1):
        counts = [
            sum(math.comb(alphabet.count(degree), k) * counts[total - k * degree] for k in range(total // degree + 1))
            for total in range(length + 1)
        ]
    return sum(counts)
