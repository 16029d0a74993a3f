"""The output flags that `discover` and `fit` share, and the files that those flags write."""

import argparse
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from symciper import plot
from symciper.algebra.terms import list_columns
from symciper.atomic import write_atomically
from symciper.command import optimum
from symciper.command.destinations import MODEL, PICTURE, FileKind, check_destinations
from symciper.command.flags import get_given_values, rewrite_with_flags
from symciper.errors import InputError
from symciper.export.formats import firmware
from symciper.export.pictures import canvas
from symciper.export.printer import FORMATS
from symciper.lags import picture as simulation_picture
from symciper.notes import Note, Topic
from symciper.results.public.model import Model, unwrap_model

C_FLAGS = ("dtype", "clamp")
_FORMAT_BY_SUFFIX = {".c": "c", ".py": "python", ".tex": "latex"}
_EXPORT = FileKind("C, Python or LaTeX", suffixes=tuple(_FORMAT_BY_SUFFIX))


def add_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add the output flags, and return their group, to which a command can add more."""
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print JSON in place of text")
    group.add_argument("--save", metavar="PATH", type=Path, help="save the model, for predict and export")
    group.add_argument("--plot", metavar="PATH", type=Path, help="draw the fit and the effects as .svg, .png or .pdf")
    group.add_argument("--export", metavar="PATH", type=Path, help="write the equation as .c, .py or .tex")
    add_c_flags(group)
    optimum.add_arguments(group)
    return group


def add_c_flags(group: argparse._ActionsContainer) -> None:
    group.add_argument("--dtype", choices=firmware.NUMPY_TYPES, help="for C: the type of all numbers (default: double)")
    group.add_argument("--clamp", action="store_true", default=None, help="for C: keep inputs within the data's range")


def check_arguments(arguments: argparse.Namespace, **other_flags: FileKind) -> None:
    """Refuse a file that could not be written, before the work is done. ``other_flags`` are the command's own."""
    check_destinations(
        arguments, [arguments.file], save=MODEL, plot=PICTURE, contour=PICTURE, export=_EXPORT, **other_flags
    )
    optimum.check_arguments(arguments)
    exports_c = arguments.export and arguments.export.suffix.lower() == ".c"
    if get_given_values(arguments, C_FLAGS) and not exports_c:
        raise InputError("--dtype and --clamp are for C. Add --export with a name that ends in .c, or drop them.")


def rewrite_notes(model: Model, extra_notes: Sequence[str] = ()) -> Model:
    """Return a model whose notes name flags instead of Python's options, followed by any extra notes."""
    fitted = unwrap_model(model)
    notes = [Note(topic, rewrite_with_flags(text)) for topic, text in fitted.statistics.notes]
    notes += [Note(Topic.SEARCH, text) for text in extra_notes]
    return Model(fitted.with_notes(*notes))


def write_files(arguments: argparse.Namespace, model: Model, plot_arguments: Mapping[str, Any]) -> None:
    """Write the files that were asked for. ``plot_arguments`` are passed on to `plot.fit` and `plot.effects`."""
    if arguments.save:
        model.save(arguments.save)
    if arguments.export:
        format_name = _FORMAT_BY_SUFFIX[arguments.export.suffix.lower()]
        export, _ = FORMATS[format_name]
        code = export(unwrap_model(model), **get_given_values(arguments, C_FLAGS))
        write_atomically(arguments.export, code.rstrip("\n") + "\n")
    if arguments.plot:
        write_picture(arguments.plot, functools.partial(_draw_fit_and_effects, model, plot_arguments))
    if arguments.contour:
        write_picture(arguments.contour, functools.partial(optimum.draw_contour, arguments, plot_arguments))


def write_picture(path: Path, draw: Callable[[Any], object]) -> None:
    """Draw on a new figure, and write it in the format that the path's suffix names."""
    file_format = path.suffix.lower().removeprefix(".")
    write_atomically(path, canvas.render_figure(draw, file_format))


def _draw_fit_and_effects(model: Model, plot_arguments: Mapping[str, Any], figure: Any) -> None:
    """Draw the fit and, unless that is a curve already, the effect of each input."""
    equation = unwrap_model(model).equation
    used = [equation.notation.columns[index] for index in list_columns(equation.terms)]
    numeric_count = sum(not column.levels for column in used)
    if equation.notation.lags:
        plot.fit(ax=canvas.add_single_axes(figure, simulation_picture.FIGURE_SIZE), **plot_arguments)
    elif len(used) < 2 or numeric_count == 1:
        plot.fit(ax=canvas.add_single_axes(figure), **plot_arguments)
    else:
        fit_ax, *effect_axes = canvas.add_panels(figure, 1 + len(used))
        plot.fit(ax=fit_ax, **plot_arguments)
        plot.effects(ax=effect_axes, **plot_arguments)
