"""Refining the beam, and screening the refinements: which structures are worth a fit, best first."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.refinement import Grid, Refiner
from symciper.algebra.terms import Structure
from symciper.arrays import Array, Floats
from symciper.fitting.form import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.screen import rss_after_moves
from symciper.search.judge import Judge

SHORT_LIST = 64


class Proposal(NamedTuple):
    """A structure, with the bits that the screen expects of it (minus infinity for no idea) and its parent."""

    estimate: float
    structure: Structure
    parent: Fit | None


class Cell(NamedTuple):
    """A refinement that has been screened but not yet spelt out."""

    estimate: float
    size: int
    parent: int
    row: int
    column: int


Adviser = Callable[[Problem, Refiner, Fit], Iterator[Structure]]


def screened_cells(
    problem: Problem, judge: Judge, parents: Sequence[Fit], grids: Sequence[Grid], everything: bool
) -> list[Cell]:
    """Estimate the bits of every refinement, or of each parent's most promising, and sort them."""
    cells: list[Cell] = []
    for index, (parent, grid, geometry) in enumerate(
        zip(parents, grids, problem.geometries(parents, grids), strict=True)
    ):
        rss = rss_after_moves(geometry, hopeful=everything)
        rows, columns = np.nonzero(grid.marked) if everything else _short_list(problem, judge, parent, grid, rss)
        estimates = judge.estimates(parent, grid, rss[rows, columns], rows, columns)
        sizes = len(parent.terms) - (rows < len(parent.terms)) + (grid.costs[columns] > 0)
        cells += map(Cell, estimates.tolist(), sizes.tolist(), [index] * len(rows), rows.tolist(), columns.tolist())
    return sorted(cells)


def unscreened_cells(grids: Sequence[Grid]) -> list[Cell]:
    return [
        Cell(-math.inf, 0, index, *at) for index, grid in enumerate(grids) for at in np.argwhere(grid.marked).tolist()
    ]


def _short_list(problem: Problem, judge: Judge, parent: Fit, grid: Grid, rss: Floats) -> tuple[Array, Array]:
    """Pick the best replacements and additions by a rough code length, and every removal."""
    count = problem.form.alphabet.count
    naming = np.array([math.log2(max(count(cost), 1)) + cost / 2 for cost in range(int(grid.costs.max()) + 1)] + [0])
    degrees = judge.lattice._degrees(parent.terms)
    saved = np.array([math.log2(max(count(cost), 1)) + cost / 2 for cost in degrees] + [0])
    rough = np.log2(np.maximum(rss, judge.floor)) * (problem.rows / 2) + naming[grid.costs] - saved[:, None]
    rough[~grid.marked] = np.inf
    rough[:, -1] = np.inf
    width = rough.shape[1]
    replacements, additions = (_least(part.ravel()) for part in (rough[:-1], rough[-1]))
    removals = np.flatnonzero(grid.marked[:, -1]) * width + width - 1
    return np.divmod(
        np.concatenate([replacements, additions[: SHORT_LIST // 2] + len(degrees) * width, removals]), width
    )


def _least(values: Floats) -> Array:
    places = np.argpartition(values, SHORT_LIST)[:SHORT_LIST] if len(values) > SHORT_LIST else np.arange(len(values))
    places = places[np.argsort(values[places], kind="stable")]
    return places[values[places] < np.inf]


def swept(problem: Problem, refiner: Refiner, parent: Fit) -> Iterator[Structure]:
    """Add the monomials that the residual points to: each alone, and then all together."""
    found = problem.sweep(parent, refiner.pool_degree, refiner.constraints.max_degree)
    found = [term for term in found if term not in parent.terms and refiner.alphabet.allows(term)]
    for terms in (*([term] for term in found), *([found] if len(found) > 1 else [])):
        yield tuple(sorted((*parent.terms, *terms)))
