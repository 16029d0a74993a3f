"""Write a saved model as source code, a spreadsheet formula, LaTeX or text.

examples:
  symciper export model.json --to c --name celsius --output celsius.c
  symciper export model.json --to excel --cells B2,D2
  symciper export model.json --to latex-table
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from symciper.command import outputs
from symciper.command.destinations import FileKind, check_destinations
from symciper.command.terminal import deliver
from symciper.dynamics.system import System
from symciper.errors import InputError, listing
from symciper.export.printer import FORMATS
from symciper.loading import load
from symciper.results.public.model import Model, unwrap_model

FOR_SYSTEMS: dict[str, Callable[..., str]] = {
    "c": System.to_c,
    "python": System.to_python,
    "latex": System.to_latex,
    "text": str,
}
# For each family of formats: what it is called, and its suffixes beside .txt. Any other has its name as its suffix.
FAMILIES = {
    "c": ("C", (".c", ".h", ".cpp", ".hpp", ".cc", ".ino")),
    "python": ("Python", (".py",)),
    "latex": ("LaTeX", (".tex",)),
    "excel": ("the text of a formula", ()),
    "text": ("text", ()),
    "summary": ("text", ()),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL --to FORMAT [options]"
    parser.add_argument("model", metavar="MODEL", help="a file that --save wrote")
    parser.add_argument(
        "--to", metavar="FORMAT", required=True, choices=sorted(FORMATS), help=", ".join(sorted(FORMATS))
    )
    parser.add_argument("--output", metavar="PATH", type=Path, help="where to write (default: the screen)")
    parser.add_argument(
        "--name", metavar="NAME", help="for c and python: the function's name (default: predict, or derivatives)"
    )
    parser.add_argument(
        "--cells",
        metavar="A2,B2",
        type=lambda text: [cell.strip() for cell in text.split(",")],
        help="for excel: the cell of each input column, in order (default: A2, B2, ...)",
    )
    outputs.add_firmware(parser)


def run(arguments: argparse.Namespace) -> None:
    check_destinations(arguments, [arguments.model], output=_file_kind(arguments.to))
    write, takes = FORMATS[arguments.to]
    given = {
        flag: value for flag in ("name", "cells", "dtype", "clamp") if (value := getattr(arguments, flag)) is not None
    }
    if idle := [flag for flag in given if flag not in takes]:
        raise InputError(f"--{idle[0]} does not apply to --to {arguments.to}. Leave it out.")
    saved = load(arguments.model)
    if not isinstance(saved, Model) and arguments.to not in FOR_SYSTEMS:
        raise InputError(f"The file holds differential equations, so --to must be one of {listing(FOR_SYSTEMS)}.")
    if not isinstance(saved, Model) and given.keys() - {"name"}:
        raise InputError("--dtype and --clamp do not apply to differential equations. Leave them out.")
    written = (
        write(unwrap_model(saved), **given) if isinstance(saved, Model) else FOR_SYSTEMS[arguments.to](saved, **given)
    )
    deliver(written.rstrip("\n") + "\n", arguments.output)


def _file_kind(format_name: str) -> FileKind:
    family = format_name.partition("-")[0]  # latex-table is LaTeX
    name, suffixes = FAMILIES.get(family, (family, (f".{family}",)))
    return FileKind(name, (*suffixes, ".txt", ""))
