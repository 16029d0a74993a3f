"""Opening the laws of formats 1 and 2, which had the form ``link(y) = P / (1 + Q)``.

Such a law becomes a formula with named parameters, as `fit` makes one: a single atom, whose shape is the whole formula
for the target and whose numbers are the old ones in their old order. So their covariance carries over as it is.
"""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.algebra.shapes.shape import NUMBERS, OPERANDS, Shape, shape_from, shape_of
from symciper.algebra.terms import COMPOUND, ONE, Atom, Term, blanks, multiply, power, term_of
from symciper.errors import InputError
from symciper.results.fitted_model import FittedModel, NamedParameter

# For each link that those formats could name, the target as a function of P / (1 + Q).
INVERSE_LINKS = {
    "y": "u0",
    "1/y": "1/u0",
    "y^2": "sqrt(u0)",
    "1/y^2": "1/sqrt(u0)",
    "log(y)": "exp(u0)",
    "sin(y)": "asin(u0)",
    "cos(y)": "acos(u0)",
    "logit(y)": "1/(1 + exp(-u0))",
}


def migrate_law(model: FittedModel, link: str, terms_above: int) -> FittedModel:
    """Return an old law as one formula for the target.

    Parameters
    ----------
    finding
        The law as it was read: one sum, with the terms of P and then those of Q.
    link
        The name of its link.
    terms_above
        How many of the terms belong to P.
    """
    old, statistics, inverse = model.equation, model.statistics, shape_of(INVERSE_LINKS[link])
    if not old.terms:
        return _migrate_constant(model, inverse)
    if len(old.parameters) > len(NUMBERS):
        raise InputError(f"its law has {len(old.parameters):,} numbers, and one formula can hold {len(NUMBERS)}.")
    writer = _FormulaWriter(old)
    summands = [
        number * writer.term(term) for number, term in zip(NUMBERS[old.coefficient_slice], old.terms, strict=True)
    ]
    above = sympy.Add(*NUMBERS[: old.coefficient_slice.start], *summands[:terms_above])
    below = sympy.Add(1, *summands[terms_above:])
    if above == 0:
        raise InputError("it has a denominator, but nothing to divide by it.")
    shape = shape_from(inverse.template.xreplace({OPERANDS[0]: above / below}))
    atom = Atom(COMPOUND, shape, tuple(writer.operands), tuple(old.parameters))
    # The coefficient comes first among the numbers. It is exactly 1, and has no variance.
    statistics = replace(
        statistics,
        covariance_root=np.pad(statistics.covariance_root, (1, 0)),
        sensitivities=np.append(max(abs(statistics.low[-1]), abs(statistics.high[-1])), statistics.sensitivities),
        degrees=(sum(statistics.degrees),),
        parameters=tuple(NamedParameter(name, -math.inf, math.inf) for name in _parameter_names(old, terms_above)),
        break_errors=(),
    )
    return FittedModel(Equation(old.notation, (power(atom),), (Exact(Fraction(1)),), None), statistics)


@np.errstate(all="ignore")
def _migrate_constant(model: FittedModel, inverse: Shape) -> FittedModel:
    """Work out the constant on the target's scale, and its error by the delta method."""
    old, statistics = model.equation, model.statistics
    total = np.array([old.intercept or 0.0])
    value, slope = inverse.value(total)[0], inverse.operand_derivatives(total)[0]
    if not math.isfinite(value):
        raise InputError("its equation cannot be computed.")
    if old.intercept is None:
        statistics = replace(statistics, covariance_root=np.zeros((1, 1)), sensitivities=np.ones(1))
    else:
        statistics = replace(
            statistics,
            covariance_root=statistics.covariance_root * slope,
            sensitivities=statistics.sensitivities / np.abs(slope),
        )
    return FittedModel(Equation(old.notation, (), (), float(value)), statistics)


class _FormulaWriter:
    """Writes terms in a shape's symbols. Fitted atoms are written out, and all other factors become operands."""

    def __init__(self, equation: Equation) -> None:
        self.equation = equation
        self.operands: list[Term] = []

    def term(self, term: Term) -> sympy.Expr:
        fitted = {atom: exponent for atom, exponent in term if atom in self.equation.fitted_atoms}
        if not fitted:
            return self._operand(term)
        # Divisors get an operand of their own, or 2*exp(-a)/b would print as 2*1/b*exp(-a).
        above = term_of({atom: exponent for atom, exponent in term if exponent > 0 and atom not in fitted})
        below = term_of({atom: exponent for atom, exponent in term if exponent < 0 and atom not in fitted})
        factors = [self._atom(atom) ** sympy.Rational(exponent) for atom, exponent in fitted.items()]
        return sympy.Mul(self._operand(above), *factors) / self._operand(multiply(ONE, below, -1))

    def _atom(self, atom: Atom) -> sympy.Expr:
        operands = dict(zip(OPERANDS, map(self.term, atom.operands), strict=False))
        numbers = dict(zip(NUMBERS, NUMBERS[self.equation.fitted_atoms[atom]], strict=False))
        return atom.shape.template.xreplace(operands | numbers)

    def _operand(self, term: Term) -> sympy.Expr:
        if term == ONE:
            return sympy.S.One
        if term not in self.operands:
            self.operands.append(term)
        if len(self.operands) > len(OPERANDS):
            raise InputError(f"its law has more than the {len(OPERANDS)} operands that one formula can hold.")
        return OPERANDS[self.operands.index(term)]


def _parameter_names(equation: Equation, terms_above: int) -> list[str]:
    """Name each number by its place in the old law. Fitted numbers are letters there, as a refit changes them."""

    def spell(term: Term) -> str:
        return str(equation.notation.monomial(term)).replace("**", "^")

    terms = list(map(spell, blanks(equation.terms)))
    names = [] if equation.intercept is None else ["(constant)"]
    names += terms[:terms_above]
    names += [f"{term} (denominator)" for term in terms[terms_above:]]
    for atom in equation.fitted_atoms:
        names += [f"{atom.shape.role(index)} in {spell(power(atom))}" for index in range(len(atom.parameters))]
    distinct: list[str] = []
    for name in names:
        while name in distinct:
            name += "′"
        distinct.append(name)
    return distinct
