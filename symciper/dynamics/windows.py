"""The integral form: each row is the average of an equation over one window of time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from symciper.arrays import Floats
from symciper.dynamics import splines
from symciper.dynamics.record import Run, Variables
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.splines import Curve

WINDOW_DEGREE = 3
FEW_PIECES = 40  # up to here a window starts at every piece of the splines, and beyond at every other
MOST_PIECES = 8  # from one window to the next


class Nodes(NamedTuple):
    """At the nodes of the quadrature, a row for each input and for each state's highest derivative."""

    inputs: Floats
    derivatives: Floats


@dataclass(frozen=True)
class Windows:
    """Some stretches of time series, ready to be integrated.

    Attributes
    ----------
    average
        The sparse matrix from nodes to windows. Each row adds up to 1.
    weights
        The time that each node stands for.
    nodes, rival
        The splines' values, and those of splines of a higher degree. They differ by about the error of the first.
    bases
        For each derivative from the 0th, the sparse matrix from a spline's coefficients to the nodes.
    factor
        As `Curve.factor`, for all stretches together.
    noise
        The standard deviation of each state's samples.
    """

    average: Any
    weights: Floats
    nodes: Nodes
    rival: Nodes
    bases: tuple[Any, ...]
    factor: Floats
    noise: Floats


def windows_of(parts: Sequence[Run], variables: Variables) -> list[Windows]:
    """Lay windows over stretches, in batches that share no noise and so can be weighed one by one."""
    parts = [part.from_zero for part in parts]
    span, noise = splines.resolution(parts, len(variables.states))
    pieces = [len(splines.breaks(part.t, span)) - 1 for part in parts]
    stride = max(
        1 + (sum(pieces) > FEW_PIECES), min(math.ceil(sum(pieces) / DYNAMICS_SETTINGS.many_windows), MOST_PIECES)
    )
    batches: dict[int, list[Run]] = {}
    laid = 0
    for part, count in zip(parts, pieces, strict=True):
        cuts = math.ceil(count / stride / DYNAMICS_SETTINGS.window_batch)
        for rows in np.array_split(np.arange(len(part.t)), cuts):
            batches.setdefault(laid // DYNAMICS_SETTINGS.window_batch, []).append(
                Run(part.t[rows], part.values[:, rows])
            )
            laid += count // (stride * cuts) + WINDOW_DEGREE
    return [_batch(batch, variables, span, stride, noise) for batch in batches.values()]


def _batch(parts: Sequence[Run], variables: Variables, span: float, stride: int, noise: Floats) -> Windows:
    from scipy.sparse import block_diag

    ends = [splines.breaks(part.t, span) for part in parts]
    times, weights = zip(*(_gauss(own, 2 + variables.order) for own in ends), strict=True)
    fitted, rivals = ([splines.fit(part, span, splines.DEGREE + more) for part in parts] for more in (0, 2))
    bases = (
        block_diag([splines.basis(curve.spline, t, derivative) for curve, t in zip(fitted, times, strict=True)], "csr")
        for derivative in range(variables.order + 1)
    )
    return Windows(
        block_diag([_averages(*each, stride) for each in zip(ends, times, weights, strict=True)], "csr"),
        np.concatenate(weights),
        _nodes(fitted, times, variables),
        _nodes(rivals, times, variables),
        tuple(bases),
        np.hstack([curve.factor for curve in fitted]),
        noise,
    )


def _gauss(ends: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the nodes and weights of Gauss's rule on each piece."""
    points, weights = np.polynomial.legendre.leggauss(count)
    halves = np.diff(ends)[:, None] / 2
    return (ends[:-1, None] + halves * (1 + points)).ravel(), (halves * weights).ravel()


def _averages(ends: Floats, t: Floats, weights: Floats, stride: int) -> Any:
    """Return averages under B-splines. These add up to any wider window, so their own width matters little."""
    from scipy.interpolate import BSpline
    from scipy.sparse import diags

    chosen = np.linspace(0, len(ends) - 1, max((len(ends) - 1) // stride, 1) + 1).round().astype(int)
    degree = min(WINDOW_DEGREE, len(t) - 1)  # no more windows than nodes
    integrals = BSpline.design_matrix(t, splines.clamped(ends[chosen], degree), degree).T @ diags(weights)
    return diags(1 / (integrals @ np.ones(len(t)))) @ integrals


def _nodes(fitted: Sequence[Curve], times: Sequence[Floats], variables: Variables) -> Nodes:
    count = len(variables.states)
    *lower, highest = (
        np.hstack([curve.spline.derivative(derivative)(t).T for curve, t in zip(fitted, times, strict=True)])
        for derivative in range(variables.order + 1)
    )
    return Nodes(np.vstack([*(values[:count] for values in lower), lower[0][count:]]), highest[:count])
