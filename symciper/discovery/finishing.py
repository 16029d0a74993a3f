"""Turning fits into fitted models.

A `Fit` has coefficients for a problem's scaled atoms, and only what a search needs. A `FittedModel` has coefficients in
the user's units, its terms in the order in which they are shown, and its statistics: RMSE, R², degrees of freedom and
the covariance of its parameters.
"""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY
from symciper.algebra.pieces import Breakpoint, is_fixed_break, list_breakpoints
from symciper.algebra.terms import Term, erase_parameters
from symciper.arrays import Floats
from symciper.errors import InputError
from symciper.fitting import censoring, polish
from symciper.fitting.columns import ColumnScaling, DesignColumns
from symciper.fitting.identifiability import Identifiability
from symciper.fitting.linear import compute_norms, factor_matrix
from symciper.fitting.linearization import Linearization
from symciper.fitting.model_class import Fit
from symciper.fitting.problem import Problem
from symciper.notes import Note
from symciper.piecewise.breakpoints import compute_breakpoint_errors, fit_breakpoints
from symciper.piecewise.paired_kinks import estimate_kink_pair_uncertainty
from symciper.results.comparison.likelihood import LikelihoodSummarizer
from symciper.results.fitted_model import Bits, FitStatistics, FittedModel, Profiles


class Conversion(NamedTuple):
    """An equation in the user's units, and how its parameters follow from those of the fit.

    Each parameter of the fit is multiplied by its sign and divided by its scale. ``order`` then indexes the results.
    """

    equation: Equation
    signs: Floats
    scales: Floats
    order: list[int]


class _Uncertainty(NamedTuple):
    """The uncertainty of a fit, in the problem's scaled units.

    Attributes
    ----------
    scatter
        The estimated standard deviation of the weighted residuals.
    covariance_root
        A matrix R such that R Rᵀ is the covariance of the parameters.
    breakpoint_errors
        The standard error of each breakpoint that is held fixed, or NaN where there is none.
    parameter_count
        The number of parameters that the rows determine, with those breakpoints.
    """

    degrees_of_freedom: float
    scatter: float
    covariance_root: Floats
    breakpoint_errors: tuple[float, ...]
    parameter_count: int


def finish_fits(
    problem: Problem,
    fits: Sequence[tuple[Fit, Bits]],
    score: str,
    candidate_count: int,
    notes: tuple[Note, ...],
    order: Sequence[Term] = (),
    sample_problem: Problem | None = None,
) -> list[FittedModel]:
    """Return a fitted model for each fit. The parameters of the first fit are refined to the last digit.

    Parameters
    ----------
    problem
        The problem that the fits were made on.
    fits
        Each fit, with its description length.
    score
        The name of the score that gave those lengths.
    candidate_count
        How many terms the search could choose from, or 0 if the user gave the terms.
    notes
        The notes that every model gets.
    order
        The order in which to show the terms, if not by degree.
    sample_problem
        A problem on fewer rows on which to measure the residuals, if there is no time for all rows.
    """
    final_fits = [fit for fit, _ in fits]
    final_fits[0] = _refine(problem, final_fits[0])
    measured_problem = problem if sample_problem is None else sample_problem
    mean_squares, max_errors, target_variance = polish.measure_residuals(measured_problem, final_fits)
    sums_of_squares = polish.compute_dispersion_sums(measured_problem, final_fits, problem.rows)

    table = problem.table
    model_class = problem.model_class
    positions = {erase_parameters(term): position for position, term in enumerate(order)}

    summarizer = LikelihoodSummarizer(problem)
    models = []
    for index, fit in enumerate(final_fits):
        _, bits = fits[index]
        mean_square = float(mean_squares[index])
        sum_of_squares, effective_rows = sums_of_squares[index]
        conversion = convert_to_user_units(problem, fit, positions)
        examine_breakpoints = fit is final_fits[0] and not model_class.requirements
        uncertainty = _estimate_uncertainty(problem, fit, sum_of_squares, effective_rows, examine_breakpoints)
        covariance_root = uncertainty.covariance_root * (conversion.signs / conversion.scales)[:, None]
        sensitivities = _compute_sensitivities(problem, fit) * conversion.scales
        likelihood = summarizer.summarize(fit, uncertainty.parameter_count)
        is_profiled = table.in_memory and bool(fit.equation.fitted_atoms) and math.isfinite(likelihood.loss)

        statistics = FitStatistics(
            rows=table.rows,
            degrees_of_freedom=uncertainty.degrees_of_freedom,
            rmse=math.sqrt(mean_square),
            r2=_compute_r2(mean_square, target_variance, problem.round_off),
            max_error=float(max_errors[index]),
            noise=model_class.noise,
            sigma=uncertainty.scatter / problem.scaling.typical_error,
            covariance_root=covariance_root[conversion.order],
            sensitivities=sensitivities[conversion.order],
            low=table.low,
            high=table.high,
            degrees=tuple(map(model_class.alphabet.compute_cost, conversion.equation.terms)),
            score=score,
            bits=bits,
            candidate_count=candidate_count,
            notes=notes,
            outliers=tuple(position for position, _ in table.outliers),
            has_requirements=bool(model_class.requirements),
            break_errors=uncertainty.breakpoint_errors,
            likelihood=likelihood,
            profiles=Profiles(table.sample, model_class.noise) if is_profiled else Profiles(),
        )
        models.append(FittedModel(conversion.equation, statistics))
    return models


