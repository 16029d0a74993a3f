"""What a fit to censored rows needs besides its loss: the size σ of the noise, the covariance, and residuals to test.

The formulas are Olsen's, in whose parameter 1/σ the log-likelihood is concave. `noise/censored.py` has the model.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.arrays import Floats
from symciper.data.block import Block
from symciper.data.table import Table
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.linearization import Linearization
from symciper.fitting.problem import Problem
from symciper.fitting.settings import FITTING_SETTINGS
from symciper.noise.censored import Censored, Margins, compute_min_scale

MAX_NEWTON_STEPS = 50
SCALE_TOLERANCE = 1e-7  # the relative step at which the estimate of σ is final


class _ScaleSums(NamedTuple):
    """The sums over the rows that give the log-likelihood and its derivatives by σ. The first three are in σ².

    Attributes
    ----------
    deviance
        -2 times the log-likelihood, without its term in log σ.
    squares
        The censored counterpart of the residual sum of squares. Its expectation is 1 for each measured row, and the
        likelihood is highest at the σ at which it has that value.
    curvature
        With 1 for each measured row added, the information on log σ.
    log_error_bars
        The sum of the logarithms of the measured rows' error bars.
    """

    deviance: float
    squares: float
    curvature: float
    log_error_bars: float


def estimate_scale(table: Table, equation: Equation, noise: Censored, check: Callable[[], None]) -> Censored:
    """Return the noise with the most likely σ for an equation in the user's units, by Newton's method on all rows."""
    rows = table.measured_weight
    min_scale = compute_min_scale(noise, table)

    def sum_rows(scale: float) -> _ScaleSums:
        work = functools.partial(_sum_on_block, equation, replace(noise, scale=scale))
        return _ScaleSums(*table.source.reduce(work, operator.add, check).tolist())

    scale = noise.scale * math.sqrt(sum_rows(noise.scale).deviance / rows)
    if not min_scale < scale < math.inf:
        return replace(noise, scale=min_scale, mean_loss=0.0, excess=1.0)
    for _ in range(MAX_NEWTON_STEPS):
        sums = sum_rows(scale)
        step = (rows - sums.squares) / (rows + sums.curvature)  # the relative change in 1/σ
        if abs(step) < SCALE_TOLERANCE or scale == min_scale:
            break
        scale = max(scale / max(1 + step, 0.25), min_scale)

    excess = sums.deviance / rows
    typical_error = math.exp(sums.log_error_bars / rows)
    return replace(noise, scale=scale, mean_loss=excess * (scale * typical_error) ** 2, excess=excess)


def sum_censored_squares(problem: Problem, equations: Sequence[Equation]) -> Floats:
    """Return for each equation the sum of squares that estimates the noise, in the units of the problem's loss."""
    noise = problem.model_class.noise
    assert isinstance(noise, Censored)
    squares = problem.reduce(_sum_squares_on_columns, operator.add, equations)
    return np.asarray(np.maximum(squares, 0) * (noise.scale * problem.scaling.typical_error) ** 2)


def allow_for_estimated_scale(problem: Problem, equation: Equation, root: Floats) -> Floats:
    """Widen a root of the parameters' covariance for noise of unit variance, since σ was estimated along with them.

    Without limits the two estimates are independent. With limits, profiling out σ takes a matrix of rank 1 from the
    information on the parameters, and the formula of Sherman and Morrison gives the new root.
    """
    sums = problem.reduce(_sum_cross_information, operator.add, equation)
    coupling = root.T @ sums[:-1] / math.sqrt(problem.table.measured_weight + sums[-1])
    squared_correlation = float(coupling @ coupling)
    if not 0 < squared_correlation < 1:
        return root
    widening = 1 / math.sqrt(1 - squared_correlation) - 1
    return np.asarray(root + widening / squared_correlation * np.outer(root @ coupling, coupling))


