"""Other spellings of one function: with brackets multiplied out, and as short as a textbook would have it."""

import contextlib
import itertools
import math
from collections.abc import Iterator

from symciper.algebra import nests
from symciper.algebra.equation import Equation
from symciper.algebra.nests import Sum
from symciper.algebra.shapes.roots import FITTED_POWER, ROOTS
from symciper.algebra.shapes.sums import PLAIN
from symciper.algebra.terms import ONE, Atom, Term, compound, fitted_atoms, is_fitted, multiply, power

CANCELLED = 0.03  # of the largest of the parts of a coefficient: what is left may be only their noise


def expanded(inner: Sum) -> Sum:
    """Multiply out the sums and their squares at every depth, and leave out what about cancels."""
    parts: dict[Term, list[float]] = {}
    for term, coefficient in inner.items():
        for choice in itertools.product(*(factor.items() for pair in term for factor in _factors(*pair))):
            for product, value in nests.product(({part: size}, 1) for part, size in choice).items():
                parts.setdefault(product, []).append(coefficient * value)
    return {term: sum(sizes) for term, sizes in parts.items() if abs(sum(sizes)) > CANCELLED * max(map(abs, sizes))}


def common_factor(inner: Sum) -> Term:
    """Return the largest term that divides every term of a sum, in negative powers as well as in positive ones."""
    first, *others = map(dict, inner)
    shared = []
    for atom, exponent in first.items():
        exponents = [exponent, *(term.get(atom, 0) for term in others)]
        if min(exponents) > 0 or max(exponents) < 0:
            shared.append((atom, min(exponents, key=abs)))
    return tuple(shared)


def mirrored(top: Sum) -> Iterator[Sum]:
    """Yield a sum with a step turned round, as 1/(1 + z) = 1 - 1/(1 + 1/z), where that about cancels another term."""
    for term, atom in [(part, factor) for part in top for factor, exponent in part if exponent == -1]:
        outer, inner = nests.unwrap(atom) or (None, {})
        if outer is PLAIN and len(inner) == 2 and ONE in inner:
            stem, height = multiply(term, power(atom)), top[term] / inner[ONE]
            if abs(top.get(stem, 0) + height) < CANCELLED * abs(height):
                turned = nests.product([({part: size for part, size in inner.items() if part}, -1)])
                step = nests.product([({stem: 1.0}, 1), (nests.add_sums([({ONE: 1.0}, 1), (turned, inner[ONE])]), -1)])
                yield nests.add_sums([({t: v for t, v in top.items() if t not in (term, stem)}, 1), (step, -height)])


def plainer(equation: Equation) -> Iterator[Sum]:
    """Yield ever shorter spellings of an equation, such as sqrt(a² + b²) for a·sqrt(1 + b²/a²)."""
    with contextlib.suppress(ArithmeticError, ValueError):
        given = {term: value for value, term in equation.summands_with_constant}
        top = nests.normalize(given)
        if _length(top) < _length(given):
            yield top
        while _length(shortest := min(_cleared(top), key=_length, default=top)) < _length(top):
            yield (top := shortest)
        yield from _without_minus(top)
        upright = {_upright(term): value for term, value in top.items()}
        if upright != top:
            yield upright


def _upright(term: Term) -> Term:
    """Return a term with (1/u)^k as u^(-k), and with (a/b)^(-k) as (b/a)^k."""
    result = ONE
    for atom, exponent in term:
        if atom.shape is FITTED_POWER or atom.shape in ROOTS.values():
            below = [inner < 0 for _, inner in atom.operands[0]]
            if all(below) or (any(below) and exponent * math.prod(atom.parameters) < 0):
                operand = multiply(ONE, atom.operands[0], -1)
                atom = compound(atom.shape, operand, numbers=[-number for number in atom.parameters])
                exponent = exponent if atom.parameters else -exponent
        result = multiply(result, power(atom, exponent))
    return result


def _factors(atom: Atom, exponent: float) -> list[Sum]:
    if atom.shape.joins and exponent in (1, 2):
        return [dict(zip(atom.operands, (1.0, -1.0 if atom.shape.subtracts else 1.0), strict=True))] * int(exponent)
    if not (is_fitted(atom) and (inside := nests.unwrap(atom))):
        return [{power(atom, exponent): 1.0}]
    outer, inner = inside[0], expanded(inside[1])
    if outer is PLAIN and exponent in (1, 2):
        return [inner] * int(exponent)
    return [dict([nests.as_term(nests.product([(nests.apply_outer(outer, inner), exponent)]))])]


def _cleared(top: Sum) -> Iterator[Sum]:
    """Yield a sum with one of the plain sums in it multiplied through by a factor, which is then divided out."""
    for atom in fitted_atoms(top):
        outer, inner = nests.unwrap(atom) or (None, {})
        steps = [power(other, -exponent) for term in inner for other, exponent in term if not is_fitted(other)]
        steps += [multiply(*pair) for pair in itertools.combinations(dict.fromkeys(steps), 2)]
        for step in dict.fromkeys(steps) if outer is PLAIN else ():
            with contextlib.suppress(ArithmeticError, ValueError):
                term, size = nests.as_term({multiply(t, step): value for t, value in inner.items()}, positive=True)
                yield nests.normalize(nests.normalize(top, {atom: {multiply(term, step, -1): size}}.get))


def _without_minus(top: Sum) -> Iterator[Sum]:
    """Yield a lone -1/(1 - z) as 1/(z - 1)."""
    for term, coefficient in top.items() if len(top) == 1 else ():
        for atom, exponent in term:
            outer, inner = nests.unwrap(atom) or (None, {})
            if coefficient < 0 and exponent % 2 == 1 and outer is PLAIN and len(inner) == 2 and min(inner.values()) < 0:
                turned, size = nests.as_term(nests.add_sums([(inner, -1)]), positive=True)
                yield {
                    multiply(multiply(term, power(atom), -exponent), turned, exponent): -coefficient * size**exponent
                }


def _length(inner: Sum) -> float:
    """Count the symbols and signs of a sum, without its coefficients. Of two as long, one with fewer fractions wins."""

    def of_atom(atom: Atom) -> float:
        if is_fitted(atom) and (inside := nests.unwrap(atom)):
            return _length(inside[1]) + (inside[0] is not PLAIN)
        return 1 + 2 * len(atom.parameters) * is_fitted(atom) + sum(map(of_term, atom.operands))

    def of_term(term: Term) -> float:
        above, below = (any(sign * exponent > 0 for _, exponent in term) for sign in (1, -1))
        return sum(1 + of_atom(atom) + (abs(exponent) != 1) for atom, exponent in term) + 1 - 2 * above + below / 4

    return sum(1 + of_term(term) for term in inner) - 1
