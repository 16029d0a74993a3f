"""Sites: the sums of an equation at any depth, each with how the errors answer a change in it."""

from typing import NamedTuple

import numpy as np

from symciper.algebra import nests
from symciper.algebra.nests import Sum
from symciper.algebra.shapes.sums import Outer
from symciper.algebra.terms import Atom, Term, is_fitted, multiply, power
from symciper.arrays import Floats
from symciper.fitting.columns import DesignColumns


class Site(NamedTuple):
    """A sum, the atom that holds it (None for the equation itself), and the derivative of the fit by it.

    Adding a term there changes the fit by about that derivative times the term: the screen, with a weight on each row.
    """

    atom: Atom | None
    outer: Outer | None
    terms: Sum
    gain: Floats


def sites_of(columns: DesignColumns, top: Sum, gain: Floats) -> list[Site]:
    """Return a sum's site and then those inside it. An atom that stands in several places is one site."""
    found: dict[Atom | None, Site] = {}

    def visit(atom: Atom | None, outer: Outer | None, terms: Sum, gain: Floats) -> None:
        found[atom] = Site(atom, outer, terms, gain + (found[atom].gain if atom in found else 0))
        for term, coefficient in terms.items():
            enter(term, gain * coefficient)

    def enter(term: Term, gain: Floats) -> None:
        for atom, exponent in (factor for factor in term if is_fitted(factor[0])):
            worth = gain * exponent * columns.operand(multiply(term, power(atom), -1))
            if inside := nests.unwrap(atom):
                visit(atom, *inside, worth * inside[0].slope(value_of(columns, inside[1])))
            else:
                slopes = atom.shape.operand_derivatives(*map(columns.operand, atom.operands), *atom.parameters)
                for operand, slope in zip(atom.operands, slopes, strict=True):
                    enter(operand, worth * slope)

    visit(None, None, top, gain)
    return [site._replace(gain=np.nan_to_num(site.gain, posinf=0, neginf=0)) for site in found.values()]


def value_of(columns: DesignColumns, terms: Sum) -> Floats:
    return sum((coefficient * columns.operand(term) for term, coefficient in terms.items()), np.zeros(columns.samples))
