"""Sites: the sums of an equation at any depth, each with the derivative of the prediction by it.

For example, y = a + b·exp(c·x) has two sites: the whole sum, with the derivative 1, and c·x, with the derivative
b·exp(c·x). Adding a term at a site changes the prediction by about the derivative times the term. So a linear screen
works at any depth, with the derivative as the weight of each row.
"""

from typing import NamedTuple

import numpy as np

from symciper.algebra import nested_sums
from symciper.algebra.nested_sums import Sum
from symciper.algebra.shapes.sums import Outer
from symciper.algebra.terms import Atom, Term, is_fitted, multiply, power
from symciper.arrays import Floats
from symciper.fitting.columns import DesignColumns


class Site(NamedTuple):
    """One sum of an equation.

    Attributes
    ----------
    atom, outer
        The atom that holds the sum, and the function that it applies. Both are None for the equation itself.
    terms
        The sum.
    derivative
        The derivative of the weighted prediction by the sum, on each row.
    """

    atom: Atom | None
    outer: Outer | None
    terms: Sum
    derivative: Floats


def find_sites(columns: DesignColumns, law: Sum, derivative: Floats) -> list[Site]:
    """Return the site of a whole law and then those inside it, by the chain rule in reverse mode.

    ``derivative`` is that by the whole law. An atom that occurs several times is one site, whose derivatives add up.
    """
    sites: dict[Atom | None, Site] = {}

    def visit_sum(atom: Atom | None, outer: Outer | None, terms: Sum, by_sum: Floats) -> None:
        earlier = sites[atom].derivative if atom in sites else 0
        sites[atom] = Site(atom=atom, outer=outer, terms=terms, derivative=by_sum + earlier)
        for term, coefficient in terms.items():
            visit_term(term, by_sum * coefficient)

    def visit_term(term: Term, by_term: Floats) -> None:
        for atom, exponent in term:
            if not is_fitted(atom):
                continue
            by_atom = by_term * exponent * columns.evaluate_operand(multiply(term, power(atom), -1))
            unwrapped = nested_sums.unwrap(atom)
            if unwrapped is not None:
                outer, inner = unwrapped
                visit_sum(atom, outer, inner, by_atom * outer.derivative(evaluate_sum(columns, inner)))
            else:
                slopes = atom.shape.operand_derivatives(*map(columns.evaluate_operand, atom.operands), *atom.parameters)
                for operand, slope in zip(atom.operands, slopes, strict=True):
                    visit_term(operand, by_atom * slope)

    visit_sum(None, None, law, derivative)
    return [
        Site(
            atom=site.atom,
            outer=site.outer,
            terms=site.terms,
            derivative=np.nan_to_num(site.derivative, posinf=0, neginf=0),
        )
        for site in sites.values()
    ]


def evaluate_sum(columns: DesignColumns, terms: Sum) -> Floats:
    """Return the value of a sum on each row."""
    return sum(
        (coefficient * columns.evaluate_operand(term) for term, coefficient in terms.items()),
        np.zeros(columns.sample_count),
    )
