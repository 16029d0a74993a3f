"""All that a search found."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from symciper.algebra.lattice import Lattice
from symciper.data.block import Block
from symciper.notes import Note
from symciper.results.fitted_model import FittedModel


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


class Verdict(NamedTuple):
    """Whether a result is a "law", "ambiguous", an "approximation" or "nothing", why, and what to try."""

    name: str
    reason: str
    rival: FittedModel | None = None


@dataclass(frozen=True, eq=False)
class SearchOutcome:
    """A `Result` with findings in the places of its models, and up to 5,001 of the rows for pictures."""

    best: FittedModel
    front: tuple[FittedModel, ...]
    runners_up: tuple[FittedModel, ...]
    lattice: Lattice
    stop_reason: str
    stats: Stats
    sample: Block
    verdict: Verdict
    outliers: Block | None = None

    @property
    def cut_short(self) -> bool:
        return self.stop_reason in ("time_limit", "interrupted")

    def with_note(self, note: Note) -> "SearchOutcome":
        best = self.best.with_notes(*self.best.statistics.notes, note)
        return replace(self, best=best, front=tuple(best if one is self.best else one for one in self.front))
