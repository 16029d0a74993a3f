"""Equations as spreadsheet formulas. A formula gives #N/A for a cell that the model could not read either."""

import datetime
import re
from collections.abc import Iterable, Mapping, Sequence

import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.labels import Level
from symciper.algebra.notation import Column, NumberFormat
from symciper.algebra.special import SpecialFunction
from symciper.algebra.terms import list_columns
from symciper.algebra.times import SECONDS_PER_UNIT, Epoch
from symciper.data.dates import EIGHT_DIGIT_RANGE
from symciper.errors import InputError, format_items, suggest_name
from symciper.export.printer import FORMATS, POWER, PRIMARY, PRODUCT, Piece, Printer
from symciper.results.fitted_model import FittedModel

# Excel's limits.
MAX_CHARACTERS = 8192
LAST_COLUMN = "XFD"
LAST_ROW = 1_048_576

_EXCEL_NAMES = {"log": "LN", "floor": "INT"}
_CELL_REFERENCE = re.compile(
    r"(?:(?:[^\W\d][\w.]*|'(?:[^'\[\]:*?/\\\x00-\x1f]|'')+')!)?"  # an optional sheet
    r"\$?(?P<column>[A-Za-z]{1,3})\$?(?P<row>[1-9][0-9]{0,6})"
)


def generate_formula(model: FittedModel, cells: Sequence[str] | Mapping[str, str] | None = None) -> str:
    """Write a model as a formula that reads its inputs from ``cells``, by default A2, B2, ...."""
    model.check_exportable()
    equation = model.equation
    printer = ExcelPrinter(equation.notation.columns, _resolve_cells(equation, cells))
    value = printer.format_equation(equation)

    checks = []
    for index in list_columns(equation.terms):
        if check := printer.format_input_check(index):
            checks.append(check)
    if not checks:
        text = f"={value}"
    elif len(checks) == 1:
        text = f"=IF({checks[0]},{value},NA())"
    else:
        text = f"=IF(AND({','.join(checks)}),{value},NA())"

    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"The formula has {len(text):,} characters, and a spreadsheet's cell takes {MAX_CHARACTERS:,}. "
            "Choose a shorter model, or export this one as C or Python."
        )
    return text


