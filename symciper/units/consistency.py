"""Keeping a search, or a given formula, dimensionally consistent.

The functions here read the units of a table, remove from a model class what the units rule out, and add the units to
the constraints. If no equation can be consistent, they raise an error that names the cause.
"""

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
    find_divisors,
    generate_lower_neighbours,
    list_atoms,
    power,
)
from symciper.arrays import Floats
from symciper.data.table import Table
from symciper.errors import InputError, find_closest_name, format_items
from symciper.fitting.model_class import ModelClass
from symciper.units.dimensions import Dimensions, Unit, read_unit
from symciper.units.monomials import UnitCompleter, generate_monomials, is_in_span
from symciper.units.settings import UNITS_SETTINGS

_COEFFICIENT_UNITS_HINT = "pass coefficient_units=True to let numbers carry units"


def read_table_units(table: Table, user_units: Mapping[Any, Any], coefficient_units: bool) -> dict[int, Unit]:
    """Read the units of a table's columns and target, by column index. Categories and unused columns need none."""
    units_by_name = {str(name): unit for name, unit in user_units.items()}
    names = {}
    for index, column in enumerate(table.notation.columns):
        if column.levels is not None or index in table.unread:
            continue
        may_be_physical_constant = not coefficient_units and table.low[index] == table.high[index]
        if column.name in units_by_name or index not in table.unused or may_be_physical_constant:
            names[index] = column.name
    names[TARGET.column] = table.notation.target

    missing = [name for name in names.values() if name not in units_by_name]
    if missing:
        similar_name = find_closest_name(missing[0], units_by_name.keys() - names.values())
        typo = f" It has {similar_name!r}, which is no column." if similar_name else ""
        raise InputError(
            f'units has no unit for {format_items(missing)}.{typo} Give each one, or "1" for a pure number.'
        )
    units = {index: read_unit(units_by_name[name], name) for index, name in names.items()}
    if units[TARGET.column].zero and not coefficient_units:
        raise _build_arbitrary_zero_error(table.notation.target)
    return units


def restore_constant_columns(table: Table, units: dict[int, Unit]) -> Table:
    """Return the table with its constant columns in use again, if they have a dimension and are not 0.

    When coefficients are pure numbers, such a column is the only way for a constant such as G to enter a law.
    """
    unused = {}
    for index, note in table.unused.items():
        has_dimension = index in units and bool(units[index].powers)
        if not (has_dimension and table.low[index] == table.high[index] != 0):
            unused[index] = note
    return replace(table, unused=unused)


def check_terms(dimensions: Dimensions, terms: Iterable[Term], constant: bool | None) -> None:
    """Raise an `InputError` for the first inconsistent term, or for the intercept if ``constant`` asks for one."""
    for term in terms:
        if not dimensions.allows(term):
            advice = "Change the term or the units"
            if not dimensions.coefficient_units:
                advice += f", or {_COEFFICIENT_UNITS_HINT}"
            name = dimensions.notation.format_term(term)
            raise InputError(f"The term {name} {dimensions.describe_mismatch(term)}. {advice}.")
    if constant and not dimensions.allows(ONE):
        raise InputError(
            f"The constant {dimensions.describe_mismatch(ONE)}. Pass intercept=False, or {_COEFFICIENT_UNITS_HINT}."
        )


def is_ruled_out(model_class: ModelClass, user_names_terms: bool, dimensions: Dimensions) -> bool:
    """Return whether a model class has no consistent equation, or none that another model class lacks."""
    if not dimensions.is_consistent(TARGET):
        return True
    is_centred = not user_names_terms and any(atom.centre for atom in model_class.alphabet.letters)
    if is_centred and not dimensions.coefficient_units:
        return True
    return model_class.intercept not in (None, _choose_intercept(model_class, dimensions))


