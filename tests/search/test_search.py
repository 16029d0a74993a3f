"""The search finds planted polynomials, and reports what limited it. All data is simulated."""

import itertools

import numpy as np
import pytest
import sympy

import symciper

a, b, c = sympy.symbols("a b c")
LAW = {a**2, a * b}


def simulated(rows, seed=0):
    *inputs, noise = np.random.default_rng(seed).normal(size=(4, rows))
    return dict(zip("abc", inputs, strict=True)), noise


@pytest.mark.parametrize("score", ["nml", "bic", "adhoc"])
def test_the_search_finds_what_an_exhaustive_one_does(score):
    rng = np.random.default_rng(len(score) + ord(score[0]))
    table = dict(zip("ab", rng.uniform(-1, 2, (2, 30)), strict=True))
    table["y"] = np.sin(2 * table["a"]) * np.exp(table["b"] / 2) + 0.2 * rng.normal(size=30)
    monomials = sorted(set(sympy.itermonomials([a, b], 3)) - {1}, key=str)
    least = [
        min(symciper.fit(table, "y", terms, score=score).bits for terms in itertools.combinations(monomials, size))
        for size in range(4)
    ]
    options = {"score": score, "max_degree": 3, "max_size": 3, "center": False, "intercept": True}
    assert symciper.discover(table, "y", **options).best.bits == pytest.approx(min(least))
    wide = symciper.discover(table, "y", refinement="paper", beam_width=200, **options)
    assert wide.best.bits == pytest.approx(min(least))
    assert [model.bits for model in wide.front] == pytest.approx([least[model.size] for model in wide.front])


def test_the_papers_example():
    x, y = np.random.default_rng(0).uniform(1, 3, (2, 300))
    best = symciper.ciper({"a": x, "b": y}, 1.2 * x**2 * y + 3.5 * x * y**3, score="adhoc").best
    assert dict(zip(best.terms, best.coefficients, strict=True)) == pytest.approx({a**2 * b: 1.2, a * b**3: 3.5})
    assert (best.size, best.degree, best.length) == (2, 4, 7)


def test_the_improvement_coefficient_decides_who_enters_the_beam(planted):
    strict, lax = (symciper.ciper(planted, "y", improvement=factor) for factor in (0.5, 1.5))
    assert strict.best.size == 0 and set(lax.best.terms) == LAW


@pytest.mark.parametrize("options", [{}, {"max_size": 4}], ids=str)
def test_terms_that_look_alike_on_a_positive_range(options):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(1, 3, (100, 2)).T
    found = symciper.discover({"a": x, "b": y}, x**2 - 3 * x * y + y**3 + 0.05 * rng.normal(size=100), **options)
    assert set(found.best.terms) == {a**2, a * b, b**3}


def test_a_term_whose_factors_are_useless_alone():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (400, 30))
    best = symciper.discover(X, X[:, 3] * X[:, 11] * X[:, 27] + X[:, 5] + 0.02 * rng.normal(size=400)).best
    assert set(map(str, best.terms)) == {"x5", "x11*x27*x3"}


@pytest.mark.parametrize("rows", [10, 30, 200, 7000])
def test_pure_noise_gives_the_constant(rows):
    assert [symciper.discover(*simulated(rows, seed)).best.size for seed in range(3)] == [0, 0, 0]


@pytest.mark.parametrize("rows", [12, 200, 7000])
@pytest.mark.parametrize(
    "law", [2 * a**4, 3 + a * b - 1e-5 * c, 1e6 + a**2 * b - b**3, sympy.S(7), sympy.S(0)], ids=str
)
def test_exact_data_gives_no_junk(rows, law):
    table, _ = simulated(rows)
    best = symciper.discover(table, sympy.lambdify((a, b, c), law)(*table.values()) + np.zeros(rows)).best
    expected = {term: float(value) for term, value in law.as_coefficients_dict().items() if value}
    assert {term: float(value) for term, value in best.expr.as_coefficients_dict().items() if value} == pytest.approx(
        expected, rel=1e-8
    )


