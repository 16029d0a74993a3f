"""Splines through the samples, as fine as the data can support, and the gaps at which they break."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.dynamics.record import Run
from symciper.errors import InputError
from symciper.export.formats.tables import counted

DEGREE = 5
LEAST_SAMPLES = 8  # what a spline of the next higher degree needs
LEAST_RUN = 3  # samples that a path needs
GAP, NEIGHBOURS = 8.0, 21  # a gap is so many times the median of so many steps around it
FINEST, GROWTH = 1.5, 1.3  # samples to a piece, and the ratio from one trial to the next
LONG_HOLD, MOST_LOST = 15, 0.1  # samples between switches, and the share that cutting there may cost
LEAST_PIECES = 20  # or too few rows would be left to tell the size of the errors from
MARGIN = 1.5
EXACT = 1e-8  # of a state's spread: closer fits are no better


class Curve(NamedTuple):
    """A least-squares spline of all the variables of one stretch.

    Attributes
    ----------
    spline
        A SciPy ``BSpline``.
    factor
        The banded Cholesky factor of its basis's cross products. For unit noise, these are the inverse of
        the covariance of its coefficients.
    """

    spline: Any
    factor: Floats


def stretches(
    runs: Sequence[Run], controls: int = 0, least: int = LEAST_SAMPLES, total: int = LEAST_SAMPLES
) -> tuple[list[Run], list[str]]:
    """Cut runs at their gaps, and where their controls switch. Return the parts that are long enough, and notes."""
    whole = [part for run in runs for part in _cut(run, _gaps(run.t))]
    parts = [piece for part in whole for piece in _cut(part, _switches(part.values[len(part.values) - controls :]))]
    kept = [part for part in parts if len(part.t) >= least]
    if sum(len(part.t) for part in kept) < total:
        raise InputError(
            f"There are too few samples: at least {total} are needed, {least} or more in a row, and the "
            f"longest stretch without a gap has {max(len(part.t) for part in parts)}. Record for longer, or more often."
        )
    notes = []
    if gaps := len(whole) - len(runs):
        notes.append(f"Nothing was assumed across {counted(gaps, 'gap')} in time.")
    if lost := sum(len(part.t) for part in parts) - sum(len(part.t) for part in kept):
        notes.append(
            f"Stretches of under {least} samples, between gaps or switches of a control, were left out: "
            f"{counted(lost, 'sample')} in all."
        )
    return kept, notes


def fewer(parts: Sequence[Run], states: int, most: int) -> tuple[list[Run], int]:
    """Return at most so many samples, and how many they stand for. Dense ones are merged, and then runs are cut."""
    count, longest = sum(len(part.t) for part in parts), max(parts, key=lambda part: len(part.t))
    merged = 1
    while count / merged > most and len(longest.t) // merged >= 10 * LEAST_SAMPLES:
        head = _merged(Run(longest.t[: merged * most], longest.values[:, : merged * most]), merged)
        if (factor := min(int(resolution([head.from_zero], states, 0)[0] / 2), math.ceil(count / merged / most))) < 2:
            break
        merged *= factor
    parts = [_merged(part, merged) for part in parts if len(part.t) >= merged * LEAST_RUN]
    share, kept, room = most / sum(len(part.t) for part in parts), [], most
    for part in parts:
        if (length := min(len(part.t), max(math.ceil(share * len(part.t)), 5 * LEAST_SAMPLES), room)) >= LEAST_RUN:
            kept.append(Run(part.t[:length], part.values[:, :length]))
            room -= length
    return kept, merged * (most - room)


def _merged(part: Run, size: int) -> Run:
    """Return the middle of a parabola through each few samples. Their mean would round off the bends."""
    if size < 4:
        return Run(part.t[::size], part.values[:, ::size])
    t = part.t[: len(part.t) // size * size].reshape(-1, size)
    values = part.values[:, : t.size].reshape(len(part.values), -1, size)
    middles = t[:, size // 2]
    powers = ((t - middles[:, None]) / np.ptp(t, axis=1, keepdims=True))[..., None] ** np.arange(3)
    weights = (powers @ np.linalg.inv(powers.swapaxes(1, 2) @ powers)[..., :1])[..., 0]
    return Run(middles, values[..., 0] + ((values - values[..., :1]) * weights).sum(axis=2))


def _cut(run: Run, places: Array) -> Iterator[Run]:
    return map(Run, np.split(run.t, places), np.split(run.values, places, axis=1))


def _gaps(t: Floats) -> Array:
    from scipy.ndimage import median_filter

    if not len(steps := np.diff(t)):
        return np.empty(0, int)
    return 1 + np.flatnonzero(steps > GAP * median_filter(steps, NEIGHBOURS, mode="mirror"))


def _switches(controls: Floats) -> Array:
    """Return where controls that are held for long switch. The states have corners there, and a spline has none."""
    moves = np.diff(controls) != 0
    places = 1 + np.flatnonzero(moves[moves.sum(axis=1) * LONG_HOLD < moves.shape[1]].any(axis=0))
    lengths = np.diff([0, *places, controls.shape[1]])
    return places if lengths[lengths < LEAST_SAMPLES].sum() <= MOST_LOST * controls.shape[1] else places[:0]


def resolution(parts: Sequence[Run], states: int, pieces: int = LEAST_PIECES) -> tuple[float, Floats]:
    """Return how many samples a piece of spline should span, and the size of each state's noise.

    Each state is cross-validated, and the one with the finest detail decides. The answer is finer still by a
    margin: noise that gets through is accounted for later, and detail that is smoothed away is not.
    """
    count, longest = sum(len(part.t) for part in parts), max(len(part.t) for part in parts)
    spans = FINEST * GROWTH ** np.arange(math.ceil(math.log(longest / FINEST, GROWTH)))
    exact = (EXACT * np.hstack([part.values[:states] for part in parts]).std(axis=1)) ** 2
    variances, risks = [], []
    for span in spans:
        curves = [fit(part, span) for part in parts]
        misses = np.vstack([curve.spline(t) - values.T for curve, (t, values) in zip(curves, parts, strict=True)])
        free = count - sum(len(curve.spline.c) for curve in curves)
        variances.append(np.maximum(np.square(misses[:, :states]).sum(axis=0) / free, exact))
        risks.append(variances[-1] * count / free)
    best = np.argmin(risks, axis=0)
    span = min(float(spans[best.min()]) / MARGIN, count / max(pieces, 1))
    return max(span, 1.0), np.sqrt(np.array(variances)[best, range(states)])


def fit(part: Run, span: float, degree: int = DEGREE) -> Curve:
    """Fit splines to the changes from the first sample, so that a constant comes out exactly constant."""
    from scipy.interpolate import BSpline
    from scipy.linalg import cho_solve_banded, cholesky_banded

    knots = clamped(breaks(part.t, span, degree), degree)
    basis = BSpline.design_matrix(part.t, knots, degree)
    products = basis.T @ basis
    factor = cholesky_banded([np.pad(products.diagonal(above), (above, 0)) for above in range(degree, -1, -1)])
    coefficients, first = np.zeros((basis.shape[1], len(part.values))), part.values[:, 0]
    for _ in range(2):  # the second round wins back the digits that cross products lose
        coefficients += cho_solve_banded((factor, False), basis.T @ (part.values.T - first - basis @ coefficients))
    return Curve(BSpline(knots, first + coefficients, degree), factor)


def breaks(t: Floats, span: float, degree: int = DEGREE) -> Floats:
    """Return the ends of pieces that hold equally many samples.

    A spline would flap between them if it were free to follow each: so samples that crowd together count as
    fewer, and the outermost pieces hold more.
    """
    from scipy.ndimage import uniform_filter1d

    steps = np.diff(t)
    passed = np.append(0, np.cumsum(np.minimum(steps / uniform_filter1d(steps, NEIGHBOURS), 1).round(2).clip(0.01)))
    edge = max(span, (degree + 1) / 2 + (span > 1))
    inner = passed[-1] - 2 * edge
    places = np.linspace(edge, edge + inner, int(inner / span) + 1 if inner >= span else 0)
    return np.asarray(np.interp([0, *places, passed[-1]], passed, t))


def clamped(ends: Floats, degree: int) -> Array:
    return np.pad(ends, degree, mode="edge")


def basis(spline: Any, t: Floats, derivative: int) -> Any:
    """Return the sparse matrix that takes a spline's coefficients to one of its derivatives at some times."""
    from scipy.interpolate import BSpline
    from scipy.sparse import diags

    knots, degree = spline.t, spline.k
    if not derivative:
        return BSpline.design_matrix(t, knots, degree)
    slopes = degree / (knots[degree + 1 : -1] - knots[1 : -degree - 1])
    differences = diags([-slopes, slopes], [0, 1], (len(slopes), len(slopes) + 1))
    return basis(spline.derivative(), t, derivative - 1) @ differences
