"""Fitting terms that are given, and scoring them as a search would."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symciper.algebra.terms import ONE, Term, columns_in, structure_of
from symciper.data.table import Table
from symciper.diagnostics.hazards import with_hazards
from symciper.diagnostics.influence import influence_note
from symciper.discovery.finishing import finish_fits
from symciper.discovery.revision import tuned_for
from symciper.errors import InputError, warn
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.formula.fitting import refit_formula
from symciper.formula.pricing import check_readable, in_letters, judge_for, with_numbers
from symciper.noise.likelihood import Noise
from symciper.notes import Note, Topic
from symciper.piecewise.breakpoints import with_steps_settled
from symciper.request.options import REQUIREMENTS, Options
from symciper.request.request import Request, read_rows
from symciper.requirements.choice import UNSHAPELY, with_promises
from symciper.requirements.cutting_plane import CuttingPlaneFit
from symciper.requirements.wording import tolerance
from symciper.results.fitted_model import FittedModel
from symciper.scores import SCORES
from symciper.search.scorer import Scorer

MAX_NOTES = 20
REFIT_OPTIONS = ("sample_weight", "sigma", "missing", "score", "precision", *REQUIREMENTS)


def refitted(model: FittedModel, X: Any, y: Any, given: Mapping[str, Any]) -> FittedModel:
    equation, statistics = model.equation, model.statistics
    options = Options.of({"score": statistics.score if statistics.score in SCORES else "nml", **given}, REFIT_OPTIONS)
    if options.sigma is None and not statistics.noise.known:
        options = replace(options, noise=statistics.noise.name)
    request = Request(read_rows(X, model.target if y is None else y, options, model.like), options)
    fitted = functools.partial(fit_given, terms=equation.terms, constant=equation.intercept is not None)
    if statistics.parameters:
        if options.has_requirements:
            raise InputError("A formula with parameters takes no requirements. Give each `Parameter` its bounds.")
        fitted = functools.partial(refit_formula, model=model)
    return fit_and_warn(request, fitted, stacklevel=4)


def fit_and_warn(request: Request, fitted: Callable[[Request], FittedModel], stacklevel: int) -> FittedModel:
    """Make a fit under the noise that suits it, look for a row that decides it, and warn of all that is in doubt."""
    request = tuned_for(request, fitted)
    model = fitted(request)

    def refit(table: Table) -> FittedModel:
        other = Request(table, request.options, model.statistics.noise)
        return refit_formula(other, model) if model.statistics.parameters else fitted(other)

    # Under a tolerance the fit is no least squares: the worst rows are meant to decide it.
    influence = None if request.options.has_tolerance else influence_note(request.table, model, refit)
    if influence:
        model = model.with_notes(*model.statistics.notes, influence)
    for note in model.statistics.notes:
        if note.topic in (Topic.TERMS, Topic.NUMBERS, Topic.ERRORS):
            warn(note.text, stacklevel=stacklevel)
    return model


@np.errstate(all="ignore")
def fit_given(request: Request, terms: Sequence[Term], constant: bool | None) -> FittedModel:
    """Fit some terms. One that the rows cannot tell from those before it is left out, with a note."""
    table, options, (first, *others) = request.table, request.options, request.noises
    used = columns_in(terms)
    check_readable(request, terms)
    terms = [in_letters(request, term) for term in terms] if options.laws else terms
    priced = functools.partial(with_numbers, request) if options.laws else tuple

    def judge_under(noise: Noise) -> Scorer:
        return judge_for(request, list(map(priced, terms)), noise, constant)

    scorer, losses = judge_under(first), list[str]()
    if lacking := [
        t
        for t in (request.requirements.coefficients if request.requirements else ())
        if t not in [*terms, *[ONE] * (constant is not False)]
    ]:
        raise InputError(f"`coefficients` names {table.notation.name(lacking[0])}, which is no term here. Add it.")
    if not (fits := _fits(scorer.problem, terms)):
        terms, losses = _told_apart(Problem(table, replace(scorer.problem.model_class, requirements=None)), terms)
    if not (choices := [(scorer, fit) for fit in fits or _fits(scorer.problem, terms)]):
        undefined = "This equation cannot be fitted to these rows: it is undefined on some of them."
        raise InputError(UNSHAPELY if request.requirements else undefined)
    for other in (
        judge_under(noise) for noise in others if not noise.why_unsuitable(table) and not scorer.is_exact(choices[0][1])
    ):
        choices += [(other, fit) for fit in _fits(other.problem, terms) if other.problem.is_credible(fit)]
    excesses = {}
    if request.requirements:
        met = [(j, one) for j, f in choices if (one := CuttingPlaneFit(j.problem).met(f))]
        if not met:
            raise InputError(UNSHAPELY)
        if (least := min(one.excess for _, one in met)) > 1:
            wanted, reached = tolerance(request.requirements), tolerance(request.requirements, least)
            raise InputError(f"These terms cannot meet {wanted}: they reach {reached}. Allow more, or add terms.")
        choices, excesses = (
            [(j, one.fit) for j, one in met if one.excess <= 1],
            {one.fit: one.on_rows for _, one in met},
        )
    else:
        choices = [(j, with_steps_settled(j.problem, f)) for j, f in choices]  # only a refit has any that may move
    bits, scorer, fit = min(
        ((j.split_bits([_as_found(f, priced)])[0], j, f) for j, f in choices), key=lambda c: sum(c[0])
    )
    notes = *table.notes(used), *(Note(Topic.TERMS, loss) for loss in losses)
    (model,) = finish_fits(scorer.problem, [(fit, bits)], options.score_name, 0, notes, terms)
    return with_hazards(scorer.problem, with_promises(scorer.problem, model, excesses[fit]) if excesses else model)


def _as_found(fit: Fit, priced: Callable[[Term], Term]) -> Fit:
    """Return a fit that pays for the numbers inside its factors too: they stay as given, but someone fitted them."""
    equation = replace(fit.equation, terms=tuple(map(priced, fit.terms)))
    return replace(
        fit, equation=equation, columns=fit.columns + [0] * (len(equation.parameters) - len(fit.equation.parameters))
    )


def _fits(problem: Problem, terms: Sequence[Term]) -> list[Fit]:
    return problem.fit([structure_of(terms)])[0]


def _told_apart(problem: Problem, terms: Sequence[Term]) -> tuple[list[Term], list[str]]:
    """Return the terms that the rows can tell from those before them, and a note on each of the others."""
    name = functools.cache(problem.table.notation.name)
    kept: list[Term] = []
    notes: list[str] = []
    for place, term in enumerate(terms):
        rest = len(terms) - place
        if rest > MAX_NOTES and len(kept) + (problem.model_class.intercept is True) >= problem.table.rows:
            return kept, [*notes, f"The last {rest:,} terms, from {name(term)} on, were left out: no rows remain."]
        if _fits(problem, [*kept, term]):
            kept.append(term)
        else:
            notes.append(_left_out(problem, term, kept, name))
    return kept, notes


def _left_out(problem: Problem, term: Term, kept: list[Term], name: Callable[[Term], str]) -> str:
    places, factor = problem.factor([*kept, term])
    if not np.isfinite(factor[:, places[term]]).all():
        raise InputError(
            f"The term {name(term)} is undefined or too large on some rows. Leave out the term, or the rows."
        )
    names = {0: "the constant"} if problem.model_class.intercept is True else {}
    names |= {places[other]: name(other) for other in kept}
    others = factor[:, list(names)]
    shares = np.linalg.lstsq(others / np.linalg.norm(others, axis=0), factor[:, places[term]], rcond=None)[0]
    twins = list(itertools.compress(names.values(), np.abs(shares) > 1e-6 * np.abs(shares).max(initial=0)))
    mixture = " and ".join(twins) if len(twins) <= 4 else f"a sum of {len(twins)} others"
    reason = f"these rows cannot tell it from {mixture}" if twins else "it is zero in every row"
    return f"The term {name(term)} was left out: {reason}."
