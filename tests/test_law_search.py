"""The default language finds laws of each kind, exactly from exact rows. All data is simulated."""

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


FLAT = {"nested": False, "links": (), "ratios": False, "fitted_exponents": False, "scaled": ()}


@pytest.mark.usefixtures("brief")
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
        yield (power(compound("sin(k0*u0)", power(Atom(0)), numbers=[frequency])),)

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
