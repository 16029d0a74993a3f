"""Each fitted number of an equation, with how sure it is."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import Term, power
from symciper.noise.likelihood import NOISES
from symciper.results import significance
from symciper.results.fitted_model import Bits, FitStatistics, FittedModel


class Coefficient(NamedTuple):
    """One fitted number.

    Attributes
    ----------
    term
        What the number belongs to, as text.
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


class Place(NamedTuple):
    """Where a number stands in an equation.

    It is the "coefficient" of ``term``, which is empty for the constant, or else the "exponent", "scale" or "offset"
    inside ``term``'s one atom.
    """

    role: str
    term: Term


@dataclass(frozen=True, eq=False, repr=False)
class CoefficientTable:
    """The fields of a `Summary`, which describes them."""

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
        """Chi-squared for each degree of freedom, or None without error bars. Honest bars give about 1."""
        return self.scatter**2 if NOISES[self.noise].known else None


def summarise(model: FittedModel, level: float, text: str, names: Iterable[str]) -> CoefficientTable:
    """Judge an equation's numbers. ``text`` and ``names`` show it and each of them."""
    equation, statistics = model.equation, model.statistics
    values = np.array(equation.parameters, dtype=float)
    errors = np.array([math.hypot(*row) for row in statistics.covariance_root])
    half = significance.critical(statistics, level) * errors
    t, p = significance.t_tests(statistics, values, errors)
    # Only terms are chosen. The other numbers are held to the limits that the terms set.
    choices = max(statistics.candidate_count, model.size, sum(one.low < one.high for one in statistics.parameters), 1)
    bonferroni = (1 - float(level)) / choices
    least, most = (
        np.array(
            [(-math.inf, math.inf)] * (len(values) - len(statistics.parameters))
            + [one[1:] for one in statistics.parameters]
        )
        .reshape(-1, 2)
        .T
    )
    tested = p[1:][(least < most)[1:]] if statistics.parameters else p[equation.coefficient_slice]
    simes = significance.simes_limit(tested, bonferroni)
    t[least == most] = p[least == most] = math.nan
    columns = errors, np.maximum(values - half, least), np.minimum(values + half, most), t, p, p < bonferroni, p < simes
    rows = list(map(Coefficient, names, equation.parameters, *(column.tolist() for column in columns)))
    return CoefficientTable(
        text,
        tuple(rows[bool(statistics.parameters) :]),
        float(level),
        choices,
        statistics.candidate_count > 0,
        statistics.rows,
        statistics.degrees_of_freedom,
        statistics.rmse,
        statistics.r2,
        statistics.max_error,
        statistics.noise.name,
        statistics.sigma,
        statistics.bits,
        (*_cautions(statistics), *map(str, statistics.notes)),
        asdict(statistics.noise),
    )


def places_in(equation: Equation) -> Iterator[Place]:
    """Yield the place of each of an equation's numbers."""
    yield from (Place("coefficient", term) for _, term in equation.summands_with_constant)
    yield from (
        Place(atom.shape.role(i), power(atom)) for atom in equation.fitted_atoms for i in range(len(atom.parameters))
    )


def _cautions(statistics: FitStatistics) -> Iterator[str]:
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
    elif statistics.noise.known:
        tail = chdtrc(statistics.degrees_of_freedom, statistics.sigma**2 * statistics.degrees_of_freedom)
        if not 0.001 < tail < 0.999:
            cause = "they are too small, or the equation misses something" if tail < 0.5 else "they are too large"
            yield (
                f"The scatter is {statistics.sigma:.3g} times what the error bars allow: {cause}. "
                "The standard errors take the bars at their word."
            )
