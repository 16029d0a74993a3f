"""The frame of one search, and what a fit in it returns."""

from dataclasses import dataclass

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.terms import TARGET, Atom, Structure, atoms_in, is_fitted
from symciper.arrays import Floats


@dataclass(frozen=True)
class Form:
    """An alphabet, a link and a kind of noise. Each form is searched on a lattice of its own.

    Attributes
    ----------
    intercept
        Whether equations have a constant, or None to let the score decide for each.
    relative
        Whether errors are taken to be in proportion to the target.
    bits
        The code for the choice of this form, which makes the scores of different forms comparable.
    """

    alphabet: Alphabet
    intercept: bool | None = True
    link: Link = IDENTITY
    relative: bool = False
    bits: float = 0.0

    @property
    def linear(self) -> bool:
        """Whether every structure is fitted by one linear solve."""
        return self.link == IDENTITY and not self.alphabet.families and TARGET not in self.alphabet.letters


@dataclass(frozen=True, eq=False)
class Fit:
    """A structure with its least-squares numbers.

    Attributes
    ----------
    coefficients
        One for each term, in the problem's scaled atoms.
    intercept
        The constant, or None if there is none.
    rss
        The weighted residual sum of squares.
    factor, columns
        These columns of ``factor`` have the same cross products as the derivatives of the fit by its
        constant (always first), its coefficients and its fitted numbers.
    hides_constant
        Whether the terms add up to a constant, as all levels of a category do, where one could have been written.
    """

    terms: Structure
    coefficients: Floats
    intercept: float | None
    rss: float
    factor: Floats
    columns: list[int]
    hides_constant: bool = False

    @property
    def fitted_atoms(self) -> list[Atom]:
        return fitted_atoms(self.terms)

    @property
    def parameters(self) -> int:
        """The number of fitted numbers other than the constant."""
        return len(self.columns) - 1


def fitted_atoms(terms: Structure) -> list[Atom]:
    return [atom for atom in atoms_in(terms) if is_fitted(atom)]
