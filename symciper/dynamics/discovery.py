"""`discover_dynamics`, which runs the stages of discovery that the package's docstring describes."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.notation import Notation
from symciper.data.block import Block, MemorySource, never_cancel
from symciper.data.table import Table
from symciper.discovery.conclusion import run_and_report
from symciper.discovery.rules import RULES
from symciper.dynamics import gauss_newton
from symciper.dynamics.equation_fit import build_initial_fit
from symciper.dynamics.fitted_system import FittedSystem
from symciper.dynamics.forms import search_forms
from symciper.dynamics.regression import Regression
from symciper.dynamics.search_starts import propose_polynomial_starts
from symciper.dynamics.segments import MIN_TRAJECTORY_SAMPLES, count_samples, reduce_samples, split_into_segments
from symciper.dynamics.settings import DYNAMICS_SETTINGS
from symciper.dynamics.splines import MIN_SPLINE_SAMPLES
from symciper.dynamics.state_options import default_to_polynomials, read_shared_options, read_state_options
from symciper.dynamics.system import System
from symciper.dynamics.system_search import SystemSearch, TableBuilder, limit_precision
from symciper.dynamics.time_series import Run, TimeSeries, Variables, read_time_series
from symciper.dynamics.trajectory_regression import build_trajectory_regression
from symciper.dynamics.verdict import decide_verdict
from symciper.dynamics.weak_form import build_window_batches
from symciper.dynamics.weak_form_gls import build_weak_form_regression
from symciper.errors import InputError
from symciper.notes import Note, Topic
from symciper.request.options import Options
from symciper.request.request import Request
from symciper.results.fitted_model import FitStatistics, FittedModel
from symciper.search.clock import Clock, Timer
from symciper.search.scheduler import Scheduler

# Builds the regression of a state, from the index of that state and the pilot equation that weights it.
RegressionBuilder = Callable[[int, Equation | None], Regression]

_STOP_NOTES = {
    "time_limit": Note(Topic.SEARCH, "The search stopped at the time limit, and this is the best so far."),
    "interrupted": Note(Topic.SEARCH, "The search was interrupted, and this is the best so far."),
}


def discover_dynamics(
    states: Any,
    t: Any = None,
    *,
    controls: Any = None,
    order: int = 1,
    form: Any = None,
    parameters: Any = None,
    **options: Any,
) -> System:
    """Find the shortest differential equation for each of some time series.

    Noisy samples are never differentiated: equations are integrated, and judged against the samples themselves.

    Parameters
    ----------
    states : DataFrame, dict of columns, array of shape (samples, states), or a list of these
        One run, or several of the same system. Each column is a state, unless it is the time or a control.
    t : str, array, number, or a list of these
        The name of the time's column, the times, or the step between samples. Time must increase. Its steps
        may be uneven, and nothing is assumed across a gap.
    controls : list of str, table, or a list of tables, optional
        Inputs that get no equation: the names of columns, or their values at the same times. Name the time
        as a control if the equations may depend on it.
    order : {1, 2}
        With 2 the states are positions. Each gets an equation for ``x''``, which may use the rates ``x'``.
    form : dict, optional
        For some states, what is known of the rate: a formula in which each ``?(names)`` is searched for, as in
        ``{"x": "v", "v": "-k*x + ?(v)"}``. The other states are searched freely.
    parameters : list of str, or dict, optional
        The unknown numbers of those formulas, as for `fit_dynamics`. Several formulas may share one.
    **options
        As for `discover`: ``names``, ``missing``, ``time_limit`` (for the whole system) and ``progress``; the
        constraints; ``language``, ``intercept``, ``center`` (by default False), ``score``, ``precision``,
        ``initial`` and ``beam_width``. All but the first four may be a dict by state, as in
        ``require={"x": "y"}``. Without a ``language``, polynomials are searched, and then laws if the polynomials
        are only an approximation and read at most three inputs.

    Returns
    -------
    System

    Raises
    ------
    InputError
        If time does not increase, there are too few samples, or a column or an option cannot be used.

    Examples
    --------
    >>> t = np.linspace(0, 10, 200)
    >>> print(discover_dynamics({"x": np.sin(2 * t), "v": 2 * np.cos(2 * t)}, t))
    x' = v
    v' = -4*x
    <BLANKLINE>
    Verdict: law. Its solution misses the samples only by noise, and no rival is near.
    """
    shared = read_shared_options(options)
    timer = Timer(shared.time_limit, shared.progress)
    series = read_time_series(states, t, controls=controls, order=order, names=shared.names, missing=shared.missing)
    variables = series.variables
    state_options = read_state_options(options, variables)
    use_collocation = len(variables.first_order_states) <= DYNAMICS_SETTINGS.max_collocation_states

    segments, segment_notes = split_into_segments(
        series.runs,
        control_count=len(variables.controls),
        min_length=MIN_TRAJECTORY_SAMPLES if use_collocation else MIN_SPLINE_SAMPLES,
        min_total=MIN_SPLINE_SAMPLES,
    )
    unusable_inputs = _find_unusable_inputs(segments, variables)
    segments, sample_count, size_notes = _limit_samples(segments, variables, shared.time_limit, use_collocation)
    build_table = functools.partial(_build_table, series, unusable_inputs)
    if form is not None or parameters is not None:
        fitted = search_forms(series, segments, form, parameters, state_options, timer)
        notes = [Note(Topic.TABLE, text) for text in (*series.notes, *segment_notes, *size_notes)]
        return System(fitted._replace(notes=(*notes, *fitted.notes), sample_count=sample_count))

    with np.errstate(all="ignore"):  # candidates may overflow or be undefined, and such fits are refused
        first_options = [default_to_polynomials(options) for options in state_options]
        models = _find_first_models(segments, variables, first_options, build_table, timer, as_pilots=use_collocation)
        search = None
        if use_collocation and not timer.stop_reason:
            with contextlib.suppress(ArithmeticError):
                fit = build_initial_fit(segments, variables, [model.equation for model in models])
                search = SystemSearch(fit, models, build_table, timer)
        if search is not None:
            models = _run_system_search(search, state_options, timer)
        verdict, reason = decide_verdict(search, models, variables, was_cut_short=bool(timer.stop_reason))

    table_notes = [Note(Topic.TABLE, text) for text in (*series.notes, *segment_notes, *size_notes)]
    fitted = FittedSystem(
        variables=variables,
        models=tuple(models),
        sample_count=sample_count,
        notes=(*table_notes, *unusable_inputs.values()),
        runs=series.runs,
        verdict=verdict,
        reason=reason,
    )
    return System(fitted)


def _find_unusable_inputs(segments: Sequence[Run], variables: Variables) -> dict[int, Note]:
    """Return, by index, the inputs that are constant or repeat another, each with a note that says so."""
    first_with_values: dict[bytes, str] = {}
    reasons = {}
    all_values = np.hstack([segment.values for segment in segments])
    for name, values in zip((*variables.states, *variables.controls), all_values, strict=True):
        original = first_with_values.setdefault(values.tobytes(), name)
        if np.ptp(values) == 0:
            reasons[name] = "is constant"
        elif original != name:
            reasons[name] = f"repeats {original!r}"

    # In a second-order system, a state's rate is set aside with the state.
    source_of_input = variables.states * variables.order + variables.controls
    notes = {}
    for index, source in enumerate(source_of_input):
        if source in reasons:
            text = f"{variables.inputs[index]!r} is on no right-hand side: it {reasons[source]}."
            notes[index] = Note(Topic.TABLE, text)
    return notes


def _limit_samples(
    segments: list[Run], variables: Variables, time_limit: float | None, use_collocation: bool
) -> tuple[list[Run], int, list[str]]:
    """Return segments that are small enough to work with, the number of samples that they stand for, and notes."""
    total = count_samples(segments)
    max_samples: float = DYNAMICS_SETTINGS.max_collocation_samples if use_collocation else total
    affordable = (time_limit or math.inf) * DYNAMICS_SETTINGS.samples_per_second + DYNAMICS_SETTINGS.base_samples
    max_samples = min(max_samples, affordable)

    used = total
    notes = []
    if total > max_samples:
        segments, represented = reduce_samples(segments, len(variables.states), int(max_samples))
        used = min(represented, total)
        if used < DYNAMICS_SETTINGS.min_unremarked_fraction * total:
            notes.append(f"Only the first {used:,} of {total:,} samples were used, to save time.")
    if used < DYNAMICS_SETTINGS.few_samples:
        notes.append(f"With only {used} samples, a term has to be strong to be found.")
    return segments, used, notes


def _build_table(series: TimeSeries, unusable_inputs: dict[int, Note], state: int, regression: Regression) -> Table:
    """Present a state's regression as a table that the ordinary search can read."""
    variables = series.variables
    block = Block(regression.inputs, regression.target, windows=regression.operator)
    points = Block(regression.points[:-1], regression.points[-1])
    row_count = max(regression.independent_rows, 1)
    return Table(
        notation=Notation(variables.columns, variables.format_derivative(variables.states[state]), series.has_names),
        source=MemorySource(block),
        sample=block,
        in_memory=True,
        rows=row_count,
        weight=float(row_count),
        low=np.append(regression.inputs.min(axis=1), points.target.min()),
        high=np.append(regression.inputs.max(axis=1), points.target.max()),
        unused=unusable_inputs,
        noise_loss=regression.noise_loss,
        stand_in_points=points[np.argsort(points.compute_hashes(), kind="stable")],
    )