class ExcelPrinter(Printer):
    """Writes a formula in which each column is a cell. The column's entry in ``names`` reads and converts that cell."""

    def __init__(self, columns: Sequence[Column], cells: Sequence[str]) -> None:
        super().__init__(columns, cells)
        self._cells = cells
        self.names = [self._format_cell_value(column, cell) for column, cell in zip(columns, cells, strict=True)]
        # For each call written so far that can overflow, the same call with its argument clamped.
        self._clamped_calls: dict[str, str] = {}

    def _format_cell_value(self, column: Column, cell: str) -> str:
        """Write a cell's value as the equation takes it: a date as the time since its origin, and a gap filled."""
        value = cell
        if column.epoch:
            value = self._format_elapsed_time(cell, column.epoch)
        elif column.number_format:
            value = _format_amount(cell, column.number_format)
        if column.fill is None:
            return value
        fill = _quote_text(column.fill) if isinstance(column.fill, str) else str(column.fill).upper()
        return f'IF(TRIM({cell})="",{fill},{value})'

    def _format_elapsed_time(self, cell: str, epoch: Epoch) -> str:
        """Write the time from an origin to the date in a cell, in the origin's unit."""
        date = cell
        if epoch.eight_digits:  # the cell may hold a number such as 20240301
            from_digits = f"DATE(INT({cell}/10000),MOD(INT({cell}/100),100),MOD({cell},100))"
            date = f"IF({cell}+0<{EIGHT_DIGIT_RANGE[0]},{cell},{from_digits})"
        # Spreadsheets have no dates before 1900, so the origin is given by its distance from a later date.
        origin_seconds = (epoch.origin - datetime.datetime(2000, 1, 1)).total_seconds()
        offset = self.format_number(-origin_seconds / SECONDS_PER_UNIT["days"])
        plus = "" if offset.negative else "+"
        days = f"({date}-DATE(2000,1,1){plus}{self.render(offset)})"
        if epoch.unit == "days":
            return days
        return f"({days}*{SECONDS_PER_UNIT['days'] // SECONDS_PER_UNIT[epoch.unit]})"

    def format_input_check(self, index: int) -> str | None:
        """Write the condition that a column's cell is valid, or return None if no check is needed.

        Without the check, a sum would take an empty cell for 0, and MIN and MAX would skip it, and text too.
        """
        column = self.columns[index]
        if column.levels:
            matches = [self._format_level_match(index, level) for level in column.levels]
            return f"OR({','.join(matches)})"
        if column.epoch or column.number_format:  # these convert text, or fail on it
            return f'TRIM({self._cells[index]})<>""' if column.fill is None else None
        return f"ISNUMBER({self.names[index]})"

    def _format_level_match(self, column: int, level: Level) -> str:
        """Test a cell for a level. A plain ``=`` would always ignore case, and take an empty cell for 0 or FALSE."""
        cell = self.names[column]
        levels = self.columns[column].levels or ()
        boolean = _find_boolean(level)
        if boolean and [_find_boolean(other) for other in levels].count(boolean) == 1:
            alternatives = [f"EXACT({cell},{boolean})", f'TRIM({cell})="{boolean}"']
            if not isinstance(level, str):
                alternatives.append(f'TRIM({cell})="{int(level)}"')
            return f"OR({','.join(alternatives)})"
        if isinstance(level, str):
            return _format_text_match(cell, level, levels)
        value = boolean if isinstance(level, bool) else self.render(self.format_number(level))
        return f"EXACT(TRIM({cell}),{value})"

    def format_indicator(self, column: int, level: Level) -> Piece:
        return self.format_truth_value(self._format_level_match(column, level))

    def format_level_condition(self, column: int, level: Level, equal: bool) -> str:
        match = self._format_level_match(column, level)
        return match if equal else f"NOT({match})"

    def format_comparison(self, left: Piece, operator: str, right: Piece) -> str:
        return super().format_comparison(left, operator.replace("==", "="), right)

    def format_truth_value(self, condition: str) -> Piece:
        return Piece(f"IF({condition},1,0)")

    def format_tree(self, equation: Equation) -> str:
        return self.format_conditionals(equation, "IF({test},{yes},{no})")

    def format_call(self, function: str, argument: Piece) -> Piece:
        name = _EXCEL_NAMES.get(function, function.upper())
        inside = self.render(argument)
        call = f"{name}({inside})"
        if name in ("EXP", "SINH", "COSH"):
            self._clamped_calls[call] = f"{name}(MEDIAN(-100,{inside},100))"
        return Piece(call)

    def format_special_call(self, function: SpecialFunction, arguments: Sequence[Piece]) -> Piece:
        if function.excel is None:
            raise InputError(
                f"The equation uses {function.name}, which spreadsheets do not have. Export it as Python instead."
            )
        texts = [self.render(argument) for argument in arguments]
        if function.has_order and not texts[0].isdigit():  # a spreadsheet would cut off the fraction in silence
            raise InputError(
                f"The equation uses {function.signature}, which spreadsheets have only where n is a whole number, "
                "0 or more. Export it as Python instead."
            )
        return Piece(function.excel.format(*texts))

    def format_division(self, numerator: Piece, denominator: Piece) -> Piece:
        """Divide. A spreadsheet has no infinity, so a divisor that fails only by overflowing is made to give 0."""
        divisor = self.render(denominator, POWER)
        clamped = divisor
        for call, clamped_call in reversed(self._clamped_calls.items()):  # outer calls first
            clamped = clamped.replace(call, clamped_call)
        if clamped == divisor:
            return super().format_division(numerator, denominator)
        reciprocal = f"IFERROR(1/{divisor},IF(ABS({clamped})>1E+20,0,NA()))"
        return Piece(f"{self.render(numerator, PRODUCT)}*{reciprocal}", PRODUCT)

    def format_power(self, base: Piece, exponent: Piece) -> Piece:
        return Piece(f"{self.render(base, PRIMARY)}^{self.render(exponent, PRIMARY)}", POWER)

    def format_magnitude(self, magnitude: float) -> Piece:
        return Piece(repr(magnitude).upper().removesuffix(".0"))

    def format_constant(self, constant: sympy.NumberSymbol) -> Piece:
        return Piece("PI()" if constant == sympy.pi else "EXP(1)")

    def negate(self, text: str) -> str:
        return f"-({text})" if "^" in text else f"-{text}"  # a spreadsheet reads -A2^2 as (-A2)^2


