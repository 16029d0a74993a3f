"""With error bars on the inputs, a fit is an orthogonal distance regression."""

import json

import numpy as np
import pytest
from pytest import approx

import symciper
from symciper import InputError
from symciper.command import main

# Pearson's points with York's weights, the usual test of a line with errors in both coordinates.
PEARSON = {
    "x": np.array([0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4]),
    "y": np.array([5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5]),
    "dx": np.array([1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1]) ** -0.5,
    "dy": np.array([1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500]) ** -0.5,
}
BARS = {"x": "dx", "y": "dy"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("formula", "parameters"), [("x", None), ("a + b*x", "a,b")])
@pytest.mark.parametrize("rows", [400, 6000])
def test_a_line_is_demings(formula, parameters, rows):
    rng = np.random.default_rng(0)
    true = rng.uniform(0, 1000, rows)
    x, y = true + rng.normal(0, 150, rows), 1 + 0.02 * true + rng.normal(0, 0.5, rows)
    (xx, xy), (_, yy) = np.cov(x, y)
    ratio = (0.5 / 150) ** 2
    slope = (yy - ratio * xx + np.hypot(yy - ratio * xx, 2 * np.sqrt(ratio) * xy)) / (2 * xy)
    model = symciper.fit({"x": x}, y, formula, parameters=parameters, sigma={"x": 150, "y": 0.5})
    for row, value in zip(model.summary().rows, (y.mean() - slope * x.mean(), slope), strict=True):
        assert row.value == approx(value, abs=0.01 * row.standard_error)


def test_yorks_line():
    summary = symciper.fit(PEARSON, "y", "x", sigma=BARS).summary()
    assert [row.value for row in summary.rows] == approx([5.47991, -0.480533], rel=1e-5)
    assert summary.reduced_chi_squared == approx(1.4833, rel=1e-4)
    assert "orthogonal distance regression" in summary.notes[-1]


@pytest.mark.parametrize(
    ("formula", "function", "true"),
    [
        ("a*exp(-k*x)", lambda x, p: p[0] * np.exp(-p[1] * x[0]), [5, 0.6]),
        ("a*sin(k*x)", lambda x, p: p[0] * np.sin(p[1] * x[0]), [2, 1.5]),
        ("a*z*x/(k + x)", lambda x, p: p[0] * x[1] * x[0] / (p[1] + x[0]), [3, 1.2]),
    ],
)
def test_curves_are_odrpacks(formula, function, true):
    odrpack = pytest.importorskip("odrpack")
    rng = np.random.default_rng(1)
    exact, bars = rng.uniform(0.5, 5, (2, 60)), rng.uniform(0.02, 0.1, (2, 60))
    x, y = rng.normal(exact, bars), rng.normal(function(exact, true), 0.1)
    expected = odrpack.odr_fit(function, x, y, np.array(true, float), weight_x=bars**-2, weight_y=100, sstol=1e-14)
    model = symciper.fit(
        {"x": x[0], "z": x[1]}, y, formula, parameters="a,k", sigma={"x": bars[0], "z": bars[1], "y": 0.1}
    )
    assert [estimate.value for estimate in model.parameters.values()] == approx(expected.beta, rel=1e-5)
    errors = np.sqrt(np.diag(expected.cov_beta))
    assert [estimate.standard_error for estimate in model.parameters.values()] == approx(errors, rel=1e-3)
    assert model.summary().reduced_chi_squared == approx(expected.res_var, rel=1e-6)


def test_a_row_on_the_edge_of_the_domain():
    x = np.linspace(0, 4, 9)
    y = 3 * np.sqrt(x) + np.tile([-0.1, 0.1, 0], 3)
    shifts = np.linspace(-0.5, 0.5, 20001)[:, None]

    def compute_loss(a):
        return np.min(((y - a * np.sqrt(np.maximum(x + shifts, 0))) / 0.1) ** 2 + (shifts / 0.05) ** 2, axis=0).sum()

    model = symciper.fit({"x": x}, y, "a*sqrt(x)", parameters="a", sigma={"x": 0.05, "y": 0.1})
    a = model.parameters["a"].value
    assert compute_loss(a) < min(compute_loss(a - 0.002), compute_loss(a + 0.002))


def test_exact_inputs_give_the_plain_fit():
    plain = symciper.fit(PEARSON, "y", "x", sigma="dy")
    for sigma in ({"y": "dy"}, {"x": 0, "y": "dy"}):
        assert symciper.fit(PEARSON, "y", "x", sigma=sigma).parameters["x"] == approx(plain.parameters["x"])


