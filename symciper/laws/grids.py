"""Grids of candidate functions of one operand, such as exp(rate·u) for thirty rates.

A grid search gives the nonlinear parameters of a new function their starting values. Each grid is relative to the range
of its operand, so a law is found in any unit and at any offset. In this module ``operand`` is the term that a function
is applied to, and ``u`` has the operand's values on the rows.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra import nested_sums
from symciper.algebra.nested_sums import Sum
from symciper.algebra.shapes.shape import Shape
from symciper.algebra.shapes.sums import COS, EXP, SIN
from symciper.algebra.terms import ONE, Term, compound, power
from symciper.arrays import Array, Floats
from symciper.fitting import periodogram
from symciper.laws.settings import LAW_SETTINGS

_RATES = np.geomspace(*LAW_SETTINGS.growth_rates)
_WIDTHS = np.geomspace(*LAW_SETTINGS.peak_widths)


class CandidateGrid(NamedTuple):
    """Factors that have one structure and differ in their parameters.

    Attributes
    ----------
    values
        A row of values for each factor.
    to_sum
        Takes the index of a row, and returns that factor as a sum.
    comes_in_pairs
        Whether laws often add two such factors, as they do two decays or two peaks.
    """

    values: Floats
    to_sum: Callable[[int], Sum]
    comes_in_pairs: bool = False


def build_exponentials(operand: Term, u: Floats) -> CandidateGrid:
    """Return exp(rate·u), for decay and for growth."""
    low, high = u.min(), u.max()
    return _tabulate(
        lambda rate: np.exp(rate * (u - np.where(rate > 0, high, low))),  # shifted, so that it cannot overflow
        lambda rate: nested_sums.apply_outer(EXP, {operand: rate}),
        np.append(-_RATES[::-1], _RATES) / (high - low),
        comes_in_pairs=True,
    )


def build_shifted_functions(operand: Term, u: Floats) -> Iterator[CandidateGrid]:
    """Yield powers and logarithms of the distance |u - origin|, for origins on either side of the range."""
    origins, signs = _choose_origins(u)

    def write_distance(origin: float, sign: float) -> Sum:
        return {operand: sign, ONE: -sign * origin}

    for exponent in LAW_SETTINGS.pole_exponents:
        yield _tabulate(
            lambda origin, sign, exponent=exponent: (sign * (u - origin)) ** exponent,
            lambda origin, sign, exponent=exponent: nested_sums.multiply_sums(
                [(write_distance(origin, sign), exponent)]
            ),
            origins,
            signs,
        )
    yield _tabulate(
        lambda origin, sign: np.log(np.where(sign * origin < 0, 1 - u / origin, sign * (u - origin))),
        lambda origin, sign: nested_sums.apply_log(write_distance(origin, sign)),
        origins,
        signs,
    )
    exponents = LAW_SETTINGS.fitted_pole_exponents
    yield _tabulate(
        lambda origin, sign, exponent: (sign * (u - origin)) ** exponent,
        lambda origin, sign, exponent: write_fitted_power(write_distance(origin, sign), exponent),
        np.repeat(origins, len(exponents)),
        np.repeat(signs, len(exponents)),
        np.tile(exponents, len(origins)),
    )


def build_fitted_powers(operand: Term, u: Floats) -> Iterator[CandidateGrid]:
    """Yield u^k, unless the operand has negative values."""
    if u.min() >= 0:
        yield _tabulate(
            lambda exponent: (u / u.max()) ** exponent,
            functools.partial(write_fitted_power, {operand: 1.0}),
            np.array(LAW_SETTINGS.power_exponents),
            comes_in_pairs=True,
        )


def build_shape_grids(shape: Shape, operand: Term, u: Floats) -> Iterator[CandidateGrid]:
    """Yield each power of a shape with one parameter, and its logarithm, on the shape's own grid of scales."""
    scales = np.sort(shape.build_start_grid(np.sort(u))[:, 0])

    def write_power(scale: float, exponent: float = 1) -> Sum:
        return nested_sums.normalize({power(compound(shape, operand, parameters=[scale]), exponent): 1.0})

    def write_logarithm(scale: float) -> Sum:
        return nested_sums.apply_log(nested_sums.add_sums([(write_power(scale), np.sign(shape.value(u, scale).sum()))]))

    for exponent in shape.exponents:
        yield _tabulate(
            lambda scale, exponent=exponent: shape.value(u, scale) ** exponent,
            functools.partial(write_power, exponent=exponent),
            scales,
        )
    if u.min() > 0:
        yield _tabulate(lambda scale: np.log(np.abs(shape.value(u, scale))), write_logarithm, scales)


