"""Notes name what could go wrong between the rows, and terms that rest on one row. Tables are simulated."""

import numpy as np

import symciper


def test_hazards_between_the_rows_are_named():
    x = np.append(np.linspace(0, 1, 30), [4, 10])
    y = np.sqrt(x) + np.random.default_rng(0).normal(0, 0.01, 32)
    assert "swings between its rows" in " ".join(symciper.fit({"x": x}, y, "(1 + x + x^2)^3").notes)
    assert "has a pole" in symciper.fit({"x": x}, y, "1/(x - 2)").notes[0]
    assert "has a pole" in symciper.fit({"x": x}, y, "tan(x)").notes[0]
    assert symciper.fit({"x": x}, y, "sqrt(x)").notes == ()


def test_a_term_that_rests_on_one_row_is_named(planted):
    rare = np.arange(80) == 7
    found = symciper.discover(planted | {"z": 1.0 * rare, "y": planted["y"] + 3 * rare}, "y", noise="absolute")
    assert "The term z rests on one row" in found.notes[-2] and found.verdict == "ambiguous"
