"""From the options that require something of an equation to its limits, and back to words."""

import math
from typing import Any

import numpy as np

from symciper.algebra.reading import read_terms
from symciper.algebra.terms import ONE, Term
from symciper.data.table import Table
from symciper.errors import InputError, suggestion
from symciper.fitting.box import Box
from symciper.fitting.requirements import OPEN, Range, Requirements
from symciper.request.options import Options


def read_requirements(table: Table, options: Options) -> Requirements | None:
    if not options.has_requirements:
        return None
    low, high, columns = table.low[-1], table.high[-1], table.notation.columns
    if options.max_relative_error is not None and low <= 0 <= high:
        raise InputError(
            f"max_relative_error cannot be met where {table.notation.target!r} is 0 or changes sign, and it runs from "
            f"{low:g} to {high:g}. Use max_error."
        )
    if options.has_tolerance and table.notation.classes:
        raise InputError("A probability cannot be within a tolerance of every yes and no. Drop the tolerance.")
    slopes: dict[int, int] = {}
    numeric = {column.name: index for index, column in enumerate(columns) if column.levels is None}
    for option, sign in (("increasing", 1), ("decreasing", -1)):
        given = getattr(options, option)
        for name in [given] if isinstance(given, str) else map(str, () if given is None else given):
            if name not in numeric:
                raise InputError(f"{option} names {name!r}, which is no input of numbers. {suggestion(name, numeric)}")
            if slopes.setdefault(numeric[name], sign) != sign:
                raise InputError(f"{name!r} is in both `increasing` and `decreasing`. Take it out of one.")
    return Requirements(
        Box(table.low[:-1], table.high[:-1], np.array([column.levels is not None for column in columns], bool)),
        max(-low, high),
        slopes,
        OPEN if options.bounds is None else _range(options.bounds),
        {_term(key, table, options): _range(ends) for key, ends in (options.coefficients or {}).items()},
        options.max_error or math.inf,
        options.max_relative_error or math.inf,
    )


def _range(given: Any) -> Range:
    low, high = (given, given) if np.ndim(given) == 0 else given
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)


def _term(key: Any, table: Table, options: Options) -> Term:
    try:
        terms = read_terms(key if isinstance(key, str) else [key], table.notation, pairs=bool(options.laws))
    except InputError as error:
        raise InputError(f"coefficients: {error}") from None
    if len(terms) > 1 or not (terms or str(key).strip() == "1"):
        raise InputError(f'coefficients takes one term for each key, or "1" for the constant, and not {key!r}.')
    return terms[0] if terms else ONE
