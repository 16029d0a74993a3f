"""The scikit-learn estimator."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import symciper
from symciper import CiperRegressor
from symciper.request.options import Options
from tests import zoo


def simulated():
    X = pd.DataFrame(zoo.columns("ab", rows=40)).assign(kind=["old", "new"] * 20)
    return X, zoo.noisy(2 * X.a**2 + 3 * X.b * (X.kind == "new")).rename("load")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_contract():
    results = check_estimator(CiperRegressor())
    assert sum(result["status"] == "passed" for result in results) > 50


def test_parameters_are_the_options():
    options = dataclasses.asdict(Options())
    del options["sample_weight"], options["sigma"], options["lags"]
    options["criterion"] = options.pop("score")
    assert CiperRegressor().get_params() == options
    assert repr(CiperRegressor(max_size=3)) == "CiperRegressor(max_size=3)"


def test_it_finds_what_discover_does():
    (X, y), rows = simulated(), {"sample_weight": np.arange(40) % 3, "sigma": np.linspace(0.01, 0.02, 40)}
    regressor = CiperRegressor(criterion="bic", max_size=2).fit(X, y, **rows)
    expected = symciper.discover(X, y, score="bic", max_size=2, **rows).best
    assert (regressor.expr_, regressor.model_.bits) == (expected.expr, expected.bits)
    assert regressor.model_ is regressor.result_.best
    assert regressor.model_.target == "load"
    assert regressor.feature_names_in_.tolist() == ["a", "b", "kind"]
    assert pickle.loads(pickle.dumps(regressor)).score(X, y) > 0.9999
    with pytest.raises(ValueError, match="same order"):
        regressor.predict(X[["b", "a", "kind"]])


def test_names_and_categories_of_an_array():
    X, y = simulated()
    regressor = CiperRegressor(names=["p", "q", "r"], categorical=["r"], max_size=2)
    for table in (X.to_numpy(), X):
        assert regressor.fit(table, y).score(table, y) > 0.9999
        assert "q*r[new]" in str(regressor.model_)


def test_missing_cells_may_be_dropped():
    X, y = np.array([[1], [2], [np.nan], [4], [5], [6], [7]]), [2, 4, 6, 8, 10, np.nan, 14]
    assert CiperRegressor(missing="drop").fit(X, y).model_.rows == 5


def test_a_grid_search_over_a_pipeline():
    X, y = simulated()[0][["a", "b"]], zoo.noisy(simulated()[0].a ** 2)
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), CiperRegressor(max_size=2))
    grid = GridSearchCV(pipeline, {"ciperregressor__max_degree": np.arange(1, 3)}, cv=KFold(2), error_score="raise")
    grid.fit(X, y, ciperregressor__sample_weight=np.arange(40) % 2 + 1)
    assert grid.best_params_ == {"ciperregressor__max_degree": 2}
    assert {symbol.name for symbol in grid.best_estimator_[-1].expr_.free_symbols} == {"a"}


def test_a_bad_option_is_refused_when_fitting():
    with pytest.raises(symciper.InputError, match="beam_width must be"):
        CiperRegressor(beam_width=0).fit(*simulated())


def test_scikit_learn_is_needed_only_for_the_estimator():
    script = """
import sys
sys.modules["sklearn"] = None
from symciper import *
import symciper
assert not hasattr(symciper, "Regressor")
try:
    symciper.CiperRegressor
except MissingExtraError as error:
    print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "'sklearn' extra" in run.stdout


def test_one_weight_serves_for_all_rows():
    one, each = (CiperRegressor(max_size=2).fit(*simulated(), sample_weight=w).model_ for w in (3, np.full(40, 3)))
    assert (one.expr, one.bits) == (each.expr, each.bits)


def test_a_fit_that_fails_changes_nothing():
    (X, y), regressor = simulated(), CiperRegressor(max_size=2)
    other = X[["b"]].shift()
    with pytest.raises(symciper.InputError, match="missing"):
        regressor.fit(other, y)
    with pytest.raises(NotFittedError):
        regressor.predict(X)
    before = regressor.fit(X, y).predict(X)
    with pytest.raises(symciper.InputError, match="missing"):
        regressor.fit(other, y)
    assert np.array_equal(regressor.predict(X), before)


def test_dask_input_is_sent_to_discover():
    dd, da = pytest.importorskip("dask.dataframe"), pytest.importorskip("dask.array")
    X, y = simulated()
    regressor, array = CiperRegressor(max_size=2).fit(X, y), da.from_array(X[["a", "b"]].to_numpy())
    lazy, lazy_y = dd.from_pandas(X, 2), dd.from_pandas(y, 2)
    for given in ((lazy, lazy_y), (lazy, y), (array, da.from_array(y.to_numpy())), (X, y, lazy_y), (lazy,)):
        with pytest.raises(symciper.InputError, match="estimator .* Dask .*symciper.discover"):
            (regressor.fit if given[1:] else regressor.predict)(*given)
    assert regressor.fit(array, y).model_.rows == 40


def test_a_lazy_frame_has_to_be_collected():
    with pytest.raises(symciper.InputError, match="collect"):
        CiperRegressor().fit(pytest.importorskip("polars").LazyFrame({"a": [1, 2, 3]}), [2, 4, 6])


def test_the_classifier_keeps_the_contract_of_scikit_learn():
    check_estimator(symciper.CiperClassifier(max_degree=1, beam_width=2), on_skip=None)


def test_the_classifier_tells_several_classes_apart():
    X = np.random.default_rng(0).uniform(-2, 2, (400, 2))
    labels = np.where(np.square(X).sum(axis=1) < 1, "core", np.where(X[:, 0] > 0, "east", "west"))
    classifier = symciper.CiperClassifier().fit(X[:300], labels[:300])
    assert classifier.predict_proba(X).sum(axis=1) == pytest.approx(1)
    assert classifier.score(X[300:], labels[300:]) > 0.9


@pytest.mark.parametrize("target", [{"y": "1"}, {}])
def test_the_classifier_takes_units_without_knowing_the_classes(target):
    pytest.importorskip("pint")
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.uniform(-2, 2, 300), "length": random.uniform(1, 3, 300)})
    labels = (X.a + random.logistic(0, 0.3, 300) > 0).to_numpy()
    classifier = symciper.CiperClassifier(units={"a": "1", "length": "m", **target}).fit(X, labels)
    assert str(classifier.models_[0].structure) == "a"
