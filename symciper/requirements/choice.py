"""The answer under limits. A search keeps to them only at some points, and its choice has to everywhere.

A tolerance also changes the question, from the fewest bits to the fewest operations.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.horner import operations
from symciper.algebra.terms import ONE, Structure, columns_in, structure_of
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.errors import InputError
from symciper.fitting.least_squares import invert_triangle
from symciper.fitting.linear import upper
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.notes import Note, Topic
from symciper.requirements.cutting_plane import ConstrainedFit, CuttingPlaneFit
from symciper.requirements.settings import REQUIREMENTS_SETTINGS
from symciper.requirements.wording import promises, tolerance
from symciper.results.fitted_model import FittedModel, MetTolerance
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.loop import Search
from symciper.search.scheduler import Scheduler
from symciper.search.settings import SEARCH_SETTINGS
from symciper.search.space import SearchSpace

UNSHAPELY = (
    "No equation that was found keeps to `increasing`, `decreasing`, `bounds` and `coefficients` together. Loosen them."
)


class ToleranceError(InputError):
    """A tolerance is out of reach."""


class Choice(NamedTuple):
    """The best, the share of the tolerance that its error is, and the best of other sizes."""

    best: ScoredFit
    excess: float
    front: list[ScoredFit]


class Candidate(NamedTuple):
    plan: SearchSpace
    equation: Equation

    def cost(self) -> tuple[int, int]:
        return operations(self.equation), len(self.equation.parameters)


def choose_under_requirements(scheduler: Scheduler) -> Choice:
    """Choose among what the searches fitted. The plan of the choice becomes the agenda's winner."""
    assert scheduler.request.requirements is not None
    met = _Tolerance(scheduler).cheapest() if scheduler.request.requirements.has_tolerance else None
    search = scheduler.searches[scheduler.winner]
    meeting = CuttingPlaneFit(search.problem, levels=False)

    @functools.cache
    def shaped(scored: ScoredFit) -> ScoredFit | None:
        found = meeting.met(scored.fit)
        return found and scored._replace(bits=float(search.scorer.bits([found.fit])[0]), fit=found.fit)

    kept = [one for _, scored in sorted(search.beam.hall_of_fame.front.items()) if (one := shaped(scored))]
    if met:
        node, _ = search.lattice_builder.add(met.fit.terms, search.best.node)
        (best,) = search.scorer.score_nodes([[met.fit]], [node], again=True)
        return Choice(best, met.on_rows, kept)
    finalists = list(kept)
    for scored in sorted(search.beam.hall_of_fame.fitted, key=ScoredFit.rank)[: DIAGNOSTICS_SETTINGS.max_rivals]:
        if scored.bits < min((one.bits for one in finalists), default=math.inf):
            finalists += filter(None, [shaped(scored)])
    if not finalists:
        raise InputError(UNSHAPELY)
    return Choice(min(finalists, key=ScoredFit.rank), 0.0, kept)


def with_promises(problem: Problem, model: FittedModel, excess: float) -> FittedModel:
    """Add notes on what an equation was held to."""
    terms = *model.equation.terms, *[ONE] * model.equation.coefficient_slice.start
    limits = problem.constraint_points.limits
    texts = promises(limits, problem.table, excess, terms)
    if limits.has_tolerance:
        tolerance = MetTolerance(limits.max_error, limits.max_relative_error, float(excess))
        model = FittedModel(model.equation, replace(model.statistics, tolerance=tolerance))
    return model.with_notes(*model.statistics.notes, *(Note(Topic.PRECISION, text) for text in texts))


