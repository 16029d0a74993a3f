"""Making the windows' errors independent and alike, as a code length takes them to be.

Overlapping windows share their noise, and it reaches both sides of an equation: the right-hand side carries
it by its slopes. So the errors' covariance depends on the equation, and is worked out from an earlier one,
the *pilot*. Noise in the inputs would also bias the coefficients, and junk terms would then pay for undoing
that. So the terms are taken at inputs from which the noise that the pilot's errors reveal has been removed,
and the slopes account for the difference (the Gauss-Helmert model).
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import columns_in
from symciper.arrays import Floats
from symciper.dynamics.windows import Nodes, Windows
from symciper.fitting.linearization import evaluate

LEAST_ERROR = 1e-5  # of the derivative's size
SAFETY = 2.0  # the quadrature's error is only estimated
STEP = 1e-6  # of an input's spread, for slopes
CLEANINGS = 2

Map = Callable[[Floats], Any]


class Rows(NamedTuple):
    """The regression for one derivative.

    Attributes
    ----------
    inputs
        A row for each input, at the nodes of all batches.
    operator, target
        The linear map from those nodes to independent rows, and the derivative's rows.
    floor
        The error that the quadrature alone could cause, and that is therefore no evidence for a term.
    points
        The inputs and, last, an estimate of the derivative, at single points. Proposals are made from these.
    independent
        How many of the rows are independent.
    noise_misfit
        The most that noise alone would leave, if that is known.
    """

    inputs: Floats
    operator: Any
    target: Floats
    floor: float
    points: Floats
    independent: int
    noise_misfit: float = 0.0


class _Errors(NamedTuple):
    """The pilot's errors in one batch, with the pilot taken as linear about some inputs.

    Attributes
    ----------
    derivative
        What the terms at those inputs should add up to.
    effects
        For each state, the sparse matrix from the noise in its spline's coefficients to the windows.
    directions, mixture
        From the windows to rows in which errors are uncorrelated, and back.
    variances, misses
        For those rows, what noise and quadrature explain, and the errors themselves.
    quadrature
        The error of the quadrature in each window.
    """

    inputs: Floats
    derivative: Floats
    effects: dict[int, Any]
    directions: Floats
    mixture: Floats
    variances: Floats
    misses: Floats
    quadrature: Floats


def weigh(batches: Sequence[Windows], state: int, pilot: Equation | None) -> Rows:
    plain = np.concatenate([batch.average @ batch.nodes.derivatives[state] for batch in batches])
    least = LEAST_ERROR * math.sqrt(np.mean(plain**2)) or 1.0
    errors = [_errors(batch, batch.nodes.inputs, state, pilot, least) for batch in batches]
    if pilot and pilot.terms:
        for _ in range(CLEANINGS):
            excess = _excess(errors)
            pairs = zip(batches, errors, strict=True)
            errors = [_errors(b, _cleaned(b, e, excess, pilot), state, pilot, least) for b, e in pairs]
    excess = _excess(errors)
    # Rows are scaled to the error of a typical window, which is in the derivative's units.
    typical = np.median(np.concatenate([np.square(e.mixture) @ (e.variances + excess) for e in errors]))
    whiteners = [e.directions * np.sqrt(typical / (e.variances + excess))[:, None] for e in errors]
    doubts = [
        np.square(whitener @ e.quadrature) + np.square(least * whitener).sum(axis=1)
        for whitener, e in zip(whiteners, errors, strict=True)
    ]
    operator = _operator(whiteners, [batch.average for batch in batches])
    return Rows(
        np.hstack([e.inputs for e in errors]),
        operator,
        operator @ np.concatenate([e.derivative for e in errors]),
        math.sqrt(np.mean(np.concatenate(doubts))),
        np.hstack([np.vstack([b.nodes.inputs, b.nodes.derivatives[state]]) for b in batches]),
        len(plain),
    )


def _errors(windows: Windows, inputs: Floats, state: int, pilot: Equation | None, least: float) -> _Errors:
    from scipy.linalg import cho_solve_banded, eigh
    from scipy.ndimage import uniform_filter1d
    from scipy.sparse import diags

    derivative, effects = windows.nodes.derivatives[state], {state: windows.bases[-1]}
    for column, source, basis in _noisy_inputs(windows):
        if pilot and column in columns_in(pilot.terms):
            slope = _slope(pilot, inputs, column)
            derivative = derivative - slope * (windows.nodes.inputs[column] - inputs[column])
            effects[source] = effects.get(source, 0) - diags(slope) @ basis
    effects = {source: windows.average @ effect for source, effect in effects.items()}

    def misfit(nodes: Nodes) -> Any:
        return windows.average @ (nodes.derivatives[state] - _value(pilot, nodes.inputs))

    quadrature = SAFETY * np.nan_to_num(misfit(windows.nodes) - misfit(windows.rival), posinf=0, neginf=0)
    known = np.diag(uniform_filter1d(quadrature**2, 3).clip(0) + least**2)
    for source, effect in effects.items():
        known += windows.noise[source] ** 2 * (effect @ cho_solve_banded((windows.factor, False), effect.T.toarray()))
    # What an equation leaves out is taken as white noise in time. Along these directions its variance is 1.
    drift = (windows.average @ diags(1 / windows.weights) @ windows.average.T).toarray()
    variances, directions = eigh(known, drift)
    variances = np.maximum(variances, 1e-13 * variances[-1])
    misses = directions.T @ (windows.average @ (derivative - _value(pilot, inputs)))
    return _Errors(inputs, derivative, effects, directions.T, drift @ directions, variances, misses, quadrature)


def _cleaned(windows: Windows, errors: _Errors, excess: float, pilot: Equation) -> Floats:
    """Return the inputs less the noise that is to be expected, given the errors."""
    from scipy.linalg import cho_solve_banded

    pull, inputs = errors.directions.T @ (errors.misses / (errors.variances + excess)), windows.nodes.inputs.copy()
    for column, source, basis in _noisy_inputs(windows):
        if source in errors.effects:
            noise = cho_solve_banded((windows.factor, False), errors.effects[source].T @ pull)
            inputs[column] -= windows.noise[source] ** 2 * (basis @ noise)
    return np.where(np.isfinite(_value(pilot, inputs)), inputs, windows.nodes.inputs)


def _noisy_inputs(windows: Windows) -> list[tuple[int, int, Any]]:
    """Return each input that is no control, the state whose spline it comes from, and the matrix that does it."""
    states = len(windows.noise)
    return [(c, c % states, windows.bases[c // states]) for c in range(states * (len(windows.bases) - 1))]


def _operator(whiteners: Sequence[Floats], averages: Sequence[Any]) -> Any:
    """Average and whiten. Multiplied out, the two would be dense over all the nodes."""
    from scipy.sparse import block_diag

    average = block_diag(averages, "csr")
    back, cuts = average.T, np.cumsum([len(whitener) for whitener in whiteners])[:-1]

    def forward(nodes: Floats) -> Any:
        return np.concatenate(
            [one @ part for one, part in zip(whiteners, np.split(average @ nodes, cuts), strict=True)]
        )

    def backward(rows: Floats) -> Any:
        return back @ np.concatenate([one.T @ part for one, part in zip(whiteners, np.split(rows, cuts), strict=True)])

    return levelled(average.shape, forward, backward, rescaled=False)[0]


def levelled(shape: tuple[int, int], forward: Map, backward: Map, rescaled: bool = True) -> tuple[Any, Map, float]:
    """Return a linear map of columns, reflected so that a constant is the same in every row, and ``rescaled`` to 1.

    That changes no fit, and makes the scores and R² measure the spread about the right thing. With the map come its
    last step alone, and what that makes of an error of 1.
    """
    from scipy.sparse.linalg import LinearOperator

    constant = forward(np.ones((shape[1], 1)))[:, 0]
    size = float(np.linalg.norm(constant)) or 1.0
    normal = constant / size + math.copysign(shape[0] ** -0.5, constant.sum())
    normal /= np.linalg.norm(normal)
    unit = shape[0] ** 0.5 / size if rescaled else 1.0

    def level(rows: Floats) -> Any:
        return unit * (rows - np.outer(2 * normal, normal @ rows))

    def there(nodes: Floats) -> Any:
        return level(forward(nodes.reshape(shape[1], -1)))

    def back(rows: Floats) -> Any:
        return backward(level(rows.reshape(shape[0], -1)))

    return LinearOperator(shape, there, back, there, float, back), level, unit


def _value(equation: Equation | None, inputs: Floats) -> Floats:
    return evaluate(equation, inputs).value if equation else np.zeros(inputs.shape[1])


def _slope(equation: Equation, inputs: Floats, column: int) -> Floats:
    step = np.zeros((len(inputs), 1))
    step[column] = STEP * inputs[column].std() or 1.0
    slope = (evaluate(equation, inputs + step).value - evaluate(equation, inputs - step).value) / (2 * step[column])
    return np.asarray(np.nan_to_num(slope, posinf=0, neginf=0))


def _excess(errors: Sequence[_Errors]) -> float:
    """Return the likeliest variance to add to all the others: that of whatever the equation leaves out."""
    variances, misses = np.hstack([(e.variances, e.misses) for e in errors])
    trials = np.append(0, np.mean(misses**2) * np.logspace(-10, 0, 41))[:, None]
    return float(trials[np.argmin((np.log(variances + trials) + misses**2 / (variances + trials)).sum(axis=1)), 0])
