"""Snapping fitted parameters to simple numbers, such as 1/2 or 1/(4π).

A simple number is a small fraction times a power of π. Bayes's rule weighs each simple number near a parameter
against the hypothesis that the parameter is arbitrary. The most probable snap is made first, and then the other
parameters are refitted.

A model keeps no rows, so refitting is done by conditioning the parameters' normal distribution on the snapped value.
That gives the least-squares solution exactly if the fit is linear, and otherwise to first order.
"""

import functools
import math
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.algebra.groups import PerGroup
from symciper.arrays import Array, Floats
from symciper.errors import InputError
from symciper.fitting.linear import factor_matrix
from symciper.notes import Note, Topic
from symciper.results import significance
from symciper.results.fitted_model import FitStatistics, FittedModel, LikelihoodSummary, Profiles
from symciper.results.groups import follow_shared_parameters
from symciper.results.settings import RESULTS_SETTINGS

# The logarithm of an arbitrary parameter is uniform over an interval of this width, which the fractions span too.
LOG_RANGE = math.log(RESULTS_SETTINGS.max_fraction_product**2)

NOTE = "Some numbers were snapped to exact values. RMSE and R² are inferred; bits and largest error are from before."


class SimpleNumbers(NamedTuple):
    """All positive simple numbers, as parallel arrays. A value is numerator/denominator times π to its power."""

    numerators: Array
    denominators: Array
    pi_powers: Array
    values: Floats
    priors: Floats


class Snap(NamedTuple):
    """A simple value for the parameter with an index. Snaps are ordered by their posterior probability."""

    probability: float
    value: Exact
    parameter_index: int


def snap_parameters(model: FittedModel, level: float) -> FittedModel:
    """Make the most probable snap and refit the other parameters, until no snap is probable enough."""
    equation, statistics = model.equation, model.statistics
    critical_value = significance.compute_critical_value(statistics, level)
    if math.isnan(critical_value):
        raise InputError(
            "This model has as many numbers as it had rows, so it has no standard errors to snap by. "
            "Fit more rows or fewer terms, or pass error bars as sigma when fitting."
        )
    values = equation.parameters
    free_indices = _find_free_parameters(model)
    is_exact_fit = significance.is_exact(statistics)
    margin = RESULTS_SETTINGS.round_off_margin if is_exact_fit else 1
    covariance_root = _widen_for_round_off(statistics, margin, free_indices)
    allow_pi = {"pi", "π"}.isdisjoint(column.name for column in equation.notation.columns)
    is_logarithmic = _flag_logarithmic_parameters(equation)

    z_scores: list[float] = []
    while True:
        snaps = [_propose_snap(values, covariance_root, index, critical_value, allow_pi) for index in free_indices]
        snap = max((proposed for proposed in snaps if proposed is not None), default=None)
        if snap is None:
            break
        free_indices.remove(snap.parameter_index)
        new_values, new_root, z_score = _condition_on_snap(values, covariance_root, is_logarithmic, snap)
        # The parameters do not read back the same if the snap has made two atoms equal.
        if equation.with_parameters(new_values).parameters == new_values and np.isfinite(new_values).all():
            values = new_values
            covariance_root = new_root
            z_scores.append(z_score)

    if not z_scores:
        return model
    if is_exact_fit:
        z_scores = [0.0] * len(z_scores)  # the moves only undid round-off
    square_root = factor_matrix(covariance_root.T / margin).T
    snapped = FittedModel(equation.with_parameters(values), _update_statistics(statistics, square_root, z_scores))
    if equation.per_group:
        held = [index for index in _find_free_parameters(model) if isinstance(values[index], Exact)]
        return follow_shared_parameters(model, snapped, held)
    return snapped


def _find_free_parameters(model: FittedModel) -> list[int]:
    """Return the indices of the parameters that are shared, and neither exact already nor fixed by the user."""
    named = enumerate(model.statistics.named_parameters, start=1)  # they follow the formula's coefficient
    fixed_indices = {index for index, parameter in named if parameter.low == parameter.high}
    return [
        index
        for index, value in enumerate(model.equation.parameters)
        if not isinstance(value, Exact | PerGroup) and index not in fixed_indices
    ]


def _widen_for_round_off(statistics: FitStatistics, margin: float, free_indices: list[int]) -> Floats:
    """Return the covariance root times a margin, with a further column for each free parameter's own round-off."""
    free_mask = np.zeros(len(statistics.sensitivities))
    free_mask[free_indices] = 1.0
    round_off_errors = significance.compute_round_off(statistics) / statistics.sensitivities * free_mask
    return np.hstack([margin * statistics.covariance_root, np.diag(round_off_errors)])


def _flag_logarithmic_parameters(equation: Equation) -> Array:
    """Flag the coefficients of fitted powers and exponentials, whose logarithms are linear in the exponent."""
    flags = np.zeros(len(equation.parameters), bool)
    for index, term in enumerate(equation.terms, start=equation.coefficient_slice.start):
        flags[index] = any(atom.shape.has_log_coefficient for atom, _ in term)
    return flags


