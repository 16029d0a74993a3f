"""A fitted model: an equation in the user's units, with the statistics of its fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.algebra.terms import list_columns
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.layout import KnownColumns, read_new_inputs
from symciper.errors import InputError
from symciper.fitting.linearization import Linearization, evaluate
from symciper.noise.likelihood import Noise
from symciper.noise.normal import ABSOLUTE
from symciper.notes import Note


class Bits(NamedTuple):
    """The parts of a model's description length.

    Attributes
    ----------
    structure
        The bits that say which terms the equation has.
    coefficients
        The bits for the values of its parameters.
    errors
        The bits for its residuals.
    """

    structure: float
    coefficients: float
    errors: float


class NamedParameter(NamedTuple):
    """The name and the bounds of a parameter in the user's own formula. Equal bounds fix the parameter."""

    name: str
    low: float
    high: float


def collect_bounds(equation: Equation, named: Sequence[NamedParameter]) -> tuple[Floats, Floats]:
    """Return the bounds of an equation's parameters. Only the named ones have any, and exact ones are fixed."""
    values = equation.parameters
    low = np.full(len(values), -np.inf)
    high = np.full(len(values), np.inf)
    for index, parameter in enumerate(named, start=len(values) - len(named)):
        low[index] = parameter.low
        high[index] = parameter.high
    for index, value in enumerate(values):
        if isinstance(value, Exact):
            low[index] = high[index] = value
    return low, high


class MetTolerance(NamedTuple):
    """A tolerance that an equation meets.

    Attributes
    ----------
    max_error, max_relative_error
        The errors that were allowed. One that was not asked for is infinite.
    share
        The largest ratio of a residual to the error that is allowed for its row.
    """

    max_error: float
    max_relative_error: float
    share: float

    def compute_share_with(self, errors: Floats, values: Floats) -> float:
        """Bound the share of the tolerance that is used if ``errors`` are added to the predictions ``values``."""
        allowed = np.fmin(self.max_error, self.max_relative_error * np.abs(values))
        return self.share + float(np.max(errors / allowed, initial=0))


class LikelihoodSummary(NamedTuple):
    """What a comparison of models needs of a fit's rows. Whatever is not known is NaN.

    Attributes
    ----------
    weight
        The number of rows, each counted by its weight.
    checksum
        A number from 0 to 1 that depends on the target's values, but not on their order.
    parameters
        How many parameters were fitted, as far as the rows can tell them apart.
    log_likelihood
        The natural logarithm of the likelihood at the fit.
    loss
        The sum of the squared residuals, in the target's units or in error bars, or else the deviance.
    settings, pure_error
        The number of distinct settings of the columns that the equation uses, and the loss of their own means.
    limits
        The part of ``weight`` that is censored.
    input_errors
        The sum over the inputs of their mean error bars, or 0 if they are exact.
    """

    weight: float = math.nan
    checksum: float = math.nan
    parameters: float = math.nan
    log_likelihood: float = math.nan
    loss: float = math.nan
    settings: float = math.nan
    pure_error: float = math.nan
    limits: float = 0.0
    input_errors: float = 0.0


WeightedSum = tuple[tuple[int, float], ...]  # the index of each of some parameters, and its weight


