"""The beam of the search for laws."""

import functools
import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from symciper.algebra import nests
from symciper.algebra.terms import COMPOUND, Atom, atoms_in, columns_in, is_fitted, power, without_parameters
from symciper.fitting.model_class import Fit
from symciper.laws.settings import LAW_SETTINGS
from symciper.laws.sites import value_of
from symciper.search.beams import Beam, Proposal
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.scorer import Scorer
from symciper.search.settings import SEARCH_SETTINGS

TIDYING_WORK = 0.1  # of that of exploring from the same parent


CLEAR_GAIN = 8.0  # bits: a smaller one is mostly that of one mimic over another


class LawBeam(Beam):
    """The beam for laws: it tidies each new best, and otherwise explores from one short equation at a time.

    A step towards a law often fits worse than a long approximation, which would crowd it out of a beam ranked by bits.
    So parents are chosen by scores that care less for errors, and more for what has not been tried. A few steps have
    no parent, and are for outlines.

    Attributes
    ----------
    explored
        The parents that it has explored from.
    outlined
        How many steps have had no parent.
    work
        Its steps, each weighed by how long its parent is and by how many variables there are.
    """

    def __init__(self, width: int, improvement: float | None, scorer: Scorer) -> None:
        super().__init__(width, improvement, scorer)
        self.explored: list[Fit] = []
        self.outlined = 0
        self.work = 0.0
        self.tidying = False
        self._last_gain = math.inf, 0  # the best's bits then, and how many parents had been explored from
        self._parent_size = 0
        self._traits = functools.cache(self._traits_of)

    @property
    def fruitless(self) -> int:
        """How many parents it has explored from since the best last became clearly better."""
        return len(self.explored) - self._last_gain[1] if self.best.bits > self._last_gain[0] - CLEAR_GAIN else 0

    @property
    def complexity(self) -> float:
        """That of the best."""
        return self._traits(self.best.fit).complexity

    @property
    def has_outlines(self) -> bool:
        """Whether any kind of outline is still to be tried."""
        return self.outlined < len(LAW_SETTINGS.outlines_after)

    @property
    def hopeless_loss(self) -> float:
        return 1.5 * self.best.fit.loss

    def retry_threshold(self, earlier_bits: float) -> float:
        return earlier_bits - SEARCH_SETTINGS.local_optimum_bits

    def next_parents(self) -> list[ScoredFit] | None:
        if not self.outlined and not self.is_exact:
            return []
        if self.best.fit not in self.refined:
            return [self.best]
        if self.has_outlines and len(self.explored) >= LAW_SETTINGS.outlines_after[self.outlined]:
            return []
        return self._choose_parent() or ([] if self.has_outlines else None)

    def begin_step(self, parents: list[ScoredFit]) -> None:
        if self.best.bits <= self._last_gain[0] - CLEAR_GAIN:
            self._last_gain = self.best.bits, len(self.explored)
        self.tidying = bool(parents) and self.best.fit not in self.refined
        if not parents:
            self.outlined += 1
        else:
            variables = len(self.scorer.problem.table.notation.columns)
            work = (0.4 + self._traits(parents[0].fit).complexity / 14) * min(max((variables + 3) / 6, 1), 3)
            self.work += TIDYING_WORK * work if self.tidying else work
            if not self.tidying:
                self.explored.append(parents[0].fit)
        self._parent_size = parents[0].size if parents else 0
        super().begin_step(parents)
        self._queued = Counter[int]()

    def advised(self, parents: list[ScoredFit]) -> list[ScoredFit]:
        return parents

    def has_room(self, estimate: float, size: int) -> bool:
        """A parent that is only tidied may not grow."""
        if self.tidying:
            return size <= self._parent_size and self._queued[size] < 1 and estimate < self.best.bits
        # Of windows, only this screen is exact: the others read single points that stand in for them.
        has_windows = self.scorer.problem.table.stand_in is not None
        return self._queued[size] < LAW_SETTINGS.listed_fits + 2 * has_windows

    def offer(self, proposal: Proposal, size: int) -> None:
        super().offer(proposal, size)
        if proposal.estimate is not None and proposal.start is None:
            self._queued[size] += 1

    def _choose_parent(self) -> list[ScoredFit]:
        """Return the fit with the best trade of complexity for error, at the next temper, unless all are tried."""
        fitted = self.hall_of_fame.fitted
        traits = [self._traits(scored.fit) for scored in fitted]
        costs, logs = np.array([trait[:2] for trait in traits]).T
        # In several variables the first parent is the power law, and not the constant.
        turn = len(self.explored) + (len(self.scorer.problem.table.notation.columns) > 2)
        temper, longest = LAW_SETTINGS.trade_offs[turn % len(LAW_SETTINGS.trade_offs)]
        scores = costs + temper * logs + np.maximum(costs - longest, 0) ** 2
        for cost, log, atoms in map(self._traits, self.explored):
            akin = np.array([not atoms.isdisjoint(trait.atoms) for trait in traits])
            scores += LAW_SETTINGS.similarity_penalty * (akin & (costs >= cost - 1))
            # One that fits just like a simpler parent is that parent, with something idle or in another spelling.
            scores[(np.abs(logs - log) < 0.1 * akin + 1e-3) & (costs >= cost)] = np.inf
        return [fitted[scores.argmin()]] if scores.min() < np.inf else []

    def _traits_of(self, fit: Fit) -> "_Traits":
        """Describe a fit. A function with no number to fit counts as if it had one, as it is mostly a mimic of one
        that has, and so does a wave of less than a period. A law has to name its variables, so most of that is free."""
        fixed = sum(atom.column == COMPOUND and not is_fitted(atom) for atom in atoms_in(fit.terms))
        length = sum(map(self.scorer.lattice_builder.degree, fit.terms)) - 1.3 * max(len(columns_in(fit.terms)) - 1, 0)
        complexity = (
            length + fit.parameter_count + 1.5 * fixed + 2 * sum(map(self._is_slow_wave, fit.equation.fitted_atoms))
        )
        atoms = frozenset(hash(without_parameters(power(atom))) for atom in fit.equation.fitted_atoms) or frozenset([0])
        return _Traits(complexity, math.log(max(fit.loss, self.scorer.loss_floor)), atoms)

    def _is_slow_wave(self, atom: Atom) -> bool:
        inside = nests.unwrap(atom) if atom.shape.periodic else None
        return bool(inside and not np.ptp(value_of(self.scorer.problem.sample, inside[1])) > math.tau)


class _Traits(NamedTuple):
    """An equation's complexity, its log misfit, and the hashes of its fitted atoms without their numbers."""

    complexity: float
    log_misfit: float
    atoms: frozenset[int]
