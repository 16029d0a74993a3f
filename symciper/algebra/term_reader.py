"""Reading a user's formula, given as text or SymPy, into terms and atoms.

Coefficients are dropped, and products of sums are multiplied out. So ``3*x*(z + sin(t))`` has the terms ``x*z`` and
``x*sin(t)``. A part that is no product of powers, such as ``sin(t)``, becomes one atom with a shape made for it.
"""

import itertools
import numbers
from collections.abc import Collection, Iterable, Set
from typing import Any

import sympy

from symciper.algebra.notation import Notation
from symciper.algebra.parser import MAX_EXPONENT, is_real, parse
from symciper.algebra.shapes.fixed import DIFFERENCE, SUM
from symciper.algebra.shapes.shape import OPERANDS, build_shape
from symciper.algebra.special import convert_to_special_calls
from symciper.algebra.switches import convert_to_switches
from symciper.algebra.terms import ONE, Atom, Term, centred_column, compound, indicator, multiply, power
from symciper.algebra.times import build_weekday_atoms
from symciper.errors import InputError, suggest_name

MAX_TERMS = 2_000
MAX_COLUMNS_PER_FACTOR = 16


def read_terms(formula: Any, notation: Notation, *, pairs: bool = False, all_levels: bool = False) -> tuple[Term, ...]:
    """Return the distinct terms of a formula in the order written, without coefficients or the constant.

    Products of sums are multiplied out, except that ``(x - 2010)`` is a centred variable.

    Parameters
    ----------
    formula
        Text, a SymPy expression, or a list of either. A lone SymPy sum is a sum of terms, so a centred
        variable has to stand in a list, as it does in a model's ``terms``.
    notation
        The names of the columns.
    pairs
        Whether ``(a - b)`` and ``(a + b)`` are atoms too, and are not multiplied out.
    all_levels
        Whether the name of a category stands for all its levels. Otherwise it stands for all but the first level,
        which the intercept covers.
    """
    reader = _TermReader(notation, pairs, all_levels)
    if isinstance(formula, sympy.Poly | sympy.Add):
        formula = formula.as_expr().as_ordered_terms()
    terms = {ONE: None}  # an ordered set, with the constant first
    for summand in reader.read_summands(formula):
        terms.update(dict.fromkeys(reader.expand(summand)))
        _check_term_count(len(terms) - 1)
    for term in terms:
        if any(abs(exponent) > MAX_EXPONENT for _, exponent in term):
            raise InputError(
                f"The formula has the term {notation.format_term(term)}. Exponents may be at most {MAX_EXPONENT}."
            )
    return tuple(terms)[1:]


def read_factor(formula: Any, notation: Notation) -> Atom:
    """Return a formula as one atom, which computes the formula just as it is written."""
    reader = _TermReader(notation, pairs=False, all_levels=False)
    expr = sympy.Add(*reader.read_summands(formula))
    if not expr.free_symbols:
        raise InputError(f"{formula!r} is only a number. A factor has to read a column.")
    return reader.build_compound(expr)