class _Tolerance:
    """Tries equations in the order of their cost, and remembers those that came nearest."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.agenda, self.meeting = scheduler, functools.cache(lambda search: CuttingPlaneFit(search.problem))
        self.misses: list[tuple[float, Search, Fit]] = []

    def cheapest(self) -> ConstrainedFit:
        firsts = (next(self._meeting(some), None) for some in (sorted(self._found(), key=Candidate.cost), self._full()))
        pruned = [(space, self._pruned(space, met)) for space, met in filter(None, firsts)]
        if not pruned:
            raise self._failure()
        space, met = min(pruned, key=lambda pair: (Candidate(pair[0], pair[1].fit.equation).cost(), pair[1].excess))
        self.agenda.chosen = self.agenda.on_all_rows(space)
        return met

    def _found(self) -> Iterator[Candidate]:
        for space, search in self.agenda.eligible.items():
            groups = list(search.beam.hall_of_fame.sized.values())
            if space.language == "laws":  # the number of terms says little of what a nested sum costs
                by_cost: dict[int, list[ScoredFit]] = {}
                for scored in sorted(search.beam.hall_of_fame.fitted, key=ScoredFit.rank):
                    by_cost.setdefault(operations(scored.fit.equation), []).append(scored)
                groups = list(by_cost.values())
            for ranked in groups:
                accurate = min(ranked, key=lambda scored: scored.fit.loss, default=None)
                finalists = dict.fromkeys(filter(None, [*ranked[: SEARCH_SETTINGS.finalists], accurate]))
                yield from (Candidate(space, one.fit.equation) for one in finalists)

    def _full(self) -> Iterator[Candidate]:
        """Yield all monomials up to each degree. They have more terms than a search buys, but fewer operations."""
        plain = (p for p in self.agenda.eligible if p.language == "polynomial" and p.max_degree == math.inf)
        for space in sorted(plain, key=lambda space: not space.centred)[:1]:
            search, terms = self.agenda.searches[space], [ONE]
            used, refiner = set(columns_in(self.agenda.searches[self.agenda.winner].best.fit.terms)), search.refiner
            for degree in itertools.count(1):
                higher = [t for t in refiner.alphabet.multiples(terms) if refiner.cost(t) == degree]
                terms += (higher := [term for term in higher if used.issuperset(columns_in([term]))])
                if not higher or (structure := refiner.complete(structure_of(terms[1:]))) is None:
                    break
                yield Candidate(space, Equation(refiner.alphabet.notation, structure, (0.0,) * len(structure), 0.0))

    def _meeting(self, candidates: Iterable[Candidate]) -> Iterator[tuple[SearchSpace, ConstrainedFit]]:
        tries = 0
        for space, equation in candidates:
            if tries >= REQUIREMENTS_SETTINGS.levellings:
                return
            met, tried = self._tried(space, equation.terms, equation if any(equation.coefficients) else None)
            tries += tried
            yield from [(space, met)] if met else ()

    def _tried(
        self, space: SearchSpace, terms: Structure, start: Equation | None
    ) -> tuple[ConstrainedFit | None, bool]:
        """Return a structure's fit if that meets the tolerance, and whether it was worth levelling."""
        search, tried = self.agenda.searches[self.agenda.on_all_rows(space)], False
        for fit in sorted(search.problem.fit([terms], [start])[0], key=lambda fit: fit.has_constant):
            hope = self.meeting(search).hope(fit)
            if hope <= (1 if search.problem.model_class.is_linear(terms) else 1.5):
                met, tried = self.meeting(search).met(fit), True
                if met and met.excess <= 1:
                    return met, True
                hope = met.excess if met else math.inf
            self.misses.append((hope, search, fit))
        return None, tried

    def _pruned(self, space: SearchSpace, met: ConstrainedFit) -> ConstrainedFit:
        """Drop terms, the weakest first, for as long as the tolerance is met."""
        refiner, needed = self.agenda.searches[space].refiner, set[object]()
        while (
            space.language != "tree"
            and (basis := invert_triangle(upper((fit := replace(met.fit, free=None)).design))) is not None
        ):
            strengths = (np.abs(fit.equation.parameters) / np.linalg.norm(basis, axis=1))[
                fit.equation.coefficient_slice
            ]
            spare = [fit.terms[place] for place in np.argsort(strengths) if fit.terms[place] not in needed]
            if not spare:
                break
            needed.add(spare[0])
            if refiner.complete(rest := tuple(term for term in fit.terms if term != spare[0])) == rest:
                met = self._tried(space, rest, fit.equation)[0] or met
        return met

    def _failure(self) -> InputError:
        nearest = sorted(self.misses, key=lambda miss: miss[0])[: SEARCH_SETTINGS.finalists]
        nearest += sorted(self.misses, key=lambda miss: miss[2].loss)[: SEARCH_SETTINGS.finalists]
        if not (reached := [met for _, search, fit in nearest if (met := self.meeting(search).met(fit))]):
            return InputError(UNSHAPELY)
        best, limits = min(reached, key=lambda met: met.excess), self.meeting(nearest[0][1]).limits
        return ToleranceError(
            f"No equation was found that meets {tolerance(limits)}. The best reaches {tolerance(limits, best.excess)}, "
            f"with {len(best.fit.terms)} terms. Allow more error, look for noise or a wild row, raise max_size, or try "
            'language="auto".'
        )