def restrict_model_class(
    model_class: ModelClass, table: Table, laws: Language | None, dimensions: Dimensions
) -> ModelClass:
    """Return a model class without the letters, families and intercept that the units rule out."""
    alphabet = model_class.alphabet
    letters = {atom: powers for atom, powers in alphabet.letters.items() if dimensions.is_consistent(atom)}
    for atom, value in _find_constant_columns(alphabet, table).items():
        letters[atom] = Powers(
            max_exponent=ALGEBRA_SETTINGS.max_exponent,
            negative=laws is not None and laws.negative_exponents,
            halves=laws is not None and laws.half_exponents and value > 0,
        )

    families = dict(alphabet.families)
    dimensional = _select_dimensional(letters, dimensions)
    # A fitted power needs a dimensionless column, and every other family but the roots a dimensionless operand.
    if all(atom in dimensional or atom.shape for atom in letters):
        families.pop(FITTED_POWER, None)
    if not dimensions.coefficient_units and not _has_dimensionless_group(letters, dimensional):
        families = {shape: powers for shape, powers in families.items() if shape in ROOTS.values()}
    return replace(
        model_class,
        alphabet=alphabet.with_atoms(letters, families),
        intercept=_choose_intercept(model_class, dimensions),
    )


def add_unit_constraints(
    constraints: Constraints, alphabet: Alphabet, table: Table, dimensions: Dimensions
) -> Constraints:
    """Return the constraints with dimensional consistency added."""
    if dimensions.coefficient_units:  # any product of consistent letters is then consistent
        return constraints
    constraints = replace(constraints, has_valid_units=dimensions.allows)
    constants = _find_constant_columns(alphabet, table)
    completer = UnitCompleter(alphabet, dimensions, constants) if constants else None
    extra_stems = _list_extra_stems(alphabet, dimensions, constraints)
    return replace(constraints, extra_stems=extra_stems, complete_units=completer)


def list_starting_structures(alphabet: Alphabet, dimensions: Dimensions, constraints: Constraints) -> list[Structure]:
    """Return the simplest consistent structures for a search to start from, since one move may not reach them."""
    terms = _generate_consistent_terms(alphabet, dimensions, constraints)
    structures = []
    for term in itertools.islice(terms, UNITS_SETTINGS.starting_terms):
        structure = constraints.add_implied_terms((term,))
        if not constraints.find_violation(structure, alphabet.compute_cost):
            structures.append(structure)
    return structures


def check_feasible(alphabet: Alphabet, table: Table, dimensions: Dimensions, constraints: Constraints) -> None:
    """Raise an `InputError` if no term can be consistent, or if an arbitrary zero keeps a column out of every term."""
    wanted = dimensions.required_dimension
    if wanted is None:
        return
    _check_arbitrary_zeros(alphabet, table, dimensions)
    dimensional = _select_dimensional(alphabet.letters, dimensions)
    has_dimensionless_letter = any(atom not in dimensional for atom in alphabet.letters)
    if dimensions.is_dimensionless(wanted) and (has_dimensionless_letter or not dimensional):
        return
    if next(_generate_consistent_terms(alphabet, dimensions, constraints), None):
        return

    # No term will do. The cause lies in the constraints, in the language or in the columns.
    prefix = f"{table.notation.target!r} has {dimensions.describe(wanted)}"
    simplest = next(_generate_consistent_terms(alphabet, dimensions, Constraints()), None)
    if simplest:
        option = _find_blocking_option(simplest, alphabet, constraints)
        raise InputError(
            f"{prefix}, and the constraints rule out every term that has it. The simplest is "
            f"{table.notation.format_term(simplest)}, of degree {alphabet.compute_cost(simplest)}. "
            f"Loosen {option}, or {_COEFFICIENT_UNITS_HINT}."
        )
    if dimensions.is_dimensionless(wanted):
        has_solution = _has_dimensionless_group(alphabet.letters, dimensional)
    else:
        has_solution = is_in_span(list(dimensional.values()), wanted)
    if has_solution:
        raise InputError(
            f"{prefix}, which takes negative or fractional powers of the columns that this language does not have, "
            'or that their signs or zeros rule out. Use language="laws" and columns above 0, '
            f"or {_COEFFICIENT_UNITS_HINT}."
        )
    raise InputError(
        f"{prefix}, and no product of powers of the columns has. Add the missing quantity as a column, "
        f"which may be a physical constant, or {_COEFFICIENT_UNITS_HINT}."
    )


def _check_arbitrary_zeros(alphabet: Alphabet, table: Table, dimensions: Dimensions) -> None:
    """Raise an `InputError` for a column in a unit such as degC that no letter reads, not even in a difference."""
    read_columns = set()
    for letter in alphabet.letters:
        read_columns.add(letter.column)
        read_columns.update(atom.column for atom in list_atoms(letter.operands))
    for index, unit in dimensions.units.items():
        if unit.zero and index not in read_columns and index not in table.unused:
            raise _build_arbitrary_zero_error(table.notation.columns[index].name)


