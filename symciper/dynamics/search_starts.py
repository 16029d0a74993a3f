"""Scheduler rules that give the search for an equation further starting points.

On a single orbit many terms look alike, and the true ones may pay only together. Near a limit cycle, for example,
``x``, ``x^3`` and ``x*y^2`` all but cancel. Forward selection misses such terms, and backward elimination does not.
"""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations_with_replacement

from symciper.algebra.terms import COMPOUND, Atom, build_structure, build_term
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.errors import InputError
from symciper.laws.space import LawSpace
from symciper.noise.normal import ABSOLUTE
from symciper.results.fitted_model import FittedModel
from symciper.search.scheduler import Scheduler, SearchTask
from symciper.search.space import SearchSpace


def propose_polynomial_starts(
    scheduler: Scheduler, *, previous: FittedModel | None, try_dense: bool
) -> Iterator[SearchTask]:
    """Start from the user's initial terms, from all monomials of low degree, and from the previous round's equation."""
    best_terms = scheduler.searches[scheduler.rank_spaces()[0]].best.fit.terms
    spaces = [space for space in scheduler.searches if space.initial]

    if try_dense and best_terms:
        dense_space = _build_dense_space(scheduler)
        if dense_space is not None:
            spaces.append(dense_space)
    if previous is not None and not scheduler.options.laws:
        previous_terms = build_structure(previous.equation.terms)
        if previous_terms and previous_terms != best_terms:
            spaces.append(SearchSpace(ABSOLUTE, initial=previous_terms))

    for space in spaces:
        with contextlib.suppress(InputError):  # the user's constraints may rule this start out
            if space in scheduler.searches or space.set_up(scheduler.request):
                yield SearchTask(space)


def propose_law_start(scheduler: Scheduler, *, current: FittedModel) -> Iterator[SearchTask]:
    """Start the search for laws from the current equation too, unless that is a long polynomial."""
    space = LawSpace(ABSOLUTE)
    if not scheduler.options.laws or space in scheduler.searches:
        return
    terms = build_structure(current.equation.terms)
    is_law = any(atom.column == COMPOUND or exponent < 0 for term in terms for atom, exponent in term)
    if is_law or len(terms) <= DYNAMICS_SETTINGS.max_law_start_terms:
        yield SearchTask(space, starts=(terms,))


def _build_dense_space(scheduler: Scheduler) -> SearchSpace | None:
    """Return a search space that starts from all monomials up to a degree, or None if they would be too many."""
    table, max_degree = scheduler.table, scheduler.options.max_degree
    atoms = [Atom(index) for index in range(len(table.notation.columns)) if index not in table.unused]
    max_terms = min(DYNAMICS_SETTINGS.max_dense_start_terms, table.rows // 2)
    for degree in DYNAMICS_SETTINGS.dense_start_degrees:
        is_allowed = max_degree is None or degree <= max_degree
        if is_allowed and math.comb(len(atoms) + degree, degree) <= max_terms:
            monomials = []
            for factor_count in range(1, degree + 1):
                for factors in combinations_with_replacement(atoms, factor_count):
                    monomials.append(build_term(dict(Counter(factors))))
            return SearchSpace(ABSOLUTE, max_degree=degree, initial=build_structure(monomials))
    return None
