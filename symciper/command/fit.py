"""Fit terms or a formula of your own, with no search.

examples:
  symciper fit trees.csv --target Volume --formula "Girth^2*Height" --no-intercept
  symciper fit fall.csv --target height --formula "time + time^2" --sigma error --save fall.json
  symciper fit pump.csv --target head --formula '`flow (l/s)`^2 + log(speed)'
  symciper fit enzyme.csv --target rate --formula "Vmax*conc/(Km + conc)" --parameters Vmax,Km
  symciper fit enzyme.csv --target rate --formula "Vmax*conc/(Km + conc)" --parameters Vmax,Km \\
      --by Vmax=state --bounds Km=0: --derive "Vmax[treated]/Km"
"""

import argparse
from typing import Any

from symciper import api
from symciper.command import flags, input_table, optimum, outputs, parameter_flags
from symciper.command.records import build_model_record
from symciper.command.terminal import format_json, print_result, write_data
from symciper.errors import InputError, silence_warnings
from symciper.export.formats.tables import format_measurement
from symciper.export.formats.text import make_printable
from symciper.results.estimates import Estimate
from symciper.results.public.model import Model, unwrap_model

# The options that a plot needs in order to read the rows as the fit did.
_ROW_OPTIONS: tuple[str, ...] = ("sample_weight", "sigma", "missing")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --target COLUMN --formula TERMS [options]"
    parser.add_argument("--target", metavar="COLUMN", help="the column to explain")
    parser.add_argument(
        "--formula",
        required=True,
        help="the terms without coefficients, or a formula with --parameters",
        **flags.ARGUMENTS_BY_KIND["formula"],
    )
    group = parser.add_argument_group("a formula with named parameters")
    parameter_flags.add_arguments(group)
    parameter_flags.add_pair_flag(group, "by", "NAME=COLUMN", "one value for each level of a column")
    group.add_argument(
        "--derive", metavar="FORMULA", action="append", default=[], help="a function of them to estimate"
    )
    input_table.add_input_flags(parser)
    parser.add_argument(
        "--input-sigma",
        metavar="INPUT=COLUMN",
        action=flags.CollectPairs,
        help="an input's error bars, as a column or a number; it needs --sigma for the target's",
    )
    outputs.add_arguments(parser)
    flags.add_options(
        parser,
        only=set(api.FIT_OPTIONS) - {"bounds"},
        defaults={"intercept": True, "language": "polynomial"},
        helps={"language": "the language of the search whose bits the terms get"},
    )
    input_table.add_file_arguments(parser, allow_folder=True)


def run(arguments: argparse.Namespace) -> None:
    outputs.check_arguments(arguments)
    parameters = parameter_flags.read_parameters(arguments)
    table, options = input_table.read_table_and_options(arguments)
    with silence_warnings():  # the notes say the same
        model = api.fit(table, arguments.target, arguments.formula, parameters=parameters, **options)
        model = outputs.rewrite_notes(model)
    derived = {formula: model.derive(formula) for formula in arguments.derive}
    try:
        if arguments.json:
            _print_json(model, derived, optimum.build_record(arguments, model))
        else:
            _print_text(model, derived)
            optimum.print_text(arguments, model)
    finally:  # a reader that stops early, as `head` does, must not cost the files
        row_options = {name: options[name] for name in _ROW_OPTIONS if name in options}
        outputs.write_files(arguments, model, plot_arguments={"source": model, "X": table, **row_options})
    if not unwrap_model(model).statistics.converged:
        raise InputError("The fit did not converge. Give --start or --bounds, or simplify the formula.")


def _print_json(model: Model, derived: dict[str, Estimate], extra_entries: dict[str, Any]) -> None:
    record = build_model_record(model) | extra_entries
    if derived:
        record["derived"] = {formula: estimate._asdict() for formula, estimate in derived.items()}
    write_data(format_json(record))


def _print_text(model: Model, derived: dict[str, Estimate]) -> None:
    lines = [str(model.summary())]
    for formula, estimate in derived.items():
        value, error, low, high = (format_measurement(number, estimate.standard_error) for number in estimate)
        lines.append(
            f"{make_printable(formula)} = {value} with standard error {error}, and 95% interval {low} to {high}"
        )
    print_result("\n".join(lines))
