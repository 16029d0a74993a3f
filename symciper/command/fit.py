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
import itertools

from symciper import api
from symciper.command import flags, named, outputs, source
from symciper.command.records import model_record
from symciper.command.terminal import as_json, deliver, say
from symciper.errors import InputError, without_warnings
from symciper.export.formats.tables import measured
from symciper.export.formats.text import printable
from symciper.results.estimates import Estimate
from symciper.results.public.model import unwrap_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --target COLUMN --formula TERMS [options]"
    parser.add_argument("--target", metavar="COLUMN", help="the column to explain")
    parser.add_argument(
        "--formula",
        required=True,
        help="the terms without coefficients, or a formula with --parameters",
        **flags.KINDS["formula"],
    )
    own = parser.add_argument_group("a formula with named parameters")
    named.add_arguments(own)
    named.add_pair(own, "by", "NAME=COLUMN", "one value for each level of a column")
    own.add_argument("--derive", metavar="FORMULA", action="append", default=[], help="a function of them to estimate")
    source.add_inputs(parser)
    outputs.add_arguments(parser)
    flags.add_options(parser, set(api.FIT_OPTIONS) - {"bounds"}, {"intercept": True})
    source.add_file(parser, folder=True)


def run(arguments: argparse.Namespace) -> None:
    outputs.check(arguments)
    parameters = named.parameters(arguments)
    table, options = source.problem(arguments)
    with without_warnings():  # the notes say the same
        model = outputs.with_notes(
            api.fit(table, arguments.target, arguments.formula, parameters=parameters, **options)
        )
    derived = {formula: model.derive(formula) for formula in arguments.derive}
    try:
        if arguments.json:
            deliver(
                as_json(
                    model_record(model)
                    | ({"derived": {text: one._asdict() for text, one in derived.items()}} if derived else {})
                )
            )
        else:
            say("\n".join([str(model.summary()), *itertools.starmap(_line, derived.items())]))
    finally:
        rows = {name: options[name] for name in ("sample_weight", "sigma", "missing") if name in options}
        outputs.write(arguments, model, model, table, **rows)
    if not unwrap_model(model).statistics.converged:
        raise InputError("The fit did not converge. Give --start or --bounds, or simplify the formula.")


def _line(formula: str, estimate: Estimate) -> str:
    value, error, low, high = (measured(number, estimate.standard_error) for number in estimate)
    return f"{printable(formula)} = {value} with standard error {error}, and 95% interval {low} to {high}"
