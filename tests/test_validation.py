"""Cross-validation of the whole search."""

import pickle
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symciper
from symciper import validation
from symciper.results.public.model import unwrap_model
from tests import zoo

QUICK = {"folds": 3, "max_size": 3, "max_degree": 2, "beam_width": 2}


def simulated(rows=45):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(-2, 2, (rows, 3)), columns=list("abc"), index=range(100, 100 + rows))
    return table.assign(y=1 + 2 * table.a**2 - 3 * table.a * table.b + 0.1 * rng.normal(size=rows))


def test_it_equals_a_loop_over_its_folds():
    table, counts, sigma = simulated(), np.arange(45) % 4, np.linspace(0.1, 0.2, 45)
    checked = symciper.cross_validate(table, "y", sample_weight=counts, sigma=sigma, **QUICK)
    assert ((checked.folds < 0) == (counts == 0)).all()
    expected = np.full(45, np.nan)
    for fold in range(3):
        test, train = checked.folds == fold, checked.folds != fold
        options = {name: QUICK[name] for name in QUICK.keys() - {"folds"}}
        model = symciper.discover(table[train], "y", sample_weight=counts[train], sigma=sigma[train], **options).best
        expected[test] = model.predict(table[test])
        error = np.average((expected - table.y)[test] ** 2, weights=counts[test]) ** 0.5
        assert checked.fold_rmse[fold] == pytest.approx(error)
    np.testing.assert_allclose(checked.predictions, expected)
    y, errors = table.y.to_numpy().repeat(counts), (expected - table.y.to_numpy()).repeat(counts)
    assert (checked.rmse, checked.r2) == pytest.approx((np.mean(errors**2) ** 0.5, 1 - np.mean(errors**2) / y.var()))
    assert checked.chosen == Counter(str(term).replace("**", "^") for model in checked.models for term in model.terms)
    assert "3 of 3  a*b" in str(pickle.loads(pickle.dumps(checked)))


@settings(derandomize=True, deadline=None, database=None, max_examples=10)
@given(st.permutations(range(12)), st.booleans())
@pytest.mark.slow
def test_folds_do_not_depend_on_the_order_of_rows(order, grouped):
    table = simulated(9).iloc[[*range(9), 0, 1, 2]].assign(batch=list("pqrstuvwwpqr"))
    first, second = (
        symciper.cross_validate(rows, "y", groups="batch" if grouped else None, folds=3, max_size=0).folds
        for rows in (table, table.iloc[order])
    )
    assert (first[order] == second).all()
    assert (first[:3] == first[9:]).all()
    assert set(first) == {0, 1, 2}


def test_groups_stay_together_and_are_no_input():
    table, batch = simulated(), np.arange(45) // 8
    named = symciper.cross_validate(table.assign(batch=batch), "y", groups="batch", **QUICK)
    values = symciper.cross_validate(table[["a", "b", "c"]].to_numpy(), table.y, groups=batch, names=[*"abc"], **QUICK)
    assert len(set(zip(batch, named.folds, strict=True))) == 6
    assert [symbol.name for symbol in named.models[0].symbols] == ["a", "b", "c"]
    assert str(named) == str(values)


def test_dropped_rows_keep_their_place_and_are_reported():
    table = simulated().assign(batch=[None, *range(44)], serial=[f"s{row}" for row in range(44)] + [None])
    table.loc[103, "c"] = table.loc[107, "y"] = np.nan
    checked = symciper.cross_validate(table, "y", groups="batch", missing="drop", **QUICK)
    assert np.flatnonzero(np.isnan(checked.predictions)).tolist() == [0, 3, 7]
    assert [model.rows for model in checked.models] == [28] * 3
    assert all(part in " ".join(checked.notes) for part in ("row 103, row 107", "missing group: row 100", "'serial'"))


