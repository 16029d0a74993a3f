"""Fitting a formula with named parameters, and scoring it as a search would."""

import functools
import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np
import sympy

from symciper import budgets
from symciper.algebra.equation import Equation
from symciper.algebra.exact import Exact
from symciper.algebra.links import IDENTITY
from symciper.algebra.notation import Notation
from symciper.algebra.reading import read_terms
from symciper.algebra.shapes.shape import NUMBERS, OPERANDS, shape_from
from symciper.algebra.terms import Atom, Term, columns_in, compound, indicator, power
from symciper.arrays import Floats
from symciper.data.layout import MAX_LEVELS
from symciper.errors import InputError, SymciperWarning, listing
from symciper.findings.build import findings_of
from symciper.findings.evidence import Bits, Finding, Named
from symciper.fitting import nonlinear
from symciper.fitting.form import Fit, Form
from symciper.fitting.linear import norms
from symciper.fitting.multistart import Landscape, solver_for
from symciper.fitting.problem import Problem
from symciper.fitting.solver import Position, Solver
from symciper.noise.likelihood import Noise
from symciper.notes import Note, Topic
from symciper.request.demands import Request
from symciper.request.parameters import OwnFormula, bounds_of
from symciper.search.pricing import check_readable, judge_for, with_numbers

FIRST = 2  # of the parameters in the solver's vector, after the constant that is absent and the coefficient that is 1


@np.errstate(all="ignore")
def fit_formula(request: Request, formula: OwnFormula) -> Finding:
    """Fit a formula. The user's starts are kept to, unless no minimum is reached from them."""
    atom, named, levels = _grouped(formula, request.table.notation)
    check_readable(request, atom.operands)
    starts = np.array([math.nan if one.start is None else one.start for one in formula.parameters.values()])

    def fitted(noise: Noise, starts: Floats) -> Finding | None:
        problem = _problem(request, noise)
        numbers = _starts(problem, formula, levels, starts)
        return None if numbers is None else _finding(request, problem, atom._replace(numbers=tuple(numbers)), named)

    def best(starts: Floats) -> Finding | None:
        first, *others = request.options.noises
        found = [fitted(first, starts), *(fitted(noise, starts) for noise in others if not noise.fault(request.table))]
        credible = (
            one for one in found if one and (one is found[0] or one.evidence.noise.is_credible(one.evidence.sigma))
        )
        return min(credible, key=lambda one: one.bits, default=None)

    found = best(starts)
    if np.isfinite(starts).any() and not (found and _is_sound(found)):
        afresh = best(starts * math.nan)
        if afresh and (not found or (_is_sound(afresh) and afresh.bits < found.bits)):
            text = "The given starts led to no clear minimum, so others were found from the data."
            found = afresh.with_notes(*afresh.evidence.notes, Note(Topic.SEARCH, text))
    return _announced(found)


@np.errstate(all="ignore")
def refit_formula(request: Request, finding: Finding) -> Finding:
    """Fit a formula to other rows, from the values that it has."""
    (((atom, _),),), named = finding.equation.terms, finding.evidence.parameters
    problem, atom = _problem(request, request.options.noises[0]), atom._replace(numbers=tuple(map(float, atom.numbers)))
    found = _finding(request, problem, atom, named)
    if not (found and _is_sound(found)) and len(named) <= budgets.GUESSED_NUMBERS:
        low, high = np.array([one[1:] for one in named]).T
        if start := _landscape(problem, atom, low, high).lowest(np.full(len(named), math.nan)):
            found = _finding(request, problem, atom._replace(numbers=tuple(start.numbers)), named) or found
    return _announced(found)


def _problem(request: Request, noise: Noise) -> Problem:
    return Problem(request.table, Form(request.polynomial_alphabet(), False, IDENTITY, noise))


def _is_sound(found: Finding) -> bool:
    return found.evidence.converged and all(note.topic != Topic.NUMBERS for note in found.evidence.notes)


