"""Find a differential equation for each time series in a file.

examples:
  symciper dynamics pelts.csv --time Year --plot pelts.pdf
  symciper dynamics motor.csv --time t --controls volts --run trial --save motor.json
  symciper dynamics pendulum.csv --time t --inputs angle --order 2 --language laws
  symciper dynamics blood.csv --time hours --equation "gut=-ka*gut" \\
    --equation "blood=ka*gut - ke*blood" --parameters ka,ke
"""

import argparse
from pathlib import Path
from typing import Any

import symciper
from symciper import plot
from symciper.command import flags, input_table, parameter_flags
from symciper.command.destinations import MODEL, PICTURE, check_destinations
from symciper.command.system_outputs import write_system
from symciper.data.cells import parse_number
from symciper.dynamics.run_picture import create_panels
from symciper.dynamics.state_options import PER_STATE_OPTIONS, SHARED_OPTIONS
from symciper.dynamics.system import System
from symciper.errors import InputError, format_items, silence_warnings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --time COLUMN [options]"
    parser.add_argument("--time", metavar="COLUMN", help="the column of times; every other is a state")
    parser.add_argument("--controls", metavar="A,B", action="append", help="columns that get no equation")
    parser.add_argument("--run", metavar="COLUMN", help="a column that labels separate runs")
    parser.add_argument("--order", metavar="N", type=int, default=1, help="2 if only positions were measured")
    equations = parser.add_argument_group("equations of your own, in place of a search")
    equations.add_argument("--equation", metavar="STATE=RATE", action=flags.CollectPairs, help="one for each state")
    equations.add_argument(
        "--form",
        dest="forms",
        metavar="STATE=RATE",
        action=flags.CollectPairs,
        help="a rate in which each ?(states) is searched",
    )
    parameter_flags.add_arguments(
        equations, start_help="a value to set out from or, for a state or the time, its first"
    )
    input_table.add_input_flags(parser)
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print JSON in place of text")
    output.add_argument("--save", metavar="PATH", type=Path, help="save the system, for export")
    output.add_argument(
        "--plot", metavar="PATH", type=Path, help="draw the first run and its simulation as .svg, .png or .pdf"
    )
    flags.add_options(parser, only=(*SHARED_OPTIONS, *PER_STATE_OPTIONS), defaults={"center": False})
    input_table.add_file_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    check_destinations(arguments, [arguments.file], save=MODEL, plot=PICTURE)
    runs, controls = _read_runs_and_controls(arguments)
    options = flags.get_given_options(arguments)
    if arguments.forms:
        if arguments.equation:
            raise InputError("--form searches and --equation does not. Give every known rate by --form.")
        options |= {"form": arguments.forms, "parameters": parameter_flags.read_parameters(arguments)}
    if arguments.equation:
        system = _fit_given_equations(arguments, runs, options)
    elif parameter_flags.has_any(arguments) and not arguments.forms:
        raise InputError("--parameters, --start, --bounds and --fix are for equations of your own. Add --equation.")
    else:
        system = symciper.discover_dynamics(runs, arguments.time, controls=controls, order=arguments.order, **options)
    header = {"time": system.time, "controls": system.controls, "order": system.order, "rows": system.rows}

    def draw(figure: Any) -> None:
        plot.dynamics(system, ax=create_panels(figure, len(system.models)))

    write_system(arguments, system, header, draw)


def _read_runs_and_controls(arguments: argparse.Namespace) -> tuple[Any, list[str]]:
    """Return a DataFrame of the columns to use, or with --run a list of them, and the names of the controls."""
    table = input_table.read_dataframe(arguments)
    names = list(table.columns)
    if arguments.time is None:
        columns = format_items(names, input_table.MAX_LISTED_COLUMNS)
        raise InputError(f"Name the column of times with --time. The file has {columns}.")
    controls = input_table.parse_column_lists(arguments.controls or (), "--controls", names)
    required = [input_table.check_column(arguments.time, "--time", names), *controls]
    states = set(input_table.read_inputs(arguments, names)) - {arguments.run}
    used = [name for name in names if name in required or name in states]
    if arguments.run is None:
        return table[used], controls
    return [rows[used] for rows in _split_into_runs(table, arguments.run)], controls


def _split_into_runs(table: Any, name: str) -> list[Any]:
    """Split a table by a column's labels, in the order in which they first appear."""
    input_table.check_column(name, "--run", list(table.columns))
    is_missing = table[name].isna()
    if is_missing.any():
        raise InputError(f"Column {name!r} names no run in {table.index.name} {is_missing.idxmax()}. Fill it in.")
    runs = [rows for _, rows in table.groupby(name, sort=False, observed=True)]
    for rows in runs[1:]:
        rows.attrs = {}  # so that the file reader's notes appear only once
    return runs


def _fit_given_equations(arguments: argparse.Namespace, runs: Any, options: dict[str, Any]) -> System:
    if arguments.order != 1:
        raise InputError("--equation is of the first order. Give a rate an equation of its own, and drop --order.")
    # --start also gives the initial values of states and of the time. Those are removed, which leaves the parameters.
    initial_values = {}
    for name in (*arguments.equation, arguments.time):
        if name in arguments.parameter_start:
            text = arguments.parameter_start.pop(name)
            value = parse_number(text)
            initial_values[name] = text if value is None else value
    with silence_warnings():  # the verdict says the same
        parameters = parameter_flags.read_parameters(arguments)
        return symciper.fit_dynamics(
            runs, arguments.time, arguments.equation, parameters=parameters, start=initial_values, **options
        )
