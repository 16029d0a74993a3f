"""Walking along a profile, from the estimate to one end of its interval.

The first step goes to the end of the symmetric interval. If the profile is a parabola, that is all. Otherwise secant
steps go outwards until a point lies beyond the critical value, and then close in on the end. Each refit starts from an
extrapolation of the two points before.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symciper.arrays import Floats
from symciper.results.profile.refitting import Penalty, Quantity, Refitter
from symciper.results.settings import RESULTS_SETTINGS

MAX_LOG_RATIO = 600.0  # An end that lies further than e to this power is beyond the range of a float.


class Point(NamedTuple):
    """A point of a profile: the quantity's value, the profile t, and the parameters. Where undefined, t is infinite."""

    value: float
    t: float
    parameters: Floats


@dataclass(frozen=True)
class Profiler:
    """A fit whose profiles can be traced.

    Attributes
    ----------
    estimates, covariance_root
        The fitted parameters, and a matrix R such that R Rᵀ is their covariance.
    loss, variance
        The refitter's loss at the estimates, and its rise for one standard error.
    """

    refitter: Refitter
    estimates: Floats
    covariance_root: Floats
    loss: float
    variance: float

    @np.errstate(all="ignore")
    def find_end(self, quantity: Quantity, critical_value: float, symmetric_end: float, bound: float) -> float:
        """Return the end of a quantity's interval on the side of ``bound``, which it is if the rows set no other."""
        return _Walk(self, quantity, critical_value, bound).run(symmetric_end)


