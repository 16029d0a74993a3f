"""`fit_dynamics`, which estimates the parameters of the user's own equations and says how far to trust them."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.notation import Notation
from symciper.algebra.terms import Atom, compound, power
from symciper.arrays import Floats
from symciper.diagnostics import patterns
from symciper.dynamics.fitted_system import FittedSystem
from symciper.dynamics.gauss_newton import get_jacobian_resolution
from symciper.dynamics.multistart import VARIANCE_FLOOR, Multistart
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.system import System
from symciper.dynamics.time_series import read_time_series
from symciper.dynamics.user_system import UserSystem, read_user_system
from symciper.dynamics.variances import WhitenedResiduals
from symciper.dynamics.verdict import describe_lack_of_fit
from symciper.errors import InputError, format_items, warn
from symciper.fitting.identifiability import Identifiability
from symciper.fitting.linear import compute_norms, factor_matrix
from symciper.formula.parameters import build_formula_equation, get_bounds
from symciper.noise.normal import ABSOLUTE
from symciper.notes import Note, Topic
from symciper.request.options import Options
from symciper.results.estimates import Estimate
from symciper.results.fitted_model import Bits, FitStatistics, FittedModel, NamedParameter
from symciper.search.clock import Timer


class _Uncertainty(NamedTuple):
    """How well the samples determine the parameters.

    Attributes
    ----------
    covariance_root
        A matrix R such that R Rᵀ is the covariance of the parameters.
    ineffective
        The names of the parameters that have no effect on the samples.
    confounded
        The names of the parameters whose effect other parameters can make up for.
    """

    covariance_root: Floats
    ineffective: list[str]
    confounded: list[str]


class _Flaw(NamedTuple):
    """A reason to doubt a fit, and the verdict that follows from it."""

    verdict: str
    reason: str


def fit_dynamics(
    states: Any, t: Any, equations: Any, *, parameters: Any = None, start: Any = None, **options: Any
) -> System:
    """Fit differential equations of your own to time series. No starting values are needed.

    Parameters
    ----------
    states, t
        One run or several, as for `discover_dynamics`. Cells may be missing, a time may be repeated, and a state that
        was not measured needs no column. A column that has no equation is a control, joined by straight lines.
    equations : dict
        Each state's rate, as text or a SymPy expression in the states, the columns, the time and the parameters.
    parameters : list of str, or dict
        The names of the parameters. A dict gives for each None, a starting value, or a `Parameter` with bounds.
    start : dict, or a list with one for each run, optional
        The states at the first time: each a number, a formula of the parameters, or a `Parameter`. One that is not
        given is fitted, as "gut(0)". If the run began before its first sample, give that time under the time's name.
    **options
        ``names`` and ``time_limit``, as for `discover`.

    Returns
    -------
    System
        With `System.parameters`. Unless its verdict is "law", a `SymciperWarning` gives the reason.

    Examples
    --------
    >>> t = np.arange(6.0)
    >>> system = fit_dynamics({"x": 8 * np.exp(-t / 4)}, t, {"x": "-k*x"}, parameters=["k"])
    >>> [round(system.parameters[name].value, 4) for name in ("k", "x(0)")]
    [0.25, 8.0]
    """
    checked = Options.from_keywords(options, ("names", "time_limit"))
    timer = Timer(checked.time_limit, False)
    series = read_time_series(states, t, names=checked.names, missing="keep")
    fitted = estimate_system(read_user_system(series, equations, parameters, start), timer)
    if fitted.verdict != "law":
        warn(fitted.reason, stacklevel=2)
    return System(fitted)


def estimate_system(system: UserSystem, timer: Timer) -> FittedSystem:
    """Fit a system from many starts, and judge the best fit."""
    multistart = Multistart(system)
    measurement_count = int(multistart.samples.is_observed.sum())
    free_count = int(multistart.is_free.sum())
    if measurement_count <= free_count:
        raise InputError(
            f"There are {measurement_count} measurements for {free_count} unknown numbers. Measure more, or fix some."
        )

    fits: list[WhitenedResiduals] = []
    with np.errstate(all="ignore"):
        timer.run_interruptibly(functools.partial(_collect_fits, multistart, timer, fits))
        if not fits:
            raise InputError(
                "The equations are undefined along the samples, for every value of their parameters that was tried. "
                "Look for a division by zero, or a root or logarithm of a number below zero, or give starts."
            )
        # The nats are rounded, so that the earliest of several equally good fits wins.
        best = min(fits, key=lambda fit: (not fit.converged, round(fit.nats)))
        uncertainty = _assess_uncertainty(best, multistart)
        estimates = _compute_estimates(best, multistart, uncertainty.covariance_root)
        flaws = _list_flaws(best, fits, system, estimates, uncertainty, was_cut_short=bool(timer.stop_reason))
        models = tuple(
            _build_model(system, best, state, uncertainty.covariance_root)
            for state in range(len(system.right_hand_sides))
        )

    if flaws:
        verdict, reason = flaws[0]
    else:
        verdict = "law"
        reason = "Its solution misses the samples only by noise."
    texts = [*system.notes, *_describe_active_bounds(estimates, multistart), *(flaw.reason for flaw in flaws[1:])]
    initial_states = best.ode.trajectory.at_samples[multistart.samples.run_starts]
    return FittedSystem(
        variables=system.variables,
        models=models,
        sample_count=measurement_count,
        notes=tuple(Note(Topic.NUMBERS, text) for text in texts),
        runs=system.runs,
        verdict=verdict,
        reason=reason,
        parameters=estimates,
        initial_states=tuple(tuple(row) for row in initial_states.tolist()),
    )


def _collect_fits(multistart: Multistart, timer: Timer, fits: list[WhitenedResiduals]) -> None:
    """Append fits to a list until there are enough. The list keeps them if the time limit ends this function."""

    def check_time() -> None:
        if fits:  # the time limit waits until there is an answer
            timer.check()

    for fit in multistart.generate_fits(check_time):
        fits.append(fit)
        if fit.converged and _has_enough_attempts(fits):
            return


def _has_enough_attempts(fits: Sequence[WhitenedResiduals]) -> bool:
    """Whether several attempts have reached the best fit. If its residuals show a pattern, more attempts are needed."""
    solutions = [fit for fit in fits if fit.converged]
    if len(solutions) <= DYNAMICS_SETTINGS.agreeing_attempts:
        return False
    best = min(solutions, key=lambda fit: fit.nats)
    agreeing_count = sum(fit.nats < best.nats + DYNAMICS_SETTINGS.same_fit_nats for fit in solutions)
    if agreeing_count < DYNAMICS_SETTINGS.agreeing_attempts:
        return False
    return len(solutions) >= DYNAMICS_SETTINGS.attempts_if_patterned or not _find_patterned_states(best)


def _find_patterned_states(fit: WhitenedResiduals) -> list[int]:
    """Return the indices of the states whose residuals are serially correlated."""
    signs = np.sign(fit.ode.sample_residuals)  # a few large residuals would hide a pattern in the rest
    patterned = []
    for state in fit.find_noisy_states():
        rows = np.flatnonzero(fit.ode.samples.is_observed[:, state])
        p_value = patterns.compute_smoothness_p_value(signs[rows, state], rows.astype(float))
        if p_value < patterns.PATTERN_P_VALUE:
            patterned.append(int(state))
    return patterned


def _assess_uncertainty(fit: WhitenedResiduals, multistart: Multistart) -> _Uncertainty:
    """Compute the covariance of the parameters from the Jacobian, and find those that are not identifiable."""
    is_free = multistart.is_free
    identifiability = Identifiability(fit.jacobian[:, is_free])
    residual_scale = 1.0
    if fit.noise.measurement.min() > VARIANCE_FLOOR:
        residual_scale = math.sqrt(fit.loss / (fit.row_count - is_free.sum()))
    covariance_root = np.zeros((len(is_free), len(is_free)))
    covariance_root[np.ix_(is_free, is_free)] = residual_scale * identifiability.compute_covariance_root()

    # A parameter that acts only on unmeasured states gets its effect from their prior. If that prior is made 5 times
    # wider, the effect shrinks with it.
    effects = identifiability.column_norms
    wider_prior = WhitenedResiduals(fit.ode, fit.noise, 25 * fit.diffuse_variance)
    acts_only_on_prior = compute_norms(wider_prior.jacobian[:, is_free]) < effects / 3
    magnitudes = np.abs(fit.ode.parameters[is_free])
    has_tiny_effect = effects * np.maximum(magnitudes, multistart.scales.max()) < 1e-3
    is_ineffective = acts_only_on_prior | has_tiny_effect
    is_confounded = identifiability.find_confounded(residual_scale, magnitudes, get_jacobian_resolution(fit))

    names = np.array(list(multistart.system.parameters), dtype=object)[is_free]
    return _Uncertainty(
        covariance_root=covariance_root,
        ineffective=names[is_ineffective].tolist(),
        confounded=names[is_confounded & ~is_ineffective].tolist(),
    )


def _compute_estimates(fit: WhitenedResiduals, multistart: Multistart, covariance_root: Floats) -> dict[str, Estimate]:
    """Return each parameter with its 95% interval from Student's t, cut off at its bounds."""
    from scipy.special import stdtrit

    values = fit.ode.parameters
    standard_errors = np.linalg.norm(covariance_root, axis=1)
    degrees_of_freedom = fit.row_count - np.count_nonzero(standard_errors)
    half_widths = standard_errors * stdtrit(degrees_of_freedom, 0.975)
    lows = np.maximum(values - half_widths, multistart.low)
    highs = np.minimum(values + half_widths, multistart.high)
    return {
        name: Estimate(
            value=float(values[index]),
            standard_error=float(standard_errors[index]),
            low=float(lows[index]),
            high=float(highs[index]),
        )
        for index, name in enumerate(multistart.system.parameters)
    }


