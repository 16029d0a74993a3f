"""The named numbers of an equation, and functions of them, each with how sure it is."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sympy

from symciper.algebra.pieces import breaks_in, is_held
from symciper.algebra.shapes.shape import NUMBERS, shape_from
from symciper.algebra.terms import power
from symciper.errors import InputError, warn
from symciper.results import significance
from symciper.results.fitted_model import FittedModel


class Estimate(NamedTuple):
    """A fitted number, or a function of some.

    Attributes
    ----------
    value, standard_error
        The error is 0 for a parameter that is fixed.
    low, high
        The ends of its confidence interval.
    """

    value: float
    standard_error: float
    low: float
    high: float


def derived(model: FittedModel, names: Sequence[str], expr: sympy.Expr, level: float) -> Estimate:
    """Estimate a function of the last few numbers, which have these names, by the delta method."""
    places = [place - len(names) for place, name in enumerate(names) if sympy.Symbol(name) in expr.free_symbols]
    if not 0 < len(places) <= len(NUMBERS):
        raise InputError(f"What is derived has to use from 1 to {len(NUMBERS)} parameters, and {expr} does not.")
    shape = shape_from(
        expr.xreplace({sympy.Symbol(names[place]): k for place, k in zip(places, NUMBERS, strict=False)})
    )
    values = np.array(model.equation.parameters)[places]
    with np.errstate(all="ignore"):
        value, slopes = float(shape.value(*values)), np.array(shape.parameter_derivatives(*values), dtype=float)
    if not math.isfinite(value):
        raise InputError(f"{expr} is undefined or too large at the fitted values.")
    error = math.hypot(*slopes @ model.statistics.covariance_root[places])
    half = significance.critical(model.statistics, level) * error
    bounded = expr.is_Symbol and model.statistics.parameters
    least, most = model.statistics.parameters[places[0]][1:] if bounded else (-math.inf, math.inf)
    warn_if_failed(model)
    return Estimate(value, error, *np.clip([value - half, value + half], least, most).tolist())


def estimated_breaks(model: FittedModel) -> dict[str, tuple[Estimate, ...]]:
    found: dict[str, tuple[Estimate, ...]] = {}
    equation, statistics = model.equation, model.statistics
    errors = dict(zip(breaks_in(equation.terms, is_held), statistics.break_errors, strict=True))
    for atom, places in equation.fitted_atoms.items():
        errors |= {place: math.hypot(*statistics.covariance_root[places.start]) for place in breaks_in([power(atom)])}
    for (column, place), error in sorted(errors.items()):
        name, critical = equation.notation.columns[column].name, significance.critical(statistics, 0.95)
        found[name] = *found.get(name, ()), Estimate(place, error, place - critical * error, place + critical * error)
    return found


def warn_if_failed(model: FittedModel) -> None:
    """Warn whoever called a method of the model."""
    if not model.statistics.converged:
        warn("The fit did not converge, so this is no result.", stacklevel=4)
