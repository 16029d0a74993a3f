"""Linear and nonlinear least squares, against exact arithmetic, NIST's values, SciPy and finite differences."""

import json

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import least_squares

import symciper
from symciper import InputError, SymciperWarning
from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY, LOG_RATE, LOGIT
from symciper.algebra.notation import Column, Notation
from symciper.algebra.terms import Atom, compound, multiply, power
from symciper.data.table import prepare_table
from symciper.fitting import periodogram
from symciper.fitting.identifiability import Identifiability, is_identifiable
from symciper.fitting.least_squares import invert_factor, solve_scaled
from symciper.fitting.linear import factor_matrix
from symciper.fitting.linearization import evaluate
from symciper.fitting.model_class import ModelClass
from symciper.fitting.problem import Problem
from symciper.fitting.solver import Solver
from symciper.request.alphabets import build_polynomial_alphabet
from tests import paths, zoo

NIST = paths.PUBLIC_DATA / "nist"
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


X = np.linspace(1, 2, 9)
DESIGN = np.random.default_rng(0).normal(size=(20, 3))
UNITS = np.array([1e-30, 1, 1e30])


def test_dependent_derivatives_are_not_identifiable():
    assert is_identifiable(np.c_[X, 1e9 * X**2])
    assert is_identifiable(np.empty((9, 0)))
    assert not is_identifiable(np.c_[X, X**2, 3 * X])
    assert not is_identifiable(np.c_[X, 0 * X])
    assert not is_identifiable(DESIGN[:2])


def test_the_covariance_is_the_inverse_of_the_cross_products():
    root = Identifiability(DESIGN * UNITS).compute_covariance_root() * UNITS[:, None]
    assert root @ root.T == pytest.approx(np.linalg.inv(DESIGN.T @ DESIGN))


@pytest.mark.parametrize(("gap", "noise", "expected"), [(0, 1e-12, True), (1e-4, 0.1, True), (1e-4, 1e-9, False)])
def test_only_numbers_that_make_up_for_each_other_are_confounded(gap, noise, expected):
    jacobian = np.c_[DESIGN[:, 0], DESIGN[:, 1], DESIGN[:, 0] + gap * DESIGN[:, 2], np.zeros(20)]
    assert Identifiability(jacobian).find_confounded(noise, np.ones(4)).tolist() == [expected, False, expected, False]


def test_a_solve_does_not_depend_on_units_or_on_a_column_of_zeros():
    targets = np.random.default_rng(1).normal(size=(20, 2))
    found = solve_scaled(np.c_[DESIGN * UNITS, np.zeros(20)], targets)
    assert found[:3] * UNITS[:, None] == pytest.approx(np.linalg.solve(DESIGN.T @ DESIGN, DESIGN.T @ targets))
    assert found[3] == pytest.approx([0, 0])


def test_a_triangle_is_inverted_unless_it_is_singular():
    factor = np.linalg.qr(DESIGN * UNITS, mode="r")
    assert factor @ invert_factor(factor) == pytest.approx(np.eye(3))
    assert invert_factor(factor[:2]) is None
    assert invert_factor(np.array([[1.0, 2.0], [0.0, 0.0]])) is None


DECAY = compound("exp(k0*u0)", zoo.A, parameters=[-0.7])
NESTED = compound("sin(k0*u0 + k1*u1 + k2)", power(DECAY, 2), zoo.B, parameters=[1.5, 0.9, 0.2])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(0.2, 1), st.floats(3, 9), st.integers(0, 99))
def test_two_decays_reach_scipys_minimum_from_any_amplitudes(slow, fast, seed):
    t = np.linspace(0, 4, 60)
    y = 2 * np.exp(-slow * t) + 5 * np.exp(-fast * t) + np.random.default_rng(seed).normal(0, 0.01, 60)

    def rows(numbers):
        decays = np.exp(-np.outer(numbers[2:], t))
        return np.vstack([decays, -t * decays * numbers[:2, None], y - numbers[:2] @ decays]).T

    solver = Solver(np.array([0, 1]), np.array([2, 3]), max_steps=60, tolerance=1e-12)
    found = solver.solve(rows, np.array([-1e6, 1e-6, slow / 2, 2 * fast]))
    best = least_squares(lambda numbers: rows(numbers)[:, -1], [2, 5, slow, fast], xtol=1e-14, ftol=1e-14)
    assert found.loss == pytest.approx(2 * best.cost, rel=1e-8)


@pytest.mark.parametrize("link", [IDENTITY, LOG_RATE, LOGIT], ids=lambda link: link.name)
def test_derivatives_reach_numbers_at_any_depth(link):
    below = compound("1 + k0*u0", power(NESTED), parameters=[0.3])
    terms = (power(DECAY) + power(NESTED, 2), power(below, -0.5))
    equation = Equation(Notation((Column("a"), Column("b"))), terms, (2.0, 0.3), 1.0, link)
    inputs, numbers = np.random.default_rng(0).uniform(1, 2, (2, 20)), np.array(equation.parameters)
    ends = [
        [evaluate(equation.with_parameters(numbers + sign * step), inputs).value for sign in (1, -1)]
        for step in 1e-6 * np.eye(8)
    ]
    np.testing.assert_allclose(
        evaluate(equation, inputs).compute_jacobian(), [(a - b) / 2e-6 for a, b in ends], atol=1e-7
    )


