"""The cheapest monomials of a given dimension.

Their exponents solve a linear system. Atoms with independent dimensions are its pivots. The exponents of
the others, which span its null space, are listed from the cheapest up, and the pivots' then follow.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from symciper.algebra import nests
from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.shapes.roots import ROOTS
from symciper.algebra.shapes.sums import SLOTS
from symciper.algebra.terms import ONE, Atom, Term, compound, is_fitted, multiply, power, term_of
from symciper.arrays import Floats
from symciper.units.dimensions import Dimensions, Mismatch

MAX_TRIALS = 4_000
MAX_COST = 12  # of the exponents that are listed


def monomials(alphabet: Alphabet, dimensions: Mapping[Atom, Floats], wanted: Floats) -> Iterator[Term]:
    """Yield the alphabet's products of some letters that have a dimension, about in order of cost."""
    if not spans(list(dimensions.values()), wanted):
        return
    pivots: list[Atom] = []
    for atom in sorted(dimensions, key=lambda atom: np.abs(dimensions[atom]).sum()):
        if not spans([dimensions[pivot] for pivot in pivots], dimensions[atom]):
            pivots.append(atom)
    others = [atom for atom in dimensions if atom not in pivots]
    basis, rest = (np.reshape([dimensions[a] for a in atoms], (len(atoms), len(wanted))) for atoms in (pivots, others))
    listed = _exponents([alphabet.letters[atom] for atom in others])
    solved = ((wanted - listed @ rest) @ np.linalg.pinv(basis)).round(9)
    signed = np.array([alphabet.letters[atom].negative for atom in pivots], dtype=bool)
    rows = np.hstack([solved, listed])[((solved >= 0) | signed).all(axis=1)]
    costs = (np.ceil(np.abs(rows)) + (rows % 1 != 0) + (rows % 0.5 != 0)).sum(axis=1)
    for row in rows[np.argsort(costs, kind="stable")].tolist():
        term = term_of(dict(_factor(*pair) for pair in zip(pivots + others, row, strict=True) if pair[1]))
        if alphabet.allows(term):
            yield term


class UnitCompleter:
    """Multiplies a term, and each operand in it that has a fitted scale, by the constants that it lacks.

    Parameters
    ----------
    values
        The columns that are physical constants, each with its value.
    """

    def __init__(self, alphabet: Alphabet, dimensions: Dimensions, values: Mapping[Atom, float]) -> None:
        self.alphabet, self.dimensions, self.values = alphabet, dimensions, values
        self._measured = {atom: value for atom in values if (value := dimensions.of(power(atom))) is not None}
        self._product = functools.cache(self._cheapest)

    def __call__(self, term: Term) -> Term:
        if self.dimensions.allows(term):
            return term
        try:
            dressed = self._dress_atoms(term)
            dressed = multiply(dressed, self._lacking(dressed, self.dimensions.wanted))
        except (Mismatch, ArithmeticError):
            return term
        return dressed if self.alphabet.allows(dressed) else term

    def _dress_atoms(self, term: Term) -> Term:
        return term_of({self._dress_atom(atom): exponent for atom, exponent in term})

    def _dress_atom(self, atom: Atom) -> Atom:
        """Make each operand a pure number or, in a sum that an operand leads, give it the dimension of that."""
        if not is_fitted(atom):
            return atom
        operands, numbers = list(map(self._dress_atoms, atom.operands)), list(atom.parameters)
        is_led = atom.shape in SLOTS and SLOTS[atom.shape].lead == "operand"
        wanted = self.dimensions.of(operands[0]) if is_led else self.dimensions.pure
        for place, operand in enumerate(operands):
            scale = nests.scale_of_operand(atom.shape, place)
            lacking = self._lacking(operand, wanted) if scale else ONE
            if scale and self.values.keys() >= dict(lacking).keys():  # and so has no root of a constant
                size = math.prod(self.values[constant] ** exponent for constant, exponent in lacking)
                operands[place] = multiply(operand, lacking)
                numbers[scale.place] /= size**scale.exponent
        return atom._replace(operands=tuple(operands), parameters=tuple(numbers))

    def _lacking(self, term: Term, wanted: Floats | None) -> Term:
        dimension = self.dimensions.of(term)
        if wanted is None or dimension is None or self.dimensions.is_pure(wanted - dimension):
            return ONE
        return self._product(tuple(wanted - dimension))

    def _cheapest(self, wanted: tuple[float, ...]) -> Term:
        return next(monomials(self.alphabet, self._measured, np.array(wanted)), ONE)


def spans(dimensions: Sequence[Floats], wanted: Floats) -> bool:
    """Whether some product of any powers of these dimensions is the wanted one."""
    basis = np.reshape(dimensions, (len(dimensions), len(wanted)))
    return bool(np.allclose(wanted @ np.linalg.pinv(basis, 1e-9) @ basis, wanted, rtol=0, atol=1e-9))


def _exponents(letters: list[Powers]) -> Floats:
    """Return the cheapest rows of exponents that some letters can take."""
    halves = [sign * half / 2 for half in range(1, 2 * MAX_COST + 1) for sign in (1, -1)]
    choices = [sorted((powers.cost(e), e) for e in halves if powers.allow(e)) for powers in letters]

    def costing(total: int, first: int) -> Iterator[dict[int, float]]:
        if not total:
            yield {}
        for place in range(first, len(letters) if total else 0):
            for cost, exponent in itertools.takewhile(lambda choice: choice[0] <= total, choices[place]):
                yield from ({place: exponent, **rest} for rest in costing(total - cost, place + 1))

    found = list(itertools.islice((row for total in range(MAX_COST + 1) for row in costing(total, 0)), MAX_TRIALS))
    rows = np.zeros((len(found), len(letters)))
    for row, exponents in zip(rows, found, strict=True):
        row[list(exponents)] = list(exponents.values())
    return rows


def _factor(atom: Atom, exponent: float) -> tuple[Atom, float]:
    """Spell a power, as one of a root if it has to be."""
    if exponent % 0.5 and (ratio := Fraction(exponent).limit_denominator(1000)).denominator in ROOTS:
        return compound(ROOTS[ratio.denominator], ((atom, 1),)), ratio.numerator
    return atom, exponent if exponent % 1 else int(exponent)
