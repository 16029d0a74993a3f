"""New atoms to try, on grids that follow their operand's range: so a law is found in any unit, at any offset."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra import nests
from symciper.algebra.nests import Sum
from symciper.algebra.shapes.shape import Shape
from symciper.algebra.shapes.sums import COS, EXP, SIN
from symciper.algebra.terms import ONE, Term, compound, power
from symciper.arrays import Floats
from symciper.fitting import periodogram

RATES = np.geomspace(0.4, 150, 15)  # across the range
WIDTHS = np.geomspace(0.01, 0.5, 8)  # of a peak or a step, as shares of the range
POWERS = np.array([-4.6, -3.3, -2.4, -1.6, -1.25, -0.75, -0.3, 0.3, 0.7, 1.3, 1.7, 2.4, 3.3, 4.6])
MOST_PLACES = 50
MOST_TURNS = 2048  # of a wave along one operand
SLOW_ACROSS, FAST_ACROSS = 8, 32  # along each of two, whose periodogram takes the square of that


class CandidateGrid(NamedTuple):
    """Factors of one structure, a row of values for each, and the way to spell the one in a row.

    ``twins`` says whether laws add up two of them.
    """

    values: Floats
    spelt: Callable[[int], Sum]
    twins: bool = False


def shelf(
    function: Callable[..., Floats], spelt: Callable[..., Sum], *numbers: Floats, twins: bool = False
) -> CandidateGrid:
    """Lay out a function for each of some numbers, scaled to a size of 1."""
    values = function(*(np.asarray(column)[:, None] for column in numbers))
    sizes = np.abs(values).max(axis=1, keepdims=True)
    values = np.where((sizes > 0) & (sizes < np.inf), values / sizes, 0)
    return CandidateGrid(values, lambda row: spelt(*(float(column[row]) for column in numbers)), twins)


def bends(operand: Term, u: Floats) -> Iterator[CandidateGrid]:
    """Yield growth and decay at each rate; and poles, roots and logarithms from each distance beyond the range."""
    low, high = u.min(), u.max()
    span = high - low
    yield shelf(
        lambda rate: np.exp(rate * (u - np.where(rate > 0, high, low))),
        lambda rate: nests.apply_outer(EXP, {operand: rate}),
        np.append(-RATES[::-1], RATES) / span,
        twins=True,
    )
    nearest = max(min(0.01, (np.quantile(u, 0.1) - low) / span), 1e-6)
    gaps = span * np.geomspace(nearest, 6, 10 + int(-1.5 * math.log10(100 * nearest)))
    places, signs = np.append(low - gaps, high + gaps), np.repeat([1.0, -1.0], len(gaps))

    def distance(place: float, sign: float) -> Sum:
        return {operand: sign, ONE: -sign * place}

    for exponent in (-2, -1, -0.5, 0.5, 1, 2, 3):
        yield shelf(
            lambda place, sign, exponent=exponent: (sign * (u - place)) ** exponent,
            lambda place, sign, exponent=exponent: nests.product([(distance(place, sign), exponent)]),
            places,
            signs,
        )
    yield shelf(
        lambda place, sign: np.log(np.where(sign * place < 0, 1 - u / place, sign * (u - place))),
        lambda place, sign: nests.logarithm(distance(place, sign)),
        places,
        signs,
    )
    yield shelf(
        lambda place, sign, exponent: (sign * (u - place)) ** exponent,
        lambda place, sign, exponent: _raised(distance(place, sign), exponent),
        *(np.repeat(column, 6) for column in (places, signs)),
        np.tile([-3.3, -1.6, -0.3, 0.3, 1.6, 3.5], len(places)),
    )


def powers(operand: Term, u: Floats) -> Iterator[CandidateGrid]:
    if u.min() >= 0:
        yield shelf(
            lambda exponent: (u / u.max()) ** exponent, functools.partial(_raised, {operand: 1.0}), POWERS, twins=True
        )


def listed(shape: Shape, operand: Term, u: Floats) -> Iterator[CandidateGrid]:
    """Yield each power of a shape with one number, and its logarithm, on the shape's own grid."""
    scales = np.sort(shape.grid(np.sort(u))[:, 0])

    def spelt(scale: float, exponent: float = 1) -> Sum:
        return nests.normalize({power(compound(shape, operand, numbers=[scale]), exponent): 1.0})

    def log(scale: float) -> Sum:
        return nests.logarithm(nests.add_sums([(spelt(scale), np.sign(shape.value(u, scale).sum()))]))

    for exponent in shape.exponents:
        yield shelf(
            lambda scale, exponent=exponent: shape.value(u, scale) ** exponent,
            functools.partial(spelt, exponent=exponent),
            scales,
        )
    if u.min() > 0:
        yield shelf(lambda scale: np.log(np.abs(shape.value(u, scale))), log, scales)


