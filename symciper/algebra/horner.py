"""Horner's rule for a sum of terms, and the operations that an equation then takes."""

from collections import Counter
from typing import NamedTuple

from symciper.algebra.equation import Equation, Summand
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import Atom, Term, atoms_in, multiply, power


class Nest(NamedTuple):
    """Some summands, plus some factors that each multiply a nest of their own."""

    summands: list[Summand]
    factored: "list[tuple[Atom, Nest]]"


def nest_of(summands: list[Summand]) -> Nest:
    """Take out the factor that most terms share, again and again."""
    factored = []
    while shares := Counter(atom for _, term in summands for atom, exponent in term if exponent >= 1):
        if (commonest := shares.most_common(1)[0])[1] < 2:
            break
        atom = commonest[0]
        having = [(value, multiply(term, power(atom), -1)) for value, term in summands if dict(term).get(atom, 0) >= 1]
        factored.append((atom, nest_of(having)))
        summands = [(value, term) for value, term in summands if dict(term).get(atom, 0) < 1]
    return Nest(sorted(summands, key=lambda summand: bool(summand[1])), factored)


def operations(equation: Equation) -> int:
    """Count multiplications by Horner's rule. A division, a root, a function and a number inside one each count 1.

    >>> from symciper.algebra.notation import Notation
    >>> operations(Equation(Notation(()), (power(Atom(0)), power(Atom(0), 3)), (2.0, 5.0), 1.0))
    3
    """
    sums = _in_nest(nest_of(equation.summands_with_constant))
    return sums + sum(map(_in_atom, atoms_in(equation.terms))) + (equation.link != IDENTITY)


def _in_nest(nest: Nest) -> int:
    return sum(_in_term(term) for _, term in nest.summands) + sum(1 + _in_nest(inner) for _, inner in nest.factored)


def _in_term(term: Term) -> int:
    return sum(int(abs(exponent) + 0.5) for _, exponent in term)


def _in_atom(atom: Atom) -> int:
    inner = sum(_in_term(operand) - 1 for operand in atom.operands) + sum(map(_in_atom, atoms_in(atom.operands)))
    return inner + 1 + len(atom.parameters) if atom.operands else 0
