"""A few outlying rows do not buy a high degree that blows up on new ones. All data is simulated."""

import numpy as np
import pytest

import symciper


def skewed(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(0, 1, (rows, 2))
    return X, 3 * np.log1p(X[:, 0]) + np.sqrt(X[:, 1]) + rng.normal(0, 0.3, rows)


@pytest.mark.parametrize("rows", [200, 20_000])  # the larger table is scouted on a sample
def test_a_long_tail_holds_the_degree_down(rows):
    found = symciper.discover(*skewed(rows, 1), language="polynomial")
    bold = symciper.discover(*skewed(rows, 1), max_degree=12).best
    X, y = skewed(50_000, 2)
    assert np.std(found.best.predict(X) - y) < np.std(y) < np.std(bold.predict(X) - y)
    assert "leans on a few outlying rows" in found.notes[0]


def test_a_true_high_degree_stays():
    X, _ = skewed(200, 1)
    found = symciper.discover(X, X[:, 0] ** 4 + X[:, 1] + np.random.default_rng(3).normal(0, 0.3, 200))
    assert str(found.best.structure) == "x0**4 + x1" and not found.notes


def test_the_guard_is_a_choice_of_its_own():
    guarded = symciper.discover(*skewed(200, 1), language="polynomial").best
    assert symciper.discover(*skewed(200, 1), max_degree=100, guard=True).best.terms == guarded.terms
    assert symciper.discover(*skewed(200, 1), language="polynomial", guard=False).best.degree > guarded.degree
