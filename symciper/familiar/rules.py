"""The scheduler's rule for familiar laws, and the test of whether few inputs matter."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from symciper.algebra.recognition import MAX_INPUTS
from symciper.algebra.terms import COMPOUND, Term, list_columns
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.familiar.space import FamiliarSpace
from symciper.noise.likelihood import Noise
from symciper.search.loop import Search
from symciper.search.scheduler import Scheduler, SearchTask


def schedule_familiar_laws(scheduler: Scheduler) -> Iterator[SearchTask]:
    """Search the familiar laws under the default noise, and under any other that leads."""
    for noise in dict.fromkeys([scheduler.request.noises[0], scheduler.rank_spaces()[0].noise]):
        yield from search_familiar_laws(scheduler, noise)


def search_familiar_laws(scheduler: Scheduler, noise: Noise) -> Iterator[SearchTask]:
    """Search the familiar laws under one noise, if few inputs matter and no short equation is exact."""
    space = get_familiar_space(scheduler)
    if space is not None:
        yield SearchTask(replace(space, noise=noise))
        return
    leader = scheduler.searches[scheduler.rank_spaces()[0]]
    if leader.beam.is_exact and not leader.checks.is_series:
        return
    inputs = list_few_inputs(scheduler)
    if inputs:
        yield SearchTask(
            FamiliarSpace(noise, inputs=inputs, polynomial=_sort_by_strength(_list_polynomial_searches(scheduler)[0]))
        )


def get_familiar_space(scheduler: Scheduler) -> FamiliarSpace | None:
    """Return the first space of familiar laws that has been searched, if any."""
    return next((space for space in scheduler.searches if isinstance(space, FamiliarSpace)), None)


def list_few_inputs(scheduler: Scheduler) -> tuple[int, ...]:
    """Return the numeric inputs that matter to the polynomials, or none if more inputs matter than any law has."""
    space = get_familiar_space(scheduler)
    if space is not None:
        return space.inputs
    searches = _list_polynomial_searches(scheduler)
    if not searches:
        return ()
    letters = searches[0].refiner.alphabet.letters
    numeric = [atom.column for atom, powers in letters.items() if atom.column != COMPOUND and powers.max_exponent > 1]
    search = min(searches, key=lambda search: search.best.bits)
    used = list_columns(search.best.fit.terms)
    if not search.problem.explains_most(search.best.fit):
        # The polynomials have missed most of what there is. Unless the rest is plainly noise, any input may matter.
        is_small = len(scheduler.table.sample) < DIAGNOSTICS_SETTINGS.few_rows
        if not (len(numeric) == 1 or is_small or search.checks.hints_at_pattern):
            return ()
        if len(numeric) <= MAX_INPUTS:
            used = sorted({*used, *numeric})
    return tuple(column for column in used if column in numeric) if len(used) <= MAX_INPUTS else ()


def _list_polynomial_searches(scheduler: Scheduler) -> list[Search]:
    """Return the plain and the centred search for polynomials under the default noise, with the plain one first."""
    spaces = [
        space
        for space in scheduler.rank_spaces()
        if space.language == "polynomial" and space.noise == scheduler.request.noises[0]
    ]
    spaces.sort(key=lambda space: space.centred)
    return [scheduler.searches[space] for space in spaces]


def _sort_by_strength(search: Search) -> tuple[Term, ...]:
    """Return the terms of a search's best fit, by how much their parts of the prediction vary."""
    equation = search.best.fit.equation
    strengths = np.abs(equation.coefficients) * search.problem.sample.stack(equation.terms).std(axis=1)
    return tuple(equation.terms[index] for index in np.argsort(-strengths, kind="stable"))
