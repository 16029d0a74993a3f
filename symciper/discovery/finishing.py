"""From fits, in a problem's scaled atoms, to findings in the user's units."""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.pieces import Place, breaks_in, is_held
from symciper.algebra.terms import Term, without_parameters
from symciper.arrays import Floats
from symciper.errors import InputError
from symciper.fitting import polish
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.identifiability import Identifiability
from symciper.fitting.linear import norms, upper
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.notes import Note
from symciper.piecewise.breakpoints import errors_of, located
from symciper.piecewise.paired_kinks import vee_spread
from symciper.results.fitted_model import Bits, FitStatistics, FittedModel


def finish_fits(
    problem: Problem,
    fits: Sequence[tuple[Fit, Bits]],
    score: str,
    choices: int,
    notes: tuple[Note, ...],
    order: Sequence[Term] = (),
    witness: Problem | None = None,
) -> list[FittedModel]:
    """Make a finding of each fit. The first one's numbers are refined to the last digit.

    Parameters
    ----------
    order
        The order in which to show terms, if not by degree.
    witness
        Where to measure the errors, if there is no time for all rows.
    """
    first = located(problem, fits[0][0])
    finished = [polish.refined(problem, first) if first is fits[0][0] else first, *(fit for fit, _ in fits[1:])]
    squares, largest, variance = polish.errors(witness or problem, finished)
    dispersions = polish.squares(witness or problem, finished, problem.rows)
    table, model_class, models = problem.table, problem.model_class, []
    given = {without_parameters(term): place for place, term in enumerate(order)}

    def shown(term: Term) -> tuple[object, ...]:
        return given.get(without_parameters(term), 0), model_class.alphabet.cost(term), [(a, -e) for a, e in term]

    for fit, (_, bits), square, worst, (step, informative) in zip(
        finished, fits, squares.tolist(), largest.tolist(), dispersions, strict=True
    ):
        scales = np.ones(len(fit.equation.parameters))
        numbers, signs = (
            fit.equation.canonical_parameters() if fit.free is None else (fit.equation.parameters, scales.copy())
        )
        scales[fit.equation.coefficient_slice] = list(map(problem.scaling.scale, fit.terms))
        _check_range(fit.equation, scales)
        equation, places = fit.equation.rearrange(
            [n if s == 1 else n / s for n, s in zip(numbers, scales.tolist(), strict=True)], shown
        )
        spread, rank = _unit_spread(fit)
        vee_errors: dict[Place, float] = {}
        if fit is finished[0] and not model_class.requirements:
            spread, vee_errors = vee_spread(problem, fit) or (spread, {})
        places_held = breaks_in(fit.terms, is_held)
        freedom = problem.rows - rank - len(places_held)
        informative_freedom = freedom - (problem.rows - informative)
        if informative < problem.rows and informative_freedom < 1:
            scatter = 1.0  # too few rows have counts to show that they vary by more than Poisson's
        else:
            scatter = model_class.noise.scatter(step, informative, informative_freedom)
            freedom = freedom if informative == problem.rows else float(round(informative_freedom))
        # Error bars are absolute: they, and not the scatter, say how sure the numbers are.
        spread *= (size := problem.scaling.typical_error if model_class.noise.known else scatter)
        errors = (
            errors_of(problem, fit.equation, size**2 + problem.round_off)
            if fit is finished[0] and not model_class.requirements
            else {}
        )
        errors |= {vee: size * error for vee, error in vee_errors.items()}
        statistics = FitStatistics(
            table.rows,
            freedom,
            math.sqrt(square),
            1 - square / variance if variance > problem.round_off else float(square <= problem.round_off),
            worst,
            model_class.noise,
            scatter / problem.scaling.typical_error,
            (spread * (signs / scales)[:, None])[places],
            (_reach(problem, fit) * scales)[places],
            table.low,
            table.high,
            tuple(map(model_class.alphabet.cost, equation.terms)),
            score,
            bits,
            choices,
            notes,
            outliers=tuple(position for position, _ in table.outliers),
            required=bool(model_class.requirements),
            break_errors=tuple(errors.get(place, math.nan) for place in places_held),
        )
        models.append(FittedModel(equation, statistics))
    return models


def _reach(problem: Problem, fit: Fit) -> Floats:
    """Return the root mean square of each number's derivative. That of a formula's may be too small to square."""
    noise, rows = problem.model_class.noise, problem.table.sample
    if noise.ordered or (
        noise.is_nonlinear and not noise.proportional
    ):  # the fit's own are not those of the prediction
        slopes = Linearization(DesignColumns(rows, ColumnScaling(problem.scaling.scales)), fit.equation).jacobian()
        return np.asarray(np.hypot.reduce(np.abs(slopes.T)) / math.sqrt(len(rows)))
    sizes = norms(fit.design) if fit.free is None else np.hypot.reduce(np.abs(replace(fit, free=None).design))
    return sizes / math.sqrt(problem.rows)


def _unit_spread(fit: Fit) -> tuple[Floats, int]:
    """Return a root of the numbers' covariance for errors of 1, and how many of them the rows can tell apart."""
    if fit.free is None:
        return np.linalg.inv(upper(fit.design)), len(fit.equation.parameters)
    identifiability = Identifiability(fit.design)
    spread = np.zeros((len(fit.equation.parameters),) * 2)
    spread[np.ix_(fit.free, fit.free)] = identifiability.covariance_root()
    return spread, identifiability.rank


def _check_range(equation: Equation, scales: Floats) -> None:
    for (coefficient, term), scale in zip(equation.summands, scales[equation.coefficient_slice], strict=True):
        if coefficient and not all(sys.float_info.min < abs(size) < math.inf for size in (coefficient / scale, scale)):
            raise InputError(
                f"The term {equation.notation.name(term)} or its coefficient is beyond the range of a float, "
                "1e-308 to 1e308. Measure its columns in units that bring them nearer to 1."
            )
