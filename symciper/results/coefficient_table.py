"""The regression table of a model: each parameter with its standard error, confidence interval and p-value."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.recognition import find_match
from symciper.algebra.shapes.shape import SHAPE_REGISTRY
from symciper.algebra.terms import Term, list_per_group, power
from symciper.arrays import Floats
from symciper.noise.likelihood import NOISES
from symciper.results import significance
from symciper.results.fitted_model import Bits, FitStatistics, FittedModel
from symciper.results.groups import ParameterValue, list_values
from symciper.results.profile.expansion import expand_groups
from symciper.results.profile.intervals import MISSED_ROWS, Interval, IntervalFinder
from symciper.results.settings import RESULTS_SETTINGS
from symciper.results.storage.noise import encode_noise_parameters

CHI_SQUARED_TAIL = 0.001  # error bars are called wrong if chi-squared lies this far out in either tail


class Coefficient(NamedTuple):
    """One fitted parameter.

    Attributes
    ----------
    term
        What the parameter belongs to, as text.
    value, standard_error
        Its estimate, and the standard error of that.
    low, high
        The ends of its confidence interval.
    t, p
        Its value in standard errors, and the two-sided p-value against zero.
    bonferroni, simes
        Whether that p-value passes each procedure.
    """

    term: str
    value: float
    standard_error: float
    low: float
    high: float
    t: float
    p: float
    bonferroni: bool
    simes: bool


class ParameterRole(NamedTuple):
    """What a parameter does in an equation.

    Attributes
    ----------
    role
        "coefficient" or, for a parameter inside an atom, "exponent", "scale", "offset" or its name in a familiar law.
    term
        The term that the coefficient multiplies, which is empty for the intercept, or else the atom as a term.
    """

    role: str
    term: Term


@dataclass(frozen=True, eq=False, repr=False)
class CoefficientTable:
    """The fields of the public `Summary`, which describes them. The exports print this class."""

    equation: str
    rows: tuple[Coefficient, ...]
    level: float
    choices: int
    searched: bool
    observations: int
    freedom: float
    rmse: float
    r2: float
    max_error: float
    noise: str
    scatter: float
    code: Bits
    notes: tuple[str, ...]
    noise_numbers: dict[str, float]

    @property
    def reduced_chi_squared(self) -> float | None:
        """Chi-squared per degree of freedom, or None without error bars. Honest error bars give about 1."""
        return self.scatter**2 if NOISES[self.noise].has_known_size else None


def build_coefficient_table(model: FittedModel, level: float, text: str, names: Sequence[str]) -> CoefficientTable:
    """Build the table of a model. ``text`` is its printed equation, and ``names`` has a label for each parameter."""
    statistics = model.statistics
    test_count = _count_tests(model)
    intervals, has_missed_rows = _find_intervals(model, level)
    rows = _build_rows(model, level, names, test_count, intervals)
    cautions = list(_write_cautions(statistics))
    if has_missed_rows:
        cautions.append(MISSED_ROWS)
    return CoefficientTable(
        equation=text,
        rows=tuple(rows),
        level=float(level),
        choices=test_count,
        searched=statistics.candidate_count > 0,
        observations=statistics.rows,
        freedom=statistics.degrees_of_freedom,
        rmse=statistics.rmse,
        r2=statistics.r2,
        max_error=statistics.max_error,
        noise=statistics.noise.name,
        scatter=statistics.sigma,
        code=statistics.bits,
        notes=(*cautions, *map(str, statistics.notes)),
        noise_numbers=encode_noise_parameters(statistics.noise),
    )


def iterate_parameter_roles(equation: Equation) -> Iterator[ParameterRole]:
    """Yield the role of each parameter, in the order of `Equation.parameters`."""
    for _, term in equation.summands_with_constant:
        yield ParameterRole("coefficient", term)
    match = find_match(equation.terms, equation.intercept is not None)
    law_names = {} if match is None else {(atom, index): name for name, (atom, index, _) in match.atoms.items()}
    for atom in equation.fitted_atoms:
        for index in range(len(atom.parameters)):
            # The form of a shape that only the catalog has does not show what its parameters do.
            law_name = None if atom.shape in SHAPE_REGISTRY else law_names.get((atom, index))
            yield ParameterRole(law_name or atom.shape.describe_parameter(index), power(atom))


def list_shown_values(model: FittedModel) -> list[ParameterValue]:
    """Return the values that have a row in the table. The coefficient of a formula, or of offsets, is always 1."""
    equation = model.equation
    hidden = [
        index
        for index, term in enumerate(equation.terms, equation.coefficient_slice.start)
        if model.statistics.named_parameters or list_per_group([term])
    ]
    return [value for value in list_values(model) if value.parameter_index not in hidden]


def _count_tests(model: FittedModel) -> int:
    """Count the hypotheses that Bonferroni's and Simes's procedures allow for."""
    statistics = model.statistics
    sizes = {index: len(parameter.values) for index, parameter in model.equation.per_group.items()}
    named = enumerate(statistics.named_parameters, start=1)
    free_count = sum(sizes.get(index, 1) for index, parameter in named if parameter.low < parameter.high)
    return max(statistics.candidate_count, model.size, free_count, 1)


def _find_intervals(model: FittedModel, level: float) -> tuple[dict[tuple[int, int | None], Interval], bool]:
    """Return each value's interval by its parameter and group, and whether one stayed symmetric for want of rows."""
    values = list_values(model)
    keys = [(entry.parameter_index, entry.group) for entry in values]
    dense = expand_groups(model, RESULTS_SETTINGS.max_profiled_parameters)
    if dense is not None:
        finder = IntervalFinder(dense, level)
        return {key: finder.find_for_parameter(index) for index, key in enumerate(keys)}, finder.has_missed_rows
    critical_value = significance.compute_critical_value(model.statistics, level)
    low, high = _collect_bounds(model.statistics, len(model.equation.parameters))
    intervals = {}
    for (index, group), entry in zip(keys, values, strict=True):
        ends = entry.value + np.array([-1, 1]) * critical_value * entry.standard_error
        lower, upper = np.clip(ends, low[index], high[index]).tolist()
        intervals[index, group] = (lower, upper)
    return intervals, False