def test_a_level_that_only_one_fold_has():
    table = simulated().assign(kind=["rare", *["old", "new"] * 22])
    table["y"] = 5 * (table.kind == "new") + 2 * table.a + 0.01 * table.y
    checked = symciper.cross_validate(table, "y", require="kind[new]", **QUICK)
    assert checked.predictions[0] == pytest.approx(table.y[100], abs=0.3)
    (note,) = checked.notes
    assert note.startswith(f"Fold {checked.folds[0]}: 'kind' is 'rare' in 1 row ")
    assert checked.chosen["kind[new]"] == 3


def test_terms_with_different_centres_count_as_one():
    x = np.concatenate([start + np.arange(10.0) for start in (100, 200, 300)])
    checked = symciper.cross_validate({"x": x}, zoo.noisy(x**2), groups=x // 100, center=True, **QUICK)
    assert len({model.terms[-1] for model in checked.models}) > 1
    assert checked.chosen["x^2"] == 3


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("ratio", ["(a*b*k + 1)^-1*a", "(a*b*k + 1)^-1*b"]),
        ("fitted power", ["(a^k)*b"]),
        ("damped wave", ["exp(a*k)*sin(b*k + φ)"]),
        ("root of a sum", ["(a^2 + k*b^2)^0.5"]),
    ],
)
def test_terms_of_laws_are_named_without_their_fitted_numbers(kind, names):
    assert list(validation._name_terms(unwrap_model(zoo.specimen(kind)[0]).equation)) == names


def test_terms_under_a_link_are_named_with_it():
    model = symciper.fit({"x": [1, 2, 3, 4, 5]}, [2, 5, 7, 16, 31], "x", noise="counts")
    assert list(validation._name_terms(unwrap_model(model).equation)) == ["x (in log(y))"]


def test_a_search_is_not_flattered_by_noise():
    rng = np.random.default_rng(0)
    checked = symciper.cross_validate(
        rng.normal(size=(30, 8)), rng.normal(size=30), score="aic", intercept=True, **QUICK
    )
    assert checked.r2 < 0 < min(model.r2 for model in checked.models)


def test_undefined_predictions_and_time_limits_are_reported(monkeypatch):
    law = zoo.specimen("inverse root")[0]  # undefined beyond a = 4
    monkeypatch.setattr(validation, "_run", lambda tasks: [validation.FoldResult(law, "time_limit") for _ in tasks])
    checked = symciper.cross_validate({"a": [1, 2, 3, 5]}, [1, 2, 3, 4], folds=2)
    assert np.isnan([checked.rmse, checked.predictions[3]]).all()
    assert "undefined in 1 row" in " ".join(checked.notes)
    assert "Fold 1: the search stopped at the time limit." in checked.notes


def test_tasks_can_be_sent_to_other_processes(monkeypatch):
    expected = str(symciper.cross_validate(simulated(), "y", **QUICK))
    monkeypatch.setattr(validation, "_run", lambda tasks: [pickle.loads(pickle.dumps(task))() for task in tasks])
    assert str(symciper.cross_validate(simulated(), "y", **QUICK)) == expected


def test_an_interrupt_ends_every_fold(monkeypatch):
    found = replace(symciper.discover(simulated(), "y", max_size=0), stop_reason="interrupted")
    monkeypatch.setattr(validation, "discover", lambda *_, **__: found)
    with pytest.raises(KeyboardInterrupt):
        symciper.cross_validate(simulated(), "y")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "2 or more"),
        ({"folds": 2.5}, "whole number"),
        ({"folds": 46}, "46 distinct rows, but the table has 45"),
        ({"groups": np.arange(45) % 2}, "5 groups, but the table has 2"),
        ({"groups": "aa"}, "Did you mean 'a'"),
        ({"groups": [1, 2]}, "groups has 2 values"),
        ({"groups": [*range(44), None]}, "no label in row 144"),
        ({"sigma": [*[1] * 44, None]}, "row 144"),
        ({"max_sise": 2}, "Did you mean 'max_size'"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(symciper.InputError, match=message):
        symciper.cross_validate(simulated(), "y", **options)
