"""The beam search: the paper's Table 1, with a screen before the fit."""

import math
from collections.abc import Iterable, Sequence

from symciper.algebra.refinement import Grid, Refiner
from symciper.algebra.terms import Structure
from symciper.fitting.form import Fit, fitted_atoms
from symciper.fitting.problem import Problem
from symciper.model.result import Stats
from symciper.search.advisers import Adviser
from symciper.search.judge import Judge
from symciper.search.proposals import Cell, Proposal, screened_cells, unscreened_cells
from symciper.search.standings import Scored, Standings
from symciper.search.tactics import Effort, Quota, Tactics

FAR_BEHIND = 50.0  # bits


class BeamSearch:
    """One search, in one form. Its state is sound after every step, so it can be cut short at any time."""

    def __init__(self, problem: Problem, refiner: Refiner, judge: Judge, tactics: Tactics, stats: Stats) -> None:
        self.problem, self.refiner, self.judge, self.lattice = problem, refiner, judge, judge.lattice
        self.tactics, self.stats, self.standings = tactics, stats, Standings(tactics.width)
        self._refined: set[Fit] = set()
        self._retried: set[tuple[object, Fit]] = set()  # once against each best, so that the search ends
        self._rescued: set[Fit] = set()

    @property
    def best(self) -> Scored:
        return self.standings.best

    @property
    def started(self) -> bool:
        """Whether any initial structure could be fitted."""
        return bool(self.standings.beam)

    @property
    def effort(self) -> Effort:
        return Effort(self.tactics, self.standings, self.judge.floor)

    def start(self, seeds: Iterable[tuple[Structure, Structure | None]], near: Fit | None = None) -> None:
        """Fit the initial structures. Each comes with the one that it was derived from, if any."""
        self._fit([Proposal(-math.inf, seed, near) for seed, parent in seeds if self.lattice._admit(seed, parent)])

    def run(self, rival: Scored | None = None, up_to: float = math.inf) -> None:
        """Refine, fit and keep the best, until the beam stops changing or a rival is plainly out of reach.

        Only equations of ``up_to`` terms are refined. Another call with more carries on.
        """
        stalled = 0
        while stalled < self.tactics.patience and not self.effort.outrun_by(rival):
            parents, before = self.effort.parents(self._refined, stalled > 0, up_to), self.best.fit
            if stalled and not parents:
                return
            self._open_step()
            proposals = self._advice(parents) + self._refinements(parents)
            while batch := self.effort.next_batch(proposals):
                self._fit(batch)
            if self.best.fit is before:
                self._rescue()
            stalled = stalled + 1 if self.best.fit is before else 0

    def _open_step(self) -> None:
        """Fix what stays the same for a whole step: the variance that some scores use, and the entry mark."""
        if self.judge.follows and self.judge.previous != self.best.fit.rss:
            self.judge.previous, fits = self.best.fit.rss, [fit for _, fit in self.standings.fitted]
            self._keep(list(map(Scored, self.judge.bits(fits).tolist(), fits)), Standings(self.tactics.width))
        if self.tactics.improvement is not None:
            self.standings.demand(self.tactics.improvement)

    def _refinements(self, parents: list[Fit]) -> list[Proposal]:
        """Refine and screen the parents, and admit refinements to the lattice: all, or the promising ones."""
        self._refined.update(parents)
        grids = [self.refiner.grid(fit.terms, far=fit is self.best.fit and not self.tactics.greedy) for fit in parents]
        self.stats.generated += sum(int(grid.marked.sum()) for grid in grids)
        everything = not (self.refiner.operator.wide and self.tactics.screen)
        screened = grids and self.tactics.screen and (self.judge.screens or not everything)
        cells = (
            screened_cells(self.problem, self.judge, parents, grids, everything)
            if screened
            else unscreened_cells(grids)
        )
        proposals, quota = [], Quota(self.effort)
        for cell in (cell for cell in cells if everything or quota.takes(cell)):
            if proposal := self._proposal(cell, grids[cell.parent], parents[cell.parent]):
                quota.count(cell)
                proposals.append(proposal if everything else proposal._replace(estimate=-math.inf))
        return self._bounded(proposals) if self.judge.bounds and self.tactics.prune and proposals else proposals

    def _proposal(self, cell: Cell, grid: Grid, parent: Fit) -> Proposal | None:
        self.problem.check()
        plain = grid.child(cell.row, cell.column)
        structure = self._admit(plain, parent, promising=-math.inf < cell.estimate < self.best.bits)
        if structure is None:
            return None
        estimate = cell.estimate if structure == plain else -math.inf
        self.lattice._about(structure).update(bits=estimate, state="screened")
        return Proposal(estimate, structure, parent)

    def _admit(self, structure: Structure | None, parent: Fit, promising: bool) -> Structure | None:
        """Return a structure as the constraints complete it, if it is legal, and new or worth another fit."""
        structure = self.refiner.legal(structure)
        if structure is None or self.lattice._admit(structure, parent.terms) or (promising and self._stuck(structure)):
            return structure
        self.stats.duplicates += 1
        return None

    def _stuck(self, structure: Structure) -> bool:
        """Whether a structure's numbers may have settled in a local optimum. It says so once against each best."""
        if not fitted_atoms(structure):
            return False
        about, attempt = self.lattice._about(structure), (self.lattice._node(structure), self.best.fit)
        behind = about.get("state") == "fitted" and about["bits"] >= self.best.bits + FAR_BEHIND
        if not behind or attempt in self._retried:
            return False
        self._retried.add(attempt)
        return True

    def _bounded(self, proposals: list[Proposal]) -> list[Proposal]:
        """Branch and bound: drop what could not enter the beam even with no error at all."""
        kept, mark = [], self.effort.mark
        for proposal, bound in zip(proposals, self.judge.lower_bounds([p.structure for p in proposals]), strict=True):
            if bound < mark:
                kept.append(proposal)
            else:
                self.lattice._about(proposal.structure).update(bits=float(bound), state="pruned")
        self.stats.pruned += len(proposals) - len(kept)
        return kept

    def _advice(self, parents: list[Fit]) -> list[Proposal]:
        asked = [parent for parent in parents if self.tactics.by_size or parent is self.best.fit]
        return [proposal for parent in asked for proposal in self._ask(self.tactics.advisers, parent)]

    def _rescue(self) -> None:
        if self.tactics.rescuers and self.best.fit not in self._rescued and not self.effort.exact:
            self._rescued.add(self.best.fit)
            self._fit(self._ask(self.tactics.rescuers, self.best.fit))

    def _ask(self, advisers: Sequence[Adviser], parent: Fit) -> list[Proposal]:
        advised = [structure for adviser in advisers for structure in adviser(self.problem, self.refiner, parent)]
        self.stats.generated += len(advised)
        admitted = (self._admit(structure, parent, promising=True) for structure in advised)
        return [Proposal(-math.inf, structure, parent) for structure in admitted if structure is not None]

    def _fit(self, proposals: list[Proposal]) -> None:
        """Fit and score some structures, each with the better choice of a constant or none, and keep the best."""
        starts = [self.problem.point(parent) if parent else None for _, _, parent in proposals]
        choices = self.problem.fit([proposal.structure for proposal in proposals], starts)
        self.stats.fitted += len(proposals)
        fits = [fit for choice in choices for fit in choice]
        bits = iter(self.judge.bits(fits).tolist() if fits else ())
        for proposal, choice in zip(proposals, choices, strict=True):
            if not choice:
                self.lattice._about(proposal.structure).update(bits=math.inf, state="refused")
        better = [min((Scored(next(bits), fit) for fit in choice), key=Scored.rank) for choice in choices if choice]
        self._keep(better, self.standings)

    def _keep(self, newcomers: list[Scored], standings: Standings) -> None:
        for bits, fit in newcomers:
            self.lattice._about(fit.terms).update(bits=bits, state="fitted")
        standings.keep(newcomers)
        self.standings = standings  # new ones replace the old only when full, as Ctrl-C may come at any time
