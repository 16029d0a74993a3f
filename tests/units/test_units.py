"""Units keep a search dimensionally consistent. All data is simulated."""

import itertools
import json
import sys

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import symciper
from symciper import InputError
from symciper.algebra.alphabet import Alphabet, Powers
from symciper.algebra.notation import Column, Notation
from symciper.algebra.terms import Atom, build_term
from symciper.command import main
from symciper.units.dimensions import read_unit
from symciper.units.monomials import generate_monomials

pint = pytest.importorskip("pint")

ENERGY = {"m": "kg", "v": "m/s", "g": "m/s^2", "h": "m", "y": "J"}


def measure(law, noise=0.01, rows=150, **ranges):
    rng = np.random.default_rng(0)
    table = {name: rng.uniform(*ends, rows) for name, ends in ranges.items()}
    return table | {"y": law(**table) * (1 + noise * rng.normal(size=rows))}


def energy():
    return measure(lambda m, v, g, h: m * v**2 / 2 + m * g * h, m=(1, 5), v=(1, 5), g=(1, 5), h=(1, 5))


def fall():
    return measure(lambda t: 4.9 * t**2, t=(1, 5))


def terms(model):
    return set(map(str, model.terms))


def evaluated_by_pint(model, units):
    """Compute a model on quantities. Pint raises if a sum or a function's argument is inconsistent."""
    registry = pint.get_application_registry()
    quantities = [registry.Quantity(1.3 + place, units[symbol.name]) for place, symbol in enumerate(model.symbols)]
    with np.errstate(all="ignore"):
        return sympy.lambdify(model.symbols, model.expr, "numpy")(*(np.ones(1) * q for q in quantities))


@pytest.mark.parametrize("search", [symciper.discover, symciper.ciper])
def test_every_polynomial_has_the_targets_dimension(search):
    found = search(energy(), "y", units=ENERGY)
    assert terms(found.best) == {"m*v**2", "g*h*m"}
    for model in (*found.front, *found.runners_up):
        assert model.intercept == 0 and (not model.size or evaluated_by_pint(model, ENERGY).check("[energy]"))


def test_every_law_has_the_targets_dimension():
    units = {"x": "m", "w": "Hz", "t": "s", "y": "m"}
    table = measure(lambda x, w, t: x * np.exp(-w * t), x=(1, 3), w=(0.2, 1), t=(1, 3))
    found = symciper.discover(table, "y", language="laws", units=units)
    assert found.best.predict({"x": [10], "w": [2], "t": [1.5]})[0] == pytest.approx(10 * np.exp(-3), rel=0.02)
    assert all(evaluated_by_pint(m, units).check("[length]") for m in (*found.front, *found.runners_up) if m.size)


def test_units_settle_what_the_rows_cannot():
    table = measure(lambda length, g: 2 * np.pi * np.sqrt(length / g), rows=12, length=(0.2, 2), g=(9.80, 9.82))
    model = symciper.discover(table, "y", language="laws", units={"length": "m", "g": "m/s^2", "y": "s"}).best
    assert model.predict({"length": [1], "g": [1.62]})[0] == pytest.approx(2 * np.pi / 1.62**0.5, rel=0.02)


def test_a_blast_wave_takes_fifth_roots():
    table = measure(lambda E, t, rho: (E * t**2 / rho) ** 0.2, E=(1e12, 9e13), t=(1e-3, 9e-3), rho=(1, 2))
    model = symciper.discover(table, "y", language="laws", units={"E": "J", "t": "s", "rho": "kg/m^3", "y": "m"}).best
    assert model.predict({"E": [1e20], "t": [1], "rho": [1e5]})[0] == pytest.approx(1000, rel=0.01)


def test_constant_columns_are_physical_constants():
    table = measure(
        lambda a, b, r, G: G * a * b / r**2, a=(1e22, 1e25), b=(1e29, 2e30), r=(1e10, 3e10), G=[6.7e-11] * 2
    )
    units = {"a": "kg", "b": "kg", "r": "m", "G": "N*m^2/kg^2", "y": "N"}
    found = symciper.discover(table, "y", language="laws", units=units)
    assert terms(found.best) == {"G*a*b/r**2"} and not found.notes
    assert found.best.coefficients[0] == pytest.approx(1, rel=0.01)


def test_a_constant_column_needs_its_unit():
    with pytest.raises(InputError, match="no unit for 'G'"):
        symciper.discover(energy() | {"G": np.ones(150)}, "y", units=ENERGY)


def test_super_of_is_met_by_a_consistent_multiple():
    assert terms(symciper.discover(energy(), "y", units=ENERGY, super_of="h", max_size=1).best) == {"g*h*m"}


@pytest.mark.slow
def test_a_constant_enters_the_argument_of_a_function():
    table = measure(
        lambda A, E, T, k: A * np.exp(-E / (k * T)), A=(1, 5), E=(1e-21, 9e-21), T=(200, 900), k=[1e-23] * 2
    )
    units = {"A": "1/s", "E": "J", "T": "K", "k": "J/K", "y": "1/s"}
    model = symciper.discover(table, "y", language="laws", units=units).best
    assert model.predict({"A": [1], "E": [2], "T": [1], "k": [2]})[0] == pytest.approx(np.exp(-1), rel=0.02)


