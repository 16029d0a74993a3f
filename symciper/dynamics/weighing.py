"""Making the windows' errors independent and alike, as a code length takes them to be.

Overlapping windows share their noise, and it reaches both sides of an equation: the right-hand side carries
it by its slopes. So the errors' covariance depends on the equation, and is worked out from an earlier one.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.terms import columns_in
from symciper.arrays import Floats
from symciper.dynamics.windows import Nodes, Windows
from symciper.model.equation import Equation

LEAST_ERROR = 1e-5  # of the derivative's size
SAFETY = 2.0  # the quadrature's error is only estimated
STEP = 1e-6  # of an input's spread, for slopes


class Rows(NamedTuple):
    """The regression for one derivative.

    Attributes
    ----------
    operator, target
        The linear map from the nodes of all batches to independent rows, and the derivative's rows.
    floor
        The error that the quadrature alone could cause, and that is therefore no evidence for a term.
    surplus
        How many times larger the pilot's errors are than noise and quadrature can explain.
    """

    operator: Any
    target: Floats
    floor: float
    surplus: float


class _Errors(NamedTuple):
    """A batch's errors, in directions along which those of any source are uncorrelated.

    ``mixture`` takes them back to the windows.
    """

    directions: Floats
    mixture: Floats
    variances: Floats
    misses: Floats
    quadrature: Floats


def weigh(batches: Sequence[Windows], state: int, pilot: Equation | None) -> Rows:
    target = np.concatenate([batch.average @ batch.nodes.derivatives[state] for batch in batches])
    least = LEAST_ERROR * math.sqrt(np.mean(target**2)) or 1.0
    errors = [_errors(batch, state, pilot, least) for batch in batches]
    variances, misses = np.concatenate([e.variances for e in errors]), np.concatenate([e.misses for e in errors])
    excess = _excess(variances, misses)
    # Rows are scaled to the error of a typical window, which is in the derivative's units.
    typical = np.median(np.concatenate([np.square(e.mixture) @ (e.variances + excess) for e in errors]))
    whiteners = [e.directions * np.sqrt(typical / (e.variances + excess))[:, None] for e in errors]
    doubts = [
        np.square(whitener @ e.quadrature) + np.square(least * whitener).sum(axis=1)
        for whitener, e in zip(whiteners, errors, strict=True)
    ]
    operator = _operator(whiteners, [batch.average for batch in batches])
    return Rows(
        operator,
        operator @ np.concatenate([batch.nodes.derivatives[state] for batch in batches]),
        math.sqrt(np.mean(np.concatenate(doubts))),
        math.sqrt(np.mean(misses**2 / variances)),
    )


def _errors(windows: Windows, state: int, pilot: Equation | None, least: float) -> _Errors:
    from scipy.linalg import eigh
    from scipy.ndimage import uniform_filter1d
    from scipy.sparse import diags

    misses = _misfit(windows, windows.nodes, state, pilot)
    quadrature = SAFETY * np.nan_to_num(misses - _misfit(windows, windows.rival, state, pilot), posinf=0, neginf=0)
    known = _noise_covariance(windows, state, pilot) + np.diag(uniform_filter1d(quadrature**2, 3).clip(0) + least**2)
    # What an equation leaves out is taken as white noise in time. Along these directions its variance is 1.
    drift = (windows.average @ diags(1 / windows.weights) @ windows.average.T).toarray()
    variances, directions = eigh(known, drift)
    variances = np.maximum(variances, 1e-13 * variances[-1])
    return _Errors(directions.T, drift @ directions, variances, directions.T @ misses, quadrature)


def _operator(whiteners: Sequence[Floats], averages: Sequence[Any]) -> Any:
    """Average, whiten and reflect. Multiplied out, the three would be dense over all the nodes.

    The reflection changes no fit. It makes a constant the same in every row, as it is in any other table, so
    that the scores and R² measure the spread about the right thing.
    """
    from scipy.sparse import block_diag
    from scipy.sparse.linalg import LinearOperator

    average = block_diag(averages, "csr")
    back, cuts = average.T, np.cumsum([len(whitener) for whitener in whiteners])[:-1]
    constant = np.concatenate([whitener.sum(axis=1) for whitener in whiteners])
    normal = constant / np.linalg.norm(constant) + math.copysign(len(constant) ** -0.5, constant.sum())
    normal /= np.linalg.norm(normal)

    def reflected(rows: Floats) -> Any:
        return rows - np.multiply.outer(2 * normal, normal @ rows)

    def forward(nodes: Floats) -> Any:
        parts = zip(whiteners, np.split(average @ nodes, cuts), strict=True)
        return reflected(np.concatenate([whitener @ part for whitener, part in parts]))

    def backward(rows: Floats) -> Any:
        parts = zip(whiteners, np.split(reflected(rows), cuts), strict=True)
        return back @ np.concatenate([whitener.T @ part for whitener, part in parts])

    return LinearOperator(average.shape, forward, backward, forward, float, backward)


def _misfit(windows: Windows, nodes: Nodes, state: int, equation: Equation | None) -> Floats:
    """Return by how much an equation misses the derivative in each window."""
    explained = equation.at(nodes.inputs).value if equation else 0
    return np.asarray(windows.average @ (nodes.derivatives[state] - explained))


def _noise_covariance(windows: Windows, state: int, pilot: Equation | None) -> Floats:
    from scipy.linalg import cho_solve_banded
    from scipy.sparse import diags

    *lower, highest = windows.bases
    total = np.zeros((windows.average.shape[0],) * 2)
    for source, noise in enumerate(windows.noise):
        effect = highest * (source == state)
        for derivative, basis in enumerate(lower):
            column = derivative * len(windows.noise) + source
            if pilot and column in columns_in(pilot.terms):
                effect = effect - diags(_slope(pilot, windows.nodes.inputs, column)) @ basis
        effect = noise * (windows.average @ effect)
        total += effect @ cho_solve_banded((windows.factor, False), effect.T.toarray())
    return total


def _slope(equation: Equation, inputs: Floats, column: int) -> Floats:
    step = np.zeros((len(inputs), 1))
    step[column] = STEP * inputs[column].std() or 1.0
    slope = (equation.at(inputs + step).value - equation.at(inputs - step).value) / (2 * step[column])
    return np.asarray(np.nan_to_num(slope, posinf=0, neginf=0))


def _excess(variances: Floats, misses: Floats) -> float:
    """Return the likeliest variance to add to all the others: that of whatever the equation leaves out."""
    trials = np.append(0, np.mean(misses**2) * np.logspace(-10, 0, 41))[:, None]
    return float(trials[np.argmin((np.log(variances + trials) + misses**2 / (variances + trials)).sum(axis=1)), 0])
