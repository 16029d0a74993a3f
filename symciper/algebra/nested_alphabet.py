"""The alphabet in which an atom may be a function of a sum of any terms."""

import functools
from collections import Counter

from symciper.algebra import nests
from symciper.algebra.alphabet import Alphabet, Powers, Series, choices
from symciper.algebra.equation import Equation
from symciper.algebra.shapes.fixed import LOG
from symciper.algebra.shapes.roots import FITTED_POWER
from symciper.algebra.shapes.shape import Shape
from symciper.algebra.shapes.sums import COS, EXP, PLAIN, SIN
from symciper.algebra.terms import ONE, Atom, Structure, Term, atoms_in, blank, is_fitted, power, structure_of

MAX_DEPTH = 4


class NestedAlphabet(Alphabet):
    """An alphabet whose families take sums. A function of one costs its terms, and 1 for each sign between them."""

    def powers(self, atom: Atom, letters: dict[Atom, Powers] | None = None) -> Powers | None:
        if atom.centre:  # any centre will do, where a column is far from 0
            return Powers(MAX_DEPTH) if Atom(atom.column) in self.letters else None
        if not is_fitted(atom):
            return super().powers(atom, letters)
        if (plain := blank(power(atom))) not in self._nested:
            self._nested[plain] = self._nested_powers(atom)
        return self._nested[plain]

    def adopted(self, equation: Equation) -> Structure:
        try:
            terms = nests.nested(equation)
        except (ArithmeticError, ValueError):
            return ()
        return structure_of(filter(self.allows, terms))

    def counts(self, term: Term) -> bool:
        return self.allows(term)

    @functools.cached_property
    def names(self) -> set[str]:
        """The families that it has."""
        return {shape.family for shape in self.families}

    @functools.cached_property
    def _nested(self) -> dict[Term, Powers | None]:
        return {}

    def _nested_powers(self, atom: Atom) -> Powers | None:
        if _depth(atom) > MAX_DEPTH or not all(map(self.allows, atom.operands)):
            return None
        price = sum(map(self.cost, atom.operands)) + len(atom.operands) - 1
        if atom.shape is LOG:
            return Powers(2, price, negative=True) if "log1p" in self.names else None
        if atom.shape is FITTED_POWER or not (inside := nests.opened(atom)):
            family = self.families.get(atom.shape)
            return family and family._replace(price=family.price + price)
        outer, inner = inside
        terms = [term for term in inner if term]
        if outer.family not in self.names or not all(map(self.allows, terms)):
            return None
        price = sum(map(self.cost, terms)) + len(terms) - 1 + (outer is SIN and ONE in inner)
        # In an exponential, half a wave mimics any peak.
        price += 2 * (outer is not PLAIN and any(map(_is_wave, atoms_in(terms))))
        return Powers.of(Shape("", price=price, exponents=outer.exponents))

    def _count_up_to(self, top: int) -> Series:
        """Count by depth: the terms so far make sums, and each function of each sum is one more atom."""
        listed, terms = self._listed(top), super()._count_up_to(top)
        kinds = [Shape("", exponents=outer.exponents) for outer in (PLAIN, EXP, SIN, COS) if outer.family in self.names]
        for _ in range(2):
            # Each term brings the sign before it, which the first does not need.
            sums = choices(
                tuple((_unit(cost + 1, top), count) for cost, count in enumerate(terms) if 0 < cost < top), top
            )
            atoms = Counter(listed)
            for cost, kind in ((cost, kind) for cost in range(1, top) for kind in kinds):
                atoms[Powers.of(kind)._replace(price=cost).series(top)] += sums[cost + 1]
            terms = choices(tuple(atoms.items()), top)
        return terms


def _unit(cost: int, top: int) -> Series:
    return tuple(int(place == cost) for place in range(top + 1))


def _is_wave(atom: Atom) -> bool:
    return atom.shape.startswith(("sin", "cos"))


def _depth(atom: Atom) -> int:
    return is_fitted(atom) and 1 + max(map(_depth, atoms_in(atom.operands)), default=0)
