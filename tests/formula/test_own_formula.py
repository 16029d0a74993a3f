"""A formula with named parameters: its values, their errors, and what is said when they are in doubt."""

import ctypes
import json
import math
import pickle
import re
import shutil
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

import symciper
from symciper import InputError, Parameter, SymciperWarning
from symciper.command import main
from tests import paths, zoo
from tests.formula.decay import DECAY, X, Y, decay, fitted, noisy

NIST = paths.PUBLIC_DATA / "nist-nonlinear"


@pytest.fixture(autouse=True)
def no_warning_is_unexpected():
    with warnings.catch_warnings(action="error", category=SymciperWarning):
        yield


def values(model):
    return [estimate.value for estimate in model.parameters.values()]


def errors(model):
    return [estimate.standard_error for estimate in model.parameters.values()]


def fixed(value):
    return Parameter(low=value, high=value)


@pytest.mark.parametrize(
    ("formula", "truth", "x"),
    [
        ("1/(1 + (x/e)**h)", {"e": 3e-7, "h": 1.4}, np.r_[0, np.geomspace(1e-9, 1e-4, 20)]),
        ("K/(1 + exp(-r*(x - m)))", {"K": 300, "r": 0.07, "m": 1975}, np.linspace(1900, 2020, 60)),
        ("c + a*exp(-((x - m)/s)**2)", {"c": 1, "a": 9, "m": 656.3, "s": 0.2}, np.linspace(640, 670, 400)),
        (
            "a*exp(-k*x) + b*exp(-l*x) + c*exp(-m*x)",
            {"a": 1, "b": 2, "c": 1, "k": 0.05, "l": 1, "m": 20},
            np.geomspace(0.003, 100, 100),
        ),
        ("c + a*sin(2*pi*f*x + p)", {"c": 0.4, "a": 1, "f": 124.5, "p": 0.8}, np.linspace(0, 10, 10_000)),
        ("a*sin(w*x) + b*cos(v*x)", {"a": 1, "w": 310, "b": 0.3, "v": 77}, np.linspace(0, 5, 1000)),
        ("a*sin(w*x**2)", {"a": 1, "w": 9}, np.linspace(0, 10, 1000)),
        ("a*sin(w*x)", {"a": 1, "w": 11}, np.random.default_rng(1).uniform(0, 90, 120)),
    ],
)
def test_no_start_does_as_well_as_scipy_from_the_truth(formula, truth, x):
    function = sympy.lambdify(sympy.symbols(["x", *truth]), sympy.sympify(formula))
    exact = function(x, *truth.values())
    y = noisy(exact, 0.02 * exact.std())
    best = curve_fit(function, x, y, list(truth.values()), x_scale=list(truth.values()), method="trf")[0]
    assert fitted(list(truth), x, y, formula).rmse <= np.sqrt(np.mean((function(x, *best) - y) ** 2)) * (1 + 1e-6)


@pytest.mark.skipif(not NIST.exists(), reason="needs NIST's reference data in ../shared/data/nist-nonlinear")
@pytest.mark.parametrize("name", ["bennett5", "boxbod", "mgh09", "mgh10", "rat43", "thurber"])
def test_certified_values(name):
    case = json.loads((NIST / "certified.json").read_text())[name]
    warnings.filterwarnings("ignore", "The errors follow")
    rows = np.genfromtxt(NIST / f"{name}.csv", delimiter=",", names=True)
    model = fitted([f"b{i + 1}" for i in range(len(case["values"]))], rows["x"], rows["y"], case["formula"])
    assert values(model) == pytest.approx(case["values"], rel=1e-6)
    assert errors(model) == pytest.approx(case["errors"], rel=1e-3)


