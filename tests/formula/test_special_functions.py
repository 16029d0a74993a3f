"""Special functions in formulas, against mpmath, a C compiler and a spreadsheet."""

import ctypes
import json
import pickle
import subprocess

import mpmath
import numpy as np
import pytest
import sympy
from scipy import special
from scipy.integrate import solve_ivp

import symciper
from symciper import InputError
from symciper.algebra.shapes.shape import get_shape
from symciper.algebra.special import SPECIAL_FUNCTIONS
from symciper.export import typeset as unicode_text
from symciper.results.public.model import unwrap_model
from tests.export.readers import assert_reads_back, in_excel, in_python, needs_cc, needs_latex, typeset

X = np.linspace(0.3, 2.5, 30)


def voigt(x, sigma, gamma):
    z = (x + 1j * gamma) / (sigma * mpmath.sqrt(2))
    return (mpmath.exp(-(z**2)) * mpmath.erfc(-1j * z)).real / (sigma * mpmath.sqrt(2 * mpmath.pi))


REFERENCES = {
    "erfcx": lambda x: mpmath.exp(x**2) * mpmath.erfc(x),
    "lgamma": mpmath.loggamma,
    "wrightomega": lambda x: mpmath.lambertw(mpmath.exp(x)),
    "expi": mpmath.ei,
    "voigt": voigt,
}
each_function = pytest.mark.parametrize("function", SPECIAL_FUNCTIONS, ids=lambda function: function.name)


def get_reference(function):
    return REFERENCES.get(function.name) or getattr(mpmath, function.name)


def fit_exactly(function, column="x"):
    """Fit 3*f(x), with constants for any other arguments."""
    arguments = [{"x": column, "n": 1, "sigma": 0.4, "gamma": 0.25}[name] for name in function.arguments]
    y = [3 * float(get_reference(function)(*(x if item == column else item for item in arguments))) for x in X]
    formula = f"{function.name}({', '.join(map(str, arguments))})"
    return symciper.fit({column: X}, y, formula, intercept=False), np.array(y)


@each_function
def test_values_and_derivatives(function):
    point = [{"x": 1.3, "n": 0.7, "sigma": 0.4, "gamma": 0.25}[name] for name in function.arguments]
    reference = get_reference(function)
    texts = [f"k{index}" for index in range(len(point))]
    if function.needs_whole_order:
        texts, point, reference = ["2", "k0"], point[1:], lambda x: get_reference(function)(2, x)
    shape = get_shape(f"{function.name}({', '.join(texts)})")
    assert shape.value(*point) == pytest.approx(float(reference(*point)), rel=1e-12)
    expected = [float(mpmath.diff(reference, point, orders)) for orders in np.eye(len(point), dtype=int).tolist()]
    assert shape.parameter_derivatives(*point) == pytest.approx(expected, rel=1e-8)


@each_function
def test_text_sympy_python_and_saved_files(function, tmp_path):
    model, y = fit_exactly(function, column="scipy")
    assert model.coefficients == pytest.approx([3])
    assert_reads_back(model, {"scipy": X})
    assert f"{function.name}(" in unicode_text.format_summands(unwrap_model(model), unicode_text.UNICODE)[0]
    expr = pickle.loads(pickle.dumps(model.expr))
    assert float(expr.subs(model.symbols[0], X[3])) == pytest.approx(y[3])
    assert sympy.lambdify(model.symbols, expr)(X) == pytest.approx(y)
    assert symciper.fit({"scipy": X}, y, expr, intercept=False).predict(X) == pytest.approx(y)
    assert sympy.latex(expr**2)
    assert in_python(model)(X) == pytest.approx(y)
    model.save(tmp_path / "model.json")
    assert "special functions" in json.loads((tmp_path / "model.json").read_text())["uses"]
    assert (symciper.load(tmp_path / "model.json").predict(X) == model.predict(X)).all()


@needs_cc
@each_function
@pytest.mark.parametrize("dtype", ["double", "float"])
def test_c_agrees_or_names_what_it_lacks(function, dtype, tmp_path):
    model, y = fit_exactly(function, column=function.c or "x")
    if function.c is None:
        with pytest.raises(InputError, match=f"uses {function.name}, which standard C"):
            model.to_c(dtype=dtype)
        return
    (tmp_path / "model.c").write_text(model.to_c(dtype=dtype))
    flags = ["-std=c99", "-Wall", "-Wdouble-promotion", "-Wfloat-conversion", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "model.c", "-o", "model.so", "-lm"], cwd=tmp_path, check=True)
    predict = ctypes.CDLL(str(tmp_path / "model.so")).predict
    predict.restype = number = getattr(ctypes, f"c_{dtype}")
    assert [predict(number(x)) for x in X] == pytest.approx(y, abs=1e-5 if dtype == "float" else 1e-12)


@each_function
def test_a_spreadsheet_agrees_or_names_what_it_lacks(function):
    model, y = fit_exactly(function)
    if function.excel is None:
        with pytest.raises(InputError, match=f"uses {function.name}, which spreadsheets"):
            model.to_excel()
    else:
        assert in_excel(model.to_excel(), X[:3, None].tolist()) == pytest.approx(y[:3])


def test_a_spreadsheet_is_not_given_a_fractional_order():
    with pytest.raises(InputError, match="whole number"):
        symciper.fit({"x": X}, special.jv(0.5, X), "besselj(1/2, x)").to_excel()


