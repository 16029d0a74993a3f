"""An equation with its numbers in the user's units: all that is needed to predict, export or save it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import sympy

from symciper.algebra import shapes
from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.notation import Notation, Number, exact
from symciper.algebra.terms import Term, columns_in, in_denominator
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.layout import Like, new_inputs
from symciper.fitting.columns import Columns, Recipe
from symciper.fitting.form import fitted_atoms
from symciper.fitting.tangent import Point, Tangent

Summand = tuple[float, Term]


@dataclass(frozen=True)
class Equation:
    """``y = link⁻¹(P / (1 + Q))``, where P and Q are sums of terms. Most have no link and no Q.

    Attributes
    ----------
    terms, coefficients
        Those of P and then those of Q, in the order shown. A term of Q has the target as its first factor.
    intercept
        The constant of P, or None.
    named
        Whether the columns' names are the user's.
    """

    notation: Notation
    terms: tuple[Term, ...]
    coefficients: tuple[float, ...]
    intercept: float | None
    link: Link = IDENTITY
    named: bool = True

    @property
    def numerator(self) -> list[Summand]:
        """The summands of P, the constant first."""
        constant = [] if self.intercept is None else [(self.intercept, ())]
        return [*constant, *(pair for pair in self._summands if not in_denominator(pair[1]))]

    @property
    def denominator(self) -> list[Summand]:
        """The summands of Q, without the target as a factor."""
        return [(coefficient, term[1:]) for coefficient, term in self._summands if in_denominator(term)]

    @property
    def _summands(self) -> list[Summand]:
        return list(zip(self.coefficients, self.terms, strict=True))

    @property
    def numbers(self) -> list[float]:
        """The constant if there is one, the coefficients, and then the numbers inside the fitted atoms."""
        constant = [] if self.intercept is None else [self.intercept]
        return [*constant, *self.coefficients, *(value for atom in fitted_atoms(self.terms) for value in atom.numbers)]

    def with_numbers(self, numbers: Iterable[float]) -> "Equation":
        """Return the equation with others in the places of its `numbers`."""
        values = iter(numbers)
        intercept = None if self.intercept is None else next(values)
        coefficients = tuple(next(values) for _ in self.terms)
        atoms = {a: a._replace(numbers=tuple(next(values) for _ in a.numbers)) for a in fitted_atoms(self.terms)}
        terms = tuple(tuple((atoms.get(atom, atom), exponent) for atom, exponent in term) for term in self.terms)
        return replace(self, terms=terms, coefficients=coefficients, intercept=intercept)

    def expr(self, number: Number = exact, labels: bool = False) -> sympy.Expr:
        """Return the formula for the target."""
        total = self.sum(self.numerator, number, labels) / (1 + self.sum(self.denominator, number, labels))
        return shapes.filled(self.link.inverse, [total])

    def sum(self, summands: list[Summand], number: Number = exact, labels: bool = False) -> sympy.Expr:
        return sympy.Add(*(shapes.product(number(c), self.notation.term(term, number, labels)) for c, term in summands))

    @property
    def like(self) -> Like:
        return Like(self.notation, columns_in(self.terms), self.named)

    def inputs(self, table: object) -> Floats:
        """Check new rows, and return one array for each input column."""
        return new_inputs(table, self.like)

    def at(self, inputs: Floats) -> Tangent:
        """Evaluate the equation. Where it is undefined its value is not finite."""
        point = Point(self.terms, np.array(self.coefficients, dtype=float), self.intercept, self.link)
        with np.errstate(all="ignore"):
            return Tangent(Columns(Block(inputs, np.zeros(inputs.shape[1])), Recipe()), point)
