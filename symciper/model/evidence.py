"""What the data said about an equation when it was fitted."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from symciper.arrays import Floats


class Bits(NamedTuple):
    """How a model's bits divide."""

    structure: float
    coefficients: float
    errors: float


@dataclass(frozen=True, eq=False)
class Evidence:
    """Statistics of a fit.

    An equation's *numbers* are its constant if it has one, its coefficients, and then the fitted numbers
    of its atoms, in the order of `fitted_atoms`.

    Attributes
    ----------
    rows, freedom
        The number of rows used, and the residual degrees of freedom.
    noise, sigma
        How errors were weighed, and their size: a standard deviation in the target's units if "absolute",
        a share of the target if "relative", and with "error bars" the root of the reduced chi-squared.
    spread
        A row for each number. Times its transpose it is their covariance.
    reach
        For each number, the root mean square of the prediction's derivative by it.
    low, high
        The range of each input and, last, of the target.
    degrees
        The degree of each term.
    choices
        How many terms a search could have chosen from, or 0 if the terms were given.
    """

    rows: int
    freedom: float
    rmse: float
    r2: float
    max_error: float
    noise: Literal["absolute", "relative", "error bars"]
    sigma: float
    spread: Floats
    reach: Floats
    low: Floats
    high: Floats
    degrees: tuple[int, ...]
    score: str
    bits: Bits
    choices: int
    notes: tuple[str, ...] = ()
