"""Compiles an equation, for one block of rows, into a flat list of function calls.

Values come from one pass forward over the list, and all derivatives from one pass back. That is reverse-mode
automatic differentiation, in which the *adjoint* of a value is the derivative of the equation's sum by that value.

For example, ``a*x*exp(k*y)`` has one *call*, ``exp(k*u)``, and two *products*: the call's operand ``y``, and the term,
which is the fixed column ``x`` times the call's result.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import ONE, Atom, Term
from symciper.arrays import Floats
from symciper.fitting.columns import DesignColumns

MAX_CACHED_EQUATIONS = 256  # for each block, which is enough for one batch of fits

Adjoints = dict[int, Floats | float]  # by the index of a product or of a call


class Product(NamedTuple):
    """A term of the equation, or an operand of a call.

    Attributes
    ----------
    fixed
        The factors that have no fitted parameter.
    powers
        The other factors, each as the index of a call and an exponent.
    """

    fixed: Term
    powers: list[tuple[int, float]]


class Call(NamedTuple):
    """An atom that has fitted parameters.

    Attributes
    ----------
    operands
        The indices of the products that are its operands.
    parameter_slice
        Where its parameters stand among the equation's.
    is_nested
        Whether an operand contains another call.
    """

    atom: Atom
    operands: list[int]
    parameter_slice: slice
    is_nested: bool


class ForwardPass(NamedTuple):
    """The values of one pass forward: each product's fixed part and value, and each call's arguments and result."""

    fixed: Sequence[Floats]
    products: list[Floats]
    arguments: list[list[Floats]]
    results: list[Floats]


class CompiledEquation:
    """The products and the calls of an equation. Each call comes after the calls inside its operands.

    Attributes
    ----------
    fixed
        For each product, the column of its fixed factors.
    terms
        The indices of the products that are the equation's terms.
    """

    def __init__(self, columns: DesignColumns, equation: Equation) -> None:
        self.products: list[Product] = []
        self.fixed: list[Floats] = []
        self.calls: list[Call] = []
        self._parameter_slices = equation.fitted_atoms
        self._coefficient_slice = equation.coefficient_slice  # It starts at 1 if there is a constant term.
        self._call_indices: dict[Atom, int] = {}
        self.terms = [self._add_product(columns, term, is_scaled=True) for term in equation.terms]

    @classmethod
    def get_or_compile(cls, columns: DesignColumns, equation: Equation) -> "CompiledEquation":
        """Return a compiled equation, which the block's columns keep for the next step of the same fit."""
        cache = columns.compiled_equations
        key = (equation.terms, equation.intercept is None)
        compiled: CompiledEquation | None = cache.get(key)
        if compiled is None:
            if len(cache) >= MAX_CACHED_EQUATIONS:
                cache.clear()
            compiled = cls(columns, equation)
            cache[key] = compiled
        return compiled

    def evaluate(self, parameters: Floats, fixed: Sequence[Floats] | None = None) -> ForwardPass:
        """Compute every call and product. If ``fixed`` is given, it replaces the columns of the fixed factors."""
        if fixed is None:
            fixed = self.fixed
        values = ForwardPass(fixed, products=list(fixed), arguments=[], results=[])
        for call in self.calls:
            arguments = [self._compute_product(values, operand) for operand in call.operands]
            arguments.extend(parameters[call.parameter_slice])
            values.arguments.append(arguments)
            values.results.append(call.atom.shape.value(*arguments))
        for term in self.terms:
            self._compute_product(values, term)
        return values

    def compute_sum(self, parameters: Floats, values: ForwardPass, sample_count: int) -> Floats:
        """Return the constant term plus each term times its coefficient."""
        constant = parameters[0] if self._coefficient_slice.start else 0.0
        total = np.full(sample_count, constant)
        for term, coefficient in zip(self.terms, parameters[self._coefficient_slice], strict=True):
            total += coefficient * values.products[term]
        return total

    def differentiate(
        self, parameters: Floats, values: ForwardPass, jacobian: Floats, by_products: bool = False
    ) -> Adjoints:
        """Write the derivative of the sum by each parameter into a row of ``jacobian``.

        Return the adjoints of the products. They cover every operand only if ``by_products`` is true.
        """
        first_coefficient = self._coefficient_slice.start
        jacobian[:first_coefficient] = 1
        product_adjoints: Adjoints = {}
        call_adjoints: Adjoints = {}
        for row, term in enumerate(self.terms, first_coefficient):
            jacobian[row] = values.products[term]
            product_adjoints[term] = parameters[row]
            self._backpropagate(values, term, product_adjoints[term], call_adjoints)

        for index in reversed(range(len(self.calls))):
            call = self.calls[index]
            shape = call.atom.shape
            arguments = values.arguments[index]
            adjoint = call_adjoints[index]
            for row, derivative in enumerate(shape.parameter_derivatives(*arguments), call.parameter_slice.start):
                np.multiply(adjoint, derivative, out=jacobian[row])
            if call.is_nested or by_products:
                for operand, derivative in zip(call.operands, shape.operand_derivatives(*arguments), strict=True):
                    product_adjoints[operand] = adjoint * derivative
                    self._backpropagate(values, operand, product_adjoints[operand], call_adjoints)

        if self.calls:  # The derivative of x^k by k, for one, comes out as NaN where x is 0.
            np.copyto(jacobian, 0.0, where=np.isnan(jacobian))
        return product_adjoints

    def _compute_product(self, values: ForwardPass, index: int) -> Floats:
        """Compute a product from the results of its calls, and record it in ``values``."""
        column = values.fixed[index]
        for call, exponent in self.products[index].powers:
            result = values.results[call]
            column = column * (result if exponent == 1 else result**exponent)
        values.products[index] = column
        return column

    def _backpropagate(self, values: ForwardPass, index: int, adjoint: Floats | float, call_adjoints: Adjoints) -> None:
        """Pass a product's adjoint on to each call in it, by the product rule.

        The other factors are multiplied out. Dividing the product by the call's result would fail where that is 0.
        """
        powers = self.products[index].powers
        for call, exponent in powers:
            contribution = adjoint * values.fixed[index]
            if exponent != 1:
                contribution *= exponent * values.results[call] ** (exponent - 1)
            for other_call, other_exponent in powers:
                if other_call != call:
                    contribution *= values.results[other_call] ** other_exponent
            if call in call_adjoints:
                contribution = call_adjoints[call] + contribution
            call_adjoints[call] = contribution

    def _add_product(self, columns: DesignColumns, term: Term, is_scaled: bool) -> int:
        """Add a product, after the calls in it, and return its index. Terms are scaled, and operands are not."""
        fixed = term
        powers = []
        if self._parameter_slices:
            fixed = ONE
            for atom, exponent in term:
                if atom in self._parameter_slices:
                    powers.append((self._add_call(columns, atom), exponent))
                else:
                    fixed += ((atom, exponent),)
        self.products.append(Product(fixed, powers))
        self.fixed.append(columns.evaluate_term(fixed) if is_scaled else columns.evaluate_operand(fixed))
        return len(self.products) - 1

    def _add_call(self, columns: DesignColumns, atom: Atom) -> int:
        """Return the index of an atom's call, which is added if it is new."""
        if atom not in self._call_indices:
            operands = [self._add_product(columns, operand, is_scaled=False) for operand in atom.operands]
            is_nested = any(self.products[operand].powers for operand in operands)
            self._call_indices[atom] = len(self.calls)
            self.calls.append(Call(atom, operands, self._parameter_slices[atom], is_nested))
        return self._call_indices[atom]
