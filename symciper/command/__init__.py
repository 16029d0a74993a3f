"""The ``symciper`` command.

Each subcommand is a module with ``add_arguments(parser)`` and ``run(arguments)``. The module's docstring is the
subcommand's help: one line that says what it does, and then examples.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import symciper
from symciper.command import compare, discover, dynamics, export, fit, input_table, lattice, pde, predict
from symciper.command.flags import rewrite_with_flags
from symciper.command.terminal import print_message
from symciper.errors import InputError, SymciperError, suggest_name

COMMANDS = {
    "discover": discover,
    "fit": fit,
    "compare": compare,
    "dynamics": dynamics,
    "pde": pde,
    "predict": predict,
    "export": export,
    "lattice": lattice,
}
EXAMPLES = """\
examples:
  symciper discover trees.csv --target Volume --save model.json
  symciper predict model.json new-trees.csv
  symciper export model.json --to c
  symciper discover --help
"""

# Exit statuses. The last two are what a shell reports for SIGINT and SIGPIPE.
_SUCCESS = 0
_INTERNAL_ERROR = 1
_USAGE_ERROR = 2
_INTERRUPTED = 130
_BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    try:
        with warnings.catch_warnings():  # these settings hold for the whole process, which is the command's own
            warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")  # about styles and the like
            warnings.filterwarnings("ignore", "lsoda: ")  # a failed simulation has a message of its own
            warnings.showwarning = lambda message, *_: print_message(f"warning: {rewrite_with_flags(str(message))}")
            _parse_and_run(sys.argv[1:] if argv is None else argv)
    except SymciperError as error:
        print_message(f"error: {rewrite_with_flags(str(error))}")
        return _USAGE_ERROR
    except KeyboardInterrupt:
        print_message("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would complain
        return _BROKEN_PIPE
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        print_message(
            f"failed with {type(error).__name__}: {error}\nFor the details, run it as: python -X dev -m symciper ..."
        )
        return _INTERNAL_ERROR
    return _SUCCESS


class _Parser(argparse.ArgumentParser):
    """A parser that raises `InputError` instead of exiting, and keeps the line breaks of its examples."""

    def __init__(self, prog: str, description: str, epilog: str) -> None:
        super().__init__(
            prog=prog,
            description=description,
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # an abbreviation that works today would break with the next new flag
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.removesuffix('.')}. See '{self.prog} --help'.")


def _parse_and_run(argv: Sequence[str]) -> None:
    parser = _Parser(prog="symciper", description=symciper.__doc__, epilog=EXAMPLES)
    parser.add_argument("--version", action="version", version=f"symciper {symciper.__version__}")
    subparsers = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name, module in COMMANDS.items():
        purpose, _, examples = (module.__doc__ or "").partition("\n\n")
        module.add_arguments(subparsers.add_parser(name, help=purpose, description=purpose, epilog=examples))

    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        _refuse_argument(subparsers.choices.get(arguments.command, parser), unknown[0])
    if arguments.command is None:
        parser.print_help()
        return
    with input_table.connect_to_cluster(arguments):
        COMMANDS[arguments.command].run(arguments)


def _refuse_argument(parser: argparse.ArgumentParser, argument: str) -> NoReturn:
    """Raise the error for an argument that a parser does not know. For a flag, suggest a similar one."""
    if argument.startswith("--"):
        flag, _, _ = argument.partition("=")
        raise InputError(f"{parser.prog} has no flag {flag!r}. {suggest_name(flag, parser._option_string_actions)}")
    parser.error(f"{argument!r} was not expected. Put quotes around a name or a formula that has spaces")