def _refine(problem: Problem, fit: Fit) -> Fit:
    """Fit the positions of a fit's kinks or, if that changes nothing, polish its parameters."""
    relocated = fit_breakpoints(problem, fit)
    return polish.polish_fit(problem, fit) if relocated is fit else relocated


def convert_to_user_units(problem: Problem, fit: Fit, positions: Mapping[Term, int] | None = None) -> Conversion:
    """Undo the scaling of a fit's atoms, and sort its terms: by ``positions``, then by degree, then by their atoms."""
    parameter_count = len(fit.equation.parameters)
    if fit.free_indices is None:
        parameters, signs = fit.equation.canonicalize_parameters()
    else:  # the parameters are final as they stand
        parameters, signs = fit.equation.parameters, np.ones(parameter_count)

    scales = np.ones(parameter_count)
    scales[fit.equation.coefficient_slice] = [problem.scaling.compute_scale(term) for term in fit.terms]
    _check_float_range(fit.equation, scales)
    # A division by 1 would turn an exact parameter into a float.
    unscaled = [
        value if scale == 1 else value / scale for value, scale in zip(parameters, scales.tolist(), strict=True)
    ]

    def sort_key(term: Term) -> tuple[object, ...]:
        high_powers_first = [(atom, -exponent) for atom, exponent in term]
        return (
            positions.get(erase_parameters(term), 0) if positions else 0,
            problem.model_class.alphabet.compute_cost(term),
            high_powers_first,
        )

    equation, order = fit.equation.rearrange(unscaled, sort_key)
    return Conversion(equation=equation, signs=signs, scales=scales, order=order)


def _check_float_range(equation: Equation, scales: Floats) -> None:
    """Refuse an equation with a term or a coefficient that a float cannot hold in the user's units."""
    for (coefficient, term), scale in zip(equation.summands, scales[equation.coefficient_slice], strict=True):
        if coefficient and not all(sys.float_info.min < abs(size) < math.inf for size in (coefficient / scale, scale)):
            raise InputError(
                f"The term {equation.notation.format_term(term)} or its coefficient is beyond the range of a float, "
                "1e-308 to 1e308. Measure its columns in units that bring them nearer to 1."
            )


