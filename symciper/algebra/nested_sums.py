"""Nested sums: unwrapping an atom to the sum inside it, and wrapping a sum into an atom in canonical form.

A sum is a dict from terms to their coefficients, in which `ONE` holds the constant. The atom ``sin(2*x + 1)`` unwraps
to the outer function `SIN` and the sum ``{x: 2, ONE: 1}``. A proposer can change that sum like any other, and wrap it
again with `apply_outer`.

One function can be written in many ways, but must be one node of the lattice. So wrapping produces a canonical form:

    the scale of a plain sum moves outside     1/(2 + 6*x*z)      becomes  0.5/(1 + 3*x*z)
    exponentials merge                         exp(2*x)*exp(3*z)  becomes  exp(2*x + 3*z)
    the first frequency is positive            sin(-2*x)          becomes  -sin(2*x)
    phases lie between -π and π                sin(2*x + 7)       becomes  sin(2*x + 0.717)

Gaussians, logistic curves, Hill's equation and powers take their textbook forms. Wrapping can thus leave a coefficient
outside the atom, which is why most functions here return a sum and not a term.

In the formulas of shapes, u0, u1, ... are operands and k0, k1, ... are parameters. These shapes are used by name:

    GROWTH    exp(k0*u0)               BELL  exp(-u0/k0), a Gaussian when u0 is (x + k)**2
    LOGISTIC  1 + exp(k0*(u0 - k1))    HILL  1 + (u0/k0)**k1

The last two are the denominators of their curves. A *fitted atom* is one that holds a parameter, at any depth.

A plain sum is *normalized* by dividing it by one summand's coefficient, so that summand has no parameter. A layout's
``normalized`` says which it is, the "constant" or the first "operand", and its ``sign`` whether 1 or -1 is left.
"""

import functools
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import sympy

from symciper.algebra.shapes.fixed import LOG
from symciper.algebra.shapes.roots import FITTED_POWER
from symciper.algebra.shapes.shape import Shape
from symciper.algebra.shapes.smooth import GROWTH, ONE_PLUS_EXP
from symciper.algebra.shapes.sums import (
    ACOS,
    ASIN,
    BELL,
    COS,
    EXP,
    HILL,
    LAYOUT_BY_SHAPE,
    LOGISTIC,
    PLAIN,
    SHAPE_BY_LAYOUT,
    SIN,
    VARIABLE_POWER,
    Outer,
    SumLayout,
)
from symciper.algebra.terms import (
    COMPOUND,
    ONE,
    Atom,
    Term,
    centred_column,
    compound,
    erase_parameters,
    get_sole_atom,
    is_fitted,
    list_atoms,
    multiply,
    power,
)

Sum = dict[Term, float]
Substitution = Callable[[Atom], Sum | None]  # gives the sum that replaces an atom, or None to keep the atom

# If a logistic's |rate*midpoint| exceeds this, its column is centred, or exp(-rate*midpoint) would be extreme.
_MAX_UNCENTRED_EXPONENT = 30
# The logarithm of the largest factor that a float holds with room to spare.
_MAX_LOG_FACTOR = 600.0

_SHIFTED_OPERAND = SHAPE_BY_LAYOUT[SumLayout(PLAIN, size=1, has_constant=True, normalized="operand")]  # u0 + k0
_OUTER_BY_FUNCTION = {sympy.exp: EXP, sympy.sin: SIN, sympy.cos: COS}


class UnwritableSumError(ArithmeticError):
    """A sum cannot be wrapped: no shape has its layout, or a coefficient is not finite."""


class Scale(NamedTuple):
    """The parameter of a shape that scales an operand.

    Attributes
    ----------
    parameter_index
        The index of the parameter.
    exponent
        1 if the parameter multiplies the operand, and -1 if it divides the operand.
    """

    parameter_index: int
    exponent: int = 1


def find_operand_scale(shape: Shape, operand_index: int) -> Scale | None:
    """Return the parameter that can absorb a rescaling of one of a shape's operands, or None if there is none."""
    if shape in LAYOUT_BY_SHAPE:
        if LAYOUT_BY_SHAPE[shape].normalized != "operand":
            return Scale(operand_index)
        return Scale(operand_index - 1) if operand_index >= 1 else None  # the first operand has no parameter
    if shape is BELL:
        return Scale(0, exponent=-1)
    # A shape that a `Language` can name (by its family) reads its operand as k0*u0, if it has parameters at all.
    return Scale(0) if shape.family and shape.parameters else None


