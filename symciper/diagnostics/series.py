"""Tells a truncated series from a law, when both fit to round-off.

Each term of a series adds a few digits of accuracy, so some shorter equation comes close to round-off without reaching
it. The last parameter of a law brings many digits at once.
"""

from collections.abc import Iterable

from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem


def is_series(problem: Problem, best: Fit, others: Iterable[Fit], floor: float) -> bool:
    """Return whether the best fit reached round-off a few digits at a time. ``floor`` is the loss of round-off."""
    settings = DIAGNOSTICS_SETTINGS
    if problem.table.stand_in_points is None:
        max_law_parameters = settings.max_certain_law_parameters
        exact_loss = settings.round_off_factor * floor
        close_loss = settings.series_variance_share * problem.rows * problem.target_variance
    elif best.loss <= floor:  # The windows of dynamics reach their floor with half the digits.
        max_law_parameters = settings.max_certain_law_parameters // 2
        exact_loss = floor
        close_loss = settings.series_window_factor * floor
    else:
        return False

    if best.parameter_count <= max_law_parameters:
        return False
    shorter_fits = (fit for fit in others if fit.parameter_count < best.parameter_count)
    return any(exact_loss < fit.loss < close_loss for fit in shorter_fits)
