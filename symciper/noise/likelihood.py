"""What a kind of error decides: how rows weigh in a fit, what their errors cost, and how wide an interval is."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from symciper.algebra.links import IDENTITY, Link
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table

NOISES: "dict[str, Noise]" = {}

SETTLED = 0.2  # bits that better numbers for a noise must save, which is about half a standard error


class Forecast(NamedTuple):
    """Predictions with their standard errors, and the level and the critical value of an interval."""

    values: Floats
    doubts: Floats
    level: float
    critical: float


@dataclass(frozen=True)
class Noise:
    """Normal errors of one unknown size. Another kind is a subclass, which registers itself under its name.

    Every fit minimises its *misfit*: the sum of the rows' squared, weighted errors, unless a kind gives `costs`.
    A kind's fields are the numbers that it takes from the table. They stay fixed during a search, and are saved.

    Attributes
    ----------
    name
        How users and saved files call it.
    known
        Whether the size of the errors is given as error bars, and not estimated from their scatter.
    implied
        Whether it follows from the prediction alone. An interval is then that of the prediction itself.
    proportional
        Whether they grow with the target.
    link
        The scale on which terms add up, if the kind has its own.
    prior
        On that scale, one over the square of the effect that a term usually has, for one standard deviation of it.
    """

    name: ClassVar[str]
    known: ClassVar[bool] = False
    implied: ClassVar[bool] = False
    proportional: ClassVar[bool] = False
    link: ClassVar[Link] = IDENTITY
    prior: ClassVar[float] = 0.0

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            NOISES[cls.name] = cls()

    @property
    def estimated(self) -> bool:
        """Whether the size of the errors comes from their scatter."""
        return not (self.known or self.implied)

    @property
    def is_nonlinear(self) -> bool:
        """Whether a row's error is anything but its target less its prediction, so that every fit has to iterate."""
        return type(self).residuals is not Noise.residuals

    @property
    def ordered(self) -> bool:
        """Whether the order of the rows matters."""
        return type(self).operator is not Noise.operator

    @property
    def has_parameters(self) -> bool:
        """Whether its numbers depend on an equation's errors."""
        return type(self).fit_parameters is not Noise.fit_parameters

    @property
    def rough(self) -> "Noise":
        """A simpler kind that is near enough to propose terms by, and to start their fits."""
        return self

    def why_unsuitable(self, table: Table) -> str | None:
        """Say why a table cannot have such errors, and what to do."""
        return None

    def initialize(self, table: Table) -> "Noise":
        """Return it with the numbers to start from."""
        return self

    def fit_parameters(self, block: Block, predicted: Floats) -> "Noise":
        """Return it with the numbers that suit some predictions best, or itself if those are about its own."""
        return self

    def error_bars(self, block: Block) -> Floats | None:
        """Return what each row's error is divided by, or None for nothing."""
        return None

    def operator(self, block: Block) -> Any:
        """Return the matrix that makes the rows' errors independent, or None if they are."""
        return None

    def residuals(self, target: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        """Return the errors of a step of least squares, and how fast they fall as the prediction rises."""
        return target - predicted, np.ones_like(predicted)

    def deviances(self, target: Floats, predicted: Floats) -> Floats | None:
        """Return the rows' deviances, unless those are the squares of their errors. They must have the same slopes."""
        return None

    def guess(self, target: Floats) -> Floats:
        """Return predictions to set out from, where there is no equation yet."""
        return target

    def squares(self, loss: Floats, rows: float) -> Floats:
        """Return the sum of squares for which normal errors would cost as many bits. Scores are given this."""
        return loss

    def information(self, loss: Floats, rows: float, mean: float) -> Floats:
        """For a kind with a link, return about how much the rows' weights add up to on that scale."""
        raise NotImplementedError

    def is_credible(self, scatter: float) -> bool:
        """Whether errors of this size, in error bars, have a fair code."""
        return True

    def dispersion_weights(self, predicted: Floats) -> Floats:
        """Return how much each row's squared error says about the size of the errors, from 0 to 1."""
        return np.ones_like(predicted)

    def scatter(self, squares: float, rows: float, freedom: float) -> float:
        """Return the size of the errors, given the sum of their squares."""
        return math.sqrt(squares / freedom) if freedom > 0 else math.nan

    def deviation(self, scatter: float, values: Floats) -> Floats | float:
        """Return the standard deviation of new measurements about some predictions."""
        return scatter

    def interval(self, scatter: float, forecast: Forecast) -> tuple[Floats, Floats]:
        """Return the ends of the range in which a new measurement should fall."""
        half = forecast.critical * np.hypot(self.deviation(scatter, forecast.values), forecast.doubts)
        return forecast.values - half, forecast.values + half

    def describe(self, scatter: float) -> str:
        return f"Residual standard deviation {scatter:.4g}"
