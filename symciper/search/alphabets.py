"""The polynomial alphabets of a table: its columns as they are, and centred."""

import math

import numpy as np

from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.terms import Atom, centred, indicator
from symciper.data.table import Table


def polynomial_alphabet(table: Table, centre: bool = False) -> Alphabet:
    letters: dict[Atom, Powers] = {}
    for index, column in enumerate(table.notation.columns):
        if index in table.idle:
            continue
        if column.levels is not None:
            letters |= {indicator(index, level): Powers(cap=1) for level in range(len(column.levels))}
            continue
        values, ends = table.sample.inputs[index], (table.low[index], table.high[index])
        two_valued = bool(((values == ends[0]) | (values == ends[1])).all())  # its powers say nothing new
        flag = two_valued and 0 in ends
        atom = centred(index, round_centre(table, index)) if centre and not flag else Atom(index)
        letters[atom] = Powers(cap=1 if two_valued else math.inf)
    return Alphabet(table.notation, letters)


def round_centre(table: Table, index: int) -> float:
    """Return the roundest number near a column's mean, or 0 if that is near enough."""
    values, counts = table.sample.inputs[index], table.sample.weights
    mean = float(np.average(values, weights=counts))
    spread = math.sqrt(np.average((values - mean) ** 2, weights=counts))
    if abs(mean) <= spread / 2 or not spread:
        return 0.0
    top = math.floor(math.log10(abs(mean))) + 1
    steps = ((multiple, place) for place in range(top, top - 18, -1) for multiple in (10, 5))
    roundings = (float(f"{round(mean / (multiple * 10.0**place)) * multiple}e{place}") for multiple, place in steps)
    return next((near for near in roundings if abs(near - mean) <= spread / 5), mean)
