"""What `discover` and `fit` both do with their model."""

import argparse
import functools
from pathlib import Path
from typing import Any

from symciper import plot
from symciper.algebra.terms import columns_in
from symciper.atomic import write_atomically
from symciper.command.destinations import MODEL, PICTURE, FileKind, check_destinations
from symciper.command.flags import in_flags
from symciper.errors import InputError
from symciper.export.formats import firmware
from symciper.export.pictures import canvas
from symciper.export.printer import FORMATS
from symciper.notes import Note, Topic
from symciper.results.public.model import Model, unwrap_model

SUFFIXES = {".c": "c", ".py": "python", ".tex": "latex"}


def add_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("output")
    group.add_argument("--json", action="store_true", help="print JSON in place of text")
    group.add_argument("--save", metavar="PATH", type=Path, help="save the model, for predict and export")
    group.add_argument("--plot", metavar="PATH", type=Path, help="draw the fit and the effects as .svg, .png or .pdf")
    group.add_argument("--export", metavar="PATH", type=Path, help="write the equation as .c, .py or .tex")
    add_firmware(group)
    return group


def add_firmware(group: argparse._ActionsContainer) -> None:
    group.add_argument("--dtype", choices=firmware.TYPES, help="for C: the type of all numbers (default: double)")
    group.add_argument("--clamp", action="store_true", default=None, help="for C: keep inputs within the data's range")


def check(arguments: argparse.Namespace, **more: FileKind) -> None:
    """Refuse a file that could not be written, before the work is done. ``more`` has the command's other flags."""
    code = FileKind("C, Python or LaTeX", tuple(SUFFIXES))
    check_destinations(arguments, [arguments.file], save=MODEL, plot=PICTURE, export=code, **more)
    if _for_c(arguments) and not (arguments.export and arguments.export.suffix.lower() == ".c"):
        raise InputError("--dtype and --clamp are for C. Add --export with a name that ends in .c, or drop them.")


def _for_c(arguments: argparse.Namespace) -> dict[str, object]:
    return {flag: value for flag in ("dtype", "clamp") if (value := getattr(arguments, flag)) is not None}


def with_notes(model: Model, *more: str) -> Model:
    """Return a model whose notes speak of flags, and not of Python's options."""
    notes = (Note(topic, in_flags(text)) for topic, text in unwrap_model(model).statistics.notes)
    return Model(unwrap_model(model).with_notes(*notes, *(Note(Topic.SEARCH, text) for text in more)))


def write(arguments: argparse.Namespace, model: Model, *shown: Any, **rows: Any) -> None:
    """Write the files that were asked for. The last arguments are those of `plot.fit`."""
    if arguments.save:
        model.save(arguments.save)
    if arguments.export:
        writer, _ = FORMATS[SUFFIXES[arguments.export.suffix.lower()]]
        write_atomically(arguments.export, writer(unwrap_model(model), **_for_c(arguments)).rstrip("\n") + "\n")
    if arguments.plot:
        kind = arguments.plot.suffix[1:].lower()
        write_atomically(arguments.plot, canvas.rendered(functools.partial(_draw, model, shown, rows), kind))


def _draw(model: Model, shown: tuple[Any, ...], rows: dict[str, Any], figure: Any) -> None:
    """Draw the fit and, unless that is a curve, the effect of each input."""
    equation = unwrap_model(model).equation
    used = [equation.notation.columns[index] for index in columns_in(equation.terms)]
    if len(used) < 2 or sum(not column.levels for column in used) == 1:
        plot.fit(*shown, ax=canvas.single(figure), **rows)
    else:
        first, *others = canvas.panels(figure, 1 + len(used))
        plot.fit(*shown, ax=first, **rows)
        plot.effects(*shown, ax=others, **rows)
