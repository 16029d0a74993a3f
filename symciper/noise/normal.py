"""Normal noise, either of one unknown size or with an error bar for each row."""

import math

from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.noise.likelihood import Noise


class Absolute(Noise):
    """Normal noise of the same unknown size in every row, which gives ordinary least squares."""

    name = "absolute"


class ErrorBars(Noise):
    """Normal noise with the standard deviations that the user gave, which makes the loss a chi-squared."""

    name = "error bars"
    has_known_size = True

    def compute_error_bars(self, block: Block) -> Floats | None:
        return block.sigma

    def compute_log_likelihood(self, loss: float, rows: float, typical_error: float) -> float:
        return -loss / typical_error**2 / 2 - rows * math.log(math.sqrt(math.tau) * typical_error)

    def describe(self, scatter: float) -> str:
        return f"Reduced chi-squared {scatter * scatter:.4g}"


class InputErrors(ErrorBars):
    """Error bars on some inputs as well as on the target. `fitting/orthogonal.py` computes the residuals."""

    has_input_errors = True

    @property
    def is_nonlinear(self) -> bool:
        return True

    @property
    def approximation(self) -> Noise:
        return ERROR_BARS

    @property
    def plain(self) -> Noise:
        return ERROR_BARS


ABSOLUTE = Absolute()
ERROR_BARS = ErrorBars()
INPUT_ERRORS = InputErrors()
