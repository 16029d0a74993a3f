"""Fitting a formula with named parameters, and scoring it as a search would."""

import functools
import math
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import sympy

from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.algebra.notation import Notation
from symciper.algebra.reading import read_terms
from symciper.algebra.shapes.shape import NUMBERS, OPERANDS, shape_from
from symciper.algebra.switches import Larger
from symciper.algebra.terms import Atom, Term, columns_in, compound, indicator, power
from symciper.arrays import Array, Floats
from symciper.data.survey import MAX_LEVELS
from symciper.diagnostics.hazards import with_hazards
from symciper.diagnostics.settings import DIAGNOSTICS_SETTINGS
from symciper.discovery.finishing import finish_fits
from symciper.errors import InputError
from symciper.fitting import nonlinear
from symciper.fitting.columns import DesignColumns
from symciper.fitting.model_class import Fit, ModelClass
from symciper.fitting.problem import Problem
from symciper.fitting.solver import Iterate, Solver
from symciper.formula.diagnosis import doubts
from symciper.formula.multistart import LossSurface, phases_of, solver_for
from symciper.formula.parameters import OwnFormula, bounds_of
from symciper.formula.pricing import check_readable, judge_for, with_numbers
from symciper.formula.settings import FORMULA_SETTINGS
from symciper.formula.thresholds import threshold_formulas
from symciper.noise.counts import Counts
from symciper.noise.likelihood import Noise
from symciper.notes import Note, Topic
from symciper.request.alphabets import build_polynomial_alphabet
from symciper.request.request import Request
from symciper.results.fitted_model import Bits, FittedModel, NamedParameter

FIRST = 2  # of the parameters in the solver's vector, after the constant that is absent and the coefficient that is 1
CLEARLY = 3  # bits, by which another minimum has to be lower to be worth a word


@np.errstate(all="ignore")
def fit_formula(request: Request, formula: OwnFormula) -> FittedModel:
    """Fit a formula. The user's starts are kept to, unless no minimum is reached from them."""
    atom, named, levels = _grouped(formula, request.table.notation)
    check_readable(request, atom.operands)
    starts = np.array([math.nan if one.start is None else one.start for one in formula.parameters.values()])

    def fitted(noise: Noise, starts: Floats, effort: float, group: Term | None) -> FittedModel | None:
        problem = _problem(request, noise)
        numbers = _starts(problem, formula, levels, starts, effort, group)
        return None if numbers is None else _finding(request, problem, atom._replace(parameters=tuple(numbers)), named)

    def best(starts: Floats, effort: float = 1, group: Term | None = None) -> FittedModel | None:
        first, *others = request.noises
        noises = [first, *(noise for noise in others if not noise.why_unsuitable(request.table))]
        found = [fitted(noise, starts, effort, group) for noise in noises]
        credible = (
            one for one in found if one and (one is found[0] or one.statistics.noise.is_credible(one.statistics.sigma))
        )
        return min(credible, key=lambda one: one.bits, default=None)

    found = best(starts)
    if np.isnan(starts).all():
        if not found or _has(found, Topic.ERRORS):
            found = best(starts, FORMULA_SETTINGS.second_effort) or found
        # Groups that go opposite ways cancel in a fit to all rows, so set out from one group alone.
        group = next((level for own in levels for level in own if level), None)
        if group and found and (not _is_sound(found) or _has(found, Topic.ERRORS)):
            other = best(starts, group=group)
            if other and other.bits < found.bits - CLEARLY:
                found = other
    elif not (found and _is_sound(found)):
        afresh = best(starts * math.nan)
        if afresh and (not found or (_is_sound(afresh) and afresh.bits < found.bits)):
            text = "The given starts led to no clear minimum, so others were found from the data."
            found = afresh.with_notes(*afresh.statistics.notes, Note(Topic.SEARCH, text))
    elif _is_poor(found) and (afresh := best(starts * math.nan)) and afresh.bits < found.bits - CLEARLY:
        text = (
            f"The given starts lead to a local minimum, with an RMSE of {found.statistics.rmse:.4g}. "
            f"Leave them out to get {afresh.statistics.rmse:.4g}."
        )
        found = found.with_notes(
            *(n for n in found.statistics.notes if n.topic != Topic.ERRORS), Note(Topic.ERRORS, text)
        )
    return _required(found)


