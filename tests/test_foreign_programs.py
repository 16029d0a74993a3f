"""Exports as the programs that read them take them."""

import contextlib
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

import symciper
from symciper import InputError

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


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
        (("oak", " ash "), ["ash", " ash ", "oak  "], ["Ash", "a sh", " "]),
        (("red oak", "red  oak"), ["red oak", " red  oak ", "red oak  "], ["red   oak", "a red oak"]),
        ((False, True), [False, True, "True", " false ", 0, 1], ["", 2, "yes"]),
        (("False", "True", "1"), [False, True, "True", 1], ["", 0]),
        (("true", "True"), ["true", "True"], ["tRUE"]),
        ((0, 1, 2.5), [False, True, 0, 1, 2.5, " 2.5 "], ["", 3]),
    ],
)
def test_a_spreadsheet_reads_a_label_as_predict_does(sheet, labels, known, unknown):
    model = of_labels(*labels)
    for cell in known:
        assert sheet(model, cell) == pytest.approx(model.predict({"kind": [cell]})[0]), cell
    for cell in unknown:
        assert str(sheet(model, cell)) == "#N/A", cell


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


def test_graphml_has_the_booleans_of_xml_schema(planted, tmp_path):
    symciper.draw_lattice(symciper.discover(planted, "y", max_size=2), tmp_path / "a.graphml")
    tree = ElementTree.parse(tmp_path / "a.graphml")
    keys = {key.get("id") for key in tree.findall(".//{*}key[@attr.type='boolean']")}
    assert {data.text for data in tree.findall(".//{*}data") if data.get("key") in keys} == {"true", "false"}
