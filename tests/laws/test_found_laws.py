"""All that works on a polynomial works on a found law of each kind. All data is simulated."""

import ctypes
import functools
import json
import shutil
import subprocess

import numpy as np
import pytest
import sympy

import symciper
from symciper.command import main
from tests import pictures
from tests.export.readers import assert_reads_back, in_excel, in_python, needs_cc, needs_latex, typeset

NOTHING = {"functions": (), "pairs": False, "scaled": (), "links": (), "ratios": False, "fitted_exponents": False}
# Each law, the part of the language that it needs, and a row outside its domain.
LAWS = {
    "link": (lambda a, b: np.sqrt(a**2 + 2 * b), {"links": ["y^2"]}, (0, -1)),
    "ratio": (lambda a, b: 3 * a / (1 + 2 * b), {"ratios": True}, None),
    "scale": (lambda a, b: 2 * b * np.exp(-1.7 / a), {"scaled": ["exp"]}, (-1e-9, 1)),
    "exponent": (lambda a, b: 0.3 * a**0.87 * b**0.8, {"fitted_exponents": True}, (-1, 1)),
}
each_law = pytest.mark.parametrize("kind", LAWS)


def measured(kind, seed=0):
    rng = np.random.default_rng(seed)
    inputs = {name: rng.uniform(1, 3, 200) for name in "ab"}
    return inputs, LAWS[kind][0](**inputs) + 0.001 * rng.normal(size=200)


@functools.cache
def found(kind):
    return symciper.discover(*measured(kind), language=symciper.Language(**NOTHING | LAWS[kind][1]))


@each_law
def test_it_extrapolates_and_prints_as_it_predicts(kind):
    model, far = found(kind).best, {"a": np.array([9.0]), "b": np.array([7.0])}
    assert model.predict(far) == pytest.approx(LAWS[kind][0](**far), rel=0.005)
    assert sympy.lambdify(model.symbols, model.expr)(*far.values()) == pytest.approx(model.predict(far), rel=1e-12)
    for other in (*found(kind).front, *found(kind).runners_up):
        assert_reads_back(other, measured(kind)[0])


@each_law
def test_intervals_cover_and_a_refit_agrees_within_the_errors(kind):
    model, (inputs, y) = found(kind).best, measured(kind, seed=1)
    low, high = model.predict_interval(inputs, 0.9)
    assert 0.8 < np.mean((low < y) & (y < high)) < 0.97
    for old, new in zip(model.summary().rows, model.refit(inputs, y).summary().rows, strict=True):
        assert 0 < abs(old.value - new.value) < 6 * old.standard_error


@each_law
def test_python_excel_and_saving(kind, tmp_path):
    inputs = {name: values[:2] for name, values in measured(kind)[0].items()}
    for model in (found(kind).best, found(kind).best.snapped()):
        np.testing.assert_allclose(in_python(model)(**inputs), model.predict(inputs), rtol=1e-12)
        rows = list(zip(*(values.tolist() for values in inputs.values()), strict=True))
        np.testing.assert_allclose(in_excel(model.to_excel(), rows), model.predict(inputs), rtol=1e-12)
        model.save(tmp_path / "law.json")
        assert str(symciper.load(tmp_path / "law.json").summary()) == str(model.summary())


@needs_cc
def test_c(tmp_path):
    (tmp_path / "laws.c").write_text("".join(found(kind).best.to_c(kind + "_law") for kind in LAWS))
    flags = "-std=c99 -Wall -Werror -shared -fPIC laws.c -o laws.so -lm"
    subprocess.run([shutil.which("cc"), *flags.split()], cwd=tmp_path, check=True)
    for kind in LAWS:
        function = getattr(ctypes.CDLL(str(tmp_path / "laws.so")), kind + "_law")
        function.restype = ctypes.c_double
        assert function(ctypes.c_double(2), ctypes.c_double(3)) == pytest.approx(found(kind).best.predict([[2, 3]])[0])


@needs_latex
def test_latex(tmp_path):
    models = [model for kind in LAWS for model in (found(kind).best, found(kind).best.snapped())]
    parts = [part for model in models for part in (rf"\[{model.to_latex()}\]", model.summary().to_latex())]
    assert "Undefined" not in typeset(tmp_path, [*parts, *(found(kind).to_latex() for kind in LAWS)])


@each_law
@pytest.mark.slow
def test_the_report_has_every_picture(kind, tmp_path):
    pytest.importorskip("matplotlib")
    found(kind).report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") == 6


def test_the_lattice_picture_writes_a_root_as_one_power():
    pytest.importorskip("matplotlib")
    figure = pictures.new_figure(figsize=(10, 9))
    symciper.plot.lattice(found("exponent"), ax=figure.add_subplot())
    shown = " ".join(text.get_text() for text in figure.findobj(lambda artist: hasattr(artist, "get_text")))
    assert "b^(4/5)" in shown and "^(1/5))" not in shown


@pytest.mark.parametrize("kind", [kind for kind in LAWS if LAWS[kind][2]])
def test_predict_says_what_is_outside_the_domain(kind):
    with pytest.warns(symciper.SymciperWarning, match="1 of 2 rows lie outside the equation's domain, first row 1"):
        assert np.isnan(found(kind).best.predict([(2, 2), LAWS[kind][2]])).tolist() == [False, True]


def test_predict_says_when_a_ratio_is_at_its_pole():
    with pytest.warns(symciper.SymciperWarning, match="1 of 2 rows"):
        assert np.isnan(found("ratio").best.snapped().predict([(2, 2), (2, -0.5)])).tolist() == [False, True]


@each_law
def test_the_estimator(kind):
    base, (inputs, y) = pytest.importorskip("sklearn.base"), measured(kind)
    language = symciper.Language(**NOTHING | LAWS[kind][1])
    regressor = base.clone(symciper.CiperRegressor(language=language, names=["a", "b"]))
    assert regressor.fit(np.transpose(list(inputs.values())), y).expr_ == found(kind).best.expr


def test_the_command(tmp_path, capsys, monkeypatch):
    pytest.importorskip("pandas")
    monkeypatch.chdir(tmp_path)
    inputs, y = measured("scale")
    np.savetxt("t.csv", np.transpose([*inputs.values(), y]), delimiter=",", header="a,b,y", comments="")
    assert main(["discover", "t.csv", "--target", "y", "--language", "laws", "--save", "law.json", "--json"]) == 0
    assert "exp(-1." in json.loads(capsys.readouterr().out)["equation"]
    assert main(["export", "law.json", "--to", "latex-table"]) == 0 and "B in" in capsys.readouterr().out


def test_a_search_keeps_to_terms_that_a_float_can_hold():
    x = np.linspace(1, 2, 50)
    model = symciper.discover({"x": 1e-30 * x}, x**14).best
    assert model.degree <= 10 and np.abs(model.predict({"x": 1e-30 * x}) - x**14).max() < 100
