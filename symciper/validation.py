"""K-fold cross-validation of the whole search, including its choice of terms."""

import functools
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import TARGET, Atom, Term, is_fitted, list_columns
from symciper.api import discover
from symciper.arrays import Array, Floats
from symciper.data import cells
from symciper.data.block import Block
from symciper.data.folds import FoldedTable, split_into_folds, split_off_groups
from symciper.data.frame import Frame, as_frame, is_dask
from symciper.data.passes import get_active_client, make_delayed, run_and_merge
from symciper.data.table import ROLE_NAMES
from symciper.errors import InputError, format_items
from symciper.export.formats import tables, text
from symciper.fitting.linearization import evaluate
from symciper.knowledge.search import list_group_columns
from symciper.lags.folds import describe_blocks, split_into_blocks, validate_block
from symciper.lags.record import read_record
from symciper.request.noises import refuse_input_errors
from symciper.request.options import Options, list_column_names
from symciper.request.request import Request, read_user_table
from symciper.results.intervals import read_inputs_with_new_levels
from symciper.results.public.model import Model, unwrap_model

T = TypeVar("T")

MAX_TERMS_SHOWN = 20
# The characters that the table of folds needs to the left of its equations.
FOLD_COLUMNS_WIDTH = 36


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """How a search does on rows that it has not seen. Print it for a summary.

    Attributes
    ----------
    rmse, r2 : float
        The error of all out-of-fold predictions together. Rows count as ``sample_weight`` says.
    fold_rmse : tuple of float
        The error in each fold.
    models : tuple of Model
        The model that was found without each fold.
    predictions, folds : ndarray of shape (n,)
        For each row of the table, its out-of-fold prediction and its fold: NaN and -1 if it was left out.
    chosen : dict of str to int
        In how many folds each term was chosen, the most frequent first. Centres, fitted scales and
        fitted exponents differ between folds and are ignored: ``(x - 10)^2`` counts as ``x^2``.
    notes : tuple of str
        What was dropped, set aside or left in doubt.
    """

    rmse: float
    r2: float
    fold_rmse: tuple[float, ...]
    models: tuple[Model, ...]
    predictions: Floats
    folds: Array
    chosen: dict[str, int]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        lines = [
            f"Out of fold: RMSE {self.rmse:.4g} and R² {self.r2:.6g} on {np.sum(self.folds >= 0):,} rows",
            "",
            *self._format_folds(),
            "",
            *self._format_terms(),
            *text.format_notes(self.notes),
        ]
        return "\n".join(lines)

    def _format_folds(self) -> list[str]:
        """Return the lines of a table with each fold's error and the beginning of its equation."""
        rows = [("fold", "rows", "RMSE", "terms", "equation")]
        for fold, (model, rmse) in enumerate(zip(self.models, self.fold_rmse, strict=True)):
            lines = text.wrap_equation(
                text.format_model(unwrap_model(model)), text.DEFAULT_WIDTH - FOLD_COLUMNS_WIDTH
            ).splitlines()
            equation = lines[0]
            if len(lines) > 1:
                equation += " ..."
            rows.append((str(fold), f"{np.sum(self.folds == fold):,}", f"{rmse:.4g}", str(model.size), equation))
        return list(tables.align_columns(rows, left=4))

    def _format_terms(self) -> list[str]:
        """Return the lines of a table of how often each term was chosen."""
        if not self.chosen:
            return ["No fold chose any term."]
        rows = [(f"{count} of {len(self.models)}", term) for term, count in self.chosen.items()]
        hidden_count = len(rows) - MAX_TERMS_SHOWN
        if hidden_count > 0:
            rows = [*rows[:MAX_TERMS_SHOWN], ("...", f"and {hidden_count} more")]
        return list(tables.align_columns([("chosen", "term"), *rows], left=1))


class FoldResult(NamedTuple):
    """The best model of one fold's search, and why that search stopped."""

    model: Model
    stop_reason: str


