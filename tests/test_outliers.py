"""Rows that are set aside as exceptions."""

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
