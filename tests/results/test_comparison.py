"""`compare` gives statsmodels' criteria and tests, knows nested models, and refuses models of different rows."""

import json
import math

import numpy as np
import pytest
from scipy import stats

import symciper
from symciper import InputError, Parameter, compare
from tests import paths

pytestmark = pytest.mark.filterwarnings("ignore::symciper.SymciperWarning")

GENERATOR = np.random.default_rng(0)
X = np.repeat(np.linspace(1, 4, 8), 6)
TABLE = {"x": X, "site": np.tile(["a", "b"], 24), "run": np.arange(48.0)}
Y = 2 + X + 0.15 * X**2 + GENERATOR.normal(0, 0.4, 48)
SIGMA = GENERATOR.uniform(0.3, 0.6, 48)
DESIGNS = [np.vander(X, 2), np.vander(X, 3), (X[:, None] == np.unique(X)).astype(float)]


@pytest.fixture
def sm():
    return pytest.importorskip("statsmodels.api")


def compare_polynomials(y, **options):
    return compare({terms: symciper.fit(TABLE, y, terms, **options) for terms in ("x", "x + x^2")})


def test_least_squares_agrees_with_statsmodels(sm):
    line, parabola, means = (sm.OLS(Y, design).fit() for design in DESIGNS)
    rows = compare_polynomials(Y).rows
    for row, expected, count in zip(rows, (line, parabola), (2, 3), strict=True):
        assert (row.parameters, row.rmse) == pytest.approx((count, math.sqrt(expected.ssr / 48)))
        # statsmodels does not count the noise's variance.
        assert (row.aic, row.bic) == pytest.approx((expected.aic + 2, expected.bic + math.log(48)))
        assert row.lack_of_fit == pytest.approx(means.compare_f_test(expected)[1])
    assert (rows[1].statistic, rows[1].p) == pytest.approx(parabola.compare_f_test(line)[:2])
    assert rows[1].weight == pytest.approx(1 / (1 + math.exp((parabola.aic - line.aic) / 2)))
    assert (rows[0].test, rows[1].test) == ("", "F") and math.isnan(rows[0].p)


def test_weights_count_as_repeated_rows():
    counts = np.tile([1, 2, 3], 16)
    repeated = [symciper.fit({"x": X.repeat(counts)}, Y.repeat(counts), terms) for terms in ("x", "x + x^2")]
    weighted, expected = compare_polynomials(Y, sample_weight=counts).rows[1], compare(repeated).rows[1]
    for field in ("parameters", "aic", "bic", "p", "lack_of_fit"):
        assert getattr(weighted, field) == pytest.approx(getattr(expected, field))


def test_error_bars_give_chi_squared_tests(sm):
    line, parabola, means = (sm.WLS(Y, design, weights=SIGMA**-2).fit() for design in DESIGNS)
    row = compare_polynomials(Y, sigma=SIGMA).rows[1]
    assert row.aic == pytest.approx(6 - 2 * stats.norm.logpdf(Y, parabola.fittedvalues, SIGMA).sum())
    assert (row.test, row.p) == ("chi-squared", pytest.approx(stats.chi2.sf(line.ssr - parabola.ssr, 1)))
    assert row.lack_of_fit == pytest.approx(stats.chi2.sf(parabola.ssr - means.ssr, 5))
    other_bars = [symciper.fit(TABLE, Y, "x", sigma=2 * SIGMA), symciper.fit(TABLE, Y, "x + x^2", sigma=SIGMA)]
    assert math.isnan(compare(other_bars).rows[1].p)


def test_a_yes_or_no_target_agrees_with_statsmodels(sm):
    y = np.random.default_rng(1).random(48) < X / 5
    line, parabola = (sm.GLM(y, design, sm.families.Binomial()).fit() for design in DESIGNS[:2])
    row = compare_polynomials(y).rows[1]
    assert (row.aic, row.bic) == pytest.approx((parabola.aic, parabola.bic_llf), rel=1e-5)
    assert row.p == pytest.approx(stats.chi2.sf(line.deviance - parabola.deviance, 1), rel=1e-3)