def build_slow_waves(operand: Term, u: Floats) -> Iterator[CandidateGrid]:
    """Yield sines and cosines of up to one period, which are too slow for a periodogram."""
    for outer, function in ((SIN, np.sin), (COS, np.cos)):
        yield _tabulate(
            lambda rate, function=function: function(rate * u),
            lambda rate, outer=outer: nested_sums.apply_outer(outer, {operand: rate}),
            np.linspace(*LAW_SETTINGS.slow_wave_angles) / np.abs(u).max(),
        )


def build_zeros(operand: Term, u: Floats) -> Iterator[CandidateGrid]:
    """Yield u - position and its square, for positions inside the range."""
    for exponent in (1, 2):
        yield _tabulate(
            lambda position, exponent=exponent: (u - position) ** exponent,
            lambda position, exponent=exponent: nested_sums.multiply_sums([({operand: 1.0, ONE: -position}, exponent)]),
            u.min() + np.ptp(u) * np.linspace(*LAW_SETTINGS.zero_positions),
        )


def build_gaussians(operand: Term, u: Floats) -> CandidateGrid:
    """Return exp(-((u - position)/width)²)."""
    return _tabulate(
        lambda position, width: np.exp(-(((u - position) / width) ** 2)),
        lambda position, width: nested_sums.apply_outer(EXP, _write_square(operand, position, -(width**-2))),
        *_choose_positions_and_widths(u),
        comes_in_pairs=True,
    )


def build_lorentzians(operand: Term, u: Floats) -> CandidateGrid:
    """Return 1/(1 + ((u - position)/width)²)."""
    return _tabulate(
        lambda position, width: 1 / (1 + ((u - position) / width) ** 2),
        lambda position, width: nested_sums.multiply_sums(
            [({ONE: 1.0} | _write_square(operand, position, width**-2), -1)]
        ),
        *_choose_positions_and_widths(u),
        comes_in_pairs=True,
    )


def build_logistic_steps(centred_operand: Term, u: Floats) -> CandidateGrid:
    """Return 1/(1 + exp(rate·(u - position))), falling and rising.

    The operand may be measured from a centre, but ``u`` has its values from 0.
    """
    atom, _ = centred_operand[0]
    positions, widths = _choose_positions_and_widths(u)
    chosen = slice(LAW_SETTINGS.max_peak_positions, None, 2)  # every other position, without the narrowest width

    def write_step(position: float, rate: float) -> Sum:
        exponential = nested_sums.apply_outer(EXP, {centred_operand: rate, ONE: rate * (atom.centre - position)})
        return nested_sums.multiply_sums([({ONE: 1.0} | exponential, -1)])

    return _tabulate(
        lambda position, rate: 1 / (1 + np.exp(rate * (u - position))),
        write_step,
        np.tile(positions[chosen], 2),
        np.outer((2, -2), 1 / widths[chosen]).ravel(),
        comes_in_pairs=True,
    )


def build_waves(
    operands: Sequence[Term], values: Floats, signal: Floats, table_rows: int, is_first_wave: bool
) -> Iterator[CandidateGrid]:
    """Yield waves near the highest peak of a signal's periodogram, along one operand or across two.

    Parameters
    ----------
    values
        A row of values for each operand.
    signal
        The residuals, times what the wave would be multiplied by.
    table_rows
        The length of the whole table, which sets the highest frequency along one operand.
    is_first_wave
        Whether to look at higher frequencies across two operands.
    """
    if not 0 < np.abs(signal).max() < math.inf:
        return
    if len(values) == 1:
        max_periods = min(max(table_rows / 2, 4), LAW_SETTINGS.max_periods)
    elif is_first_wave:
        max_periods = LAW_SETTINGS.max_first_periods_across
    else:
        max_periods = LAW_SETTINGS.max_periods_across
    peak = _find_spectral_peak(values, signal, max_periods)
    if peak is None:
        return

    spans = np.ptp(values, axis=1)
    rates = math.tau * peak / periodogram.OVERSAMPLING / spans
    middle_angles = rates * (values.min(axis=1) + spans / 2)
    angles = rates[:, None] * values - middle_angles[:, None]

    def write_wave(stretch: float, phase: float, axes: slice = slice(None)) -> Sum:
        inner = dict(zip(operands[axes], (stretch * rates[axes]).tolist(), strict=True))
        return nested_sums.apply_outer(SIN, inner | {ONE: phase - stretch * float(middle_angles[axes].sum())})

    def write_product(first_phase: float, second_phase: float) -> Sum:
        first = write_wave(1, first_phase, slice(0, 1))
        second = write_wave(1, second_phase, slice(1, 2))
        return nested_sums.multiply_sums([(first, 1), (second, 1)])

    # The peak's frequency and those half a bin to either side, each with six phases.
    bin_width = 1 / np.abs(peak).max()
    stretches = (1, 1 - bin_width / 2, 1 + bin_width / 2)
    yield _tabulate(
        lambda stretch, phase: np.sin(stretch * angles.sum(axis=0) + phase),
        write_wave,
        *np.array(list(itertools.product(stretches, np.arange(6) * math.pi / 6))).T,
    )
    if len(values) == 2:  # a product of two waves has the same peak as the wave of their sum
        yield _tabulate(
            lambda first_phase, second_phase: np.sin(angles[0] + first_phase) * np.sin(angles[1] + second_phase),
            write_product,
            *np.array(list(itertools.product(np.arange(4) * math.pi / 4, repeat=2))).T,
        )


