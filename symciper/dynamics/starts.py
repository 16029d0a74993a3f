"""Searching from several starts.

On one orbit many terms look alike, and the true ones may pay only together: near a limit cycle, ``x``, ``x^3``
and ``x*y^2`` all but cancel. A search that adds terms misses those, and one that removes them does not.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import sympy

from symciper.data.table import Table
from symciper.errors import InputError
from symciper.model.model import Model
from symciper.search.clock import Clock
from symciper.search.forms import search
from symciper.search.options import Options

DEGREES = 3, 2
MOST_TERMS = 40


def best_of_starts(table: Table, options: Options, clock: Clock, earlier: Sequence[Model]) -> tuple[Model, str | None]:
    """Return the model with the fewest bits, and why the searches were cut short, if they were."""
    if not (earlier or options.laws or options.names_terms) and _degree_limit(options) > DEGREES[0]:
        # The first round only finds a pilot. With its weights unknown, high degrees would fit the noise.
        options = replace(options, max_degree=DEGREES[0])
    results = [search(table, options, clock)]

    def cut_short() -> str | None:
        return reason if (reason := results[-1].stop_reason) in ("time_limit", "interrupted") else None

    for start in _starts(table, options, results[0].best, earlier):
        if not cut_short():
            with contextlib.suppress(InputError):  # the constraints rule this start out, or its terms are aliases
                results.append(search(table, start, clock))
    return min((found.best for found in results), key=lambda model: round(model.bits, 6)), cut_short()


def _degree_limit(options: Options) -> float:
    return math.inf if options.max_degree is None else options.max_degree


def _starts(table: Table, options: Options, found: Model, earlier: Sequence[Model]) -> Iterator[Options]:
    """Yield options that start from all terms of a low degree, and from the equation of the round before."""
    symbols = [symbol for index, symbol in enumerate(table.notation.symbols) if index not in table.idle]
    room, limit = min(MOST_TERMS, table.rows // 2), _degree_limit(options)
    degree = next((d for d in DEGREES if d <= limit and math.comb(len(symbols) + d, d) <= room), 0)
    if degree and found.size and len(earlier) < 2:
        terms = [sympy.Mul(*f) for d in range(1, degree + 1) for f in combinations_with_replacement(symbols, d)]
        yield replace(options, initial=terms, max_degree=degree, language="polynomial", center=False)
    if earlier and earlier[-1].terms and earlier[-1].structure != found.structure and not options.laws:
        yield replace(options, initial=list(earlier[-1].terms))
