"""Normal errors: of one size, or of given sizes."""

from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.noise.likelihood import Noise


class Absolute(Noise):
    name = "absolute"


class ErrorBars(Noise):
    name, known = "error bars", True

    def error_bars(self, block: Block) -> Floats | None:
        return block.sigma

    def describe(self, scatter: float) -> str:
        return f"Reduced chi-squared {scatter**2:.4g}"


ABSOLUTE, ERROR_BARS = Absolute(), ErrorBars()
