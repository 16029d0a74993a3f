"""Atoms, terms and structures as plain tuples, and the arithmetic on them.

An *atom* is a factor that is never taken apart: an input column, or a function of other terms. A *term* is a product
of powers of atoms, stored as (atom, exponent) pairs. A *structure* is the set of terms of an equation, without their
coefficients. With ``x = Atom(0)`` and ``z = Atom(1)``:

    the term       x**2*z        is  ((x, 2), (z, 1))
    the term       1             is  ()
    the structure  x + x**2*z    is  (((x, 1),), ((x, 2), (z, 1)))

Terms and structures are sorted, so equal ones compare equal, hash alike and list their parts in the same order.
"""

import functools
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from symciper.algebra.groups import PerGroup
from symciper.algebra.shapes.shape import Shape, get_shape, register
from symciper.algebra.special import SpecialCall

# The `Atom.column` of a function of other terms. It sorts after every real column, so a term that has any
# compound atom ends with one.
COMPOUND = sys.maxsize

# Markers for the three ways to read a column. They are no formulas, and only `_PLAIN` is false in a test.
_PLAIN = register(Shape(""))
_CENTRED = register(Shape("centred"))
_LEVEL = register(Shape("level"))

OFFSET = get_shape("k0")  # a parameter by itself, which is of use if it has a value for each group


class Atom(NamedTuple):
    """A factor that terms do not take apart.

    An atom is a column (``x``), a centred column (``x - 2010``), the indicator of one level of a category
    (``supplier[south]``), a kink or step in a column (see `pieces`), or a *compound*, which is a shape applied to
    other terms (``exp(-0.5*x*t)``).

    Attributes
    ----------
    column
        The index of the input column that the atom reads, or `COMPOUND`.
    shape
        The function that the atom applies. It is empty for a plain column.
    operands
        The terms that a compound is a function of.
    parameters
        A column's centre, the index of its level or its breakpoint, or a compound's fitted parameters.
    """

    column: int
    shape: Shape = _PLAIN
    operands: "tuple[Term, ...]" = ()
    parameters: tuple[float, ...] = ()

    @property
    def level(self) -> int | None:
        """The index of the category level that the atom indicates, or None if the atom is no indicator."""
        return int(self.parameters[0]) if self.shape is _LEVEL else None

    @property
    def centre(self) -> float:
        """The value that is subtracted from a centred column, or 0 for any other atom."""
        return self.parameters[0] if self.shape is _CENTRED else 0.0


Term = tuple[tuple[Atom, float], ...]
Structure = tuple[Term, ...]

ONE: Term = ()  # the empty product, which is the constant term
TARGET = Atom(-1)  # stands for the target when units are checked, and is in no term


def centred_column(column: int, centre: float) -> Atom:
    """Return the atom ``column - centre``."""
    if not centre:
        return Atom(column)
    return Atom(column, _CENTRED, parameters=(centre,))


def indicator(column: int, level: int) -> Atom:
    """Return the atom that is 1 where a category has a level, and 0 elsewhere."""
    return Atom(column, _LEVEL, parameters=(level,))


def compound(shape: str, *operands: Term, parameters: Iterable[float] = ()) -> Atom:
    """Return the atom that applies a shape to some terms, with the given values of its parameters."""
    return Atom(COMPOUND, get_shape(shape), operands, tuple(map(float, parameters)))


def power(atom: Atom, exponent: float = 1) -> Term:
    """Return the term ``atom**exponent``."""
    return ((atom, exponent),) if exponent else ONE


def build_term(exponents: dict[Atom, float]) -> Term:
    """Build a term from the exponent of each atom. Atoms with the exponent 0 drop out."""
    return tuple(sorted([factor for factor in exponents.items() if factor[1]]))


def build_structure(terms: Iterable[Term]) -> Structure:
    """Build a structure from terms that may be repeated and in any order."""
    return tuple(sorted(set(terms)))


def get_sole_atom(term: Term, exponent: float = 1) -> Atom | None:
    """Return the atom of a term that is exactly ``atom**exponent``, or None for any other term."""
    if len(term) != 1:
        return None
    atom, actual_exponent = term[0]
    return atom if actual_exponent == exponent else None


def multiply(left: Term, right: Term, right_exponent: float = 1) -> Term:
    """Return ``left * right**right_exponent``."""
    exponents = dict(left)
    for atom, exponent in right:
        exponents[atom] = exponents.get(atom, 0) + right_exponent * exponent
    return build_term(exponents)


def divides(divisor: Term, term: Term) -> bool:
    """Return whether ``term`` has every atom of ``divisor``, with an exponent of the same sign and no smaller."""
    exponents = dict(term)
    return all(exponents.get(atom, 0) / exponent >= 1 for atom, exponent in divisor)


def find_common_multiple(terms: Iterable[Term]) -> Term:
    """Return the least common multiple of some terms: each atom takes its exponent of the largest size."""
    exponents: dict[Atom, float] = {}
    for term in terms:
        for atom, exponent in term:
            exponents[atom] = max(exponents.get(atom, 0), exponent, key=abs)
    return build_term(exponents)


def generate_lower_neighbours(term: Term) -> Iterator[Term]:
    """Yield the term with each exponent in turn one step nearer to zero: ``x**2*z`` gives ``x*z`` and ``x**2``."""
    for atom, exponent in term:
        step = max(-1, min(1, exponent))
        yield multiply(term, power(atom, step), -1)