@needs_latex
def test_latex_compiles(tmp_path):
    formulas = [fit_exactly(function)[0].to_latex() for function in SPECIAL_FUNCTIONS]
    assert r"y = 3\,J_{1}(x)" in formulas
    typeset(tmp_path, [f"${formula}$" for formula in formulas])


@pytest.mark.parametrize(
    ("formula", "truth", "law"),
    [
        ("a*erfc((x - m)/s)", {"a": 5, "m": 420, "s": 30}, lambda x, a, m, s: a * special.erfc((x - m) / s)),
        ("a*besselj(n, k*x)", {"a": 2, "n": 2.5, "k": 0.08}, lambda x, a, n, k: a * special.jv(n, k * x)),
        ("-a*expi(-b/x)", {"a": 0.1, "b": 40}, lambda x, a, b: a * special.exp1(b / x)),
        (
            "a*voigt(x - m, sigma, gamma)",
            {"a": 900, "m": 610, "sigma": 20, "gamma": 12},
            lambda x, a, m, sigma, gamma: a * special.voigt_profile(x - m, sigma, gamma),
        ),
        (
            "K*lambertw(s/K*exp((s - V*x)/K))",
            {"K": 3, "s": 10, "V": 0.03},
            lambda x, K, s, V: K * special.lambertw(s / K * np.exp((s - V * x) / K)).real,
        ),
        (
            "(x/t)^(gamma - 1)*exp(-x/t)/gamma(gamma)",
            {"t": 90, "gamma": 3.5},
            lambda x, t, gamma: (x / t) ** (gamma - 1) * np.exp(-x / t) / special.gamma(gamma),
        ),
    ],
)
def test_fits_need_no_starts(formula, truth, law):
    x = np.linspace(10, 1000, 150)
    y = law(x, **truth)
    y += np.random.default_rng(0).normal(0, 0.002 * y.std(), len(x))
    model = symciper.fit({"x": x}, y, formula, parameters=list(truth))
    assert {name: estimate.value for name, estimate in model.parameters.items()} == pytest.approx(truth, rel=0.02)


def test_a_column_may_be_named_gamma():
    table = {"gamma": X, "y": 2 * X * special.gamma(X)}
    assert str(symciper.fit(table, "y", "gamma*gamma(gamma)", intercept=False)) == "y = 2*gamma*gamma(gamma)"


def test_the_tail_of_erfc_keeps_its_digits():
    model = symciper.fit({"x": -X}, special.erfc(X), "erfc(-x)", intercept=False)
    assert model.predict({"x": [-10]}) == pytest.approx([special.erfc(10)], rel=1e-9, abs=0)


def test_lambertw_is_undefined_where_it_is_complex():
    model = symciper.fit({"x": X}, special.lambertw(X).real, "lambertw(x)")
    assert np.isnan(in_python(model)([-1.0, -0.3])).tolist() == [True, False]
    with pytest.raises(InputError, match="undefined"):
        symciper.fit({"x": -X}, X, "lambertw(x)")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("besselJ(0, x)", "Did you mean 'besselj'"),
        ("voight(x, 1, 1)", "Did you mean 'voigt'"),
        ("besselj(x)", r"besselj\(n, x\) takes 2 arguments, and has 1"),
        ("erf(x, 1)", "takes 1 argument,"),
        ("polygamma(x, x)", "whole number"),
        ("x*gamma(1e9)", "too large"),
        ("x*gamma(0)", "too large"),
        ("x*lambertw(-1)", "not real"),
        (sympy.LambertW(sympy.Symbol("x"), -1), "cannot hold LambertW"),
    ],
)
def test_bad_calls_are_explained(formula, message):
    with pytest.raises(InputError, match=message):
        symciper.fit({"x": X}, X, formula)


def test_units():
    pytest.importorskip("pint")
    table = {"x": X, "s": X[::-1], "g": X**2, "y": special.voigt_profile(X, X[::-1], X**2)}
    units = {"x": "m", "s": "m", "g": "m", "y": "1/m"}
    assert symciper.fit(table, "y", "voigt(x, s, g)", units=units).coefficients == pytest.approx([1])
    assert symciper.fit(table | {"y": special.erf(X / X[::-1]) / X**2}, "y", "erf(x/s)/g", units=units).rmse < 1e-12
    with pytest.raises(InputError, match="widths of different dimensions"):
        symciper.fit(table, "y", "voigt(x, s, g)", units=units | {"g": "s"})
    with pytest.raises(InputError, match="takes a function of a quantity"):
        symciper.fit(table, "y", "erf(x)/g", units=units)


def test_a_differential_equation():
    t = np.linspace(0, 5, 60)
    (x,) = solve_ivp(lambda _, x: -2 * special.erf(x / 1.5), (0, 5), [6], t_eval=t, rtol=1e-10).y
    noisy = x + np.random.default_rng(0).normal(0, 0.005, len(t))
    system = symciper.fit_dynamics({"x": noisy}, t, {"x": "-V*erf(x/K)"}, parameters="V,K")
    assert [system.parameters[name].value for name in "VK"] == pytest.approx([2, 1.5], rel=0.02)
    assert system.simulate([6], t)[:, 0] == pytest.approx(x, abs=0.02)
    assert in_python(system, "rates")(0, [1.5]) == pytest.approx([-2 * special.erf(1)], rel=0.02)
    assert "erf(" in system.to_c()
