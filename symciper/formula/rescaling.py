"""Descents of numbers that are far from 1, as ``b`` is in ``1/(1 + b*exp(-r*year))``."""

from dataclasses import replace

import numpy as np

from symciper.arrays import Floats
from symciper.fitting.solver import Descent, Iterate, Solver

_EXTREME = 1e40  # no unit makes a number so large or so small, and only an exponential does


class RescalingSolver(Solver):
    """Moves an extreme number by its logarithm, in which its valley is straight, or in its own units if it is linear.

    Either way its derivative can be squared.
    """

    def descent(self, numbers: Floats) -> Descent:
        sizes, bounds = np.abs(numbers), np.full((2, len(numbers)), [[-np.inf], [np.inf]])
        if self.bounds is not None:
            bounds[:, self.others] = self.bounds
        extreme = (
            ((sizes > _EXTREME) | (sizes < 1 / _EXTREME)) & (sizes > 0) & (np.isinf(bounds) | (bounds == 0)).all(0)
        )
        logged, scaled = (extreme & np.isin(np.arange(len(sizes)), places) for places in (self.others, self.linear))
        units = np.where(logged, np.sign(numbers), np.where(scaled, sizes, 1))
        bounds[:, logged] = [[-np.inf], [np.inf]]

        def restored(inner: Floats) -> tuple[Floats, Floats]:
            """Return the numbers, and the derivative by its stand-in of what each column of a factor belongs to."""
            outer = units * np.exp(inner, out=inner.copy(), where=logged)
            return outer, np.append(np.where(logged, outer, units), 1)

        plain = replace(self, bounds=(bounds[0, self.others], bounds[1, self.others]))
        descent, factor = Solver.descent(plain, np.log(sizes, out=numbers / units, where=logged)), None
        try:
            while True:
                outer, slopes = restored(descent.send(factor))
                factor = yield outer
                if factor is not None and extreme.any():
                    factor = factor * slopes
        except StopIteration as stop:
            if (found := stop.value) is None:
                return None
        outer, slopes = restored(found.parameters)
        following = found.following * slopes[self.linear, None] / slopes[self.others]
        return Iterate(outer, found.factor / slopes, found.loss, following)
