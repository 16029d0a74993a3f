"""Every pair of features works together, through every use of its model, or is refused at once with the reason."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import symciper

ROWS = 96
FEATURES = [
    "groups",
    "holes",
    "lags",
    "censoring",
    "dask",
    "inputs",
    "weights",
    "sigma",
    "relative",
    "robust",
    "serial",
    "counts",
    "binomial",
    "piecewise",
    "tree",
    "laws",
]
NOISES = {"relative", "robust", "serial", "counts", "binomial"}
LANGUAGES = {"piecewise", "tree", "laws"}
NEW = {"groups", "holes", "lags", "censoring"}
PAIRS = [pair for pair in itertools.combinations(FEATURES, 2) if NEW & set(pair)]
REFUSED = {
    ("holes", "lags"): "cannot go with `lags`",
    ("lags", "censoring"): "limits in place of values",
    ("lags", "dask"): "must be in memory",
    ("censoring", "robust"): "no likelihood for a limit",
    ("censoring", "serial"): "no likelihood for a limit",
    ("censoring", "counts"): "no likelihood for a limit",
    ("censoring", "binomial"): "no likelihood for a limit|must hold",
}


def build_job(features):
    """Return a simulated table, the options for some features, and the true means."""
    rng = np.random.default_rng(0)
    run = np.repeat(np.arange(4), ROWS // 4)
    x, u = rng.uniform(0.5, 3, (2, ROWS))
    heights = np.array([6, 9, 12, 16])[run] if "groups" in features and "lags" not in features else 10
    mean = heights * u * np.exp(-0.6 * x)
    y = mean + rng.normal(0, 0.1, ROWS)
    if "relative" in features:
        y = mean * rng.normal(1, 0.02, ROWS)
    if "counts" in features:
        y = rng.poisson(mean)
    if "binomial" in features:
        mean = mean / 50
        y = (rng.random(ROWS) < mean).astype(float)
    table = pd.DataFrame({"x": x, "u": u, "y": y})

    options = {}
    for feature in features:
        if feature in NOISES or feature in LANGUAGES:
            options["noise" if feature in NOISES else "language"] = feature
    if "groups" in features:
        table["run"] = run
        options["by"] = "run"
    if "holes" in features:
        options |= {"form": "exp(-k*x)*?(u)", "parameters": "k"}
    if "lags" in features:
        options["lags"] = 1
    if "censoring" in features:
        limit = round(np.quantile(y, 0.15), 1) + 0.05
        table["y"] = [f"<{limit:.2f}" if value < limit else str(value) for value in y.tolist()]
    if "inputs" in features:
        table["remark"] = np.where(run == 0, np.nan, 1.0)
        options["inputs"] = ["x", "u"]
    if "weights" in features:
        options["sample_weight"] = np.tile([1, 2], ROWS // 2)
    if "sigma" in features:
        options["sigma"] = 0.1
    return table, options, mean


@pytest.mark.slow
@pytest.mark.parametrize("pair", PAIRS, ids="+".join)
def test_a_pair_of_features(pair, tmp_path):
    pytest.importorskip("matplotlib")
    table, options, mean = build_job(pair)
    source = table
    if "dask" in pair:
        source = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
    if pair in REFUSED:
        with pytest.raises(symciper.InputError, match=REFUSED[pair]):
            symciper.discover(source, "y", **options)
        return

    found = symciper.discover(source, "y", **options)
    model = found.best
    predictions = model.predict(table)
    is_coarse = {"counts", "binomial"} & set(pair)
    assert np.nanmedian(np.abs(predictions / mean - 1)) < (0.6 if is_coarse else 0.06)

    model.save(tmp_path / "model.json")
    loaded = symciper.load(tmp_path / "model.json")
    assert loaded.predict(table) == approx(predictions, nan_ok=True)
    assert str(loaded.summary()) == str(model.summary())
    assert model.target in str(found) and "=" in model.to_latex() and "tabular" in model.summary().to_latex()
    found.report(tmp_path / "report.html")
    assert symciper.compare([model, *found.rivals]).rows[0].bits == approx(model.bits)
    if "lags" in pair:
        assert "def " in model.to_python() and "double" in model.to_c()
        return
    exec(model.to_python(), module := {})
    assert module["predict"](*(table[symbol.name] for symbol in model.symbols)) == approx(predictions)
    assert model.to_excel().startswith("=") and "double" in model.to_c()
    with warnings.catch_warnings(action="ignore"):
        row_options = {name: options[name] for name in ("sigma", "sample_weight") if name in options}
        refitted = model.refit(table, "y", **row_options)
    assert np.median(np.abs(refitted.predict(table) / predictions - 1)) < 0.02
