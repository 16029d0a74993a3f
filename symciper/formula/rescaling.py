"""The solver for a formula's parameters, which copes with values as far from 1 as b in ``1/(1 + b*exp(-r*year))``."""

from dataclasses import replace

import numpy as np

from symciper.algebra.shapes.shape import Shape
from symciper.arrays import Array, Floats
from symciper.fitting.solver import Descent, Iterate, Solver

EXTREME = 1e40  # no choice of units makes a parameter so large, or so small, and only an exponential does


class RescalingSolver(Solver):
    """A solver that changes variables for parameters of extreme magnitude.

    An extreme nonlinear parameter moves by its logarithm, in which its valley is straight. An extreme linear parameter
    moves in units of its own magnitude. Either way, its derivative can then be squared without overflow.
    """

    def descend(self, numbers: Floats) -> Descent:
        """Run the plain descent in the changed variables, and translate what passes between it and the caller."""
        magnitudes = np.abs(numbers)
        low = np.full(len(numbers), -np.inf)
        high = np.full(len(numbers), np.inf)
        if self.bounds is not None:
            low[self.nonlinear], high[self.nonlinear] = self.bounds

        # Only a bound of 0 or of infinity survives the change of variables.
        is_unbounded = (np.isinf(low) | (low == 0)) & (np.isinf(high) | (high == 0))
        is_extreme = ((magnitudes > EXTREME) | (magnitudes < 1 / EXTREME)) & (magnitudes > 0) & is_unbounded
        indices = np.arange(len(numbers))
        is_logged = is_extreme & np.isin(indices, self.nonlinear)
        is_scaled = is_extreme & np.isin(indices, self.linear)
        low[is_logged] = -np.inf
        high[is_logged] = np.inf

        units = np.ones(len(numbers))
        units[is_scaled] = magnitudes[is_scaled]
        units[is_logged] = np.sign(numbers[is_logged])
        start = np.log(magnitudes, out=numbers / units, where=is_logged)

        def restore(variables: Floats) -> tuple[Floats, Floats]:
            """Return the parameters, and the chain rule's multiplier for each column of a factor."""
            parameters = units * np.exp(variables, out=variables.copy(), where=is_logged)
            derivatives = np.where(is_logged, parameters, units)
            return parameters, np.append(derivatives, 1)  # the last column holds the residuals

        plain_descent = Solver.descend(replace(self, bounds=(low[self.nonlinear], high[self.nonlinear])), start)
        factor = None
        try:
            while True:
                parameters, multipliers = restore(plain_descent.send(factor))
                factor = yield parameters
                if factor is not None and is_extreme.any():
                    factor = factor * multipliers
        except StopIteration as stop:
            minimum = stop.value
        if minimum is None:
            return None

        parameters, multipliers = restore(minimum.parameters)
        return Iterate(
            parameters=parameters,
            factor=minimum.factor / multipliers,
            loss=minimum.loss,
            linear_response=minimum.linear_response * multipliers[self.linear, None] / multipliers[self.nonlinear],
        )


def build_solver(
    shape: Shape, low: Floats, high: Floats, max_steps: int, min_gain: float, loss_floor: float, offset: int = 0
) -> Solver:
    """Return a solver for the parameters of a shape, within their bounds.

    The solver stops after ``max_steps``, when a step would gain less than the share ``min_gain`` of the loss, or at
    ``loss_floor``. In the solver's vector, the shape's parameters begin at the index ``offset``.
    """
    unbounded = np.flatnonzero(np.isinf(low) & np.isinf(high)).tolist()
    linear: Array = np.array(shape.choose_linear_parameters(unbounded), dtype=int)
    others = np.setdiff1d(np.flatnonzero(low < high), linear)
    return RescalingSolver(
        offset + linear, offset + others, max_steps, min_gain, loss_floor, bounds=(low[others], high[others])
    )