@dataclass(frozen=True, eq=False)
class Profiles:
    """The rows on which a model's likelihood is profiled, and the intervals that were found on them.

    Attributes
    ----------
    rows
        The table, if the model has parameters inside functions and the table is small. They are never saved.
    noise
        The noise model that the rows were fitted under.
    ends
        By confidence level and sum of parameters, the ends of an interval, or None if it is the symmetric one.
    """

    rows: Block | None = None
    noise: Noise = ABSOLUTE
    ends: dict[tuple[float, WeightedSum], tuple[float, float] | None] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class FitStatistics:
    """The statistics of a fit, which stand in for the training rows once those are gone.

    Attributes
    ----------
    rows, degrees_of_freedom
        The number of rows used, and the residual degrees of freedom.
    rmse, r2, max_error
        The root mean squared residual, the share of the variance that is explained, and the largest residual.
    noise, sigma
        The noise model, and its standard deviation. If the noise model has error bars, those are the unit.
    covariance_root
        A matrix R with a row for each of the equation's parameters, such that R Rᵀ is their covariance.
        The length of a row is that parameter's standard error.
    group_roots, private_columns
        If some parameters differ between groups: for each parameter the rows of a covariance root, one for each group
        and a last one for the typical value, and how many of the last columns are a group's alone. See `groups`.
    sensitivities
        For each parameter, the root mean square of the prediction's derivative with respect to it.
    low, high
        The range of each input and, last, of the target.
    degrees
        The degree of each term.
    score, bits
        The name of the score, and the description length under that score.
    candidate_count
        How many terms a search could have chosen from, or 0 if the terms were given.
    notes
        What was dropped, set aside or left in doubt.
    named_parameters, converged
        For the user's own formula: its parameters, and whether their fit converged. Such an equation is one atom
        with the coefficient 1, so the named parameters are all of the equation's parameters but the first.
    outliers
        The indices in the table of the rows that were set aside.
    break_errors
        The standard error of each breakpoint that is not among the parameters, sorted by column and then by value.
        It is NaN if it was not computed.
    has_requirements
        Whether the parameters were chosen to meet requirements.
    tolerance
        The tolerance among those requirements, if there was one.
    likelihood, profiles
        What `compare` needs, and what the intervals from the profile of the likelihood need.
    """

    rows: int
    degrees_of_freedom: float
    rmse: float
    r2: float
    max_error: float
    noise: Noise
    sigma: float
    covariance_root: Floats
    sensitivities: Floats
    low: Floats
    high: Floats
    degrees: tuple[int, ...]
    score: str
    bits: Bits
    candidate_count: int
    notes: tuple[Note, ...] = ()
    named_parameters: tuple[NamedParameter, ...] = ()
    converged: bool = True
    outliers: tuple[int, ...] = ()
    break_errors: tuple[float, ...] = ()
    has_requirements: bool = False
    tolerance: MetTolerance | None = None
    group_roots: tuple[Floats, ...] = ()
    private_columns: int = 0
    likelihood: LikelihoodSummary = field(default_factory=LikelihoodSummary)
    profiles: Profiles = field(default_factory=Profiles)


@dataclass(frozen=True, eq=False)
class FittedModel:
    """An equation in the user's units with its statistics: all that is needed to predict, export or save it."""

    equation: Equation
    statistics: FitStatistics

    @property
    def target(self) -> str:
        return self.equation.notation.target

    @property
    def size(self) -> int:
        """The number of terms."""
        return len(self.equation.terms)

    @property
    def bits(self) -> float:
        """The whole description length."""
        return sum(self.statistics.bits)

    @property
    def training_columns(self) -> KnownColumns:
        """The columns of the training table, which say how new rows are to be read."""
        used_columns = list_columns(self.equation.terms)
        ranges = (self.statistics.low, self.statistics.high)
        return KnownColumns(self.equation.notation, used_columns, ranges)

    def evaluate(self, table: object) -> Linearization:
        """Check new rows, and evaluate the equation on them."""
        return evaluate(self.equation, read_new_inputs(table, self.training_columns))

    def check_exportable(self) -> None:
        """Refuse to export a fit that did not converge, as code and papers would not carry the warning along."""
        if not self.statistics.converged:
            raise InputError(
                "The fit did not converge, so its numbers are no result and cannot be exported. Give starts or "
                "bounds, simplify the formula, or subtract an origin from a column that is far from 0."
            )

    def with_notes(self, *notes: Note) -> "FittedModel":
        """Return a copy that has these notes instead of its present ones."""
        return FittedModel(self.equation, replace(self.statistics, notes=notes))
