"""Beams: what a search keeps, refines next, and finds worth a fit."""

import math
from collections import Counter
from typing import NamedTuple

import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.terms import Structure
from symciper.fitting.model_class import Fit
from symciper.search.hall_of_fame import HallOfFame, ScoredFit
from symciper.search.scorer import Scorer
from symciper.search.settings import SEARCH_SETTINGS


class Proposal(NamedTuple):
    """A structure that may be worth a fit, and where it came from.

    Attributes
    ----------
    estimate
        The bits that the screen expects of it: minus infinity for no idea, and None if it was not screened.
    bound
        Bits that it cannot beat.
    node
        Its place in the lattice, once it has one.
    start
        The equation to set out from, if not the parent's.
    """

    structure: Structure
    parent: ScoredFit | None
    estimate: float | None = None
    bound: float = -math.inf
    node: sympy.Expr = None
    start: Equation | None = None


class Beam:
    """The paper's beam: the best few, all of which are refined at each step."""

    def __init__(self, width: int, improvement: float | None, scorer: Scorer) -> None:
        self.width, self.improvement, self.scorer, self.hall_of_fame = width, improvement, scorer, HallOfFame(width)
        self.queue: list[Proposal] = []
        self.refined: set[Fit] = set()
        self._steps: Counter[Fit] = Counter()  # that were begun while each fit was the best
        self._screened: Counter[int] = Counter()  # of each size, in this step
        self._room = 0  # for more of any size

    @property
    def best(self) -> ScoredFit:
        return self.hall_of_fame.best

    @property
    def is_exact(self) -> bool:
        return self.scorer.is_exact(self.best.fit)

    @property
    def stalled(self) -> int:
        """How many steps have been begun since the best was found."""
        return self._steps[self.best.fit]

    @property
    def outlook(self) -> float:
        """The bits that the search may hope to reach, or minus infinity if there is no telling."""
        return -math.inf

    @property
    def entry_bits(self) -> float:
        """The bits that make a structure worth a fit, whatever its size."""
        return self.hall_of_fame.beam_mark

    @property
    def hopeless_loss(self) -> float:
        """The loss above which an iterative fit need not find its last few per cent."""
        return math.inf

    def retry_threshold(self, earlier_bits: float) -> float:
        """Return the estimate below which a structure that got these bits is worth a fit from another start."""
        return self.best.bits

    def next_parents(self) -> list[ScoredFit] | None:
        """Return what to refine next, or None if the search is over. It changes nothing."""
        return self._fresh(self.hall_of_fame.beam) or None

    def advised(self, parents: list[ScoredFit]) -> list[ScoredFit]:
        """Return the parents that are worth more than the screen."""
        return [parent for parent in parents if parent.fit is self.best.fit]

    def reaches_far(self, parent: ScoredFit) -> bool:
        return parent.fit is self.best.fit

    def begin_step(self, parents: list[ScoredFit]) -> None:
        """Fix what stays the same for a whole step: the variance that some scores use, and the entry mark."""
        self._steps[self.best.fit] += 1
        self.refined.update(parent.fit for parent in parents)
        self._screened.clear()
        if self.scorer.follow(self.best.fit):
            fitted, hall_of_fame = self.hall_of_fame.fitted, HallOfFame(self.width)
            hall_of_fame.keep(
                self.scorer.score_nodes(
                    [[scored.fit] for scored in fitted], [scored.node for scored in fitted], again=True
                )
            )
            self.hall_of_fame = hall_of_fame  # only when they are full, as Ctrl-C may come at any time
        if self.improvement is not None:
            self.hall_of_fame.demand(self.improvement)

    def has_room(self, estimate: float, size: int) -> bool:
        """Whether to take one more screened refinement, where they are too many to record."""
        return True

    def offer(self, proposal: Proposal, size: int) -> None:
        """Queue a proposal, which had this size before the constraints completed it."""
        self.queue.append(proposal)
        self._screened[size] += proposal.estimate is not None
        self._room -= proposal.estimate is not None

    def next_batch(self) -> list[Proposal]:
        """Take out of the queue the next few that could still enter the beam or the front."""
        batch: list[Proposal] = []
        mark, waiting, self.queue, sizes = self.entry_bits + 1e-6, self.queue, [], set()
        for proposal in waiting:
            size, for_beam = len(proposal.structure), proposal.bound < mark
            for_front = proposal.bound < self.hall_of_fame.front_mark(size) + 1e-6
            room = self.width if proposal.bound > -math.inf else SEARCH_SETTINGS.unscreened_batch
            if (for_beam and len(batch) < room) or (for_front and size not in sizes):
                batch.append(proposal)
                sizes.add(size)
            elif for_beam or for_front:
                self.queue.append(proposal)
        return batch

    def _fresh(self, candidates: list[ScoredFit]) -> list[ScoredFit]:
        return list({scored.fit: scored for scored in candidates if scored.fit not in self.refined}.values())


