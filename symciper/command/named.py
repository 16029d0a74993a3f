"""The flags for the named parameters of the user's own formulas."""

import argparse

from symciper.command import flags
from symciper.errors import InputError
from symciper.formula.parameters import Parameter

OWN = "start", "bounds", "fix", "by"


def add_arguments(group: argparse._ArgumentGroup, start: str = "a value to set out from") -> None:
    group.add_argument("--parameters", metavar="A,B", action="append", help="their names; no starts are needed")
    group.set_defaults(own_by={})
    add_pair(group, "start", "NAME=X", start)
    add_pair(group, "bounds", "NAME=LOW:HIGH", "the least and the most that it may be; either may be left out")
    add_pair(group, "fix", "NAME=X", "a value to keep")


def add_pair(group: argparse._ArgumentGroup, flag: str, metavar: str, help: str) -> None:
    group.add_argument(f"--{flag}", dest=f"own_{flag}", metavar=metavar, action=flags.Pairs, default={}, help=help)


def given(arguments: argparse.Namespace) -> bool:
    return any(getattr(arguments, f"own_{flag}") for flag in OWN)


def parameters(arguments: argparse.Namespace) -> dict[str, Parameter] | None:
    names = [name.strip() for text in arguments.parameters or () for name in text.split(",")]
    for flag in OWN:
        for name in (name for name in getattr(arguments, f"own_{flag}") if name not in names):
            raise InputError(f"--{flag} names {name!r}, which is not in --parameters. Add it there, or correct it.")
    read = {}
    for name in names:
        fixed, ends = arguments.own_fix.get(name), arguments.own_bounds.get(name, ":").split(":")
        if len(ends) != 2 or (fixed is not None and (name in arguments.own_bounds or name in arguments.own_start)):
            raise InputError(f"Give {name!r} either --fix, or --start and --bounds as in --bounds {name}=0:10.")
        try:
            given = [
                float(text) if text else None
                for text in (arguments.own_start.get(name), *([fixed] * 2 if fixed else ends))
            ]
            read[name] = Parameter(given[0], given[1], given[2], arguments.own_by.get(name))
        except ValueError as error:
            raise InputError(f"For {name!r}: {error}") from None
    return read or None
