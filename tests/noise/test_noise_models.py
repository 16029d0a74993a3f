"""The noise models, against statsmodels and against simulations whose truth is known."""

import json

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import symciper
from symciper import InputError
from symciper.noise.binomial import Binomial
from symciper.noise.counts import Counts
from symciper.noise.relative import Relative
from symciper.noise.robust import Robust
from tests.pictures import new_figure

a, b = sympy.symbols("a b")


def drift(rng, rows, kept=0.8):
    errors = rng.normal(size=rows)
    errors[0] /= np.sqrt(1 - kept**2)
    for row in range(1, rows):
        errors[row] += kept * errors[row - 1]
    return errors


def logistic(total):
    return 1 / (1 + np.exp(-total))


DRAW = {
    "relative": lambda rng, total: total * rng.normal(1, 0.1, len(total)),
    "robust": lambda rng, total: total + 0.1 * rng.standard_t(2, len(total)),
    "serial": lambda rng, total: total + 0.1 * drift(rng, len(total)),
    "binomial": lambda rng, total: (rng.uniform(size=len(total)) < logistic(total)).astype(float),
    "counts": lambda rng, total: rng.negative_binomial(np.exp(total) / 2, 1 / 3).astype(float),  # dispersion 3
}
kinds = pytest.mark.parametrize("noise", DRAW)


def table(noise, rows=400, seed=0):
    """Simulated columns a, b and c, where the terms add up to a constant + 0.8*a - 0.5*a*b."""
    rng = np.random.default_rng(seed)
    columns = dict(zip("abc", rng.uniform(-1.7, 1.7, (3, rows)), strict=True))
    total = (0.3 if noise == "binomial" else 4) + 0.8 * columns["a"] - 0.5 * columns["a"] * columns["b"]
    return columns | {"y": DRAW[noise](rng, total)}


def design(rows):
    return np.column_stack([np.ones(len(rows["a"])), rows["a"], rows["a"] * rows["b"]])


def numbers(model):
    return np.array([(row.value, row.standard_error) for row in model.summary().rows]).T


@pytest.mark.filterwarnings("ignore:The Identity link")
@pytest.mark.parametrize("noise", ["binomial", "counts", "relative"])
def test_numbers_and_errors_are_those_of_a_generalised_linear_model(noise):
    import statsmodels.api as sm

    rows, families = table(noise), sm.families
    family = {
        "binomial": families.Binomial(),
        "counts": families.Poisson(),
        "relative": families.Gamma(families.links.Identity()),
    }[noise]
    theirs = sm.GLM(rows["y"], design(rows), family).fit(scale=None if noise == "binomial" else "X2", tol=1e-12)
    values, errors = numbers(symciper.fit(rows, "y", "a + a*b", noise=noise))
    assert values == pytest.approx(theirs.params, rel=1e-5)
    assert errors == pytest.approx(theirs.bse, rel=1e-4)


def test_serial_errors_are_those_of_generalised_least_squares():
    import statsmodels.api as sm

    rows = table("serial")
    model = symciper.fit(rows, "y", "a + a*b", noise="serial")
    kept = model.summary().noise_numbers["correlation"]
    apart = np.abs(np.subtract.outer(np.arange(400), np.arange(400)))
    theirs = sm.GLS(rows["y"], design(rows), kept**apart).fit()
    assert kept == pytest.approx(0.8, abs=0.08)
    assert numbers(model) == pytest.approx(np.array([theirs.params, theirs.bse]), rel=1e-8)


def test_robust_numbers_are_at_the_peak_of_students_likelihood():
    from scipy import optimize, stats

    rows = table("robust")
    model = symciper.fit(rows, "y", "a + a*b", noise="robust")
    own = model.summary().noise_numbers

    def surprise(values):
        return -stats.t.logpdf(rows["y"] - design(rows) @ values, own["tails"], scale=own["scale"]).sum()

    assert 1.5 <= own["tails"] <= 3
    assert numbers(model)[0] == pytest.approx(optimize.minimize(surprise, [4, 0.8, -0.5]).x, abs=1e-4)


