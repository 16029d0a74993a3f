"""A SymPy object for the level of a category, such as "south" in ``Eq(supplier, 'south')``.

SymPy has no strings among its expressions. The methods with underscores are its hooks for comparing and printing.
"""

from typing import Any

import sympy
from sympy.printing.latex import latex_escape

Level = str | float | bool

BLANK = "(blank)"  # the level of the empty cells in a flag, which is a column whose cells are marked or empty


class Label(sympy.AtomicExpr):  # type: ignore[misc]
    """A level that is text, True or False. It equals whatever SymPy turns that value into.

    Attributes
    ----------
    level
        The value.
    levels
        All the levels of the category, in order.
    """

    __slots__ = ("level", "levels")
    level: Level
    levels: tuple[Level, ...]
    is_commutative = True

    def __new__(cls, level: Level, levels: tuple[Level, ...]) -> "Label":
        label: Label = super().__new__(cls)
        label.level = level
        label.levels = levels
        return label

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.level, self.levels

    def _hashable_content(self) -> tuple[str]:
        return (repr(self.level),)

    def _eval_Eq(self, other: sympy.Basic) -> sympy.Basic | None:
        """Decide ``Eq(self, other)``, or return None to leave it unevaluated."""
        if isinstance(other, Label):
            return sympy.S(self == other)
        if other.is_Number:
            return sympy.S(self.level in (str(other), float(other)))
        if other in (sympy.true, sympy.false):
            return sympy.S(self.level in (str(other), bool(other)))
        # `subs` turns text into a Symbol. A Symbol that names no level is a column, whose value is still unknown.
        if other.is_Atom and str(other) in self.levels:
            return sympy.S(str(other) == self.level)
        return None

    def _sympystr(self, printer: Any) -> str:
        return repr(self.level)

    def _latex(self, printer: Any) -> str:
        return rf"\text{{{latex_escape(str(self.level))}}}"

    def _ccode(self, printer: Any) -> str:
        """Print the level as the number that `Model.to_c` uses for it."""
        if isinstance(self.level, str):
            return str(self.levels.index(self.level))
        return str(int(self.level))

    _numpycode = _pythoncode = _sympystr
    _cxxcode = _fcode = _javascript = _julia = _octave = _rcode = _ccode


def make_printable(name: str) -> str:
    """Replace by a space each character that cannot be printed, and so might move a terminal's cursor."""
    return "".join(character if character.isprintable() else " " for character in name)
