"""Rounding for display: the fewest digits with which the printed equation still predicts as the model does."""

import math

from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.algebra.groups import PerGroup
from symciper.export.settings import EXPORT_SETTINGS
from symciper.results.fitted_model import FittedModel

_MAX_DIGITS = 17  # enough to give back any double
_ROUND_OFF = 1e-13  # the relative change in a prediction that is always allowed, even if the fit is exact


def round_equation(model: FittedModel) -> Equation:
    """Return a model's equation with its parameters rounded, so that its predictions move by under 1% of its RMSE.

    The allowed change is shared among the parameters in quadrature. A parameter's tolerance is its share divided by
    the sensitivity of the predictions to it, so terms that nearly cancel get more digits.
    """
    equation = model.equation
    statistics = model.statistics
    target_size = max(abs(statistics.low[-1]), abs(statistics.high[-1]))
    total_change = max(EXPORT_SETTINGS.rounding_share_of_rmse * statistics.rmse, _ROUND_OFF * target_size)
    change_each = total_change / math.sqrt(max(len(statistics.sensitivities), 1))

    parameters: list[float] = []
    for value, sensitivity in zip(equation.parameters, statistics.sensitivities.tolist(), strict=True):
        if isinstance(value, Exact | PerGroup):  # a reader sees their exact form, or their name
            parameters.append(value)
        else:
            tolerance = change_each / sensitivity if sensitivity else math.inf
            parameters.append(_round_within(value, tolerance))
    return equation.with_parameters(parameters)


def _round_within(value: float, tolerance: float) -> float:
    """Round to the fewest significant digits, from the set minimum up, that stay within a tolerance.

    >>> _round_within(3.14159265, 1e-5)
    3.1416
    """
    for digit_count in range(EXPORT_SETTINGS.min_digits, _MAX_DIGITS + 1):
        candidate = float(f"{value:.{digit_count}g}")
        if abs(candidate - value) <= tolerance:
            return candidate
    return value


def format_shortest(value: float) -> str:
    """Write a number with the fewest digits that give it back. Whole numbers below a million have no exponent.

    >>> format_shortest(3e-9), format_shortest(2.0), format_shortest(1.25e7)
    ('3e-09', '2', '1.25e+07')
    """
    digit_count = 1
    while digit_count < _MAX_DIGITS and float(f"{value:.{digit_count}g}") != value:
        digit_count += 1
    return f"{value:.{max(digit_count, 6)}g}"