class _Walk:
    """The search for one end. It keeps the furthest point inside the interval, and the nearest one outside."""

    def __init__(self, profiler: Profiler, quantity: Quantity, critical_value: float, bound: float) -> None:
        self._profiler = profiler
        self._quantity = quantity
        self._critical_value = critical_value
        self._bound = bound
        self._origin = Point(quantity.compute_value(profiler.estimates), 0.0, profiler.estimates)
        self._inside = self._origin
        self._previous_inside: Point | None = None
        self._outside: Point | None = None
        self._growth = RESULTS_SETTINGS.profile_step_growth
        self._has_tried_zero = False

    def run(self, symmetric_end: float) -> float:
        settings = RESULTS_SETTINGS
        origin = self._origin.value
        if origin == self._bound:
            return origin
        half_width = symmetric_end - origin
        max_first_step = settings.max_first_step * abs(origin) or math.inf
        first_step = math.copysign(min(abs(half_width), max_first_step), half_width)

        target = origin + first_step
        last = self._origin
        for _ in range(settings.max_profile_points):
            target = self._restrict(target)
            point = self._refit(target)
            guess = self._intersect(last, point)
            is_first = last is self._origin
            if self._is_near_end(point, guess, is_first):
                is_parabola = abs(guess - symmetric_end) <= settings.profile_tolerance * abs(half_width)
                end = symmetric_end if is_first and is_parabola else guess
                return min(end, self._bound) if half_width > 0 else max(end, self._bound)

            if point.t > self._critical_value:
                self._outside = point
            elif target == self._bound:
                return self._bound
            elif self._has_stalled(point, target):
                return self._inside.value
            else:
                self._previous_inside, self._inside = self._inside, point

            if self._outside is not None and self._has_closed_in(self._outside):
                # The profile jumps here, or else the refit outside started too far away and missed the valley.
                retried = self._refit(self._outside.value)
                if retried.t > self._critical_value:
                    return self._inside.value
                self._previous_inside, self._inside, self._outside = self._inside, retried, None
                point = retried

            if self._outside is None:
                is_far = abs(self._inside.value - origin) > settings.min_unbounded_distance * abs(first_step)
                if is_far and math.isinf(self._bound) and self._has_levelled_off():
                    return self._bound
                target = self._step_outwards(guess)
            elif self._outside.value == 0 and self._reaches_zero():
                return 0.0
            else:
                is_closing_in = abs(point.t - self._critical_value) < abs(last.t - self._critical_value) / 2
                target = self._step_between(self._outside.value, guess if is_closing_in else math.nan)
            if math.isfinite(point.t):
                last = point
        return self._bound if self._outside is None else self._outside.value

    # Choosing the next value

    def _restrict(self, target: float) -> float:
        """Stop a step at the bound, and at 0. Many parameters have a pole there, and another valley behind it."""
        inside = self._inside.value
        if (target - self._bound) * np.sign(self._bound - self._origin.value) > 0:
            target = self._bound
        if np.sign(target) * np.sign(inside) < 0 and not self._has_tried_zero:
            self._has_tried_zero = True
            return 0.0
        return target

    def _step_outwards(self, guess: float) -> float:
        """Go to a guess, but multiply the distance by no more than a factor, which rises each time that it binds."""
        origin = self._origin.value
        distance = self._inside.value - origin
        if 1 < (guess - origin) / distance < self._growth:
            return guess
        target = origin + distance * self._growth
        self._growth *= RESULTS_SETTINGS.profile_step_growth
        return target

    def _step_between(self, outside: float, guess: float) -> float:
        """Go to a guess that lies between the points inside and outside, or else bisect."""
        inside = self._inside.value
        if min(inside, outside) < guess < max(inside, outside):
            return guess
        if outside == 0:
            self._growth *= RESULTS_SETTINGS.profile_step_growth
            return inside * RESULTS_SETTINGS.profile_step_growth / self._growth
        if _differ_by_a_factor(inside, outside):
            return math.copysign(math.sqrt(abs(inside)) * math.sqrt(abs(outside)), inside)
        return inside / 2 + outside / 2

    def _intersect(self, first: Point, second: Point) -> float:
        """Return where the secant through two points meets the critical value, on a log scale if they are far apart."""
        if not 0 < abs(second.t - first.t) < math.inf:
            return math.nan
        share = (self._critical_value - second.t) / (second.t - first.t)
        if _differ_by_a_factor(first.value, second.value):
            return float(second.value * np.exp(share * math.log(second.value / first.value)))
        return second.value + share * (second.value - first.value)

    # Deciding when to stop

    def _is_near_end(self, point: Point, guess: float, is_first: bool) -> bool:
        """Whether a point is so near the critical value that the secant's small correction can be trusted."""
        tolerance = 2 * RESULTS_SETTINGS.profile_tolerance
        scale = abs(point.value - self._origin.value)
        if not is_first:  # An end near 0 is wanted to a share of its own size.
            scale = min(scale, max(abs(point.value), tolerance * scale))
        is_small_step = abs(guess - point.value) <= tolerance * scale
        return is_small_step and abs(point.t - self._critical_value) <= tolerance * self._critical_value

    def _has_stalled(self, point: Point, target: float) -> bool:
        """Whether a function can go no further, although the rows would let it, as when a bound stops it."""
        share = (point.value - self._inside.value) / (target - self._inside.value)
        return share < RESULTS_SETTINGS.profile_tolerance and point.t - self._inside.t < RESULTS_SETTINGS.stalled_rise

    def _has_closed_in(self, outside: Point) -> bool:
        inside = self._inside.value
        scale = min(abs(inside - self._origin.value), abs(inside) or math.inf)
        return abs(outside.value - inside) <= RESULTS_SETTINGS.profile_tolerance * scale

    def _has_levelled_off(self) -> bool:
        """Whether t, at its latest rise for each factor of e, would stay below the critical value for all floats."""
        last, previous = self._inside, self._previous_inside
        if previous is None or not _differ_by_a_factor(previous.value, last.value):
            return False
        rise = (last.t - previous.t) / abs(math.log(last.value / previous.value))
        return rise * MAX_LOG_RATIO < self._critical_value - last.t

    def _reaches_zero(self) -> bool:
        """Whether the interval goes all the way to 0, although 0 itself is outside it.

        A level profile near t = 0 does not show that: the estimate may have run off towards infinity.
        """
        if abs(self._inside.value) < RESULTS_SETTINGS.vanishing_share * abs(self._origin.value):
            return True
        return self._inside.t > RESULTS_SETTINGS.min_plateau_t and self._has_levelled_off()

    # Refitting

    def _refit(self, target: float) -> Point:
        profiler, quantity = self._profiler, self._quantity
        starts = self._predict_parameters(target)
        if quantity.is_parameter:
            (held,) = quantity.indices
            for start in starts:
                start[held] = target
            minimum = profiler.refitter.refit(starts, held=held)
        else:
            weight = RESULTS_SETTINGS.penalty_stiffness * profiler.variance**0.5 / abs(target - self._inside.value)
            minimum = profiler.refitter.refit(starts, penalty=Penalty(quantity, target, weight))
        if minimum is None:
            return Point(target, math.inf, self._inside.parameters)
        t = math.sqrt(max(minimum.loss - profiler.loss, 0) / profiler.variance)
        is_zero_outside = target == 0 and t > self._critical_value
        return Point(0.0 if is_zero_outside else quantity.compute_value(minimum.parameters), t, minimum.parameters)

    def _predict_parameters(self, target: float) -> list[Floats]:
        """Return starts for the refit at a value, by following the valley on from the point inside.

        For a long step there are several, as the valley may be straight in the logarithm of the quantity or of the
        parameters. In ``a*exp(r*year)`` it is straight in log(a) and r.
        """
        inside, previous = self._inside, self._previous_inside
        parameters = inside.parameters
        # These are changes of the parameters, and of their logarithms, for a unit change of the quantity.
        if previous is None:  # the regression of the parameters on the quantity
            root = self._profiler.covariance_root
            spread = self._quantity.compute_gradient(parameters) @ root
            error = np.hypot.reduce(spread, initial=0)
            slopes = root @ (spread / error) / error
            log_slopes = slopes / parameters
            mean_value = inside.value
        else:
            slopes = (parameters - previous.parameters) / (inside.value - previous.value)
            log_slopes = np.log(parameters / previous.parameters) / (inside.value - previous.value)
            mean_value = (inside.value - previous.value) / np.log(np.divide(inside.value, previous.value))

        step = target - inside.value
        starts = [parameters + slopes * step]
        if not (np.abs(slopes * step) > RESULTS_SETTINGS.long_step_share * np.abs(parameters)).any():
            return starts
        log_step = mean_value * np.log(np.divide(target, inside.value))
        starts.append(parameters + slopes * log_step)
        for each_step in (step, log_step):
            scaled = parameters * np.exp(log_slopes * each_step)
            starts.append(np.where(np.isfinite(scaled), scaled, starts[0]))
        return [parameters.copy(), *(start for start in starts if np.isfinite(start).all())]


def _differ_by_a_factor(first: float, second: float) -> bool:
    """Whether two values have the same sign, and one is over twice the other."""
    if np.sign(first) * np.sign(second) <= 0:
        return False
    return max(abs(first), abs(second)) > 2 * min(abs(first), abs(second))
