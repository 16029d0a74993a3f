"""`Result`, the public outcome of a search, and its conversion to and from the internal `SearchOutcome`."""

import os
from dataclasses import dataclass, field

from symciper.algebra.lattice import Lattice
from symciper.data.block import Block
from symciper.export import notebook, report
from symciper.export.formats import latex, results, text
from symciper.results.outcome import SearchOutcome, Stats, Verdict
from symciper.results.public import selection
from symciper.results.public.model import Model, unwrap_model
from symciper.results.public.summary import SearchSummary


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The outcome of a search. Print it for the equation, the verdict and the rivals, and `summary` for the details.

    Attributes
    ----------
    best : Model
        The model with the shortest description. With ``lags``, another takes its place if that simulates better.
    front : tuple of Model
        The best model of each size, each more accurate than the one before.
    runners_up : tuple of Model
        The next best models by score.
    rivals : tuple of Model
        Up to six models of other forms that fit about as well, the best first.
    lattice : Lattice
        Every structure that the search met in the model class that won.
    stop_reason : str
        "converged", "precision" (the error asked for was reached), "max_size" (the default cap on the
        number of terms was reached), "time_limit" or "interrupted".
    stats : Stats
        How many structures were generated and fitted, and the time taken.
    """

    best: Model
    front: tuple[Model, ...]
    runners_up: tuple[Model, ...]
    lattice: Lattice
    stop_reason: str
    stats: Stats
    rivals: tuple[Model, ...] = field(default=(), kw_only=True)
    _sample: Block = field(kw_only=True)  # up to 5,001 of the rows, for pictures
    _verdict: Verdict = field(kw_only=True)
    _outliers: Block | None = field(default=None, kw_only=True)
    _record: Block | None = field(default=None, kw_only=True)

    @property
    def verdict(self) -> str:
        """How far ``best`` can be trusted. Unless it is a law, the last of the notes says why, and what to try.

        - "law": its residuals have no pattern, and no rival is near.
        - "ambiguous": its residuals have no pattern, but another equation does about as well.
        - "approximation": its residuals have a pattern, or more terms go on adding digits.
        - "nothing": no term saves as many bits as it costs.
        """
        return self._verdict.name

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped, set aside or left in doubt."""
        if self.verdict == "law":
            return self.best.notes
        return (*self.best.notes, text.format_reason(self._verdict))

    def select(
        self, *, max_size: int | None = None, rmse: float | None = None, max_error: float | None = None
    ) -> Model:
        """Choose a model from the front.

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
            If no model meets them. The message gives the nearest.
        """
        return selection.select_model(self.front, max_size, rmse, max_error)

    def summary(self, level: float = 0.95) -> SearchSummary:
        """Return the details of the search, to be printed.

        They are the front, the counts of refinements and the time, and then the `Model.summary` of ``best``, which has
        the coefficients and the split of the bits.

        Parameters
        ----------
        level
            The confidence level of the intervals.
        """
        return SearchSummary(results.format_summary(unwrap_result(self), level))

    def to_latex(self) -> str:
        """Return the front as a LaTeX ``tabular``."""
        return latex.format_front(unwrap_result(self))

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page: the equation, the front, the coefficients, plots and the lattice."""
        report.write_report(unwrap_result(self), path)

    def _repr_html_(self) -> str:
        return notebook.format_result(unwrap_result(self))

    def __repr__(self) -> str:
        return results.format_result(unwrap_result(self))


def build_result(outcome: SearchOutcome) -> Result:
    """Wrap the outcome of a search for the user."""
    # Each fitted model is wrapped once, so that ``best`` is the same object as its entry on the front.
    models = {fitted: Model(fitted) for fitted in (outcome.best, *outcome.front, *outcome.runners_up, *outcome.rivals)}
    return Result(
        best=models[outcome.best],
        front=tuple(models[fitted] for fitted in outcome.front),
        runners_up=tuple(models[fitted] for fitted in outcome.runners_up),
        rivals=tuple(models[fitted] for fitted in outcome.rivals),
        lattice=outcome.lattice,
        stop_reason=outcome.stop_reason,
        stats=outcome.stats,
        _sample=outcome.sample,
        _verdict=outcome.verdict,
        _outliers=outcome.outliers,
        _record=outcome.record,
    )


def unwrap_result(result: Result) -> SearchOutcome:
    """Undo `build_result`."""
    return SearchOutcome(
        best=unwrap_model(result.best),
        front=tuple(unwrap_model(model) for model in result.front),
        runners_up=tuple(unwrap_model(model) for model in result.runners_up),
        rivals=tuple(unwrap_model(model) for model in result.rivals),
        lattice=result.lattice,
        stop_reason=result.stop_reason,
        stats=result.stats,
        sample=result._sample,  # noqa: SLF001
        verdict=result._verdict,  # noqa: SLF001
        outliers=result._outliers,  # noqa: SLF001
        record=result._record,  # noqa: SLF001
    )
