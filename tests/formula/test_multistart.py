"""Formulas whose starts are hard to guess reach the minimum that a descent from their true parameters reaches."""

import numpy as np
import pytest
import sympy
from scipy.optimize import least_squares

import symciper


@pytest.mark.parametrize(
    ("formula", "true", "high"),
    [
        ("a*sin(b*x)*cos(c*x)", [2, 1.7, 10.3], 10),
        ("a + b*cos(c*x)*cos(d*x)", [1, 2, 7.7, 12.1], 12),
        ("a*sin(b*x)*cos(c*z)", [1.5, 5.2, 3.9], 10),
        ("x/a + b*(x/330)**c", [2e5, 0.002, 22], 400),
        ("x/a + b*x**c", [0.003, 1e-18, 12], 60),
    ],
)
def test_products_of_waves_and_steep_powers_need_no_start(formula, true, high):
    rng = np.random.default_rng(0)
    x, z = rng.uniform(high / 100, high, (2, 200))
    names = list("abcd"[: len(true)])
    function = sympy.lambdify(["x", "z", *names], sympy.sympify(formula))
    y = function(x, z, *true)
    y += 0.01 * y.std() * rng.normal(size=200)
    best = 2 * least_squares(lambda values: function(x, z, *values) - y, true, x_scale="jac").cost
    assert 200 * symciper.fit({"x": x, "z": z}, y, formula, parameters=names).rmse ** 2 <= 1.001 * best
