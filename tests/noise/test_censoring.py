"""Censored values enter the likelihood as limits, from any source of rows and in all that is done with a model."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

import symciper
from symciper import InputError
from symciper.command import main

T = np.tile(np.linspace(0, 10, 20), 3)
Y = 5 - 0.6 * T + np.random.default_rng(0).normal(0, 0.6, 60)
LOW, HIGH = 1.5, 4.5


def censor(values, low=-np.inf, high=np.inf):
    return [f"<{low}" if value < low else f"> {high}" if value > high else value for value in values]


LINE = {"t": T, "y": censor(Y, LOW, HIGH)}


def compute_tobit_cost(mean, spread, y=Y, low=LOW, high=HIGH):
    noise = stats.norm(mean, spread)
    return -np.select([y < low, y > high], [noise.logcdf(low), noise.logsf(high)], noise.logpdf(y)).sum()


def minimize(cost, start):
    return optimize.minimize(
        cost, start, method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-10, "maxiter": 9999}
    )


def compute_hessian(cost, point, step=1e-4):
    moves = step * np.eye(len(point))
    rows = [
        [cost(point + a + b) - cost(point + a - b) - cost(point - a + b) + cost(point - a - b) for b in moves]
        for a in moves
    ]
    return np.array(rows) / (4 * step**2)


@pytest.mark.parametrize(("formula", "parameters"), [("t", None), ("a + b*t", "a,b")])
def test_estimates_and_errors_are_those_of_the_likelihood(formula, parameters):
    def cost(p):
        return compute_tobit_cost(p[0] + p[1] * T, np.exp(p[2]))

    best = minimize(cost, [5, -0.5, 0]).x
    measured = (Y >= LOW) & (Y <= HIGH)
    correction = np.sqrt(measured.sum() / (measured.sum() - 2))
    errors = correction * np.sqrt(np.diag(np.linalg.inv(compute_hessian(cost, best))))
    model = symciper.fit(LINE, "y", formula, parameters=parameters)
    summary = model.summary()
    assert [row.value for row in summary.rows] == approx(best[:2], rel=1e-4)
    assert [row.standard_error for row in summary.rows] == approx(errors[:2], rel=1e-3)
    assert (summary.scatter, summary.freedom) == approx((correction * np.exp(best[2]), measured.sum() - 2), rel=1e-3)
    assert model.rmse == approx(np.sqrt(np.mean((model.predict(LINE) - Y)[measured] ** 2)))
    assert f"{np.sum(Y < LOW)} below and {np.sum(Y > HIGH)} above a limit" in model.notes[0]


def test_the_bits_of_the_errors_differ_as_the_likelihoods_do():
    line = minimize(lambda p: compute_tobit_cost(p[0] + p[1] * T, np.exp(p[2])), [5, -0.5, 0]).fun
    square = minimize(lambda p: compute_tobit_cost(p[0] + p[1] * T**2, np.exp(p[2])), [5, -0.1, 0]).fun
    first, second = (symciper.fit(LINE, "y", terms).code.errors for terms in ("t", "t^2"))
    assert second - first == approx((square - line) / np.log(2), abs=0.01)


def test_with_error_bars():
    bars = 0.3 + 0.05 * T
    best = minimize(lambda p: compute_tobit_cost(p[0] + p[1] * T, bars), [5, -0.5]).x
    errors = np.sqrt(np.diag(np.linalg.inv(compute_hessian(lambda p: compute_tobit_cost(p[0] + p[1] * T, bars), best))))
    rows = symciper.fit(LINE, "y", "t", sigma=bars).summary().rows
    assert [row.value for row in rows] == approx(best, rel=1e-6)
    assert [row.standard_error for row in rows] == approx(errors, rel=1e-4)


@pytest.fixture(scope="module")
def decay():
    hours = np.repeat([0.5, 1, 2, 4, 6, 8, 12, 16, 24, 36], 4)
    level = 10 * 2 ** (-hours / 3.7) * np.random.default_rng(1).gamma(16, 1 / 16, len(hours))
    return hours, level, {"hours": hours, "level": censor(level, 1)}


def test_relative_noise_agrees_with_the_gamma_likelihood(decay):
    hours, level, table = decay

    def cost(p):
        noise = stats.gamma(p[2], scale=p[0] * 2 ** (-hours / p[1]) / p[2])
        return -np.where(level < 1, noise.logcdf(1), noise.logpdf(level)).sum()

    best = minimize(cost, [10, 3.7, 16]).x
    model = symciper.fit(table, "level", "a*2^(-hours/half)", parameters="a,half", noise="relative")
    for estimate, value in zip(model.parameters.values(), best, strict=False):
        assert estimate.value == approx(value, abs=0.05 * estimate.standard_error)


def test_the_default_search_finds_the_law_and_the_noise(decay):
    found = symciper.discover(decay[2], "level")
    assert found.best.name.startswith("exponential decay")
    assert found.best.summary().noise == "relative"
    assert found.best.parameters["k"].low < np.log(2) / 3.7 < found.best.parameters["k"].high


def test_limits_buy_no_terms_and_leave_no_pattern():
    rng = np.random.default_rng(2)
    a, b = rng.integers(0, 8, (2, 1500)).astype(float)
    table = {"a": a, "b": b, "y": censor(1 + 0.2 * a * b - a + rng.normal(0, 1, 1500), 0, 3)}
    found = symciper.discover(table, "y", language="polynomial", center=False)
    assert set(map(str, found.best.terms)) == {"a", "a*b"}
    assert found.verdict != "approximation"
    assert not any("pattern" in note for note in symciper.fit(table, "y", "c + d*a + e*a*b", parameters="c,d,e").notes)
    with pytest.warns(symciper.SymciperWarning, match="pattern"):
        symciper.fit(table, "y", "c + d*a + e*b", parameters="c,d,e")


def test_exact_rows_give_the_exact_equation():
    found = symciper.discover({"t": T, "y": censor(5 - 0.5 * T**2, -20, 4)}, "y")
    assert (str(found.best), found.verdict) == ("y = 5 - 0.5*t^2", "law")


def test_a_group_that_is_all_below_its_limit_gets_a_note():
    group = np.repeat(["a", "b", "c"], 20)
    model = symciper.fit({"group": group, "y": censor(np.repeat([9, 6, -9], 20) + Y - 5 + 0.6 * T, 1)}, "y", "group")
    assert "rests on limits alone" in model.notes[-1]


def test_counts_are_copies():
    counts = 1 + np.arange(60) % 3
    copies = {"t": np.repeat(T, counts), "y": np.repeat(np.array(LINE["y"], object), counts)}
    weighted, repeated = symciper.fit(LINE, "y", "t", sample_weight=counts), symciper.fit(copies, "y", "t")
    assert (*weighted.coefficients, weighted.bits) == approx((*repeated.coefficients, repeated.bits))


@pytest.mark.parametrize(
    "text",
    [
        "t,c\n0,<0.1\n1,<0.1\n2,0.5\n3,1.1\n4,1.4\n5,>2\n",
        "t;c\n0;≤0,1\n1;<= 0,1\n2;0,5\n3;1,1\n4;1,4\n5;≥ 2\n",
        "c;t\n<0,1;0\n<0,1;1\n0,5;2\n1,1;3\n1,4;4\n>=2;5\n",
        "t;c\n0;<0,1 mg/L\n1;< 0,1 mg/L\n2;0,5 mg/L\n3;1,1 mg/L\n4;1,4 mg/L\n5;>2 mg/L\n",
        "Lab report\n\nt,c\nh,mg/L\n0,<0.1\n1,<1e-1\n2,0.5\n3,1.1\n4,1.4\n5,>2\n",
    ],
)
def test_files(text, tmp_path, capsys):
    (tmp_path / "lab.csv").write_text(text, encoding="utf-8")
    assert main(["fit", str(tmp_path / "lab.csv"), "--target", "c", "--formula", "t"]) == 0
    expected = symciper.fit({"t": range(6), "c": ["<0.1", "<0.1", 0.5, 1.1, 1.4, ">2"]}, "c", "t")
    printed = capsys.readouterr().out
    assert printed.startswith(str(expected)) and "2 below and 1 above" in printed


def test_signs_in_names_and_labels_are_no_limits(tmp_path):
    pytest.importorskip("pandas")
    (tmp_path / "a.csv").write_text("c;g\n<0,1;a\n<0,1;a\n<0,1;a\n0,5;b\n1,1;b\n1,4;a\n>2;b\n")
    assert symciper.read_table(tmp_path / "a.csv").c.tolist() == ["<0.1"] * 3 + [0.5, 1.1, 1.4, ">2"]
    (tmp_path / "b.csv").write_text("region,<25,25-40,>40\nn,1,2,3\ns,4,5,6\n")
    assert list(symciper.read_table(tmp_path / "b.csv")) == ["region", "<25", "25-40", ">40"]
    classes = symciper.discover({"t": T, "y": np.where(Y > 2, ">50", "<=50")}, "y", max_degree=1).best
    assert "the probability that 'y' is '>50'" in classes.notes[0]


def test_dask_gives_the_same_fit_as_memory():
    dask_frame = pytest.importorskip("dask.dataframe")
    import pandas as pd

    rng = np.random.default_rng(0)
    t = np.linspace(0, 10, 9000)  # so the first partition has no limits, and the last nothing else
    y = 9 - 1.5 * t + rng.normal(0, 0.5, len(t))
    table = pd.DataFrame({"t": t, "y": list(map(str, censor(y, 1)))})
    partitions = dask_frame.from_pandas(table, npartitions=3)
    in_memory, on_dask = (symciper.fit(rows, "y", "t") for rows in (table, partitions))
    best = minimize(lambda p: compute_tobit_cost(p[0] + p[1] * t, np.exp(p[2]), y, 1, np.inf), [9, -1.5, -0.7]).x
    assert on_dask.coefficients == approx([best[1]], abs=0.05 * on_dask.standard_errors[0])
    assert (on_dask.bits, *on_dask.standard_errors) == approx((in_memory.bits, *in_memory.standard_errors))
    assert on_dask.notes == in_memory.notes
    searched = symciper.discover(partitions, "y", max_degree=2).best
    assert searched.terms == on_dask.terms
    assert searched.coefficients == approx([best[1]], abs=0.1 * on_dask.standard_errors[0])


def test_saving_refitting_and_validating(decay, tmp_path):
    hours, level, table = decay
    model = symciper.fit(table, "level", "a*2^(-hours/half)", parameters="a,half", noise="relative")
    model.save(tmp_path / "model.json")
    loaded = symciper.load(tmp_path / "model.json")
    assert str(loaded.summary()) == str(model.summary())
    np.testing.assert_array_equal(loaded.predict_interval(table), model.predict_interval(table))
    assert loaded.refit(table).parameters["half"] == approx(model.parameters["half"], rel=1e-3)
    uncensored = symciper.fit({"hours": hours}, level, "a*2^(-hours/half)", parameters="a,half", noise="relative")
    assert model.refit({"hours": hours}, level).parameters["half"] == approx(uncensored.parameters["half"])

    validation = symciper.cross_validate(LINE, "y", max_degree=1, folds=3)
    measured = (Y >= LOW) & (Y <= HIGH)
    assert validation.rmse == approx(np.sqrt(np.mean((validation.predictions - Y)[measured] ** 2)))
    assert all("censored" in fold.notes[0] for fold in validation.models)


@pytest.mark.parametrize("name", ["fit", "residuals"])
def test_plots_mark_the_limits(name):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    ax = getattr(symciper.plot, name)(symciper.fit(LINE, "y", "t"), LINE, ax=figure.add_subplot())
    measured, below, above = (dots.get_offsets()[:, 0] for dots in ax.collections[:3])
    assert (set(below), set(above)) == (set(T[Y < LOW]), set(T[Y > HIGH]))
    assert len(measured) == np.sum((Y >= LOW) & (Y <= HIGH))
    assert "▽ below a limit, △ above a limit" in ax.get_title("right")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *[({"noise": name}, "no likelihood for a limit") for name in ("robust", "serial", "counts", "binomial")],
        ({"max_error": 1}, "no tolerance can hold"),
        ({"score": "proper"}, "Choose another score"),
    ],
)
def test_what_cannot_go_with_limits_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        symciper.discover(LINE, "y", **options)


def test_limits_alone_are_refused():
    with pytest.raises(InputError, match="at least 2 measured values"):
        symciper.fit({"t": [1, 2, 3, 4]}, ["<1", "<2", 2.5, ">3"], "t")


def test_a_limit_in_an_input_is_refused():
    with pytest.raises(InputError, match="Only the target of fit or discover may hold limits"):
        symciper.fit({"x": ["<1", 2, 3, 4]}, [1, 2, 3, 5], "x")


def test_a_comparison_has_the_tobit_likelihood(tmp_path):
    line = minimize(lambda p: compute_tobit_cost(p[0] + p[1] * T, np.exp(p[2])), [5, -0.5, 0]).fun
    curve = minimize(lambda p: compute_tobit_cost(p[0] + p[1] * T + p[2] * T**2, np.exp(p[3])), [5, -0.5, 0, 0]).fun
    models = {terms: symciper.fit(LINE, "y", terms) for terms in ("t", "t + t^2")}
    models["t + t^2"].save(tmp_path / "curve.json")
    for larger in (models["t + t^2"], symciper.load(tmp_path / "curve.json")):
        first, second = symciper.compare({"line": models["t"], "curve": larger}).rows
        assert (first.aic, second.aic) == approx((2 * line + 6, 2 * curve + 8), abs=0.01)
        assert (second.test, second.statistic) == ("chi-squared", approx(2 * (line - curve), abs=0.01))
        assert np.isnan(second.lack_of_fit)
    with pytest.raises(InputError, match="different rows"):
        symciper.compare({"limits": models["t"], "values": symciper.fit({"t": T}, np.clip(Y, LOW, HIGH), "t")})
