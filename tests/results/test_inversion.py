"""Inverting a model gives the input for a value, or says why it cannot."""

import math
import warnings

import numpy as np
import pytest

from symciper import SymciperWarning
from tests.formula.decay import X, fitted

pytestmark = pytest.mark.filterwarnings("error::symciper.SymciperWarning")


@pytest.mark.parametrize(
    ("formula", "parameters", "x", "function", "wanted"),
    [
        ("a/(x - b)", "a,b", X, lambda x: 1 / (x - 5.01), [4, 5.00999, 5.01001, 9]),
        ("a*sqrt(x - b)", "a,b", X, lambda x: np.sqrt(x - 0.05), [0.050001, 3]),
        ("exp((b - x)/a)", "a,b", 1.7e9 + X, lambda x: np.exp(1.7e9 - x), 1.7e9 + np.array([0.7, 2.3, 3.5])),
        ("log(x)", None, X, np.log, [1e-9, 1, 1e9]),
        ("x + x^3", None, X, lambda x: x + x**3, [-2, 3]),
    ],
    ids=["pole", "end of the domain", "far origin", "law", "polynomial"],
)
def test_inverting_undoes_the_function(formula, parameters, x, function, wanted):
    model = fitted(parameters, x, function(x), formula)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*outside the range")
        found = model.invert(function(np.array(wanted)))
    assert found == pytest.approx(wanted, rel=1e-8 if x is X else 1e-14)


def test_no_input_or_several():
    parabola, kink = fitted(None, y=(X - 5) ** 2, formula="x + x^2"), fitted("b", X, abs(X - 5) + X, "abs(x - b) + x")
    for model, value, message in ((parabola, 4, "more than one"), (parabola, -1, "no 'x'"), (kink, 5, "more than one")):
        with pytest.warns(SymciperWarning, match=message):
            assert np.isnan(model.invert(value)).all()
    with pytest.warns(SymciperWarning, match="no 'x'"):
        assert np.isnan(fitted().invert([math.inf, math.nan, 1])).all()