def _find_first_models(
    segments: Sequence[Run],
    variables: Variables,
    state_options: Sequence[Options],
    build_table: TableBuilder,
    timer: Timer,
    *,
    as_pilots: bool,
) -> list[FittedModel]:
    """Find a first equation for each state. Pilots only have to be good enough to fit a trajectory with."""
    build_regression = _choose_first_regression(segments, variables, as_pilots)
    time_share = DYNAMICS_SETTINGS.pilot_time_share if as_pilots else 1
    models = []
    for state, options in enumerate(state_options):
        clock = timer.build_clock(time_share / (len(state_options) - state))
        try:
            model, stop_reason = _reweight_and_search(
                state, build_regression, build_table, options, clock, as_pilot=as_pilots
            )
        except InputError as error:
            raise InputError(f"For {variables.format_derivative(variables.states[state])}: {error}") from None
        # A pilot that has used up its share of the time does not stop the later stages.
        if not timer.stop_reason and (stop_reason == "interrupted" or not as_pilots):
            timer.stop_reason = stop_reason
        models.append(_prepare_for_user(model, 0, options, timer.stop_reason or stop_reason))
    return models


def _choose_first_regression(segments: Sequence[Run], variables: Variables, as_pilots: bool) -> RegressionBuilder:
    """Use the weak form, unless most samples lie in segments too short for a spline.

    In that case, fit a trajectory to ``x' = 0`` plus process noise, and use the regression near that trajectory.
    """
    long_segments = [segment for segment in segments if len(segment.t) >= MIN_SPLINE_SAMPLES]
    if as_pilots and 2 * count_samples(long_segments) < count_samples(segments):
        zero = Equation(Notation(variables.columns), terms=(), coefficients=(), intercept=None)
        equations = [zero] * len(variables.states)
        fit = gauss_newton.minimize(build_initial_fit(segments, variables, equations), never_cancel)
        return lambda state, _pilot: build_trajectory_regression(fit, equations, state)
    return functools.partial(build_weak_form_regression, build_window_batches(long_segments, variables))


