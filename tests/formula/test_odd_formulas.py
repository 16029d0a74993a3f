"""Formulas that random input found to fail with an error of another library, or to hang."""

import numpy as np
import pytest
import sympy

import symciper
from symciper.algebra.special import SPECIAL_BY_NAME

A = np.linspace(1, 2, 30)
NOISE = np.random.default_rng(0).normal(0, 0.002, 30)
TABLE = {"a": A, "g": ["p", "q", "r"] * 10, "y": np.cos(0.7 * A) + NOISE}


@pytest.mark.parametrize("order", [0, 1, 2, 3])
def test_polygamma_is_right_far_below_zero(order):
    points = [2.5, 0.25, -0.25, -3.625, -40.5]
    exact = [float(sympy.polygamma(order, sympy.Float(point, 30))) for point in points]
    compute = SPECIAL_BY_NAME["polygamma"].compute
    np.testing.assert_allclose(compute(order, np.array(points)), exact, rtol=1e-9)
    # So far out, only the periodic part of the reflection formula is left.
    assert compute(1, -1e15 - 0.25) == pytest.approx(2 * np.pi**2)


@pytest.mark.parametrize("form", ["cos(?(a))", "cos(?(a, g))", "erf(?(a))", "sqrt(?(a))*exp(?(a))"])
def test_a_hole_inside_a_function_may_be_tried_as_a_constant(form):
    assert symciper.discover(TABLE, "y", form=form, language="polynomial").best.rmse < 0.02


@pytest.mark.parametrize(
    ("form", "options", "message"),
    [
        ("a^?(pi)", {}, "a hole lists the columns"),
        ("gamma(?(E))", {}, "a hole lists the columns"),
        ("log(a)", {"by": "g"}, "no hole and no parameter"),
    ],
)
def test_a_form_with_nothing_to_search_is_refused(form, options, message):
    with pytest.raises(symciper.InputError, match=message):
        symciper.discover(TABLE, "y", form=form, **options)


def test_a_negative_number_may_have_a_column_as_its_exponent():
    n = np.arange(30.0)
    table = {"n": n, "y": 3 * (-1) ** n + NOISE}
    assert symciper.fit(table, "y", "k*(-1)^n", parameters="k").parameters["k"].value == pytest.approx(3, abs=0.01)
    with pytest.warns(symciper.SymciperWarning, match="'k' has no effect"):
        symciper.fit(table, "y", "b*(-1)^(k*n)", parameters={"b": None, "k": 1})
