import numpy as np
import pytest


@pytest.fixture
def planted():
    """Simulated columns a, b, c and y = 1 + 2*a^2 - 3*a*b, with noise of 0.01."""
    rng = np.random.default_rng(0)
    a, b, c = rng.uniform(-2, 2, (3, 80))
    return {"a": a, "b": b, "c": c, "y": 1 + 2 * a**2 - 3 * a * b + 0.01 * rng.normal(size=80)}
