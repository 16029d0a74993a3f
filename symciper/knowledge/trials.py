"""Trials, in which candidates are fitted to the real rows and priced, and the moves from one trial to the next.

Only the fillings are priced as structure, each as the search of its hole would price it. The parameters and the
residuals are priced for the whole equation.
"""

import functools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.groups import PerGroup
from symciper.algebra.lattice import LatticeBuilder
from symciper.algebra.terms import Atom, Structure, erase_parameters
from symciper.errors import InputError
from symciper.fitting.block_solver import BlockSolver, GroupSolution
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.formula.diagnosis import NEGLIGIBLE_EFFECT
from symciper.formula.groups import (
    Effort,
    build_unscaled_problem,
    price_solution,
    solve_groups,
    summarize_solution,
)
from symciper.formula.pricing import build_scorer, price_terms
from symciper.formula.settings import FORMULA_SETTINGS
from symciper.knowledge.covariates import generate_with_covariates, list_covariates
from symciper.knowledge.settings import KNOWLEDGE_SETTINGS
from symciper.knowledge.template import Candidate, Template
from symciper.noise.likelihood import Noise
from symciper.request.request import Request
from symciper.results.fitted_model import Bits, collect_bounds
from symciper.results.outcome import Stats
from symciper.search.clock import Clock
from symciper.search.scorer import Scorer


class Trial(NamedTuple):
    """A candidate with the parameters that fit best under one noise."""

    candidate: Candidate
    problem: Problem
    solution: GroupSolution
    fit: Fit
    bits: Bits

    @property
    def total_bits(self) -> float:
        return sum(self.bits)

    @property
    def noise(self) -> Noise:
        return self.problem.model_class.noise


