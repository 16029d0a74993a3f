"""The search finds laws and laboratory curves of each kind, exactly from exact rows. All data is simulated."""

import functools

import numpy as np
import pytest
import sympy

import symciper
from symciper.algebra.terms import Atom, compound, power
from symciper.laws.space import LawSpace
from symciper.search.proposers import registry
from symciper.search.proposers.refinements import propose_refinements

a, b, c, d = SYMBOLS = sympy.symbols("a b c d")
LAWS = {
    "powers": 3 * a**2 * sympy.sqrt(b) / c,
    "a cube root": a ** sympy.Rational(2, 3) * sympy.sqrt(b),
    "a function": a * b * sympy.sin(c),
    "a link": sympy.sqrt(a**2 + 2 * b * c),
    "the logarithm of a ratio": 2 * c * sympy.log(a / b),
    "a weighted mean": (a * c + b * d) / (a + b),
    "a decay over many lifetimes": d * sympy.exp(-9 * a * b**2 / c),
    "a logarithm over decades": d * sympy.log(1 + 40 * a**2 / b**2),
    "a bell": sympy.exp(-((a - b) ** 2) / c**2) / c,
    "a logistic curve": d / (1 + 20 * sympy.exp(-a * b)),
    "a peak": b * sympy.exp(-8 * (a - sympy.Rational(11, 5)) ** 2),
    "a threshold": b * (a - sympy.Rational(4, 5)) ** sympy.Rational(3, 2),
    "a ratio in an exponent": sympy.exp(3 - 4 / (a + 2)),
    "a wave": c * sympy.sin(5 * a + 1),
    "a ratio of polynomials": (2 + a**3) / (1 + a + 3 * a**2),
    "a sum of squares below": a * b / (c**2 + d**2),
    "a wave of a polynomial": sympy.sin(2 * a + a**2),
    "a product of fast waves": sympy.sin(17 * a) * sympy.cos(23 * b),
    "a wave of a difference": sympy.sqrt(a**2 + b**2 + a * b * sympy.cos(c - d)),
    "an arcsine": sympy.asin(a / (4 * b)),
    "a factor of two terms": (5 * d - a * c) / sympy.sqrt(1 - a**2 / (20 * b**2)),
}
SLOW = "a weighted mean", "a logistic curve", "a factor of two terms"


def rows(law, count, high, seed):
    inputs = {str(x): np.random.default_rng([seed, i]).uniform(1, high, count) for i, x in enumerate(SYMBOLS)}
    inputs = {name: values for name, values in inputs.items() if sympy.Symbol(name) in law.free_symbols}
    return inputs, sympy.lambdify(sympy.symbols(list(inputs)), law)(*inputs.values())


@pytest.mark.parametrize("kind", [pytest.param(kind, marks=[pytest.mark.slow] * (kind in SLOW)) for kind in LAWS])
def test_a_law_holds_beyond_the_rows(kind):
    model = symciper.discover(*rows(LAWS[kind], 300, 3, seed=0), language="laws").best
    far, expected = rows(LAWS[kind], 50, 4, seed=1)
    np.testing.assert_allclose(model.predict(far), expected, rtol=1e-6, atol=1e-9)
    assert model.size <= 2


def signed_decades(seed):
    """Simulated y = a*b/(c^2 - d^2), where each input has either sign and spans two decades."""
    rng = np.random.default_rng(seed)
    inputs = dict(zip("abcd", 10 ** rng.uniform(-1, 1, (4, 300)) * rng.choice([-1, 1], (4, 300)), strict=True))
    return inputs, inputs["a"] * inputs["b"] / (inputs["c"] ** 2 - inputs["d"] ** 2)


def test_a_target_of_either_sign_that_spans_decades_is_right_on_every_row():
    found, (fresh, expected) = symciper.discover(*signed_decades(0), language="laws"), signed_decades(1)
    np.testing.assert_allclose(found.best.predict(fresh), expected, rtol=1e-8)
    assert found.verdict == "law"


def test_an_equation_that_misses_most_rows_is_no_law():
    x = np.geomspace(1e-3, 1e3, 25)
    found = symciper.discover({"x": x}, x**2 + 30 * np.sqrt(x), max_size=1, noise="absolute", intercept=False)
    assert found.best.r2 > 0.999 and found.verdict == "approximation"


def test_a_power_law_is_printed_as_one_power():
    rng = np.random.default_rng(0)
    body = 10 ** rng.uniform(-2, 3, 60)
    model = symciper.discover({"body": body}, 11 * body**0.75 * rng.normal(1, 0.05, 60), language="laws").best
    assert str(model).endswith("*body^(3/4)") and not model.intercept


@pytest.mark.parametrize("exponent", [0.8, -0.8, 0.437, -0.437])
def test_no_power_is_taken_of_a_reciprocal(exponent):
    rng = np.random.default_rng(7)
    u, v = rng.uniform((1e4, 0.7), (1e5, 100), (200, 2)).T
    y = 0.023 * (u * np.sqrt(v)) ** exponent * rng.normal(1, 0.02, 200)
    model = symciper.discover({"u": u, "v": v}, y, language="laws").best
    assert model.size == 1 and "(1/" not in str(model)