def test_counts_allow_for_their_dispersion(sm):
    y = np.random.default_rng(1).negative_binomial(4, 4 / (4 + 3 * X**2))
    line, parabola = (sm.GLM(y, design, sm.families.Poisson()).fit() for design in DESIGNS[:2])
    dispersion = parabola.pearson_chi2 / 45
    comparison = compare_polynomials(y, noise="counts")
    first, second = comparison.rows
    assert second.aic - first.aic == pytest.approx(2 * (line.llf - parabola.llf) / dispersion + 2, rel=1e-3)
    assert second.p == pytest.approx(stats.f.sf((line.deviance - parabola.deviance) / dispersion, 1, 45), rel=1e-3)
    assert "QAIC" in comparison.notes[0]
    mixed = compare([symciper.fit(TABLE, y, "x", noise=noise) for noise in ("counts", "absolute")])
    assert math.isnan(mixed.rows[0].aic) and "do not compare" in mixed.notes[0]


def test_other_noises_have_their_own_likelihoods():
    models = {noise: symciper.fit(TABLE, Y, "x", noise=noise) for noise in ("robust", "serial", "relative")}
    robust, serial, relative = compare(models).rows
    residuals = {noise: Y - model.predict(TABLE) for noise, model in models.items()}

    numbers = models["robust"].summary().noise_numbers
    student = stats.t.logpdf(residuals["robust"], numbers["tails"], scale=numbers["scale"]).sum()
    assert robust.aic == pytest.approx(8 - 2 * student)

    lags = np.abs(np.subtract.outer(range(48), range(48)))
    correlations = models["serial"].summary().noise_numbers["correlation"] ** lags
    variance = residuals["serial"] @ np.linalg.solve(correlations, residuals["serial"]) / 48
    assert serial.aic == pytest.approx(
        8 - 2 * stats.multivariate_normal.logpdf(residuals["serial"], None, variance * correlations)
    )

    means = models["relative"].predict(TABLE)
    shape, _, _ = stats.gamma.fit(Y / means, floc=0)
    assert relative.aic == pytest.approx(6 - 2 * stats.gamma.logpdf(Y, shape, scale=means / shape).sum(), abs=0.2)
    assert math.isnan(serial.p) and "noise differs" in compare(models).notes[0]


def fit_curve(formula, **parameters):
    y = np.where(TABLE["site"] == "a", 9, 10) * X / (2 + X) + np.random.default_rng(2).normal(0, 0.05, 48)
    return symciper.fit(TABLE, y, formula, parameters=parameters or None)


BY_SITE = Parameter(by="site")


@pytest.mark.parametrize(
    ("smaller", "larger", "is_nested"),
    [
        (("V*x/(K + x)", {"V": BY_SITE, "K": None}), ("V*x/(K + x)", {"V": BY_SITE, "K": BY_SITE}), True),
        (("V*x/(K + x)", {"V": None, "K": Parameter(low=3, high=3)}), ("V*x/(K + x)", {"V": None, "K": None}), True),
        (("V*x/(K + x)", {"V": None, "K": None}), ("hill(x, V, K, n)", {"V": None, "K": None, "n": None}), True),
        (("a + b*x", {"a": None, "b": None}), ("x + x^2 + site", {}), True),
        (("x", {}), ("a + b*run", {"a": Parameter(by="x"), "b": None}), True),
        (("V*x/(K + x)", {"V": None, "K": None}), ("x + x^2 + x^3", {}), False),
        (("x + run", {}), ("x + x^2 + site", {}), False),
        (("x", {}), ("a + b*x + c*x^2", {"a": None, "b": None, "c": Parameter(high=-0.1)}), False),
    ],
)
def test_nesting_is_found_however_the_models_are_written(smaller, larger, is_nested):
    models = [fit_curve(formula, **parameters) for formula, parameters in (smaller, larger)]
    first, second = compare(models).rows
    extra, freedom = second.parameters - first.parameters, 48 - second.parameters
    p = stats.f.sf((first.rmse**2 / second.rmse**2 - 1) * freedom / extra, extra, freedom) if is_nested else math.nan
    assert (second.p, compare(models[::-1]).rows[1].p) == pytest.approx((p, p), nan_ok=True)


