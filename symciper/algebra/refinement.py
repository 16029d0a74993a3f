"""Refinement operators, which list the structures that are one step away from a parent.

All the refinements of a parent stand in one *move table*, so that a few matrix products can screen them. A row says
which term is removed, and a column says which term is added. The last row and the last column stand for "none". For
the parent ``x + z``, a part of the table is:

                     add x*z         add nothing
    remove x         z + x*z         z
    remove z         x + x*z         x
    remove nothing   x + z + x*z     (the parent)

Each term that can be added is a *stem* times one of the alphabet's *factors*. The stems are the parent's terms, their
neighbours, and a *pool* that all parents share. A *move* marks cells of the table, and an operator is a list of moves.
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
    divides,
    find_common_multiple,
    generate_lower_neighbours,
    has_compounds,
    is_fitted,
    multiply,
    power,
)
from symciper.arrays import Array

_multiply_cached = functools.lru_cache(maxsize=4096)(multiply)  # the same few terms are offered to every parent


@dataclass(frozen=True)
class MoveTable:
    """The refinements of one parent.

    Attributes
    ----------
    parent
        The structure that is refined. Row i removes its term i.
    stems, factors
        Each term that can be added is one stem times one factor.
    product_indices
        For each column but the last, ``stem_index * len(factors) + factor_index``, in rising order. An illegal term has
        no column, and a term from the pool's monomials has only one.
    costs
        For each column, the cost of the term that is added, or 0 for none.
    marked
        For each cell, whether it is a refinement.
    """

    parent: Structure
    stems: tuple[Term, ...]
    factors: tuple[Term, ...]
    product_indices: Array
    costs: Array
    marked: Array

    def get_columns(self, stem: Term) -> slice:
        """Return the columns that add a multiple of a stem."""
        start = self.stems.index(stem) * len(self.factors)
        return slice(*self.product_indices.searchsorted([start, start + len(self.factors)]))

    def get_added_term(self, column: int) -> Term:
        """Return the term that a column adds, or `ONE` for the last column."""
        if column == len(self.product_indices):
            return ONE
        stem_index, factor_index = divmod(self.product_indices.item(column), len(self.factors))
        return _multiply_cached(self.stems[stem_index], self.factors[factor_index])

    def build_child(self, row: int, column: int) -> Structure | None:
        """Return the structure in a cell, or None if the parent already has the term that the cell adds."""
        return self.replace_term(row, self.get_added_term(column))

    def replace_term(self, row: int, term: Term) -> Structure | None:
        """Return the parent with a row's term replaced by another, or None if the parent already has the other."""
        kept = self.parent[:row] + self.parent[row + 1 :]
        if term == ONE:
            return kept
        index = bisect.bisect_left(self.parent, term)
        if index < len(self.parent) and self.parent[index] == term:
            return None
        if index > row:  # the removed term stood before the new one
            index -= 1
        return (*kept[:index], term, *kept[index:])


def add_variable(table: MoveTable, constraints: Constraints) -> None:
    """Mark the moves that add a term of the first degree, or that step over terms which the constraints rule out."""
    for stem in (ONE, *constraints.list_forbidden_multiples(ONE), *constraints.extra_stems):
        table.marked[-1, table.get_columns(stem)] = True


def multiply_term(table: MoveTable, constraints: Constraints) -> None:
    """Mark the moves that multiply a term by a variable. If the term has to stay, its multiple is added beside it."""
    for row, term in enumerate(table.parent):
        must_stay = constraints.hierarchy or term in constraints.require
        marked_row = -1 if must_stay else row
        for stem in (term, *constraints.list_forbidden_multiples(term)):
            table.marked[marked_row, table.get_columns(stem)] = True


def add_any_term(table: MoveTable, constraints: Constraints) -> None:
    """Mark the moves that add any term of the table: a neighbour of a term, or a monomial from the pool."""
    table.marked[-1, :-1] = True


def replace_or_remove_term(table: MoveTable, constraints: Constraints) -> None:
    """Mark the moves that remove a term, and add any other term or none."""
    table.marked[:-1] = True
    if constraints.require or constraints.hierarchy:
        for row, term in enumerate(table.parent):
            if constraints.is_pinned(term, table.parent):
                table.marked[row] = False


@dataclass(frozen=True)
class Operator:
    """A refinement operator.

    Attributes
    ----------
    moves
        Functions that each mark some cells of a move table.
    is_extended
        Whether the stems include the terms' lower neighbours and all monomials of a low degree. There are then too
        many refinements to record, and only the promising ones become nodes.
    """

    moves: tuple[Callable[[MoveTable, Constraints], None], ...]
    is_extended: bool


PAPER_OPERATOR = Operator((add_variable, multiply_term), is_extended=False)  # as in the CIPER paper
EXTENDED_OPERATOR = Operator((add_any_term, replace_or_remove_term), is_extended=True)
OPERATORS = {"paper": PAPER_OPERATOR, "extended": EXTENDED_OPERATOR}


