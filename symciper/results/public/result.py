"""What a search returns."""

import os
from dataclasses import dataclass, field

from symciper.algebra.lattice import Lattice
from symciper.data.block import Block
from symciper.export import notebook, report
from symciper.export.formats import latex, text
from symciper.results.outcome import SearchOutcome, Stats, Verdict
from symciper.results.public import selection
from symciper.results.public.model import Model, unwrap_model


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
    _verdict: Verdict = field(kw_only=True)
    _outliers: Block | None = field(default=None, kw_only=True)

    @property
    def verdict(self) -> str:
        """What ``best`` is. Unless it is a law, the last of the notes says why, and what to try.

        - "law": its errors have no pattern, and no rival is near.
        - "ambiguous": they have none, but another equation does about as well.
        - "approximation": they have a pattern, or more terms go on adding digits.
        - "nothing": no term pays.
        """
        return self._verdict.name

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, set aside or left in doubt."""
        return self.best.notes + (text.reason(self._verdict),) * (self.verdict != "law")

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
        return latex.front(unwrap_result(self))

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page: the equation, the front, the coefficients, plots and the lattice."""
        report.write(unwrap_result(self), path)

    def _repr_html_(self) -> str:
        return notebook.result(unwrap_result(self))

    def __repr__(self) -> str:
        return text.result(unwrap_result(self))


def build_result(found: SearchOutcome) -> Result:
    models = {model: Model(model) for model in (found.best, *found.front, *found.runners_up)}
    front, runners_up = (tuple(map(models.__getitem__, some)) for some in (found.front, found.runners_up))
    return Result(
        models[found.best],
        front,
        runners_up,
        found.lattice,
        found.stop_reason,
        found.stats,
        _sample=found.sample,
        _verdict=found.verdict,
        _outliers=found.outliers,
    )


def unwrap_result(found: Result) -> SearchOutcome:
    front, runners_up = (tuple(map(unwrap_model, some)) for some in (found.front, found.runners_up))
    rest = found._sample, found._verdict, found._outliers  # noqa: SLF001
    return SearchOutcome(
        unwrap_model(found.best), front, runners_up, found.lattice, found.stop_reason, found.stats, *rest
    )
