"""Telling a truncated series from a law, when both fit to round-off."""

from collections.abc import Iterable

from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem


def is_series(problem: Problem, best: Fit, others: Iterable[Fit], floor: float) -> bool:
    """Whether the best reached round-off a few digits at a time. A law's last number brings many at once."""
    numbers, most = best.parameter_count, DIAGNOSTICS_SETTINGS.max_certain_law_parameters
    low, near = 100 * floor, 1e-16 * problem.rows * problem.target_variance
    if problem.table.stand_in is not None:  # windows end at a floor with half the digits
        low, near, most = floor, 1e5 * floor * (best.loss <= floor), most // 2
    shorter = (fit for fit in others if fit.parameter_count < numbers)
    return numbers > most and any(low < fit.loss < near for fit in shorter)