@np.errstate(all="ignore")
def refit_formula(request: Request, model: FittedModel) -> FittedModel:
    """Fit a formula to other rows, from the values that it has."""
    (((atom, _),),), named = model.equation.terms, model.statistics.parameters
    problem, atom = _problem(request, request.noises[0]), atom._replace(parameters=tuple(map(float, atom.parameters)))
    found = _finding(request, problem, atom, named)
    if (not (found and _is_sound(found)) or _is_poor(found)) and len(named) <= FORMULA_SETTINGS.max_guessed_parameters:
        low, high = np.array([one[1:] for one in named]).T
        if start := _landscape(problem, atom, low, high).lowest(np.full(len(named), math.nan)):
            afresh = _finding(request, problem, atom._replace(parameters=tuple(start.parameters)), named)
            if afresh and (not (found and found.statistics.converged) or afresh.bits < found.bits - CLEARLY):
                found = afresh
    return _required(found)


def _problem(request: Request, noise: Noise) -> Problem:
    return Problem(request.table, ModelClass(request.cached(build_polynomial_alphabet), False, noise))


def _is_sound(found: FittedModel) -> bool:
    return found.statistics.converged and not _has(found, Topic.NUMBERS)


def _is_poor(found: FittedModel) -> bool:
    """Whether a lower minimum is worth looking for. Few rows cannot show a pattern in their errors."""
    return (
        _has(found, Topic.ERRORS)
        or found.statistics.r2 < 0.9
        or found.statistics.degrees_of_freedom < DIAGNOSTICS_SETTINGS.few_rows
    )


def _has(found: FittedModel, topic: Topic) -> bool:
    return any(note.topic == topic for note in found.statistics.notes)


def _required(found: FittedModel | None) -> FittedModel:
    if found is None:
        raise InputError(
            "The formula is undefined or too large on some rows, for every value of its parameters that was tried. "
            "Look for a division by zero, or a root or logarithm of a number below zero, or widen the bounds."
        )
    return found


def _grouped(
    formula: OwnFormula, notation: Notation
) -> tuple[Atom, tuple[NamedParameter, ...], list[list[Term | None]]]:
    """Return the formula with a number for each level of each parameter, their names, and each one's indicator."""
    categories = {column.name: index for index, column in enumerate(notation.columns) if column.levels}
    operands, named, levels, sums = list(formula.operands), list[NamedParameter](), [], {}
    for symbol, (name, parameter) in zip(formula.shape.parameters, formula.parameters.items(), strict=True):
        own: dict[str, Term | None] = {name: None}
        if parameter.by is not None:
            if parameter.by not in categories:
                raise InputError(f"{name!r} is to vary by {parameter.by!r}, which has over {MAX_LEVELS} levels.")
            column = notation.columns[index := categories[parameter.by]]
            labels = (column.label(level).removeprefix(column.name) for level in range(len(column.levels or ())))
            own = {name + label: power(indicator(index, level)) for level, label in enumerate(labels)}
        if len(named) + len(own) > len(NUMBERS):
            raise InputError(f"A formula may have {len(NUMBERS)} values, counting each level's. Fit the groups apart.")
        operands += [term for term in own.values() if term and term not in operands]
        marks = (OPERANDS[operands.index(term)] if term else 1 for term in own.values())
        sums[symbol] = sympy.Add(*(number * mark for number, mark in zip(NUMBERS[len(named) :], marks, strict=False)))
        named += [NamedParameter(label, *bounds_of(parameter)) for label in own]
        levels.append(list(own.values()))
    return compound(shape_from(formula.shape.template.xreplace(sums)), *operands), tuple(named), levels


