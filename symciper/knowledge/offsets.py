"""Offering the default search an offset for each level of a category, or of whole numbers that may be labels.

The offsets are draws about a common mean, as the random intercepts of a mixed model are, and count as one term. They
are tried only where the equation without them shows that the labels matter.
"""

import functools
from dataclasses import replace

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.groups import Groups
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import OFFSET, list_columns
from symciper.arrays import Array, Floats
from symciper.data.block import Block, never_cancel
from symciper.data.table import Table
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.linearization import evaluate
from symciper.formula.parameters import UserFormula
from symciper.knowledge.conclusion import conclude
from symciper.knowledge.covariates import is_constant_within
from symciper.knowledge.search import run_contest
from symciper.knowledge.settings import KNOWLEDGE_SETTINGS
from symciper.knowledge.template import OffsetTemplate
from symciper.knowledge.trials import Contest, Trial
from symciper.notes import Note, Topic
from symciper.request.request import Request
from symciper.results.outcome import SearchOutcome
from symciper.results.significance import is_exact
from symciper.search.clock import Clock


def offer_offsets(request: Request, clock: Clock, outcome: SearchOutcome) -> SearchOutcome:
    """Return the outcome of a search with offsets if that has fewer bits, and otherwise the given one."""
    options = request.options
    noise = request.noises[0]
    if not options.tries_familiar_laws or options.has_intercept is False or outcome.is_cut_short:
        return outcome
    if noise.link != IDENTITY or noise.has_parameters or request.table.is_censored or is_exact(outcome.best.statistics):
        return outcome
    table = request.table
    columns = [index for index in _list_label_columns(table) if _may_need_offsets(outcome, table.sample, index)]
    columns = _drop_coarser_columns(table, columns)
    if not columns:
        return outcome
    if outcome.outliers is not None:
        request = Request(table.without_rows(outcome.outliers), options)  # bits compare only on the same rows

    first_trials = []
    for column in columns:
        template = _build_template(request.table, column)
        start = _drop_group_terms(outcome.best.equation, table.sample, column)
        trial = Contest(request, template, clock, outcome.stats).fit(template.fill([start], []), noise)
        if trial is not None and _may_be_labels(trial, template):
            first_trials.append((trial.total_bits + _get_label_bits(template), column, template, start))
    if not first_trials or min(first_trials)[0] > outcome.best.bits + KNOWLEDGE_SETTINGS.offset_trial_bits:
        return outcome

    _, column, template, start = min(first_trials)
    contest, stop_reason = run_contest(request, template, clock, outcome.stats, [start])
    best = contest.ranking[0]
    if best.total_bits + _get_label_bits(template) >= outcome.best.bits or not _may_be_labels(best, template):
        return outcome
    with_offsets = conclude(contest, stop_reason)
    name = table.notation.columns[column].name
    text = f"Each value of {name!r} has an offset of its own. If the groups differ in more, pass by={name!r}."
    if not table.notation.columns[column].levels:
        text = f'The numbers of {name!r} were taken as labels; language="polynomial" keeps them as numbers. {text}'
    return with_offsets.with_note(Note(Topic.TABLE, text))


def _list_label_columns(table: Table) -> list[int]:
    """Return the categories and the columns of whole numbers that have several values, each in several rows."""
    usable = [index for index in range(len(table.notation.columns)) if index not in table.unused]
    columns = []
    for index in usable:
        column = table.notation.columns[index]
        values = table.sample.inputs[index]
        # A lone column of numbers is what the curve is a function of.
        if column.levels or (len(usable) > 1 and not column.epoch and not (values[:100] % 1).any()):
            count = len(np.unique(values))
            max_count = min(table.rows / KNOWLEDGE_SETTINGS.min_rows_per_label, len(values) / 2)
            if KNOWLEDGE_SETTINGS.min_labels <= count <= max_count and not (values % 1).any():
                columns.append(index)
    return columns


def _drop_coarser_columns(table: Table, columns: list[int]) -> list[int]:
    """Drop the columns that are constant within the labels of another, as an age is within a subject.

    Of two that divide the rows alike, the one whose numbers have the smaller range is kept, as labels count up.
    """
    inputs = table.sample.inputs
    codes = {index: np.unique(inputs[index], return_inverse=True)[1] for index in columns}
    kept: list[int] = []
    for index in sorted(columns, key=lambda index: (-codes[index].max(), np.ptp(inputs[index]))):
        if not any(is_constant_within(inputs[index], codes[other]) for other in kept):
            kept.append(index)
    return kept


def _may_need_offsets(outcome: SearchOutcome, rows: Block, column: int) -> bool:
    """Whether the best equation spends terms on telling a column's labels apart, or its residuals differ by label."""
    from scipy.special import fdtrc

    equation = outcome.best.equation
    _, group_of_row = np.unique(rows.inputs[column], return_inverse=True)
    term_values = DesignColumns(rows, ColumnScaling()).stack(equation.terms)
    if sum(is_constant_within(values, group_of_row) for values in term_values) >= KNOWLEDGE_SETTINGS.offset_terms:
        return True
    within = _compute_within_share(rows.target - evaluate(equation, rows.inputs).value, group_of_row)
    between_degrees = int(group_of_row.max())
    within_degrees = len(rows) - between_degrees - 1
    f_ratio = (1 - within) / between_degrees / (max(within, 1e-300) / within_degrees)
    return bool(fdtrc(between_degrees, within_degrees, f_ratio) < KNOWLEDGE_SETTINGS.offset_p_value)


def _compute_within_share(values: Floats, group_of_row: Array) -> float:
    """Return the share of the variance that lies within the groups."""
    means = np.bincount(group_of_row, values) / np.bincount(group_of_row)
    return float(np.var(values - means[group_of_row]) / max(float(np.var(values)), 1e-300))


def _build_template(table: Table, column: int) -> OffsetTemplate:
    keys = table.source.reduce(functools.partial(_list_values, column), np.union1d, never_cancel)
    hole = tuple(index for index in range(len(table.notation.columns)) if index != column and index not in table.unused)
    return OffsetTemplate(table, UserFormula(OFFSET, (), {}, (hole,)), Groups(column, tuple(keys.tolist())))


def _list_values(column: int, block: Block) -> Floats:
    return np.unique(block.inputs[column])


def _drop_group_terms(equation: Equation, rows: Block, column: int) -> Equation:
    """Drop the terms that read a column of labels, and those that are constant within its groups."""
    _, group_of_row = np.unique(rows.inputs[column], return_inverse=True)
    columns = DesignColumns(rows, ColumnScaling())
    kept = [
        (coefficient, term)
        for coefficient, term in equation.summands
        if column not in list_columns([term]) and not is_constant_within(columns.evaluate_term(term), group_of_row)
    ]
    return replace(equation, terms=tuple(term for _, term in kept), coefficients=tuple(value for value, _ in kept))


def _is_category(template: OffsetTemplate) -> bool:
    assert template.groups is not None
    return bool(template.table.notation.columns[template.groups.column].levels)


def _get_label_bits(template: OffsetTemplate) -> float:
    return 0.0 if _is_category(template) else KNOWLEDGE_SETTINGS.numeric_label_bits


def _may_be_labels(trial: Trial, template: OffsetTemplate) -> bool:
    """Whether a column is a category, or has numbers whose order says nothing of their offsets."""
    (offsets,) = trial.candidate.equation.per_group.values()
    roughness = np.square(np.diff(offsets.values)).mean() / (2 * np.var(offsets.values, ddof=1) + 1e-300)
    return _is_category(template) or bool(roughness > KNOWLEDGE_SETTINGS.min_roughness)
