"""Advisers: refinements that the data suggest, and that no single move reaches."""

import math
from collections.abc import Callable, Iterator

from symciper.algebra.refinement import Refiner
from symciper.algebra.terms import Structure
from symciper.fitting.form import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.screen import needed_terms

Adviser = Callable[[Problem, Refiner, Fit], Iterator[Structure]]


def swept(problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
    """Add the monomials that the residual points to: the strongest alone, and all together."""
    found = problem.sweep(parent, refiner.pool_degree, refiner.constraints.max_degree)
    found = [term for term in found if term not in parent.terms and refiner.alphabet.allows(term)]
    for terms in (*([term] for term in found[:4]), *([found] if len(found) > 1 else [])):
        yield tuple(sorted((*parent.terms, *terms)))


def weeded(problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
    """Remove at once all the terms that have stopped paying."""
    noise = max(parent.rss / problem.rows, problem.floor)
    kept = needed_terms(parent, noise * (4 + math.log(problem.rows)))
    if len(kept) < len(parent.terms) - 1:
        yield kept