class Contest:
    """The trials of one template on one table.

    Attributes
    ----------
    lattice_builder
        Has a node for each form that was tried, under the form that it was derived from.
    """

    def __init__(self, request: Request, template: Template, clock: Clock, stats: Stats) -> None:
        self.request = request
        self.template = template
        self.clock = clock
        self.stats = stats
        self.get_problem = functools.cache(functools.partial(build_unscaled_problem, request.table))
        self.lattice_builder = LatticeBuilder(self.get_problem(request.noises[0]).model_class.alphabet)
        self._root, _ = self.lattice_builder.add((), None)
        self._best_by_form: dict[Hashable, Trial] = {}
        self._tried: dict[Hashable, float] = {}  # for each trial, the lesser of its own bits and its parent's
        self._get_scorer = functools.cache(self._build_scorer)
        self._get_covariates = functools.cache(self._list_covariates)
        self._get_hole_request = functools.cache(self._build_hole_request)

    @property
    def ranking(self) -> list[Trial]:
        """The best trial of each form, the best first."""
        return sorted(self._best_by_form.values(), key=lambda trial: trial.total_bits)

    def try_filling(self, filling: Equation, hole: int, parent: Trial | None, again: bool = False) -> Trial | None:
        """Put an equation in one hole of a trial, and fit the result. Every parameter may vary at first.

        With ``again``, a form that was tried before is tried from this start too.
        """
        template = self.template
        fillings = [filling] if parent is None else list(parent.candidate.fillings)
        fillings[hole] = filling
        previous = None if parent is None else parent.candidate
        try:
            candidate = template.fill(fillings, template.get_user_values(previous) if previous else [], previous)
            candidate = template.remove_redundancy(candidate)
        except InputError:
            return None  # the formula cannot be written, as when a filling of 0 is divided by
        candidate = template.vary(candidate, template.list_optional(candidate)[: KNOWLEDGE_SETTINGS.max_first_varying])
        noise = self.request.noises[0] if parent is None else parent.noise
        trial = self.enter(candidate, noise, parent, KNOWLEDGE_SETTINGS.trial_patience, again)
        if trial is None:
            return None
        # Share the parameters whose values hardly differ, and then the others in that order, while that saves bits.
        counts = trial.solution.value_counts
        varying = sorted(counts, key=counts.__getitem__, reverse=True)
        size = min(sum(count >= KNOWLEDGE_SETTINGS.min_value_count for count in counts.values()), len(varying) - 1)
        while size >= 0:
            simpler = self.enter(template.vary(trial.candidate, varying[:size]), noise, trial)
            if simpler is None or simpler.total_bits >= trial.total_bits:
                break
            trial = simpler
            size -= 1
        return trial

    def improve(self, trial: Trial, change_terms: bool) -> None:
        """Move to the best neighbour of a trial, for as long as that saves bits."""
        while True:
            neighbours = [other for other in self._generate_neighbours(trial, change_terms) if other is not None]
            best = min(neighbours, key=lambda other: other.total_bits, default=trial)
            if not best.total_bits < trial.total_bits:
                return
            trial = best

    def enter(
        self, candidate: Candidate, noise: Noise, parent: Trial | None, patience: int = 0, again: bool = False
    ) -> Trial | None:
        """Fit a candidate, and record it. Return None if it has been tried before, or cannot be fitted."""
        form = _identify_form(candidate)
        key = (form, tuple(candidate.equation.per_group), noise)
        self.stats.generated += 1
        start_bits = math.inf if parent is None else parent.total_bits
        if parent is not None and form == _identify_form(parent.candidate):
            # An earlier fit of this form may have had a poor start.
            again = again or start_bits < self._tried.get(key, math.inf) - KNOWLEDGE_SETTINGS.improved_bits
        if (key in self._tried and not again) or len(self._tried) >= KNOWLEDGE_SETTINGS.max_trials:
            self.stats.duplicates += 1
            return None
        self.clock.running = bool(self._best_by_form)
        self.clock.check()
        trial = self.fit(candidate, noise, patience)
        if trial is not None and not trial.solution.converged and self._would_lead(trial):
            trial = self.fit(trial.candidate, noise, max_steps=FORMULA_SETTINGS.solver_steps)  # it may be running off
        self._tried[key] = start_bits if trial is None else min(start_bits, trial.total_bits)
        if trial is None or not (noise == self.request.noises[0] or trial.problem.is_credible(trial.fit)):
            return None
        if self._best_by_form and _is_degenerate(trial, len(self.template.formula.parameters)):
            return None
        if form not in self._best_by_form or trial.total_bits < self._best_by_form[form].total_bits:
            self._best_by_form[form] = trial
            self._record_node(trial, parent)
        return trial

    def fit(
        self, candidate: Candidate, noise: Noise, patience: int = 0, max_steps: int = KNOWLEDGE_SETTINGS.trial_steps
    ) -> Trial | None:
        """Fit and price a candidate, without recording it. Return None if it is undefined on some rows."""
        problem = self.get_problem(noise)
        settings = KNOWLEDGE_SETTINGS
        effort = Effort(max_steps, settings.trial_tolerance / problem.rows, patience, settings.trial_p_value)
        solution = solve_groups(problem, candidate.equation, candidate.named, effort)
        self.stats.fitted += 1
        if solution is None or not math.isfinite(solution.loss + solution.penalty + solution.value_bits):
            return None
        fit = summarize_solution(problem, solution, candidate.named)
        bits = price_solution(solution, fit, functools.partial(self._price, candidate.fillings, noise))
        return Trial(candidate._replace(equation=solution.equation), problem, solution, fit, bits)

    def _would_lead(self, trial: Trial) -> bool:
        return all(trial.total_bits < other.total_bits for other in self._best_by_form.values())

    def _generate_neighbours(self, trial: Trial, change_terms: bool) -> Iterator[Trial | None]:
        """Yield the trials that differ in one thing: the noise, whether a parameter varies, the constant or a term."""
        template = self.template
        candidate = trial.candidate
        for noise in self.request.noises:
            if noise != trial.noise and not noise.explain_unsuitability(self.request.table):
                yield self.enter(candidate, noise, trial)
        varying = set(candidate.equation.per_group)
        for index in template.list_optional(candidate):
            yield self.enter(template.vary(candidate, varying ^ {index}), trial.noise, trial)
        for hole, filling in enumerate(candidate.fillings):
            changes = []
            if self.request.options.has_intercept is None:
                changes.append(replace(filling, intercept=0.0 if filling.intercept is None else None))
            if change_terms:
                changes += self._generate_shorter(filling)
                changes += generate_with_covariates(filling, self._get_covariates(hole))
            for changed in changes:
                yield self.try_filling(changed, hole, trial)

    def _list_covariates(self, hole: int) -> list[Atom]:
        options = self.request.options
        is_limited = options.max_size is not None or options.max_length is not None or not options.leaves_terms_open
        if self.template.groups is None or is_limited:
            return []
        return list_covariates(self.request.table, self.template.groups, self.template.holes[hole])

    def _generate_shorter(self, filling: Equation) -> Iterator[Equation]:
        options = self.request.options
        if options.names_terms or options.hierarchy:
            return
        for dropped in filling.terms:
            kept = [(coefficient, term) for coefficient, term in filling.summands if term != dropped]
            yield filling.with_summands(kept)

    def _record_node(self, trial: Trial, parent: Trial | None) -> None:
        builder = self.lattice_builder
        parent_node = parent.fit.equation.structure if parent is not None else self._root
        node, _ = builder.add(trial.fit.terms, parent_node if parent_node in builder.nodes else self._root)
        builder.nodes[node].update(bits=trial.total_bits, state="fitted")
        if "bits" not in builder.nodes[self._root]:
            scorer = self._get_scorer(None, (), trial.noise)
            constant = price_terms(scorer, (), True, 1, scorer.problem.constant_loss)
            builder.nodes[self._root].update(bits=sum(constant), state="fitted")

    # Bits

    def _price(self, fillings: Sequence[Equation], noise: Noise, fit: Fit) -> Bits:
        """Price the parameters and residuals, and add what each filling costs beyond its number of parameters."""
        count = len(fit.free_indices or ()) + fit.group_parameter_count
        has_intercept = count > 0 and any(filling.intercept is not None for filling in fillings)
        total = price_terms(self._get_scorer(None, (), noise), (), has_intercept, count, fit.loss)
        structure_bits = 0.0
        parameter_bits = total.coefficients
        for hole, filling in enumerate(fillings):
            arguments = (filling.intercept is not None, len(filling.parameters), fit.loss)
            own = price_terms(self._get_scorer(hole, filling.terms, noise), filling.terms, *arguments)
            plain = price_terms(self._get_scorer(hole, (), noise), (), *arguments)
            structure_bits += own.structure
            parameter_bits += own.coefficients - plain.coefficients
        return Bits(structure_bits, parameter_bits, total.errors)

    def _build_scorer(self, hole: int | None, terms: Structure, noise: Noise) -> Scorer:
        """Return the scorer of a hole's search or, with None, that of the whole table."""
        return build_scorer(
            self.request if hole is None else self._get_hole_request(hole), terms, noise, intercept=None
        )

    def _build_hole_request(self, hole: int) -> Request:
        table = self.request.table
        others = [index for index in range(len(table.notation.columns)) if index not in self.template.holes[hole]]
        return Request(
            table.without_columns(others, "is not in the hole"), self.request.options, self.request.noises[0]
        )


