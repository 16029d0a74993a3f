"""Compare saved models of the same rows: AIC, BIC, tests of nested models, and lack of fit.

examples:
  symciper compare shared.json apart.json
  symciper compare line.json parabola.json cubic.json --latex
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from symciper.command.records import build_comparison_record
from symciper.command.terminal import format_json, print_result, write_data
from symciper.comparing import compare
from symciper.errors import InputError
from symciper.loading import load
from symciper.results.public.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [MODEL ...] [options]"
    parser.add_argument(
        "models", metavar="MODEL", nargs="+", help="files that --save wrote; each is tested against the one before"
    )
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print JSON in place of text")
    formats.add_argument("--latex", action="store_true", help="print a LaTeX table in place of text")


def run(arguments: argparse.Namespace) -> None:
    comparison = compare(load_models(arguments.models))
    if arguments.json:
        write_data(format_json(build_comparison_record(comparison)))
    elif arguments.latex:
        write_data(comparison.to_latex() + "\n")
    else:
        print_result(str(comparison))


def load_models(paths: Sequence[str]) -> dict[str, Model]:
    """Load some models, and name each by its file: without folder and suffix, unless two would then share a name."""
    if len(set(paths)) < len(paths):
        raise InputError("A model is named twice. Name each file once.")
    stems = [Path(path).stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else paths
    models = {}
    for name, path in zip(names, paths, strict=True):
        model = load(path)
        if not isinstance(model, Model):
            raise InputError(f"{path} holds differential equations, which cannot be compared. Leave it out.")
        models[name] = model
    return models
