"""Finds whether an equation divides by zero among some points, and whether that makes a pole.

A divisor that has both signs at the points is 0 somewhere between them, or jumps. Bisection finds that spot, and the
equation's values on the way to it show whether they diverge.
"""

from collections.abc import Iterable

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import Term, list_columns
from symciper.arrays import Array, Floats
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.fitting.columns import ColumnScaling, DesignColumns, build_columns_at
from symciper.fitting.linearization import Linearization, evaluate

BISECTIONS = 40
# Distances from a divisor's zero, as shares of the inputs' ranges. Any nearer, 0/0 would be mostly round-off.
DISTANCES = (1e-3, 1e-4, 1e-5, 1e-6)
SETTLED_CHANGE = 1e-6  # A value that changes by less than this share of itself has reached its limit.


@np.errstate(all="ignore")
def may_have_pole(equation: Equation, points: DesignColumns) -> bool:
    """Return whether an equation is undefined at one of some points, or has a divisor with both signs at them."""
    if not np.isfinite(Linearization(points, equation).value).all():
        return True
    return any(_has_both_signs(values) for values in _evaluate_divisors(equation.terms, points))


@np.errstate(all="ignore")
def has_pole(equation: Equation, inputs: Floats) -> bool:
    """Return whether an equation is undefined at one of some points, or grows without bound between two of them.

    A divisor may change its sign without a pole: where the numerator is 0 too, as in sin(x)/x, at a step, or from one
    level of a category to another.
    """
    points = build_columns_at(inputs, ColumnScaling())
    if not np.isfinite(Linearization(points, equation).value).all():
        return True
    used = list(list_columns(equation.terms))
    categorical = [index for index in used if equation.notation.columns[index].levels]
    numeric = [index for index in used if index not in categorical]

    for divisor_index, values in enumerate(_evaluate_divisors(equation.terms, points)):
        if not _has_both_signs(values):
            continue
        starts, ends = _find_sign_changes(inputs, values, numeric, categorical)
        if not starts.shape[1]:
            continue
        zeros = _bisect(equation, divisor_index, starts, ends)
        # Each direction is scaled to span the whole range of the input in which it is longest.
        directions = ends - starts
        ranges = np.ptp(inputs[numeric], axis=1)[:, None]
        directions /= np.nanmax(np.abs(directions[numeric]) / ranges, axis=0)
        if _diverges(equation, zeros, directions) or _diverges(equation, zeros, -directions):
            return True
    return False


def _has_both_signs(values: Floats) -> bool:
    return bool(np.min(values) < 0 < np.max(values))


def _find_sign_changes(
    inputs: Floats, values: Floats, numeric: list[int], categorical: list[int]
) -> tuple[Floats, Floats]:
    """Return the two ends of some segments on which a divisor's values change sign, and no category changes."""
    order = np.lexsort(inputs[[*numeric, *categorical]])  # Neighbours then have the same levels wherever they can.
    order = order[values[order] != 0]
    starts = inputs[:, order[:-1]]
    ends = inputs[:, order[1:]]
    has_same_levels = (starts[categorical] == ends[categorical]).all(axis=0)
    changes = np.flatnonzero(has_same_levels & np.diff(values[order] > 0))
    if len(changes):
        evenly_spaced = np.linspace(0, len(changes) - 1, DIAGNOSTICS_SETTINGS.pole_segments).astype(int)
        changes = changes[np.unique(evenly_spaced)]
    return starts[:, changes], ends[:, changes]


def _bisect(equation: Equation, divisor_index: int, starts: Floats, ends: Floats) -> Floats:
    """Return the point on each segment at which one divisor changes its sign. All segments are bisected at once."""

    def is_positive(points: Floats) -> Array:
        return _evaluate_divisors(equation.terms, build_columns_at(points, ColumnScaling()))[divisor_index] > 0

    starts_positive = is_positive(starts)
    for _ in range(BISECTIONS):
        middles = starts / 2 + ends / 2
        is_like_start = is_positive(middles) == starts_positive
        starts = np.where(is_like_start, middles, starts)
        ends = np.where(is_like_start, ends, middles)
    return starts


def _diverges(equation: Equation, points: Floats, directions: Floats) -> bool:
    """Return whether the value changes ever more on the way to one of some points. Near a limit it changes less."""
    values = [evaluate(equation, points + distance * directions).value for distance in DISTANCES]
    first_change = np.abs(values[1] - values[0])
    last_change = np.abs(values[-1] - values[-2])
    settles = (last_change <= first_change) | (last_change <= SETTLED_CHANGE * np.abs(values[-1]))
    return not (settles & np.isfinite(values[-1])).all()


def _evaluate_divisors(terms: Iterable[Term], points: DesignColumns) -> list[Floats]:
    """Return all that some terms divide by, at any depth, in an order that does not depend on the points."""
    divisors = []
    for atom, exponent in dict.fromkeys(factor for term in terms for factor in term):
        if exponent < 0:
            divisors.append(points.evaluate_unscaled(atom))
        if atom.operands:
            divisors += atom.shape.denominators(*points.evaluate_arguments(atom))
            divisors += _evaluate_divisors(atom.operands, points)
    return divisors
