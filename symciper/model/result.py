"""What a search returns."""

import os
from dataclasses import dataclass, field

from symciper.algebra.lattice import Lattice
from symciper.data.block import Block
from symciper.model import selection
from symciper.model.model import Model


@dataclass
class Stats:
    """What a search did, in all the forms that it tried.

    Attributes
    ----------
    generated : int
        Refinements that were produced.
    duplicates : int
        Those that the lattice refused because it had them already.
    pruned : int
        Those that a score's lower bound ruled out unfitted.
    fitted : int
        Structures that were fitted by least squares.
    seconds : float
        The time that it all took.
    """

    generated: int = 0
    duplicates: int = 0
    pruned: int = 0
    fitted: int = 0
    seconds: float = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outcome of a search. Print it for a summary.

    Attributes
    ----------
    best : Model
        The model with the shortest description.
    front : tuple of Model
        The best model of each size, each more accurate than the one before.
    runners_up : tuple of Model
        The next best models by score.
    lattice : Lattice
        Every structure that was met, in the form that won.
    stop_reason : str
        "converged", "precision" (the error asked for was reached), "max_size" (the default cap on the
        number of terms was reached), "time_limit" or "interrupted".
    stats : Stats
        Counts, and the time taken.
    """

    best: Model
    front: tuple[Model, ...]
    runners_up: tuple[Model, ...]
    lattice: Lattice
    stop_reason: str
    stats: Stats
    _sample: Block = field(kw_only=True)  # up to 5,001 of the rows, for pictures

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, set aside or left in doubt."""
        return self.best.notes

    def select(
        self, *, max_size: int | None = None, rmse: float | None = None, max_error: float | None = None
    ) -> Model:
        """Choose from the front.

        Parameters
        ----------
        max_size
            The most terms. Given alone, it selects the model with the fewest bits within that size.
        rmse, max_error
            The RMSE and the worst-case error to meet on the training rows. The shortest model that
            meets them is selected.

        Raises
        ------
        InputError
            If no model does. The message gives the nearest.
        """
        return selection.select(self.front, max_size, rmse, max_error)

    def to_latex(self) -> str:
        """Return the front as a LaTeX ``tabular``."""
        from symciper.export import latex

        return latex.front(self)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page: the equation, the front, the coefficients, plots and the lattice."""
        from symciper.export import report

        report.write(self, path)

    def _repr_html_(self) -> str:
        from symciper.export import notebook

        return notebook.result(self)

    def __repr__(self) -> str:
        from symciper.export import text

        return text.result(self)