def _format_text_match(cell: str, level: str, levels: Sequence[Level]) -> str:
    """Test a cell for a level that is text. Letter case is ignored, unless it tells two levels apart."""
    literal = _quote_text(level)
    folded_levels = [other.casefold() for other in levels if isinstance(other, str)]
    if folded_levels.count(level.casefold()) == 1:
        cell = f"LOWER({cell})"
        literal = _quote_text(level.lower()) if level.isascii() else f"LOWER({literal})"
    if " " in level:  # TRIM also collapses the spaces inside
        return f"AND(EXACT(TRIM({cell}),TRIM({literal})),ISNUMBER(FIND({literal},{cell})))"
    return f"EXACT(TRIM({cell}),{literal})"


def _format_amount(cell: str, number_format: NumberFormat) -> str:
    """Write the number that a cell shows, with its unit or without. A spreadsheet stores 12% as 0.12."""
    without_unit = cell
    for unit in number_format.unit_forms:
        if unit:
            without_unit = f'SUBSTITUTE({without_unit},{_quote_text(unit)},"")'
    separators = '".",","' if number_format.decimal == "." else '",","."'  # decimal, then thousands
    number = f"100*{cell}" if number_format.unit == "%" else cell
    return f"IF(ISNUMBER({cell}),{number},NUMBERVALUE({without_unit},{separators}))"


def _find_boolean(level: Level) -> str | None:
    """Return "TRUE" or "FALSE" if a level can stand for one: a spreadsheet turns a typed ``true`` into a boolean."""
    if not isinstance(level, str):
        return {0.0: "FALSE", 1.0: "TRUE"}.get(level)
    if level.upper() in ("FALSE", "TRUE"):
        return level.upper()
    return None


def _quote_text(text: str) -> str:
    """Write text as joined literals, since one takes at most 255 characters of UTF-16 and no control character."""
    if not text:
        return '""'
    literals = []
    for part in re.findall(r"[\x00-\x1f]|[^\x00-\x1f]{1,120}", text):
        is_control_character = part < " "
        if is_control_character:
            literals.append(f"CHAR({ord(part)})")
        else:
            literals.append('"' + part.replace('"', '""') + '"')
    return "&".join(literals)


def _resolve_cells(equation: Equation, cells: Sequence[str] | Mapping[str, str] | None) -> list[str]:
    """Check the user's cells, and return one for each column. An unused column that has none gets ""."""
    names = [column.name for column in equation.notation.columns]
    if cells is None and equation.notation.lags:
        used = [names[index] for index in list_columns(equation.terms)]
        raise InputError(
            f"An equation with lags reads earlier rows, so it has no default cells. Pass `cells` with one for each of "
            f"{format_items(used)}."
        )
    if cells is None:
        return [f"{_name_sheet_column(index)}2" for index in range(len(names))]

    if isinstance(cells, Mapping):
        if unknown := [name for name in cells if name not in names]:
            raise InputError(f"cells names {unknown[0]!r}, which is not an input. {suggest_name(unknown[0], names)}")
        used = [names[index] for index in list_columns(equation.terms)]
        if absent := [name for name in used if name not in cells]:
            raise InputError(f"The equation uses {format_items(absent)}. Add a cell for each to cells.")
        return [_check_cell(cells[name]) if name in cells else "" for name in names]

    if isinstance(cells, Iterable) and not isinstance(cells, str | set):
        listed = list(cells)
        if len(listed) == len(names):
            return [_check_cell(cell) for cell in listed]
    raise InputError(f"cells must list a cell for each of {format_items(names)}, or map names to cells, not {cells!r}.")


def _check_cell(cell: object) -> str:
    """Return a reference to a cell unchanged, or refuse it."""
    match = _CELL_REFERENCE.fullmatch(cell) if isinstance(cell, str) else None
    if not match or match["column"].upper().rjust(3) > LAST_COLUMN or int(match["row"]) > LAST_ROW:
        raise InputError(f"{cell!r} is not a cell of a spreadsheet. Write one like 'B2', '$B$2' or 'Data!B2'.")
    return match[0]


def _name_sheet_column(index: int) -> str:
    """Return the letters of a spreadsheet's column.

    >>> [_name_sheet_column(index) for index in (0, 25, 26, 702)]
    ['A', 'Z', 'AA', 'AAA']
    """
    last_letter = chr(ord("A") + index % 26)
    if index < 26:
        return last_letter
    return _name_sheet_column(index // 26 - 1) + last_letter


FORMATS["excel"] = (generate_formula, ("cells",))
