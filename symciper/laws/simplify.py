"""Algebraic rewrites of a law: with its brackets multiplied out, or as short as a textbook would have it."""

import contextlib
import itertools
import math
from collections.abc import Iterator

from symciper.algebra import nested_sums
from symciper.algebra.equation import Equation
from symciper.algebra.nested_sums import Sum
from symciper.algebra.shapes.roots import FITTED_POWER, ROOTS
from symciper.algebra.shapes.sums import PLAIN
from symciper.algebra.terms import ONE, Atom, Term, compound, is_fitted, list_fitted_atoms, multiply, power
from symciper.laws.settings import LAW_SETTINGS


def expand_brackets(law: Sum) -> Sum:
    """Multiply out the sums and their squares at every depth, and leave out the terms that nearly cancel."""
    contributions: dict[Term, list[float]] = {}
    for term, coefficient in law.items():
        factors = [factor for atom, exponent in term for factor in _expand_factor(atom, exponent)]
        for summands in itertools.product(*(factor.items() for factor in factors)):
            product = nested_sums.multiply_sums(({part: size}, 1) for part, size in summands)
            for product_term, value in product.items():
                contributions.setdefault(product_term, []).append(coefficient * value)
    result = {}
    for term, values in contributions.items():
        total = sum(values)
        if abs(total) > LAW_SETTINGS.cancelled_share * max(map(abs, values)):
            result[term] = total
    return result


def find_common_factor(inner: Sum) -> Term:
    """Return the largest term that divides every term of a sum, in negative powers as well as in positive ones."""
    first, *others = map(dict, inner)
    shared = []
    for atom, exponent in first.items():
        exponents = [exponent, *(term.get(atom, 0) for term in others)]
        if min(exponents) > 0 or max(exponents) < 0:
            shared.append((atom, min(exponents, key=abs)))
    return tuple(shared)


def get_bracketed_sum(atom: Atom) -> Sum:
    """Return the sum that an atom is, if it is only a sum in brackets, and otherwise an empty sum."""
    unwrapped = nested_sums.unwrap(atom)
    if unwrapped is None:
        return {}
    outer, inner = unwrapped
    return inner if outer is PLAIN else {}


def mirror_steps(law: Sum) -> Iterator[Sum]:
    """Yield a sum with 1/(1 + z) rewritten as 1 - 1/(1 + 1/z), wherever the new 1 nearly cancels another term."""
    for term, coefficient in law.items():
        for atom, exponent in term:
            denominator = get_bracketed_sum(atom) if exponent == -1 else {}
            if len(denominator) != 2 or ONE not in denominator:
                continue
            numerator = multiply(term, power(atom))
            height = coefficient / denominator[ONE]
            if abs(law.get(numerator, 0) + height) < LAW_SETTINGS.cancelled_share * abs(height):
                varying = {part: size for part, size in denominator.items() if part}
                mirrored = nested_sums.add_sums(
                    [({ONE: 1.0}, 1), (nested_sums.multiply_sums([(varying, -1)]), denominator[ONE])]
                )
                step = nested_sums.multiply_sums([({numerator: 1.0}, 1), (mirrored, -1)])
                rest = {other: value for other, value in law.items() if other not in (term, numerator)}
                yield nested_sums.add_sums([(rest, 1), (step, -height)])


def list_shorter_rewrites(equation: Equation) -> Iterator[Sum]:
    """Yield ever shorter rewrites of an equation, such as sqrt(a² + b²) for a·sqrt(1 + b²/a²)."""
    with contextlib.suppress(ArithmeticError, ValueError):
        given = {term: value for value, term in equation.summands_with_constant}
        law = nested_sums.normalize(given)
        if _measure_sum(law) < _measure_sum(given):
            yield law
        while True:
            shortest = min(_clear_fractions(law), key=_measure_sum, default=law)
            if _measure_sum(shortest) >= _measure_sum(law):
                break
            law = shortest
            yield law
        yield from _absorb_minus_sign(law)
        inverted = {_invert_bases(term): value for term, value in law.items()}
        if inverted != law:
            yield inverted


