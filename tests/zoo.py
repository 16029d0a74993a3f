"""Models of every kind, each with the simulated table that it was fitted to."""

import functools

import numpy as np

import symciper
from symciper.algebra import nested_sums
from symciper.algebra.shapes.fixed import LOG
from symciper.algebra.shapes.roots import FITTED_POWER
from symciper.algebra.shapes.sums import EXP, SIN
from symciper.algebra.terms import Atom, compound, power
from symciper.data.table import prepare_table
from symciper.formula.terms import fit_terms
from symciper.request.options import Options
from symciper.request.request import Request

AWKWARD = ("flow rate (m³/s)", "R&D_% \\ $x^2$ ~", 'µ {#1} "<b>" */ 温度')
A, B = power(Atom(0)), power(Atom(1))


def columns(names="abc", low=1.0, high=3.0, rows=120):
    rng = np.random.default_rng(0)
    return {name: rng.uniform(low, high, rows) for name in names}


def noisy(values, share=0.002):
    return values + share * np.std(values) * np.random.default_rng(1).normal(size=len(values))


def law(target, terms, intercept=False, share=0.002):
    """Fit a law whose terms are given as atoms, which formula text cannot always spell."""
    inputs = columns("ab")
    y = noisy(target(*inputs.values()), share)
    return symciper.Model(fit_terms(Request(prepare_table(inputs, y), Options()), terms, intercept)), inputs, y


def given(inputs, y, formula, **options):
    return symciper.fit(inputs, y, formula, **options), inputs, y


def snapped(target, terms):
    model, inputs, y = law(target, terms, intercept=True, share=1e-7)
    return model.snapped(), inputs, y


def _plain(names):
    inputs = columns(names, -2, 2)
    a, b, c = inputs.values()
    formula = "`{0}`^2 + `{0}`*`{1}` + `{2}`".format(*names)
    return given(inputs, noisy(1 + 2 * a**2 - 3 * a * b + 1e-2 * c), formula)


def _categories():
    inputs = columns("x") | {
        "supplier": np.resize(["north", 'so"uth\\', "wést & co"], 120).astype(object),
        "heated": np.resize([True, False], 120),
        "gear": np.resize([1, 2, 2, 5, 1], 120),
    }
    y = inputs["x"] * (1 + 4 * (inputs["supplier"] == 'so"uth\\')) + 2 * inputs["heated"] - (inputs["gear"] == 5)
    return given(inputs, noisy(y), "x + x*supplier + heated + gear[5]", categorical=["gear"])


def _centred():
    year = 2000.0 + np.arange(25)
    y = 0.01 * (year - 2010) ** 3 - 2.5 * (year - 2010)
    return given({"year": year}, noisy(y), "(year - 2010) + (year - 2010)^3")


def _functions():
    inputs = columns()
    a, b, c = inputs.values()
    y = np.sqrt(a) / b**2 - 2 * np.sin(a) * np.log(c) + (a - b) ** 2 / c**1.5 + np.exp(-a / b) / np.sqrt(a + c)
    formula = "sqrt(a)/b^2 + sin(a)*log(c) + (a - b)^2/c^1.5 + exp(-a/b)/sqrt(a + c)"
    return given(inputs, noisy(y), formula)


def _long():
    inputs = columns("abcd", -1, 1, 300)
    return given(inputs, noisy(np.exp(sum(inputs.values()))), "(a + b + c + d + 1)^3")


def _tiny_and_huge():
    inputs = {"charge": columns()["a"] * 1e-19, "mass": columns()["b"] * 1e30}
    return given(inputs, noisy(-3e-9 * inputs["charge"] ** 2 * inputs["mass"]), "charge^2*mass", intercept=False)


def nested(target, spelt):
    """Fit nested sums. ``spelt`` builds the terms' sum, with numbers to set out from."""
    return law(target, [term for term in nested_sums.normalize(spelt()) if term], intercept=True)


def _inverse(inner):
    return nested_sums.multiply_sums([(inner, -1)])


def _peak_and_chirp():
    peak = nested_sums.apply_outer(
        EXP, nested_sums.add_sums([(nested_sums.multiply_sums([({A: 1.0, (): -2.1}, 2)]), -3.0)])
    )
    return peak | nested_sums.apply_outer(SIN, {B: 1.0, power(Atom(1), 2): 0.5, (): 0.3})


def _steps_and_powers():
    logistic = _inverse({(): 1.0} | nested_sums.apply_outer(EXP, {A: -5.0, (): 10.0}))
    hill = _inverse({(): 1.0, power(compound(FITTED_POWER, B, parameters=[6.3])): 2**-6.3})
    return logistic | hill | nested_sums.apply_outer(EXP, {B + power(compound(LOG, A)): 0.3})


def _own_formula():
    inputs = columns("xz")
    y = 2 + 5 * np.exp(-inputs["x"] / 0.8) / (1 + inputs["z"] ** 1.5)
    return given(inputs, noisy(y), "c + a*exp(-x/tau)/(1 + z^n)", parameters="c,a,tau,n")


def _groups():
    inputs = columns("x") | {"strain": np.resize(["wild", 'mu"tant & co'], 120).astype(object)}
    y = np.where(inputs["strain"] == "wild", 7, 4) * inputs["x"] / (1.3 + inputs["x"])
    parameters = {"top": symciper.Parameter(by="strain"), "half": symciper.Parameter(low=0)}
    return given(inputs, noisy(y), "top*x/(half + x)", parameters=parameters)