def _list_flaws(
    best: WhitenedResiduals,
    fits: Sequence[WhitenedResiduals],
    system: UserSystem,
    estimates: Mapping[str, Estimate],
    uncertainty: _Uncertainty,
    *,
    was_cut_short: bool,
) -> list[_Flaw]:
    """Return each reason to doubt the best fit, the gravest first."""
    flaws = []
    if not best.converged:
        reason = "The fit did not converge, so these numbers are not its result. Give starts, bounds or more time."
        flaws.append(_Flaw("approximation", reason))
    elif patterned := _find_patterned_states(best):
        lack_of_fit = describe_lack_of_fit([system.variables.states[state] for state in patterned])
        advice = "The equations miss something, or this is a local minimum, so the intervals are too narrow."
        flaws.append(_Flaw("approximation", f"{lack_of_fit} {advice}"))

    if uncertainty.ineffective:
        advice = "Fix that, or measure what it acts on."
        flaws.append(
            _Flaw("ambiguous", f"The samples do not depend on {format_items(uncertainty.ineffective)}. {advice}")
        )
    if uncertainty.confounded:
        advice = "only a combination of them is fixed. Fix one, give a start, or measure another state."
        flaws.append(
            _Flaw("ambiguous", f"The samples cannot tell {format_items(uncertainty.confounded)} apart: {advice}")
        )
    is_identifiable = not uncertainty.ineffective and not uncertainty.confounded
    if is_identifiable and (values := _describe_other_solution(best, fits, estimates)):
        flaws.append(_Flaw("ambiguous", f"Other values fit as well: {values}. Give bounds that rule one set out."))

    if was_cut_short and best.converged:
        flaws.append(_Flaw("ambiguous", "The fit ended before it had tried other starts. Give it more time."))
    return flaws


