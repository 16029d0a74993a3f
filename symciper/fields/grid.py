"""Reading the user's fields and axes, from arrays or from xarray, and checking that they form a regular grid."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from symciper.arrays import Array
from symciper.errors import InputError, format_items, suggest_name

AXES = ("t", "x", "y", "z")
MAX_FIELDS = 6
MIN_POINTS = 16  # along each axis: two stencils, and some points between them
MAX_UNEVENNESS = 0.01  # how far a point may be from its place on an even grid, in steps
MAX_MAGNITUDE = 1e30  # of a field or a step, and its inverse, so that every coefficient is within the range of a float

_TIME_DIMENSIONS = ("t", "time")


class Axis(NamedTuple):
    """An evenly spaced axis. Its step is negative if it runs backwards."""

    name: str
    start: float
    step: float
    size: int


class Grid(NamedTuple):
    """Checked fields on a regular grid.

    Attributes
    ----------
    fields
        The user's own arrays, which are never copied whole.
    axes
        The time, and then the axes of space.
    notes
        How the input was read, where that is not obvious.
    """

    fields: dict[str, Array]
    axes: tuple[Axis, ...]
    notes: tuple[str, ...]


def read_grid(fields: Any, coordinates: Mapping[str, Any]) -> Grid:
    """Check some fields, and the ``coordinates`` that were given for each of `AXES`."""
    given = {name: values for name, values in coordinates.items() if values is not None}
    notes: list[str] = []
    if hasattr(fields, "dims") and hasattr(fields, "coords"):
        fields, given = _unpack_xarray(fields, given, notes)
    elif not isinstance(fields, Mapping):
        fields = {"u": fields}
    if not 1 <= len(fields) <= MAX_FIELDS:
        raise InputError(f"There are {len(fields)} fields. Pass from 1 to {MAX_FIELDS}.")

    arrays = {name: _read_array(name, values) for name, values in fields.items()}
    first_name, first = next(iter(arrays.items()))
    for name, array in arrays.items():
        if array.shape != first.shape:
            raise InputError(
                f"The field {name!r} has the shape {array.shape}, and {first_name!r} has {first.shape}. "
                "Put all fields on one grid."
            )
    if "t" not in given or len(given) != first.ndim:
        raise InputError(
            f"The field {first_name!r} has the shape {first.shape}, so it needs the axes "
            f"{format_items(AXES[: first.ndim])}, but has {format_items(given) or 'none'}. "
            "Give the coordinates or the step of each."
        )
    axes = tuple(
        _read_axis(name, values, index, first.shape, notes) for index, (name, values) in enumerate(given.items())
    )
    for name, array in arrays.items():
        _check_values(name, array, axes)
    return Grid(arrays, axes, tuple(notes))


def thin_times(grid: Grid, stride: int) -> Grid:
    """Return a view of a grid with only one time in ``stride``."""
    time, *space = grid.axes
    thinned = time._replace(step=time.step * stride, size=len(range(0, time.size, stride)))
    fields = {name: field[::stride] for name, field in grid.fields.items()}
    note = f"The noise lingers from one time to the next, so only one time in {stride} was used."
    return Grid(fields, (thinned, *space), (*grid.notes, note))


def _unpack_xarray(data: Any, given: dict[str, Any], notes: list[str]) -> tuple[dict[Any, Any], dict[str, Any]]:
    """Return the arrays of a Dataset or a DataArray with the time first, and the coordinates of each axis."""
    variables = dict(data.data_vars) if hasattr(data, "data_vars") else {data.name or "u": data}
    if not variables:
        return {}, {}
    first_name, first = next(iter(variables.items()))
    dimensions = _assign_dimensions(list(first.dims), given)
    arrays = {}
    for name, variable in variables.items():
        if set(variable.dims) != set(first.dims):
            raise InputError(
                f"The variable {name!r} has the dimensions {variable.dims}, and {first_name!r} has {first.dims}. "
                "Select the variables that share a grid, or broadcast them."
            )
        arrays[name] = variable.transpose(*dimensions.values()).to_numpy()

    coordinates = {}
    for axis, dimension in dimensions.items():
        if dimension not in data.coords:
            raise InputError(f"The dimension {dimension!r} has no coordinates. Add them with assign_coords.")
        coordinates[axis] = data.coords[dimension].to_numpy()
        if axis != "t" and dimension != axis:
            notes.append(f"{axis} is the dimension {dimension!r}.")
    return arrays, coordinates


def _assign_dimensions(dimensions: list[Any], given: dict[str, Any]) -> dict[str, Any]:
    """Return the dimension of each axis: the one that the user named, the one of its name, or else the next."""
    if not 2 <= len(dimensions) <= len(AXES):
        raise InputError(f"A field has a time and one to three dimensions of space, not {format_items(dimensions)}.")
    for axis, dimension in given.items():
        if not isinstance(dimension, str):
            raise InputError(f"An xarray object has its own coordinates. Leave {axis} out, or name a dimension.")
        if dimension not in dimensions:
            raise InputError(f"There is no dimension {dimension!r}. {suggest_name(dimension, map(str, dimensions))}")
    if len(set(given.values())) < len(given):
        raise InputError("One dimension is named for two axes. Name each once.")

    assigned = dict(given)
    for dimension in dimensions:
        axis = "t" if str(dimension).lower() in _TIME_DIMENSIONS else dimension
        if axis in AXES and dimension not in assigned.values():
            assigned.setdefault(axis, dimension)
    if "t" not in assigned:
        raise InputError(f"Which of {format_items(dimensions)} is the time? Name it as t.")
    free_axes = [axis for axis in AXES if axis not in assigned]
    free_dimensions = [dimension for dimension in dimensions if dimension not in assigned.values()]
    assigned.update(zip(free_axes, free_dimensions, strict=False))
    return {axis: assigned[axis] for axis in AXES if axis in assigned}


def _read_array(name: Any, values: Any) -> Array:
    """Return a field as an array of real numbers with two to four axes."""
    if not isinstance(name, str) or not name or name in AXES:
        raise InputError(f"{name!r} cannot name a field. Use text other than {format_items(AXES)}.")
    if np.ma.is_masked(values):
        raise InputError(f"The field {name!r} has masked values. Cut out a box without any, or interpolate them.")
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of the field {name!r} differ in length. Pass a rectangular array.") from None
    if array.dtype.kind == "c":
        raise InputError(f"The field {name!r} is complex. Pass its real and imaginary parts as two fields.")
    if array.dtype.kind not in "fiu":
        raise InputError(f"The field {name!r} holds {array.dtype.name}. Pass an array of numbers.")
    if not 2 <= array.ndim <= len(AXES):
        raise InputError(
            f"The field {name!r} has the shape {array.shape}. It needs the time as its first axis, and then one to "
            "three axes of space. For a time series, use discover_dynamics."
        )
    return array


def _read_axis(name: str, values: Any, index: int, shape: tuple[int, ...], notes: list[str]) -> Axis:
    """Return an axis from its coordinates or its step."""
    size = shape[index]
    if size < MIN_POINTS:
        raise InputError(f"The fields have {size} points along {name}, and need at least {MIN_POINTS} along each axis.")
    if isinstance(values, numbers.Real):
        values = float(values) * np.arange(size)
    points = np.asarray(values)
    if points.dtype.kind in "mM":
        points = (points - points.flat[0]) / np.timedelta64(1, "s")
        notes.append(f"{name} is counted in seconds.")
    if points.dtype.kind not in "fiu" or points.ndim > 1:
        raise InputError(f"{name} must be a step, or a list of numbers with one for each point along that axis.")
    if points.ndim == 0:
        points = points * np.arange(size)
    if len(points) != size:
        advice = "Transpose them, so that the time is first." if len(points) in shape else "Give one for each point."
        raise InputError(
            f"{name} has {len(points):,} values, but axis {index} of the fields, whose shape is {shape}, has {size:,}. "
            + advice
        )
    if not np.isfinite(points).all():
        raise InputError(f"{name}[{np.isfinite(points).argmin()}] is not a finite number. Correct it.")
    return Axis(name, start=float(points[0]), step=_find_step(name, points), size=size)


def _find_step(name: str, coordinates: Array) -> float:
    """Return the step of some coordinates, or raise an error that says where they are uneven."""
    points = coordinates.astype(float)
    step = float(points[-1] - points[0]) / (len(points) - 1)
    round_off = float(np.spacing(np.abs(coordinates).max())) if coordinates.dtype.kind == "f" else 0.0
    deviations = points - points[0] - step * np.arange(len(points))
    if np.abs(deviations).max() > MAX_UNEVENNESS * abs(step) + round_off:
        steps = np.diff(points)
        usual = np.median(steps)
        worst = int(np.abs(steps - usual).argmax())
        raise InputError(
            f"{name} is not evenly spaced: from {name}[{worst}] to {name}[{worst + 1}] it moves by {steps[worst]:.6g}, "
            f"and its usual step is {usual:.6g}. Interpolate the fields to an even grid or, if the coordinates are "
            "only rounded, pass the step."
        )
    if not 1 / MAX_MAGNITUDE < abs(step) < MAX_MAGNITUDE:
        raise InputError(f"The step of {name} is {step:g}. Its size must be from 1e-30 to 1e30.")
    return step


def _check_values(name: str, array: Array, axes: Sequence[Axis]) -> None:
    """Refuse a field with a value that is not finite, or whose size is beyond the limits."""
    size = _measure_size(array)
    if not np.isfinite(size):
        is_finite = np.isfinite(array)
        position = np.unravel_index(is_finite.argmin(), array.shape)
        place = ", ".join(
            f"{axis.name} = {axis.start + axis.step * i:.6g}" for axis, i in zip(axes, position, strict=True)
        )
        raise InputError(
            f"The field {name!r} is NaN or infinite at {array.size - is_finite.sum():,} of its points, first at "
            f"{list(map(int, position))}, where {place}. Cut out a box without such points, or interpolate them."
        )
    if size and not 1 / MAX_MAGNITUDE < size < MAX_MAGNITUDE:
        raise InputError(f"The field {name!r} reaches {size:.3g}. Use units in which that is from 1e-30 to 1e30.")


def _measure_size(array: Array) -> float:
    """Return the largest absolute value, or NaN if there is one, without a temporary array."""
    return float(np.maximum(abs(float(array.min())), abs(float(array.max()))))
