"""Reading fields and their axes from a NumPy .npz or a MATLAB .mat file."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from symciper.arrays import Array
from symciper.data.cells import parse_number
from symciper.errors import InputError, format_items, suggest_name
from symciper.fields.grid import AXES

# An imaginary part below this share of the real one is what a solver's Fourier transforms leave in a real field.
MAX_IMAGINARY_SHARE = 1e-6


class FieldFile(NamedTuple):
    """The arguments of `discover_pde` that a file holds, and notes on how it was read."""

    fields: dict[str, Array]
    axes: dict[str, Array]
    notes: list[str]


def read_field_file(
    path: Path, sources: Mapping[str, str], axis_sources: Mapping[str, str], layout: str | None
) -> FieldFile:
    """Read some fields, and put their time first.

    Parameters
    ----------
    sources
        For each field, the name of its array. If there is none, every array with several axes is a field.
    axis_sources
        For some of `AXES`, the name of an array or a step. The others are the arrays of their own names, if any.
    layout
        The order of the arrays' axes, such as "xt". By default their lengths tell.
    """
    arrays = _load_arrays(path)
    axis_sources = {axis: axis_sources.get(axis, axis) for axis in AXES if axis in axis_sources or axis in arrays}
    sources = sources or {name: name for name, array in arrays.items() if array.ndim > 1 and name not in AXES}
    if not sources:
        raise InputError(f"{path} has no field, which is an array with several axes. It has {format_items(arrays)}.")
    fields = {name: _get_array(arrays, source) for name, source in sources.items()}
    first_name, first = next(iter(fields.items()))
    if "t" not in axis_sources or len(axis_sources) < first.ndim:
        raise InputError(
            f"{sources[first_name]!r} has the shape {first.shape}, but the axes that were found are "
            f"{format_items(axis_sources) or 'none'}. Name an array or a step for each with --t, --x, --y and --z. "
            f"The file has {format_items(arrays)}."
        )
    axes = {axis: _read_axis(arrays, axis, source) for axis, source in axis_sources.items()}
    for name, field in fields.items():
        if field.ndim != len(axes):
            raise InputError(
                f"{sources[name]!r} has the shape {field.shape}, which does not suit the axes {format_items(axes)}. "
                "Choose the arrays with --fields."
            )

    notes = []
    if layout is None:
        layouts = _list_layouts(first.shape, axes, is_time_first=path.suffix.lower() == ".npz")
        layout = layouts[0]
        if len(layouts) > 1 or layout != "".join(axes):
            notes.append(f"The arrays' axes were taken in the order {layout}. For another, pass --layout.")
    elif sorted(layout) != list(axes):
        raise InputError(f"--layout must be the letters {''.join(axes)} in the order of the arrays' axes.")
    unused = [name for name in arrays if name not in (*sources.values(), *axis_sources.values())]
    if unused:
        notes.append(f"These arrays were not used: {format_items(unused)}.")
    order = [layout.index(axis) for axis in axes]
    return FieldFile(
        _split_complex({name: field.transpose(order) for name, field in fields.items()}, notes), axes, notes
    )


def _load_arrays(path: Path) -> dict[str, Array]:
    """Return a file's arrays without their axes of length 1, since MATLAB stores every vector as a matrix."""
    from scipy.io import loadmat

    suffix = path.suffix.lower()
    if suffix not in (".npz", ".mat"):
        raise InputError(f"Fields are read from .npz and .mat files, not {str(path)!r}. Save them with numpy.savez.")
    try:
        stream = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    with stream:
        try:
            contents = loadmat(stream) if suffix == ".mat" else np.lib.npyio.NpzFile(stream, allow_pickle=False)
            return {name: np.squeeze(contents[name]) for name in contents if not name.startswith("__")}
        except NotImplementedError:
            raise InputError(f"{path} has MATLAB's format 7.3. Save it again with the option -v7.") from None
        except MemoryError:
            raise
        except Exception as error:  # the readers raise many kinds for a damaged file
            raise InputError(f"{path} is damaged, or holds more than plain arrays ({error}). Save it again.") from error


def _get_array(arrays: Mapping[str, Array], name: str) -> Array:
    if name not in arrays:
        raise InputError(f"The file has no array {name!r}. {suggest_name(name, arrays)}")
    return arrays[name]


def _read_axis(arrays: Mapping[str, Array], axis: str, source: str) -> Array:
    """Return the coordinates of an axis, or its step as an array without axes."""
    step = None if source in arrays else parse_number(source)
    values = _get_array(arrays, source) if step is None else np.array(step)
    if values.ndim > 1:
        raise InputError(f"The axis {source!r} has the shape {values.shape}. Name a vector or a step with --{axis}.")
    return values


def _list_layouts(shape: Sequence[int], axes: Mapping[str, Array], is_time_first: bool) -> list[str]:
    """Return the orders of the axes that suit a shape, with the most usual first.

    ``is_time_first`` says what to assume if the lengths leave the time open. MATLAB's users have no such habit.
    """
    layouts = []
    for order in itertools.permutations(axes):
        if all(axes[axis].shape in ((), (size,)) for axis, size in zip(order, shape, strict=True)):
            layouts.append("".join(order))
    if not layouts:
        lengths = ", ".join(f"{axis} has {values.size:,}" for axis, values in axes.items() if values.ndim)
        raise InputError(f"The fields have the shape {shape}, but {lengths} values. Give one for each point.")
    time_positions = {layout.index("t") for layout in layouts}
    if len(time_positions) > 1 and not (is_time_first and 0 in time_positions):
        raise InputError(f"The lengths do not tell which axis is the time. Pass --layout {' or '.join(layouts)}.")
    return layouts


def _split_complex(fields: Mapping[str, Array], notes: list[str]) -> dict[str, Array]:
    """Return the fields with each complex one as its two parts."""
    parts = {}
    for name, field in fields.items():
        if field.dtype.kind != "c":
            parts[name] = field
        elif np.abs(field.imag).max(initial=0) <= MAX_IMAGINARY_SHARE * np.abs(field.real).max(initial=0):
            parts[name] = field.real
            notes.append(f"The imaginary part of {name!r} is only round-off, and was left out.")
        else:
            real, imaginary = f"{name}_re", f"{name}_im"
            if real in fields or imaginary in fields:
                raise InputError(f"The parts of {name!r} would be {real!r} and {imaginary!r}. Rename it in --fields.")
            parts |= {real: field.real, imaginary: field.imag}
            notes.append(f"{real} and {imaginary} are the real and imaginary parts of {name!r}.")
    return parts