def cross_validate(X: Any, y: Any = None, *, folds: int = 5, groups: Any = None, **options: Any) -> Validation:
    """Measure the whole search on unseen rows: leave out each fold in turn, and `discover` on the rest.

    Folds come from a hash of the rows' values, so the order of the rows does not matter, and equal rows
    share a fold. With an active `distributed.Client`, the folds are searched on its workers.

    With ``lags``, the folds are blocks in time. The errors are for one step, and a note has those of simulations.

    Parameters
    ----------
    X, y
        The table and the target, as for `discover`, but in memory.
    folds
        The number of folds.
    groups : array or str, optional
        A label for each row, or the name of a column of them, which is then no input. The rows of a group,
        such as a batch or a patient, share a fold.
    **options
        As for `discover`. ``time_limit`` is for each fold.

    Returns
    -------
    Validation

    Examples
    --------
    >>> x = np.arange(20.0)
    >>> cross_validate({"x": x}, 3 * x**2, folds=4).chosen
    {'x^2': 4}
    """
    checked = Options.from_keywords(options)
    if checked.lags is not None:
        return _validate_in_blocks(X, y, folds, groups, checked)
    if is_dask(X):
        raise InputError(
            "cross_validate keeps a prediction for each row, so it takes no Dask table. Pass a sample, such as "
            "table.sample(frac=0.01).compute(), or discover on some partitions and predict the others."
        )
    frame = as_frame(X, checked.names)
    by_columns = list_group_columns(checked)
    if checked.inputs is not None:
        by_roles = [("by", name) for name in by_columns]
        roles = zip(ROLE_NAMES, (y, checked.sample_weight, checked.sigma), strict=True)
        frame = frame.select(
            frame.choose_columns(list_column_names(checked.inputs), [*roles, *by_roles, ("groups", groups)])
        )
    if isinstance(groups, str) and groups in by_columns:
        groups = frame.columns[frame.find_column(groups, "groups")]  # the search needs that column too
    frame, labels = split_off_groups(frame, groups)
    # Reading the whole table first reports a fault once, and by the user's own row numbers.
    table = read_user_table(frame, y, replace(checked, names=None, inputs=None), groups=by_columns)
    refuse_input_errors(table)
    request = Request(table, checked)
    split = split_into_folds(
        frame, table.notation, (y, checked.sample_weight, checked.sigma), labels, folds, checked.missing, by_columns
    )

    fold_options = options | split.options
    if get_active_client():
        fold_options["progress"] = False
    target = table.notation.target
    results = _run(
        [functools.partial(_search_without_fold, split, fold, target, fold_options) for fold in range(folds)]
    )

    predictions = np.full(len(frame), np.nan)
    notes = [str(note) for note in request.table.collect_notes()]
    notes += split.notes
    term_counts: Counter[str] = Counter()
    for fold, result in enumerate(results):
        fitted = unwrap_model(result.model)
        held_out = split.select_test_rows(fold)
        inputs = read_inputs_with_new_levels(fitted.training_columns, held_out)
        values = evaluate(fitted.equation, inputs).value
        predictions[split.folds == fold] = np.where(np.isfinite(values), values, np.nan)
        for problem in _describe_problems(fitted.equation, held_out, inputs, values, result.stop_reason):
            notes.append(f"Fold {fold}: {problem}")
        for name in dict.fromkeys(_name_terms(fitted.equation)):
            term_counts[name] += 1

    is_used = split.folds >= 0
    rmse, r2, fold_rmse = _compute_errors(split.block, predictions[is_used], split.folds[is_used])
    return Validation(
        rmse=rmse,
        r2=r2,
        fold_rmse=fold_rmse,
        models=tuple(result.model for result in results),
        predictions=predictions,
        folds=split.folds,
        chosen=dict(term_counts.most_common()),
        notes=tuple(notes),
    )


def _validate_in_blocks(X: Any, y: Any, folds: int, groups: Any, options: Options) -> Validation:
    """Cross-validate a search with lags."""
    if groups is not None:
        raise InputError("With `lags` the folds are blocks in time, so drop groups. Tell the runs apart with `by`.")
    record = read_record(X, y, options)
    if get_active_client():
        options = replace(options, progress=False)
    results = _run(
        [functools.partial(validate_block, record, block, options) for block in split_into_blocks(record, folds)]
    )

    predictions = np.full(len(record.runs.frame), np.nan)
    fold_of_row = np.full(len(predictions), -1)
    term_counts: Counter[str] = Counter()
    for fold, result in enumerate(results):
        predictions[result.positions] = result.predictions
        fold_of_row[result.positions] = fold
        term_counts.update(dict.fromkeys(_name_terms(result.model.equation), 1))
    rows = functools.reduce(Block.concatenate, (result.rows for result in results))
    positions = np.concatenate([result.positions for result in results])
    rmse, r2, fold_rmse = _compute_errors(rows, predictions[positions], fold_of_row[positions])
    return Validation(
        rmse=rmse,
        r2=r2,
        fold_rmse=fold_rmse,
        models=tuple(Model(result.model) for result in results),
        predictions=predictions,
        folds=fold_of_row,
        chosen=dict(term_counts.most_common()),
        notes=(*record.notes, *describe_blocks(results)),
    )


