"""A request, which joins the user's table to the options, and derives the constraints of each search from them."""

import functools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.constraints import Constraints
from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.term_reader import MAX_TERMS, read_terms
from symciper.algebra.terms import (
    ONE,
    Atom,
    Structure,
    Term,
    build_structure,
    find_divisors,
    list_atoms,
    list_columns,
    multiply,
    power,
)
from symciper.data.block import never_cancel
from symciper.data.layout import KnownColumns
from symciper.data.table import Table, UsedInputs, prepare_table
from symciper.errors import InputError
from symciper.fitting.model_class import ModelClass
from symciper.noise.binomial import BINOMIAL
from symciper.noise.likelihood import Noise
from symciper.noise.relative import RELATIVE, list_floored_noises, spans_decades
from symciper.request.float_range import build_range_test
from symciper.request.noises import adapt_noises
from symciper.request.options import TERM_OPTIONS, Options, list_column_names
from symciper.request.requirements import read_requirements
from symciper.request.settings import REQUEST_SETTINGS
from symciper.units import consistency
from symciper.units.dimensions import Dimensions

T = TypeVar("T")

STARTING_OPTIONS = ("require", "initial", "super_of")  # a search starts from the terms that these name
LIMITING_OPTIONS = ("sub_of", "forbid")  # these may name terms that cannot all be in one equation

# For each option that names terms, those terms.
NamedTerms = dict[str, tuple[Term, ...]]


class SearchSetup(NamedTuple):
    """What one search needs from a request.

    Attributes
    ----------
    model_class
        The model class, with an alphabet that includes the terms that the user named.
    constraints
        The constraints on structures, written in that alphabet.
    starts
        The structures to start from. There are none if the model class cannot meet the constraints.
    """

    model_class: ModelClass
    constraints: Constraints
    starts: list[Structure]


def read_user_table(
    X: Any,
    y: Any,
    options: Options,
    like: KnownColumns | None = None,
    check: Callable[[], None] = never_cancel,
    groups: Sequence[str] = (),
    find_used: UsedInputs | None = None,
) -> Table:
    """Check the user's data, and return it as a table.

    Parameters
    ----------
    like
        The layout of an existing model's table, which the new table must match.
    check
        Called now and then during a long read.
    groups
        Columns that are categories whatever they hold.
    find_used
        Tells which inputs a formula uses. Gaps in the others then do not matter.
    """
    may_have_labels = options.sigma is None and (options.chooses_noise or options.noise == BINOMIAL.name)
    return prepare_table(
        X,
        y,
        names=options.names,
        inputs=None if options.inputs is None else list_column_names(options.inputs),
        find_used=find_used,
        sample_weight=options.sample_weight,
        sigma=options.sigma,
        categorical=list_column_names(options.categorical),
        groups=groups,
        missing=options.missing,
        like=like,
        labels=may_have_labels,
        ordered=options.noises[0].is_order_dependent,
        check=check,
    )