@pytest.mark.parametrize("sigma", [None, 0.02 + 0.01 * X])
def test_values_and_errors_are_scipys(sigma):
    best, covariance = curve_fit(decay, X, Y, [2, 5, 0.5], sigma, absolute_sigma=sigma is not None)
    model = fitted(sigma=sigma)
    assert values(model) == pytest.approx(best, rel=1e-6)
    assert errors(model) == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-4)
    slopes = np.array([0, 1 / best[2], -best[1] / best[2] ** 2])
    assert model.derive("a/k").standard_error == pytest.approx(np.sqrt(slopes @ covariance @ slopes), rel=1e-4)


@pytest.mark.slow
def test_intervals_cover_the_truth():
    starts, hits = {"c": 2, "a": 5, "k": 0.5}, []
    for seed in range(150):
        model = fitted(starts, y=noisy(decay(X, 2, 5, 0.5), seed=seed))
        rate, life = model.parameters["k"], model.derive("log(2)/k")
        hits.append([rate.low < 0.5 < rate.high, life.low < 2 * math.log(2) < life.high])
    assert np.mean(hits, axis=0) == pytest.approx(0.95, abs=0.045)


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(st.integers(-9, 9), st.integers(-9, 9), st.sampled_from([0, -40, 2000, 1e6]))
@pytest.mark.slow
def test_units_and_origins_change_nothing(x_digits, y_digits, origin):
    unit, gain, formula = 10.0**x_digits, 10.0**y_digits, "c + a/(1 + exp((m - x)/s))"
    y = noisy(1 + 3 / (1 + np.exp((4 - X) / 0.7)))
    plain, moved = fitted("c,a,m,s", X, y, formula), fitted("c,a,m,s", (X + origin) * unit, y * gain, formula)
    scales = np.array([gain, gain, unit, unit])
    assert values(moved) / scales - [0, 0, origin, 0] == pytest.approx(values(plain), rel=1e-5)
    assert errors(moved) / scales == pytest.approx(errors(plain), rel=1e-4)


@pytest.mark.parametrize("x", [1.7e9 + np.linspace(0, 30, 300), np.repeat(np.arange(30.0), 5)], ids=["far", "repeated"])
def test_a_wave_has_its_plainest_numbers(x):
    _, a, w, p = values(fitted("c,a,w,p", x, noisy(20 - 3 * np.sin(2.2 * (x - x[0]))), "c + a*sin(w*x + p)"))
    assert (a, w) == pytest.approx((3, 2.2), rel=0.01) and abs(p) <= math.pi


@pytest.mark.parametrize("seed", range(3))
def test_harmonics_have_a_positive_frequency(seed):
    x = np.random.default_rng(seed).uniform(0, 40, 150)
    y = noisy(np.sin(9.3 * x + 1) + 0.45 * np.sin(18.6 * x + 2.5))
    model = fitted("a,w,p,r,q", x, y, "a*(sin(w*x + p) + r*sin(2*w*x + q))")
    assert model.parameters["w"].value == pytest.approx(9.3, rel=1e-3)


def test_a_vast_number_has_an_effect_and_an_error():
    years = np.linspace(1990, 2020, 60)
    y = noisy(300 / (1 + np.exp((2005 - years) / 3)), 1)
    vast, plain = fitted("K,r,b", years, y, "K/(1 + b*exp(-r*x))"), fitted("K,r,m", years, y, "K/(1 + exp(r*(m - x)))")
    assert errors(vast)[:2] == pytest.approx(errors(plain)[:2], rel=1e-3)
    assert vast.derive("log(b)/r") == pytest.approx(plain.parameters["m"], rel=1e-3)