def _invert_bases(term: Term) -> Term:
    """Return a term with (1/u)^k as u^(-k), and with (a/b)^(-k) as (b/a)^k."""
    result = ONE
    for atom, exponent in term:
        if atom.shape is FITTED_POWER or atom.shape in ROOTS.values():
            base = atom.operands[0]
            divides = [base_exponent < 0 for _, base_exponent in base]
            is_negative_power = exponent * math.prod(atom.parameters) < 0
            if all(divides) or (any(divides) and is_negative_power):
                atom = compound(atom.shape, multiply(ONE, base, -1), parameters=[-value for value in atom.parameters])
                if not atom.parameters:  # a root has no parameter to take the sign
                    exponent = -exponent
        result = multiply(result, power(atom, exponent))
    return result


def _expand_factor(atom: Atom, exponent: float) -> list[Sum]:
    """Return the sums whose product is a power of an atom. A squared sum is listed twice."""
    if atom.shape.needs_equal_units and exponent in (1, 2):
        signs = (1.0, -1.0 if atom.shape.is_difference else 1.0)
        return [dict(zip(atom.operands, signs, strict=True))] * int(exponent)
    unwrapped = nested_sums.unwrap(atom) if is_fitted(atom) else None
    if unwrapped is None:
        return [{power(atom, exponent): 1.0}]
    outer, inner = unwrapped
    inner = expand_brackets(inner)
    if outer is PLAIN and exponent in (1, 2):
        return [inner] * int(exponent)
    term, coefficient = nested_sums.wrap_as_term(
        nested_sums.multiply_sums([(nested_sums.apply_outer(outer, inner), exponent)])
    )
    return [{term: coefficient}]


def _clear_fractions(law: Sum) -> Iterator[Sum]:
    """Yield a law with one of its bracketed sums s rewritten as (m·s)/m, where m cancels one or two factors in s."""
    for atom in list_fitted_atoms(law):
        inner = get_bracketed_sum(atom)
        singles = [power(factor, -exponent) for term in inner for factor, exponent in term if not is_fitted(factor)]
        doubles = [multiply(first, second) for first, second in itertools.combinations(dict.fromkeys(singles), 2)]
        for multiplier in dict.fromkeys(singles + doubles):
            with contextlib.suppress(ArithmeticError, ValueError):
                cleared = {multiply(term, multiplier): value for term, value in inner.items()}
                bracket, scale = nested_sums.wrap_as_term(cleared, positive=True)
                replacements = {atom: {multiply(bracket, multiplier, -1): scale}}
                yield nested_sums.normalize(nested_sums.normalize(law, replacements.get))


def _absorb_minus_sign(law: Sum) -> Iterator[Sum]:
    """Yield a lone -1/(1 - z) as 1/(z - 1)."""
    if len(law) != 1:
        return
    term, coefficient = next(iter(law.items()))
    for atom, exponent in term:
        inner = get_bracketed_sum(atom)
        if coefficient < 0 and exponent % 2 == 1 and len(inner) == 2 and min(inner.values()) < 0:
            negated, scale = nested_sums.wrap_as_term(nested_sums.add_sums([(inner, -1)]), positive=True)
            other_factors = multiply(term, power(atom), -exponent)
            yield {multiply(other_factors, negated, exponent): -coefficient * scale**exponent}


def _measure_sum(inner: Sum) -> float:
    """Count the symbols and signs of a sum, without its coefficients."""
    return sum(1 + _measure_term(term) for term in inner) - 1


def _measure_term(term: Term) -> float:
    length: float = 1  # a term without a numerator is written 1/...
    for atom, exponent in term:
        length += 1 + _measure_atom(atom)
        if abs(exponent) != 1:
            length += 1
    if any(exponent > 0 for _, exponent in term):
        length -= 2  # neither that 1 nor the sign before the first factor is written
    if any(exponent < 0 for _, exponent in term):
        length += 0.25  # of two equally long rewrites, the one with fewer fractions wins
    return length


def _measure_atom(atom: Atom) -> float:
    if not is_fitted(atom):
        return 1 + sum(map(_measure_term, atom.operands))
    unwrapped = nested_sums.unwrap(atom)
    if unwrapped is None:
        return 1 + 2 * len(atom.parameters) + sum(map(_measure_term, atom.operands))
    outer, inner = unwrapped
    return _measure_sum(inner) if outer is PLAIN else _measure_sum(inner) + 1
