"""Formulas are parsed into terms, and any other text gives an error that names the fault."""

import random

import numpy as np
import pytest
import sympy

import symciper
from symciper import InputError, SymciperError, SymciperWarning
from symciper.algebra.parser import parse
from tests import fuzzing

a, b, c, d = sympy.symbols("a b c d")
RNG = np.random.default_rng(0)
TABLE = {name: RNG.uniform(1, 2, 30) for name in "abcdy"} | {"g": list("pqr") * 10}


def value(text, names="abcd"):
    return sympy.Add(*parse(text, {name: sympy.Symbol(name) for name in names}))


def terms(formula, **options):
    return symciper.fit(TABLE, "y", formula, **options).terms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + b*c^2", a + b * c**2),
        ("-a^2", -(a**2)),
        ("a^-2", a**-2),
        ("a^b^c", a ** (b**c)),
        ("a/b/c", a / (b * c)),
        ("a/b*c", a * c / b),
        ("a - b - c", a - b - c),
        ("a - -b", a + b),
        ("2**3·a", 8 * a),
        ("1e2*a + 5.", 100 * a + 5),
        ("ln(a) + abs(b) + sin(pi*c)", sympy.log(a) + abs(b) + sympy.sin(sympy.pi * c)),
        ("abs(exp(a))", sympy.exp(a)),
    ],
)
def test_grammar(text, expected):
    assert value(text) == expected


@pytest.mark.parametrize(
    ("names", "text", "expected"),
    [
        (["x", "x1", "x10"], "x10*x1 + x", lambda x, x1, x10: x10 * x1 + x),
        (["flow", "flow rate"], "flow rate^2*flow", lambda flow, rate: rate**2 * flow),
        (["a", "b", "a-b"], "a-b + `a`-b", lambda a, b, both: both + a - b),
        (["2", "2x"], "2*2x^2*`2`", lambda two, x: 2 * x**2 * two),
        (["sin", "s"], "sin(sin)*s", lambda sin, s: sympy.sin(sin) * s),
        (["E", "pi", "I", "lambda"], "E*pi*I*lambda", lambda *symbols: sympy.Mul(*symbols)),
        (["e", "1e"], "1e2*e + 1e", lambda e, one: 100 * e + one),
        (["RH (%)", "温度"], "(RH (%))*温度", lambda rh, t: rh * t),
    ],
)
def test_any_name_can_be_written(names, text, expected):
    assert value(text, names) == expected(*map(sympy.Symbol, names))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("3*b - a + b + 7", [b, a]),
        ("a/a + b", [b]),
        ("(a - a) + b", [b]),
        ("(a + b)^2", [a**2, a * b, b**2]),
        ("(a + b)*(1/a + c)*(c + d)/c", sympy.Add.make_args(((a + b) * (1 / a + c) * (c + d) / c).expand() - 1)),
        ("((a^2)^3)^(1/2)", [sympy.sqrt(a**6)]),
        ("(2*a - 3)^2", [(a - 1.5) ** 2]),
        ("a^(3/2)/b", [a ** sympy.Rational(3, 2) / b]),
        (1 + 2 * a, [a]),
        ([a - 2, (a - 2) ** 2, 1], [a - 2, (a - 2) ** 2]),
        (sympy.Poly(a * b + 3 * c + 1), [a * b, c]),
        (np.array(["a", "b*c"]), [a, b * c]),
        (sympy.Symbol("a", positive=True) ** 2, [a**2]),
    ],
)
def test_terms_are_read(formula, expected):
    assert set(terms(formula)) == set(expected)


def test_terms_keep_the_order_written():
    assert terms("c^2 + a + b*a") == (c**2, a, a * b)


def test_a_model_can_be_fitted_again_from_its_terms():
    model = symciper.fit(TABLE, "y", "(a - 2)*g + g[p]*sin(b) + 1/c + (d - 1)")
    assert set(terms(model.terms)) == set(model.terms) and model.size == 5


