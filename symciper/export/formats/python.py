"""Equations as Python that needs NumPy alone."""

import keyword
from collections.abc import Sequence

import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.labels import Level
from symciper.algebra.terms import Term, columns_in
from symciper.algebra.times import UNITS
from symciper.export.printer import FORMATS, POWER, WHOLE, Piece
from symciper.export.programs import Program
from symciper.findings.evidence import Finding

_FUNCTIONS = {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "Abs": "abs", "max": "maximum", "min": "minimum"}
_INDICATORS = '''

def _indicators(name, labels, levels):
    """For each level of a category, return 1 where it is the label and 0 elsewhere."""
    labels = np.asarray(labels, dtype=object)
    found = {level: np.asarray(labels == level, dtype=float) for level in levels}
    for label in labels[sum(found.values()) == 0]:
        raise ValueError(f"{name!r} has the category {label!r}, which is not one of {levels}.")
    return found
'''
_FILLED = '''

def _filled(labels, level):
    """Put a level where a label is missing."""
    labels = np.array(labels, dtype=object)
    labels[np.isin(labels.astype(str), ['', 'None', 'nan', '<NA>'])] = level
    return labels
'''


def source(finding: Finding, name: str = "predict") -> str:
    equation = finding.equation
    code = Python(equation.notation.columns, name)
    value = code.formula(equation)
    if not equation.terms:
        value = f"np.full(np.broadcast_shapes(*map(np.shape, [{', '.join(code.names)}])), {value})"
    lines = [
        code.header(equation.terms),
        "",
        f"def {name}(",
        *code.parameters(),
        "):",
        f"    # Returns {equation.notation.target!r}. Written by symciper.",
        *code.preamble(equation.terms),
        f"    return (\n        {value}\n    )" if "\n" in value else f"    return {value}",
    ]
    return "\n".join(lines) + "\n"


class Python(Program):
    """Writes Python in which every argument is a number or an array, and a category takes its labels."""

    language = "Python"
    reserved = frozenset([*keyword.kwlist, "np", "float", "map", "object", "sum", "ValueError"])

    def header(self, terms: Sequence[Term]) -> str:
        """Return what has to stand above a function of some terms."""
        fills = any(self.columns[index].fill is not None for index in self.categories(terms))
        return "import numpy as np\n" + _INDICATORS * bool(self.categories(terms)) + _FILLED * fills

    def parameters(self) -> list[str]:
        """Return a line that declares each argument, with its column's name where that differs."""
        lines = []
        for name, column in zip(self.names, self.columns, strict=True):
            notes = [repr(column.name)] * (name != column.name) + ["dates, or text in ISO 8601"] * bool(column.epoch)
            lines.append(f"    {name}," + f"  # {': '.join(notes)}" * bool(notes))
        return lines

    def preamble(self, terms: Sequence[Term]) -> list[str]:
        """Return lines that convert the arguments which some terms use. Integers would overflow in silence."""
        lines = []
        for index in columns_in(terms):
            name, column = self.names[index], self.columns[index]
            if column.levels:
                if column.fill is not None:
                    lines.append(f"    {name} = _filled({name}, {column.fill!r})")
                lines.append(f"    {name} = _indicators({column.name!r}, {name}, {list(column.levels)!r})")
                continue
            if epoch := column.epoch:
                since = f"np.asarray({name}, dtype='datetime64[us]') - np.datetime64('{epoch.origin.isoformat()}')"
                lines.append(f"    {name} = ({since}) / np.timedelta64({UNITS[epoch.unit]}, 's')")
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
