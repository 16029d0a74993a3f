"""The solver and the derivatives that it is given, against SciPy and finite differences. All data is simulated."""

import json

import numpy as np
import pytest
import zoo
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import least_squares

import symciper
from symciper.algebra.equation import Equation
from symciper.algebra.links import IDENTITY, LOG_RATE, LOGIT
from symciper.algebra.notation import Column, Notation
from symciper.algebra.terms import compound, power
from symciper.fitting.linearization import evaluate
from symciper.fitting.solver import Solver

DECAY = compound("exp(k0*u0)", zoo.A, numbers=[-0.7])
NESTED = compound("sin(k0*u0 + k1*u1 + k2)", power(DECAY, 2), zoo.B, numbers=[1.5, 0.9, 0.2])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(0.2, 1), st.floats(3, 9), st.integers(0, 99))
def test_two_decays_reach_scipys_minimum_from_any_amplitudes(slow, fast, seed):
    t = np.linspace(0, 4, 60)
    y = 2 * np.exp(-slow * t) + 5 * np.exp(-fast * t) + np.random.default_rng(seed).normal(0, 0.01, 60)

    def rows(numbers):
        decays = np.exp(-np.outer(numbers[2:], t))
        return np.vstack([decays, -t * decays * numbers[:2, None], y - numbers[:2] @ decays]).T

    solver = Solver(np.array([0, 1]), np.array([2, 3]), steps=60, share=1e-12)
    found = solver.solve(rows, np.array([-1e6, 1e-6, slow / 2, 2 * fast]))
    best = least_squares(lambda numbers: rows(numbers)[:, -1], [2, 5, slow, fast], xtol=1e-14, ftol=1e-14)
    assert found.loss == pytest.approx(2 * best.cost, rel=1e-8)


@pytest.mark.parametrize("link", [IDENTITY, LOG_RATE, LOGIT], ids=lambda link: link.name)
def test_derivatives_reach_numbers_at_any_depth(link):
    below = compound("1 + k0*u0", power(NESTED), numbers=[0.3])
    terms = (power(DECAY) + power(NESTED, 2), power(below, -0.5))
    equation = Equation(Notation((Column("a"), Column("b"))), terms, (2.0, 0.3), 1.0, link)
    inputs, numbers = np.random.default_rng(0).uniform(1, 2, (2, 20)), np.array(equation.parameters)
    ends = [
        [evaluate(equation.with_parameters(numbers + sign * step), inputs).value for sign in (1, -1)]
        for step in 1e-6 * np.eye(8)
    ]
    np.testing.assert_allclose(evaluate(equation, inputs).jacobian(), [(a - b) / 2e-6 for a, b in ends], atol=1e-7)


def test_a_nested_law_is_fitted_and_saved(tmp_path):
    model, inputs, _ = zoo.law(lambda a, b: 2 * np.sin(1.4 * np.exp(-1.2 * a) + b + 0.3), [power(NESTED)], share=0)
    model.save(path := tmp_path / "model.json")
    saved = json.loads(path.read_text())
    assert str(symciper.load(path)) == str(model) and model.rmse < 1e-12
    assert (saved["format"], saved["uses"]) == (3, ["nested atoms"])
    np.testing.assert_array_equal(symciper.load(path).predict(inputs), model.predict(inputs))
    path.write_text(json.dumps(saved | {"uses": ["time travel"]}))
    with pytest.raises(symciper.InputError, match="uses 'time travel'.*Upgrade"):
        symciper.load(path)
