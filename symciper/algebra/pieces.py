"""Breaks in terms, and trees, which are polynomials in steps.

In a search a break is *held*: its place is part of the structure, as a centre is, so every fit is linear. Such an atom
has a column, a `Break` and one number. A kink that is *freed* is an ordinary fitted atom, and has a standard error.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from symciper.algebra.shapes.breaks import ABOVE, BELOW, IS, IS_NOT, Break
from symciper.algebra.terms import COMPOUND, Atom, Term, compound, multiply, power, term_of

L = TypeVar("L")

Place = tuple[int, float]  # a column, and where it breaks
Summands = list[tuple[float, Term]]

_OPPOSITES = {ABOVE: BELOW, IS: IS_NOT}


def is_held(atom: Atom) -> bool:
    return atom.column != COMPOUND and isinstance(atom.shape, Break)


def freed(atom: Atom) -> Atom:
    return compound(atom.shape, power(Atom(atom.column)), numbers=atom.parameters) if is_held(atom) else atom


def held(atom: Atom) -> Atom:
    if isinstance(atom.shape, Break) and atom.operands:
        (((operand, exponent), *others),) = atom.operands
        if not (operand.shape or others) and exponent == 1:
            return Atom(operand.column, atom.shape, (), atom.parameters)
    return atom


def breaks_in(terms: Iterable[Term], chosen: Callable[[Atom], bool] = bool) -> list[Place]:
    """Return the distinct breaks of some terms in order: held or freed, or only those of some atoms."""
    atoms = {atom for term in terms for atom, _ in term if isinstance(atom.shape, Break)}
    return sorted(
        {(one.column, one.parameters[0]) for one in map(held, filter(chosen, atoms)) if one.column != COMPOUND}
    )


def swapped(term: Term, atoms: Mapping[Atom, Atom]) -> Term:
    """Return a term with other atoms in the places of some. A step is its own square."""
    product: Term = ()
    for atom, exponent in term:
        product = multiply(product, power(atoms.get(atom, atom), exponent))
    return term_of({atom: 1 if is_test(atom) else exponent for atom, exponent in product})


def is_test(atom: Atom) -> bool:
    if atom.shape in (IS, IS_NOT):  # of a level, for a formula may also have [x > 0]
        return len(atom.operands[0]) == 1 and atom.operands[0][0][0].level is not None
    return is_held(atom) and atom.shape in (ABOVE, BELOW)


def opposite(test: Atom) -> Atom:
    return test._replace(shape=_OPPOSITES[test.shape])


def tested(test: Atom) -> tuple[int, int | None]:
    """Return the column that a test reads and, if it is a category, the level."""
    atom = test.operands[0][0][0] if test.operands else test
    return atom.column, atom.level


@dataclass(frozen=True)
class Fork(Generic[L]):
    """A tree's test, which is `ABOVE` or `IS`, and the branches for the rows that fail it and that pass it."""

    test: Atom
    no: "Fork[L] | L"
    yes: "Fork[L] | L"


def leaves(tree: object, path: tuple[Atom, ...] = ()) -> Iterator[tuple[tuple[Atom, ...], Any]]:
    """Yield each leaf, after the tests that its rows pass."""
    if isinstance(tree, Fork):
        yield from leaves(tree.no, (*path, opposite(tree.test)))
        yield from leaves(tree.yes, (*path, tree.test))
    else:
        yield path, tree


def tree_of(summands: Summands) -> "Fork[Summands] | Summands":
    """Read a sum as a tree: it forks for as long as every term has one test or its opposite."""
    for atom, _ in summands[0][1] if summands else ():
        if is_test(atom):
            test = atom._replace(shape=IS if atom.operands else ABOVE)
            no, yes = (_having(side, summands) for side in (opposite(test), test))
            if no and yes and len(no) + len(yes) == len(summands):
                return Fork(test, tree_of(no), tree_of(yes))
    return sorted(summands, key=lambda summand: bool(summand[1]))


def needed(path: Sequence[Atom]) -> list[Atom]:
    """Return a path without the tests that others on it imply."""

    def implies(one: Atom, other: Atom) -> bool:
        if one == other or tested(one)[0] != tested(other)[0]:
            return False
        if one.operands:
            return (one.shape, other.shape) == (IS, IS_NOT)
        return one.shape == other.shape and (one.parameters > other.parameters) == (one.shape == ABOVE)

    return [test for test in path if not any(implies(other, test) for other in path)]


def _having(test: Atom, summands: Summands) -> Summands:
    return [(value, tuple(pair for pair in term if pair[0] != test)) for value, term in summands if (test, 1) in term]
