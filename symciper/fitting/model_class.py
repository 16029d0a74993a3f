"""Defines the model class that one search explores, and the result of fitting one of its structures."""

from dataclasses import dataclass

from symciper.algebra.alphabet import Alphabet
from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.terms import Structure, list_fitted_atoms
from symciper.arrays import Floats
from symciper.fitting.requirements import Requirements
from symciper.fitting.settings import FITTING_SETTINGS
from symciper.noise.likelihood import Noise
from symciper.noise.normal import ABSOLUTE


@dataclass(frozen=True)
class ModelClass:
    """An alphabet and a noise model. Each model class is searched on a lattice of its own.

    Attributes
    ----------
    intercept
        Whether equations have a constant term, or None to let the score decide for each.
    bits
        The code length for the choice of this model class, which makes the scores of different classes comparable.
    prior_precision
        For log odds and log rates, the precision of a normal prior on the coefficient of a term whose variance is 1.
        The default only keeps the parameters finite where the likelihood has no peak, as for separable classes.
    requirements
        What its equations are required to do, if anything.
    solver_steps
        The most steps of an iterative fit.
    """

    alphabet: Alphabet
    intercept: bool | None = True
    noise: Noise = ABSOLUTE
    bits: float = 0.0
    prior_precision: float = 1e-6
    requirements: Requirements | None = None
    solver_steps: int = FITTING_SETTINGS.solver_steps

    @property
    def link(self) -> Link:
        return self.noise.link

    @property
    def has_linear_residuals(self) -> bool:
        """Whether the residuals are linear in the coefficients of the terms."""
        return self.link == IDENTITY and not self.noise.is_nonlinear

    @property
    def is_always_linear(self) -> bool:
        """Whether every structure is fitted by one linear solve."""
        return self.has_linear_residuals and not self.alphabet.has_fitted_atoms

    def is_linear(self, structure: Structure) -> bool:
        """Return whether this structure is fitted by one linear solve."""
        return self.is_always_linear or (self.has_linear_residuals and not list_fitted_atoms(structure))


@dataclass(frozen=True, eq=False)
class Fit:
    """An equation with the parameters that fit the rows best. The rows can tell all of those parameters apart.

    Attributes
    ----------
    equation
        Its coefficients are for the problem's scaled atoms, and not in the user's units.
    loss
        The sum of the squared weighted residuals, or the deviance if the noise model has one.
    factor
        A triangular factor (see `linear`) that includes the fit's whitened Jacobian. A batch of fits may share it.
    columns
        Which columns of the factor are that Jacobian. The first is for a constant term, whether or not the equation
        has one, and the others are for its other parameters in order.
    hides_constant
        Whether the terms add up to a constant, as all levels of a category do, where the model class would also have
        allowed a constant term.
    free_indices
        For a fit whose parameters are final, the indices of those that were not fixed. The rows need not be able to
        tell these apart. None for every other fit.
    group_parameter_count
        How many further parameters the groups' own values amount to.
    """

    equation: Equation
    loss: float
    factor: Floats
    columns: list[int]
    hides_constant: bool = False
    free_indices: list[int] | None = None
    group_parameter_count: int = 0

    @property
    def terms(self) -> Structure:
        return self.equation.terms

    @property
    def has_constant(self) -> bool:
        return self.equation.intercept is not None

    @property
    def parameter_count(self) -> int:
        """The number of fitted parameters other than the constant term."""
        return len(self.columns) - 1 + self.group_parameter_count

    @property
    def design(self) -> Floats:
        """The factor's column for each parameter that was fitted. It stands in for the design matrix."""
        columns = self.columns if self.has_constant else self.columns[1:]
        design = self.factor[:, columns]
        return design if self.free_indices is None else design[:, self.free_indices]
