"""Fitting a formula with named parameters, and deciding when to try again from other starts.

One attempt finds starting values (`starts.py`) and descends from them on all rows (`final_fit.py`). The notes on its
result then tell whether the attempt may have ended in a local minimum.
"""

import math

import numpy as np

from symciper.algebra.terms import Term
from symciper.arrays import Floats
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.errors import InputError
from symciper.fitting.model_class import ModelClass
from symciper.fitting.problem import Problem
from symciper.formula.final_fit import fit_from_start, stack_bounds
from symciper.formula.groups import ExpandedFormula, expand_groups
from symciper.formula.multistart import find_global_minimum
from symciper.formula.parameters import UserFormula, get_formula_atom
from symciper.formula.pricing import check_columns_usable
from symciper.formula.settings import FORMULA_SETTINGS
from symciper.formula.starts import build_sample_surface, find_starts
from symciper.noise.likelihood import Noise
from symciper.notes import Note, Topic
from symciper.request.alphabets import build_polynomial_alphabet
from symciper.request.request import Request
from symciper.results.fitted_model import FittedModel

UNDEFINED_FORMULA = (
    "The formula is undefined or too large on some rows, for every value of its parameters that was tried. "
    "Look for a division by zero, or a root or logarithm of a number below zero, or widen the bounds."
)


@np.errstate(all="ignore")
def fit_formula(request: Request, formula: UserFormula) -> FittedModel:
    """Fit a formula. The user's starts are respected, unless they lead to no clear minimum."""
    expanded = expand_groups(formula, request.table.notation)
    check_columns_usable(request, expanded.atom.operands)
    starts = np.array(
        [math.nan if parameter.start is None else parameter.start for parameter in formula.parameters.values()]
    )
    if np.isnan(starts).all():
        model = _fit_without_starts(request, expanded, starts)
    else:
        model = _fit_with_starts(request, expanded, starts)
    if model is None:
        raise InputError(UNDEFINED_FORMULA)
    return model


@np.errstate(all="ignore")
def refit_formula(request: Request, model: FittedModel) -> FittedModel:
    """Fit a model's formula to other rows: from its present parameters and, if that goes badly, from guesses."""
    named = model.statistics.named_parameters
    problem = _build_problem(request, request.noises[0])
    atom = get_formula_atom(model.equation.terms)
    atom = atom._replace(parameters=tuple(map(float, atom.parameters)))
    refitted = fit_from_start(request, problem, atom, named)

    is_doubtful = refitted is None or not _is_clear_minimum(refitted) or _is_poor(refitted)
    if is_doubtful and len(named) <= FORMULA_SETTINGS.max_guessed_parameters:
        surface = build_sample_surface(problem, atom, *stack_bounds(named))
        start = find_global_minimum(surface, np.full(len(named), math.nan))
        if start is not None:
            guessed = fit_from_start(request, problem, atom._replace(parameters=tuple(start.parameters)), named)
            if guessed is not None and (
                refitted is None or not refitted.statistics.converged or _is_clearly_better(guessed, refitted)
            ):
                refitted = guessed
    if refitted is None:
        raise InputError(UNDEFINED_FORMULA)
    return refitted


def _fit_without_starts(request: Request, formula: ExpandedFormula, no_starts: Floats) -> FittedModel | None:
    """Fit from guesses, and try harder if the residuals show a pattern."""
    model = _fit_under_best_noise(request, formula, no_starts)
    if model is None or _has_note(model, Topic.ERRORS):
        second_try = _fit_under_best_noise(request, formula, no_starts, effort=FORMULA_SETTINGS.second_try_effort)
        if second_try is not None:
            model = second_try
    if model is None or not formula.indicators:
        return model

    if not _is_clear_minimum(model) or _has_note(model, Topic.ERRORS):
        # Groups that go opposite ways cancel in a fit to all rows, so start from one group alone.
        from_one_group = _fit_under_best_noise(request, formula, no_starts, first_level=formula.indicators[0])
        if from_one_group is not None and _is_clearly_better(from_one_group, model):
            return from_one_group
    return model


def _fit_with_starts(request: Request, formula: ExpandedFormula, starts: Floats) -> FittedModel | None:
    """Fit from the user's starts. Guesses replace a failed fit, but a fit at a local minimum only gets a note."""
    model = _fit_under_best_noise(request, formula, starts)
    no_starts = np.full(len(starts), math.nan)

    if model is None or not _is_clear_minimum(model):
        guessed = _fit_under_best_noise(request, formula, no_starts)
        if guessed is not None and (model is None or (_is_clear_minimum(guessed) and guessed.bits < model.bits)):
            text = "The given starts led to no clear minimum, so others were found from the data."
            return guessed.with_notes(*guessed.statistics.notes, Note(Topic.SEARCH, text))
    elif _is_poor(model):
        guessed = _fit_under_best_noise(request, formula, no_starts)
        if guessed is not None and _is_clearly_better(guessed, model):
            text = (
                f"The given starts lead to a local minimum, with an RMSE of {model.statistics.rmse:.4g}. "
                f"Leave them out to get {guessed.statistics.rmse:.4g}."
            )
            other_notes = [note for note in model.statistics.notes if note.topic != Topic.ERRORS]
            return model.with_notes(*other_notes, Note(Topic.ERRORS, text))
    return model


def _fit_under_best_noise(
    request: Request, formula: ExpandedFormula, starts: Floats, effort: float = 1, first_level: Term | None = None
) -> FittedModel | None:
    """Make one attempt under each noise that suits the table, and return the credible fit with the fewest bits."""
    models = []
    for index, noise in enumerate(request.noises):
        is_default = index == 0
        if not is_default and noise.explain_unsuitability(request.table):
            continue
        problem = _build_problem(request, noise)
        parameters = find_starts(problem, formula, starts, effort, first_level)
        if parameters is None:
            continue
        start = formula.atom._replace(parameters=tuple(parameters))
        model = fit_from_start(request, problem, start, formula.parameters)
        if model is not None and (is_default or model.statistics.noise.is_credible(model.statistics.sigma)):
            models.append(model)
    return min(models, key=lambda model: model.bits, default=None)


def _build_problem(request: Request, noise: Noise) -> Problem:
    model_class = ModelClass(request.build_once(build_polynomial_alphabet), intercept=False, noise=noise)
    return Problem(request.table, model_class)


def _is_clear_minimum(model: FittedModel) -> bool:
    """Whether a fit has converged, and nothing casts doubt on its parameters."""
    return model.statistics.converged and not _has_note(model, Topic.NUMBERS)


def _is_poor(model: FittedModel) -> bool:
    """Whether a lower minimum is worth looking for. With few rows it always is, as they cannot show a pattern."""
    return (
        _has_note(model, Topic.ERRORS)
        or model.statistics.r2 < FORMULA_SETTINGS.poor_r2
        or model.statistics.degrees_of_freedom < DIAGNOSTICS_SETTINGS.few_rows
    )


def _is_clearly_better(model: FittedModel, other: FittedModel) -> bool:
    return model.bits < other.bits - FORMULA_SETTINGS.clear_gain_bits


def _has_note(model: FittedModel, topic: Topic) -> bool:
    return any(note.topic == topic for note in model.statistics.notes)
