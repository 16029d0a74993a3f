"""The beam of the search for laws, which decides what each step works on.

A step towards a law often fits worse than a long approximation, which would crowd it out of a beam that is ranked by
bits. So parents are chosen one at a time, by scores that care less for the loss and more for what has not been tried.

*Complexity* is a rough length of an equation: the cost of its terms plus the number of its parameters, with the
corrections in `_compute_traits`. It steers the search, but bits still decide the winner. A *transform fit* is a whole
equation from a linear fit to a transformed target, such as log(y). The *general screen* is the one that all languages
share (`search.proposers.refinements`). It tries only the alphabet's listed factors, and only in the outermost sum.
"""

import functools
import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from symciper.algebra import nested_sums
from symciper.algebra.terms import COMPOUND, Atom, erase_parameters, is_fitted, list_atoms, list_columns, power
from symciper.fitting.model_class import Fit
from symciper.laws.settings import LAW_SETTINGS
from symciper.laws.sites import evaluate_sum
from symciper.search.beams import Beam, Proposal
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.scorer import Scorer
from symciper.search.settings import SEARCH_SETTINGS

_NO_FUNCTION = 0  # stands in for a hash, so that fits without a fitted atom count as similar to each other


class _Traits(NamedTuple):
    """What the choice of a parent needs to know of a fit.

    Attributes
    ----------
    functions
        The hashes of its fitted atoms without their parameters. A fit that has none has `_NO_FUNCTION`.
    """

    complexity: float
    log_loss: float
    functions: frozenset[int]


