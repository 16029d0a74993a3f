"""The verdict on a discovered system, from the process noise that its fit needs and from its equations' rivals."""

import itertools
from collections.abc import Sequence

import numpy as np

from symciper.algebra.terms import list_columns
from symciper.diagnostics.verdict import SERIES_REASON
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.system_search import SystemSearch
from symciper.dynamics.time_series import Variables
from symciper.dynamics.variances import WhitenedResiduals
from symciper.errors import format_items
from symciper.export.formats import text
from symciper.results.fitted_model import FittedModel

_SOMETHING_MISSING = "A state, a control or a kind of term may be missing, or the system may be driven by noise."
_ENDED_EARLY = "The search ended before it had tried the rivals. Give it more time."


def decide_verdict(
    search: SystemSearch | None, models: Sequence[FittedModel], variables: Variables, *, was_cut_short: bool
) -> tuple[str, str]:
    """Return the verdict and its reason. ``search`` is None if no trajectory was fitted."""
    if was_cut_short:
        return "ambiguous", _ENDED_EARLY
    if not any(model.equation.parameters for model in models):
        return "nothing", "No term pays for itself. Record for longer, or look for a missing state or control."
    if search is None:
        return "ambiguous", "It could not be fitted to the samples as a whole. Check it with plot.dynamics."

    noise = search.fit.noise
    if noise.has_process_noise.any():
        is_among_worst = noise.process > DYNAMICS_SETTINGS.named_process_noise_fraction * noise.process.max()
        names = list(itertools.compress(variables.first_order_states, is_among_worst))
        return "approximation", f"{describe_lack_of_fit(names)} {_SOMETHING_MISSING}"
    for state, is_series in search.is_series.items():
        if is_series:
            advice = 'Try language="laws", or equations of your own.'
            return "approximation", f"For {models[state].target}: {SERIES_REASON} {advice}"

    for state, verdict in search.verdicts.items():
        if verdict.name == "ambiguous":
            return "ambiguous", f"For {models[state].target}: {text.format_reason(verdict)}"
    if reason := _describe_conserved_sum(search.fit, models, variables):
        return "ambiguous", reason
    if search.stop_reasons:
        return "ambiguous", _ENDED_EARLY
    return "law", "Its solution misses the samples only by noise, and no rival is near."


def describe_lack_of_fit(state_names: Sequence[str]) -> str:
    return f"Its solution strays from the samples by more than their noise, most in {format_items(state_names)}."


def _describe_conserved_sum(fit: WhitenedResiduals, models: Sequence[FittedModel], variables: Variables) -> str | None:
    """Return an explanation if a weighted sum of states is constant over all runs, and None otherwise.

    An equation could then trade any of those states for the others. The sum is the trajectory's last principal
    component.
    """
    noise, states = fit.noise, fit.ode.trajectory.at_samples
    varying = np.flatnonzero(np.ptp(states, axis=0) > 0)
    if len(varying) < 2:
        return None
    standardized = ((states - states.mean(axis=0)) / noise.scales)[:, varying]
    _, singular_values, directions = np.linalg.svd(standardized, full_matrices=False)
    weights = directions[-1]

    variances = np.where(fit.ode.samples.is_measured_state, noise.mean_measurement, 0)
    max_variance = DYNAMICS_SETTINGS.conserved_variance_fraction * variances[varying] @ weights**2
    if singular_values[-1] ** 2 / len(states) > max_variance:
        return None
    involved = varying[np.abs(weights) > DYNAMICS_SETTINGS.conserved_min_weight]
    used = list_columns([term for model in models for term in model.equation.terms])
    if set(involved).isdisjoint(used):
        return None

    # A run from this start would have another value of the sum.
    start = states[0].copy()
    start[involved[0]] += noise.scales[involved[0]]
    point = models[0].equation.notation.format_point(start.tolist(), range(len(start)))
    names = [variables.first_order_states[state] for state in involved]
    return (
        f"A weighted sum of {format_items(names)} is the same throughout the runs, so other equations agree on them. "
        f"Start a run at {point}."
    )
