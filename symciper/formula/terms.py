"""Fitting a list of terms that the user gives, and the steps that this shares with fitting a formula."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.terms import ONE, Term, list_columns
from symciper.data.table import Table
from symciper.diagnostics.hazards import add_hazard_notes
from symciper.diagnostics.influence import build_influence_note
from symciper.discovery.censoring import fit_censored_scale
from symciper.discovery.finishing import finish_fits
from symciper.discovery.noise_parameters import fit_noise_parameters
from symciper.errors import InputError, warn
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.fitting.requirements import Requirements
from symciper.formula.collinearity import drop_collinear_terms, fit_structure
from symciper.formula.fitting import refit_formula, refit_offsets
from symciper.formula.groups import hide_long_categories
from symciper.formula.pricing import build_scorer, check_columns_usable, rewrite_in_letters, rewrite_with_parameters
from symciper.noise.likelihood import Noise
from symciper.noise.relative import Relative
from symciper.notes import Note, Topic
from symciper.piecewise.breakpoints import fit_steps
from symciper.request.options import REQUIREMENT_OPTIONS, Options
from symciper.request.request import Request, read_user_table
from symciper.requirements.choice import add_requirement_notes
from symciper.requirements.cutting_plane import CuttingPlaneFit
from symciper.requirements.wording import UNMET_REQUIREMENTS, describe_excess, describe_tolerance
from symciper.results.fitted_model import Bits, FittedModel
from symciper.scores import SCORES
from symciper.search.scorer import Scorer

REFIT_OPTIONS = ("sample_weight", "sigma", "missing", "score", "precision", *REQUIREMENT_OPTIONS)
WARNING_TOPICS = (Topic.TERMS, Topic.NUMBERS, Topic.ERRORS)  # a note on one of these is also issued as a warning


class _Candidate(NamedTuple):
    """A fit of the terms under one noise, with that noise's scorer and, under a tolerance, the fit's excess."""

    scorer: Scorer
    fit: Fit
    excess: float = 0.0


def refit_model(model: FittedModel, X: Any, y: Any, given: Mapping[str, Any]) -> FittedModel:
    """Fit a model's terms or formula to other rows. Its score and noise are kept, unless ``given`` overrides them."""
    statistics = model.statistics
    default_score = statistics.score if statistics.score in SCORES else "nml"
    options = Options.for_fit({"score": default_score, **given}, REFIT_OPTIONS)
    if options.sigma is None and not statistics.noise.has_known_size:
        options = replace(options, noise=statistics.noise.name)
    table = read_user_table(X, model.target if y is None else y, options, model.training_columns)
    has_floor = options.sigma is None and isinstance(statistics.noise, Relative) and statistics.noise.least > 0
    request = Request(hide_long_categories(table), options, statistics.noise.plain if has_floor else None)

    if model.equation.per_group and options.has_requirements:
        raise InputError("A model with a value for each group takes no requirements. Drop them.")
    if model.equation.per_group and not statistics.named_parameters:
        fit_model = functools.partial(refit_offsets, model=model)
    elif not statistics.named_parameters:
        equation = model.equation
        fit_model = functools.partial(fit_terms, terms=equation.terms, constant=equation.intercept is not None)
    elif options.has_requirements:
        raise InputError("A formula with parameters takes no requirements. Give each `Parameter` its bounds.")
    else:
        fit_model = functools.partial(refit_formula, model=model)
    return fit_and_warn(request, fit_model, stacklevel=4)


def fit_and_warn(request: Request, fit_model: Callable[[Request], FittedModel], stacklevel: int) -> FittedModel:
    """Fit under the noise parameters that suit the fit, look for a row that decides it, and warn of every doubt."""
    request = fit_noise_parameters(request, fit_model)
    request = fit_censored_scale(request, fit_model)
    model = fit_model(request)

    def refit(table: Table) -> FittedModel:
        other_request = Request(table, request.options, model.statistics.noise)
        if model.statistics.named_parameters:
            return refit_formula(other_request, model)
        return fit_model(other_request)

    # Under a tolerance the fit is not least squares, and the worst rows are meant to decide it.
    if not request.options.has_tolerance:
        influence = build_influence_note(request.table, model, refit)
        if influence:
            model = model.with_notes(*model.statistics.notes, influence)

    for note in model.statistics.notes:
        if note.topic in WARNING_TOPICS:
            warn(note.text, stacklevel=stacklevel)
    return model