@pytest.mark.parametrize("units", [(1e-30, 1e30, 1e-30), (1e30, 1e30, 1e30), (1e-30, 1e-30, 1e30), (3, 1e-7, 1e-30)])
def test_units_of_measure_change_only_the_coefficients(planted, units):
    plain = symciper.discover(planted, "y").best
    table = planted | {name: planted[name] * unit for name, unit in zip("aby", units, strict=True)}
    scaled = symciper.discover(table, "y").best
    assert scaled.terms == plain.terms and scaled.bits == pytest.approx(plain.bits)
    np.testing.assert_allclose(scaled.predict(table), plain.predict(planted) * units[2], rtol=1e-9)


@pytest.mark.parametrize(("centre", "span"), [(2000, 20), (1.7e9, 3600), (1.7e12, 1e5), (-273, 0.5)])
def test_a_large_offset_is_taken_out(centre, span):
    table, noise = simulated(200)
    t = np.linspace(-1, 1, 200)
    truth = 5 + t - 2 * t**3 + t * table["b"]
    table["a"] = centre + span * t
    best = symciper.discover(table, truth + 0.01 * noise).best
    assert best.size <= 5
    np.testing.assert_allclose(best.predict(table), truth, atol=0.01)


def test_the_constant_and_the_centre_can_be_dictated(planted):
    table = planted | {"a": planted["a"] + 10, "y": 2 * planted["a"] ** 2}
    assert str(symciper.discover(table, "y").best) == "y = 2*(a - 10)^2"
    assert str(symciper.discover(table, "y", center=False).best) == "y = 200 - 40*a + 2*a^2"
    assert symciper.discover(planted, "y", intercept=False, max_size=2).best.intercept == 0


@pytest.mark.parametrize("search", [symciper.discover, symciper.ciper])
@pytest.mark.parametrize("rows", [60, 9000])
def test_weights_are_repeated_rows_in_any_order(search, rows):
    table, noise = simulated(rows)
    table["y"] = table["a"] + np.tanh(table["b"]) + noise / 3
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, rows)
    order = rng.permutation(np.repeat(np.arange(rows), counts))
    options = {"max_size": 3, "max_degree": 4, "beam_width": 4}
    weighted = search(table, "y", sample_weight=counts, **options).best
    repeated = search({name: values[order] for name, values in table.items()}, "y", **options).best
    assert weighted.size and weighted.terms == repeated.terms and weighted.bits == pytest.approx(repeated.bits)
    np.testing.assert_allclose(weighted.standard_errors, repeated.standard_errors)


@pytest.mark.parametrize("ratio", [1e2, 1e6, 1e15])
def test_error_bars_discount_bad_rows(planted, ratio):
    sigma = np.resize([0.01, 0.01 * ratio], 80)
    table = planted | {"y": planted["y"] + (sigma - 0.01) * np.random.default_rng(1).normal(size=80)}
    assert set(symciper.discover(table, "y", sigma=sigma).best.terms) == LAW


def test_all_rows_decide_on_a_term_too_faint_for_the_sample():
    table, noise = simulated(100_000)
    best = symciper.discover(table, 1 + table["a"] + 0.03 * table["b"] * table["c"] + noise).best
    assert set(best.terms) == {a, b * c} and best.rows == 100_000


@pytest.mark.parametrize("rare", ["level", "flag"])
def test_all_rows_decide_on_something_too_rare_for_the_sample(rare):
    table, noise = simulated(50_000)
    hit = np.arange(50_000) < 2
    table["g"] = np.where(hit, "odd", np.resize(["p", "q"], 50_000)) if rare == "level" else hit * 1.0
    best = symciper.discover(table, table["a"] + 20 * hit + noise).best
    assert best.size == 2 and best.max_error < 6


def test_a_few_outlying_rows_do_not_make_the_equation_blow_up():
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(size=(400, 3))
        y = np.sqrt(X).sum(axis=1) ** 2 * (1 + 0.2 * rng.normal(size=400))
        models = symciper.discover(X[:80], y[:80]).best, symciper.fit(X[:80], y[:80], "x0 + x1 + x2")
        errors.append([np.std(model.predict(X[80:]) - y[80:]) for model in models])
    assert max(found / line for found, line in errors) < 2


