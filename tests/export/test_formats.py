"""Each export is run or compiled by a program that reads it, and compared with the model's own predictions."""

import contextlib
import ctypes
import functools
import re
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symciper
from symciper import InputError
from symciper.algebra.equation import Equation
from symciper.algebra.notation import Column, Notation
from symciper.algebra.terms import Atom, centred_column, compound, indicator, power
from symciper.export import latex_names, rounding
from symciper.export.formats import latex
from symciper.results.fitted_model import FittedModel
from symciper.results.public.model import unwrap_model
from tests import paths, zoo
from tests.export.readers import in_excel, in_python, needs_cc, needs_latex, typeset

seeded = functools.partial(settings, derandomize=True, deadline=None, database=None)

A, B = zoo.A, zoo.B
NAMES = [
    *("a b", "a_b", "a-b", "a_b_2", "int", "int_", "NAN", "M_PI", "class", "np", "float", "None", "predict", "pow"),
    *("", " ", "2x", "_", "__debug__", "µ", "μ", "mu", "*/", "/*", "??/", "end\\", "two\nlines", '"""', "\udc80", "\0"),
    *("x" * 300, "x" * 301, "coding: rot13", "\u202eflip", "ẋ", "θ̇_1", "x'", "x0", "x_0", "í", "e³", "Çş ő ą ß", "CO₂"),
]
LABELS = ("a", "A", 'say "hi"', "*/ ??/", "two\nlines", "=1+1", "x" * 300, "*", 2.5)
SHAPES = [
    *("-u0**2", "u1 - u0**2", "-2**u0", "(-u0)**3", "u0**(u1**u0)", "(u0**u1)**u0", "u0**(-u1)", "u0**(1/3)", "u0/3"),
    *("1/(2*u0)", "-3*u0/(7*u1)", "u0 - u1", "-u0 - u1", "(u0 - u1)**3", "1/(u0 + u1)**(3/2)", "u0**15", "u0**-0.25"),
    *("pi*u0 + E", "sqrt(2)*u0", "Abs(u0 - u1)", "1e-7*u0 + 2.5e20*u1", "exp(-u0**2/2)", "log(u0)**2", "1/sqrt(u0)"),
    *("asin(u0/9) + acos(u0/9)*atan(u1)", "sinh(u0)/cosh(u1) - tanh(u0)*tan(u1)", "k0*u0 - k1", "u0**k0/k1"),
]


def built(columns, terms):
    """Make a model with chosen numbers, which no table need support."""
    coefficients = tuple((-1.0) ** (index + 1) * (1 + index / 7) for index in range(len(terms)))
    equation = Equation(Notation(tuple(columns), "y */ \\"), tuple(terms), coefficients, None)
    evidence = replace(
        unwrap_model(zoo.specimen("plain")[0]).statistics, sensitivities=np.ones(len(equation.parameters))
    )
    return symciper.Model(FittedModel(equation, evidence))


MIGRATED = ["ratio-2.json", "reciprocal-2.json", "root-2.json", "arcsine-2.json", "arccosine-2.json"]


@functools.cache
def case(kind):
    """Return a model and some rows for it."""
    if kind in zoo.KINDS:
        model, inputs, _ = zoo.specimen(kind)
        return model, {name: values[:6] for name, values in inputs.items()}
    if kind in MIGRATED:
        inputs = zoo.columns("ab", rows=2) | {"site": np.array(["south", "west"], dtype=object)}
        return symciper.load(paths.FIXTURES / "links" / kind), inputs
    if kind == "hostile names":
        model = built(map(Column, NAMES), [power(Atom(index), 1 + index % 2) for index in range(len(NAMES))])
        return model, zoo.columns(NAMES, rows=2)
    if kind == "hostile labels":
        model = built([Column("c", LABELS)], [power(indicator(0, level)) for level in range(len(LABELS))])
        return model, {"c": np.array(LABELS, dtype=object)}
    if kind == "nested":
        gap = compound("u0 - u1", power(centred_column(0, -5.5)), power(Atom(1), -2) + power(centred_column(0, 9.0)))
        terms = [
            power(gap),
            power(compound("sin(u0)/u1", power(gap, 2), A + B), -2),
            power(centred_column(1, -1.0), -1.5),
        ]
    else:
        operands = [A, B] if "u1" in kind else [A]
        terms = [power(compound(kind, *operands, parameters=[-0.7, -1.3] if "k" in kind else []))]
    return built(map(Column, "ab"), terms), zoo.columns("ab", rows=2)


