"""Fits with a value for each group, against SciPy's dense solver."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import least_squares

import symciper
from symciper import Parameter


@pytest.mark.parametrize("seed", range(4))
def test_values_and_errors_are_those_of_a_dense_fit(seed):
    rng = np.random.default_rng(seed)
    run, day, t = rng.integers(0, 7, 150), rng.integers(0, 3, 150), rng.uniform(0, 5, 150)

    def predict(values):
        return values[:7][run] * np.exp(-values[7:14][run] * t) + values[14:17][day] * t + values[17]

    truth = np.concatenate([rng.uniform(5, 9, 7), rng.uniform(0.5, 2, 7), rng.uniform(0, 1, 3), [2]])
    y = predict(truth) + rng.normal(0, 0.05, 150)
    dense = least_squares(lambda values: predict(values) - y, truth, jac="3-point", xtol=1e-14, ftol=1e-14)
    errors = np.sqrt(np.diag(np.linalg.inv(dense.jac.T @ dense.jac)) * 2 * dense.cost / (150 - 18))

    parameters = {"a": Parameter(by="run"), "k": Parameter(by="run"), "b": Parameter(by="day"), "c": None}
    model = symciper.fit({"run": run, "day": day, "t": t}, y, "a*exp(-k*t) + b*t + c", parameters=parameters)
    assert [estimate.value for estimate in model.parameters.values()] == approx(dense.x, rel=1e-5)
    assert [estimate.standard_error for estimate in model.parameters.values()] == approx(errors, rel=1e-4)


def test_a_thousand_groups_are_fitted():
    rng = np.random.default_rng(0)
    run, x = np.repeat(np.arange(1000), 10), rng.uniform(0, 1, 10_000)
    y = rng.normal(0, 3, 1000)[run] + 2 * x + rng.normal(0, 0.1, 10_000)
    model = symciper.fit({"run": run, "x": x}, y, "a + b*x", parameters={"a": Parameter(by="run"), "b": None})
    within = [values - values.reshape(1000, 10).mean(axis=1)[run] for values in (x, y)]
    assert model.parameters["b"].value == approx(within[0] @ within[1] / (within[0] @ within[0]))
