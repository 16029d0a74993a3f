"""An equation compiled once for a block of rows: a flat list of calls to its lambdified shapes.

Values come from one pass forward over the list, and all derivatives from one pass back (reverse-mode differentiation).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import ONE, Atom, Term
from symciper.arrays import Floats
from symciper.fitting.columns import DesignColumns

CACHED_PROGRAMS = 256  # for each block: those of one batch of fits


class Product(NamedTuple):
    """A term or an operand: its factors that have no fitted number, and a power of some calls' results."""

    fixed: Term
    powers: list[tuple[int, float]]


class Call(NamedTuple):
    """A fitted atom: the products that are its operands, and where its numbers stand among the equation's."""

    atom: Atom
    operands: list[int]
    numbers: slice
    is_nested: bool


class Values(NamedTuple):
    """One pass forward: each product's fixed part and value, and each call's arguments and result."""

    fixed: Sequence[Floats]
    products: list[Floats]
    arguments: list[list[Floats]]
    results: list[Floats]


class CompiledEquation:
    """The products and the calls of an equation. Each call comes after those inside its operands.

    Attributes
    ----------
    fixed
        For each product, the column of its fixed factors.
    terms
        The products that are the equation's terms.
    """

    def __init__(self, columns: DesignColumns, equation: Equation) -> None:
        self.products: list[Product] = []
        self.fixed: list[Floats] = []
        self.calls: list[Call] = []
        self._inner = equation.fitted_atoms
        self._outer = equation.coefficient_slice
        self._places: dict[Atom, int] = {}
        self.terms = [self._add_product(columns, term, is_scaled=True) for term in equation.terms]

    @classmethod
    def of(cls, columns: DesignColumns, equation: Equation) -> "CompiledEquation":
        """Return an equation's program, which a block keeps for the next step of the same fit."""
        key = equation.terms, equation.intercept is None
        program: CompiledEquation | None = columns.programs.get(key)
        if program is None:
            if len(columns.programs) >= CACHED_PROGRAMS:
                columns.programs.clear()
            program = columns.programs[key] = cls(columns, equation)
        return program

    def evaluate(self, numbers: Floats, fixed: Sequence[Floats] | None = None) -> Values:
        """Compute every product, with some numbers and, if given, other columns for the `fixed` ones."""
        fixed = self.fixed if fixed is None else fixed
        values = Values(fixed, list(fixed), [], [])
        for call in self.calls:
            arguments = [self._multiply(values, operand) for operand in call.operands]
            arguments.extend(numbers[call.numbers])
            values.arguments.append(arguments)
            values.results.append(call.atom.shape.value(*arguments))
        for term in self.terms:
            self._multiply(values, term)
        return values

    def total(self, numbers: Floats, values: Values, samples: int) -> Floats:
        """Return the sum of the constant and the terms."""
        total = np.full(samples, numbers[0] if self._outer.start else 0.0)
        for term, coefficient in zip(self.terms, numbers[self._outer], strict=True):
            total += coefficient * values.products[term]
        return total

    def differentiate(
        self, numbers: Floats, values: Values, rows: Floats, by_products: bool = False
    ) -> dict[int, Floats | float]:
        """Write the sum's derivative by each number into a row. Return those by the products, if they are wanted."""
        rows[: self._outer.start] = 1
        adjoints: dict[int, Floats | float] = {}
        by_results: dict[int, Floats | float] = {}
        for place, term in enumerate(self.terms, self._outer.start):
            rows[place] = values.products[term]
            adjoints[term] = numbers[place]
            self._pass_back(values, term, adjoints[term], by_results)
        for index in reversed(range(len(self.calls))):
            call, arguments, by_result = self.calls[index], values.arguments[index], by_results[index]
            for place, slope in enumerate(call.atom.shape.parameter_derivatives(*arguments), call.numbers.start):
                np.multiply(by_result, slope, out=rows[place])
            if call.is_nested or by_products:
                for operand, slope in zip(call.operands, call.atom.shape.operand_derivatives(*arguments), strict=True):
                    adjoints[operand] = by_result * slope
                    self._pass_back(values, operand, adjoints[operand], by_results)
        if self.calls:
            np.copyto(rows, 0.0, where=np.isnan(rows))  # such as that of x^k by k, where x is 0
        return adjoints

    def _multiply(self, values: Values, index: int) -> Floats:
        product = self.products[index]
        column = values.fixed[index]
        for call, exponent in product.powers:
            column = column * (values.results[call] if exponent == 1 else values.results[call] ** exponent)
        values.products[index] = column
        return column

    def _pass_back(
        self, values: Values, index: int, adjoint: Floats | float, by_results: dict[int, Floats | float]
    ) -> None:
        """Add a product's share to the derivative by each call in it. Nothing is divided, as a result may be 0."""
        powers = self.products[index].powers
        for call, exponent in powers:
            slope = adjoint * values.fixed[index]
            if exponent != 1:
                slope *= exponent * values.results[call] ** (exponent - 1)
            for other, other_exponent in powers:
                if other != call:
                    slope *= values.results[other] ** other_exponent
            by_results[call] = by_results[call] + slope if call in by_results else slope

    def _add_product(self, columns: DesignColumns, term: Term, is_scaled: bool) -> int:
        fixed, powers = term, []
        if self._inner:
            fixed = ONE
            for atom, exponent in term:
                if atom in self._inner:
                    powers.append((self._add_call(columns, atom), exponent))
                else:
                    fixed += ((atom, exponent),)
        self.products.append(Product(fixed, powers))
        self.fixed.append(columns.term(fixed) if is_scaled else columns.operand(fixed))
        return len(self.products) - 1

    def _add_call(self, columns: DesignColumns, atom: Atom) -> int:
        if atom not in self._places:
            operands = [self._add_product(columns, operand, is_scaled=False) for operand in atom.operands]
            is_nested = any(self.products[operand].powers for operand in operands)
            self._places[atom] = len(self.calls)
            self.calls.append(Call(atom, operands, self._inner[atom], is_nested))
        return self._places[atom]
