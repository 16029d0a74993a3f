"""Estimates with confidence intervals, for functions of the parameters and for breakpoints."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy

from symciper.algebra.pieces import is_fixed_break, list_breakpoints
from symciper.algebra.shapes.shape import PARAMETERS, build_shape
from symciper.algebra.terms import power
from symciper.errors import InputError, warn
from symciper.results import significance
from symciper.results.coefficient_table import list_shown_values
from symciper.results.digits import format_ends, format_measurement
from symciper.results.fitted_model import FittedModel
from symciper.results.groups import compute_standard_error, iterate_groups
from symciper.results.profile.expansion import expand_groups
from symciper.results.profile.intervals import MISSED_ROWS, IntervalFinder
from symciper.results.profile.refitting import Quantity
from symciper.results.settings import RESULTS_SETTINGS

BREAKPOINT_LEVEL = 0.95  # the confidence level of `Model.breaks`


class Estimate(NamedTuple):
    """A fitted parameter, or a function of some.

    Attributes
    ----------
    value, standard_error
        The estimate and its standard error, which is 0 for a parameter that is fixed.
    low, high
        The ends of its confidence interval. An end that the rows do not bound is infinite.

    Examples
    --------
    >>> print(Estimate(8.1372, 3.1337, 3.2218, 52.04))
    8.1 ± 3.1 (3.2 to 52.0)
    """

    value: float
    standard_error: float
    low: float
    high: float

    def __str__(self) -> str:
        if not 0 < self.standard_error < math.inf:
            remark = "exact" if self.standard_error == 0 else "no standard error"
            return f"{float(self.value):.6g} ({remark})"
        value, error = (format_measurement(float(number), self.standard_error) for number in self[:2])
        low, high = format_ends(*self)
        return f"{value} ± {error} ({low} to {high})"

    def __repr__(self) -> str:
        return f"<Estimate {self}>"


def estimate_function(model: FittedModel, names: Sequence[str], expr: sympy.Expr, level: float) -> Estimate:
    """Estimate a function of the parameters. Its standard error is by the delta method, and its interval by profiling.

    With g the function's gradient and R Rᵀ the parameters' covariance, the standard error is the length of gᵀR.
    ``names`` are those of the equation's last parameters, as the coefficient 1 of the user's own formula has none.
    """
    statistics = model.statistics
    symbols = [sympy.Symbol(name) for name in names]
    # These indices are negative, and so serve for the names, the parameters and the named parameters alike.
    indices = [index for index in range(-len(symbols), 0) if symbols[index] in expr.free_symbols]
    if not 0 < len(indices) <= len(PARAMETERS):
        raise InputError(f"What is derived has to use from 1 to {len(PARAMETERS)} parameters, and {expr} does not.")

    # As a shape, the function is compiled together with its derivatives.
    to_shape_symbols = {symbols[index]: symbol for index, symbol in zip(indices, PARAMETERS, strict=False)}
    function = build_shape(expr.xreplace(to_shape_symbols))
    arguments = np.array(model.equation.parameters)[indices]
    with np.errstate(all="ignore"):
        value = float(function.value(*arguments))
        gradient = np.array(function.parameter_derivatives(*arguments), dtype=float)
    if not math.isfinite(value):
        raise InputError(f"{expr} is undefined or too large at the fitted values.")

    standard_error = math.hypot(*(gradient @ statistics.covariance_root[indices]))
    finder = IntervalFinder(model, level)
    quantity = Quantity(function, [index + len(model.equation.parameters) for index in indices])
    low, high = finder.find_for_function(quantity, standard_error)
    warn_if_not_converged(model)
    if finder.has_missed_rows:
        warn(MISSED_ROWS, stacklevel=3)
    return Estimate(value, standard_error, low, high)


def estimate_breakpoints(model: FittedModel) -> dict[str, tuple[Estimate, ...]]:
    """Return the breakpoints in each column that has any, in increasing order and with confidence intervals."""
    equation, statistics = model.equation, model.statistics
    # A breakpoint is either held, with a standard error of its own, or the first parameter of a fitted atom.
    standard_errors = dict(zip(list_breakpoints(equation.terms, is_fixed_break), statistics.break_errors, strict=True))
    for atom, parameter_slice in equation.fitted_atoms.items():
        for column, value in list_breakpoints([power(atom)]):
            standard_errors[column, value] = math.hypot(*statistics.covariance_root[parameter_slice.start])

    estimates: dict[str, list[Estimate]] = {}
    for (column, value), standard_error in sorted(standard_errors.items()):
        half_width = significance.compute_critical_value(statistics, BREAKPOINT_LEVEL) * standard_error
        estimate = Estimate(value, standard_error, low=value - half_width, high=value + half_width)
        estimates.setdefault(equation.notation.columns[column].name, []).append(estimate)
    return {name: tuple(in_column) for name, in_column in estimates.items()}


def warn_if_not_converged(model: FittedModel) -> None:
    """Warn the user of a failed fit. Call this from a function that a method of `Model` calls directly."""
    if not model.statistics.converged:
        warn("The fit did not converge, so this is no result.", stacklevel=4)


def estimate_in_groups(
    model: FittedModel, names: Sequence[str], expr: sympy.Expr, level: float
) -> Estimate | dict[Any, Estimate]:
    """Estimate a function of a grouped model's values. ``names`` are those in its summary.

    If the function has a parameter that differs between groups, and names no group for it, each group gets an estimate.
    """
    shown = list_shown_values(model)
    by_name = dict(zip(names, shown, strict=True))
    parameters = {parameter.name: (index, parameter) for index, parameter in model.equation.per_group.items()}
    symbols = sorted(expr.free_symbols, key=str)
    if not 0 < len(symbols) <= len(PARAMETERS):
        raise InputError(f"What is derived has to use from 1 to {len(PARAMETERS)} parameters, and {expr} does not.")
    function = build_shape(expr.xreplace(dict(zip(symbols, PARAMETERS, strict=False))))
    critical_value = significance.compute_critical_value(model.statistics, level)
    bounds = dict(enumerate(model.statistics.named_parameters, start=1))
    by_position = {(entry.parameter_index, entry.group): entry for entry in shown}

    dense = expand_groups(model, RESULTS_SETTINGS.max_profiled_parameters)

    def estimate(group: int | None) -> Estimate:
        if dense is not None:
            label = "" if group is None else labels[group]
            own = {symbol: sympy.Symbol(f"{symbol.name}[{label}]") for symbol in symbols if symbol.name not in by_name}
            return estimate_function(dense, names, expr.xreplace(own), level)
        entries = [
            by_name[symbol.name] if symbol.name in by_name else by_position[parameters[symbol.name][0], group]
            for symbol in symbols
        ]
        arguments = np.array([entry.value for entry in entries])
        with np.errstate(all="ignore"):
            value = float(function.value(*arguments))
            gradient = np.array(function.parameter_derivatives(*arguments), dtype=float)
            standard_error = compute_standard_error(model, entries, gradient)
        low, high = value - critical_value * standard_error, value + critical_value * standard_error
        if expr.is_Symbol and bounds:
            parameter = bounds[entries[0].parameter_index]
            low, high = max(low, parameter.low), min(high, parameter.high)
        return Estimate(value, standard_error, low, high)

    if dense is None:
        warn_if_not_converged(model)
    groupings = {parameters[symbol.name][1].groups for symbol in symbols if symbol.name not in by_name}
    if len(groupings) > 1:
        raise InputError(f"The parameters of {expr} vary by different columns. Name a group for some of them.")
    labels = dict(iterate_groups(model.equation, *groupings)) if groupings else {}
    if labels:
        ((column, keys),) = groupings
        levels = model.equation.notation.columns[column].levels or keys
        return {_simplify_label(levels[group]): estimate(group) for group in labels}
    single = estimate(None)
    if not math.isfinite(single.value):
        raise InputError(f"{expr} is undefined or too large at the fitted values.")
    return single


def _simplify_label(label: Any) -> Any:
    return int(label) if isinstance(label, float) and label.is_integer() else label
