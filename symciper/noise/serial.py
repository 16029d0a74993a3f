"""Errors that drift: each keeps a share of the one in the row before."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from symciper.arrays import Array, Floats
from symciper.data.block import Block
from symciper.noise.likelihood import SETTLED, Noise
from symciper.noise.normal import ABSOLUTE


@dataclass(frozen=True)
class Serial(Noise):
    """An autoregression of the first order.

    Across a gap of several rows the share is raised to that power. So it is exact for any choice of rows: a sample,
    a block, or what is left once some were dropped.
    """

    name = "serial"
    correlation: float = 0.0

    def __post_init__(self) -> None:
        if not abs(self.correlation) < 1:
            raise ValueError("a correlation between -1 and 1")

    @property
    def rough(self) -> Noise:
        return ABSOLUTE

    def fit_parameters(self, block: Block, predicted: Floats) -> Noise:
        errors, (before, gaps), weights = block.target - predicted, _earlier(block), block.weights
        errors = errors / (np.abs(errors).max() or 1)

        def bits(correlation: float) -> float:
            kept = correlation**gaps
            squares = weights @ ((errors - kept * errors[before]) ** 2 / (1 - kept**2))
            return float(weights.sum() * np.log2(squares + 1e-300) + weights @ np.log2(1 - kept**2)) / 2

        best = 0.0
        for reach in (math.log(20 * len(errors)) / 2, 0.3, 0.02):
            best = min(best + np.linspace(-reach, reach, 31), key=lambda angle: bits(math.tanh(angle)))
        return Serial(math.tanh(best)) if bits(math.tanh(best)) < bits(self.correlation) - SETTLED else self

    def error_bars(self, block: Block) -> Floats:
        return np.asarray(np.sqrt(1 - (self.correlation ** _earlier(block)[1]) ** 2))

    def operator(self, block: Block) -> Any:
        from scipy import sparse

        (before, gaps), size = _earlier(block), len(block)
        kept = sparse.csr_array((self.correlation**gaps, before, np.arange(size + 1)), (size, size))
        return sparse.eye_array(size, format="csr") - kept

    def describe(self, scatter: float) -> str:
        return f"{super().describe(scatter)} and serial correlation {self.correlation:.4g}"


def _earlier(block: Block) -> tuple[Array, Floats]:
    """Return which of a block's rows comes before each in the table, and how far before. The first has none."""
    places = np.arange(len(block)) if block.places is None else block.places
    order, before, gaps = np.argsort(places), np.zeros(len(block), int), np.full(len(block), np.inf)
    before[order[1:]], gaps[order[1:]] = order[:-1], np.diff(places[order])
    return before, gaps
