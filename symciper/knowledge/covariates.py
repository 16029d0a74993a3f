"""Columns that are constant within each group, such as a subject's age or dose.

A group's own values absorb the effect of such a *covariate*, so a view of aligned groups does not show it. Covariates
are therefore proposed directly. One pays if it makes the groups' values more alike.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from symciper.algebra.equation import Equation
from symciper.algebra.groups import Groups
from symciper.algebra.terms import Atom, indicator, list_columns, multiply, power
from symciper.arrays import Array, Floats
from symciper.data.table import Table
from symciper.knowledge.settings import KNOWLEDGE_SETTINGS


def is_constant_within(values: Floats, group_of_row: Array) -> bool:
    """Whether a column has one value in each group."""
    value_of_group = np.zeros(int(group_of_row.max()) + 1)
    value_of_group[group_of_row] = values
    return bool((value_of_group[group_of_row] == values).all())


def list_covariates(table: Table, groups: Groups, columns: Collection[int]) -> list[Atom]:
    """Return the covariates among some columns. A category gives an indicator for each level but its first."""
    inputs = table.sample.inputs
    group_of_row = groups.locate(inputs)
    atoms = []
    for index in columns:
        if index not in table.unused and is_constant_within(inputs[index], group_of_row):
            levels = table.notation.columns[index].levels
            atoms += [indicator(index, level) for level in range(1, len(levels))] if levels else [Atom(index)]
    return atoms[: KNOWLEDGE_SETTINGS.max_covariates]


def generate_with_covariates(equation: Equation, covariates: list[Atom]) -> Iterator[Equation]:
    """Yield an equation with each covariate as a further term and, if it has no constant, as a factor."""
    for atom in covariates:
        term = power(atom)
        if term not in equation.terms:
            yield replace(equation, terms=(*equation.terms, term), coefficients=(*equation.coefficients, 0.0))
        is_new = atom.column not in list_columns(equation.terms)
        if is_new and atom.level is None and equation.terms and equation.intercept is None:
            yield replace(equation, terms=tuple(multiply(other, term) for other in equation.terms))