@kinds
@pytest.mark.slow
def test_intervals_cover(noise):
    inside, new = [], []
    for seed in range(100):
        model, fresh = (
            symciper.fit(table(noise, 200, seed), "y", "a + a*b", noise=noise),
            table(noise, 100, seed + 1000),
        )
        inside += [row.low < true < row.high for row, true in zip(model.summary().rows[1:], (0.8, -0.5), strict=True)]
        truth = logistic(design(fresh) @ [0.3, 0.8, -0.5]) if noise == "binomial" else fresh["y"]
        low, high = model.predict_interval(fresh)
        new.append(np.mean((low <= truth) & (truth <= high)))
    assert 0.9 <= np.mean(inside) <= 0.99
    assert 0.92 <= np.mean(new) <= 0.98


@kinds
def test_the_terms_are_found_saved_and_drawn(noise, tmp_path):
    found = symciper.discover(rows := table(noise, 2000), "y", noise=noise)
    assert set(found.best.terms) == {a, a * b}
    found.best.save(tmp_path / "model.json")
    loaded = symciper.load(tmp_path / "model.json")
    assert str(loaded.summary()) == str(found.best.summary())
    assert np.array_equal(loaded.predict_interval(rows), found.best.predict_interval(rows))
    assert set(loaded.refit(rows).terms) == {a, a * b}
    for picture in (symciper.plot.fit, symciper.plot.residuals):
        dots = picture(found, ax=new_figure().subplots()).collections[-1].get_offsets()
        assert len(dots) == (20 if noise == "binomial" else 2000)


@kinds
@pytest.mark.slow
def test_dask_finds_the_same(noise):
    import dask.dataframe as dd
    import pandas as pd

    rows = pd.DataFrame(table(noise, 7000))
    whole, parted = (symciper.discover(X, "y", noise=noise).best for X in (rows, dd.from_pandas(rows, npartitions=3)))
    assert set(parted.terms) == set(whole.terms) == {a, a * b}
    assert parted.coefficients == pytest.approx(whole.coefficients, rel=1e-3)


@pytest.mark.parametrize("noise", [noise for noise in DRAW if noise != "serial"])
def test_a_weight_is_so_many_rows(noise):
    rows, counts = table(noise, 100), np.arange(100) % 3 + 1
    weighed = symciper.fit(rows, "y", "a + a*b", noise=noise, sample_weight=counts)
    copied = symciper.fit({k: np.repeat(v, counts) for k, v in rows.items()}, "y", "a + a*b", noise=noise)
    assert numbers(weighed) == pytest.approx(numbers(copied), rel=1e-6)


def test_a_share_with_a_weight_is_so_many_answers():
    dose, dead = np.arange(6.0), np.array([1, 4, 9, 13, 18, 20])
    shares = symciper.fit({"dose": dose}, dead / 20, "dose", noise="binomial", sample_weight=np.full(6, 20))
    each = symciper.fit({"dose": np.repeat(dose, 20)}, (np.arange(20) < dead[:, None]).ravel(), "dose")
    assert numbers(shares) == pytest.approx(numbers(each), rel=1e-6)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from([Binomial(), Counts(), Relative(), Relative(0.3), Robust(0.2, 2.0)]),
    st.sampled_from([0.0, 0.25, 1.0]),
    st.floats(0.05, 0.95),
)
def test_a_step_goes_down_the_slope_of_the_cost(noise, target, predicted):
    y, at = np.full(2, target or 0.5 * (noise == Relative())), predicted + np.array([-1e-6, 1e-6])
    errors, slopes = noise.compute_residuals(y, at)
    assert np.diff(noise.compute_deviances(y, at))[0] / 2e-6 == pytest.approx(
        -2 * (errors * slopes).mean(), rel=1e-4, abs=1e-6
    )


def test_counts_follow_a_power_of_their_exposure():
    rng = np.random.default_rng(0)
    size = rng.lognormal(3, 1.2, 300)
    model = symciper.discover({"size": size}, rng.poisson(0.4 * size), noise="counts").best
    assert model.terms == (sympy.log(sympy.Symbol("size")),)
    assert model.coefficients[0] == pytest.approx(1, abs=0.05)


def test_labels_name_the_answer_that_is_predicted(tmp_path):
    rows = table("binomial")
    model = symciper.discover(rows | {"y": np.where(rows["y"], "passed", "failed")}, "y").best
    assert "is 'passed', and not 'failed'" in model.notes[0]
    assert np.corrcoef(model.predict(rows), rows["y"])[0, 1] > 0.3
    model.save(tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text())["classes"] == ["failed", "passed"]


