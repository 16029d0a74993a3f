"""The frame of one search, and what a fit in it returns."""

from dataclasses import dataclass

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.terms import Structure, fitted_atoms
from symciper.arrays import Floats
from symciper.fitting.requirements import Requirements
from symciper.noise.likelihood import Noise
from symciper.noise.normal import ABSOLUTE


@dataclass(frozen=True)
class ModelClass:
    """An alphabet and a kind of noise. Each form is searched on a lattice of its own.

    Attributes
    ----------
    intercept
        Whether equations have a constant, or None to let the score decide for each.
    bits
        The code for the choice of this form, which makes the scores of different forms comparable.
    prior
        For log odds and log rates, the precision of a normal prior on the coefficient of a term whose variance is 1.
        By default it only keeps the numbers finite where the likelihood has no peak, as for separable classes.
    requirements
        What its equations are required to do.
    """

    alphabet: Alphabet
    intercept: bool | None = True
    noise: Noise = ABSOLUTE
    bits: float = 0.0
    prior: float = 1e-6
    requirements: Requirements | None = None

    @property
    def link(self) -> Link:
        return self.noise.link

    @property
    def direct(self) -> bool:
        """Whether the errors are linear in the coefficients."""
        return self.link == IDENTITY and not self.noise.is_nonlinear

    @property
    def linear(self) -> bool:
        """Whether every structure is fitted by one linear solve."""
        return self.direct and not self.alphabet.has_fitted_atoms

    def is_linear(self, structure: Structure) -> bool:
        return self.linear or (self.direct and not fitted_atoms(structure))


@dataclass(frozen=True, eq=False)
class Fit:
    """An equation with the best numbers that the rows allow, all of which they can tell apart.

    Attributes
    ----------
    equation
        Its coefficients are for the problem's scaled atoms.
    loss
        The sum of the squares of its weighted errors.
    factor, columns
        These columns of ``factor`` have the same cross products as the errors' derivatives by a constant,
        whether or not there is one, and then by the equation's other numbers.
    hides_constant
        Whether the terms add up to a constant, as all levels of a category do, where one could have been written.
    free
        For a fit whose numbers are final, the places of those that were not fixed. They need not be told apart.
    """

    equation: Equation
    loss: float
    factor: Floats
    columns: list[int]
    hides_constant: bool = False
    free: list[int] | None = None

    @property
    def terms(self) -> Structure:
        return self.equation.terms

    @property
    def has_constant(self) -> bool:
        return self.equation.intercept is not None

    @property
    def parameter_count(self) -> int:
        """The number of fitted numbers other than the constant."""
        return len(self.columns) - 1

    @property
    def design(self) -> Floats:
        """The factor's column for each number that was fitted."""
        design = self.factor[:, self.columns[not self.has_constant :]]
        return design if self.free is None else design[:, self.free]
