"""Telling whether one model is nested in another: whether the larger can reproduce the smaller's predictions.

The test is numerical, so it does not matter how the two are written. It finds a subset of terms, a parameter that is
shared by groups or fixed, and a special case such as Michaelis-Menten's curve among Hill's.
"""

from dataclasses import replace

import numpy as np

from symciper.algebra.links import IDENTITY
from symciper.algebra.notation import Column
from symciper.algebra.shapes.shape import PARAMETERS
from symciper.algebra.terms import erase_parameters, list_columns
from symciper.arrays import Array, Floats
from symciper.data.block import Block
from symciper.errors import InputError
from symciper.fitting.linearization import evaluate
from symciper.noise.normal import ABSOLUTE
from symciper.results.fitted_model import FittedModel
from symciper.results.profile.expansion import expand_groups
from symciper.results.profile.refitting import build_refitter
from symciper.results.settings import RESULTS_SETTINGS


@np.errstate(all="ignore")
def is_nested(smaller: FittedModel, larger: FittedModel) -> bool:
    """Fit the larger model to the smaller's predictions within the range of the rows, and see if nothing is left."""
    if _only_shares_more(smaller, larger):
        return True
    dense = expand_groups(larger, len(PARAMETERS))
    if dense is None or any(value.shrinkage for value in smaller.equation.per_group.values()):
        return False
    larger = dense
    settings = RESULTS_SETTINGS
    count = settings.nesting_points + settings.nesting_points_per_parameter * len(larger.equation.parameters)
    try:
        smaller_inputs, larger_inputs = _draw_inputs(smaller, larger, count)
    except InputError:
        return False

    smaller_equation = smaller.equation
    if smaller_equation.link == larger.equation.link:  # The sums of the terms are easier to match.
        smaller_equation = replace(smaller_equation, link=IDENTITY)
        larger = FittedModel(replace(larger.equation, link=IDENTITY), larger.statistics)
    target = evaluate(smaller_equation, smaller_inputs).value
    is_defined = np.isfinite(target) & np.isfinite(evaluate(larger.equation, larger_inputs).value)
    if 2 * is_defined.sum() < count:
        return False

    rows = Block(larger_inputs, target)[np.flatnonzero(is_defined)]
    refitter = build_refitter(larger, rows, ABSOLUTE, tolerance=1e-6)
    minimum = refitter.refit([np.array(larger.equation.parameters, dtype=float)])
    max_residual = settings.nesting_tolerance * rows.target.std() + 1e-12 * np.abs(rows.target).max()
    return minimum is not None and bool(minimum.loss <= len(rows) * max_residual**2)


def _only_shares_more(smaller: FittedModel, larger: FittedModel) -> bool:
    """Whether two models are one formula, of which the smaller shares what the larger fits for each group."""
    own, other = larger.equation.per_group, smaller.equation.per_group
    if not own or any(value.shrinkage for value in (*own.values(), *other.values())):
        return False
    forms = [
        (list(map(erase_parameters, model.equation.terms)), model.statistics.named_parameters, model.equation.notation)
        for model in (smaller, larger)
    ]
    return forms[0] == forms[1] and all(index in own and own[index].groups == other[index].groups for index in other)


def _draw_inputs(smaller: FittedModel, larger: FittedModel, count: int) -> tuple[Floats, Floats]:
    """Draw the same points for both models, whose tables may have other columns and other categories."""
    generator = np.random.default_rng(0)
    used = [(model, index) for model in (larger, smaller) for index in list_columns(model.equation.terms)]
    # A column of numbers that one model reads as a category has to keep to its levels.
    used.sort(key=lambda pair: not pair[0].equation.notation.columns[pair[1]].levels)
    values: dict[str, Array] = {}
    for model, index in used:
        column = model.equation.notation.columns[index]
        if column.name in values:
            continue
        if column.levels:
            values[column.name] = generator.choice(np.array(column.levels, dtype=object), count)
        else:
            values[column.name] = generator.uniform(model.statistics.low[index], model.statistics.high[index], count)

    all_inputs = []
    for model in (smaller, larger):
        columns = model.equation.notation.columns
        inputs = np.zeros((len(columns), count))
        for index in list_columns(model.equation.terms):
            inputs[index] = _encode(columns[index], values[columns[index].name])
        all_inputs.append(inputs)
    return all_inputs[0], all_inputs[1]


def _encode(column: Column, values: Array) -> Floats:
    try:
        if column.levels:
            return np.array([column.levels.index(value) for value in values], dtype=float)
        return values.astype(float)
    except ValueError:
        raise InputError(f"The two models read {column.name!r} in different ways.") from None
