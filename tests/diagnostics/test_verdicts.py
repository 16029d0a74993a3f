"""A result says whether it is a law. All data is simulated."""

import itertools
import json
import re

import numpy as np
import pytest

import symciper
from symciper.command import main
from symciper.diagnostics import patterns

X = np.random.default_rng(0).uniform(1, 5, 200)


def noise(size, rows=200, seed=1):
    return np.random.default_rng(seed).normal(0, size, rows)


@pytest.mark.parametrize("size", [0, 0.1])
def test_a_true_polynomial_is_a_law(size):
    found = symciper.discover({"x": X}, 3 + 2 * X**2 + noise(size))
    assert (found.verdict, found.notes) == ("law", ())


def test_noise_is_nothing():
    found = symciper.discover({"x": X}, noise(1))
    assert found.verdict == "nothing" and 'language="auto"' in found.notes[-1]


def test_a_pattern_names_its_column():
    found = symciper.discover({"other": noise(1, seed=2), "x": X}, np.abs(X - 3) + noise(0.01), max_size=2)
    assert found.verdict == "approximation" and "pattern along 'x'" in found.notes[-1]


def test_a_series_that_reaches_round_off_is_an_approximation():
    found = symciper.discover({"x": X / 5}, np.exp(X / 5), language="polynomial")
    assert found.best.rmse < 1e-10 and found.verdict == "approximation"


def test_drift_from_row_to_row_is_seen():
    found = symciper.discover({"x": X}, 2 * X + np.sin(np.arange(200) / 20) / 5 + noise(0.05))
    assert found.verdict == "approximation" and 'noise="serial"' in found.notes[-1]


def test_rows_sorted_by_the_target_show_no_drift():
    y = 2 * X + noise(2)
    assert "serial" not in str(symciper.discover({"x": X[y.argsort()]}, np.sort(y)))


def test_errors_beyond_the_error_bars_are_an_approximation():
    honest, narrow = (symciper.discover({"x": X}, 2 * X + noise(0.1), sigma=bar) for bar in (0.1, 0.05))
    assert (honest.verdict, narrow.verdict) == ("law", "approximation") and "error bars" in narrow.notes[-1]


def test_errors_beyond_the_scatter_of_replicates_are_an_approximation():
    x = np.tile([1.0, 2, 3, 4, 5, 6], 2)
    found = symciper.discover({"x": x}, 5 * x + 0.5 * (-1) ** x + noise(0.01, 12), max_size=1)
    assert found.verdict == "approximation" and "repeated measurements" in found.notes[-1]


def test_a_rival_is_shown_with_a_place_where_it_differs():
    twin = X + noise(1e-3, seed=3)
    found = symciper.discover({"a": X, "b": twin}, 2 * X + noise(0.1))
    a, b, ours, theirs = re.search(
        r"a = (.*), b = (.*): this one gives (.*) and the rival (\S*)\.", found.notes[-1]
    ).groups()
    assert found.verdict == "ambiguous" and "The rival is y = " in found.notes[-1]
    assert found.best.predict({"a": [float(a)], "b": [float(b)]}) == pytest.approx(float(ours), rel=2e-3)
    assert abs(float(ours) - float(theirs)) > 0.3


@pytest.mark.parametrize("rows", [3, 5, 8])
@pytest.mark.slow
def test_noise_on_a_few_rows_is_seldom_a_law(rows):
    verdicts = [symciper.discover({"x": X[:rows]}, 10 + noise(2, rows, seed)).verdict for seed in range(40)]
    assert verdicts.count("law") <= 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_no_function_is_drawn_through_every_row(seed):
    found = symciper.discover({"x": X[:3]}, 10 + noise(2, 3, seed), language="laws")
    assert found.verdict != "law" and found.best.rmse > 1e-9


def test_every_view_has_the_verdict(tmp_path, capsys):
    found = symciper.discover({"x": X}, np.abs(X - 3), max_size=2)
    found.report(tmp_path / "page.html")
    for view in (str(found), found._repr_html_(), (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert "Verdict: approximation." in view
    np.savetxt(tmp_path / "rows.csv", np.transpose([X, np.abs(X - 3)]), delimiter=",", header="x,y", comments="")
    main(["discover", str(tmp_path / "rows.csv"), "--target", "y", "--max-size", "2", "--json"])
    record = json.loads(capsys.readouterr().out)
    assert record["verdict"] == "approximation" and "--language laws" in record["notes"][-1]


@pytest.mark.parametrize("uneven", [False, True])
def test_noise_seldom_shows_a_pattern(uneven):
    rng = np.random.default_rng(0)
    inputs = rng.uniform(0, 1, (2, 100))
    errors = rng.normal(size=(600, 100)) * (np.exp(2 * inputs[0]) if uneven else 1)
    chances = np.array([patterns.compute_pattern_p_values(row, inputs, inputs.sum(axis=0)).min() for row in errors])
    assert (chances < 0.05).mean() < 0.07 and (chances < patterns.PATTERN_P_VALUE).sum() <= 2


@pytest.mark.parametrize("freedom", [2, 4, 16])
def test_the_tail_of_chi_squared(freedom):
    from scipy.stats import chi2

    assert patterns.compute_chi_squared_tail(23.4, freedom) == pytest.approx(chi2.sf(23.4, freedom))


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_a_law_that_is_refitted_at_the_end_is_not_its_own_rival(seed):
    runs = np.array(list(itertools.product((250, 300, 350), (8, 9, 10), (40, 45, 50))), float)
    life = 30 * np.prod(runs ** [5.2, -5.7, -3.3], axis=1) * np.random.default_rng(seed).lognormal(0, 0.2, 27)
    found = symciper.discover(runs, life)
    assert found.verdict == "law" and str(found.best) not in map(str, found.rivals)