@functools.lru_cache(maxsize=4096)
def unwrap(atom: Atom) -> tuple[Outer, Sum] | None:
    """Return an atom's outer function and inner sum, or None if the atom is no function of a sum.

    The result is cached, so the caller must not change the sum.
    """
    shape = atom.shape
    if shape in LAYOUT_BY_SHAPE:
        return _unwrap_layout(atom, LAYOUT_BY_SHAPE[shape])
    if shape is FITTED_POWER:  # u**k = exp(k*log(u))
        return EXP, {_log_term(atom.operands[0]): atom.parameters[0]}
    if shape is VARIABLE_POWER:  # u**(k*v) = exp(k*v*log(u))
        base, exponent = atom.operands
        return EXP, {multiply(_log_term(base), exponent): atom.parameters[0]}
    if shape is BELL:
        return EXP, {atom.operands[0]: -1 / atom.parameters[0]}
    if shape is HILL:
        return _unwrap_hill(atom)
    if shape is ONE_PLUS_EXP:
        return PLAIN, {ONE: 1, _shape_term(GROWTH, atom.operands[0], *atom.parameters): 1}
    if shape is LOGISTIC:
        return _unwrap_logistic(atom)
    return None


def _unwrap_layout(atom: Atom, layout: SumLayout) -> tuple[Outer, Sum]:
    coefficients = list(atom.parameters)
    if layout.normalized == "operand":
        coefficients.insert(0, layout.sign)
    elif layout.normalized == "constant":
        coefficients.append(layout.sign)
    # If the sum has no constant, the coefficients run out before ONE.
    return layout.outer, dict(zip((*atom.operands, ONE), coefficients, strict=False))


def _unwrap_hill(atom: Atom) -> tuple[Outer, Sum] | None:
    """Rewrite ``1 + (u/m)**n`` as ``1 + m**-n * u**n``, unless that coefficient is too extreme."""
    midpoint, exponent = atom.parameters[:2]
    log_coefficient = -exponent * math.log(abs(midpoint)) if midpoint else math.inf
    if abs(log_coefficient) > _MAX_LOG_FACTOR:
        return None
    fitted_power = _shape_term(FITTED_POWER, atom.operands[0], *atom.parameters[1:])
    return PLAIN, {ONE: 1, fitted_power: math.exp(log_coefficient)}


def _unwrap_logistic(atom: Atom) -> tuple[Outer, Sum] | None:
    """Rewrite ``1 + exp(r*(u - m))`` as ``1 + exp(r*(c - m)) * exp(r*(u - c))``, for a centre c that is usually 0."""
    rate, midpoint = atom.parameters
    operand = atom.operands[0]
    centre: float = 0
    column_atom = _get_column_atom(operand)
    if column_atom is not None:
        if abs(rate * midpoint) > _MAX_UNCENTRED_EXPONENT:
            decimals = 1 + math.ceil(math.log10(abs(rate)))  # enough to keep r*(c - m) small
            centre = round(midpoint, decimals)
        operand = power(centred_column(column_atom.column, centre))
    log_coefficient = rate * (centre - midpoint)
    if abs(log_coefficient) > _MAX_LOG_FACTOR:
        return None
    return PLAIN, {ONE: 1, _shape_term(GROWTH, operand, rate): math.exp(log_coefficient)}


def apply_outer(outer: Outer, inner: Sum) -> Sum:
    """Return a function of a sum, in canonical form."""
    if outer is PLAIN:
        return inner
    if outer is EXP:
        return _apply_exp(inner)
    if outer in (ASIN, ACOS):
        terms = _sort_terms(inner)
        coefficients = [inner[term] for term in (*terms, ONE) if term in inner]
        layout = SumLayout(outer, size=len(terms), has_constant=ONE in inner)
        return {_wrap(layout, terms, coefficients): 1.0}
    return _apply_wave(outer, inner)


def _apply_exp(inner: Sum) -> Sum:
    """Return the exponential of a sum. The constant becomes a coefficient, and ``k*log(u)`` becomes ``u**k``."""
    factors = []
    other_terms = []
    for term in _sort_terms(inner):
        log_atom = _get_atom_of_shape(term, LOG)
        if log_atom is None:
            other_terms.append(term)
        else:
            factors.append(_shape_term(FITTED_POWER, log_atom.operands[0], inner[term]))
    if other_terms:
        factors.append(_wrap_exponential(other_terms, [inner[term] for term in other_terms]))
    return {functools.reduce(multiply, factors, ONE): math.exp(inner.get(ONE, 0.0))}