@np.errstate(all="ignore")
def fit_terms(request: Request, terms: Sequence[Term], constant: bool | None) -> FittedModel:
    """Fit some terms. A term that the rows cannot tell from those before it is left out, with a note.

    ``constant`` says whether there is an intercept. If it is None, the shorter code decides.
    """
    notes = list(request.table.collect_notes(list_columns(terms)))
    check_columns_usable(request, terms)
    if request.options.laws:
        terms = [rewrite_in_letters(request, term) for term in terms]

    scorer = _build_term_scorer(request, terms, request.noises[0], constant)
    _check_coefficients_have_terms(request, terms, constant)
    fits = fit_structure(scorer.problem, terms)
    if not fits:
        unconstrained = Problem(request.table, replace(scorer.problem.model_class, requirements=None))
        terms, messages = drop_collinear_terms(unconstrained, terms)
        notes += [Note(Topic.TERMS, message) for message in messages]
        fits = fit_structure(scorer.problem, terms)
    if not fits:
        if request.requirements:
            raise InputError(UNMET_REQUIREMENTS)
        raise InputError("This equation cannot be fitted to these rows: it is undefined on some of them.")

    candidates = [_Candidate(scorer, fit) for fit in fits]
    if not scorer.is_exact(fits[0]):
        candidates += _fit_under_other_noises(request, terms, constant)
    if request.requirements:
        candidates = _enforce_requirements(request.requirements, candidates)
    else:  # only a refit has steps that may move
        candidates = [
            candidate._replace(fit=fit_steps(candidate.scorer.problem, candidate.fit)) for candidate in candidates
        ]

    priced = [(_compute_bits(request, candidate), candidate) for candidate in candidates]
    bits, best = min(priced, key=lambda pair: sum(pair[0]))
    problem = best.scorer.problem
    (model,) = finish_fits(
        problem, [(best.fit, bits)], request.options.score_name, candidate_count=0, notes=tuple(notes), order=terms
    )
    if request.requirements:
        model = add_requirement_notes(problem, model, best.excess)
    return add_hazard_notes(problem, model)


def _check_coefficients_have_terms(request: Request, terms: Sequence[Term], intercept: bool | None) -> None:
    """Refuse the option ``coefficients`` if it names a term that is not to be fitted."""
    if not request.requirements:
        return
    available = list(terms)
    if intercept is not False:
        available.append(ONE)
    for term in request.requirements.coefficients:
        if term not in available:
            raise InputError(
                f"`coefficients` names {request.table.notation.format_term(term)}, which is no term here. Add it."
            )


def _fit_under_other_noises(request: Request, terms: Sequence[Term], intercept: bool | None) -> list[_Candidate]:
    """Return the credible fits of some terms under each suitable noise other than the default."""
    candidates = []
    for noise in request.noises[1:]:
        if noise.explain_unsuitability(request.table):
            continue
        scorer = _build_term_scorer(request, terms, noise, intercept)
        for fit in fit_structure(scorer.problem, terms):
            if scorer.problem.is_credible(fit):
                candidates.append(_Candidate(scorer, fit))
    return candidates


def _enforce_requirements(requirements: Requirements, candidates: list[_Candidate]) -> list[_Candidate]:
    """Refit the candidates under the requirements, and return those that meet them. Raise an error if none does."""
    excesses = []
    successes = []
    for candidate in candidates:
        constrained = CuttingPlaneFit(candidate.scorer.problem).refit(candidate.fit)
        if constrained is None:
            continue
        excesses.append(constrained.excess)
        if constrained.excess <= 1:
            successes.append(_Candidate(candidate.scorer, constrained.fit, constrained.excess_on_rows))

    if not excesses:
        raise InputError(UNMET_REQUIREMENTS)
    if not successes:
        wanted = describe_tolerance(requirements)
        reached = describe_excess(requirements, min(excesses))
        raise InputError(f"These terms cannot meet {wanted}: they reach {reached}. Allow more, or add terms.")
    return successes


def _build_term_scorer(request: Request, terms: Sequence[Term], noise: Noise, intercept: bool | None) -> Scorer:
    return build_scorer(request, _rewrite_for_pricing(request, terms), noise, intercept)


def _compute_bits(request: Request, candidate: _Candidate) -> Bits:
    """Price a fit, including the floats inside its factors: they stay as given, but someone once fitted them."""
    fit = candidate.fit
    equation = replace(fit.equation, terms=_rewrite_for_pricing(request, fit.terms))
    # A scorer counts a fit's parameters by its columns.
    extra_columns = [0] * (len(equation.parameters) - len(fit.equation.parameters))
    (bits,) = candidate.scorer.split_bits([replace(fit, equation=equation, columns=fit.columns + extra_columns)])
    return bits


def _rewrite_for_pricing(request: Request, terms: Sequence[Term]) -> tuple[Term, ...]:
    """Return some terms as a search in the request's language would have found them."""
    if request.options.laws:
        return tuple(rewrite_with_parameters(request, term) for term in terms)
    return tuple(terms)
