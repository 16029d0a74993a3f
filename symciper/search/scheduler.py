"""The scheduler, which interleaves all the searches of one table.

A table is searched in several *search spaces*: plain and centred polynomials, laws, each kind of noise, and so on. Each
space has a `Search` of its own. Their bits can be compared, because they include the code for the model class.

The scheduler does not know what the spaces are. It is given a list of *rules*. A rule is a generator that looks at the
searches so far, and yields the `SearchTask` objects that it wants done. The scheduler does one piece of work for the
first task that has any left, and then asks the rules again from the top. So earlier rules have priority, and every
decision rests on the latest results. The scheduler stops when no task has work left.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from symciper.algebra.constraints import Constraints
from symciper.algebra.lattice import LatticeBuilder
from symciper.algebra.refinement import OPERATORS, Refiner
from symciper.algebra.terms import Structure
from symciper.errors import InputError
from symciper.fitting.model_class import Fit, ModelClass
from symciper.fitting.problem import Problem
from symciper.notes import Note
from symciper.request.request import Request
from symciper.results.outcome import Stats
from symciper.search.beams import Beam
from symciper.search.clock import Clock, OutOfTime, describe_stop
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import TIE_DECIMALS
from symciper.search.loop import Search
from symciper.search.proposers.refinements import propose_refinements
from symciper.search.proposers.registry import Proposer
from symciper.search.space import SearchSpace


class SearchTask(NamedTuple):
    """A rule's request for work on one search.

    Attributes
    ----------
    space
        The space to search. Its search is opened if it has none yet.
    source
        Another search, whose finalists seed this one. They are handed over again whenever the source has a new best.
    refine
        Whether the search should take steps. Otherwise it is only opened and seeded.
    starts
        More structures for a new search to start from, as far as they are legal in its space.
    """

    space: SearchSpace
    source: Search | None = None
    refine: bool = True
    starts: tuple[Structure, ...] = ()


Rule = Callable[["Scheduler"], Iterable[SearchTask]]


class Scheduler:
    """Runs the searches that some rules ask for, one step at a time.

    Attributes
    ----------
    table
        The whole table.
    search_table
        The rows on which search spaces are compared: the whole table, or a sample if it does not fit in memory.
    searches
        The search of each space that has been opened.
    penalties
        Bits that a rule adds to each space's best when the winner is chosen. Once there are any penalties, a space
        without one cannot win.
    excluded
        The spaces whose present best a rule has found not to be credible.
    passed_over
        The spaces whose present best has fewer bits than a familiar law, but too few fewer to be preferred.
    forced_winner
        The winning space, if something other than the bits has decided it.
    work_limit
        The most work for the searches that count theirs, taken together, or None for their own default.
    notes
        Remarks that the rules have for the user.
    attempts
        How often each expensive operation has been tried, so that proposers can keep within their budgets.
    """

    def __init__(self, request: Request, clock: Clock, rules: Sequence[Rule], stats: Stats | None = None) -> None:
        self.request = request
        self.table = request.table
        self.options = request.options
        self.clock = clock
        self.rules = rules
        self.stats = Stats() if stats is None else stats
        self.operator = OPERATORS[self.options.refinement]

        self.search_table = self.table
        if self.operator.is_extended and not self.table.in_memory:
            self.search_table = self.table.with_rows(self.table.sample)

        self.searches: dict[SearchSpace, Search] = {}
        self.penalties: dict[SearchSpace, float] = {}
        self.excluded: set[SearchSpace] = set()
        self.passed_over: set[SearchSpace] = set()
        self.forced_winner: SearchSpace | None = None
        self.work_limit: float | None = None
        self.notes: list[Note] = []
        self.attempts: Counter[object] = Counter()
        # For each seeding so far: the space that was seeded, and the best fit of its source at the time.
        self._seedings: set[tuple[SearchSpace, Fit | None]] = set()

    def run(self) -> str | None:
        """Search until no rule has work left.

        Return None, or "time_limit" or "interrupted" if the searches ended early. They then keep their best fits.
        """
        self.clock.status = self._describe_progress
        try:
            while self._advance():
                if not self.clock.running and not self.eligible:
                    raise InputError(
                        "The terms that the search must start from cannot be fitted: on these rows they are "
                        "undefined, or cannot be told apart. Loosen require, super_of or initial."
                    )
                self.clock.running = True  # there is now an answer to fall back on, so the time limit applies
        except (OutOfTime, KeyboardInterrupt) as error:
            if not self.eligible:
                raise
            return describe_stop(error)
        finally:
            self.clock.stop()
        return None

    @property
    def eligible(self) -> dict[SearchSpace, Search]:
        """The searches whose best fit could be returned to the user."""
        return {space: search for space, search in self.searches.items() if self._is_eligible(space, search)}

    @property
    def winner(self) -> SearchSpace:
        """The eligible space with the fewest bits, penalties included. A search of all rows beats any of a sample."""
        if self.forced_winner is not None:
            return self.forced_winner

        def sort_key(space: SearchSpace) -> tuple[bool, float]:
            penalty = self.penalties.get(space, math.inf) if self.penalties else 0
            return not space.all_rows, round(self.searches[space].best.bits + penalty, TIE_DECIMALS)

        return min(self.eligible, key=sort_key)

    def rank_spaces(self) -> list[SearchSpace]:
        """Return the eligible spaces that read `search_table` and have no degree cap of their own, best first."""
        spaces = [space for space in self.eligible if not space.all_rows and space.max_degree == math.inf]
        return sorted(spaces, key=lambda space: round(self.searches[space].best.bits, TIE_DECIMALS))

    def extend_to_all_rows(self, space: SearchSpace) -> SearchSpace:
        """Return the counterpart of a space that reads the whole table, and open its search if there is none yet."""
        whole_space = replace(space, all_rows=self.search_table is not self.table)
        if whole_space not in self.searches:
            self.searches[whole_space] = self._open_search(SearchTask(whole_space, source=self.searches[space]))
        return whole_space

    def _advance(self) -> bool:
        """Do one piece of work for the first task that has any left. Return False if no task has."""
        for rule in self.rules:
            for task in rule(self):
                if self._work_on(task):
                    return True
        return False

    def _work_on(self, task: SearchTask) -> bool:
        """Open, seed or step a task's search, whichever is due first. Return False if nothing is due."""
        source_best = None if task.source is None else task.source.best.fit
        seeding = (task.space, source_best)

        if task.space not in self.searches:
            self.searches[task.space] = self._open_search(task)
            self._seedings.add(seeding)
            return True

        search = self.searches[task.space]
        if not search.has_started:
            return False

        if task.source is not None and seeding not in self._seedings:
            search.seed((), task.source)
            self._seedings.add(seeding)
            return True

        if not task.refine or task.space.is_finished(search, self.searches.values(), self.work_limit):
            return False
        return search.step()

    def _open_search(self, task: SearchTask) -> Search:
        """Build the search of a task's space, and fit its first structures."""
        model_class, constraints, starts = task.space.set_up(self.request)
        context = self._build_context(task.space, model_class, constraints)
        search = Search(context, self._build_proposers(task.space, context))
        if not starts:
            search.seed(())  # the constraints rule the space out, so its search never starts
            return search

        all_starts = list(starts)
        for start in task.starts:
            if all(model_class.alphabet.allows(term) for term in start):
                completed = context.refiner.complete(start)
                if completed:
                    all_starts.append(completed)
        search.seed(all_starts, task.source)
        return search

    def _build_context(self, space: SearchSpace, model_class: ModelClass, constraints: Constraints) -> SearchContext:
        """Build the problem, the scorer, the refiner and the beam for a space."""
        # A search favours effects that came out too large by chance, so its fits take the noise's prior, if any.
        model_class = replace(model_class, prior_precision=model_class.noise.prior_precision)
        table = self.table if space.all_rows else self.search_table
        problem = Problem(table, model_class, self.clock.check, guided=space.all_rows)

        # The scorer gets the user's constraints, so that a structure has the same bits whatever a space's own limits.
        scorer = space.scorer_class(problem, LatticeBuilder(model_class.alphabet), self.options, constraints)
        overshot_size = min(constraints.max_size + space.overshoot, self.request.max_terms)
        space_constraints = replace(
            constraints,
            max_degree=min(constraints.max_degree, space.max_degree),
            max_size=max(constraints.max_size, overshot_size),
        )

        beam_class = space.get_beam_class() if self.operator.is_extended else Beam
        return SearchContext(
            problem=problem,
            refiner=Refiner(self.operator, model_class.alphabet, space_constraints),
            scorer=scorer,
            beam=beam_class(self.options.beam_width, self.options.improvement, scorer),
            options=replace(self.options, screen=True) if space.all_rows else self.options,
            stats=self.stats,
            attempts=self.attempts,
        )

    def _build_proposers(self, space: SearchSpace, context: SearchContext) -> list[Proposer]:
        if self.operator.is_extended:
            return space.build_proposers(context)
        return [functools.partial(propose_refinements, context)]  # the published search has no other proposer

    def _is_eligible(self, space: SearchSpace, search: Search) -> bool:
        """Whether a search has a final answer. A noise other than the default must also be credible for that answer."""
        if not (search.has_started and space.is_final) or space in self.excluded or space in self.passed_over:
            return False
        return space.noise == self.request.noises[0] or search.problem.is_credible(search.best.fit)

    def _describe_progress(self) -> str:
        search = self.searches[self.winner]
        rmse = search.problem.compute_rms_residual(search.best.fit)
        return f"{self.stats.fitted:,} fitted; best so far has {search.best.size} terms and RMSE {rmse:.4g}"
