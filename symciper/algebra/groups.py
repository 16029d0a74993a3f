"""Parameters that have a value for each group of rows, such as the height of each run's curve.

Such a parameter is a float, whose own value is the typical one. It stands inside an atom as any other parameter does,
so an equation has one parameter for it however many groups there are.
"""

import re
from typing import Any, NamedTuple

import numpy as np

from symciper.arrays import Array, Floats


class Groups(NamedTuple):
    """A division of the rows by one column.

    Attributes
    ----------
    column
        The index of the column.
    keys
        What the column holds in each group, in increasing order: the indices of a category's levels, or the numbers
        that serve as labels.
    """

    column: int
    keys: tuple[float, ...]

    def locate(self, inputs: Floats) -> Array:
        """Return the index of each row's group. A row of no known group gets the number of groups."""
        keys = np.array(self.keys)
        labels = inputs[self.column]
        indices = np.minimum(np.searchsorted(keys, labels), len(keys) - 1)
        return np.where(keys[indices] == labels, indices, len(keys))


class PerGroup(float):
    """A parameter with a value for each group. As a float it is their mean, which stands in for an unknown group.

    Attributes
    ----------
    name
        The name under which it is shown.
    groups, values
        The groups, and the value of each.
    shrinkage
        If the values are taken as draws about a common mean, the variance of the noise over the variance of those
        draws. It is 0 if each group's value is fitted by itself, and NaN if it has yet to be estimated.
    """

    name: str
    groups: Groups
    values: Floats
    shrinkage: float

    def __new__(cls, name: str, groups: Groups, values: Any, shrinkage: float = 0.0) -> "PerGroup":
        array = np.array(np.broadcast_to(values, len(groups.keys)), dtype=float)
        parameter = super().__new__(cls, array.mean())
        parameter.name = name
        parameter.groups = groups
        parameter.values = array
        parameter.shrinkage = shrinkage
        return parameter

    def __reduce__(self) -> tuple[Any, ...]:
        return PerGroup, (self.name, self.groups, self.values, self.shrinkage)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PerGroup):
            return False
        return self.name == other.name and self.groups == other.groups and np.array_equal(self.values, other.values)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self.name, float(self)))

    def with_values(self, values: Any) -> "PerGroup":
        """Return the same parameter with other values."""
        return PerGroup(self.name, self.groups, values, self.shrinkage)

    def look_up(self, inputs: Floats) -> Floats:
        """Return its value in each row."""
        return np.append(self.values, self)[self.groups.locate(inputs)]


def look_up_parameters(parameters: Any, inputs: Floats) -> list[Any]:
    """Return some parameters, with an array of the rows' values in the place of each that differs between groups."""
    return [value.look_up(inputs) if isinstance(value, PerGroup) else value for value in parameters]


def sort_naturally(labels: list[str]) -> list[int]:
    """Return the indices that sort labels as a person would.

    >>> sort_naturally(["S10", "S2", "-1.5", "-3"])
    [3, 2, 1, 0]
    """

    def build_key(index: int) -> list[Any]:
        if re.fullmatch(r"-?\d+\.?\d*(e[-+]\d+)?", labels[index], re.ASCII):
            return ["", float(labels[index])]
        parts = re.split(r"([0-9]+)", labels[index].casefold())
        return [float(part) if position % 2 else part for position, part in enumerate(parts)]

    return sorted(range(len(labels)), key=build_key)
