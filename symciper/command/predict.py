"""Apply a saved model to the rows of a file, and write them as CSV with the predictions added.

examples:
  symciper predict model.json new.csv
  symciper predict model.json new.xlsx --interval 0.95 --output predictions.csv
  symciper predict calibration.json samples.csv --invert
"""

import argparse
import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from symciper.arrays import Array
from symciper.command import source
from symciper.command.destinations import JSON, TABLE, TEXT, FileKind, check_destinations
from symciper.command.terminal import as_json, deliver, tell
from symciper.data.cells import encode, label
from symciper.data.files.numerals import is_number
from symciper.data.frame import as_frame
from symciper.errors import InputError, listing, without_warnings
from symciper.loading import load
from symciper.results.public.model import Model, unwrap_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL FILE [options]"
    parser.add_argument("model", metavar="MODEL", help="a file that --save wrote")
    parser.add_argument("--output", metavar="PATH", type=Path, help="a .csv, .tsv or .json file (default: the screen)")
    parser.add_argument("--json", action="store_true", help="write only the new columns, as JSON")
    parser.add_argument("--column", metavar="NAME", default="predicted", help="the new column (default: predicted)")
    parser.add_argument("--interval", metavar="LEVEL", type=float, help="add a prediction interval, such as 0.95")
    parser.add_argument("--sigma", metavar="COLUMN", help="for the interval: the error bars of new measurements")
    parser.add_argument("--invert", action="store_true", help="find the input that gives the target in each row")
    source.add_file(parser)


def run(arguments: argparse.Namespace) -> None:
    suffix = arguments.output.suffix.lower() if arguments.output else ""
    in_json = arguments.json or suffix == ".json"
    check_destinations(arguments, [arguments.model, arguments.file], output=_file_kind(suffix, in_json))
    if arguments.sigma is not None and arguments.interval is None:
        raise InputError("--sigma only widens an interval. Add --interval 0.95, or leave it out.")
    model, table = load(arguments.model), source.read(arguments)
    if not isinstance(model, Model):
        raise InputError(f"{arguments.model} holds differential equations. Solve them in Python, with simulate.")
    sigma = arguments.sigma and source.column_or_number(arguments.sigma, "--sigma", list(table.columns))
    if arguments.invert and arguments.interval is not None:
        raise InputError("--interval is for predictions of the target, so it does not go with --invert. Drop one.")
    added = _inputs(model, table) if arguments.invert else _predictions(model, table, arguments.interval, sigma)
    notes = [*table.attrs["notes"], *_notes(table, added["note"])]
    if not unwrap_model(model).statistics.converged:
        notes.append("The model's fit did not converge, so these numbers are no result.")
    if in_json:
        columns = {name: values.tolist() for name, values in added.items()}
        deliver(as_json({"target": model.target, "rows": len(table), **columns, "notes": notes}), arguments.output)
        return
    named = {arguments.column + ("" if name == "predicted" else f"_{name}"): values for name, values in added.items()}
    if taken := [name for name in named if name in table.columns]:
        raise InputError(f"The file already has the columns {listing(taken)}. Choose another name with --column.")
    deliver(_csv({**dict(table.items()), **named}, "\t" if suffix == ".tsv" else ","), arguments.output)
    for note in notes:
        tell(f"note: {note}")


def _file_kind(suffix: str, in_json: bool) -> FileKind:
    if in_json:
        return FileKind("predictions as JSON", (".json", ".txt", ""), (JSON,))
    # A table need not hold numbers, and then only its suffix shows that it is one.
    replaces = (TABLE, TEXT) if suffix in (".csv", ".tsv") else (TABLE,)
    return FileKind("predictions as text", (".csv", ".tsv", ".json", ".txt", ""), replaces)


def _predictions(model: Model, table: Any, level: float | None, sigma: str | float | None) -> dict[str, Array]:
    """Return the new columns. A row that cannot be predicted keeps its place, and its note says why."""
    used = unwrap_model(model).like.positions(as_frame(table), list(range(table.shape[1])))
    columns, frame = unwrap_model(model).equation.notation.columns, as_frame(table)
    gaps = np.zeros((len(table), len(used)), bool)
    for place, (index, position) in enumerate(used.items()):
        if not columns[index].is_flag:
            gaps[:, place] = np.isnan(encode(frame, position, columns[index], lenient=True))
    whole = ~gaps[:, [columns[index].fill is None for index in used]].any(axis=1)
    rows = table[whole]
    with without_warnings():  # the notes say the same, by line
        found = {"predicted": model.predict(rows)}
        if level is not None:
            bars = rows[sigma] if isinstance(sigma, str) else sigma
            found["low"], found["high"] = model.predict_interval(rows, level, sigma=bars)
    added: dict[str, Array] = {name: np.full(len(table), np.nan) for name in found}
    for name, values in found.items():
        added[name][whole] = values
    added["note"] = np.full(len(table), "missing input", dtype=object)
    added["note"][whole] = np.select(
        [np.isnan(found["predicted"]), model.outside(rows), gaps[whole].any(axis=1)],
        ["undefined", "outside the training range", "input filled"],
        "",
    )
    return added


def _inputs(model: Model, table: Any) -> dict[str, Array]:
    """Return the input that the file lacks, for the target that it has."""
    like = unwrap_model(model).like
    table = table.rename(columns={spelt: name for name, spelt in like.names_in(table.columns).items()})
    target = source.column(model.target, "--invert", list(table.columns))
    names = [like.notation.columns[index].name for index in like.used]
    given = [name for name in names if name in table.columns and len(names) > 1]
    whole = table[[target, *given]].notna().all(axis=1).to_numpy()
    rows, found, outside = table[whole], np.full(len(table), np.nan), np.zeros(len(table), bool)
    with without_warnings():  # the notes say the same, by line
        found[whole] = model.invert(rows[target], rows[given] if given else None)
    outside[whole] = model.outside({n: rows[n] if n in given else np.nan_to_num(found[whole]) for n in names})
    marks = [~whole, np.isnan(found), outside]
    return {
        "predicted": found,
        "note": np.select(marks, ["missing input", "no single solution", "outside the training range"], ""),
    }


def _notes(table: Any, marks: Array) -> Iterator[str]:
    places, word = table.index.to_numpy(), table.index.name
    if len(gaps := np.flatnonzero(np.diff(places) > 1)):
        yield f"Some lines, first {word} {places[gaps[0]] + 1}, start no row. The output has none for them."
    for mark in filter(None, dict.fromkeys(marks)):
        marked = places[marks == mark]
        yield f"Marked {len(marked):,} of {len(table):,} rows as {mark!r}, first {word} {marked[0]}."


def _csv(columns: dict[str, Any], separator: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(map(_cell, columns))
    writer.writerows(zip(*(map(_cell, values.tolist()) for values in columns.values()), strict=True))
    return text.getvalue()


def _cell(value: Any) -> str:
    """Spell a cell. Text that a spreadsheet would run as a formula gets an apostrophe before it.

    >>> [_cell(value) for value in (-1.5, 2.0, float("nan"), "-3", "-", "=1+1", "@home")]
    ['-1.5', '2', '', '-3', '-', "'=1+1", "'@home"]
    """
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    text = "" if label(value) is None else str(value)
    runs = len(text) > 1 and text.lstrip()[:1] in "=+-@" and not is_number(text)
    return "'" + text if runs else text
