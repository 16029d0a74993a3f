"""Fits the equations that need iteration: those with parameters inside functions, or with a nonlinear noise model.

Each fit is a generator, a `FitTask`. It yields a `FactorRequest`, which is a function that computes a triangular
factor on one block, and is sent that factor for the whole table. It is sent None if the equation is undefined at some
row. `run_fits` answers the requests of a whole batch together, so a round of steps costs one pass over the rows however
many fits there are.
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
from symciper.fitting.driver import Driver
from symciper.fitting.identifiability import is_identifiable
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit, ModelClass
from symciper.fitting.prior import Prior
from symciper.fitting.settings import FITTING_SETTINGS
from symciper.fitting.solver import MAX_SQUARABLE, Iterate, Solver

FLOOR_SHARE = 1e-3  # A descent ends at this share of the loss that round-off alone could cause.


class BlockFactor(NamedTuple):
    """The factor of a Jacobian and its residuals on some rows, and their deviance if the noise model has one."""

    factor: Floats
    deviance: float | None = None


class FittingProblem(Protocol):
    """What a fit needs of `Problem`, which imports this module."""

    model_class: ModelClass
    rows: float
    round_off: float

    def reduce(self, work: Callable[..., Any], merge: Callable[[Any, Any], Any], *arguments: Any) -> Any: ...

    def build_prior(self, equation: Equation) -> Prior | None: ...


FactorRequest = Callable[[DesignColumns], BlockFactor]
FitTask = Generator[FactorRequest, Floats | None, Any]


def run_fits(problem: FittingProblem, tasks: Sequence[FitTask]) -> list[Any]:
    """Run some tasks to their ends, with one pass over the rows for each round of requests. Return their results."""
    drivers: list[Driver[FactorRequest, Floats, Any]] = [Driver(task) for task in tasks]
    waiting = [driver for driver in drivers if not driver.is_done]
    while waiting:
        answers = problem.reduce(_answer_requests, _merge_answers, [driver.request for driver in waiting])
        for driver, answer in zip(waiting, answers, strict=True):
            driver.send(_prepare_factor(answer))
        waiting = [driver for driver in waiting if not driver.is_done]
    return [driver.result for driver in drivers]


def _answer_requests(columns: DesignColumns, requests: list[FactorRequest]) -> list[BlockFactor]:
    return [request(columns) for request in requests]


def _merge_answers(left: list[BlockFactor], right: list[BlockFactor]) -> list[BlockFactor]:
    merged = []
    for first, second in zip(left, right, strict=True):
        factor = linear.factor_matrix(np.vstack([first.factor, second.factor]))
        if first.deviance is None or second.deviance is None:
            merged.append(BlockFactor(factor))
        else:
            merged.append(BlockFactor(factor, first.deviance + second.deviance))
    return merged


def _prepare_factor(answer: BlockFactor) -> Floats | None:
    """Return a factor whose last column has the loss as its sum of squares, or None if the answer is not finite."""
    factor, deviance = answer
    if not np.isfinite(factor).all() or not np.abs(factor[:, -1]).max(initial=0) < MAX_SQUARABLE:
        return None
    if deviance is None:
        return factor
    if not math.isfinite(deviance):
        return None
    return _embed_deviance(factor, deviance)


def _embed_deviance(factor: Floats, deviance: float) -> Floats:
    """Make the residuals' sum of squares equal a deviance, so that the solver can treat it as any other loss.

    The part of the residuals that the Jacobian explains gives the next step, and keeps its direction. The last entry,
    which no step can explain, makes up the rest of the deviance.
    """
    count = factor.shape[1] - 1
    result = np.zeros((count + 1, count + 1))
    result[: min(len(factor), count)] = factor[:count]
    predicted_gain = float(result[:, -1] @ result[:, -1])
    max_gain = max(deviance, 0)
    if predicted_gain > max_gain:
        result[:, -1] *= math.sqrt(max_gain / predicted_gain)
    result[-1, -1] = math.sqrt(max(deviance - predicted_gain, 0))
    return result


def fit_structure(
    problem: FittingProblem, terms: Structure, start: Equation | None, useful_loss: float = math.inf
) -> FitTask:
    """Fit a structure, from a related equation if one is given. The task returns a list of up to two fits.

    If the model class leaves the constant term open, the first fit has one if the start has. A second fit is made the
    other way, if the first failed or suggests that the second could pay.
    """
    intercept = problem.model_class.intercept
    start_has_constant = start is None or start.intercept is not None
    has_constant = start_has_constant if intercept is None else intercept

    first: Fit | None = yield from _fit_from(problem, terms, start, has_constant, useful_loss)
    if first is None and start is not None:
        first = yield from _fit_from(problem, terms, None, has_constant, useful_loss)

    second: Fit | None = None
    if intercept is None and terms:
        if first is None:
            second = yield from _fit_from(problem, terms, start, not has_constant, useful_loss)
        elif _is_worth_switching_constant(problem, first, has_constant):
            second = yield from _fit_from(problem, first.terms, first.equation, not has_constant, useful_loss)
    return [fit for fit in (first, second) if fit is not None]


def _is_worth_switching_constant(problem: FittingProblem, fit: Fit, has_constant: bool) -> bool:
    """Return whether, by a fit's linearization, dropping its constant would cost little or adding one gain much."""
    # With the constant after the other parameters, its row of the factor holds what they leave of its column, and the
    # part of the residuals that lies along that remainder.
    reordered = linear.factor_matrix(fit.factor[:, [*fit.columns[1:], 0, -1]])
    remainder = reordered[fit.parameter_count :, -2:]
    constant_squares, gain = remainder[0] ** 2 if len(remainder) else (0, 0)
    variance = fit.loss / problem.rows
    if has_constant:
        rise = constant_squares * (fit.equation.intercept or 0.0) ** 2
        return bool(rise < FITTING_SETTINGS.drop_constant_threshold * max(variance, problem.round_off))
    return bool(gain > FITTING_SETTINGS.add_constant_threshold * variance > problem.round_off)


