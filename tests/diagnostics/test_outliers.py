"""Rows that are set aside as outliers, and large errors that are kept as signal."""

import json

import numpy as np
import pytest
import sympy

import symciper
from symciper.command import main

a, b = sympy.symbols("a b")


def table(rows=60, seed=0, **wild):
    """Simulated y = 20 + 2*a + b^2, with noise of 0.1 and something added to the rows that are named r7 and so on."""
    rng = np.random.default_rng(seed)
    columns = dict(zip("ab", rng.uniform(-2, 2, (2, rows)), strict=True))
    y = 20 + 2 * columns["a"] + columns["b"] ** 2 + rng.normal(0, 0.1, rows)
    y[[int(name[1:]) for name in wild]] += list(wild.values())
    return columns | {"y": y}


@pytest.mark.parametrize("wild", [{"r7": 180}, {"r0": -19, "r59": 2}, {"r3": 1e9, "r4": 1e9}])
def test_the_equation_is_that_of_the_other_rows(wild):
    rows, places = table(**wild), sorted(int(name[1:]) for name in wild)
    model = symciper.discover(rows, "y").best
    others = np.delete(np.array([np.ones(60), rows["a"], rows["b"] ** 2, rows["y"]]), places, axis=1)
    assert (model.terms, model.outliers.tolist(), model.rows) == ((a, b**2), places, 60 - len(places))
    assert [model.intercept, *model.coefficients] == pytest.approx(np.linalg.lstsq(others[:3].T, others[3])[0])


@pytest.mark.slow
def test_a_milder_outlier_buys_no_pole_once_the_worst_is_gone():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, 200)
    y = 10 + x**2 + rng.normal(0, 0.1, 200)
    y[[7, 40]] += 100, 2
    model = symciper.discover({"a": x}, y, language="laws").best
    assert (model.terms, model.outliers.tolist()) == ((a**2,), [7, 40])


def test_clean_rows_are_kept():
    assert not any(len(symciper.discover(table(30, seed), "y").best.outliers) for seed in range(30))


def line(rows, seed):
    """Simulated y = 30 + 3*a with noise of 0.2, beside an input b that plays no part."""
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(1, 5, (2, rows))
    return {"a": a, "b": b, "y": 30 + 3 * a + rng.normal(0, 0.2, rows)}


SIGNALS = {
    "a step at one end": lambda a, b, y: y + 6 * (a < 1.1),
    "a step in another input": lambda a, b, y: y - 6 * (b > 4.9),
    "a narrow dip": lambda a, b, y: y - 9 * np.exp(-(((a - 2) / 0.04) ** 2)),
    "a corner": lambda a, b, y: y + 7 * (a < 1.6) * (b > 4.4),
    "a detector that saturates": lambda a, b, y: np.minimum(y + 60 * a, 335),
}


@pytest.mark.parametrize("signal", SIGNALS)
def test_rows_that_go_wrong_together_are_kept_and_deny_a_law(signal):
    rows = line(250, 1)
    found = symciper.discover(rows | {"y": SIGNALS[signal](**rows)}, "y", language="polynomial")
    assert (found.best.rows, found.verdict) == (250, "approximation")


@pytest.mark.parametrize("signal", ["a step in another input", "a narrow dip", "a detector that saturates"])
def test_by_default_rows_that_go_wrong_together_are_explained(signal):
    rows = line(250, 1)
    found = symciper.discover(rows | {"y": SIGNALS[signal](**rows)}, "y")
    assert found.best.rows == 250 and found.best.rmse < 0.25
    assert f"The rival is {found.best}" not in " ".join(str(found).split())


def test_a_tail_on_one_side_counts_in_the_mean():
    rows = line(300, 2)
    rows["y"][::40] += np.linspace(100, 600, 8)
    found = symciper.discover(rows, "y")
    assert found.best.predict(rows).mean() == pytest.approx(rows["y"].mean(), rel=0.02)
    assert found.verdict != "law"


def test_slipped_decimal_points_are_no_tail():
    rows = line(300, 2)
    rows["y"][::40] *= 10
    assert symciper.discover(rows, "y").best.outliers.tolist() == list(range(0, 300, 40))


