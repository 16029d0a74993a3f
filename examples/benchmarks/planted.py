"""Simulated tables whose target is a random sparse polynomial."""

from typing import NamedTuple

import numpy as np
import sympy


class Kind(NamedTuple):
    rows: int
    variables: int
    degree: int
    terms: int
    noise: float  # a share of the target's standard deviation
    low: float = -2.0  # inputs lie between this and 4 more
    shared: float = 0.0  # the share of each input that comes from one common cause
    faintest: float = 0.25  # the weakest term's standard deviation can be this share of the strongest one's


def planted(kind, seed):
    """Return inputs, a target, and the exponents of its true terms."""
    random = np.random.default_rng([seed, kind.rows, kind.variables])
    own, common = random.random((kind.rows, kind.variables)), random.random((kind.rows, 1))
    X = kind.low + 4 * ((1 - kind.shared) * own + kind.shared * common)
    truth = set()
    while len(truth) < kind.terms:
        degree = random.integers(kind.degree) + 1
        truth.add(tuple(random.multinomial(degree, [1 / kind.variables] * kind.variables).tolist()))
    y = np.ones(kind.rows)
    for exponents in map(np.array, sorted(truth)):
        term = np.prod(X[:, exponents > 0] ** exponents[exponents > 0], axis=1)
        y += term / term.std() * kind.faintest ** random.random() * (-1) ** random.integers(2)
    return X, y + random.normal(0, kind.noise * (y.std() or 1), kind.rows), truth


def exponents_of(model):
    """Return the monomials of a model, multiplied out if it is centred."""
    return {exponents for exponents in sympy.Poly(model.expr, *model.symbols).monoms() if any(exponents)}
