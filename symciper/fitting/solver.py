"""The one solver of nonlinear least squares: variable projection, with damped Gauss-Newton steps.

It never sees rows. It yields a vector of numbers, and is sent a factor with the cross products of the errors'
derivatives and, last, of the errors. So many descents can share each pass over a table.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symciper.arrays import Array, Floats
from symciper.fitting.linear import norms

RCOND = 1e-10  # derivatives of unit norm that come nearer than this to dependence cannot be told apart
SQUARABLE = 1e150  # the square of anything larger may overflow
_DAMPINGS = np.logspace(-20, 12, 129)[:, None]


class Iterate(NamedTuple):
    """Some numbers, the factor there, and how the linear numbers follow a change in each of the others."""

    parameters: Floats
    factor: Floats
    loss: float
    following: Floats


Descent = Generator[Floats, Floats | None, Iterate | None]


@dataclass(frozen=True)
class Solver:
    """Moves some of a vector's numbers to the least misfit.

    Attributes
    ----------
    linear, others
        The places of the numbers that the errors are linear in, and of the others that may move.
    steps, share, floor
        It stops after so many steps, when one promises less than this share of the misfit, or at this misfit.
    leaps
        The most that one step may change each number by.
    bounds
        The least and the most that each of the ``others`` may be.
    bar
        A misfit above which the last few per cent do not matter.
    """

    linear: Array
    others: Array
    steps: int
    share: float
    floor: float = 0.0
    leaps: Floats | None = None
    bounds: tuple[Floats, Floats] | None = None
    bar: float = math.inf

    def descent(self, numbers: Floats) -> Descent:
        """Descend from some numbers. Where the errors are undefined, send None."""
        here = yield from self._projected(numbers, math.inf)
        sizes, radius, last = np.zeros(len(self.others)), math.inf, math.inf
        for _ in range(self.steps if len(self.others) else 0):
            if here is None or here.loss <= self.floor:
                break
            start, errors = here.parameters[self.others], here.factor[:, -1]
            sizes = np.maximum(sizes, norms(here.factor[:, self.others]) + 1e-300)  # or a faded number would run away
            if radius == math.inf:  # the first step may about double the numbers
                radius = math.hypot(*sizes * start, here.loss**0.5)
            if not np.isfinite(design := self._design(here) / sizes).all():
                break
            step, most = _damped(design, errors, radius)
            promise = float((change := design @ step) @ (2 * errors - change))
            # Round-off hides so small a gain, but the steps still mend the last digits for as long as they shrink.
            unseen = promise < 1e-13 * here.loss
            hopeless = here.loss - most > self.bar and most < 0.9 * here.loss and promise < 0.04 * here.loss
            if hopeless or not promise > self.share * here.loss or (unseen and promise >= last):
                break
            if self.leaps is not None:
                step /= max(1.0, np.abs(step / sizes / self.leaps[self.others]).max())
            moved, length, last = here.parameters.copy(), math.hypot(*step), promise
            moved[self.others] = (
                start + step / sizes if self.bounds is None else np.clip(start + step / sizes, *self.bounds)
            )
            moved[self.linear] += here.following @ (moved[self.others] - start)
            there = yield from self._projected(moved, here.loss)
            if there is None or not there.loss < here.loss * (1 + 1e-9 * unseen):
                radius = length / 4
            else:
                here, radius = there, length * (3 if unseen or here.loss - there.loss > promise / 4 else 1)
        return here

    def promise(self, here: Iterate) -> float:
        """Return the fall in the misfit that a step of any length promises."""
        design = self._design(here) / (norms(here.factor[:, self.others]) + 1e-300)
        return float(np.square(design @ np.linalg.lstsq(design, here.factor[:, -1], rcond=1e-7)[0]).sum())

    def _design(self, here: Iterate) -> Floats:
        """Return the derivatives by the other numbers, as the linear ones follow. None may push past its bound."""
        design: Floats = here.factor[:, self.others] + here.factor[:, self.linear] @ here.following
        if self.bounds is not None:
            design[:, here.parameters[self.others] == np.where(here.factor[:, -1] @ design < 0, *self.bounds)] = 0
        return design

    def solve(self, factor_at: Callable[[Floats], Floats | None], numbers: Floats) -> Iterate | None:
        """Make one descent, where rows are at hand."""
        descent, answer = self.descent(numbers), None
        try:
            while True:
                answer = factor_at(descent.send(answer))
        except StopIteration as stop:
            found: Iterate | None = stop.value
            return found

    def _projected(self, numbers: Floats, bar: float, again: bool = True) -> Descent:
        """Solve for the linear numbers, with the others as they are."""
        factor = yield numbers
        if factor is None or not np.abs(factor).max(initial=0) < SQUARABLE:
            return None
        design, shifts = factor[:, self.linear], np.zeros((len(self.linear), len(self.others) + 1))
        before = loss = float(factor[:, -1] @ factor[:, -1])
        if len(self.linear):
            sizes = norms(design) + 1e-300
            shifts = np.linalg.lstsq(design / sizes, factor[:, [*self.others, -1]], rcond=RCOND)[0] / sizes[:, None]
            numbers, factor = numbers.copy(), factor.copy()
            numbers[self.linear] += shifts[:, -1]
            factor[:, -1] -= design @ shifts[:, -1]
            loss = float(factor[:, -1] @ factor[:, -1])
        if again and len(self.others) and loss < min(bar, before / 2):  # the other derivatives are then out of date
            return (yield from self._projected(numbers, bar, again=False))
        return Iterate(numbers, factor, loss, -shifts[:, :-1])


def _damped(design: Floats, errors: Floats, radius: float) -> tuple[Floats, float]:
    """Return Gauss and Newton's step or, if that is longer than the radius, the best of about that length.

    With it comes what the whole step promises.
    """
    left, values, right = np.linalg.svd(design, full_matrices=False)
    pulls = errors @ left
    step = pulls / np.where(values > RCOND * values[0], values, np.inf)
    most = float(np.square(step * values).sum())
    if math.hypot(*step) <= radius:
        return step @ right, most
    steps = values * pulls / (values**2 + values[0] ** 2 * _DAMPINGS)
    return steps[min(int((norms(steps.T) > radius).sum()), len(steps) - 1)] @ right, most
