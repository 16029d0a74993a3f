"""Nested sums: opening an atom to the sum inside it, and closing a sum into an atom, in its one usual spelling.

A sum maps terms to their coefficients, and `ONE` to its constant. Closing fixes each sum's free scale, merges
exponentials and brings phases into one period, so that one function is one node of the lattice.
"""

import functools
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import sympy

from symciper.algebra.shapes.fixed import LOG
from symciper.algebra.shapes.roots import FITTED_POWER
from symciper.algebra.shapes.shape import Shape
from symciper.algebra.shapes.smooth import GROWTH, STEP
from symciper.algebra.shapes.sums import (
    ACOS,
    ASIN,
    BELL,
    COS,
    EXP,
    HILL,
    LOGISTIC,
    PLAIN,
    RAISED,
    SHAPES,
    SIN,
    SLOTS,
    Outer,
    Slots,
)
from symciper.algebra.terms import (
    COMPOUND,
    ONE,
    Atom,
    Term,
    atoms_in,
    centred,
    compound,
    is_fitted,
    multiply,
    power,
    without_parameters,
)

Sum = dict[Term, float]
Change = Callable[[Atom], Sum | None]

FAR = 30  # in an exponent: beyond it a column is measured from a centre, or a coefficient would be extreme
LARGEST_LOG = 600.0  # of a factor that a float still holds with room to spare


class Unwritable(ArithmeticError):
    """No shape holds a sum, or its function is not real."""


class Scale(NamedTuple):
    """Which of a shape's numbers multiplies an operand (the exponent is 1), or divides it (-1)."""

    place: int
    exponent: int = 1


def scale_of_operand(shape: Shape, operand: int) -> Scale | None:
    """Return the number that can take up a change in the size of one of a shape's operands, if there is one."""
    if shape in SLOTS:
        place = operand - (SLOTS[shape].lead == "operand")
        return Scale(place) if place >= 0 else None
    if shape is BELL:
        return Scale(0, -1)
    return Scale(0) if shape.family and shape.parameters else None


@functools.lru_cache(maxsize=4096)
def unwrap(atom: Atom) -> tuple[Outer, Sum] | None:
    """Return what an atom does, and to which sum, if it is a function of one. The sum must not be changed."""
    shape, operands, numbers = atom.shape, atom.operands, atom.parameters
    if slots := SLOTS.get(shape):
        lead, last = [slots.sign] * (slots.lead == "operand"), [slots.sign] * (slots.lead == "constant")
        return slots.outer, dict(zip((*operands, ONE), (*lead, *numbers, *last), strict=False))
    if shape is FITTED_POWER:
        return EXP, {power(compound(LOG, *operands)): numbers[0]}
    if shape is RAISED:
        return EXP, {multiply(power(compound(LOG, operands[0])), operands[1]): numbers[0]}
    if shape is BELL:
        return EXP, {operands[0]: -1 / numbers[0]}
    if shape is HILL:
        log_factor = -numbers[1] * math.log(abs(numbers[0])) if numbers[0] else math.inf
        if abs(log_factor) > LARGEST_LOG:
            return None
        return PLAIN, {ONE: 1, power(compound(FITTED_POWER, *operands, numbers=numbers[1:])): math.exp(log_factor)}
    if shape is STEP:
        return PLAIN, {ONE: 1, _closed_as(GROWTH, operands[0], *numbers): 1}
    if shape is LOGISTIC:
        (rate, middle), column = numbers, _column(operands[0])
        centre = round(middle, 1 + math.ceil(math.log10(abs(rate)))) if column and abs(rate * middle) > FAR else 0
        operand = power(centred(column.column, centre)) if column else operands[0]
        if abs(rate * (centre - middle)) > LARGEST_LOG:
            return None
        return PLAIN, {ONE: 1, _closed_as(GROWTH, operand, rate): math.exp(rate * (centre - middle))}
    return None


def apply_outer(outer: Outer, inner: Sum) -> Sum:
    """Return a function of a sum."""
    terms, constant = _ordered(inner), inner.get(ONE, 0.0)
    if outer is PLAIN:
        return inner
    if outer is EXP:
        logs = {term: term[0][0].operands[0] for term in terms if _is_lone(term, LOG)}
        factors = [_closed_as(FITTED_POWER, base, inner[term]) for term, base in logs.items()]
        if rest := [term for term in terms if term not in logs]:
            factors.append(_exponential(rest, [inner[term] for term in rest]))
        return {functools.reduce(multiply, factors, ONE): math.exp(constant)}
    if outer in (ASIN, ACOS):
        numbers = [inner[term] for term in (*terms, ONE) if term in inner]
        return {_closed(Slots(outer, len(terms), ONE in inner), terms, numbers): 1.0}
    if ONE in inner and outer is COS:
        return apply_outer(SIN, inner | {ONE: constant + math.pi / 2})
    if not terms:
        return {ONE: math.sin(constant)}
    sign = math.copysign(1, inner[terms[0]])
    numbers = [sign * inner[term] for term in terms] + [math.remainder(sign * constant, math.tau)] * (ONE in inner)
    return {_closed(Slots(outer, len(terms), ONE in inner), terms, numbers): sign if outer is SIN else 1}


