"""The output that `dynamics` and `pde` share: a system as text or JSON, its saved file and its picture."""

import argparse
from collections.abc import Callable
from typing import Any

from symciper.command.outputs import write_picture
from symciper.command.records import build_model_record
from symciper.command.terminal import format_json, print_result, write_data
from symciper.dynamics.system import System
from symciper.fields.system import PDESystem


def write_system(
    arguments: argparse.Namespace, system: System | PDESystem, header: dict[str, Any], draw: Callable[[Any], object]
) -> None:
    """Print a system, and write the files that the flags name.

    ``header`` has the first entries of the JSON record, and ``draw`` draws the system on a figure.
    """
    try:
        if arguments.json:
            write_data(format_json(header | _build_record(system)))
        else:
            print_result(str(system))
    finally:  # a reader that stops early, as `head` does, must not cost the files
        if arguments.save:
            system.save(arguments.save)
        if arguments.plot:
            write_picture(arguments.plot, draw)


def _build_record(system: System | PDESystem) -> dict[str, Any]:
    return {
        "models": {state: build_model_record(model) for state, model in system.models.items()},
        "parameters": {name: estimate._asdict() for name, estimate in system.parameters.items()},
        "verdict": system.verdict,
        "notes": system.notes,
    }
