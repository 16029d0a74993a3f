"""Writing a measured number, and the ends of its interval, with as many digits as its error warrants."""

import math


def format_measurement(value: float, error: float) -> str:
    """Write a number as far as the second digit of its error, but to no more than ten digits.

    >>> format_measurement(2.99971, 0.013), format_measurement(-1234.5, 210.0)
    ('3.000', '-1230')
    >>> format_measurement(3.00012e-9, 4e-13), format_measurement(2.0, 1e-16)
    ('3.00012e-09', '2')
    """
    if not value or not 1e-9 * abs(value) < error < math.inf:
        return f"{value:.10g}"
    # The powers of ten of the first and the last digit that are shown.
    first = math.floor(math.log10(abs(value)))
    last = min(math.floor(math.log10(error)) - 1, first)
    if -5 < first < 6:
        decimals = max(-last, 0)
        return f"{round(value, -last):.{decimals}f}"
    return f"{value:.{first - last}e}"


def format_ends(value: float, error: float, low: float, high: float) -> tuple[str, str]:
    """Write the ends of an interval. Those of a lopsided one get at least two digits, however large the error.

    >>> format_ends(8.1, 3.1, -0.57, 16.77), format_ends(80.0, 300.0, 3.24, math.inf)
    (('-0.6', '16.8'), ('3.2', 'inf'))
    """
    if math.isclose(value - low, high - value, rel_tol=1e-3):
        error = min(error, high - low)
        return format_measurement(low, error), format_measurement(high, error)
    # Each end is known to about a hundredth of its distance from the value, whatever the standard error.
    low_error, high_error = (
        min(max(error, abs(end - value) / 10), abs(end - value) or error, abs(end)) for end in (low, high)
    )
    return format_measurement(low, low_error), format_measurement(high, high_error)
