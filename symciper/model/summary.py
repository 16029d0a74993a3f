"""Each fitted number of an equation, with how sure it is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from symciper.algebra.notation import Notation
from symciper.algebra.terms import Term, power
from symciper.fitting.form import fitted_atoms
from symciper.model import significance
from symciper.model.equation import Equation
from symciper.model.evidence import Bits, Evidence


class Coefficient(NamedTuple):
    """One fitted number.

    Attributes
    ----------
    term
        What the number belongs to, as text.
    low, high
        The ends of its confidence interval.
    t, p
        Its value in standard errors, and the two-sided p-value against zero.
    bonferroni, simes
        Whether that p-value passes each procedure.
    """

    term: str
    value: float
    standard_error: float
    low: float
    high: float
    t: float
    p: float
    bonferroni: bool
    simes: bool


class Place(NamedTuple):
    """Where a number stands in an equation.

    It is the coefficient of ``term`` in the "numerator" (the constant's term is empty) or in the "denominator",
    or else the "exponent", "scale" or "offset" inside ``term``'s one atom.
    """

    role: str
    term: Term


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """The statistics of a model. Print it for a table, or pass `rows` to ``pandas.DataFrame``.

    Attributes
    ----------
    equation : str
        The equation as text.
    rows : tuple of Coefficient
        The constant, each term, each term of a denominator, and each fitted scale or exponent.
    level : float
        The confidence level. Bonferroni's and Simes's procedures test at ``1 - level``.
    choices : int
        The number of terms that those procedures allow for: all that a search could have chosen, or
        else the formula's own.
    searched : bool
        Whether a search chose the terms on these same rows, which makes errors and p-values optimistic.
    observations, freedom
        The number of rows fitted, and the residual degrees of freedom.
    rmse, r2, max_error : float
        The errors on those rows.
    noise : {"absolute", "relative", "error bars"}
        How the errors were weighed.
    scatter : float
        The noise's standard deviation: in the target's units, as a share of the target, or in error bars.
    code : Bits
        How the bits divide among ``structure``, ``coefficients`` and ``errors``.
    notes : tuple of str
        What to keep in mind when reading the table.
    """

    equation: str
    rows: tuple[Coefficient, ...]
    level: float
    choices: int
    searched: bool
    observations: int
    freedom: float
    rmse: float
    r2: float
    max_error: float
    noise: str
    scatter: float
    code: Bits
    notes: tuple[str, ...]
    _places: tuple[Place, ...] = field(kw_only=True)  # one for each row, rounded as printed, for typesetting
    _notation: Notation = field(kw_only=True)

    @property
    def reduced_chi_squared(self) -> float | None:
        """Chi-squared for each degree of freedom, or None without error bars. Honest bars give about 1."""
        return self.scatter**2 if self.noise == "error bars" else None

    def to_latex(self) -> str:
        """Return a LaTeX ``tabular`` of the numbers, with their standard errors, intervals and p-values."""
        from symciper.export import latex

        return latex.coefficients(self)

    def __repr__(self) -> str:
        from symciper.export import tables

        return tables.printed(self)


def summarise(equation: Equation, evidence: Evidence, level: float, text: str, names: dict[Place, str]) -> Summary:
    """Judge an equation's numbers. ``text`` and ``names`` show it and each of them."""
    values = np.array(equation.numbers, dtype=float)
    errors = np.array([math.hypot(*row) for row in evidence.spread])
    half = significance.critical(evidence, level) * errors
    t, p = significance.t_tests(evidence, values, errors)
    # Only terms are chosen. The other numbers are held to the limits that the terms set.
    first, size = int(equation.intercept is not None), len(equation.terms)
    choices = max(evidence.choices, size, 1)
    bonferroni = (1 - float(level)) / choices
    simes = significance.simes_limit(p[first : first + size], bonferroni)
    columns = errors, values - half, values + half, t, p, p < bonferroni, p < simes
    return Summary(
        text,
        tuple(map(Coefficient, names.values(), equation.numbers, *(column.tolist() for column in columns))),
        float(level),
        choices,
        evidence.choices > 0,
        evidence.rows,
        evidence.freedom,
        evidence.rmse,
        evidence.r2,
        evidence.max_error,
        evidence.noise,
        evidence.sigma,
        evidence.bits,
        (*_cautions(evidence), *evidence.notes),
        _places=tuple(names),
        _notation=equation.notation,
    )


def numbers_of(equation: Equation) -> Iterator[tuple[Place, float]]:
    """Yield the fitted numbers, in the order that `Evidence` has them."""
    yield from ((Place("numerator", term), value) for value, term in equation.numerator)
    yield from ((Place("denominator", term), value) for value, term in equation.denominator)
    for atom in fitted_atoms(equation.terms):
        for index, value in enumerate(atom.numbers):
            role = "exponent" if f"**k{index}" in atom.shape else "scale" if f"k{index}*" in atom.shape else "offset"
            yield Place(role, power(atom)), value


def _cautions(evidence: Evidence) -> Iterator[str]:
    from scipy.special import chdtrc

    if evidence.choices:
        yield (
            "A search chose these terms on these same rows, so the standard errors, intervals and p-values are "
            "optimistic. For honest ones, refit the model on new rows."
        )
    if significance.is_exact(evidence):
        yield "The fit is exact: the errors show only round-off, and p is 0 for a number that is needed, or else 1."
    if evidence.freedom <= 0:
        yield "There are as many numbers as rows, so no scatter is left to judge the fit by. Add rows, or drop terms."
    elif evidence.noise == "error bars":
        tail = chdtrc(evidence.freedom, evidence.sigma**2 * evidence.freedom)
        if not 0.001 < tail < 0.999:
            cause = "they are too small, or the equation misses something" if tail < 0.5 else "they are too large"
            yield (
                f"The scatter is {evidence.sigma:.3g} times what the error bars allow: {cause}. "
                "The standard errors take the bars at their word."
            )
