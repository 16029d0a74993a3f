"""Writing a formula with a few groups as one of plain parameters, which a dense solver can refit.

A parameter k becomes k₁·[strain = a] + k₂·[strain = b] + ..., in the order of `list_values`.
"""

import functools
from dataclasses import replace

import numpy as np
import sympy

from symciper.algebra.shapes.shape import OPERANDS, PARAMETERS, build_shape
from symciper.algebra.terms import Atom, indicator, power
from symciper.results.fitted_model import FittedModel
from symciper.results.groups import list_values


def expand_groups(model: FittedModel, max_values: int) -> FittedModel | None:
    """Return the model without groups, or None if it has too many values or they are draws about a mean."""
    if not model.equation.per_group:
        return model
    return _expand_grouped_model(model, max_values)


@functools.lru_cache(maxsize=8)
def _expand_grouped_model(model: FittedModel, max_values: int) -> FittedModel | None:
    equation = model.equation
    statistics = model.statistics
    values = list_values(model)
    if len(values) - 1 > max_values or any(parameter.shrinkage for parameter in equation.per_group.values()):
        return None
    columns = [equation.notation.columns[parameter.groups.column] for parameter in equation.per_group.values()]
    if not statistics.named_parameters or not all(column.levels for column in columns):
        return None  # these are a search's offsets, and no formula by a category

    (atom,) = equation.fitted_atoms
    operands = list(atom.operands)
    sums = dict.fromkeys(atom.shape.parameters, sympy.S.Zero)
    for symbol, entry in zip(PARAMETERS, values[1:], strict=False):  # the first value is the formula's coefficient
        summand = symbol
        if entry.group is not None:
            level = power(indicator(equation.per_group[entry.parameter_index].groups.column, entry.group))
            if level not in operands:
                operands.append(level)
            summand = symbol * OPERANDS[operands.index(level)]
        sums[atom.shape.parameters[entry.parameter_index - 1]] += summand
    shape = build_shape(atom.shape.template.xreplace(sums))
    expanded = Atom(atom.column, shape, tuple(operands), tuple(entry.value for entry in values[1:]))

    # Each group gets columns of its own for the private part of its rows of the covariance root.
    private = statistics.private_columns
    common = len(values[0].root) - private
    root = np.zeros((len(values), common + private * len(values)))
    for row, entry in zip(root, values, strict=True):
        start = common + private * (entry.group or 0)
        row[:common] = entry.root[:common]
        row[start : start + private] = entry.root[common:]
    dense = replace(
        statistics,
        covariance_root=root,
        sensitivities=statistics.sensitivities[[entry.parameter_index for entry in values]],
        named_parameters=tuple(statistics.named_parameters[entry.parameter_index - 1] for entry in values[1:]),
        group_roots=(),
        private_columns=0,
    )
    return FittedModel(replace(equation, terms=(power(expanded),)), dense)
