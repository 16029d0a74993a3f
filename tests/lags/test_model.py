"""A model with lags predicts, simulates, and gives the same numbers in every form that it is written in."""

import ctypes
import dataclasses
import json
import subprocess

import numpy as np
import pandas as pd
import pytest

import symciper
from symciper.command import main
from symciper.lags.settings import LAG_SETTINGS
from tests.export.readers import needs_cc, needs_latex, typeset
from tests.lags.records import LAGS, get_coefficients, make_record, search_plain_record, simulate_by_hand
from tests.pictures import assert_legible, new_figure

FRESH = make_record(60, seed=5)


@pytest.fixture
def model():
    return search_plain_record().best


def test_predict_looks_one_step_ahead(model):
    coefficients = get_coefficients(model)
    expected = coefficients["y[t-1]"] * FRESH.y.shift(1) + coefficients["u[t-3]"] * FRESH.u.shift(3)
    np.testing.assert_allclose(model.predict(FRESH), expected.mask(FRESH.index < LAGS))


def test_the_next_value_needs_no_measurement_of_its_own(model):
    assert model.predict(FRESH.assign(y=FRESH.y[:-1]))[-1] == model.predict(FRESH)[-1]


def test_intervals_cover_their_share(model):
    record = make_record(3000, seed=6)
    low, high = model.predict_interval(record, 0.9)
    assert ((low < record.y) & (record.y < high))[LAGS:].mean() == pytest.approx(0.9, abs=0.04)


def test_a_wild_input_is_outside_when_its_turn_comes(model):
    record = (FRESH / 2).assign(u=(FRESH.u / 2).mask(FRESH.index == 20, 5))
    assert np.flatnonzero(model.outside(record)).tolist() == [23]


def test_simulate_reads_only_the_start_of_the_target(model):
    expected = simulate_by_hand(model, FRESH)
    np.testing.assert_allclose(model.simulate(FRESH), expected)
    np.testing.assert_allclose(model.simulate(FRESH.assign(y=FRESH.y[:LAGS])), expected)


def test_pieces_join_without_a_seam(model, monkeypatch):
    expected = model.predict(FRESH)
    monkeypatch.setattr("symciper.lags.table.LAG_SETTINGS", dataclasses.replace(LAG_SETTINGS, piece_cells=14))
    np.testing.assert_allclose(model.simulate(FRESH), simulate_by_hand(model, FRESH))
    np.testing.assert_allclose(model.predict(FRESH), expected)


def test_a_simulation_that_diverges_warns():
    x = [0.3]
    for _ in range(60):
        x.append(3.7 * x[-1] * (1 - x[-1]))
    model = symciper.discover({"x": x}, "x", lags=1).best
    with pytest.warns(symciper.SymciperWarning, match="diverges: in row 1"):
        simulated = model.simulate({"x": [2.0] + [np.nan] * 30})
    assert simulated[1] == pytest.approx(-7.4) and np.isnan(simulated[-1])


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (FRESH[["u"]], "needs the columns 'y'"),
        (FRESH[:LAGS], "first 4 rows are the start"),
        (FRESH.assign(y=FRESH.y[:2]), "'y' has a missing value .* row 2"),
        (FRESH.assign(u=FRESH.u[:30]), "'u' has a missing value .* row 30"),
    ],
)
def test_a_simulation_needs_its_start_and_its_inputs(model, record, message):
    with pytest.raises(symciper.InputError, match=message):
        model.simulate(record)


def test_what_makes_no_sense_is_refused(model):
    with pytest.raises(symciper.InputError, match="nothing to simulate"):
        symciper.fit(FRESH, "y", "u").simulate(FRESH)
    with pytest.raises(symciper.InputError, match="cannot be inverted"):
        model.invert(1.0)
    with pytest.raises(symciper.InputError, match="no default cells"):
        model.to_excel()


def test_refit_follows_a_new_gain(model):
    refitted = model.refit(FRESH.assign(y=3 * FRESH.y))
    assert get_coefficients(refitted) == pytest.approx({"y[t-1]": 0.6, "u[t-3]": 3}, rel=0.02)


