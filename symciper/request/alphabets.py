"""The alphabets of a table: its columns as they are, centred, and with the factors of a language of laws."""

import math

import numpy as np

from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.shapes.fixed import LOG
from symciper.algebra.shapes.shape import shape_of
from symciper.algebra.terms import Atom, centred, compound, indicator, power
from symciper.algebra.times import cycles
from symciper.data.table import Table
from symciper.fitting.columns import ColumnScaling, DesignColumns


def build_polynomial_alphabet(table: Table, centre: bool = False, logs: bool = False) -> Alphabet:
    """Return the alphabet of a table's columns and, with ``logs``, of the logarithms of those that are skewed."""
    letters: dict[Atom, Powers] = {}
    for index, column in enumerate(table.notation.columns):
        if index in table.unused:
            continue
        if column.levels is not None:
            letters |= {indicator(index, level): Powers(cap=1) for level in range(len(column.levels))}
            continue
        values, ends = table.sample.inputs[index], (table.low[index], table.high[index])
        two_valued = bool(((values == ends[0]) | (values == ends[1])).all())  # its powers say nothing new
        flag = two_valued and 0 in ends
        atom = centred(index, round_centre(table, index)) if centre and not flag else Atom(index)
        letters[atom] = Powers(cap=1 if two_valued else math.inf)
        if column.epoch:
            rows, offered = DesignColumns(table.sample, ColumnScaling()), cycles(index, column.epoch, ends[1] - ends[0])
            letters |= {cycle: Powers(cap=1) for cycle in offered if np.ptp(rows.unscaled(cycle)) > 1e-6}
        elif logs and not two_valued and (log := _logarithm(table, index)):
            letters[log] = Powers(cap=2)
    return Alphabet(table.notation, letters)


def _logarithm(table: Table, index: int) -> Atom | None:
    """Return the logarithm of a column, if it has a long upper tail.

    It would make outliers of the smallest values instead, so a round number is added, unless the bulk spans decades.
    """
    values, counts, low = table.sample.inputs[index], table.sample.weights, table.low[index]
    if low < 0:
        return None
    spread = values / table.high[index] - np.average(values / table.high[index], weights=counts)
    if not np.average(spread**3, weights=counts) > np.average(spread**2, weights=counts) ** 1.5:
        return None
    above = values > 0
    least, usual, most = np.quantile(values[above], [0.05, 0.5, 0.95], weights=counts[above], method="inverted_cdf")
    shape = LOG if low > 0 and most > 30 * least else shape_of(f"log(u0 + {float(f'{usual:.0e}'):g})")
    return compound(shape, power(Atom(index)))


def round_centre(table: Table, index: int) -> float:
    """Return the roundest number near a column's mean, or 0 if that is near enough."""
    values, counts = table.sample.inputs[index], table.sample.weights if table.sample.windows is None else None
    mean = float(np.average(values, weights=counts))
    spread = math.sqrt(np.average((values - mean) ** 2, weights=counts))
    if abs(mean) <= spread / 2 or not spread:
        return 0.0
    top = math.floor(math.log10(abs(mean))) + 1
    steps = ((multiple, place) for place in range(top, top - 18, -1) for multiple in (10, 5))
    roundings = (float(f"{round(mean / (multiple * 10.0**place)) * multiple}e{place}") for multiple, place in steps)
    return next((near for near in roundings if abs(near - mean) <= spread / 5), mean)
