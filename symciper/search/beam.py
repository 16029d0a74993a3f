"""The beam search: the paper's Table 1, with a screen before the fit."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from symciper.algebra.lattice import Lattice
from symciper.algebra.refinement import Grid, Refiner
from symciper.algebra.terms import Structure
from symciper.fitting.form import Fit
from symciper.fitting.problem import Problem
from symciper.model.result import Stats
from symciper.search.advisers import Adviser
from symciper.search.judge import Judge
from symciper.search.proposals import Cell, Proposal, screened_cells, unscreened_cells


class Scored(NamedTuple):
    bits: float
    fit: Fit

    def rank(self) -> tuple[float, Structure]:
        return round(self.bits, 7), self.fit.terms  # round-off must not settle a tie


@dataclass(frozen=True)
class Tactics:
    """How a search spends its effort.

    Attributes
    ----------
    width
        The number of structures in the beam.
    improvement
        A refinement enters the beam only below this multiple of the beam's mean score.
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
    lookahead: int = 0
    patience: float = math.inf
    greedy: bool = False
    advisers: tuple[Adviser, ...] = ()
    rescuers: tuple[Adviser, ...] = ()
    by_size: int = 0


class BeamSearch:
    """One search, in one form. Its state is sound after every step, so it can be cut short at any time.

    Attributes
    ----------
    beam
        The best structures so far, best first.
    front
        The best structure of each size.
    """

    def __init__(self, problem: Problem, refiner: Refiner, judge: Judge, tactics: Tactics, stats: Stats) -> None:
        self.problem, self.refiner, self.judge, self.tactics, self.stats = (
            problem,
            refiner,
            judge,
            tactics,
            stats,
        )
        self.lattice: Lattice = judge.lattice
        self.beam: list[Scored] = []
        self.front: dict[int, Scored] = {}
        self.fitted: list[Scored] = []
        self._refined: set[Fit] = set()
        self._rescued: set[Fit] = set()
        self._entry = math.inf

    @property
    def best(self) -> Scored:
        return self.beam[0]

    def start(self, seeds: Iterable[tuple[Structure, Structure | None]], near: Fit | None = None) -> None:
        """Fit the initial structures. Each comes with the one that it was derived from, if any."""
        self._fit([Proposal(-math.inf, seed, near) for seed, parent in seeds if self.lattice._admit(seed, parent)])

    def run(self, rival: Scored | None = None, up_to: float = math.inf) -> None:
        """Search until the beam stops changing, or it is plain that the best of another form will not be beaten.

        Only equations of ``up_to`` terms are refined. Another call with more carries on.
        """
        stalled = 0
        while stalled < self.tactics.patience and not self._outrun_by(rival):
            parents = self._shortest(up_to) if self.tactics.by_size else self._parents(stalled)
            if stalled and not parents:
                return
            before = self.best
            self._prepare_step()
            proposals = self._advice(parents) + self._refinements(parents)
            while batch := self._promising(proposals):
                self._fit(batch)
            stalled = stalled + 1 if self.best.fit is before.fit else 0
            if self._can_rescue() and stalled:
                self._rescued.add(self.best.fit)
                self._fit(self._ask(self.tactics.rescuers, self.best.fit))
                stalled *= self.best.fit is before.fit

    def _parents(self, stalled: int) -> list[Fit]:
        """Return what has not been refined yet: of the beam, and of the front near the best."""
        leaders = [fit for _, fit in self.beam[: 1 if self.tactics.greedy else None] if fit not in self._refined]
        if self.refiner.operator.wide:
            # While the best keeps improving, the next best would only follow it. The longer an equation,
            # the more its beam holds near copies of it.
            share = 4 if stalled else 2
            leaders = leaders[: max(1, self.tactics.width * share // max(8, len(self.best.fit.terms)) // 2)]
        sizes = [
            size for size in sorted(self.front) if self._scouted(size) and (stalled or size > len(self.best.fit.terms))
        ]
        return list(
            dict.fromkeys(
                leaders + [self.front[size].fit for size in sizes if self.front[size].fit not in self._refined]
            )
        )

    def _shortest(self, up_to: float) -> list[Fit]:
        """Return what has not been refined yet among the best few of the smallest size that has any."""
        for size in sorted(size for size in self.front if size <= up_to and self._scouted(size)):
            ranked = sorted((scored for scored in self.fitted if len(scored.fit.terms) == size), key=Scored.rank)
            if parents := [fit for _, fit in ranked[: self.tactics.by_size] if fit not in self._refined]:
                return parents
        return []

    def _outrun_by(self, rival: Scored | None) -> bool:
        """Whether the best is longer than a rival and yet much less accurate."""
        if rival is None or self.tactics.by_size or self.best.bits <= rival.bits:
            return False
        longer = len(self.best.fit.terms) - len(rival.fit.terms)
        return (
            longer >= 0 if rival.fit.rss <= self.judge.floor else longer > 1 and self.best.fit.rss > 1.5 * rival.fit.rss
        )

    def _scouted(self, size: int) -> bool:
        beyond = size - len(self.best.fit.terms)
        if beyond > 0:
            return beyond < self.tactics.lookahead and self.best.fit.rss > self.judge.floor
        return -beyond < self.tactics.lookahead or self.tactics.by_size > 0

    def _can_rescue(self) -> bool:
        return (
            bool(self.tactics.rescuers) and self.best.fit not in self._rescued and self.best.fit.rss > self.judge.floor
        )

    def _prepare_step(self) -> None:
        """Fix what stays the same for a whole step: the variance that some scores use, and the entry mark."""
        if self.judge.follows and self.judge.previous != self.best.fit.rss:
            self.judge.previous, fits = self.best.fit.rss, [fit for _, fit in self.fitted]
            rescored = sorted(map(Scored, self.judge.bits(fits).tolist(), fits), key=Scored.rank)
            self.beam, self.front, self.fitted, self._entry = rescored[:1], {}, [], math.inf
            self._keep(rescored)
        if self.tactics.improvement is not None:
            mean = statistics.fmean(bits for bits, _ in self.beam)
            self._entry = mean + (self.tactics.improvement - 1) * abs(mean)  # the paper's, for either sign

    def _threshold(self) -> float:
        """Return the bits that a structure has to beat to enter the beam."""
        full = len(self.beam) == self.tactics.width
        return self.best.bits if self.tactics.greedy else min(self._entry, self.beam[-1].bits if full else math.inf)

    def _front_mark(self, size: int) -> float:
        return self.front[size].bits if size in self.front else math.inf

    def _refinements(self, parents: list[Fit]) -> list[Proposal]:
        """Refine and screen the parents, and admit refinements to the lattice: all, or the promising ones."""
        self._refined.update(parents)
        grids = [
            self.refiner.grid(parent.terms, far=parent is self.best.fit and not self.tactics.greedy)
            for parent in parents
        ]
        self.stats.generated += sum(int(grid.marked.sum()) for grid in grids)
        everything = not (self.refiner.operator.wide and self.tactics.screen)
        if grids and self.tactics.screen and (self.judge.screens or not everything):
            cells = screened_cells(self.problem, self.judge, parents, grids, everything)
        else:
            cells = unscreened_cells(grids)
        proposals = []
        wanted = _Quota(self)
        for cell in cells:
            if everything or wanted.takes(cell):
                self.problem.check()
                for proposal in self._admitted(cell, grids[cell.parent], parents[cell.parent]):
                    wanted.count(cell)
                    proposals.append(proposal if everything else proposal._replace(estimate=-math.inf))
        return self._bounded(proposals) if self.judge.bounds and self.tactics.prune and proposals else proposals

    def _admitted(self, cell: Cell, grid: Grid, parent: Fit) -> Iterator[Proposal]:
        plain = grid.child(cell.row, cell.column)
        if (structure := self._admit(plain, parent)) is not None:
            estimate = cell.estimate if structure == plain else -math.inf
            self.lattice._about(structure).update(bits=estimate, state="screened")
            yield Proposal(estimate, structure, parent)

    def _admit(self, structure: Structure | None, parent: Fit) -> Structure | None:
        """Return a structure as the constraints complete it, if it is legal and new to the lattice."""
        structure = self.refiner.legal(structure)
        if structure is None or self.lattice._admit(structure, parent.terms):
            return structure
        self.stats.duplicates += 1
        return None

    def _bounded(self, proposals: list[Proposal]) -> list[Proposal]:
        """Branch and bound: drop what could not enter the beam even with no error at all."""
        kept, threshold = [], self._threshold()
        for proposal, bound in zip(proposals, self.judge.lower_bounds([p.structure for p in proposals]), strict=True):
            if bound < threshold:
                kept.append(proposal)
            else:
                self.lattice._about(proposal.structure).update(bits=float(bound), state="pruned")
        self.stats.pruned += len(proposals) - len(kept)
        return kept

    def _advice(self, parents: list[Fit]) -> list[Proposal]:
        asked = [parent for parent in parents if self.tactics.by_size or parent is self.best.fit]
        return [proposal for parent in asked for proposal in self._ask(self.tactics.advisers, parent)]

    def _ask(self, advisers: Sequence[Adviser], parent: Fit) -> list[Proposal]:
        advised = [structure for adviser in advisers for structure in adviser(self.problem, self.refiner, parent)]
        self.stats.generated += len(advised)
        admitted = (self._admit(structure, parent) for structure in advised)
        return [Proposal(-math.inf, structure, parent) for structure in admitted if structure is not None]

    def _promising(self, proposals: list[Proposal]) -> list[Proposal]:
        """Take out of the list the next few that could still enter the beam or the front."""
        batch: list[Proposal] = []
        threshold, later, sizes = self._threshold() + 1e-6, [], set()
        for proposal in proposals:
            size = len(proposal.structure)
            for_beam, for_front = (
                proposal.estimate < threshold,
                proposal.estimate < self._front_mark(size) + 1e-6,
            )
            room = self.tactics.width if proposal.estimate > -math.inf else 128
            if (for_beam and len(batch) < room) or (for_front and size not in sizes):
                batch.append(proposal)
                sizes.add(size)
            elif for_beam or for_front:
                later.append(proposal)
        proposals[:] = later
        return batch

    def _fit(self, proposals: list[Proposal]) -> None:
        """Fit and score some structures, and keep the best."""
        starts = [self.problem.point(parent) if parent else None for _, _, parent in proposals]
        choices = self.problem.fit([proposal.structure for proposal in proposals], starts)
        self.stats.fitted += len(proposals)
        fits = [fit for choice in choices for fit in choice]
        bits = iter(self.judge.bits(fits).tolist() if fits else ())
        for proposal, choice in zip(proposals, choices, strict=True):
            if not choice:
                self.lattice._about(proposal.structure).update(bits=math.inf, state="refused")
        self._keep([min((Scored(next(bits), fit) for fit in choice), key=Scored.rank) for choice in choices if choice])

    def _keep(self, newcomers: list[Scored]) -> None:
        for scored in sorted(newcomers, key=Scored.rank):
            self.lattice._about(scored.fit.terms).update(bits=scored.bits, state="fitted")
            if scored.bits < self._front_mark(len(scored.fit.terms)) - 1e-7:
                self.front[len(scored.fit.terms)] = scored
        self.fitted += newcomers
        entering = [scored for scored in newcomers if scored.bits < self._entry]
        self.beam = sorted({*self.beam, *entering}, key=Scored.rank)[: self.tactics.width]


class _Quota:
    """Which screened refinements a step admits, when they are too many to record.

    It takes enough to fill the beam, and the best of each size near the best structure's.
    """

    def __init__(self, search: BeamSearch) -> None:
        self.search, self.threshold = search, search._threshold()
        self.room = min(search.tactics.width, max(6, 192 // max(len(search.best.fit.terms), 1)))
        self.room *= not search.tactics.by_size
        self.sizes: Counter[int] = Counter()

    def takes(self, cell: Cell) -> bool:
        if self.room > 0 and cell.estimate < self.threshold:
            return True
        search, each = self.search, self.search.tactics.by_size
        if self.sizes[cell.size] > each or not search._scouted(cell.size):
            return False
        # A fit that iterates can do far better than the screen expects, so a first try is always taken.
        return cell.estimate < search._front_mark(cell.size) or self.sizes[cell.size] < each

    def count(self, cell: Cell) -> None:
        self.room -= 1
        self.sizes[cell.size] += 1
