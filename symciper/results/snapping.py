"""Putting simple numbers, such as 1/2 or 1/(4π), in the place of fitted ones.

A model keeps no rows. But its covariance says where least squares puts the other numbers once one is
fixed: exactly if the fit is linear, and otherwise to first order.
"""

import functools
import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.arrays import Array, Floats
from symciper.errors import InputError
from symciper.fitting.linear import upper
from symciper.notes import Note, Topic
from symciper.results import significance
from symciper.results.fitted_model import FitStatistics, FittedModel

LARGEST_PRODUCT = 1000  # of a numerator and its denominator
POWERS_OF_PI = {0: 0.7, 1: 0.1, -1: 0.1, 2: 0.05, -2: 0.05}  # each with its prior probability
NATS = math.log(LARGEST_PRODUCT**2)  # the range over which the logarithm of an arbitrary number is spread
SURE = 0.75  # the probability above which a number is taken to be a simple one
SYSTEMATIC = 50  # round-off does not average out, so it may be this many standard errors

NOTE = "Some numbers were snapped to exact values. RMSE and R² are inferred; bits and largest error are from before."


def snapped(model: FittedModel, level: float) -> FittedModel:
    """Fix the surest simple number and refit the others, for as long as one is probably simple."""
    equation, statistics = model.equation, model.statistics
    critical = significance.critical(statistics, level)
    if math.isnan(critical):
        raise InputError(
            "This model has as many numbers as it had rows, so it has no standard errors to snap by. "
            "Fit more rows or fewer terms, or pass error bars as sigma when fitting."
        )
    values, exact = equation.parameters, significance.is_exact(statistics)
    fixed = [place for place, one in enumerate(statistics.parameters, 1) if one.low == one.high]
    free = [place for place, value in enumerate(values) if not isinstance(value, Exact) and place not in fixed]
    margin = SYSTEMATIC if exact else 1
    floor = [
        significance.round_off(statistics) / statistics.sensitivities[place] * (place in free)
        for place in range(len(values))
    ]
    spread = np.hstack([margin * statistics.covariance_root, np.diag(floor)])
    with_pi = {"pi", "π"}.isdisjoint(column.name for column in equation.notation.columns)
    geometric = _geometric(equation)
    misses: list[float] = []
    while offers := [
        (*offer, place) for place in free if (offer := _offer(values[place], spread[place], critical, with_pi))
    ]:
        _, simple, place = max(offers)
        free.remove(place)
        moved, narrower, miss = _fixed(values, spread, geometric, place, simple)
        if equation.with_parameters(moved).parameters == moved and np.isfinite(moved).all():  # no two atoms have met
            values, spread, misses = moved, narrower, [*misses, miss]
    if not misses:
        return model
    spread = upper(spread.T / margin).T
    return FittedModel(
        equation.with_parameters(values), _loosened(statistics, spread, [0.0] * len(misses) if exact else misses)
    )


def _offer(value: float, doubts: Floats, critical: float, with_pi: bool) -> tuple[float, Exact] | None:
    """Return a simple number within reach, and its probability, if that is high enough."""
    error = math.hypot(*doubts)
    if not 0 < critical * error < abs(value):  # a number that may be 0 has no size to recognise
        return None
    spellings, sizes, priors = _candidates()
    near = np.flatnonzero((np.abs(sizes - abs(value)) < 2 * critical * error) & (with_pi | (spellings[:, 2] == 0)))
    misses = (sizes[near] - abs(value)) / error
    odds = priors[near] * np.exp(-(misses**2) / 2) / (error * math.sqrt(2 * math.pi)) * abs(value) * NATS
    shares = odds / (1 + odds.sum())
    if not len(near) or shares.max() <= SURE or abs(misses[shares.argmax()]) > critical:
        return None
    above, below, pi = spellings[near[shares.argmax()]].tolist()
    return float(shares.max()), Exact(Fraction(above if value > 0 else -above, below), pi)


@functools.cache
def _candidates() -> tuple[Array, Floats, Floats]:
    """Return the numerator, denominator and power of π of each simple number, its value, and its prior."""
    pairs = ((p, q) for p in range(1, LARGEST_PRODUCT + 1) for q in range(1, LARGEST_PRODUCT // p + 1))
    spellings = np.array([(p, q, pi) for p, q in pairs if math.gcd(p, q) == 1 for pi in POWERS_OF_PI])
    above, below, pi = spellings.T
    priors = (above * below) ** -1.5 * np.array([POWERS_OF_PI[power] for power in pi.tolist()])
    return spellings, above / below * math.pi**pi, priors / priors.sum()


def _geometric(equation: Equation) -> Array:
    """Flag the coefficients of fitted powers and exponentials: it is their logarithms that follow an exponent."""
    flags = np.zeros(len(equation.parameters), bool)
    flags[equation.coefficient_slice] = [any(atom.shape.grows for atom, _ in term) for term in equation.terms]
    return flags


def _fixed(
    values: list[float], spread: Floats, geometric: Array, place: int, simple: Exact
) -> tuple[list[float], Floats, float]:
    """Condition the numbers on one of them. Return them, their spread, and its move in standard errors."""
    value, error, numbers = values[place], math.hypot(*spread[place]), np.array(values)
    miss = (value * math.log(simple / value) if geometric[place] else simple - value) / error
    direction = spread[place] / error
    pull = spread @ direction
    with np.errstate(all="ignore"):
        growth = np.exp(np.where(geometric, miss * pull / numbers, 0))
        moved = np.where(geometric, numbers * growth, numbers + miss * pull).tolist()
        spread = (spread - np.outer(pull, direction)) * growth[:, None]
    moved[place], spread[place] = simple, 0
    return [old if isinstance(old, Exact) else new for old, new in zip(values, moved, strict=True)], spread, miss


def _loosened(statistics: FitStatistics, spread: Floats, misses: list[float]) -> FitStatistics:
    """Return the statistics of a fit with fewer free numbers. Each miss adds its square to the chi-squared."""
    added, freedom = math.fsum(miss**2 for miss in misses), statistics.degrees_of_freedom + len(misses)
    if statistics.noise.known:
        sigma = math.sqrt((np.nan_to_num(statistics.sigma**2 * statistics.degrees_of_freedom) + added) / freedom)
    else:
        widening = math.sqrt((statistics.degrees_of_freedom + added) / freedom)
        sigma, spread = statistics.sigma * widening, spread * widening
    # What one standard error moves the predictions by, from the last free number with the others held.
    free = np.flatnonzero(statistics.covariance_root.any(axis=1))
    alone = upper(statistics.covariance_root[free].T)[-1, -1] * statistics.sensitivities[free[-1]] if added else 0.0
    rmse = math.hypot(statistics.rmse, alone * math.sqrt(added))
    return replace(
        statistics,
        degrees_of_freedom=freedom,
        rmse=rmse,
        r2=1 - (1 - statistics.r2) * (rmse / statistics.rmse) ** 2
        if statistics.r2 < 1 and statistics.rmse
        else statistics.r2,
        sigma=sigma,
        covariance_root=spread,
        notes=tuple({note.text: note for note in (*statistics.notes, Note(Topic.NUMBERS, NOTE))}.values()),
    )
