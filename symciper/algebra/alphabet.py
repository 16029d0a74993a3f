"""The alphabet of a search: which atoms it may use, what their powers cost, and how many terms there are.

The *cost* of a term generalises the degree of a monomial: ``x**2*z`` costs 3, and a function adds a price. The code
length of a structure depends on how many terms there are of each cost. They are far too many to list, so they are
counted with generating functions, that is, power series in which the coefficient of ``t**c`` is the number of choices
that cost ``c``.

A variable ``x`` that may be absent, or have the exponent 1 or 2, has the series ``1 + t + t**2``. The series of
independent choices multiply. So two such variables give ``1 + 2*t + 3*t**2 + 2*t**3 + t**4``, where the 3 counts
``x**2``, ``x*z`` and ``z**2``.
"""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.notation import Notation
from symciper.algebra.pieces import get_column_and_level, is_fixed_break, is_test
from symciper.algebra.settings import ALGEBRA_SETTINGS
from symciper.algebra.shapes.breaks import BREAKS
from symciper.algebra.shapes.shape import Shape
from symciper.algebra.terms import (
    COMPOUND,
    ONE,
    Atom,
    Structure,
    Term,
    is_fitted,
    list_atoms,
    list_fitted_atoms,
    multiply,
    power,
)
from symciper.arrays import Array, Floats

Series = tuple[int, ...]  # a truncated generating function: entry c is the number of choices that cost c


class Powers(NamedTuple):
    """The exponents that an atom may take, and what they cost.

    Attributes
    ----------
    max_exponent
        The largest size of an exponent.
    price
        The cost of using the atom at all, which is added to the cost of its exponent.
    negative, halves
        Whether negative exponents, and half-integer exponents, are allowed.
    steps_per_cost
        How many unit steps of the exponent cost 1. For a cube root, three do.
    """

    max_exponent: float = math.inf
    price: int = 0
    negative: bool = False
    halves: bool = False
    steps_per_cost: int = 1

    @classmethod
    def from_shape(cls, shape: Shape) -> "Powers":
        """Return the narrowest powers that include all of a shape's `Shape.exponents`."""
        return cls(
            max_exponent=max(map(abs, shape.exponents)),
            price=shape.price,
            negative=min(shape.exponents) < 0,
            halves=any(exponent % 1 for exponent in shape.exponents),
        )

    def allows(self, exponent: float) -> bool:
        """Return whether the atom may have this exponent."""
        return (
            abs(exponent) <= self.max_exponent
            and (exponent > 0 or self.negative)
            and (exponent % 1 == 0 or self.halves)
        )

    def compute_cost(self, exponent: float) -> int:
        """Return the cost of the atom raised to this exponent."""
        if exponent % 1:
            # A half-integer costs its numerator, because high ones are far more often mimics than laws.
            return self.price + max(2, int(2 * abs(exponent)))
        return self.price + math.ceil(abs(exponent) / self.steps_per_cost)

    @functools.lru_cache(maxsize=4096)  # noqa: B019  # keeping small tuples alive does no harm
    def count_by_cost(self, max_cost: int) -> Series:
        """Count the allowed nonzero exponents of each cost from 0 to ``max_cost``."""
        exponents = list_half_integers(max_cost * self.steps_per_cost)
        counts = Counter(self.compute_cost(exponent) for exponent in exponents if self.allows(exponent))
        return tuple(counts[cost] for cost in range(max_cost + 1))

    def list_steps(self) -> list[float]:
        """Return the changes of exponent that one refinement may make."""
        steps: tuple[float, ...]
        if self.negative or self.price:
            steps = (1, -1, 0.5, -0.5, 2, -2)
        elif self.halves:
            steps = (1, 0.5)
        else:
            steps = (1,)
        return [step for step in steps if self.allows(step)]


def list_half_integers(limit: int) -> list[float]:
    """Return 0.5, -0.5, 1, -1 and so on, up to ``limit`` in size."""
    return [sign * numerator / 2 for numerator in range(1, 2 * limit + 1) for sign in (1, -1)]


