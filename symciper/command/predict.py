"""Apply a saved model to the rows of a file, and write them as CSV with the predictions added.

examples:
  symciper predict model.json new.csv
  symciper predict model.json new.xlsx --interval 0.95 --output predictions.csv
  symciper predict calibration.json samples.csv --invert --interval 0.95
  symciper predict furnace.json tomorrow.csv --simulate
"""

import argparse
import csv
import io
import math
from pathlib import Path
from typing import Any

import numpy as np

from symciper.arrays import Array
from symciper.command import input_table
from symciper.command.destinations import Content, FileKind, check_destinations
from symciper.command.terminal import format_json, print_message, write_data
from symciper.data.cells import encode, to_label
from symciper.data.files.numerals import is_number
from symciper.data.frame import as_frame
from symciper.errors import InputError, format_items, silence_warnings
from symciper.fields.system import PDESystem
from symciper.loading import load
from symciper.results.public.model import Model, unwrap_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL FILE [options]"
    parser.add_argument("model", metavar="MODEL", help="a file that --save wrote")
    parser.add_argument("--output", metavar="PATH", type=Path, help="a .csv, .tsv or .json file (default: the screen)")
    parser.add_argument("--json", action="store_true", help="write only the new columns, as JSON")
    parser.add_argument("--column", metavar="NAME", default="predicted", help="the new column (default: predicted)")
    parser.add_argument("--interval", metavar="LEVEL", type=float, help="add an interval to each result, such as 0.95")
    parser.add_argument("--sigma", metavar="COLUMN", help="for the interval: the error bars of new measurements")
    parser.add_argument("--invert", action="store_true", help="find the input that gives the target in each row")
    parser.add_argument("--simulate", action="store_true", help="run an equation with lags freely, from its first rows")
    input_table.add_file_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    suffix = arguments.output.suffix.lower() if arguments.output else ""
    is_json = arguments.json or suffix == ".json"
    check_destinations(arguments, [arguments.model, arguments.file], output=_build_file_kind(suffix, is_json))
    if arguments.sigma is not None and arguments.interval is None:
        raise InputError("--sigma only widens an interval. Add --interval 0.95, or leave it out.")
    model = load(arguments.model)
    if isinstance(model, PDESystem):
        raise InputError(f"{arguments.model} holds partial differential equations, which need a solver. Use export.")
    table = input_table.read_dataframe(arguments)
    if not isinstance(model, Model):
        raise InputError(f"{arguments.model} holds differential equations. Solve them in Python, with simulate.")
    sigma = arguments.sigma
    if sigma:
        sigma = input_table.parse_column_or_number(sigma, "--sigma", list(table.columns))

    if arguments.simulate or unwrap_model(model).equation.notation.lags:
        new_columns = _predict_record(model, table, arguments, sigma)
    elif arguments.invert:
        new_columns = _invert_rows(model, table, arguments.interval, sigma)
    else:
        new_columns = _predict_rows(model, table, arguments.interval, sigma)
    notes = [*table.attrs["notes"], *_summarise_row_notes(table, new_columns["note"])]
    if not unwrap_model(model).statistics.converged:
        notes.append("The model's fit did not converge, so these numbers are no result.")

    if is_json:
        lists = {name: values.tolist() for name, values in new_columns.items()}
        write_data(format_json({"target": model.target, "rows": len(table), **lists, "notes": notes}), arguments.output)
        return
    columns = _append_columns(table, new_columns, prefix=arguments.column)
    write_data(_format_csv(columns, separator="\t" if suffix == ".tsv" else ","), arguments.output)
    for note in notes:
        print_message(f"note: {note}")


def _build_file_kind(suffix: str, is_json: bool) -> FileKind:
    if is_json:
        return FileKind("predictions as JSON", suffixes=(".json", ".txt", ""), may_replace=(Content.JSON,))
    # A table need not hold numbers, and then only its suffix shows that it is one.
    may_replace = (Content.TABLE, Content.TEXT) if suffix in (".csv", ".tsv") else (Content.TABLE,)
    return FileKind("predictions as text", suffixes=(".csv", ".tsv", ".json", ".txt", ""), may_replace=may_replace)


def _predict_rows(model: Model, table: Any, level: float | None, sigma: str | float | None) -> dict[str, Array]:
    """Return the new columns: "predicted", with a level "low" and "high", and "note".

    A row that cannot be predicted stays in the output, and its note says why.
    """
    is_complete, has_filled_input = _find_missing_inputs(model, table)
    rows = table[is_complete]
    with silence_warnings():  # the notes say the same, by line
        predictions = {"predicted": model.predict(rows)}
        if level is not None:
            error_bars = rows[sigma] if isinstance(sigma, str) else sigma
            predictions["low"], predictions["high"] = model.predict_interval(rows, level, sigma=error_bars)

    new_columns: dict[str, Array] = {}
    for name, values in predictions.items():
        new_columns[name] = np.full(len(table), np.nan)
        new_columns[name][is_complete] = values
    new_columns["note"] = np.full(len(table), "missing input", dtype=object)
    new_columns["note"][is_complete] = np.select(
        [np.isnan(predictions["predicted"]), model.outside(rows), has_filled_input[is_complete]],
        ["undefined", "outside the training range", "input filled"],
        default="",
    )
    return new_columns