class Request:
    """A table and some options, with the formulas and the units among those options parsed.

    Parameters
    ----------
    noise
        A noise whose parameters are already estimated. It takes the place of the noises that the options name.

    Attributes
    ----------
    noises
        The noise models to choose among, with the default first.
    requirements
        The tolerances, monotonicity, bounds and fixed coefficients, or None if there are none.
    max_terms
        The most terms that still leave two rows to judge an equation by.
    """

    def __init__(self, table: Table, options: Options, noise: Noise | None = None) -> None:
        noises = (BINOMIAL,) if table.notation.classes else options.noises
        self.noises = tuple(model.initialize(table) for model in noises) if noise is None else (noise,)
        if options.is_adaptive and noise is None and RELATIVE in noises:
            self.noises += list_floored_noises(table)
        self.noises = adapt_noises(self.noises, table, options)
        _check_noise(noises[0], table, options)

        self.options = options
        self.table = table
        self._units = None
        if options.units is not None:
            self._units = consistency.read_table_units(table, options.units, options.coefficient_units)
        if self._units and options.has_unitless_coefficients:
            self.table = consistency.restore_constant_columns(table, self._units)
        self.max_terms = math.floor(min(table.measured_weight, len(table.sample)) - 2)

        self._named_terms = {option: self._read_terms(option) for option in TERM_OPTIONS}
        self.requirements = read_requirements(self.table, options)
        self._require_nonzero_coefficients()
        _check_start_size(self._named_terms, table, options)
        self._cache: dict[tuple[Hashable, ...], Any] = {}

    def build_once(self, build: Callable[..., T], *arguments: Hashable) -> T:
        """Return ``build(table, *arguments)``, which is computed only once. Searches share alphabets in this way."""
        key = (build, *arguments)
        if key not in self._cache:
            self._cache[key] = build(self.table, *arguments)
        value: T = self._cache[key]
        return value

    @functools.cached_property
    def spans_decades(self) -> bool:
        """Whether the target ranges over several orders of magnitude."""
        return spans_decades(self.table)

    def build_dimensions(self, link: Link = IDENTITY) -> Dimensions | None:
        """Return the physical dimensions of the columns under a link, or None if the user gave no units."""
        if self._units is None:
            return None
        return Dimensions(self.table.notation, self._units, self.options.coefficient_units, link)

    def check_units(self, alphabet: Alphabet) -> None:
        """Raise an error that names the cause if the units allow no equation, even in the largest alphabet."""
        dimensions = self.build_dimensions(self.noises[0].link)
        if not dimensions:
            return
        consistency.check_terms(dimensions, (), self.options.has_intercept)
        model_class, constraints, _ = self.set_up(ModelClass(alphabet, self.options.has_intercept, self.noises[0]))
        consistency.check_feasible(model_class.alphabet, self.table, dimensions, constraints)

    def set_up(self, model_class: ModelClass, default_size: float = math.inf, initial: Structure = ()) -> SearchSetup:
        """Write the user's constraints and requirements in the alphabet of a model class.

        ``default_size`` is the most terms if the user set no ``max_size``. ``initial`` replaces the user's own.
        """
        table = self.table
        dimensions = self.build_dimensions(model_class.link)
        if dimensions:
            if consistency.is_ruled_out(model_class, self.options.names_terms, dimensions):
                return SearchSetup(model_class, Constraints(), starts=[])
            model_class = consistency.restrict_model_class(model_class, table, self.options.laws, dimensions)

        as_written = dict(self._named_terms)
        if initial:
            as_written["initial"] = initial
        centres = _find_centres(model_class.alphabet, as_written)
        named = {
            option: build_structure(_apply_centres(term, centres) for term in terms)
            for option, terms in as_written.items()
        }

        alphabet, constraints = self._build_constraints(model_class, named)
        if dimensions:
            consistency.check_terms(dimensions, (*named["initial"], *named["require"]), None)
            constraints = consistency.add_unit_constraints(constraints, alphabet, table, dimensions)

        starts = constraints.find_starting_structures(alphabet, named["initial"])
        if dimensions and starts == [()] and constraints.has_valid_units:
            starts += consistency.list_starting_structures(alphabet, dimensions, constraints)
        max_size = self._choose_max_size(constraints, default_size, starts)

        requirements = self.requirements
        if requirements is not None:
            ranges = {_apply_centres(term, centres): ends for term, ends in requirements.coefficients.items()}
            requirements = replace(requirements, coefficients=ranges)
        return SearchSetup(
            model_class=replace(model_class, alphabet=alphabet, requirements=requirements),
            constraints=replace(constraints, max_size=max_size),
            starts=[start for start in starts if len(start) <= max_size],
        )

    def _build_constraints(self, model_class: ModelClass, named: NamedTerms) -> tuple[Alphabet, Constraints]:
        """Return the alphabet with the named terms added to it, and the constraints other than those of units."""
        options = self.options
        needed = (*named["initial"], *named["super_of"], *named["require"])
        for index in list_columns(needed):
            if index in self.table.unused:
                raise InputError(f"The constraints call for a column that cannot be used. {self.table.unused[index]}")
        alphabet = model_class.alphabet.extend_with((*needed, *_list_usable_factors(named["sub_of"], self.table)))

        if options.max_degree is None:
            max_degree = max([alphabet.default_max_degree, *map(alphabet.compute_cost, needed)])
        else:
            max_degree = max(options.max_degree, alphabet.least_max_degree)
        constraints = Constraints(
            max_size=math.inf if options.max_size is None else options.max_size,
            max_length=math.inf if options.max_length is None else options.max_length,
            max_degree=max_degree,
            sub_of=None if options.sub_of is None else named["sub_of"],
            super_of=named["super_of"],
            require=named["require"],
            forbid=named["forbid"],
            hierarchy=options.hierarchy,
            is_computable=build_range_test(model_class, self.table),
        )
        return alphabet, constraints

    def _choose_max_size(self, constraints: Constraints, default_size: float, starts: list[Structure]) -> float:
        """Return the most terms. A limit that the user did not set gives way to the terms that the user asked for."""
        if self.options.max_size is not None or self.options.refinement != "extended":
            default_size = math.inf
        limit = min(constraints.max_size, default_size, self.max_terms)
        return max(limit, min(map(len, starts)))

    def _read_terms(self, option: str) -> tuple[Term, ...]:
        """Parse the formula of an option that names terms."""
        formula = getattr(self.options, option)
        if formula is None:
            return ()
        try:
            return read_terms(
                formula, self.table.notation, pairs=bool(self.options.laws), all_levels=option in LIMITING_OPTIONS
            )
        except InputError as error:
            raise InputError(f"{option}: {error}") from None

    def _require_nonzero_coefficients(self) -> None:
        """Require each term whose coefficient may not be 0, as the search could otherwise leave it out."""
        if self.requirements is None:
            return
        for term, (low, high) in self.requirements.coefficients.items():
            if low <= 0 <= high:
                continue
            if term != ONE:
                self._named_terms["require"] += (term,)
            elif self.options.has_intercept is False:
                raise InputError("`coefficients` calls for a constant, and intercept=False rules it out. Drop one.")
            else:
                self.options = replace(self.options, intercept=True)


