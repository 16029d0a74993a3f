"""The main proposer, which applies the refinement operator to each parent.

A parent's moves form a table. A cell's row is the term that is removed and its column is the term that is added; the
last row and the last column stand for no term. The *screen* predicts the loss of every cell from the parent's fit.
Structures are then built only for the cells that the beam has room for, the most promising first.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from symciper.algebra.refinement import MoveTable
from symciper.algebra.terms import Term
from symciper.arrays import Array, Floats
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.screen import compute_move_losses
from symciper.search.beams import Proposal
from symciper.search.context import SearchContext
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.scorer import FitSummaries, Scorer
from symciper.search.settings import SEARCH_SETTINGS

MAX_EXPONENT = 500  # of 2, which keeps a product of two such powers within the range of a float


class Cells(NamedTuple):
    """Cells of the parents' move tables, as parallel lists in the order in which to propose them."""

    estimates: list[float]
    sizes: list[int]
    parent_indices: list[int]
    rows: list[int]
    columns: list[int]


def propose_refinements(context: SearchContext, parents: list[ScoredFit]) -> Iterator[Proposal]:
    """Propose the parents' refinements: all of them, or those that the screen ranks first."""
    beam = context.beam
    use_screen = context.options.screen
    tables = [
        context.refiner.build_move_table(parent.fit.terms, with_common_multiples=beam.allows_far_moves(parent))
        for parent in parents
    ]
    context.stats.generated += sum(int(np.count_nonzero(table.marked)) for table in tables)

    # The published operator proposes every move. Its screen gives lower bounds, which only spare hopeless fits.
    is_exhaustive = not (context.refiner.operator.is_extended and use_screen)
    if tables and use_screen and (context.scorer.can_estimate or not is_exhaustive):
        fits = [parent.fit for parent in parents]
        cells = _screen_cells(context.problem, context.scorer, fits, tables, is_exhaustive)
    else:
        cells = _list_all_cells(tables)

    full_sizes: set[int] = set()  # a size that has no room stays full, because later cells only get worse
    proposed: set[tuple[int, int, Term]] = set()  # a table has one column for each way to derive the same term
    for estimate, size, parent_index, row, column in zip(*cells, strict=True):
        if size in full_sizes or not (is_exhaustive or beam.has_room(estimate, size)):
            full_sizes.add(size)
            continue
        table = tables[parent_index]
        term = table.get_added_term(column)
        move = (parent_index, row, term)
        if move in proposed:
            context.stats.duplicates += 1
            continue
        child = table.replace_term(row, term)
        if child is not None:
            proposed.add(move)
            yield Proposal(child, parents[parent_index], estimate, bound=estimate if is_exhaustive else -math.inf)


def _list_all_cells(tables: Sequence[MoveTable]) -> Cells:
    """Return every legal cell, with neither an estimate nor a size."""
    parent_indices: list[int] = []
    rows: list[int] = []
    columns: list[int] = []
    for index, table in enumerate(tables):
        table_rows, table_columns = np.nonzero(table.marked)
        parent_indices += [index] * len(table_rows)
        rows += table_rows.tolist()
        columns += table_columns.tolist()
    return Cells(
        estimates=[-math.inf] * len(rows),
        sizes=[0] * len(rows),
        parent_indices=parent_indices,
        rows=rows,
        columns=columns,
    )


def _screen_cells(
    problem: Problem, scorer: Scorer, parents: Sequence[Fit], tables: Sequence[MoveTable], is_exhaustive: bool
) -> Cells:
    """Estimate the bits of every legal cell, or of each parent's short list, and sort the cells by them."""
    summaries_per_parent = []
    positions_per_parent = []
    all_projections = problem.project_moves(parents, tables)
    for index, (parent, table, projections) in enumerate(zip(parents, tables, all_projections, strict=True)):
        loss = compute_move_losses(projections, hopeful=is_exhaustive)
        if is_exhaustive:
            rows, columns = np.nonzero(table.marked)
        else:
            rows, columns = _select_short_list(problem, scorer, parent, table, loss)
        summaries_per_parent.append(scorer.summarize_moves(parent, table, loss[rows, columns], rows, columns))
        positions_per_parent.append((np.full(len(rows), index), rows, columns))

    summaries = FitSummaries(*_concatenate_fields(summaries_per_parent))
    parent_indices, rows, columns = _concatenate_fields(positions_per_parent)
    estimates = scorer.estimate_all(summaries)
    order = np.lexsort((columns, rows, parent_indices, summaries.sizes, estimates))
    if not scorer.can_estimate:
        # These estimates come from the default score. They put the cells in order, but are not the user's bits.
        estimates = np.full(len(order), -np.inf)
    return Cells(
        estimates=estimates[order].tolist(),
        sizes=summaries.sizes[order].tolist(),
        parent_indices=parent_indices[order].tolist(),
        rows=rows[order].tolist(),
        columns=columns[order].tolist(),
    )


def _concatenate_fields(records: Sequence[tuple[Array, ...]]) -> list[Array]:
    """Join some tuples of arrays, field by field."""
    return [np.concatenate(field) for field in zip(*records, strict=True)]


def _select_short_list(
    problem: Problem, scorer: Scorer, parent: Fit, table: MoveTable, loss: Floats
) -> tuple[Array, Array]:
    """Return the rows and columns of the best additions and replacements, and of every removal.

    The moves are ranked by a rough code length. Residuals cost (n/2) log2(RSS) bits on n rows, so b bits for naming a
    term are worth a factor of 2^(2b/n) on the RSS. Multiplying by that factor ranks the cells without any logarithm.
    """
    size = len(parent.terms)
    degrees = [scorer.lattice_builder.degree(term) for term in parent.terms]
    exponents = scorer.get_naming_bits(max([int(table.costs.max()), *degrees])) * (2 / problem.rows)
    factor_by_degree = np.exp2(np.minimum(exponents, MAX_EXPONENT))

    rss = np.maximum(
        problem.model_class.noise.compute_equivalent_squares(loss[:, :-1], problem.rows), scorer.loss_floor
    )
    np.copyto(rss, np.inf, where=~table.marked[:, :-1])
    addition_rss = rss[-1]
    replacement_rss = rss[:-1]
    replacement_rss *= 1 / factor_by_degree[degrees, None]  # the removed term gives its bits back
    added_factors = factor_by_degree[table.costs[:-1]]

    count = SEARCH_SETTINGS.short_list if size < SEARCH_SETTINGS.long_size else SEARCH_SETTINGS.long_short_list
    addition_columns = _find_smallest(addition_rss * added_factors, count // 2)
    addition_rows = np.full(len(addition_columns), size)

    # Each new term replaces only the old term for which the result is best.
    replacement_columns = _find_smallest(replacement_rss.min(axis=0, initial=np.inf) * added_factors, count)
    replacement_rows = replacement_rss[:, replacement_columns].argmin(axis=0) if size else np.zeros(0, dtype=int)

    removal_rows = np.flatnonzero(table.marked[:, -1])
    removal_columns = np.full(len(removal_rows), len(table.costs) - 1)
    return (
        np.concatenate([addition_rows, replacement_rows, removal_rows]),
        np.concatenate([addition_columns, replacement_columns, removal_columns]),
    )


def _find_smallest(values: Floats, count: int) -> Array:
    """Return the indices of the ``count`` smallest values below infinity, in no particular order."""
    (indices,) = (values < np.inf).nonzero()
    if len(indices) <= count:
        return indices
    return indices[values[indices].argpartition(count)[:count]]