def _announced(found: Finding | None) -> Finding:
    if found is None:
        raise InputError(
            "The formula is undefined or too large on some rows, for every value of its parameters that was tried. "
            "Look for a division by zero, or a root or logarithm of a number below zero, or widen the bounds."
        )
    for note in found.evidence.notes:
        if note.topic == Topic.NUMBERS:
            warnings.warn(note.text, SymciperWarning, stacklevel=5)
    return found


def _grouped(formula: OwnFormula, notation: Notation) -> tuple[Atom, tuple[Named, ...], list[list[Term | None]]]:
    """Return the formula with a number for each level of each parameter, their names, and each one's indicator."""
    categories = {column.name: index for index, column in enumerate(notation.columns) if column.levels}
    operands, named, levels, sums = list(formula.operands), list[Named](), [], {}
    for symbol, (name, parameter) in zip(formula.shape.numbers, formula.parameters.items(), strict=True):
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
        named += [Named(label, *bounds_of(parameter)) for label in own]
        levels.append(list(own.values()))
    return compound(shape_from(formula.shape.template.xreplace(sums)), *operands), tuple(named), levels


def _landscape(problem: Problem, atom: Atom, low: Floats, high: Floats, level: Term | None = None) -> Landscape:
    columns = problem.sample
    rows = np.flatnonzero(np.ones(columns.samples) if level is None else columns.operand(level))[
        : budgets.STARTING_ROWS
    ]
    operands = np.array([columns.operand(term)[rows] for term in atom.operands])
    root = np.ones(len(rows)) if columns.root is None else columns.root[rows]
    return Landscape(atom.shape, operands, columns.block.target[rows], root, low, high, problem.floor * len(rows))


def _starts(
    problem: Problem, formula: OwnFormula, levels: list[list[Term | None]], starts: Floats
) -> list[float] | None:
    """Find the numbers for all rows together, and then for each level those that it has to itself."""
    pooled, (low, high) = (
        compound(formula.shape, *formula.operands),
        np.array(list(map(bounds_of, formula.parameters.values()))).T,
    )
    if (shared := _landscape(problem, pooled, low, high).lowest(starts)) is None:
        return None
    found: dict[Term | None, Floats] = {None: shared.numbers}
    for level in dict.fromkeys(level for own in levels for level in own if level):
        varies = np.array([level in own for own in levels])
        least, most = np.where(varies, [low, high], shared.numbers)
        landscape = _landscape(problem, pooled, least, most, level)
        near = landscape.descended(shared.numbers, budgets.FORMULA_STEPS) if len(landscape.target) > 1 else None
        far = near and landscape.lowest(starts, patience=1)
        # Groups are best told alike, with the same signs, unless another spelling fits clearly better.
        found[level] = (far if far and near and far.misfit < 0.99 * near.misfit else near or shared).numbers
    return [float(found[level][place]) for place, own in enumerate(levels) for level in own]


def _finding(request: Request, problem: Problem, atom: Atom, named: tuple[Named, ...]) -> Finding | None:
    """Descend on all rows, and say what the end of that is worth."""
    low, high = np.array([one[1:] for one in named]).T
    floor, share = 1e-6 * problem.floor * problem.rows, 1e-22 if problem.table.complete else 1e-4 / problem.rows
    solver = solver_for(atom.shape, low, high, budgets.FORMULA_STEPS, share, floor, FIRST)
    if problem.form.noise.errors:
        solver = replace(
            solver,
            linear=solver.linear[:0],
            others=FIRST + np.flatnonzero(low < high),
            bounds=(low[low < high], high[low < high]),
        )
    start = Equation(problem.table.notation, (power(atom),), (1.0,), None)
    (found,) = nonlinear.answered(problem, [nonlinear.followed(solver, start)])
    if found is None:
        return None
    equation, free = (
        start.with_numbers([Exact(Fraction(1)), *found.numbers[FIRST:].tolist()]),
        np.flatnonzero(low < high),
    )
    fit = Fit(equation, found.misfit, found.factor, list(range(FIRST + len(named))), free=(1 + free).tolist())
    converged = _has_converged(solver, found, problem)
    notes = *request.table.notes(columns_in(equation.terms)), *_doubts(fit, named, problem, converged)
    (finding,) = findings_of(problem, [(fit, _bits(request, problem, fit))], request.options.score_name, 0, notes)
    spread = finding.evidence.spread * (1 if converged else math.nan)
    return Finding(finding.equation, replace(finding.evidence, spread=spread, parameters=named, converged=converged))