KINDS = [*zoo.KINDS, *MIGRATED, "hostile names", "hostile labels", "nested", *SHAPES]


def agree(values, kind):
    model, inputs = case(kind)
    np.testing.assert_allclose(values, model.predict(inputs), rtol=1e-12, equal_nan=False)


def rows_of(inputs):
    return list(zip(*(values.tolist() for values in inputs.values()), strict=True))


# C


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c")
    sources = [case(kind)[0].to_c(f"predict{index}") for index, kind in enumerate(KINDS)]
    (folder / "models.c").write_text("".join([*sources, case("hostile names")[0].to_c()]), encoding="utf-8")
    flags = "-std=c99 -Wall -Wextra -Wconversion -pedantic -Werror -shared -fPIC"
    subprocess.run(["cc", *flags.split(), "models.c", "-o", "models.so", "-lm"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "models.so"))


def in_c(library, kind, *arguments):
    function = getattr(library, f"predict{KINDS.index(kind)}")
    function.restype = ctypes.c_double
    return function(*map(ctypes.c_double, arguments))


@needs_cc
@pytest.mark.parametrize("kind", KINDS)
def test_c_agrees(kind, library):
    model, inputs = case(kind)
    codes = {"supplier": ["north", 'so"uth\\', "wést & co"], "c": LABELS if kind == "hostile labels" else None}
    codes["site"] = ["north", "south" if kind in MIGRATED else 'so"uth & co', "west"]
    coded = {
        name: np.array([codes[name].index(label) for label in values]) if codes.get(name) else values
        for name, values in inputs.items()
    }
    agree([in_c(library, kind, *row) for row in rows_of(coded)], kind)


@needs_cc
@pytest.mark.parametrize("row", [(1, 3, 0, 1), (1, 0.5, 0, 1), (1, 0, 2, 1), (1, 0, 0, 3), (1, np.nan, 0, 1)])
def test_c_gives_nan_for_an_unseen_category(row, library):
    assert np.isfinite(in_c(library, "categories", 1, 0, 0, 1))
    assert np.isnan(in_c(library, "categories", *row))


def test_c_multiplies_out_small_powers_and_keeps_centres():
    source = case("centred")[0].to_c()
    assert "(year - 2010.0)*(year - 2010.0)*(year - 2010.0)" in source
    assert "pow" not in source + case("functions")[0].to_c() + case("long")[0].to_c()


def test_c_says_what_a_category_takes():
    assert "0 for 'north', 1 for" in case("categories")[0].to_c()


@pytest.mark.parametrize("name", ["", "2f", "a b", "f(){}", "é", "while", "f\n", None])
@pytest.mark.parametrize("export", [symciper.Model.to_c, symciper.Model.to_python])
def test_a_bad_function_name_is_refused(export, name):
    with pytest.raises(symciper.InputError, match="cannot name a function|meaning of its own"):
        export(case("plain")[0], name)


# Python


@pytest.mark.parametrize("kind", KINDS)
def test_python_agrees_on_arrays_and_on_single_rows(kind):
    model, inputs = case(kind)
    predict, rows = in_python(model), rows_of(inputs)
    assert predict(*inputs.values()).shape == (len(rows),)
    agree(predict(*inputs.values()), kind)
    agree([predict(*row) for row in rows], kind)