def _apply_wave(outer: Outer, inner: Sum) -> Sum:
    """Return the sine or cosine of a sum, with a positive first frequency and a phase between -π and π."""
    has_phase = ONE in inner
    phase = inner.get(ONE, 0.0)
    if has_phase and outer is COS:  # cos(z) = sin(z + π/2)
        return _apply_wave(SIN, inner | {ONE: phase + math.pi / 2})
    terms = _sort_terms(inner)
    if not terms:
        return {ONE: math.sin(phase)}
    sign = math.copysign(1, inner[terms[0]])
    parameters = [sign * inner[term] for term in terms]
    if has_phase:
        parameters.append(math.remainder(sign * phase, math.tau))
    wave = _wrap(SumLayout(outer, size=len(terms), has_constant=has_phase), terms, parameters)
    return {wave: sign if outer is SIN else 1}  # the sine is odd, and the cosine is even


def apply_log(inner: Sum) -> Sum:
    """Return the logarithm of a sum, up to an additive constant: ``2 + 6*x`` gives ``log(1 + 3*x)``, without log(2)."""
    # A negative constant gives log(x + k), and not log(k*x - 1).
    term, _ = wrap_as_term(inner, positive=True, as_shift=inner.get(ONE, 0) < 0)
    if not term:
        return {ONE: 1.0}
    atom, exponent = term[0]
    # log(u**n) = n*log(u), but not for an even n, which may be all that keeps the argument positive.
    if len(term) > 1 or exponent % 2 == 0:
        return {_log_term(term): 1.0}
    log_of_atom = _get_exp_argument(atom)
    if log_of_atom is None:
        log_of_atom = {_log_term(power(atom)): 1.0}
    return add_sums([(log_of_atom, exponent)])


def wrap_as_term(inner: Sum, positive: bool = False, as_shift: bool = True) -> tuple[Term, float]:
    """Write a sum as one term and its coefficient: ``2 + 6*x*z`` gives the term ``(1 + 3*x*z)`` and the coefficient 2.

    Parameters
    ----------
    inner
        The sum.
    positive
        Whether to make the coefficient of a sum of several summands positive, so that a root can be taken.
    as_shift
        Whether to write ``a + b*x``, for a column x, as ``b*(x + k)`` and not as ``a*(1 + k*x)``. The parameter
        is then a shift of x, and not a scale. This has no effect on any other sum.
    """
    if len(inner) <= 1:
        return next(iter(inner.items()), (ONE, 0.0))
    terms = _sort_terms(inner)
    column_atom = _get_column_atom(terms[0]) if len(terms) == 1 and as_shift else None
    if column_atom is not None:
        # The shift takes up any centre that the column has.
        slope = inner[terms[0]]
        plain_column = power(Atom(column_atom.column))
        terms = [plain_column]
        inner = {plain_column: slope, ONE: inner[ONE] - slope * column_atom.centre}

    normalized_term = ONE if ONE in inner and column_atom is None else terms[0]
    scale = abs(inner[normalized_term]) if positive else inner[normalized_term]
    if len(inner) == 2 and normalized_term == ONE and inner[ONE] == scale:
        denominator = _match_sigmoid_denominator(terms[0], inner[terms[0]] / scale)
        if denominator is not None:
            return denominator, scale

    layout = SumLayout(
        PLAIN,
        size=len(terms),
        has_constant=ONE in inner,
        normalized="constant" if normalized_term == ONE else "operand",
        sign=round(inner[normalized_term] / scale),
    )
    parameters = [inner[term] / scale for term in (*terms, ONE) if term != normalized_term and term in inner]
    return _wrap(layout, terms, parameters), scale


def multiply_sums(factors: Iterable[tuple[Sum, float]]) -> Sum:
    """Multiply powers of sums, given as (sum, exponent) pairs.

    Sums are not multiplied out: each becomes an atom. The exception is a single sum times constants, which stays a sum.
    """
    scale = 1.0
    varying_factors = []
    for inner, exponent in factors:
        if len(inner) == 1 and ONE in inner:
            scale *= math.pow(inner[ONE], exponent)
        elif exponent:
            varying_factors.append((inner, exponent))

    if len(varying_factors) == 1:
        inner, exponent = varying_factors[0]
        if exponent == 1 and len(inner) > 1:
            return {term: scale * coefficient for term, coefficient in inner.items()}

    total = ONE
    for inner, exponent in varying_factors:
        term, coefficient = wrap_as_term(inner, positive=exponent % 1 != 0)
        total = multiply(total, term, exponent)
        scale *= math.pow(coefficient, exponent)
    return {term: scale * coefficient for term, coefficient in _merge_exponentials(total).items()}


