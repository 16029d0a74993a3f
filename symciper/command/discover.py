"""Find the shortest equation that explains one column of a file.

examples:
  symciper discover trees.csv --target Volume
  symciper discover cars.xlsx --target mpg --ignore name --missing drop --report cars.html
  symciper discover sensor.csv --target celsius --max-error 0.1 --export celsius.c --dtype float --clamp
  symciper discover runs.csv --target yield --hierarchy --summary
  symciper discover housing.arff --target class --published --json
  symciper discover logs/ --target power --scheduler tcp://127.0.0.1:8786
"""

import argparse
from dataclasses import replace
from pathlib import Path

import symciper
from symciper.command import flags, outputs, source
from symciper.command.destinations import LATTICE, PAGE
from symciper.command.records import result_record
from symciper.command.terminal import as_json, deliver, say
from symciper.errors import InputError
from symciper.results.outcome import Verdict
from symciper.results.public.result import Result, unwrap_result

SELECTORS = {"max_size": "--select-size", "rmse": "--select-rmse", "max_error": "--select-error"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --target COLUMN [options]"
    parser.add_argument("--target", metavar="COLUMN", help="the column to explain")
    source.add_inputs(parser)
    parser.add_argument("--published", action="store_true", help="start from the published algorithm's options")
    output = outputs.add_arguments(parser)
    output.add_argument("--summary", action="store_true", help="also print standard errors, intervals and p-values")
    output.add_argument("--report", metavar="PATH", type=Path, help="write a self-contained HTML page")
    output.add_argument("--lattice", metavar="PATH", type=Path, help="draw the search as .svg, .png, .pdf or .graphml")
    front = parser.add_argument_group("choosing from the front, in place of the equation with the fewest bits")
    front.add_argument("--select-size", metavar="N", type=int, help="the best with at most N terms")
    front.add_argument("--select-rmse", metavar="X", type=float, help="the shortest with an RMSE of at most X")
    front.add_argument("--select-error", metavar="X", type=float, help="the shortest that misses no row by over X")
    flags.add_options(parser)
    source.add_file(parser, folder=True)


def run(arguments: argparse.Namespace) -> None:
    outputs.check(arguments, report=PAGE, lattice=LATTICE)
    table, options = source.problem(arguments)
    search = symciper.ciper if arguments.published else symciper.discover
    found = _selected(search(table, arguments.target, **options), arguments)
    try:
        if arguments.json:
            deliver(as_json(result_record(found)))
        else:
            say(f"{found}\n\n{found.best.summary()}" if arguments.summary else str(found))
    finally:  # a reader that stops early, as `head` does, must not cost the files
        outputs.write(arguments, found.best, found)
        if arguments.report:
            found.report(arguments.report)
        if arguments.lattice:
            symciper.draw_lattice(found, arguments.lattice)


def _selected(found: Result, arguments: argparse.Namespace) -> Result:
    """Put the model that was asked for in the place of the best, so that every output is about it."""
    limits = {"max_size": arguments.select_size, "rmse": arguments.select_rmse, "max_error": arguments.select_error}
    chosen, notes = found.best, []
    if asked := " ".join(f"{SELECTORS[name]} {limit:g}" for name, limit in limits.items() if limit is not None):
        try:
            chosen = found.select(**limits)
        except InputError as error:
            raise InputError(flags.in_flags(str(error), SELECTORS)) from None
        notes.append(
            f"This equation was chosen from the front by {asked}. Its largest error is {chosen.max_error:.4g}."
        )
    best = outputs.with_notes(chosen, *notes)
    verdict = unwrap_result(found).verdict
    if chosen is not found.best:
        verdict = Verdict("approximation", "It is not the best by its score. Leave out the --select flags to see that.")
    front = tuple(best if model is chosen else model for model in found.front)
    return replace(found, best=best, front=front, _verdict=verdict._replace(reason=flags.in_flags(verdict.reason)))
