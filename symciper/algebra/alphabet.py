"""The alphabet: which atoms a search may use, what their powers cost, and how many terms there are."""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.notation import Notation
from symciper.algebra.pieces import is_held, is_test, tested
from symciper.algebra.settings import ALGEBRA_SETTINGS
from symciper.algebra.shapes.breaks import BREAKS
from symciper.algebra.shapes.shape import Shape
from symciper.algebra.terms import (
    COMPOUND,
    ONE,
    Atom,
    Structure,
    Term,
    atoms_in,
    fitted_atoms,
    is_fitted,
    multiply,
    power,
)
from symciper.arrays import Array, Floats

Series = tuple[int, ...]  # a generating function: entry c counts the choices that cost c


class Powers(NamedTuple):
    """The exponents that an atom may take, and what they cost.

    Attributes
    ----------
    cap
        The largest size of exponent.
    price
        The cost of using the atom at all, on top of its exponent's.
    negative, halves
        Whether negative and half-integer exponents are allowed.
    per
        How many steps of exponent cost 1. For a cube root, three do.
    """

    cap: float = math.inf
    price: int = 0
    negative: bool = False
    halves: bool = False
    per: int = 1

    @classmethod
    def of(cls, shape: Shape) -> "Powers":
        """Return the powers that take in all of those that a shape finds worth trying."""
        halves = any(exponent % 1 for exponent in shape.exponents)
        return cls(max(map(abs, shape.exponents)), shape.price, min(shape.exponents) < 0, halves)

    def allow(self, exponent: float) -> bool:
        return abs(exponent) <= self.cap and (exponent > 0 or self.negative) and (exponent % 1 == 0 or self.halves)

    def cost(self, exponent: float) -> int:
        # A half-integer costs its numerator, as high ones are far more often mimics than laws.
        return self.price + (max(2, int(2 * abs(exponent))) if exponent % 1 else math.ceil(abs(exponent) / self.per))

    @functools.lru_cache(maxsize=4096)  # noqa: B019  # keeping small tuples alive does no harm
    def series(self, top: int) -> Series:
        exponents = (sign * half / 2 for half in range(1, 2 * top * self.per + 1) for sign in (1, -1))
        costs = Counter(self.cost(exponent) for exponent in exponents if self.allow(exponent))
        return tuple(costs[cost] for cost in range(top + 1))

    def steps(self) -> list[float]:
        """Return the changes of exponent that one refinement may make."""
        steps = (1, -1, 0.5, -0.5, 2, -2) if self.negative or self.price else (1, 0.5) if self.halves else (1,)
        return [step for step in steps if self.allow(step)]


KINK, STEP = Powers(2), Powers(1, 1)  # a step must earn its place
BREAK_POWERS: dict[Shape, Powers] = {shape: STEP if shape.jumps else KINK for shape in BREAKS}


