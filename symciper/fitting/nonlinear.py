"""Fitting equations with fitted atoms, or with errors that are not normal.

Each fit is a generator that asks for a factor of the rows and is sent it. All of a batch's questions are
answered together, so a round of steps costs one pass however many fits there are.
"""

import functools
import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY, Link
from symciper.algebra.terms import ONE, Structure
from symciper.arrays import Floats
from symciper.fitting import linear
from symciper.fitting.columns import DesignColumns
from symciper.fitting.identifiability import is_identifiable
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit, ModelClass
from symciper.fitting.prior import Prior
from symciper.fitting.settings import FITTING_SETTINGS
from symciper.fitting.solver import SQUARABLE, Solver


class Local(NamedTuple):
    """A factor of some derivatives and the errors, and any deviance."""

    factor: Floats
    deviance: float | None = None


class Passes(Protocol):
    model_class: ModelClass
    rows: float
    round_off: float

    def reduce(self, work: Callable[..., Any], merge: Callable[[Any, Any], Any], *arguments: Any) -> Any: ...

    def prior(self, equation: Equation) -> Prior | None: ...


Question = Callable[[DesignColumns], Local]
Fitting = Generator[Question, Floats | None, Any]


def run_fits(problem: Passes, fittings: Sequence[Fitting]) -> list[Any]:
    """Run some fits to their ends. None is the answer where an equation is undefined."""
    answers: dict[int, Floats | None] = dict.fromkeys(range(len(fittings)))
    done: list[Any] = [None] * len(fittings)
    while answers:
        questions = {}
        for index, answer in answers.items():
            try:
                questions[index] = fittings[index].send(answer)
            except StopIteration as stop:
                done[index] = stop.value
        found = problem.reduce(_answer, _merge, list(questions.values())) if questions else []
        answers = dict(zip(questions, map(_sound, found), strict=True))
    return done


def _sound(local: Local) -> Floats | None:
    """Return a factor whose errors have the misfit as their sum of squares, and still point to the next step."""
    factor, size = local.factor, local.factor.shape[1] - 1
    if not (np.isfinite(factor).all() and math.isfinite(local.deviance or 0)):
        return None
    if not np.abs(factor[:, -1]).max(initial=0) < SQUARABLE:
        return None
    if local.deviance is not None:
        factor = np.zeros((size + 1, size + 1))
        factor[: min(len(local.factor), size)] = local.factor[:size]
        promise = float(factor[:, -1] @ factor[:, -1])
        factor[:, -1] *= math.sqrt(max(local.deviance, 0) / promise) if promise > max(local.deviance, 0) else 1
        factor[-1, -1] = math.sqrt(max(local.deviance - promise, 0))
    return factor


def fits(problem: Passes, terms: Structure, start: Equation | None, bar: float = math.inf) -> Fitting:
    """Fit with a constant or without as the start does, and then the other way if that could pay."""
    wanted = problem.model_class.intercept
    constant = wanted if wanted is not None else start is None or start.intercept is not None
    first: Fit | None = None
    for anchor in (start, None) if start else (None,):
        first = first or (yield from _fit_from(problem, terms, anchor, constant, bar))
    if wanted is not None or not terms:
        return [first] if first else []
    if first is None:
        return list(filter(None, [(yield from _fit_from(problem, terms, start, not constant, bar))]))
    # What the other numbers leave of the constant's derivative, and of the errors along it.
    spare = linear.upper(first.factor[:, [*first.columns[1:], 0, -1]])[first.parameter_count :, -2:]
    (room, gain), variance = spare[0] ** 2 if len(spare) else (0, 0), first.loss / problem.rows
    if constant:
        worth_it = room * (first.equation.intercept or 0.0) ** 2 < 60 * max(variance, problem.round_off)
    else:
        worth_it = gain > 6 * variance > problem.round_off
    second = (yield from _fit_from(problem, first.terms, first.equation, not constant, bar)) if worth_it else None
    return [first, second] if second else [first]


def _fit_from(problem: Passes, terms: Structure, anchor: Equation | None, constant: bool, bar: float) -> Fitting:
    """Solve the linear problem that holds near an anchor's predictions, and descend from there."""
    model_class = problem.model_class
    factor = yield functools.partial(_near, terms, model_class.link, anchor)
    columns = list(range(len(terms) + 1))
    if factor is None or not (guesses := linear.solve(model_class, [terms], factor, [columns], constant)[0]):
        return None
    guess, share = guesses[0].equation, 0.01 / problem.rows
    if (
        guess.fitted_atoms and model_class.noise.is_nonlinear and not model_class.noise.rough.is_nonlinear
    ):  # where coefficients can be solved for
        if (near := (yield from descend(problem, guess, share, bar, rough=True))) is None:
            return None
        guess = near.equation
    return (yield from descend(problem, guess, share, bar))


