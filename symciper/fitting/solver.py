"""Solves nonlinear least squares by variable projection, with Levenberg-Marquardt steps in a trust region.

*Variable projection* solves exactly for the parameters that the residuals are linear in, such as ``a`` in
``a*exp(k*x)``, and takes steps only in the others. So the linear parameters need no starting values.

The solver never sees rows. A descent is a generator with this protocol, which `Driver` runs:

1. The descent yields a vector of parameters.
2. The caller sends the triangular factor (see `linear`) of ``[J, r]`` at that vector. The residuals r come last, and
   column i of J is how fast they fall as parameter i rises. The caller sends None where they are undefined.
3. After some such rounds the descent returns its best `Iterate`, or None if the start was undefined.

Many descents can thus share each pass over a table. Where the rows are at hand, `Solver.solve` does all of this.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.fitting.driver import Driver
from symciper.fitting.linear import compute_norms
from symciper.fitting.settings import FITTING_SETTINGS

RCOND = 1e-10  # Derivatives of unit norm that come nearer than this to dependence cannot be told apart.
PREDICTION_RCOND = 1e-7  # The same for `predict_gain`, which thus counts no gain along barely determined directions.
MAX_SQUARABLE = 1e150  # The square of anything larger may overflow.
TINY = 1e-300  # It is added to a norm, so that a column of zeros can be divided by it.
INVISIBLE_GAIN = 1e-13  # Round-off hides a gain below this share of the loss.
ROUND_OFF_RISE = 1e-9  # A step with such a gain is still taken if the loss rises by less than this share.
_DAMPINGS = np.logspace(-20, 12, 129)[:, None]  # as multiples of the largest squared singular value


class Iterate(NamedTuple):
    """One point of a descent, at which the linear parameters are at their best.

    Attributes
    ----------
    factor
        The triangular factor of the Jacobian and the residuals. Its last column has been updated for the best linear
        parameters. Its columns have the cross products of ``[J, r]``, and so stand in for them.
    linear_response
        How the best linear parameters (rows) change with each nonlinear one (columns).
    """

    parameters: Floats
    factor: Floats
    loss: float
    linear_response: Floats


Descent = Generator[Floats, Floats | None, Iterate | None]


@dataclass(frozen=True)
class Solver:
    """Minimizes the loss over some entries of a vector of parameters. The other entries stay as they are.

    Attributes
    ----------
    linear
        The indices of the parameters that the residuals are linear in.
    nonlinear
        The indices of the other parameters that may move.
    max_steps
        The most steps that are tried.
    tolerance
        The descent stops when a step predicts a gain below this share of the loss.
    loss_floor
        The descent also stops at this loss.
    max_changes
        For each entry of the vector, the most that one step may change it by.
    bounds
        The lower and the upper bound of each nonlinear parameter.
    useful_loss
        A loss above which the caller has no use for the fit, so that its last few per cent do not matter.
    """

    linear: Array
    nonlinear: Array
    max_steps: int
    tolerance: float
    loss_floor: float = 0.0
    max_changes: Floats | None = None
    bounds: tuple[Floats, Floats] | None = None
    useful_loss: float = math.inf

    def solve(self, compute_factor: Callable[[Floats], Floats | None], parameters: Floats) -> Iterate | None:
        """Run one descent to its end, with a function that gives the factor at any parameters."""
        descent: Driver[Floats, Floats, Iterate | None] = Driver(self.descend(parameters))
        while not descent.is_done:
            descent.send(compute_factor(descent.request))
        return descent.result

    def descend(self, parameters: Floats) -> Descent:
        """Descend from some starting values, by the protocol in the module's docstring."""
        current = yield from self._solve_linear(parameters, math.inf)
        if current is None or not len(self.nonlinear):
            return current

        # Steps and the radius are measured in parameters times these scales, which are norms of their derivatives.
        scales = np.zeros(len(self.nonlinear))
        radius = math.inf
        previous_gain = math.inf
        for _ in range(self.max_steps):
            if current.loss <= self.loss_floor:
                break
            # A scale never falls, or a parameter whose derivative has faded would run away.
            scales = np.maximum(scales, compute_norms(current.factor[:, self.nonlinear]) + TINY)
            if radius == math.inf:  # The first step may about double the parameters.
                # The norm of the residuals gives room to parameters that start at 0.
                radius = math.hypot(*(scales * current.parameters[self.nonlinear]), current.loss**0.5)
            jacobian = self._project_jacobian(current) / scales
            if not np.isfinite(jacobian).all():
                break

            residuals = current.factor[:, -1]
            step, full_gain = _compute_damped_step(jacobian, residuals, radius)
            change = jacobian @ step
            gain = float(change @ (2 * residuals - change))  # |r|² - |r - change|²
            if self._is_hopeless(current.loss, gain, full_gain) or not gain > self.tolerance * current.loss:
                break
            # Steps whose gain is invisible still mend the last digits, for as long as they keep shrinking.
            is_invisible = gain < INVISIBLE_GAIN * current.loss
            if is_invisible and gain >= previous_gain:
                break
            previous_gain = gain

            if self.max_changes is not None:
                # The step is shortened as a whole. It is still judged against the gain of its full length.
                step /= max(1.0, np.abs(step / scales / self.max_changes[self.nonlinear]).max())
            trial = yield from self._solve_linear(self._move(current, step / scales), current.loss)

            radius = math.hypot(*step)
            acceptable_loss = current.loss * (1 + ROUND_OFF_RISE) if is_invisible else current.loss
            if trial is None or not trial.loss < acceptable_loss:
                radius *= FITTING_SETTINGS.radius_shrinkage
                continue
            if is_invisible or current.loss - trial.loss > FITTING_SETTINGS.good_step_share * gain:
                radius *= FITTING_SETTINGS.radius_growth
            current = trial
        return current

    def predict_gain(self, iterate: Iterate) -> float:
        """Return the fall in the loss that the linearization predicts for an undamped step."""
        jacobian = self._project_jacobian(iterate) / (compute_norms(iterate.factor[:, self.nonlinear]) + TINY)
        step = np.linalg.lstsq(jacobian, iterate.factor[:, -1], rcond=PREDICTION_RCOND)[0]
        return float(np.square(jacobian @ step).sum())

    def _is_hopeless(self, loss: float, gain: float, full_gain: float) -> bool:
        """Return whether the descent is slow, and even an undamped step would leave its loss too high to be of use."""
        return (
            loss - full_gain > self.useful_loss
            and full_gain < FITTING_SETTINGS.hopeless_full_gain * loss
            and gain < FITTING_SETTINGS.hopeless_step_gain * loss
        )

    def _move(self, iterate: Iterate, change: Floats) -> Floats:
        """Return the parameters after a change in the nonlinear ones, which the linear ones follow."""
        start = iterate.parameters[self.nonlinear]
        end = start + change
        if self.bounds is not None:
            end = np.clip(end, *self.bounds)
        parameters = iterate.parameters.copy()
        parameters[self.nonlinear] = end
        parameters[self.linear] += iterate.linear_response @ (parameters[self.nonlinear] - start)
        return parameters

    def _project_jacobian(self, iterate: Iterate) -> Floats:
        """Return the derivatives by the nonlinear parameters while the linear ones follow (Kaufman's approximation).

        A parameter that the gradient pushes against its bound gets a column of zeros.
        """
        factor = iterate.factor
        jacobian: Floats = factor[:, self.nonlinear] + factor[:, self.linear] @ iterate.linear_response
        if self.bounds is not None:
            low, high = self.bounds
            downhill = factor[:, -1] @ jacobian  # positive where raising the parameter lowers the loss
            bound_ahead = np.where(downhill < 0, low, high)
            jacobian[:, iterate.parameters[self.nonlinear] == bound_ahead] = 0
        return jacobian

    def _solve_linear(self, parameters: Floats, loss_to_beat: float, may_repeat: bool = True) -> Descent:
        """Request the factor at some parameters, and solve for the linear ones with the others as they are.

        If solving more than halves the loss, the factor is requested once more. A point that does not get below
        ``loss_to_beat`` is about to be rejected, and is spared that pass.
        """
        factor = yield parameters
        if factor is None or not np.abs(factor).max(initial=0) < MAX_SQUARABLE:
            return None
        initial_loss = float(factor[:, -1] @ factor[:, -1])
        loss = initial_loss
        # Each nonlinear parameter's derivative, and last the residuals, is regressed on the linear columns.
        slopes = np.zeros((len(self.linear), len(self.nonlinear) + 1))
        if len(self.linear):
            design = factor[:, self.linear]
            scales = compute_norms(design) + TINY
            slopes = (
                np.linalg.lstsq(design / scales, factor[:, [*self.nonlinear, -1]], rcond=RCOND)[0] / scales[:, None]
            )
            parameters = parameters.copy()
            parameters[self.linear] += slopes[:, -1]
            factor = factor.copy()
            factor[:, -1] -= design @ slopes[:, -1]
            loss = float(factor[:, -1] @ factor[:, -1])
        if may_repeat and len(self.nonlinear) and loss < min(loss_to_beat, initial_loss / 2):
            # The linear parameters have moved so far that the derivatives by the others are out of date.
            return (yield from self._solve_linear(parameters, loss_to_beat, may_repeat=False))
        return Iterate(parameters, factor, loss, linear_response=-slopes[:, :-1])


def _compute_damped_step(jacobian: Floats, residuals: Floats, radius: float) -> tuple[Floats, float]:
    """Return the best step within about a radius, and the gain that the undamped Gauss-Newton step predicts.

    With the singular value decomposition J = U S Vᵀ, the step for a damping λ is V S (S² + λ)⁻¹ Uᵀ r. If the undamped
    step is too long, the least damping on a grid that is enough is taken.
    """
    left, singular_values, right = np.linalg.svd(jacobian, full_matrices=False)
    components = residuals @ left
    largest = singular_values[0]
    full_step = components / np.where(singular_values > RCOND * largest, singular_values, np.inf)
    full_gain = float(np.square(full_step * singular_values).sum())
    if math.hypot(*full_step) <= radius:
        return full_step @ right, full_gain
    steps = singular_values * components / (singular_values**2 + largest**2 * _DAMPINGS)
    # Steps shorten as the damping grows, so the number that are too long is the index of the first that is not.
    too_long = int((compute_norms(steps.T) > radius).sum())
    return steps[min(too_long, len(steps) - 1)] @ right, full_gain
