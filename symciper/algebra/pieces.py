"""The atoms of piecewise equations, and the decision trees that they form.

A *break* is a kink, such as ``max(x - 3, 0)``, or a step, such as ``[x > 3]``. During a search a break is *fixed*: its
breakpoint is part of the structure, as a centre is, so every fit is linear. Such an atom has a column, a `Break` as its
shape, and the breakpoint as its parameter. A *freed* kink is an ordinary compound atom, whose breakpoint is fitted
and has a standard error.

A *test* is a fixed step, or a check of one level of a category. A decision tree is a polynomial in tests:
``2*[x <= 3] + 5*z*[x > 3]`` is the tree "if x > 3 then 5*z, else 2".
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from symciper.algebra.shapes.breaks import ABOVE, BELOW, IS, IS_NOT, Break
from symciper.algebra.terms import COMPOUND, ONE, Atom, Term, build_term, compound, get_sole_atom, multiply, power

LeafT = TypeVar("LeafT")

Breakpoint = tuple[int, float]  # the index of a column, and the value at which it breaks
Summands = list[tuple[float, Term]]  # coefficients with their terms

_NEGATED_SHAPES = {ABOVE: BELOW, IS: IS_NOT}


def is_fixed_break(atom: Atom) -> bool:
    """Return whether an atom is a kink or a step with a fixed breakpoint."""
    return atom.column != COMPOUND and isinstance(atom.shape, Break)


def free_break(atom: Atom) -> Atom:
    """Turn a fixed break into a compound whose breakpoint is fitted. Any other atom is returned as it is."""
    if not is_fixed_break(atom):
        return atom
    return compound(atom.shape, power(Atom(atom.column)), parameters=atom.parameters)


def fix_break(atom: Atom) -> Atom:
    """Turn a freed break in a plain column into a fixed break. Any other atom is returned as it is."""
    if not isinstance(atom.shape, Break) or not atom.operands:
        return atom
    operand = get_sole_atom(atom.operands[0])
    if operand is None or operand.shape:
        return atom
    return Atom(operand.column, atom.shape, parameters=atom.parameters)


def list_breakpoints(terms: Iterable[Term], include: Callable[[Atom], bool] = bool) -> list[Breakpoint]:
    """Return the distinct breakpoints of some terms in order, fixed or freed, of the atoms that ``include`` accepts."""
    break_atoms = {atom for term in terms for atom, _ in term if isinstance(atom.shape, Break)}
    breakpoints = set()
    for atom in filter(include, break_atoms):
        fixed = fix_break(atom)
        if fixed.column != COMPOUND:
            breakpoints.add((fixed.column, fixed.parameters[0]))
    return sorted(breakpoints)


def replace_atoms(term: Term, replacements: Mapping[Atom, Atom]) -> Term:
    """Return a term with some atoms replaced. A test is 0 or 1, so any power of a test becomes the test itself."""
    product = ONE
    for atom, exponent in term:
        product = multiply(product, power(replacements.get(atom, atom), exponent))
    return build_term({atom: 1 if is_test(atom) else exponent for atom, exponent in product})


def is_test(atom: Atom) -> bool:
    """Return whether an atom is a fixed step, or a check of one level of a category."""
    if atom.shape in (IS, IS_NOT):
        # A user's formula can have these shapes too, as in [x > 0], so the operand must be an indicator.
        operand = atom.operands[0]
        if len(operand) != 1:
            return False
        inner, _ = operand[0]
        return inner.level is not None
    return is_fixed_break(atom) and atom.shape in (ABOVE, BELOW)


def negate_test(test: Atom) -> Atom:
    """Return the negation of an `ABOVE` or `IS` test."""
    return test._replace(shape=_NEGATED_SHAPES[test.shape])


def get_column_and_level(test: Atom) -> tuple[int, int | None]:
    """Return the column that a test reads and, if the column is a category, the level."""
    atom = test
    if test.operands:
        atom, _ = test.operands[0][0]
    return atom.column, atom.level


@dataclass(frozen=True)
class Fork(Generic[LeafT]):
    """An inner node of a decision tree.

    Attributes
    ----------
    test
        An `ABOVE` or `IS` test.
    no, yes
        The branches for the rows that fail the test, and for those that pass it.
    """

    test: Atom
    no: "Fork[LeafT] | LeafT"
    yes: "Fork[LeafT] | LeafT"


def walk_leaves(tree: object, path: tuple[Atom, ...] = ()) -> Iterator[tuple[tuple[Atom, ...], Any]]:
    """Yield (path, leaf) for each leaf of a tree. The path lists the tests that the leaf's rows pass."""
    if isinstance(tree, Fork):
        yield from walk_leaves(tree.no, (*path, negate_test(tree.test)))
        yield from walk_leaves(tree.yes, (*path, tree.test))
    else:
        yield path, tree


def build_tree(summands: Summands) -> "Fork[Summands] | Summands":
    """Read a sum as a tree. The tree forks on a test if every term has either that test or its negation."""
    if not summands:
        return []
    _, first_term = summands[0]
    for atom, _ in first_term:
        if not is_test(atom):
            continue
        test = atom._replace(shape=IS if atom.operands else ABOVE)
        failing = _select_branch(negate_test(test), summands)
        passing = _select_branch(test, summands)
        if failing and passing and len(failing) + len(passing) == len(summands):
            return Fork(test, no=build_tree(failing), yes=build_tree(passing))
    return sorted(summands, key=lambda summand: summand[1] != ONE)  # the constant comes first


def _select_branch(test: Atom, summands: Summands) -> Summands:
    """Return the summands that have a test as a factor, with that factor removed."""
    branch = []
    for coefficient, term in summands:
        if (test, 1) in term:
            other_factors = tuple((atom, exponent) for atom, exponent in term if atom != test)
            branch.append((coefficient, other_factors))
    return branch


def drop_implied_tests(path: Sequence[Atom]) -> list[Atom]:
    """Return a path without the tests that its other tests imply. For example, ``x > 5`` implies ``x > 3``."""
    return [test for test in path if not any(_implies(other, test) for other in path)]


def _implies(premise: Atom, conclusion: Atom) -> bool:
    """Return whether every row that passes one test also passes another, different test."""
    premise_column, _ = get_column_and_level(premise)
    conclusion_column, _ = get_column_and_level(conclusion)
    if premise == conclusion or premise_column != conclusion_column:
        return False
    if premise.operands:  # a row that has one level of a category has no other
        return premise.shape == IS and conclusion.shape == IS_NOT
    if premise.shape != conclusion.shape:
        return False
    has_higher_breakpoint = premise.parameters > conclusion.parameters
    return has_higher_breakpoint if premise.shape == ABOVE else not has_higher_breakpoint
