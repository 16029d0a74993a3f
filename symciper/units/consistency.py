"""Keeping a search, or a given formula, dimensionally consistent."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.constraints import Constraints
from symciper.algebra.language import Language
from symciper.algebra.settings import ALGEBRA_SETTINGS
from symciper.algebra.shapes.roots import FITTED_POWER, ROOTS
from symciper.algebra.terms import (
    COMPOUND,
    ONE,
    TARGET,
    Atom,
    Structure,
    Term,
    atoms_in,
    divisors,
    lower_neighbours,
    power,
)
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.errors import InputError, listing, nearest
from symciper.fitting.model_class import ModelClass
from symciper.units.dimensions import Dimensions, Unit, read_unit
from symciper.units.monomials import UnitCompleter, monomials, spans
from symciper.units.settings import UNITS_SETTINGS

STARTS = 4

_LOOSEN = "pass coefficient_units=True to let numbers carry units"


def units_of(table: Table, spelled: Mapping[Any, Any], coefficient_units: bool) -> dict[int, Unit]:
    """Read the units of a table's columns. Categories need none, nor do columns that will not be used."""
    given = {str(name): unit for name, unit in spelled.items()}
    names = {i: c.name for i, c in enumerate(table.notation.columns) if c.levels is None and i not in table.unread}
    constants = {i for i in names if not coefficient_units and table.low[i] == table.high[i]}
    names = {i: name for i, name in names.items() if name in given or i not in table.unused or i in constants}
    names[TARGET.column] = table.notation.target
    if lacking := [name for name in names.values() if name not in given]:
        near = nearest(lacking[0], given.keys() - names.values())
        typo = f" It has {near!r}, which is no column." if near else ""
        raise InputError(f'units has no unit for {listing(lacking)}.{typo} Give each one, or "1" for a pure number.')
    units = {index: read_unit(given[name], name) for index, name in names.items()}
    if units[TARGET.column].zero and not coefficient_units:
        raise _arbitrary_zero(table.notation.target)
    return units


def with_constants(table: Table, units: dict[int, Unit]) -> Table:
    """Take back the constant columns that have a dimension. With pure coefficients, they are how G enters a law."""
    back = [i for i in table.unused if i in units and units[i].powers and table.low[i] == table.high[i] != 0]
    return replace(table, unused={i: note for i, note in table.unused.items() if i not in back})


def check_terms(dimensions: Dimensions, terms: Iterable[Term], constant: bool | None) -> None:
    """Name the first term that cannot be in an equation."""
    for term in terms:
        if not dimensions.allows(term):
            ways = "Change the term or the units" + f", or {_LOOSEN}" * (not dimensions.loose)
            raise InputError(f"The term {dimensions.notation.name(term)} {dimensions.fault(term)}. {ways}.")
    if constant and not dimensions.allows(ONE):
        raise InputError(f"The constant {dimensions.fault(ONE)}. Pass intercept=False, or {_LOOSEN}.")


def rules_out(model_class: ModelClass, names_terms: bool, dimensions: Dimensions) -> bool:
    """Whether no equation of a form is consistent, or none that another form lacks."""
    centred = not names_terms and any(atom.centre for atom in model_class.alphabet.letters)
    if not dimensions.is_sound(TARGET) or (centred and not dimensions.loose):
        return True
    return model_class.intercept not in (None, _intercept(model_class, dimensions))


def narrowed(model_class: ModelClass, table: Table, laws: Language | None, dimensions: Dimensions) -> ModelClass:
    """Return a form without the letters and the constant that units rule out."""
    alphabet = model_class.alphabet
    letters = {atom: powers for atom, powers in alphabet.letters.items() if dimensions.is_sound(atom)}
    for atom, value in _constants(alphabet, table).items():
        halves = bool(laws and laws.half_exponents and value > 0)
        letters[atom] = Powers(ALGEBRA_SETTINGS.max_exponent, 0, bool(laws and laws.negative_exponents), halves)
    families = dict(alphabet.families)
    measured = _measured(letters, dimensions)
    if all(atom in measured or atom.shape for atom in letters):
        families.pop(FITTED_POWER, None)
    if not dimensions.loose and not _has_group(letters, measured):
        families = {shape: powers for shape, powers in families.items() if shape in ROOTS.values()}
    return replace(
        model_class, alphabet=alphabet.with_atoms(letters, families), intercept=_intercept(model_class, dimensions)
    )


def constrained(constraints: Constraints, alphabet: Alphabet, table: Table, dimensions: Dimensions) -> Constraints:
    """Add units to some constraints. Where numbers carry units, any product of sound letters is consistent."""
    if dimensions.loose:
        return constraints
    constraints = replace(constraints, dimensions=dimensions.allows)
    values = _constants(alphabet, table)
    dress = UnitCompleter(alphabet, dimensions, values) if values else None
    return replace(constraints, leads=_leads(alphabet, dimensions, constraints), dress=dress)


def consistent_terms(
    alphabet: Alphabet, dimensions: Dimensions, constraints: Constraints, wanted: Floats | None
) -> Iterator[Term]:
    """Yield the cheapest legal products of the letters that have a dimension. Pure ones are a single move away."""
    if wanted is None:
        return
    measured = _measured(alphabet.letters, dimensions)
    # A difference is one move from either of its variables, so it is only listed if nothing else will do.
    plain = {atom: value for atom, value in measured.items() if not any(a in measured for a in atoms_in(atom.operands))}
    for letters in (plain, measured)[: 1 + (len(plain) < len(measured))]:
        terms = monomials(alphabet, letters, wanted)
        legal = (term for term in terms if not _obstacle(term, alphabet, constraints))
        if first := next(legal, None):
            yield first
            yield from legal
            return