def test_a_nested_law_is_fitted_and_saved(tmp_path):
    model, inputs, _ = zoo.law(lambda a, b: 2 * np.sin(1.4 * np.exp(-1.2 * a) + b + 0.3), [power(NESTED)], share=0)
    model.save(path := tmp_path / "model.json")
    saved = json.loads(path.read_text())
    assert str(symciper.load(path)) == str(model) and model.rmse < 1e-12
    assert (saved["format"], saved["uses"]) == (3, ["nested atoms", "likelihood"])
    np.testing.assert_array_equal(symciper.load(path).predict(inputs), model.predict(inputs))
    path.write_text(json.dumps(saved | {"uses": ["time travel"]}))
    with pytest.raises(symciper.InputError, match="uses 'time travel'.*Upgrade"):
        symciper.load(path)


NOTATION = Notation((Column("a"), Column("b")))
INPUTS = np.random.default_rng(0).uniform(1, 3, (2, 120))


def random_term(rng, depth, shared):
    """Return a product of columns and of fitted functions, some of which stand in other places too."""
    term = multiply(power(Atom(0), int(rng.integers(0, 3))), power(Atom(1), int(rng.choice([-1, 1]))))
    for _ in range(rng.integers(0, 3) if depth else 0):
        if not shared or rng.random() < 0.7:
            shape = rng.choice(["exp(k0*u0)", "1 + k0*u0", "1 + exp(k0*u0 + k1)"])
            numbers = rng.uniform(0.01, 0.05, shape.count("k"))
            shared.append(compound(str(shape), random_term(rng, depth - 1, shared), parameters=numbers))
        term = multiply(term, power(shared[rng.integers(len(shared))], float(rng.choice([1, -1, 0.5, 2]))))
    return term


@pytest.mark.parametrize("seed", range(12))
def test_a_compiled_equation_has_sympys_values_and_the_slopes_of_differences(seed):
    rng, shared = np.random.default_rng(seed), []
    terms = tuple({random_term(rng, 2, shared) for _ in range(3)})
    equation = Equation(NOTATION, terms, tuple(rng.normal(size=len(terms))), 0.7 if seed % 2 else None)
    tangent = evaluate(equation, INPUTS)
    np.testing.assert_allclose(
        tangent.value, sympy.lambdify(NOTATION.symbols, equation.build_expr())(*INPUTS), rtol=1e-10
    )
    for row, step in zip(tangent.compute_jacobian(), 1e-7 * np.eye(len(equation.parameters)), strict=True):
        above, below = (
            evaluate(equation.with_parameters(equation.parameters + s), INPUTS).value for s in (step, -step)
        )
        np.testing.assert_allclose(row, (above - below) / 2e-7, rtol=1e-4, atol=1e-6 * np.abs(tangent.value).max())


def test_the_periodogram_is_the_fourier_sum_in_two_dimensions():
    x, y = (INPUTS - INPUTS.min(axis=1, keepdims=True)) / np.ptp(INPUTS, axis=1, keepdims=True)
    values = np.sin(2 * np.pi * (3 * y - 2 * x) + 1)
    (heights,) = periodogram.compute_periodogram(np.array([[x, y]]), values, 16)
    expected = np.abs(values @ np.exp(2j * np.pi * (3 * y - 2 * x))) ** 2 / (values @ values)
    assert (
        heights[-2 * periodogram.OVERSAMPLING, 3 * periodogram.OVERSAMPLING]
        == heights.max()
        == pytest.approx(expected, rel=0.03)
    )


def fit_columns(X, y, subsets):
    table = prepare_table(X, y)
    problem = Problem(table, ModelClass(build_polynomial_alphabet(table)))
    return problem.fit([tuple(power(Atom(column)) for column in subset) for subset in subsets])


def test_structures_that_share_most_terms_get_their_own_least_squares_fits():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (80, 13))
    y = X @ rng.normal(size=13) + rng.normal(size=80)
    subsets = [[*range(9), *own] for own in ([], [9], [10, 12], [9, 10, 11, 12])]
    for subset, (fit,) in zip(subsets, fit_columns(X, y, subsets), strict=True):
        numbers, (rss,), *_ = np.linalg.lstsq(np.column_stack([np.ones(80), X[:, subset]]), y, rcond=None)
        assert [fit.equation.intercept, *fit.equation.coefficients] == pytest.approx(numbers, rel=1e-9)
        assert fit.loss == pytest.approx(rss, rel=1e-10)


@pytest.mark.parametrize(
    ("dependent", "fitted"), [(9, [True, False, True, False]), (11, [True, True, True, False]), (8, [False] * 4)]
)
def test_dependent_terms_are_refused_whether_shared_or_not(dependent, fitted):
    rng = np.random.default_rng(1)
    X = rng.uniform(1, 3, (80, 12))
    X[:, dependent] = 0.3 * X[:, 0] + 0.7 * X[:, dependent - 1]
    subsets = [[*range(9), *own] for own in ([], [9], [10], [9, 10, 11])]
    assert list(map(bool, fit_columns(X, rng.normal(size=80), subsets))) == fitted


def test_a_tall_matrix_has_the_same_factor_in_slices():
    matrix = np.random.default_rng(2).normal(size=(2563, 7))  # its last slice has fewer rows than columns
    np.testing.assert_allclose(np.abs(factor_matrix(matrix)), np.abs(np.linalg.qr(matrix, mode="r")), atol=1e-11)
