"""Writing an equation that a search has found as a formula with named parameters, so that it can fill a hole.

A familiar law gets its own parameters, such as a height and a width, as those are what groups share or do not share.
Any other equation gets the letters a, b, c and so on.
"""

import itertools
import string
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import sympy

from symciper.algebra.catalog import POSITIVE_KINDS
from symciper.algebra.equation import Equation
from symciper.algebra.pieces import is_fixed_break
from symciper.algebra.recognition import Match, find_match, parse_law
from symciper.algebra.shapes.breaks import FALLING, RISING
from symciper.algebra.terms import Atom, Term, is_fitted, power
from symciper.results.naming import BASELINE


@dataclass(eq=False)
class Part:
    """An equation as an expression in symbols of its own.

    Attributes
    ----------
    operands
        The symbol of each factor that has no parameters.
    values
        The value of each parameter, by its symbol, which has the parameter's name.
    linear, positive
        The parameters that the expression is proportional to when they are all scaled, and those that are above 0.
    constant
        The parameter that is only added, if there is one.
    """

    expr: sympy.Expr = sympy.S.Zero
    operands: dict[Term, sympy.Dummy] = field(default_factory=dict)
    values: dict[sympy.Symbol, float] = field(default_factory=dict)
    linear: list[sympy.Symbol] = field(default_factory=list)
    positive: list[sympy.Symbol] = field(default_factory=list)
    constant: sympy.Symbol | None = None


def write_part(equation: Equation, taken: Collection[str]) -> Part:
    """Write the sum of an equation's terms, with names for its parameters that are not ``taken``."""
    writer = _Writer(taken)
    part = writer.part
    match = find_match(equation.terms, equation.intercept is not None)
    summands = []
    if match is not None:
        summands.append(writer.write_law(equation, match))
    elif equation.intercept is not None:
        part.constant = writer.add_parameter(equation.intercept, is_linear=True)
        summands.append(part.constant)

    for coefficient, term in equation.summands:
        if match is None or term in match.other_terms:
            summands.append(writer.add_parameter(coefficient, is_linear=True) * writer.write_term(term))
    if match is not None and equation.intercept is not None and not match.split.has_intercept:
        part.constant = writer.add_parameter(equation.intercept, BASELINE, is_linear=True)
        summands.append(part.constant)
    part.expr = sympy.Add(*summands)
    return part


class _Writer:
    """Builds a part, and gives out the names of its parameters."""

    def __init__(self, taken: Collection[str]) -> None:
        self.part = Part()
        self._taken = set(taken)
        self._atoms: dict[Atom, sympy.Expr] = {}

    def add_parameter(self, value: float, name: str | None = None, is_linear: bool = False) -> sympy.Symbol:
        free_name = next(option for option in _generate_names(name) if option not in self._taken)
        self._taken.add(free_name)
        symbol = sympy.Symbol(free_name)
        self.part.values[symbol] = float(value)
        if is_linear:
            self.part.linear.append(symbol)
        return symbol

    def write_law(self, equation: Equation, match: Match) -> sympy.Expr:
        split = match.split
        coefficients = [equation.coefficients[equation.terms.index(term)] for term in match.terms]
        if split.has_intercept:
            coefficients.insert(0, equation.intercept or 0.0)
        values = dict(zip(split.linear_parameters, split.from_coefficients @ coefficients, strict=True)) | match.values

        law = split.law
        symbols = {name: self._write_atom(Atom(column)) for name, column in zip(law.inputs, match.columns, strict=True)}
        for name in law.parameters:
            symbols[name] = self.add_parameter(values[name], name, is_linear=name not in law.kinds)
            if name in law.kinds and law.get_kind(name)[0] in POSITIVE_KINDS:
                self.part.positive.append(symbols[name])
        expr = parse_law(law).xreplace({sympy.Symbol(name): symbol for name, symbol in symbols.items()})
        added = [symbol for symbol in self.part.linear if not (expr - symbol).has(symbol)]
        self.part.constant = added[0] if added else None
        return self.write_term(match.cofactor) * expr

    def write_term(self, term: Term) -> sympy.Expr:
        return sympy.Mul(*(self._write_atom(atom) ** sympy.Rational(exponent) for atom, exponent in term))

    def _write_atom(self, atom: Atom) -> sympy.Expr:
        if atom in self._atoms:
            return self._atoms[atom]
        if is_fixed_break(atom) and atom.shape in (RISING, FALLING):  # a kink has a slope, so it can be fitted
            expr = self._write_shape(atom, [self._write_atom(Atom(atom.column))])
        elif is_fitted(atom):
            expr = self._write_shape(atom, [self.write_term(operand) for operand in atom.operands])
        else:
            expr = self.part.operands[power(atom)] = sympy.Dummy()
        self._atoms[atom] = expr
        return expr

    def _write_shape(self, atom: Atom, operands: list[sympy.Expr]) -> sympy.Expr:
        shape = atom.shape
        arguments = [*operands, *map(self.add_parameter, atom.parameters)]
        return shape.template.xreplace(dict(zip([*shape.operands, *shape.parameters], arguments, strict=True)))


def _generate_names(preferred: str | None) -> Iterator[str]:
    """Yield a preferred name, or else the letters but e, and then the same with a number after it."""
    stems = [preferred] if preferred else [letter for letter in string.ascii_lowercase if letter != "e"]
    yield from stems
    for number in itertools.count(2):
        yield from (f"{stem}_{number}" for stem in stems)
