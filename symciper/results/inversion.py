"""Reading an equation backwards: the input that gives a value."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from symciper.algebra.notation import Column
from symciper.arrays import Floats
from symciper.data import cells
from symciper.data.frame import Frame, as_array, as_frame
from symciper.data.layout import new_inputs
from symciper.errors import InputError, listing, warn
from symciper.fitting.linearization import evaluate
from symciper.results.estimates import warn_if_failed
from symciper.results.fitted_model import FittedModel

POINTS = 4001  # at which the curve is looked at: two solutions between the same two are missed
ZOOMS, SPOTS = 12, 100  # each eight times nearer, on at most so many turns, poles and ends of the domain

Function = Callable[[Floats], Floats]


def inverted(model: FittedModel, y: Any, others: Any) -> Floats:
    """Return the input for each value. Where that is missing, doubtful or an extrapolation, warn."""
    target = Column(model.target, number_format=model.equation.notation.target_format)
    wanted = cells.encode(as_frame({model.target: np.atleast_1d(as_array(y, "y"))}), 0, target)
    index, inputs = _held(model, others, len(wanted))
    wanted = np.broadcast_to(wanted, inputs.shape[1])
    warn_if_failed(model)
    found, counts, beyond = np.full(len(wanted), np.nan), np.zeros(len(wanted), int), np.zeros(len(wanted), bool)
    low, high = float(model.statistics.low[index]), float(model.statistics.high[index])
    settings, groups = np.unique(inputs.T, axis=0, return_inverse=True)
    with np.errstate(all="ignore"):
        for group, context in enumerate(settings):
            curve, rows = functools.partial(_along, model, context, index), np.flatnonzero(groups.ravel() == group)
            found[rows], counts[rows] = _solutions(curve, _zoomed(curve, _within(low, high)), wanted[rows])
            for end, way in ((low, -1), (high, 1)):
                if not len(lost := rows[(counts[rows] == 0) | beyond[rows]]):
                    break
                outer, more = _solutions(curve, _onward(curve, end, way * (high - low)), wanted[lost])
                found[lost], counts[lost], beyond[lost] = np.where(more, outer, found[lost]), counts[lost] + more, True
    name, span = model.equation.notation.columns[index].name, f"{low:.6g} to {high:.6g}"
    for marked, text in (
        ((counts == 0) & ~np.isnan(wanted), f"no {name!r} gives the value, so the result is NaN"),
        (counts > 1, f"more than one {name!r} gives the value, so the result is NaN. Fit one branch of the curve"),
        (beyond & (counts == 1), f"the result lies outside the range of {name!r} that was fitted, {span}"),
    ):
        if marked.any():
            start = f"For {marked.sum():,} of {len(wanted):,} values, first {wanted[marked.argmax()]:.6g}"
            warn(f"{start}, {text}.", stacklevel=3)
    return np.where(counts == 1, found, np.nan)


def _held(model: FittedModel, others: Any, count: int) -> tuple[int, Floats]:
    """Return the column to solve for, and all the inputs with the others filled in."""
    if isinstance(others, Mapping):
        length = max((len(value) for value in others.values() if np.ndim(value)), default=count)
        others = {name: value if np.ndim(value) else [value] * length for name, value in others.items()}
    frame, like = Frame((), ()) if others is None else as_frame(others), model.like
    notation, used, given = like.notation, like.used, like.names_in(frame.names)
    left = [index for index in used if notation.columns[index].name not in given]
    if len(left) != 1 or notation.columns[left[0]].levels:
        raise InputError(
            "Inverting solves for one column of numbers, and needs the values of all others as `others`. The equation "
            f"uses {listing(notation.columns[index].name for index in used) or 'none'}, and {len(left)} are not given."
        )
    if len(used) == 1:
        return left[0], np.zeros((len(notation.columns), count))
    if len(frame) != count != 1:
        raise InputError(f"There are {count:,} values to invert, but others has {len(frame):,} rows.")
    return left[0], new_inputs(frame, like._replace(used=[index for index in used if index not in left]))


def _along(model: FittedModel, context: Floats, index: int, x: Floats) -> Floats:
    inputs = np.repeat(context[:, None], len(x), axis=1)
    inputs[index] = x
    return evaluate(model.equation, inputs).value


def _within(low: float, high: float) -> Floats:
    """Return points over a range: evenly spaced, and ever closer towards its low end, as doses are."""
    return np.unique([*np.linspace(low, high, POINTS), *(low + (high - low) * np.geomspace(1e-9, 0.01, POINTS // 8))])


def _onward(curve: Function, end: float, stride: float) -> Floats:
    """Return points from one end of the range outwards, as far as the curve goes on in the same direction."""
    x = end + stride * np.append(0, np.geomspace(1e-6, 1e15, POINTS))
    x = np.array(sorted({*x, *(end * np.geomspace(1, 1e-12, POINTS) if end * stride < 0 else ())}, reverse=stride < 0))
    x = _zoomed(curve, x[: _steady(curve, x) + 1])[:: 1 if stride > 0 else -1]
    return x[: _steady(curve, x)]


def _steady(curve: Function, x: Floats) -> int:
    """Count the points before the curve first turns or ends."""
    rises = np.append(np.sign(np.diff(curve(x))), np.nan)
    return 1 + int((rises * rises[np.argmax(rises != 0)] >= 0).argmin())


def _zoomed(curve: Function, x: Floats) -> Floats:
    """Return points in order, with more where the curve turns, leaps or ends: values there are easily stepped over."""
    x = np.unique(x)
    for _ in range(ZOOMS):
        values = curve(x)
        rises, defined = np.sign(np.diff(values)), np.isfinite(values)
        turns = np.flatnonzero(rises[1:] * rises[:-1] < 0)
        spots = np.unique([*turns, *(turns + 1), *np.flatnonzero(defined[1:] != defined[:-1])]).astype(int)
        if not 0 < len(spots) <= 2 * SPOTS:
            break
        x = np.union1d(x, np.linspace(x[spots], x[spots + 1], 9))
    return x


def _solutions(curve: Function, x: Floats, wanted: Floats) -> tuple[Floats, Any]:
    """Return one solution for each value, and how many there are. A jump or a pole is none."""
    values = curve(x)
    low, high, order = np.minimum(values[:-1], values[1:]), np.maximum(values[:-1], values[1:]), np.argsort(wanted)
    slack = 1e-12 * np.maximum(np.abs(low), np.abs(high))
    first, last = np.searchsorted(wanted[order], low - slack), np.searchsorted(wanted[order], high + slack, "right")
    pairs = [
        (cell, row)
        for cell in np.flatnonzero((first < last) & np.isfinite(high - low))
        for row in order[first[cell] : last[cell]]
    ]
    cell, row = np.array(pairs, dtype=int).reshape(-1, 2).T
    a, b, rising = x[cell], x[cell + 1], values[cell + 1] > values[cell]
    for _ in range(60):
        middle = (a + b) / 2
        before = (curve(middle) < wanted[row]) == rising
        a, b = np.where(before, middle, a), np.where(before, b, middle)
    # Far from the origin, the nearest float may be a visible step away. At a pole that step goes the other way.
    back = a - 4 * np.abs(np.spacing(a)) * np.sign(x[cell + 1] - x[cell])
    step = np.fmax((curve(a) - curve(back)) * np.where(rising, 1, -1), 0)
    true = np.abs(curve(a) - wanted[row]) <= 1e-6 * (high - low)[cell] + 2 * slack[cell] + step
    least, most = np.full((2, len(wanted)), np.nan)
    np.fmin.at(least, row[true], a[true])
    np.fmax.at(most, row[true], a[true])
    return least, np.isfinite(least).astype(int) + (
        most - least > 1e-7 * np.abs(x[-1] - x[0]).clip(max=np.abs(most) + np.abs(least))
    )