def _fit_from(
    problem: FittingProblem, terms: Structure, start: Equation | None, has_constant: bool, useful_loss: float
) -> FitTask:
    """Guess the coefficients by one linear fit near a start's predictions, and descend from there."""
    model_class = problem.model_class
    factor = yield functools.partial(_factor_initial_problem, terms, model_class.link, start)
    if factor is None:
        return None
    columns = list(range(len(terms) + 1))
    (guesses,) = linear.fit_structures(model_class, [terms], factor, [columns], has_constant)
    if not guesses:
        return None

    guess = guesses[0].equation
    tolerance = FITTING_SETTINGS.candidate_tolerance / problem.rows
    noise = model_class.noise
    if guess.fitted_atoms and noise.is_nonlinear and not noise.approximation.is_nonlinear:
        # Under the simpler noise model the solver can solve for the coefficients, so that descent comes first.
        rough_fit = yield from descend(problem, guess, tolerance, useful_loss, rough=True)
        if rough_fit is None:
            return None
        guess = rough_fit.equation
    return (yield from descend(problem, guess, tolerance, useful_loss))


def descend(
    problem: FittingProblem,
    guess: Equation,
    tolerance: float,
    useful_loss: float = math.inf,
    rough: bool = False,
    steps: int | None = None,
) -> FitTask:
    """Optimize all parameters of an equation. The task returns a `Fit`, or None if the rows cannot identify one.

    ``tolerance`` and ``useful_loss`` are those of `Solver`. With ``rough``, the simpler noise model is used.
    """
    model_class = problem.model_class
    if rough:
        model_class = replace(model_class, noise=model_class.noise.approximation)
    offset = _count_missing_constants(guess)
    indices = offset + np.arange(len(guess.parameters))
    is_linear = np.zeros(len(indices), bool)
    is_linear[: guess.coefficient_slice.stop] = model_class.has_linear_residuals
    solver = Solver(
        linear=indices[is_linear],
        nonlinear=indices[~is_linear],
        max_steps=model_class.solver_steps if steps is None else steps,
        tolerance=tolerance,
        loss_floor=FLOOR_SHARE * problem.round_off * problem.rows,
        useful_loss=useful_loss,
    )
    result = yield from follow_descent(solver, guess, rough, problem.build_prior(guess))
    if result is None or not is_identifiable(result.factor[:, indices]):
        return None
    # New parameters can change the order of the terms, and the factor's columns have to follow.
    equation, order = guess.rearrange(result.parameters[offset:].tolist(), key=tuple)
    return Fit(equation, result.loss, result.factor, columns=[0] * offset + indices[order].tolist())


