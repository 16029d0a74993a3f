"""Atoms, terms and structures as plain tuples, and the arithmetic on them.

A term is a product of powers of atoms, and a structure is a set of terms. Both are sorted tuples, so
equal ones compare equal, hash alike and always list their parts in the same order.
"""

import functools
import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from symciper.algebra.shapes.shape import Shape, register, shape_of

COMPOUND = sys.maxsize  # in place of a column's index, and sorts after them all

_PLAIN, _CENTRED, _LEVEL = (register(Shape(name)) for name in ("", "centred", "level"))  # the ways to read a column


class Atom(NamedTuple):
    """A factor that terms do not take apart.

    Attributes
    ----------
    column
        The input column that the atom reads, or `COMPOUND` for a function of other terms.
    shape
        A compound's function. It is empty for a column as it stands.
    operands
        The terms that a compound is a function of.
    parameters
        A column's centre or the index of its level, or a compound's fitted numbers.
    """

    column: int
    shape: Shape = _PLAIN
    operands: "tuple[Term, ...]" = ()
    parameters: tuple[float, ...] = ()

    @property
    def level(self) -> int | None:
        """The index of the category's level that it indicates, if it does."""
        return int(self.parameters[0]) if self.shape is _LEVEL else None

    @property
    def centre(self) -> float:
        return self.parameters[0] if self.shape is _CENTRED else 0.0


Term = tuple[tuple[Atom, float], ...]
Structure = tuple[Term, ...]

ONE: Term = ()
TARGET = Atom(-1)  # no term has it: it is there to have a unit


def centred(column: int, centre: float) -> Atom:
    return Atom(column, _CENTRED, (), (centre,)) if centre else Atom(column)


def indicator(column: int, level: int) -> Atom:
    return Atom(column, _LEVEL, (), (level,))


def compound(shape: str, *operands: Term, numbers: Iterable[float] = ()) -> Atom:
    return Atom(COMPOUND, shape_of(shape), operands, tuple(map(float, numbers)))


def power(atom: Atom, exponent: float = 1) -> Term:
    return ((atom, exponent),) if exponent else ONE


def term_of(exponents: dict[Atom, float]) -> Term:
    return tuple(sorted([item for item in exponents.items() if item[1]]))


def structure_of(terms: Iterable[Term]) -> Structure:
    return tuple(sorted(set(terms)))


def multiply(left: Term, right: Term, times: float = 1) -> Term:
    """Return ``left * right**times``."""
    exponents = dict(left)
    for atom, exponent in right:
        exponents[atom] = exponents.get(atom, 0) + times * exponent
    return term_of(exponents)


def divides(small: Term, large: Term) -> bool:
    """Whether ``large`` has every atom of ``small``, to at least that power in the same direction."""
    exponents = dict(large)
    return all(exponents.get(atom, 0) / exponent >= 1 for atom, exponent in small)


def common_multiple(terms: Iterable[Term]) -> Term:
    exponents: dict[Atom, float] = {}
    for atom, exponent in itertools.chain.from_iterable(terms):
        exponents[atom] = max(exponents.get(atom, 0), exponent, key=abs)
    return term_of(exponents)


def lower_neighbours(term: Term) -> Iterator[Term]:
    """Yield the term with each of its exponents in turn one step nearer to zero."""
    for atom, exponent in term:
        yield multiply(term, power(atom, max(-1, min(1, exponent))), -1)


def divisors(term: Term) -> set[Term]:
    """Return the term and everything below it, except the constant."""
    found: set[Term] = set()
    layer = {term}
    while layer := layer - {ONE}:
        found |= layer
        layer = {lower for upper in layer for lower in lower_neighbours(upper)}
    return found


def atoms_in(terms: Iterable[Term]) -> list[Atom]:
    """Return the distinct atoms that are factors of some terms."""
    return sorted({atom for term in terms for atom, _ in term})


def columns_in(terms: Iterable[Term]) -> list[int]:
    """Return the input columns that some terms read, at any depth."""
    found: set[int] = set()
    for atom in atoms_in(terms):
        found.update(columns_in(atom.operands) if atom.column == COMPOUND else [atom.column])
    return sorted(found)


def has_compounds(terms: Iterable[Term]) -> bool:
    return COMPOUND in [term[-1][0].column for term in terms if term]


def is_fitted(atom: Atom) -> bool:
    """Whether the atom holds numbers that the fit chooses, at any depth."""
    if atom.column != COMPOUND:
        return False
    return bool(atom.parameters) or any(is_fitted(inner) for operand in atom.operands for inner, _ in operand)


def fitted_atoms(terms: Iterable[Term]) -> list[Atom]:
    """Return the distinct fitted atoms of some terms, and those inside them."""
    found: set[Atom] = set()
    waiting = list(terms)
    while waiting:
        for atom, _ in waiting.pop():
            if atom.column == COMPOUND and is_fitted(atom):
                found.add(atom)
                waiting.extend(atom.operands)
    return sorted(found)


@functools.lru_cache(maxsize=8192)
def without_parameters(term: Term) -> Term:
    """Return the term with its fitted numbers zeroed: they are no more part of a structure than coefficients."""
    if not term or term[-1][0].column != COMPOUND:
        return term
    return tuple(sorted((_blank(atom) if is_fitted(atom) else atom, exponent) for atom, exponent in term))


@functools.lru_cache(maxsize=4096)
def _blank(atom: Atom) -> Atom:
    return Atom(COMPOUND, atom.shape, tuple(map(without_parameters, atom.operands)), (0.0,) * len(atom.parameters))


def blanks(structure: Iterable[Term]) -> list[Term]:
    """Return each term blank. Atoms that differ only in their numbers, as two decays do, are numbered apart."""
    terms = list(structure)
    if not has_compounds(terms):
        return terms
    plain = list(map(without_parameters, terms))
    alike: dict[Atom, list[Atom]] = {}
    for _, term in sorted(pair for pair in zip(plain, terms, strict=True) if pair[0] != pair[1]):
        for atom in (atom for atom, _ in term if is_fitted(atom)):
            group = alike.setdefault(_blank(atom), [])
            group += [atom] * (atom not in group)
    if all(len(group) == 1 for group in alike.values()):
        return plain
    marked = {
        atom: one._replace(parameters=(*one.parameters, *[1.0] * rank))
        for one, group in alike.items()
        for rank, atom in enumerate(group)
    }
    return [tuple(sorted((marked.get(atom, atom), exponent) for atom, exponent in term)) for term in terms]
