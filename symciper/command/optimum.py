"""The flags by which `discover` and `fit` give an equation's best settings, and draw its contours."""

import argparse
import dataclasses
import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from symciper import plot
from symciper.command.flags import CollectPairs
from symciper.command.terminal import print_result
from symciper.errors import InputError, silence_warnings
from symciper.export.pictures import canvas
from symciper.results.optimum import GOALS, LAGS_HAVE_NO_OPTIMUM
from symciper.results.public.model import Model


def add_arguments(group: argparse._ActionsContainer) -> None:
    group.add_argument("--optimum", choices=GOALS, help="print the best settings within the range of the data")
    group.add_argument("--contour", metavar="PATH", type=Path, help="draw the contours over the two strongest inputs")
    group.add_argument("--hold", metavar="COLUMN=VALUE", action=CollectPairs, help="for those two: keep a column fixed")


def check_arguments(arguments: argparse.Namespace) -> None:
    if arguments.hold and not (arguments.optimum or arguments.contour):
        raise InputError("--hold is for --optimum and --contour. Add one of them, or drop it.")
    if arguments.optimum and getattr(arguments, "lags", None):
        raise InputError(LAGS_HAVE_NO_OPTIMUM)


def print_text(arguments: argparse.Namespace, model: Model) -> None:
    """Print the optimum, if one was asked for."""
    if arguments.optimum:
        with silence_warnings():  # the equation says so itself if its fit did not converge
            print_result(f"\n{model.optimum(arguments.optimum, fixed=arguments.hold)}")


def build_record(arguments: argparse.Namespace, model: Model) -> dict[str, Any]:
    """Return the entry "optimum" of the JSON, or no entry if none was asked for."""
    if not arguments.optimum:
        return {}
    with silence_warnings():
        optimum = model.optimum(arguments.optimum, fixed=arguments.hold)
    at = {name: str(value) if isinstance(value, datetime.datetime) else value for name, value in optimum.at.items()}
    return {"optimum": dataclasses.asdict(optimum) | {"at": at}}


def draw_contour(arguments: argparse.Namespace, plot_arguments: Mapping[str, Any], figure: Any) -> None:
    row_arguments = {name: value for name, value in plot_arguments.items() if name != "rivals"}
    plot.contour(ax=canvas.add_single_axes(figure), fixed=arguments.hold, optimum=arguments.optimum, **row_arguments)
