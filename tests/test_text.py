import numpy as np
import pytest
import sympy
import zoo

import symciper
from symciper.algebra.formula import parse
from symciper.export.formats.text import wrapped
from symciper.export.rounding import digits
from symciper.results.public.model import unwrap_model


def assert_reads_back(model, table):
    """The printed equation must predict within a small share of the model's own error."""
    columns = {}
    for column in unwrap_model(model).equation.notation.columns:
        values = np.asarray(table[column.name])
        columns[column.name] = values
        columns |= {column.label(index): 1.0 * (values == level) for index, level in enumerate(column.levels or ())}
    symbols = {name: sympy.Symbol(f"v{index}") for index, name in enumerate(columns)}
    summands = parse(str(model).removeprefix(f"{model.target} = "), symbols)
    printed = sum(sympy.lambdify(list(symbols.values()), summand)(*columns.values()) for summand in summands)
    predicted = model.predict(table)
    assert np.sqrt(np.mean((printed - predicted) ** 2)) <= 0.03 * model.rmse + 1e-11 * np.abs(predicted).max(), str(
        model
    )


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
    assert [float(digits(value)) for value in values] == values.tolist()


def test_a_long_equation_breaks_between_terms():
    text = "y = 1" + " - 2.5*(year - 2010)^2" * 9
    lines = wrapped(text, 60).splitlines()
    assert " ".join(line.strip() for line in lines) == text and len(lines) > 3
    assert all(len(line) <= 60 and line.endswith("^2") for line in lines)


def test_a_result_prints_its_equation_front_and_notes(planted, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    found = symciper.discover(planted | {"odd\x1b[2J": [1] * 80}, "y")
    text = str(found)
    assert (
        text.startswith(f"{found.best}\n") and "on 80 rows" in text and "Converged" in text and "Note: Column" in text
    )
    assert [line.split()[1] for line in text.splitlines() if line.startswith(">")] == ["2"]
    assert all(line.isprintable() and len(line) <= 80 for line in text.splitlines())
