"""Writing the catalog's laws as terms, and recognising them in a structure.

A law is split into ordinary terms, so that the search can fit and refine it like any other structure. For instance,
``Vmax*x/(Km + x)`` is the one term ``x*(k0 + u0)^-1``, with Vmax as its coefficient and Km inside an atom. Factors that
share a nonlinear parameter form one atom.

Recognition goes the other way, and needs nothing but the structure. So a model keeps its name when it is refitted,
saved or loaded.
"""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy

from symciper.algebra.catalog import LAWS, POSITIVE_KINDS, FamiliarLaw
from symciper.algebra.parser import parse
from symciper.algebra.shapes.shape import OPERANDS, PARAMETERS, SHAPE_REGISTRY, Shape, get_shape
from symciper.algebra.terms import (
    ONE,
    Atom,
    Term,
    compound,
    erase_parameters,
    has_compounds,
    list_columns,
    list_fitted_atoms,
    power,
    renumber_columns,
)
from symciper.arrays import Floats

MAX_INPUTS = max(len(law.inputs) for law in LAWS.values())
MAX_PARAMETERS = max(len(law.parameters) for law in LAWS.values())


class Factor(NamedTuple):
    """One factor of a law's term.

    Attributes
    ----------
    shape
        Its function, or None for a plain input.
    inputs
        The indices, among the law's inputs, of its operands.
    parameters
        The names of the law's parameters that the shape holds.
    sign
        -1 if the shape holds their negatives. A decay exp(-k*x) is the same shape as a growth.
    exponent
        The power to which it is raised.
    """

    shape: Shape | None
    inputs: tuple[int, ...]
    parameters: tuple[str, ...]
    sign: int
    exponent: float

    def build_atom(self, columns: Sequence[int], values: Mapping[str, float]) -> Atom:
        """Return its atom, given the table's column for each of the law's inputs and the parameters' values."""
        operands = [Atom(columns[index]) for index in self.inputs]
        if self.shape is None:
            return operands[0]
        parameters = [self.sign * values.get(name, 0.0) for name in self.parameters]
        return compound(self.shape, *map(power, operands), parameters=parameters)


@dataclass(frozen=True, eq=False)
class SplitLaw:
    """A law as terms.

    Attributes
    ----------
    terms
        The factors of each term other than the constant.
    has_intercept
        Whether the formula has a constant term.
    linear_parameters, from_coefficients
        The names of the linear parameters, and the matrix that gives them from the intercept, if there is one, and the
        coefficients.
    """

    law: FamiliarLaw
    terms: tuple[tuple[Factor, ...], ...]
    has_intercept: bool
    linear_parameters: tuple[str, ...]
    from_coefficients: Floats

    def build_terms(self, columns: Sequence[int], values: Mapping[str, float]) -> list[Term]:
        """Return its terms in some columns of a table, with some values of its nonlinear parameters."""
        return [
            tuple(sorted((factor.build_atom(columns, values), factor.exponent) for factor in factors))
            for factors in self.terms
        ]

    def allows_intercept(self, has_intercept: bool) -> bool:
        """Whether an equation with or without an intercept can be this law."""
        return has_intercept == self.has_intercept or (has_intercept and self.law.takes_baseline)


class Match(NamedTuple):
    """A law that was recognised in a structure.

    Attributes
    ----------
    split
        The law.
    columns
        The table's column for each of the law's inputs.
    terms
        The structure's term for each of the law's terms.
    cofactor
        The product of other columns by which each of those terms is multiplied.
    other_terms
        The structure's remaining terms.
    atoms
        For each nonlinear parameter: the atom that holds it, its index there, and its sign.
    """

    split: SplitLaw
    columns: tuple[int, ...]
    terms: tuple[Term, ...]
    cofactor: Term
    other_terms: tuple[Term, ...]
    atoms: dict[str, tuple[Atom, int, int]]

    @property
    def values(self) -> dict[str, float]:
        """The value of each nonlinear parameter."""
        return {name: sign * atom.parameters[index] for name, (atom, index, sign) in self.atoms.items()}


# Splitting