def _run(tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Run the folds' searches, in this process or on the active Dask client. Tasks and results can be pickled."""
    if not get_active_client():
        return _run_serially(tasks)
    results: list[T] = run_and_merge([make_delayed(_run_serially, [task])() for task in tasks], operator.add)
    return results


def _run_serially(tasks: Sequence[Callable[[], T]]) -> list[T]:
    return [task() for task in tasks]


def _search_without_fold(split: FoldedTable, fold: int, target: str, options: dict[str, Any]) -> FoldResult:
    training_rows = split.select_training_rows(fold)
    try:
        result = discover(training_rows, target, **options)
    except InputError as error:
        raise InputError(f"In the {len(training_rows):,} rows that are left without fold {fold}: {error}") from error
    if result.stop_reason == "interrupted":
        raise KeyboardInterrupt  # the error of an interrupted search is not the one that was asked for
    return FoldResult(result.best, result.stop_reason)


def _describe_problems(
    equation: Equation, held_out: Frame, inputs: Floats, predictions: Floats, stop_reason: str
) -> Iterator[str]:
    """Yield what the user should know about the predictions for one fold."""
    if stop_reason == "time_limit":
        yield "the search stopped at the time limit."

    for index in list_columns(equation.terms):
        column = equation.notation.columns[index]
        if not column.levels:
            continue
        is_new_level = inputs[index] >= len(column.levels)
        if is_new_level.any():
            new_values = held_out.columns[held_out.names.index(column.name)][is_new_level].tolist()
            new_levels = dict.fromkeys(cells.to_label(value) for value in new_values)
            yield (
                f"{column.name!r} is {format_items(new_levels)} in "
                f"{tables.format_count(is_new_level.sum(), 'row')} and in no "
                "other fold. It was predicted as a level with no term of its own."
            )

    undefined_count = int(np.sum(~np.isfinite(predictions)))
    if undefined_count:
        yield f"the equation is undefined in {tables.format_count(undefined_count, 'row')}, which makes the errors NaN."


def _compute_errors(block: Block, predictions: Floats, fold_of_row: Array) -> tuple[float, float, tuple[float, ...]]:
    """Return the weighted RMSE and R² of all predictions, and the RMSE of each fold. Censored rows are left out."""
    weights, target = block.weights, block.target
    if block.sides is not None:
        weights = np.where(block.sides == 0, weights, 0)
    squares = weights * (predictions - target) ** 2
    rmse = math.sqrt(squares.sum() / weights.sum())
    total_squares = float(weights @ (target - np.average(target, weights=weights)) ** 2)
    r2 = 1 - float(squares.sum()) / total_squares if np.ptp(target[weights > 0]) else math.nan
    with np.errstate(invalid="ignore"):  # a fold may hold only limits
        fold_rmse = np.sqrt(np.bincount(fold_of_row, squares) / np.bincount(fold_of_row, weights))
    return rmse, r2, tuple(fold_rmse.tolist())


def _name_terms(equation: Equation) -> Iterator[str]:
    """Name each term by what folds have in common: its variables, its exponents and any link."""
    suffix = ""
    if equation.link != IDENTITY:
        linked_target = equation.link.forward.substitute([equation.notation.build_lattice_symbol(TARGET)])
        suffix = text.make_printable(f" (in {linked_target})")

    for term in equation.terms:
        parts = []
        fixed_factors = []
        for atom, exponent in _remove_centres(term):
            if is_fitted(atom):
                name = text.make_printable(equation.notation.build_lattice_symbol(atom).name)
                parts.append(name if exponent == 1 else f"{name}^{exponent:g}")
            else:
                fixed_factors.append((atom, exponent))
        if fixed_factors:
            parts.append(text.format_term(equation, tuple(fixed_factors)))
        yield "*".join(parts) + suffix


def _remove_centres(term: Term) -> Term:
    """Return a term with ``x`` in place of each ``x - centre``, inside functions too."""
    factors = []
    for atom, exponent in term:
        if atom.centre:
            uncentred = Atom(atom.column)
        else:
            uncentred = atom._replace(operands=tuple(_remove_centres(operand) for operand in atom.operands))
        factors.append((uncentred, exponent))
    return tuple(factors)
