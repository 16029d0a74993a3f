"""A formula of the user's own, and its named parameters."""

import math
import numbers
import re
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy

from symciper.algebra.formula import is_real, parse
from symciper.algebra.notation import Notation
from symciper.algebra.shapes.shape import NUMBERS, OPERANDS, Shape, shape_from
from symciper.algebra.switches import with_switches
from symciper.algebra.terms import Atom, Term, indicator, power
from symciper.errors import InputError, listing, suggestion

MAX_PARAMETERS = 40


@dataclass(frozen=True)
class Parameter:
    """What is known of one parameter of a formula, for `fit`.

    Parameters
    ----------
    start : float, optional
        The value to set out from. By default it is found from the data.
    low, high : float, optional
        Bounds on its value. If they are equal, it is fixed there.
    by : str, optional
        A column whose levels each get a value of their own.

    Examples
    --------
    >>> Parameter(low=0, by="strain")
    Parameter(start=None, low=0, high=None, by='strain')
    """

    start: float | None = None
    low: float | None = None
    high: float | None = None
    by: str | None = None

    def __post_init__(self) -> None:
        for field in ("start", "low", "high"):
            value = getattr(self, field)
            is_number = isinstance(value, numbers.Real) and not isinstance(value, bool) and not math.isnan(value)
            if value is not None and not (is_number and (math.isfinite(value) or field == ("low", "high")[value > 0])):
                raise InputError(f"A parameter's {field} must be a finite number or None, not {value!r}.")
        low, high = bounds_of(self)
        if low > high:
            raise InputError(f"A parameter's low bound, {low:g}, is above its high bound, {high:g}. Swap them.")
        if self.start is not None and not low <= self.start <= high:
            raise InputError(f"A parameter's start, {self.start:g}, is outside its bounds, {low:g} to {high:g}.")
        if not isinstance(self.by, str | None):
            raise InputError(f"A parameter's by must be the name of a column, not {self.by!r}.")


class OwnFormula(NamedTuple):
    """A formula as a shape, with the term behind each operand and the parameter behind each number."""

    shape: Shape
    operands: tuple[Term, ...]
    parameters: dict[str, Parameter]


def bounds_of(parameter: Parameter) -> tuple[float, float]:
    low, high = parameter.low, parameter.high
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)


def read_parameters(given: Any) -> dict[str, Parameter]:
    """Take a list of names, or a dict from each name to None, a start or a `Parameter`."""
    if not isinstance(given, Collection) or not len(given):
        raise InputError(f"parameters must be a list of names, or a dict by name, not {given!r}.")
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else list(map(str, given))
    if len(set(names)) < len(names) or not all(names) or len(names) > MAX_PARAMETERS:
        raise InputError(f"parameters must have at most {MAX_PARAMETERS} different names, but has {listing(names)}.")
    if not isinstance(given, Mapping):
        return dict.fromkeys(sorted(names) if isinstance(given, Set) else names, Parameter())
    read = {}
    for name, value in zip(names, given.values(), strict=True):
        try:
            read[name] = value if isinstance(value, Parameter) else Parameter(value)
        except InputError as error:
            raise InputError(f"For {name!r}: {error}") from None
    return read


def read_formula(formula: Any, parameters: dict[str, Parameter], notation: Notation) -> OwnFormula:
    atoms = {column.name: Atom(index) for index, column in enumerate(notation.columns)}
    for index, column in enumerate(notation.columns):
        atoms |= {column.label(level): indicator(index, level) for level in range(len(column.levels or ()))}
    if taken := [name for name in parameters if name in atoms or name == notation.target]:
        raise InputError(f"{taken[0]!r} is both a parameter and a column. Rename one of them.")
    expr = read_expression(formula, [*atoms, *parameters], "column or parameter", notation.target)
    symbols = {symbol.name: symbol for symbol in expr.free_symbols}
    if idle := [name for name in parameters if name not in symbols]:
        raise InputError(f"The formula does not use the parameter {idle[0]!r}. Leave it out, or put it in.")
    used = [name for name in atoms if name in symbols]
    if whole := [name for name in used if not atoms[name].shape and notation.columns[atoms[name].column].levels]:
        level = notation.columns[atoms[whole[0]].column].label(0)
        raise InputError(
            f"{whole[0]!r} is a category. Give a parameter by={whole[0]!r}, or use a level, as in {level}."
        )
    if not used or len(used) > len(OPERANDS) - len(NUMBERS):
        raise InputError(f"A formula has to read from 1 to {len(OPERANDS) - len(NUMBERS)} columns, not {len(used)}.")
    places = dict(zip(used, OPERANDS, strict=False)) | dict(zip(parameters, NUMBERS, strict=False))
    shape = shape_from(expr.xreplace({symbols[name]: place for name, place in places.items()}))
    return OwnFormula(shape, tuple(power(atoms[name]) for name in used), parameters)


def read_expression(formula: Any, names: Collection[str], kind: str, target: str | None = None) -> sympy.Expr:
    """Take text, a SymPy expression or a list of summands, in some names. Text may start with ``target =``."""
    if isinstance(formula, list | tuple):
        return sympy.Add(*(read_expression(summand, names, kind, target) for summand in formula))
    if isinstance(formula, str):
        text = re.sub(rf"^\s*{re.escape(target)}\s*=", "", formula) if target else formula
        return sympy.Add(*parse(text, {name: sympy.Symbol(name) for name in names}, kind))
    if not isinstance(formula, sympy.Expr) or not is_real(formula):
        raise InputError(f"A formula is text or a real SymPy expression, not {formula!r}.")
    if unknown := sorted(symbol.name for symbol in formula.free_symbols if symbol.name not in names):
        raise InputError(f"There is no {kind} {unknown[0]!r}. {suggestion(unknown[0], names)}")
    return with_switches(formula.xreplace({symbol: sympy.Symbol(symbol.name) for symbol in formula.free_symbols}))
