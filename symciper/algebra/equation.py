"""An equation with its parameters. Fitting produces one, and predictions, exports and saved files are made from it.

The equation alone defines the order of the parameter vector: the intercept if there is one, then the coefficients,
then the parameters inside the fitted atoms. So ``2 + 3*x + 4*exp(-0.5*t)`` has the vector ``[2, 3, 4, -0.5]``.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy

from symciper.algebra.groups import PerGroup
from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.notation import Notation, NumberConverter, convert_exactly
from symciper.algebra.pieces import Fork, Summands, build_tree, drop_implied_tests, walk_leaves
from symciper.algebra.shapes.shape import multiply_unexpanded
from symciper.algebra.terms import ONE, Atom, Term, erase_structure_parameters, is_fitted, list_fitted_atoms
from symciper.arrays import Floats

Summand = tuple[float, Term]  # a coefficient and its term


@dataclass(frozen=True)
class Equation:
    """An intercept and some terms with coefficients, which add up to the target or to a link function of the target.

    Attributes
    ----------
    notation
        The names of the columns and of the target.
    terms, coefficients
        The terms, and the coefficient of each.
    intercept
        The constant term, or None if the equation has none.
    link
        The scale on which the terms add up: the target itself or, under some noises, its log odds or logarithm.
    """

    notation: Notation
    terms: tuple[Term, ...]
    coefficients: tuple[float, ...]
    intercept: float | None
    link: Link = IDENTITY

    @property
    def summands(self) -> list[Summand]:
        """Each term with its coefficient."""
        return list(zip(self.coefficients, self.terms, strict=True))

    @property
    def summands_with_constant(self) -> list[Summand]:
        """The intercept if there is one, and then the `summands`."""
        if self.intercept is None:
            return self.summands
        return [(self.intercept, ONE), *self.summands]

    @property
    def parameters(self) -> list[float]:
        """The intercept if there is one, the coefficients, and then the parameters inside the fitted atoms."""
        parameters = [] if self.intercept is None else [self.intercept]
        parameters.extend(self.coefficients)
        for atom in self.fitted_atoms:
            parameters.extend(atom.parameters)
        return parameters

    @property
    def coefficient_slice(self) -> slice:
        """The slice of `parameters` that holds the coefficients."""
        start = 0 if self.intercept is None else 1
        return slice(start, start + len(self.terms))

    @functools.cached_property
    def fitted_atoms(self) -> dict[Atom, slice]:
        """The fitted atoms at any depth, each with the slice of `parameters` that belongs to it."""
        slices = {}
        start = self.coefficient_slice.stop
        for atom in list_fitted_atoms(self.terms):
            stop = start + len(atom.parameters)
            slices[atom] = slice(start, stop)
            start = stop
        return slices

    @functools.cached_property
    def per_group(self) -> dict[int, PerGroup]:
        """The parameters that have a value for each group, by their index in `parameters`."""
        return {index: value for index, value in enumerate(self.parameters) if isinstance(value, PerGroup)}

    def with_summands(self, summands: list[Summand]) -> "Equation":
        """Return the equation with other `summands`, and the same intercept."""
        coefficients = tuple(coefficient for coefficient, _ in summands)
        terms = tuple(term for _, term in summands)
        return replace(self, terms=terms, coefficients=coefficients)

    def with_parameters(self, parameters: Iterable[float]) -> "Equation":
        """Return the equation with other values for its `parameters`."""
        equation, _ = self.rearrange(parameters)
        return equation

    def rearrange(
        self, parameters: Iterable[float], key: Callable[[Term], Any] | None = None
    ) -> tuple["Equation", list[int]]:
        """Return the equation with other parameter values and, if there is a key, with its terms sorted by it.

        Atoms sort by their parameters, so new values can change the order of the vector even without a key. The
        second result gives, for each parameter of the new equation, its index in ``parameters``.
        """
        values = list(parameters)

        def update_atom(atom: Atom) -> Atom:
            if not is_fitted(atom):
                return atom
            operands = tuple(map(update_term, atom.operands))
            return atom._replace(operands=operands, parameters=tuple(values[self.fitted_atoms[atom]]))

        def update_term(term: Term) -> Term:
            if not self.fitted_atoms:
                return term
            return tuple(sorted((update_atom(atom), exponent) for atom, exponent in term))

        terms = list(map(update_term, self.terms))
        order = list(range(len(terms)))
        if key is not None:
            order.sort(key=lambda index: key(terms[index]))

        start = self.coefficient_slice.start
        old_indices = list(range(start))
        old_indices.extend(start + index for index in order)
        for atom in sorted(self.fitted_atoms, key=update_atom):
            old_indices.extend(range(len(values))[self.fitted_atoms[atom]])

        equation = replace(
            self,
            terms=tuple(terms[index] for index in order),
            coefficients=tuple(values[start + index] for index in order),
            intercept=None if self.intercept is None else values[0],
        )
        return equation, old_indices

    def canonicalize_parameters(self) -> tuple[list[float], Floats]:
        """Return the parameters of the same function in canonical form, and the derivative (±1) of each by the old.

        For example, ``3*sin(-2*x)`` becomes ``-3*sin(2*x)``. An atom inside another atom, or under a root, is left
        as it is, because no coefficient can take up a change of its sign.
        """
        parameters = np.array(self.parameters)
        signs = np.ones(len(parameters))
        nested_atoms = {inner for atom in self.fitted_atoms for inner in list_fitted_atoms(atom.operands)}
        for atom, atom_slice in self.fitted_atoms.items():
            exponents = np.array([dict(term).get(atom, 0) for term in self.terms])
            if atom in nested_atoms or (exponents % 1).any():
                continue
            # The coefficients of the terms with an odd power of the atom change sign when the atom does.
            odd_indices = self.coefficient_slice.start + np.flatnonzero(exponents % 2)
            first_coefficient = parameters[odd_indices[:1]].sum()  # 0 if there is no such term
            values, parameter_sign, value_sign = atom.shape.canonicalize_parameters(atom.parameters, first_coefficient)
            parameters[atom_slice] = values
            signs[atom_slice] = parameter_sign
            parameters[odd_indices] *= value_sign
            signs[odd_indices] *= value_sign
        return parameters.tolist(), signs

    def build_expr(self, number: NumberConverter = convert_exactly, labels: bool = False) -> sympy.Expr:
        """Build the SymPy formula for the target. `Notation.build_atom_expr` describes the arguments."""
        if not isinstance(self.tree, Fork):
            return self._build_target_expr(self.summands_with_constant, number, labels)
        pieces = [(expr, condition) for condition, expr in self.build_rules(number, labels)]
        last_expr, _ = pieces.pop()
        return sympy.Piecewise(*pieces, (last_expr, True), evaluate=False)

    @functools.cached_property
    def tree(self) -> Fork[Summands] | Summands:
        """The sum read as a decision tree. Most equations are a single leaf."""
        return build_tree(self.summands_with_constant)

    def build_rules(
        self, number: NumberConverter = convert_exactly, labels: bool = False
    ) -> list[tuple[sympy.Basic, sympy.Expr]]:
        """Build each leaf's condition, and its formula for the target."""
        if not isinstance(self.tree, Fork):
            return [(sympy.true, self.build_expr(number, labels))]
        rules = []
        for path, leaf in walk_leaves(self.tree):
            condition = sympy.And(*map(self.notation.build_condition, drop_implied_tests(path)))
            rules.append((condition, self._build_target_expr(leaf, number, labels)))
        return rules

    def build_sum_expr(
        self, summands: list[Summand], number: NumberConverter = convert_exactly, labels: bool = False
    ) -> sympy.Expr:
        """Build the SymPy sum of some summands, on the scale of the link."""
        products = [
            multiply_unexpanded(number(coefficient), self.notation.build_term_expr(term, number, labels))
            for coefficient, term in summands
        ]
        return sympy.Add(*products)

    def _build_target_expr(self, summands: list[Summand], number: NumberConverter, labels: bool) -> sympy.Expr:
        return self.link.inverse.substitute([self.build_sum_expr(summands, number, labels)])

    @property
    def structure(self) -> sympy.Expr:
        """The equation's node in the lattice: the sum of its terms, without coefficients or parameter values."""
        monomials = map(self.notation.build_lattice_monomial, erase_structure_parameters(self.terms))
        return sympy.Add(*sorted(monomials, key=functools.cmp_to_key(sympy.Basic.compare)), evaluate=False)
