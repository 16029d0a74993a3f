"""Opening the laws of formats 1 and 2, which had the form ``link(y) = P / (1 + Q)``.

Such a law becomes a formula with named parameters, as `fit` makes one: a single atom, whose shape is the whole formula
for the target. The atom has the old parameters in their old order, so their covariance carries over unchanged.
"""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.algebra.shapes.shape import OPERANDS, PARAMETERS, Shape, build_shape, get_shape
from symciper.algebra.terms import COMPOUND, ONE, Atom, Term, build_term, erase_structure_parameters, multiply, power
from symciper.errors import InputError
from symciper.results.fitted_model import FittedModel, NamedParameter

LAST_FORMAT_WITH_DENOMINATORS = 2  # and with links other than the noise model's own

# For each link that those formats could name, the target as a function of u0 = P / (1 + Q).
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


def migrate_law(model: FittedModel, link_name: str, numerator_size: int) -> FittedModel:
    """Return an old law as one formula for the target.

    Parameters
    ----------
    model
        The law as it was read: one sum, with the terms of P and then those of Q.
    link_name
        The name of its link.
    numerator_size
        How many of the terms belong to P.
    """
    old_equation, statistics = model.equation, model.statistics
    inverse_link = get_shape(INVERSE_LINKS[link_name])
    if not old_equation.terms:
        return _migrate_constant(model, inverse_link)

    atom = _build_formula_atom(old_equation, inverse_link, numerator_size)
    equation = Equation(old_equation.notation, terms=(power(atom),), coefficients=(Exact(Fraction(1)),), intercept=None)
    names = _name_parameters(old_equation, numerator_size)
    # The new coefficient comes first among the parameters. It is exactly 1, and has no variance.
    largest_target = max(abs(statistics.low[-1]), abs(statistics.high[-1]))
    statistics = replace(
        statistics,
        covariance_root=np.pad(statistics.covariance_root, (1, 0)),
        sensitivities=np.append(largest_target, statistics.sensitivities),
        degrees=(sum(statistics.degrees),),
        named_parameters=tuple(NamedParameter(name, -math.inf, math.inf) for name in names),
        break_errors=(),
    )
    return FittedModel(equation, statistics)


@np.errstate(all="ignore")
def _migrate_constant(model: FittedModel, inverse_link: Shape) -> FittedModel:
    """Compute a constant law on the target's scale, and its standard error by the delta method."""
    old_equation, statistics = model.equation, model.statistics
    old_value = np.array([old_equation.intercept or 0.0])
    value = inverse_link.value(old_value)[0]
    slope = inverse_link.operand_derivatives(old_value)[0]
    if not math.isfinite(value):
        raise InputError("its equation cannot be computed.")
    if old_equation.intercept is None:
        statistics = replace(statistics, covariance_root=np.zeros((1, 1)), sensitivities=np.ones(1))
    else:
        statistics = replace(
            statistics,
            covariance_root=statistics.covariance_root * slope,
            sensitivities=statistics.sensitivities / np.abs(slope),
        )
    return FittedModel(Equation(old_equation.notation, terms=(), coefficients=(), intercept=float(value)), statistics)


def _build_formula_atom(equation: Equation, inverse_link: Shape, numerator_size: int) -> Atom:
    """Return the atom whose shape is ``inverse_link(P / (1 + Q))``."""
    if len(equation.parameters) > len(PARAMETERS):
        raise InputError(
            f"its law has {len(equation.parameters):,} numbers, and one formula can hold {len(PARAMETERS)}."
        )
    writer = _FormulaWriter(equation)
    intercept_symbols = PARAMETERS[: equation.coefficient_slice.start]  # one symbol, or none
    coefficient_symbols = PARAMETERS[equation.coefficient_slice]
    summands = [
        symbol * writer.write_term(term) for symbol, term in zip(coefficient_symbols, equation.terms, strict=True)
    ]
    numerator = sympy.Add(*intercept_symbols, *summands[:numerator_size])
    denominator = sympy.Add(1, *summands[numerator_size:])
    if numerator == 0:
        raise InputError("it has a denominator, but nothing to divide by it.")
    shape = build_shape(inverse_link.template.xreplace({OPERANDS[0]: numerator / denominator}))
    return Atom(COMPOUND, shape, tuple(writer.operands), tuple(equation.parameters))


class _FormulaWriter:
    """Writes terms in a shape's symbols. Fitted atoms are written out, and all other factors become `operands`."""

    def __init__(self, equation: Equation) -> None:
        self.equation = equation
        self.operands: list[Term] = []

    def write_term(self, term: Term) -> sympy.Expr:
        fitted = {atom: exponent for atom, exponent in term if atom in self.equation.fitted_atoms}
        if not fitted:
            return self._write_operand(term)
        # Divisors get an operand of their own, or 2*exp(-a)/b would print as 2*1/b*exp(-a).
        others = {atom: exponent for atom, exponent in term if atom not in fitted}
        positive_powers = build_term({atom: exponent for atom, exponent in others.items() if exponent > 0})
        negative_powers = build_term({atom: exponent for atom, exponent in others.items() if exponent < 0})
        factors = [self._write_fitted_atom(atom) ** sympy.Rational(exponent) for atom, exponent in fitted.items()]
        numerator = sympy.Mul(self._write_operand(positive_powers), *factors)
        return numerator / self._write_operand(multiply(ONE, negative_powers, -1))

    def _write_fitted_atom(self, atom: Atom) -> sympy.Expr:
        """Return an atom's shape with its operands written out, and its parameters numbered as in the equation."""
        operands = [self.write_term(operand) for operand in atom.operands]
        parameter_symbols = PARAMETERS[self.equation.fitted_atoms[atom]]
        substitutions = dict(zip(OPERANDS, operands, strict=False))
        substitutions.update(zip(PARAMETERS, parameter_symbols, strict=False))
        return atom.shape.template.xreplace(substitutions)

    def _write_operand(self, term: Term) -> sympy.Expr:
        """Return the symbol of a term, which becomes an operand when it is first seen."""
        if term == ONE:
            return sympy.S.One
        if term not in self.operands:
            self.operands.append(term)
        if len(self.operands) > len(OPERANDS):
            raise InputError(f"its law has more than the {len(OPERANDS)} operands that one formula can hold.")
        return OPERANDS[self.operands.index(term)]


def _name_parameters(equation: Equation, numerator_size: int) -> list[str]:
    """Name each parameter by its role in the old law. The names hold no fitted values, as a refit changes those."""

    def format_term(term: Term) -> str:
        return str(equation.notation.build_lattice_monomial(term)).replace("**", "^")

    term_names = [format_term(term) for term in erase_structure_parameters(equation.terms)]
    names = [] if equation.intercept is None else ["(constant)"]
    names += term_names[:numerator_size]
    names += [f"{name} (denominator)" for name in term_names[numerator_size:]]
    for atom in equation.fitted_atoms:
        for index in range(len(atom.parameters)):
            names.append(f"{atom.shape.describe_parameter(index)} in {format_term(power(atom))}")

    distinct_names: list[str] = []
    for name in names:
        while name in distinct_names:
            name += "′"
        distinct_names.append(name)
    return distinct_names
