"""The regression table of a model, and comparing and refitting models."""

import json
import math
import pickle

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import symciper
from symciper.results.digits import format_measurement
from symciper.results.significance import compute_simes_limit
from tests import paths, zoo

NIST = paths.PUBLIC_DATA / "nist"
quick = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def simulated(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.uniform(-2, 2, (3, rows))
    return {"a": a, "b": b, "c": c, "y": 1 + 2 * a**2 - 3 * a * b + 0.1 * rng.normal(size=rows)}


def column(summary, name):
    return np.array([getattr(row, name) for row in summary.rows])


def test_a_line_agrees_with_linregress():
    table = simulated(12)
    expected = stats.linregress(table["c"], table["y"])
    constant, slope = symciper.fit(table, "y", "c").summary(0.9).rows
    half = stats.t.ppf(0.95, 10) * expected.stderr
    assert slope[:5] == pytest.approx(
        ("c", expected.slope, expected.stderr, expected.slope - half, expected.slope + half)
    )
    assert (slope.t, slope.p) == pytest.approx((expected.slope / expected.stderr, expected.pvalue))
    assert constant[:3] == pytest.approx(("(constant)", expected.intercept, expected.intercept_stderr))


def test_error_bars_are_absolute_and_normal():
    table = simulated(10)
    sigma = np.linspace(1, 4, 10)
    design = np.column_stack([np.ones(10), table["a"], table["b"]]) / sigma[:, None]
    values, (chi2,), *_ = np.linalg.lstsq(design, table["y"] / sigma)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)))
    summary = symciper.fit(table, "y", "a + b", sigma=sigma).summary()
    np.testing.assert_allclose(column(summary, "standard_error"), errors)
    np.testing.assert_allclose(column(summary, "high"), values + stats.norm.ppf(0.975) * errors)
    np.testing.assert_allclose(column(summary, "p"), 2 * stats.norm.sf(np.abs(values / errors)))
    assert summary.reduced_chi_squared == pytest.approx(chi2 / 7)
    assert f"Reduced chi-squared {chi2 / 7:.4g}" in str(summary)


@pytest.mark.parametrize(("sigma", "said"), [(0.01, "too small"), (0.1, ""), (1, "too large")])
def test_error_bars_that_disagree_with_the_scatter_are_pointed_out(sigma, said):
    notes = symciper.fit(simulated(), "y", "a^2 + a*b", sigma=sigma).summary().notes
    assert [said in note for note in notes] == [True] * bool(said)


def test_weights_count_as_repeated_rows():
    table, counts = simulated(12), np.arange(12) % 3
    weighted = symciper.fit(table, "y", "a + b", sample_weight=counts).summary()
    repeated = symciper.fit({name: values.repeat(counts) for name, values in table.items()}, "y", "a + b").summary()
    np.testing.assert_allclose([row[1:7] for row in weighted.rows], [row[1:7] for row in repeated.rows])


@pytest.mark.parametrize(
    ("kind", "law", "names"),
    [
        (
            "ratio",
            lambda x, p, q, r: (p * x[0] + q * x[1]) / (1 + r * x[0] * x[1]),
            ["a/(1 + ", "b/(1 + ", "scale in (1 + "],
        ),
        ("fitted power", lambda x, c, k: c * x[0] ** k * x[1], ["a^0.", "exponent in a^0."]),
        ("exponential", lambda x, c, k: c * np.exp(k * x[0] / x[1]), ["exp(", "scale in exp("]),
        (
            "damped wave",
            lambda x, c, k, w, phase: c * np.exp(k * x[0]) * np.sin(w * x[1] + phase),
            ["exp(", "scale in exp(", "scale in sin(", "offset in sin("],
        ),
    ],
)
def test_laws_agree_with_curve_fit(kind, law, names):
    model, inputs, y = zoo.specimen(kind)
    summary = model.summary()
    values, covariance = optimize.curve_fit(law, list(inputs.values()), y, 1.01 * column(summary, "value"))
    np.testing.assert_allclose(column(summary, "value"), values, rtol=1e-5)
    np.testing.assert_allclose(column(summary, "standard_error"), np.sqrt(np.diag(covariance)), rtol=1e-3)
    assert all(row.term.startswith(name) for row, name in zip(summary.rows, names, strict=True))


@pytest.mark.skipif(not NIST.exists(), reason="NIST's reference data are not at hand")
@pytest.mark.parametrize("file", ["norris.csv", "pontius.csv", "longley.csv", "wampler3.csv", "filip.csv"])
def test_nist_standard_errors(file):
    (certified,) = (case for case in json.loads((NIST / "certified.json").read_text()).values() if file in str(case))
    table = np.genfromtxt(NIST / file, delimiter=",", names=True)
    summary = symciper.fit(table, "y", " + ".join(certified["terms"][1:])).summary()
    expected = list(map(float, certified["standard_deviations"]))
    np.testing.assert_allclose(column(summary, "standard_error"), expected, rtol=1e-6)


@pytest.mark.parametrize("kind", zoo.KINDS)
def test_every_kind_of_model_has_a_table(kind):
    model = zoo.specimen(kind)[0]
    summary = model.summary()
    first = int(summary.rows[0].term == "(constant)")
    own = summary.rows[first : first + len(model.terms)]
    assert [row.value for row in own] == model.coefficients.tolist()
    assert [row.standard_error for row in own] == model.standard_errors.tolist()
    assert all(f"\n{row.term}  " in str(summary) for row in summary.rows)
    assert summary.to_latex().count(r"\\") >= 1 + len(summary.rows)
    assert sum(summary.code) == model.bits
    assert str(pickle.loads(pickle.dumps(summary))) == str(summary)


