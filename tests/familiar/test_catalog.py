"""Each law of the catalog as a formula, as terms, and as the answer to a search. All tables are simulated."""

import numpy as np
import pytest
import sympy

import symciper
from symciper import InputError
from symciper.algebra.catalog import LAWS
from symciper.algebra.parser import parse
from symciper.algebra.recognition import find_match, split_law

# Values for which each law shows its shape between 0.2 and 10.
VALUES = {
    "power_law": (3, 0.37),
    "inverse_law": (3,),
    "inverse_square": (3,),
    "square_root_law": (3,),
    "inverse_square_root": (3,),
    "three_halves_law": (3,),
    "logarithmic": (5, 2),
    "elovich": (4, 0.8),
    "hyperbola": (7, 1.5),
    "shifted_power": (7, 1.2, -1.7),
    "critical_power": (4, 10.3, 0.35),
    "cutoff_power": (3, 1.7, 0.7),
    "exponential_growth": (2, 0.3),
    "exponential_decay": (8, 0.4),
    "exponential_approach": (20, 80, 0.5),
    "exponential_rise": (12, 0.45),
    "biexponential": (9, 2, 3, 0.15),
    "bateman": (6, 0.25, 1.6),
    "stretched_exponential": (5, 3, 0.55),
    "ricker": (4, 0.5),
    "burst": (5, 1.5, 0.4),
    "linear_quadratic": (9, 0.1, 2.5),
    "diode": (0.5, 2.5),
    "arrhenius": (30, 2),
    "antoine": (30, 9, 1.5),
    "modified_arrhenius": (30, -1.3, 3),
    "sutherland": (4, 3),
    "planck_frequency": (2, 1.2),
    "planck_wavelength": (900, 11),
    "michaelis_menten": (12, 1.5),
    "hill": (12, 3, 2.6),
    "log_logistic": (12, 3, 2.6),
    "logistic4": (3, 11, 3, 2.6),
    "logistic5": (3, 11, 2, 6, 0.25),
    "hormesis": (5, 2, 4, 4),
    "substrate_inhibition": (12, 1.5, 3),
    "two_site_binding": (5, 0.15, 9, 8),
    "total_binding": (5, 0.5, 0.6),
    "holling3": (7, 3),
    "tanh_saturation": (7, 3),
    "toth": (7, 2, 3),
    "bet": (4, 0.6, 12),
    "logistic": (9, 4, 0.9),
    "boltzmann": (3, 9, 4, 0.7),
    "fermi": (9, 5, 0.8),
    "gompertz": (9, 3, 1.3),
    "richards": (9, 6, 0.4, 0.2),
    "weibull_growth": (9, 4, 2.6),
    "chapman_richards": (9, 0.6, 3),
    "arctan_step": (6, 2, 5, 0.6),
    "gaussian": (9, 4.5, 1.1),
    "half_gaussian": (9, 3.5),
    "lorentzian": (9, 4.5, 0.9),
    "pseudo_voigt": (9, 4.5, 1.1, 0.5),
    "moffat": (9, 4.5, 1.6, 2),
    "lognormal": (9, 2.5, 0.55),
    "sech_squared": (9, 4.5, 1.3),
    "gumbel": (9, 3.5, 1.1),
    "resonance": (40, 5, 1.2),
    "maxwell": (2, 3.5),
    "sinusoid": (3, 2.7, 4.6),
    "damped_sinusoid": (3, 0.25, 2.3, 4.6),
    "seasonal_trend": (5, 0.7, 2, 2.3, 4.6),
    "low_pass": (5, 2),
    "high_pass": (5, 2.5),
    "quadrature_sum": (5, 3),
    "van_deemter": (2, 1.5, 0.6),
    "lorentz_factor": (5, 10.6),
    "carreau": (5, 1.5, 0.22),
    "lennard_jones": (1e-8, 2e-4),
    "power_law2": (3, 0.37, -0.8),
    "power_law3": (3, 0.37, -0.8, 1.27),
    "rate_law": (3, 0.7, 4),
    "competitive_inhibition": (12, 1.5, 2),
    "uncompetitive_inhibition": (12, 1.5, 3),
    "noncompetitive_inhibition": (12, 1.5, 3),
    "double_monod": (12, 1.5, 3),
    "ping_pong": (12, 1.5, 3),
}
QUICK = ("michaelis_menten", "logistic4", "bateman", "gaussian", "damped_sinusoid", "competitive_inhibition")


