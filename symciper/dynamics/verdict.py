"""Whether a found system is a law: from how its solution misses the samples, and from the rivals of its equations."""

import itertools
from collections.abc import Sequence

import numpy as np

from symciper.algebra.terms import columns_in
from symciper.diagnostics.verdict import SERIES
from symciper.dynamics.descent import has_drift
from symciper.dynamics.record import Variables
from symciper.dynamics.system_search import SystemSearch
from symciper.dynamics.variances import WhitenedResiduals
from symciper.errors import listing
from symciper.export.formats import text
from symciper.results.fitted_model import FittedModel

MISSING = "A state, a control or a kind of term may be missing, or the system may be driven by noise."


def verdict_on(
    trial: SystemSearch | None, models: Sequence[FittedModel], variables: Variables, cut_short: bool
) -> tuple[str, str]:
    """Return the verdict and its reason."""
    if cut_short:
        return "ambiguous", "The search ended before it had tried the rivals. Give it more time."
    if not any(model.equation.parameters for model in models):
        return "nothing", "No term pays for itself. Record for longer, or look for a missing state or control."
    if trial is None:
        return "ambiguous", "It could not be fitted to the samples as a whole. Check it with plot.dynamics."
    if has_drift(trial.here):
        worst = trial.here.scatter.drift > 0.1 * trial.here.scatter.drift.max()
        return "approximation", f"{straying(list(itertools.compress(variables.phase, worst)))} {MISSING}"
    if series := [models[state].target for state, is_series in trial.series.items() if is_series]:
        return "approximation", f'For {series[0]}: {SERIES} Try language="laws", or equations of your own.'
    for state, verdict in trial.verdicts.items():
        if verdict.name == "ambiguous":
            return "ambiguous", f"For {models[state].target}: {text.reason(verdict)}"
    if reason := _conserved(trial.here, models, variables):
        return "ambiguous", reason
    if trial.cut_short:
        return "ambiguous", "The search ended before it had tried the rivals. Give it more time."
    return "law", "Its solution misses the samples only by noise, and no rival is near."


def straying(names: Sequence[str]) -> str:
    return f"Its solution strays from the samples by more than their noise, most in {listing(names)}."


def _conserved(here: WhitenedResiduals, models: Sequence[FittedModel], variables: Variables) -> str | None:
    """Say if a sum of states is the same in all runs. An equation could then trade any of them for the others."""
    scatter, samples = here.scatter, here.chain.path.samples
    moving = np.flatnonzero(np.ptp(samples, axis=0) > 0)
    if len(moving) < 2:
        return None
    _, strengths, directions = np.linalg.svd(((samples - samples.mean(axis=0)) / scatter.sizes)[:, moving], False)
    noise = np.where(here.chain.path.mesh.track.seen.any(axis=0), scatter.noise * scatter.profile.mean(axis=0), 0)
    involved = moving[np.abs(directions[-1]) > 0.05]
    used = columns_in([term for model in models for term in model.equation.terms])
    if strengths[-1] ** 2 / len(samples) > 0.25 * noise[moving] @ directions[-1] ** 2 or not set(involved) & set(used):
        return None
    start, names = samples[0].copy(), [variables.phase[state] for state in involved]
    start[involved[0]] += scatter.sizes[involved[0]]
    where = models[0].equation.notation.point(start.tolist(), range(len(start)))
    return (
        f"A weighted sum of {listing(names)} is the same throughout the runs, so other equations agree on them. "
        f"Start a run at {where}."
    )
