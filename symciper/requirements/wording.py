"""Describing requirements in words, for notes and error messages."""

import math
from collections.abc import Iterator

from symciper.algebra.terms import Term
from symciper.data.table import Table
from symciper.errors import format_items
from symciper.fitting.requirements import UNBOUNDED, Range, Requirements

UNMET_REQUIREMENTS = (
    "No equation that was found keeps to `increasing`, `decreasing`, `bounds` and `coefficients` together. Loosen them."
)


def describe_requirements(
    requirements: Requirements, table: Table, excess: float, terms: tuple[Term, ...]
) -> Iterator[str]:
    """Yield a sentence on each kind of requirement that an equation with these terms and this excess meets."""
    if requirements.has_tolerance:
        tolerance = describe_tolerance(requirements)
        yield f"It meets {tolerance} on all {table.rows:,} rows, and reaches {describe_excess(requirements, excess)}."

    clauses = []
    for sign, verb in ((1, "falls"), (-1, "rises")):
        names = [
            table.notation.columns[index].name for index, slope in requirements.monotonic_signs.items() if slope == sign
        ]
        if names:
            clauses.append(f"never {verb} as {format_items(names)} rises")
    if requirements.bounds != UNBOUNDED:
        clauses.append(f"stays {_describe_range(requirements.bounds)}")
    if clauses:
        yield f"Wherever each input is within its range in the data, it {' and '.join(clauses)}."

    for term, ends in requirements.coefficients.items():
        if term in terms:
            subject = f"coefficient of {table.notation.format_term(term)}" if term else "constant"
            yield f"The {subject} was held {_describe_range(ends)}."


def describe_tolerance(requirements: Requirements) -> str:
    """Write a tolerance as the options that asked for it."""
    return " and ".join(f"{name}={value:g}" for name, value in _get_tolerances(requirements).items())


def describe_excess(requirements: Requirements, excess: float) -> str:
    """Write an excess in the unit of the tolerance or, if there are two tolerances, as a multiple of them."""
    tolerances = _get_tolerances(requirements)
    if len(tolerances) > 1:
        return f"{excess:.4g} times that"
    return f"{excess * min(tolerances.values()):.4g}"


def _get_tolerances(requirements: Requirements) -> dict[str, float]:
    """Return the tolerances that are set, by the name of their option."""
    tolerances = {"max_error": requirements.max_error, "max_relative_error": requirements.max_relative_error}
    return {name: value for name, value in tolerances.items() if value < math.inf}


def _describe_range(ends: Range) -> str:
    low, high = ends
    if math.isinf(high - low):
        return f"at {low:g} or above" if math.isfinite(low) else f"at {high:g} or below"
    if low == high:
        return f"at {low:g}"
    return f"between {low:g} and {high:g}"
