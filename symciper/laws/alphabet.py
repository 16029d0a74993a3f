"""The alphabet of laws, in which an atom may be a function of a sum of any terms.

Such atoms are too many to list. The alphabet therefore prices an atom by looking inside it, and counts its terms with
generating functions.
"""

import functools
from collections import Counter
from collections.abc import Iterable

from symciper.algebra import nested_sums
from symciper.algebra.alphabet import Alphabet, Powers, Series, count_products
from symciper.algebra.equation import Equation
from symciper.algebra.language import Language
from symciper.algebra.notation import Notation
from symciper.algebra.shapes.fixed import LOG
from symciper.algebra.shapes.roots import FITTED_POWER
from symciper.algebra.shapes.shape import Shape
from symciper.algebra.shapes.sums import ACOS, ASIN, BELL, COS, EXP, PLAIN, SIN, Outer
from symciper.algebra.terms import (
    COMPOUND,
    ONE,
    Atom,
    Structure,
    Term,
    build_structure,
    erase_parameters,
    is_fitted,
    list_atoms,
    list_fitted_atoms,
    power,
)

MAX_DEPTH = 4  # of functions inside functions
MAX_CENTRED_EXPONENT = 4
PHASE_PRICE = 1  # for the constant inside a sine
INNER_WAVE_PRICE = 2  # for a wave inside a function: in an exponential, half a wave mimics any peak

# For each of a `Language`'s links, the function of a sum and the exponent that the whole equation may then be.
# For example, if y^2 is a sum, then y is a plain sum to the power 0.5.
FACTOR_OF_LINK = {
    "1/y": (PLAIN, -1),
    "y^2": (PLAIN, 0.5),
    "1/y^2": (PLAIN, -0.5),
    "log(y)": (EXP, 1),
    "sin(y)": (ASIN, 1),
    "cos(y)": (ACOS, 1),
}


class LawAlphabet(Alphabet):
    """An alphabet whose functions take sums. A function of a sum costs its terms, and 1 for each sign between them.

    The ``language`` limits what may be written, and has no say in what that costs.
    """

    def __init__(
        self, notation: Notation, letters: dict[Atom, Powers], families: dict[Shape, Powers], language: Language
    ) -> None:
        self.language = language
        self._family_names = {shape.family for shape in families}
        self._allows_nesting = language.nested and {EXP.family, PLAIN.family} <= self._family_names
        self._link_factors = {FACTOR_OF_LINK[name] for name in language.links}
        if language.ratios:
            self._link_factors |= {(PLAIN, 1), (PLAIN, -1)}
        self._nested_powers: dict[Atom, Powers | None] = {}
        self._term_costs: dict[Term, int] = {}
        self._is_in_language = functools.lru_cache(maxsize=4096)(self._check_language)
        super().__init__(notation, letters, families)

    @property
    def has_fitted_atoms(self) -> bool:
        return bool(self.families or self._link_factors)

    def with_atoms(self, letters: dict[Atom, Powers], families: dict[Shape, Powers]) -> "LawAlphabet":
        return LawAlphabet(self.notation, letters, families, self.language)

    @functools.cached_property
    def subsets(self) -> list[Alphabet]:
        """Three smaller alphabets: that of polynomials, that of any powers of the columns, and that of all letters."""
        columns = {atom: powers for atom, powers in self.letters.items() if atom.column != COMPOUND}
        polynomial = {atom: Powers(powers.max_exponent) for atom, powers in columns.items()}
        return [Alphabet(self.notation, letters) for letters in (polynomial, columns, self.letters)]

    def get_powers(self, atom: Atom, letters: dict[Atom, Powers] | None = None) -> Powers | None:
        """Return the exponents that an atom may take and their cost, or None if the alphabet lacks the atom."""
        if atom.centre:  # a column that is far from 0 may be measured from any centre
            return Powers(MAX_CENTRED_EXPONENT) if Atom(atom.column) in self.letters else None
        if not is_fitted(atom):
            return super().get_powers(atom, letters)
        key, _ = erase_parameters(power(atom))[0]
        if key not in self._nested_powers:
            self._nested_powers[key] = self._price_fitted_atom(atom)
        return self._nested_powers[key]

    def allows(self, term: Term) -> bool:
        if not super().allows(term):
            return False
        return all(self._is_in_language(atom) or self._is_link_factor(atom, exponent) for atom, exponent in term)

    def compute_cost(self, term: Term) -> int:
        key = erase_parameters(term)
        if key not in self._term_costs:
            self._term_costs[key] = super().compute_cost(term)
        return self._term_costs[key]

    def allows_structure(self, structure: Structure) -> bool:
        """Return whether the factors that only a link or a ratio allows stand where they may.

        A link's function must be the whole equation, and a denominator must divide every term.
        """
        link_factors = {factor for term in structure for factor in term if not self._is_in_language(factor[0])}
        if not link_factors:
            return True
        exponents = sorted(exponent for _, exponent in link_factors)
        if len(structure) == 1:
            return len(link_factors) == 1 or exponents == [-1, 1]
        if not self.language.ratios or exponents != [-1]:
            return False
        denominator = link_factors.pop()
        return all(denominator in term for term in structure)

    def adopt_terms(self, equation: Equation) -> Structure:
        """Return those terms of another search's equation that this alphabet has, in their canonical form."""
        try:
            terms = nested_sums.normalize({term: value or 1.0 for value, term in equation.summands})
        except (ArithmeticError, ValueError):
            return ()
        return build_structure(filter(self.allows, terms))

    def is_counted(self, term: Term) -> bool:
        return self.allows(term)

    def _check_language(self, atom: Atom) -> bool:
        """Return whether an atom is one of the language's functions of a monomial or, if they nest, of a sum."""
        if not is_fitted(atom):
            return True
        unwrapped = _unwrap_unless_power(atom)
        if unwrapped is None:
            if self._allows_nesting:
                return self._are_in_language(atom.operands)
            if atom.shape is LOG:
                return _is_binomial(atom.operands[0], 1)
            return not list_fitted_atoms(atom.operands)
        outer, inner = unwrapped
        terms = [term for term in inner if term]
        if self._allows_nesting:
            return outer.family in self._family_names and self._are_in_language(terms)
        return len(terms) == 1 and _find_family(atom) in self._family_names

    def _are_in_language(self, terms: Iterable[Term]) -> bool:
        return all(self._is_in_language(atom) for term in terms for atom, _ in term)

    def _is_link_factor(self, atom: Atom, exponent: float) -> bool:
        """Return whether a power of an atom is one that a link or a ratio stands for."""
        unwrapped = nested_sums.unwrap(atom)
        if unwrapped is None:
            return False
        outer, inner = unwrapped
        return (outer, exponent) in self._link_factors and self._are_in_language(inner)

    def _price_fitted_atom(self, atom: Atom) -> Powers | None:
        """Return the powers of an atom with parameters, priced by its contents, or None if it cannot be written."""
        can_write = super().allows
        if _measure_depth(atom) > MAX_DEPTH or not all(map(can_write, atom.operands)):
            return None
        price = sum(map(self.compute_cost, atom.operands)) + len(atom.operands) - 1
        if atom.shape is LOG:
            return Powers(max_exponent=2, price=price, negative=True) if "log1p" in self._family_names else None

        unwrapped = _unwrap_unless_power(atom)
        if unwrapped is None:
            family = self.families.get(atom.shape)
            return None if family is None else family._replace(price=family.price + price)

        outer, inner = unwrapped
        terms = [term for term in inner if term]
        if not all(map(can_write, terms)):
            return None
        price = sum(map(self.compute_cost, terms)) + len(terms) - 1
        if outer is SIN and ONE in inner:
            price += PHASE_PRICE
        if outer is not PLAIN and any(inner_atom.shape.is_periodic for inner_atom in list_atoms(terms)):
            price += INNER_WAVE_PRICE
        return _build_powers(outer, price)

    def _count_up_to(self, top: int) -> Series:
        """Count the terms of each cost up to ``top``, one level of nesting at a time.

        The terms that are counted so far make sums, and each function of each sum is one more atom.
        """
        letter_series = self._count_letters(top)
        term_counts = super()._count_up_to(top)
        link_outers = {outer for outer, _ in self._link_factors}
        outers = [
            outer for outer in (PLAIN, EXP, SIN, COS) if outer.family in self._family_names or outer in link_outers
        ]
        if self._allows_nesting:
            levels = 2
        elif link_outers:
            levels = 1
        else:
            levels = 0
        for _ in range(levels):
            # Each term costs 1 more for the sign before it. The first term needs none, so a sum is counted 1 too high.
            summands = tuple(
                (_build_single_choice(cost + 1, top), count) for cost, count in enumerate(term_counts) if 0 < cost < top
            )
            sum_counts = count_products(summands, top)
            atom_series = Counter(letter_series)
            for outer in outers:
                for cost in range(1, top):
                    atom_series[_build_powers(outer, cost).count_by_cost(top)] += sum_counts[cost + 1]
            term_counts = count_products(tuple(atom_series.items()), top)
        return term_counts