def find_divisors(term: Term) -> set[Term]:
    """Return the term and all its divisors except 1: ``x**2*z`` gives itself, ``x**2``, ``x*z``, ``x`` and ``z``."""
    all_divisors: set[Term] = set()
    layer = {term} - {ONE}
    while layer:
        all_divisors |= layer
        layer = {lower for upper in layer for lower in generate_lower_neighbours(upper)} - {ONE}
    return all_divisors


def list_atoms(terms: Iterable[Term]) -> list[Atom]:
    """Return the distinct atoms that are factors of some terms, in order. Operands are not searched."""
    return sorted({atom for term in terms for atom, _ in term})


def list_columns(terms: Iterable[Term]) -> list[int]:
    """Return the indices of the input columns that some terms read, at any depth."""
    columns: set[int] = set()
    for atom in list_atoms(terms):
        if atom.column == COMPOUND:
            columns.update(list_columns(atom.operands))
            columns.update(value.groups.column for value in atom.parameters if isinstance(value, PerGroup))
        else:
            columns.add(atom.column)
    return sorted(columns)


def has_compounds(terms: Iterable[Term]) -> bool:
    """Return whether any of the terms has a compound atom. Compounds sort last, so the last factor tells."""
    return COMPOUND in [term[-1][0].column for term in terms if term]


def is_fitted(atom: Atom) -> bool:
    """Return whether the atom holds parameters that the fit chooses, at any depth."""
    if atom.column != COMPOUND:
        return False
    if atom.parameters:
        return True
    return any(is_fitted(inner) for operand in atom.operands for inner, _ in operand)


def list_fitted_atoms(terms: Iterable[Term]) -> list[Atom]:
    """Return the distinct fitted atoms of some terms at any depth, in order."""
    atoms: set[Atom] = set()
    pending_terms = list(terms)
    while pending_terms:
        for atom, _ in pending_terms.pop():
            if atom.column == COMPOUND and is_fitted(atom):
                atoms.add(atom)
                pending_terms.extend(atom.operands)
    return sorted(atoms)


def renumber_columns(term: Term, columns: Sequence[int]) -> Term:
    """Return a term in which each column has its position among some columns, or -1 if it is none of them."""
    factors = []
    for atom, exponent in term:
        if atom.column == COMPOUND:
            renumbered = atom._replace(operands=tuple(renumber_columns(operand, columns) for operand in atom.operands))
        else:
            renumbered = atom._replace(column=columns.index(atom.column) if atom.column in columns else -1)
        factors.append((renumbered, exponent))
    return tuple(sorted(factors))


def list_per_group(terms: Iterable[Term]) -> list[PerGroup]:
    """Return the parameters of some terms that have a value for each group."""
    return [value for atom in list_fitted_atoms(terms) for value in atom.parameters if isinstance(value, PerGroup)]


@functools.lru_cache(maxsize=8192)
def erase_parameters(term: Term) -> Term:
    """Return the term with its fitted parameters set to 0.

    Parameters are no more part of a structure than coefficients are: ``exp(-2*t)`` and ``exp(-3*t)`` are one term.
    """
    if not term or term[-1][0].column != COMPOUND:  # compounds sort last, so this term has none
        return term
    factors = [(_erase_atom_parameters(atom) if is_fitted(atom) else atom, exponent) for atom, exponent in term]
    return tuple(sorted(factors))


@functools.lru_cache(maxsize=4096)
def _erase_atom_parameters(atom: Atom) -> Atom:
    operands = tuple(map(erase_parameters, atom.operands))
    return Atom(COMPOUND, atom.shape, operands, parameters=(0.0,) * len(atom.parameters))


def erase_structure_parameters(structure: Iterable[Term]) -> list[Term]:
    """Return each term of a structure with its fitted parameters set to 0, keeping distinct atoms distinct.

    Two decays ``exp(-2*t)`` and ``exp(-3*t)`` in one structure would become the same atom. So the second atom of such
    a group gets one extra dummy parameter, the third gets two, and so on. `Notation` prints each as a prime.
    """
    terms = list(structure)
    if not has_compounds(terms):
        return terms
    erased_terms = list(map(erase_parameters, terms))
    groups = _group_fitted_atoms(terms, erased_terms)
    if all(len(group) == 1 for group in groups.values()):
        return erased_terms

    replacements = {}
    for erased_atom, group in groups.items():
        for rank, atom in enumerate(group):
            replacements[atom] = erased_atom._replace(parameters=erased_atom.parameters + (1.0,) * rank)
    return [tuple(sorted((replacements.get(atom, atom), exponent) for atom, exponent in term)) for term in terms]


def _group_fitted_atoms(terms: list[Term], erased_terms: list[Term]) -> dict[Atom, list[Atom]]:
    """Group the atoms that differ only in their parameters, in an order that does not depend on that of the terms."""
    changed = [(erased, term) for erased, term in zip(erased_terms, terms, strict=True) if erased != term]
    groups: dict[Atom, list[Atom]] = {}
    for _, term in sorted(changed):
        for atom, _ in term:
            if is_fitted(atom):
                group = groups.setdefault(_erase_atom_parameters(atom), [])
                if atom not in group:
                    group.append(atom)
    return groups


def has_special_functions(terms: Iterable[Term]) -> bool:
    """Return whether some terms call a special function, at any depth."""
    return any(
        atom.operands and (atom.shape.template.has(SpecialCall) or has_special_functions(atom.operands))
        for atom in list_atoms(terms)
    )