def test_saving_refitting_and_plotting(tmp_path):
    model = symciper.fit(PEARSON, "y", "x", sigma=BARS)
    model.save(tmp_path / "line.json")
    loaded = symciper.load(tmp_path / "line.json")
    assert str(loaded.summary()) == str(model.summary())
    assert loaded.refit(PEARSON, sigma=BARS).coefficients == approx(model.coefficients)
    figure = pytest.importorskip("matplotlib.figure").Figure()
    ax = symciper.plot.fit(model, PEARSON, sigma=BARS, ax=figure.add_subplot())
    widths = [np.ptp(bar[:, 0]) for bar in ax.collections[2].get_segments()]
    assert sorted(widths) == approx(sorted(2 * PEARSON["dx"]))


def test_the_plotted_residuals_are_distances():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    model = symciper.fit(PEARSON, "y", "x", sigma=BARS)
    ax = symciper.plot.residuals(model, PEARSON, sigma=BARS, ax=figure.add_subplot())
    expected = (PEARSON["y"] - model.predict(PEARSON)) / np.hypot(PEARSON["dy"], model.coefficients[0] * PEARSON["dx"])
    assert sorted(ax.collections[0].get_offsets()[:, 1]) == approx(sorted(expected))


def test_dask_and_a_missing_error_bar():
    dask_frame = pytest.importorskip("dask.dataframe")
    import pandas as pd

    table = pd.DataFrame(PEARSON)
    table.loc[3, "dx"] = np.nan
    with pytest.raises(InputError, match="'dx' has a missing value"):
        symciper.fit(table, "y", "x", sigma=BARS)
    partitions = dask_frame.from_pandas(table, npartitions=2)
    model = symciper.fit(partitions, "y", "x", sigma={"x": "dx", "y": 0.3}, missing="drop")
    assert model.coefficients == approx(
        symciper.fit(table.dropna(), "y", "x", sigma={"x": "dx", "y": 0.3}).coefficients
    )


def test_the_command(tmp_path, capsys):
    np.savetxt(tmp_path / "a.csv", np.transpose([*PEARSON.values()]), delimiter=",", header="x,y,dx,dy", comments="")
    words = ["fit", str(tmp_path / "a.csv"), "--target=y", "--formula=x", "--inputs=x", "--input-sigma", "x=dx"]
    assert main(words) == 2
    assert main([*words, "--sigma", "dy", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["coefficients"] == approx([-0.480533], rel=1e-5)


@pytest.mark.parametrize(
    ("sigma", "message"),
    [
        ({"x": 1}, "no error bars for the target"),
        ({"xx": 1, "y": 1}, "no column 'xx'"),
        ({"x": "dz", "y": 1}, "no column 'dz'"),
        ({"x": -1, "y": 1}, "sigma of 'x' must not be negative"),
        ({"x": [1, 2], "y": 1}, "has 2 values"),
        ({"x": "y", "y": 1}, "cannot also be"),
        ({"x": "x", "y": 1}, "no input"),
        ({"site": 1, "y": 1}, "categories or dates"),
    ],
)
def test_bad_error_bars_are_refused(sigma, message):
    with pytest.raises(InputError, match=message):
        symciper.fit(PEARSON | {"site": ["a", "b"] * 5}, "y", "x", sigma=sigma)


def test_what_needs_exact_inputs_is_refused():
    for search in (symciper.discover, symciper.cross_validate):
        with pytest.raises(InputError, match="takes the inputs as exact"):
            search(PEARSON, "y", sigma=BARS)
    with pytest.raises(InputError, match="takes the inputs as exact"):
        symciper.fit(PEARSON, "y", "x", sigma=BARS, max_error=1)
    with pytest.raises(InputError, match="a limit has no distance"):
        symciper.fit(PEARSON | {"y": [*PEARSON["y"][:-1], "<2"]}, "y", "x", sigma=BARS)


def test_only_fits_with_the_same_error_bars_compare():
    line, curve = (symciper.fit(PEARSON, "y", terms, sigma=BARS) for terms in ("x", "x + x^2"))
    gain = 8 * line.summary().reduced_chi_squared - 7 * curve.summary().reduced_chi_squared
    assert symciper.compare({"line": line, "curve": curve}).rows[1].statistic == approx(gain)
    with pytest.raises(InputError, match="error bars of their inputs differ"):
        symciper.compare({"line": line, "plain": symciper.fit(PEARSON, "y", "x", sigma="dy")})