def test_a_saved_model_simulates_the_same(model, tmp_path):
    model.save(tmp_path / "m.json")
    saved = json.loads((tmp_path / "m.json").read_text())
    assert saved["uses"] == ["likelihood", "lags"] and saved["lags"] == {"count": LAGS}
    np.testing.assert_array_equal(symciper.load(tmp_path / "m.json").simulate(FRESH), model.simulate(FRESH))


@pytest.mark.parametrize(
    "damage", [{"lags": {"count": 2}}, {"lags": {"count": 4, "step": 0}}, {"target": "y"}, {"uses": []}]
)
def test_damaged_lags_are_refused(model, tmp_path, damage):
    path = tmp_path / "m.json"
    model.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(symciper.InputError, match="lag"):
        symciper.load(path)


@pytest.mark.parametrize("names", [("u", "y"), ("len", "t"), ("a[t-1]", "'); 1/0 #")])
def test_exported_python_simulates(names):
    record = make_record().set_axis(names, axis=1)
    model = symciper.discover(record, names[1], lags=LAGS).best
    module = {}
    exec(model.to_python(), module)
    expected = simulate_by_hand(search_plain_record().best, make_record())
    np.testing.assert_allclose(module["simulate"](record[names[1]], record[names[0]]), expected)
    np.testing.assert_allclose(model.simulate(record), expected)


@needs_cc
@pytest.mark.parametrize(("dtype", "numpy_type"), [("double", np.float64), ("float", np.float32)])
def test_exported_c_simulates(model, tmp_path, dtype, numpy_type):
    (tmp_path / "plant.c").write_text(model.to_c("plant", dtype=dtype))
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "plant.c", "-o", "plant.so", "-lm"], cwd=tmp_path, check=True)
    y, u = np.array([FRESH.y, FRESH.u], dtype=numpy_type)
    ctypes.CDLL(str(tmp_path / "plant.so")).plant_simulate(y.ctypes, u.ctypes, ctypes.c_long(len(y)))
    np.testing.assert_allclose(y, simulate_by_hand(model, FRESH), atol=1e-5)


@needs_latex
def test_latex_puts_the_time_after_the_symbol(tmp_path):
    latex = symciper.discover(make_record().set_axis(["T_in", "theta"], axis=1), "theta", lags=LAGS).best.to_latex()
    assert latex.startswith(r"\theta[t] = ") and r"T_{\mathrm{in}}[t-3]" in latex
    typeset(tmp_path, [f"${latex}$"])


def test_the_plot_shows_the_simulation_beside_the_record(model):
    for arguments, record in [((search_plain_record(),), make_record()), ((model, FRESH), FRESH)]:
        figure = new_figure(layout="constrained")
        measured, simulated = symciper.plot.fit(*arguments, ax=figure.add_subplot()).lines
        np.testing.assert_allclose(measured.get_ydata(), record.y[LAGS:])
        np.testing.assert_allclose(simulated.get_ydata(), simulate_by_hand(model, record)[LAGS:])
        assert_legible(figure)


def test_the_command_searches_predicts_and_simulates(model, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)
    make_record().to_csv("old.csv", index=False)
    FRESH.to_csv("new.csv", index=False)
    FRESH.assign(y=FRESH.y[:LAGS]).to_csv("plan.csv", index=False)
    outputs = ["--save", "m.json", "--plot", "m.png", "--report", "m.html"]
    assert main(["discover", "old.csv", "--target", "y", "--lags", "4", *outputs]) == 0
    assert main(["predict", "m.json", "new.csv", "--interval", "0.9", "--output", "ahead.csv"]) == 0
    assert main(["predict", "m.json", "plan.csv", "--simulate", "--output", "free.csv"]) == 0
    assert main(["predict", "m.json", "plan.csv", "--simulate", "--interval", "0.9"]) == 2

    ahead = pd.read_csv("ahead.csv")
    np.testing.assert_allclose(ahead.predicted, model.predict(FRESH))
    assert ahead.predicted_note[:LAGS].tolist() == ["no whole history"] * LAGS
    np.testing.assert_allclose(pd.read_csv("free.csv").predicted, simulate_by_hand(model, FRESH))
