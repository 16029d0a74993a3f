"""Equations judged by integrating them: each is searched for near the fitted path, and kept if the samples agree."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import blanks
from symciper.data.table import Table
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.diagnostics.verdict import NEAR, parted
from symciper.discovery.conclusion import run_and_report
from symciper.discovery.finishing import finish_fits
from symciper.discovery.rules import RULES
from symciper.discovery.settings import DISCOVERY_SETTINGS
from symciper.dynamics import descent
from symciper.dynamics.rows import rows_of, with_equations
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.starts import known_law, other_starts
from symciper.dynamics.variances import WhitenedResiduals
from symciper.dynamics.whitening import Rows
from symciper.fitting.model_class import ModelClass
from symciper.fitting.problem import Problem
from symciper.laws.settings import LAW_SETTINGS
from symciper.notes import Topic
from symciper.request.options import Options
from symciper.request.request import Request
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome, Verdict
from symciper.search.clock import Clock
from symciper.search.scheduler import Rule, Scheduler
from symciper.search.settings import SEARCH_SETTINGS


class SystemSearch:
    """A system, its fit to the samples, and what the last search said of each equation.

    Parameters
    ----------
    table
        Makes the table of a state from its rows.
    clock
        Returns one for a share of the time that is left.
    """

    def __init__(
        self,
        here: WhitenedResiduals,
        models: Sequence[FittedModel],
        table: Callable[[int, Rows], Table],
        clock: Callable[[float], Clock],
    ) -> None:
        self.here, self.findings, self.table, self.clock = here, list(models), table, clock
        self.verdicts: dict[int, Verdict] = {}
        self.series: dict[int, bool] = {}
        self.cut_short: dict[int, str] = {}
        self._forms: dict[int, ModelClass] = {}

    @property
    def equations(self) -> list[Equation]:
        """With the numbers of the fit."""
        cuts = np.cumsum([len(model.equation.parameters) for model in self.findings])[:-1]
        pairs = zip(self.findings, np.split(self.here.chain.numbers, cuts), strict=True)
        return [model.equation.with_parameters(numbers.tolist()) for model, numbers in pairs]

    def run(self, wishes: Sequence[Options], check: Callable[[], None]) -> None:
        """Settle on polynomials, which make a path good enough to look for laws near, and never lose to worse ones."""
        self.here = descent.settled(self.here, check)
        plain = [
            replace(own, language="polynomial", max_size=own.max_size or DYNAMICS_SETTINGS.pilot_size)
            if own.laws and not own.names_terms
            else own
            for own in wishes
        ]
        self._rounds(dict(enumerate(plain)), DYNAMICS_SETTINGS.rounds, check)
        laws = {state: own for state, own in enumerate(wishes) if own is not plain[state]}
        # Where a long series pays, the path is so sure that its points can be searched as a table, which is quicker.
        for state in (
            long := [
                state
                for state in laws
                if self.findings[state].size > DIAGNOSTICS_SETTINGS.max_certain_law_parameters + 1
            ]
        ):
            for _ in range(DYNAMICS_SETTINGS.law_rounds):  # a longer law may have mended the first points
                before, share = self.findings[state].equation, 0.8 / (len(long) - long.index(state))
                self._search(state, laws[state], False, self.clock(share), check, pointwise=True)
                if (
                    _same(after := self.findings[state].equation, before)
                    or len(after.parameters) <= DIAGNOSTICS_SETTINGS.max_certain_law_parameters
                ):
                    break
        # A short search mends the path, and with it the noise that a longer one is judged by.
        self._rounds(laws, 1, check, DYNAMICS_SETTINGS.first_law_work)
        self._rounds(laws, DYNAMICS_SETTINGS.law_rounds, check)

    def final(self, state: int) -> tuple[FittedModel, float]:
        """Return a state's equation with the statistics of the last path, and the least error that shows there."""
        equation, statistics = self.equations[state], self.findings[state].statistics
        rows = rows_of(self.here, self.equations, state)
        if model_class := self._forms.get(state):
            problem = Problem(self.table(state, rows), replace(model_class, intercept=equation.intercept is not None))
            for fit in problem.fit([tuple(sorted(equation.terms))])[0]:
                about = (
                    statistics.score,
                    statistics.candidate_count,
                    tuple(n for n in statistics.notes if n.topic != Topic.HAZARD),
                )
                return finish_fits(problem, [(fit, statistics.bits)], *about)[0], rows.floor
        return self.findings[state], rows.floor

    def _rounds(self, wishes: dict[int, Options], most: int, check: Callable[[], None], work: float = 0) -> None:
        """Search for each equation again whenever the fit has become much better since it last was."""
        searched = dict.fromkeys(wishes, math.inf)
        for _ in range(most):
            waiting = sorted(wishes, key=lambda state: -self.here.scatter.drift[state - len(self.findings)])
            for place, state in enumerate(waiting):
                check()
                options = wishes[state]
                full = self.findings[state].size >= (options.max_size or math.inf) - 1 and searched[state] < math.inf
                bar = SEARCH_SETTINGS.local_optimum_bits if options.laws else DISCOVERY_SETTINGS.near_noise_bits
                if self.here.nats < searched[state] - bar and not (self._is_plain(state) if options.laws else full):
                    first, searched[state] = searched[state] == math.inf, self.here.nats
                    self._search(state, options, first, self.clock(0.7 / (len(waiting) - place)), check, work)

    def _is_plain(self, state: int) -> bool:
        """Whether an equation is so short, and fits so well, that no law could do better."""
        scatter, degrees, own = self.here.scatter, self.findings[state].statistics.degrees, state - len(self.findings)
        if scatter.drift[own] > 4 * scatter.least or self.series.get(state) or state not in self.verdicts:
            return False
        if self.findings[state].equation.fitted_atoms:  # a function may only have made up for a poorer path
            return False
        if scatter.noise[state] < 4 * scatter.least:
            return True
        is_quick = len(self.findings) == 1  # a search in one variable
        return not is_quick and len(degrees) <= LAW_SETTINGS.short_size and max(degrees, default=0) <= 2

    def _search(
        self,
        state: int,
        options: Options,
        first: bool,
        clock: Clock,
        check: Callable[[], None],
        work: float = 0,
        pointwise: bool = False,
    ) -> None:
        now, rows = (
            replace(self.findings[state], equation=self.equations[state]),
            rows_of(self.here, self.equations, state),
        )
        table, floor = self.table(state, rows), rows.floor
        rules: list[Rule] = [*RULES, functools.partial(other_starts, [now] * (2 - first))]
        if not self.series.get(state):
            rules.insert(0, functools.partial(known_law, now))
        if pointwise:
            scatter, own = self.here.scatter, state - len(self.findings)
            floor = 10 * (scatter.drift + scatter.noise)[own] ** 0.5 * scatter.sizes[own] / scatter.interval
            table, rules = table.of(table.points[: LAW_SETTINGS.screen_rows]), [*RULES]
        request = Request(table, replace(options, precision=max(floor, options.precision or 0)))
        scheduler = Scheduler(request, clock, rules)
        scheduler.work_limit = work or DYNAMICS_SETTINGS.path_law_work
        found, search = run_and_report(scheduler), scheduler.searches[scheduler.winner]
        self.cut_short.pop(state, None)
        if found.cut_short:
            self.cut_short[state] = found.stop_reason
            if found.stop_reason == "interrupted":
                raise KeyboardInterrupt
        for model in _finalists(found, now):
            if _same(model.equation, now.equation) or self._wins(state, model, check):
                self.findings[state], self._forms[state] = model, search.problem.model_class
                if _same(model.equation, now.equation):  # its terms may stand in another order
                    self.here = with_equations(self.here, self._with(state, model.equation))
                break
        degrees, kept = (
            self.findings[state].statistics.degrees,
            _same(self.findings[state].equation, found.best.equation),
        )
        long = len(degrees) > LAW_SETTINGS.max_size and max(degrees) > DIAGNOSTICS_SETTINGS.max_certain_law_parameters
        same = _same(self.findings[state].equation, now.equation)
        self.series[state] = (
            long or (kept and search.checks.is_series) or (same and self.series.get(state, False) and not kept)
        )
        if pointwise:  # the points' errors are those of the path, and say nothing of rivals
            self.verdicts.pop(state, None)
        else:
            rivalry = None if kept else parted(self.findings[state], found.best, table.points)
            self.verdicts[state] = rivalry or found.verdict

    def _with(self, state: int, equation: Equation) -> list[Equation]:
        return [equation if index == state else own for index, own in enumerate(self.equations)]

    def _wins(self, state: int, model: FittedModel, check: Callable[[], None]) -> bool:
        """Fit the system with another equation, and keep the fit if it has the shorter code."""
        old, new = self.findings[state], model
        each = new.statistics.bits.coefficients / max(len(new.equation.parameters), 1)
        bits = new.statistics.bits.structure - old.statistics.bits.structure
        bits += each * (len(new.equation.parameters) - len(old.equation.parameters))
        bits += NEAR * (bits > 0)  # of two rivals, the shorter stays
        with contextlib.suppress(ArithmeticError):
            there = descent.loosened(with_equations(self.here, self._with(state, model.equation)), 0.01)
            there = descent.settled(there, check)
            if bits + (there.nats - self.here.nats) / math.log(2) < 0:
                self.here = there
                return True
        return False


def _finalists(found: SearchOutcome, now: FittedModel) -> Iterator[FittedModel]:
    """Yield the best, and then shorter ones: near a poor path, its last terms may only mend that."""
    shorter = [model for model in found.front if 0 < model.size < found.best.size]
    yield from [found.best, *reversed(shorter)][: DYNAMICS_SETTINGS.integrated]


def _same(one: Equation, other: Equation) -> bool:
    return sorted(blanks(one.terms)) == sorted(blanks(other.terms)) and one.coefficient_slice == other.coefficient_slice
