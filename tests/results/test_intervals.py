"""Prediction intervals, and rows outside the training range."""

import numpy as np
import pytest
from scipy import optimize, stats

import symciper
from tests import zoo

X = np.linspace(1, 10, 9)
NEW = np.array([0.5, 4.0, 25.0])
Y = (1 + 2 * X**2) * (1 + 0.02 * np.random.default_rng(0).normal(size=9))


@pytest.mark.parametrize("noise", ["absolute", "relative", "error bars"])
@pytest.mark.parametrize("intercept", [True, False])
def test_intervals_agree_with_the_textbook_formula(noise, intercept):
    fitted = symciper.fit(X, Y, "x0^2", noise="relative", intercept=intercept).predict(X)
    bars = {"absolute": np.ones(9), "relative": fitted, "error bars": 0.3 * X}[noise]
    design, new = (np.column_stack([x**0, x**2][not intercept :]) for x in (X, NEW))
    design /= bars[:, None]
    values, (rss,), *_ = np.linalg.lstsq(design, Y / bars)
    leverage, freedom = np.diag(new @ np.linalg.inv(design.T @ design) @ new.T), 9 - len(values)
    if noise == "error bars":
        model, sigma = symciper.fit(X, Y, "x0^2", sigma=bars, intercept=intercept), 0.3 * NEW
        half = stats.norm.ppf(0.95) * np.sqrt(leverage + sigma**2)
        np.testing.assert_allclose(
            np.ptp(model.predict_interval(NEW, 0.9), axis=0), 2 * stats.norm.ppf(0.95) * leverage**0.5
        )
    else:
        model, sigma = symciper.fit(X, Y, "x0^2", noise=noise, intercept=intercept), None
        size = new @ values if noise == "relative" else 1
        half = stats.t.ppf(0.95, freedom) * np.sqrt(rss / freedom * (leverage + size**2))
    np.testing.assert_allclose(model.predict_interval(NEW, 0.9, sigma=sigma), new @ values + [-half, half], rtol=1e-6)


@pytest.mark.parametrize("noise", ["absolute", "relative", "error bars"])
@pytest.mark.slow
def test_intervals_cover_after_few_rows_and_far_from_them(noise):
    rng, new, held = np.random.default_rng(1), NEW.repeat(100), []

    def measure(x):
        bars = {"absolute": x**0, "relative": 0.02 * (1 + 2 * x**2), "error bars": 0.3 * x}[noise]
        return 1 + 2 * x**2 + bars * rng.normal(size=len(x)), bars if noise == "error bars" else None

    for _ in range(200):
        (y, bars), (truth, sigma) = measure(X), measure(new)
        model = symciper.fit(X, y, "x0^2", sigma=bars, noise="relative" if noise == "relative" else None)
        low, high = model.predict_interval(new, 0.8, sigma=sigma)
        held.append(((low <= truth) & (truth <= high)).reshape(3, -1).mean(axis=1))
    np.testing.assert_allclose(np.mean(held, axis=0), 0.8, atol=0.07)


def test_a_law_agrees_with_numerical_derivatives():
    def wave(x, c, k, w, phase):
        return c * np.exp(k * x[0]) * np.sin(w * x[1] + phase)

    model, inputs, y = zoo.specimen("damped wave")
    values, covariance = optimize.curve_fit(wave, list(inputs.values()), y, [2, -0.5, 3, 0.7])
    new = np.array([[-3.0, 2.0], [20.0, 2.0]])
    slopes = optimize.approx_fprime(values, lambda numbers: wave(new, *numbers))
    variance = np.diag(slopes @ covariance @ slopes.T) + np.sum((wave(list(inputs.values()), *values) - y) ** 2) / 116
    low, high = model.predict_interval(new.T)
    np.testing.assert_allclose((high - low) / 2, stats.t.ppf(0.975, 116) * np.sqrt(variance), rtol=1e-3)


@pytest.mark.parametrize("kind", zoo.KINDS)
def test_every_kind_of_model_has_intervals_and_a_range(kind):
    model, inputs, y = zoo.specimen(kind)
    low, high = model.predict_interval(inputs, sigma=0.001 * inputs["b"] if kind == "error bars" else None)
    np.testing.assert_allclose((low + high) / 2, model.predict(inputs), atol=1e-9 * np.std(y))
    assert np.mean((low <= y) & (y <= high)) > 0.9
    assert model.outside(inputs).tolist() == [False] * len(y)


def test_error_bars_may_be_a_number_or_a_column():
    model = symciper.fit({"x": X}, Y, "x^2", sigma=1)
    expected = model.predict_interval(NEW, sigma=[2, 2, 2])
    np.testing.assert_equal(model.predict_interval(NEW, sigma=2), expected)
    np.testing.assert_equal(model.predict_interval({"x": NEW, "bar": [2, 2, 2]}, sigma="bar"), expected)


@pytest.mark.parametrize(
    ("fitted", "rows", "sigma", "message"),
    [
        (None, 9, 1, "without error bars"),
        (None, 2, None, "noise is unknown"),
        (1, 9, [1, -1, 1], "is -1 in row 1"),
        (1, 9, [1, 1, None], "is nan in row 2"),
        (1, 9, [1, 1], "has 2 values"),
    ],
)
def test_intervals_that_cannot_be_given(fitted, rows, sigma, message):
    with pytest.raises(symciper.InputError, match=message):
        symciper.fit(X[:rows], Y[:rows], "x0^2", sigma=fitted).predict_interval(NEW, sigma=sigma)


def test_rows_outside_the_domain_are_reported():
    with pytest.warns(symciper.SymciperWarning, match="1 of 2 rows.*row 1"):
        ends = zoo.specimen("inverse root")[0].predict_interval({"a": [2, 5]})
    assert np.isnan(ends).tolist() == [[False, True]] * 2


def test_outside_looks_only_at_the_columns_in_use():
    model = symciper.fit({"x": X, "z": X % 3}, Y, "x^2")
    assert model.outside({"x": [0.99, 1, 10, 10.01], "z": [1, -99, 99, 1]}).tolist() == [True, False, False, True]


def test_an_unseen_level_is_outside():
    rows = {"x": [2] * 4, "supplier": ["north", "east", "north", "north"], "heated": [True] * 4, "gear": [5, 5, 3, "2"]}
    assert zoo.specimen("categories")[0].outside(rows).tolist() == [False, True, True, False]
