"""The interface between the collocation fit and the right-hand sides of an ODE, whether discovered or given."""

from collections.abc import Callable
from typing import NamedTuple

from symciper.arrays import Floats


class Jumps(NamedTuple):
    """The discontinuities of the rates within some short spans of time. The last axis of each array is the span.

    Attributes
    ----------
    sizes
        How much each rate jumps.
    delays
        The size times the fraction of the span that passes before the jump.
    jacobian
        For each parameter, the derivative of the mean rates that comes from moving the jumps in time.
    """

    sizes: Floats
    delays: Floats
    jacobian: Floats


class VectorField(NamedTuple):
    """The right-hand side f of ``x' = f(x, controls, parameters)``.

    Below, ``inputs`` has a row for each state and then each control, and a column for each point.

    Attributes
    ----------
    rates
        ``rates(inputs, parameters)`` returns f, with shape (states, points).
    jacobian
        ``jacobian(inputs, parameters)`` returns df/dparameters, with shape (parameters, states, points).
    initial_states
        Only if each run's first sample is an initial condition and no measurement. ``initial_states(parameters)``
        returns those states, with shape (runs, states), and their Jacobian, with shape (runs, states, parameters).
    jumps
        Only if parameters move discontinuities of f. ``jumps(earlier_inputs, later_inputs, parameters)`` returns the
        `Jumps` between each pair of points.
    """

    rates: Callable[[Floats, Floats], Floats]
    jacobian: Callable[[Floats, Floats], Floats]
    initial_states: Callable[[Floats], tuple[Floats, Floats]] | None = None
    jumps: Callable[[Floats, Floats, Floats], Jumps] | None = None
