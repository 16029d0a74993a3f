"""The alphabet of laws, in which an atom may be a function of a sum of any terms."""

import functools
from collections import Counter
from collections.abc import Iterable

from symciper.algebra import nests
from symciper.algebra.alphabet import Alphabet, Powers, Series, choices
from symciper.algebra.equation import Equation
from symciper.algebra.language import Language
from symciper.algebra.notation import Notation
from symciper.algebra.shapes.fixed import LOG
from symciper.algebra.shapes.roots import FITTED_POWER
from symciper.algebra.shapes.shape import Shape
from symciper.algebra.shapes.sums import ACOS, ASIN, BELL, COS, EXP, PLAIN, SIN
from symciper.algebra.terms import (
    COMPOUND,
    ONE,
    Atom,
    Structure,
    Term,
    atoms_in,
    fitted_atoms,
    is_fitted,
    power,
    structure_of,
    without_parameters,
)

MAX_DEPTH = 4

# What each of a `Language`'s links lets the whole equation be: a function of a sum, to some power.
LINKED = {
    "1/y": (PLAIN, -1),
    "y^2": (PLAIN, 0.5),
    "1/y^2": (PLAIN, -0.5),
    "log(y)": (EXP, 1),
    "sin(y)": (ASIN, 1),
    "cos(y)": (ACOS, 1),
}


class LawAlphabet(Alphabet):
    """An alphabet whose functions take sums. A function of one costs its terms, and 1 for each sign between them.

    The ``language`` limits what may be written, and has no say in what that costs.
    """

    def __init__(
        self, notation: Notation, letters: dict[Atom, Powers], families: dict[Shape, Powers], language: Language
    ) -> None:
        self.language = language
        self.scaled = {shape.family for shape in families}
        self.nests = language.nested and {EXP.family, PLAIN.family} <= self.scaled
        self._linked = {LINKED[name] for name in language.links}
        if language.ratios:
            self._linked |= {(PLAIN, 1), (PLAIN, -1)}
        self._nested: dict[Atom, Powers | None] = {}
        self._permits = functools.lru_cache(maxsize=4096)(self._is_in_language)
        self._costs: dict[Term, int] = {}
        super().__init__(notation, letters, families)

    @property
    def has_fitted_atoms(self) -> bool:
        return bool(self.families or self._linked)

    def with_atoms(self, letters: dict[Atom, Powers], families: dict[Shape, Powers]) -> "LawAlphabet":
        return LawAlphabet(self.notation, letters, families, self.language)

    @functools.cached_property
    def subsets(self) -> list[Alphabet]:
        """Smaller alphabets: polynomials, any powers, and all listed factors."""
        columns = {atom: powers for atom, powers in self.letters.items() if atom.column != COMPOUND}
        polynomial = {atom: Powers(powers.cap) for atom, powers in columns.items()}
        return [Alphabet(self.notation, letters) for letters in (polynomial, columns, self.letters)]

    def powers(self, atom: Atom, letters: dict[Atom, Powers] | None = None) -> Powers | None:
        if atom.centre:  # any centre will do, where a column is far from 0
            return Powers(MAX_DEPTH) if Atom(atom.column) in self.letters else None
        if not is_fitted(atom):
            return super().powers(atom, letters)
        ((plain, _),) = without_parameters(power(atom))
        if plain not in self._nested:
            self._nested[plain] = self._nested_powers(atom)
        return self._nested[plain]

    def allows(self, term: Term) -> bool:
        return super().allows(term) and all(self._permits(*factor) or self._is_linked(*factor) for factor in term)

    def cost(self, term: Term) -> int:
        plain = without_parameters(term)
        if plain not in self._costs:
            self._costs[plain] = super().cost(term)
        return self._costs[plain]

    def allows_structure(self, structure: Structure) -> bool:
        """A link's function must be the whole equation, and a denominator must divide every term."""
        linked = {factor for term in structure for factor in term if not self._permits(*factor)}
        if len(structure) == 1 or not linked:
            return len(linked) <= 1 or sorted(exponent for _, exponent in linked) == [-1, 1]
        factor, *others = linked
        return not others and self.language.ratios and factor[1] == -1 and all(factor in term for term in structure)

    def adopted(self, equation: Equation) -> Structure:
        try:
            terms = nests.normalize({term: value or 1.0 for value, term in equation.summands})
        except (ArithmeticError, ValueError):
            return ()
        return structure_of(filter(self.allows, terms))

    def counts(self, term: Term) -> bool:
        return self.allows(term)

    def _is_in_language(self, atom: Atom, exponent: float) -> bool:
        """Return whether a factor is one of the language's functions of a monomial or, if they nest, of a sum."""
        if not is_fitted(atom):
            return True
        inside = None if atom.shape is FITTED_POWER else nests.unwrap(atom)
        if inside is None:
            if self.nests:
                return self._are_in_language(atom.operands)
            if atom.shape is LOG:
                return _is_binomial(atom.operands[0], 1)
            return not fitted_atoms(atom.operands)
        outer, inner = inside
        terms = [term for term in inner if term]
        if self.nests:
            return outer.family in self.scaled and self._are_in_language(terms)
        return len(terms) == 1 and _family_of(atom) in self.scaled

    def _are_in_language(self, terms: Iterable[Term]) -> bool:
        return all(self._permits(*factor) for term in terms for factor in term)

    def _is_linked(self, atom: Atom, exponent: float) -> bool:
        """Return whether a factor is one that a link or a ratio stands for."""
        inside = nests.unwrap(atom)
        return bool(inside and (inside[0], exponent) in self._linked and self._are_in_language(inside[1]))

    def _nested_powers(self, atom: Atom) -> Powers | None:
        can_spell = super().allows
        if _depth(atom) > MAX_DEPTH or not all(map(can_spell, atom.operands)):
            return None
        price = sum(map(self.cost, atom.operands)) + len(atom.operands) - 1
        if atom.shape is LOG:
            return Powers(2, price, negative=True) if "log1p" in self.scaled else None
        inside = None if atom.shape is FITTED_POWER else nests.unwrap(atom)
        if inside is None:
            family = self.families.get(atom.shape)
            return family and family._replace(price=family.price + price)
        outer, inner = inside
        terms = [term for term in inner if term]
        if not all(map(can_spell, terms)):
            return None
        price = sum(map(self.cost, terms)) + len(terms) - 1
        if outer is SIN and ONE in inner:
            price += 1
        if outer is not PLAIN and any(map(_is_fitted_wave, atoms_in(terms))):
            price += 2  # in an exponential, half a wave mimics any peak
        return Powers.of(Shape("", price=price, exponents=outer.exponents))

    def _count_up_to(self, top: int) -> Series:
        """Count by depth: the terms so far make sums, and each function of each sum is one more atom."""
        listed, terms = self._listed(top), super()._count_up_to(top)
        linked = {outer for outer, _ in self._linked}
        outers = [outer for outer in (PLAIN, EXP, SIN, COS) if outer.family in self.scaled or outer in linked]
        for _ in range(2 if self.nests else int(bool(linked))):
            # Each term brings the sign before it, which the first does not need.
            summands = tuple((_unit(cost + 1, top), count) for cost, count in enumerate(terms) if 0 < cost < top)
            sums = choices(summands, top)
            atoms = Counter(listed)
            for outer in outers:
                for cost in range(1, top):
                    atoms[Powers.of(Shape("", price=cost, exponents=outer.exponents)).series(top)] += sums[cost + 1]
            terms = choices(tuple(atoms.items()), top)
        return terms


