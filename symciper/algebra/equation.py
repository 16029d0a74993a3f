"""An equation with its numbers: what fitting makes, and what predictions, exports and saved files are made from."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy

from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.notation import Notation, Number, exact
from symciper.algebra.pieces import Fork, Summands, leaves, needed, tree_of
from symciper.algebra.shapes.shape import product
from symciper.algebra.terms import Atom, Term, blanks, fitted_atoms, is_fitted
from symciper.arrays import Floats

Summand = tuple[float, Term]


@dataclass(frozen=True)
class Equation:
    """A constant and some terms, which add up to the target or, under some noises, to its log odds or logarithm.

    Attributes
    ----------
    intercept
        The constant, or None.
    link
        The scale on which they add up.
    """

    notation: Notation
    terms: tuple[Term, ...]
    coefficients: tuple[float, ...]
    intercept: float | None
    link: Link = IDENTITY

    @property
    def summands_with_constant(self) -> list[Summand]:
        """The constant if there is one, and then the `summands`."""
        return self.summands if self.intercept is None else [(self.intercept, ()), *self.summands]

    @property
    def summands(self) -> list[Summand]:
        return list(zip(self.coefficients, self.terms, strict=True))

    @property
    def parameters(self) -> list[float]:
        """The constant if there is one, the coefficients, and then the numbers inside the fitted atoms."""
        constant = [] if self.intercept is None else [self.intercept]
        return [*constant, *self.coefficients, *(value for atom in self.fitted_atoms for value in atom.parameters)]

    @property
    def coefficient_slice(self) -> slice:
        """Where the coefficients stand among the `numbers`."""
        return slice(first := int(self.intercept is not None), first + len(self.terms))

    @functools.cached_property
    def fitted_atoms(self) -> dict[Atom, slice]:
        """The fitted atoms at any depth, each with where its own stand among the `numbers`."""
        places, end = {}, self.coefficient_slice.stop
        for atom in fitted_atoms(self.terms):
            places[atom] = slice(end, end := end + len(atom.parameters))
        return places

    def with_parameters(self, numbers: Iterable[float]) -> "Equation":
        """Return the equation with others in the places of its `numbers`."""
        return self.rearrange(numbers)[0]

    def rearrange(
        self, numbers: Iterable[float], key: Callable[[Term], Any] | None = None
    ) -> tuple["Equation", list[int]]:
        """Return the equation with other numbers and its terms sorted by a key, and where each number was before."""
        values = list(numbers)

        def moved(atom: Atom) -> Atom:
            if not is_fitted(atom):
                return atom
            return atom._replace(
                operands=tuple(map(term, atom.operands)), parameters=tuple(values[self.fitted_atoms[atom]])
            )

        def term(factors: Term) -> Term:
            return (
                tuple(sorted((moved(atom), exponent) for atom, exponent in factors)) if self.fitted_atoms else factors
            )

        terms, first = list(map(term, self.terms)), self.coefficient_slice.start
        order = sorted(range(len(terms)), key=lambda index: key(terms[index]) if key else index)
        places = [*range(first), *(first + index for index in order)]
        places += (
            place
            for atom in sorted(self.fitted_atoms, key=moved)
            for place in range(len(values))[self.fitted_atoms[atom]]
        )
        return replace(
            self,
            terms=tuple(terms[index] for index in order),
            coefficients=tuple(values[first + index] for index in order),
            intercept=values[0] if first else None,
        ), places

    def canonical_parameters(self) -> tuple[list[float], Floats]:
        """Return the numbers of the same function in its usual spelling, and the sign by which each follows its own."""
        numbers, signs = np.array(self.parameters), np.ones(len(self.parameters))
        nested = {inner for atom in self.fitted_atoms for inner in fitted_atoms(atom.operands)}
        for atom, places in self.fitted_atoms.items():
            exponents = np.array([dict(term).get(atom, 0) for term in self.terms])
            if atom not in nested and not (exponents % 1).any():
                odd = self.coefficient_slice.start + np.flatnonzero(exponents % 2)
                numbers[places], signs[places], sign = atom.shape.canonical_parameters(
                    atom.parameters, numbers[odd[:1]].sum()
                )
                numbers[odd], signs[odd] = sign * numbers[odd], sign * signs[odd]
        return numbers.tolist(), signs

    def expr(self, number: Number = exact, labels: bool = False) -> sympy.Expr:
        """Return the formula for the target."""
        if isinstance(self.tree, Fork):
            *rules, (_, last) = self.rules(number, labels)
            return sympy.Piecewise(*((expr, condition) for condition, expr in rules), (last, True), evaluate=False)
        return self.link.inverse.substitute([self.sum(self.summands_with_constant, number, labels)])

    @functools.cached_property
    def tree(self) -> Fork[Summands] | Summands:
        """The sum as a tree. Most are a single leaf."""
        return tree_of(self.summands_with_constant)

    def rules(self, number: Number = exact, labels: bool = False) -> list[tuple[sympy.Basic, sympy.Expr]]:
        """Return each leaf's condition, and its formula for the target."""
        if not isinstance(self.tree, Fork):
            return [(sympy.true, self.expr(number, labels))]
        return [
            (
                sympy.And(*map(self.notation.test, needed(path))),
                self.link.inverse.substitute([self.sum(leaf, number, labels)]),
            )
            for path, leaf in leaves(self.tree)
        ]

    def sum(self, summands: list[Summand], number: Number = exact, labels: bool = False) -> sympy.Expr:
        return sympy.Add(*(product(number(c), self.notation.term(term, number, labels)) for c, term in summands))

    @property
    def structure(self) -> sympy.Expr:
        """The equation's node in the lattice."""
        monomials = map(self.notation.monomial, blanks(self.terms))
        return sympy.Add(*sorted(monomials, key=functools.cmp_to_key(sympy.Basic.compare)), evaluate=False)
