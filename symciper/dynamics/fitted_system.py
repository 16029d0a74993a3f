"""The internal form of a fitted system of differential equations."""

from typing import NamedTuple

from symciper.dynamics.time_series import Run, Variables
from symciper.notes import Note
from symciper.results.estimates import Estimate
from symciper.results.fitted_model import FittedModel


class FittedSystem(NamedTuple):
    """The data behind a public `System`.

    Attributes
    ----------
    models
        For each state, the model of its right-hand side.
    sample_count
        The number of samples that were used.
    notes
        The notes on the whole system. Each model has notes of its own.
    runs
        The samples, for plots. A system that was loaded from a file has none.
    verdict, reason
        The verdict, and the sentence that explains it.
    parameters
        Only for the user's own equations: the estimate of each named parameter.
    initial_states
        Only for the user's own equations: the states at the start of each run.
    """

    variables: Variables
    models: tuple[FittedModel, ...]
    sample_count: int
    notes: tuple[Note, ...]
    runs: tuple[Run, ...] = ()
    verdict: str | None = None
    reason: str = ""
    parameters: dict[str, Estimate] | None = None
    initial_states: tuple[tuple[float, ...], ...] = ()