class LookaheadBeam(Beam):
    """Refines the head of the beam, and the best of each size near the best, as several terms may only pay together.

    When the best stalls, one step has no parents: it is for the proposers that are too dear to ask every time.
    A step fits its few most promising refinements. While equations are short, it also fits their near rivals.
    """

    def __init__(self, width: int, improvement: float | None, scorer: Scorer) -> None:
        super().__init__(width, improvement, scorer)
        self._history: list[float] = []  # the best's bits before each step
        self._wanted = range(0)  # the sizes that this step scouts
        self._least = math.inf  # of the best's bits and this step's estimates

    @property
    def is_long(self) -> bool:
        return self.best.size >= SEARCH_SETTINGS.long_size

    @property
    def outlook(self) -> float:
        """The bits that it would reach by gaining twice as much again as in its last steps."""
        return self.best.bits - 2 * self._recent_gain

    @property
    def _recent_gain(self) -> float:
        """The bits gained in the last steps. It is infinite while the next term could still change everything."""
        if not self.is_long or len(self._history) < SEARCH_SETTINGS.recent_steps:
            return math.inf
        return max(self._history[-SEARCH_SETTINGS.recent_steps] - self.best.bits, 0)

    def next_parents(self) -> list[ScoredFit] | None:
        stalled, size, front = self.stalled, self.best.size, self.hall_of_fame.front
        # A long equation mostly gets on again through one of its neighbours, so those come first.
        if stalled == (2 if self.is_long else 1) and not self.is_exact:
            return []
        creeping = self._recent_gain < SEARCH_SETTINGS.min_gain_per_row * self.scorer.problem.rows
        if stalled >= SEARCH_SETTINGS.patience + (not self.is_exact) or (creeping and stalled > 2):
            return None
        leaders = self._fresh(self.hall_of_fame.beam)[: max(1, self.width * (2 if stalled else 1) // max(8, size))]
        scouts = [front[n] for n in self._scouted_sizes() if n in front and (stalled or n > size)]
        parents = self._fresh(leaders + scouts)
        if parents or (stalled == 1 and not self.is_exact):  # the step with no parents is still to come
            return parents
        return None

    def begin_step(self, parents: list[ScoredFit]) -> None:
        super().begin_step(parents)
        self._history.append(self.best.bits)
        self._wanted = self._scouted_sizes()
        self._room = self.width
        self._least = self.best.bits

    def offer(self, proposal: Proposal, size: int) -> None:
        super().offer(proposal, size)
        if proposal.estimate is not None:
            self._least = min(self._least, proposal.estimate)

    def has_room(self, estimate: float, size: int) -> bool:
        if self._room > 0 and estimate < self.entry_bits and self._is_contender(estimate):
            return True
        return not self._screened[size] and size in self._wanted and estimate < self.hall_of_fame.front_mark(size)

    def _is_contender(self, estimate: float) -> bool:
        """Whether a refinement that would enter the beam is likely to be of any use there."""
        if self.width - self._room < self.width * SEARCH_SETTINGS.sure_share:
            return True
        return not self.is_long and estimate <= self._least + SEARCH_SETTINGS.contending_bits

    def _scouted_sizes(self) -> range:
        """Return the sizes whose best is of interest, though it may not be in the beam."""
        size = self.best.size
        behind = SEARCH_SETTINGS.long_lookback if self.is_long else SEARCH_SETTINGS.lookahead
        return range(size - behind + 1, size + (1 if self.is_exact else SEARCH_SETTINGS.lookahead))


class GreedyBeam(LookaheadBeam):
    """Refines only the best, and fits only what should better it: for when each fit is a pass over a large table."""

    @property
    def entry_bits(self) -> float:
        return self.best.bits

    def next_parents(self) -> list[ScoredFit] | None:
        return self._fresh([self.best]) or ([] if self.stalled == 1 and not self.is_exact else None)

    def reaches_far(self, parent: ScoredFit) -> bool:
        return False

    def _is_contender(self, estimate: float) -> bool:
        return True  # estimates are rougher here, and the fits share one pass

    def _scouted_sizes(self) -> range:
        return range(0)
