"""For an equation with lags: the function that exported Python and C have for a whole simulation.

It calls the function for one step, which has an argument for each lagged column, on one row after another.
"""

import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

from symciper.algebra.lagged_names import split_lag
from symciper.algebra.notation import Column, Notation
from symciper.export.programs import ProgramPrinter

PrinterClass = Callable[[Sequence[Column], str], ProgramPrinter]

_LINE_WIDTH = 100


class _Loop(NamedTuple):
    """The identifiers of a simulation.

    Attributes
    ----------
    function, row, rows
        The function's name, its loop variable, and the number of rows.
    series
        One array for each series, with the target first.
    arguments
        The lines with the arguments for one step.
    """

    function: str
    row: str
    rows: str
    series: list[str]
    arguments: str


def write_python_loop(notation: Notation, step_name: str, printer_class: PrinterClass) -> str:
    """Return the source of the simulation, or "" if the equation has no lags or cannot run freely."""
    if notation.lags is None or notation.classes:
        return ""
    loop = _name_loop(notation, step_name, printer_class, taken=("len", "list", "range"))
    target, *inputs = loop.series
    lines = [
        "",
        "",
        f"def {loop.function}({', '.join(loop.series)}):",
        f"    # Runs freely from the first {notation.lags.count} values of {target}. All arguments have one length.",
        f"    {target} = np.array({target}, dtype=float)",
        *(f"    {name} = list({name})" for name in inputs),
        f"    for {loop.row} in range({notation.lags.count}, len({target})):",
        f"        {target}[{loop.row}] = {step_name}(",
        loop.arguments,
        "        )",
        f"    return {target}",
    ]
    return "\n".join(lines) + "\n"


def write_c_loop(notation: Notation, step_name: str, printer_class: PrinterClass, dtype: str) -> str:
    """Do as `write_python_loop` does, in C."""
    if notation.lags is None or notation.classes:
        return ""
    loop = _name_loop(notation, step_name, printer_class)
    target, *inputs = loop.series
    parameters = [f"{dtype} *{target}", *(f"const {dtype} *{name}" for name in inputs), f"long {loop.rows}"]
    lines = [
        "",
        f"/* Runs freely from the first {notation.lags.count} values of {target}, and overwrites the others. */",
        f"void {loop.function}({', '.join(parameters)})",
        "{",
        f"    for (long {loop.row} = {notation.lags.count}; {loop.row} < {loop.rows}; {loop.row}++) {{",
        f"        {target}[{loop.row}] = {step_name}(",
        loop.arguments,
        "        );",
        "    }",
        "}",
    ]
    return "\n".join(lines) + "\n"


def _name_loop(notation: Notation, step_name: str, printer_class: PrinterClass, taken: Sequence[str] = ()) -> _Loop:
    """Choose identifiers that differ from each other, from the step's name and from those that are ``taken``."""
    lagged = [split_lag(column.name) for column in notation.columns]
    series = list(dict.fromkeys([split_lag(notation.target)[0], *(name for name, _ in lagged)]))
    wanted = [*taken, *series, "t", "rows"]
    *identifiers, row, rows = printer_class([Column(name) for name in wanted], step_name).names[len(taken) :]
    identifier_of = dict(zip(series, identifiers, strict=True))

    arguments = [
        f"{identifier_of[name]}[{row}-{lag}]" if lag else f"{identifier_of[name]}[{row}]" for name, lag in lagged
    ]
    indent = " " * 12
    wrapped = textwrap.fill(
        ", ".join(arguments), _LINE_WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
    function = "simulate" if step_name == "predict" else f"{step_name}_simulate"
    return _Loop(function, row, rows, identifiers, wrapped)
