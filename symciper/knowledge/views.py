"""Views, which are small tables in which the ordinary search can look for the filling of one hole.

Near a fit, a change in a hole's value h changes each weighted residual r by about -g times as much. So the hole should
have the value h + r/g at that row, with an error bar of 1/|g|. That is the *working response* of a generalized linear
model. With groups, r is the residual of the row's own group and h is the typical value, so the groups are aligned.
"""

import functools
import math
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.groups import Groups
from symciper.algebra.links import IDENTITY
from symciper.data.block import Block, never_cancel
from symciper.data.cells import MAX_MAGNITUDE
from symciper.data.profile import SAMPLE_ROWS
from symciper.data.table import Table
from symciper.discovery.finishing import convert_to_user_units
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.linearization import Linearization
from symciper.knowledge.settings import KNOWLEDGE_SETTINGS
from symciper.knowledge.template import Template
from symciper.knowledge.trials import Trial
from symciper.noise.normal import ABSOLUTE, ERROR_BARS
from symciper.request.options import Options
from symciper.request.request import Request
from symciper.search.hall_of_fame import ScoredFit
from symciper.search.scheduler import Scheduler


def generate_group_views(request: Request, template: Template) -> Iterator[Request]:
    """Yield the groups that have the most to show, each alone, and then all rows without their groups."""
    table = request.table
    rows = table.sample
    options = replace(request.options, by=None, form=None, parameters=None)
    if template.groups is not None and request.noises[0].link == IDENTITY:
        group_of_row = template.groups.locate(rows.inputs)
        counts = np.bincount(group_of_row)
        means = np.bincount(group_of_row, rows.target) / np.maximum(counts, 1)
        squares = np.bincount(group_of_row, np.square(rows.target - means[group_of_row]))
        squares[counts < KNOWLEDGE_SETTINGS.min_single_rows] = 0
        for group in np.argsort(-squares, kind="stable")[: KNOWLEDGE_SETTINGS.single_groups]:
            if squares[group]:
                view = _build_view(table, rows[np.flatnonzero(group_of_row == group)], template.holes[0])
                yield derive_request(request, view, options)
    yield Request(_build_view(table, rows, template.holes[0]), options, request.noises[0])


def derive_request(request: Request, table: Table, options: Options) -> Request:
    """Return a request for some of another's rows, with the noises that were chosen for all of them."""
    derived = Request(table, options, request.noises[0])
    derived.noises = request.noises
    return derived


def build_hole_view(request: Request, template: Template, trial: Trial, hole: int) -> Request | None:
    """Return the working response of one hole, or None if the formula does not depend on the hole there."""
    rows = replace(request.table.sample, row_indices=None)
    scaling = trial.problem.scaling
    columns = DesignColumns(rows, ColumnScaling() if scaling.noise.is_order_dependent else scaling)
    linearization = Linearization(columns, trial.candidate.equation)
    typical, derivative = template.linearize(trial.candidate, hole, rows.inputs)
    gains = columns.whiten(linearization.apply_gain(derivative))
    target = typical + linearization.compute_weighted_residuals() / gains
    error_bars = 1 / np.abs(gains)
    scatter = math.sqrt(max(trial.solution.loss / trial.problem.rows, trial.problem.round_off))
    is_usable = (np.abs(target) < MAX_MAGNITUDE) & (np.abs(np.log(scatter * error_bars)) < math.log(MAX_MAGNITUDE))
    if is_usable.sum() < 3:
        return None
    is_usable &= error_bars < KNOWLEDGE_SETTINGS.max_error_bar_ratio * np.median(error_bars[is_usable])

    block = Block(rows.inputs, target)
    is_uniform = np.ptp(error_bars[is_usable]) < 1e-9 * error_bars[is_usable].max()
    if not is_uniform:
        block = replace(block, sigma=scatter * error_bars)
    view = _build_view(request.table, block[np.flatnonzero(is_usable)], template.holes[hole])
    view = replace(view, notation=replace(view.notation, classes=None))

    options = replace(request.options, by=None, form=None, parameters=None, noise=None, sigma=None, precision=None)
    if scaling.noise.link != IDENTITY:
        options = replace(options, language=options.language or "polynomial")
    return Request(view, options, ABSOLUTE if is_uniform else ERROR_BARS)


def _build_view(table: Table, rows: Block, columns: Collection[int]) -> Table:
    """Return a table of some rows, in which only those of some columns that vary can be used."""
    values = np.vstack([rows.inputs, rows.target])
    hidden = [index for index, cells in enumerate(rows.inputs) if index not in columns or not np.ptp(cells)]
    return replace(
        table.with_rows(rows).without_columns(hidden, "is not in this view"),
        low=values.min(axis=1),
        high=values.max(axis=1),
        total_squares=math.nan,
        first_rows=None,
        origin=None,
    )


def list_finalists(scheduler: Scheduler) -> list[Equation]:
    """Return the best equations of a view's searches, and the shorter ones of the winner's front, the best first."""
    settings = KNOWLEDGE_SETTINGS
    winner = scheduler.searches[scheduler.winner]
    entries = [(winner, winner.best)]
    for search in scheduler.eligible.values():
        ranked = sorted(search.beam.hall_of_fame.fitted, key=ScoredFit.sort_key)[: settings.finalists]
        entries += [(search, scored) for scored in ranked if scored.bits < winner.best.bits + settings.finalist_bits]
    entries.sort(key=lambda entry: entry[1].bits)
    shorter = [scored for size, scored in sorted(winner.beam.hall_of_fame.front.items()) if size < winner.best.size]
    entries += [(winner, scored) for scored in shorter[: settings.finalists]]
    equations = [convert_to_user_units(search.problem, scored.fit).equation for search, scored in entries]
    return [equation for equation in equations if len(equation.terms) <= settings.max_terms]


def sample_groups(table: Table, groups: Groups | None) -> tuple[Table, Groups | None]:
    """Return rows that fit in memory, and their groups. Where groups are many and small, whole groups are taken."""
    if table.in_memory:
        return table, groups
    rows_per_group = table.rows / len(groups.keys) if groups else math.inf
    count = max(min(SAMPLE_ROWS / rows_per_group, KNOWLEDGE_SETTINGS.sampled_groups), KNOWLEDGE_SETTINGS.min_labels**2)
    if groups is None or count >= len(groups.keys):
        return table.with_rows(table.sample), groups
    chosen = np.linspace(0, len(groups.keys) - 1, int(count)).round().astype(int)
    sampled = Groups(groups.column, tuple(groups.keys[index] for index in chosen))
    select = functools.partial(_select_groups, sampled, SAMPLE_ROWS / (len(chosen) * rows_per_group))
    rows = table.source.reduce(select, Block.concatenate, never_cancel)
    order = np.argsort(rows.compute_hashes(), kind="stable")[:SAMPLE_ROWS]
    return table.with_rows(rows[order]), sampled


def _select_groups(groups: Groups, share: float, block: Block) -> Block:
    """Return a share of the rows of some groups. Hashes choose them, so the partitions of a table do not matter."""
    is_chosen = np.isin(block.inputs[groups.column], groups.keys) & (block.compute_hashes() / 2.0**64 < share)
    return block[np.flatnonzero(is_chosen)]
