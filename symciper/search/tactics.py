"""Where a search spends its effort: what it refines, what it admits to the lattice, and what it fits."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from symciper.algebra.terms import COMPOUND, atoms_in
from symciper.fitting.form import Fit
from symciper.search.advisers import Adviser
from symciper.search.proposals import Cell, Proposal
from symciper.search.standings import Scored, Standings

BLIND_BATCH = 128  # how many structures that have no estimate are fitted in one pass


@dataclass(frozen=True)
class Tactics:
    """A search's settings. With the defaults it is the paper's, which refines the whole beam at each step.

    Attributes
    ----------
    width
        The number of structures in the beam.
    improvement
        A refinement enters the beam only below this multiple of the beam's mean score.
    thrifty
        Whether to refine only the head of the beam while the best keeps improving.
    lookahead
        How many terms beyond the best structure, and short of it, the best of each size is refined too.
        This carries the search over hills, where several terms only pay together.
    patience
        How many steps may pass without a better best.
    greedy
        Whether only a better best is worth a fit, as when each fit is a pass over a large table.
    advisers, rescuers
        Further sources of structures, asked about each new best and about one that has stalled.
    by_size
        If not 0, this many of each size are refined and advised, the shortest first, in place of the beam.
        Without noise a further term always pays, and the search would never go back to mend the first.
    """

    width: int
    improvement: float | None = None
    screen: bool = True
    prune: bool = True
    thrifty: bool = False
    lookahead: int = 0
    patience: float = math.inf
    greedy: bool = False
    advisers: tuple[Adviser, ...] = ()
    rescuers: tuple[Adviser, ...] = ()
    by_size: int = 0


@dataclass(frozen=True)
class Effort:
    """Tactics, applied to the standings as they are now. An RSS at ``floor`` cannot be bettered."""

    tactics: Tactics
    standings: Standings
    floor: float

    @property
    def exact(self) -> bool:
        return self.standings.best.fit.rss <= self.floor

    @property
    def mark(self) -> float:
        """The bits that make a structure worth a fit, whatever its size."""
        return self.standings.best.bits if self.tactics.greedy else self.standings.beam_mark

    def scouts(self, size: int) -> bool:
        """Whether the best of a size is of interest, though it may not be in the beam."""
        beyond = size - self.standings.best.size
        if beyond > 0:
            return beyond < self.tactics.lookahead and not self.exact
        return -beyond < self.tactics.lookahead or self.tactics.by_size > 0

    def parents(self, refined: Collection[Fit], stalled: bool, up_to: float) -> list[Fit]:
        """Choose what to refine next: of the beam, and of the front near the best."""
        standings, size = self.standings, self.standings.best.size
        sizes = [other for other in sorted(standings.front) if other <= up_to and self.scouts(other)]
        if self.tactics.by_size:
            heads = (_heads(standings.of_size(other), self.tactics.by_size) for other in sizes)
            return next(filter(None, ([fit for _, fit in head if fit not in refined] for head in heads)), [])
        leaders = [fit for _, fit in standings.beam[: 1 if self.tactics.greedy else None] if fit not in refined]
        if self.tactics.thrifty:  # the longer an equation, the more its beam holds near copies of it
            leaders = leaders[: max(1, self.tactics.width * (2 if stalled else 1) // max(8, size))]
        scouts = [standings.front[other].fit for other in sizes if stalled or other > size]
        return [fit for fit in dict.fromkeys(leaders + scouts) if fit not in refined]

    def next_batch(self, proposals: list[Proposal]) -> list[Proposal]:
        """Take out of the list the next few that could still enter the beam or the front."""
        batch: list[Proposal] = []
        mark, later, sizes = self.mark + 1e-6, [], set()
        for proposal in proposals:
            size = len(proposal.structure)
            for_beam = proposal.estimate < mark
            for_front = proposal.estimate < self.standings.front_mark(size) + 1e-6
            room = self.tactics.width if proposal.estimate > -math.inf else BLIND_BATCH
            if (for_beam and len(batch) < room) or (for_front and size not in sizes):
                batch.append(proposal)
                sizes.add(size)
            elif for_beam or for_front:
                later.append(proposal)
        proposals[:] = later
        return batch

    def outrun_by(self, rival: Scored | None) -> bool:
        """Whether the best is longer than the best of another form, and yet much less accurate."""
        best = self.standings.best
        if rival is None or self.tactics.by_size or best.bits <= rival.bits:
            return False
        if rival.fit.rss <= self.floor:
            return best.size >= rival.size
        return best.size > rival.size + 1 and best.fit.rss > 1.5 * rival.fit.rss


def _heads(ranked: list[Scored], count: int) -> list[Scored]:
    """Return the first few, and the first with no function and with no fitted one: functions are good mimics."""
    plain = (scored for scored in ranked if all(atom.column != COMPOUND for atom in atoms_in(scored.fit.terms)))
    fixed = (scored for scored in ranked if not scored.fit.fitted_atoms)
    return list(dict.fromkeys([*islice(plain, 1), *islice(fixed, 1), *ranked[:count]]))


class Quota:
    """Which screened refinements a step admits, when they are too many to record.

    It takes enough to fill the beam, and the best of each size near the best structure's.
    """

    def __init__(self, effort: Effort) -> None:
        self.effort, self.mark, self.each = effort, effort.mark, effort.tactics.by_size
        self.room = 0 if self.each else min(effort.tactics.width, max(6, 192 // max(effort.standings.best.size, 1)))
        self.sizes: Counter[int] = Counter()

    def takes(self, cell: Cell) -> bool:
        if self.room > 0 and cell.estimate < self.mark:
            return True
        if self.sizes[cell.size] > self.each or not self.effort.scouts(cell.size):
            return False
        # A fit that iterates can do far better than the screen expects, so a first try is always taken.
        return cell.estimate < self.effort.standings.front_mark(cell.size) or self.sizes[cell.size] < self.each

    def count(self, cell: Cell) -> None:
        self.room -= 1
        self.sizes[cell.size] += 1
