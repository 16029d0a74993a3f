"""The beams, which are the policies of a beam search.

A beam decides which fits to refine next, which proposals are worth a fit, and when the search is over. It keeps the
fits themselves in a `HallOfFame`. `Beam` is the published policy, `LookaheadBeam` is the default for polynomials, and
`GreedyBeam` is for a table so large that every fit is expensive.

The *size* of a structure is its number of terms, and the *front* is the best fit of each size. The *screen* estimates
the bits of a refinement from its parent's fit, at far less cost than a fit of its own.
"""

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

BOUND_TOLERANCE = 1e-6  # bits of round-off that are allowed for in a proposal's lower bound


class Proposal(NamedTuple):
    """A structure that may be worth a fit.

    Attributes
    ----------
    structure
        The terms.
    parent
        The fit that the structure was derived from, or None for an initial structure.
    estimate
        The bits that the screen expects. It is None if the structure was not screened, and minus infinity if the screen
        could not estimate it.
    bound
        A lower bound on the bits.
    node
        The structure's node in the lattice, once the search has admitted it.
    start
        The equation that an iterative fit starts from, if that is not the parent's.
    """

    structure: Structure
    parent: ScoredFit | None
    estimate: float | None = None
    bound: float = -math.inf
    node: sympy.Expr = None
    start: Equation | None = None


class Beam:
    """The published policy: keep the best ``width`` fits, refine all of them, and stop when none of them is new.

    In each step the search calls `select_parents`, `begin_step`, `offer` for each proposal, and then `pop_batch` until
    the queue is empty.

    Attributes
    ----------
    improvement
        The coefficient of the paper's improvement rule, or None to do without that rule.
    queue
        The proposals that wait for a fit.
    refined
        The fits that have been parents.
    """

    def __init__(self, width: int, improvement: float | None, scorer: Scorer) -> None:
        self.width = width
        self.improvement = improvement
        self.scorer = scorer
        self.hall_of_fame = HallOfFame(width)
        self.queue: list[Proposal] = []
        self.refined: set[Fit] = set()
        self._steps_as_best: Counter[Fit] = Counter()  # how many steps were begun while each fit was the best

    @property
    def best(self) -> ScoredFit:
        return self.hall_of_fame.best

    @property
    def is_exact(self) -> bool:
        """Whether the best fit leaves only round-off, or meets the precision that the user asked for."""
        return self.scorer.is_exact(self.best.fit)

    @property
    def stalled_steps(self) -> int:
        """How many steps have been begun since the best fit was found."""
        return self._steps_as_best[self.best.fit]

    @property
    def optimistic_bits(self) -> float:
        """The bits that the search may hope to reach, or minus infinity if that cannot be predicted."""
        return -math.inf

    @property
    def entry_bits(self) -> float:
        """The bits below which a structure of any size is worth a fit."""
        return self.hall_of_fame.beam_threshold

    @property
    def hopeless_loss(self) -> float:
        """The loss above which an iterative fit may stop early, as its last few per cent cannot matter."""
        return math.inf

    def get_retry_threshold(self, earlier_bits: float) -> float:
        """Return the estimate below which a structure that scored ``earlier_bits`` is worth another fit."""
        return self.best.bits

    def select_parents(self) -> list[ScoredFit] | None:
        """Return the fits to refine next, or None if the search is over. The call changes nothing.

        An empty list asks for a step without parents, in which the expensive proposers run.
        """
        parents = self._select_unrefined(self.hall_of_fame.beam)
        return parents if parents else None

    def select_for_advisers(self, parents: list[ScoredFit]) -> list[ScoredFit]:
        """Return the parents that the advisers should read, in addition to the screen."""
        return [parent for parent in parents if parent.fit is self.best.fit]

    def allows_far_moves(self, parent: ScoredFit) -> bool:
        """Whether a parent also gets the refinement operator's far-reaching moves, which cost more to screen."""
        return parent.fit is self.best.fit

    def begin_step(self, parents: list[ScoredFit]) -> None:
        """Record the parents, and fix what holds for a whole step: the reference variance and the improvement rule."""
        self._steps_as_best[self.best.fit] += 1
        self.refined.update(parent.fit for parent in parents)
        if self.scorer.update_reference_loss(self.best.fit):
            self._rescore_all()
        if self.improvement is not None:
            self.hall_of_fame.require_improvement(self.improvement)

    def has_room(self, estimate: float, size: int) -> bool:
        """Whether to take one more screened refinement. Proposers ask when they have too many to propose them all."""
        return True

    def offer(self, proposal: Proposal, size: int) -> None:
        """Queue a proposal. ``size`` is its number of terms before the constraints completed it."""
        self.queue.append(proposal)

    def pop_batch(self) -> list[Proposal]:
        """Take the next proposals to fit from the queue, and discard those that can enter neither beam nor front.

        A batch is kept small, because its fits tighten the thresholds and so rule out more of the queue.
        """
        beam_threshold = self.entry_bits + BOUND_TOLERANCE
        waiting = self.queue
        self.queue = []

        batch: list[Proposal] = []
        sizes_in_batch = set()
        for proposal in waiting:
            size = len(proposal.structure)
            may_enter_beam = proposal.bound < beam_threshold
            may_enter_front = proposal.bound < self.hall_of_fame.get_front_threshold(size) + BOUND_TOLERANCE
            capacity = self.width if proposal.bound > -math.inf else SEARCH_SETTINGS.unscreened_batch
            if (may_enter_beam and len(batch) < capacity) or (may_enter_front and size not in sizes_in_batch):
                batch.append(proposal)
                sizes_in_batch.add(size)
            elif may_enter_beam or may_enter_front:
                self.queue.append(proposal)
        return batch

    def _rescore_all(self) -> None:
        """Rank all fits again, after the score's reference variance has changed."""
        fitted = self.hall_of_fame.fitted
        fits_per_node = [[scored.fit] for scored in fitted]
        nodes = [scored.node for scored in fitted]
        # The new hall of fame replaces the old one only when it is complete, as Ctrl-C may come at any time.
        hall_of_fame = HallOfFame(self.width)
        hall_of_fame.add(self.scorer.score_nodes(fits_per_node, nodes, overwrite=True))
        self.hall_of_fame = hall_of_fame

    def _select_unrefined(self, candidates: list[ScoredFit]) -> list[ScoredFit]:
        """Return the candidates that have not been parents yet, without duplicates."""
        by_fit = {scored.fit: scored for scored in candidates if scored.fit not in self.refined}
        return list(by_fit.values())


