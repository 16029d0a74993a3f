"""Equations as spreadsheet formulas."""

import datetime
import re
from collections.abc import Iterable, Mapping, Sequence

import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.labels import Level
from symciper.algebra.notation import Column, NumberFormat
from symciper.algebra.terms import columns_in
from symciper.algebra.times import UNITS, Epoch
from symciper.data.dates import EIGHT_DIGITS
from symciper.errors import InputError, listing, suggestion
from symciper.export.printer import FORMATS, POWER, PRODUCT, WHOLE, Piece, Printer
from symciper.results.fitted_model import FittedModel

MAX_CHARACTERS = 8192
LAST_COLUMN, LAST_ROW = "XFD", 1_048_576

_CELL = re.compile(
    r"(?:(?:[^\W\d][\w.]*|'(?:[^'\[\]:*?/\\\x00-\x1f]|'')+')!)?"  # a sheet
    r"\$?(?P<column>[A-Za-z]{1,3})\$?(?P<row>[1-9][0-9]{0,6})"
)


def formula(model: FittedModel, cells: Sequence[str] | Mapping[str, str] | None = None) -> str:
    model.check_exportable()
    equation = model.equation
    sheet = Excel(equation.notation.columns, _cells(equation, cells))
    value = sheet.formula(equation)
    checks = list(filter(None, map(sheet.is_readable, columns_in(equation.terms))))
    readable = f"AND({','.join(checks)})" if len(checks) > 1 else "".join(checks)
    text = f"=IF({readable},{value},NA())" if checks else f"={value}"
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"The formula has {len(text):,} characters, and a spreadsheet's cell takes {MAX_CHARACTERS:,}. "
            "Choose a shorter model, or export this one as C or Python."
        )
    return text


class Excel(Printer):
    """Writes a formula in which each column's name is a cell."""

    def __init__(self, columns: Sequence[Column], names: Sequence[str]) -> None:
        super().__init__(columns, names)
        self._cells = names
        self.names = list(map(self._read, columns, names))
        self._capped: dict[str, str] = {}  # for each call that can overflow, one that cannot

    def _read(self, column: Column, cell: str) -> str:
        """Write a cell's value as the equation takes it: a date as the time since its origin, and a gap filled."""
        value = cell
        if column.epoch:
            value = self._elapsed(cell, column.epoch)
        elif column.number_format:
            value = _amount(cell, column.number_format)
        if (fill := column.fill) is None:
            return value
        spelt = _quoted(fill) if isinstance(fill, str) else str(fill).upper()
        return f'IF(TRIM({cell})="",{spelt},{value})'

    def _elapsed(self, cell: str, epoch: Epoch) -> str:
        date = cell
        if epoch.eight_digits:
            spelt_out = f"DATE(INT({cell}/10000),MOD(INT({cell}/100),100),MOD({cell},100))"
            date = f"IF({cell}+0<{EIGHT_DIGITS[0]},{cell},{spelt_out})"
        # Spreadsheets have no dates before 1900, so the origin is given by its distance from a later one.
        days = self.number(-(epoch.origin - datetime.datetime(2000, 1, 1)).total_seconds() / UNITS["days"])
        value = f"({date}-DATE(2000,1,1){'' if days.negative else '+'}{self.text(days)})"
        return value if epoch.unit == "days" else f"({value}*{UNITS['days'] // UNITS[epoch.unit]})"

    def is_readable(self, index: int) -> str | None:
        """Test a column's cell, if need be. Sums take an empty cell for 0, and MIN and MAX skip it, and text too."""
        column = self.columns[index]
        if column.levels:
            return f"OR({','.join(self.matches(index, level) for level in column.levels)})"
        if column.epoch or column.number_format:  # these convert text, or fail on it
            return f'TRIM({self._cells[index]})<>""' if column.fill is None else None
        return f"ISNUMBER({self.names[index]})"

    def comparison(self, left: Piece, sign: str, right: Piece) -> str:
        return super().comparison(left, sign.replace("==", "="), right)

    def matches(self, column: int, level: Level) -> str:
        """Test a cell for a level. ``=`` would always ignore case, and take an empty cell for 0 or FALSE."""
        cell, truth = self.names[column], _truth(level)
        if truth and list(map(_truth, self.columns[column].levels or ())).count(truth) == 1:
            digit = "" if isinstance(level, str) else f',TRIM({cell})="{int(level)}"'
            return f'OR(EXACT({cell},{truth}),TRIM({cell})="{truth}"{digit})'
        if not isinstance(level, str):
            return f"EXACT(TRIM({cell}),{truth if isinstance(level, bool) else self.text(self.number(level))})"
        text = _quoted(level)
        folded = [other.casefold() for other in self.columns[column].levels or () if isinstance(other, str)]
        if folded.count(level.casefold()) == 1:  # or else letter case tells two levels apart
            cell, text = f"LOWER({cell})", _quoted(level.lower()) if level.isascii() else f"LOWER({text})"
        if " " in level:  # TRIM also collapses the spaces inside
            return f"AND(EXACT(TRIM({cell}),TRIM({text})),ISNUMBER(FIND({text},{cell})))"
        return f"EXACT(TRIM({cell}),{text})"

    def indicator(self, column: int, level: Level) -> Piece:
        return self.truth(self.matches(column, level))

    def is_level(self, column: int, level: Level, wanted: bool) -> str:
        return self.matches(column, level) if wanted else f"NOT({self.matches(column, level)})"

    def truth(self, condition: str) -> Piece:
        return Piece(f"IF({condition},1,0)")

    def tree(self, equation: Equation) -> str:
        return self.nested(equation, "IF({test},{yes},{no})")

    def call(self, function: str, argument: Piece) -> Piece:
        name, inner = {"log": "LN", "floor": "INT"}.get(function, function.upper()), self.text(argument)
        if name in ("EXP", "SINH", "COSH"):
            self._capped[f"{name}({inner})"] = f"{name}(MEDIAN(-100,{inner},100))"
        return Piece(f"{name}({inner})")

    def over(self, above: Piece, below: Piece) -> Piece:
        """Divide. A spreadsheet has no infinity, so a divisor that fails only by being huge is made to give 0."""
        capped = divisor = self.text(below, POWER)
        for call, safe in reversed(self._capped.items()):  # outer calls first
            capped = capped.replace(call, safe)
        if capped == divisor:
            return super().over(above, below)
        return Piece(f"{self.text(above, PRODUCT)}*IFERROR(1/{divisor},IF(ABS({capped})>1E+20,0,NA()))", PRODUCT)

    def power(self, base: Piece, exponent: Piece) -> Piece:
        return Piece(f"{self.text(base, WHOLE)}^{self.text(exponent, WHOLE)}", POWER)

    def digits(self, size: float) -> Piece:
        return Piece(repr(size).upper().removesuffix(".0"))

    def constant(self, constant: sympy.NumberSymbol) -> Piece:
        return Piece("PI()" if constant == sympy.pi else "EXP(1)")

    def minus(self, text: str) -> str:
        return f"-({text})" if "^" in text else f"-{text}"  # a spreadsheet reads -A2^2 as (-A2)^2