@pytest.mark.parametrize("rate", [0.15, -0.25, 0.34, -0.34])
def test_an_extreme_coefficient_is_reached(rate):
    years = np.linspace(1990, 2020, 40)
    model = fitted("a,r", years, np.exp(rate * (years - 2000)), "a*exp(r*x)")
    assert values(model) == pytest.approx([math.exp(-2000 * rate), rate], rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("formula", "x", "logarithm"),
    [
        ("a*b^x", np.arange(2000.0, 2024), lambda x, b: x * np.log(b / 100)),
        ("a*x^b", np.linspace(100, 104, 30), lambda x, b: b * np.log(x)),
        ("a*exp(-1000*b/x)", np.linspace(300, 305, 30), lambda x, b: -1000 * b / x),
    ],
)
def test_other_formulas_with_an_extreme_coefficient(formula, x, logarithm):
    exponents = logarithm(x, 130)
    model = fitted("a,b", x, np.exp(exponents - exponents[0]), formula)
    assert values(model) == pytest.approx([math.exp(-exponents[0]), 1.3 if "b^x" in formula else 130], rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("formula", "truth", "y"),
    [
        ("a*x/(1 + b*[x > 5])", {"a": 3, "b": -2}, 3 * X / (1 - 2 * (X > 5))),
        ("a*exp(-k*x*(1 + [x > 5]))", {"a": 9, "k": 0.1}, 9 * np.exp(-0.1 * X * (1 + (X > 5)))),
        ("a/(1 + b*max(x - c, 0))", {"a": 5, "b": 2, "c": 4}, 5 / (1 + 2 * np.maximum(X - 4, 0))),
        ("x/[x > 0]", {}, 2 * X),
    ],
)
def test_a_switch_inside_a_formula(formula, truth, y, tmp_path):
    model, namespace = fitted(list(truth) or None, y=y, formula=formula), {}
    assert [model.parameters[name].value for name in truth] == pytest.approx(list(truth.values()))
    assert not model.notes and model.to_latex()
    model.save(tmp_path / "model.json")
    exec(model.to_python(), namespace)
    assert symciper.load(tmp_path / "model.json").predict({"x": X}) == pytest.approx(y)
    assert namespace["predict"](X) == pytest.approx(y)


def test_a_step_is_placed_in_its_very_gap():
    x = np.linspace(1, 10, 3000)
    with pytest.warns(SymciperWarning, match="A step has no slope"):
        model = fitted("a,b,c", x, noisy(3 * x / (1 + (x > 6.2))), "a*x/(1 + b*[x > c])")
    assert np.array_equal(x > model.parameters["c"].value, x > 6.2)


def test_exact_rows_and_as_many_rows_as_parameters():
    assert values(fitted(y=decay(X, 2, 5, 0.5))) == pytest.approx([2, 5, 0.5], rel=1e-12)
    three = fitted(x=[0, 1, 2], y=[9, 5, 3])
    assert values(three) == pytest.approx([1, 8, math.log(2)]) and np.isnan(errors(three)).all()


def test_counts_are_repeated_rows():
    counts = np.resize([1, 3, 2], len(X))
    counted, repeated = fitted(sample_weight=counts), fitted(x=np.repeat(X, counts), y=np.repeat(Y, counts))
    assert values(counted) + errors(counted) == pytest.approx(values(repeated) + errors(repeated))


def test_relative_noise_is_recognised():
    y = decay(X, 0.01, 5, 0.7) * noisy(np.ones(len(X)), 0.02)
    assert fitted(y=y, noise="auto").summary().noise == "relative"
    assert values(fitted(y=y, noise="relative")) == pytest.approx([0.01, 5, 0.7], rel=0.03)


def test_dask_agrees_with_memory():
    import dask.dataframe as dd
    import pandas as pd

    x = np.linspace(0, 10, 30_000)
    table = pd.DataFrame({"x": x, "y": noisy(decay(x, 2, 5, 0.5))})
    model = symciper.fit(dd.from_pandas(table, 3), "y", DECAY, parameters="c,a,k")
    assert values(model) == pytest.approx(curve_fit(decay, x, table.y, [2, 5, 0.5])[0], rel=1e-5)


# Bounds and groups


