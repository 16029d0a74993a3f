"""Kinks, steps and trees, against brute force and planted answers. All tables are simulated."""

import itertools
import math

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import symciper
from symciper import InputError, SymciperWarning
from symciper.algebra.shapes.breaks import BREAKS
from symciper.algebra.terms import ONE, Atom, power
from symciper.fitting.problem import Problem
from symciper.fitting.screen import compute_move_losses
from symciper.piecewise.break_screen import ColumnBreakpoints, screen_breaks
from symciper.piecewise.breakpoints import StepProfile, choose_round_between
from symciper.piecewise.leaves import TreeData
from symciper.piecewise.settings import PiecewiseSettings
from symciper.piecewise.space import PiecewiseSpace
from symciper.request.options import Options
from symciper.request.request import Request, read_user_table
from tests.pictures import assert_legible, texts


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    return rng, dict(zip("abc", rng.uniform(0, 10, (3, rows)), strict=True))


def squares(columns, y):
    design = np.column_stack([np.ones(len(y)), *columns])
    return np.square(y - design @ np.linalg.lstsq(design, y, rcond=None)[0]).sum()


def bent(seed, place=6.13, rows=80):
    rng, X = table(rows, seed)
    return X, 3 + 2 * X["a"] + 5 * np.maximum(X["a"] - place, 0) + rng.normal(0, 0.3, rows)


def stepped(seed, place=4.2, rows=150):
    rng, X = table(rows, seed)
    return X, X["c"] + 6 * (X["a"] > place) + rng.normal(0, 0.3, rows)


def regimes(rows=400):
    rng, X = table(rows)
    X["site"] = rng.choice(["north", "south", "west"], rows)
    truth = np.where(X["a"] <= 4, 1 + X["c"] ** 2, np.where(X["site"] == "south", 90 - 7 * X["b"], X["b"] * X["c"]))
    return X, truth + rng.normal(0, 0.3, rows)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_the_screen_picks_the_break_that_fitting_them_all_would(seed):
    X, y = bent(seed, rows=60)
    request = Request(read_user_table(X, y, options := Options(language="piecewise", intercept=True)), options)
    problem = Problem(request.table, PiecewiseSpace(request.noises[0]).build_model_class(request))
    stems, places = [ONE, power(Atom(1))], np.linspace(2, 8, 7)
    ((parent,),) = problem.fit([(power(Atom(0)),)])
    found = screen_breaks(problem, parent, stems, [ColumnBreakpoints(0, places, np.zeros(7, bool))], 2)
    misfits = compute_move_losses(found.projections, hopeful=False)[-1, :-1]
    assert len(misfits) == len(stems) * len(BREAKS)
    a = X["a"]
    pieces = [lambda k: np.maximum(a - k, 0), lambda k: np.maximum(k - a, 0), lambda k: a > k, lambda k: a <= k]
    for stem, shape, place, misfit in zip(
        found.stem_indices, found.shape_indices, found.breakpoint_indices, misfits, strict=True
    ):
        tried = [squares([a, pieces[shape](k) * [1, X["b"]][stem]], y) for k in places]
        assert tried[place] == pytest.approx(min(tried)) and misfit == pytest.approx(min(tried), rel=1e-5)


@given(st.floats(-1e9, 1e9), st.floats(-1e9, 1e9))
@settings(derandomize=True)
def test_a_step_lies_between_its_rows(one, other):
    low, high = sorted((one, other))
    assert low == high or low <= choose_round_between(low, high) < high


def test_a_step_that_could_be_anywhere_in_a_gap_has_the_error_of_a_uniform_distribution():
    gaps = StepProfile.from_gains(np.array([0.0, 1, 4, 5]), np.array([-1e3, -1e3, 1e3, 1e3]))
    assert gaps.find_best_breakpoint() == 2 and gaps.compute_standard_error(2.5, 1.0) == pytest.approx(
        3 / math.sqrt(12)
    )


def test_a_kink_is_where_least_squares_puts_it():
    optimize = pytest.importorskip("scipy.optimize")
    X, y = bent(1)
    model = symciper.discover(X, y, language="piecewise").best
    values, spread = optimize.curve_fit(
        lambda a, c, s, t, k: c + s * a + t * np.maximum(a - k, 0), X["a"], y, [3, 2, 5, 6.13]
    )
    (kink,) = model.breaks["a"]
    assert kink.value == pytest.approx(values[3]) and kink.standard_error == pytest.approx(spread[3, 3] ** 0.5, 1e-3)
    assert model.coefficients == pytest.approx(values[1:3]) and "max(a - 6." in str(model)
    assert model.expr.has(sympy.Max) and model.rules == ((sympy.true, model.expr),)