class LookaheadBeam(Beam):
    """Refines the leaders of the beam, and also the front at the sizes near the best.

    Several terms may only pay together. Following the front to larger sizes crosses such a gap, although the fits on
    the way are too poor to enter the beam.

    A step fits only its few most promising refinements and, while the best is short, their near rivals. When the best
    stalls, one step has no parents: it runs the proposers that are too expensive to ask in every step.
    """

    def __init__(self, width: int, improvement: float | None, scorer: Scorer) -> None:
        super().__init__(width, improvement, scorer)
        self._bits_history: list[float] = []  # the best's bits before each step

        # The state of the present step.
        self._lookahead_sizes = range(0)
        self._screened_count = 0  # the screened proposals that have been queued
        self._screened_sizes: set[int] = set()  # their sizes
        self._lowest_bits = math.inf  # the least of the best's bits and their estimates

    @property
    def is_long(self) -> bool:
        """Whether the best has so many terms that the beam holds little but near copies of it."""
        return self.best.size >= SEARCH_SETTINGS.long_size

    @property
    def optimistic_bits(self) -> float:
        return self.best.bits - SEARCH_SETTINGS.optimism * self._recent_gain

    @property
    def _recent_gain(self) -> float:
        """The bits gained in the last steps. It is infinite while the next term could still change everything."""
        if not self.is_long or len(self._bits_history) < SEARCH_SETTINGS.recent_steps:
            return math.inf
        return max(self._bits_history[-SEARCH_SETTINGS.recent_steps] - self.best.bits, 0)

    def select_parents(self) -> list[ScoredFit] | None:
        # A stalled long equation mostly improves through one of its neighbours, so those get one more step first.
        parentless_step = 2 if self.is_long else 1
        if self.stalled_steps == parentless_step and not self.is_exact:
            return []
        if self._is_out_of_patience():
            return None

        parents = self._select_unrefined(self._select_leaders() + self._select_from_front())
        if parents:
            return parents
        if self.stalled_steps == 1 and not self.is_exact:
            return []  # the search must not end before its step without parents
        return None

    def begin_step(self, parents: list[ScoredFit]) -> None:
        super().begin_step(parents)
        self._bits_history.append(self.best.bits)
        self._lookahead_sizes = self._compute_lookahead_sizes()
        self._screened_count = 0
        self._screened_sizes.clear()
        self._lowest_bits = self.best.bits

    def offer(self, proposal: Proposal, size: int) -> None:
        super().offer(proposal, size)
        if proposal.estimate is not None:
            self._screened_count += 1
            self._screened_sizes.add(size)
            self._lowest_bits = min(self._lowest_bits, proposal.estimate)

    def has_room(self, estimate: float, size: int) -> bool:
        """Take up to ``width`` contenders for the beam, and one refinement for each size of the lookahead."""
        if self._screened_count < self.width and estimate < self.entry_bits and self._is_contender(estimate):
            return True
        return (
            size not in self._screened_sizes
            and size in self._lookahead_sizes
            and estimate < self.hall_of_fame.get_front_threshold(size)
        )

    def _is_out_of_patience(self) -> bool:
        """Whether the best has stalled for so long that the search should end."""
        patience = SEARCH_SETTINGS.patience
        if not self.is_exact:
            patience += 1  # for the step without parents
        if self.stalled_steps >= patience:
            return True
        is_slow = self._recent_gain < SEARCH_SETTINGS.min_gain_per_row * self.scorer.problem.rows
        return is_slow and self.stalled_steps >= SEARCH_SETTINGS.slow_patience

    def _select_leaders(self) -> list[ScoredFit]:
        """Return the first unrefined fits of the beam: fewer for a longer best, and twice as many in a stall."""
        budget = 2 * self.width if self.stalled_steps else self.width
        count = max(1, budget // max(SEARCH_SETTINGS.min_leader_divisor, self.best.size))
        return self._select_unrefined(self.hall_of_fame.beam)[:count]

    def _select_from_front(self) -> list[ScoredFit]:
        """Return the front at the lookahead's sizes. The sizes up to the best's own count only in a stall."""
        front = self.hall_of_fame.front
        sizes = [size for size in self._compute_lookahead_sizes() if size in front]
        if not self.stalled_steps:
            sizes = [size for size in sizes if size > self.best.size]
        return [front[size] for size in sizes]

    def _is_contender(self, estimate: float) -> bool:
        """Whether a refinement that would enter the beam is likely to be of any use there."""
        if self._screened_count < self.width * SEARCH_SETTINGS.always_fitted_share:
            return True
        return not self.is_long and estimate <= self._lowest_bits + SEARCH_SETTINGS.contender_bits

    def _compute_lookahead_sizes(self) -> range:
        """Return the sizes whose best fit is of interest, even if that fit is not in the beam."""
        below = SEARCH_SETTINGS.long_lookback if self.is_long else SEARCH_SETTINGS.lookahead
        above = 1 if self.is_exact else SEARCH_SETTINGS.lookahead
        return range(self.best.size - below + 1, self.best.size + above)


class GreedyBeam(LookaheadBeam):
    """Refines only the best, and fits only what should beat it. It is for large tables, where fits are expensive."""

    @property
    def entry_bits(self) -> float:
        return self.best.bits

    def select_parents(self) -> list[ScoredFit] | None:
        if self.best.fit not in self.refined:
            return [self.best]
        if self.stalled_steps == 1 and not self.is_exact:
            return []
        return None

    def allows_far_moves(self, parent: ScoredFit) -> bool:
        return False

    def _is_contender(self, estimate: float) -> bool:
        return True  # the estimates are rougher here, and all fits of a step share one pass

    def _compute_lookahead_sizes(self) -> range:
        return range(0)
