"""Leaving out those of the user's terms that are linear combinations of earlier ones, and explaining why."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from symciper.algebra.terms import Term, build_structure
from symciper.errors import InputError
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem

MAX_NOTES = 20  # when the rows are used up, more terms than this share one note
MAX_NAMED_TERMS = 4  # in the note on one term
MIN_SHARE = 1e-6  # of the largest weight in a combination: a smaller weight is round-off


def fit_structure(problem: Problem, terms: Sequence[Term]) -> list[Fit]:
    """Return the fits of some terms, with and without an intercept as the problem allows. There may be none."""
    (fits,) = problem.fit([build_structure(terms)])
    return fits


def drop_collinear_terms(problem: Problem, terms: Sequence[Term]) -> tuple[list[Term], list[str]]:
    """Return the terms that the rows can tell from those before them, and a message on each of the others."""
    name = functools.cache(problem.table.notation.format_term)
    intercept_count = 1 if problem.model_class.intercept is True else 0
    kept: list[Term] = []
    messages: list[str] = []
    for index, term in enumerate(terms):
        remaining = len(terms) - index
        if remaining > MAX_NOTES and len(kept) + intercept_count >= problem.table.rows:
            messages.append(f"The last {remaining:,} terms, from {name(term)} on, were left out: no rows remain.")
            break
        if fit_structure(problem, [*kept, term]):
            kept.append(term)
        else:
            messages.append(f"The term {name(term)} was left out: {_explain_collinearity(problem, term, kept, name)}.")
    return kept, messages


def _explain_collinearity(problem: Problem, term: Term, kept: list[Term], name: Callable[[Term], str]) -> str:
    """Regress a term on those that were kept, and say which of them it is a combination of."""
    indices, factor = problem.compute_factor([*kept, term])
    column = factor[:, indices[term]]
    if not np.isfinite(column).all():
        raise InputError(
            f"The term {name(term)} is undefined or too large on some rows. Leave out the term, or the rows."
        )

    names_by_index = {0: "the constant"} if problem.model_class.intercept is True else {}
    names_by_index |= {indices[other]: name(other) for other in kept}
    regressors = factor[:, list(names_by_index)]
    weights = np.abs(np.linalg.lstsq(regressors / np.linalg.norm(regressors, axis=0), column, rcond=None)[0])
    threshold = MIN_SHARE * weights.max(initial=0)
    involved = [label for label, weight in zip(names_by_index.values(), weights, strict=True) if weight > threshold]

    if not involved:
        return "it is zero in every row"
    if len(involved) > MAX_NAMED_TERMS:
        return f"these rows cannot tell it from a sum of {len(involved)} others"
    return f"these rows cannot tell it from {' and '.join(involved)}"