class Refiner:
    """Applies an operator in one alphabet under some constraints, and caches the work that parents share."""

    def __init__(self, operator: Operator, alphabet: Alphabet, constraints: Constraints) -> None:
        self.operator = operator
        self.alphabet = alphabet
        self.constraints = constraints
        self.compute_cost = functools.cache(alphabet.compute_cost)
        self._get_product_costs = functools.cache(self._compute_product_costs)
        self._get_nearby_stems = functools.cache(self._list_nearby_stems)
        self._is_allowed = functools.lru_cache(maxsize=4096)(
            functools.partial(constraints.allows, cost=self.compute_cost)
        )

    @functools.cached_property
    def pool(self) -> tuple[Term, ...]:
        """The stems that every parent has."""
        stems = (ONE, *self.constraints.forbid, *self.constraints.extra_stems, *self._pool_monomials)
        return tuple(dict.fromkeys(stems))

    @property
    def pool_degree(self) -> int:
        """The degree up to which every monomial is screened."""
        return 1 + max(map(self.compute_cost, self._pool_monomials), default=0)

    def build_move_table(self, parent: Structure, with_common_multiples: bool = False) -> MoveTable:
        """Build the table of a parent's refinements.

        With ``with_common_multiples``, the common multiples of pairs of the parent's terms can be added too, because
        several divisors of a true term often stand in for it.
        """
        parent_stems = self._list_parent_stems(parent, with_common_multiples)
        product_costs = np.concatenate([self._pool_costs, *map(self._get_product_costs, parent_stems)])
        (legal_indices,) = (product_costs > 0).nonzero()
        costs = np.append(product_costs[legal_indices], 0)
        table = MoveTable(
            parent=parent,
            stems=(*self.pool, *parent_stems),
            factors=self.alphabet.factors,
            product_indices=legal_indices,
            costs=costs,
            marked=np.zeros((len(parent) + 1, len(costs)), bool),
        )
        for move in self.operator.moves:
            move(table, self.constraints)

        if len(parent) >= self.constraints.max_size:
            table.marked[-1] = False
        if self.constraints.max_length < np.inf:
            removed_costs = np.array([*map(self.compute_cost, parent), 0])
            kept_lengths = removed_costs.sum() - removed_costs
            table.marked[:] &= kept_lengths[:, None] + costs <= self.constraints.max_length
        return table

    def complete(self, structure: Structure | None) -> Structure | None:
        """Return a structure with the terms that it must have, or None if the result violates a constraint."""
        if structure is None:
            return None
        structure = self.constraints.add_implied_terms(structure)
        if not all(map(self._is_allowed, structure)):
            return None
        if self.constraints.find_structure_violation(structure, self.compute_cost):
            return None
        return structure if self.alphabet.allows_structure(structure) else None

    def generate_children(self, parent: Structure) -> Iterator[Structure]:
        """Return a lazy iterator over all the legal refinements of a parent."""
        table = self.build_move_table(parent)
        children = (self.complete(table.build_child(row, column)) for row, column in np.argwhere(table.marked).tolist())
        return (child for child in children if child is not None)

    def count_terms(self, degree: int) -> int:
        """Count the terms up to a degree that the constraints allow, or all terms if they are too many to list."""
        constraints = self.constraints
        degree = int(min(degree, constraints.max_degree, constraints.max_length))
        total = sum(map(self.alphabet.count_terms, range(1, degree + 1)))
        can_check_units = constraints.has_valid_units is not None and total <= ALGEBRA_SETTINGS.max_listed_terms
        if constraints.sub_of is None and not can_check_units:
            return total - sum(
                self.alphabet.allows(term) and self.compute_cost(term) <= degree for term in constraints.forbid
            )
        terms = self._list_terms(degree)
        if terms is None:
            return total
        return sum(not constraints.find_term_violation(term) for term in terms)

    def _list_terms(self, max_degree: int) -> list[Term] | None:
        """List the terms up to a degree that ``sub_of`` allows, breadth first, or return None if there are too many."""
        sub_of = self.constraints.sub_of
        terms: dict[Term, None] = {}
        layer = [ONE]
        while layer:
            multiples = self.alphabet.list_multiples(layer)
            layer = [term for term in multiples if term not in terms and self.compute_cost(term) <= max_degree]
            if sub_of is not None:
                layer = [term for term in layer if any(divides(term, upper) for upper in sub_of)]
            terms.update(dict.fromkeys(layer))
            if len(terms) > ALGEBRA_SETTINGS.max_listed_terms:
                return None
        return list(terms)

    def _list_parent_stems(self, parent: Structure, with_common_multiples: bool) -> list[Term]:
        """Return the distinct stems that a parent has beyond the pool."""
        stems = list(itertools.chain.from_iterable(map(self._get_nearby_stems, parent)))
        if self.operator.is_extended:
            if with_common_multiples and len(parent) <= ALGEBRA_SETTINGS.max_terms_to_merge:
                stems += self._list_common_multiple_stems(parent)
            if has_compounds(parent):
                for term in parent:
                    for atom, _ in term:
                        if is_fitted(atom):
                            stems += self._list_sharing_stems(atom, parent)
        pool = self._pool_set
        return [stem for stem in dict.fromkeys(stems) if stem not in pool]

    def _list_nearby_stems(self, term: Term) -> tuple[Term, ...]:
        """Return a term and, for an extended operator, the term with an exponent lowered or a compound removed."""
        if not self.operator.is_extended:
            return (term,)
        neighbours = list(generate_lower_neighbours(term))
        for index, (atom, _) in enumerate(term):
            if atom.column == COMPOUND:
                neighbours.append(term[:index] + term[index + 1 :])
        legal_neighbours = [stem for stem in neighbours if stem == ONE or self.alphabet.allows(stem)]
        return tuple(stem for stem in (term, *legal_neighbours) if stem not in self._pool_set)

    def _list_common_multiple_stems(self, parent: Structure) -> list[Term]:
        """Return, for each pair of terms, a stem that is one factor short of their least common multiple."""
        stems = []
        for pair in itertools.combinations(parent, 2):
            multiple = find_common_multiple(pair)
            if self.alphabet.allows(multiple):
                stems.append(next(generate_lower_neighbours(multiple)))
        return stems

    def _list_sharing_stems(self, atom: Atom, parent: Structure) -> list[Term]:
        """Return the stems that bring a fitted atom into other terms. No factor can, since factors are letters."""
        stems = []
        for term in (ONE, *parent):
            product = multiply(term, power(atom))
            stems.append(product)
            stems.append(next(generate_lower_neighbours(product), ONE))
        return [stem for stem in stems if self.alphabet.allows(stem)]

    def _compute_product_costs(self, stem: Term) -> Array:
        """Return the cost of a stem times each factor, or 0 where the alphabet or the constraints rule that out."""
        return self._zero_ruled_out([stem], self.alphabet.compute_product_costs(stem))

    def _zero_ruled_out(self, stems: Sequence[Term], costs: Array) -> Array:
        """Set to 0, in place, the costs of those products of stems and factors that the constraints rule out."""
        costs[costs > self.constraints.max_degree] = 0
        if self.constraints.mentions_terms or self.constraints.has_valid_units:
            products = (multiply(stem, factor) for stem in stems for factor in self.alphabet.factors)
            is_ruled_out = [self.constraints.find_term_violation(term) is not None for term in products]
            costs[is_ruled_out] = 0
        return costs

    @functools.cached_property
    def _pool_set(self) -> frozenset[Term]:
        return frozenset(self.pool)

    @functools.cached_property
    def _pool_costs(self) -> Array:
        """The cost of each stem of the pool times each factor, or 0 for a product that gets no column."""
        monomials = self._pool_monomials
        costs = [
            monomials[stem] if stem in monomials else self.alphabet.compute_product_costs(stem) for stem in self.pool
        ]
        return self._zero_ruled_out(self.pool, np.concatenate(costs))

    @functools.cached_property
    def _pool_monomials(self) -> dict[Term, Array]:
        """The monomials in the pool, each with the costs of its products. Only an extended operator has any."""
        max_degree = 0
        if self.operator.is_extended:
            max_degree = int(min(self.constraints.max_degree, ALGEBRA_SETTINGS.max_pool_degree))
        return _build_pool_monomials(_AlphabetKey(self.alphabet), max_degree)