@pytest.mark.parametrize(("name", "low", "high"), [("c", 2.05, math.inf), ("a", -math.inf, 4.9), ("k", 0.53, 9)])
def test_an_active_bound(name, low, high):
    warnings.filterwarnings("ignore", "The errors follow")
    model = fitted(dict.fromkeys("cak") | {name: Parameter(low=low, high=high)})
    bounds = np.array([(low, high) if other == name else (-math.inf, math.inf) for other in "cak"]).T
    assert values(model) == pytest.approx(curve_fit(decay, X, Y, [2.1, 4.8, 0.6], bounds=bounds)[0], rel=1e-5)
    assert f"{name!r} sits on its" in model.notes[0]
    assert model.derive(name) == pytest.approx(model.parameters[name]) and model.parameters[name].low >= low


def test_fixed_values():
    some, every = fitted({"c": fixed(2), "a": None, "k": None}), fitted({"c": fixed(2), "a": fixed(5), "k": fixed(0.5)})
    assert values(some)[1:] == pytest.approx(curve_fit(lambda x, a, k: decay(x, 2, a, k), X, Y, [5, 0.5])[0])
    assert errors(some)[0] == 0 and some.summary().freedom == 38 and some.summary().choices == 2
    assert every.rmse == pytest.approx(np.sqrt(np.mean((Y - decay(X, 2, 5, 0.5)) ** 2)))


def test_many_levels_and_two_columns():
    plate, x = np.repeat(np.arange(22), 10), np.tile(np.geomspace(0.01, 100, 10), 22)
    halves, site = np.geomspace(0.1, 10, 22), np.resize(["north", "south"], len(x))
    table = {"x": x, "plate": plate, "site": site, "y": (10 + (site == "south")) / (1 + x / halves[plate])}
    parameters = {"t": Parameter(by="site"), "e": Parameter(by="plate")}
    model = symciper.fit(table, "y", "t/(1 + x/e)", parameters=parameters)
    assert values(model) == pytest.approx([10, 11, *halves])
    assert model.invert(5, {"plate": [0, 21], "site": "north"}) == pytest.approx([0.1, 10])
    assert model.to_latex(names=True).count("plate") == 1
    assert pickle.loads(pickle.dumps(model)).parameters == model.parameters


# Doubts


@pytest.mark.parametrize("width", [None, 0.5])
def test_a_start_chooses_its_minimum_and_a_lower_one_is_named(width):
    x = np.linspace(0, 10, 200)
    y = noisy(2 * np.exp(-4 * (x - 3) ** 2) + 1.5 * np.exp(-4 * (x - 7) ** 2), 0.02)
    with pytest.warns(SymciperWarning, match="local minimum, with an RMSE") as caught:
        model = symciper.fit({"x": x}, y, "a*exp(-((x - m)/s)^2)", parameters={"a": None, "m": 7.2, "s": width})
    assert values(model) == pytest.approx([1.5, 7, 0.5], rel=0.02) and caught[0].filename == __file__


@pytest.mark.parametrize("missed", [0.3 * np.sin(X), 0.3 * np.sin(np.arange(40) * np.pi / 2)], ids=["slow", "fast"])
def test_a_formula_that_misses_something_is_warned_of(missed):
    with pytest.warns(SymciperWarning, match="pattern along 'x'"):
        fitted(y=Y + missed)


def test_noise_of_unequal_size_is_no_pattern():
    for seed in range(30):
        assert not fitted("a,b", y=1 + X + X**2 * noisy(0 * X, seed=seed), formula="a + b*x").notes


def test_parameters_that_stand_in_for_each_other():
    with pytest.warns(SymciperWarning, match="cannot tell 'a', 'b' apart"):
        model = fitted("a,b", y=noisy(3 * X), formula="a*exp(b)*x")
    assert model.derive("a*exp(b)").value == pytest.approx(X @ noisy(3 * X) / (X @ X))


