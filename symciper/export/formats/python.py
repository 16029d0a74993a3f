"""Equations as Python that needs NumPy alone."""

import keyword
from collections.abc import Sequence

import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.labels import Level
from symciper.algebra.notation import Column
from symciper.algebra.terms import Term, columns_in
from symciper.algebra.times import UNITS, plausible_counts
from symciper.errors import InputError
from symciper.export.formats import python_readers
from symciper.export.printer import FORMATS, POWER, WHOLE, Piece
from symciper.export.programs import Program
from symciper.results.fitted_model import FitStatistics, FittedModel

_FUNCTIONS = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "Abs": "abs", "max": "maximum", "min": "minimum"}
# The readers call these. An argument may hide them, but the function cannot.
_BUILT_INS = frozenset(["enumerate", "getattr", "hasattr", "int", "isinstance", "len", "str"])


def source(model: FittedModel, name: str = "predict") -> str:
    model.check_exportable()
    equation = model.equation
    code = Python(equation.notation.columns, name)
    value = code.formula(equation)
    if not equation.terms:
        value = f"np.full(np.broadcast_shapes(*map(np.shape, [{', '.join(code.names)}])), {value})"
    checked = code.nan_checked(equation.terms)
    if checked:
        value = f"np.where({' | '.join(f'np.isnan({name})' for name in checked)}, np.nan, {value})"
    lines = [
        code.header(equation.terms),
        "",
        f"def {name}(",
        *code.parameters(),
        "):",
        f"    # Returns {equation.notation.target!r}. Written by symciper.",
        *code.preamble(equation.terms, model.statistics),
        f"    return (\n        {value}\n    )" if "\n" in value else f"    return {value}",
    ]
    return "\n".join(lines) + "\n"


class Python(Program):
    """Writes Python in which every argument is a number or an array, and a category takes its labels."""

    language = "Python"
    reserved = frozenset([*keyword.kwlist, "np", "float", "map", "object", "sum", "ValueError"])

    def __init__(self, columns: Sequence[Column], function: str) -> None:
        super().__init__(columns, function)
        if function in _BUILT_INS:
            raise InputError(f"{function!r} has a meaning of its own in Python. Choose another name.")

    def header(self, terms: Sequence[Term]) -> str:
        """Return what has to stand above a function of some terms."""
        columns = [self.columns[index] for index in columns_in(terms)]
        readers = []
        if any(column.levels for column in columns):
            readers.append(python_readers.INDICATORS)
        if any(column.epoch for column in columns):
            readers.append(python_readers.ELAPSED)
        if any(column.number_format for column in columns):
            readers.append(python_readers.AMOUNTS)
        if readers:
            readers.insert(0, python_readers.CELLS)
        return "import numpy as np\n" + "".join(readers)

    def parameters(self) -> list[str]:
        """Return a line that declares each argument, with its column's name where that differs."""
        lines = []
        for name, column in zip(self.names, self.columns, strict=True):
            notes = [repr(column.name)] * (name != column.name) + ["dates, or text in ISO 8601"] * bool(column.epoch)
            lines.append(f"    {name}," + f"  # {': '.join(notes)}" * bool(notes))
        return lines

    def preamble(self, terms: Sequence[Term], statistics: FitStatistics) -> list[str]:
        """Return lines that convert the arguments which some terms use. Integers would overflow in silence."""
        lines = []
        for index in columns_in(terms):
            name, column = self.names[index], self.columns[index]
            if column.levels:
                fill = "" if column.fill is None else f", {column.fill!r}"
                lines.append(f"    {name} = _indicators({column.name!r}, {name}, {list(column.levels)!r}{fill})")
                continue
            if column.epoch:
                least, most = plausible_counts(statistics.low[index], statistics.high[index])
                count = f"'{column.epoch.origin.isoformat()}', {UNITS[column.epoch.unit]}, {least!r}, {most!r}"
                lines.append(f"    {name} = _elapsed({column.name!r}, {name}, {count})")
            elif column.number_format:
                spelling = f"{column.number_format.spellings!r}, {column.number_format.decimal!r}"
                lines.append(f"    {name} = _amounts({column.name!r}, {name}, {spelling})")
            else:
                lines.append(f"    {name} = np.asarray({name}, dtype=float)")
            if column.fill is not None:
                lines.append(f"    {name} = np.where(np.isnan({name}), {column.fill!r}, {name})")
        return lines

    def indicator(self, column: int, level: Level) -> Piece:
        return Piece(f"{self.names[column]}[{level!r}]")

    def truth(self, condition: str) -> Piece:
        return Piece(f"np.where({condition}, 1.0, 0.0)")

    def tree(self, equation: Equation) -> str:
        return self.nested(equation, "np.where({test},{line}{yes},{line}{no})", "    ")

    def call(self, function: str, argument: Piece) -> Piece:
        return Piece(f"np.{_FUNCTIONS.get(function, function)}({self.text(argument)})")

    def power(self, base: Piece, exponent: Piece) -> Piece:
        return Piece(f"{self.text(base, WHOLE)}**{self.text(exponent, WHOLE)}", POWER)

    def constant(self, constant: sympy.NumberSymbol) -> Piece:
        return Piece("np.pi" if constant == sympy.pi else "np.e")

    def raised(self, base: Piece, exponent: float) -> Piece:
        return self.power(base, Piece(f"{exponent:g}"))


FORMATS["python"] = source, ("name",)
