"""How much a fit leans on a few rows, and so how much worse it is likely to do on new ones."""

from dataclasses import replace

import numpy as np

from symciper.arrays import Floats
from symciper.fitting.columns import Columns
from symciper.fitting.form import Fit
from symciper.fitting.polish import own_factor
from symciper.fitting.problem import Problem
from symciper.fitting.tangent import Tangent

TAIL = 0.02
MOST_LEVERAGE = 0.999


def inflation(problem: Problem, fit: Fit) -> float:
    """Return a cautious factor by which the squared error grows on new rows. It is 1 if all rows weigh alike.

    It joins three signs: errors that grow when their row is left out, the variance of the prediction at
    a row that is left out, and that variance where each column's outermost values lie twice as far out.
    The last two do not look at the target, so a search cannot fit them away. Their weights were set on
    twenty small real tables, where the result changed little when they were halved or doubled.
    """
    if not fit.terms:
        return 1.0
    rows, block = problem.sample, problem.table.sample
    counts, inverse = block.weights, np.linalg.inv(own_factor(fit))

    def leverages(columns: Columns) -> Floats:
        jacobian = columns.mix(Tangent(columns, problem.point(fit)).jacobian()[fit.intercept is None :])
        return np.asarray(np.nan_to_num(np.square(inverse.T @ jacobian).sum(axis=0), nan=1.0) / counts)

    leverage, squares = np.minimum(leverages(rows), MOST_LEVERAGE), Tangent(rows, problem.point(fit)).residual() ** 2
    even = float(np.average(leverage, weights=counts))
    left_out = squares @ ((1 - even) / (1 - leverage)) ** 2 / squares.sum()
    lone = np.average(leverage / (1 - leverage), weights=counts) - even / (1 - even)
    low, high = np.quantile(block.inputs, [TAIL, 1 - TAIL], axis=1, keepdims=True, method="nearest")
    numeric = np.array(
        [
            column.levels is None and len(set(values[:200])) > 2
            for column, values in zip(problem.table.notation.columns, block.inputs, strict=True)
        ]
    )
    farther = block.inputs + numeric[:, None] * (block.inputs - np.clip(block.inputs, low, high))
    beyond = np.average(leverages(Columns(replace(block, inputs=farther), problem.recipe)), weights=counts) - even
    return float(max(left_out, 1) ** 1.5 * (1 + 4 * max(lone, 0) + max(beyond, 0)))