def _has_converged(solver: Solver, found: Position, problem: Problem) -> bool:
    """Whether one more step would move the numbers by under a tenth of a standard error."""
    return bool(solver.promise(found) <= 0.01 * found.misfit / problem.rows + problem.floor * problem.rows)


def _doubts(fit: Fit, named: tuple[Named, ...], problem: Problem, converged: bool) -> Iterator[Note]:
    values, free = np.array(fit.equation.numbers[1:]), np.array(fit.free, dtype=int) - 1
    if not converged:
        text = "The fit did not converge, so these numbers are not its result. Give starts or bounds, or simplify it."
        yield Note(Topic.NUMBERS, text)
    for place in free.tolist():
        name, low, high = named[place]
        if values[place] in (low, high):
            side = "low" if values[place] == low else "high"
            text = f"{name!r} sits on its {side} bound, {values[place]:g}, so the intervals are only a guide."
            yield Note(Topic.BOUNDS, f"{text} Widen the bound, or fix the parameter there.")
    if not len(free):
        return
    # A number is loose if moving it by its own size, with the others making up for that, changes next to nothing.
    sizes, noise = norms(fit.design), max(problem.scatter(fit), problem.floor**0.5)
    _, strengths, directions = np.linalg.svd(fit.design / np.where(sizes, sizes, 1))
    idle = (sizes * np.abs(values[free]) < 1e-6 * noise) & ((values[free] != 0) | (sizes == 0))
    idle[np.isin(free + 1, 1 + np.array(fit.terms[0][0][0].shape.linear_among(free.tolist()), dtype=int))] &= False
    for name in (named[place].name for place in free[idle | (sizes == 0)]):
        yield Note(
            Topic.NUMBERS, f"{name!r} has no effect on these rows, so its value means nothing. Fix it, or drop it."
        )
    tangled = np.zeros(len(free), bool)
    for strength, direction in zip(np.pad(strengths, (0, len(free) - len(strengths))), directions, strict=True):
        share = np.abs(direction) * (sizes > 0)
        loose = share > 1e-4 if strength < 1e-9 else share * noise > 3 * strength * sizes * np.abs(values[free])
        tangled |= loose & (strength < 0.01) & (loose.sum() > 1)
    if tangled.any():
        names = listing(named[place].name for place in free[tangled])
        text = f"These rows cannot tell {names} apart: only a combination of them is fixed. Fix one, or merge them."
        yield Note(Topic.NUMBERS, text)
    if fit.misfit > 1.001 * problem.total + problem.floor * problem.rows:
        yield Note(Topic.NUMBERS, "The formula fits worse than a constant. Check it, its bounds and its starts.")


def _bits(request: Request, problem: Problem, fit: Fit) -> Bits:
    """Price a formula by the terms that it multiplies out to, and by its own count of numbers."""
    notation, (((atom, _),),) = problem.table.notation, fit.terms
    # The values for further levels are paid for as numbers, and need no terms of their own.
    firsts = {term[0][0].column: term for term in reversed(atom.operands)}
    operands = [
        notation.term(t) if t[0][0].level is None else sympy.S(int(firsts[t[0][0].column] == t)) for t in atom.operands
    ]
    summands = sympy.Add.make_args(
        atom.shape.filled(operands, [sympy.Float(value or 1.0, 17) for value in atom.numbers])
    )
    try:
        terms = tuple(map(functools.partial(with_numbers, request), read_terms(summands, notation)))
    except InputError:
        terms = fit.terms
    constant = any(summand.is_number for summand in summands) and bool(fit.free)
    priced = Equation(notation, terms, (1.0,) * len(terms), 1.0 if constant else None)
    judge = judge_for(request, terms, IDENTITY, problem.form.noise, constant)
    return judge.parts([Fit(priced, fit.misfit, fit.factor, [0] * (1 + len(fit.free or ()) - constant))])[0]
