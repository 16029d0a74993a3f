"""Fitting a formula with named parameters, and deciding when to try again from other starts.

One attempt finds starting values (`multistart.py`) and descends from them on all rows (`final_fit.py`). The notes on
its result then tell whether the attempt may have ended in a local minimum.
"""

import math
from dataclasses import replace

import numpy as np

from symciper.algebra.groups import PerGroup
from symciper.algebra.terms import Term, compound, indicator, list_per_group, power
from symciper.arrays import Floats
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.errors import InputError
from symciper.fitting.model_class import ModelClass
from symciper.fitting.problem import Problem
from symciper.formula.final_fit import fit_from_start, stack_bounds
from symciper.formula.groups import (
    assign_groups,
    build_unscaled_problem,
    find_groups,
    finish_groups,
    price_solution,
    solve_groups,
    summarize_solution,
)
from symciper.formula.multistart import find_global_minimum
from symciper.formula.parameters import UserFormula, get_formula_atom, list_starts, name_parameters
from symciper.formula.pricing import build_scorer, check_columns_usable, price_terms
from symciper.formula.settings import FORMULA_SETTINGS
from symciper.formula.starts import build_sample_surface, prepare_start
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
    check_columns_usable(request, formula.operands)
    starts = list_starts(formula.parameters)
    if np.isnan(starts).all():
        model = _fit_without_starts(request, formula, starts)
    else:
        model = _fit_with_starts(request, formula, starts)
    if model is None:
        raise InputError(UNDEFINED_FORMULA)
    return model


@np.errstate(all="ignore")
def refit_formula(request: Request, model: FittedModel) -> FittedModel:
    """Fit a model's formula to other rows: from its present parameters and, if that goes badly, from guesses."""
    named = model.statistics.named_parameters
    problem = _build_problem(request, request.noises[0])
    atom = get_formula_atom(model.equation.terms)
    atom = atom._replace(
        parameters=tuple(value if isinstance(value, PerGroup) else float(value) for value in atom.parameters)
    )
    refitted = fit_from_start(request, problem, atom, named)

    is_doubtful = refitted is None or not _is_clear_minimum(refitted) or _is_poor(refitted)
    if is_doubtful and not model.equation.per_group and len(named) <= FORMULA_SETTINGS.max_guessed_parameters:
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


@np.errstate(all="ignore")
def refit_offsets(request: Request, model: FittedModel) -> FittedModel:
    """Fit to other rows a model whose terms include an offset for each group."""
    problem = build_unscaled_problem(request.table, request.noises[0])
    equation = replace(model.equation, notation=request.table.notation)
    solution = solve_groups(problem, equation, named=())
    if solution is None:
        raise InputError("This equation cannot be fitted to these rows: it is undefined on some of them.")
    terms = [term for term in equation.terms if not list_per_group([term])]
    scorer = build_scorer(request, terms, request.noises[0], intercept=True)
    fit = summarize_solution(problem, solution, named=())
    free_count = len(fit.free_indices or ())
    bits = price_solution(solution, fit, lambda coded: price_terms(scorer, terms, True, free_count, coded.loss))
    return finish_groups(problem, fit, (), bits, request.options.score_name)


def _fit_without_starts(request: Request, formula: UserFormula, no_starts: Floats) -> FittedModel | None:
    """Fit from guesses, and try harder if the residuals show a pattern."""
    model = _fit_under_best_noise(request, formula, no_starts)
    if model is None or _has_note(model, Topic.ERRORS):
        second_try = _fit_under_best_noise(request, formula, no_starts, effort=FORMULA_SETTINGS.second_try_effort)
        if second_try is not None:
            model = second_try
    by = next((parameter.by for parameter in formula.parameters.values() if parameter.by is not None), None)
    if model is None or by is None:
        return model

    if not _is_clear_minimum(model) or _has_note(model, Topic.ERRORS):
        # Groups that go opposite ways cancel in a fit to all rows, so start from one group alone.
        column = find_groups(request.table.notation, by).column
        commonest = int(np.bincount(request.table.sample.inputs[column].astype(int)).argmax())
        level = power(indicator(column, commonest))
        from_one_group = _fit_under_best_noise(request, formula, no_starts, first_level=level)
        if from_one_group is not None and _is_clearly_better(from_one_group, model):
            return from_one_group
    return model


def _fit_with_starts(request: Request, formula: UserFormula, starts: Floats) -> FittedModel | None:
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
    request: Request, formula: UserFormula, starts: Floats, effort: float = 1, first_level: Term | None = None
) -> FittedModel | None:
    """Make one attempt under each noise that suits the table, and return the credible fit with the fewest bits."""
    named = name_parameters(formula.parameters)
    low, high = stack_bounds(named)
    atom = compound(formula.shape, *formula.operands)
    models = []
    for index, noise in enumerate(request.noises):
        is_default = index == 0
        if not is_default and noise.explain_unsuitability(request.table):
            continue
        problem = _build_problem(request, noise)
        pooled = find_global_minimum(build_sample_surface(problem, atom, low, high, first_level), starts, effort)
        if pooled is None:
            continue
        start = atom._replace(parameters=tuple(pooled.parameters.tolist()))
        if any(parameter.by is not None for parameter in formula.parameters.values()):
            start = prepare_start(problem, start, low, high)
            values = assign_groups(start.parameters, formula.parameters, request.table.notation)
            start = start._replace(parameters=tuple(values))
        model = fit_from_start(request, problem, start, named)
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
