"""The outcome of a search: its models, its verdict, and a count of its work."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from symciper.algebra.lattice import Lattice
from symciper.data.block import Block
from symciper.notes import Note
from symciper.results.fitted_model import FittedModel


@dataclass
class Stats:
    """The work that a search did, in all the model classes that it tried.

    Attributes
    ----------
    generated : int
        Refinements that were produced.
    duplicates : int
        Refinements that the lattice refused because it had them already.
    pruned : int
        Refinements that a score's lower bound ruled out without a fit.
    fitted : int
        Structures that were fitted by least squares.
    seconds : float
        The time that the whole search took.
    """

    generated: int = 0
    duplicates: int = 0
    pruned: int = 0
    fitted: int = 0
    seconds: float = 0.0


class Verdict(NamedTuple):
    """How far the best equation can be trusted.

    Attributes
    ----------
    name
        "law", "ambiguous", "approximation" or "nothing".
    reason
        Why, and what to try next.
    rival
        Another model that does about as well, if that is the reason.
    """

    name: str
    reason: str
    rival: FittedModel | None = None


@dataclass(frozen=True, eq=False)
class SearchOutcome:
    """The internal counterpart of `Result`, which describes the first seven attributes.

    Attributes
    ----------
    sample
        Up to 5,001 of the rows, for pictures.
    verdict
        The verdict on the best model.
    outliers
        The rows that were set aside, if any were.
    record
        With lags, the rows that the equations were simulated on, in their order.
    """

    best: FittedModel
    front: tuple[FittedModel, ...]
    runners_up: tuple[FittedModel, ...]
    rivals: tuple[FittedModel, ...]
    lattice: Lattice
    stop_reason: str
    stats: Stats
    sample: Block
    verdict: Verdict
    outliers: Block | None = None
    record: Block | None = None

    @property
    def is_cut_short(self) -> bool:
        """Whether the time limit or the user ended the search."""
        return self.stop_reason in ("time_limit", "interrupted")

    def with_note(self, note: Note) -> "SearchOutcome":
        """Return a copy in which the best model has one more note, on the front too."""
        best = self.best.with_notes(*self.best.statistics.notes, note)
        front = tuple(best if model is self.best else model for model in self.front)
        return replace(self, best=best, front=front)
