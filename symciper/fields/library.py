"""The candidate terms of a partial differential equation, each written in the form in which it is best integrated.

A term is a monomial in *variables*, which are the fields and their derivatives. A candidate is the derivative of such a
monomial, its *integrand*. That outer derivative is moved onto the test functions, so ``u*u_x``, which is half the
derivative of ``u^2``, needs no derivative of the data. A candidate may expand to several terms with one coefficient, as
the second derivative of ``u^2`` does.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from symciper.algebra.notation import Column, Notation
from symciper.algebra.terms import COMPOUND, Atom, Term, build_term, list_columns, multiply, power
from symciper.errors import InputError
from symciper.fields.settings import FIELD_SETTINGS

Orders = tuple[int, ...]  # how often something is differentiated along each axis, with the time first


class Variable(NamedTuple):
    """A field, or one of its derivatives."""

    field: str
    orders: Orders


class Candidate(NamedTuple):
    """One column of the regression.

    Attributes
    ----------
    integrand, outer
        A term, and the derivative that is taken of it.
    expansion
        The terms that this derivative has by the product rule, each with its factor.
    """

    integrand: Term
    outer: Orders
    expansion: dict[Term, float]


class Variables:
    """The fields and all their derivatives that an equation may use. An `Atom`'s column is an index among them.

    Attributes
    ----------
    items, names
        Each variable, and its name, such as "u_xx". The fields themselves come first.
    """

    def __init__(self, fields: Sequence[str], axes: Sequence[str]) -> None:
        self.fields = tuple(fields)
        self.axes = tuple(axes)
        all_orders = [self.build_orders()]
        all_orders.append(self.build_orders(0))
        for order in range(1, FIELD_SETTINGS.max_derivative + 1):
            for chosen in itertools.combinations_with_replacement(range(1, len(axes)), order):
                all_orders.append(self.build_orders(*chosen))
        self.items = [Variable(field, orders) for orders in all_orders for field in fields]
        self.names = [self.format_name(variable) for variable in self.items]
        self.notation = Notation(tuple(map(Column, self.names)))
        self._atoms = {variable: Atom(index) for index, variable in enumerate(self.items)}

        second_rates = [self.format_rate(field, 2) for field in fields]
        for name, count in Counter([*self.names, *second_rates]).items():
            if count > 1:
                raise InputError(f"{name!r} names both a field and a derivative of another. Rename the field.")

    def build_orders(self, *axes: int) -> Orders:
        """Return the orders of the derivative along some axes, which may be repeated."""
        return tuple(axes.count(axis) for axis in range(len(self.axes)))

    def format_name(self, variable: Variable) -> str:
        suffix = "".join(axis * order for axis, order in zip(self.axes, variable.orders, strict=True))
        return f"{variable.field}_{suffix}" if suffix else variable.field

    def format_rate(self, field: str, order: int) -> str:
        """Return the name of an equation's left side, such as "u_tt"."""
        return f"{field}_{self.axes[0] * order}"

    def get_atom(self, field: str, *axes: int) -> Atom:
        """Return the atom of a field's derivative along some axes."""
        return self._atoms[Variable(field, self.build_orders(*axes))]

    def get_rate_atom(self, field: str) -> Atom:
        return self.get_atom(field, 0)

    def build_rate(self, field: str, order: int) -> Candidate:
        """Return the left side of an equation. That of order 2 is no variable, and so has no expansion."""
        integrand = power(self.get_atom(field))
        if order == 1:
            return self.differentiate(integrand, 0)
        return Candidate(integrand, self.build_orders(0, 0), expansion={})

    def list_factors(self, term: Term) -> list[Variable]:
        """Return the variables of a monomial, each as often as its exponent says."""
        return [self.items[atom.column] for atom, exponent in term for _ in range(int(exponent))]

    def has_rate(self, term: Term) -> bool:
        """Return whether a term reads a derivative in time."""
        return any(self.items[column].orders[0] for column in list_columns([term]))

    def differentiate(self, integrand: Term, *axes: int) -> Candidate:
        """Return the candidate that is the derivative of a term along some axes."""
        expansion = {integrand: 1.0}
        for axis in axes:
            derivative: dict[Term, float] = {}
            for term, factor in expansion.items():
                for atom, exponent in term:
                    field, orders = self.items[atom.column]
                    raised = tuple(order + (index == axis) for index, order in enumerate(orders))
                    product = multiply(multiply(term, power(atom), -1), power(self._atoms[Variable(field, raised)]))
                    derivative[product] = derivative.get(product, 0) + factor * exponent
            expansion = derivative
        return Candidate(integrand, self.build_orders(*axes), expansion)