def normalize(inner: Sum, substitute: Substitution = lambda atom: None) -> Sum:
    """Return a sum in canonical form, at every depth.

    ``substitute`` may replace atoms by sums on the way. A term without a fitted atom is kept as it is, so in
    ``x + z*exp(k*t)`` it can replace z and the exponential, but not x.

    The value of the sum can change, because `apply_log` drops the scale of its argument. For example,
    ``(x + 1/3)**k`` becomes ``(1 + 3*x)**k``, and the coefficient outside does not make up for it.
    """

    def normalize_atom(atom: Atom) -> Sum:
        replacement = substitute(atom)
        if replacement is not None:
            return replacement
        if not is_fitted(atom):
            return {power(atom): 1.0}
        unwrapped = unwrap(atom)
        if unwrapped is not None:
            outer, atom_sum = unwrapped
            return apply_outer(outer, normalize(atom_sum, substitute))
        operands = [normalize({operand: 1.0}, substitute) for operand in atom.operands]
        return _convert_shape(atom.shape, operands, atom.parameters) or {power(atom): 1.0}

    def normalize_term(term: Term) -> Sum:
        if not any(is_fitted(atom) for atom, _ in term):
            return {term: 1.0}
        return multiply_sums((normalize_atom(atom), exponent) for atom, exponent in term)

    return add_sums((normalize_term(term), coefficient) for term, coefficient in inner.items())


def add_sums(sums: Iterable[tuple[Sum, float]]) -> Sum:
    """Return the linear combination of some sums, given as (sum, weight) pairs. Terms that cancel drop out."""
    total: Sum = {}
    for inner, weight in sums:
        for term, coefficient in inner.items():
            total[term] = total.get(term, 0.0) + weight * coefficient
    if not all(map(math.isfinite, total.values())):
        raise UnwritableSumError
    return {term: coefficient for term, coefficient in total.items() if coefficient}


def _convert_shape(shape: Shape, operands: list[Sum], parameters: Iterable[float]) -> Sum | None:
    """Rewrite a shape as nested sums, or return None if it has a function other than exp, sin, cos and log."""
    values = dict(zip(shape.operands, operands, strict=True))
    for symbol, value in zip(shape.parameters, parameters, strict=True):
        values[symbol] = {ONE: value}
    for call in shape.template.atoms(sympy.Function):
        if call.func not in _OUTER_BY_FUNCTION and call.func != sympy.log:
            return None
    return _convert_expr(shape.template, values)


def _convert_expr(expr: sympy.Expr, values: dict[sympy.Symbol, Sum]) -> Sum:
    """Evaluate a SymPy expression in the arithmetic of sums, given a sum for each symbol."""
    if expr.is_Symbol:
        return values[expr]
    if expr.is_number:
        return {ONE: float(expr)}
    arguments = [_convert_expr(argument, values) for argument in expr.args]
    if expr.is_Add:
        return add_sums((summand, 1) for summand in arguments)
    if expr.is_Mul:
        return multiply_sums((factor, 1) for factor in arguments)
    if expr.is_Pow:
        base, exponent = arguments
        if expr.exp.is_Rational and expr.exp.q <= 2:  # a term can have a whole or half exponent
            return multiply_sums([(base, float(expr.exp))])
        return apply_outer(EXP, multiply_sums([(apply_log(base), 1), (exponent, 1)]))
    if expr.func == sympy.log:
        return apply_log(arguments[0])
    return apply_outer(_OUTER_BY_FUNCTION[expr.func], arguments[0])


