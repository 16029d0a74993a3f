"""Fitting terms that are given, and scoring them as a search would."""

import warnings
from collections.abc import Sequence

import numpy as np

from symciper.algebra.lattice import Lattice
from symciper.algebra.terms import Term, blank, structure_of
from symciper.data.table import Table
from symciper.errors import InputError, SymciperWarning
from symciper.fitting.form import Fit, Form
from symciper.fitting.problem import Problem
from symciper.model.build import build_models
from symciper.model.model import Model
from symciper.search.judge import Judge
from symciper.search.options import Options


def fit_given(table: Table, form: Form, terms: Sequence[Term], options: Options) -> Model:
    """Fit some terms. One that the rows cannot tell from those before it is left out, with a warning."""
    problem, notes = Problem(table, form), list(table.notes)
    fits = _fits(problem, terms)
    if not fits:
        kept: list[Term] = []
        for term in terms:
            if _fits(problem, [*kept, term]):
                kept.append(term)
            else:
                notes.append(_left_out(problem, term, kept))
                warnings.warn(notes[-1], SymciperWarning, stacklevel=3)
        terms, fits = kept, _fits(problem, kept)
    if not fits:
        raise InputError("This equation cannot be fitted to these rows: it is undefined on some of them.")
    judge = Judge(problem, Lattice(form.alphabet), options.scorer, options.precision)
    fit = fits[int(np.argmin(judge.bits(fits)))]
    order = [term for wanted in terms for term in fit.terms if blank(term) == blank(wanted)]
    return build_models(problem, [(fit, judge.parts([fit])[0])], options.score_name, 0, tuple(notes), order)[0]


def _fits(problem: Problem, terms: Sequence[Term]) -> list[Fit]:
    return problem.fit([structure_of(terms)])[0]


def _left_out(problem: Problem, term: Term, kept: list[Term]) -> str:
    name = problem.table.notation.name
    places, factor = problem.factor([*kept, term])
    if not np.isfinite(factor[:, places[term]]).all():
        raise InputError(
            f"The term {name(term)} is undefined or too large on some rows. Leave out the term, or the rows."
        )
    others = factor[:, [0, *map(places.__getitem__, kept)]]
    shares = np.linalg.lstsq(others / np.linalg.norm(others, axis=0), factor[:, places[term]], rcond=None)[0]
    names = ["the constant", *map(name, kept)]
    twins = [names[place] for place in np.flatnonzero(np.abs(shares) > 1e-6 * np.abs(shares).max())]
    reason = f"these rows cannot tell it from {' and '.join(twins)}" if twins else "it is zero in every row"
    return f"The term {name(term)} was left out: {reason}."
