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
import functools
import itertools
import warnings

from symciper import api, plot
from symciper.command import flags, outputs, source
from symciper.command.records import model_record
from symciper.command.terminal import as_json, deliver, keep_apart, say
from symciper.errors import InputError, SymciperWarning
from symciper.export.formats.tables import measured
from symciper.export.formats.text import printable
from symciper.findings.estimates import Estimate
from symciper.model.model import finding_of
from symciper.request.parameters import Parameter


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
    own.add_argument("--parameters", metavar="A,B", action="append", help="their names; no starts are needed")
    for flag, metavar, help in (
        ("--start", "NAME=X", "a value to set out from"),
        ("--bounds", "NAME=LOW:HIGH", "the least and the most that it may be; either may be left out"),
        ("--fix", "NAME=X", "a value to keep"),
        ("--by", "NAME=COLUMN", "one value for each level of a column"),
    ):
        own.add_argument(flag, dest=f"own_{flag[2:]}", metavar=metavar, action=flags.Pairs, default={}, help=help)
    own.add_argument("--derive", metavar="FORMULA", action="append", default=[], help="a function of them to estimate")
    source.add_inputs(parser)
    outputs.add_arguments(parser)
    flags.add_options(parser, set(api.FIT_OPTIONS) - {"bounds"}, {"intercept": True})
    source.add_file(parser, folder=True)


def run(arguments: argparse.Namespace) -> None:
    keep_apart([arguments.file], [arguments.save, arguments.plot, arguments.export])
    outputs.check(arguments)
    parameters = _parameters(arguments)
    table, options = source.problem(arguments)
    with warnings.catch_warnings(action="ignore", category=SymciperWarning):  # the notes say the same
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
        outputs.write(arguments, model, functools.partial(plot.fit, model, table, **rows))
    if not finding_of(model).evidence.converged:
        raise InputError("The fit did not converge. Give --start or --bounds, or simplify the formula.")


def _line(formula: str, estimate: Estimate) -> str:
    value, error, low, high = (measured(number, estimate.standard_error) for number in estimate)
    return f"{printable(formula)} = {value} with standard error {error}, and 95% interval {low} to {high}"


def _parameters(arguments: argparse.Namespace) -> dict[str, Parameter] | None:
    names = [name.strip() for text in arguments.parameters or () for name in text.split(",")]
    for flag in ("start", "bounds", "fix", "by"):
        for name in (name for name in getattr(arguments, f"own_{flag}") if name not in names):
            raise InputError(f"--{flag} names {name!r}, which is not in --parameters. Add it there, or correct it.")
    read = {}
    for name in names:
        fixed, ends = arguments.own_fix.get(name), arguments.own_bounds.get(name, ":").split(":")
        if len(ends) != 2 or (fixed is not None and (name in arguments.own_bounds or name in arguments.own_start)):
            raise InputError(f"Give {name!r} either --fix, or --start and --bounds as in --bounds {name}=0:10.")
        try:
            given = [
                float(text) if text else None
                for text in (arguments.own_start.get(name), *([fixed] * 2 if fixed else ends))
            ]
            read[name] = Parameter(given[0], given[1], given[2], arguments.own_by.get(name))
        except ValueError as error:
            raise InputError(f"For {name!r}: {error}") from None
    return read or None