def test_python_refuses_an_unseen_category():
    with pytest.raises(ValueError, match="'supplier' has the category 'East'"):
        in_python(case("categories")[0])([1, 2], ["north", "East"], True, 5)


def test_python_does_not_overflow_on_integers():
    assert in_python(case("u0**15")[0], "f")(np.array([1000]), None) == pytest.approx([-1e45])


def test_a_name_that_is_an_identifier_is_kept():
    assert in_python(built(map(Column, ["a b", "a_b"]), [B]))(a_b=3, a_b_2=0) == -3


@seeded(max_examples=60)
@given(st.lists(st.text(max_size=6), min_size=1, max_size=4, unique=True))
def test_python_takes_any_names(names):
    model = built(map(Column, names), [power(Atom(index)) for index in range(len(names))])
    row = np.arange(1.0, len(names) + 1)
    assert in_python(model)(*row) == pytest.approx(row @ model.coefficients)


# Spreadsheets


@pytest.mark.parametrize("kind", KINDS)
def test_excel_agrees(kind):
    model, inputs = case(kind)
    agree(np.array(in_excel(model.to_excel(), rows_of(inputs)), dtype=float), kind)


def test_excel_gives_an_error_for_an_unseen_category():
    rows = [(1, "East", True, 5), (1, "north", True, 3), (1, "north", "", 5)]
    assert list(map(str, in_excel(case("categories")[0].to_excel(), rows))) == ["#N/A"] * 3


def test_excel_keeps_a_minus_outside_a_power():
    assert built([Column("x")], [power(Atom(0), 2)]).to_excel() == "=IF(ISNUMBER(A2),-(A2^2),NA())"


def test_excel_takes_other_cells():
    model = built(map(Column, "abc"), [A + power(Atom(2))])
    assert (
        model.to_excel(["$D$7", "e7", "XFD1048576"])
        == "=IF(AND(ISNUMBER($D$7),ISNUMBER(XFD1048576)),-$D$7*XFD1048576,NA())"
    )
    assert ",-'Jo''s run'!C3*Data!B3," in model.to_excel({"c": "Data!B3", "a": "'Jo''s run'!C3"})


@pytest.mark.parametrize(
    "cells, message",
    [
        *((["A1", "B1", cell], "not a cell") for cell in ("A0", "XFE1", "A1048577", "A1+1", "A1:A3", "A1\n", "", 3)),
        (["A1", "B1", "'[book.xlsx]s'!A1"], "not a cell"),
        *((cells, "a cell for each") for cells in (["A1"], "ABC", 3, {"A1", "B1", "C1"})),
        ({"a": "A1"}, "uses 'b', 'c'"),
        ({"aa": "A1"}, "Did you mean 'a'"),
    ],
)
def test_excel_refuses_bad_cells(cells, message):
    with pytest.raises(symciper.InputError, match=message):
        case("plain")[0].to_excel(cells)


def test_excel_refuses_a_formula_that_no_cell_takes():
    model = built((Column(f"x{index}") for index in range(400)), [power(Atom(index)) for index in range(400)])
    with pytest.raises(symciper.InputError, match="8,192"):
        model.to_excel()


# LaTeX


def coefficients(model):
    return model.summary().to_latex()


@needs_latex
def test_latex_fits_a_page(tmp_path):
    assert "Overfull" not in typeset(tmp_path, (rf"\[{case(kind)[0].to_latex()}\]" for kind in zoo.KINDS))


@needs_latex
def test_latex_compiles_at_any_width(tmp_path):
    models = [case(kind)[0] for kind in KINDS]
    bodies = [model.to_latex(width=width) for model in models for width in (1, None)]
    bodies += [
        rf"\begin{{aligned}} x &= {latex.format_formula(rounding.round_equation(unwrap_model(m)), 20)} \end{{aligned}}"
        for m in models
    ]
    typeset(tmp_path, (rf"\[{body}\]" for body in bodies))