def _describe_other_solution(
    best: WhitenedResiduals, fits: Sequence[WhitenedResiduals], estimates: Mapping[str, Estimate]
) -> str | None:
    """Return the parameters in which an equally good fit differs clearly from the best one, if there is such a fit."""
    names = list(estimates)
    standard_errors = np.array([estimate.standard_error for estimate in estimates.values()])
    tolerances = DYNAMICS_SETTINGS.distinct_standard_errors * standard_errors + 1e-4 * np.abs(best.ode.parameters)
    for fit in fits:
        if fit.converged and fit.nats < best.nats + DYNAMICS_SETTINGS.same_fit_nats:
            differing = np.flatnonzero(np.abs(fit.ode.parameters - best.ode.parameters) > tolerances)
            if len(differing):
                return ", ".join(f"{names[index]} = {fit.ode.parameters[index]:.4g}" for index in differing)
    return None


def _describe_active_bounds(estimates: Mapping[str, Estimate], multistart: Multistart) -> list[str]:
    """Return a note for each free parameter that has ended on one of its bounds."""
    notes = []
    for (name, estimate), low, high in zip(estimates.items(), multistart.low, multistart.high, strict=True):
        distance = min(estimate.value - low, high - estimate.value)
        if low < high and distance <= 1e-6 * estimate.standard_error:
            notes.append(
                f"{name!r} sits on a bound, so the intervals are only a guide. Widen the bound, or fix it there."
            )
    return notes