def is_monomial(term: Term) -> bool:
    """Return whether a term has only positive whole powers of variables. A required one need not."""
    return all(
        atom.column != COMPOUND and not atom.shape and exponent > 0 and exponent % 1 == 0 for atom, exponent in term
    )


def build_library(variables: Variables, required: Iterable[Term]) -> list[Candidate]:
    """Return the usual candidates and the required terms. Of two ways to integrate a term, the first is kept."""
    candidates = [
        *_generate_conservative_terms(variables),
        *(variables.differentiate(term) for term in _generate_products(variables)),
        *(variables.differentiate(term) for term in required),
    ]
    library: dict[frozenset[Term], Candidate] = {}
    for candidate in candidates:
        library.setdefault(frozenset(candidate.expansion), candidate)
    return list(library.values())


def _generate_conservative_terms(variables: Variables) -> Iterator[Candidate]:
    """Yield the monomials in the fields and their derivatives, which need no derivative of the data."""
    settings = FIELD_SETTINGS
    for field, orders in variables.items:
        axes = [axis for axis, order in enumerate(orders) for _ in range(order)]
        yield variables.differentiate(power(variables.get_atom(field)), *axes)

    max_degree = settings.max_single_degree if len(variables.fields) == 1 else settings.max_degree
    for monomial in _list_monomials(variables, range(max_degree + 1)):
        yield variables.differentiate(monomial)
    for monomial in _list_monomials(variables, range(2, settings.max_degree + 1)):
        for axis in range(1, len(variables.axes)):
            for order in range(1, settings.max_product_derivative + 1):
                yield variables.differentiate(monomial, *[axis] * order)


def _generate_products(variables: Variables) -> Iterator[Term]:
    """Yield the products of a derivative with fields, such as ``v*u_x``, and those of two slopes."""
    settings = FIELD_SETTINGS
    has_cubic_products = len(variables.fields) <= settings.max_fields_for_cubic_products
    multipliers = _list_monomials(variables, (1, 2) if has_cubic_products else (1,))
    slopes = []
    for field, axis in itertools.product(variables.fields, range(1, len(variables.axes))):
        slopes.append(power(variables.get_atom(field, axis)))
        for order in range(1, settings.max_product_derivative + 1):
            for multiplier in multipliers:
                yield multiply(multiplier, power(variables.get_atom(field, *[axis] * order)))
    for first, second in itertools.combinations_with_replacement(slopes, 2):
        yield multiply(first, second)
    if has_cubic_products:
        for slope, field in itertools.product(slopes, variables.fields):
            yield multiply(power(variables.get_atom(field)), slope, 2)


def _list_monomials(variables: Variables, degrees: Iterable[int]) -> list[Term]:
    """Return the monomials of some degrees in the fields."""
    atoms = [variables.get_atom(field) for field in variables.fields]
    return [
        build_term(dict(Counter(factors)))
        for degree in degrees
        for factors in itertools.combinations_with_replacement(atoms, degree)
    ]


def compute_naming_bits(variables: Variables, library: Sequence[Candidate]) -> list[float]:
    """Return the bits that name each candidate: its cost in unary, and then which of that cost it is."""
    costs = [_compute_cost(variables, candidate) for candidate in library]
    counts = Counter(costs)
    return [cost + math.log2(counts[cost]) for cost in costs]


def _compute_cost(variables: Variables, candidate: Candidate) -> int:
    """Return the number of factors and of derivatives. A mixed derivative is rare, and costs one more."""
    if not is_monomial(candidate.integrand):
        return 0  # it is required, so every equation has it
    factors = variables.list_factors(candidate.integrand)
    derivative_count = sum(candidate.outer) + sum(sum(factor.orders) for factor in factors)
    is_mixed = max(candidate.outer) < sum(candidate.outer)
    return max(len(factors), 1) + derivative_count + int(is_mixed)
