"""The searches that one call makes: they share a table, options, a clock and counts."""

import math
from collections.abc import Iterable
from dataclasses import replace

from symciper.algebra.lattice import Lattice
from symciper.algebra.refinement import OPERATORS, Refiner
from symciper.algebra.terms import Structure
from symciper.data.table import Table
from symciper.errors import InputError
from symciper.fitting.form import Fit, Form
from symciper.fitting.problem import Problem
from symciper.model.result import Stats
from symciper.search.advisers import swept, weeded
from symciper.search.beam import BeamSearch
from symciper.search.clock import Clock
from symciper.search.judge import Judge
from symciper.search.options import Options
from symciper.search.tactics import Tactics
from symciper.search.wishes import DEFAULT_MAX_SIZE, wishes_in

LOOKAHEAD = 5
PATIENCE = 6
SEEDS = 4


class Campaign:
    """Starts searches, and remembers those whose answers could be returned.

    Attributes
    ----------
    scouting
        The rows on which forms are compared: the table, or the sample of a large one.
    entrants
        The searches whose scores are comparable, the latest included even while it runs.
    """

    def __init__(self, table: Table, options: Options, clock: Clock) -> None:
        self.table, self.options, self.clock, self.stats = table, options, clock, Stats()
        self.operator = OPERATORS[options.refinement]
        self.scouting = table.of(table.sample) if self.operator.wide and not table.complete else table
        self.entrants: list[BeamSearch] = []
        self.notes: list[str] = []
        self.tactics = Tactics(options.beam_width, options.improvement, options.screen, options.prune)
        if self.operator.wide:
            self.tactics = replace(
                self.tactics,
                thrifty=True,
                lookahead=LOOKAHEAD,
                patience=PATIENCE,
                advisers=(weeded,),
                rescuers=(swept,),
            )
        clock.status = self._status

    @property
    def leader(self) -> BeamSearch:
        return min(self.entrants, key=lambda search: round(search.best.bits, 7))

    def begin(
        self,
        form: Form,
        max_degree: float = math.inf,
        max_size: float = DEFAULT_MAX_SIZE,
        like: BeamSearch | None = None,
    ) -> BeamSearch:
        """Set a search up with its initial structures fitted and, as far as they are legal, another's front."""
        form, constraints, starts = wishes_in(form, self.table, self.options, max_degree, max_size)
        problem, alphabet = Problem(self.scouting, form, self.clock.check), form.alphabet
        refiner = Refiner(self.operator, alphabet, constraints)
        search = self._search(problem, refiner, self.tactics)
        search.start((start, None) for start in starts)
        if like and search.started:
            front = [fit for size, (_, fit) in sorted(like.standings.front.items()) if size <= len(like.best.fit.terms)]
            seeds = (
                refiner.legal(tuple(t for t in fit.terms if alphabet.allows(t) and refiner.cost(t) <= max_degree))
                for fit in front
            )
            chain = list(dict.fromkeys([starts[0], *filter(None, seeds)]))
            search.start(zip(chain[1:], chain, strict=False), like.best.fit)
        return search

    def enter(self, search: BeamSearch, up_to: float = math.inf) -> None:
        """Run a search whose answer may be returned."""
        if search.started:
            rival = self.leader.best if self.entrants else None
            self.entrants += [] if search in self.entrants else [search]
            self.clock.running = True
            search.run(rival, up_to)
        elif not self.entrants:
            raise InputError(
                "The terms that the search must start from cannot be fitted: on these rows they are "
                "undefined, or cannot be told apart. Loosen require, super_of or initial."
            )

    def decide_on_all_rows(self) -> None:
        """Carry the leader on from the sample to the whole table, where each fit and screen is a pass."""
        if (search := self._on_all_rows(self.leader)) is not self.leader:
            self.entrants = [search]
            search.run()

    def capped(self, like: BeamSearch, degree: int) -> BeamSearch:
        """Search again up to a lower degree, from what another search found."""
        search = self.begin(like.problem.form, max_degree=degree, like=like)
        search.run()
        if (decided := self._on_all_rows(search)) is not search:
            decided.run()
        return decided

    def overshoot(self) -> None:
        """Mend an equation that ``max_size`` has cut short: the way to the best of a size can lead past it."""
        leader, limits = self.leader, self.leader.refiner.constraints
        if leader.best.size != self.options.max_size or leader.effort.exact or limits.hierarchy:
            return
        wider = replace(limits, max_size=min(limits.max_size + LOOKAHEAD, leader.problem.rows - 2))
        scout = self._search(leader.problem, Refiner(self.operator, leader.refiner.alphabet, wider), leader.tactics)
        scout.start(_finalists(leader), leader.best.fit)
        scout.run()
        short = [fit.terms for size, (_, fit) in scout.standings.front.items() if size <= limits.max_size]
        leader.start(((terms, leader.best.fit.terms) for terms in short), leader.best.fit)
        leader.run()

    def _on_all_rows(self, scout: BeamSearch) -> BeamSearch:
        """Start a search of the whole table from a scout's finalists, unless the scout has seen all rows."""
        if scout.problem.table is self.table:
            return scout
        problem = Problem(self.table, scout.problem.form, self.clock.check, guided=True)
        search = self._search(problem, scout.refiner, replace(self.tactics, lookahead=0, greedy=True, screen=True))
        search.start(_finalists(scout), scout.best.fit)
        return search if search.started else scout

    def _search(self, problem: Problem, refiner: Refiner, tactics: Tactics) -> BeamSearch:
        judge = Judge(problem, Lattice(refiner.alphabet), self.options.scorer, self.options.precision)
        return BeamSearch(problem, refiner, judge, tactics, self.stats)

    def _status(self) -> str:
        leader = self.leader
        size, error = len(leader.best.fit.terms), math.sqrt(leader.best.fit.rss / leader.problem.rows)
        return f"{self.stats.fitted:,} fitted; best so far has {size} terms and RMSE {error:.4g}"


def _finalists(search: BeamSearch) -> Iterable[tuple[Structure, Structure | None]]:
    """Yield the best structure's derivation, and then the front and the runners-up, each after its parent."""
    lattice, size = search.lattice, len(search.best.fit.terms)
    fits: dict[object, Fit] = {lattice._node(fit.terms): fit for _, fit in search.standings.fitted}
    chosen = [
        *search.standings.beam[:SEEDS],
        *(scored for n, scored in sorted(search.standings.front.items()) if n <= size + 1),
    ]
    seeded = set(lattice.derivation(lattice._node(search.best.fit.terms)))
    seeded.update(lattice._node(fit.terms) for _, fit in chosen)
    for node in lattice.graph:  # in the order of discovery
        if node in seeded:
            ancestors = [step for step in lattice.derivation(node)[:-1] if step in seeded]
            yield fits[node].terms, fits[ancestors[-1]].terms if ancestors else None
