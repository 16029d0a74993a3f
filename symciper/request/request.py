"""The user's table and options together, and what they demand of a search in any one form."""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.constraints import Constraints
from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.reading import MAX_TERMS, read_terms
from symciper.algebra.terms import (
    ONE,
    Atom,
    Structure,
    Term,
    atoms_in,
    columns_in,
    divisors,
    is_fitted,
    multiply,
    power,
    structure_of,
)
from symciper.arrays import Floats
from symciper.data.block import carry_on
from symciper.data.layout import Like
from symciper.data.table import Table, prepare
from symciper.errors import InputError
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.model_class import ModelClass
from symciper.noise.binomial import BINOMIAL
from symciper.noise.likelihood import Noise
from symciper.noise.relative import spans_decades
from symciper.request.options import NAMING, Options
from symciper.request.requirements import read_requirements
from symciper.request.settings import REQUEST_SETTINGS
from symciper.units import consistency
from symciper.units.dimensions import Dimensions

T = TypeVar("T")

MAX_DECADES = 302
LEEWAY = 20  # decades by which a term's share may exceed the target, or fall short of it

WORK_A_SECOND = 8e8  # rows times terms squared, for a first fit, one step and the report on it

STARTING = ("require", "initial", "super_of")
LIMITING = ("sub_of", "forbid")  # these may name terms that cannot all be in one equation


class SearchSetup(NamedTuple):
    """A form that can spell what the user named, the constraints in it, and where to start, if anywhere."""

    model_class: ModelClass
    constraints: Constraints
    starts: list[Structure]


def read_rows(
    X: Any,
    y: Any,
    options: Options,
    like: Like | None = None,
    check: Callable[[], None] = carry_on,
    groups: Sequence[str] = (),
) -> Table:
    """Check a table. ``groups`` are columns that are categories whatever they hold."""
    named = options.categorical
    return prepare(
        X,
        y,
        names=options.names,
        sample_weight=options.sample_weight,
        sigma=options.sigma,
        categorical=[named] if isinstance(named, str) else [] if named is None else list(map(str, named)),
        groups=groups,
        missing=options.missing,
        like=like,
        labels=options.sigma is None and (options.chooses_noise or options.noise == BINOMIAL.name),
        ordered=options.noises[0].ordered,
        check=check,
    )


class Request:
    """A table and some options, with the formulas and the units among them parsed.

    Attributes
    ----------
    noises
        The kinds of error to choose among, the default first, unless one with its numbers is given.
    requirements
        What the equation is required to do, if anything.
    max_terms
        The most terms that leave two rows to judge an equation by.
    """

    def __init__(self, table: Table, options: Options, noise: Noise | None = None) -> None:
        kinds = (BINOMIAL,) if table.notation.classes else options.noises
        self.noises = (noise,) if noise else tuple(kind.initialize(table) for kind in kinds)
        if fault := kinds[0].why_unsuitable(table):
            raise InputError(fault)
        if options.precision is not None and kinds[0].link != IDENTITY:
            raise InputError(f'precision is an RMSE, which noise="{kinds[0].name}" does not minimise. Drop it.')
        self._units = (
            None if options.units is None else consistency.units_of(table, options.units, options.coefficient_units)
        )
        self.table = consistency.with_constants(table, self._units) if self._units and options.pure_numbers else table
        self.options, self.max_terms = options, math.floor(min(table.weight, len(table.sample)) - 2)
        self._written = {option: self._read(option) for option in NAMING}
        self.requirements = read_requirements(self.table, options)
        ranges = self.requirements.coefficients if self.requirements else {}
        needed = [term for term, (low, high) in ranges.items() if not low <= 0 <= high]  # or they could be left out
        self._written["require"] += tuple(filter(None, needed))
        if ONE in needed:
            if options.has_intercept is False:
                raise InputError("`coefficients` calls for a constant, and intercept=False rules it out. Drop one.")
            self.options = replace(options, intercept=True)
        _check_start({name: self._written[name] for name in STARTING if self._written[name]}, table, options)
        self._cache: dict[tuple[Hashable, ...], Any] = {}

    def cached(self, build: Callable[..., T], *arguments: Hashable) -> T:
        """Return ``build(table, *arguments)``, which is worked out once. Alphabets are shared in this way."""
        key = build, *arguments
        if key not in self._cache:
            self._cache[key] = build(self.table, *arguments)
        built: T = self._cache[key]
        return built

    @functools.cached_property
    def spans_decades(self) -> bool:
        return spans_decades(self.table)

    def dimensions(self, link: Link = IDENTITY) -> Dimensions | None:
        loose = self.options.coefficient_units
        return None if self._units is None else Dimensions(self.table.notation, self._units, loose, link)

    def check_units(self, alphabet: Alphabet) -> None:
        """Name what makes a search with units impossible, even in the largest alphabet that it may use."""
        if dimensions := self.dimensions(self.noises[0].link):
            consistency.check_terms(dimensions, (), self.options.has_intercept)
            model_class, constraints, _ = self.set_up(ModelClass(alphabet, self.options.has_intercept, self.noises[0]))
            consistency.check_possible(model_class.alphabet, self.table, dimensions, constraints)

    def set_up(self, model_class: ModelClass, default_size: float = math.inf, initial: Structure = ()) -> SearchSetup:
        """Spell the constraints in a form's alphabet. ``initial`` takes the place of the user's own."""
        table, options, dimensions = self.table, self.options, self.dimensions(model_class.link)
        if dimensions and consistency.rules_out(model_class, options.names_terms, dimensions):
            return SearchSetup(model_class, Constraints(), [])
        model_class = consistency.narrowed(model_class, table, options.laws, dimensions) if dimensions else model_class
        written = self._written | ({"initial": initial} if initial else {})
        centres = _centres(
            model_class.alphabet, [atoms_in(terms) for option, terms in written.items() if option != "forbid"]
        )

        def spelt(term: Term) -> Term:
            return multiply(ONE, tuple((centres.get(atom, atom), exponent) for atom, exponent in term))

        named = {option: structure_of(map(spelt, terms)) for option, terms in written.items()}
        needed = (*named["initial"], *named["super_of"], *named["require"])
        if idle := [index for index in columns_in(needed) if index in table.unused]:
            raise InputError(f"The constraints call for a column that cannot be used. {table.unused[idle[0]]}")
        alphabet = model_class.alphabet.including((*needed, *_usable_factors(named["sub_of"], table)))
        highest = max([alphabet.default_max_degree, *map(alphabet.cost, needed)])
        constraints = Constraints(
            math.inf if options.max_size is None else options.max_size,
            math.inf if options.max_length is None else options.max_length,
            highest if options.max_degree is None else max(options.max_degree, alphabet.least_max_degree),
            None if options.sub_of is None else named["sub_of"],
            named["super_of"],
            named["require"],
            named["forbid"],
            options.hierarchy,
            computable=_computable(model_class, table),
        )
        if dimensions:
            consistency.check_terms(dimensions, (*named["initial"], *named["require"]), None)
            constraints = consistency.constrained(constraints, alphabet, table, dimensions)
        starts = constraints.starts(alphabet, named["initial"])
        if dimensions and starts == [()] and constraints.dimensions:
            starts += consistency.first_structures(alphabet, dimensions, constraints)
        # Limits that the user did not set give way to the terms that the user asked for.
        default = default_size if options.max_size is None and options.refinement == "extended" else math.inf
        max_size = max(min(constraints.max_size, default, self.max_terms), min(map(len, starts)))
        starts = [start for start in starts if len(start) <= max_size]
        limits = self.requirements and replace(
            self.requirements, coefficients={spelt(t): ends for t, ends in self.requirements.coefficients.items()}
        )
        return SearchSetup(
            replace(model_class, alphabet=alphabet, requirements=limits),
            replace(constraints, max_size=max_size),
            starts,
        )

    def _read(self, option: str) -> tuple[Term, ...]:
        if (formula := getattr(self.options, option)) is None:
            return ()
        try:
            return read_terms(
                formula, self.table.notation, pairs=bool(self.options.laws), all_levels=option in LIMITING
            )
        except InputError as error:
            raise InputError(f"{option}: {error}") from None


