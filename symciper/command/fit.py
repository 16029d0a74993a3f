"""Fit terms or a formula of your own, with no search.

examples:
  symciper fit trees.csv --target Volume --formula "Girth^2*Height" --no-intercept
  symciper fit fall.csv --target height --formula "time + time^2" --sigma error --save fall.json
  symciper fit pump.csv --target head --formula '`flow (l/s)`^2 + log(speed)'
  symciper fit enzyme.csv --target rate --formula "Vmax*conc/(Km + conc)" --parameters Vmax,Km
  symciper fit enzyme.csv --target rate --formula "Vmax*conc/(Km + conc)" --parameters Vmax,Km \\
      --by Vmax=state --bounds Km=0: --derive "Vmax[treated]/Km"
  symciper fit fall.csv --target height --formula "time + time^2" --compare line.json --report fall.html
"""

import argparse
from pathlib import Path
from typing import Any

from symciper import api
from symciper.command import flags, input_table, optimum, outputs, parameter_flags
from symciper.command.compare import load_models
from symciper.command.destinations import WEB_PAGE
from symciper.command.records import build_comparison_record, build_model_record
from symciper.command.terminal import format_json, print_result, write_data
from symciper.comparing import compare
from symciper.errors import InputError, silence_warnings
from symciper.export.formats.text import make_printable
from symciper.results.digits import format_ends, format_measurement
from symciper.results.estimates import Estimate
from symciper.results.public.comparison import Comparison
from symciper.results.public.model import Model, derive_all, unwrap_model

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
    output = outputs.add_arguments(parser)
    output.add_argument("--report", metavar="PATH", type=Path, help="write a self-contained HTML page")
    output.add_argument(
        "--compare", metavar="MODEL", action="append", default=[], help="a saved model to compare this fit with"
    )
    parser.add_argument(
        "--input-sigma",
        metavar="INPUT=COLUMN",
        action=flags.CollectPairs,
        help="an input's error bars, as a column or a number; it needs --sigma for the target's",
    )
    flags.add_options(
        parser,
        only=set(api.FIT_OPTIONS) - {"bounds"},
        defaults={"intercept": True, "language": "polynomial"},
        helps={"language": "the language of the search whose bits the terms get"},
    )
    input_table.add_file_arguments(parser, allow_folder=True)


def run(arguments: argparse.Namespace) -> None:
    outputs.check_arguments(arguments, report=WEB_PAGE)
    others = load_models(arguments.compare)
    parameters = parameter_flags.read_parameters(arguments)
    table, options = input_table.read_table_and_options(arguments)
    with silence_warnings():  # the notes say the same
        model = api.fit(table, arguments.target, arguments.formula, parameters=parameters, **options)
        model = outputs.rewrite_notes(model)
    derived = derive_all(model, arguments.derive)
    comparison = None
    try:
        if others:
            comparison = compare(others | {_name_fit(arguments, others): model})
        if arguments.json:
            _print_json(model, derived, comparison, optimum.build_record(arguments, model))
        else:
            _print_text(model, derived, comparison)
            optimum.print_text(arguments, model)
    finally:  # a reader that stops early, as `head` does, must not cost the files
        row_options = {name: options[name] for name in _ROW_OPTIONS if name in options}
        outputs.write_files(arguments, model, plot_arguments={"source": model, "X": table, **row_options})
        if arguments.report:
            model.report(arguments.report, table, derive=arguments.derive, comparison=comparison, **row_options)
    if not unwrap_model(model).statistics.converged:
        raise InputError("The fit did not converge. Give --start or --bounds, or simplify the formula.")


def _name_fit(arguments: argparse.Namespace, others: dict[str, Model]) -> str:
    """Name the new fit in a comparison, by the file that it is saved to if that tells it from the others."""
    name = arguments.save.stem if arguments.save else "this fit"
    return f"{name} (new)" if name in others else name


def _print_json(
    model: Model, derived: dict[str, Estimate], comparison: Comparison | None, extra_entries: dict[str, Any]
) -> None:
    record = build_model_record(model) | extra_entries
    if derived:
        record["derived"] = {formula: estimate._asdict() for formula, estimate in derived.items()}
    if comparison is not None:
        record["comparison"] = build_comparison_record(comparison)
    write_data(format_json(record))


def _print_text(model: Model, derived: dict[str, Estimate], comparison: Comparison | None) -> None:
    lines = [str(model.summary())]
    for formula, estimate in derived.items():
        value, error = (format_measurement(number, estimate.standard_error) for number in estimate[:2])
        low, high = format_ends(*estimate)
        lines.append(
            f"{make_printable(formula)} = {value} with standard error {error}, and 95% interval {low} to {high}"
        )
    if comparison is not None:
        lines += ["", str(comparison)]
    print_result("\n".join(lines))
