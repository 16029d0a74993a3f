"""A search with lags finds planted equations, and one without names the option."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import symciper
from tests.lags.records import LAGS, TERMS, get_coefficients, make_record, make_runs, search_plain_record


def test_the_coefficients_are_those_of_least_squares_on_shifted_columns():
    record, found = make_record(), search_plain_record()
    shifted = np.c_[record.y.shift(1), record.u.shift(3)][LAGS:]
    expected = np.linalg.lstsq(shifted, record.y[LAGS:])[0]
    assert get_coefficients(found.best) == pytest.approx({"y[t-1]": expected[0], "u[t-3]": expected[1]})
    assert (found.verdict, found.best.target, found.best.rows) == ("law", "y", 200 - LAGS)
    assert "The dead time is 3 rows for 'u'." in found.notes


def test_each_input_has_its_own_dead_time():
    random = np.random.default_rng(0)
    u, v, idle, noise = random.uniform(-1, 1, (4, 400))
    y = np.zeros(400)
    for t in range(5, 400):
        y[t] = 0.7 * y[t - 1] + u[t - 2] - 0.5 * u[t - 2] * v[t - 5] + 0.03 * noise[t]
    found = symciper.discover({"u": u, "v": v, "idle": idle, "y": y}, "y", lags=6)
    assert get_coefficients(found.best) == pytest.approx({"y[t-1]": 0.7, "u[t-2]": 1, "u[t-2]*v[t-5]": -0.5}, abs=0.01)
    assert "The dead time is 2 rows for 'u', and 5 rows for 'v'." in found.notes


def test_a_chaotic_map_keeps_its_equation_though_no_simulation_follows_it():
    x = [0.1, 0.1]
    for noise in np.random.default_rng(0).normal(0, 0.001, 300):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2] + noise)
    model = symciper.discover({"x": x}, "x", lags=3).best
    assert get_coefficients(model) == pytest.approx({"x[t-2]": 0.3, "x[t-1]**2": -1.4}, abs=0.001)


@pytest.mark.parametrize(("language", "valve"), [("piecewise", lambda u: np.maximum(u - 0.2, 0)), ("laws", np.sin)])
def test_other_languages(language, valve):
    def run(seed):
        u, y = np.random.default_rng(seed).uniform(-1.5, 1.5, 150), np.zeros(150)
        for t in range(2, 150):
            y[t] = 0.8 * y[t - 1] + valve(u[t - 2])
        return {"u": u, "y": y}

    model = symciper.discover(run(0), "y", lags=2, language=language).best
    assert model.size == 2
    np.testing.assert_allclose(model.simulate(run(1)), run(1)["y"], atol=1e-6)


def test_a_category_is_lagged_too():
    record = make_record()
    y = np.zeros(200)
    for t in range(2, 200):
        y[t] = 0.5 * y[t - 1] + 2 * (record.u[t - 2] > 0)
    table = {"heater": np.where(record.u > 0, "on", "off"), "y": y}
    model = symciper.discover(table, "y", lags=3).best
    assert model.size == 2 and "heater[t-2]" in str(model)
    np.testing.assert_allclose(model.simulate(table), y, atol=1e-9)


def test_noise_has_no_equation():
    u, y = np.random.default_rng(1).normal(size=(2, 300))
    assert symciper.discover({"u": u, "y": y}, "y", lags=6).verdict == "nothing"


def test_constraints_name_lagged_terms():
    model = symciper.discover(make_record(), "y", lags=LAGS, require="u[t-1]", forbid="y[t-1]", max_degree=1).best
    assert {"u[t-1]", "u[t-3]", "u[t-4]"} <= set(get_coefficients(model)) and "y[t-1]" not in str(model)


def test_a_noisy_sensor_gets_an_equation_that_simulates_better_than_the_shortest():
    random = np.random.default_rng(0)
    u, y = random.uniform(-1, 1, 40).repeat(10), np.zeros(400)
    for t in range(1, 400):  # a tank that drains
        y[t] = y[t - 1] - 0.1 * np.sqrt(y[t - 1]) + 0.1 * (u[t - 1] + 1.2)
    record = pd.DataFrame({"u": u, "y": y + random.normal(0, 0.03, 400)})
    found = symciper.discover(record, "y", lags=2, language="polynomial")
    shortest = min(found.front, key=lambda model: model.bits)
    assert "chosen by simulation" in " ".join(str(found).split())
    assert np.std(found.best.simulate(record) - y) < np.std(shortest.simulate(record) - y) / 2


@pytest.mark.parametrize("wild_value", [30, -999])
def test_a_wild_value_buys_no_terms_in_the_rows_after_it(wild_value):
    record = make_record()
    record.loc[70, "y"] = wild_value
    model = symciper.discover(record, "y", lags=LAGS, language="polynomial").best
    assert get_coefficients(model) == pytest.approx({"y[t-1]": 0.6, "u[t-3]": 1}, abs=0.01)
    assert 70 in model.outliers and any("whose history holds an outlier" in note for note in model.notes)


def test_no_history_reaches_into_another_run():
    runs = make_runs()
    model = symciper.discover(runs, "y", lags=LAGS, by="run").best
    assert set(get_coefficients(model)) == TERMS and model.rows == 200 - 2 * LAGS
    assert np.flatnonzero(np.isnan(model.predict(runs))).tolist() == [0, 1, 2, 3, 120, 121, 122, 123]
    apart = [model.simulate(run) for _, run in runs.groupby("run")]
    np.testing.assert_array_equal(model.simulate(runs), np.concatenate(apart))


def test_runs_may_take_turns():
    runs = make_runs()
    mixed = runs.assign(time=runs.groupby("run").cumcount()).sort_values("time", kind="stable")
    model = symciper.discover(mixed, "y", lags=LAGS, by="run").best
    np.testing.assert_allclose(model.coefficients, symciper.discover(runs, "y", lags=LAGS, by="run").best.coefficients)
    np.testing.assert_array_equal(model.simulate(mixed), model.simulate(runs)[mixed.index])


def test_folds_are_blocks_that_leave_out_the_rows_whose_history_they_hold():
    record = make_record()
    checked = symciper.cross_validate(record, "y", lags=LAGS, folds=4)
    assert checked.folds.tolist() == [-1] * LAGS + np.arange(4).repeat(49).tolist()
    assert [model.rows for model in checked.models] == [147 - LAGS] * 3 + [147]
    np.testing.assert_allclose(checked.predictions[-49:], checked.models[-1].predict(record)[-49:])
    assert checked.rmse == pytest.approx(0.02, rel=0.15) and checked.chosen == dict.fromkeys(TERMS, 4)
    with pytest.raises(symciper.InputError, match="blocks in time"):
        symciper.cross_validate(record, "y", lags=LAGS, groups=np.arange(200) // 50)


def test_a_static_search_names_lags_that_find_the_equation():
    record = make_record()
    (note,) = [note for note in symciper.discover(record, "y").notes if "lags=" in note]
    assert "'u'" in note
    lags = int(note.rpartition("=")[2].rstrip("."))
    assert set(get_coefficients(symciper.discover(record, "y", lags=lags).best)) == TERMS


@pytest.mark.parametrize("order", ["random", "sorted", "sweeps"])
def test_a_table_without_memory_gets_no_hint(order):
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, 200)
    x = {"random": x, "sorted": np.sort(x), "sweeps": np.sort(x.reshape(8, 25)).ravel()}[order]
    found = symciper.discover({"x": x}, np.sin(2 * x) + x + random.normal(0, 0.05, 200), max_degree=1)
    assert not any("lags" in note for note in found.notes)


@pytest.mark.slow
def test_the_lagged_columns_of_a_long_record_are_never_all_in_memory():
    record = make_record(1_000_000)
    tracemalloc.start()
    try:
        model = symciper.discover(record, "y", lags=10).best
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert set(get_coefficients(model)) == TERMS
    assert peak_bytes < 22 * 8 * len(record)
