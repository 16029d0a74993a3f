"""The table that a command works on: its flags, reading it, and checking the columns that other flags name."""

import argparse
import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from symciper.command.flags import FIELDS, FLAGS, get_given_options
from symciper.data.cells import parse_number
from symciper.data.files import read_file
from symciper.data.files.file_options import FileOptions
from symciper.data.files.folder import read_folder
from symciper.data.frame import Frame
from symciper.data.partitions import Partitions
from symciper.errors import InputError, format_items, suggest_name
from symciper.extras import require

CONNECT_TIMEOUT_SECONDS = 10
MAX_LISTED_COLUMNS = 40  # in a message
_READING_FLAGS = ("separator", "decimal", "header_row", "sheet", "encoding", "names")


def add_file_arguments(parser: argparse.ArgumentParser, allow_folder: bool = False) -> None:
    """Add the FILE argument, and the flags that say how to read it."""
    file_help = "a table: CSV, TSV or other text, Excel, Parquet or ARFF"
    if allow_folder:
        file_help += "; or a folder of Parquet or CSV files"
    parser.add_argument("file", metavar="FILE", help=file_help)
    if allow_folder:
        parser.add_argument("--scheduler", metavar="ADDRESS", help="work through a folder on this Dask cluster")
    group = parser.add_argument_group("reading the file (only if it is ambiguous)")
    group.add_argument("--separator", metavar="C", help="one character, or comma, semicolon, tab or space")
    group.add_argument("--decimal", metavar="C", help="the decimal mark: . or ,")
    group.add_argument("--header-row", metavar="N", type=int, help="the line that holds the names, counted from 1")
    group.add_argument("--sheet", metavar="NAME", help="a workbook's sheet, by name or by position from 1")
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")
    group.add_argument("--names", metavar="A,B", help="names for the columns, to supply or replace the header")


def add_input_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--inputs", metavar="A,B", action="append", help="use only these columns as inputs")
    group.add_argument("--ignore", metavar="A,B", action="append", help="use all columns but these")


@contextlib.contextmanager
def connect_to_cluster(arguments: argparse.Namespace) -> Iterator[None]:
    """Have Dask use the scheduler that --scheduler names, if there is one."""
    address = getattr(arguments, "scheduler", None)
    if address is None:
        yield
        return
    if not os.path.isdir(arguments.file):
        raise InputError(f"--scheduler shares out the files of a folder, and {arguments.file!r} is not one.")
    with contextlib.ExitStack() as stack:
        try:
            distributed = require("distributed", "dask")
            stack.enter_context(distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS))
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address!r} ({error}). Give the address that it printed."
            ) from error
        yield


def read_dataframe(arguments: argparse.Namespace) -> Any:
    """Read the file into a pandas DataFrame."""
    return read_file(Path(arguments.file), _build_file_options(arguments)).to_pandas()


def read_table_and_options(arguments: argparse.Namespace) -> tuple[Any, dict[str, Any]]:
    """Return the file or folder as a table, and the library's options that were given."""
    table: Frame | Partitions
    if os.path.isdir(arguments.file):
        table = read_folder(Path(arguments.file), _build_file_options(arguments))
        names = list(table.columns)
    else:  # without pandas, which takes longer to import than a small table takes to search
        table = read_file(Path(arguments.file), _build_file_options(arguments)).to_frame()
        names = list(table.names)
    if arguments.target is None:
        raise InputError(f"Name a column with --target. The file has {format_items(names, MAX_LISTED_COLUMNS)}.")

    check_column(arguments.target, "--target", names)
    options = get_given_options(arguments)
    for option, value in options.items():
        kind = FIELDS[option].metadata["kind"].name
        if kind == "names":
            options[option] = parse_column_lists(value, FLAGS[option], names)
        elif kind == "column":
            options[option] = parse_column_or_number(value, FLAGS[option], names)
    if getattr(arguments, "input_sigma", None):
        options["sigma"] = _join_error_bars(arguments, options.get("sigma"), names)
    if arguments.inputs or arguments.ignore:
        options["inputs"] = read_inputs(arguments, names)
    return table, options


def _join_error_bars(arguments: argparse.Namespace, of_target: object, names: Sequence[str]) -> dict[str, Any]:
    """Return the error bars of the inputs and of the target, as the dict that the library takes."""
    if of_target is None or arguments.target in arguments.input_sigma:
        raise InputError("--input-sigma is for inputs, and needs the target's error bars too. Give those with --sigma.")
    error_bars = {
        check_column(name, "--input-sigma", names): parse_column_or_number(text, "--input-sigma", names)
        for name, text in arguments.input_sigma.items()
    }
    return {**error_bars, arguments.target: of_target}


def read_inputs(arguments: argparse.Namespace, names: Sequence[str]) -> list[str]:
    """Return the columns that --inputs lists, or else those that --ignore leaves."""
    if arguments.inputs:
        return parse_column_lists(arguments.inputs, "--inputs", names)
    ignored = parse_column_lists(arguments.ignore or (), "--ignore", names)
    return [name for name in names if name not in ignored]


def check_column(name: str, flag: str, names: Sequence[str]) -> str:
    """Return the name that was given to a flag, or refuse it if the table has no such column."""
    if name not in names:
        raise InputError(f"There is no column {name!r} for {flag}. {suggest_name(name, names)}")
    return name


def parse_column_or_number(text: str, flag: str, names: Sequence[str]) -> str | float:
    """Read a flag's value as a column's name if there is such a column, and otherwise as a number."""
    value = parse_number(text)
    if value is None or text in names:
        return check_column(text, flag, names)
    return value


def parse_column_lists(lists: Iterable[str], flag: str, names: Sequence[str]) -> list[str]:
    """Split lists of columns at their commas. A name that has a comma of its own can be given alone.

    >>> parse_column_lists(["a, b", "length, m"], "--inputs", ["a", "b", "length, m"])
    ['a', 'b', 'length, m']
    """
    columns = []
    for text in lists:
        parts = [text] if text in names else text.split(",")
        columns += [check_column(part.strip(), flag, names) for part in parts]
    return columns


def _build_file_options(arguments: argparse.Namespace) -> FileOptions:
    options = FileOptions.from_arguments(**{name: getattr(arguments, name) for name in _READING_FLAGS})
    given = vars(arguments)
    label_columns = [given.get("by"), given.get("run"), *(given.get("parameter_by") or {}).values()]
    return replace(options, label_columns=frozenset(filter(None, label_columns)))
