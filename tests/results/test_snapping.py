"""Snapping fitted numbers to simple ones. All data is simulated."""

import json
import pickle

import numpy as np
import pytest
import sympy
from scipy.optimize import curve_fit

import symciper
from symciper import InputError
from symciper.algebra.shapes.roots import FITTED_POWER
from symciper.algebra.terms import compound, power
from symciper.data.table import prepare_table
from symciper.formula.terms import fit_terms
from symciper.request.options import Options
from symciper.request.request import Request
from tests import zoo

X = np.linspace(1, 3, 60)
NOISE = np.random.default_rng(3).normal(size=60)
x, a, b = sympy.symbols("x a b")


def slope(value, noise, **options):
    return symciper.fit({"x": X}, value * (X + noise * NOISE), "x", intercept=False, **options)


@pytest.mark.parametrize("noise", [0, 1e-9, 1e-3])
@pytest.mark.parametrize("text", ["1", "-2", "1/2", "-3/5", "12", "pi", "4*pi/3", "-1/(4*pi)", "4*pi**2", "8/pi**2"])
def test_simple_numbers_are_recognised(text, noise):
    number = sympy.sympify(text)
    assert slope(float(number), noise).snapped().expr == number * x


@pytest.mark.parametrize(
    "value, noise", [(9.81, 0.01), (6.674e-11, 0.01), (2.998e8, 0), (2.002, 1e-3), (1, 30), (1.2345, 0)]
)
def test_other_numbers_are_left(value, noise):
    model = slope(value, noise)
    assert model.snapped().expr == model.expr and not model.snapped().notes


def test_arbitrary_numbers_are_seldom_snapped():
    values = 10 ** np.random.default_rng(0).uniform(-1, 1, 100)
    assert sum(not slope(value, 0.002).snapped().expr.has(sympy.Float) for value in values) < 12


def test_no_number_leaves_its_interval():
    model = slope(2, 1e-3)
    shifted = slope(2 * (2 + 2 * model.standard_errors[0]) / model.coefficients[0], 1e-3)  # two errors from 2
    assert shifted.snapped().expr == 2 * x and shifted.snapped(level=0.9).expr == shifted.expr


@pytest.mark.parametrize("sigma", [None, 0.002 * X])
def test_the_rest_is_refitted_by_least_squares(sigma):
    y = 17.3456 + 123.456 * X + X**2 / 2 + (0.002 if sigma is None else sigma) * NOISE
    snapped = symciper.fit({"x": X}, y, "x + x^2", sigma=sigma).snapped()
    direct = symciper.fit({"x": X}, y - X**2 / 2, "x", sigma=sigma)
    assert snapped.expr.coeff(x**2) == sympy.S.Half and snapped.standard_errors[1] == 0
    ours, theirs = snapped.summary(), direct.summary()
    np.testing.assert_allclose([row[1:5] for row in ours.rows[:2]], [row[1:5] for row in theirs.rows], rtol=1e-6)
    assert (ours.freedom, ours.scatter) == pytest.approx((theirs.freedom, theirs.scatter))
    assert snapped.rmse == pytest.approx(direct.rmse, rel=1e-6 if sigma is None else 0.05)
    ends, expected = snapped.predict_interval({"x": [5]}), direct.predict_interval({"x": [5]})
    np.testing.assert_allclose(ends, np.add(expected, 12.5))


def test_a_coefficient_follows_its_snapped_exponent():
    large = 1e9 * X
    y = 1.234e-3 * large ** (2 / 3) * (1 + 0.01 * NOISE)
    table, terms = prepare_table({"x": large}, y), [power(compound(FITTED_POWER, zoo.A, parameters=[0.66]))]
    snapped = symciper.Model(fit_terms(Request(table, Options()), terms, False)).snapped()
    (wanted,), covariance = curve_fit(lambda x, c: c * x ** (2 / 3), large, y, [1e-3])
    assert snapped.terms == (x ** sympy.Rational(2, 3),) and str(snapped).endswith("*x^(2/3)")
    assert snapped.coefficients[0] == pytest.approx(wanted, abs=0.1 * covariance[0, 0] ** 0.5)


def test_a_snapped_model_is_written_exactly():
    model = zoo.specimen("snapped")[0]
    assert (
        model.expr - model.intercept
        == 4 * sympy.pi / 3 * b * sympy.exp(-a / 2) - a ** sympy.Rational(2, 3) / sympy.pi**2
    )
    assert " + 4*pi*b*exp(-a/2)/3 - a^(2/3)/pi^2" in str(model)
    assert r"\frac{a^{2/3}}{\pi^{2}}" in model.to_latex()
    assert "4.0*np.pi*b*np.exp(-a/2.0)/3.0" in model.to_python() and "4*PI()*B2" in model.to_excel()
    assert "4*pi/3" in str(model.summary()) and r"$\frac{4\,\pi}{3}$ & $\text{exact}$" in model.summary().to_latex()
    assert "4·π·" in model._repr_html_()


def test_it_stays_exact_when_saved_pickled_or_snapped_again(tmp_path):
    model = zoo.specimen("snapped")[0]
    model.save(tmp_path / "model.json")
    for copy in (symciper.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)), model.snapped()):
        assert copy.expr == model.expr and str(copy.summary()) == str(model.summary())


@pytest.mark.parametrize(
    "damage", [{"denominator": 0}, {"numerator": 10**9}, {"pi": 400}, {"numerator": 0.5}, {"e": 1}]
)
def test_a_damaged_exact_number_is_refused(damage, tmp_path):
    path = tmp_path / "model.json"
    slope(np.pi, 0).snapped().save(path)
    data = json.loads(path.read_text())
    data["terms"][0]["coefficient"] |= damage
    path.write_text(json.dumps(data))
    with pytest.raises(InputError, match=r"terms\[0\].coefficient"):
        symciper.load(path)


def test_a_column_named_pi_is_not_confused_with_the_number():
    assert "3.14" in str(symciper.fit({"pi": X}, np.pi * X, "pi", intercept=False).snapped())


def test_snapping_needs_errors_and_a_level():
    with pytest.raises(InputError, match="no standard errors"):
        symciper.fit({"x": [1, 2]}, [3, 5], "x").snapped()
    with pytest.raises(InputError, match="level"):
        slope(2, 0).snapped(99)


@pytest.mark.parametrize("kind", zoo.KINDS)
def test_every_kind_of_model_still_fits(kind):
    model, inputs, y = zoo.specimen(kind)
    snapped = model.snapped()
    assert np.sqrt(np.mean((snapped.predict(inputs) - y) ** 2)) == pytest.approx(
        snapped.rmse, rel=0.1, abs=1e-13 * y.std()
    )
    assert snapped.structure == model.structure
