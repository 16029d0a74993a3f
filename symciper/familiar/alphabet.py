"""The alphabet of the search among familiar laws: the columns to simple powers, and the atoms of the catalog."""

from collections.abc import Sequence

from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.recognition import find_matches, is_polynomial
from symciper.algebra.settings import ALGEBRA_SETTINGS
from symciper.algebra.terms import COMPOUND, Atom, Structure, Term, has_compounds
from symciper.data.table import Table
from symciper.familiar.settings import FAMILIAR_SETTINGS
from symciper.request.alphabets import build_polynomial_alphabet

LAW_ATOM_POWERS = Powers(max_exponent=2, negative=True, halves=True)


class FamiliarAlphabet(Alphabet):
    """An alphabet in which a structure is a law of the catalog, a refinement of one, or a single product of powers."""

    @property
    def has_fitted_atoms(self) -> bool:
        return True

    def get_powers(self, atom: Atom, letters: dict[Atom, Powers] | None = None) -> Powers | None:
        powers = super().get_powers(atom, letters)
        if powers is None and atom.column == COMPOUND:
            return LAW_ATOM_POWERS
        return powers

    def allows_structure(self, structure: Structure) -> bool:
        if not structure or is_power_product(structure):
            return True
        return any(len(match.other_terms) <= FAMILIAR_SETTINGS.max_other_terms for match in find_matches(structure))


def is_power_product(terms: Sequence[Term]) -> bool:
    """Whether a structure is one product of columns with a negative or half exponent, such as m1*m2/r^2."""
    return len(terms) == 1 and not has_compounds(terms) and not is_polynomial(terms)


def build_familiar_alphabet(table: Table) -> Alphabet:
    """Return the alphabet of a table. A column may have the negative and half powers that its values allow."""
    letters = build_polynomial_alphabet(table).letters
    for atom, powers in letters.items():
        if powers.max_exponent > 1:  # A flag or a level has no powers.
            low, high = table.low[atom.column], table.high[atom.column]
            letters[atom] = Powers(
                ALGEBRA_SETTINGS.max_exponent, negative=bool(low > 0 or high < 0), halves=bool(low >= 0)
            )
    return FamiliarAlphabet(table.notation, letters)