def _merge_exponentials(term: Term) -> Sum:
    """Merge a term's exponentials and fitted powers by adding their logarithms.

    A plain power of the base of a fitted power is merged too, so ``x*x**0.3`` becomes ``x**1.3``.
    """
    logarithms: dict[Atom, Sum] = {}
    for atom, _ in term:
        if atom.parameters:
            argument = _get_exp_argument(atom)
            if argument is not None:
                logarithms[atom] = argument
    if not logarithms:
        return {term: 1.0}

    fitted_bases = {atom.operands[0] for atom in logarithms if atom.shape is FITTED_POWER}
    for atom, _ in term:
        if atom.shape.absorbs_powers:  # exp(u), with no parameter, whose power n is exp(n*u)
            logarithms[atom] = {atom.operands[0]: 1.0}
        elif power(atom) in fitted_bases:
            logarithms[atom] = {_log_term(power(atom)): 1.0}

    other_factors = tuple((atom, exponent) for atom, exponent in term if atom not in logarithms)
    total_logarithm = add_sums((logarithms[atom], exponent) for atom, exponent in term if atom in logarithms)
    merged = apply_outer(EXP, total_logarithm)
    return {multiply(other_factors, factor): coefficient for factor, coefficient in merged.items()}


def _get_exp_argument(atom: Atom) -> Sum | None:
    """Return the sum that an atom is the exponential of, or None if the atom does not unwrap to an exponential."""
    unwrapped = unwrap(atom)
    if unwrapped is None:
        return None
    outer, inner = unwrapped
    return inner if outer is EXP else None


def _wrap_exponential(terms: list[Term], coefficients: list[float]) -> Term:
    """Return the exponential of a sum with no constant, as a Gaussian or as a power if it is one."""
    if len(terms) == 1:
        term = terms[0]
        if coefficients[0] < 0 and _get_atom_of_shape(term, _SHIFTED_OPERAND, exponent=2) is not None:
            return _shape_term(BELL, term, -1 / coefficients[0])
        for atom, exponent in term:
            if atom.shape is LOG and exponent == 1:  # exp(k*v*log(u)) = u**(k*v)
                other_factors = multiply(term, power(atom), -1)
                return power(compound(VARIABLE_POWER, *atom.operands, other_factors, parameters=coefficients))
    return _wrap(SumLayout(EXP, size=len(terms), has_constant=False), terms, coefficients)


def _match_sigmoid_denominator(term: Term, coefficient: float) -> Term | None:
    """Return ``1 + coefficient*term`` as the denominator of a Hill or logistic curve, or None if it is neither."""
    fitted_power = _get_atom_of_shape(term, FITTED_POWER)
    if fitted_power is not None and coefficient > 0:
        (exponent,) = fitted_power.parameters
        midpoint = coefficient ** (-1 / exponent)
        return _shape_term(HILL, fitted_power.operands[0], midpoint, exponent)

    growth = _get_atom_of_shape(term, GROWTH)
    if growth is None:
        return None
    operand = growth.operands[0]
    if coefficient == 1 and not any(atom.centre for atom in list_atoms([term])):
        return _shape_term(ONE_PLUS_EXP, operand, *growth.parameters)
    column_atom = _get_column_atom(operand)
    if column_atom is not None and coefficient > 0:
        (rate,) = growth.parameters
        midpoint = column_atom.centre - math.log(coefficient) / rate
        return _shape_term(LOGISTIC, power(Atom(column_atom.column)), rate, midpoint)
    return None


def _sort_terms(inner: Sum) -> list[Term]:
    """Return the terms of a sum, without the constant, by total degree. Parameter values only break ties."""

    def sort_key(term: Term) -> tuple[float, Term, Term]:
        total_degree = sum(abs(exponent) for _, exponent in term)
        return total_degree, erase_parameters(term), term

    return sorted((term for term in inner if term), key=sort_key)


def _get_column_atom(term: Term) -> Atom | None:
    """Return the atom of a term that is just one numeric column, centred or not, or None for any other term."""
    atom = get_sole_atom(term)
    if atom is None or atom.column == COMPOUND or atom.level is not None:
        return None
    return atom


def _get_atom_of_shape(term: Term, shape: Shape, exponent: float = 1) -> Atom | None:
    """Return the atom of a term that is just one atom of this shape to this exponent, or None for any other term."""
    atom = get_sole_atom(term, exponent)
    return atom if atom is not None and atom.shape is shape else None


def _wrap(layout: SumLayout, terms: list[Term], parameters: list[float]) -> Term:
    """Return the term whose one atom holds a sum with this layout."""
    if layout not in SHAPE_BY_LAYOUT:
        raise UnwritableSumError
    return power(compound(SHAPE_BY_LAYOUT[layout], *terms, parameters=parameters))


def _shape_term(shape: Shape, operand: Term, *parameters: float) -> Term:
    return power(compound(shape, operand, parameters=parameters))


def _log_term(operand: Term) -> Term:
    return power(compound(LOG, operand))
