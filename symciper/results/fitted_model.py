"""An equation, and what the data said about it when it was fitted."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import columns_in
from symciper.arrays import Floats
from symciper.data.layout import Like, new_inputs
from symciper.errors import InputError
from symciper.fitting.linearization import Linearization, evaluate
from symciper.noise.likelihood import Noise
from symciper.notes import Note


class Bits(NamedTuple):
    """How a model's bits divide."""

    structure: float
    coefficients: float
    errors: float


class NamedParameter(NamedTuple):
    """A parameter of the user's own formula, or its value for one level, and its bounds."""

    name: str
    low: float
    high: float


class MetTolerance(NamedTuple):
    """The errors that an equation was allowed, which may be infinite, and the largest share of them that it takes."""

    max_error: float
    max_relative_error: float
    share: float

    def share_with(self, errors: Floats, values: Floats) -> float:
        """Return the share that it may take once some errors are added, at some of its values."""
        allowed = np.fmin(self.max_error, self.max_relative_error * np.abs(values))
        return self.share + float(np.max(errors / allowed, initial=0))


@dataclass(frozen=True, eq=False)
class FitStatistics:
    """Statistics of a fit.

    Attributes
    ----------
    rows, degrees_of_freedom
        The number of rows used, and the residual degrees of freedom.
    noise, sigma
        The kind of error, and its standard deviation in that kind's error bars, if it has any.
    covariance_root
        A row for each of the equation's numbers. Times its transpose it is their covariance.
    sensitivities
        For each number, the root mean square of the prediction's derivative by it.
    low, high
        The range of each input and, last, of the target.
    degrees
        The degree of each term.
    candidate_count
        How many terms a search could have chosen from, or 0 if the terms were given.
    parameters, converged
        For a formula of the user's own, which is one atom: its numbers, and whether they settled.
    outliers
        The positions in the table of the rows that were set aside.
    break_errors
        The standard error of each held break, in the order of their columns and places. It is NaN if not worked out.
    required
        Whether its numbers were chosen to meet requirements.
    tolerance
        The tolerance among those, if there was one.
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
    parameters: tuple[NamedParameter, ...] = ()
    converged: bool = True
    outliers: tuple[int, ...] = ()
    break_errors: tuple[float, ...] = ()
    required: bool = False
    tolerance: MetTolerance | None = None


@dataclass(frozen=True, eq=False)
class FittedModel:
    """An equation in the user's units with its evidence: all that is needed to predict, export or save it."""

    equation: Equation
    statistics: FitStatistics

    @property
    def target(self) -> str:
        return self.equation.notation.target

    @property
    def size(self) -> int:
        return len(self.equation.terms)

    @property
    def bits(self) -> float:
        return sum(self.statistics.bits)

    @property
    def like(self) -> Like:
        return Like(
            self.equation.notation, columns_in(self.equation.terms), (self.statistics.low, self.statistics.high)
        )

    def evaluate(self, table: object) -> Linearization:
        """Check new rows, and evaluate the equation on them."""
        return evaluate(self.equation, new_inputs(table, self.like))

    def check_exportable(self) -> None:
        """Refuse to export a fit that did not converge: code and papers would not carry its warning along."""
        if not self.statistics.converged:
            raise InputError(
                "The fit did not converge, so its numbers are no result and cannot be exported. Give starts or "
                "bounds, simplify the formula, or subtract an origin from a column that is far from 0."
            )

    def with_notes(self, *notes: Note) -> "FittedModel":
        return FittedModel(self.equation, replace(self.statistics, notes=notes))