def follow_descent(solver: Solver, start: Equation, rough: bool = False, prior: Prior | None = None) -> FitTask:
    """Turn each vector that a solver's descent yields into a request. The task returns what the descent returns.

    The solver's vector begins with a constant term, whether or not the equation has one.
    """
    offset = _count_missing_constants(start)
    vector = np.array([0.0] * offset + start.parameters)
    descent: Driver[Floats, Floats, Iterate | None] = Driver(solver.descend(vector))
    while not descent.is_done:
        factor = yield from request_factor(start, descent.request[offset:], prior, rough)
        descent.send(factor)
    return descent.result


def request_factor(equation: Equation, parameters: Floats, prior: Prior | None = None, rough: bool = False) -> FitTask:
    """Request the factor of an equation's Jacobian and residuals. The task returns that factor, or None.

    The first column is for a constant term, whether or not the equation has one.
    """
    factor = yield functools.partial(_factor_linearization, equation, parameters, rough)
    if prior is None or factor is None:
        return factor
    return prior.add_to_factor(factor, parameters)


def compute_factor(equation: Equation, parameters: Floats, columns: DesignColumns) -> Floats | None:
    """Return at once what `request_factor` would, without a prior, for rows that are at hand."""
    return _prepare_factor(_factor_linearization(equation, parameters, False, columns))


def _count_missing_constants(equation: Equation) -> int:
    """Return the index of an equation's first parameter in a factor, which always begins with a constant term."""
    return 1 if equation.intercept is None else 0


def _factor_linearization(equation: Equation, parameters: Floats, rough: bool, columns: DesignColumns) -> BlockFactor:
    if rough:
        columns = columns.rough
    linearization = Linearization(columns, equation, parameters)
    jacobian = columns.whiten(linearization.compute_jacobian(constant=True))
    # A derivative may be too large to square, as that of a*exp(r*year) by a is. Plain QR does not square it.
    factor = linear.factor_matrix(np.vstack([jacobian, linearization.compute_weighted_residuals()]).T)
    return BlockFactor(factor, linearization.compute_deviance())


def _factor_initial_problem(
    terms: Structure, link: Link, start: Equation | None, columns: DesignColumns
) -> BlockFactor:
    """Return the factor of a linear problem whose solution is a first guess at the terms' coefficients.

    This is one step of iteratively reweighted least squares. The residuals are linearized about the predictions of
    ``start`` or, without one, about the target itself.
    """
    if columns.scaling.noise.is_nonlinear:
        columns = columns.rough
    noise = columns.scaling.noise
    if link == IDENTITY and (start is None or not noise.is_nonlinear):
        return BlockFactor(linear.factor_block(columns, terms, quick=False))

    total: Floats
    gain: Floats
    residuals: Floats
    if start is None:
        target = columns.block.target
        predictions = np.clip(noise.guess_predictions(target), link.low + 1e-3 * abs(target), link.high)
        total = link.forward.value(predictions)
        residuals, noise_slope = noise.compute_residuals(target, link.inverse.value(total))
        gain = link.compute_derivative(total) * noise_slope
    else:
        linearization = Linearization(columns, start)
        total = linearization.total
        residuals = linearization.residuals
        gain = linearization.apply_gain(np.ones(columns.sample_count))

    working_target = residuals + gain * total
    values = np.vstack([columns.stack((ONE, *terms)) * gain, working_target])
    if start is None:  # A sample whose target is outside the link's domain is left out.
        values = np.where(np.isfinite(working_target), values, 0)
    return BlockFactor(linear.factor_columns(columns.whiten(values)))
