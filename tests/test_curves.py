"""Curves as a laboratory sees them: on an offset, far from zero, or two of a kind. All data is simulated."""

import numpy as np
import pytest

import symciper

# Each with its range, and how it is printed once its numbers are exact.
CURVES = {
    "cooling": (lambda x: 18 + 60 * np.exp(-0.03 * x), 0, 150, "18 + 60*exp(-0.03*x)"),
    "a far peak": (lambda x: 2 + 7 * np.exp(-((x - 589.2) ** 2) / 0.72), 584, 595, "2 + 7*exp(-(x - 589.2)^2/0.72)"),
    "a far step": (lambda x: 9 / (1 + np.exp(-0.2 * (x - 1995))), 1960, 2030, "9/(1 + exp(-0.2*(x - 1995)))"),
    "a logistic": (lambda x: 1 / (1 + np.exp(-3 * x)), -2, 2, "1/(1 + exp(-3*x))"),
    "Planck's": (lambda x: 2 / (x**5 * np.expm1(3 / x)), 0.2, 4, "2/(x^5*(exp(3/x) - 1))"),
    "a growth curve": (lambda x: 32 * (1 - np.exp(-0.045 * x)) ** 1.8, 2, 120, "32*(1 - exp(-0.045*x))^1.8"),
    "saturation": (lambda x: 3 * x / (x + 2), 0.2, 9, "3*x/(x + 2)"),
    "two decays": (lambda x: 5 * np.exp(-2 * x) + np.exp(-0.25 * x), 0, 9, "5*exp(-2*x) + exp(-0.25*x)"),
    "a catenary, and not its series": (lambda x: 1 + 2 * np.cosh(0.5 * x), -5, 5, "1 + 2*cosh(0.5*x)"),
}


def found_in(truth, low, high, noise=0.0, **options):
    rng = np.random.default_rng(0)
    x = rng.uniform(low, high, 150)
    return symciper.discover({"x": x}, truth(x) + rng.normal(0, noise, len(x)), **{"language": "laws"} | options)


@pytest.mark.parametrize("kind", CURVES)
def test_a_curve_is_found_and_spelt_as_in_a_textbook(kind):
    truth, low, high, spelt = CURVES[kind]
    found = found_in(truth, low, high)
    assert (str(found.best), found.verdict) == (f"y = {spelt}", "law")
    assert found.lattice.derivation(found.best.structure)[-1] == found.best.structure
    assert [model.size for model in found.front] == sorted({model.size for model in found.front})


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e6, 0), (1, 3e4)])
@pytest.mark.slow
def test_a_peak_is_found_in_any_unit_and_at_any_offset(unit, origin):
    def truth(x):
        return 1 + 4 * np.exp(-(((x - origin) / unit - 3) ** 2))

    model = found_in(truth, origin, origin + 8 * unit).best
    far = origin + unit * np.linspace(-5, 15, 50)
    np.testing.assert_allclose(model.predict({"x": far}), truth(far), atol=1e-6)


def test_the_errors_of_nested_numbers_are_those_of_least_squares():
    from scipy.optimize import curve_fit

    def peak(x, base, height, shift, width):
        return base + height * np.exp(-((x + shift) ** 2) / width)

    x = np.linspace(584, 595, 150)
    y = peak(x, 2, 7, -589.2, 0.72) + np.random.default_rng(0).normal(0, 0.05, len(x))
    rows = symciper.discover({"x": x}, y, language="laws").best.summary().rows
    values, covariance = curve_fit(peak, x, y, (2, 7, -589.2, 0.72))
    ours, theirs = (
        sorted((row.value, row.standard_error) for row in rows),
        zip(values, np.diag(covariance) ** 0.5, strict=True),
    )
    np.testing.assert_allclose(ours, sorted(theirs), rtol=1e-3)


def test_units_hold_inside_a_sum():
    a, b, t = np.random.default_rng(0).uniform((-3, -3, 1), (3, 3, 2), (200, 3)).T
    table, units = {"a": a, "b": b, "t": t, "v": np.hypot(a, b) / t}, {"a": "m", "b": "m", "t": "s", "v": "m/s"}
    assert str(symciper.discover(table, "v", language="laws", units=units).best) == "v = sqrt(a^2 + b^2)/t"


@pytest.mark.usefixtures("brief")
def test_constraints_hold_for_nested_sums():
    truth, low, high, _ = CURVES["two decays"]
    assert found_in(truth, low, high, 0.05, max_size=1).best.size == 1
    required = found_in(CURVES["cooling"][0], 0, 150, require="x").best
    assert required.symbols[0] in required.terms and required.size == 2 and required.rmse < 1e-9


def test_a_language_without_nested_sums_has_none():
    language = symciper.Language(nested=False, links=(), ratios=False, scaled=["exp"], fitted_exponents=False)
    assert found_in(*CURVES["a far peak"][:3], language=language).verdict == "approximation"
