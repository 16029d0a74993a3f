"""The first filling of a form's holes: polynomials that are just good enough to linearize the formula about."""

import itertools
import math
from collections import Counter

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.terms import Term, build_term, centred_column
from symciper.errors import InputError
from symciper.fitting.problem import Problem
from symciper.fitting.solver import Iterate
from symciper.formula.final_fit import stack_bounds
from symciper.formula.fitting import UNDEFINED_FORMULA
from symciper.formula.multistart import find_global_minimum
from symciper.formula.parameters import get_formula_atom, list_starts
from symciper.formula.settings import FORMULA_SETTINGS
from symciper.formula.starts import build_sample_surface, prepare_start
from symciper.knowledge.settings import KNOWLEDGE_SETTINGS
from symciper.knowledge.template import Candidate, Template
from symciper.request.alphabets import find_round_centre


def fit_pilot(template: Template, problem: Problem) -> Candidate:
    """Fit full polynomials of rising degree in the holes, and return the candidate with the least BIC."""
    user_starts = list_starts(template.formula.parameters)
    values = user_starts
    coefficients: list[dict[Term, float]] = [{} for _ in template.holes]
    pilots: list[tuple[float, Candidate]] = []
    for degree in range(KNOWLEDGE_SETTINGS.max_pilot_degree + 1):
        monomials = [_list_monomials(template, columns, degree) for columns in template.holes]
        count = sum(map(len, monomials))
        is_new = count > sum(map(len, coefficients))
        if pilots and (not is_new or count > min(KNOWLEDGE_SETTINGS.max_pilot_coefficients, problem.rows / 3)):
            break
        coefficients = [
            {term: known.get(term, 0.0) for term in terms} for terms, known in zip(monomials, coefficients, strict=True)
        ]
        candidate = _fill(template, coefficients, np.nan_to_num(values).tolist())
        atom = get_formula_atom(candidate.equation.terms)
        low, high = stack_bounds(candidate.named)
        surface = build_sample_surface(problem, atom, low, high)
        minima: list[Iterate | None] = []
        if pilots:
            minima.append(surface.descend(np.array(atom.parameters), FORMULA_SETTINGS.solver_steps))
        if degree <= KNOWLEDGE_SETTINGS.max_guessed_degree:
            minima.append(find_global_minimum(surface, np.append(user_starts, np.full(count, math.nan))))
        best = min((minimum for minimum in minima if minimum is not None), key=lambda m: m.loss, default=None)
        if best is None:
            continue

        start = prepare_start(problem, atom._replace(parameters=tuple(best.parameters.tolist())), low, high)
        values = np.array(start.parameters[: len(user_starts)])
        remaining = iter(start.parameters[len(user_starts) :])
        coefficients = [{term: next(remaining) for term in terms} for terms in monomials]
        rows = len(surface.target)
        bic = rows * math.log(max(best.loss, surface.loss_floor)) + count * math.log(rows)
        pilots.append((bic, _fill(template, coefficients, values.tolist())))
    if not pilots:
        raise InputError(UNDEFINED_FORMULA)
    return min(pilots, key=lambda pilot: pilot[0])[1]


def _list_monomials(template: Template, columns: tuple[int, ...], degree: int) -> list[Term]:
    """Return the constant, and the monomials up to a degree in the centred numeric columns among some."""
    table = template.table
    numeric = [index for index in columns if not table.notation.columns[index].levels and index not in table.unused]
    atoms = [centred_column(index, find_round_centre(table, index)) for index in numeric]
    monomials = (itertools.combinations_with_replacement(atoms, order) for order in range(degree + 1))
    limit = KNOWLEDGE_SETTINGS.max_pilot_coefficients + 1
    return [build_term(dict(Counter(factors))) for factors in itertools.islice(itertools.chain(*monomials), limit)]


def _fill(template: Template, coefficients: list[dict[Term, float]], values: list[float]) -> Candidate:
    fillings = []
    for known in coefficients:
        (_, *terms), (intercept, *slopes) = known.keys(), known.values()
        fillings.append(Equation(template.table.notation, tuple(terms), tuple(slopes), intercept))
    return template.fill(fillings, values)
