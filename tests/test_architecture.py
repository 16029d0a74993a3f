"""What docs/architecture.md says of the source holds. `make lint` enforces its layers."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest

import symciper

ROOT = Path(symciper.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_bytes()
    )
    for path in ROOT.rglob("*.py")
}


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        if isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in TREES else node.module for name in names)


def test_no_import_goes_in_a_circle_even_inside_a_function():
    graph = nx.DiGraph((name, other) for name, tree in TREES.items() for other in imported(tree) if other in TREES)
    assert len(graph) > 100 and [part for part in nx.strongly_connected_components(graph) if len(part) > 1] == []


# For each row of the table "Adding to it": the new file, its text, and a program that uses it.
PARTS = {
    "search/proposers/eleventh.py": (
        """
from symciper.algebra.terms import Atom, power
from symciper.search.proposers.registry import adviser

@adviser
def eleventh(context, parent):
    yield (power(Atom(0), 11),)
""",
        """
found = symciper.discover({"x": x}, x**11 + rng.normal(0, 0.1, 200), center=False)
assert [str(step) for step in found.lattice.derivation(found.best.structure)] == ["0", "x**11"]
""",
    ),
    "algebra/shapes/arctangent.py": (
        """
from symciper.algebra.shapes.shape import Shape, register

register(Shape("atan(k0*u0)", family="atan", price=1, signs=(1,), parity=-1))
""",
        """
language = symciper.Language(scaled=["atan"], links=(), ratios=False)
model = symciper.discover({"x": x}, 3 * np.arctan(1.7 * x), language=language).best
model.save("model.json")
assert str(symciper.load("model.json")) == "y = 3*atan(1.7*x)" and "atan(1.7" in model.to_c().replace("1.69999", "1.7")
""",
    ),
    "noise/gentle.py": (
        """
import numpy as np
from symciper.noise.likelihood import Noise

class Gentle(Noise):
    name = "gentle"

    def compute_residuals(self, target, predicted):
        return np.arcsinh(10 * (target - predicted)) / 10, 1 / np.hypot(1, 10 * (target - predicted))
""",
        """
y = 1 + 2 * x**2 + rng.normal(0, 0.01, 200) + 50 * (np.arange(200) % 20 == 0)
model = symciper.discover({"x": x}, y, noise="gentle", language="polynomial").best
assert str(model.structure) == "x**2" and abs(model.intercept - 1) < 0.01 and abs(model.coefficients[0] - 2) < 0.01
model.save("model.json")
assert json.load(open("model.json"))["format"] == 3 and symciper.load("model.json").summary().noise == "gentle"
assert abs(model.refit({"x": x}, y).intercept - 1) < 0.01 < abs(symciper.fit({"x": x}, y, "x^2").intercept - 1)
""",
    ),
    "scores/one_term.py": (
        """
import numpy as np
from symciper.scores.base import SCORES

SCORES["one"] = lambda fits: np.log2(fits.rss) + 1000 * (fits.sizes > 1)
""",
        """
assert symciper.discover({"x": x}, np.exp(x), score="one", language="polynomial").best.size == 1
assert symciper.discover({"x": x}, np.exp(x), language="polynomial").best.size > 1
""",
    ),
    "export/formats/lua.py": (
        """
from symciper.export.printer import FORMATS, POWER, PRIMARY, Piece, Printer

class Lua(Printer):
    def format_indicator(self, column, level):
        return Piece(f"({self.names[column]} == {level!r} and 1 or 0)")

    def format_call(self, function, argument):
        return Piece(f"math.{function}({self.render(argument)})")

    def format_power(self, base, exponent):
        return Piece(f"{self.render(base, PRIMARY)}^{self.render(exponent, PRIMARY)}", POWER)

def source(model):
    columns = model.equation.notation.columns
    return "return " + Lua(columns, [column.name for column in columns]).format_equation(model.equation)

FORMATS["lua"] = source, ()
""",
        """
from symciper.command import main
symciper.fit({"x": x}, 2 * np.sin(x) ** 2, "sin(x)^2", intercept=False).snapped().save("model.json")
assert main(["export", "model.json", "--to", "lua", "--output", "model.lua"]) == 0
assert open("model.lua").read() == "return 2.0*math.sin(x)^2.0\\n"
""",
    ),
}


@pytest.mark.parametrize("file", PARTS)
def test_a_new_part_is_one_new_file(file, tmp_path):
    text, use = PARTS[file]
    shutil.copytree(ROOT, tmp_path / "symciper")
    (tmp_path / "symciper" / file).write_text(text)
    start = "import json, numpy as np, symciper; rng = np.random.default_rng(0); x = rng.uniform(0.5, 2, 200)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    run = subprocess.run([sys.executable, "-c", start + use], cwd=tmp_path, env=environment, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
