"""The refinement operator as a proposer: all of its moves, or those that the screen ranks first."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from symciper.algebra.refinement import MoveTable
from symciper.algebra.terms import Term
from symciper.arrays import Array, Floats
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.screen import loss_after_moves
from symciper.search.beams import Proposal
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.scorer import Moves, Scorer
from symciper.search.settings import SEARCH_SETTINGS

# A refinement that has been screened but not yet spelt out: its estimate, size, parent, row and column.
Cell = tuple[float, int, int, int, int]


def propose_refinements(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    beam, scorer, screen = context.beam, context.scorer, context.options.screen
    grids = [context.refiner.build_move_table(parent.fit.terms, far=beam.reaches_far(parent)) for parent in parents]
    context.stats.generated += sum(int(np.count_nonzero(grid.marked)) for grid in grids)
    everything = not (context.refiner.operator.is_extended and screen)
    if grids and screen and (scorer.screens or not everything):
        cells = _screened(context.problem, scorer, [parent.fit for parent in parents], grids, everything)
    else:
        cells = [(-math.inf, 0, i, r, c) for i, grid in enumerate(grids) for r, c in np.argwhere(grid.marked).tolist()]
    full: set[int] = set()  # sizes for which there is no more room, as the cells only get worse
    met: set[tuple[int, int, Term]] = set()  # a term comes in under each stem that divides it
    for estimate, size, parent, row, column in cells:
        if size in full or not (everything or beam.has_room(estimate, size)):
            full.add(size)
        elif (move := (parent, row, term := grids[parent].incoming(column))) in met:
            context.stats.duplicates += 1
        elif (child := grids[parent].with_term(row, term)) is not None:
            met.add(move)
            yield Proposal(child, parents[parent], estimate, bound=estimate if everything else -math.inf)


def _screened(
    problem: Problem, scorer: Scorer, parents: Sequence[Fit], grids: Sequence[MoveTable], everything: bool
) -> list[Cell]:
    """Estimate the bits of every refinement, or of each parent's most promising, and sort them."""
    parts = []
    for index, (parent, grid, geometry) in enumerate(
        zip(parents, grids, problem.geometries(parents, grids), strict=True)
    ):
        loss = loss_after_moves(geometry, hopeful=everything)
        rows, columns = np.nonzero(grid.marked) if everything else _short_list(problem, scorer, parent, grid, loss)
        moves = scorer.moves(parent, grid, loss[rows, columns], rows, columns)
        parts.append((*moves, np.full(len(rows), index), rows, columns))
    *described, owners, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    estimates = scorer.estimates(moves := Moves(*described))
    order = np.lexsort((columns, rows, owners, moves.sizes, estimates))
    # A score that needs residuals cannot be estimated, so the default score only puts its refinements in order.
    estimates = estimates if scorer.screens else np.full(len(order), -np.inf)
    return list(zip(*(part[order].tolist() for part in (estimates, moves.sizes, owners, rows, columns)), strict=True))


def _short_list(problem: Problem, scorer: Scorer, parent: Fit, grid: MoveTable, loss: Floats) -> tuple[Array, Array]:
    """Pick the best additions and replacements by a rough code length, and every removal."""
    degrees, size = list(map(scorer.lattice_builder.degree, parent.terms)), len(parent.terms)
    # The bits that name a term of each cost, as the factor on the misfit that they are worth.
    worth = scorer.naming_bits(max([int(grid.costs.max()), *degrees])) * (2 / problem.rows)
    worth = np.exp2(np.minimum(worth, 500))
    rough = np.maximum(problem.model_class.noise.squares(loss[:, :-1], problem.rows), scorer.loss_floor)
    np.copyto(rough, np.inf, where=~grid.marked[:, :-1])
    rough[:-1] *= 1 / worth[degrees, None]
    coming = worth[grid.costs[:-1]]
    count = SEARCH_SETTINGS.short_list if size < SEARCH_SETTINGS.long_size else SEARCH_SETTINGS.long_short_list
    added = _least(rough[-1] * coming, count // 2)
    replacing = _least(rough[:-1].min(axis=0, initial=np.inf) * coming, count)
    removed = np.flatnonzero(grid.marked[:, -1])
    rows = [np.full(len(added), size), rough[:-1, replacing].argmin(axis=0) if size else replacing, removed]
    return np.concatenate(rows), np.concatenate([added, replacing, np.full(len(removed), len(grid.costs) - 1)])


def _least(values: Floats, count: int) -> Array:
    (places,) = (values < np.inf).nonzero()
    return places[values[places].argpartition(count)[:count]] if len(places) > count else places
