"""Finding the cheapest monomials of a given dimension, as in the Buckingham π theorem.

The exponents of such a monomial solve a linear system, with one equation for each base dimension. A largest set of
atoms with independent dimensions are the *pivots*, and the other atoms are *free*. The free exponents are listed from
the cheapest up, and each choice determines the exponents of the pivots.

For example, to make a length from a time t, a speed v and an acceleration g, take t and v as the pivots. The exponents
0, 1 and -1 of g then give ``v*t``, ``g*t**2`` and ``v**2/g``.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from symciper.algebra.alphabet import Alphabet, Powers, list_half_integers
from symciper.algebra.nested_sums import find_operand_scale
from symciper.algebra.shapes.roots import ROOTS
from symciper.algebra.shapes.sums import LAYOUT_BY_SHAPE
from symciper.algebra.terms import ONE, Atom, Term, build_term, compound, is_fitted, multiply, power
from symciper.arrays import Floats
from symciper.units.dimensions import DimensionError, Dimensions
from symciper.units.settings import UNITS_SETTINGS

_SPAN_TOLERANCE = 1e-9


def generate_monomials(alphabet: Alphabet, dimensions: Mapping[Atom, Floats], wanted: Floats) -> Iterator[Term]:
    """Yield the legal products of some letters that have the wanted dimension, roughly in order of cost.

    ``dimensions`` maps each of those letters to its dimension.
    """
    if not is_in_span(list(dimensions.values()), wanted):
        return
    pivots = _choose_pivots(dimensions)
    free_atoms = [atom for atom in dimensions if atom not in pivots]
    pivot_matrix = _stack([dimensions[atom] for atom in pivots], len(wanted))
    free_matrix = _stack([dimensions[atom] for atom in free_atoms], len(wanted))

    free_exponents = _list_cheapest_exponents([alphabet.letters[atom] for atom in free_atoms])
    pivot_exponents = ((wanted - free_exponents @ free_matrix) @ np.linalg.pinv(pivot_matrix)).round(9)
    may_be_negative = np.array([alphabet.letters[atom].negative for atom in pivots], dtype=bool)
    has_legal_signs = ((pivot_exponents >= 0) | may_be_negative).all(axis=1)
    solutions = np.hstack([pivot_exponents, free_exponents])[has_legal_signs]

    # An exponent costs roughly its size, plus 1 if it is a half, or plus 2 if it is any other fraction.
    rough_costs = (np.ceil(np.abs(solutions)) + (solutions % 1 != 0) + (solutions % 0.5 != 0)).sum(axis=1)
    atoms = pivots + free_atoms
    for exponents in solutions[np.argsort(rough_costs, kind="stable")].tolist():
        factors = [_build_factor(atom, exponent) for atom, exponent in zip(atoms, exponents, strict=True) if exponent]
        term = build_term(dict(factors))
        if alphabet.allows(term):
            yield term


class UnitCompleter:
    """Multiplies a term, and each operand in it that has a fitted scale, by the physical constants that it lacks.

    The data cannot tell ``m1*m2/r**2`` from ``G*m1*m2/r**2``, since G is the same in every row. Only the units can.

    Parameters
    ----------
    alphabet, dimensions
        The alphabet of the search, and its check of dimensions.
    constants
        The columns that are physical constants, each with its value.
    """

    def __init__(self, alphabet: Alphabet, dimensions: Dimensions, constants: Mapping[Atom, float]) -> None:
        self.alphabet = alphabet
        self.dimensions = dimensions
        self.constants = constants
        self._constant_dimensions: dict[Atom, Floats] = {}
        for atom in constants:
            dimension = dimensions.compute_dimension(power(atom))
            if dimension is not None:
                self._constant_dimensions[atom] = dimension
        self._get_cheapest_product = functools.cache(self._find_cheapest_product)

    def __call__(self, term: Term) -> Term:
        """Return the term with the constants that make it consistent, or unchanged if that cannot be done."""
        if self.dimensions.allows(term):
            return term
        try:
            completed = self._complete_atoms(term)
            completed = multiply(completed, self._find_missing_constants(completed, self.dimensions.required_dimension))
        except (DimensionError, ArithmeticError):
            return term
        return completed if self.alphabet.allows(completed) else term

    def _complete_atoms(self, term: Term) -> Term:
        return build_term({self._complete_atom(atom): exponent for atom, exponent in term})

    def _complete_atom(self, atom: Atom) -> Atom:
        """Give each operand of a fitted atom the right dimension, and rescale its parameter to keep the atom's value.

        Operands must be dimensionless, except in a sum such as ``u0 + k0*u1``, where they must match the first.
        """
        if not is_fitted(atom):
            return atom
        operands = list(map(self._complete_atoms, atom.operands))
        parameters = list(atom.parameters)
        layout = LAYOUT_BY_SHAPE.get(atom.shape)
        must_match_first = layout is not None and layout.normalized == "operand"
        wanted = self.dimensions.compute_dimension(operands[0]) if must_match_first else self.dimensions.dimensionless
        for index, operand in enumerate(operands):
            scale = find_operand_scale(atom.shape, index)
            if scale is None:
                continue
            missing = self._find_missing_constants(operand, wanted)
            if all(constant in self.constants for constant, _ in missing):  # a root of a constant has no listed value
                value = math.prod(self.constants[constant] ** exponent for constant, exponent in missing)
                operands[index] = multiply(operand, missing)
                parameters[scale.parameter_index] /= value**scale.exponent
        return atom._replace(operands=tuple(operands), parameters=tuple(parameters))

    def _find_missing_constants(self, term: Term, wanted: Floats | None) -> Term:
        """Return the product of constants that gives a term the wanted dimension, or `ONE` if none helps."""
        dimension = self.dimensions.compute_dimension(term)
        if wanted is None or dimension is None or self.dimensions.is_dimensionless(wanted - dimension):
            return ONE
        return self._get_cheapest_product(tuple(wanted - dimension))

    def _find_cheapest_product(self, wanted: tuple[float, ...]) -> Term:
        return next(generate_monomials(self.alphabet, self._constant_dimensions, np.array(wanted)), ONE)


def is_in_span(dimensions: Sequence[Floats], wanted: Floats) -> bool:
    """Return whether the wanted dimension is a linear combination of some dimensions, and so a product of powers."""
    basis = _stack(dimensions, len(wanted))
    projection = wanted @ np.linalg.pinv(basis, _SPAN_TOLERANCE) @ basis
    return bool(np.allclose(projection, wanted, rtol=0, atol=_SPAN_TOLERANCE))


def _stack(dimensions: Sequence[Floats], base_count: int) -> Floats:
    """Return dimensions as the rows of a matrix, which has the right shape even if there are none."""
    return np.reshape(dimensions, (len(dimensions), base_count))


def _choose_pivots(dimensions: Mapping[Atom, Floats]) -> list[Atom]:
    """Choose a largest set of atoms with independent dimensions, greedily from the simplest dimension up."""
    pivots: list[Atom] = []
    for atom in sorted(dimensions, key=lambda atom: np.abs(dimensions[atom]).sum()):
        if not is_in_span([dimensions[pivot] for pivot in pivots], dimensions[atom]):
            pivots.append(atom)
    return pivots


def _list_cheapest_exponents(letter_powers: list[Powers]) -> Floats:
    """Return the cheapest combinations of exponents that some letters can take, one in each row, cheapest first."""
    max_cost = UNITS_SETTINGS.max_free_exponent_cost
    candidates = list_half_integers(max_cost)
    options = []  # for each letter, its (cost, exponent) pairs in rising order
    for powers in letter_powers:
        options.append(
            sorted((powers.compute_cost(exponent), exponent) for exponent in candidates if powers.allows(exponent))
        )

    def generate_combinations(total_cost: int, first_letter: int) -> Iterator[dict[int, float]]:
        """Yield the nonzero exponents, by letter index from ``first_letter`` on, that cost exactly ``total_cost``."""
        if total_cost == 0:
            yield {}
            return
        for letter in range(first_letter, len(options)):
            for cost, exponent in options[letter]:
                if cost > total_cost:
                    break
                for rest in generate_combinations(total_cost - cost, letter + 1):
                    yield {letter: exponent, **rest}

    by_cost = itertools.chain.from_iterable(generate_combinations(cost, 0) for cost in range(max_cost + 1))
    combinations = list(itertools.islice(by_cost, UNITS_SETTINGS.max_exponent_combinations))
    rows = np.zeros((len(combinations), len(letter_powers)))
    for row, exponents in zip(rows, combinations, strict=True):
        row[list(exponents)] = list(exponents.values())
    return rows


def _build_factor(atom: Atom, exponent: float) -> tuple[Atom, float]:
    """Return a power as a factor of a term. An exponent such as 2/3 becomes a whole power of a root."""
    if exponent % 0.5:
        fraction = Fraction(exponent).limit_denominator(1000)
        if fraction.denominator in ROOTS:
            return compound(ROOTS[fraction.denominator], power(atom)), fraction.numerator
    if exponent % 1:
        return atom, exponent
    return atom, int(exponent)
