"""The values of a model whose parameters differ between groups, and their uncertainty.

A covariance matrix of all the values would grow with the square of the groups. So `FitStatistics.group_roots` keeps a
root of it in which the last few columns are private to each group.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.groups import Groups, PerGroup, sort_naturally
from symciper.algebra.labels import make_printable
from symciper.arrays import Floats
from symciper.fitting.linear import factor_matrix
from symciper.results.fitted_model import FittedModel


class ParameterValue(NamedTuple):
    """A shared parameter, or one group's value of a parameter.

    Attributes
    ----------
    parameter_index
        The parameter's index in `Equation.parameters`.
    group, label
        The group's index and its label, or None and "" for a shared parameter.
    root
        Its row of the covariance root.
    """

    parameter_index: int
    group: int | None
    label: str
    value: float
    root: Floats

    @property
    def standard_error(self) -> float:
        return math.hypot(*self.root)

    @property
    def suffix(self) -> str:
        """What follows the parameter's name, as in ``height[3]``."""
        return "" if self.group is None else f"[{self.label}]"


def list_values(model: FittedModel) -> list[ParameterValue]:
    """Return a model's parameters in their order, each with its groups in their natural order."""
    statistics = model.statistics
    values = []
    for index, parameter in enumerate(model.equation.parameters):
        roots = statistics.group_roots[index] if statistics.group_roots else statistics.covariance_root[index, None]
        if isinstance(parameter, PerGroup):
            for group, label in iterate_groups(model.equation, parameter.groups):
                values.append(ParameterValue(index, group, label, float(parameter.values[group]), roots[group]))
        else:
            values.append(ParameterValue(index, None, "", parameter, roots[0]))
    return values


def iterate_groups(equation: Equation, groups: Groups) -> Iterator[tuple[int, str]]:
    """Yield the index and the label of each group, in their natural order."""
    labels = list(map(make_printable, equation.notation.list_group_labels(groups)))
    for group in sort_naturally(labels):
        yield group, labels[group]


def list_groupings(equation: Equation) -> list[Groups]:
    """Return the ways in which an equation's parameters divide the rows. Mostly there is one, or none."""
    return list(dict.fromkeys(parameter.groups for parameter in equation.per_group.values()))


def compute_standard_error(model: FittedModel, values: list[ParameterValue], gradient: Floats) -> float:
    """Return the standard error of a function that has a gradient by some of a model's values."""
    common_count = _count_common_columns(model)
    common = np.zeros(common_count)
    private: dict[int | None, Floats] = {}
    for value, slope in zip(values, gradient, strict=True):
        common += slope * value.root[:common_count]
        private[value.group] = private.get(value.group, 0.0) + slope * value.root[common_count:]
    return float(np.hypot.reduce(np.abs(np.concatenate([common, *private.values()]))))


def project_jacobian(model: FittedModel, jacobian: Floats, inputs: Floats) -> Floats:
    """Return Rᵀ J for the covariance root R. A column's length is the standard error of that row's prediction."""
    if not model.statistics.group_roots:
        return np.asarray(model.statistics.covariance_root.T @ jacobian)
    total = np.zeros((model.statistics.group_roots[0].shape[1], jacobian.shape[1]))
    for parameter, roots, slopes in zip(model.equation.parameters, model.statistics.group_roots, jacobian, strict=True):
        rows = roots[parameter.groups.locate(inputs)] if isinstance(parameter, PerGroup) else roots
        total += rows.T * slopes
    return total


def compute_typical_root(group_roots: tuple[Floats, ...]) -> Floats:
    """Return a square root of the covariance of the shared parameters and the typical values."""
    rows = np.array([roots[-1] for roots in group_roots])
    if not np.isfinite(rows).all():
        return np.full((len(rows), len(rows)), np.nan)
    return factor_matrix(np.vstack([rows.T, np.zeros((len(rows), len(rows)))])).T


def follow_shared_parameters(model: FittedModel, changed: FittedModel, held: list[int]) -> FittedModel:
    """Move a model's groups to their best values, given that some shared parameters are held as in ``changed``."""
    roots = model.statistics.group_roots
    held_roots = np.array([roots[index][0] for index in held])
    shifts = [changed.equation.parameters[index] - model.equation.parameters[index] for index in held]
    inverse = np.linalg.pinv(held_roots)
    parameters = changed.equation.parameters
    for index, parameter in model.equation.per_group.items():
        parameters[index] = parameter.with_values(parameter.values + roots[index][:-1] @ inverse @ shifts)
    new_roots = tuple(rows - rows @ inverse @ held_roots for rows in roots)
    new_roots = tuple(0 * rows if index in held else rows for index, rows in enumerate(new_roots))
    return FittedModel(model.equation.with_parameters(parameters), replace(changed.statistics, group_roots=new_roots))


def _count_common_columns(model: FittedModel) -> int:
    """Count the columns of the covariance root that are no group's alone."""
    statistics = model.statistics
    if not statistics.group_roots:
        return int(statistics.covariance_root.shape[1])
    return int(statistics.group_roots[0].shape[1]) - statistics.private_columns
