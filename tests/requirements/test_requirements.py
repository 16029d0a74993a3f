"""Tolerances, monotonicity, bounds and fixed coefficients, against other solvers. Tables are simulated."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import chebyshev
from scipy.optimize import linprog, lsq_linear, minimize

import symciper
from symciper import InputError

X = np.linspace(0.2, 3, 120)


def least_error(x, y, degree, allowed=1.0):
    basis, ones = (chebyshev.chebvander((x - x.mean()) / np.ptp(x) * 2, degree).T / allowed).T, np.ones((len(x), 1))
    limits, tops = np.block([[basis, -ones], [-basis, -ones]]), np.append(y / allowed, -y / allowed)
    return linprog(np.eye(degree + 2)[-1], limits, tops, bounds=(None, None)).fun


def noisy_surface(seed, rows=150):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(0, 1, (2, rows))
    return {"a": a, "b": b}, (1 - np.exp(-9 * a)) * (1 + b) + (a > 0.6) + rng.normal(0, 0.1, rows)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.sampled_from([np.log, np.sqrt, np.arctan, np.cosh]), st.floats(-4.5, -1.5))
def test_a_tolerance_takes_the_lowest_degree_that_can_meet_it(curve, decades):
    model = symciper.discover({"x": X}, curve(X), max_error=10**decades).best
    between = np.linspace(0.2, 3, 239)
    assert np.abs(model.predict({"x": X}) - curve(X)).max() == pytest.approx(model.max_error)
    assert np.abs(model.predict({"x": between}) - curve(between)).max() <= 1.02 * 10**decades >= 1.02 * model.max_error
    assert least_error(between, curve(between), model.degree - 1) > 0.98 * 10**decades


@pytest.mark.parametrize("option", ["max_error", "max_relative_error"])
def test_given_terms_reach_the_minimax_error_and_no_less(option):
    y = np.exp(X) + np.random.default_rng(0).normal(0, 0.3, len(X)).clip(-0.5)
    least = least_error(X, y, 2, y if "relative" in option else 1.0)
    model = symciper.fit({"x": X}, y, "x + x^2", **{option: 1.01 * least})
    assert f"reaches {least:.4g}" in model.notes[-1]
    with pytest.raises(InputError, match=re.escape(f"they reach {least:.4g}")):
        symciper.fit({"x": X}, y, "x + x^2", **{option: 0.99 * least})


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_a_wild_row_is_not_overlooked_and_spoils_no_midpoint(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, 40_000)
    y = x + 0.5 * (np.arange(len(x)) % 13_001 == 13_000)
    assert symciper.discover({"x": x}, y, max_error=0.3, max_size=2).best.max_error == pytest.approx(0.25, abs=0.01)
    with pytest.raises(InputError, match=r"max_error=0.1\. The best reaches 0.2[45]"):
        symciper.discover({"x": x}, y, max_error=0.1, max_size=2)


@pytest.mark.parametrize(("language", "most"), [("piecewise", 3), ("tree", 6), ("laws", 1)])
def test_a_tolerance_in_other_languages(language, most):
    y = 3 * np.exp(-2 * X) if language == "laws" else 1 + np.abs(X - 1.234)
    model = symciper.discover({"x": X}, y, max_relative_error=1e-3, language=language).best
    assert np.abs(model.predict({"x": X}) / y - 1).max() <= 1e-3 and model.size <= most


@pytest.mark.parametrize("language", ["polynomial", "piecewise", "tree"])
def test_shapes_hold_in_the_whole_box_for_the_whole_front(language):
    inputs, y = noisy_surface(0)
    found = symciper.discover(inputs, -y, decreasing=["a", "b"], bounds=(-2.8, None), language=language)
    a, b = np.meshgrid(*(np.linspace(x.min(), x.max(), 301) for x in inputs.values()))
    for model in found.front:
        surface = model.predict({"a": a.ravel(), "b": b.ravel()}).reshape(a.shape)
        assert max(np.diff(surface).max(), np.diff(surface.T).max(), -2.8 - surface.min()) < 1e-7
    assert found.best.r2 > 0.85 and "never rises as 'a', 'b' rises and stays at -2.8 or above" in found.notes[0]


def test_a_monotone_fit_is_the_constrained_least_squares_one():
    y, powers = np.sin(X) + np.random.default_rng(0).normal(0, 0.05, len(X)), np.arange(4)
    design, slopes = X[:, None] ** powers, powers * np.linspace(0.2, 3, 400)[:, None] ** (powers - 1)
    rule = {"type": "ineq", "fun": lambda c: slopes @ c, "jac": lambda _: slopes}
    best = minimize(lambda c: np.mean((design @ c - y) ** 2), np.zeros(4), constraints=rule, tol=1e-12).fun
    assert symciper.fit({"x": X}, y, "x + x^2 + x^3", increasing="x").rmse == pytest.approx(best**0.5, rel=1e-3)


def test_a_probability_can_be_made_to_rise():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 600)
    model = symciper.discover({"x": x}, rng.random(600) < np.sin(2.2 * x) ** 2, increasing="x").best
    assert np.diff(model.predict({"x": np.linspace(x.min(), x.max(), 999)})).min() > -1e-9 and model.size


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_bounded_coefficients_are_those_of_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(40, 3)) * [1, 1000, 1e-3]
    y = design @ (rng.normal(size=3) / [1, 1000, 1e-3]) + rng.normal(size=40)
    model = symciper.fit(design, y, "x0 + x1 + x2", coefficients={"x0": (0, None), "x1": (None, 1e-4), "1": 0.5})
    wanted = lsq_linear(design, y - 0.5, ([0, -np.inf, -np.inf], [np.inf, 1e-4, np.inf]), "bvls", 1e-14).x
    assert model.intercept == 0.5 and model.coefficients == pytest.approx(wanted, rel=1e-6, abs=1e-9)


def test_a_search_keeps_a_fixed_coefficient_and_leaves_out_a_wrong_sign(planted, tmp_path):
    model = symciper.discover(planted, "y", coefficients={"a^2": 2.001, "c": 0.001}).best
    assert [model.parameters[name][:2] for name in ("a^2", "c")] == [(2.001, 0), (0.001, 0)]
    assert "a*b" not in symciper.discover(planted, "y", coefficients={"a*b": (0, None)}, max_size=3).best.parameters
    model.save(tmp_path / "model.json")
    with pytest.raises(InputError, match="might break"):
        symciper.load(tmp_path / "model.json").snapped()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"increasing": "z"}, "increasing names 'z'"),
        ({"increasing": "a", "decreasing": "a"}, "in both"),
        ({"bounds": (2, 1)}, "bounds must be a pair"),
        ({"bounds": 0}, "bounds must be a pair"),
        ({"max_relative_error": 0.1}, "changes sign"),
        ({"max_error": 1, "noise": "robust"}, "cannot go with"),
        ({"coefficients": {"a + b": 1}}, "one term for each key"),
        ({"coefficients": {"a": "big"}}, "coefficients must be"),
        ({"coefficients": {"1": 3}, "intercept": False}, "calls for a constant"),
        ({"coefficients": {"a": -1}, "increasing": "a"}, "Loosen"),
    ],
)
def test_requirements_that_make_no_sense_are_refused(planted, options, message):
    with pytest.raises(InputError, match=message):
        symciper.discover(planted, "y", **options)


def test_a_cheap_law_that_meets_a_tolerance_beats_a_more_accurate_one():
    kelvin = np.linspace(250, 600, 150)
    left = 1 - kelvin / 647
    pressure = np.exp((-7.8 * left + 1.8 * left**1.5 - 2.3 * left**2.5 - 2.1 * left**5) / (1 - left))  # Wagner's form
    model = symciper.discover({"T": kelvin}, pressure, max_relative_error=0.002, language="laws").best
    assert np.abs(model.predict({"T": kelvin}) / pressure - 1).max() <= 0.002 and model.size <= 3