def test_a_divisor_that_changes_sign_need_be_no_pole():
    sinc = fitted("a,h", y=noisy(8 * np.sinc(X - 3.05)), formula="a*sin(pi*(x - h))/(pi*(x - h))")
    scale = np.resize([1.5, -1.5], len(X))
    table = {"x": X, "kind": np.resize(["up", "down"], len(X)), "y": noisy(5 / (1 + np.exp((4 - X) / scale)))}
    parameters = {"a": None, "m": None, "s": Parameter(by="kind")}
    assert not sinc.notes and not symciper.fit(table, "y", "a/(1 + exp((m - x)/s))", parameters=parameters).notes


@pytest.mark.parametrize("formula", ["1/(x - 5.01)", "1/(x - 5.01)^2", "(x - 1)/sin(x - 1)", "tan(x)"])
def test_a_true_pole_is_noted(formula):
    y = sympy.lambdify("x", sympy.sympify(formula))(X)
    assert any("pole" in note for note in fitted("a", y=y, formula=f"a*{formula}").notes)


@pytest.mark.parametrize(("column", "wild"), [("y", 40), ("y", -999), ("x", -999), ("x", 45)])
@pytest.mark.parametrize("formula", ["x", DECAY])
def test_a_row_that_decides_is_named_with_the_fit_without_it(formula, column, wild):
    table = {"x": X.copy(), "y": Y.copy() if formula == DECAY else noisy(3 + 2 * X)}
    table[column][7] = wild
    x, y = np.delete(table["x"], 7), np.delete(table["y"], 7)
    with pytest.warns(SymciperWarning) as caught:
        model = symciper.fit(table, "y", formula, parameters="c,a,k" if formula == DECAY else None)
    message = str(caught[-1].message)
    assert "row 7." in message and message in model.notes and caught[0].filename == __file__
    expected = curve_fit(decay, x, y, [2, 5, 0.5])[0] if formula == DECAY else np.polyfit(x, y, 1)[::-1]
    assert [float(text) for text in re.findall(r"= (\S+)", message)] == pytest.approx(expected, rel=1e-3)
    if formula == "x":
        assert values(model) == pytest.approx(np.polyfit(table["x"], table["y"], 1)[::-1])


def test_a_row_that_decides_a_large_table():
    x = np.linspace(0, 10, 30_000)
    y = noisy(3 + 2 * x)
    x[12_345] = -9999
    with pytest.warns(SymciperWarning, match="row 12345"):
        fitted(None, x, y, "x")


def test_no_row_decides_a_clean_small_table():
    for seed in range(40):
        x = np.random.default_rng(seed).lognormal(size=5 + seed % 8)
        fitted(None, x, noisy(3 + 2 * x, seed=seed + 100), "x")
    fitted("a,k", y=np.exp(X) * noisy(np.ones(len(X)), 0.02), formula="a*exp(k*x)")  # its errors grow with it


def test_an_outlier_that_moves_nothing_is_not_warned_of():
    x = np.linspace(0, 10, 2000)
    y = noisy(3 + 2 * x)
    y[1000] += 0.5
    assert not fitted(None, x, y, "x").notes


def test_a_failure_is_marked_wherever_it_is_shown(tmp_path):
    years = np.linspace(1990, 2020, 40)  # the coefficient would be 1e-521
    with pytest.warns(SymciperWarning, match="did not converge"):
        fitted("a,r", years, np.exp(0.6 * (years - 2000)), "a*exp(r*x)").save(tmp_path / "model.json")
    model = symciper.load(tmp_path / "model.json")
    for shown in (model, model.summary(), model._repr_html_()):
        assert "not converge" in str(shown)
    for export in (model.to_c, model.to_python, model.to_excel, model.to_latex, model.summary().to_latex):
        with pytest.raises(InputError, match="cannot be exported"):
            export()
    assert main(["export", str(tmp_path / "model.json"), "--to", "c", "--output", str(tmp_path / "model.c")]) == 2
    assert not (tmp_path / "model.c").exists()
    for use in (lambda: model.derive("1/r"), lambda: model.invert(model.predict({"x": [2000]}))):
        with pytest.warns(SymciperWarning, match="did not converge"):
            use()
    assert np.isnan(errors(model)).all()


