"""Fit terms of your own, with no search.

examples:
  symciper fit trees.csv --target Volume --formula "Girth^2*Height" --no-intercept
  symciper fit fall.csv --target height --formula "time + time^2" --sigma error --save fall.json
  symciper fit pump.csv --target head --formula '`flow (l/s)`^2 + log(speed)'
"""

import argparse
import functools
import warnings

from symciper import api, plot
from symciper.command import flags, outputs, source
from symciper.command.records import model_record
from symciper.command.terminal import as_json, deliver, keep_apart, say
from symciper.errors import SymciperWarning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --target COLUMN --formula TERMS [options]"
    parser.add_argument("--target", metavar="COLUMN", help="the column to explain")
    parser.add_argument("--formula", required=True, help="the terms, without coefficients", **flags.KINDS["formula"])
    source.add_inputs(parser)
    outputs.add_arguments(parser)
    flags.add_options(parser, api.FIT_OPTIONS, {"intercept": True})
    source.add_file(parser, folder=True)


def run(arguments: argparse.Namespace) -> None:
    keep_apart([arguments.file], [arguments.save, arguments.plot])
    table, options = source.problem(arguments)
    with warnings.catch_warnings(action="ignore", category=SymciperWarning):  # the notes say the same
        model = outputs.with_notes(api.fit(table, arguments.target, arguments.formula, **options))
    try:
        if arguments.json:
            deliver(as_json(model_record(model)))
        else:
            say(str(model.summary()))
    finally:
        rows = {name: options[name] for name in ("sample_weight", "sigma", "missing") if name in options}
        outputs.write(arguments, model, functools.partial(plot.fit, model, table, **rows))