def _unwrap_unless_power(atom: Atom) -> tuple[Outer, nested_sums.Sum] | None:
    """Unwrap a function of a sum. A fitted power x^k has a price of its own, and does not count as exp(k·log(x))."""
    return None if atom.shape is FITTED_POWER else nested_sums.unwrap(atom)


def _build_powers(outer: Outer, price: int) -> Powers:
    return Powers.from_shape(Shape("", price=price, exponents=outer.exponents))


def _find_family(atom: Atom) -> str | None:
    """Return the entry of a language's ``scaled`` that a function of one term and a constant is, if any."""
    unwrapped = nested_sums.unwrap(atom)
    if unwrapped is None:
        return None
    outer, inner = unwrapped
    term = max(inner)  # the constant sorts first
    if atom.shape is BELL and _is_binomial(term, 2):
        return "bell"
    if not list_fitted_atoms([term]):
        return outer.family
    if outer is PLAIN and ONE in inner and _is_lone_function(term, 1, EXP.family):
        return "logistic" if inner[ONE] * inner[term] > 0 else "expm1"
    return None


def _is_binomial(term: Term, exponent: float) -> bool:
    """Return whether a term is (a + b·monomial) to the given power."""
    return _is_lone_function(term, exponent, PLAIN.family)


def _is_lone_function(term: Term, exponent: float, family: str) -> bool:
    """Return whether a term is nothing but the given power of one family's function of a monomial."""
    if len(term) != 1:
        return False
    atom, atom_exponent = term[0]
    return atom_exponent == exponent and len(atom.operands) == 1 and _find_family(atom) == family


def _build_single_choice(cost: int, top: int) -> Series:
    """Return the generating function of a single choice that has the given cost."""
    return tuple(int(index == cost) for index in range(top + 1))


def _measure_depth(atom: Atom) -> int:
    if not is_fitted(atom):
        return 0
    return 1 + max(map(_measure_depth, list_atoms(atom.operands)), default=0)