def _generate_consistent_terms(alphabet: Alphabet, dimensions: Dimensions, constraints: Constraints) -> Iterator[Term]:
    """Yield the cheapest legal terms with the target's dimension.

    Only letters that have a dimension are used, since a dimensionless factor is a single move away.
    """
    wanted = dimensions.required_dimension
    if wanted is None:
        return
    dimensional = _select_dimensional(alphabet.letters, dimensions)
    # A difference is one move from either of its variables, so differences are used only if nothing else will do.
    simple = {}
    for atom, dimension in dimensional.items():
        if not any(inner in dimensional for inner in list_atoms(atom.operands)):
            simple[atom] = dimension
    letter_sets = [simple, dimensional] if len(simple) < len(dimensional) else [simple]

    for letters in letter_sets:
        terms = generate_monomials(alphabet, letters, wanted)
        legal_terms = (term for term in terms if not _find_blocking_option(term, alphabet, constraints))
        first = next(legal_terms, None)
        if first:
            yield first
            yield from legal_terms
            return


def _list_extra_stems(alphabet: Alphabet, dimensions: Dimensions, constraints: Constraints) -> tuple[Term, ...]:
    """Return stems from which one factor makes a consistent term: the cheapest such terms and their neighbours."""
    affordable = UNITS_SETTINGS.extra_stem_columns // max(len(alphabet.factors), 1)
    max_stems = min(max(affordable, UNITS_SETTINGS.min_extra_stems), UNITS_SETTINGS.max_extra_stems)
    stems: dict[Term, None] = {}  # an ordered set
    for term in _generate_consistent_terms(alphabet, dimensions, constraints):
        if len(stems) >= max_stems:
            break
        for stem in (term, *generate_lower_neighbours(term)):
            if alphabet.allows(stem):
                stems[stem] = None
    return tuple(stems)


def _find_blocking_option(term: Term, alphabet: Alphabet, constraints: Constraints) -> str | None:
    """Return the option that keeps a consistent term out of every equation, or None."""
    if constraints.hierarchy and any(map(constraints.find_term_violation, find_divisors(term) - {term})):
        return "hierarchy"
    cost = alphabet.compute_cost(term)
    if cost > constraints.max_degree:
        return "max_degree"
    if cost > constraints.max_length:
        return "max_length"
    return constraints.find_term_violation(term)


def _find_constant_columns(alphabet: Alphabet, table: Table) -> dict[Atom, float]:
    """Return the letters that are plain columns with the same value in every row, each with that value."""
    constants = {}
    for atom in alphabet.letters:
        is_plain_column = 0 <= atom.column < COMPOUND and not atom.shape
        if is_plain_column and table.low[atom.column] == table.high[atom.column]:
            constants[atom] = float(table.low[atom.column])
    return constants


def _choose_intercept(model_class: ModelClass, dimensions: Dimensions) -> bool | None:
    """Return whether the equation must have an intercept, given the units. None leaves that to the fit."""
    if model_class.link.is_multiplicative and dimensions.units[TARGET.column].powers:
        return True  # the intercept absorbs the logarithm of the target's unit
    return model_class.intercept if dimensions.allows(ONE) else False


def _select_dimensional(letters: Iterable[Atom], dimensions: Dimensions) -> dict[Atom, Floats]:
    """Return the letters that are not dimensionless, each with its dimension."""
    dimensional = {}
    for atom in letters:
        dimension = dimensions.compute_dimension(power(atom))
        if dimension is not None and not dimensions.is_dimensionless(dimension):
            dimensional[atom] = dimension
    return dimensional


def _has_dimensionless_group(letters: Iterable[Atom], dimensional: dict[Atom, Floats]) -> bool:
    """Return whether some product of powers of the letters is dimensionless."""
    vectors = list(dimensional.values())
    are_dependent = any(is_in_span(vectors[:index], vector) for index, vector in enumerate(vectors))
    return are_dependent or any(atom not in dimensional for atom in letters)


def _build_arbitrary_zero_error(name: str) -> InputError:
    return InputError(
        f"{name!r} is on a scale with an arbitrary zero, such as degC, so its products mean nothing. Convert it to "
        f'kelvin, write "delta_degC" if it is a difference, or {_COEFFICIENT_UNITS_HINT}.'
    )