def _landscape(problem: Problem, atom: Atom, low: Floats, high: Floats, level: Term | None = None) -> LossSurface:
    """Return the misfit on enough rows to find starts by: of all levels, or of one."""
    columns = problem.sample
    rows = np.flatnonzero(np.ones(columns.samples) if level is None else columns.operand(level))
    if not atom.shape.template.has(sympy.sin, sympy.cos):  # a faint wave shows only in many rows
        rows = rows[: FORMULA_SETTINGS.starting_rows]
    return _landscape_on(problem, columns, rows, atom, low, high)


def _landscape_on(
    problem: Problem, columns: DesignColumns, rows: Array, atom: Atom, low: Floats, high: Floats
) -> LossSurface:
    operands = np.array([columns.operand(term)[rows] for term in atom.operands])
    root = np.ones(len(rows)) if columns.root_weights is None else columns.root_weights[rows]
    target, floor = columns.block.target[rows], problem.round_off * len(rows)
    return LossSurface(atom.shape, operands, target, root, low, high, floor, problem.table.rows)


def _starts(
    problem: Problem,
    formula: OwnFormula,
    levels: list[list[Term | None]],
    starts: Floats,
    effort: float,
    group: Term | None,
) -> list[float] | None:
    """Find the numbers for all rows or for one ``group``, and then for each level those that it has to itself."""
    pooled, (low, high) = (
        compound(formula.shape, *formula.operands),
        np.array(list(map(bounds_of, formula.parameters.values()))).T,
    )
    if (shared := _landscape(problem, pooled, low, high, group).lowest(starts, effort)) is None:
        return None
    found: dict[Term | None, Floats] = {None: shared.parameters}
    for level in dict.fromkeys(level for own in levels for level in own if level):
        varies = np.array([level in own for own in levels])
        least, most = np.where(varies, [low, high], shared.parameters)
        landscape = _landscape(problem, pooled, least, most, level)
        near = (
            landscape.descended(shared.parameters, FORMULA_SETTINGS.solver_steps) if len(landscape.target) > 1 else None
        )
        far = near and landscape.lowest(starts, effort / FORMULA_SETTINGS.guessing_patience)
        # Groups are best told alike, with the same signs, unless another spelling fits clearly better.
        found[level] = (far if far and near and far.loss < 0.99 * near.loss else near or shared).parameters
    return [float(found[level][place]) for place, own in enumerate(levels) for level in own]


def _prepare_start(problem: Problem, atom: Atom, low: Floats, high: Floats) -> Atom:
    """Do what the last descent cannot: place the steps, and bring the mean of counts above 0."""
    has_steps, is_counts = bool(threshold_formulas(atom.shape)), isinstance(problem.model_class.noise, Counts)
    if not (has_steps or is_counts):
        return atom
    columns = problem.in_memory
    landscape = _landscape_on(problem, columns, np.arange(columns.samples), atom, low, high)
    numbers = landscape.place_steps(np.array(atom.parameters))
    if is_counts:
        numbers = landscape.reweight(numbers)
    return atom._replace(parameters=tuple(numbers.tolist()))


