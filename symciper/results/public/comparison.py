"""`Comparison`, the public table of several models of the same rows."""

from dataclasses import dataclass

from symciper.export import notebook
from symciper.export.formats import comparison
from symciper.results.comparison.table import ComparisonTable


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(ComparisonTable):
    """Models of the same rows side by side. Print it for a table, or pass `rows` to ``pandas.DataFrame``.

    Attributes
    ----------
    rows : tuple of ComparedModel
        One for each model, in the order given.
    observations : int
        The number of rows that the models were fitted to.
    notes : tuple of str
        What to keep in mind when reading the table.
    """

    def to_latex(self) -> str:
        """Return the table as a LaTeX ``tabular``. It needs amsmath alone."""
        return comparison.format_latex(self)

    def _repr_html_(self) -> str:
        return notebook.build_fragment(comparison.format_html(self))

    def __repr__(self) -> str:
        return comparison.format_text(self)