class Alphabet:
    """The atoms of one search.

    Parameters
    ----------
    notation
        The names of the columns.
    letters
        The atoms that can be listed, each with the powers that it may take.
    families
        Shapes that take any monomial in the columns as their operand, each with its powers. There are
        too many such atoms to list. Each costs its operand on top of its price.
    cuts
        The columns that may have kinks and steps, each with the places to try them at.
    """

    least_max_degree = 0  # a lower max_degree is raised to this

    def __init__(
        self,
        notation: Notation,
        letters: dict[Atom, Powers],
        families: dict[Shape, Powers] | None = None,
        cuts: dict[int, Floats] | None = None,
    ) -> None:
        self.notation, self.letters, self.families, self.cuts = notation, letters, families or {}, cuts or {}
        self.factors = tuple(power(atom, step) for atom, powers in letters.items() for step in powers.steps())
        self._factor_costs = np.array([self.cost(factor) for factor in self.factors], dtype=int)
        self._factors_on: dict[Atom | int, list[int]] = {}
        for index, ((atom, _),) in enumerate(self.factors):
            self._factors_on.setdefault(_exclusive(atom), []).append(index)
        self._counts: Series = (1,)
        self._priced: dict[tuple[Shape, Term], Powers | None] = {}

    @property
    def default_max_degree(self) -> int:
        """The highest degree of a term, unless the user says otherwise."""
        return ALGEBRA_SETTINGS.max_degree

    @property
    def has_fitted_atoms(self) -> bool:
        return bool(self.families)

    def including(self, terms: Iterable[Term]) -> "Alphabet":
        """Return an alphabet that can also spell some terms that the user asked for."""
        letters, families, terms = dict(self.letters), dict(self.families), list(terms)
        for atom, exponent in (factor for term in terms for factor in term):
            if is_held(atom) or is_test(atom):
                continue
            if is_fitted(atom) or (atom not in letters and self.powers(atom)):
                families.setdefault(atom.shape, Powers(2, 1, negative=True))
                continue
            known = self.powers(atom, letters) or Powers(math.inf if atom.level is None else 1)
            if atom.centre and Atom(atom.column) not in atoms_in(terms):
                letters.pop(Atom(atom.column), None)
            letters[atom] = Powers(
                max(known.cap, abs(exponent)),
                known.price or int(atom.column == COMPOUND),
                known.negative or exponent < 0,
                known.halves or exponent % 1 != 0,
            )
        same = (letters, families) == (self.letters, self.families)
        return self if same else self.with_atoms(letters, families)

    def with_atoms(self, letters: dict[Atom, Powers], families: dict[Shape, Powers]) -> "Alphabet":
        """Return an alphabet of the same kind with other letters and families."""
        return type(self)(self.notation, letters, families, self.cuts)

    def powers(self, atom: Atom, letters: dict[Atom, Powers] | None = None) -> Powers | None:
        """Return the powers that an atom may take, or None if it is not in the alphabet."""
        listed = (self.letters if letters is None else letters).get(atom)
        if listed or atom.shape not in self.families:
            return listed or (BREAK_POWERS.get(atom.shape) if self.cuts else None)
        family, operand = self.families[atom.shape], atom.operands[0]
        if (atom.shape, operand) not in self._priced:
            priced = family._replace(price=family.price + self.cost(operand))
            self._priced[atom.shape, operand] = priced if self.allows(operand) else None
        return self._priced[atom.shape, operand]

    def allows(self, term: Term) -> bool:
        powers = [self.powers(atom) for atom, _ in term]
        return (
            all(known and known.allow(exponent) for known, (_, exponent) in zip(powers, term, strict=True))
            and len({_exclusive(atom) for atom, _ in term}) == len(term)
            and term != ONE
        )

    def allows_structure(self, structure: Structure) -> bool:
        """Whether some terms, each of which is allowed, may stand together."""
        return True

    def adopted(self, equation: Equation) -> Structure:
        """Return as much of an equation from another alphabet as this one can spell."""
        return tuple(filter(self.counts, equation.terms))

    def counts(self, term: Term) -> bool:
        """Whether a term is among those that `count` counts, which have no fitted atom inside another."""
        return self.allows(term) and not any(fitted_atoms(atom.operands) for atom, _ in term)

    def cost(self, term: Term) -> int:
        """Return a term's degree, which for a polynomial is the sum of its exponents."""
        return sum((self.powers(atom) or Powers()).cost(exponent) for atom, exponent in term)

    def place_bits(self, column: int) -> float:
        """Return the code for where a column breaks. It is paid once, however many factors share the break."""
        return math.log2(len(self.cuts[column])) if column in self.cuts else 0.0

    def fork_bits(self, test: Atom) -> float:
        """Return the code for a node of a tree that is no leaf: a bit, its column or level, and its place."""
        return 1 + math.log2(max(self.count(1), 1)) + self.place_bits(tested(test)[0])

    def costs_after(self, stem: Term) -> Array:
        """Return the cost of the stem times each factor, or 0 where that is no legal term."""
        cost = self.cost(stem)
        costs: Array = self._factor_costs + cost
        for atom, exponent in stem:
            for index in self._factors_on.get(_exclusive(atom), ()):
                ((other, step),), powers = self.factors[index], self.letters.get(atom, Powers())
                rest, now = cost - powers.cost(exponent), exponent + step
                if other != atom or (now and not powers.allow(now)):
                    costs[index] = 0
                else:
                    costs[index] = rest + (powers.cost(now) if now else 0)
        return costs

    def multiples(self, stems: Iterable[Term]) -> list[Term]:
        """Return the legal terms that are one of the stems times one factor."""
        products = (multiply(stem, factor) for stem in stems for factor in self.factors)
        return [term for term in dict.fromkeys(products) if self.allows(term)]

    def count(self, cost: int) -> int:
        """Return the number of legal terms of a cost: C(p + d - 1, d) for p plain variables."""
        if cost >= len(self._counts):
            self._counts = self._count_up_to(max(8, 1 << cost.bit_length()))
        return self._counts[cost]

    def _listed(self, top: int) -> Counter[Series]:
        """Count the letters by their series of powers. A category is one."""
        levels = Counter(atom.column for atom in self.letters if atom.level is not None)
        kinds = Counter((0, count) + (0,) * (top - 1) for count in levels.values())
        for powers, count in Counter(p for atom, p in self.letters.items() if atom.level is None).items():
            kinds[powers.series(top)] += count
        return kinds

    def _count_up_to(self, top: int) -> Series:
        kinds = self._listed(top)
        for powers in BREAK_POWERS.values() if self.cuts else ():
            kinds[powers.series(top)] += len(self.cuts)
        if self.families:
            columns = Counter(
                p.series(top) for atom, p in self.letters.items() if 0 <= atom.column < COMPOUND or atom.shape.subtracts
            )
            operands = choices(tuple(columns.items()), top)
            for shape, family in self.families.items():
                # A power of a monomial is a product of powers, so those shapes take only one variable.
                for cost in range(1, 2 if shape.exponent([1.0]) else top - family.price):
                    kinds[family._replace(price=family.price + cost).series(top)] += operands[cost]
        return choices(tuple(kinds.items()), top)


def _exclusive(atom: Atom) -> Atom | int:
    """Return a key that is shared by atoms which cannot be in one term: the levels of a category."""
    return atom.column if atom.level is not None else atom


@functools.lru_cache(maxsize=256)
def choices(kinds: Sequence[tuple[Series, int]], top: int) -> Series:
    """Count the products in which each atom is absent or takes one of its powers: ∏ (1 + series)^atoms."""
    total = np.array([1] + [0] * top, dtype=object)
    for series, atoms in kinds:
        steps, raised = [(j, count) for j, count in enumerate(series) if count], [1]
        for k in range(1, top + 1):  # Miller's recurrence for a power of a series
            raised.append(sum(((atoms + 1) * j - k) * count * raised[k - j] for j, count in steps if j <= k) // k)
        total = np.convolve(total, np.array(raised, dtype=object))[: top + 1]
    return tuple(total)