@pytest.mark.parametrize("units", [None, {"q": "C", "M": "kg", "y": "C^2/kg"}])
@pytest.mark.parametrize("q, M", [(1e-30, 1e-30), (1e30, 1e30), (1e-19, 1e-30), (1e15, 1e30)])
@pytest.mark.slow
def test_extreme_sizes(q, M, units):
    table = measure(lambda q, M: 3 * q**2 / M, q=(q, 4 * q), M=(M, 4 * M))
    model = symciper.discover(table, "y", language="laws", units=units).best
    assert terms(model) == {"q**2/M"} and model.coefficients[0] == pytest.approx(3, rel=0.01)


def test_coefficients_may_carry_units():
    options = {"units": {"t": "s", "y": "m"}, "coefficient_units": True}
    assert terms(symciper.discover(fall(), "y", noise="relative", **options).best) == {"t**2"}
    with pytest.raises(InputError, match="sin.t. takes a function of a quantity that has the dimension time"):
        symciper.fit(fall(), "y", "sin(t)", **options)


@pytest.mark.slow
def test_a_search_with_such_coefficients_does_not_subtract_seconds_from_metres():
    table = measure(lambda a, b, c: c * (a - b) ** 2, a=(1, 5), b=(1, 5), c=(1, 5))
    language = symciper.Language(scaled=(), links=(), ratios=False, fitted_exponents=False)
    for unit, size in (("m", 1), ("s", 3)):
        units = {"a": "m", "b": unit, "c": "kg", "y": "J"}
        assert symciper.discover(table, "y", language=language, units=units, coefficient_units=True).best.size == size


def test_categories_need_no_unit_and_differences_of_temperature_are_sound():
    table = measure(lambda k, hot, cold: k * (hot - cold), k=(1, 5), hot=(40, 90), cold=(5, 30))
    table["wall"] = np.resize(["brick", "wood"], 150)
    units = {"k": "W/K", "hot": "degC", "cold": "degC", "y": "W"}
    assert terms(symciper.discover(table, "y", language="laws", units=units).best) == {"k*(-cold + hot)"}


def test_fit_checks_its_terms_and_drops_the_constant():
    model = symciper.fit(energy(), "y", "m*v^2 + m*g*h", units=ENERGY | {"m": pint.Unit("kg")})
    assert model.intercept == 0 and model.coefficients == pytest.approx([0.5, 1], rel=0.02)
    with pytest.raises(InputError, match=r"term m\*v has the dimension length\*mass/time, but 'y' has"):
        symciper.fit(energy(), "y", "m*v", units=ENERGY)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"units": ENERGY | {"y": "A"}}, "no product of powers of the columns has"),
        ({"units": ENERGY | {"y": "s"}}, "negative or fractional powers"),
        ({"units": ENERGY, "max_degree": 2}, "simplest is .*of degree 3. Loosen max_degree"),
        ({"units": ENERGY, "sub_of": "m*v"}, "Loosen sub_of"),
        ({"units": ENERGY, "require": "m"}, "term m has the dimension mass"),
        ({"units": ENERGY, "intercept": True}, "The constant has no dimension"),
        ({"units": ENERGY, "center": True}, "center=True"),
        ({"units": ENERGY, "hierarchy": True}, "hierarchy"),
        ({"units": ENERGY | {"h": "degC"}}, "'h' is on a scale with an arbitrary zero"),
        ({"units": {"m": "kg", "y": "J"}}, "no unit for 'v', 'g', 'h'"),
        ({"units": ["kg"]}, "units must be a dict"),
        ({"coefficient_units": True}, "means nothing without"),
    ],
)
def test_an_impossible_request_is_named(options, message):
    with pytest.raises(InputError, match=message):
        symciper.discover(energy(), "y", **options)


@pytest.mark.parametrize(
    "text", ["furlongz", "m^9^9^9", "m*" * 200 + "m", "m^1000", "3*m", "m +", "dB", "(" * 90, 3, None]
)
def test_bad_units_are_named(text):
    with pytest.raises(InputError, match="units gives 'x' the unit"):
        read_unit(text, "x")


def test_unit_text_is_not_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError):
        read_unit("open('ran', 'w')", "x")
    assert not list(tmp_path.iterdir())


def test_a_missing_pint_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pint", None)
    with pytest.raises(ImportError, match="'units' extra"):
        symciper.discover(energy(), "y", units=ENERGY)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2)), min_size=4, max_size=4))
def test_monomials_of_a_dimension_match_enumeration(vectors):
    wanted, *rest = np.array(vectors, dtype=float)
    dimensions = {Atom(index): vector for index, vector in enumerate(rest)}
    alphabet = Alphabet(Notation(tuple(map(Column, "abc"))), dict.fromkeys(dimensions, Powers(3, negative=True)))
    rows = (
        row for row in itertools.product(range(-3, 4), repeat=3) if any(row) and (np.dot(row, rest) == wanted).all()
    )
    assert set(generate_monomials(alphabet, dimensions, wanted)) == {
        build_term(dict(zip(dimensions, r, strict=True))) for r in rows
    }


def test_the_command_takes_units(tmp_path, capsys):
    table, path = energy(), tmp_path / "energy.csv"
    np.savetxt(path, np.transpose(list(table.values())), delimiter=",", header=",".join(table), comments="")
    words = ["discover", str(path), "--target", "y", "--json", *(f"--units={n}={u}" for n, u in ENERGY.items())]
    assert main(words) == 0 and set(json.loads(capsys.readouterr().out)["terms"]) == {"m*v^2", "m*g*h"}
    assert main([*words[:-1], "--units=y=A"]) == 2 and "pass --coefficient-units to" in capsys.readouterr().err