@pytest.mark.parametrize(
    ("y", "rows", "options", "message"),
    [
        (Y[1:], slice(1, None), {}, "one has 48 and the other 47"),
        (np.log(Y), slice(None), {}, "targets differ"),
        (np.where(np.arange(48) == 20, Y + 0.01, Y), slice(None), {}, "targets differ"),
        (Y, slice(None), {"sample_weight": np.full(48, 2)}, "sample_weight"),
    ],
)
def test_models_of_different_rows_are_refused(y, rows, options, message):
    with pytest.raises(InputError, match=f"'a' and 'b'.*{message}"):
        compare({"a": symciper.fit(TABLE, Y, "x"), "b": symciper.fit({"x": X[rows]}, y, "x", **options)})


def test_the_order_of_the_rows_and_the_other_columns_do_not_matter():
    comparison = compare([symciper.fit({"x": X[::-1]}, Y[::-1], "x"), symciper.fit(TABLE, Y, "x + x^2")])
    assert comparison.rows[1].p == pytest.approx(compare_polynomials(Y).rows[1].p)
    assert "different columns" in comparison.notes[0]


def test_a_large_table_has_criteria_and_tests(sm):
    x = np.random.default_rng(0).uniform(0, 1, 12_000)
    y = x + 0.1 * x**2 + np.random.default_rng(1).normal(0, 0.3, 12_000)
    line, parabola = (sm.OLS(y, np.vander(x, count)).fit() for count in (2, 3))
    row = compare([symciper.fit({"x": x}, y, terms) for terms in ("x", "x + x^2")]).rows[1]
    assert (row.aic, row.p) == pytest.approx((parabola.aic + 2, parabola.compare_f_test(line)[1]))


@pytest.mark.parametrize("models", [[], "x", 3, [None], {"a": 1}])
def test_other_things_are_refused(models):
    with pytest.raises(InputError, match="models"):
        compare(models)


def test_a_result_stands_for_its_best_model_and_its_rivals():
    x = np.array([1.0, 2, 3, 5, 8, 12, 20, 30])
    found = symciper.discover({"x": x}, 10 * x / (4 + x) + np.random.default_rng(0).normal(0, 0.2, 8))
    comparison = compare(found)
    assert found.rivals and [row.bits for row in comparison.rows] == [m.bits for m in (found.best, *found.rivals)]
    assert comparison.rows[0].name == "Michaelis-Menten" and len(compare(found.rivals).rows) == len(found.rivals)
    assert sum(row.weight for row in comparison.rows) == pytest.approx(1) and "optimistic" in comparison.notes[-1]


def test_saved_models_compare_alike_and_older_ones_in_part(tmp_path):
    models = {terms: symciper.fit(TABLE, Y, terms) for terms in ("x", "x + x^2")}
    loaded = {}
    for name, model in models.items():
        model.save(tmp_path / "model.json")
        loaded[name] = symciper.load(tmp_path / "model.json")
    np.testing.assert_equal(compare(loaded).rows, compare(models).rows)

    old = symciper.load(paths.FIXTURES / "polynomial-1.json")
    comparison = compare({"old": old})
    assert (comparison.rows[0].parameters, comparison.rows[0].bits) == (4, old.bits)
    assert "AIC" not in str(comparison).splitlines()[0] and "Refit" in comparison.notes[0]


@pytest.mark.parametrize(("field", "value"), [("weight", 0), ("parameters", "Infinity"), ("loss", "x"), ("y", 1)])
def test_a_damaged_likelihood_is_refused(field, value, tmp_path):
    path = tmp_path / "model.json"
    symciper.fit(TABLE, Y, "x").save(path)
    data = json.loads(path.read_text())
    data["likelihood"][field] = value
    path.write_text(json.dumps(data))
    with pytest.raises(InputError, match="likelihood"):
        symciper.load(path)


def test_exact_and_snapped_fits():
    line, parabola = (symciper.fit(TABLE, 2 * X**2, terms) for terms in ("x", "x + x^2"))
    rows = compare([line, parabola, parabola.snapped()]).rows
    assert rows[1].p < 1e-100 and rows[1].weight == 1 and math.isnan(rows[2].aic) and rows[2].parameters < 3


def test_names_are_escaped():
    comparison = compare({"one K": symciper.fit(TABLE, Y, "x"), r"<b>50% \input": symciper.fit(TABLE, Y, "x + x^2")})
    assert r"\text{one K}" in comparison.to_latex() and r"\input" not in comparison.to_latex()
    assert r"50\%" in comparison.to_latex() and "&lt;b&gt;" in comparison._repr_html_()