def test_given_terms_that_separate_the_classes_stay_finite():
    x = np.linspace(-1, 1, 40)
    model = symciper.fit({"x": x}, x > 0, "x")
    assert np.isfinite(numbers(model)).all()
    assert np.array_equal(model.predict({"x": x}) > 0.5, x > 0)


def test_relative_noise_takes_a_target_of_zero():
    x = np.arange(40.0)
    model = symciper.discover({"x": x}, 3 * x**2 * np.random.default_rng(0).normal(1, 0.05, 40), noise="relative").best
    assert model.predict({"x": [20]}) == pytest.approx(1200, rel=0.02)


def test_drift_is_no_law():
    x, y = np.random.default_rng(3).normal(size=(2, 300)).cumsum(axis=1)
    assert symciper.discover({"x": x}, y).verdict == "nothing"
    plain = symciper.discover({"x": x}, y, noise="absolute")
    assert plain.verdict == "approximation"
    assert 'noise="serial"' in plain.notes[-1]
    assert symciper.discover({"x": x}, y, noise="serial").verdict == "nothing"


def test_copies_of_rows_get_a_note_and_no_law():
    rows = {name: np.repeat(values, 10) for name, values in table("serial", 40).items()}
    found = symciper.discover(rows, "y")
    assert found.verdict != "law"
    assert any("repeated to the last digit, 10 times" in note for note in found.notes)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 1, 2, 1], {"noise": "binomial"}, "runs from 0 to 2"),
        ([True] * 4, {"noise": "binomial"}, "same answer in every row"),
        ([0, 1, -2, 1], {"noise": "counts"}, "reaches -2"),
        ([0, 0, 0, 0], {"noise": "counts"}, "no rate"),
        ([0, 1, 2, 1], {"noise": "counts", "precision": 0.1}, "precision is an RMSE"),
        ([0, 1, 2, 1], {"noise": "robust", "score": "proper"}, "its own code for errors"),
        (["a", "b", "c", "a"], {}, "CiperClassifier"),
    ],
)
def test_a_target_that_does_not_suit_is_refused(y, options, message):
    with pytest.raises(InputError, match=message):
        symciper.discover({"x": [1, 2, 3, 4]}, y, **options)


def test_relative_noise_needs_no_constant_to_start_from():
    rows = table("relative")
    rows["y"] = 3 * rows["a"] ** 2 * np.random.default_rng(0).normal(1, 0.1, 400)
    assert symciper.discover(rows, "y", noise="relative", intercept=False).best.terms == (a**2,)


PEAK = "A*exp(-(x - m)^2/(2*s^2))"


@pytest.mark.parametrize("background", [0.3, 0.02, 0])
def test_a_peak_on_a_faint_background_has_poissons_likelihood(background):
    from scipy.optimize import minimize
    from scipy.special import xlogy

    x = np.arange(80.0)

    def means(height, middle, width, level):
        return height * np.exp(-((x - middle) ** 2) / (2 * width**2)) + level

    def loss(numbers):
        mean = means(*numbers)
        return np.inf if mean.min() < 0 else np.sum(mean - xlogy(counts, mean))

    counts = np.random.default_rng(1).poisson(means(900, 30, 3, background))
    model = symciper.fit({"x": x}, counts, f"{PEAK} + b", parameters="A,m,s,b", noise="counts")
    direct = minimize(loss, [900, 30, 3, background + 0.01], method="Nelder-Mead", tol=1e-9)
    assert loss([estimate.value for estimate in model.parameters.values()]) < direct.fun + 1e-6


def test_empty_bins_change_no_standard_error():
    x = np.arange(400.0)
    counts = np.random.default_rng(2).poisson(500 * np.exp(-((x - 60) ** 2) / 200))
    near, far = (
        symciper.fit({"x": x[:end]}, counts[:end], PEAK, parameters="A,m,s", noise="counts").parameters["m"]
        for end in (120, 400)
    )
    assert far == pytest.approx(near, rel=1e-4)
    assert far.standard_error == pytest.approx(10 / np.sqrt(counts.sum()), rel=0.2)
