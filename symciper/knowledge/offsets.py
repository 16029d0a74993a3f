"""Offering the default search an offset for each level of a category, or of whole numbers that may be labels.

The offsets are draws about a common mean, as the random intercepts of a mixed model are, and count as one term. They
are tried only where the equation without them shows that the labels matter.
"""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.groups import Groups
from symciper.algebra.links import IDENTITY
from symciper.algebra.recognition import MAX_INPUTS
from symciper.algebra.terms import OFFSET, list_columns
from symciper.arrays import Array, Floats
from symciper.data.block import Block, never_cancel
from symciper.data.table import Table
from symciper.diagnostics.patterns import is_serial
from symciper.discovery.pipeline import search_table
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


class _FirstTrial(NamedTuple):
    """The offsets of one column, fitted with ``start``: the other terms of an equation that has none."""

    bits: float
    request: Request
    template: OffsetTemplate
    start: Equation
    trial: Trial


def search_with_offsets(request: Request, clock: Clock) -> SearchOutcome:
    """Search a table, and give the labels of one column offsets if that shortens the description."""
    options = request.options
    noise = request.noises[0]
    has_plain_noise = noise.link == IDENTITY and not (noise.has_parameters or request.table.is_censored)
    if not (options.tries_familiar_laws and options.has_intercept is not False and has_plain_noise):
        return search_table(request, clock)
    if early := _search_from_polynomial(request, clock):
        return early

    outcome = search_table(request, clock)
    first = _try_offsets(request, clock, outcome)
    if first is None or first.bits > outcome.best.bits + KNOWLEDGE_SETTINGS.offset_trial_bits:
        return outcome
    return _search_beside_offsets(first, clock, outcome) or outcome


def _search_from_polynomial(request: Request, clock: Clock) -> SearchOutcome | None:
    """Return the outcome with offsets if a search for polynomials, which is quick, shows that a category needs them.

    That saves a search for laws and breaks, which would spend all its work on telling the levels apart.
    """
    table = request.table
    columns = table.notation.columns
    # In more inputs, the default search goes no further than polynomials anyway.
    may_search_laws = request.options.laws or len(columns) - len(table.unused) <= MAX_INPUTS + 1
    categories = [index for index in _list_label_columns(table) if columns[index].levels]
    if not (may_search_laws and any(_differs_by_label(table.sample.target, table.sample, i) for i in categories)):
        return None

    polynomial = search_table(Request(table, replace(request.options, language="polynomial")), clock)
    if polynomial.is_cut_short:
        return polynomial
    if polynomial.outliers is not None:
        return None  # a law may fit those rows
    first = _try_offsets(request, clock, polynomial)
    if first is None or first.bits >= polynomial.best.bits:
        return None
    if not _is_category(first.template) or _may_have_serial_noise(first):
        return None
    return _search_beside_offsets(first, clock, polynomial)


def _may_have_serial_noise(first: _FirstTrial) -> bool:
    """Whether serial noise could compete, which it does only in the full default search."""
    rows = first.request.table.first_rows
    if rows is None or not first.request.options.is_adaptive:
        return False
    return is_serial(rows.target - evaluate(first.trial.candidate.equation, rows.inputs).value, rows.target)


def _try_offsets(request: Request, clock: Clock, outcome: SearchOutcome) -> _FirstTrial | None:
    """Fit offsets for each column that may need them, beside an outcome's terms. Return the best trial, if any."""
    if outcome.is_cut_short or is_exact(outcome.best.statistics):
        return None
    table = request.table
    noise = request.noises[0]
    columns = [index for index in _list_label_columns(table) if _may_need_offsets(outcome, table.sample, index)]
    if columns and outcome.outliers is not None:
        request = Request(table.without_rows(outcome.outliers), request.options)  # bits compare only on the same rows

    trials = []
    for column in sorted(_drop_coarser_columns(table, columns)):
        template = _build_template(request.table, column)
        start = _drop_group_terms(outcome.best.equation, table.sample, column)
        trial = Contest(request, template, clock, outcome.stats).fit(template.fill([start], []), noise)
        if trial is not None and _may_be_labels(trial, template):
            trials.append(_FirstTrial(trial.total_bits + _get_label_bits(template), request, template, start, trial))
    return min(trials, key=lambda first: first.bits, default=None)


def _search_beside_offsets(first: _FirstTrial, clock: Clock, outcome: SearchOutcome) -> SearchOutcome | None:
    """Search for the terms that go with some offsets. Return the result if it has fewer bits than an outcome."""
    template = first.template
    contest, stop_reason = run_contest(first.request, template, clock, outcome.stats, [first.start])
    best = contest.ranking[0]
    if best.total_bits + _get_label_bits(template) >= outcome.best.bits or not _may_be_labels(best, template):
        return None
    with_offsets = conclude(contest, stop_reason)
    assert template.groups is not None
    name = template.table.notation.columns[template.groups.column].name
    text = f"Each value of {name!r} has an offset of its own. If the groups differ in more, pass by={name!r}."
    if not _is_category(template):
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
    equation = outcome.best.equation
    _, group_of_row = np.unique(rows.inputs[column], return_inverse=True)
    term_values = DesignColumns(rows, ColumnScaling()).stack(equation.terms)
    if sum(is_constant_within(values, group_of_row) for values in term_values) >= KNOWLEDGE_SETTINGS.offset_terms:
        return True
    return _differs_by_label(rows.target - evaluate(equation, rows.inputs).value, rows, column)


def _differs_by_label(values: Floats, rows: Block, column: int) -> bool:
    """Whether the mean of some values differs between a column's labels, by the F test of a one-way ANOVA."""
    from scipy.special import fdtrc

    _, group_of_row = np.unique(rows.inputs[column], return_inverse=True)
    within = _compute_within_share(values, group_of_row)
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
    return equation.with_summands(kept)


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