# Only monomials with whole exponents, which are few enough to search through.
FLAT = {
    "nested": False,
    "links": (),
    "ratios": False,
    "fitted_exponents": False,
    "half_exponents": False,
    "pairs": False,
    "functions": (),
    "scaled": (),
}


@pytest.mark.parametrize(
    ("law", "allowed"),
    [(sympy.sqrt(a**2 + 2 * b**3), {"links": ["y^2"]}), (1 / (a + 3 * b**2), {"ratios": True})],
)
def test_links_and_ratios_limit_what_may_be_written(law, allowed):
    table = rows(law, 100, 3, seed=0)
    assert symciper.discover(*table, language=symciper.Language(**FLAT | allowed)).best.rmse < 1e-12
    without = symciper.discover(*table, language=symciper.Language(**FLAT), max_size=3).best
    assert without.rmse > 1e-6 and not any(term.atoms(sympy.Float) for term in without.terms)


def test_noise_is_no_law():
    rng = np.random.default_rng(0)
    assert symciper.discover(rng.uniform(1, 3, (200, 2)), rng.normal(5, 1, 200), language="laws").best.size == 0


def test_relative_errors_are_recognised():
    rng = np.random.default_rng(0)
    x = 10 ** rng.uniform(-2, 2, 40)
    model = symciper.discover({"a": x}, 2 * x**1.5 * rng.normal(1, 0.03, 40), language="laws").best
    assert model.terms == (a ** sympy.Rational(3, 2),) and model.summary().noise == "relative"


def test_a_wave_advised_at_a_wrong_frequency_does_not_bar_the_right_one(monkeypatch):
    def adviser(_, parent):
        frequency = 1.01 if parent.terms else 40.0
        yield (power(compound("sin(k0*u0)", power(Atom(0)), parameters=[frequency])),)

    def build_proposers(space, context):
        return [functools.partial(function, context) for function in (registry.ask_advisers, propose_refinements)]

    monkeypatch.setattr(registry, "_ADVISERS", [adviser])
    monkeypatch.setattr(LawSpace, "build_proposers", build_proposers)
    inputs, target = rows(sympy.sin(1.1 * a), 300, 6, seed=0)
    language = symciper.Language(functions=(), links=(), ratios=False)
    model = symciper.discover(inputs, target, language=language).best
    assert model.size == 1 and model.predict({"a": [9.0]}) == pytest.approx([np.sin(9.9)])


@pytest.mark.parametrize("wave", [sympy.sin, sympy.cos])
@pytest.mark.slow
def test_a_noisy_wave_keeps_no_needless_phase(wave):
    inputs, target = rows(2 + a * wave(1.4 * b), 500, 3, seed=0)
    noise = np.random.default_rng(0).normal(0, 1e-3, 500)
    (term,) = symciper.discover(inputs, target + noise, language="laws").best.terms
    (found,) = term.atoms(wave)
    assert term == a * found and float(found.args[0] / b) == pytest.approx(1.4, abs=1e-3)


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

    def peak(x, base, height, center, sigma):
        return base + height * np.exp(-((x - center) ** 2) / (2 * sigma**2))

    x = np.linspace(584, 595, 150)
    y = peak(x, 2, 7, 589.2, 0.6) + np.random.default_rng(0).normal(0, 0.05, len(x))
    rows = symciper.discover({"x": x}, y, language="laws").best.summary().rows
    values, covariance = curve_fit(peak, x, y, (2, 7, 589.2, 0.6))
    ours, theirs = (
        sorted((row.value, row.standard_error) for row in rows),
        zip(values, np.diag(covariance) ** 0.5, strict=True),
    )
    np.testing.assert_allclose(ours, sorted(theirs), rtol=1e-3)


def test_units_hold_inside_a_sum():
    a, b, t = np.random.default_rng(0).uniform((-3, -3, 1), (3, 3, 2), (200, 3)).T
    table, units = {"a": a, "b": b, "t": t, "v": np.hypot(a, b) / t}, {"a": "m", "b": "m", "t": "s", "v": "m/s"}
    assert str(symciper.discover(table, "v", language="laws", units=units).best) == "v = sqrt(a^2 + b^2)/t"


def test_constraints_hold_for_nested_sums():
    truth, low, high, _ = CURVES["two decays"]
    language = symciper.Language(
        negative_exponents=False,
        half_exponents=False,
        fitted_exponents=False,
        functions=(),
        scaled=["exp"],
        links=(),
        ratios=False,
    )
    assert found_in(truth, low, high, 0.05, language=language, max_size=1).best.size == 1
    required = found_in(CURVES["cooling"][0], 0, 150, language=language, require="x").best
    assert required.symbols[0] in required.terms and required.size == 2 and required.rmse < 1e-9


def test_a_language_without_nested_sums_has_none():
    language = symciper.Language(nested=False, links=(), ratios=False, scaled=["exp"], fitted_exponents=False)
    assert found_in(*CURVES["a far peak"][:3], language=language).verdict == "approximation"