def _is_degenerate(trial: Trial, user_count: int) -> bool:
    """Whether a law has become a simpler one: a parameter has lost its effect, or several have run off together."""
    fit = trial.fit
    if not any(filling.fitted_atoms for filling in trial.candidate.fillings) or not trial.candidate.named:
        return False
    named = trial.candidate.named
    roots = BlockSolver(trial.problem, fit.equation, *collect_bounds(fit.equation, named)).compute_covariance_roots()
    found = slice(1 + user_count, None)  # the coefficient and the user's parameters come first
    sigma = max(trial.problem.compute_rms_residual(fit), trial.problem.round_off**0.5)
    errors = sigma * np.array([np.median(np.linalg.norm(rows, axis=1)) for rows in roots[found]])
    parameters = fit.equation.parameters[found]
    sizes = np.array([np.abs(value.values if isinstance(value, PerGroup) else value).mean() for value in parameters])
    effects = np.linalg.norm(fit.factor[:, fit.columns[1:]], axis=0)[found] * sizes
    is_loose = ~(KNOWLEDGE_SETTINGS.min_t_value * errors < sizes)
    return bool(is_loose.sum() > 1 or not (effects > NEGLIGIBLE_EFFECT * sigma).all())


def _identify_form(candidate: Candidate) -> Hashable:
    """Return a key that is equal for candidates that differ only in their values, or in which of those vary."""
    return tuple(sorted(map(erase_parameters, candidate.equation.terms)))
