"""From a user's formula, as text or SymPy, to terms."""

import itertools
import numbers
from collections.abc import Collection, Iterable, Set
from typing import Any

import sympy

from symciper.algebra.formula import MAX_EXPONENT, is_real, parse
from symciper.algebra.notation import Notation
from symciper.algebra.shapes.fixed import DIFFERENCE, SUM
from symciper.algebra.shapes.shape import OPERANDS, shape_from
from symciper.algebra.switches import with_switches
from symciper.algebra.terms import (
    ONE,
    Atom,
    Term,
    centred,
    compound,
    indicator,
    multiply,
    power,
)
from symciper.algebra.times import weekdays
from symciper.errors import InputError, suggestion

MAX_TERMS = 2_000
MAX_READ = 16  # columns, by one factor


def read_terms(formula: Any, notation: Notation, *, pairs: bool = False, all_levels: bool = False) -> tuple[Term, ...]:
    """Return the terms of a formula in the order written, without coefficients or the constant.

    Products of sums are multiplied out, except that ``(x - 2010)`` is a centred variable and, with
    ``pairs``, ``(a - b)`` and ``(a + b)`` are factors. A category stands for its levels: with
    ``all_levels`` each of them, and otherwise all but the first, which the constant stands for.

    Parameters
    ----------
    formula
        Text, a SymPy expression, or a list of either. A lone SymPy sum is a sum of terms, so a centred
        variable has to stand in a list, as it does in a model's ``terms``.
    """
    reader, found = _Reader(notation, pairs, all_levels), {ONE: None}
    if isinstance(formula, sympy.Poly | sympy.Add):
        formula = formula.as_expr().as_ordered_terms()
    for summand in reader.summands(formula):
        found.update(dict.fromkeys(reader.terms(summand)))
        _check_count(len(found) - 1)
    if high := [term for term in found if any(abs(exponent) > MAX_EXPONENT for _, exponent in term)]:
        raise InputError(f"The formula has the term {notation.name(high[0])}. Exponents may be at most {MAX_EXPONENT}.")
    return tuple(found)[1:]


