"""What the printers for programming languages share: valid identifiers for any column names, and line breaks."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from symciper.algebra.groups import PerGroup
from symciper.algebra.notation import Column
from symciper.algebra.pieces import is_fixed_break
from symciper.algebra.switches import OnDay, Step
from symciper.algebra.terms import Term, list_atoms, list_columns
from symciper.errors import InputError
from symciper.export.latex_names import GREEK_NAMES
from symciper.export.printer import CONTINUATION, Piece, Printer

MAX_IDENTIFIER_LENGTH = 40
MAX_LINE_LENGTH = 80  # a longer sum is written with one summand to a line


class ProgramPrinter(Printer):
    """Writes the parts of a function that has one argument for each column.

    Parameters
    ----------
    columns
        The input columns.
    function_name
        The name of the function, which no argument may share.

    Attributes
    ----------
    language
        The language's name, for messages.
    reserved
        The words that cannot be identifiers.
    """

    language: str
    reserved: Collection[str]

    def __init__(self, columns: Sequence[Column], function_name: str) -> None:
        if not (isinstance(function_name, str) and re.fullmatch(r"[A-Za-z]\w*", function_name, re.ASCII)):
            raise InputError(f"{function_name!r} cannot name a function. Use a letter, then letters, digits and _.")
        if self.is_reserved(function_name):
            raise InputError(f"{function_name!r} has a meaning of its own in {self.language}. Choose another name.")
        super().__init__(columns, self._choose_identifiers(columns, function_name))
        self._taken = {function_name, *self.names}
        self._local_names: dict[str, str] = {}

    def is_reserved(self, name: str) -> bool:
        return name in self.reserved

    def format_per_group(self, parameter: PerGroup) -> Piece:
        """Write the local variable in which the function's preamble looks the value up."""
        if parameter.name not in self._local_names:
            name = _make_identifier(parameter.name) or "parameter"
            name = _make_unique(f"{name}_of_group", self._taken)
            self._taken.add(name)
            self._local_names[parameter.name] = name
        return Piece(self._local_names[parameter.name])

    def find_nan_checks(self, terms: Sequence[Term]) -> list[str]:
        """Return the arguments that have to be tested for NaN, because the formula would not pass it on."""
        names = []
        for index in find_compared_columns(terms):
            column = self.columns[index]
            if not column.levels and column.fill is None:
                names.append(self.names[index])
        return names

    def join_summands(self, summands: list[str]) -> str:
        single_line = " ".join(summands)
        if len(single_line) > MAX_LINE_LENGTH:
            return CONTINUATION.join(summands)
        return single_line

    def _choose_identifiers(self, columns: Sequence[Column], function_name: str) -> list[str]:
        """Give each column a distinct identifier. Names that are identifiers already get the first pick."""
        preferred = [_make_identifier(column.name) or f"x{index}" for index, column in enumerate(columns)]
        order = sorted(range(len(columns)), key=lambda index: preferred[index] != columns[index].name)
        identifiers = [""] * len(columns)
        taken = {function_name}
        for index in order:
            name = preferred[index]
            if self.is_reserved(name):
                name += "_"
            identifiers[index] = _make_unique(name, taken)
            taken.add(identifiers[index])
        return identifiers


def find_compared_columns(terms: Sequence[Term]) -> list[int]:
    """Return the columns that the terms read inside a comparison, where NaN would simply count as false."""
    compared: set[int] = set()
    for atom in list_atoms(terms):
        if (atom.operands or is_fixed_break(atom)) and atom.shape.template.has(Step, OnDay):
            term = ((atom, 1),)
            compared.update(list_columns([term]))
        compared.update(find_compared_columns(atom.operands))
    return sorted(compared)


def _make_identifier(name: str) -> str:
    """Return the nearest identifier to a name that every compiler accepts, or "" if there is none.

    >>> _make_identifier("Débit (m³/s)"), _make_identifier("2θ")
    ('Debit_m3_s', 'x2theta')
    """
    decomposed = unicodedata.normalize("NFKD", name)
    unaccented = [character for character in decomposed if not unicodedata.combining(character)]
    latin = "".join(GREEK_NAMES.get(character, character) for character in unaccented)
    identifier = "_".join(re.findall("[A-Za-z0-9]+", latin))[:MAX_IDENTIFIER_LENGTH]
    if identifier[:1].isdigit():
        return f"x{identifier}"
    return identifier


def _make_unique(name: str, taken: Collection[str]) -> str:
    """Return the first of name, name_2, name_3, ... that is not taken."""
    candidate = name
    count = 2
    while candidate in taken:
        candidate = f"{name.rstrip('_')}_{count}"
        count += 1
    return candidate
