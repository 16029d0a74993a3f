"""The user's constraints and starting terms, spelt in one form's alphabet."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.constraints import Constraints
from symciper.algebra.notation import Notation
from symciper.algebra.reading import read_terms
from symciper.algebra.terms import (
    ONE,
    Atom,
    Structure,
    Term,
    atoms_in,
    columns_in,
    is_fitted,
    multiply,
    power,
    structure_of,
)
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.errors import InputError
from symciper.fitting.columns import Columns, Recipe
from symciper.fitting.form import Form
from symciper.search import consistency
from symciper.search.options import NAMING, Options

DEFAULT_MAX_SIZE = 60
HIGHEST_DEGREE = 100
MAX_DECADES = 302
LEEWAY = 20  # decades by which a term's share may exceed the target, or fall short of it

LIMITING = ("sub_of", "forbid")  # these may name terms that cannot all be in one equation


class Wishes(NamedTuple):
    """A form that can spell what the user named, the constraints in it, and where to start, if anywhere."""

    form: Form
    constraints: Constraints
    starts: list[Structure]


def read_option(formula: Any, option: str, notation: Notation, pairs: bool) -> tuple[Term, ...]:
    try:
        return () if formula is None else read_terms(formula, notation, pairs=pairs, all_levels=option in LIMITING)
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def wishes_in(
    form: Form,
    table: Table,
    options: Options,
    max_degree: float = math.inf,
    default_size: float = DEFAULT_MAX_SIZE,
) -> Wishes:
    dimensions = None if options.units is None else consistency.dimensions_of(table, options, form.link)
    if dimensions and consistency.rules_out(form, options, dimensions):
        return Wishes(form, Constraints(), [])
    form = consistency.narrowed(form, table, options, dimensions) if dimensions else form
    alphabet = form.alphabet
    pairs = options.language != "polynomial"
    written = {option: read_option(getattr(options, option), option, table.notation, pairs) for option in NAMING}
    centres = _centres(alphabet, [atoms_in(terms) for option, terms in written.items() if option != "forbid"])
    named = {
        option: structure_of(multiply(ONE, tuple((centres.get(atom, atom), e) for atom, e in term)) for term in terms)
        for option, terms in written.items()
    }
    needed = (*named["initial"], *named["super_of"], *named["require"])
    if idle := [index for index in columns_in(needed) if index in table.idle]:
        raise InputError(f"The constraints call for a column that cannot be used. {table.idle[idle[0]]}")
    alphabet = alphabet.including((*needed, *_usable_factors(named["sub_of"], table)))
    highest = max([HIGHEST_DEGREE, *map(alphabet.cost, needed)]) if options.max_degree is None else options.max_degree
    constraints = Constraints(
        math.inf if options.max_size is None else options.max_size,
        math.inf if options.max_length is None else options.max_length,
        min(highest, max_degree),
        None if options.sub_of is None else named["sub_of"],
        named["super_of"],
        named["require"],
        named["forbid"],
        options.hierarchy,
        computable=_computable(form, table),
    )
    if dimensions:
        consistency.check_terms(dimensions, (*named["initial"], *named["require"]), None)
        constraints = consistency.constrained(constraints, alphabet, table, dimensions)
    starts = constraints.starts(alphabet, named["initial"])
    if dimensions and starts == [()] and constraints.dimensions:
        starts += consistency.first_structures(alphabet, dimensions, constraints)
    # Two rows to spare leave something to judge an equation by. Limits that the user did not set give way.
    room = math.floor(min(table.weight, len(table.sample)) - 2)
    default = default_size if options.max_size is None and options.refinement == "extended" else math.inf
    max_size = max(min(constraints.max_size, default, room), min(map(len, starts)))
    starts = [start for start in starts if len(start) <= max_size]
    return Wishes(replace(form, alphabet=alphabet), replace(constraints, max_size=max_size), starts)


def check_units(form: Form, table: Table, options: Options) -> None:
    """Name what makes a request with units impossible, given the largest form that will be searched."""
    dimensions = consistency.dimensions_of(table, options)
    consistency.check_terms(dimensions, (), options.constant)
    form, constraints, _ = wishes_in(form, table, options)
    consistency.check_possible(form.alphabet, table, dimensions, constraints)


def _computable(form: Form, table: Table) -> Callable[[Term], bool] | None:
    """Return a test that a term's factors, in any order, and its coefficient neither overflow nor vanish."""
    sizes = np.maximum(np.abs(table.low), np.abs(table.high))
    if all(1e-2 < size < 1e2 for size in sizes if size > 0):
        return None
    columns = Columns(table.sample, Recipe())

    def decades(values: Floats) -> float:
        size = float(np.abs(values).max())
        return math.log10(size) if 0 < size < math.inf else 0.0

    wanted, of_atom = decades(form.link.apply(sizes[-1:])), functools.cache(lambda a: decades(columns.unscaled(a)))

    @functools.lru_cache(maxsize=4096)
    def computable(term: Term) -> bool:
        parts = [exponent * of_atom(atom) for atom, exponent in term if not is_fitted(atom)]
        large, small = sum(part for part in parts if part > 0), sum(part for part in parts if part < 0)
        return bool(max(large, -small, abs(wanted - large - small) + LEEWAY) <= MAX_DECADES)

    return computable


def _centres(alphabet: Alphabet, formulas: list[list[Atom]]) -> dict[Atom, Atom]:
    """Return the centred variables that bare names stand for: the form's, or those that a formula always uses."""
    own = [atom for atoms in formulas for atom in atoms if Atom(atom.column) not in atoms]
    return {Atom(atom.column): atom for atom in (*alphabet.letters, *own) if atom.shape == "centred"}


def _usable_factors(terms: Structure, table: Table) -> list[Term]:
    """Return the usable factors of some terms, each to the first power unless it is negative or a half."""
    factors = (
        power(atom, exponent if exponent < 0 or exponent % 1 else 1) for term in terms for atom, exponent in term
    )
    return [factor for factor in factors if table.idle.keys().isdisjoint(columns_in([factor]))]