@functools.cache
def split_law(law: FamiliarLaw) -> SplitLaw:
    """Split a law's formula into terms with linear coefficients."""
    symbols = {name: sympy.Symbol(name) for name in (*law.inputs, *law.parameters)}
    inputs = [symbols[name] for name in law.inputs]
    nonlinear = [symbols[name] for name in law.parameters if name in law.kinds]
    linear = [symbols[name] for name in law.parameters if name not in law.kinds]
    summands = [summand.as_independent(*inputs, *nonlinear, as_Add=False) for summand in parse(law.formula, symbols)]
    summands.sort(key=lambda summand: summand[1] != 1)  # the constant term comes first
    to_coefficients = [[float(coefficient.coeff(symbol)) for symbol in linear] for coefficient, _ in summands]
    return SplitLaw(
        law=law,
        terms=tuple(_split_product(product, inputs, nonlinear) for _, product in summands if product != 1),
        has_intercept=summands[0][1] == 1,
        linear_parameters=tuple(symbol.name for symbol in linear),
        from_coefficients=np.linalg.inv(to_coefficients),
    )


def _split_product(
    product: sympy.Expr, inputs: list[sympy.Symbol], nonlinear: list[sympy.Symbol]
) -> tuple[Factor, ...]:
    """Split a product into factors, and keep together those that share a parameter."""
    groups: list[sympy.Expr] = []
    for part in sympy.Mul.make_args(product):
        sharing = [group for group in groups if group.free_symbols & part.free_symbols & set(nonlinear)]
        groups = [group for group in groups if group not in sharing]
        groups.append(sympy.Mul(part, *sharing))
    return tuple(_build_factor(group, inputs, nonlinear) for group in groups)


def _build_factor(expr: sympy.Expr, inputs: list[sympy.Symbol], nonlinear: list[sympy.Symbol]) -> Factor:
    exponent: float = 1
    if expr.is_Pow and expr.exp.is_Rational:
        exponent = int(expr.exp) if expr.exp.is_Integer else float(expr.exp)
        expr = expr.base
    operands = [symbol for symbol in inputs if symbol in expr.free_symbols]
    indices = tuple(map(inputs.index, operands))
    if expr.is_Symbol:
        return Factor(None, indices, (), 1, exponent)

    parameters = [symbol for symbol in nonlinear if symbol in expr.free_symbols]
    names = tuple(symbol.name for symbol in parameters)
    template = expr.xreplace(
        dict(zip(operands, OPERANDS, strict=False)) | dict(zip(parameters, PARAMETERS, strict=False))
    )
    if len(parameters) == 1:
        mirrored = str(template.xreplace({PARAMETERS[0]: -PARAMETERS[0]}))
        if mirrored in SHAPE_REGISTRY:
            return Factor(get_shape(mirrored), indices, names, -1, exponent)
    return Factor(get_shape(str(template)), indices, names, 1, exponent)


# Recognition


def find_matches(terms: Sequence[Term]) -> Iterator[Match]:
    """Yield the laws that a structure is, or is a refinement of, and whose parameters have the right signs.

    A refinement multiplies the law by other columns, or adds terms that have no fitted atoms.
    """
    if is_polynomial(terms):
        return
    for columns, cofactor, law_terms in _list_decompositions(terms):
        other_terms = tuple(term for term in terms if term not in law_terms)
        bare_terms = [tuple(factor for factor in term if factor not in cofactor) for term in law_terms]
        for order in itertools.permutations(columns):
            key = _build_key(bare_terms, order)
            for split in _index_catalog().get(key, ()):
                match = _pair_terms(split, order, dict(zip(law_terms, bare_terms, strict=True)), cofactor, other_terms)
                if all(value > 0 for name, value in match.values.items() if _is_positive(split.law, name)):
                    yield match


def find_match(terms: Sequence[Term], has_intercept: bool) -> Match | None:
    """Return the law that an equation is or refines, if any. A law that needs no added baseline is preferred."""
    matches = [match for match in find_matches(terms) if match.split.allows_intercept(has_intercept)]
    return min(
        matches, key=lambda match: (len(match.other_terms), match.split.has_intercept != has_intercept), default=None
    )


def match_formula(atom: Atom) -> Match | None:
    """Return the law that the atom of a user's formula is, if it is written as the catalog has it.

    The formula's parameters may have any names and any order.
    """
    operands = [term[0][0] for term in atom.operands]
    is_plain = all(operand == Atom(operand.column) for operand in operands)
    if not is_plain or len(operands) > MAX_INPUTS or len(atom.parameters) > MAX_PARAMETERS:
        return None
    for law in LAWS.values():
        if (len(law.inputs), len(law.parameters)) != (len(operands), len(atom.parameters)):
            continue
        expr = parse_law(law)
        if sympy.count_ops(expr) != sympy.count_ops(atom.shape.template):
            continue
        symbols = [sympy.Symbol(name) for name in (*law.inputs, *law.parameters)]
        for inputs in itertools.permutations(range(len(operands))):
            for order in itertools.permutations(range(len(atom.parameters))):
                targets = [*(OPERANDS[index] for index in inputs), *(PARAMETERS[index] for index in order)]
                if expr.xreplace(dict(zip(symbols, targets, strict=True))) == atom.shape.template:
                    values = dict(zip(law.parameters, (float(atom.parameters[index]) for index in order), strict=True))
                    split = split_law(law)
                    terms = split.build_terms([operands[index].column for index in inputs], values)
                    return find_match(terms, split.has_intercept)
    return None