@pytest.mark.parametrize(("make", "place"), [(bent, 6.13), (stepped, 4.2)])
@pytest.mark.slow
def test_intervals_hold_the_true_break(make, place):
    found = [symciper.discover(*make(seed), language="piecewise").best.breaks["a"] for seed in range(6)]
    assert sum(len(own) == 1 and own[0].low < place < own[0].high for own in found) >= 5


@pytest.mark.parametrize("make", [bent, stepped])
def test_a_refit_moves_the_break(make):
    model = symciper.discover(*make(0), language="piecewise").best.refit(*make(1, place=5.0))
    assert model.breaks["a"][0].value == pytest.approx(5, abs=0.15) and model.rmse < 0.4


def test_exact_rows_give_the_exact_break():
    x = np.linspace(0, 1, 41)
    model = symciper.discover({"x": x}, 2 - 7 * np.maximum(x - 0.4321, 0), language="piecewise").best
    assert model.size == 1 and model.breaks["x"][0].value == pytest.approx(0.4321, abs=1e-9)


@pytest.mark.parametrize("language", ["piecewise", "tree"])
@pytest.mark.parametrize("seed", range(3))
def test_breaks_are_not_bought_by_noise_or_by_a_polynomial(language, seed):
    rng, X = table(150, seed)
    assert symciper.discover(X, rng.normal(size=150), language=language).best.size == 0
    smooth = symciper.discover(X, X["a"] ** 2 - 3 * X["b"] + rng.normal(size=150), language=language).best
    assert smooth.size == 2 and smooth.breaks == {}


def test_weights_count_as_copies_of_rows():
    (X, y), counts = bent(2), np.resize([1, 2, 3], 80)
    weighed = symciper.discover(X, y, language="piecewise", sample_weight=counts).best
    grid = np.linspace(5.9, 6.4, 2001)
    a, copied = np.repeat(X["a"], counts), np.repeat(y, counts)
    best = grid[np.argmin([squares([a, np.maximum(a - k, 0)], copied) for k in grid])]
    assert weighed.breaks["a"][0].value == pytest.approx(best, abs=1e-3)


def test_counts_and_wild_rows_have_breaks_too():
    rng, X = table(400)
    counts = rng.poisson(np.exp(0.5 + 0.6 * np.maximum(X["a"] - 5, 0)))
    model = symciper.discover(X, counts, language="piecewise", noise="counts").best
    assert model.breaks["a"][0].value == pytest.approx(5, abs=0.4)
    X, y = bent(3)
    y[17] += 200
    model = symciper.discover(X, y, language="piecewise").best
    assert model.outliers.tolist() == [17] and model.breaks["a"][0].value == pytest.approx(6.13, abs=0.15)


@pytest.mark.slow
def test_dask_finds_the_break_that_memory_does():
    pandas, dask = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    X, y = bent(4, rows=9000)
    frame = pandas.DataFrame(X | {"y": y})
    near, far = (symciper.discover(f, "y", language="piecewise").best for f in (frame, dask.from_pandas(frame, 3)))
    assert far.size == near.size == 2 and far.breaks["a"][0].value == pytest.approx(near.breaks["a"][0].value)


@pytest.mark.slow
def test_auto_takes_the_language_with_the_shortest_description():
    assert len(symciper.discover(*regimes(200), language="auto").best.rules) == 3
    assert list(symciper.discover(*bent(5), language="auto").best.breaks) == ["a"]


def test_a_trees_rules_part_the_rows_and_give_the_predictions():
    X, y = regimes()
    model = symciper.discover(X, y, language="tree").best
    assert len(model.rules) == 3 and model.size == 5 and isinstance(model.expr, sympy.Piecewise)
    rules = [sympy.lambdify(model.symbols, rule, "math") for rule in model.rules]
    for row, predicted in zip(zip(*X.values(), strict=True), model.predict(X), strict=True):
        assert [value for holds, value in (rule(*row) for rule in rules) if holds] == [pytest.approx(predicted)]


