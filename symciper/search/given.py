"""Fitting terms that are given, and scoring them as a search would."""

import functools
import itertools
import warnings
from collections.abc import Callable, Sequence

import numpy as np

from symciper.algebra.lattice import Lattice
from symciper.algebra.terms import Term, blank, columns_in, structure_of
from symciper.data.table import Table
from symciper.errors import InputError, SymciperWarning
from symciper.fitting.form import Fit, Form
from symciper.fitting.problem import Problem
from symciper.model.build import build_models
from symciper.model.model import Model
from symciper.search.judge import Judge
from symciper.search.options import Options

MAX_NOTES = 20


def fit_given(table: Table, form: Form, terms: Sequence[Term], options: Options) -> Model:
    """Fit some terms. One that the rows cannot tell from those before it is left out, with a warning."""
    used = [index for index in columns_in(terms) if index in table.idle]
    if unread := [index for index in used if index in table.unread]:
        raise InputError(f"The formula names a column that cannot be used. {table.idle[unread[0]]}")
    problem = Problem(table, form)
    notes = [note for note in table.notes if note not in map(table.idle.get, used)]
    fits = _fits(problem, terms)
    if not fits:
        terms, losses = _told_apart(problem, terms)
        for loss in losses:
            warnings.warn(loss, SymciperWarning, stacklevel=3)
        notes, fits = notes + losses, _fits(problem, terms)
    if not fits:
        raise InputError("This equation cannot be fitted to these rows: it is undefined on some of them.")
    judge = Judge(problem, Lattice(form.alphabet), options.scorer, options.precision)
    fit = fits[int(np.argmin(judge.bits(fits)))]
    order = [term for wanted in terms for term in fit.terms if blank(term) == blank(wanted)]
    return build_models(problem, [(fit, judge.parts([fit])[0])], options.score_name, 0, tuple(notes), order)[0]


def _fits(problem: Problem, terms: Sequence[Term]) -> list[Fit]:
    return problem.fit([structure_of(terms)])[0]


def _told_apart(problem: Problem, terms: Sequence[Term]) -> tuple[list[Term], list[str]]:
    """Return the terms that the rows can tell from those before them, and a note on each of the others."""
    name = functools.cache(problem.table.notation.name)
    kept: list[Term] = []
    notes: list[str] = []
    for place, term in enumerate(terms):
        rest = len(terms) - place
        if rest > MAX_NOTES and len(kept) + (problem.form.intercept is True) >= problem.table.rows:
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
    names = {0: "the constant"} if problem.form.intercept is True else {}
    names |= {places[other]: name(other) for other in kept}
    others = factor[:, list(names)]
    shares = np.linalg.lstsq(others / np.linalg.norm(others, axis=0), factor[:, places[term]], rcond=None)[0]
    twins = list(itertools.compress(names.values(), np.abs(shares) > 1e-6 * np.abs(shares).max(initial=0)))
    mixture = " and ".join(twins) if len(twins) <= 4 else f"a sum of {len(twins)} others"
    reason = f"these rows cannot tell it from {mixture}" if twins else "it is zero in every row"
    return f"The term {name(term)} was left out: {reason}."