def _check_start(given: dict[str, tuple[Term, ...]], table: Table, options: Options) -> None:
    """Refuse terms that are too many to set out from. A step cannot stop half way, so it must fit in the time limit."""
    count = len(terms := set[Term]().union(*given.values()))
    if options.hierarchy and terms:
        count = max(math.prod(math.ceil(abs(exponent)) + 1 for _, exponent in term) for term in terms) - 1
        count = count if count > MAX_TERMS else len(set().union(*map(divisors, terms)))
    causes = " with ".join([*given, *["hierarchy"] * bool(options.hierarchy)])
    if count > MAX_TERMS:
        raise InputError(f"{causes} calls for {count:,} terms or more, and the limit is {MAX_TERMS:,}. Ask for fewer.")
    seconds = (len(table.sample) + 10 * count) * count**2 / WORK_A_SECOND
    if count > REQUEST_SETTINGS.max_size and seconds > (options.time_limit or math.inf):
        raise InputError(
            f"{causes} calls for {count:,} terms, and one step with so many can take {seconds:.2g} s. "
            "Raise time_limit, ask for fewer terms, or pass them to `fit`, which does not search."
        )


def _computable(model_class: ModelClass, table: Table) -> Callable[[Term], bool] | None:
    """Return a test that a term's factors, in any order, and its coefficient neither overflow nor vanish."""
    sizes = np.maximum(np.abs(table.low), np.abs(table.high))
    if all(1e-2 < size < 1e2 for size in sizes if size > 0):
        return None
    columns = DesignColumns(table.sample, ColumnScaling())

    def decades(values: Floats) -> float:
        size = float(np.abs(values).max())
        return math.log10(size) if 0 < size < math.inf else 0.0

    wanted, of_atom = (
        decades(model_class.link.forward.value(sizes[-1:])),
        functools.cache(lambda a: decades(columns.unscaled(a))),
    )

    @functools.lru_cache(maxsize=4096)
    def computable(term: Term) -> bool:
        parts = [exponent * of_atom(atom) for atom, exponent in term if not is_fitted(atom)]
        large, small = sum(part for part in parts if part > 0), sum(part for part in parts if part < 0)
        return bool(max(large, -small, abs(wanted - large - small) + LEEWAY) <= MAX_DECADES)

    return computable


def _centres(alphabet: Alphabet, formulas: list[list[Atom]]) -> dict[Atom, Atom]:
    """Return the centred variables that bare names stand for: the form's, or those that a formula always uses."""
    own = [atom for atoms in formulas for atom in atoms if Atom(atom.column) not in atoms]
    return {Atom(atom.column): atom for atom in (*alphabet.letters, *own) if atom.centre}


def _usable_factors(terms: Structure, table: Table) -> list[Term]:
    """Return the usable factors of some terms, each to the first power unless it is negative or a half."""
    factors = (
        power(atom, exponent if exponent < 0 or exponent % 1 else 1) for term in terms for atom, exponent in term
    )
    return [factor for factor in factors if table.unused.keys().isdisjoint(columns_in([factor]))]