def _reweight_and_search(
    state: int,
    build_regression: RegressionBuilder,
    build_table: TableBuilder,
    options: Options,
    clock: Clock,
    *,
    as_pilot: bool,
) -> tuple[FittedModel, str | None]:
    """Search for one state's equation, weight the regression by it, and search again until a structure repeats.

    Return the model and, if the search was cut short, the reason.
    """
    max_rounds = DYNAMICS_SETTINGS.max_pilot_rounds if as_pilot else DYNAMICS_SETTINGS.max_rounds
    earlier_models: list[FittedModel] = []
    previous: FittedModel | None = None
    for round_index in range(max_rounds):
        regression = build_regression(state, None if previous is None else previous.equation)
        round_options = limit_precision(options, regression.error_floor)
        if (as_pilot or round_index == 0) and not options.names_terms:
            # While the weights are unknown, terms of high degree would fit the noise.
            max_degree = DYNAMICS_SETTINGS.dense_start_degrees[0]
            if options.max_degree is not None:
                max_degree = min(options.max_degree, max_degree)
            round_options = replace(round_options, language="polynomial", max_degree=max_degree)

        request = Request(build_table(state, regression), round_options)
        starts = functools.partial(propose_polynomial_starts, previous=previous, try_dense=round_index < 2)
        outcome = run_and_report(Scheduler(request, clock, [*RULES, starts]))
        model = outcome.best
        if outcome.is_cut_short:
            if previous is not None:
                model = previous
            return _prepare_for_user(model, regression.error_floor, options, outcome.stop_reason), outcome.stop_reason
        if any(model.equation.structure == earlier.equation.structure for earlier in earlier_models):
            break
        earlier_models.append(model)
        previous = model
    return _prepare_for_user(model, regression.error_floor, options, None), None


def _run_system_search(search: SystemSearch, state_options: Sequence[Options], timer: Timer) -> list[FittedModel]:
    """Improve the equations until they converge or the time is up, and return their final models."""
    timer.run_interruptibly(functools.partial(search.run, state_options))
    models = []
    for state, options in enumerate(state_options):
        model, error_floor = search.finish_model(state)
        stop_reason = timer.stop_reason or search.stop_reasons.get(state)
        models.append(_prepare_for_user(model, error_floor, options, stop_reason))
    return models


def _prepare_for_user(model: FittedModel, error_floor: float, options: Options, stop_reason: str | None) -> FittedModel:
    """Return a model with only the notes that are meant for the user, and with errors no smaller than the floor.

    The search took the floor as its ``precision``. A note about precision stays only if the user's own value applied.
    """
    is_users_precision = options.precision is not None and options.precision >= error_floor
    notes = [note for note in model.statistics.notes if note not in _STOP_NOTES.values()]
    if not is_users_precision:
        notes = [note for note in notes if note.topic != Topic.PRECISION]
    if stop_reason:
        notes.append(_STOP_NOTES[stop_reason])
    statistics = _raise_errors_to_floor(model.statistics, error_floor)
    return FittedModel(model.equation, replace(statistics, notes=tuple(notes)))


def _raise_errors_to_floor(statistics: FitStatistics, floor: float) -> FitStatistics:
    """Raise the errors to that of the quadrature. Otherwise noiseless samples would vouch for digits that are wrong."""
    if not 0 < statistics.sigma < floor:
        return statistics
    return replace(
        statistics,
        rmse=floor,
        sigma=floor,
        max_error=max(statistics.max_error, floor),
        covariance_root=statistics.covariance_root * (floor / statistics.sigma),
    )