@np.errstate(all="ignore")
def impute_limits(columns: DesignColumns, equation: Equation) -> DesignColumns:
    """Replace each limit by a seeded draw from what an equation predicts beyond it, and the noise by the plain one.

    If the equation is right, the residuals of the result are ordinary noise, and any test for a pattern applies.
    These are Dunn and Smyth's randomised quantile residuals. Columns without limits are returned as they are.
    """
    noise = columns.scaling.noise
    if not isinstance(noise, Censored) or columns.block.sides is None:
        return columns
    from scipy.special import log_ndtr, ndtri_exp

    random = np.random.default_rng(0)
    block = _separate_copies(columns.block, random)
    assert block.sides is not None
    predicted = Linearization(DesignColumns(block, columns.scaling), equation).value
    is_limit = block.sides != 0
    margins = noise.compute_margins(block[is_limit], predicted[is_limit]).values
    draws = ndtri_exp(log_ndtr(margins) + np.log(random.random(len(margins))))  # normal, and below the margin
    deviations = noise.compute_deviation(noise.scale, predicted) * (1 if block.sigma is None else block.sigma)

    target = block.target.copy()
    target[is_limit] = predicted[is_limit] - (block.sides * deviations)[is_limit] * draws
    imputed = replace(block, target=target, sides=None)
    # Under relative noise, a prediction that has underflowed to 0 has no error bar.
    imputed = imputed[noise.compute_plain_error_bars(imputed) > 1e-150]
    return DesignColumns(imputed, replace(columns.scaling, noise=noise.plain))


def _separate_copies(block: Block, random: np.random.Generator) -> Block:
    """Give each copy of a repeated limit its own row, in a random place. Their true values were not the same."""
    if block.counts is None:
        return block
    copies = np.where(block.sides == 0, 1, np.clip(block.counts, 1, FITTING_SETTINGS.max_limit_copies)).astype(int)
    rows = random.permutation(np.repeat(np.arange(len(block)), copies))
    return replace(block, counts=block.counts / copies)[rows]


def _compute_margins(noise: Censored, block: Block, predicted: Floats) -> tuple[Block, Margins]:
    """Return the censored rows of a block, and their margins."""
    if block.sides is None:
        return replace(block[:0], sides=np.empty(0)), Margins.from_values(np.empty(0))
    is_limit = block.sides != 0
    limits = block[is_limit]
    return limits, noise.compute_margins(limits, predicted[is_limit])


def _compute_scale_sums(linearization: Linearization, noise: Censored) -> Floats:
    """Return the fields of `_ScaleSums` for one block."""
    block = linearization.columns.block
    error_bars = noise.compute_error_bars(block)
    deviances = noise.compute_block_deviances(block, linearization.value) / np.square(noise.scale * error_bars)
    measured_weights = block.weights if block.sides is None else block.weights * (block.sides == 0)
    measured_squares = measured_weights @ deviances
    limits, margins = _compute_margins(noise, block, linearization.value)
    sums = _ScaleSums(
        deviance=float(block.weights @ deviances),
        squares=float(measured_squares - limits.weights @ (margins.values * margins.hazards)),
        curvature=float(measured_squares + limits.weights @ (margins.curvatures * margins.values**2)),
        log_error_bars=float(measured_weights @ np.log(error_bars)),
    )
    return np.array(sums)


@np.errstate(all="ignore")
def _sum_on_block(equation: Equation, noise: Censored, block: Block) -> Floats:
    return _compute_scale_sums(Linearization(DesignColumns(block, ColumnScaling()), equation), noise)


def _sum_squares_on_columns(columns: DesignColumns, equations: Sequence[Equation]) -> Floats:
    noise = columns.scaling.noise
    assert isinstance(noise, Censored)
    sums = [_ScaleSums(*_compute_scale_sums(Linearization(columns, equation), noise)) for equation in equations]
    return np.array([each.squares for each in sums])


def _sum_cross_information(columns: DesignColumns, equation: Equation) -> Floats:
    """Return Jᵀv and, last, vᵀv, where v is the column that log σ would add to the whitened Jacobian J."""
    noise = columns.scaling.noise
    assert isinstance(noise, Censored)
    block = columns.block
    linearization = Linearization(columns, equation)
    column = linearization.compute_weighted_residuals() / (noise.scale * columns.scaling.typical_error)
    if block.sides is not None:
        limits, margins = _compute_margins(noise, block, linearization.value)
        is_limit = block.sides != 0
        column[is_limit] = -block.sides[is_limit] * np.sqrt(limits.weights * margins.curvatures) * margins.values
    return np.append(columns.whiten(linearization.compute_jacobian()) @ column, column @ column)
