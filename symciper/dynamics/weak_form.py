"""The weak form of an ODE, in which each row is the average of the equation over one window of time.

For each test function w, the equation ``x' = f(x)`` becomes ``∫ w x' dt = ∫ w f(x) dt``. The test functions, or
*windows*, are overlapping B-splines. The states come from smoothing splines, and Gauss-Legendre quadrature computes the
integrals.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from symciper.arrays import Floats
from symciper.dynamics import splines
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.splines import Smoothing, SplineFit
from symciper.dynamics.time_series import Run, Variables

WINDOW_DEGREE = 3


class NodeValues(NamedTuple):
    """The values of the splines at the quadrature nodes: a row for each input, and for each state's left-hand side."""

    inputs: Floats
    derivatives: Floats


class _Quadrature(NamedTuple):
    """A Gauss-Legendre rule on each piece of one segment's spline."""

    breakpoints: Floats
    nodes: Floats
    weights: Floats


@dataclass(frozen=True)
class WindowBatch:
    """The windows over some segments, with all that is needed to integrate an equation and propagate its noise.

    Attributes
    ----------
    averaging
        The sparse matrix from values at the nodes to their averages over the windows. Each row adds up to 1.
    weights
        The quadrature weight of each node, in units of time.
    values, reference_values
        The values of the splines, and those of splines of a higher degree. They differ by about the error of the first.
    bases
        For each derivative from the 0th, the sparse matrix from a spline's coefficients to its values at the nodes.
    cholesky
        As `SplineFit.cholesky`, for all the segments together.
    noise
        The standard deviation of each state's samples.
    """

    averaging: Any
    weights: Floats
    values: NodeValues
    reference_values: NodeValues
    bases: tuple[Any, ...]
    cholesky: Floats
    noise: Floats


def build_window_batches(segments: Sequence[Run], variables: Variables) -> list[WindowBatch]:
    """Lay windows over the segments, in batches that share no samples and can therefore be whitened separately."""
    segments = [segment.shift_to_zero() for segment in segments]
    smoothing = splines.choose_smoothing(segments, len(variables.states))
    piece_counts = [len(splines.place_breakpoints(segment.t, smoothing.span)) - 1 for segment in segments]
    stride = _choose_stride(sum(piece_counts))

    batch_size = DYNAMICS_SETTINGS.windows_per_batch
    batches: dict[int, list[Run]] = {}
    window_count = 0
    for segment, piece_count in zip(segments, piece_counts, strict=True):
        chunk_count = math.ceil(piece_count / stride / batch_size)
        for indices in np.array_split(np.arange(len(segment.t)), chunk_count):
            batches.setdefault(window_count // batch_size, []).append(segment.select(indices))
            window_count += piece_count // (stride * chunk_count) + WINDOW_DEGREE
    return [_build_batch(chunks, variables, smoothing, stride) for chunks in batches.values()]


def _choose_stride(piece_count: int) -> int:
    """Return the number of spline pieces from one window to the next."""
    min_stride = 2 if piece_count > DYNAMICS_SETTINGS.few_pieces else 1
    stride = math.ceil(piece_count / DYNAMICS_SETTINGS.target_window_count)
    return max(min_stride, min(stride, DYNAMICS_SETTINGS.max_window_stride))


def _build_batch(segments: Sequence[Run], variables: Variables, smoothing: Smoothing, stride: int) -> WindowBatch:
    from scipy.sparse import block_diag

    span = smoothing.span
    rules = [_build_quadrature(splines.place_breakpoints(segment.t, span), 2 + variables.order) for segment in segments]
    fits = [splines.fit_spline(segment, span) for segment in segments]
    reference_fits = [splines.fit_spline(segment, span, splines.REFERENCE_DEGREE) for segment in segments]
    bases = []
    for derivative in range(variables.order + 1):
        blocks = [
            splines.build_basis(fit.spline, rule.nodes, derivative) for fit, rule in zip(fits, rules, strict=True)
        ]
        bases.append(block_diag(blocks, "csr"))
    return WindowBatch(
        averaging=block_diag([_build_averaging_matrix(rule, stride) for rule in rules], "csr"),
        weights=np.concatenate([rule.weights for rule in rules]),
        values=_evaluate_splines(fits, rules, variables),
        reference_values=_evaluate_splines(reference_fits, rules, variables),
        bases=tuple(bases),
        cholesky=np.hstack([fit.cholesky for fit in fits]),
        noise=smoothing.noise,
    )


def _build_quadrature(breakpoints: Floats, nodes_per_piece: int) -> _Quadrature:
    unit_nodes, unit_weights = np.polynomial.legendre.leggauss(nodes_per_piece)
    half_widths = np.diff(breakpoints)[:, None] / 2
    nodes = breakpoints[:-1, None] + half_widths * (1 + unit_nodes)
    return _Quadrature(breakpoints, nodes.ravel(), (half_widths * unit_weights).ravel())


def _build_averaging_matrix(rule: _Quadrature, stride: int) -> Any:
    """Return the matrix of averages under B-splines whose knots are about ``stride`` pieces apart.

    Any wider window is a sum of these B-splines, so their own width matters little.
    """
    from scipy.interpolate import BSpline
    from scipy.sparse import diags

    piece_count = len(rule.breakpoints) - 1
    knot_indices = np.linspace(0, piece_count, max(piece_count // stride, 1) + 1).round().astype(int)
    degree = min(WINDOW_DEGREE, len(rule.nodes) - 1)  # there must be no more windows than nodes
    knots = splines.clamp_knots(rule.breakpoints[knot_indices], degree)
    integrals = BSpline.design_matrix(rule.nodes, knots, degree).T @ diags(rule.weights)
    return diags(1 / (integrals @ np.ones(len(rule.nodes)))) @ integrals


def _evaluate_splines(fits: Sequence[SplineFit], rules: Sequence[_Quadrature], variables: Variables) -> NodeValues:
    count = len(variables.states)
    derivatives = []
    for order in range(variables.order + 1):
        blocks = [fit.spline.derivative(order)(rule.nodes).T for fit, rule in zip(fits, rules, strict=True)]
        derivatives.append(np.hstack(blocks))
    states = [values[:count] for values in derivatives[:-1]]
    controls = derivatives[0][count:]
    return NodeValues(inputs=np.vstack([*states, controls]), derivatives=derivatives[-1][:count])