def test_levels_of_one_category_multiply_as_indicators():
    assert terms("(g[p] + g[q])^2") == terms("g[p] + g[q]")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "character 1"),
        ("a b", "character 3: expected an operator"),
        ("(a", r"expected '\)'"),
        ("a.real", "character 2"),
        ("aa", "no input column 'aa'. Did you mean 'a'"),
        ("y", "no input column 'y'"),
        ("print(a)", "'print' is not a function"),
        ("sin(g)", "'g' is a category"),
        ("a/0", "not real"),
        ("a*sqrt(-1)", "not real"),
        ("a*1e300*1e300", "too large"),
        ("sin(a*1e-300*1e-300 + 1)", "too large or small"),
        ("exp(1e15*log(99))*a", "too large"),
        ("exp(b + 1e15*log(99*a))", "too large|at most"),
        ("E^(b + 1e15*log(99))", "too large"),
        ("9^9^9^9", "at most 100"),
        ("(a^100)^100", "at most 100"),
        ("(a^100 + b)^2", "at most 100"),
        ("(a + b + c + d)^30", "more than 2,000 terms"),
        ("(" * 40 + "a" + ")" * 40, "nested"),
        ("^".join("abc" * 9), "nested"),
        ("a+" * 10_001, "20,000 characters"),
        ("log(a - 1.5)", r"log\(a - 1.5\) is undefined"),
        (a + sympy.nan * b, "not real"),
        (sympy.zeta(a), "cannot hold zeta"),
        (None, "A formula is text"),
    ],
    ids=lambda case: str(case)[:24],
)
def test_a_bad_formula_is_named(formula, message):
    with pytest.raises(InputError, match=message):
        terms(formula)


def test_far_more_terms_than_rows_get_one_note():
    with pytest.warns(SymciperWarning, match="The last 47 terms") as caught:
        model = symciper.fit({name: values[:10] for name, values in TABLE.items()}, "y", "(a + b + c + d)^5")
    assert model.size == 9 and len(caught) == 1


@pytest.mark.parametrize("sign", [">", "<="])
def test_a_step_at_zero_is_no_test_of_a_level(sign, tmp_path):
    x = np.arange(-4.0, 5)
    y = 1 + 3 * x * (x > 0 if sign == ">" else x <= 0)
    symciper.fit({"x": x}, y, f"x*[x {sign} 0]").save(tmp_path / "m.json")
    assert symciper.load(tmp_path / "m.json").predict({"x": x}) == pytest.approx(y)


@pytest.mark.parametrize("formula", ["exp(tanh((a + b + c)^30))", "tanh(" * 20 + "a" + ")" * 20])
def test_what_sympy_would_multiply_out_for_hours_is_refused(formula):
    with pytest.raises(SymciperError, match="Write that with exp"):
        symciper.fit(TABLE, "y", formula)


def random_text(rng):
    text = list(fuzzing.formula(rng, rng.randint(1, 4), [*"ababcg012", "g[p]", "100", "0.5", "1e300", "1e-300", "pi"]))
    if rng.random() < 0.3:
        text[rng.randrange(len(text))] = rng.choice(["", *"()`^*.e9 \n\0²'[", "**"])
    return "".join(text)


@pytest.mark.filterwarnings("ignore::symciper.SymciperWarning")
def test_any_text_gives_a_model_or_a_named_error():
    rng, fitted = random.Random(0), 0
    for _ in range(250):
        text = random_text(rng)
        try:
            model = symciper.fit(TABLE, "y", text)
        except SymciperError:
            continue
        fitted += 1
        assert model.rmse <= np.std(TABLE["y"]) * (1 + 1e-6), text
        assert np.sqrt(np.mean((model.predict(TABLE) - TABLE["y"]) ** 2)) == pytest.approx(model.rmse, rel=1e-3), text
    assert 80 < fitted < 220


@pytest.mark.parametrize("option", ["require", "forbid", "sub_of", "super_of", "initial"])
def test_any_text_as_a_constraint_gives_a_result_or_a_named_error(option):
    rng, found = random.Random(option), 0
    for _ in range(25):
        text = random_text(rng)
        try:
            best = symciper.discover(TABLE, "y", max_size=2, beam_width=1, **{option: text}).best
        except SymciperError:
            continue
        found += 1
        assert best.size <= 2 and np.isfinite(best.predict(TABLE)).all(), text
    assert found >= 5
