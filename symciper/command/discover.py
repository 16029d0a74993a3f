"""Find the shortest equation that explains one column of a file.

examples:
  symciper discover trees.csv --target Volume
  symciper discover enzyme.csv --target rate --plot rate.png --rivals
  symciper discover cars.xlsx --target mpg --ignore name --missing drop --report cars.html
  symciper discover sensor.csv --target celsius --max-error 0.1 --export celsius.c --dtype float --clamp
  symciper discover subjects.csv --target conc --by subject --plot subjects.png
  symciper discover kinetics.csv --target rate --form "exp(-E/T)*?(c)" --parameters E
  symciper discover runs.csv --target yield --hierarchy --summary --optimum max --contour yield.png
  symciper discover furnace.csv --target co2 --lags 6 --plot simulation.png
  symciper discover housing.arff --target class --published --json
  symciper discover logs/ --target power --scheduler tcp://127.0.0.1:8786
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import symciper
from symciper.command import flags, input_table, optimum, outputs, parameter_flags
from symciper.command.destinations import LATTICE, WEB_PAGE
from symciper.command.records import build_result_record
from symciper.command.terminal import format_json, print_message, print_result, write_data
from symciper.errors import InputError
from symciper.export.formats.results import format_summary, needs_front
from symciper.export.pictures import plots
from symciper.export.pictures.plot_data import PlotData
from symciper.results.outcome import Verdict
from symciper.results.public.model import Model
from symciper.results.public.result import Result, unwrap_result

# The flag for each argument of `Result.select`.
_SELECT_FLAGS = {"max_size": "--select-size", "rmse": "--select-rmse", "max_error": "--select-error"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --target COLUMN [options]"
    parser.add_argument("--target", metavar="COLUMN", help="the column to explain")
    input_table.add_input_flags(parser)
    parser.add_argument("--published", action="store_true", help="start from the published algorithm's options")
    output = outputs.add_arguments(parser)
    output.add_argument("--summary", action="store_true", help="also print the front, standard errors and p-values")
    output.add_argument("--rivals", action="store_true", help="with --plot, draw the rivals too, beyond the data")
    output.add_argument("--report", metavar="PATH", type=Path, help="write a self-contained HTML page")
    output.add_argument("--lattice", metavar="PATH", type=Path, help="draw the search as .svg, .png, .pdf or .graphml")
    front = parser.add_argument_group("choosing from the front, in place of the equation with the fewest bits")
    front.add_argument("--select-size", metavar="N", type=int, help="the best with at most N terms")
    front.add_argument("--select-rmse", metavar="X", type=float, help="the shortest with an RMSE of at most X")
    front.add_argument("--select-error", metavar="X", type=float, help="the shortest that misses no row by over X")
    parameter_flags.add_arguments(parser.add_argument_group("the numbers of a --form"), has_bounds=False)
    flags.add_options(parser)
    input_table.add_file_arguments(parser, allow_folder=True)


def run(arguments: argparse.Namespace) -> None:
    outputs.check_arguments(arguments, report=WEB_PAGE, lattice=LATTICE)
    if arguments.rivals and not arguments.plot:
        raise InputError("--rivals is for a picture. Add --plot with a name such as fit.png, or drop it.")
    table, options = input_table.read_table_and_options(arguments)
    if parameters := parameter_flags.read_parameters(arguments):
        options["parameters"] = parameters
    search = symciper.ciper if arguments.published else symciper.discover
    result = search(table, arguments.target, **options)
    result = _apply_selection(result, arguments)
    try:
        if arguments.json:
            write_data(format_json(build_result_record(result) | optimum.build_record(arguments, result.best)))
        elif arguments.summary:
            outcome = unwrap_result(result)
            print_result(f"{result}\n\n{format_summary(outcome, level=0.95, has_front=not needs_front(outcome))}")
        else:
            print_result(str(result))
        if not arguments.json:
            optimum.print_text(arguments, result.best)
    finally:  # a reader that stops early, as `head` does, must not cost the files
        outputs.write_files(arguments, result.best, plot_arguments=_build_plot_arguments(result, arguments))
        if arguments.report:
            result.report(arguments.report)
        if arguments.lattice:
            symciper.draw_lattice(result, arguments.lattice)


def _build_plot_arguments(result: Result, arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the arguments of `plot.fit`. Rivals that cannot be drawn must not cost the picture after a search."""
    if not arguments.rivals:
        return {"source": result}
    if plots.find_only_variable(PlotData.from_outcome(unwrap_result(result))) is None:
        print_message("The plot has no rivals, which are drawn only for an equation in one numeric column.")
        return {"source": result}
    return {"source": result, "rivals": True}


def _apply_selection(result: Result, arguments: argparse.Namespace) -> Result:
    """Make the selected model the result's best, so that every output is about it. Its messages then name flags."""
    selected, notes = _select_model(result, arguments)
    best = outputs.rewrite_notes(selected, notes)
    if selected is result.best:
        verdict = unwrap_result(result).verdict
    else:
        verdict = Verdict("approximation", "It is not the best by its score. Leave out the --select flags to see that.")
    verdict = verdict._replace(reason=flags.rewrite_with_flags(verdict.reason))
    front = tuple(best if model is selected else model for model in result.front)
    rivals = result.rivals if selected is result.best else ()  # they are rivals of the best alone
    return replace(result, best=best, front=front, rivals=rivals, _verdict=verdict)


def _select_model(result: Result, arguments: argparse.Namespace) -> tuple[Model, list[str]]:
    """Return the model that the --select flags ask for and a note that says so, or else the best and no note."""
    limits = {"max_size": arguments.select_size, "rmse": arguments.select_rmse, "max_error": arguments.select_error}
    typed = [f"{_SELECT_FLAGS[name]} {limit:g}" for name, limit in limits.items() if limit is not None]
    if not typed:
        return result.best, []
    try:
        model = result.select(**limits)
    except InputError as error:
        raise InputError(flags.rewrite_with_flags(str(error), _SELECT_FLAGS)) from None
    note = f"This equation was chosen from the front by {' '.join(typed)}. Its largest error is {model.max_error:.4g}."
    return model, [note]