def _build_rows(
    model: FittedModel,
    level: float,
    names: Sequence[str],
    test_count: int,
    intervals: dict[tuple[int, int | None], Interval],
) -> list[Coefficient]:
    """Test each value against zero."""
    equation, statistics = model.equation, model.statistics
    shown = list_shown_values(model)
    indices = np.array([entry.parameter_index for entry in shown], dtype=int)
    values = np.array([entry.value for entry in shown], dtype=float)
    standard_errors = np.array([entry.standard_error for entry in shown])
    lower_bounds, upper_bounds = (bounds[indices] for bounds in _collect_bounds(statistics, len(equation.parameters)))

    by_value = replace(statistics, sensitivities=statistics.sensitivities[indices])
    t_values, p_values = significance.run_t_tests(by_value, values, standard_errors)
    is_fixed = lower_bounds == upper_bounds
    if statistics.named_parameters:
        tested_p_values = p_values[~is_fixed]
    else:
        # A search chooses only terms. The other parameters are held to the limits that the terms set.
        coefficients = equation.coefficient_slice
        tested_p_values = p_values[(coefficients.start <= indices) & (indices < coefficients.stop)]
    bonferroni_threshold = (1 - float(level)) / test_count
    simes_threshold = significance.compute_simes_limit(tested_p_values, bonferroni_threshold)
    t_values[is_fixed] = math.nan
    p_values[is_fixed] = math.nan

    return [
        Coefficient(
            term=names[entry.parameter_index] + entry.suffix,
            value=entry.value,  # not from the array, so that a snapped value stays exact
            standard_error=float(standard_errors[index]),
            low=intervals[entry.parameter_index, entry.group][0],
            high=intervals[entry.parameter_index, entry.group][1],
            t=float(t_values[index]),
            p=float(p_values[index]),
            bonferroni=bool(p_values[index] < bonferroni_threshold),
            simes=bool(p_values[index] < simes_threshold),
        )
        for index, entry in enumerate(shown)
    ]


def _collect_bounds(statistics: FitStatistics, count: int) -> tuple[Floats, Floats]:
    """Return the lower and upper bounds of ``count`` parameters. Only the named ones, which come last, have any."""
    lower_bounds = np.full(count, -math.inf)
    upper_bounds = np.full(count, math.inf)
    first_named = count - len(statistics.named_parameters)
    for index, parameter in enumerate(statistics.named_parameters, start=first_named):
        lower_bounds[index] = parameter.low
        upper_bounds[index] = parameter.high
    return lower_bounds, upper_bounds


def _write_cautions(statistics: FitStatistics) -> Iterator[str]:
    """Yield the reasons not to take the table at face value."""
    from scipy.special import chdtrc

    if statistics.candidate_count:
        yield (
            "A search chose these terms on these same rows, so the standard errors, intervals and p-values are "
            "optimistic. For honest ones, refit the model on new rows."
        )
    if significance.is_exact(statistics):
        yield "The fit is exact: the errors show only round-off, and p is 0 for a number that is needed, or else 1."
    if statistics.degrees_of_freedom <= 0:
        yield "There are as many numbers as rows, so no scatter is left to judge the fit by. Add rows, or drop terms."
    elif statistics.noise.has_known_size:
        chi_squared = np.square(statistics.sigma) * statistics.degrees_of_freedom
        p_value = chdtrc(statistics.degrees_of_freedom, chi_squared)
        if not CHI_SQUARED_TAIL < p_value < 1 - CHI_SQUARED_TAIL:
            cause = "they are too small, or the equation misses something" if p_value < 0.5 else "they are too large"
            yield (
                f"The scatter is {statistics.sigma:.3g} times what the error bars allow: {cause}. "
                "The standard errors take the bars at their word."
            )
