"""The flags for the named parameters of a user's own formula: --parameters, --start, --bounds, --fix and --by.

The last four are stored as ``parameter_start`` and so on, since ``bounds`` is also the name of one of the library's
options. Each holds a dictionary from a parameter's name to the text that was typed for it.
"""

import argparse

from symciper.command import flags
from symciper.errors import InputError
from symciper.formula.parameters import Parameter

_PAIR_FLAGS = ("start", "bounds", "fix", "by")


def add_arguments(
    group: argparse._ArgumentGroup, start_help: str = "a value to set out from", has_bounds: bool = True
) -> None:
    """Add all the flags but --by, which only `fit` has. In `discover`, --bounds is an option of the search."""
    group.add_argument("--parameters", metavar="A,B", action="append", help="their names; no starts are needed")
    group.set_defaults(parameter_by={}, parameter_bounds={})
    add_pair_flag(group, "start", "NAME=X", start_help)
    if has_bounds:
        add_pair_flag(group, "bounds", "NAME=LOW:HIGH", "the least and the most that it may be; either may be left out")
    add_pair_flag(group, "fix", "NAME=X", "a value to keep")


def add_pair_flag(group: argparse._ArgumentGroup, flag: str, metavar: str, help: str) -> None:
    """Add a flag that is given once for each parameter, as NAME=VALUE."""
    group.add_argument(
        f"--{flag}", dest=f"parameter_{flag}", metavar=metavar, action=flags.CollectPairs, default={}, help=help
    )


def has_any(arguments: argparse.Namespace) -> bool:
    """Tell whether any of the flags was given."""
    return bool(arguments.parameters) or any(_get_pairs(arguments, flag) for flag in _PAIR_FLAGS)


def read_parameters(arguments: argparse.Namespace) -> dict[str, Parameter] | None:
    """Return the parameters that the flags describe, or None if there are none."""
    names = []
    for name_list in arguments.parameters or ():
        names += [name.strip() for name in name_list.split(",")]
    for flag in _PAIR_FLAGS:
        for name in _get_pairs(arguments, flag):
            if name not in names:
                raise InputError(f"--{flag} names {name!r}, which is not in --parameters. Add it there, or correct it.")
    if not names:
        return None
    return {name: _read_parameter(arguments, name) for name in names}


def _read_parameter(arguments: argparse.Namespace, name: str) -> Parameter:
    fixed = arguments.parameter_fix.get(name)
    bounds = arguments.parameter_bounds.get(name, ":").split(":")
    has_start_or_bounds = name in arguments.parameter_bounds or name in arguments.parameter_start
    if len(bounds) != 2 or (fixed is not None and has_start_or_bounds):
        raise InputError(f"Give {name!r} either --fix, or --start and --bounds as in --bounds {name}=0:10.")
    if fixed:
        bounds = [fixed, fixed]
    try:
        return Parameter(
            start=_parse_optional_number(arguments.parameter_start.get(name)),
            low=_parse_optional_number(bounds[0]),
            high=_parse_optional_number(bounds[1]),
            by=arguments.parameter_by.get(name),
        )
    except ValueError as error:
        raise InputError(f"For {name!r}: {error}") from None


def _get_pairs(arguments: argparse.Namespace, flag: str) -> dict[str, str]:
    pairs: dict[str, str] = getattr(arguments, f"parameter_{flag}")
    return pairs


def _parse_optional_number(text: str | None) -> float | None:
    return float(text) if text else None
