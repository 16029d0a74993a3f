"""Write a saved model as source code, a spreadsheet formula, LaTeX or text.

examples:
  symciper export model.json --to c --name celsius --output celsius.c
  symciper export model.json --to excel --cells B2,D2
  symciper export model.json --to latex-table
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from symciper.command import outputs
from symciper.command.destinations import FileKind, check_destinations
from symciper.command.flags import get_given_values, rewrite_with_flags
from symciper.command.terminal import write_data
from symciper.dynamics.system import System
from symciper.errors import InputError, format_items
from symciper.export.printer import FORMATS
from symciper.fields.system import PDESystem
from symciper.loading import load
from symciper.results.public.model import Model, unwrap_model

# The formats in which a system of differential equations can be written.
_SYSTEM_FORMATS: dict[str, Callable[..., str]] = {
    "c": System.to_c,
    "python": System.to_python,
    "latex": System.to_latex,
    "text": str,
}
# For each family of formats: its name in messages, and its suffixes beside .txt.
_FAMILIES = {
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
        type=_split_cells,
        help="for excel: the cell of each input column, in order (default: A2, B2, ...)",
    )
    outputs.add_c_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    check_destinations(arguments, [arguments.model], output=_build_file_kind(arguments.to))
    export, accepted_options = FORMATS[arguments.to]
    options = get_given_values(arguments, ("name", "cells", *outputs.C_FLAGS))
    for flag in options:
        if flag not in accepted_options:
            raise InputError(f"--{flag} does not apply to --to {arguments.to}. Leave it out.")

    saved = load(arguments.model)
    if isinstance(saved, Model):
        try:
            text = export(unwrap_model(saved), **options)
        except InputError as error:
            raise InputError(rewrite_with_flags(str(error), {name: f"--{name}" for name in accepted_options})) from None
    elif isinstance(saved, PDESystem):
        text = _export_pde(saved, arguments.to)
    else:
        text = _export_system(saved, arguments.to, options)
    write_data(text.rstrip("\n") + "\n", arguments.output)


def _export_system(system: System, format_name: str, options: dict[str, Any]) -> str:
    if format_name not in _SYSTEM_FORMATS:
        raise InputError(
            f"The file holds differential equations, so --to must be one of {format_items(_SYSTEM_FORMATS)}."
        )
    if options.keys() - {"name"}:
        raise InputError("--dtype and --clamp do not apply to differential equations. Leave them out.")
    return _SYSTEM_FORMATS[format_name](system, **options)


def _export_pde(system: PDESystem, format_name: str) -> str:
    if format_name not in ("latex", "text"):
        raise InputError("The file holds partial differential equations, so --to must be 'latex' or 'text'.")
    return system.to_latex() if format_name == "latex" else str(system)


def _split_cells(text: str) -> list[str]:
    return [cell.strip() for cell in text.split(",")]


def _build_file_kind(format_name: str) -> FileKind:
    """Say which files a format may be written to. A family that is not listed has its own name as its suffix."""
    family, _, _ = format_name.partition("-")  # latex-table is LaTeX
    name, suffixes = _FAMILIES.get(family, (family, (f".{family}",)))
    return FileKind(name, suffixes=(*suffixes, ".txt", ""))
