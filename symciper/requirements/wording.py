"""Requirements in words, for notes and errors."""

import math
from collections.abc import Iterator

from symciper.algebra.terms import Term
from symciper.data.table import Table
from symciper.errors import listing
from symciper.fitting.requirements import OPEN, Range, Requirements


def promises(limits: Requirements, table: Table, excess: float, terms: tuple[Term, ...]) -> Iterator[str]:
    """Say what an equation was held to. It has this share of the error that was allowed."""
    if limits.has_tolerance:
        yield f"It meets {tolerance(limits)} on all {table.rows:,} rows, and reaches {tolerance(limits, excess)}."
    names = {
        sign: [table.notation.columns[i].name for i, own in limits.slopes.items() if own == sign] for sign in (1, -1)
    }
    kept = [
        f"never {word} as {listing(names[sign])} rises" for sign, word in ((1, "falls"), (-1, "rises")) if names[sign]
    ]
    kept += [f"stays {_spelt(limits.bounds)}"] * (limits.bounds != OPEN)
    if kept:
        yield f"Wherever each input is within its range in the data, it {' and '.join(kept)}."
    for term, ends in limits.coefficients.items():
        if term in terms:
            what = f"coefficient of {table.notation.name(term)}" if term else "constant"
            yield f"The {what} was held {_spelt(ends)}."


def tolerance(limits: Requirements, share: float | None = None) -> str:
    """Write a tolerance as the options that asked for it, or a share of it as errors."""
    given = {"max_error": limits.max_error, "max_relative_error": limits.max_relative_error}
    given = {name: value for name, value in given.items() if value < math.inf}
    if share is None:
        return " and ".join(f"{name}={value:g}" for name, value in given.items())
    return f"{share:.4g} times that" if len(given) > 1 else f"{share * min(given.values()):.4g}"


def _spelt(ends: Range) -> str:
    low, high = ends
    if math.isinf(high - low):
        return f"at {low:g} or above" if math.isfinite(low) else f"at {high:g} or below"
    return f"at {low:g}" if low == high else f"between {low:g} and {high:g}"
