"""Equations as the source of a Python function that needs only NumPy, and SciPy for a special function."""

import keyword
from collections.abc import Sequence

import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.groups import PerGroup
from symciper.algebra.labels import Level
from symciper.algebra.notation import Column
from symciper.algebra.special import SpecialFunction
from symciper.algebra.terms import Term, has_special_functions, list_columns, list_per_group
from symciper.algebra.times import SECONDS_PER_UNIT, compute_plausible_range
from symciper.errors import InputError
from symciper.export.formats import python_readers, recursion
from symciper.export.printer import FORMATS, POWER, PRIMARY, Piece
from symciper.export.programs import ProgramPrinter
from symciper.results.fitted_model import FitStatistics, FittedModel

_NUMPY_NAMES = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "Abs": "abs", "max": "maximum", "min": "minimum"}
# The helpers in python_readers call these. An argument may shadow them, but the function's name must not.
_BUILT_INS = frozenset(["enumerate", "getattr", "hasattr", "int", "isinstance", "len", "str"])


def generate_source(model: FittedModel, name: str = "predict") -> str:
    """Write a module that defines the model as one function."""
    model.check_exportable()
    equation = model.equation
    printer = PythonPrinter(equation.notation.columns, name)

    value = printer.format_equation(equation)
    if not equation.terms:  # a constant still gives one value for each row
        arguments = ", ".join(printer.names)
        value = f"np.full(np.broadcast_shapes(*map(np.shape, [{arguments}])), {value})"
    if checked := printer.find_nan_checks(equation.terms):
        any_missing = " | ".join(f"np.isnan({argument})" for argument in checked)
        value = f"np.where({any_missing}, np.nan, {value})"
    if "\n" in value:
        value = f"(\n        {value}\n    )"

    lines = [
        printer.build_header(equation.terms),
        "",
        f"def {name}(",
        *printer.declare_arguments(),
        "):",
        f"    # Returns {equation.notation.target!r}. Written by symciper.",
        *printer.build_preamble(equation.terms, model.statistics),
        f"    return {value}",
    ]
    return "\n".join(lines) + "\n" + recursion.write_python_loop(equation.notation, name, PythonPrinter)


def format_imports(terms: Sequence[Term]) -> str:
    """Write the imports that the code of some terms needs."""
    if has_special_functions(terms):
        return "import numpy as np\nimport scipy.special"
    return "import numpy as np"


class PythonPrinter(ProgramPrinter):
    """Writes Python in which every argument is a number or an array, and a category takes its labels."""

    language = "Python"
    reserved = frozenset([*keyword.kwlist, "np", "scipy", "float", "map", "object", "sum", "ValueError"])

    def __init__(self, columns: Sequence[Column], function_name: str) -> None:
        super().__init__(columns, function_name)
        if function_name in _BUILT_INS:
            raise InputError(f"{function_name!r} has a meaning of its own in Python. Choose another name.")

    def build_header(self, terms: Sequence[Term]) -> str:
        """Return the imports, and the helper functions that the columns of the terms need."""
        columns = [self.columns[index] for index in list_columns(terms)]
        readers = []
        if any(column.levels for column in columns):
            readers.append(python_readers.INDICATORS)
        if any(column.epoch for column in columns):
            readers.append(python_readers.ELAPSED)
        if any(column.number_format for column in columns):
            readers.append(python_readers.AMOUNTS)
        if readers:
            readers.insert(0, python_readers.CELLS)
        return format_imports(terms) + "\n" + "".join(readers)

    def declare_arguments(self) -> list[str]:
        """Return a line for each argument, with its column's name in a comment where that differs."""
        lines = []
        for name, column in zip(self.names, self.columns, strict=True):
            remarks = []
            if name != column.name:
                remarks.append(repr(column.name))
            if column.epoch:
                remarks.append("dates, or text in ISO 8601")
            line = f"    {name},"
            if remarks:
                line += f"  # {': '.join(remarks)}"
            lines.append(line)
        return lines

    def build_preamble(self, terms: Sequence[Term], statistics: FitStatistics) -> list[str]:
        """Return the lines that convert the arguments which the terms use, and that fill their missing values."""
        lines = []
        for index in list_columns(terms):
            name = self.names[index]
            column = self.columns[index]
            lines.append(f"    {name} = {self._format_conversion(index, statistics)}")
            if column.fill is not None and not column.levels:
                lines.append(f"    {name} = np.where(np.isnan({name}), {column.fill!r}, {name})")
        for parameter in list_per_group(terms):
            lines += self._build_lookup(parameter)
        return lines

    def _build_lookup(self, parameter: PerGroup) -> list[str]:
        """Return the lines that give a variable the value of each row's group."""
        index, keys = parameter.groups
        levels = self.columns[index].levels
        name = self.format_per_group(parameter).text
        labels = [levels[int(key)] for key in keys] if levels else keys
        is_member = f"{self.names[index]}[_label] > 0" if levels else f"{self.names[index]} == _label"
        return [
            f"    {name} = {{",
            *(f"        {label!r}: {value!r}," for label, value in zip(labels, parameter.values.tolist(), strict=True)),
            "    }",
            f"    {name} = np.select([{is_member} for _label in {name}], [*{name}.values()], {float(parameter)!r})",
        ]

    def _format_conversion(self, index: int, statistics: FitStatistics) -> str:
        """Write the call that turns one argument into floats, or into indicators if it is a category."""
        name = self.names[index]
        column = self.columns[index]
        if column.levels:
            fill = "" if column.fill is None else f", {column.fill!r}"
            return f"_indicators({column.name!r}, {name}, {list(column.levels)!r}{fill})"
        if column.epoch:
            origin = column.epoch.origin.isoformat()
            seconds = SECONDS_PER_UNIT[column.epoch.unit]
            low, high = compute_plausible_range(statistics.low[index], statistics.high[index])
            return f"_elapsed({column.name!r}, {name}, '{origin}', {seconds}, {low!r}, {high!r})"
        if column.number_format:
            units = column.number_format.unit_forms
            return f"_amounts({column.name!r}, {name}, {units!r}, {column.number_format.decimal!r})"
        return f"np.asarray({name}, dtype=float)"  # integers would overflow in silence

    def format_indicator(self, column: int, level: Level) -> Piece:
        return Piece(f"{self.names[column]}[{level!r}]")

    def format_truth_value(self, condition: str) -> Piece:
        return Piece(f"np.where({condition}, 1.0, 0.0)")

    def format_tree(self, equation: Equation) -> str:
        return self.format_conditionals(equation, "np.where({test},{line}{yes},{line}{no})", indent="    ")

    def format_call(self, function: str, argument: Piece) -> Piece:
        return Piece(f"np.{_NUMPY_NAMES.get(function, function)}({self.render(argument)})")

    def format_special_call(self, function: SpecialFunction, arguments: Sequence[Piece]) -> Piece:
        return Piece(function.python.format(*map(self.render, arguments)))

    def format_power(self, base: Piece, exponent: Piece) -> Piece:
        return Piece(f"{self.render(base, PRIMARY)}**{self.render(exponent, PRIMARY)}", POWER)

    def format_simple_power(self, base: Piece, exponent: float) -> Piece:
        return self.format_power(base, Piece(f"{exponent:g}"))

    def format_constant(self, constant: sympy.NumberSymbol) -> Piece:
        return Piece("np.pi" if constant == sympy.pi else "np.e")


FORMATS["python"] = (generate_source, ("name",))
