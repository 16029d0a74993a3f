"""Known systems of differential equations, and samples of their solutions."""

import numpy as np
import pytest
import sympy
from scipy.integrate import solve_ivp

x, y, z, w, u, time = sympy.symbols("x y z w u t")
PREY = [x - 0.5 * x * y, 0.4 * x * y - 1.5 * y]
LORENZ = [10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3]
DRIVEN = [y, -2 * x - 0.3 * y + u]
T = np.linspace(0, 20, 600)


def solved(sides, start, t=T, noise=0.0, seed=0, control=np.sin):
    states = (x, y, z, w)[: len(sides)]
    field = sympy.lambdify([time, states, u], sides)
    run = solve_ivp(lambda s, v: field(s, v, control(s)), t[[0, -1]], start, "DOP853", t, rtol=1e-12, atol=1e-12).y
    run += noise * run.std(axis=1, keepdims=True) * np.random.default_rng(seed).normal(size=run.shape)
    return dict(zip(map(str, states), run, strict=True))


def assert_found(system, sides, rel):
    for model, side in zip(system.models.values(), sides, strict=True):
        found, true = (sympy.expand(expr).as_coefficients_dict() for expr in (model.expr, side))
        assert {k: float(v) for k, v in found.items()} == pytest.approx({k: float(v) for k, v in true.items()}, rel=rel)
