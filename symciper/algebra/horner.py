"""Horner's rule for a sum of terms in several variables, and the number of operations that an equation takes.

The rule factors out shared atoms to save multiplications: ``1 + 2*x + 5*x**3`` becomes ``1 + x*(2 + 5*x**2)``.
"""

from collections import Counter
from typing import NamedTuple

from symciper.algebra.equation import Equation, Summand
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import ONE, Atom, Term, list_atoms, multiply, power


class HornerForm(NamedTuple):
    """A sum in Horner form.

    Attributes
    ----------
    summands
        The summands that share no factor, with the constant first.
    factored
        The rest of the sum, as atoms that each multiply an inner sum.
    """

    summands: list[Summand]
    factored: "list[tuple[Atom, HornerForm]]"


def build_horner_form(summands: list[Summand]) -> HornerForm:
    """Build a Horner form greedily: factor out the atom that most terms share, until no two terms share one."""
    factored = []
    while True:
        atom = _find_most_shared_atom(summands)
        if atom is None:
            break
        quotients = []
        remaining = []
        for coefficient, term in summands:
            if dict(term).get(atom, 0) >= 1:
                quotients.append((coefficient, multiply(term, power(atom), -1)))
            else:
                remaining.append((coefficient, term))
        factored.append((atom, build_horner_form(quotients)))
        summands = remaining
    constant_first = sorted(summands, key=lambda summand: summand[1] != ONE)
    return HornerForm(constant_first, factored)


def _find_most_shared_atom(summands: list[Summand]) -> Atom | None:
    """Return the atom that divides the most terms, or None if none divides two."""
    term_counts = Counter(atom for _, term in summands for atom, exponent in term if exponent >= 1)
    if not term_counts:
        return None
    atom, term_count = term_counts.most_common(1)[0]
    return atom if term_count >= 2 else None


def count_operations(equation: Equation) -> int:
    """Count the multiplications in an equation's Horner form. ``1 + x*(2 + 5*x**2)`` takes 3.

    A division, a root, a function and a parameter inside a function each count as one more.
    """
    count = _count_in_sum(build_horner_form(equation.summands_with_constant))
    count += sum(map(_count_in_atom, list_atoms(equation.terms)))
    if equation.link != IDENTITY:
        count += 1
    return count


def _count_in_sum(form: HornerForm) -> int:
    in_summands = sum(_count_in_term(term) for _, term in form.summands)
    in_factored = sum(1 + _count_in_sum(inner) for _, inner in form.factored)
    return in_summands + in_factored


def _count_in_term(term: Term) -> int:
    """Count the operations in a term times its coefficient. Half an exponent rounds up, for the square root."""
    return sum(int(abs(exponent) + 0.5) for _, exponent in term)


def _count_in_atom(atom: Atom) -> int:
    if not atom.operands:
        return 0
    in_operands = sum(_count_in_term(operand) - 1 for operand in atom.operands)  # an operand has no coefficient
    in_inner_atoms = sum(map(_count_in_atom, list_atoms(atom.operands)))
    return in_operands + in_inner_atoms + 1 + len(atom.parameters)
