"""Rules for the agenda: searching from several starts.

On one orbit many terms look alike, and the true ones may pay only together: near a limit cycle, ``x``, ``x^3``
and ``x*y^2`` all but cancel. A search that adds terms misses those, and one that removes them does not.
"""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

from symciper.algebra.terms import COMPOUND, Atom, structure_of, term_of
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.errors import InputError
from symciper.laws.space import LawSpace
from symciper.noise.normal import ABSOLUTE
from symciper.results.fitted_model import FittedModel
from symciper.search.scheduler import Scheduler, SearchTask
from symciper.search.space import SearchSpace


def other_starts(earlier: Sequence[FittedModel], scheduler: Scheduler) -> Iterator[SearchTask]:
    """Start from all terms of a low degree, and from the equation of the round before."""
    table, options, found = (
        scheduler.table,
        scheduler.options,
        scheduler.searches[scheduler.rank_spaces()[0]].best.fit.terms,
    )
    atoms = [Atom(index) for index in range(len(table.notation.columns)) if index not in table.unused]
    room, limit = (
        min(DYNAMICS_SETTINGS.dense_size, table.rows // 2),
        math.inf if options.max_degree is None else options.max_degree,
    )
    degree = next(
        (d for d in DYNAMICS_SETTINGS.dense_degrees if d <= limit and math.comb(len(atoms) + d, d) <= room), 0
    )
    spaces = [space for space in scheduler.searches if space.initial]
    if degree and found and len(earlier) < 2:
        terms = (
            term_of(dict(Counter(f))) for d in range(1, degree + 1) for f in combinations_with_replacement(atoms, d)
        )
        spaces.append(SearchSpace(ABSOLUTE, max_degree=degree, initial=structure_of(terms)))
    if earlier and (before := structure_of(earlier[-1].equation.terms)) not in ((), found) and not options.laws:
        spaces.append(SearchSpace(ABSOLUTE, initial=before))
    for space in spaces:
        with contextlib.suppress(InputError):  # the constraints rule this start out
            if space in scheduler.searches or space.set_up(scheduler.request):
                yield SearchTask(space)


def known_law(current: FittedModel, scheduler: Scheduler) -> Iterator[SearchTask]:
    """Start the search for laws from the present equation too, unless that is a long polynomial."""
    space, terms = LawSpace(ABSOLUTE), structure_of(current.equation.terms)
    is_law = any(atom.column == COMPOUND or exponent < 0 for term in terms for atom, exponent in term)
    if (
        scheduler.options.laws
        and space not in scheduler.searches
        and (is_law or len(terms) <= DIAGNOSTICS_SETTINGS.max_certain_law_parameters)
    ):
        yield SearchTask(space, starts=(terms,))