def _check_noise(noise: Noise, table: Table, options: Options) -> None:
    """Refuse a noise that does not suit the target or the other options."""
    reason = noise.explain_unsuitability(table)
    if reason:
        raise InputError(reason)
    if options.precision is not None and noise.link != IDENTITY:
        raise InputError(f'precision is an RMSE, which noise="{noise.name}" does not minimise. Drop it.')


def _check_start_size(named: NamedTerms, table: Table, options: Options) -> None:
    """Refuse too many starting terms. A step cannot stop half way, so the first one must fit in the time limit."""
    causes = [option for option in STARTING_OPTIONS if named[option]]
    terms = {term for option in causes for term in named[option]}
    count = len(terms)
    if options.hierarchy:
        causes.append("hierarchy")
        count = _count_divisors(terms)

    cause = " with ".join(causes)
    if count > MAX_TERMS:
        raise InputError(f"{cause} calls for {count:,} terms or more, and the limit is {MAX_TERMS:,}. Ask for fewer.")
    work = (len(table.sample) + REQUEST_SETTINGS.overhead_rows_per_term * count) * count**2
    seconds = work / REQUEST_SETTINGS.work_per_second
    if count > REQUEST_SETTINGS.max_size and seconds > (options.time_limit or math.inf):
        raise InputError(
            f"{cause} calls for {count:,} terms, and one step with so many can take {seconds:.2g} s. "
            "Raise time_limit, ask for fewer terms, or pass them to `fit`, which does not search."
        )


def _count_divisors(terms: set[Term]) -> int:
    """Return the number of divisors of some terms, or a lower bound if one term alone has too many to list."""
    most_of_one_term = 0
    for term in terms:
        count = math.prod(math.ceil(abs(exponent)) + 1 for _, exponent in term) - 1
        most_of_one_term = max(most_of_one_term, count)
    if most_of_one_term > MAX_TERMS:
        return most_of_one_term
    return len({divisor for term in terms for divisor in find_divisors(term)})


def _find_centres(alphabet: Alphabet, named: NamedTerms) -> dict[Atom, Atom]:
    """Map bare variables to the centred ones that they stand for.

    Those are the alphabet's centred variables, and any that a formula uses without also using the bare variable.
    """
    candidates = list(alphabet.letters)
    for option, terms in named.items():
        if option != "forbid":
            atoms = list_atoms(terms)
            candidates += [atom for atom in atoms if Atom(atom.column) not in atoms]
    return {Atom(atom.column): atom for atom in candidates if atom.centre}


def _apply_centres(term: Term, centres: dict[Atom, Atom]) -> Term:
    """Replace a term's bare variables by their centred ones. Multiplying by ONE restores the canonical form."""
    return multiply(ONE, tuple((centres.get(atom, atom), exponent) for atom, exponent in term))


def _list_usable_factors(terms: Structure, table: Table) -> list[Term]:
    """Return the factors of some terms that read only usable columns. A positive whole power counts as the first."""
    factors = []
    for term in terms:
        for atom, exponent in term:
            is_positive_whole = exponent >= 0 and exponent % 1 == 0
            factor = power(atom, 1 if is_positive_whole else exponent)
            if table.unused.keys().isdisjoint(list_columns([factor])):
                factors.append(factor)
    return factors