def _leads(alphabet: Alphabet, dimensions: Dimensions, constraints: Constraints) -> tuple[Term, ...]:
    """Return stems from which one factor makes a consistent term: such terms, and their lower neighbours."""
    room = min(
        max(UNITS_SETTINGS.lead_cells // max(len(alphabet.factors), 1), UNITS_SETTINGS.min_leads),
        UNITS_SETTINGS.max_leads,
    )
    stems = _stems(consistent_terms(alphabet, dimensions, constraints, dimensions.wanted), alphabet, room)
    return tuple(dict.fromkeys(stems))


def check_possible(alphabet: Alphabet, table: Table, dimensions: Dimensions, constraints: Constraints) -> None:
    """Name what keeps every term out of an equation, or a column out of every term."""
    wanted, target = dimensions.wanted, table.notation.target
    if wanted is None:
        return
    read = {atom.column for atom in (*alphabet.letters, *(a for b in alphabet.letters for a in atoms_in(b.operands)))}
    for index, unit in dimensions.units.items():
        if unit.zero and index not in read and index not in table.unused:
            raise _arbitrary_zero(table.notation.columns[index].name)
    measured = _measured(alphabet.letters, dimensions)
    if dimensions.is_pure(wanted) and (not measured or any(a not in measured for a in alphabet.letters)):
        return
    if next(consistent_terms(alphabet, dimensions, constraints, wanted), None):
        return
    start = f"{target!r} has {dimensions.words(wanted)}"
    if term := next(consistent_terms(alphabet, dimensions, Constraints(), wanted), None):
        cost, option = alphabet.cost(term), _obstacle(term, alphabet, constraints)
        raise InputError(
            f"{start}, and the constraints rule out every term that has it. The simplest is "
            f"{table.notation.name(term)}, of degree {cost}. Loosen {option}, or {_LOOSEN}."
        )
    if _has_group(alphabet.letters, measured) if dimensions.is_pure(wanted) else spans(list(measured.values()), wanted):
        raise InputError(
            f"{start}, which takes negative or fractional powers of the columns that this language does not have, "
            f'or that their signs or zeros rule out. Use language="laws" and columns above 0, or {_LOOSEN}.'
        )
    raise InputError(
        f"{start}, and no product of powers of the columns has. Add the missing quantity as a column, "
        f"which may be a physical constant, or {_LOOSEN}."
    )


def first_structures(alphabet: Alphabet, dimensions: Dimensions, constraints: Constraints) -> list[Structure]:
    """Return the simplest equations. One move may not reach them."""
    terms = itertools.islice(consistent_terms(alphabet, dimensions, constraints, dimensions.wanted), STARTS)
    structures = (constraints.completed((term,)) for term in terms)
    return [structure for structure in structures if not constraints.against(structure, alphabet.cost)]


def _obstacle(term: Term, alphabet: Alphabet, constraints: Constraints) -> str | None:
    """Return the option that keeps a consistent term out of every equation."""
    if constraints.hierarchy and any(map(constraints.against_term, divisors(term) - {term})):
        return "hierarchy"
    limits = {"max_degree": constraints.max_degree, "max_length": constraints.max_length}
    return next((name for name in limits if alphabet.cost(term) > limits[name]), constraints.against_term(term))


def _constants(alphabet: Alphabet, table: Table) -> dict[Atom, float]:
    columns = (atom for atom in alphabet.letters if 0 <= atom.column < COMPOUND and not atom.shape)
    return {a: float(table.low[a.column]) for a in columns if table.low[a.column] == table.high[a.column]}


def _intercept(model_class: ModelClass, dimensions: Dimensions) -> bool | None:
    if model_class.link.multiplies and dimensions.units[TARGET.column].powers:
        return True  # it takes the logarithm of the unit
    return model_class.intercept if dimensions.allows(ONE) else False


def _measured(letters: Iterable[Atom], dimensions: Dimensions) -> dict[Atom, Floats]:
    found = {atom: dimensions.of(power(atom)) for atom in letters}
    return {atom: value for atom, value in found.items() if value is not None and not dimensions.is_pure(value)}


def _has_group(letters: Iterable[Atom], measured: dict[Atom, Floats]) -> bool:
    """Whether some product of the letters has no dimension."""
    values = list(measured.values())
    dependent = any(spans(values[:place], value) for place, value in enumerate(values))
    return dependent or any(atom not in measured for atom in letters)


def _stems(terms: Iterable[Term], alphabet: Alphabet, room: int) -> list[Term]:
    stems: dict[Term, None] = {}
    for term in terms:
        if len(stems) >= room:
            break
        stems |= dict.fromkeys(filter(alphabet.allows, (term, *lower_neighbours(term))))
    return list(stems)


def _arbitrary_zero(name: str) -> InputError:
    return InputError(
        f"{name!r} is on a scale with an arbitrary zero, such as degC, so its products mean nothing. Convert it to "
        f'kelvin, write "delta_degC" if it is a difference, or {_LOOSEN}.'
    )