def swings(operand: Term, u: Floats) -> Iterator[CandidateGrid]:
    """Yield sines and cosines of up to one period, which are too slow for a periodogram."""
    for outer, function in ((SIN, np.sin), (COS, np.cos)):
        yield shelf(
            lambda rate, function=function: function(rate * u),
            lambda rate, outer=outer: nests.apply_outer(outer, {operand: rate}),
            np.linspace(0.4, 6.4, 16) / np.abs(u).max(),
        )


def features(operand: Term, u: Floats, grown: Term) -> Iterator[CandidateGrid]:
    """Yield zeros, bells, Lorentzians and steps, at each place and width. ``grown`` is the operand in an exponent."""
    low, span = u.min(), np.ptp(u)
    spots = [np.linspace(-0.1, 1.1, min(int(1.7 / width) + 4, MOST_PLACES)) for width in WIDTHS]
    places, widths = low + span * np.concatenate(spots), span * np.repeat(WIDTHS, list(map(len, spots)))

    def square(place: float, times: float) -> Sum:
        return nests.add_sums([(nests.product([({operand: 1.0, ONE: -place}, 2)]), times)])

    for exponent in (1, 2):
        yield shelf(
            lambda place, exponent=exponent: (u - place) ** exponent,
            lambda place, exponent=exponent: nests.product([({operand: 1.0, ONE: -place}, exponent)]),
            low + span * np.linspace(0.02, 0.98, 13),
        )
    yield shelf(
        lambda place, width: np.exp(-(((u - place) / width) ** 2)),
        lambda place, width: nests.apply_outer(EXP, square(place, -(width**-2))),
        places,
        widths,
        twins=True,
    )
    yield shelf(
        lambda place, width: 1 / (1 + ((u - place) / width) ** 2),
        lambda place, width: nests.product([({ONE: 1.0} | square(place, width**-2), -1)]),
        places,
        widths,
        twins=True,
    )
    centre = grown[0][0].centre
    yield shelf(
        lambda place, rate: 1 / (1 + np.exp(rate * (u - place))),
        lambda place, rate: nests.product(
            [({ONE: 1.0} | nests.apply_outer(EXP, {grown: rate, ONE: rate * (centre - place)}), -1)]
        ),
        np.tile(places[MOST_PLACES::2], 2),
        np.outer((2, -2), 1 / widths[MOST_PLACES::2]).ravel(),
        twins=True,
    )


def waves(operands: Sequence[Term], values: Floats, pulled: Floats, rows: int, fast: bool) -> Iterator[CandidateGrid]:
    """Yield the strongest waves in some weighted errors: along one operand, or across two.

    ``rows`` is the length of the whole table, which sets the highest frequency. ``fast`` raises it across two.
    """
    if not 0 < np.abs(pulled).max() < math.inf:
        return
    low, spans = values.min(axis=1), np.ptp(values, axis=1)
    most = min(max(rows / 2, 4), MOST_TURNS) if len(values) == 1 else FAST_ACROSS if fast else SLOW_ACROSS
    (heights,) = periodogram.periodogram(values[None], pulled, most)
    heights[..., : periodogram.FINE // 2] = 0  # half a period tells a wave from a curve
    peak = np.array(np.unravel_index(heights.argmax(), heights.shape))
    peak[:-1] = (peak[:-1] + len(heights) // 2) % len(heights) - len(heights) // 2
    if not peak.all() or heights.max() < math.log(heights.size):  # noise has a peak about so high
        return
    rates, step = math.tau * peak / periodogram.FINE / spans, 1 / np.abs(peak).max()
    times, phases = np.array(list(itertools.product((1, 1 - step / 2, 1 + step / 2), np.arange(6) * math.pi / 6))).T
    middles = rates * (low + spans / 2)
    angles = rates[:, None] * values - middles[:, None]

    def wave(by: float, phase: float, axes: slice = slice(None)) -> Sum:
        inner = dict(zip(operands[axes], (by * rates[axes]).tolist(), strict=True))
        return nests.apply_outer(SIN, inner | {ONE: phase - by * float(middles[axes].sum())})

    yield shelf(lambda by, phase: np.sin(by * angles.sum(axis=0) + phase), wave, times, phases)
    if len(values) == 2:  # a product of two waves has the same peak as the wave of their sum
        yield shelf(
            lambda first, second: np.sin(angles[0] + first) * np.sin(angles[1] + second),
            lambda first, second: nests.product([(wave(1, first, slice(1)), 1), (wave(1, second, slice(1, 2)), 1)]),
            *np.array(list(itertools.product(np.arange(4) * math.pi / 4, repeat=2))).T,
        )


def _raised(base: Sum, exponent: float) -> Sum:
    return nests.apply_outer(EXP, nests.add_sums([(nests.logarithm(base), exponent)]))
