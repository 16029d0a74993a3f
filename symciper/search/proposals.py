"""Refining the beam, and screening the refinements: which structures are worth a fit, best first."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.refinement import Grid
from symciper.algebra.terms import Structure
from symciper.arrays import Array, Floats
from symciper.fitting.form import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.screen import rss_after_moves
from symciper.search.judge import Judge

SHORT_LIST = 48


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
    # A score that needs residuals cannot be estimated, so the default score only puts its refinements in order.
    return sorted(cells) if judge.screens else [cell._replace(estimate=-math.inf) for cell in sorted(cells)]


def unscreened_cells(grids: Sequence[Grid]) -> list[Cell]:
    return [
        Cell(-math.inf, 0, index, *at) for index, grid in enumerate(grids) for at in np.argwhere(grid.marked).tolist()
    ]


def _short_list(problem: Problem, judge: Judge, parent: Fit, grid: Grid, rss: Floats) -> tuple[Array, Array]:
    """Pick the best additions and replacements by a rough code length, and every removal."""
    degrees, size = judge.lattice._degrees(parent.terms), len(parent.terms)
    # The bits that name a term of each cost, as the factor on the RSS that they are worth.
    worth = judge.naming_bits(max([int(grid.costs.max()), *degrees])) * (2 / problem.rows)
    worth = np.exp2(np.minimum(worth, 500))
    rough = np.where(grid.marked, np.maximum(rss, judge.floor), np.inf)[:, :-1]
    rough[:-1] /= worth[degrees, None]
    coming = worth[grid.costs[:-1]]
    added = _least(rough[-1] * coming, SHORT_LIST // 2)
    replacing = _least(rough[:-1].min(axis=0, initial=np.inf) * coming, SHORT_LIST)
    removed = np.flatnonzero(grid.marked[:, -1])
    rows = [np.full(len(added), size), rough[:-1, replacing].argmin(axis=0) if size else replacing, removed]
    return np.concatenate(rows), np.concatenate([added, replacing, np.full(len(removed), len(grid.costs) - 1)])


def _least(values: Floats, count: int) -> Array:
    places = np.flatnonzero(values < np.inf)
    return places[np.argpartition(values[places], count)[:count]] if len(places) > count else places
