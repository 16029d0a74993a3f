"""Improving the equations of a system one at a time, with the collocation fit as the test.

Each equation is searched for in the regression near the current trajectory. That regression is only a linearization,
so the search's best models are then fitted to the samples. One of them replaces the current equation if the whole
system then has a shorter description.

*Process noise* is white noise that the fit adds to a rate, to make up for what its equation leaves out. A correct
equation needs none. The fit's negative log likelihood is in *nats*, and one nat is 1/log(2) bits.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import erase_structure_parameters, list_columns
from symciper.data.table import Table
from symciper.diagnostics.rivals import RIVAL_BITS, compare_with_rival
from symciper.discovery.conclusion import run_and_report
from symciper.discovery.finishing import finish_fits
from symciper.discovery.rules import RULES
from symciper.dynamics import gauss_newton
from symciper.dynamics.equation_fit import replace_equations
from symciper.dynamics.regression import Regression
from symciper.dynamics.search_starts import propose_law_start, propose_polynomial_starts
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.state_options import default_to_polynomials
from symciper.dynamics.trajectory_regression import build_trajectory_regression
from symciper.dynamics.variances import WhitenedResiduals
from symciper.fitting.model_class import ModelClass
from symciper.fitting.problem import Problem
from symciper.notes import Topic
from symciper.request.options import Options
from symciper.request.request import Request
from symciper.results.fitted_model import FittedModel
from symciper.results.outcome import SearchOutcome, Verdict
from symciper.search.clock import Clock, Timer
from symciper.search.scheduler import Rule, Scheduler

# Builds the table that the search reads, from the index of a state and its regression.
TableBuilder = Callable[[int, Regression], Table]


class SystemSearch:
    """A system of equations, its fit to the samples, and what the last search said of each equation.

    Attributes
    ----------
    fit
        The collocation fit of the current equations. Besides the whitened residuals, it holds the parameters and the
        trajectory (``fit.ode``), the noise variances (``fit.noise``) and the likelihood (``fit.nats``).
    models
        Each state's model as its last search returned it. The current parameters are in `equations`.
    verdicts
        By state, the verdict of its last search.
    is_series
        By state, whether its equation looks like the series expansion of some other function.
    stop_reasons
        By state, why its last search was cut short, if it was.
    """

    def __init__(
        self, fit: WhitenedResiduals, models: Sequence[FittedModel], build_table: TableBuilder, timer: Timer
    ) -> None:
        self.fit = fit
        self.models = list(models)
        self.verdicts: dict[int, Verdict] = {}
        self.is_series: dict[int, bool] = {}
        self.stop_reasons: dict[int, str] = {}
        self._build_table = build_table
        self._timer = timer
        self._model_classes: dict[int, ModelClass] = {}

    @property
    def equations(self) -> list[Equation]:
        """The equations, with the parameters of the collocation fit."""
        boundaries = np.cumsum([len(model.equation.parameters) for model in self.models])[:-1]
        pairs = zip(self.models, np.split(self.fit.ode.parameters, boundaries), strict=True)
        return [model.equation.with_parameters(parameters.tolist()) for model, parameters in pairs]

    def run(self, state_options: Sequence[Options]) -> None:
        """Search for polynomials first, and then for laws: where the options ask, and by default if polynomials fail.

        The polynomials give a trajectory that is good enough to look for laws near, and a law has to beat them.
        """
        self.fit = gauss_newton.minimize_and_test_process_noise(self.fit, self._timer.check)

        first_options = dict(enumerate(map(default_to_polynomials, state_options)))
        law_options = {}
        for state, options in enumerate(state_options):
            # Options that name particular terms may not hold for a polynomial, so such a state goes straight to laws.
            if options.laws and not options.names_terms:
                law_options[state] = options
                max_size = options.max_size or DYNAMICS_SETTINGS.max_pilot_terms
                first_options[state] = replace(options, language="polynomial", max_size=max_size)

        self._search_in_rounds(first_options, DYNAMICS_SETTINGS.max_rounds, DYNAMICS_SETTINGS.law_work_limit)
        if self._is_small_approximation():
            for state, options in enumerate(state_options):
                if options.is_adaptive:
                    law_options[state] = replace(options, language="laws")
        self._replace_long_polynomials(law_options)
        # A short search improves the trajectory, and with it the estimate of the noise that a longer search relies on.
        self._search_in_rounds(law_options, 1, DYNAMICS_SETTINGS.first_law_work_limit)
        self._search_in_rounds(law_options, DYNAMICS_SETTINGS.max_law_rounds, DYNAMICS_SETTINGS.law_work_limit)

    def finish_model(self, state: int) -> tuple[FittedModel, float]:
        """Return a state's model with statistics from the final trajectory, and the error floor of its regression."""
        model = self.models[state]
        regression = build_trajectory_regression(self.fit, self.equations, state)
        if state not in self._model_classes:
            return model, regression.error_floor

        equation = self.equations[state]
        model_class = replace(self._model_classes[state], intercept=equation.intercept is not None)
        problem = Problem(self._build_table(state, regression), model_class)
        fits = problem.fit([tuple(sorted(equation.terms))])[0]
        if fits:
            statistics = model.statistics
            # Warnings about the search's own fit (see `diagnostics.hazards`) are not carried over to the new fit.
            notes = tuple(note for note in statistics.notes if note.topic != Topic.HAZARD)
            scored_fits = [(fits[0], statistics.bits)]
            model = finish_fits(problem, scored_fits, statistics.score, statistics.candidate_count, notes)[0]
        return model, regression.error_floor

    def _get_rate_index(self, state: int) -> int:
        """Return the index, in the first-order form, of the rate that a state's equation gives."""
        return self.fit.ode.state_count - len(self.models) + state

    def _search_in_rounds(self, options_by_state: dict[int, Options], max_rounds: int, work_limit: float) -> None:
        """Search for each equation, and again whenever the fit has become much better since its last search."""
        nats_at_last_search = dict.fromkeys(options_by_state, math.inf)
        for _ in range(max_rounds):
            # The equation that leaves out the most goes first.
            queue = sorted(options_by_state, key=lambda state: -self.fit.noise.process[self._get_rate_index(state)])
            for position, state in enumerate(queue):
                self._timer.check()
                options = options_by_state[state]
                if not self._is_worth_searching(state, options, nats_at_last_search[state]):
                    continue
                is_first = nats_at_last_search[state] == math.inf
                nats_at_last_search[state] = self.fit.nats
                clock = self._timer.build_clock(DYNAMICS_SETTINGS.round_time_share / (len(queue) - position))
                self._search_regression(state, options, clock, work_limit, try_dense=is_first)

    def _is_worth_searching(self, state: int, options: Options, nats_at_last_search: float) -> bool:
        """Whether the fit has improved enough since an equation's last search, and the equation could still change."""
        if options.laws:
            has_improved = self.fit.nats < nats_at_last_search - DYNAMICS_SETTINGS.repeat_law_search_nats
            return has_improved and not self._is_unbeatable(state)
        has_improved = self.fit.nats < nats_at_last_search - DYNAMICS_SETTINGS.repeat_search_nats
        was_searched = nats_at_last_search < math.inf
        # An equation with at most one term to spare has too little room for another search to pay.
        is_at_size_limit = self.models[state].size >= (options.max_size or math.inf) - 1
        return has_improved and not (was_searched and is_at_size_limit)

    def _is_small_approximation(self) -> bool:
        """Whether the equations miss something or are series, and read so few inputs that laws are quick to search."""
        inputs = list_columns(term for model in self.models for term in model.equation.terms)
        is_approximation = self.fit.noise.has_process_noise.any() or any(self.is_series.values())
        return bool(is_approximation) and len(inputs) <= DYNAMICS_SETTINGS.max_inputs_for_default_laws

    def _is_unbeatable(self, state: int) -> bool:
        """Whether an equation is so short, and fits so well, that no law could do better."""
        noise, model = self.fit.noise, self.models[state]
        if noise.has_process_noise[self._get_rate_index(state)]:
            return False
        if self.is_series.get(state) or state not in self.verdicts:
            return False
        if model.equation.fitted_atoms:  # a function may only have made up for a poorer trajectory
            return False
        if noise.measurement[state] < noise.negligible:
            return True
        if len(self.models) == 1:  # a search in one variable is quick enough to run anyway
            return False
        degrees = model.statistics.degrees
        return (
            len(degrees) <= DYNAMICS_SETTINGS.unbeatable_terms
            and max(degrees, default=0) <= DYNAMICS_SETTINGS.unbeatable_degree
        )

    def _replace_long_polynomials(self, law_options: dict[int, Options]) -> None:
        """Search for a law in place of each long polynomial.

        A polynomial earns the bits of many terms only if the samples have little noise. The trajectory is then so
        certain that its points can be searched as an ordinary table, which is quicker.
        """
        short_count = DYNAMICS_SETTINGS.short_law_parameters
        queue = [state for state in law_options if self.models[state].size > DYNAMICS_SETTINGS.long_polynomial_terms]
        for position, state in enumerate(queue):
            # A law that is still long may have improved the points, so the search is repeated.
            for _ in range(DYNAMICS_SETTINGS.max_law_rounds):
                old_equation = self.models[state].equation
                clock = self._timer.build_clock(DYNAMICS_SETTINGS.pointwise_time_share / (len(queue) - position))
                self._search_points(state, law_options[state], clock)
                new_equation = self.models[state].equation
                if _have_same_terms(new_equation, old_equation) or len(new_equation.parameters) <= short_count:
                    break

    def _search_regression(
        self, state: int, options: Options, clock: Clock, work_limit: float, *, try_dense: bool
    ) -> None:
        """Search for one equation in the regression near the trajectory, and record the verdict.

        With ``try_dense``, the search also starts from all monomials of a low degree, and eliminates terms from there.
        """
        current = replace(self.models[state], equation=self.equations[state])
        regression = build_trajectory_regression(self.fit, self.equations, state)
        table = self._build_table(state, regression)
        rules: list[Rule] = []
        if not self.is_series.get(state):
            rules.append(functools.partial(propose_law_start, current=current))
        rules += RULES
        rules.append(functools.partial(propose_polynomial_starts, previous=current, try_dense=try_dense))

        request = Request(table, limit_precision(options, regression.error_floor))
        outcome = self._run_search(state, Scheduler(request, clock, rules), work_limit)

        rivalry = None
        if not _have_same_terms(self.models[state].equation, outcome.best.equation):
            rivalry = compare_with_rival(self.models[state], outcome.best, table.points)
        self.verdicts[state] = rivalry or outcome.verdict

    def _search_points(self, state: int, options: Options, clock: Clock) -> None:
        """Search for one equation in a table of the trajectory's points and their estimated derivatives."""
        table = self._build_table(state, build_trajectory_regression(self.fit, self.equations, state))
        point_table = table.with_rows(table.points[: DYNAMICS_SETTINGS.pointwise_rows])
        noise, index = self.fit.noise, self._get_rate_index(state)
        # The variances are relative to the state's scale. So the noise in a state is deviation * scale, and that in a
        # slope is about as much per interval. Residuals below a multiple of the latter buy no terms.
        deviation = (noise.process + noise.measurement)[index] ** 0.5
        floor = DYNAMICS_SETTINGS.pointwise_precision_factor * deviation * noise.scales[index] / noise.mean_interval

        request = Request(point_table, limit_precision(options, floor))
        self._run_search(state, Scheduler(request, clock, list(RULES)), DYNAMICS_SETTINGS.law_work_limit)
        # The residuals at the points are the trajectory's own errors, and say nothing about rival equations.
        self.verdicts.pop(state, None)

    def _run_search(self, state: int, scheduler: Scheduler, work_limit: float) -> SearchOutcome:
        """Run a search, and adopt the first of its finalists that is the current equation or beats it."""
        old_equation = self.equations[state]
        scheduler.work_limit = work_limit
        outcome = run_and_report(scheduler)
        search = scheduler.searches[scheduler.winner]

        self.stop_reasons.pop(state, None)
        if outcome.is_cut_short:
            self.stop_reasons[state] = outcome.stop_reason
            if outcome.stop_reason == "interrupted":
                raise KeyboardInterrupt

        for model in _list_finalists(outcome):
            is_current = _have_same_terms(model.equation, old_equation)
            if is_current or self._adopt_fit_if_shorter(state, model):
                self.models[state] = model
                self._model_classes[state] = search.problem.model_class
                if is_current:  # the same terms may stand in another order, and the fit's parameters have to follow
                    self.fit = self._substitute(state, model.equation)
                break

        self._update_is_series(state, old_equation, outcome.best.equation, best_is_series=search.checks.is_series)
        return outcome

    def _update_is_series(self, state: int, old: Equation, best: Equation, *, best_is_series: bool) -> None:
        """Record whether a state's equation is a series, after a search that began with ``old`` and found ``best``."""
        model = self.models[state]
        degrees = model.statistics.degrees
        if len(degrees) > DYNAMICS_SETTINGS.series_terms and max(degrees) > DYNAMICS_SETTINGS.series_degree:
            self.is_series[state] = True
        elif _have_same_terms(model.equation, best):
            self.is_series[state] = best_is_series
        else:
            self.is_series[state] = _have_same_terms(model.equation, old) and self.is_series.get(state, False)

    def _substitute(self, state: int, equation: Equation) -> WhitenedResiduals:
        """Return the current fit with another equation for one state."""
        equations = self.equations
        equations[state] = equation
        return replace_equations(self.fit, equations)

    def _adopt_fit_if_shorter(self, state: int, model: FittedModel) -> bool:
        """Fit the system with another model for one state. Keep that fit, and return True, if it needs fewer bits."""
        old = self.models[state]
        bits_per_parameter = model.statistics.bits.coefficients / max(len(model.equation.parameters), 1)
        extra_bits = model.statistics.bits.structure - old.statistics.bits.structure
        extra_bits += bits_per_parameter * (len(model.equation.parameters) - len(old.equation.parameters))
        if extra_bits > 0:
            extra_bits += RIVAL_BITS  # of two close rivals, the shorter one stays

        with contextlib.suppress(ArithmeticError):
            new_fit = self._substitute(state, model.equation)
            loose_noise = new_fit.noise.raise_process_noise(DYNAMICS_SETTINGS.finalist_process_noise)
            new_fit = WhitenedResiduals(new_fit.ode, loose_noise)
            new_fit = gauss_newton.minimize_and_test_process_noise(new_fit, self._timer.check)
            if extra_bits + (new_fit.nats - self.fit.nats) / math.log(2) < 0:
                self.fit = new_fit
                return True
        return False


def limit_precision(options: Options, error_floor: float) -> Options:
    """Return options under which residuals below a floor buy no terms."""
    return replace(options, precision=max(error_floor, options.precision or 0))


def _list_finalists(outcome: SearchOutcome) -> list[FittedModel]:
    """Return the best model and then ever shorter ones. The best one's last terms may only mend a poor trajectory."""
    shorter = [model for model in outcome.front if 0 < model.size < outcome.best.size]
    return [outcome.best, *reversed(shorter)][: DYNAMICS_SETTINGS.max_finalists]


def _have_same_terms(first: Equation, second: Equation) -> bool:
    """Whether two equations differ only in their parameters and in the order of their terms."""
    same_terms = sorted(erase_structure_parameters(first.terms)) == sorted(erase_structure_parameters(second.terms))
    same_intercept = (first.intercept is None) == (second.intercept is None)
    return same_terms and same_intercept
