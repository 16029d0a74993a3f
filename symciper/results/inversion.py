"""Inverse prediction: finding the input at which an equation has a given value.

With all other inputs held, the equation is a curve in one input. The curve is evaluated on a grid over the training
range, each cell of the grid that brackets a wanted value is bisected, and jumps and poles are discarded. If the range
holds no solution, the curve is followed outwards from both ends for as long as it stays monotonic.

The interval of a solution holds the inputs whose prediction interval holds the wanted value. For a straight line that
is Fieller's interval.

Bisection is written out because it handles all brackets in one array, which the root finders of SciPy 1.13 cannot.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.notation import Column
from symciper.arrays import Array, Floats
from symciper.data import cells
from symciper.data.frame import Frame, as_array, as_frame
from symciper.data.layout import read_new_inputs
from symciper.errors import InputError, format_items, warn
from symciper.fitting.linearization import evaluate
from symciper.results import intervals
from symciper.results.estimates import warn_if_not_converged
from symciper.results.fitted_model import FittedModel
from symciper.results.settings import RESULTS_SETTINGS

BISECTION_STEPS = 60  # more than a float has bits
ROUND_OFF = 1e-12  # relative to the curve's values
ROOT_TOLERANCE = 1e-6  # the share of the curve's rise over a cell by which a solution may miss its value
DISTINCT_ROOTS = 1e-7  # the relative distance from which two solutions count as different

Curve = Callable[[Floats], Floats]
Band = Callable[[Floats], tuple[Floats, Floats]]


class Solutions(NamedTuple):
    """The solutions for some wanted values.

    Attributes
    ----------
    roots
        For each value, an input that gives it, or NaN.
    counts
        How many inputs give each value. Any count above 1 stands for several.
    is_outside
        Whether the training range has no solution, so that the search went beyond it.
    """

    roots: Floats
    counts: Array
    is_outside: Array


def invert(model: FittedModel, y: Any, others: Any) -> Floats:
    """Return the input that gives each value in ``y``, or NaN unless exactly one does. See `Model.invert`."""
    wanted = _read_wanted_values(model, y)
    column, inputs = _read_other_inputs(model, others, len(wanted))
    wanted = np.broadcast_to(wanted, inputs.shape[1])
    warn_if_not_converged(model)
    low = float(model.statistics.low[column])
    high = float(model.statistics.high[column])

    roots = np.full(len(wanted), np.nan)
    counts = np.zeros(len(wanted), int)
    is_outside = np.zeros(len(wanted), bool)
    # Rows that agree in the other inputs share one curve.
    distinct_inputs, group_of_row = np.unique(inputs.T, axis=0, return_inverse=True)
    with np.errstate(all="ignore"):
        for group, held_inputs in enumerate(distinct_inputs):
            rows = np.flatnonzero(group_of_row.ravel() == group)
            curve = functools.partial(_evaluate_along, model, held_inputs, column)
            roots[rows], counts[rows], is_outside[rows] = _solve(curve, low, high, wanted[rows])

    name = model.equation.notation.columns[column].name
    _warn_about_values(wanted, (counts == 0) & ~np.isnan(wanted), f"no {name!r} gives the value, so the result is NaN")
    _warn_about_values(
        wanted, counts > 1, f"more than one {name!r} gives the value, so the result is NaN. Fit one branch of the curve"
    )
    _warn_about_values(
        wanted,
        is_outside & (counts == 1),
        f"the result lies outside the range of {name!r} that was fitted, {low:.6g} to {high:.6g}",
    )
    return np.where(counts == 1, roots, np.nan)


def invert_interval(model: FittedModel, y: Any, others: Any, level: float, sigma: Any) -> tuple[Floats, Floats]:
    """Return the least and the most input that is compatible with each value in ``y``. See `Model.invert_interval`."""
    intervals.check_interval_request(model, level, sigma)
    wanted = _read_wanted_values(model, y)
    column, inputs = _read_other_inputs(model, others, len(wanted))
    wanted = np.broadcast_to(wanted, inputs.shape[1])
    error_bars: Floats = np.zeros(len(wanted))
    if sigma is not None:
        error_bars = intervals.read_error_bars(Frame((model.target,), (wanted,)), sigma)
    warn_if_not_converged(model)
    low = float(model.statistics.low[column])
    high = float(model.statistics.high[column])

    ends = np.full((2, len(wanted)), np.nan)
    counts = np.zeros(len(wanted), int)
    # Rows that agree in the other inputs and in the error bar share one band.
    distinct, group_of_row = np.unique(np.column_stack([*inputs, error_bars]), axis=0, return_inverse=True)
    with np.errstate(all="ignore"):
        for group, held in enumerate(distinct):
            rows = np.flatnonzero(group_of_row.ravel() == group)
            curve = functools.partial(_evaluate_along, model, held[:-1], column)
            band = functools.partial(_compute_band_along, model, held[:-1], column, level, held[-1])
            roots, counts[rows], _ = _solve(curve, low, high, wanted[rows])
            ends[:, rows] = _invert_band(band, low, high, wanted[rows], roots)

    name = model.equation.notation.columns[column].name
    is_unreached = np.isnan(ends[0]) & ~np.isnan(wanted)
    _warn_about_values(
        wanted, is_unreached, f"no {name!r} in the fitted range comes near the value, so the interval is NaN"
    )
    _warn_about_values(
        wanted,
        counts > 1,
        f"more than one {name!r} gives the value, so the interval is NaN. Fit one branch of the curve",
    )
    ends[:, counts > 1] = np.nan
    return ends[0], ends[1]


def _warn_about_values(wanted: Floats, is_affected: Array, problem: str) -> None:
    if is_affected.any():
        first = wanted[is_affected.argmax()]
        warn(f"For {is_affected.sum():,} of {len(wanted):,} values, first {first:.6g}, {problem}.", stacklevel=4)


def _read_wanted_values(model: FittedModel, y: Any) -> Floats:
    """Read ``y`` as the target was read, so that it may be text with a unit."""
    target = Column(model.target, number_format=model.equation.notation.target_format)
    frame = as_frame({model.target: np.atleast_1d(as_array(y, "y"))})
    return cells.encode(frame, 0, target)


def _read_other_inputs(model: FittedModel, others: Any, value_count: int) -> tuple[int, Floats]:
    """Return the index of the column to solve for, and a matrix of inputs in which the other columns are filled in."""
    if isinstance(others, Mapping):
        others = _repeat_scalars(others, value_count)
    frame = Frame((), ()) if others is None else as_frame(others)
    training_columns = model.training_columns
    columns = model.equation.notation.columns
    used = training_columns.used
    given_names = training_columns.find_names(frame.names)
    unknowns = [index for index in used if columns[index].name not in given_names]
    if len(unknowns) != 1 or columns[unknowns[0]].levels:
        raise InputError(
            "Inverting solves for one column of numbers, and needs the values of all others as `others`. The equation "
            f"uses {format_items(columns[index].name for index in used) or 'none'}, and {len(unknowns)} are not given."
        )
    unknown = unknowns[0]
    if len(used) == 1:
        return unknown, np.zeros((len(columns), value_count))
    if value_count not in (1, len(frame)):
        raise InputError(f"There are {value_count:,} values to invert, but others has {len(frame):,} rows.")
    given = [index for index in used if index != unknown]
    return unknown, read_new_inputs(frame, training_columns._replace(used=given))


def _repeat_scalars(table: Mapping[Any, Any], default_length: int) -> dict[Any, Any]:
    """Turn each single value into a column as long as the other columns."""
    length = max((len(value) for value in table.values() if np.ndim(value)), default=default_length)
    return {name: value if np.ndim(value) else [value] * length for name, value in table.items()}


def _evaluate_along(model: FittedModel, held_inputs: Floats, column: int, x: Floats) -> Floats:
    """Evaluate the equation at the values ``x`` of one column, with the other columns held."""
    return evaluate(model.equation, _vary_column(held_inputs, column, x)).value


def _compute_band_along(
    model: FittedModel, held_inputs: Floats, column: int, level: float, error_bar: float, x: Floats
) -> tuple[Floats, Floats]:
    """Return the prediction intervals at the values ``x`` of one column, with the other columns held."""
    linearization = evaluate(model.equation, _vary_column(held_inputs, column, x))
    return intervals.compute_band(model, linearization, level, error_bar)


def _vary_column(held_inputs: Floats, column: int, x: Floats) -> Floats:
    inputs = np.repeat(held_inputs[:, None], len(x), axis=1)
    inputs[column] = x
    return inputs


def _invert_band(band: Band, low: float, high: float, wanted: Floats, roots: Floats) -> Floats:
    """Return two rows: where a band begins to hold each wanted value, and where it ceases to.

    The stretch takes in the value's root, and every input from ``low`` to ``high`` at which the band holds it. Beyond
    those it goes only as far as the band keeps holding it, since far from the data a band may widen to hold anything.
    """
    distances = (high - low) * np.geomspace(1e-6, RESULTS_SETTINGS.max_interval_reach, RESULTS_SETTINGS.low_end_points)
    # Many domains end at 0, so the grid has that too.
    grid = np.unique([*(low - distances), *_build_inner_grid(low, high), *(high + distances), 0])
    is_inner = (low <= grid) & (grid <= high)
    band_lows, band_highs = band(grid)

    # For each end, a point at which the band holds the value, and the next one outwards at which it does not.
    inside = np.full((2, len(wanted)), np.nan)
    outside = inside.copy()
    for row, (value, root) in enumerate(zip(wanted, roots, strict=True)):
        is_held = (band_lows <= value) & (value <= band_highs)
        known = grid[is_held & is_inner]
        if not np.isnan(root):
            known = np.append(known, root)
        if not len(known):
            continue
        before = grid[~is_held & (grid < known.min())].max(initial=-np.inf)
        after = grid[~is_held & (grid > known.max())].min(initial=np.inf)
        outside[:, row] = before, after
        inside[:, row] = grid[grid > before].min(initial=known.min()), grid[grid < after].max(initial=known.max())

    both_wanted = np.tile(wanted, 2)

    def measure_holding(x: Floats) -> Floats:
        lows, highs = band(x)
        return np.where((lows <= both_wanted) & (both_wanted <= highs), 1.0, 0.0)

    is_rising = np.zeros(len(both_wanted), bool)
    ends = _bisect(measure_holding, inside.ravel(), outside.ravel(), is_rising, np.full(len(both_wanted), 0.5))
    return np.where(np.isfinite(outside), ends.reshape(2, -1), outside)


def _solve(curve: Curve, low: float, high: float, wanted: Floats) -> Solutions:
    """Solve between ``low`` and ``high``, and on both sides of that range for values with no solution in it."""
    grid = _refine_grid(curve, _build_inner_grid(low, high))
    roots, counts = _find_roots(curve, grid, wanted)
    is_outside = counts == 0
    if is_outside.any():
        for end, direction in ((low, -1), (high, 1)):
            grid = _build_outer_grid(curve, end, direction * (high - low))
            outer_roots, outer_counts = _find_roots(curve, grid, wanted[is_outside])
            roots[is_outside] = np.where(outer_counts > 0, outer_roots, roots[is_outside])
            counts[is_outside] += outer_counts
    return Solutions(roots, counts, is_outside)


def _build_inner_grid(low: float, high: float) -> Floats:
    """Return evenly spaced points over a range, and ever closer ones in its lowest hundredth, as doses are."""
    even = np.linspace(low, high, RESULTS_SETTINGS.inversion_points)
    near_low_end = low + (high - low) * np.geomspace(1e-9, 0.01, RESULTS_SETTINGS.low_end_points)
    return np.unique([*even, *near_low_end])


def _build_outer_grid(curve: Curve, end: float, stride: float) -> Floats:
    """Return points from one end of the range outwards, as far as the curve stays monotonic.

    ``stride`` is the width of the range, with the sign of the direction to go in.
    """
    count = RESULTS_SETTINGS.inversion_points
    distances = np.append(0, np.geomspace(1e-6, 1e15, count))
    points = set(end + stride * distances)
    if end * stride < 0:  # the way leads towards 0, where many curves have a pole or end
        points.update(end * np.geomspace(1, 1e-12, count))
    grid = np.array(sorted(points, reverse=stride < 0))

    # Keep one point past the turn, so that refining can close in on the turn.
    grid = _refine_grid(curve, grid[: _count_monotonic_points(curve, grid) + 1])
    if stride <= 0:
        grid = grid[::-1]
    return grid[: _count_monotonic_points(curve, grid)]


def _count_monotonic_points(curve: Curve, grid: Floats) -> int:
    """Count the points before the curve first turns or becomes undefined."""
    directions = np.append(np.sign(np.diff(curve(grid))), np.nan)  # the NaN stops the count at the last point
    first_direction = directions[np.argmax(directions != 0)]
    keeps_direction = directions * first_direction >= 0
    return 1 + int(keeps_direction.argmin())


def _refine_grid(curve: Curve, grid: Floats) -> Floats:
    """Sort a grid and add points where the curve turns, jumps or ends, as values there are easily stepped over."""
    grid = np.unique(grid)
    for _ in range(RESULTS_SETTINGS.grid_refinements):
        values = curve(grid)
        directions = np.sign(np.diff(values))
        is_defined = np.isfinite(values)
        before_turns = np.flatnonzero(directions[1:] * directions[:-1] < 0)
        domain_ends = np.flatnonzero(is_defined[1:] != is_defined[:-1])
        # Cell i lies between the points i and i + 1.
        marked_cells = np.unique([*before_turns, *(before_turns + 1), *domain_ends]).astype(int)
        if not 0 < len(marked_cells) <= RESULTS_SETTINGS.max_refined_cells:
            break
        new_points = np.linspace(grid[marked_cells], grid[marked_cells + 1], RESULTS_SETTINGS.cell_subdivisions + 1)
        grid = np.union1d(grid, new_points)
    return grid


def _find_roots(curve: Curve, grid: Floats, wanted: Floats) -> tuple[Floats, Array]:
    """Return the smallest solution on a grid for each wanted value, and a count: 0, 1, or 2 for several."""
    values = curve(grid)
    cell_lows = np.minimum(values[:-1], values[1:])
    cell_highs = np.maximum(values[:-1], values[1:])
    slack = ROUND_OFF * np.maximum(np.abs(cell_lows), np.abs(cell_highs))

    # From here on, each array has an entry for each bracket: a pair of a cell and the row of a wanted value.
    cell, row = _find_brackets(cell_lows, cell_highs, slack, wanted)
    starts, ends = grid[cell], grid[cell + 1]
    is_rising = values[cell + 1] > values[cell]
    roots = _bisect(curve, starts, ends, is_rising, wanted[row])

    # Bisection also converges on a jump or a pole, so check that the curve has the value. Far from the origin the
    # nearest float may be a visible step away, which is allowed for. At a pole that step goes the other way.
    just_before = roots - 4 * np.abs(np.spacing(roots)) * np.sign(ends - starts)
    float_step = np.fmax((curve(roots) - curve(just_before)) * np.where(is_rising, 1, -1), 0)
    allowed_miss = ROOT_TOLERANCE * (cell_highs - cell_lows)[cell] + 2 * slack[cell] + float_step
    is_root = np.abs(curve(roots) - wanted[row]) <= allowed_miss

    smallest = np.full(len(wanted), np.nan)
    largest = np.full(len(wanted), np.nan)
    np.fmin.at(smallest, row[is_root], roots[is_root])
    np.fmax.at(largest, row[is_root], roots[is_root])
    scale = np.minimum(np.abs(grid[-1] - grid[0]), np.abs(largest) + np.abs(smallest))
    counts = np.isfinite(smallest).astype(int)
    counts[largest - smallest > DISTINCT_ROOTS * scale] += 1
    return smallest, counts


def _find_brackets(cell_lows: Floats, cell_highs: Floats, slack: Floats, wanted: Floats) -> tuple[Array, Array]:
    """Return the indices of the cell and of the wanted value, for each value that lies in a cell's range of values."""
    order = np.argsort(wanted)
    starts = np.searchsorted(wanted[order], cell_lows - slack)
    stops = np.searchsorted(wanted[order], cell_highs + slack, side="right")
    cell_indices, rows = [], []
    for cell in np.flatnonzero((starts < stops) & np.isfinite(cell_highs - cell_lows)):
        for row in order[starts[cell] : stops[cell]]:
            cell_indices.append(cell)
            rows.append(row)
    return np.array(cell_indices, dtype=int), np.array(rows, dtype=int)


def _bisect(curve: Curve, starts: Floats, ends: Floats, is_rising: Array, wanted: Floats) -> Floats:
    """Narrow each bracket to the point at which the curve crosses its wanted value."""
    for _ in range(BISECTION_STEPS):
        middles = (starts + ends) / 2
        is_before_root = (curve(middles) < wanted) == is_rising
        starts = np.where(is_before_root, middles, starts)
        ends = np.where(is_before_root, ends, middles)
    return starts
