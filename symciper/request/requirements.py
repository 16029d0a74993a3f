"""Parsing the options that state requirements: tolerances, monotonicity, bounds and fixed coefficients."""

import math
from typing import Any

import numpy as np

from symciper.algebra.term_reader import read_terms
from symciper.algebra.terms import ONE, Term
from symciper.data.table import Table
from symciper.errors import InputError, suggest_name
from symciper.fitting.box import Box
from symciper.fitting.requirements import UNBOUNDED, Range, Requirements
from symciper.request.options import Options, list_column_names


def read_requirements(table: Table, options: Options) -> Requirements | None:
    """Return the requirements that some options state for a table, or None if they state none."""
    if not options.has_requirements:
        return None
    _check_tolerance(table, options)
    slopes = _read_slopes(table, options)

    coefficients = {}
    for key, value in (options.coefficients or {}).items():
        coefficients[_read_term(key, table, options)] = _read_range(value)

    # The last entry of table.low and of table.high is the target's.
    is_category = np.array([column.levels is not None for column in table.notation.columns], bool)
    return Requirements(
        box=Box(table.low[:-1], table.high[:-1], is_category),
        target_size=max(-table.low[-1], table.high[-1]),
        monotonic_signs=slopes,
        bounds=UNBOUNDED if options.bounds is None else _read_range(options.bounds),
        coefficients=coefficients,
        max_error=options.max_error or math.inf,
        max_relative_error=options.max_relative_error or math.inf,
    )


def _check_tolerance(table: Table, options: Options) -> None:
    """Refuse a tolerance that no equation could meet for this kind of target."""
    low = table.low[-1]
    high = table.high[-1]
    if options.max_relative_error is not None and low <= 0 <= high:
        raise InputError(
            f"max_relative_error cannot be met where {table.notation.target!r} is 0 or changes sign, and it runs from "
            f"{low:g} to {high:g}. Use max_error."
        )
    if options.has_tolerance and table.notation.classes:
        raise InputError("A probability cannot be within a tolerance of every yes and no. Drop the tolerance.")


def _read_slopes(table: Table, options: Options) -> dict[int, int]:
    """Return the sign that the equation's slope must have, by the index of each column that has one."""
    numeric = {column.name: index for index, column in enumerate(table.notation.columns) if column.levels is None}
    slopes: dict[int, int] = {}
    for option, sign in (("increasing", 1), ("decreasing", -1)):
        for name in list_column_names(getattr(options, option)):
            if name not in numeric:
                raise InputError(
                    f"{option} names {name!r}, which is no input of numbers. {suggest_name(name, numeric)}"
                )
            if slopes.get(numeric[name]) == -sign:
                raise InputError(f"{name!r} is in both `increasing` and `decreasing`. Take it out of one.")
            slopes[numeric[name]] = sign
    return slopes


def _read_range(given: Any) -> Range:
    """Return the range that a number or a pair (low, high) stands for. None leaves an end open."""
    low, high = (given, given) if np.ndim(given) == 0 else given
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)


def _read_term(key: Any, table: Table, options: Options) -> Term:
    """Return the term that a key of the option ``coefficients`` names."""
    try:
        terms = read_terms(key if isinstance(key, str) else [key], table.notation, pairs=bool(options.laws))
    except InputError as error:
        raise InputError(f"coefficients: {error}") from None
    if len(terms) == 1:
        return terms[0]
    if not terms and str(key).strip() == "1":
        return ONE
    raise InputError(f'coefficients takes one term for each key, or "1" for the constant, and not {key!r}.')