@pytest.mark.parametrize("limit", [{"max_size": 3}, {"max_degree": 1}])
def test_a_tree_keeps_within_limits(limit):
    model = symciper.discover(*regimes(200), language="tree", **limit).best
    assert model.size <= limit.get("max_size", 400) and model.degree <= limit.get("max_degree", 100)


@pytest.mark.parametrize("seed", range(3))
def test_a_decision_tree_has_the_lectures_code(seed):
    rng, X = table(400, seed)
    X["flag"] = rng.choice(["off", "on"], 400)
    y = (X["a"] > 5) ^ (X["flag"] == "on") ^ (rng.uniform(size=400) < 0.05)
    model = symciper.discover(X, y, language="tree").best
    leaves = [y[model.predict(X) == chance] for chance in np.unique(model.predict(X))]
    errors = sum(math.log2((len(own) + 1) * math.comb(len(own), own.sum())) for own in leaves)
    constant = -sum(count * math.log2(count / 400) for count in np.bincount(y))
    assert len(model.rules) == len(leaves) == model.code.coefficients == 4
    assert model.code.errors == pytest.approx(errors - constant)


@pytest.mark.parametrize("constant", [0.0, 5.0])
def test_a_leaf_is_a_least_squares_fit_with_a_constant_only_if_that_pays(constant):
    rng, X = table(100)
    values, y = np.column_stack([np.ones(100), *X.values()]), constant + 2 * X["b"] + rng.normal(0, 0.1, 100)
    stand = TreeData([ONE] * 4, values, np.full(4, 6.0), 4, y, np.ones(100), np.ones(100), 1e-20)
    leaf = stand.fit_leaf(np.arange(100), 3)
    assert leaf.term_indices == [0, 2][not constant :]
    assert leaf.coefficients == pytest.approx(np.linalg.lstsq(values[:, leaf.term_indices], y, rcond=None)[0])


@pytest.mark.parametrize(("language", "make"), [("piecewise", lambda: stepped(0)), ("tree", regimes)])
def test_exports_and_saved_files_agree_at_the_break_itself(language, make, tmp_path):
    X, y = make()
    model = symciper.discover(X, y, language=language).best
    place = model.breaks["a"][0].value
    rows = {name: values[[0, 0, 0]] for name, values in X.items()}
    rows["a"] = np.array([np.nextafter(place, 0), place, np.nextafter(place, 99)])
    below, at, above = predicted = model.predict(rows)
    assert at == pytest.approx(below) and abs(above - at) > 0.1
    exec(model.to_python(), namespace := {})
    assert namespace["predict"](**rows) == pytest.approx(predicted)
    model.save(tmp_path / "model.json")
    loaded = symciper.load(tmp_path / "model.json")
    assert (loaded.predict(rows) == predicted).all() and (loaded.breaks, loaded.rules) == (model.breaks, model.rules)


def test_the_picture_of_a_tree_has_each_test_and_leaf():
    pytest.importorskip("matplotlib").use("agg")
    figure = symciper.plot.tree(symciper.discover(*regimes(), language="tree")).figure
    assert_legible(figure)
    shown = [text.get_text() for text in texts(figure)]
    assert {"site[south]", "not site[south]"} <= set(shown) and sum(text.startswith("y = ") for text in shown) == 3
    with pytest.raises(InputError, match="no splits"):
        symciper.plot.tree(symciper.fit(*bent(0), "a"))


def test_a_formula_of_ones_own_may_have_a_kink_or_a_step():
    X, y = bent(1)
    found = symciper.discover(X, y, language="piecewise").best.breaks["a"][0]
    own = symciper.fit(X, y, "p + q*a + r*max(a - knee, 0)", parameters="p,q,r,knee").parameters["knee"]
    assert own[:2] == pytest.approx(found[:2], rel=1e-3)
    capped = symciper.fit(X, np.minimum(3 * X["a"], 20), "min(gain*a, top)", parameters="gain,top")
    assert [estimate.value for estimate in capped.parameters.values()] == pytest.approx([3, 20])
    with pytest.warns(SymciperWarning, match="A step has no slope, so 'edge'"):
        symciper.fit(*stepped(0), "p*c + q*[a > edge]", parameters="p,q,edge")


@pytest.mark.parametrize(
    ("language", "options"),
    [
        *itertools.product(["piecewise", "tree"], [{"refinement": "paper"}, {"center": True}]),
        ("tree", {"require": "a"}),
    ],
)
def test_options_that_cannot_go_with_breaks_are_refused(language, options):
    with pytest.raises(InputError, match=language):
        symciper.discover(*bent(0), language=language, **options)


