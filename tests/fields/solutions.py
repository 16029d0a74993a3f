"""Fields that solve known equations in closed form."""

import numpy as np
import sympy

T, X = np.linspace(0, 2, 60), np.linspace(0, 10, 90)


def superpose(growth, *axes, seed=0):
    """Return a sum of plane waves, of which each grows as exp(growth(k)*t). It is complex."""
    rng = np.random.default_rng(seed)
    t, *space = np.ix_(*axes)
    field = 0
    for k in rng.uniform(-2.5, 2.5, (12, len(space))):
        phase = rng.uniform(0, 2 * np.pi) + sum(number * axis for number, axis in zip(k, space, strict=True))
        field = field + np.exp(growth(*k) * t + 1j * phase)
    return field


def heat():
    """u_t = 0.3*u_xx"""
    return superpose(lambda k: -0.3 * k**2, T, X).real


def burgers():
    """u_t = -u*u_x + 0.2*u_xx, by the Cole-Hopf transform of a sum of exponentials."""
    speeds, offsets = np.array([1.5, 0.3, -0.4, -1.2]), np.array([0, -7.5, -16, -31])
    exponents = offsets - speeds * X[:, None] / 0.4 + speeds**2 * T[:, None, None] / 0.8
    weights = np.exp(exponents)
    return weights @ speeds / weights.sum(axis=-1)


def add_noise(field, share, seed=0):
    return field + share * field.std() * np.random.default_rng(seed).normal(size=field.shape)


def assert_equation(model, text, tolerance=0.02):
    found, truth = (sympy.expand(expr).as_coefficients_dict() for expr in (model.expr, sympy.sympify(text)))
    assert found.keys() == truth.keys(), model
    assert all(abs(found[term] / truth[term] - 1) < tolerance for term in truth), model