def _estimate_uncertainty(
    problem: Problem, fit: Fit, sum_of_squares: float, effective_rows: float, examine_breakpoints: bool
) -> _Uncertainty:
    """Estimate the scatter of a fit's residuals, and from that the uncertainty of its parameters and breakpoints."""
    covariance_root, rank = _compute_unit_covariance_root(fit)
    paired_kink_errors: dict[Breakpoint, float] = {}
    if examine_breakpoints:
        with_paired_kinks = estimate_kink_pair_uncertainty(problem, fit)
        if with_paired_kinks is not None:
            covariance_root, paired_kink_errors = with_paired_kinks
    if problem.table.is_censored and problem.model_class.noise.has_estimated_size:
        covariance_root = censoring.allow_for_estimated_scale(problem, fit.equation, covariance_root)

    held_breakpoints = list_breakpoints(fit.terms, is_fixed_break)
    degrees_of_freedom = problem.rows - rank - len(held_breakpoints) - fit.group_parameter_count
    scatter, degrees_of_freedom = _estimate_scatter(problem, sum_of_squares, effective_rows, degrees_of_freedom)

    # Error bars are absolute: they, and not the scatter, say how certain the parameters are.
    sigma = problem.scaling.typical_error if problem.model_class.noise.has_known_size else scatter
    covariance_root *= sigma

    errors: dict[Breakpoint, float] = {}
    if examine_breakpoints:
        errors = compute_breakpoint_errors(problem, fit.equation, sigma**2 + problem.round_off)
    errors |= {point: sigma * error for point, error in paired_kink_errors.items()}
    return _Uncertainty(
        degrees_of_freedom=degrees_of_freedom,
        scatter=scatter,
        covariance_root=covariance_root,
        breakpoint_errors=tuple(errors.get(point, math.nan) for point in held_breakpoints),
        parameter_count=rank + len(held_breakpoints) + fit.group_parameter_count,
    )


def _estimate_scatter(
    problem: Problem, sum_of_squares: float, effective_rows: float, degrees_of_freedom: float
) -> tuple[float, float]:
    """Return the scatter of the residuals, and its degrees of freedom.

    Under noise for counts, rows with a mean near 0 say little about the scatter, so there are fewer ``effective_rows``.
    The same goes for censored rows.
    """
    effective_degrees = degrees_of_freedom - (problem.rows - effective_rows)
    if problem.model_class.noise.link != IDENTITY and effective_rows < problem.rows and effective_degrees < 1:
        return 1.0, degrees_of_freedom  # too few rows have counts to show that they vary by more than Poisson's
    scatter = problem.model_class.noise.estimate_scatter(sum_of_squares, effective_rows, effective_degrees)
    if effective_rows == problem.rows:
        return scatter, degrees_of_freedom
    return scatter, float(round(effective_degrees))


def _compute_unit_covariance_root(fit: Fit) -> tuple[Floats, int]:
    """Return a root of the parameters' covariance for noise of unit variance, and the rank of the Jacobian."""
    parameter_count = len(fit.equation.parameters)
    if fit.free_indices is None:
        return np.linalg.inv(factor_matrix(fit.design)), parameter_count
    identifiability = Identifiability(fit.design)
    root = np.zeros((parameter_count, parameter_count))
    root[np.ix_(fit.free_indices, fit.free_indices)] = identifiability.compute_covariance_root()
    return root, identifiability.rank


def _compute_sensitivities(problem: Problem, fit: Fit) -> Floats:
    """Return the root mean square of the prediction's derivative by each parameter.

    The norms are taken with ``hypot`` where a derivative may be too small to square, as that of a user's formula may.
    """
    noise = problem.model_class.noise
    if noise.is_order_dependent or (noise.is_nonlinear and not noise.proportional):
        # Under these noises, the fit's own derivatives are not those of the prediction.
        rows = problem.table.sample
        jacobian = Linearization(
            DesignColumns(rows, ColumnScaling(problem.scaling.scales)), fit.equation
        ).compute_jacobian()
        return np.asarray(np.hypot.reduce(np.abs(jacobian.T)) / math.sqrt(len(rows)))
    if fit.free_indices is None:
        return compute_norms(fit.design) / math.sqrt(problem.rows)
    full_design = replace(fit, free_indices=None).design
    return np.asarray(np.hypot.reduce(np.abs(full_design)) / math.sqrt(problem.rows))


def _compute_r2(mean_square: float, target_variance: float, round_off: float) -> float:
    """Return R². For a constant target it is 1 if the fit is exact, and otherwise 0."""
    if target_variance > round_off:
        r2 = 1 - mean_square / target_variance
        return 0.0 if abs(r2) < 1e-12 else r2  # which is round-off in the fit of a constant
    return 1.0 if mean_square <= round_off else 0.0
