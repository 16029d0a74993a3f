"""Whether an equation divides by zero somewhere among some points."""

from collections.abc import Iterable, Iterator

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import Term
from symciper.arrays import Floats
from symciper.fitting.columns import Columns
from symciper.fitting.tangent import Tangent


@np.errstate(all="ignore")
def has_pole(equation: Equation, points: Columns) -> bool:
    """Whether it is undefined at a point, or something that it divides by has both signs at them."""
    tangent = Tangent(points, equation)
    divisors = [*_divisors(equation.terms, points), *[tangent.total] * equation.link.divides]
    divisors += [] if tangent.divisor is None else [tangent.divisor]
    return not np.isfinite(tangent.value).all() or any(np.min(values) < 0 < np.max(values) for values in divisors)


def _divisors(terms: Iterable[Term], points: Columns) -> Iterator[Floats]:
    for atom, exponent in {factor for term in terms for factor in term}:
        if exponent < 0:
            yield points.unscaled(atom)
        if atom.operands:
            yield from atom.shape.divisors(*map(points.operand, atom.operands), *atom.numbers)
            yield from _divisors(atom.operands, points)