_KINK_POWERS = Powers(max_exponent=2)
_STEP_POWERS = Powers(max_exponent=1, price=1)  # the price makes a step explain more than a kink has to
_BREAK_POWERS: dict[Shape, Powers] = {shape: _STEP_POWERS if shape.is_step else _KINK_POWERS for shape in BREAKS}

# The powers of a family that is in an alphabet only because the user named a term with it.
_REQUESTED_FAMILY_POWERS = Powers(max_exponent=2, price=1, negative=True)


class Alphabet:
    """The atoms that one search may use.

    Parameters
    ----------
    notation
        The names of the columns.
    letters
        The atoms that can be listed, each with the powers that it may take.
    families
        Shapes that take any monomial in the columns as their operand, each with its powers. There are too many such
        atoms to list. Each costs the family's price plus the cost of its operand.
    breakpoints
        The columns that may have kinks and steps, each with its candidate breakpoints.

    Attributes
    ----------
    factors
        The terms that one refinement may multiply by: each letter to each of its `Powers.list_steps`.
    """

    least_max_degree = 0  # a lower max_degree is raised to this

    def __init__(
        self,
        notation: Notation,
        letters: dict[Atom, Powers],
        families: dict[Shape, Powers] | None = None,
        cuts: dict[int, Floats] | None = None,
    ) -> None:
        self.notation = notation
        self.letters = letters
        self.families = families or {}
        self.breakpoints = cuts or {}
        self.factors = tuple(power(atom, step) for atom, powers in letters.items() for step in powers.list_steps())
        self._factor_costs = np.array([self.compute_cost(factor) for factor in self.factors], dtype=int)
        self._factor_indices: dict[Atom | int, list[int]] = {}
        for index, factor in enumerate(self.factors):
            atom, _ = factor[0]
            self._factor_indices.setdefault(_get_exclusion_key(atom), []).append(index)
        self._term_counts: Series = (1,)
        self._family_powers: dict[tuple[Shape, Term], Powers | None] = {}

    @property
    def default_max_degree(self) -> int:
        """The highest degree of a term, unless the user says otherwise."""
        return ALGEBRA_SETTINGS.max_degree

    @property
    def has_fitted_atoms(self) -> bool:
        """Whether an atom can have fitted parameters, which makes a fit nonlinear."""
        return bool(self.families)

    def extend_with(self, terms: Iterable[Term]) -> "Alphabet":
        """Return an alphabet that also allows some terms that the user asked for."""
        terms = list(terms)
        letters = dict(self.letters)
        families = dict(self.families)
        for term in terms:
            for atom, exponent in term:
                if is_fixed_break(atom) or is_test(atom):
                    continue
                if is_fitted(atom) or (atom not in letters and self.get_powers(atom)):
                    families.setdefault(atom.shape, _REQUESTED_FAMILY_POWERS)
                    continue
                widened = _widen_powers(self.get_powers(atom, letters), atom, exponent)
                if atom.centre and Atom(atom.column) not in list_atoms(terms):
                    letters.pop(Atom(atom.column), None)  # the centred column replaces the plain one
                letters[atom] = widened
        if letters == self.letters and families == self.families:
            return self
        return self.with_atoms(letters, families)

    def with_atoms(self, letters: dict[Atom, Powers], families: dict[Shape, Powers]) -> "Alphabet":
        """Return an alphabet of the same kind with other letters and families."""
        return type(self)(self.notation, letters, families, self.breakpoints)

    def get_powers(self, atom: Atom, letters: dict[Atom, Powers] | None = None) -> Powers | None:
        """Return the powers that an atom may take, or None if the alphabet lacks the atom.

        If ``letters`` is given, it is consulted in place of the alphabet's letters.
        """
        if letters is None:
            letters = self.letters
        letter_powers = letters.get(atom)
        if letter_powers:
            return letter_powers
        if atom.shape not in self.families:
            return _BREAK_POWERS.get(atom.shape) if self.breakpoints else None

        operand = atom.operands[0]
        key = (atom.shape, operand)
        if key not in self._family_powers:
            family = self.families[atom.shape]
            with_operand_cost = family._replace(price=family.price + self.compute_cost(operand))
            self._family_powers[key] = with_operand_cost if self.allows(operand) else None
        return self._family_powers[key]

    def allows(self, term: Term) -> bool:
        """Return whether a term is legal: not constant, with allowed powers only, and one level of each category."""
        all_powers = [self.get_powers(atom) for atom, _ in term]
        for powers, (_, exponent) in zip(all_powers, term, strict=True):
            if powers is None or not powers.allows(exponent):
                return False
        return term != ONE and len({_get_exclusion_key(atom) for atom, _ in term}) == len(term)

    def allows_structure(self, structure: Structure) -> bool:
        """Return whether some terms, each of which is legal, may stand together."""
        return True

    def adopt_terms(self, equation: Equation) -> Structure:
        """Return those terms of an equation from another alphabet that this alphabet can express."""
        return tuple(filter(self.is_counted, equation.terms))

    def is_counted(self, term: Term) -> bool:
        """Return whether `count_terms` counts a term: it is legal, and has no fitted atom inside another atom."""
        return self.allows(term) and not any(list_fitted_atoms(atom.operands) for atom, _ in term)

    def compute_cost(self, term: Term) -> int:
        """Return a term's cost, also called its degree. For a monomial that is the sum of its exponents."""
        return sum((self.get_powers(atom) or Powers()).compute_cost(exponent) for atom, exponent in term)

    def compute_breakpoint_bits(self, column: int) -> float:
        """Return the code length of one breakpoint of a column. It is paid once, however many factors share it."""
        return math.log2(len(self.breakpoints[column])) if column in self.breakpoints else 0.0

    def compute_fork_bits(self, test: Atom) -> float:
        """Return the code length of a tree's inner node: one bit, its column or level, and its breakpoint."""
        column, _ = get_column_and_level(test)
        return 1 + math.log2(max(self.count_terms(1), 1)) + self.compute_breakpoint_bits(column)

    def compute_product_costs(self, stem: Term) -> Array:
        """Return the cost of the stem times each of the `factors`, or 0 where that product is no legal term."""
        stem_cost = self.compute_cost(stem)
        costs: Array = self._factor_costs + stem_cost
        # Costs simply add, except for a factor that shares an atom or a category with the stem.
        for atom, exponent in stem:
            for index in self._factor_indices.get(_get_exclusion_key(atom), ()):
                factor_atom, step = self.factors[index][0]
                powers = self.letters.get(atom, Powers())
                new_exponent = exponent + step
                if factor_atom != atom or (new_exponent and not powers.allows(new_exponent)):
                    costs[index] = 0
                else:
                    new_cost = powers.compute_cost(new_exponent) if new_exponent else 0
                    costs[index] = stem_cost - powers.compute_cost(exponent) + new_cost
        return costs

    def list_multiples(self, stems: Iterable[Term]) -> list[Term]:
        """Return the distinct legal terms that are one of the stems times one of the `factors`."""
        products = (multiply(stem, factor) for stem in stems for factor in self.factors)
        return [term for term in dict.fromkeys(products) if self.allows(term)]

    def count_terms(self, cost: int) -> int:
        """Return the number of legal terms of a cost d. For p plain variables that is C(p + d - 1, d)."""
        if cost >= len(self._term_counts):
            # Counting up to the next power of two keeps recounts rare.
            self._term_counts = self._count_up_to(max(8, 1 << cost.bit_length()))
        return self._term_counts[cost]

    def _count_letters(self, max_cost: int) -> Counter[Series]:
        """Count how many letters have each series. A category is one letter, with a choice of cost 1 per level."""
        atom_counts: Counter[Series] = Counter()
        level_counts = Counter(atom.column for atom in self.letters if atom.level is not None)
        for level_count in level_counts.values():
            atom_counts[(0, level_count) + (0,) * (max_cost - 1)] += 1
        for atom, powers in self.letters.items():
            if atom.level is None:
                atom_counts[powers.count_by_cost(max_cost)] += 1
        return atom_counts

    def _count_up_to(self, max_cost: int) -> Series:
        """Count the legal terms of each cost from 0 to ``max_cost``."""
        atom_counts = self._count_letters(max_cost)
        if self.breakpoints:
            # A column counts once for each kind of break, since the breakpoint is coded separately.
            for powers in _BREAK_POWERS.values():
                atom_counts[powers.count_by_cost(max_cost)] += len(self.breakpoints)
        if self.families:
            operand_counts = self._count_operands(max_cost)
            for shape, family in self.families.items():
                # A power of a monomial is a product of powers, so such a shape takes only a single variable.
                max_operand_cost = 1 if shape.get_exponent([1.0]) else max_cost - family.price - 1
                for operand_cost in range(1, max_operand_cost + 1):
                    powers = family._replace(price=family.price + operand_cost)
                    atom_counts[powers.count_by_cost(max_cost)] += operand_counts[operand_cost]
        return count_products(tuple(atom_counts.items()), max_cost)

    def _count_operands(self, max_cost: int) -> Series:
        """Count the operands of a family by their cost. They are the monomials in columns and their differences."""
        atom_counts: Counter[Series] = Counter()
        for atom, powers in self.letters.items():
            if 0 <= atom.column < COMPOUND or atom.shape.is_difference:
                atom_counts[powers.count_by_cost(max_cost)] += 1
        return count_products(tuple(atom_counts.items()), max_cost)


