"""Finding the inputs that cannot help to explain a target: constants, identifiers, row numbers and duplicates."""

import functools
import operator

import numpy as np

from symciper.algebra.notation import Column
from symciper.arrays import Array, Floats
from symciper.data.block import Block, Source, never_cancel
from symciper.data.layout import Layout
from symciper.data.names import is_identifier_name, is_row_number_name
from symciper.data.profile import Profile
from symciper.data.settings import DATA_SETTINGS


def find_useless_inputs(layout: Layout, source: Source, profile: Profile) -> dict[int, str]:
    """Return the indices of the useless inputs, each with its reason as a phrase that follows "it"."""
    columns = layout.notation.columns
    reasons = {}
    first_with_values: dict[tuple[bool, bytes], int] = {}
    equal_in_sample = []
    for index, values in enumerate(profile.sample.inputs):
        if index in layout.unread:
            continue
        column = columns[index]
        if profile.low[index] == profile.high[index]:
            reasons[index] = "is constant"
        elif is_identifier_name(column.name) and _holds_distinct_integers(column, values):
            reasons[index] = "holds identifiers (rename it, if it is a quantity)"
        elif len(layout.positions) > 1 and _holds_row_numbers(column, values, profile.rows):
            reasons[index] = "counts the rows (rename it, if it is a quantity)"
        else:
            is_numeric = column.levels is None
            original = first_with_values.setdefault((is_numeric, values.tobytes()), index)
            if original != index:
                equal_in_sample.append((original, index))

    if equal_in_sample:  # a pass shows whether these pairs are equal in all other rows too
        compare = functools.partial(_compare_inputs, pairs=equal_in_sample)
        equal_in_table = source.reduce(compare, operator.and_, never_cancel)
        for (original, index), is_equal in zip(equal_in_sample, equal_in_table, strict=True):
            if is_equal:
                reasons[index] = f"repeats {columns[original].name!r}"
    return reasons


def _holds_distinct_integers(column: Column, values: Floats) -> bool:
    if column.levels is not None or (values % 1).any():
        return False
    return len(values) > 2 and len(set(values)) == len(values)


def _holds_row_numbers(column: Column, values: Floats, rows: int) -> bool:
    """Return whether a column numbers the rows. Its name has to say so, because 1, 2, 3 may also be a time."""
    if column.epoch or column.number_format or not is_row_number_name(column.name):
        return False
    max_range = DATA_SETTINGS.max_row_number_range * rows
    return _holds_distinct_integers(column, values) and bool(np.ptp(values) < max_range)


def _compare_inputs(block: Block, pairs: list[tuple[int, int]]) -> Array:
    """Return for each pair of inputs whether they are equal in all rows of a block."""
    return np.array([np.array_equal(block.inputs[left], block.inputs[right]) for left, right in pairs])
