"""Normal errors: of one size, in proportion to the target, or of given sizes."""

import numpy as np

from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.noise.likelihood import Noise


class Absolute(Noise):
    name = "absolute"


class Relative(Noise):
    name, proportional = "relative", True

    def fault(self, table: Table) -> str | None:
        return table.zero_target * (
            f"{table.notation.target!r} is 0 in some rows, where a relative error means nothing. "
            'Pass noise="absolute", or error bars as sigma.'
        )

    def error_bars(self, block: Block) -> Floats:
        return np.abs(block.target)

    def is_credible(self, scatter: float) -> bool:
        """Predicting zero everywhere has errors of 100%, and would cost no more than the sizes of the targets."""
        return scatter < 0.35

    def deviation(self, scatter: float, values: Floats) -> Floats:
        return scatter * np.abs(values)

    def described(self, scatter: float) -> str:
        return f"Residual standard deviation {100 * scatter:.3g}% of the value"


class ErrorBars(Noise):
    name, known = "error bars", True

    def error_bars(self, block: Block) -> Floats | None:
        return block.sigma

    def described(self, scatter: float) -> str:
        return f"Reduced chi-squared {scatter**2:.4g}"


ABSOLUTE, RELATIVE, ERROR_BARS = Absolute(), Relative(), ErrorBars()