def test_a_stuck_sensor_is_no_cluster():
    rows = line(300, 3)
    stuck = np.sort(np.argsort(rows["a"])[200:209])
    rows["y"][stuck] = 0
    assert symciper.discover(rows, "y").best.outliers.tolist() == stuck.tolist()


def test_a_slip_beside_a_step_goes_alone():
    rows = line(250, 4)
    rows["y"] += 6 * (rows["a"] < 1.1)
    rows["y"][17] *= 100
    assert symciper.discover(rows, "y").best.outliers.tolist() == [17]


@pytest.mark.parametrize("places, value", [([5], -999), ([5, 9, 30], 9999), ([5], 47)])
def test_a_wild_input_is_an_outlier(places, value):
    rows = line(80, 5)
    rows["a"][places] = value
    model = symciper.discover(rows, "y").best
    slope, intercept = np.polyfit(np.delete(rows["a"], places), np.delete(rows["y"], places), 1)
    assert model.outliers.tolist() == places
    assert model.predict({"a": [0, 1], "b": [0, 0]}) == pytest.approx([intercept, intercept + slope])


def test_swapped_cells_and_a_slip_go_together():
    rows = line(80, 6)
    rows["a"][3], rows["y"][3] = rows["y"][3], rows["a"][3]
    rows["y"][50] += 8
    assert symciper.discover(rows, "y").best.outliers.tolist() == [3, 50]


def test_a_far_row_that_keeps_to_the_equation_is_kept():
    rows = line(80, 7)
    rows["a"][0], rows["y"][0] = 100, 330
    rows["b"][1] = -999
    assert symciper.discover(rows, "y").best.rows == 80


def test_a_wild_input_beyond_the_sample_is_found():
    rows = line(30_000, 8)
    rows["a"][29_000] = -99_999
    assert symciper.discover(rows, "y").best.outliers.tolist() == [29_000]


def test_a_named_noise_and_given_terms_keep_every_row():
    rows = table(r7=180)
    assert symciper.discover(rows, "y", noise="absolute").best.rows == symciper.fit(rows, "y", "a + b^2").rows == 60


def test_many_wild_rows_are_heavy_tails():
    rows = table(300)
    rows["y"] += 0.1 * np.random.default_rng(0).standard_t(1.5, 300)
    found = symciper.discover(rows, "y")
    assert len(found.best.outliers) <= 15
    assert any('noise="robust"' in note for note in found.notes)


def test_a_wild_row_beyond_the_sample_is_found_in_any_partition():
    import dask.dataframe as dd
    import pandas as pd

    rows = pd.DataFrame(table(30_000, r29000=2000))
    for X in (rows, dd.from_pandas(rows, npartitions=4)):
        model = symciper.discover(X, "y").best
        assert (model.terms, model.outliers.tolist()) == ((a, b**2), [29_000])


def test_they_are_saved(tmp_path):
    symciper.discover(table(r7=180), "y").best.save(tmp_path / "model.json")
    assert symciper.load(tmp_path / "model.json").outliers.tolist() == [7]


def test_the_command_names_their_line(tmp_path, capsys):
    import pandas as pd

    pd.DataFrame(table(r7=180)).to_csv(tmp_path / "rows.csv", index=False)
    assert not main(["discover", str(tmp_path / "rows.csv"), "--target", "y", "--json"])
    record = json.loads(capsys.readouterr().out)
    assert record["outliers"] == [7]
    assert "line 9" in " ".join(record["notes"])


@pytest.mark.parametrize("picture", [symciper.plot.fit, symciper.plot.residuals])
def test_they_are_marked_without_flattening_the_rest(picture):
    from matplotlib.figure import Figure

    ax = picture(symciper.discover(table(r7=180), "y"), ax=Figure().subplots())
    (mark,) = (line for line in ax.lines if line.get_marker() == "D")
    assert "outlier, off the scale" in [text.get_text() for text in ax.get_legend().get_texts()]
    assert mark.get_ydata()[0] < ax.get_ylim()[1] < 50
