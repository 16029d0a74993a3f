"""Laws that were saved with a link or a denominator open as the same functions, with the same uncertainty.

Version 0.2.0 fitted the fixtures to simulated rows. What it then gave for each is in ``links/expected.txt``.
"""

import json

import numpy as np
import pytest
import sympy

import symciper
from symciper.algebra.exact import Exact
from tests import paths, zoo

RECORD = json.loads((paths.FIXTURES / "links" / "expected.txt").read_text(encoding="utf-8"))
ROWS, EXPECTED = RECORD["rows"], RECORD["models"]


def load(name):
    return symciper.load(paths.FIXTURES / "links" / f"{name}-2.json")


def assert_as_before(model, expected):
    np.testing.assert_allclose(model.predict(ROWS), expected["predictions"], rtol=1e-13)
    low, high = model.predict_interval(ROWS)
    np.testing.assert_allclose([low, high], [expected["low"], expected["high"]], rtol=1e-12)
    summary = model.summary()
    assert (summary.freedom, model.bits, model.length) == (expected["freedom"], expected["bits"], expected["length"])
    if model.size:  # a constant alone moves to the target's scale
        assert [row.value for row in summary.rows] == expected["values"]
        assert [row.standard_error for row in summary.rows] == expected["errors"]


@pytest.mark.parametrize("file", EXPECTED)
def test_an_old_law_is_as_it_was_and_stays_so_when_saved_again(file, tmp_path):
    model, path = symciper.load(paths.FIXTURES / file), tmp_path / "model.json"
    assert_as_before(model, EXPECTED[file])
    model.save(path)
    saved = json.loads(path.read_text(encoding="utf-8"))
    assert saved["format"] == 3 and "denominator" not in saved
    assert saved["link"] == ("log(y)" if "log-rate" in file else "y")
    assert_as_before(symciper.load(path), EXPECTED[file])


@pytest.mark.parametrize("file", EXPECTED)
def test_an_old_law_is_refitted_to_new_rows(file):
    model, rng = symciper.load(paths.FIXTURES / file), np.random.default_rng(1)
    rows = zoo.columns("ab", rows=600) | {"site": np.resize(["north", "south", "west"], 600).astype(object)}
    truth, noise = model.predict(rows), model.summary().noise
    if noise == "counts":
        y = rng.poisson(truth)
    elif noise == "binomial":
        y = rng.binomial(1, truth)
    else:
        y = truth + model.rmse * rng.normal(size=600)
    refitted = model.refit(rows, y)
    assert refitted.rows == 600 and list(refitted.parameters) == list(model.parameters)
    for name, new in refitted.parameters.items():
        assert 0 < abs(new.value - model.parameters[name].value) < 4 * new.standard_error


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ratio", "(2.001593*a + 1.00025*b + 1.50094*site[south])/(1 + 0.7011*a + 0.500121*a*b)"),
        ("reciprocal", "1/(0.30004 + 1.99935*exp(-0.79999*a)/b + 0.20009*b*site[south])"),
        ("root", "sqrt(4*pi/3*b*a^(2/3) + 0.12344993*b^2)"),
        ("inverse-root", "1/sqrt(4.00027 - 1.00011*a)"),
        ("constant", "3.00017"),
    ],
)
def test_an_old_law_prints_as_a_formula(name, text):
    assert str(load(name)) == f"y = {text}"


def test_an_old_law_is_one_term_whose_numbers_are_named_by_their_places():
    model = load("ratio")
    assert (model.link, model.denominator, model.coefficients.tolist()) == (sympy.Symbol("y"), 1, [1])
    assert list(model.parameters) == ["a", "b", "site[south]", "a*b (denominator)", "a (denominator)"]


def test_snapped_numbers_stay_exact():
    assert [isinstance(row.value, Exact) for row in load("root").summary().rows] == [True, False, True]


def test_a_constant_gets_its_error_on_the_scale_of_the_target():
    old, (row,) = EXPECTED["links/constant-2.json"], load("constant").summary().rows
    assert row.value == pytest.approx(old["values"][0] ** 0.5)
    assert row.standard_error == pytest.approx(old["errors"][0] / (2 * row.value))


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"denominator": []}, "unknown field 'denominator'"), ({"link": "y^2"}, "link should be one of")],
)
def test_format_3_has_no_denominator_and_no_searched_link(changes, message, tmp_path):
    path = tmp_path / "model.json"
    load("log-rate").save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(symciper.InputError, match=message):
        symciper.load(path)