def _finding(request: Request, problem: Problem, atom: Atom, named: tuple[NamedParameter, ...]) -> FittedModel | None:
    """Descend on all rows, and say what the end of that is worth."""
    low, high = np.array([one[1:] for one in named]).T
    atom = _prepare_start(problem, atom, low, high)
    floor, share = 1e-6 * problem.round_off * problem.rows, 1e-22 if problem.table.in_memory else 1e-4 / problem.rows
    solver = solver_for(atom.shape, low, high, FORMULA_SETTINGS.solver_steps, share, floor, FIRST)
    if problem.model_class.noise.is_nonlinear:
        solver = replace(
            solver,
            linear=solver.linear[:0],
            others=FIRST + np.flatnonzero(low < high),
            bounds=(low[low < high], high[low < high]),
        )
    start = Equation(problem.table.notation, (power(atom),), (1.0,), None)
    (found,) = nonlinear.run_fits(problem, [nonlinear.follow_descent(solver, start)])
    if found is None:
        return None
    numbers, free = found.parameters[FIRST:].tolist(), np.flatnonzero(low < high)
    for place in phases_of(atom.shape):  # far from the origin, a slight change of frequency moves one by many turns
        if abs(numbers[place] - atom.parameters[place]) > math.pi and np.isinf([low[place], high[place]]).all():
            numbers[place] = math.remainder(numbers[place], math.tau)
    equation = start.with_parameters([Exact(Fraction(1)), *numbers])
    fit = Fit(equation, found.loss, found.factor, list(range(FIRST + len(named))), free=(1 + free).tolist())
    converged = _has_converged(solver, found, problem, 1 if atom.shape.template.has(Larger, sympy.Abs) else 0.1)
    notes = *request.table.notes(columns_in(equation.terms)), *doubts(fit, named, problem, converged)
    (model,) = finish_fits(problem, [(fit, _bits(request, problem, fit))], request.options.score_name, 0, notes)
    spread = model.statistics.covariance_root * (1 if converged else math.nan)
    statistics = replace(model.statistics, covariance_root=spread, parameters=named, converged=converged)
    return with_hazards(problem, FittedModel(model.equation, statistics))


def _has_converged(solver: Solver, found: Iterate, problem: Problem, share: float) -> bool:
    """Whether one more step would move the numbers by under a share of a standard error.

    A kink may be best right at a row, where the slopes on either side promise a little that is not there.
    """
    sizes = np.hypot.reduce(np.abs(found.factor))  # a derivative may be too small to square
    sizes[-1] = sizes[sizes < sys.float_info.min] = 1
    factor, following = found.factor / sizes, found.following * sizes[solver.linear, None] / sizes[solver.others]
    if not (np.isfinite(factor).all() and np.isfinite(following).all()):  # it ran into the end of a float's range
        return False
    promise = solver.promise(found._replace(factor=factor, following=following))
    # Where the linear numbers can stand in for all the others, that promise is one of round-off alone.
    design = factor[:, [*solver.linear, *solver.others]]
    unbounded = np.square(design @ np.linalg.lstsq(design, factor[:, -1], rcond=1e-14)[0]).sum()
    return bool(min(promise, unbounded) <= share**2 * found.loss / problem.rows + problem.round_off * problem.rows)


def _bits(request: Request, problem: Problem, fit: Fit) -> Bits:
    """Price a formula by the terms that it multiplies out to, and by its own count of numbers."""
    notation, (((atom, _),),) = problem.table.notation, fit.terms
    # The values for further levels are paid for as numbers, and need no terms of their own.
    firsts = {term[0][0].column: term for term in reversed(atom.operands)}
    operands = [
        notation.term(t) if t[0][0].level is None else sympy.S(int(firsts[t[0][0].column] == t)) for t in atom.operands
    ]
    summands = sympy.Add.make_args(
        atom.shape.substitute(operands, [sympy.Float(value or 1.0, 17) for value in atom.parameters])
    )
    try:
        terms = tuple(map(functools.partial(with_numbers, request), read_terms(summands, notation)))
    except InputError:
        terms = fit.terms
    constant = any(summand.is_number for summand in summands) and bool(fit.free)
    priced = Equation(notation, terms, (1.0,) * len(terms), 1.0 if constant else None)
    scorer = judge_for(request, terms, problem.model_class.noise, constant)
    return scorer.split_bits([Fit(priced, fit.loss, fit.factor, [0] * (1 + len(fit.free or ()) - constant))])[0]
