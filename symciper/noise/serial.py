"""Noise that drifts from row to row: a first-order autoregression, AR(1)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from symciper.arrays import Array, Floats
from symciper.data.block import Block
from symciper.noise.likelihood import Noise
from symciper.noise.normal import ABSOLUTE
from symciper.noise.settings import NOISE_SETTINGS


@dataclass(frozen=True)
class Serial(Noise):
    """Noise in which each row keeps a share of the noise of the row before.

    Rows that are k apart have the correlation r^k. The model is therefore exact for any choice of rows: a sample, a
    block, or what is left once some rows were dropped.

    Attributes
    ----------
    correlation
        The correlation r of neighbouring rows.
    """

    name = "serial"

    correlation: float = 0.0

    def __post_init__(self) -> None:
        if not abs(self.correlation) < 1:
            raise ValueError("a correlation between -1 and 1")

    @property
    def approximation(self) -> Noise:
        return ABSOLUTE

    def fit_parameters(self, block: Block, predicted: Floats) -> Noise:
        """Fit the correlation by maximum likelihood, with the variance profiled out."""
        from scipy.optimize import minimize_scalar

        residuals = block.target - predicted
        residuals = residuals / (np.abs(residuals).max() or 1)
        previous_rows, gaps = _find_previous_rows(block)
        weights = block.weights

        def compute_bits(correlation: float) -> float:
            carried_share = correlation**gaps
            innovations = residuals - carried_share * residuals[previous_rows]
            variances = 1 - carried_share**2
            squares = weights @ (innovations**2 / variances)
            return float(weights.sum() * np.log2(squares + 1e-300) + weights @ np.log2(variances)) / 2

        # The search is in Fisher's z = atanh(r), which resolves correlations near ±1.
        max_z = math.log(NOISE_SETTINGS.max_correlation_ratio_per_row * len(residuals)) / 2
        optimum = minimize_scalar(lambda z: compute_bits(math.tanh(z)), bounds=(-max_z, max_z), method="bounded")
        if optimum.fun < compute_bits(self.correlation) - NOISE_SETTINGS.min_refit_saving_bits:
            return Serial(correlation=math.tanh(optimum.x))
        return self

    def compute_error_bars(self, block: Block) -> Floats:
        """Return the relative standard deviation of each row's innovation, √(1 - r^(2·gap))."""
        _, gaps = _find_previous_rows(block)
        return np.asarray(np.sqrt(1 - (self.correlation**gaps) ** 2))

    def build_whitening_matrix(self, block: Block) -> Any:
        """Return the sparse matrix that subtracts r^gap times the previous row from each row."""
        from scipy import sparse

        previous_rows, gaps = _find_previous_rows(block)
        size = len(block)
        carried = sparse.csr_array((self.correlation**gaps, previous_rows, np.arange(size + 1)), shape=(size, size))
        return sparse.eye_array(size, format="csr") - carried

    def describe(self, scatter: float) -> str:
        return f"{super().describe(scatter)} and serial correlation {self.correlation:.4g}"


def _find_previous_rows(block: Block) -> tuple[Array, Floats]:
    """Return which row of a block comes before each in the table, and how far before. The first gap is infinite."""
    row_indices = np.arange(len(block)) if block.row_indices is None else block.row_indices
    order = np.argsort(row_indices)
    previous_rows = np.zeros(len(block), int)
    previous_rows[order[1:]] = order[:-1]
    gaps = np.full(len(block), np.inf)
    gaps[order[1:]] = np.diff(row_indices[order])
    return previous_rows, gaps
