"""The agenda: it runs all the searches of a table, a step at a time, and always the most promising."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from symciper.algebra.lattice import LatticeBuilder
from symciper.algebra.refinement import OPERATORS, Refiner
from symciper.algebra.terms import Structure
from symciper.errors import InputError
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.notes import Note
from symciper.request.request import Request
from symciper.results.outcome import Stats
from symciper.search.beams import Beam
from symciper.search.clock import Clock, OutOfTime
from symciper.search.context import SearchContext
from symciper.search.loop import Search
from symciper.search.proposers.refinements import propose_refinements
from symciper.search.proposers.registry import Proposer
from symciper.search.space import SearchSpace


class SearchTask(NamedTuple):
    """A call for a step of one search, which begins with the finalists of another if there is one ``like`` it.

    Without ``refine`` it only takes those in. A new search also sets out from any ``starts`` that are legal in it.
    """

    space: SearchSpace
    source: Search | None = None
    refine: bool = True
    starts: tuple[Structure, ...] = ()


Rule = Callable[["Scheduler"], Iterable[SearchTask]]


class Scheduler:
    """Asks some rules for the neighbours of the promising searches, and takes the first bid that is not yet met.

    Attributes
    ----------
    search_table
        The rows on which forms are compared: the table, or the sample of a large one.
    penalties
        Bits that count against each search's best. Once there are any, a search without one cannot win.
    chosen
        The winner, where a tolerance and not the bits decides.
    work_limit
        The most work for the searches that count theirs, between them, or None for their own default.
    attempts
        How often each dear thing has been tried, for proposers to keep within their budgets.
    """

    def __init__(self, request: Request, clock: Clock, rules: Sequence[Rule], stats: Stats | None = None) -> None:
        self.request, self.table, self.options, self.clock = request, request.table, request.options, clock
        self.rules, self.operator, self.stats = rules, OPERATORS[self.options.refinement], stats or Stats()
        sampled = self.operator.is_extended and not self.table.in_memory
        self.search_table = self.table.of(self.table.sample) if sampled else self.table
        self.searches: dict[SearchSpace, Search] = {}
        self.penalties: dict[SearchSpace, float] = {}
        self.chosen: SearchSpace | None = None
        self.work_limit: float | None = None
        self.notes: list[Note] = []
        self.attempts: Counter[object] = Counter()
        self._handed: set[tuple[SearchSpace, Fit | None]] = set()

    def run(self) -> str | None:
        """Search until no rule bids for more. Out of time or interrupted, say so and keep the best so far."""
        self.clock.status = self._status
        try:
            while any(self._takes(task) for rule in self.rules for task in rule(self)):
                if not (self.clock.running or self.eligible):
                    raise InputError(
                        "The terms that the search must start from cannot be fitted: on these rows they are "
                        "undefined, or cannot be told apart. Loosen require, super_of or initial."
                    )
                self.clock.running = True
        except (OutOfTime, KeyboardInterrupt) as error:
            if not self.eligible:
                raise
            return "time_limit" if isinstance(error, OutOfTime) else "interrupted"
        finally:
            self.clock.stop()
        return None

    @property
    def eligible(self) -> dict[SearchSpace, Search]:
        """The searches whose answers could be returned."""
        return {
            space: search
            for space, search in self.searches.items()
            if search.started
            and space.is_final
            and (space.noise == self.request.noises[0] or search.problem.is_credible(search.best.fit))
        }

    def rank_spaces(self) -> list[SearchSpace]:
        """Return the entrants that scout with no lower degree than the user's, the best first."""
        free = {p: s for p, s in self.eligible.items() if not p.all_rows and p.max_degree == math.inf}
        return sorted(free, key=lambda space: round(free[space].best.bits, 7))

    @property
    def winner(self) -> SearchSpace:
        def standing(space: SearchSpace) -> tuple[bool, float]:
            charge = self.penalties.get(space, math.inf) if self.penalties else 0
            return not space.all_rows, round(self.searches[space].best.bits + charge, 7)

        return self.chosen or min(self.eligible, key=standing)

    def on_all_rows(self, space: SearchSpace) -> SearchSpace:
        """Return a plan like another that reads the whole table, and open its search if need be."""
        if (whole := replace(space, all_rows=self.search_table is not self.table)) not in self.searches:
            self.searches[whole] = self._opened(SearchTask(whole, self.searches[space]))
        return whole

    def _takes(self, task: SearchTask) -> bool:
        """Do the next thing that a bid calls for, and return whether there was any."""
        handing = task.space, task.source.best.fit if task.source else None
        if task.space not in self.searches:
            self.searches[task.space] = self._opened(task)
        elif not (search := self.searches[task.space]).started:
            return False
        elif task.source and handing not in self._handed:
            search.seed((), task.source)
        elif not task.refine or task.space.is_finished(search, self.searches.values(), self.work_limit):
            return False
        else:
            return search.step()
        self._handed.add(handing)
        return True

    def _opened(self, task: SearchTask) -> Search:
        space, options = task.space, self.options
        model_class, limits, starts = space.set_up(self.request)
        model_class = replace(
            model_class, prior=model_class.noise.prior
        )  # a search favours effects that came out too large
        problem = Problem(
            self.table if space.all_rows else self.search_table, model_class, self.clock.check, guided=space.all_rows
        )
        scorer = space.scorer_class(problem, LatticeBuilder(model_class.alphabet), options, limits)
        size = max(limits.max_size, min(limits.max_size + space.overshoot, self.request.max_terms))
        limits = replace(limits, max_degree=min(limits.max_degree, space.max_degree), max_size=size)
        kind = space.beam_class() if self.operator.is_extended else Beam
        context = SearchContext(
            problem,
            Refiner(self.operator, model_class.alphabet, limits),
            scorer,
            kind(options.beam_width, options.improvement, scorer),
            replace(options, screen=True) if space.all_rows else options,
            self.stats,
            self.attempts,
        )
        proposers: list[Proposer] = [
            functools.partial(propose_refinements, context)
        ]  # all that the published search has
        if self.operator.is_extended:
            proposers = space.build_proposers(context)
        search = Search(context, proposers)
        others = (
            context.refiner.complete(start) for start in task.starts if all(map(model_class.alphabet.allows, start))
        )
        search.seed([*starts, *filter(None, others)] if starts else (), task.source if starts else None)
        return search

    def _status(self) -> str:
        search = self.searches[self.winner]
        size, error = search.best.size, search.problem.rms_residual(search.best.fit)
        return f"{self.stats.fitted:,} fitted; best so far has {size} terms and RMSE {error:.4g}"
