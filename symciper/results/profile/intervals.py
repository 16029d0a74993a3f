"""The confidence interval of a parameter or of a function of some: from its profile where there is one.

A profile is traced when its interval is first asked for, and the ends are then kept. So a fit takes no longer for it.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from symciper.algebra.pieces import list_breakpoints
from symciper.algebra.shapes.shape import PARAMETERS, get_shape
from symciper.results import significance
from symciper.results.fitted_model import FittedModel, WeightedSum, collect_bounds
from symciper.results.profile.refitting import (
    Quantity,
    build_quadratic_refitter,
    build_refitter,
    mark_linear_parameters,
)
from symciper.results.profile.tracing import Profiler
from symciper.results.settings import RESULTS_SETTINGS

SAVED_LEVEL = 0.95  # the confidence level of the intervals in a saved model
MISSED_ROWS = (
    "A saved model has no rows, and holds only its parameters' 95% intervals. Others are symmetric approximations. "
    "To get them from the profile of the likelihood, refit the model."
)

Interval = tuple[float, float]


class IntervalFinder:
    """Finds the intervals of one model at one confidence level.

    Attributes
    ----------
    has_missed_rows
        Whether an interval was left symmetric because the model was loaded, although its profiles are known to bend.
    """

    def __init__(self, model: FittedModel, level: float) -> None:
        self._model = model
        self._level = level
        self._critical_value = significance.compute_critical_value(model.statistics, level)
        self._estimates = np.array(model.equation.parameters, dtype=float)
        self._low, self._high = collect_bounds(model.equation, model.statistics.named_parameters)
        self.has_missed_rows = False

    def find_for_parameter(self, index: int) -> Interval:
        """Return the interval of the equation's parameter with an index."""
        error = math.hypot(*self._model.statistics.covariance_root[index])
        symmetric = self._compute_symmetric(self._estimates[index], error)
        quantity = Quantity(get_shape(PARAMETERS[0].name), [index])
        bounds = (float(self._low[index]), float(self._high[index]))
        ends = self._recall(((index, 1.0),), functools.partial(self._trace, quantity, symmetric, bounds))
        low, high = ends or symmetric
        return float(np.maximum(low, bounds[0])), float(np.minimum(high, bounds[1]))

    @np.errstate(all="ignore")
    def find_for_function(self, quantity: Quantity, standard_error: float) -> Interval:
        """Return the interval of a function, whose standard error by the delta method is given."""
        if len(quantity.indices) == 1:
            transformed = self._transform_interval(quantity)
            if transformed is not None:
                return transformed
        symmetric = self._compute_symmetric(quantity.compute_value(self._estimates), standard_error)
        trace = functools.partial(self._trace, quantity, symmetric, (-math.inf, math.inf))
        weighted_sum = _read_weighted_sum(quantity)
        if weighted_sum is not None:
            # The ends are kept even if they are symmetric, so that a loaded model knows them to be the profile's.
            return self._recall(weighted_sum, lambda: trace() or symmetric) or symmetric
        if self._is_quadratic:
            return self._trace_quadratic(quantity, symmetric) or symmetric
        self.has_missed_rows |= self._is_loaded_and_bent
        return trace() or symmetric

    def _compute_symmetric(self, value: float, standard_error: float) -> Interval:
        half_width = self._critical_value * standard_error
        return float(value) - half_width, float(value) + half_width

    def _recall(self, weighted_sum: WeightedSum, trace: Callable[[], Interval | None]) -> Interval | None:
        """Return the ends for a sum of parameters, which are traced only once, or None if they are symmetric."""
        profiles = self._model.statistics.profiles
        key = (self._level, weighted_sum)
        if key in profiles.ends:
            return profiles.ends[key]
        if profiles.rows is None:
            is_saved = self._level == SAVED_LEVEL and len(weighted_sum) == 1
            self.has_missed_rows |= self._is_loaded_and_bent and not is_saved
            return None
        profiles.ends[key] = trace()
        return profiles.ends[key]

    def _transform_interval(self, quantity: Quantity) -> Interval | None:
        """Map the ends of a parameter's interval through a function of it, if the function is monotonic there."""
        (index,) = quantity.indices
        low, high = self.find_for_parameter(index)
        estimate = self._estimates[index]
        # The grid crowds towards the estimate and towards both ends, and so also covers a half-line.
        odds = np.logspace(-12, 12, RESULTS_SETTINGS.monotonic_grid_points)
        halves = []
        for end in (low, high):
            if math.isinf(end):
                halves.append(estimate + np.sign(end) * odds * (abs(estimate) or 1))
            else:
                halves.append(np.clip(estimate / (1 + odds) + end * odds / (1 + odds), low, high))
        values = quantity.function.value(np.concatenate([[low], halves[0][::-1], halves[1], [high]]))
        if np.isnan(values).any():
            return None
        changes = np.nan_to_num(np.diff(values))
        round_off = 1e-12 * np.abs(np.nan_to_num(values[1:], posinf=0, neginf=0))
        if (changes >= -round_off).all() or (changes <= round_off).all():
            return float(values[[0, -1]].min()) + 0.0, float(values[[0, -1]].max()) + 0.0  # without a -0.0
        return None

    def _trace(self, quantity: Quantity, symmetric: Interval, bounds: Interval) -> Interval | None:
        """Trace a profile on the rows. Return None if the interval stays the symmetric one."""
        has_effect = self._model.statistics.sensitivities[quantity.indices].any()  # a step's threshold has none
        if not has_effect or self._profiler is None:
            return None
        return self._find_ends(self._profiler, quantity, symmetric, bounds)

    def _trace_quadratic(self, quantity: Quantity, symmetric: Interval) -> Interval | None:
        """Trace a function's profile on the covariance alone. For a ratio, this gives Fieller's interval."""
        if not self._has_scatter or not symmetric[0] < symmetric[1]:
            return None
        estimates = self._estimates[quantity.indices]
        root = self._model.statistics.covariance_root[quantity.indices]
        refitter = build_quadratic_refitter(estimates, root, RESULTS_SETTINGS.refit_gain)
        if refitter is None:
            return None
        profiler = Profiler(refitter, estimates, root, loss=1.0, variance=1.0)
        own_quantity = quantity._replace(indices=list(range(len(estimates))))
        return self._find_ends(profiler, own_quantity, symmetric, (-math.inf, math.inf))

    def _find_ends(
        self, profiler: Profiler, quantity: Quantity, symmetric: Interval, bounds: Interval
    ) -> Interval | None:
        if not -math.inf < symmetric[0] < quantity.compute_value(profiler.estimates) < symmetric[1] < math.inf:
            return None
        low = float(profiler.find_end(quantity, self._critical_value, symmetric[0], bounds[0]))
        high = float(profiler.find_end(quantity, self._critical_value, symmetric[1], bounds[1]))
        return None if (low, high) == symmetric else (low, high)

    @property
    def _is_loaded_and_bent(self) -> bool:
        profiles = self._model.statistics.profiles
        return profiles.rows is None and bool(profiles.ends)

    @property
    def _has_scatter(self) -> bool:
        """Whether the fit is a minimum of the loss, with residuals that are well above round-off."""
        statistics = self._model.statistics
        min_rmse = RESULTS_SETTINGS.min_profiled_round_offs * significance.compute_round_off(statistics)
        has_scatter = statistics.rmse > min_rmse or not statistics.noise.has_estimated_size
        is_minimum = statistics.converged and not statistics.has_requirements
        return has_scatter and is_minimum and math.isfinite(self._critical_value)

    @functools.cached_property
    def _is_quadratic(self) -> bool:
        """Whether the covariance describes the loss. For plain terms it is taken to do so under every noise."""
        model = self._model
        if not model.equation.fitted_atoms:
            return True
        is_fixed = self._low == self._high
        is_least_squares = not (model.statistics.noise.is_nonlinear or model.statistics.profiles.noise.is_nonlinear)
        return is_least_squares and bool((mark_linear_parameters(model) | is_fixed).all())

    @functools.cached_property
    @np.errstate(all="ignore")
    def _profiler(self) -> Profiler | None:
        """The profiler on the model's rows, or None if the intervals are to stay symmetric."""
        model, settings = self._model, RESULTS_SETTINGS
        statistics = model.statistics
        rows = statistics.profiles.rows
        if rows is None or self._is_quadratic or not self._has_scatter:
            return None
        has_kinks = not statistics.named_parameters and list_breakpoints(model.equation.terms)
        if has_kinks or (self._low < self._high).sum() > settings.max_profiled_parameters:
            return None

        variance = self._estimate_variance()
        tolerance = settings.refit_gain * variance / max(statistics.likelihood.loss, variance)
        refitter = build_refitter(model, rows, statistics.profiles.noise, tolerance)
        minimum = refitter.refit([self._estimates])
        if minimum is None or abs(minimum.loss - statistics.likelihood.loss) > settings.max_loss_mismatch * variance:
            return None  # The estimates are not at the minimum of this loss, so its profile is not theirs.
        return Profiler(refitter, self._estimates, statistics.covariance_root, minimum.loss, variance)

    def _estimate_variance(self) -> float:
        """Return the rise of the loss for a profile t of 1.

        Parameters that have run off together count as one at the fit, but as several along the profile. The variance
        is then widened, so that the critical value acts as the one for fewer degrees of freedom.
        """
        statistics = self._model.statistics
        if not statistics.noise.has_estimated_size:
            return 1.0
        merged_count = (self._low < self._high).sum() - statistics.likelihood.parameters
        freedom = statistics.degrees_of_freedom - merged_count
        if not 0 < freedom < statistics.degrees_of_freedom:
            return float(np.square(statistics.sigma))
        critical_value = significance.compute_critical_value(
            replace(statistics, degrees_of_freedom=freedom), self._level
        )
        widening = statistics.degrees_of_freedom / freedom * (critical_value / self._critical_value) ** 2
        return float(np.square(statistics.sigma) * widening)


def _read_weighted_sum(quantity: Quantity) -> WeightedSum | None:
    """Return the index and the weight of each parameter, if a quantity is a sum of their multiples."""
    function = quantity.function
    weights = function.template.as_coefficients_dict()
    if set(weights) != set(function.parameters):
        return None
    pairs = zip(quantity.indices, function.parameters, strict=True)
    return tuple(sorted((index, float(weights[symbol])) for index, symbol in pairs))