def _kinks():
    inputs = columns("ab")
    a, b = inputs.values()
    y = noisy(1 + a + 3 * np.maximum(a - 2.1, 0) + 2 * a * (b > 1.5))
    return symciper.discover(inputs, y, language="piecewise").best, inputs, y


def _tree():
    inputs = columns("ab", rows=240) | {"site": np.resize(["north", 'so"uth & co', "west"], 240).astype(object)}
    a, b, site = inputs.values()
    y = noisy(np.where(a <= 1.8, 1 + b**2, np.where(site == 'so"uth & co', 30 - 2 * b, 9 * a * b)))
    return symciper.discover(inputs, y, language="tree").best, inputs, y


_WAVE = compound("exp(k0*u0)", A, parameters=[-0.4]), compound("sin(k0*u0 + k1)", B, parameters=[3.1, 0.4])
_BELOW = power(compound("1 + k0*u0", A + B, parameters=[0.4]), -1)
_MAKERS = {
    "plain": lambda: _plain("abc"),
    "awkward names": lambda: _plain(AWKWARD),
    "keywords": lambda: _plain(("lambda", "double", "sqrt")),
    "constant": lambda: given(columns(), noisy(columns()["a"]), "1"),
    "leading minus": lambda: given(columns("x"), -(columns("x")["x"] ** 2), "x^2", intercept=False),
    "centred": _centred,
    "categories": _categories,
    "long": _long,
    "tiny and huge": _tiny_and_huge,
    "functions": _functions,
    "error bars": lambda: given(columns(), noisy(columns()["a"]), "a", sigma=0.001 * columns()["b"]),
    "relative noise": lambda: given(columns(), noisy(columns()["a"] ** 3), "a^3", noise="relative"),
    "fitted power": lambda: law(
        lambda a, b: 0.023 * a**0.8 * b, [B + power(compound(FITTED_POWER, A, parameters=[0.7]))]
    ),
    "damped wave": lambda: law(
        lambda a, b: 2 * np.exp(-0.5 * a) * np.sin(3 * b + 0.7), [power(_WAVE[0]) + power(_WAVE[1])]
    ),
    "snapped": lambda: snapped(
        lambda a, b: 4 * np.pi / 3 * b * np.exp(-a / 2) - a ** (2 / 3) / np.pi**2 + 0.12345,
        [B + power(_WAVE[0]), power(compound(FITTED_POWER, A, parameters=[0.7]))],
    ),
    "roots": lambda: law(
        lambda a, b: a**0.8 / b ** (2 / 3) + np.exp(-2 * a) + np.sin(b) ** 2,
        [
            power(compound("u0**(1/3)", B), -2) + power(compound("u0**(1/5)", A), 4),
            power(compound("exp(u0)", A), -2),
            power(compound("sin(u0)", B), 2),
        ],
    ),
    "bell and step": lambda: law(
        lambda a, b: 2 * np.exp(-((2 * a - 4) ** 2)) + np.log(a / b) / (1 + np.exp(5 - 3 * b)) + (2 * b - 1) ** 1.5,
        [
            power(compound("exp(-(k0*u0 + k1)**2)", A, parameters=[2.1, -4.1])),
            power(compound("1 + exp(k0*u0 + k1)", B, parameters=[-3.1, 5.1]), -1)
            + power(compound("log(u0)", A + power(Atom(1), -1))),
            power(compound("k0*u0 - 1", B, parameters=[2.1]), 1.5),
        ],
    ),
    "peak and chirp": lambda: nested(
        lambda a, b: 1 + 2 * np.exp(-3 * (a - 2.1) ** 2) + np.sin(b + 0.5 * b**2 + 0.3), _peak_and_chirp
    ),
    "steps and powers": lambda: nested(
        lambda a, b: 1 + 2 / (1 + np.exp(10 - 5 * a)) + 3 / (1 + (b / 2) ** 6.3) - a ** (0.3 * b), _steps_and_powers
    ),
    "kinks": _kinks,
    "tree": _tree,
    "ratio": lambda: law(lambda a, b: (2 * a + b) / (1 + 0.5 * a * b), [A + _BELOW, B + _BELOW]),
    "reciprocal": lambda: law(
        lambda a, b: 1 / (1 / a + 2 / b),
        [power(compound("u0 + k0*u1", power(Atom(0), -1), power(Atom(1), -1), parameters=[1.5]), -1)],
    ),
    "root of a sum": lambda: law(
        lambda a, b: np.sqrt(a**2 + b**2),
        [power(compound("u0 + k0*u1", power(Atom(0), 2), power(Atom(1), 2), parameters=[1.2]), 0.5)],
    ),
    "inverse root": lambda: law(
        lambda a, b: (4 - a) ** -0.5, [power(compound("1 + k0*u0", A, parameters=[-0.2]), -0.5)]
    ),
    "exponential": lambda: law(
        lambda a, b: 3 * np.exp(-a / b), [power(compound("exp(k0*u0)", A + power(Atom(1), -1), parameters=[-0.8]))]
    ),
    "arcsine": lambda: law(
        lambda a, b: np.arcsin(0.1 * a * b), [power(compound("asin(k0*u0)", A + B, parameters=[0.09]))]
    ),
}
KINDS = tuple(_MAKERS)
FORMULAS = {"own formula": _own_formula, "groups": _groups}  # their numbers are parameters, and not coefficients


@functools.cache
def specimen(kind):
    """Return a model, its inputs as a dict of columns, and its target."""
    return (_MAKERS | FORMULAS)[kind]()