@needs_latex
def test_latex_compiles_any_name(tmp_path):
    characters = [chr(code) for code in (*range(0x500), *range(0x1E00, 0x2300), 0x6E29, 0xD55C, 0x1F600)]
    rng = np.random.default_rng(0)
    tricky = list("xij_^'0²₁\\{}[] °αé\u0307\u0327%$")
    names = {*characters, *("".join(rng.choice(tricky, rng.integers(2, 5))) for _ in range(800))}
    terms = [power(Atom(0), 2), A + B, power(indicator(2, 0))]
    models = (built([Column(name), Column(name + "1"), Column("c", (name,))], terms) for name in sorted(names))
    typeset(tmp_path, (f"${latex.format_formula(unwrap_model(model).equation, None)}$" for model in models))


@needs_latex
def test_tables_compile(tmp_path):
    _, inputs, y = zoo.specimen("awkward names")
    found = symciper.discover(inputs, y, max_size=3)
    exact = symciper.fit({"x": [1, 2]}, [1, 3], "x")
    models = [found.best, exact, *(zoo.specimen(kind)[0] for kind in zoo.KINDS)]
    typeset(tmp_path, [found.to_latex(), *map(coefficients, models)])
    assert len(re.findall(r"^\$(?:\{\}\^\{\\ast\})?\d+\$ &", found.to_latex(), re.MULTILINE)) == len(found.front)
    assert "optimistic" in coefficients(found.best)


def test_the_table_of_coefficients_has_the_textbook_numbers():
    # Slope 0.8 with variance (3.6/3)/10, and t = 3.182 for 3 degrees of freedom.
    table = coefficients(symciper.fit({"x": [1, 2, 3, 4, 5]}, [1, 3, 2, 5, 4], "x"))
    assert "$x$ & $0.80$ & $0.35$ & $[-0.30, 1.90]$ & $0.1$" in table
    assert "optimistic" not in table


def test_latex_keeps_the_order_the_centre_and_the_printed_digits():
    year = 2000.0 + np.arange(9)
    y = 3e-9 * (year - 2010) ** 3 - 2.5e-7 * (year - 2010)
    model = symciper.fit({"year": year}, y, "(year - 2010)^3 + (year - 2010)", intercept=False)
    assert model.to_latex(width=None) == (
        r"y = 3 \times 10^{-9}\,(\mathrm{year} - 2010)^{3} - 2.5 \times 10^{-7}\,(\mathrm{year} - 2010)"
    )
    long = case("long")[0]
    assert re.findall(r"\d+\.\d+", long.to_latex()) == re.findall(r"\d+\.\d+", str(long))


@pytest.mark.parametrize(
    "name, written",
    [
        ("ẋ", r"\dot{x}"),
        ("σ_max", r"\sigma_{\mathrm{max}}"),
        ("µ", r"\mu"),
        ("local", r"\mathrm{local}"),
        ("flow_rate_max", r"\mathrm{flow\_rate\_max}"),
        ("s⁻¹", r"\mathrm{s{}^{-1}}"),
        ("CO₂", r"\mathrm{CO{}_{2}}"),
        ("°C", r"\mathrm{{}^{\circ}C}"),
        ("Ж", r"\mathrm{\langle U{+}0416\rangle }"),
    ],
)
def test_names_are_typeset(name, written):
    assert latex_names.format_symbols([name]) == [written]


def test_names_that_read_as_one_symbol_stay_apart():
    assert len(set(latex_names.format_symbols(["x0", "x_0", "mu", "μ"]))) == 4


@pytest.mark.parametrize("width", [0, -3, "wide"])
def test_a_bad_width_is_refused(width):
    with pytest.raises(symciper.InputError, match="width"):
        case("plain")[0].to_latex(width=width)


# Corner cases of the programs that read the exports