class _Reader:
    def __init__(self, notation: Notation, pairs: bool, all_levels: bool) -> None:
        self.notation, self.pairs = notation, pairs
        self.meanings: dict[str, list[Atom]] = {}
        self.indicators: dict[sympy.Expr, sympy.Expr] = {}
        for index, column in enumerate(notation.columns):
            levels = [indicator(index, level) for level in range(len(column.levels or ()))]
            for atom in weekdays(index) if column.epoch else levels:
                self.indicators[notation.atom(atom)] = notation.symbol(atom)
                self.meanings.setdefault(notation.symbol(atom).name, [atom])
            named = levels if all_levels or len(levels) == 1 else levels[1:]
            self.meanings[column.name] = [Atom(index)] if column.levels is None else named

    def summands(self, formula: Any) -> list[sympy.Expr]:
        if isinstance(formula, str):
            return parse(formula, {name: sympy.Symbol(name) for name in self.meanings})
        if isinstance(formula, sympy.Poly):
            formula = formula.as_expr()
        if isinstance(formula, sympy.Expr):
            if not is_real(formula):
                raise InputError(f"{formula} holds a number that is not real, or too large or small for a float.")
            return [with_switches(formula.xreplace(self.indicators))]
        if isinstance(formula, numbers.Real):
            return []
        if isinstance(formula, Collection) and not isinstance(formula, bytes):
            items = sorted(formula, key=str) if isinstance(formula, Set) else formula
            return [summand for item in items for summand in self.summands(item)]
        raise InputError(f"A formula is text, a SymPy expression or a list of them, not {formula!r}.")

    def atoms(self, symbol: sympy.Symbol) -> list[Atom]:
        if symbol.name not in self.meanings:
            raise InputError(f"There is no input column {symbol.name!r}. {suggestion(symbol.name, self.meanings)}")
        return self.meanings[symbol.name]

    def terms(self, expr: sympy.Expr) -> list[Term]:
        if expr.is_number:
            return [ONE]
        if expr.is_Symbol:
            return [power(atom) for atom in self.atoms(expr)]
        if expr.is_Mul:
            return _products(map(self.terms, expr.args))
        if expr.is_Add:
            whole = self.whole_sum(expr)
            return [power(whole)] if whole else [term for part in expr.args for term in self.terms(part)]
        if expr.is_Pow and expr.exp.is_Number:
            return self.powers(expr.base, expr.exp)
        return [power(self.function(expr))]

    def whole_sum(self, expr: sympy.Expr) -> Atom | None:
        """Return the atom for a sum that is not to be multiplied out, if this is one."""
        offset, rest = expr.as_coeff_Add()
        scale, variable = rest.as_coeff_Mul()
        if variable.is_Symbol and not any(atom.shape for atom in self.atoms(variable)):
            return centred(self.atoms(variable)[0].column, -float(offset / scale))
        signs, symbols = zip(*(part.as_coeff_Mul() for part in expr.args), strict=True)
        if self.pairs and len(signs) == 2 and abs(signs[0]) == abs(signs[1]) and all(s.is_Symbol for s in symbols):
            operands = sorted(map(self.operand, symbols))
            return compound(SUM if signs[0] == signs[1] else DIFFERENCE, *operands)
        return None

    def powers(self, base: sympy.Expr, given: sympy.Number) -> list[Term]:
        if not abs(exponent := float(given)) <= MAX_EXPONENT:
            raise InputError(f"The exponent of {base} is {exponent:g}, and may be at most {MAX_EXPONENT} in size.")
        if exponent > 0 and exponent.is_integer():
            return _products([self.terms(base)] * int(exponent))
        if not (2 * exponent).is_integer():
            return [power(self.function(base**given))]
        return [multiply(ONE, self.operand(base) if base.is_Symbol else power(self.function(base)), exponent)]

    def operand(self, symbol: sympy.Symbol) -> Term:
        atoms = self.atoms(symbol)
        if len(atoms) != 1 or atoms[0].shape:
            raise InputError(f"{symbol.name!r} is a category, which can only be a factor of a term.")
        return power(atoms[0])

    def function(self, expr: sympy.Expr) -> Atom:
        """Return an atom that computes an expression just as it is written."""
        symbols = sorted(expr.free_symbols, key=self.operand)
        if len(symbols) > MAX_READ:
            raise InputError(f"One factor may read at most {MAX_READ} columns, and {expr} reads more.")
        shape = shape_from(expr.xreplace(dict(zip(symbols, OPERANDS, strict=False))))
        return compound(shape, *map(self.operand, symbols))


def _products(sums: Iterable[list[Term]]) -> list[Term]:
    """Multiply out some sums of terms."""
    found = [ONE]
    for terms in sums:
        products: dict[Term | None, None] = {}
        for left, right in itertools.product(found, terms):
            products[_simplified(multiply(left, right))] = None
            _check_count(len(products) - 1)
        found = [term for term in products if term is not None]
    return found


def _check_count(terms: int) -> None:
    if terms > MAX_TERMS:
        raise InputError(f"Multiplied out, the formula has more than {MAX_TERMS:,} terms.")


def _simplified(term: Term) -> Term | None:
    """An indicator is its own square, and two levels of one category multiply to nothing."""
    categories = [atom.column for atom, _ in term if atom.level is not None]
    if len(set(categories)) < len(categories):
        return None
    return tuple((atom, 1 if atom.level is not None else exponent) for atom, exponent in term)


def read_factor(formula: Any, notation: Notation) -> Atom:
    """Return a formula as one atom, which computes it just as it is written."""
    reader = _Reader(notation, pairs=False, all_levels=False)
    expr = sympy.Add(*reader.summands(formula))
    if not expr.free_symbols:
        raise InputError(f"{formula!r} is only a number. A factor has to read a column.")
    return reader.function(expr)