def simulate(law, rows=60, noise=0.0):
    """Return a table of a law. Its formula is evaluated by SymPy, and not by symciper."""
    rng = np.random.default_rng(len(law.function))
    table = {name: rng.permutation(np.linspace(0.2, 10, rows)) for name in law.inputs}
    symbols = {name: sympy.Symbol(name) for name in (*law.inputs, *law.parameters)}
    function = sympy.lambdify(list(symbols.values()), sympy.sympify(law.formula, symbols))
    y = function(*table.values(), *VALUES[law.function])
    return table, y + noise * y.std() * rng.normal(size=rows)


def test_the_prices_are_a_code():
    assert len(LAWS) >= 50 and sum(2.0**-law.bits for law in LAWS.values()) < 1


@pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
def test_a_call_is_its_formula_and_its_terms_are_recognised(law):
    table, y = simulate(law)
    values = dict(zip(law.parameters, VALUES[law.function], strict=True))
    symbols = {name: sympy.Symbol(name) for name in law.inputs}
    summands = parse(f"{law.function}({', '.join([*law.inputs, *map(str, values.values())])})", symbols)
    assert sympy.lambdify(list(symbols.values()), sum(summands))(*table.values()) == pytest.approx(y)

    split = split_law(law)
    match = find_match(split.build_terms(range(len(law.inputs)), values), split.has_intercept)
    assert match.split.law is law and match.values == {name: values[name] for name in law.kinds}


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in LAWS]
)
def test_a_law_is_found_with_its_name_and_its_parameters(name):
    law = LAWS[name]
    table, y = simulate(law, noise=0.002)
    found = symciper.discover(table, y)
    model = next(model for model in (found.best, *found.rivals) if model.name == law.name)
    assert model is found.best or model.bits < found.best.bits + 3
    assert list(model.parameters) == law.parameters
    if "sin" not in law.formula and law.function not in ("double_monod", "ping_pong"):  # these have several spellings
        for estimate, value in zip(model.parameters.values(), VALUES[name], strict=True):
            assert abs(estimate.value - value) < 4 * estimate.standard_error


def test_laws_add_up_in_a_formula():
    x = np.linspace(0, 10, 200)
    y = 2 * np.exp(-((x - 3) ** 2) / 0.5) + np.exp(-((x - 6) ** 2) / 2) + np.random.default_rng(0).normal(0, 0.01, 200)
    parameters = {"a": None, "m": 3.2, "s": 0.6, "b": None, "n": 6.2, "t": 0.8}
    model = symciper.fit({"x": x}, y, "gaussian(x, a, m, s) + gaussian(x, b, n, t)", parameters=parameters)
    assert [estimate.value for estimate in model.parameters.values()] == pytest.approx([2, 3, 0.5, 1, 6, 1], rel=0.01)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("michaelis_menten(x, V)", r"michaelis_menten\(x, Vmax, Km\) takes 3 arguments, and has 2"),
        ("michaelis_menton(x, V, 1)", "Did you mean 'michaelis_menten'"),
        ("gaussian(x, V, 1, 0)", "undefined"),
        ("michaelis_menten(" * 12 + "x" + ", V, 2)" * 12, "may have 200 parts"),
    ],
)
def test_a_wrong_call_is_named(formula, message):
    with pytest.raises(InputError, match=message):
        symciper.fit({"x": [1, 2, 3, 4]}, [1, 2, 3, 4], formula, parameters="V")
