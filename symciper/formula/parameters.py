"""Parsing a formula of the user's own, and its named parameters."""

import math
import numbers
import re
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.algebra.notation import Notation
from symciper.algebra.parser import Hole, is_real, parse
from symciper.algebra.shapes.shape import OPERANDS, PARAMETERS, Shape, build_shape
from symciper.algebra.special import convert_to_special_calls
from symciper.algebra.switches import convert_to_switches
from symciper.algebra.terms import Atom, Structure, Term, indicator, power
from symciper.arrays import Floats
from symciper.errors import InputError, format_items, suggest_name
from symciper.results.fitted_model import NamedParameter

MAX_PARAMETERS = 40
MAX_COLUMNS = 56
MAX_HOLES = 8


@dataclass(frozen=True)
class Parameter:
    """What is known of one parameter of a formula, for `fit`.

    Parameters
    ----------
    start : float, optional
        The value to start from. By default it is found from the data.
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
        _check_number("start", self.start)
        _check_number("low", self.low, open_end=-math.inf)
        _check_number("high", self.high, open_end=math.inf)
        low, high = get_bounds(self)
        if low > high:
            raise InputError(f"A parameter's low bound, {low:g}, is above its high bound, {high:g}. Swap them.")
        if self.start is not None and not low <= self.start <= high:
            raise InputError(f"A parameter's start, {self.start:g}, is outside its bounds, {low:g} to {high:g}.")
        if not isinstance(self.by, str | None):
            raise InputError(f"A parameter's by must be the name of a column, not {self.by!r}.")


class UserFormula(NamedTuple):
    """A parsed formula.

    Attributes
    ----------
    shape
        The formula in internal symbols, so that the user's names never reach ``lambdify``.
    operands
        The column or the level that each operand of the shape stands for.
    parameters
        The parameters by name, in the order of the shape's own.
    holes
        The columns that each hole may use. The holes are the shape's last operands.
    """

    shape: Shape
    operands: tuple[Term, ...]
    parameters: dict[str, Parameter]
    holes: tuple[tuple[int, ...], ...] = ()


def _check_number(field: str, value: Any, open_end: float | None = None) -> None:
    """Accept None, a finite number, or the infinity that leaves a bound open."""
    if value is None:
        return
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and (math.isfinite(value) or value == open_end)):
        raise InputError(f"A parameter's {field} must be a finite number or None, not {value!r}.")


def get_bounds(parameter: Parameter) -> tuple[float, float]:
    """Return a parameter's bounds, with an infinity for an open end."""
    low = -math.inf if parameter.low is None else float(parameter.low)
    high = math.inf if parameter.high is None else float(parameter.high)
    return low, high


def read_parameters(given: Any) -> dict[str, Parameter]:
    """Parse names, as a collection or as text with commas, or a dict from each name to None, a start or a Parameter."""
    if not isinstance(given, Collection) or not len(given):
        raise InputError(f"parameters must be a list of names, or a dict by name, not {given!r}.")
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else [str(name) for name in given]
    if len(set(names)) < len(names) or not all(names) or len(names) > MAX_PARAMETERS:
        raise InputError(
            f"parameters must have at most {MAX_PARAMETERS} different names, but has {format_items(names)}."
        )

    if not isinstance(given, Mapping):
        if isinstance(given, Set):
            names.sort()  # the order of a set changes from one run to the next
        return dict.fromkeys(names, Parameter())

    parameters = {}
    for name, value in zip(names, given.values(), strict=True):
        try:
            parameters[name] = value if isinstance(value, Parameter) else Parameter(start=value)
        except InputError as error:
            raise InputError(f"For {name!r}: {error}") from None
    return parameters