def _build_model(system: UserSystem, fit: WhitenedResiduals, state: int, covariance_root: Floats) -> FittedModel:
    """Return a state's right-hand side as a model.

    The rates were not measured, so the model's error is the one that the parameters' own errors leave in the rates.
    """
    formula, variables, ode = system.right_hand_sides[state], system.variables, fit.ode
    indices = formula.parameter_indices
    notation = Notation(variables.columns, variables.format_derivative(variables.states[state]))
    rates = ode.rates[..., state]
    jacobian = np.nan_to_num(formula.compute_jacobian(ode.inputs, ode.parameters))

    named_parameters: tuple[NamedParameter, ...] = ()
    if formula.input_indices:
        # The whole formula is one atom, whose coefficient is exactly 1 and has no error.
        operands = [power(Atom(index)) for index in formula.input_indices]
        atom = compound(formula.shape, *operands, parameters=ode.parameters[indices])
        equation = build_formula_equation(notation, atom)
        square_root = factor_matrix(covariance_root[indices].T).T.reshape(len(indices), len(indices))
        model_root = np.pad(square_root, (1, 0))
        sensitivities = np.sqrt(np.square([rates.ravel(), *jacobian[indices]]).mean(axis=1))
        declared = list(system.parameters.items())
        used = [declared[index] for index in indices]
        named_parameters = tuple(NamedParameter(name, *get_bounds(parameter)) for name, parameter in used)
    else:
        equation = Equation(notation, terms=(), coefficients=(), intercept=float(rates[0, 0]))
        model_root = np.array([[np.linalg.norm(jacobian[:, 0] @ covariance_root)]])
        sensitivities = np.ones(1)

    # The error decides how many digits are printed. It is capped, so that one undetermined parameter does not round
    # the others away.
    mean_variance = np.square(covariance_root.T @ jacobian).sum(axis=0).mean()
    error = min(math.sqrt(mean_variance * fit.row_count), float(np.abs(rates).max()))
    inputs_and_rates = np.vstack([ode.inputs, rates.ravel()])
    statistics = FitStatistics(
        rows=fit.row_count,
        degrees_of_freedom=fit.row_count - int(covariance_root.any(axis=1).sum()),
        rmse=error,
        r2=math.nan,
        max_error=math.nan,
        noise=ABSOLUTE,
        sigma=error,
        covariance_root=model_root,
        sensitivities=sensitivities,
        low=inputs_and_rates.min(axis=1),
        high=inputs_and_rates.max(axis=1),
        degrees=(1,) * len(equation.terms),
        score="nml",
        bits=Bits(0.0, 0.0, fit.nats / math.log(2)),
        candidate_count=0,
        named_parameters=named_parameters,
        converged=fit.converged or not named_parameters,
    )
    return FittedModel(equation, statistics)
