"""The interval of a reading from a calibration holds the inputs whose prediction interval holds that reading."""

import json

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import symciper
from symciper.command import main

X = np.linspace(1, 10, 12)
NOISE = np.random.default_rng(0).normal(size=12)


@pytest.mark.parametrize("slope", [3, -3])
def test_a_line_has_fiellers_interval(slope):
    y = 2 + slope * X + NOISE
    line = stats.linregress(X, y)
    wanted = 2 + slope * np.array([1, 5, 14])
    spread = stats.t.ppf(0.95, 10) ** 2 * np.sum((y - line.intercept - line.slope * X) ** 2) / 10
    leading = line.slope**2 - spread / np.sum((X - X.mean()) ** 2)
    expected = [
        X.mean() + np.sort(np.roots([leading, -2 * line.slope * rise, rise**2 - spread * (1 + 1 / 12)]))
        for rise in wanted - y.mean()
    ]
    assert np.transpose(symciper.fit({"x": X}, y, "x").invert_interval(wanted, level=0.9)) == approx(np.array(expected))


def test_a_slope_that_may_be_zero_bounds_nothing():
    assert np.ravel(symciper.fit({"x": X}, 0.01 * X + NOISE, "x").invert_interval(0)).tolist() == [-np.inf, np.inf]


def test_a_plateau_and_the_end_of_the_domain():
    dose = np.repeat([0, 0.3, 1, 3, 10, 30, 100, 300], 3)
    signal = 100 * dose**1.5 / (3**1.5 + dose**1.5) + np.random.default_rng(0).normal(0, 2, 24)
    model = symciper.fit({"dose": dose}, signal, "top*dose^n/(K^n + dose^n)", parameters="top,K,n")
    with pytest.warns(symciper.SymciperWarning, match="1 of 5 values, first 150, no 'dose' in the fitted range"):
        low, high = model.invert_interval([1, 50, 101, 150, np.nan])
    assert (low[0], high[2]) == (0, np.inf)
    assert model.predict_interval({"dose": low[1:3]})[1] == approx([50, 101])
    assert model.predict_interval({"dose": high[:2]})[0] == approx([1, 50])
    assert np.isnan([low[3:], high[3:]]).all()


def test_two_branches_have_no_interval():
    model = symciper.fit({"x": X}, (X - 5) ** 2 + 0.1 * NOISE, "x + x^2")
    with pytest.warns(symciper.SymciperWarning, match="more than one 'x'"):
        assert np.isnan(model.invert_interval(9)).all()


def test_other_columns_and_error_bars():
    table = {"x": X, "cell": ["a", "b"] * 6}
    model = symciper.fit(table, 3 * X + np.tile([0, 5], 6) + 1e-3 * NOISE, "x + cell", sigma=1e-3)
    others, bars = {"cell": ["a", "b", "b"]}, [1e-3, 0.5, 0]
    low, high = model.invert_interval([15, 15, 15], others, sigma=bars)
    assert model.predict_interval({"x": low, **others}, sigma=bars)[1] == approx([15] * 3, rel=1e-9)
    assert model.predict_interval({"x": high, **others}, sigma=bars)[0] == approx([15] * 3, rel=1e-9)
    with pytest.raises(symciper.InputError, match="Drop sigma"):
        symciper.fit({"x": X}, X + NOISE, "x").invert_interval(5, sigma=1)


def test_the_command(tmp_path, capsys):
    pytest.importorskip("pandas")
    model = symciper.fit({"x": X}, 2 + 3 * X + NOISE, "x")
    model.save(tmp_path / "line.json")
    (tmp_path / "new.csv").write_text("name,y\na,17\nb,\n")
    files = [str(tmp_path / name) for name in ("line.json", "new.csv")]
    assert main(["predict", *files, "--invert", "--interval", "0.9", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    (low,), (high,) = model.invert_interval(17, level=0.9)
    assert (record["low"], record["high"]) == ([low, None], [high, None])
