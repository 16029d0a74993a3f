import json
from pathlib import Path

import numpy as np
import pytest
import sympy

import symciper
from symciper import InputError, SymciperWarning

NIST = Path(__file__).parents[2] / "shared" / "data" / "nist"
DIGITS = {"Filip": 6.5, "Wampler3": 8.5, "Wampler4": 7, "Wampler5": 5}


def exact_fit(design, target, weights):
    """Solve the normal equations in rational arithmetic."""
    X, y = sympy.Matrix(design).applyfunc(sympy.Rational), sympy.Matrix(target).applyfunc(sympy.Rational)
    weighted = X.T * sympy.diag(*map(sympy.Rational, weights))
    inverse = (weighted * X).inv()
    beta = inverse * weighted * y
    rss = sum(w * r**2 for w, r in zip(weights, y - X * beta, strict=True))
    return np.array(beta, float).ravel(), np.array(inverse.diagonal(), float).ravel(), float(rss)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighing", [None, "sample_weight", "sigma"])
@pytest.mark.parametrize("offset", [0, 2000])
def test_fits_agree_with_rational_arithmetic(intercept, weighing, offset):
    rng = np.random.default_rng(0)
    a, b, y = rng.integers(-20, 20, (3, 15))
    a, given = a + offset, 2.0 ** rng.integers(0, 3, 15)
    weights = {None: np.ones(15), "sample_weight": given, "sigma": given**-2}[weighing]
    design = np.transpose([a**0, a, a**2, a * b, a**3][not intercept :])
    beta, diagonal, rss = exact_fit(design.tolist(), y.tolist(), weights.tolist())
    options = {weighing: given} if weighing else {}
    model = symciper.fit({"a": a, "b": b}, y, "a + a^2 + a*b + a^3", intercept=intercept, **options)
    np.testing.assert_allclose([model.intercept, *model.coefficients][not intercept :], beta, rtol=1e-8)
    variance = 1 if weighing == "sigma" else rss / (weights.sum() - len(beta))
    np.testing.assert_allclose(model.standard_errors, np.sqrt(variance * diagonal[intercept:]), rtol=1e-6)
    counts = given if weighing == "sample_weight" else None
    square = np.average((y - design @ beta) ** 2, weights=counts)
    assert model.rmse == pytest.approx(np.sqrt(square), rel=1e-6)
    assert model.r2 == pytest.approx(1 - square / np.cov(y, fweights=counts, ddof=0), abs=1e-6)


@pytest.mark.skipif(not NIST.exists(), reason="needs NIST's reference data in ../shared/data/nist")
def test_nist_certified_values():
    for name, case in json.loads((NIST / "certified.json").read_text()).items():
        table, first = np.genfromtxt(NIST / case["file"], delimiter=",", names=True), int(case["intercept"])
        model = symciper.fit(table, "y", case["terms"][first:], intercept=case["intercept"])
        found = [model.intercept, *model.coefficients][1 - first :]
        tolerance = 10.0 ** -DIGITS.get(name, 10)
        np.testing.assert_allclose(found, np.array(case["coefficients"], float), rtol=tolerance, err_msg=name)
        errors = np.array(case["standard_deviations"][first:], float)
        np.testing.assert_allclose(
            model.standard_errors, errors, rtol=1e-5, atol=1e-8 * (not errors.any()), err_msg=name
        )


def test_many_blocks_give_the_fit_of_all_rows():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 20_000))
    y, counts = a - 2 * a * b + noise, rng.integers(0, 4, 20_000)
    root = np.sqrt(counts)
    beta = np.linalg.lstsq(np.transpose([root, a * root, a * b * root]), y * root, rcond=None)[0]
    model = symciper.fit({"a": a, "b": b}, y, "a + a*b", sample_weight=counts)
    np.testing.assert_allclose([model.intercept, *model.coefficients], beta, rtol=1e-10)
    assert model.rows == np.count_nonzero(counts)


def test_relative_noise_weighs_by_the_fitted_value(planted):
    table = planted | {"y": planted["y"] + 20}
    relative = symciper.fit(table, "y", "a + b", noise="relative")
    bars = symciper.fit(table, "y", "a + b", sigma=relative.predict(table))
    np.testing.assert_allclose(relative.coefficients, bars.coefficients, rtol=1e-5)


def test_relative_noise_names_a_target_that_is_all_zero(planted):
    planted["y"][:] = 0
    with pytest.raises(InputError, match="relative"):
        symciper.fit(planted, "y", "a", noise="relative")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("a + b + total", {}, "total was left out: these rows cannot tell it from a and b"),
        ("a + b + seven", {}, "seven was left out: these rows cannot tell it from the constant"),
        ("a + seven + seven^2", {"intercept": False}, r"seven\^2 was left out: these rows cannot tell it from seven\."),
        ("a + zero + b", {}, "zero was left out: it is zero in every row"),
    ],
)
def test_a_term_that_adds_nothing_is_left_out_aloud(planted, formula, options, message):
    table = planted | {"total": planted["a"] + planted["b"], "seven": [7] * 80, "zero": [0] * 80}
    with pytest.warns(SymciperWarning, match=message) as caught:
        model = symciper.fit(table, "y", formula, **options)
    assert model.size == 2 and str(caught[0].message) in model.notes and caught[0].filename == __file__


def test_a_column_that_a_search_would_set_aside_can_be_given(planted):
    model = symciper.fit(planted | {"copy": planted["a"], "id": range(80)}, "y", "copy + id")
    assert model.size == 2 and not model.notes


def test_a_column_that_was_not_read_cannot_be_given(planted):
    with pytest.raises(InputError, match="'day' was set aside: it holds durations"):
        symciper.fit(planted | {"day": np.arange(80).astype("m8[D]")}, "y", "day")


def test_a_coefficient_beyond_the_range_of_a_float_is_refused(planted):
    with pytest.raises(InputError, match="a"):
        symciper.fit(planted | {"a": planted["a"] * 1e-30}, "y", "a^11")


def test_given_terms_cost_the_bits_that_found_ones_do(planted):
    for table in (planted, planted | {"a": planted["a"] + 2000}):
        best = symciper.discover(table, "y").best
        assert symciper.fit(table, "y", best.terms).bits == pytest.approx(best.bits, abs=1e-6)


def test_refit_keeps_the_terms_and_takes_new_numbers(planted):
    model = symciper.fit(planted, "y", "a^2 + a*b")
    doubled = model.refit({"b": planted["b"], "y": 2 * planted["y"], "a": planted["a"]})
    assert doubled.terms == model.terms
    np.testing.assert_allclose(doubled.coefficients, 2 * model.coefficients)


def test_expr_is_what_predict_computes(planted):
    table = planted | {"g": [4, 6, 8, 6] * 20, "year": 2000 + np.arange(80.0)}
    model = symciper.fit(table, "y", "a*g + (year - 2040) + (year - 2040)^3 + sin(b)/c", categorical=["g"])
    values = sympy.lambdify(model.symbols, model.expr)(*(np.array(table[s.name]) for s in model.symbols))
    np.testing.assert_allclose(values, model.predict(table), rtol=1e-12)