def _widen_powers(powers: Powers | None, atom: Atom, exponent: float) -> Powers:
    """Return a letter's powers, widened to include an exponent. ``powers`` is None for a new letter."""
    if powers is None:
        powers = Powers(max_exponent=math.inf if atom.level is None else 1)
    min_price = 1 if atom.column == COMPOUND else 0
    return Powers(
        max_exponent=max(powers.max_exponent, abs(exponent)),
        price=powers.price or min_price,
        negative=powers.negative or exponent < 0,
        halves=powers.halves or exponent % 1 != 0,
    )


def _get_exclusion_key(atom: Atom) -> Atom | int:
    """Return a key that is shared by atoms which cannot be in one term, namely the levels of one category."""
    return atom.column if atom.level is not None else atom


@functools.lru_cache(maxsize=256)
def count_products(atom_counts: Sequence[tuple[Series, int]], max_cost: int) -> Series:
    """Count, by their cost, the products in which each atom is absent or takes one of its powers.

    ``atom_counts`` pairs a series with the number n of atoms that have it, and the result is ∏ (1 + series)**n. The
    counts outgrow 64 bits, so the arrays hold Python integers.
    """
    total = np.array([1] + [0] * max_cost, dtype=object)
    for series, atom_count in atom_counts:
        factor = np.array(_raise_series(series, atom_count, max_cost), dtype=object)
        total = np.convolve(total, factor)[: max_cost + 1]
    return tuple(total)


def _raise_series(series: Series, exponent: int, max_cost: int) -> list[int]:
    """Return the coefficients b of ``(1 + series)**exponent``, by J. C. P. Miller's recurrence.

    With a for the series and n for the exponent, b[k] = Σ_j ((n + 1)*j - k) * a[j] * b[k - j] / k. The work does not
    depend on n, which can be astronomically large.
    """
    nonzero = [(j, count) for j, count in enumerate(series) if count]
    coefficients = [1]
    for k in range(1, max_cost + 1):
        total = sum(((exponent + 1) * j - k) * count * coefficients[k - j] for j, count in nonzero if j <= k)
        coefficients.append(total // k)
    return coefficients
