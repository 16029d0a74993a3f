"""The shortcuts of the search for polynomials give what the long way gives. All data is simulated."""

import itertools

import numpy as np
import pytest

import symciper
from symciper.algebra.constraints import Constraints
from symciper.algebra.refinement import EXTENDED, Refiner
from symciper.algebra.terms import Atom, power
from symciper.data.table import prepare
from symciper.fitting.linear import upper
from symciper.fitting.model_class import ModelClass
from symciper.fitting.problem import Problem
from symciper.request.alphabets import build_polynomial_alphabet


def fit_columns(X, y, subsets):
    table = prepare(X, y)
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
    np.testing.assert_allclose(np.abs(upper(matrix)), np.abs(np.linalg.qr(matrix, mode="r")), atol=1e-11)


def test_each_low_monomial_is_screened_once():
    rng = np.random.default_rng(3)
    alphabet = build_polynomial_alphabet(prepare(rng.normal(size=(20, 3)), rng.normal(size=20)))
    grid = Refiner(EXTENDED, alphabet, Constraints(max_degree=4)).build_move_table(())
    terms = [dict(grid.incoming(column)) for column in range(len(grid.products))]
    exponents = [tuple(term.get(Atom(column), 0) for column in range(3)) for term in terms]
    assert sorted(exponents) == [powers for powers in itertools.product(range(5), repeat=3) if 0 < sum(powers) <= 4]


def test_the_race_returns_the_better_polynomial_in_fewer_fits():
    rng = np.random.default_rng(4)
    X = rng.uniform(-1, 1, (600, 6))
    y = np.sin(2 * X * np.roll(X, 1, axis=1)).sum(axis=1) + rng.normal(0, 0.05, 600)
    raced, plain, centred = (symciper.discover(X + 10, y, center=how, guard=False) for how in ("auto", False, True))
    assert raced.best.terms == centred.best.terms and centred.best.bits < plain.best.bits
    assert raced.stats.fitted < 0.8 * (plain.stats.fitted + centred.stats.fitted)