def write_fitted_power(base: Sum, exponent: float) -> Sum:
    """Return a sum to a power that is a parameter, as exp(exponent·log(base))."""
    return nested_sums.apply_outer(EXP, nested_sums.add_sums([(nested_sums.apply_log(base), exponent)]))


def _tabulate(
    evaluate: Callable[..., Floats], write: Callable[..., Sum], *parameters: Floats, comes_in_pairs: bool = False
) -> CandidateGrid:
    """Return the grid of a function, with each row scaled to a largest magnitude of 1.

    Each array of ``parameters`` has an entry for each row. ``evaluate`` takes them as columns and returns all values.
    ``write`` takes the parameters of one row and returns its sum. A row that is not finite is set to 0.
    """
    values = evaluate(*(np.asarray(parameter)[:, None] for parameter in parameters))
    sizes = np.abs(values).max(axis=1, keepdims=True)
    values = np.where((sizes > 0) & (sizes < np.inf), values / sizes, 0)

    def to_sum(row: int) -> Sum:
        return write(*(float(parameter[row]) for parameter in parameters))

    return CandidateGrid(values, to_sum, comes_in_pairs)


def _choose_origins(u: Floats) -> tuple[Floats, Floats]:
    """Return points below and above the range of ``u``, and for each the sign of u - point."""
    low, high = u.min(), u.max()
    span = high - low
    # Where the lowest tenth of the rows crowds together, the grid has to come nearer.
    nearest = min(LAW_SETTINGS.near_pole_distance, (np.quantile(u, 0.1) - low) / span)
    nearest = max(nearest, LAW_SETTINGS.min_pole_distance)
    decades = -math.log10(1 / LAW_SETTINGS.near_pole_distance * nearest)
    count = LAW_SETTINGS.pole_distances + int(LAW_SETTINGS.pole_distances_per_decade * decades)
    distances = span * np.geomspace(nearest, LAW_SETTINGS.max_pole_distance, count)
    return np.append(low - distances, high + distances), np.repeat([1.0, -1.0], count)


def _choose_positions_and_widths(u: Floats) -> tuple[Floats, Floats]:
    """Return the positions and widths of peaks, the narrowest first. A narrower peak needs more positions."""
    counts = [
        min(int(LAW_SETTINGS.peak_density / width) + LAW_SETTINGS.min_peak_positions, LAW_SETTINGS.max_peak_positions)
        for width in _WIDTHS
    ]
    shares = np.concatenate([np.linspace(*LAW_SETTINGS.peak_span, count) for count in counts])
    span = np.ptp(u)
    return u.min() + span * shares, span * np.repeat(_WIDTHS, counts)


def _write_square(operand: Term, position: float, coefficient: float) -> Sum:
    """Return coefficient·(operand - position)²."""
    return nested_sums.add_sums([(nested_sums.multiply_sums([({operand: 1.0, ONE: -position}, 2)]), coefficient)])


def _find_spectral_peak(values: Floats, signal: Floats, max_periods: float) -> Array | None:
    """Return the frequency bin of the periodogram's highest peak along each operand, if it stands out of noise."""
    (heights,) = periodogram.compute_periodogram(values[None], signal, max_periods)
    heights[..., : periodogram.OVERSAMPLING // 2] = 0  # it takes half a period to tell a wave from a curve
    peak = np.array(np.unravel_index(heights.argmax(), heights.shape))
    # Along all axes but the last, the upper half of the bins has the negative frequencies.
    peak[:-1] = (peak[:-1] + len(heights) // 2) % len(heights) - len(heights) // 2
    highest_of_noise = math.log(heights.size)
    if not peak.all() or heights.max() < highest_of_noise:
        return None
    return peak
