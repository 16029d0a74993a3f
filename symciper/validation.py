"""Cross-validation of the whole search."""

import functools
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY
from symciper.algebra.terms import TARGET, Atom, Term, columns_in, is_fitted
from symciper.api import discover
from symciper.arrays import Array, Floats
from symciper.data import cells
from symciper.data.block import Block
from symciper.data.folds import Deal, deal, without_groups
from symciper.data.frame import Frame, as_frame, is_dask
from symciper.data.passes import active_client, later, merged
from symciper.errors import InputError, listing
from symciper.export.formats import tables, text
from symciper.fitting.linearization import evaluate
from symciper.request.options import Options
from symciper.request.request import Request, read_rows
from symciper.results.intervals import with_new_levels
from symciper.results.public.model import Model, unwrap_model

TERMS_SHOWN = 20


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
        count = len(self.models)
        folds = [("fold", "rows", "RMSE", "terms", "equation")]
        for fold, (model, rmse) in enumerate(zip(self.models, self.fold_rmse, strict=True)):
            lines = text.wrapped(str(model), text.WIDTH - 36).splitlines()
            shown = lines[0] + " ..." * (len(lines) > 1)
            folds.append((str(fold), f"{np.sum(self.folds == fold):,}", f"{rmse:.4g}", str(model.size), shown))
        terms = [(f"{times} of {count}", term) for term, times in self.chosen.items()]
        if len(terms) > TERMS_SHOWN:
            terms[TERMS_SHOWN:] = [("...", f"and {len(terms) - TERMS_SHOWN} more")]
        lines = [
            f"Out of fold: RMSE {self.rmse:.4g} and R² {self.r2:.6g} on {np.sum(self.folds >= 0):,} rows",
            "",
            *tables.grid(folds, left=4),
            "",
            *(tables.grid([("chosen", "term"), *terms], left=1) if terms else ["No fold chose any term."]),
            *text.noted(self.notes),
        ]
        return "\n".join(lines)


class Found(NamedTuple):
    """What is kept of one fold's search."""

    model: Model
    stop_reason: str


def cross_validate(X: Any, y: Any = None, *, folds: int = 5, groups: Any = None, **options: Any) -> Validation:
    """Measure the whole search on unseen rows: leave out each fold in turn, and `discover` on the rest.

    Folds come from a hash of the rows' values, so the order of the rows does not matter, and equal rows
    share a fold. With an active `distributed.Client`, the folds are searched on its workers.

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
    checked = Options.of(options)
    if is_dask(X):
        raise InputError(
            "cross_validate keeps a prediction for each row, so it takes no Dask table. Pass a sample, such as "
            "table.sample(frac=0.01).compute(), or discover on some partitions and predict the others."
        )
    frame, labels = without_groups(as_frame(X, checked.names), groups)
    table = read_rows(frame, y, replace(checked, names=None))  # faults are named once, and by the user's own rows
    dealt = deal(frame, table.notation, (y, checked.sample_weight, checked.sigma), labels, folds, checked.missing)
    shared = options | dealt.options | ({"progress": False} if active_client() else {})
    found = _run([functools.partial(_search, dealt, fold, table.notation.target, shared) for fold in range(folds)])
    predictions = np.full(len(frame), np.nan)
    notes = [*map(str, Request(table, checked).table.notes()), *dealt.notes]
    for fold, (model, stop_reason) in enumerate(found):
        rows, finding = dealt.within(fold), unwrap_model(model)
        inputs = with_new_levels(finding.like, rows)
        values = evaluate(finding.equation, inputs).value
        predictions[dealt.folds == fold] = np.where(np.isfinite(values), values, np.nan)
        notes += (f"Fold {fold}: {note}" for note in _troubles(finding.equation, rows, inputs, values, stop_reason))
    models, kept = tuple(model for model, _ in found), dealt.folds >= 0
    chosen = Counter(name for model in models for name in dict.fromkeys(_term_names(unwrap_model(model).equation)))
    errors = _errors(dealt.block, predictions[kept], dealt.folds[kept])
    return Validation(*errors, models, predictions, dealt.folds, dict(chosen.most_common()), tuple(notes))


def _run(tasks: Sequence[Callable[[], Found]]) -> list[Found]:
    """Run the folds, here or on the active client. Each task, and what it returns, can be pickled."""
    if not active_client():
        return _in_turn(tasks)
    found: list[Found] = merged([later(_in_turn, [task])() for task in tasks], operator.add)
    return found


def _in_turn(tasks: Sequence[Callable[[], Found]]) -> list[Found]:
    return [task() for task in tasks]


def _search(dealt: Deal, fold: int, target: str, options: dict[str, Any]) -> Found:
    rows = dealt.without(fold)
    try:
        found = discover(rows, target, **options)
    except InputError as error:
        raise InputError(f"In the {len(rows):,} rows that are left without fold {fold}: {error}") from error
    if found.stop_reason == "interrupted":
        raise KeyboardInterrupt  # the errors of a search cut short are not those that were asked for
    return Found(found.best, found.stop_reason)


def _troubles(equation: Equation, rows: Frame, inputs: Floats, values: Floats, stop_reason: str) -> Iterator[str]:
    if stop_reason == "time_limit":
        yield "the search stopped at the time limit."
    for index in columns_in(equation.terms):
        column = equation.notation.columns[index]
        if column.levels and (new := inputs[index] >= len(column.levels)).any():
            levels = dict.fromkeys(map(cells.label, rows.columns[rows.names.index(column.name)][new].tolist()))
            yield (
                f"{column.name!r} is {listing(levels)} in {tables.counted(new.sum(), 'row')} and in no other fold. "
                "It was predicted as a level with no term of its own."
            )
    if undefined := int(np.sum(~np.isfinite(values))):
        yield f"the equation is undefined in {tables.counted(undefined, 'row')}, which makes the errors NaN."


def _errors(block: Block, predictions: Floats, fold_of: Array) -> tuple[float, float, tuple[float, ...]]:
    weights, target = block.weights, block.target
    squares = weights * (predictions - target) ** 2
    total = float(weights @ (target - np.average(target, weights=weights)) ** 2)
    r2 = 1 - float(squares.sum()) / total if np.ptp(target) else math.nan
    each = np.sqrt(np.bincount(fold_of, squares) / np.bincount(fold_of, weights))
    return math.sqrt(squares.sum() / weights.sum()), r2, tuple(each.tolist())


def _term_names(equation: Equation) -> Iterator[str]:
    """Name each term by what folds have in common: its variables, its exponents and any link."""
    link = equation.link.forward.substitute([equation.notation.symbol(TARGET)])
    scale = "" if equation.link == IDENTITY else text.printable(f" (in {link})")
    for term in equation.terms:
        factors = _uncentred(term)
        parts = [
            text.printable(equation.notation.symbol(atom).name) + f"^{exponent:g}" * (exponent != 1)
            for atom, exponent in factors
            if is_fitted(atom)
        ]
        if plain := tuple(factor for factor in factors if not is_fitted(factor[0])):
            parts.append(text.term(equation, plain))
        yield "*".join(parts) + scale


def _uncentred(term: Term) -> Term:
    def plain(atom: Atom) -> Atom:
        if atom.centre:
            return Atom(atom.column)
        return atom._replace(operands=tuple(map(_uncentred, atom.operands)))

    return tuple((plain(atom), exponent) for atom, exponent in term)