class LawBeam(Beam):
    """A beam with three kinds of step: simplify a new best, explore from one parent, or make transform fits.

    Attributes
    ----------
    explored
        The parents that have been explored from. The inherited `refined` also has those that were only simplified.
    transform_rounds
        How many rounds of transform fits have begun. Each is a step without a parent.
    work_done
        The steps so far, each weighted by the complexity of its parent and by the number of variables.
    is_simplifying
        Whether the present step only simplifies its parent.
    """

    def __init__(self, width: int, improvement: float | None, scorer: Scorer) -> None:
        super().__init__(width, improvement, scorer)
        self.explored: list[Fit] = []
        self.transform_rounds = 0
        self.work_done = 0.0
        self.is_simplifying = False
        self._bits_at_last_gain = math.inf
        self._explored_at_last_gain = 0
        self._parent_size = 0
        self._queued_by_size: Counter[int] = Counter()  # proposals of the general screen, in this step
        self._get_traits = functools.cache(self._compute_traits)

    @property
    def parents_since_gain(self) -> int:
        """How many parents have been explored since the best last became clearly better."""
        if self.best.bits > self._bits_at_last_gain - LAW_SETTINGS.clear_gain_bits:
            return len(self.explored) - self._explored_at_last_gain
        return 0

    @property
    def best_complexity(self) -> float:
        """The complexity of the fit with the fewest bits."""
        return self._get_traits(self.best.fit).complexity

    @property
    def hopeless_loss(self) -> float:
        """The loss above which an iterative fit may stop early, as it is far behind the best."""
        return LAW_SETTINGS.hopeless_loss_ratio * self.best.fit.loss

    def get_retry_threshold(self, earlier_bits: float) -> float:
        """Fit a structure again only if its estimate is so much better that the earlier fit was a local optimum."""
        return earlier_bits - SEARCH_SETTINGS.local_optimum_bits

    def select_parents(self) -> list[ScoredFit] | None:
        """Return the next parent in a list, an empty list for a round of transform fits, or None if nothing is left."""
        if self.transform_rounds == 0 and not self.is_exact:
            return []
        if self.best.fit not in self.refined:
            return [self.best]
        schedule = LAW_SETTINGS.parents_before_round
        has_rounds_left = self.transform_rounds < len(schedule)
        if has_rounds_left and len(self.explored) >= schedule[self.transform_rounds]:
            return []
        parent = self._choose_parent()
        if parent is not None:
            return [parent]
        return [] if has_rounds_left else None

    def begin_step(self, parents: list[ScoredFit]) -> None:
        """Note which kind of step begins, and count its work."""
        if self.best.bits <= self._bits_at_last_gain - LAW_SETTINGS.clear_gain_bits:
            self._bits_at_last_gain = self.best.bits
            self._explored_at_last_gain = len(self.explored)
        self.is_simplifying = bool(parents) and self.best.fit not in self.refined
        self._parent_size = parents[0].size if parents else 0
        if not parents:
            self.transform_rounds += 1
        elif self.is_simplifying:
            self.work_done += LAW_SETTINGS.simplifying_work * self._estimate_work(parents[0].fit)
        else:
            self.work_done += self._estimate_work(parents[0].fit)
            self.explored.append(parents[0].fit)
        super().begin_step(parents)
        self._queued_by_size.clear()

    def select_for_advisers(self, parents: list[ScoredFit]) -> list[ScoredFit]:
        """Let the advisers read every parent, and not only the best."""
        return parents

    def has_room(self, estimate: float, size: int) -> bool:
        """Return whether the general screen may queue one more refinement. A parent that is simplified may not grow."""
        queued = self._queued_by_size[size]
        if self.is_simplifying:
            return size <= self._parent_size and queued == 0 and estimate < self.best.bits
        room = LAW_SETTINGS.listed_fits
        # In dynamics a row is a window of time. The other proposers then read points that only resemble the rows.
        has_windows = self.scorer.problem.table.stand_in_points is not None
        if has_windows:
            room += LAW_SETTINGS.extra_listed_fits_for_windows
        return queued < room

    def offer(self, proposal: Proposal, size: int) -> None:
        """Queue a proposal, and count it for `has_room`. The screen at the sites gives a start, and is not counted."""
        super().offer(proposal, size)
        is_from_general_screen = proposal.estimate is not None and proposal.start is None
        if is_from_general_screen:
            self._queued_by_size[size] += 1

    @property
    def _variable_count(self) -> int:
        return len(self.scorer.problem.table.notation.columns)

    def _estimate_work(self, parent: Fit) -> float:
        """Return the work of exploring from a parent."""
        work = LAW_SETTINGS.base_work + self._get_traits(parent).complexity / LAW_SETTINGS.complexity_per_work
        factor = (self._variable_count + LAW_SETTINGS.work_variable_offset) / LAW_SETTINGS.variables_per_work
        return work * min(max(factor, 1), LAW_SETTINGS.max_work_factor)

    def _choose_parent(self) -> ScoredFit | None:
        """Return the fit with the best trade of complexity for loss, or None if all have been explored.

        The lowest score wins: ``complexity + loss_weight * log(loss) + max(complexity - soft_limit, 0)**2``, plus a
        penalty for each explored parent that the fit resembles. The weight and the limit change with every turn.
        """
        candidates = self.hall_of_fame.fitted
        traits = [self._get_traits(scored.fit) for scored in candidates]
        complexities = np.array([trait.complexity for trait in traits])
        log_losses = np.array([trait.log_loss for trait in traits])

        turn = len(self.explored)
        if self._variable_count >= LAW_SETTINGS.min_variables_for_power_law_start:
            turn += 1
        loss_weight, soft_limit = LAW_SETTINGS.trade_offs[turn % len(LAW_SETTINGS.trade_offs)]
        scores = complexities + loss_weight * log_losses + np.maximum(complexities - soft_limit, 0) ** 2

        for explored in map(self._get_traits, self.explored):
            is_similar = np.array([not explored.functions.isdisjoint(trait.functions) for trait in traits])
            is_no_simpler = complexities >= explored.complexity - LAW_SETTINGS.similarity_margin
            scores[is_similar & is_no_simpler] += LAW_SETTINGS.similarity_penalty
            # A fit with the loss of a simpler parent is that parent, rewritten or with a term that does nothing.
            tolerance = np.where(is_similar, LAW_SETTINGS.same_log_loss_if_similar, 0) + LAW_SETTINGS.same_log_loss
            has_same_loss = np.abs(log_losses - explored.log_loss) < tolerance
            scores[has_same_loss & (complexities >= explored.complexity)] = np.inf
        return candidates[scores.argmin()] if scores.min() < np.inf else None

    def _compute_traits(self, fit: Fit) -> _Traits:
        """Return a fit's complexity, log loss and functions. A term's "degree" is its cost in the alphabet."""
        atoms = fit.equation.fitted_atoms
        further_variables = max(len(list_columns(fit.terms)) - 1, 0)
        fixed_functions = sum(atom.column == COMPOUND and not is_fitted(atom) for atom in list_atoms(fit.terms))
        slow_waves = sum(map(self._is_slow_wave, atoms))
        complexity = (
            sum(map(self.scorer.lattice_builder.degree, fit.terms))
            - LAW_SETTINGS.variable_discount * further_variables
            + fit.parameter_count
            + LAW_SETTINGS.fixed_function_penalty * fixed_functions
            + LAW_SETTINGS.slow_wave_penalty * slow_waves
        )
        functions = frozenset(hash(erase_parameters(power(atom))) for atom in atoms)
        return _Traits(
            complexity=complexity,
            log_loss=math.log(max(fit.loss, self.scorer.loss_floor)),
            functions=functions or frozenset([_NO_FUNCTION]),
        )

    def _is_slow_wave(self, atom: Atom) -> bool:
        """Return whether an atom is a wave of which the sample shows no more than one period."""
        unwrapped = nested_sums.unwrap(atom) if atom.shape.is_periodic else None
        if unwrapped is None:
            return False
        _, angle = unwrapped
        # Unlike `<=`, `not >` also counts an angle that is NaN somewhere as slow.
        return not np.ptp(evaluate_sum(self.scorer.problem.sample, angle)) > math.tau
