"""Whether an equation divides by zero somewhere among some points, and whether that makes a pole."""

from collections.abc import Iterable

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import Term, columns_in
from symciper.arrays import Array, Floats
from symciper.fitting.columns import ColumnScaling, DesignColumns, columns_at
from symciper.fitting.linearization import Linearization

SEGMENTS = 32  # on which a divisor changes sign, that are looked into
BISECTIONS = 40
DISTANCES = 1e-3, 1e-4, 1e-5, 1e-6  # from a divisor's zero, as shares of the inputs' ranges: nearer, 0/0 is round-off


@np.errstate(all="ignore")
def may_have_pole(equation: Equation, points: DesignColumns) -> bool:
    """Whether it is undefined at a point, or something that it divides by has both signs at them."""
    if not np.isfinite(Linearization(points, equation).value).all():
        return True
    return any(np.min(values) < 0 < np.max(values) for values in _divisors(equation.terms, points))


@np.errstate(all="ignore")
def has_pole(equation: Equation, inputs: Floats) -> bool:
    """Whether it is undefined at one of some points, or grows without bound between two of them.

    A divisor may change sign with no pole: where the numerator is 0 too, as in sin(x)/x, at a step, or from one
    level of a category to another.
    """
    points = columns_at(inputs, ColumnScaling())
    if not np.isfinite(Linearization(points, equation).value).all():
        return True
    used = list(columns_in(equation.terms))
    categories = [index for index in used if equation.notation.columns[index].levels]
    numeric = [index for index in used if index not in categories]
    for place, values in enumerate(_divisors(equation.terms, points)):
        if not np.min(values) < 0 < np.max(values):
            continue
        # Neighbours in this order have the same levels, wherever that can be.
        order = np.lexsort(inputs[[*numeric, *categories]])
        order = order[values[order] != 0]
        first, second = inputs[:, order[:-1]], inputs[:, order[1:]]
        same_levels = (first[categories] == second[categories]).all(axis=0)
        changes = np.flatnonzero(same_levels & np.diff(values[order] > 0))
        if not len(changes):
            continue
        chosen = changes[np.unique(np.linspace(0, len(changes) - 1, SEGMENTS).astype(int))]
        zeros = _bisect(equation, place, first[:, chosen], second[:, chosen])
        directions = (second - first)[:, chosen]
        directions /= np.nanmax(np.abs(directions[numeric]) / np.ptp(inputs[numeric], axis=1)[:, None], axis=0)
        if _diverges(equation, zeros, directions) or _diverges(equation, zeros, -directions):
            return True
    return False


def _bisect(equation: Equation, place: int, first: Floats, second: Floats) -> Floats:
    """Return where one of the divisors changes sign, on the segments between two sets of points."""

    def is_positive(points: Floats) -> Array:
        return _divisors(equation.terms, columns_at(points, ColumnScaling()))[place] > 0

    sign = is_positive(first)
    for _ in range(BISECTIONS):
        middle = first / 2 + second / 2
        same = is_positive(middle) == sign
        first, second = np.where(same, middle, first), np.where(same, second, middle)
    return first


def _diverges(equation: Equation, points: Floats, directions: Floats) -> bool:
    """Whether the value changes ever more on the way to any of some points. On the way to a limit it changes less."""
    far, nearer, near, nearest = (
        Linearization(columns_at(points + distance * directions, ColumnScaling()), equation).value
        for distance in DISTANCES
    )
    last_change = np.abs(nearest - near)
    settles = (last_change <= np.abs(nearer - far)) | (last_change <= 1e-6 * np.abs(nearest))
    return not (settles & np.isfinite(nearest)).all()


def _divisors(terms: Iterable[Term], points: DesignColumns) -> list[Floats]:
    """Return all that some terms divide by, at any depth, in an order that does not depend on the points."""
    divisors = []
    for atom, exponent in dict.fromkeys(factor for term in terms for factor in term):
        if exponent < 0:
            divisors.append(points.unscaled(atom))
        if atom.operands:
            divisors += atom.shape.divisors(*map(points.operand, atom.operands), *atom.parameters)
            divisors += _divisors(atom.operands, points)
    return divisors