def logarithm(inner: Sum) -> Sum:
    """Return the logarithm of a sum, but for a constant."""
    term, _ = as_term(inner, positive=True, shifts=inner.get(ONE, 0) < 0)
    if len(term) == 1 and term[0][1] % 2:  # an even power may be all that keeps it positive
        (atom, exponent), inside = term[0], unwrap(term[0][0])
        return add_sums(
            [(inside[1] if inside and inside[0] is EXP else {power(compound(LOG, power(atom))): 1.0}, exponent)]
        )
    return {power(compound(LOG, term)) if term else ONE: 1.0}


def as_term(inner: Sum, positive: bool = False, shifts: bool = True) -> tuple[Term, float]:
    """Return a sum as one term and its coefficient, which can be made positive for the sake of a root."""
    if len(inner) <= 1:
        return next(iter(inner.items()), (ONE, 0.0))
    terms = _ordered(inner)
    column = _column(terms[0]) if len(terms) == 1 and shifts else None
    if column:
        terms, inner = (
            [plain := power(Atom(column.column))],
            {plain: inner[terms[0]], ONE: inner[ONE] - inner[terms[0]] * column.centre},
        )
    lead = ONE if ONE in inner and not column else terms[0]
    scale = abs(inner[lead]) if positive else inner[lead]
    if len(inner) == 2 and lead == ONE and inner[ONE] == scale and (step := _step(terms[0], inner[terms[0]] / scale)):
        return step, scale
    slots = Slots(PLAIN, len(terms), ONE in inner, "operand" if lead else "constant", round(inner[lead] / scale))
    return _closed(
        slots, terms, [inner[term] / scale for term in (*terms, ONE) if term != lead and term in inner]
    ), scale


def product(factors: Iterable[tuple[Sum, float]]) -> Sum:
    """Multiply powers of sums. A sum stays a factor, unless it is the only one."""
    scale, varying = 1.0, []
    for inner, exponent in factors:
        if len(inner) == 1 and ONE in inner:
            scale *= math.pow(inner[ONE], exponent)
        elif exponent:
            varying.append((inner, exponent))
    if len(varying) == 1 and varying[0][1] == 1 and len(varying[0][0]) > 1:
        return {term: scale * value for term, value in varying[0][0].items()}
    total = ONE
    for inner, exponent in varying:
        term, size = as_term(inner, positive=bool(exponent % 1))
        total, scale = multiply(total, term, exponent), scale * math.pow(size, exponent)
    return {term: scale * value for term, value in _with_one_exponential(total).items()}


def normalize(inner: Sum, change: Change = lambda atom: None) -> Sum:
    """Return a sum in its usual spelling, with other sums in the places of the fitted atoms that ``change`` knows."""

    def value(atom: Atom) -> Sum:
        if (new := change(atom)) is not None:
            return new
        if not is_fitted(atom):
            return {power(atom): 1.0}
        if inside := unwrap(atom):
            return apply_outer(inside[0], normalize(inside[1], change))
        return _read(atom.shape, [normalize({term: 1.0}, change) for term in atom.operands], atom.parameters) or {
            power(atom): 1.0
        }

    def term_value(term: Term) -> Sum:
        if not any(is_fitted(atom) for atom, _ in term):
            return {term: 1.0}
        return product((value(atom), exponent) for atom, exponent in term)

    return add_sums((term_value(term), times) for term, times in inner.items())


def add_sums(sums: Iterable[tuple[Sum, float]]) -> Sum:
    total: Sum = {}
    for inner, times in sums:
        for term, value in inner.items():
            total[term] = total.get(term, 0.0) + times * value
    if not all(map(math.isfinite, total.values())):
        raise Unwritable
    return {term: value for term, value in total.items() if value}


