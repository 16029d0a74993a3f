"""Building a table's alphabet for polynomials, which lists the atoms that terms are products of."""

import math

import numpy as np

from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.shapes.fixed import LOG
from symciper.algebra.shapes.shape import get_shape
from symciper.algebra.terms import Atom, centred_column, compound, indicator, power
from symciper.algebra.times import generate_cycle_atoms
from symciper.data.table import Table
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.request.settings import REQUEST_SETTINGS

MIN_CYCLE_RANGE = 1e-6  # a cycle that varies by less over the rows is a constant
FLOAT_DIGITS = 18  # more decimal digits than a float has


def build_polynomial_alphabet(table: Table, centre: bool = False, logs: bool = False) -> Alphabet:
    """Return the alphabet of a table's usable columns.

    A category gives an indicator for each level. A numeric column gives itself, measured from a round centre if
    ``centre`` is set. A date also gives its cycles. With ``logs``, a skewed column also gives its logarithm.
    """
    letters: dict[Atom, Powers] = {}
    for index, column in enumerate(table.notation.columns):
        if index in table.unused:
            continue
        if column.levels is None:
            letters |= _build_numeric_letters(table, index, centre, logs)
        else:
            letters |= {indicator(index, level): Powers(max_exponent=1) for level in range(len(column.levels))}
    return Alphabet(table.notation, letters)


def _build_numeric_letters(table: Table, index: int, centre: bool, logs: bool) -> dict[Atom, Powers]:
    """Return the atoms of one numeric column, with the powers that each may have."""
    values = table.sample.inputs[index]
    low = table.low[index]
    high = table.high[index]
    is_two_valued = bool(((values == low) | (values == high)).all())  # its powers would say nothing new
    is_flag = is_two_valued and 0 in (low, high)

    atom = centred_column(index, find_round_centre(table, index)) if centre and not is_flag else Atom(index)
    letters = {atom: Powers(max_exponent=1 if is_two_valued else math.inf)}

    epoch = table.notation.columns[index].epoch
    if epoch:
        columns = DesignColumns(table.sample, ColumnScaling())
        for cycle in generate_cycle_atoms(index, epoch, high - low):
            if np.ptp(columns.evaluate_unscaled(cycle)) > MIN_CYCLE_RANGE:
                letters[cycle] = Powers(max_exponent=1)
    elif logs and not is_two_valued and _has_long_upper_tail(table, index):
        letters[_build_logarithm(table, index)] = Powers(max_exponent=REQUEST_SETTINGS.max_logarithm_power)
    return letters


def _has_long_upper_tail(table: Table, index: int) -> bool:
    """Whether a column is never negative, and has a skewness above 1."""
    if table.low[index] < 0:
        return False
    weights = table.sample.weights
    scaled = table.sample.inputs[index] / table.high[index]
    deviations = scaled - np.average(scaled, weights=weights)
    return bool(np.average(deviations**3, weights=weights) > np.average(deviations**2, weights=weights) ** 1.5)


def _build_logarithm(table: Table, index: int) -> Atom:
    """Return log(x + c) for a column, where c is its median to one digit, or log(x) if its bulk spans decades.

    A plain logarithm of a narrower column would make outliers of its smallest values.
    """
    values = table.sample.inputs[index]
    is_positive = values > 0
    lower_quantile, upper_quantile = REQUEST_SETTINGS.bulk_quantiles
    bulk_low, median, bulk_high = np.quantile(
        values[is_positive],
        [lower_quantile, 0.5, upper_quantile],
        weights=table.sample.weights[is_positive],
        method="inverted_cdf",
    )
    if table.low[index] > 0 and bulk_high > REQUEST_SETTINGS.plain_logarithm_ratio * bulk_low:
        return compound(LOG, power(Atom(index)))
    offset = float(f"{median:.0e}")
    return compound(get_shape(f"log(u0 + {offset:g})"), power(Atom(index)))


def find_round_centre(table: Table, index: int) -> float:
    """Return the roundest number near a column's mean, or 0 if that is near enough."""
    values = table.sample.inputs[index]
    weights = table.sample.weights if table.sample.windows is None else None
    mean = float(np.average(values, weights=weights))
    deviation = math.sqrt(np.average((values - mean) ** 2, weights=weights))
    if not deviation or abs(mean) <= deviation / REQUEST_SETTINGS.centring_divisor:
        return 0.0

    # Round to ever finer steps: ..., 100, 50, 10, 5, 1, 0.5, ...
    top_exponent = math.floor(math.log10(abs(mean))) + 1
    for exponent in range(top_exponent, top_exponent - FLOAT_DIGITS, -1):
        for multiple in (10, 5):
            digits = round(mean / (multiple * 10.0**exponent)) * multiple
            centre = float(f"{digits}e{exponent}")  # parsing gives the float nearest to the decimal
            if abs(centre - mean) <= deviation / REQUEST_SETTINGS.centre_rounding_divisor:
                return centre
    return mean
