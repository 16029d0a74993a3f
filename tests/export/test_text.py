"""Printed equations and results are plain, and read back as the same function."""

import re

import numpy as np
import pytest

import symciper
from symciper.algebra.terms import compound, power
from symciper.export.formats import tables
from symciper.export.formats.text import wrap_equation
from symciper.export.rounding import format_shortest
from symciper.results.public.model import unwrap_model
from tests import zoo
from tests.export.readers import assert_reads_back


@pytest.mark.parametrize("kind", [kind for kind in zoo.KINDS if kind != "tree"])  # which prints as rules
def test_every_kind_of_model_prints_as_it_predicts(kind):
    assert_reads_back(*zoo.specimen(kind)[:2])


@pytest.mark.parametrize(
    "names",
    [
        ("a", "b", "a*b"),
        ("a", "a^2", "sqrt(a)"),
        ("a-b", "a + b", "a**b"),
        ("2", "1e3", "-"),
        ("", " a", "a "),
        ("sqrt", "E", "u0"),
        ("rate", "flow rate", "rate (m/s)"),
        ("a", "(a", "a)"),
    ],
    ids=str,
)
def test_no_name_makes_an_equation_read_as_another(names):
    table = zoo.columns(names)
    formula = "`{0}`*`{1}` + `{0}`^2 + sqrt(`{0}`) + sqrt(`{2}`)/`{1}`^2 + (`{2}` - 2)^3 + `{1}`^0.3".format(*names)
    assert_reads_back(symciper.fit(table, zoo.noisy(np.exp(sum(table.values()) / 3)), formula), table)


@pytest.mark.parametrize("noise", [0, 1e-6, 0.1])
def test_terms_that_nearly_cancel_keep_their_digits(noise):
    year = np.arange(1980.0, 2020)
    y = ((year - 2000) / 7) ** 3 + noise * np.random.default_rng(0).normal(size=40)
    assert_reads_back(symciper.fit({"year": year}, y, "year + year^2 + year^3"), {"year": year})


@pytest.mark.parametrize(
    ("formula", "law", "text"),
    [
        ("a + b", lambda a, b: 3e-9 * a - b + 1, "1 + 3e-09*a - b"),
        ("(a + 5)^2*b", lambda a, b: 2 - 1.25e7 * (a + 5) ** 2 * b, "2 - 1.25e+07*(a + 5)^2*b"),
        ("1/(a*b^2) + sqrt(a)", lambda a, b: 1 / (a * b**2) + a**0.5 - 4, "-4 + 1/(a*b^2) + sqrt(a)"),
    ],
)
def test_equations_are_plain(formula, law, text):
    table = zoo.columns("ab")
    assert str(symciper.fit(table, law(*table.values()), formula)) == f"y = {text}"


def test_digits_give_a_number_back():
    values = np.random.default_rng(0).normal(size=200) * np.logspace(-300, 300, 200)
    assert [float(format_shortest(value)) for value in values] == values.tolist()


def test_a_long_equation_breaks_between_terms():
    text = "y = 1" + " - 2.5*(year - 2010)^2" * 9
    lines = wrap_equation(text, 60).splitlines()
    assert " ".join(line.strip() for line in lines) == text and len(lines) > 3
    assert all(len(line) <= 60 and line.endswith("^2") for line in lines)


def test_a_result_prints_its_equation_front_and_notes(planted, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    found = symciper.discover(planted | {"odd\x1b[2J": [1] * 80}, "y")
    text = str(found)
    assert text.startswith(f"{found.best}\n") and "on 80 rows" in text and "Note: Column" in text
    assert "Converged" in str(found.summary()) and "Converged" not in text
    assert [line.split()[1] for line in text.splitlines() if line.startswith(">")] == ["2"]
    assert all(line.isprintable() and len(line) <= 80 for line in text.splitlines())


@pytest.mark.parametrize(
    "law, shape, numbers, text",
    [
        (lambda a: 2 * np.sin(3 * a - 0.7), "sin(k0*u0 + k1)", [-3, 0.7 + 4 * np.pi], "2*sin(3*a - 0.7)"),
        (lambda a: 2 * np.sin(3 * a - 0.7), "sin(k0*u0 + k1)", [3, 2.4], "2*sin(3*a - 0.7)"),
        (lambda a: 2 * np.sin(3 * a), "sin(k0*u0)", [-3.1], "2*sin(3*a)"),
        (lambda a: 2 * np.cos(3 * a), "cos(k0*u0)", [-3.1], "2*cos(3*a)"),
        (lambda a: 2 - 0.5 * a, "1 + k0*u0", [-0.2], "2*(1 - 0.25*a)"),
    ],
)
def test_a_function_is_written_the_usual_way(law, shape, numbers, text):
    model, inputs, y = zoo.law(lambda a, b: law(a), [power(compound(shape, zoo.A, parameters=numbers))], share=1e-5)
    assert _to_three_digits(str(model)) == f"y = {text}"
    # The intervals use the covariances, whose signs have to turn with the numbers.
    np.testing.assert_allclose(
        model.predict_interval(inputs), model.refit(inputs, y).predict_interval(inputs), atol=1e-7
    )
    spread, again = (
        unwrap_model(model).statistics.covariance_root,
        unwrap_model(model.refit(inputs, y)).statistics.covariance_root,
    )
    np.testing.assert_allclose(spread @ spread.T, again @ again.T, rtol=1e-3)


def _to_three_digits(text):
    return re.sub(r"\d+\.\d+", lambda number: f"{float(number[0]):.3g}", text)


def test_powers_are_written_once():
    model = zoo.specimen("roots")[0]
    assert all(part in str(model) for part in ("a^(4/5)/b^(2/3)", "exp(-2*a)", "sin(b)^2"))
    assert all(part in model.to_latex(width=None) for part in ("a^{4/5}}{b^{2/3}}", r"\sin^{2}(b)"))


def test_a_number_with_an_infinite_error_is_written():
    assert tables.format_measurement(1.0, np.inf) == "1"
