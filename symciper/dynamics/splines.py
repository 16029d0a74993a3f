"""Least-squares B-splines through the samples, with knots as close as generalized cross-validation supports.

The *span* of a spline is the number of samples per polynomial piece.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.time_series import Run

DEGREE = 5
# The weak form estimates its error from a spline of this degree, which needs one more sample than that.
REFERENCE_DEGREE = DEGREE + 2
MIN_SPLINE_SAMPLES = REFERENCE_DEGREE + 1
# Fits that are closer than this fraction of a state's standard deviation count as equally good.
EXACT_FIT = 1e-8


class SplineFit(NamedTuple):
    """A least-squares spline of all the variables of one segment.

    Attributes
    ----------
    spline : scipy.interpolate.BSpline
        The spline, with a column of coefficients for each variable.
    cholesky
        The banded Cholesky factor of BᵀB, where B is the basis at the samples. For noise of variance 1, the covariance
        of the coefficients is (BᵀB)⁻¹.
    """

    spline: Any
    cholesky: Floats


class Smoothing(NamedTuple):
    """The span that suits some samples, and the standard deviation of each state's noise."""

    span: float
    noise: Floats


def choose_smoothing(
    segments: Sequence[Run], state_count: int, min_pieces: int = DYNAMICS_SETTINGS.min_spline_pieces
) -> Smoothing:
    """Choose the span by generalized cross-validation (GCV). The state with the finest detail decides."""
    sample_count = sum(len(segment.t) for segment in segments)
    longest = max(len(segment.t) for segment in segments)
    finest, growth = DYNAMICS_SETTINGS.finest_span, DYNAMICS_SETTINGS.span_growth
    spans = finest * growth ** np.arange(math.ceil(math.log(longest / finest, growth)))
    deviations = np.hstack([segment.values[:state_count] for segment in segments]).std(axis=1)
    variance_floor = (EXACT_FIT * deviations) ** 2

    variances = []
    gcv_scores = []
    for span in spans:
        splines = [fit_spline(segment, span).spline for segment in segments]
        residuals = np.vstack(
            [segment.values.T - spline(segment.t) for spline, segment in zip(splines, segments, strict=True)]
        )
        degrees_of_freedom = sample_count - sum(len(spline.c) for spline in splines)
        variance = np.maximum(np.square(residuals[:, :state_count]).sum(axis=0) / degrees_of_freedom, variance_floor)
        variances.append(variance)
        gcv_scores.append(variance * sample_count / degrees_of_freedom)

    best_by_state = np.argmin(gcv_scores, axis=0)
    chosen_span = float(spans[best_by_state.min()]) / DYNAMICS_SETTINGS.span_margin
    chosen_span = min(chosen_span, sample_count / min_pieces)
    noise = np.sqrt(np.array(variances)[best_by_state, range(state_count)])
    return Smoothing(max(chosen_span, 1.0), noise)


def fit_spline(segment: Run, span: float, degree: int = DEGREE) -> SplineFit:
    """Fit a spline to each variable of a segment.

    The normal equations are solved here, because SciPy's ``make_lsq_spline`` does not return their Cholesky factor.
    """
    from scipy.interpolate import BSpline
    from scipy.linalg import cho_solve_banded, cholesky_banded

    knots = clamp_knots(place_breakpoints(segment.t, span, degree), degree)
    basis = BSpline.design_matrix(segment.t, knots, degree)
    gram = basis.T @ basis
    bands = [np.pad(gram.diagonal(offset), (offset, 0)) for offset in range(degree, -1, -1)]
    cholesky = cholesky_banded(bands)

    # Fitting the changes from the first sample makes a constant come out exactly constant.
    first_values = segment.values[:, 0]
    coefficients = np.zeros((basis.shape[1], len(segment.values)))
    for _ in range(2):  # one round of iterative refinement wins back the digits that the normal equations lose
        residuals = segment.values.T - first_values - basis @ coefficients
        coefficients += cho_solve_banded((cholesky, False), basis.T @ residuals)
    return SplineFit(BSpline(knots, first_values + coefficients, degree), cholesky)


def place_breakpoints(t: Floats, span: float, degree: int = DEGREE) -> Floats:
    """Return the ends of polynomial pieces that each hold about ``span`` samples.

    A spline that is free to follow every sample oscillates between them. So samples that crowd together count as
    fewer, and the first and the last piece hold more.
    """
    from scipy.ndimage import uniform_filter1d

    steps = np.diff(t)
    relative_steps = steps / uniform_filter1d(steps, DYNAMICS_SETTINGS.neighbouring_steps)
    sample_weights = np.minimum(relative_steps, 1).round(2).clip(0.01)
    positions = np.append(0, np.cumsum(sample_weights))

    min_edge_span = (degree + 1) / 2
    if span > 1:
        min_edge_span += 1
    edge_span = max(span, min_edge_span)
    interior = positions[-1] - 2 * edge_span
    count = int(interior / span) + 1 if interior >= span else 0
    inner_breakpoints = np.linspace(edge_span, edge_span + interior, count)
    return np.asarray(np.interp([0, *inner_breakpoints, positions[-1]], positions, t))


def clamp_knots(breakpoints: Floats, degree: int) -> Array:
    """Return the knot vector of a clamped spline, in which the first and the last breakpoint are repeated."""
    return np.pad(breakpoints, degree, mode="edge")


def build_basis(spline: Any, t: Floats, derivative: int) -> Any:
    """Return the sparse matrix that takes a spline's coefficients to one of its derivatives at some times."""
    from scipy.interpolate import BSpline
    from scipy.sparse import diags

    knots, degree = spline.t, spline.k
    if derivative == 0:
        return BSpline.design_matrix(t, knots, degree)
    # The derivative of a spline is a spline whose coefficients are scaled differences.
    factors = degree / (knots[degree + 1 : -1] - knots[1 : -degree - 1])
    differences = diags([-factors, factors], [0, 1], (len(factors), len(factors) + 1))
    return build_basis(spline.derivative(), t, derivative - 1) @ differences
