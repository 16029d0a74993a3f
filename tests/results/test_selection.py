"""Selecting a model from the front, by size or by error."""

import numpy as np
import pytest

import symciper
from tests import zoo


@pytest.fixture(scope="module")
def calibration():
    x = np.linspace(-1, 1, 80)
    return x, symciper.discover({"x": x}, zoo.noisy(np.exp(x), 1e-5), language="polynomial")


def test_select_takes_the_shortest_that_is_good_enough(calibration):
    x, found = calibration
    worst = {model: np.abs(model.predict(x) - zoo.noisy(np.exp(x), 1e-5)).max() for model in found.front}
    assert found.select(max_error=0.01) is min((m for m in worst if worst[m] <= 0.01), key=lambda m: m.size)
    assert found.select(rmse=found.front[2].rmse) is found.front[2]
    assert found.select(max_size=2) is found.front[2]
    assert found.select(max_size=99) is found.best


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ({}, "Say what"),
        ({"rmse": "1"}, "rmse must be a number"),
        ({"max_size": -1}, "max_size must be a number"),
        ({"max_error": 0}, "The nearest has size"),
        ({"max_size": 1, "rmse": 0.01}, r"One of size \d does"),
    ],
)
def test_select_says_why_it_cannot(calibration, wish, message):
    with pytest.raises(symciper.InputError, match=message):
        calibration[1].select(**wish)
