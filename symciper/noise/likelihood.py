"""The base class of noise models, and their registry.

A noise model decides how much each row weighs in a fit, what the residuals cost, and how wide a prediction
interval is. A model that is not normal is fitted by iteratively reweighted least squares: it supplies the weighted
residuals of one step, and the deviance that the steps minimise.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from symciper.algebra.links import IDENTITY, Link
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table

NOISES: "dict[str, Noise]" = {}


class Forecast(NamedTuple):
    """Predictions with their standard errors, and the confidence level and critical value of an interval."""

    values: Floats
    standard_errors: Floats
    level: float
    critical_value: float


@dataclass(frozen=True)
class Noise:
    """Normal noise of one unknown size. Every other noise model is a subclass, which is registered under its name.

    A fit minimises the loss, which is the sum of the rows' squared, weighted residuals unless the noise model
    defines deviances. The dataclass fields of a subclass are the parameters that it takes from the table. They stay
    fixed during a search, and are saved under their names.

    Attributes
    ----------
    name
        The name by which users and saved files refer to the model.
    has_known_size
        Whether the size of the noise is given by error bars, and not estimated from the residuals.
    has_implied_size
        Whether the size of the noise follows from the prediction alone. An interval is then that of the
        prediction itself.
    proportional
        Whether the noise grows with the target.
    has_input_errors
        Whether the inputs have error bars too, so that a residual is a row's distance from the equation.
    link
        The link function, which gives the scale on which terms add up.
    prior_precision
        On the link's scale, 1/effect², for the effect that one standard deviation of a term usually has.
    """

    name: ClassVar[str]
    has_known_size: ClassVar[bool] = False
    has_implied_size: ClassVar[bool] = False
    proportional: ClassVar[bool] = False
    has_input_errors: ClassVar[bool] = False
    link: ClassVar[Link] = IDENTITY
    prior_precision: ClassVar[float] = 0.0

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            NOISES[cls.name] = cls()

    @property
    def has_estimated_size(self) -> bool:
        """Whether the size of the noise is estimated from the residuals."""
        return not (self.has_known_size or self.has_implied_size)

    @property
    def is_nonlinear(self) -> bool:
        """Whether a residual is anything but target - prediction, so that every fit has to iterate."""
        return type(self).compute_residuals is not Noise.compute_residuals

    @property
    def is_order_dependent(self) -> bool:
        """Whether the order of the rows matters."""
        return type(self).build_whitening_matrix is not Noise.build_whitening_matrix

    @property
    def has_parameters(self) -> bool:
        """Whether the model has parameters that are fitted to an equation's residuals."""
        return type(self).fit_parameters is not Noise.fit_parameters

    @property
    def approximation(self) -> "Noise":
        """A simpler noise model that is close enough for proposing terms and for starting their fits."""
        return self

    @property
    def plain(self) -> "Noise":
        """The model for a row with a measured target and exact inputs. New rows are such, so this is what is saved."""
        return self

    def explain_unsuitability(self, table: Table) -> str | None:
        """Return why a table cannot have this noise and what to do about it, or None if it can."""
        return None

    def initialize(self, table: Table) -> "Noise":
        """Return the model with starting parameters that suit a table."""
        return self

    def fit_parameters(self, block: Block, predicted: Floats) -> "Noise":
        """Return the model with the parameters that suit some predictions best, or ``self`` if little would change."""
        return self

    def compute_error_bars(self, block: Block) -> Floats | None:
        """Return what each row's residual is divided by, or None if it is left as it is."""
        return None

    def build_whitening_matrix(self, block: Block) -> Any:
        """Return the whitening matrix, which makes the rows' residuals independent, or None if they already are."""
        return None

    def compute_residuals(self, target: Floats, predicted: Floats) -> tuple[Floats, Floats]:
        """Return the residuals for one least-squares step, and how fast they fall as the prediction rises."""
        return target - predicted, np.ones_like(predicted)

    def compute_deviances(self, target: Floats, predicted: Floats) -> Floats | None:
        """Return each row's deviance, or None if that is its squared residual.

        The derivative of a deviance by the prediction must be -2·residual·slope, as it is for a square.
        """
        return None

    def compute_block_residuals(self, block: Block, predicted: Floats) -> tuple[Floats, Floats]:
        """Return `compute_residuals` for a block. A model that reads more of a row than its target overrides this."""
        return self.compute_residuals(block.target, predicted)

    def compute_block_deviances(self, block: Block, predicted: Floats) -> Floats | None:
        """Return `compute_deviances` for a block."""
        return self.compute_deviances(block.target, predicted)

    def guess_predictions(self, target: Floats) -> Floats:
        """Return predictions to start from while there is no equation yet."""
        return target

    def compute_equivalent_squares(self, loss: Floats, rows: float) -> Floats:
        """Return the sum of squares at which normal noise would cost as many bits. Scores are given this value."""
        return loss

    def compute_log_likelihood(self, loss: float, rows: float, typical_error: float) -> float:
        """Return the natural logarithm of the likelihood, at the most likely size of the noise.

        The loss is weighted relative to ``typical_error``, the geometric mean of any error bars. For a deviance this
        is Nelder and Pregibon's extended quasi-likelihood.
        """
        if loss <= 0:
            return math.inf
        return -rows / 2 * (math.log(math.tau / rows) + math.log(loss) + 1)

    def estimate_information(self, loss: Floats, rows: float, mean: float) -> Floats:
        """For a model with a link, return the approximate sum of the rows' weights on the link's scale."""
        raise NotImplementedError

    def is_credible(self, scatter: float) -> bool:
        """Return whether the code length is fair for residuals of this size, measured in error bars."""
        return True

    def compute_dispersion_weights(self, predicted: Floats) -> Floats:
        """Return how much each row's squared residual says about the size of the noise, from 0 to 1."""
        return np.ones_like(predicted)

    def estimate_scatter(self, squares: float, rows: float, freedom: float) -> float:
        """Return the size of the noise, given the sum of squared residuals and their degrees of freedom."""
        return math.sqrt(squares / freedom) if freedom > 0 else math.nan

    def compute_deviation(self, scatter: float, values: Floats) -> Floats | float:
        """Return the standard deviation of new measurements about some predicted values."""
        return scatter

    def compute_interval(self, scatter: float, forecast: Forecast) -> tuple[Floats, Floats]:
        """Return the lower and upper ends of the prediction interval for a new measurement."""
        total_deviation = np.hypot(self.compute_deviation(scatter, forecast.values), forecast.standard_errors)
        half_width = forecast.critical_value * total_deviation
        return forecast.values - half_width, forecast.values + half_width

    def describe(self, scatter: float) -> str:
        """Return the line on the noise that a model's summary prints."""
        return f"Residual standard deviation {scatter:.4g}"