class _TermReader:
    """Converts SymPy expressions in the user's names to terms.

    Attributes
    ----------
    atoms_by_name
        The atoms that each name stands for. The name of a category stands for several indicators.
    indicator_symbols
        The Symbol for each indicator's ``Piecewise`` expression, so that a model's formula can be read back.
    """

    def __init__(self, notation: Notation, pairs: bool, all_levels: bool) -> None:
        self.pairs = pairs
        self.atoms_by_name: dict[str, list[Atom]] = {}
        self.indicator_symbols: dict[sympy.Expr, sympy.Expr] = {}
        for index, column in enumerate(notation.columns):
            levels = [indicator(index, level) for level in range(len(column.levels or ()))]
            indicators = build_weekday_atoms(index) if column.epoch else levels
            for atom in indicators:
                symbol = notation.build_lattice_symbol(atom)
                self.indicator_symbols[notation.build_atom_expr(atom)] = symbol
                self.atoms_by_name.setdefault(symbol.name, [atom])

            if column.levels is None:
                self.atoms_by_name[column.name] = [Atom(index)]
            elif all_levels or len(levels) == 1:
                self.atoms_by_name[column.name] = levels
            else:
                self.atoms_by_name[column.name] = levels[1:]

    def read_summands(self, formula: Any) -> list[sympy.Expr]:
        """Turn any accepted kind of formula into a list of SymPy expressions."""
        if isinstance(formula, str):
            return parse(formula, {name: sympy.Symbol(name) for name in self.atoms_by_name})
        if isinstance(formula, sympy.Poly):
            formula = formula.as_expr()
        if isinstance(formula, sympy.Expr):
            if not is_real(formula):
                raise InputError(f"{formula} holds a number that is not real, or too large or small for a float.")
            return [convert_to_switches(convert_to_special_calls(formula).xreplace(self.indicator_symbols))]
        if isinstance(formula, numbers.Real):
            return []
        if isinstance(formula, Collection) and not isinstance(formula, bytes):
            items = sorted(formula, key=str) if isinstance(formula, Set) else formula
            return [summand for item in items for summand in self.read_summands(item)]
        raise InputError(f"A formula is text, a SymPy expression or a list of them, not {formula!r}.")

    def get_atoms(self, symbol: sympy.Symbol) -> list[Atom]:
        if symbol.name not in self.atoms_by_name:
            raise InputError(
                f"There is no input column {symbol.name!r}. {suggest_name(symbol.name, self.atoms_by_name)}"
            )
        return self.atoms_by_name[symbol.name]

    def get_operand(self, symbol: sympy.Symbol) -> Term:
        """Return a numeric column as a term."""
        atoms = self.get_atoms(symbol)
        if len(atoms) != 1 or atoms[0].shape:
            raise InputError(f"{symbol.name!r} is a category, which can only be a factor of a term.")
        return power(atoms[0])

    def expand(self, expr: sympy.Expr) -> list[Term]:
        """Multiply an expression out, and return its terms."""
        if expr.is_number:
            return [ONE]
        if expr.is_Symbol:
            return [power(atom) for atom in self.get_atoms(expr)]
        if expr.is_Mul:
            return _multiply_out(map(self.expand, expr.args))
        if expr.is_Add:
            atom = self.match_sum_atom(expr)
            if atom is not None:
                return [power(atom)]
            return [term for part in expr.args for term in self.expand(part)]
        if expr.is_Pow and expr.exp.is_Number:
            return self.expand_power(expr.base, expr.exp)
        return [power(self.build_compound(expr))]

    def match_sum_atom(self, expr: sympy.Expr) -> Atom | None:
        """Return the atom for a sum that is a centred column or a pair, or None for a sum to multiply out."""
        offset, rest = expr.as_coeff_Add()
        scale, variable = rest.as_coeff_Mul()
        if variable.is_Symbol:
            atoms = self.get_atoms(variable)
            if not any(atom.shape for atom in atoms):
                return centred_column(atoms[0].column, -float(offset / scale))

        if not self.pairs or len(expr.args) != 2:
            return None
        left_scale, left = expr.args[0].as_coeff_Mul()
        right_scale, right = expr.args[1].as_coeff_Mul()
        if abs(left_scale) == abs(right_scale) and left.is_Symbol and right.is_Symbol:
            operands = sorted([self.get_operand(left), self.get_operand(right)])
            return compound(SUM if left_scale == right_scale else DIFFERENCE, *operands)
        return None

    def expand_power(self, base: sympy.Expr, sympy_exponent: sympy.Number) -> list[Term]:
        """Return the terms of a power. Only a positive whole power of a sum is multiplied out."""
        exponent = float(sympy_exponent)
        if not abs(exponent) <= MAX_EXPONENT:  # this also refuses NaN
            raise InputError(f"The exponent of {base} is {exponent:g}, and may be at most {MAX_EXPONENT} in size.")
        if exponent > 0 and exponent.is_integer():
            return _multiply_out([self.expand(base)] * int(exponent))
        if not (2 * exponent).is_integer():  # the exponents in a term are multiples of 1/2
            return [power(self.build_compound(base**sympy_exponent))]
        base_term = self.get_operand(base) if base.is_Symbol else power(self.build_compound(base))
        return [multiply(ONE, base_term, exponent)]

    def build_compound(self, expr: sympy.Expr) -> Atom:
        """Return an atom that computes an expression just as it is written, with its columns as the operands."""
        symbols = sorted(expr.free_symbols, key=self.get_operand)
        if len(symbols) > MAX_COLUMNS_PER_FACTOR:
            raise InputError(f"One factor may read at most {MAX_COLUMNS_PER_FACTOR} columns, and {expr} reads more.")
        shape = build_shape(expr.xreplace(dict(zip(symbols, OPERANDS, strict=False))))
        return compound(shape, *map(self.get_operand, symbols))


def _multiply_out(sums: Iterable[list[Term]]) -> list[Term]:
    """Return the distinct terms of a product of sums."""
    terms = [ONE]
    for summands in sums:
        products: dict[Term | None, None] = {}  # an ordered set, in which None stands for a product that is 0
        for left, right in itertools.product(terms, summands):
            products[_simplify_indicators(multiply(left, right))] = None
            _check_term_count(len(products) - 1)
        terms = [term for term in products if term is not None]
    return terms


def _check_term_count(count: int) -> None:
    if count > MAX_TERMS:
        raise InputError(f"Multiplied out, the formula has more than {MAX_TERMS:,} terms.")


def _simplify_indicators(term: Term) -> Term | None:
    """Lower the exponent of each indicator to 1. Return None for a term with two levels of one category, which is 0."""
    categories = [atom.column for atom, _ in term if atom.level is not None]
    if len(set(categories)) < len(categories):
        return None
    return tuple((atom, 1 if atom.level is not None else exponent) for atom, exponent in term)