def test_the_estimators_and_the_command_take_the_languages(tmp_path, capsys):
    pandas, _ = pytest.importorskip("pandas"), pytest.importorskip("sklearn")
    from symciper.command import main

    X, y = stepped(0)
    frame = pandas.DataFrame(X)
    assert symciper.CiperRegressor(language="piecewise").fit(frame, y).score(frame, y) > 0.99
    labels = np.where((X["a"] > 5) & (X["b"] < 7), "pass", "fail")
    assert symciper.CiperClassifier(language="tree").fit(frame, labels).score(frame, labels) == 1
    frame.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    assert main(["discover", str(tmp_path / "rows.csv"), "--target", "y", "--language", "piecewise"]) == 0
    assert "Break in a: 4." in capsys.readouterr().out


def test_with_no_degree_a_tree_has_the_mean_of_its_rows_in_each_leaf():
    X, y = stepped(0)
    predicted = symciper.discover(X, y, language="tree", max_degree=0).best.predict(X)
    assert len(means := np.unique(predicted)) > 3
    assert [y[predicted == mean].mean() for mean in means] == pytest.approx(means)


def test_a_smooth_bend_is_the_square_of_a_kink():
    rng, X = table(100)
    model = symciper.discover(X, np.maximum(X["a"] - 5, 0) ** 2 + rng.normal(0, 0.2, 100), language="piecewise").best
    assert model.size == 1 and model.breaks["a"][0].value == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("seed", range(2))
def test_a_vee_has_one_break_with_the_errors_of_least_squares(seed):
    from scipy.optimize import curve_fit

    def vee(x, left, right, place):
        return left * np.maximum(place - x, 0) + right * np.maximum(x - place, 0)

    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 20, 300)
    y = vee(x, 3, 2, 12) + rng.normal(0, 0.5, 300)
    model = symciper.discover({"x": x}, y, language="piecewise").best
    best, covariance = curve_fit(vee, x, y, [3, 2, 12])
    errors = np.sqrt(np.diag(covariance))
    (place,) = model.breaks["x"]
    assert place.value == pytest.approx(best[2], abs=0.05 * errors[2])
    assert [*sorted(model.standard_errors), place.standard_error] == pytest.approx(errors, rel=0.02)
    moved = model.refit({"x": x}, vee(x, 3, 2, 11.3))
    assert [one.value for one in moved.breaks["x"]] == pytest.approx([11.3])


def test_a_few_noisy_rows_in_a_corner_buy_no_product_of_kinks():
    rng = np.random.default_rng(4)
    X = rng.lognormal(0, 0.4, (2120, 6))
    truth = 3 * X[:, 0] + 8 * np.maximum(X[:, 1] - 1, 0) + 2 * X[:, 2]
    y = truth + rng.normal(0, 0.004 * truth**2.5)
    model = symciper.discover(X[:120], y[:120], language="piecewise", noise="absolute").best
    assert np.sqrt(np.mean(np.square(model.predict(X[120:]) - truth[120:]))) < 1.5  # with a product it is 2.3


def test_a_true_product_of_kinks_is_found_in_a_small_corner():
    rng, X = table(150)
    truth = X["c"] + np.maximum(X["a"] - 6, 0) * np.maximum(X["b"] - 6, 0)
    model = symciper.discover(X, truth + rng.normal(0, 0.2, 150), language="piecewise").best
    assert model.size == 2
    assert model.predict({"a": [10], "b": [10], "c": [0]}) == pytest.approx([16], rel=0.05)


def test_a_product_of_kinks_on_a_grid_pays_nothing_for_its_corner(monkeypatch):
    a, b = np.array(list(itertools.product(range(12), repeat=2)), dtype=float).T
    y = np.maximum(a - 6.5, 0) * np.maximum(b - 6.5, 0) + np.random.default_rng(0).normal(0, 0.2, len(a))
    charged = symciper.discover({"a": a, "b": b}, y, language="piecewise").best
    monkeypatch.setattr("symciper.piecewise.scorer.PIECEWISE_SETTINGS", PiecewiseSettings(corner_bits=0))
    free = symciper.discover({"a": a, "b": b}, y, language="piecewise").best
    assert len(charged.breaks) == 2 and charged.bits == pytest.approx(free.bits)
