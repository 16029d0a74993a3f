"""Choosing the answer when there are requirements.

A search enforces the requirements only at some points, and the answer has to meet them everywhere. So the finalists are
refitted and compared again. A tolerance also changes the goal, from the fewest bits to the fewest operations.
"""

import functools
import math
from dataclasses import replace
from typing import NamedTuple

from symciper.algebra.terms import ONE
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.errors import InputError
from symciper.fitting.problem import Problem
from symciper.notes import Note, Topic
from symciper.requirements.cheapest import CheapestFitFinder
from symciper.requirements.cutting_plane import CuttingPlaneFit
from symciper.requirements.wording import UNMET_REQUIREMENTS, describe_requirements
from symciper.results.fitted_model import FittedModel, MetTolerance
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.scheduler import Scheduler


class Choice(NamedTuple):
    """The answer under requirements.

    Attributes
    ----------
    best
        The chosen fit.
    excess
        Its largest residual divided by the tolerance, or 0 if there is no tolerance.
    front
        The best fit of each size, where that fit meets the requirements other than the tolerance.
    """

    best: ScoredFit
    excess: float
    front: list[ScoredFit]


def choose_under_requirements(scheduler: Scheduler) -> Choice:
    """Choose among the fits of a finished scheduler. The space of the choice becomes the scheduler's winner."""
    assert scheduler.request.requirements is not None
    cheapest = None
    if scheduler.request.requirements.has_tolerance:
        space, cheapest = CheapestFitFinder(scheduler).find()
        scheduler.forced_winner = scheduler.extend_to_all_rows(space)

    search = scheduler.searches[scheduler.winner]
    hall_of_fame = search.beam.hall_of_fame
    fitter = CuttingPlaneFit(search.problem, use_tolerance=False)

    @functools.cache
    def refit_and_score(scored: ScoredFit) -> ScoredFit | None:
        constrained = fitter.refit(scored.fit)
        if constrained is None:
            return None
        (bits,) = search.scorer.compute_bits([constrained.fit])
        return ScoredFit(float(bits), constrained.fit, scored.node)

    refits = [refit_and_score(hall_of_fame.front[size]) for size in sorted(hall_of_fame.front)]
    front = [refit for refit in refits if refit is not None]

    if cheapest is not None:
        node, _ = search.lattice_builder.add(cheapest.fit.terms, search.best.node)
        (best,) = search.scorer.score_nodes([[cheapest.fit]], [node], overwrite=True)
        return Choice(best, cheapest.excess_on_rows, front)

    # More constraints cannot shorten a code, so only a fit that is ahead of all finalists is worth a refit.
    finalists = list(front)
    for scored in sorted(hall_of_fame.fitted, key=ScoredFit.sort_key)[: DIAGNOSTICS_SETTINGS.max_rivals]:
        if scored.bits < min((finalist.bits for finalist in finalists), default=math.inf):
            refit = refit_and_score(scored)
            if refit is not None:
                finalists.append(refit)
    if not finalists:
        raise InputError(UNMET_REQUIREMENTS)
    return Choice(min(finalists, key=ScoredFit.sort_key), 0.0, front)


def add_requirement_notes(problem: Problem, model: FittedModel, excess: float) -> FittedModel:
    """Return a model with notes on the requirements that it meets, and with its tolerance in its statistics."""
    requirements = problem.constraint_points.requirements
    terms = model.equation.terms
    if model.equation.intercept is not None:
        terms = (*terms, ONE)
    notes = [Note(Topic.PRECISION, text) for text in describe_requirements(requirements, problem.table, excess, terms)]
    if requirements.has_tolerance:
        tolerance = MetTolerance(requirements.max_error, requirements.max_relative_error, float(excess))
        model = FittedModel(model.equation, replace(model.statistics, tolerance=tolerance))
    return model.with_notes(*model.statistics.notes, *notes)