class _AlphabetKey:
    """An alphabet as a cache key that ignores names, so that the folds of a cross-validation, say, share one pool."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self.key = (type(alphabet), *alphabet.letters.items(), *alphabet.families.items(), *alphabet.breakpoints)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _AlphabetKey) and self.key == other.key


@functools.lru_cache(maxsize=32)
def _build_pool_monomials(key: _AlphabetKey, max_product_degree: int) -> dict[Term, Array]:
    """Return every monomial up to the highest degree that keeps move tables small, with the costs of its products.

    A product that an earlier monomial also gives has its cost set to 0, so that it is screened only once.
    """
    alphabet = key.alphabet
    get_costs = functools.cache(alphabet.compute_product_costs)
    monomials: list[Term] = []
    for degree in range(1, max_product_degree):
        column_count = (len(monomials) + alphabet.count_terms(degree)) * len(alphabet.factors)
        if column_count > ALGEBRA_SETTINGS.max_pool_columns:
            break
        products = set()
        for stem in (ONE, *monomials):
            for factor, cost in zip(alphabet.factors, get_costs(stem), strict=True):
                if 0 < cost <= degree:
                    products.add(multiply(stem, factor))
        monomials = sorted(products)

    costs_by_stem = {stem: get_costs(stem) for stem in monomials}
    seen: set[Term] = set()
    for stem, costs in costs_by_stem.items():
        for index in np.flatnonzero(costs).tolist():
            product = multiply(stem, alphabet.factors[index])
            if product in seen:
                costs[index] = 0
            seen.add(product)
    return costs_by_stem