@pytest.mark.parametrize(
    ("parameters", "formula", "message"),
    [
        ("c,a,k", "c + a*exp(-kk*x)", "Did you mean 'k'"),
        ("c,a,k,d", DECAY, "does not use the parameter 'd'"),
        ("c,a,k,x", DECAY, "both a parameter and a column"),
        ({"c": None, "a": None, "k": (0, 1)}, DECAY, "For 'k'"),
        ({"c": Parameter(by="site"), "a": None, "k": None}, DECAY, "'site', which is no input"),
        ("k", "log(-k^2 - x)", "undefined"),
    ],
)
def test_bad_input(parameters, formula, message):
    with pytest.raises(InputError, match=message):
        fitted(parameters, formula=formula)


@pytest.mark.parametrize("damage", [{"low": 9, "high": 1}, {"low": "nan"}, {"low": None}, {"name": ""}, {"name": "a"}])
def test_damaged_parameters_are_refused(damage, tmp_path):
    fitted().save(path := tmp_path / "model.json")
    data = json.loads(path.read_text())
    data["parameters"][0] |= damage
    path.write_text(json.dumps(data))
    with pytest.raises(InputError, match="parameters"):
        symciper.load(path)


def test_a_refit_leaves_a_valley_that_the_new_rows_do_not_have():
    x = np.linspace(0, 10, 200)
    model = fitted("a,w", x, noisy(np.sin(3 * x)), "a*sin(w*x)")
    assert values(model.refit({"x": x}, noisy(2 * np.sin(11 * x)))) == pytest.approx([2, 11], rel=0.01)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize("kind", zoo.FORMULAS)
def test_exported_code_and_a_saved_file_agree(kind, tmp_path):
    (model, inputs, _), namespace = zoo.specimen(kind), {}
    (tmp_path / "model.c").write_text(model.to_c(), encoding="utf-8")
    flags = "-std=c99 -Wall -Werror -shared -fPIC model.c -o model.so -lm"
    subprocess.run(["cc", *flags.split()], cwd=tmp_path, check=True)
    function = ctypes.CDLL(str(tmp_path / "model.so")).predict
    function.restype = ctypes.c_double
    coded = [np.unique(cells, return_inverse=True)[1] if cells.dtype == object else cells for cells in inputs.values()]
    in_c = [function(*map(ctypes.c_double, row)) for row in zip(*coded, strict=True)]
    exec(model.to_python(), namespace)
    model.save(tmp_path / "model.json")
    loaded = symciper.load(tmp_path / "model.json")
    assert loaded.parameters == model.parameters
    for predicted in (in_c, namespace["predict"](*inputs.values()), loaded.predict(inputs)):
        np.testing.assert_allclose(predicted, model.predict(inputs), rtol=1e-13)


def test_the_command_fits_groups_and_reads_samples_back(tmp_path, monkeypatch, capsys):
    pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    monkeypatch.chdir(tmp_path)
    rows = (f"{x},{site},{top * x / (2 + x)}\n" for site, top in (("n", 6), ("s", 9)) for x in range(1, 9))
    Path("known.csv").write_text("x,site,y\n" + "".join(rows))
    Path("new.csv").write_text("site,y\nn,3\n,3\ns,6\nn,\nn,7\n")
    fit = "fit known.csv --target y --formula V*x/(K+x) --parameters V,K --by V=site --bounds K=0: --save m.json --json"
    assert main([*fit.split(), "--derive", "V[s]/V[n]"]) == 0
    assert json.loads(capsys.readouterr().out)["derived"]["V[s]/V[n]"]["value"] == pytest.approx(1.5)
    assert main(["predict", "m.json", "new.csv", "--invert", "--json"]) == 0
    read = json.loads(capsys.readouterr().out)
    assert read["predicted"] == [pytest.approx(2), None, pytest.approx(4), None, None]
    assert read["note"] == ["", "missing input", "", "missing input", "no single solution"]