def _propose_snap(
    values: list[float], covariance_root: Floats, index: int, critical_value: float, allow_pi: bool
) -> Snap | None:
    """Return the most probable simple value of a parameter, if it is probable enough and in the confidence interval."""
    magnitude = abs(values[index])
    standard_error = math.hypot(*covariance_root[index])
    if not 0 < critical_value * standard_error < magnitude:  # a parameter that may be 0 has no size to recognise
        return None

    simple = _list_simple_numbers()
    is_near = np.abs(simple.values - magnitude) < 2 * critical_value * standard_error
    if not allow_pi:
        is_near &= simple.pi_powers == 0
    near = np.flatnonzero(is_near)
    if not len(near):
        return None

    # The odds are a normal density about each simple number, over an arbitrary one's: 1/(magnitude * LOG_RANGE).
    z_scores = (simple.values[near] - magnitude) / standard_error
    densities = simple.priors[near] * np.exp(-(z_scores**2) / 2) / (standard_error * math.sqrt(2 * math.pi))
    odds = densities * magnitude * LOG_RANGE
    probabilities = odds / (1 + odds.sum())
    best = probabilities.argmax()
    if probabilities[best] <= RESULTS_SETTINGS.min_snap_probability or abs(z_scores[best]) > critical_value:
        return None

    chosen = near[best]
    fraction = Fraction(int(simple.numerators[chosen]), int(simple.denominators[chosen]))
    if values[index] < 0:
        fraction = -fraction
    return Snap(float(probabilities[best]), Exact(fraction, int(simple.pi_powers[chosen])), index)


@functools.cache
def _list_simple_numbers() -> SimpleNumbers:
    """List each fraction in lowest terms with each power of π."""
    max_product = RESULTS_SETTINGS.max_fraction_product
    pi_priors = dict(RESULTS_SETTINGS.pi_power_priors)
    triples: list[tuple[int, int, int]] = []
    for numerator in range(1, max_product + 1):
        for denominator in range(1, max_product // numerator + 1):
            if math.gcd(numerator, denominator) == 1:
                triples.extend((numerator, denominator, pi_power) for pi_power in pi_priors)
    numerators, denominators, pi_powers = np.array(triples).T
    fraction_weights = (numerators * denominators) ** RESULTS_SETTINGS.fraction_prior_exponent
    weights = fraction_weights * np.array([pi_priors[pi_power] for pi_power in pi_powers.tolist()])
    return SimpleNumbers(
        numerators=numerators,
        denominators=denominators,
        pi_powers=pi_powers,
        values=numerators / denominators * math.pi**pi_powers,
        priors=weights / weights.sum(),
    )


def _condition_on_snap(
    values: list[float], covariance_root: Floats, is_logarithmic: Array, snap: Snap
) -> tuple[list[float], Floats, float]:
    """Return the parameters and their covariance root given one snapped value, and its move in standard errors.

    Let R be the covariance root, and d the snapped parameter's row of R at unit length. A move of z standard errors
    shifts the parameters by z R d, and leaves the covariance root R - R d dᵀ.
    """
    index = snap.parameter_index
    value = values[index]
    standard_error = math.hypot(*covariance_root[index])
    move = value * math.log(snap.value / value) if is_logarithmic[index] else snap.value - value
    z_score = move / standard_error
    direction = covariance_root[index] / standard_error
    shifts = covariance_root @ direction

    old_values = np.array(values)
    with np.errstate(all="ignore"):
        growth = np.exp(np.where(is_logarithmic, z_score * shifts / old_values, 0))
        new_values = np.where(is_logarithmic, old_values * growth, old_values + z_score * shifts).tolist()
        new_root = (covariance_root - np.outer(shifts, direction)) * growth[:, None]
    new_values[index] = snap.value
    new_root[index] = 0
    for other, old_value in enumerate(values):
        if isinstance(old_value, Exact):
            new_values[other] = old_value
    return new_values, new_root, z_score


def _update_statistics(statistics: FitStatistics, covariance_root: Floats, z_scores: list[float]) -> FitStatistics:
    """Return the statistics after some snaps. Each frees a degree of freedom, and adds its z² to chi-squared."""
    added_chi_squared = math.fsum(z_score**2 for z_score in z_scores)
    degrees_of_freedom = statistics.degrees_of_freedom + len(z_scores)
    if statistics.noise.has_known_size:
        chi_squared = np.nan_to_num(np.square(statistics.sigma) * statistics.degrees_of_freedom)
        sigma = math.sqrt((chi_squared + added_chi_squared) / degrees_of_freedom)
    else:
        widening = math.sqrt((statistics.degrees_of_freedom + added_chi_squared) / degrees_of_freedom)
        sigma = statistics.sigma * widening
        covariance_root = covariance_root * widening

    prediction_shift = 0.0
    if added_chi_squared:
        prediction_shift = _compute_shift_per_standard_error(statistics) * math.sqrt(added_chi_squared)
    rmse = math.hypot(statistics.rmse, prediction_shift)
    r2 = statistics.r2
    if r2 < 1 and statistics.rmse:
        r2 = 1 - (1 - r2) * (rmse / statistics.rmse) ** 2

    # A model that is snapped twice gets the note once.
    notes_by_text = {note.text: note for note in (*statistics.notes, Note(Topic.NUMBERS, NOTE))}
    return replace(
        statistics,
        degrees_of_freedom=degrees_of_freedom,
        rmse=rmse,
        r2=r2,
        sigma=sigma,
        covariance_root=covariance_root,
        notes=tuple(notes_by_text.values()),
        likelihood=LikelihoodSummary(statistics.likelihood.weight, statistics.likelihood.checksum),
        profiles=Profiles(),
    )


def _compute_shift_per_standard_error(statistics: FitStatistics) -> float:
    """Return the root mean square by which the predictions move when the parameters move by one standard error.

    It is read from the last free parameter. That parameter's standard error with all others held is the last
    diagonal entry of the triangular covariance root.
    """
    free_indices = np.flatnonzero(statistics.covariance_root.any(axis=1))
    conditional_error = factor_matrix(statistics.covariance_root[free_indices].T)[-1, -1]
    return float(conditional_error * statistics.sensitivities[free_indices[-1]])