def test_two_valued_columns_get_no_powers():
    table = dict(zip("abc", np.transpose(list(itertools.product([150, 200], [-1, 1], [0, 1, 2])) * 3), strict=True))
    y = table["a"] * table["b"] + 9 * table["c"] ** 2 + np.random.default_rng(0).normal(size=36)
    found = symciper.discover(table, y, center=False)
    assert set(found.best.terms) == {a * b, c**2}
    assert all(sympy.degree(node, symbol) <= 1 for node in found.lattice.graph for symbol in (a, b))


def test_aliases_of_a_fractional_design_are_reported():
    A, B, C = np.transpose(list(itertools.product([-1, 1], repeat=3)) * 2)
    y = 10 + 3 * A + 2 * A * B + 0.1 * np.random.default_rng(0).normal(size=16)
    best = symciper.discover({"a": A, "b": B, "c": C, "d": A * B * C}, y).best
    assert best.size == 2 and np.abs(best.coefficients).max() < 3.1
    assert any("'a*b'" in note and "'c*d'" in note for note in best.notes)


def test_shares_of_a_whole_get_no_huge_opposite_coefficients():
    rng = np.random.default_rng(0)
    X = rng.dirichlet([2, 2, 2], 60)
    found = symciper.discover(X, X @ [1, 3, 7] + 5 * X[:, 0] * X[:, 1] + 0.01 * rng.normal(size=60))
    assert found.best.size <= 4 and np.abs(found.best.coefficients).max() < 20


@pytest.mark.parametrize("options", [{}, {"score": symciper.scores.Proper(1e-4, 8)}], ids=["nml", "proper"])
def test_precision_is_met_by_few_terms(options):
    x = np.linspace(0, 1, 200)
    found = [symciper.discover(x, np.exp(3 * x), precision=precision, **options) for precision in (0.1, 1e-3)]
    assert found[0].best.rmse <= 0.1 and found[1].best.rmse <= 1e-3 and found[0].best.size < found[1].best.size < 8
    assert {result.stop_reason for result in found} == {"precision"}


def test_a_precision_below_the_noise_is_reported(planted):
    found = symciper.discover(planted, "y", precision=1e-6)
    assert set(found.best.terms) == LAW and "was not reached" in found.notes[0]


def test_the_default_cap_is_reported_and_can_be_raised():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 62))
    y, options = X.sum(axis=1) + 0.01 * rng.normal(size=400), {"max_degree": 1, "beam_width": 1}
    capped = symciper.discover(X, y, **options)
    assert (capped.best.size, capped.stop_reason) == (60, "max_size") and "default cap of 60" in capped.notes[0]
    raised = symciper.discover(X, y, max_size=62, **options)
    assert (raised.best.size, raised.stop_reason, raised.notes) == (62, "converged", ())


def test_a_shortage_of_rows_is_not_called_the_default_cap(planted):
    assert symciper.discover(planted, "y", sample_weight=np.full(80, 0.03)).stop_reason == "converged"


def test_the_front_and_the_runners_up_are_what_they_say(planted):
    found = symciper.discover(planted, "y")
    assert found.best in found.front and found.front[0].size == 0
    assert all(short.size < long.size and short.rmse > long.rmse for short, long in itertools.pairwise(found.front))
    bits = [model.bits for model in (found.best, *found.runners_up)]
    assert bits == sorted(bits) and len({model.structure for model in (found.best, *found.runners_up)}) == len(bits) > 5
    for model in (*found.front, *found.runners_up):
        errors = model.predict(planted) - planted["y"]
        assert (model.rmse, model.max_error) == pytest.approx((np.sqrt(np.mean(errors**2)), np.abs(errors).max()))


def test_the_race_returns_the_better_polynomial_in_fewer_fits():
    rng = np.random.default_rng(4)
    X = rng.uniform(-1, 1, (600, 6))
    y = np.sin(2 * X * np.roll(X, 1, axis=1)).sum(axis=1) + rng.normal(0, 0.05, 600)
    raced, plain, centred = (symciper.discover(X + 10, y, center=how, guard=False) for how in ("auto", False, True))
    assert raced.best.terms == centred.best.terms and centred.best.bits < plain.best.bits
    assert raced.stats.fitted < 0.8 * (plain.stats.fitted + centred.stats.fitted)
