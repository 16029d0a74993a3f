"""Find a partial differential equation for each field in a .npz or .mat file.

examples:
  symciper pde flame.npz --plot flame.png --save flame.json
  symciper pde burgers.mat --fields u=usol --t tt
  symciper pde dye.npz --controls vx,vy --t 0.1 --require "vx*c_x + vy*c_y"
"""

import argparse
from pathlib import Path
from typing import Any

import symciper
from symciper import plot
from symciper.command import flags
from symciper.command.destinations import MODEL, PICTURE, check_destinations
from symciper.command.system_outputs import write_system
from symciper.errors import InputError
from symciper.fields.files import read_field_file
from symciper.fields.grid import AXES
from symciper.fields.picture import create_panels
from symciper.fields.system import PDESystem, unwrap_pde


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [options]"
    parser.add_argument("file", metavar="FILE", help="a .npz or .mat file with the fields and their axes")
    parser.add_argument(
        "--fields", metavar="A,B", action="append", help="the arrays to use; u=usol renames one (default: all)"
    )
    for axis in AXES:
        parser.add_argument(f"--{axis}", metavar="ARRAY", help=f"the coordinates along {axis}, or their step")
    parser.add_argument("--layout", metavar="AXES", help="the order of the arrays' axes, such as xyt")
    parser.add_argument("--controls", metavar="A,B", action="append", help="fields that get no equation")
    parser.add_argument("--order", metavar="N", type=int, help="1 for u_t, 2 for u_tt (default: the fields decide)")
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print JSON in place of text")
    output.add_argument("--save", metavar="PATH", type=Path, help="save the equations, for export")
    output.add_argument("--plot", metavar="PATH", type=Path, help="draw fields and residuals as .svg, .png or .pdf")
    flags.add_options(parser, only=("require", "forbid", "intercept"))


def run(arguments: argparse.Namespace) -> None:
    check_destinations(arguments, [arguments.file], save=MODEL, plot=PICTURE)
    sources = _read_sources(_split_lists(arguments.fields))
    file = read_field_file(Path(arguments.file), sources, flags.get_given_values(arguments, AXES), arguments.layout)
    options = flags.get_given_options(arguments)
    controls = _split_lists(arguments.controls)
    fitted = unwrap_pde(
        symciper.discover_pde(file.fields, **file.axes, controls=controls, order=arguments.order, **options)
    )
    system = PDESystem(fitted._replace(notes=(*file.notes, *fitted.notes)))
    header = {"axes": system.axes, "controls": system.controls, "order": system.order, "noise": system.noise}

    def draw(figure: Any) -> None:
        plot.pde(system, ax=create_panels(figure, len(system.models)))

    write_system(arguments, system, header, draw)


def _split_lists(lists: list[str] | None) -> list[str]:
    return [item.strip() for text in lists or () for item in text.split(",")]


def _read_sources(items: list[str]) -> dict[str, str]:
    """Return the name of each field's array, from items such as "u" and "u=usol"."""
    sources = {}
    for item in items:
        name, _, source = map(str.strip, item.partition("="))
        if name in sources:
            raise InputError(f"--fields names {name!r} twice. Name each field once.")
        sources[name] = source or name
    return sources
