"""From fits, in a problem's scaled atoms, to models in the user's units."""

import math
import sys
from collections.abc import Sequence
from typing import Literal

import numpy as np

from symciper.algebra.terms import Term, in_denominator
from symciper.arrays import Floats
from symciper.errors import InputError
from symciper.fitting import polish
from symciper.fitting.form import Fit
from symciper.fitting.linear import norms
from symciper.fitting.problem import Problem
from symciper.model import waves
from symciper.model.equation import Equation
from symciper.model.evidence import Bits, Evidence
from symciper.model.model import Model


def build_models(
    problem: Problem,
    fits: Sequence[tuple[Fit, Bits]],
    score: str,
    choices: int,
    notes: tuple[str, ...],
    order: Sequence[Term] | None = None,
    witness: Problem | None = None,
) -> list[Model]:
    """Make a model of each fit. The first one's numbers are refined to the last digit.

    Parameters
    ----------
    order
        The order in which to show terms, if not by degree.
    witness
        Where to measure the errors, if there is no time for all rows.
    """
    finished = [polish.refined(problem, fits[0][0]), *(fit for fit, _ in fits[1:])]
    squares, largest, variance = polish.errors(witness or problem, finished)
    table, form, models = problem.table, problem.form, []
    noise: Literal["absolute", "relative", "error bars"] = (
        "relative" if form.relative else "absolute" if table.sample.sigma is None else "error bars"
    )
    for fit, (_, bits), square, worst in zip(finished, fits, squares.tolist(), largest.tolist(), strict=True):
        shown = sorted(fit.terms, key=order.index if order else lambda term: _by_degree(problem, term))
        shown.sort(key=in_denominator)
        constant = int(fit.intercept is not None)
        places = [*range(constant), *(constant + fit.terms.index(term) for term in shown)]
        places += range(len(places), constant + fit.parameters)
        scales = np.ones(len(places))
        scales[constant : constant + len(shown)] = [problem.recipe.scale(term) for term in shown]
        coefficients = np.array([fit.coefficients[fit.terms.index(term)] for term in shown])
        coefficients = _unscaled(problem, shown, coefficients, scales[constant : constant + len(shown)])
        numbers = tuple(coefficients.tolist()), fit.intercept
        equation, turn = waves.upright(Equation(table.notation, tuple(shown), *numbers, form.link, table.named))
        freedom = problem.rows - len(places)
        scatter = math.sqrt(fit.rss / freedom) if freedom > 0 else math.nan
        factor = polish.own_factor(fit)
        # Error bars are absolute: they, and not the scatter, say how sure the numbers are.
        spread = np.linalg.inv(factor) * (problem.recipe.typical_error if noise == "error bars" else scatter)
        evidence = Evidence(
            table.rows,
            freedom,
            math.sqrt(square),
            1 - square / variance if variance > problem.floor else float(square <= problem.floor),
            worst,
            noise,
            scatter / problem.recipe.typical_error,
            turn @ (spread[places] / scales[:, None]),
            np.abs(turn) @ (norms(factor)[places] * scales) / math.sqrt(problem.rows),
            table.low,
            table.high,
            tuple(map(form.alphabet.cost, shown)),
            score,
            bits,
            choices,
            notes,
        )
        models.append(Model(equation, evidence))
    return models


def _unscaled(problem: Problem, terms: Sequence[Term], coefficients: Floats, scales: Floats) -> Floats:
    """Return coefficients in the user's units, unless one of them or its term is beyond the range of a float."""
    values = coefficients / scales
    for term, scaled, *sizes in zip(terms, coefficients, np.abs(values), scales, strict=True):
        if scaled and not all(sys.float_info.min < size < math.inf for size in sizes):
            raise InputError(
                f"The term {problem.table.notation.name(term)} or its coefficient is beyond the range of a float, "
                "1e-308 to 1e308. Measure its columns in units that bring them nearer to 1."
            )
    return values


def _by_degree(problem: Problem, term: Term) -> tuple[object, ...]:
    return problem.form.alphabet.cost(term), [(atom, -exponent) for atom, exponent in term]
