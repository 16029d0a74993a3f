"""`Summary`, the public regression table of a model, and `SearchSummary`, the details of a search."""

from dataclasses import dataclass, field

from symciper.export.formats import latex, tables
from symciper.results.coefficient_table import CoefficientTable
from symciper.results.fitted_model import FittedModel


@dataclass(frozen=True, eq=False, repr=False)
class Summary(CoefficientTable):
    """The statistics of a model. Print it for a table, or pass `rows` to ``pandas.DataFrame``.

    Attributes
    ----------
    equation : str
        The equation as text.
    rows : tuple of Coefficient
        The intercept, each coefficient, and each parameter that was fitted inside a term.
    level : float
        The confidence level. Bonferroni's and Simes's procedures test at ``1 - level``.
    choices : int
        The number of terms that those procedures allow for: all that a search could have chosen, or
        else the formula's own.
    searched : bool
        Whether a search chose the terms on these same rows, which makes the standard errors and the
        p-values optimistic.
    observations, freedom
        The number of rows fitted, and the residual degrees of freedom.
    rmse, r2, max_error : float
        The root mean squared error, the share of the variance explained, and the largest error on those rows.
    noise : str
        The noise model: "error bars", or as the option ``noise`` names it.
    scatter : float
        The noise's standard deviation: in the target's units, as a share of the target, or in error bars.
        It is the scale of robust errors, the root of the dispersion of counts, and 1 for a yes-or-no target.
    code : Bits
        How the bits divide among ``structure``, ``coefficients`` and ``errors``.
    notes : tuple of str
        What to keep in mind when reading the table.
    noise_numbers : dict
        The other parameters of the noise model, such as the ``correlation`` of serial errors.
    """

    _fitted_model: FittedModel = field(kw_only=True)

    def to_latex(self) -> str:
        """Return a LaTeX ``tabular`` of the parameters, with their standard errors, intervals and p-values."""
        return latex.format_coefficients(self._fitted_model, self.level)

    def __repr__(self) -> str:
        return tables.format_summary(self._fitted_model, self.level)


@dataclass(frozen=True, repr=False)
class SearchSummary:
    """The details of a search as text, which a prompt or a notebook shows without quotes."""

    _text: str

    def __repr__(self) -> str:
        return self._text