def _read(shape: Shape, operands: list[Sum], numbers: Iterable[float]) -> Sum | None:
    """Return any shape as nested sums, if it is made of their functions."""
    values = dict(zip(shape.operands, operands, strict=True))
    values |= {symbol: {ONE: number} for symbol, number in zip(shape.parameters, numbers, strict=True)}
    outers = {sympy.exp: EXP, sympy.sin: SIN, sympy.cos: COS}

    def read(part: sympy.Expr) -> Sum:
        if part.is_Symbol or part.is_number:
            return values[part] if part.is_Symbol else {ONE: float(part)}
        inner = list(map(read, part.args))
        if part.is_Add:
            return add_sums((summand, 1) for summand in inner)
        if part.is_Mul:
            return product((factor, 1) for factor in inner)
        if part.is_Pow and part.exp.is_Rational and part.exp.q <= 2:
            return product([(inner[0], float(part.exp))])
        if part.is_Pow:
            return apply_outer(EXP, product([(logarithm(inner[0]), 1), (inner[1], 1)]))
        return logarithm(inner[0]) if part.func == sympy.log else apply_outer(outers[part.func], inner[0])

    known = all(call.func in (*outers, sympy.log) for call in shape.template.atoms(sympy.Function))
    return read(shape.template) if known else None


def _with_one_exponential(term: Term) -> Sum:
    """Merge a term's exponentials and fitted powers, with their exponents, and with any plain power of their bases."""
    insides = {
        atom: found[1] for atom, _ in term if (found := unwrap(atom) if atom.parameters else None) and found[0] is EXP
    }
    if not insides:
        return {term: 1.0}
    bases = {atom.operands[0] for atom in insides if atom.shape is FITTED_POWER}
    insides |= {atom: {power(compound(LOG, power(atom))): 1.0} for atom, _ in term if power(atom) in bases}
    insides |= {atom: {atom.operands[0]: 1.0} for atom, _ in term if atom.shape.absorbs}
    rest = tuple(factor for factor in term if factor[0] not in insides)
    merged = apply_outer(EXP, add_sums((insides[atom], exponent) for atom, exponent in term if atom in insides))
    return {multiply(rest, factor): value for factor, value in merged.items()}


def _exponential(terms: list[Term], numbers: list[float]) -> Term:
    """Return the exponential of a sum, as a bell or as a power if it is one."""
    if len(terms) == 1 and numbers[0] < 0 and _is_lone(terms[0], SHAPES[Slots(PLAIN, 1, True, "operand")], 2):
        return _closed_as(BELL, terms[0], -1 / numbers[0])
    for atom, exponent in terms[0] if len(terms) == 1 else ():
        if atom.shape is LOG and exponent == 1:
            return power(compound(RAISED, *atom.operands, multiply(terms[0], power(atom), -1), numbers=numbers))
    return _closed(Slots(EXP, len(terms), False), terms, numbers)


def _step(term: Term, coefficient: float) -> Term | None:
    """Return one plus a multiple of a term as a logistic's or Hill's denominator, if it is one."""
    if coefficient > 0 and _is_lone(term, FITTED_POWER):
        (base,), (exponent,) = term[0][0].operands, term[0][0].parameters
        return _closed_as(HILL, base, coefficient ** (-1 / exponent), exponent)
    if coefficient == 1 and _is_lone(term, GROWTH) and not any(atom.centre for atom in atoms_in([term])):
        return _closed_as(STEP, term[0][0].operands[0], *term[0][0].parameters)
    if coefficient > 0 and _is_lone(term, GROWTH) and (column := _column(term[0][0].operands[0])):
        (rate,) = term[0][0].parameters
        return _closed_as(LOGISTIC, power(Atom(column.column)), rate, column.centre - math.log(coefficient) / rate)
    return None


def _ordered(inner: Sum) -> list[Term]:
    return sorted(
        (term for term in inner if term),
        key=lambda term: (sum(abs(e) for _, e in term), without_parameters(term), term),
    )


def _column(term: Term) -> Atom | None:
    """Return the column, centred or not, that a term is."""
    lone = len(term) == 1 and term[0][1] == 1 and term[0][0].column != COMPOUND and term[0][0].level is None
    return term[0][0] if lone else None


def _is_lone(term: Term, shape: Shape, exponent: float = 1) -> bool:
    return len(term) == 1 and term[0][0].shape is shape and term[0][1] == exponent


def _closed(slots: Slots, terms: list[Term], numbers: list[float]) -> Term:
    if slots not in SHAPES:
        raise Unwritable
    return power(compound(SHAPES[slots], *terms, numbers=numbers))


def _closed_as(shape: Shape, operand: Term, *numbers: float) -> Term:
    return power(compound(shape, operand, numbers=numbers))