def test_only_a_search_is_called_optimistic():
    found = symciper.discover(simulated(), "y").best
    assert found.summary().searched
    assert "optimistic" in str(found.summary())
    assert found.summary().choices >= 9  # the monomials of three variables up to degree 2
    for model in (symciper.fit(simulated(), "y", "a^2 + a*b"), found.refit(simulated(seed=1))):
        assert "optimistic" not in str(model.summary())
        assert (model.summary().choices, model.summary().reduced_chi_squared) == (2, None)


def test_simes_accepts_what_bonferroni_does_not_and_stops_at_a_failure():
    design = np.linalg.qr(np.column_stack([np.ones(9), np.random.default_rng(0).normal(size=(9, 4))]))[0][:, 1:]
    p = [0.022, 0.001, 0.049, 0.04]  # the limits are 0.0125, 0.025, 0.0375 and 0.05
    y = design @ stats.norm.isf(np.divide(p, 2))
    summary = symciper.fit(design, y, "x0 + x1 + x2 + x3", sigma=1, intercept=False).summary()
    np.testing.assert_allclose(column(summary, "p"), p)
    assert column(summary, "bonferroni").tolist() == [False, True, False, False]
    assert column(summary, "simes").tolist() == [True, True, False, False]


@quick
@given(st.lists(st.floats(0, 0.06), max_size=8))
def test_simes_limit_accepts_what_the_stepwise_procedure_does(p_values):
    accepted = []
    for p in sorted(p_values):
        if p >= 0.01 * (len(accepted) + 1):
            break
        accepted.append(p)
    assert [p for p in sorted(p_values) if p < compute_simes_limit(p_values, 0.01)] == accepted


@quick
@given(st.floats(-1e20, 1e20, allow_subnormal=False), st.floats(1e-20, 1e20))
def test_a_printed_value_is_well_within_its_error(value, error):
    assert abs(float(format_measurement(value, error)) - value) <= 0.051 * error + 1e-9 * abs(value)


def test_an_exact_fit_tells_needed_terms_from_round_off():
    x = np.linspace(0.1, 3, 30)
    summary = symciper.fit({"x": x}, 0.3 + x / 7, "x + x^2 + x^3").summary()
    assert column(summary, "p").tolist() == [0, 0, 1, 1]
    assert "exact" in summary.notes[0]


def test_no_degrees_of_freedom():
    table = {"x": [1, 2], "y": [3, 4]}
    summary = symciper.fit(table, "y", "x").summary()
    assert all(math.isnan(row.p) and not row.bonferroni and not row.simes for row in summary.rows)
    assert "as many numbers as rows" in str(summary)
    assert "nan" not in str(summary)
    assert symciper.fit(table, "y", "x", sigma=0.1).summary().rows[1].standard_error == pytest.approx(0.1 * 2**0.5)


@pytest.mark.parametrize("level", [95, 0, 1, math.nan, "0.9", None])
def test_a_bad_level(level):
    with pytest.raises(symciper.InputError, match="between 0 and 1"):
        zoo.specimen("plain")[0].summary(level)


@pytest.mark.parametrize("kind", [kind for kind in zoo.KINDS if kind != "snapped"])
def test_refitting_the_same_rows_changes_nothing(kind):
    model, inputs, y = zoo.specimen(kind)
    again = model.refit(inputs, y, **({"sigma": 0.001 * inputs["b"]} if kind == "error bars" else {}))
    np.testing.assert_allclose(again.predict(inputs), model.predict(inputs), rtol=1e-12, atol=0.02 * model.rmse)
    assert again.summary().noise == model.summary().noise


def test_refitting_new_rows_keeps_the_terms():
    model, new = symciper.fit(simulated(), "y", "a^2 + a*b"), simulated(seed=1)
    before, a, b = model.coefficients, new["a"], new["b"]
    again = model.refit({"y": 2 * new["y"], "b": b, "a": a})
    expected = np.linalg.lstsq(np.column_stack([a**0, a**2, a * b]), 2 * new["y"])[0]
    np.testing.assert_allclose([again.intercept, *again.coefficients], expected)
    assert again.terms == model.terms
    assert (model.coefficients == before).all()


@pytest.mark.parametrize("options", [{}, {"score": "bic"}, {"score": "proper"}, {"sigma": 0.1}, {"noise": "relative"}])
def test_fit_has_the_bits_of_the_same_terms_found_by_a_search(options):
    table = simulated() | {"y": simulated()["y"] + 20}
    found = symciper.discover(table, "y", max_size=3, center=False, **options).best
    assert symciper.fit(table, "y", sympy.Add(*found.terms), **options).bits == pytest.approx(found.bits, abs=1e-6)


def test_fit_has_the_bits_of_a_centred_search():
    _, inputs, y = zoo.specimen("centred")
    found = symciper.discover(inputs, y, center=True, intercept=True).best
    assert symciper.fit(inputs, y, list(found.terms)).bits == pytest.approx(found.bits, abs=1e-6)
