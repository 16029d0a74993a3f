"""The internal form of a discovered system of partial differential equations."""

from typing import NamedTuple

from symciper.arrays import Floats
from symciper.fields.grid import Axis
from symciper.results.fitted_model import FittedModel


class Section(NamedTuple):
    """A plane through the grid, for a picture of one equation.

    Attributes
    ----------
    axes
        The axes along the rows and the columns of the arrays.
    place
        Where the plane lies on the other axes, in words.
    field, rate, residual
        The field, its rate as the test functions see it, and what the equation leaves of that rate.
    """

    axes: tuple[Axis, Axis]
    place: str
    field: Floats
    rate: Floats
    residual: Floats


class FittedPDE(NamedTuple):
    """The equations of some fields, with their verdict.

    Attributes
    ----------
    fields, axes
        The names of all fields, controls included, and those of the time and of the axes of space.
    order
        The order in time.
    models
        The right side of each equation, by field.
    noise
        The estimated standard deviation of each field's noise.
    sections
        What to draw for each equation. A loaded system has none.
    """

    fields: tuple[str, ...]
    axes: tuple[str, ...]
    order: int
    models: dict[str, FittedModel]
    noise: dict[str, float]
    verdict: str
    reason: str
    notes: tuple[str, ...]
    sections: tuple[Section, ...] = ()