def descend(
    problem: Passes, guess: Equation, share: float, bar: float = math.inf, rough: bool = False, steps: int | None = None
) -> Fitting:
    """Move an equation's numbers until a step promises less than a share of the misfit."""
    model_class, skip = (
        replace(problem.model_class, noise=problem.model_class.noise.rough) if rough else problem.model_class,
        int(guess.intercept is None),
    )
    places = skip + np.arange(len(guess.parameters))
    direct = np.zeros(len(places), bool)
    direct[: guess.coefficient_slice.stop] = model_class.direct
    floor = 1e-3 * problem.round_off * problem.rows
    solver = Solver(
        places[direct],
        places[~direct],
        FITTING_SETTINGS.solver_steps if steps is None else steps,
        share,
        floor,
        bar=bar,
    )
    found = yield from follow_descent(solver, guess, rough, problem.prior(guess))
    if found is None or not is_identifiable(found.factor[:, places]):
        return None
    equation, order = guess.rearrange(found.parameters[skip:].tolist(), key=tuple)
    return Fit(equation, found.loss, found.factor, [0] * skip + places[order].tolist())


def follow_descent(solver: Solver, start: Equation, rough: bool = False, prior: Prior | None = None) -> Fitting:
    """Follow a solver's descent from an equation. Its vector starts with a constant, whether or not there is one."""
    skip = int(start.intercept is None)
    descent, factor = solver.descent(np.array([0.0] * skip + start.parameters)), None
    try:
        while True:
            factor = yield functools.partial(_at, start, numbers := descent.send(factor)[skip:], rough)
            if prior is not None and factor is not None:
                factor = prior.joined(factor, numbers)
    except StopIteration as stop:
        return stop.value


def local(equation: Equation, numbers: Floats, prior: Prior | None = None) -> Fitting:
    """Ask for the factor of the derivatives by a constant and the other numbers, and of the errors."""
    factor = yield functools.partial(_at, equation, numbers, False)
    return factor if prior is None or factor is None else prior.joined(factor, numbers)


def _at(equation: Equation, numbers: Floats, rough: bool, columns: DesignColumns) -> Local:
    linearization = Linearization(columns := columns.rough if rough else columns, equation, numbers)
    # A derivative may be too large to square, as that of a*exp(r*year) by a is. QR does not square it.
    factor = linear.upper(
        np.vstack([columns.whiten(linearization.jacobian(constant=True)), linearization.weighted_residuals()]).T
    )
    return Local(factor, linearization.deviance())


def _near(terms: Structure, link: Link, anchor: Equation | None, columns: DesignColumns) -> Local:
    """Linearise the errors about an anchor's predictions or, without one, about the target itself."""
    columns = columns.rough if columns.scaling.noise.is_nonlinear else columns
    target, noise = columns.block.target, columns.scaling.noise
    if link == IDENTITY and not (anchor and noise.is_nonlinear):
        return Local(linear.block_triangle(columns, terms, False))
    gain: Floats
    errors: Floats
    if anchor is None:
        total: Floats = link.forward.value(np.clip(noise.guess(target), link.low + 1e-3 * abs(target), link.high))
        errors, slope = noise.residuals(target, link.inverse.value(total))
        gain = link.slope(total) * slope
    else:
        linearization = Linearization(columns, anchor)
        total, errors, gain = (
            linearization.total,
            linearization.residuals,
            linearization.gained(np.ones(columns.samples)),
        )
    rows = np.vstack([columns.stack((ONE, *terms)) * gain, errors + gain * total])
    return Local(linear.triangle(columns.whiten(rows if anchor else np.where(np.isfinite(rows[-1]), rows, 0))))


def _answer(columns: DesignColumns, questions: list[Question]) -> list[Local]:
    return [question(columns) for question in questions]


def _merge(left: list[Local], right: list[Local]) -> list[Local]:
    return [
        Local(
            linear.upper(np.vstack([a.factor, b.factor])),
            None if a.deviance is None or b.deviance is None else a.deviance + b.deviance,
        )
        for a, b in zip(left, right, strict=True)
    ]
