"""Discovered systems that the tests of this folder share."""

import numpy as np
import pytest

from symciper import discover_dynamics
from tests.dynamics.systems import DRIVEN, PREY, T, solved


@pytest.fixture(scope="package")
def prey():
    return discover_dynamics(solved(PREY, [6, 1], noise=0.01), T)


@pytest.fixture(scope="package")
def spring():
    """A forced spring of which only the position was measured, under names that need escaping."""
    table = {"t (s)": T, "R&D */": solved(DRIVEN, [1, 0])["x"], "state": np.sin(T)}
    return discover_dynamics(table, "t (s)", controls="state", order=2)
