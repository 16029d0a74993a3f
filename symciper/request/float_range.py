"""A test that a term can be computed in the user's units without leaving the range of a float."""

import functools
import math
from collections.abc import Callable

import numpy as np

from symciper.algebra.terms import Atom, Term, is_fitted
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.model_class import ModelClass

MAX_DECADES = 302  # a float reaches about 308
LEEWAY_DECADES = 20  # by which a term's contribution may exceed the target, or fall short of it


def build_range_test(model_class: ModelClass, table: Table) -> Callable[[Term], bool] | None:
    """Return a test that a term's factors, multiplied in any order, and its coefficient neither overflow nor vanish.

    Return None if all columns are so near to 1 in magnitude that no test is needed.
    """
    magnitudes = np.maximum(np.abs(table.low), np.abs(table.high))  # the last one is the target's
    if all(1e-2 < magnitude < 1e2 for magnitude in magnitudes if magnitude > 0):
        return None
    columns = DesignColumns(table.sample, ColumnScaling())
    target_decades = _count_decades(model_class.link.forward.value(magnitudes[-1:]))

    @functools.cache
    def count_atom_decades(atom: Atom) -> float:
        return _count_decades(columns.evaluate_unscaled(atom))

    @functools.lru_cache(maxsize=4096)
    def is_computable(term: Term) -> bool:
        decades = [exponent * count_atom_decades(atom) for atom, exponent in term if not is_fitted(atom)]
        largest_product = sum(factor for factor in decades if factor > 0)
        smallest_product = sum(factor for factor in decades if factor < 0)
        coefficient = abs(target_decades - largest_product - smallest_product) + LEEWAY_DECADES
        return bool(max(largest_product, -smallest_product, coefficient) <= MAX_DECADES)

    return is_computable


def _count_decades(values: Floats) -> float:
    """Return log10 of the largest magnitude among some values, or 0 if that logarithm is not finite."""
    magnitude = float(np.abs(values).max())
    return math.log10(magnitude) if 0 < magnitude < math.inf else 0.0
