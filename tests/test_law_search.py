"""The default language finds laws of each kind, exactly from exact rows. All data is simulated."""

import numpy as np
import pytest
import sympy

import symciper
from symciper.algebra.shapes.shape import shape_of
from symciper.algebra.terms import Atom, compound, power
from symciper.search.proposers import setting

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

    monkeypatch.setattr(setting, "_PROPOSERS", [entry for entry in setting._PROPOSERS if entry[0]])  # the screen
    setting.adviser(lambda search: search.laws)(adviser)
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


@pytest.mark.parametrize(
    ("shape", "shift", "expected"),
    [
        ("sin(k0*u0 + k1)", 3.1, lambda x: np.sin(0.7 * x)),
        ("sin(k0*u0 + k1)", -1.5, lambda x: np.cos(0.7 * x)),
        ("exp(-(k0*u0 + k1)**2)", 0.1, lambda x: np.exp(-0.49 * x**2)),
        ("1 + exp(k0*u0 + k1)", 0.1, lambda x: 1 + np.exp(0.7 * x)),
    ],
)
def test_each_shifted_function_has_a_plain_one(shape, shift, expected):
    (plain, exponent, scale), x = shape_of(shape).unshifted([0.7, shift]), np.linspace(1, 3, 5)
    assert plain.value(x**exponent, scale) == pytest.approx(expected(x))