def _predict_record(model: Model, table: Any, arguments: argparse.Namespace, sigma: Any) -> dict[str, Array]:
    """Return the new columns for an equation with lags, which looks one step ahead or runs freely."""
    if arguments.invert:
        raise InputError("--invert does not go with --simulate, or with an equation that has lags. Leave it out.")
    if arguments.simulate and arguments.interval is not None:
        raise InputError("--interval is for one step ahead, so it does not go with --simulate. Drop one.")
    if arguments.simulate:
        values = model.simulate(table)
        return {"predicted": values, "note": np.where(np.isnan(values), "no value", "")}

    new_columns: dict[str, Array] = {"predicted": model.predict(table)}
    if arguments.interval is not None:
        new_columns["low"], new_columns["high"] = model.predict_interval(table, arguments.interval, sigma=sigma)
    new_columns["note"] = np.select(
        [np.isnan(new_columns["predicted"]), model.outside(table)],
        ["no whole history", "outside the training range"],
        default="",
    )
    return new_columns


def _find_missing_inputs(model: Model, table: Any) -> tuple[Array, Array]:
    """Return two masks of rows: those that can be predicted, and those with a missing cell that the model fills."""
    fitted = unwrap_model(model)
    frame = as_frame(table)
    positions = fitted.training_columns.find_positions(frame, list(range(table.shape[1])))
    is_complete = np.ones(len(table), bool)
    has_filled_input = np.zeros(len(table), bool)
    for index, position in positions.items():
        column = fitted.equation.notation.columns[index]
        if column.is_flag:
            continue
        is_missing = np.isnan(encode(frame, position, column, lenient=True))
        if column.fill is None:
            is_complete &= ~is_missing
        else:
            has_filled_input |= is_missing
    return is_complete, has_filled_input


def _invert_rows(model: Model, table: Any, level: float | None, sigma: str | float | None) -> dict[str, Array]:
    """Solve for the input that the file lacks, given its target. Return the same columns as `_predict_rows`."""
    layout = unwrap_model(model).training_columns
    model_name_of = {name_in_file: name for name, name_in_file in layout.find_names(table.columns).items()}
    table = table.rename(columns=model_name_of)
    target = input_table.check_column(model.target, "--invert", list(table.columns))
    input_names = [layout.notation.columns[index].name for index in layout.used]
    known_names = []
    if len(input_names) > 1:  # a model's only input is solved for even if the file has it
        known_names = [name for name in input_names if name in table.columns]

    is_complete = table[[target, *known_names]].notna().all(axis=1).to_numpy()
    rows = table[is_complete]
    solutions = np.full(len(table), np.nan)
    interval = {}
    with silence_warnings():  # the notes say the same, by line
        others = rows[known_names] if known_names else None
        solutions[is_complete] = model.invert(rows[target], others)
        if level is not None:
            error_bars = rows[sigma] if isinstance(sigma, str) else sigma
            ends = np.full((2, len(table)), np.nan)
            ends[:, is_complete] = model.invert_interval(rows[target], others, level, sigma=error_bars)
            interval = {"low": ends[0], "high": ends[1]}

    solved = np.nan_to_num(solutions[is_complete])
    inputs = {name: rows[name] if name in known_names else solved for name in input_names}
    is_outside = np.zeros(len(table), bool)
    is_outside[is_complete] = model.outside(inputs)
    notes = np.select(
        [~is_complete, np.isnan(solutions), is_outside],
        ["missing input", "no single solution", "outside the training range"],
        default="",
    )
    return {"predicted": solutions, **interval, "note": notes}


def _summarise_row_notes(table: Any, row_notes: Array) -> list[str]:
    """Say whether lines of the file were skipped, and how many rows have each note."""
    line_numbers = table.index.to_numpy()
    line_noun = table.index.name
    summaries = []
    before_skips = np.flatnonzero(np.diff(line_numbers) > 1)
    if len(before_skips):
        first_skipped = line_numbers[before_skips[0]] + 1
        summaries.append(f"Some lines, first {line_noun} {first_skipped}, start no row. The output has none for them.")
    for note in dict.fromkeys(map(str, row_notes)):
        if note:
            marked = line_numbers[row_notes == note]
            summaries.append(
                f"Marked {len(marked):,} of {len(table):,} rows as {note!r}, first {line_noun} {marked[0]}."
            )
    return summaries


def _append_columns(table: Any, new_columns: dict[str, Array], prefix: str) -> dict[str, Any]:
    """Return the table's columns and then the new ones, which are named prefix, prefix_low, prefix_note and so on."""
    renamed = {}
    for name, values in new_columns.items():
        heading = prefix if name == "predicted" else f"{prefix}_{name}"
        renamed[heading] = values
    if taken := [name for name in renamed if name in table.columns]:
        raise InputError(f"The file already has the columns {format_items(taken)}. Choose another name with --column.")
    return dict(table.items()) | renamed


def _format_csv(columns: dict[str, Any], separator: str) -> str:
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator)
    writer.writerow(map(_format_cell, columns))
    formatted_columns = [map(_format_cell, values.tolist()) for values in columns.values()]
    writer.writerows(zip(*formatted_columns, strict=True))
    return stream.getvalue()


def _format_cell(value: Any) -> str:
    """Write a cell. Text that a spreadsheet would run as a formula gets an apostrophe before it.

    >>> [_format_cell(value) for value in (-1.5, 2.0, float("nan"), "-3", "-", "=1+1", "@home")]
    ['-1.5', '2', '', '-3', '-', "'=1+1", "'@home"]
    """
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(value).removesuffix(".0")
    text = "" if to_label(value) is None else str(value)
    is_formula = len(text) > 1 and text.lstrip()[:1] in "=+-@" and not is_number(text)
    return "'" + text if is_formula else text
