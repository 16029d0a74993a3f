"""Refinement operators: the structures that are one step away from a parent.

All of a parent's refinements stand in one table, so that they can be screened by a few matrix products.
A row says which term goes out (the last row: none), and a column says which comes in (the last: none).
The terms that can come in are *stems* times the alphabet's *factors*. A *move* marks cells of the table,
and an operator is a list of moves.
"""

import bisect
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.constraints import Constraints
from symciper.algebra.settings import ALGEBRA_SETTINGS
from symciper.algebra.terms import (
    COMPOUND,
    ONE,
    Atom,
    Structure,
    Term,
    common_multiple,
    divides,
    has_compounds,
    is_fitted,
    lower_neighbours,
    multiply,
    power,
)
from symciper.arrays import Array

MAX_LISTED = 5_000


@dataclass(frozen=True)
class MoveTable:
    """The refinements of one parent.

    Attributes
    ----------
    products
        For each column but the last, the place of its term among all stems times all factors, in rising order.
        Illegal terms have no column, and a term of the pool has only one.
    costs
        For each column, the cost of the term that comes in; 0 for none.
    marked
        Whether each cell is a refinement.
    """

    parent: Structure
    stems: tuple[Term, ...]
    factors: tuple[Term, ...]
    products: Array
    costs: Array
    marked: Array

    def columns(self, stem: Term) -> slice:
        start = self.stems.index(stem) * len(self.factors)
        return slice(*self.products.searchsorted([start, start + len(self.factors)]))

    def incoming(self, column: int) -> Term:
        if column == len(self.products):
            return ONE
        stem, factor = divmod(self.products.item(column), len(self.factors))
        return _product(self.stems[stem], self.factors[factor])

    def child(self, row: int, column: int) -> Structure | None:
        """Return the structure in a cell, or None if the term that comes in is there already."""
        return self.with_term(row, self.incoming(column))

    def with_term(self, row: int, term: Term) -> Structure | None:
        kept, place = self.parent[:row] + self.parent[row + 1 :], bisect.bisect_left(self.parent, term)
        if term == ONE or self.parent[place : place + 1] == (term,):
            return None if term else kept
        place -= place > row
        return (*kept[:place], term, *kept[place:])


_product = functools.lru_cache(maxsize=4096)(multiply)  # the same few terms are offered to every parent


def add_variable(grid: MoveTable, constraints: Constraints) -> None:
    """Add a term of the first degree."""
    for stem in (ONE, *constraints.blocked_above(ONE), *constraints.leads):
        grid.marked[-1, grid.columns(stem)] = True


def multiply_term(grid: MoveTable, constraints: Constraints) -> None:
    """Multiply a term by a variable. A term that has to stay is joined by its multiple."""
    for row, term in enumerate(grid.parent):
        stays = constraints.hierarchy or term in constraints.require
        for stem in (term, *constraints.blocked_above(term)):
            grid.marked[-1 if stays else row, grid.columns(stem)] = True


def add_any(grid: MoveTable, constraints: Constraints) -> None:
    """Add a neighbour of a term, or a monomial from the pool."""
    grid.marked[-1, :-1] = True


def replace_or_remove(grid: MoveTable, constraints: Constraints) -> None:
    """Take a term out, and put any other in its place, or none."""
    grid.marked[:-1] = True
    if constraints.require or constraints.hierarchy:
        grid.marked[:-1][[constraints.pins(term, grid.parent) for term in grid.parent]] = False


@dataclass(frozen=True)
class Operator:
    """A refinement operator.

    Attributes
    ----------
    moves
        Each marks some cells of a grid.
    is_extended
        Whether the stems include the terms' lower neighbours and the pool. There are then too many
        refinements to record, and only the promising ones become nodes.
    """

    moves: tuple[Callable[[MoveTable, Constraints], None], ...]
    is_extended: bool


PAPER = Operator((add_variable, multiply_term), is_extended=False)
EXTENDED = Operator((add_any, replace_or_remove), is_extended=True)
OPERATORS = {"paper": PAPER, "extended": EXTENDED}


