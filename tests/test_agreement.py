"""Two ways to one answer agree: a search and a given formula, a count and a list, `predict` and SymPy."""

import itertools

import numpy as np
import pytest
import sympy

import symciper

RANDOM = np.random.default_rng(0)
A, B = RANDOM.uniform(0.5, 3, (2, 200))
SCATTER = RANDOM.normal(size=200)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (A**2 / B * (1 + 0.05 * SCATTER), {}),
        (A * B + B**2 + 0.05 * SCATTER, {}),
        (A * np.log(A / B) + 0.01 * SCATTER, {}),
        (B * np.exp(-2 * A) + 0.001 * SCATTER, {}),
        (A**0.8 * B + 0.001 * SCATTER, {}),
        (A**2 / B + 0.01 * SCATTER, {"units": {"a": "m", "b": "m", "y": "m"}}),
        (B * np.exp(-0.7 * A / B) + 0.001 * SCATTER, {}),
        (B * np.sin(4 * A + 1) + 0.001 * SCATTER, {}),
    ],
    ids=[
        "relative noise",
        "a polynomial",
        "a ratio's logarithm",
        "an exponential",
        "a root",
        "units",
        "a decay",
        "a wave",
    ],
)
@pytest.mark.slow
def test_found_terms_cost_the_same_when_they_are_given(y, options):
    options |= {"language": symciper.Language(links=(), ratios=False, scaled=["exp", "sin"]), "intercept": "auto"}
    found = symciper.discover({"a": A, "b": B}, y, **options).best
    given = symciper.fit({"a": A, "b": B}, y, list(found.terms), **options)
    assert given.bits == pytest.approx(found.bits, abs=0.01) and given.summary().noise == found.summary().noise


@pytest.mark.parametrize(
    ("options", "allowed"),
    [
        ({"max_degree": 2}, lambda i, j: i + j <= 2),
        ({"max_length": 1}, lambda i, j: i + j <= 1),
        ({"sub_of": "a^2*b + b^2"}, lambda i, j: (i <= 2 and j <= 1) or (i, j) == (0, 2)),
        ({"forbid": "a*b + b^9"}, lambda i, j: (i, j) != (1, 1)),
        ({"units": {"a": "m", "b": "1", "y": "m"}}, lambda i, j: i == 1),
    ],
)
def test_a_score_counts_only_the_features_that_are_allowed(options, allowed):
    counts = set()
    symciper.discover({"a": A, "b": B}, A, score=lambda fits: counts.add(fits.monomials(3)) or fits.rss, **options)
    assert counts == {sum(allowed(i, j) for i, j in itertools.product(range(4), repeat=2) if 0 < i + j <= 3)}


@pytest.mark.parametrize("levels", [("oak", "ash"), ("10", "20"), (False, True), (1, 4)])
def test_sympy_prints_and_evaluates_a_category(levels):
    kind = np.resize(np.array(levels, dtype=object), 200)
    model = symciper.fit({"a": A, "kind": kind}, A * (1 + 2 * (kind == levels[1])), "a + a*kind", categorical="kind")
    a, column = model.symbols
    assert [float(model.expr.subs({a: 1, column: level})) for level in levels] == pytest.approx([1, 3])
    assert sympy.lambdify(model.symbols, model.expr)(A, kind) == pytest.approx(model.predict({"a": A, "kind": kind}))
    for printer in (sympy.latex, sympy.pretty, sympy.srepr, sympy.pycode, sympy.ccode, sympy.octave_code):
        assert "kind" in printer(model.expr)


@pytest.mark.parametrize("formula", ["sin(a)", "sin(a - b)", "cos(2*a)", "sin(a + b)^2", "tan(a/2 + 1)"])
def test_an_angle_in_degrees_is_never_taken_for_radians(formula):
    pytest.importorskip("pint")
    with pytest.raises(symciper.InputError, match="radians"):
        symciper.fit({"a": A, "b": B}, SCATTER, formula, units={"a": "deg", "b": "deg", "y": "1"}, language="laws")
    assert symciper.fit({"a": A, "b": B}, SCATTER, formula, units={"a": "rad", "b": "rad", "y": "1"}).size == 1


@pytest.mark.parametrize("formula", ["sin(pi*(a - b)/180)", "sin(0.01745*a)", "sin(a/b)"])
def test_an_angle_that_is_converted_or_cancels_is_allowed(formula):
    pytest.importorskip("pint")
    assert symciper.fit({"a": A, "b": B}, SCATTER, formula, units={"a": "deg", "b": "deg", "y": "1"}).size == 1
