"""Choosing the input columns, and gaps in the columns that a formula does not use."""

import numpy as np
import pandas as pd
import pytest

import symciper
from symciper import InputError, Parameter


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(1, 3, (2, 40))
    y = 2 * a * b + rng.normal(0, 0.01, 40)
    gappy = np.where(np.arange(40) % 4, rng.random(40), np.nan)
    label = [None, *["u", "v", "w"] * 13]
    return pd.DataFrame({"a": a, "gappy": gappy, "b": b, "label": label, "run": [1, 2] * 20, "e": 0.01, "y": y})


def partition(table):
    return pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=2)


def list_names(model):
    return [symbol.name for symbol in model.symbols]


@pytest.mark.parametrize("convert", [pd.DataFrame, partition])
@pytest.mark.parametrize("search", [symciper.discover, symciper.ciper])
def test_inputs_are_like_a_narrower_table(table, search, convert):
    model = search(convert(table), "y", inputs=["b", "a"], sigma="e", max_size=2).best
    narrow = search(table[["a", "b", "e", "y"]], "y", sigma="e", max_size=2).best
    assert list_names(model) == ["a", "b"] and model.bits == pytest.approx(narrow.bits)
    assert model.predict(table) == pytest.approx(narrow.predict(table))


def test_groups_need_not_be_listed(table):
    model = symciper.fit(table, "y", "k*a*b", parameters={"k": Parameter(by="run")}, inputs=["a", "b"])
    assert list_names(model) == ["a", "b", "run"]


@pytest.mark.parametrize("inputs", [["a", "b"], ["a", "b", "run"]])
def test_cross_validation(table, inputs):
    options = {"folds": 2, "groups": "run", "max_size": 1}
    chosen = symciper.cross_validate(table, table["y"].to_numpy(), inputs=inputs, **options)
    assert chosen.rmse == symciper.cross_validate(table[["a", "b", "run", "y"]], "y", **options).rmse


def test_estimators(table):
    pytest.importorskip("sklearn")
    X = table[["a", "gappy", "b"]]
    regressor = symciper.CiperRegressor(inputs=["x0", "x2"], max_size=1).fit(X.to_numpy(), table["y"])
    assert regressor.score(X.to_numpy(), table["y"]) > 0.999
    classifier = symciper.CiperClassifier(inputs="b", max_size=1).fit(X, table["b"] > 2)
    assert list_names(classifier.models_[0]) == ["b"] and classifier.score(X, table["b"] > 2) > 0.9


@pytest.mark.parametrize(
    ("target", "inputs", "message"),
    [
        ("y", ["a", "lable"], "'lable' for inputs. Did you mean 'label'"),
        ("Y", ["a"], "'Y' for the target. Did you mean 'y'"),
        ("y", 3, "inputs must be a list of column names"),
        (np.ones(40), [], "inputs is empty"),
    ],
)
def test_wrong_inputs(table, target, inputs, message):
    with pytest.raises(InputError, match=message):
        symciper.discover(table, target, inputs=inputs)


@pytest.mark.parametrize("convert", [pd.DataFrame, partition])
@pytest.mark.parametrize("missing", ["raise", "drop"])
@pytest.mark.parametrize(("formula", "parameters"), [("a*b", None), ("k*a*b", "k")])
def test_gaps_in_unused_columns_cost_no_rows(table, formula, parameters, missing, convert, tmp_path):
    model = symciper.fit(convert(table), "y", formula, parameters=parameters, missing=missing)
    narrow = symciper.fit(table[["a", "b", "y"]], "y", formula, parameters=parameters)
    assert any("'gappy' was set aside: it has gaps" in note for note in model.notes)
    model.save(tmp_path / "model.json")
    assert symciper.load(tmp_path / "model.json").predict(table) == pytest.approx(narrow.predict(table), rel=1e-9)
    assert model.refit(table).rmse == pytest.approx(narrow.rmse)


def test_gaps_in_used_columns_still_count(table):
    with pytest.raises(InputError, match="'gappy'.*row 0"):
        symciper.fit(table, "y", "a*b + gappy")
    with pytest.raises(InputError, match="'label'.*row 0"):
        symciper.fit(table, "y", "k*a*b", parameters={"k": Parameter(by="label")})
    model = symciper.fit(table, "y", "a*b + label", missing="drop")
    assert model.rmse == pytest.approx(symciper.fit(table[["a", "b", "label", "y"]][1:], "y", "a*b + label").rmse)
