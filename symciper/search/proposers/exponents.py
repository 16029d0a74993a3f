"""Proposers that move all of a law's exponents at once."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from symciper import budgets
from symciper.algebra.terms import ONE, Structure
from symciper.fitting.form import Fit
from symciper.fitting.relax import Relaxation
from symciper.search.proposers.setting import Setting, adviser


@adviser(lambda setting: setting.laws and setting.sample.logs.atoms)
def relaxed(setting: Setting, parent: Fit) -> Iterator[Structure]:
    """Let the exponents vary, and round them again. A constant is also tried as a term whose exponents are zero."""
    sample, equation, size = setting.sample, parent.equation, len(parent.terms)
    if not size:
        yield from sample.rounded(_power_law(setting, parent).descend())
    if 0 < size <= budgets.RELAXED_SIZE:
        yield from sample.rounded(relaxation := Relaxation(sample.logs, equation).descend())
        if size < budgets.SHORT_LAW and not equation.inner and setting.laws and setting.laws.fitted_exponents:
            yield from sample.rounded(relaxation, (10, math.inf))  # and those that are plainly not round stay
    if equation.intercept and 0 < size < budgets.SHORT_LAW:
        terms, coefficients = (*parent.terms, ONE), (*equation.coefficients, equation.intercept)
        longer = replace(equation, terms=terms, coefficients=coefficients, intercept=None)
        yield from sample.rounded(Relaxation(sample.logs, longer).descend())


def _power_law(setting: Setting, parent: Fit) -> Relaxation:
    """Start from the slopes of a straight line in logarithms."""
    columns, logs = setting.sample.columns, setting.sample.logs
    total, size = parent.equation.link.forward.value(columns.block.target), np.abs(columns.block.target)
    sign = 1.0 if np.nanmedian(total) > 0 else -1.0
    weights = np.where(
        (sign * total > 0) & np.isfinite(total), columns.mix(np.minimum(size, np.quantile(size, 0.9))), 0
    )
    design = np.vstack([np.ones(len(total)), logs.values]) * weights
    fitted = np.linalg.lstsq(design.T, np.log(np.where(weights, sign * total, 1)) * weights, rcond=None)[0]
    start = replace(parent.equation, terms=(ONE,), coefficients=(sign * np.exp(fitted[0]),), intercept=None)
    return Relaxation(logs, start, {ONE: fitted[1:]})
