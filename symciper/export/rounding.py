"""Rounding for display: as few digits as leave the printed equation predicting as the model does."""

import math

from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.results.fitted_model import FittedModel

LEAST_DIGITS = 4
SHARE_OF_ERROR = 0.01


def rounded(model: FittedModel) -> Equation:
    """Return a model's equation with numbers whose rounding moves it by under 1% of its own error.

    Each keeps at least four significant digits, so no term is hidden. Terms that nearly cancel get more.
    """
    equation, statistics = model.equation, model.statistics
    size = max(abs(statistics.low[-1]), abs(statistics.high[-1]))
    allowed = max(SHARE_OF_ERROR * statistics.rmse, 1e-13 * size) / math.sqrt(max(len(statistics.sensitivities), 1))
    tolerances = [allowed / reach if reach else math.inf for reach in statistics.sensitivities.tolist()]
    return equation.with_parameters(
        value if isinstance(value, Exact) else shortest(value, tolerance)
        for value, tolerance in zip(equation.parameters, tolerances, strict=True)
    )


def shortest(value: float, tolerance: float) -> float:
    """Round to the fewest significant digits, from four up, that stay within a tolerance.

    >>> shortest(3.14159265, 1e-5)
    3.1416
    """
    roundings = (float(f"{value:.{digits}g}") for digits in range(LEAST_DIGITS, 18))
    return next((near for near in roundings if abs(near - value) <= tolerance), value)


def digits(value: float) -> str:
    """Write a number in the fewest characters that give it back.

    >>> digits(3e-9), digits(2.0), digits(1.25e7)
    ('3e-09', '2', '1.25e+07')
    """
    count = next((count for count in range(1, 18) if float(f"{value:.{count}g}") == value), 17)
    return f"{value:.{max(count, 6)}g}"