def read_formula(
    formula: Any, parameters: dict[str, Parameter], notation: Notation, allow_holes: bool = False
) -> UserFormula:
    """Parse a formula in some parameters and a table's columns, and replace their names by internal symbols."""
    atoms = _map_names_to_atoms(notation)
    for name in parameters:
        if name in atoms or name == notation.target:
            raise InputError(f"{name!r} is both a parameter and a column. Rename one of them.")

    expr = read_expression(formula, [*atoms, *parameters], "column or parameter", notation.target, allow_holes)
    holes = sorted(expr.atoms(Hole), key=lambda hole: int(hole.args[0]))
    if len(holes) > MAX_HOLES:
        raise InputError(f"A formula may have {MAX_HOLES} holes, and this has {len(holes)}. Merge some.")
    hole_symbols = {hole: sympy.Dummy() for hole in holes}
    expr = expr.xreplace(hole_symbols)
    hole_columns = tuple(_list_hole_columns(hole, notation) for hole in holes)
    symbols = {symbol.name: symbol for symbol in expr.free_symbols if not symbol.is_Dummy}
    for name in parameters:
        if name not in symbols:
            raise InputError(f"The formula does not use the parameter {name!r}. Leave it out, or put it in.")

    used = [name for name in atoms if name in symbols]
    for name in used:
        column = notation.columns[atoms[name].column]
        if column.levels and not atoms[name].shape:
            raise InputError(
                f"{name!r} is a category. Give a parameter by={name!r}, or use a level, as in {column.format_level(0)}."
            )
    if not (used or holes) or len(used) > MAX_COLUMNS:
        raise InputError(f"A formula has to read from 1 to {MAX_COLUMNS} columns, not {len(used)}.")

    if allow_holes and not (holes or parameters):
        raise InputError("The form has no hole and no parameter. Mark what is unknown, as in ?(x).")

    internal = dict(zip([*(symbols[name] for name in used), *hole_symbols.values()], OPERANDS, strict=False))
    internal |= dict(zip((symbols[name] for name in parameters), PARAMETERS, strict=False))
    shape = build_shape(expr.xreplace(internal))
    return UserFormula(shape, tuple(power(atoms[name]) for name in used), parameters, hole_columns)


def _list_hole_columns(hole: Hole, notation: Notation) -> tuple[int, ...]:
    indices = {column.name: index for index, column in enumerate(notation.columns)}
    names = [str(argument) for argument in hole.args[1:]]
    for name in names:
        if name not in indices:
            raise InputError(f"A hole lists columns, and {name!r} is none. {suggest_name(name, indices)}")
    return tuple(sorted({indices[name] for name in names}))


def _map_names_to_atoms(notation: Notation) -> dict[str, Atom]:
    """Return the atom of each name that a formula may use: first the columns, and then the levels of categories."""
    atoms = {column.name: Atom(index) for index, column in enumerate(notation.columns)}
    for index, column in enumerate(notation.columns):
        for level in range(len(column.levels or ())):
            atoms[column.format_level(level)] = indicator(index, level)
    return atoms


def read_expression(
    formula: Any, names: Collection[str], kind: str, target: str | None = None, allow_holes: bool = False
) -> sympy.Expr:
    """Parse text, a SymPy expression or a list of summands, in which only some ``names`` may appear.

    ``kind`` says what the names are, for error messages. Text may begin with ``target =``.
    """
    if isinstance(formula, list | tuple):
        return sympy.Add(*(read_expression(summand, names, kind, target) for summand in formula))
    if isinstance(formula, str):
        text = re.sub(rf"^\s*{re.escape(target)}\s*=", "", formula) if target else formula
        return sympy.Add(*parse(text, {name: sympy.Symbol(name) for name in names}, kind, allow_holes))

    if not isinstance(formula, sympy.Expr) or not is_real(formula):
        raise InputError(f"A formula is text or a real SymPy expression, not {formula!r}.")
    unknown = sorted(symbol.name for symbol in formula.free_symbols if symbol.name not in names)
    if unknown:
        raise InputError(f"There is no {kind} {unknown[0]!r}. {suggest_name(unknown[0], names)}")
    without_assumptions = {symbol: sympy.Symbol(symbol.name) for symbol in formula.free_symbols}
    return convert_to_switches(convert_to_special_calls(formula).xreplace(without_assumptions))


def build_formula_equation(notation: Notation, atom: Atom) -> Equation:
    """Return the equation of a formula, which is its atom with the coefficient 1."""
    return Equation(notation, (power(atom),), (Exact(Fraction(1)),), intercept=None)


def name_parameters(parameters: dict[str, Parameter]) -> tuple[NamedParameter, ...]:
    """Return what a model keeps of some parameters: their names and bounds."""
    return tuple(NamedParameter(name, *get_bounds(parameter)) for name, parameter in parameters.items())


def list_starts(parameters: dict[str, Parameter]) -> Floats:
    """Return the user's start for each parameter, or NaN where there is none."""
    return np.array([math.nan if parameter.start is None else parameter.start for parameter in parameters.values()])


def get_formula_atom(terms: Structure) -> Atom:
    """Return the atom of a fitted formula. Its equation has one term, which is that atom to the first power."""
    (term,) = terms
    (factor,) = term
    atom, _ = factor
    return atom
