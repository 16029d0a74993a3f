"""Finding the equation with the fewest arithmetic operations that meets a tolerance.

The candidates are the fits of the finished searches, and full polynomials of each degree. They get minimax fits in the
order of their cost, until one meets the tolerance. Backward elimination then removes the terms that it can do without.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.horner import count_operations
from symciper.algebra.terms import ONE, Structure, Term, build_structure, list_columns
from symciper.errors import InputError
from symciper.fitting.least_squares import invert_factor
from symciper.fitting.linear import factor_matrix
from symciper.fitting.model_class import Fit
from symciper.requirements.cutting_plane import ConstrainedFit, CuttingPlaneFit
from symciper.requirements.settings import REQUIREMENTS_SETTINGS
from symciper.requirements.wording import UNMET_REQUIREMENTS, describe_excess, describe_tolerance
from symciper.search.hall_of_fame import HallOfFame, ScoredFit
from symciper.search.loop import Search
from symciper.search.scheduler import Scheduler
from symciper.search.settings import SEARCH_SETTINGS
from symciper.search.space import SearchSpace


class ToleranceError(InputError):
    """No equation was found that meets the tolerance."""


class _Candidate(NamedTuple):
    """An equation that might meet the tolerance, and the space that it belongs to."""

    space: SearchSpace
    equation: Equation


class _Miss(NamedTuple):
    """A fit that did not meet the tolerance, with its excess or a lower bound on that."""

    excess: float
    search: Search
    fit: Fit


class CheapestFitFinder:
    """Tries equations in the order of their cost, and remembers the misses for an error message."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._fitters: dict[Search, CuttingPlaneFit] = {}
        self._misses: list[_Miss] = []

    def find(self) -> tuple[SearchSpace, ConstrainedFit]:
        """Return the cheapest fit that meets the tolerance and its space, or raise an error that gives the best."""
        searched = sorted(self._iter_searched(), key=lambda candidate: _compute_cost(candidate.equation))
        successes = []
        for candidates in (searched, self._iter_full_polynomials()):
            success = self._find_first_success(candidates)
            if success is not None:
                space, constrained = success
                successes.append((space, self._eliminate_terms(space, constrained)))
        if not successes:
            raise self._build_error()

        def sort_key(success: tuple[SearchSpace, ConstrainedFit]) -> tuple[tuple[int, int], float]:
            _, constrained = success
            return _compute_cost(constrained.fit.equation), constrained.excess

        return min(successes, key=sort_key)

    def _iter_searched(self) -> Iterator[_Candidate]:
        """Yield the finalists and the most accurate fit of each size, from every search."""
        for space, search in self._scheduler.eligible.items():
            hall_of_fame = search.beam.hall_of_fame
            if space.language == "laws":  # the number of terms says little of what a nested sum costs
                groups = _group_by_operations(hall_of_fame)
            else:
                groups = [ranked for ranked in hall_of_fame.by_size.values() if ranked]
            for ranked in groups:
                most_accurate = min(ranked, key=lambda scored: scored.fit.loss)
                for scored in dict.fromkeys([*ranked[: SEARCH_SETTINGS.finalists], most_accurate]):
                    yield _Candidate(space, scored.fit.equation)

    def _iter_full_polynomials(self) -> Iterator[_Candidate]:
        """Yield the polynomial of all monomials in the winner's columns up to each degree in turn, unfitted.

        These have more terms than a search would buy, but Horner's scheme computes them in fewer operations.
        """
        scheduler = self._scheduler
        spaces = [
            space for space in scheduler.eligible if space.language == "polynomial" and space.max_degree == math.inf
        ]
        if not spaces:
            return
        space = next((space for space in spaces if space.centred), spaces[0])
        refiner = scheduler.searches[space].refiner
        used_columns = set(list_columns(scheduler.searches[scheduler.winner].best.fit.terms))

        terms: list[Term] = []
        for degree in itertools.count(1):
            multiples = [
                term for term in refiner.alphabet.list_multiples([ONE, *terms]) if refiner.compute_cost(term) == degree
            ]
            new_terms = [term for term in multiples if used_columns.issuperset(list_columns([term]))]
            if not new_terms:
                return
            terms += new_terms
            structure = refiner.complete(build_structure(terms))
            if structure is None:
                return
            zeros = (0.0,) * len(structure)
            yield _Candidate(space, Equation(refiner.alphabet.notation, structure, zeros, intercept=0.0))

    def _find_first_success(self, candidates: Iterable[_Candidate]) -> tuple[SearchSpace, ConstrainedFit] | None:
        """Return the first candidate that meets the tolerance, unless too many minimax fits fail before it."""
        attempts = 0
        for space, equation in candidates:
            if attempts >= REQUIREMENTS_SETTINGS.max_minimax_attempts:
                break
            start = equation if any(equation.coefficients) else None
            constrained, was_attempted = self._try_structure(space, equation.terms, start)
            if constrained is not None:
                return space, constrained
            if was_attempted:
                attempts += 1
        return None

    def _try_structure(
        self, space: SearchSpace, terms: Structure, start: Equation | None
    ) -> tuple[ConstrainedFit | None, bool]:
        """Return a structure's fit to all rows if that meets the tolerance, and whether a minimax fit was made."""
        search = self._scheduler.searches[self._scheduler.extend_to_all_rows(space)]
        (fits,) = search.problem.fit([terms], [start])
        excess_limit = (
            1 if search.problem.model_class.is_linear(terms) else REQUIREMENTS_SETTINGS.nonlinear_excess_limit
        )

        was_attempted = False
        for fit in sorted(fits, key=lambda fit: fit.has_constant):  # an intercept costs one more operation
            fitter = self._get_fitter(search)
            excess = fitter.estimate_least_excess(fit)
            if excess <= excess_limit:
                was_attempted = True
                constrained = fitter.refit(fit)
                excess = math.inf if constrained is None else constrained.excess
                if excess <= 1:
                    return constrained, True
            self._misses.append(_Miss(excess, search, fit))
        return None, was_attempted

    def _eliminate_terms(self, space: SearchSpace, constrained: ConstrainedFit) -> ConstrainedFit:
        """Try to drop each term once, the weakest first, and keep every removal that still meets the tolerance."""
        if space.language == "tree":
            return constrained
        refiner = self._scheduler.searches[space].refiner
        tried: set[Term] = set()
        while True:
            untried = [term for term in _sort_weakest_first(constrained.fit) if term not in tried]
            if not untried:
                return constrained
            weakest = untried[0]
            tried.add(weakest)
            remaining = tuple(term for term in constrained.fit.terms if term != weakest)
            if refiner.complete(remaining) == remaining:
                shorter, _ = self._try_structure(space, remaining, constrained.fit.equation)
                if shorter is not None:
                    constrained = shorter

    def _build_error(self) -> InputError:
        """Refit the nearest misses, and return an error that says how near the best of them comes."""
        count = SEARCH_SETTINGS.finalists
        nearest = sorted(self._misses, key=lambda miss: miss.excess)[:count]
        nearest += sorted(self._misses, key=lambda miss: miss.fit.loss)[:count]
        refits = [self._get_fitter(miss.search).refit(miss.fit) for miss in nearest]
        feasible = [constrained for constrained in refits if constrained is not None]
        if not feasible:
            return InputError(UNMET_REQUIREMENTS)

        best = min(feasible, key=lambda constrained: constrained.excess)
        requirements = self._get_fitter(nearest[0].search).requirements
        return ToleranceError(
            f"No equation was found that meets {describe_tolerance(requirements)}. "
            f"The best reaches {describe_excess(requirements, best.excess)}, with {len(best.fit.terms)} terms. "
            'Allow more error, look for noise or a wild row, raise max_size, or try language="auto".'
        )

    def _get_fitter(self, search: Search) -> CuttingPlaneFit:
        if search not in self._fitters:
            self._fitters[search] = CuttingPlaneFit(search.problem)
        return self._fitters[search]


def _compute_cost(equation: Equation) -> tuple[int, int]:
    """Return an equation's number of operations and, to break a tie, its number of parameters."""
    return count_operations(equation), len(equation.parameters)


def _group_by_operations(hall_of_fame: HallOfFame) -> list[list[ScoredFit]]:
    """Group all fits by their number of operations. Each group has its best fit first."""
    groups: dict[int, list[ScoredFit]] = {}
    for scored in sorted(hall_of_fame.fitted, key=ScoredFit.sort_key):
        groups.setdefault(count_operations(scored.fit.equation), []).append(scored)
    return list(groups.values())


def _sort_weakest_first(fit: Fit) -> list[Term]:
    """Return a fit's terms in the order of their t statistics, or no terms if its design is singular."""
    covariance_root = invert_factor(factor_matrix(replace(fit, free_indices=None).design))
    if covariance_root is None:
        return []
    t_statistics = np.abs(fit.equation.parameters) / np.linalg.norm(covariance_root, axis=1)
    return [fit.terms[index] for index in np.argsort(t_statistics[fit.equation.coefficient_slice])]