def _family_of(atom: Atom) -> str | None:
    """Return the entry of a language's ``scaled`` that a function of one term and a constant is, if any."""
    outer, inner = nests.unwrap(atom) or (PLAIN, {})
    term = max(inner)
    if atom.shape is BELL and _is_binomial(term, 2):
        return "bell"
    if not fitted_atoms([term]):
        return outer.family
    (other, exponent), *rest = term
    if outer is PLAIN and ONE in inner and not rest and exponent == 1 and _is_exponential(other):
        return "logistic" if inner[ONE] * inner[term] > 0 else "expm1"
    return None


def _is_binomial(term: Term, exponent: float) -> bool:
    return len(term) == 1 and term[0][1] == exponent and _is_function_of_monomial(term[0][0], PLAIN.family)


def _is_exponential(atom: Atom) -> bool:
    return _is_function_of_monomial(atom, EXP.family)


def _is_function_of_monomial(atom: Atom, family: str) -> bool:
    return len(atom.operands) == 1 and nests.unwrap(atom) is not None and _family_of(atom) == family


def _unit(cost: int, top: int) -> Series:
    return tuple(int(place == cost) for place in range(top + 1))


def _is_fitted_wave(atom: Atom) -> bool:
    return atom.shape.periodic


def _depth(atom: Atom) -> int:
    return is_fitted(atom) and 1 + max(map(_depth, atoms_in(atom.operands)), default=0)
