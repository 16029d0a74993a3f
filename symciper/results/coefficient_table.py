"""The regression table of a model: each parameter with its standard error, confidence interval and p-value."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.recognition import find_match
from symciper.algebra.shapes.shape import SHAPE_REGISTRY
from symciper.algebra.terms import Term, power
from symciper.arrays import Floats
from symciper.noise.likelihood import NOISES
from symciper.results import significance
from symciper.results.fitted_model import Bits, FitStatistics, FittedModel
from symciper.results.profile.intervals import MISSED_ROWS, IntervalFinder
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


def build_coefficient_table(model: FittedModel, level: float, text: str, names: Iterable[str]) -> CoefficientTable:
    """Build the table of a model. ``text`` is its printed equation, and ``names`` has a label for each parameter."""
    statistics = model.statistics
    test_count = _count_tests(model)
    finder = IntervalFinder(model, level)
    rows = _build_rows(model, level, names, test_count, finder)
    cautions = list(_write_cautions(statistics))
    if finder.has_missed_rows:
        cautions.append(MISSED_ROWS)
    if statistics.named_parameters:
        rows = rows[1:]  # the coefficient of the user's own formula is always 1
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


def _count_tests(model: FittedModel) -> int:
    """Count the hypotheses that Bonferroni's and Simes's procedures allow for."""
    statistics = model.statistics
    free_parameters = [parameter for parameter in statistics.named_parameters if parameter.low < parameter.high]
    return max(statistics.candidate_count, model.size, len(free_parameters), 1)


def _build_rows(
    model: FittedModel, level: float, names: Iterable[str], test_count: int, finder: IntervalFinder
) -> list[Coefficient]:
    """Test each parameter against zero, and compute its confidence interval within its bounds."""
    equation, statistics = model.equation, model.statistics
    values = np.array(equation.parameters, dtype=float)
    standard_errors = np.array([math.hypot(*row) for row in statistics.covariance_root])
    lower_bounds, upper_bounds = _collect_bounds(statistics, len(values))
    intervals = [finder.find_for_parameter(index) for index in range(len(values))]

    t_values, p_values = significance.run_t_tests(statistics, values, standard_errors)
    if statistics.named_parameters:
        is_free = lower_bounds < upper_bounds
        tested_p_values = p_values[1:][is_free[1:]]
    else:
        # A search chooses only terms. The other parameters are held to the limits that the terms set.
        tested_p_values = p_values[equation.coefficient_slice]
    bonferroni_threshold = (1 - float(level)) / test_count
    simes_threshold = significance.compute_simes_limit(tested_p_values, bonferroni_threshold)
    is_fixed = lower_bounds == upper_bounds
    t_values[is_fixed] = math.nan
    p_values[is_fixed] = math.nan

    return [
        Coefficient(
            term=name,
            value=value,  # not from the array, so that a snapped value stays exact
            standard_error=float(standard_errors[index]),
            low=intervals[index][0],
            high=intervals[index][1],
            t=float(t_values[index]),
            p=float(p_values[index]),
            bonferroni=bool(p_values[index] < bonferroni_threshold),
            simes=bool(p_values[index] < simes_threshold),
        )
        for index, (name, value) in enumerate(zip(names, equation.parameters, strict=False))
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
        chi_squared = statistics.sigma**2 * statistics.degrees_of_freedom
        p_value = chdtrc(statistics.degrees_of_freedom, chi_squared)
        if not CHI_SQUARED_TAIL < p_value < 1 - CHI_SQUARED_TAIL:
            cause = "they are too small, or the equation misses something" if p_value < 0.5 else "they are too large"
            yield (
                f"The scatter is {statistics.sigma:.3g} times what the error bars allow: {cause}. "
                "The standard errors take the bars at their word."
            )