@functools.cache
def parse_law(law: FamiliarLaw) -> sympy.Expr:
    """Return a law's formula in Symbols that have the names of its call."""
    return sympy.Add(*parse(law.formula, {name: sympy.Symbol(name) for name in (*law.inputs, *law.parameters)}))


def is_polynomial(terms: Sequence[Term]) -> bool:
    """Whether some terms have only whole, positive powers of columns."""
    has_whole_powers = all(exponent > 0 and exponent % 1 == 0 for term in terms for _, exponent in term)
    return has_whole_powers and not has_compounds(terms)


def _is_positive(law: FamiliarLaw, parameter: str) -> bool:
    return law.get_kind(parameter)[0] in POSITIVE_KINDS


def _list_decompositions(terms: Sequence[Term]) -> Iterator[tuple[list[int], Term, list[Term]]]:
    """Yield the ways to see a law in a structure: its columns, its cofactor, and the terms that belong to it."""
    fitted_terms = [term for term in terms if list_fitted_atoms([term])]
    if not fitted_terms:  # A law without nonlinear parameters is only recognised as a whole.
        if len(list_columns(terms)) == 1:
            yield list_columns(terms), ONE, list(terms)
        return
    columns = list_columns(map(power, list_fitted_atoms(fitted_terms)))
    cofactors = {_select_cofactor(term, columns) for term in fitted_terms}
    if len(columns) > MAX_INPUTS or len(cofactors) > 1:
        return
    (cofactor,) = cofactors
    with_plain_terms = [term for term in terms if term != cofactor and _select_cofactor(term, columns) == cofactor]
    if len(with_plain_terms) > len(fitted_terms):
        yield columns, cofactor, with_plain_terms
    yield columns, cofactor, fitted_terms


def _select_cofactor(term: Term, columns: list[int]) -> Term:
    """Return the factors of a term that read none of some columns."""
    return tuple(factor for factor in term if set(columns).isdisjoint(list_columns([(factor,)])))


def _build_key(terms: Sequence[Term], columns: Sequence[int]) -> tuple[Term, ...]:
    """Return some terms without their parameters, and with the given columns numbered from 0."""
    return tuple(sorted(erase_parameters(renumber_columns(term, columns)) for term in terms))


@functools.cache
def _index_catalog() -> dict[tuple[Term, ...], list[SplitLaw]]:
    """Return the laws by their keys. Laws that differ only in their signs or their intercept share one."""
    index: dict[tuple[Term, ...], list[SplitLaw]] = {}
    for law in LAWS.values():
        split = split_law(law)
        columns = range(len(law.inputs))
        index.setdefault(_build_key(split.build_terms(columns, {}), columns), []).append(split)
    return index


def _pair_terms(
    split: SplitLaw,
    columns: tuple[int, ...],
    bare_terms: dict[Term, Term],
    cofactor: Term,
    other_terms: tuple[Term, ...],
) -> Match:
    """Pair a law's terms with a structure's, which ``bare_terms`` maps to themselves without the cofactor."""
    unpaired = sorted(bare_terms, key=bare_terms.__getitem__)
    paired = []
    atoms: dict[str, tuple[Atom, int, int]] = {}
    for factors, blank in zip(split.terms, split.build_terms(columns, {}), strict=True):
        term = next(term for term in unpaired if erase_parameters(bare_terms[term]) == erase_parameters(blank))
        unpaired.remove(term)
        paired.append(term)
        by_blank = {erase_parameters(power(atom, exponent)): atom for atom, exponent in term}
        for factor in factors:
            atom = by_blank[erase_parameters(power(factor.build_atom(columns, {}), factor.exponent))]
            atoms |= {name: (atom, index, factor.sign) for index, name in enumerate(factor.parameters)}
    return Match(split, columns, tuple(paired), cofactor, other_terms, atoms)