def _amount(cell: str, number_format: NumberFormat) -> str:
    """Write the number that a cell shows, with its unit or without. A spreadsheet stores 12% as 0.12."""
    text = cell
    for unit in filter(None, number_format.spellings):
        text = f'SUBSTITUTE({text},{_quoted(unit)},"")'
    marks = '".",","' if number_format.decimal == "." else '",","."'
    number = f"100*{cell}" if number_format.unit == "%" else cell
    return f"IF(ISNUMBER({cell}),{number},NUMBERVALUE({text},{marks}))"


def _cells(equation: Equation, cells: Sequence[str] | Mapping[str, str] | None) -> list[str]:
    names = [column.name for column in equation.notation.columns]
    if cells is None:
        return [f"{_letters(index)}2" for index in range(len(names))]
    if isinstance(cells, Mapping):
        if unknown := [name for name in cells if name not in names]:
            raise InputError(f"cells names {unknown[0]!r}, which is not an input. {suggestion(unknown[0], names)}")
        if absent := [names[index] for index in columns_in(equation.terms) if names[index] not in cells]:
            raise InputError(f"The equation uses {listing(absent)}. Add a cell for each to cells.")
        return [_checked(cells[name]) if name in cells else "" for name in names]
    if isinstance(cells, str | set) or not isinstance(cells, Iterable) or len(listed := list(cells)) != len(names):
        raise InputError(f"cells must list a cell for each of {listing(names)}, or map names to cells, not {cells!r}.")
    return list(map(_checked, listed))


def _checked(cell: object) -> str:
    match = _CELL.fullmatch(cell) if isinstance(cell, str) else None
    if not match or match["column"].upper().rjust(3) > LAST_COLUMN or int(match["row"]) > LAST_ROW:
        raise InputError(f"{cell!r} is not a cell of a spreadsheet. Write one like 'B2', '$B$2' or 'Data!B2'.")
    return match[0]


def _truth(level: Level) -> str | None:
    """Return the truth value that a level stands for: a spreadsheet turns a typed ``true`` into one."""
    text = level.upper() if isinstance(level, str) else {0.0: "FALSE", 1.0: "TRUE"}.get(level)
    return text if text in ("FALSE", "TRUE") else None


def _letters(index: int) -> str:
    """Name a spreadsheet's column.

    >>> [_letters(index) for index in (0, 25, 26, 702)]
    ['A', 'Z', 'AA', 'AAA']
    """
    return (_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _quoted(text: str) -> str:
    """Write text, in parts: a literal takes 255 characters of UTF-16 at most, and no control character."""
    parts = re.findall(r"[\x00-\x1f]|[^\x00-\x1f]{1,120}", text) or [""]
    return "&".join(f"CHAR({ord(part)})" if "" < part < " " else '"' + part.replace('"', '""') + '"' for part in parts)


FORMATS["excel"] = formula, ("cells",)