class Refiner:
    """An operator at work in one alphabet, under some constraints."""

    def __init__(self, operator: Operator, alphabet: Alphabet, constraints: Constraints) -> None:
        self.operator, self.alphabet, self.constraints = operator, alphabet, constraints
        self._costs = functools.cache(lambda stem: self._within([stem], alphabet.costs_after(stem)))
        self._around = functools.cache(self._stems_around)
        self.cost = functools.cache(alphabet.cost)
        self._is_sound = functools.lru_cache(maxsize=4096)(functools.partial(constraints.allows, cost=self.cost))

    @functools.cached_property
    def pool(self) -> tuple[Term, ...]:
        """The stems that every parent has."""
        limits = self.constraints
        return tuple(dict.fromkeys((ONE, *limits.forbid, *limits.leads, *self._monomials)))

    @property
    def pool_degree(self) -> int:
        """The degree up to which every monomial is screened."""
        return 1 + max(map(self.cost, self._monomials), default=0)

    def build_move_table(self, parent: Structure, far: bool = False) -> MoveTable:
        """Lay out a parent's refinements.

        With ``far``, the common multiples of its terms can come in too: several divisors of a term often
        stand in for it.
        """
        around = list(itertools.chain.from_iterable(map(self._around, parent)))
        if far and self.operator.is_extended and len(parent) <= ALGEBRA_SETTINGS.merging_size:
            multiples = filter(self.alphabet.allows, map(common_multiple, itertools.combinations(parent, 2)))
            around += (next(lower_neighbours(multiple)) for multiple in multiples)
        inner = parent if self.operator.is_extended and has_compounds(parent) else ()
        for atom in (atom for term in inner for atom, _ in term if is_fitted(atom)):
            around += self._sharing(atom, parent)
        pooled, pool_costs = self._pooled
        others = [stem for stem in dict.fromkeys(around) if stem not in pooled]
        costs = np.concatenate([pool_costs, *map(self._costs, others)])
        (products,) = (costs > 0).nonzero()
        costs = np.append(costs[products], 0)
        marked = np.zeros((len(parent) + 1, len(costs)), bool)
        grid = MoveTable(parent, (*self.pool, *others), self.alphabet.factors, products, costs, marked)
        for move in self.operator.moves:
            move(grid, self.constraints)
        grid.marked[-1] &= len(parent) < self.constraints.max_size
        if self.constraints.max_length < np.inf:
            degrees = np.array([*map(self.cost, parent), 0])
            grid.marked[:] &= (degrees.sum() - degrees)[:, None] + costs <= self.constraints.max_length
        return grid

    def complete(self, structure: Structure | None) -> Structure | None:
        """Return a structure with the terms that it must have, or None if it breaks a constraint."""
        if structure is None:
            return None
        structure = self.constraints.completed(structure)
        sound = all(map(self._is_sound, structure)) and not self.constraints.against_whole(structure, self.cost)
        return structure if sound and self.alphabet.allows_structure(structure) else None

    def children(self, parent: Structure) -> Iterator[Structure]:
        grid = self.build_move_table(parent)
        found = (self.complete(grid.child(row, column)) for row, column in np.argwhere(grid.marked).tolist())
        return (child for child in found if child is not None)

    def count(self, degree: int) -> int:
        """Count the terms up to a degree that the constraints allow, or all of them if they are too many to list."""
        limits = self.constraints
        degree = int(min(degree, limits.max_degree, limits.max_length))
        total = sum(map(self.alphabet.count, range(1, degree + 1)))
        if limits.sub_of is None and not (limits.dimensions and total <= MAX_LISTED):
            return total - sum(self.alphabet.allows(term) and self.cost(term) <= degree for term in limits.forbid)
        found: dict[Term, None] = {}
        layer = [ONE]
        while layer and len(found) <= MAX_LISTED:
            new = (term for term in self.alphabet.multiples(layer) if term not in found and self.cost(term) <= degree)
            layer = [term for term in new if limits.sub_of is None or any(divides(term, top) for top in limits.sub_of)]
            found.update(dict.fromkeys(layer))
        return total if len(found) > MAX_LISTED else sum(not limits.against_term(term) for term in found)

    def _stems_around(self, term: Term) -> tuple[Term, ...]:
        if not self.operator.is_extended:
            return (term,)
        without = (term[:i] + term[i + 1 :] for i, (atom, _) in enumerate(term) if atom.column == COMPOUND)
        stems = (term, *(s for s in (*lower_neighbours(term), *without) if s == ONE or self.alphabet.allows(s)))
        return tuple(stem for stem in stems if stem not in self._pooled[0])

    def _sharing(self, atom: Atom, parent: Structure) -> list[Term]:
        """Return the stems that bring a fitted atom, which no factor can, into other terms."""
        products = [multiply(term, power(atom)) for term in (ONE, *parent)]
        stems = (stem for term in products for stem in (term, next(lower_neighbours(term), ONE)))
        return [stem for stem in stems if self.alphabet.allows(stem)]

    def _within(self, stems: Sequence[Term], costs: Array) -> Array:
        """Zero the costs of the stems' multiples that the constraints rule out."""
        costs[costs > self.constraints.max_degree] = 0
        if self.constraints.name_terms or self.constraints.dimensions:
            terms = (multiply(stem, factor) for stem in stems for factor in self.alphabet.factors)
            costs[[bool(self.constraints.against_term(term)) for term in terms]] = 0
        return costs

    @functools.cached_property
    def _pooled(self) -> tuple[frozenset[Term], Array]:
        known = self._monomials
        costs = np.concatenate(
            [known[stem] if stem in known else self.alphabet.costs_after(stem) for stem in self.pool]
        )
        return frozenset(self.pool), self._within(self.pool, costs)

    @functools.cached_property
    def _monomials(self) -> dict[Term, Array]:
        return _monomials(_Letters(self.alphabet), int(min(self.constraints.max_degree, 6)) * self.operator.is_extended)


class _Letters:
    """An alphabet as a key: the tables of a cross-validation, say, have the same but for their names."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self.key = type(alphabet), *alphabet.letters.items(), *alphabet.families.items(), *alphabet.cuts

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Letters) and self.key == other.key


@functools.lru_cache(maxsize=32)
def _monomials(letters: _Letters, below: int) -> dict[Term, Array]:
    """Return every monomial up to the highest degree that keeps the table small, with `Alphabet.costs_after`.

    A product that an earlier monomial also gives has its cost set to 0, so that it is screened only once.
    """
    alphabet, pool = letters.alphabet, list[Term]()
    costs = functools.cache(alphabet.costs_after)
    for degree in range(1, below):
        if (len(pool) + alphabet.count(degree)) * len(alphabet.factors) > ALGEBRA_SETTINGS.pool_cells:
            break
        cells = ((stem, *pair) for stem in (ONE, *pool) for pair in zip(alphabet.factors, costs(stem), strict=True))
        pool = sorted({multiply(stem, factor) for stem, factor, cost in cells if 0 < cost <= degree})
    seen: set[Term] = set()
    for stem in pool:
        for place in costs(stem).nonzero()[0].tolist():
            product = multiply(stem, alphabet.factors[place])
            if product in seen:
                costs(stem)[place] = 0
            seen.add(product)
    return {stem: costs(stem) for stem in pool}