def cc(source, *flags):
    run = subprocess.run(["cc", *flags, "-xc", "-"], input=source, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def names_in_math_h(*flags):
    header = cc("#include <math.h>", "-E", "-P", "-dD", *flags)
    return sorted(set(re.findall(r"\b[A-Za-z]\w*", header)))


@pytest.mark.parametrize("name", ["y1", "erf", "round", "log10", "sinf", "erfcl", "isnan", "exp10", "cabs", "float_t"])
def test_a_c_function_cannot_have_a_name_from_the_math_library(planted, name):
    with pytest.raises(InputError, match=f"'{name}' .* Choose another"):
        symciper.fit(planted, "y", "a").to_c(name)


@needs_cc
@pytest.mark.parametrize("standard", ["-std=c99", "-std=gnu11"])
def test_every_name_in_math_h_is_refused_or_compiles(planted, standard):
    model = symciper.fit(planted, "y", "sin(a)")
    sources = [model.to_c(name) for name in ("y", "y2", "cost", "gamma_ray", "M_Earth")]
    for name in set(names_in_math_h(standard)) - {"y"}:
        with contextlib.suppress(InputError):
            sources.append(model.to_c(name))
    cc("".join(sources), standard, "-Wall", "-Werror", "-fsyntax-only")


@needs_cc
def test_an_argument_is_renamed_only_if_it_has_to_be():
    names = ["y1", "gamma", "round", "isnan", "M_PIl", "SNAN", "sin"]
    table = dict(zip(names, np.random.default_rng(0).normal(size=(7, 20)), strict=True))
    source = symciper.fit(table, np.arange(20), "y1 + gamma + round + isnan + M_PIl + SNAN").to_c()
    assert re.findall(r"    double (\w+)", source) == ["y1", "gamma", "round", "isnan", "M_PIl_", "SNAN_", "sin_"]
    cc(source, "-D_GNU_SOURCE", "-Wall", "-Werror", "-fsyntax-only")


@pytest.fixture
def sheet(monkeypatch):
    """Evaluate a model's formula on one cell. The TRIM of `formulas` leaves inner spaces, and Excel's does not."""
    formulas = pytest.importorskip("formulas")
    functions = formulas.get_functions()
    trim = functions["TRIM"]
    monkeypatch.setitem(functions, "TRIM", lambda cell: re.sub(" +", " ", np.ravel(trim(cell))[0]))

    def evaluate(model, cell):
        with np.errstate(over="ignore"):
            return np.ravel(formulas.Parser().ast(model.to_excel())[1].compile()(cell))[0]

    return evaluate


def of_labels(*labels):
    return symciper.fit({"kind": labels * 3}, list(range(1, len(labels) + 1)) * 3, "kind", categorical=["kind"])


@pytest.mark.parametrize(
    ("labels", "known", "unknown"),
    [
        (("oak", " ash "), ["ash", " Ash ", "OAK  "], ["a sh", " "]),
        (("AA", "Aa", "Red Äsh"), ["AA", "Aa", "red äSH"], ["aa"]),
        (("red oak", "red  oak"), ["red oak", " red  oak ", "red oak  "], ["red   oak", "a red oak"]),
        ((False, True), [False, True, "True", " false ", 0, 1], ["", 2, "yes"]),
        (("False", "True", "1"), [False, True, "True", 1], ["", 0]),
        (("true", "True"), ["true", "True"], ["tRUE"]),
        ((0, 1, 2.5), [False, True, 0, 1, 2.5, " 2.5 "], ["", 3]),
    ],
)
def test_exports_read_a_label_as_predict_does(sheet, labels, known, unknown):
    model = of_labels(*labels)
    exec(model.to_python(), module := {})
    for cell in known:
        assert module["predict"](cell) == pytest.approx(model.predict({"kind": [cell]})[0]), cell
        assert sheet(model, cell) == pytest.approx(model.predict({"kind": [cell]})[0]), cell
    for cell in unknown:
        assert str(sheet(model, cell)) == "#N/A", cell
        with pytest.raises(ValueError, match="has the category"):
            module["predict"](cell)


@pytest.mark.parametrize(
    "term", ["1/(1 + exp(x))", "x/(1 + exp(2*x - 1))^2", "1/(x*(2 + 3*exp(x)))", "x^3/(exp(x) - 1)", "1/cosh(x)"]
)
def test_a_spreadsheet_divides_by_an_overflow(sheet, term):
    x = np.linspace(0.5, 3, 9)
    model = symciper.fit({"x": x}, np.cos(x), term)
    for cell in (-900.0, 1.5, 200.0, 709.0, 900.0):
        assert sheet(model, cell) == pytest.approx(model.predict({"x": [cell]})[0], rel=1e-12), cell


@pytest.mark.parametrize(
    ("term", "cell"), [("1/(exp(x) - 1)", 0), ("1/(log(x) + exp(x))", -1), ("exp(x)", 900), ("1/(1 + exp(1/x))", 0)]
)
def test_a_spreadsheet_still_shows_other_errors(sheet, term, cell):
    x = np.linspace(0.5, 3, 9)
    assert str(sheet(symciper.fit({"x": x}, np.cos(x), term), cell)).startswith("#")


def compiled(source, folder, number=ctypes.c_double):
    cc(source, "-std=c99", "-Wall", "-Werror", "-shared", "-fPIC", "-o", str(folder / "model.so"))
    function = ctypes.CDLL(str(folder / "model.so")).predict
    function.restype, function.argtypes = number, [number]
    return function


@needs_cc
@pytest.mark.parametrize("term", ["max(log(x), 1)", "min(x, 4)", "[x > 4]"])
def test_no_export_makes_a_number_of_a_missing_one(sheet, term, tmp_path):
    x = np.linspace(1, 9, 20)
    model = symciper.fit({"x": x}, np.sqrt(x), term)
    exec(model.to_python(), module := {})
    for predict in (compiled(model.to_c(), tmp_path), module["predict"]):
        assert np.isnan(predict(np.nan)) and predict(5) == pytest.approx(model.predict({"x": [5]})[0])
        with np.errstate(invalid="ignore"):
            assert np.isnan(predict(-1)) == ("log" in term)
    assert str(sheet(model, "")) == "#N/A"


@needs_cc
def test_float_c_states_the_rounding_of_its_argument(tmp_path):
    x = 1e5 + np.linspace(0, 20, 777)
    model = symciper.fit({"x": x}, 2 * (x - 1e5), "x", max_error=0.05)
    source = model.to_c(dtype="float")
    worst = np.abs(list(map(compiled(source, tmp_path, ctypes.c_float), x)) - 2 * (x - 1e5)).max()
    assert float(re.search(r"makes (\S+) in all", " ".join(source.split()))[1]) == pytest.approx(worst, rel=0.05)


@pytest.mark.parametrize(
    ("offset", "options"), [(1e5, {"max_error": 0.005}), (1e5, {"max_relative_error": 1e-4}), (1e7, {})]
)
def test_float_c_that_is_too_coarse_is_refused(offset, options, tmp_path):
    x = np.linspace(0, 20, 50)
    symciper.fit({"x": offset + x}, 25 + 2 * x, "x", **options).save(tmp_path / "model.json")
    with pytest.raises(InputError, match='arguments lose that much as they become a float.* dtype="double"'):
        symciper.load(tmp_path / "model.json").to_c(dtype="float")


def test_float_c_does_not_merge_codes():
    with pytest.raises(InputError, match="cannot tell the levels 16777216 and 16777217 of 'kind' apart"):
        of_labels(2**24, 2**24 + 1).to_c(dtype="float")


def test_graphml_has_the_booleans_of_xml_schema(planted, tmp_path):
    symciper.draw_lattice(symciper.discover(planted, "y", max_size=2), tmp_path / "a.graphml")
    tree = ElementTree.parse(tmp_path / "a.graphml")
    keys = {key.get("id") for key in tree.findall(".//{*}key[@attr.type='boolean']")}
    assert {data.text for data in tree.findall(".//{*}data") if data.get("key") in keys} == {"true", "false"}
