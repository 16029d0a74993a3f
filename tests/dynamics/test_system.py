"""A discovered system is simulated, exported, plotted and saved."""

import ctypes
import json
import pickle
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from matplotlib.figure import Figure

import symciper
from symciper import InputError, SymciperWarning, discover_dynamics
from symciper.command import main
from symciper.dynamics import simulation
from tests import paths
from tests.dynamics.systems import DRIVEN, PREY, T, assert_found, solved, time, y

FIXTURE = paths.FIXTURES / "system-1.json"


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def test_the_true_solution_meets_the_sympy_equations():
    solution = sympy.exp(-time / 5) * sympy.cos(2 * time)
    (equation,) = discover_dynamics({"x": sympy.lambdify(time, solution)(T)}, T, order=2).equations
    position = sympy.Function("x")(time)
    assert equation.lhs == position.diff(time, 2)
    left, right = (float(side.subs(position, solution).doit().subs(time, 1)) for side in equation.args)
    assert left == pytest.approx(right)


@pytest.mark.parametrize("method", ["LSODA", "DOP853", "Radau"])
def test_a_simulation_follows_another_run(spring, method):
    t, true = T[:100], solved(DRIVEN, [0, 2], T[:100], control=lambda t: 0.5)
    values = spring.simulate({"R&D */'": 2, "R&D */": 0}, t, {"state": 0.5}, method=method, rtol=1e-7)
    np.testing.assert_allclose(values.T, list(true.values()), atol=1e-5)


@pytest.mark.parametrize("method", ["LSODA", "RK45", "BDF"])
def test_a_blow_up_is_reported_with_its_time(method):
    t = np.linspace(0, 0.9, 200)
    system = discover_dynamics({"x": 1 / (1 - t)}, t)
    with pytest.warns(SymciperWarning, match=r"blows up at t = (0\.5|0\.4999\d*), where x .* last 2 of 4 rows"):
        values = system.simulate([2], [0, 0.25, 0.6, 1], method=method, rtol=1e-7)
    np.testing.assert_allclose(values[:, 0], [2, 4, np.nan, np.nan], rtol=1e-4)


@pytest.fixture(scope="module")
def tank():
    t = np.linspace(0, 1.5, 100)
    return discover_dynamics({"x": (1 - t / 2) ** 2}, t, require="sqrt(x)", max_size=1)


@pytest.mark.parametrize("method", simulation.METHODS)
def test_a_solution_is_followed_to_the_edge_of_its_domain(tank, method):
    with pytest.warns(SymciperWarning, match=r"leaves the domain of its equations at t = (1\.99|2)"):
        values = tank.simulate(1, [0, 1, 1.9, 3], method=method)
    np.testing.assert_allclose(values[:, 0], [1, 0.25, 0.0025, np.nan], rtol=1e-4)
    with pytest.warns(SymciperWarning, match="leaves the domain of its equations at t = 0, where x = -1"):
        tank.simulate(-1, [0, 1], method=method)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1], T, 0), "one number for each of"),
        (({"R&D */": 1}, T, 0), "no value for"),
        (([1, np.nan], T, 0), "finite"),
        (([1, 0], T[::-1], 0), "increase"),
        (([1, 0], T), "controls 'state' are needed"),
        (([1, 0], T, T[1:]), "600 times"),
    ],
)
def test_refusals_to_simulate(spring, arguments, message):
    with pytest.raises(InputError, match=message):
        spring.simulate(*arguments)


def test_python_gives_the_right_hand_side(spring, tmp_path):
    (tmp_path / "f.py").write_text(spring.to_python())
    derivatives = runpy.run_path(tmp_path / "f.py")["derivatives"]
    np.testing.assert_allclose(derivatives(0, [1, 2], 7), [2, -2 - 0.6 + 7], rtol=1e-6)


def test_c_gives_the_right_hand_side(spring, tmp_path):
    (tmp_path / "f.c").write_text(spring.to_c("f") + discover_dynamics(T, T).to_c())
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run([program("cc"), *flags, "f.c", "-o", "f.so", "-lm"], cwd=tmp_path, check=True)
    pair = ctypes.c_double * 2
    ctypes.CDLL(str(tmp_path / "f.so")).f(ctypes.c_double(0), pair(1, 2), ctypes.c_double(7), rates := pair())
    np.testing.assert_allclose(rates, [2, -2 - 0.6 + 7], rtol=1e-6)


def test_latex_compiles(prey, spring, tmp_path):
    assert prey.to_latex().count(r"}{\mathrm{d}t} &= ") == 2
    body = "".join(rf"\[{text}\]" for text in (prey.to_latex(), prey.to_latex(width=12), spring.to_latex()))
    (tmp_path / "a.tex").write_text(rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\stop")
    command = [program("pdflatex"), "-halt-on-error", "a.tex"]
    subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, check=True)


def test_a_notebook_gets_escaped_names(spring):
    assert "R&amp;D" in spring._repr_html_() and "R&D" not in spring._repr_html_()


def test_the_plot_shows_the_samples_and_a_simulation_that_fits(prey):
    other = solved(PREY, [2, 2], noise=0.05)
    axes = symciper.plot.dynamics(prey, np.transpose([*other.values()]), T, ax=Figure().subplots(2))
    for ax, (name, clean) in zip(axes, solved(PREY, [2, 2]).items(), strict=True):
        samples, simulation = (line.get_ydata() for line in ax.lines)
        assert ax.get_ylabel() == name and np.array_equal(samples, other[name])
        np.testing.assert_allclose(simulation, clean, rtol=0.05)
    with pytest.raises(InputError, match="keeps none"):
        symciper.plot.dynamics(symciper.load(FIXTURE))


def test_a_saved_or_pickled_system_is_the_same(spring, tmp_path):
    spring.save(tmp_path / "spring.json")
    for again in (symciper.load(tmp_path / "spring.json"), pickle.loads(pickle.dumps(spring))):
        assert (again.equations, again.to_c(), str(again), again.rows) == (
            (spring.equations, spring.to_c(), str(spring), spring.rows)
        )


def test_a_system_of_format_1_opens_whole(tmp_path):
    system = symciper.load(FIXTURE)
    assert (system.time, system.controls, system.order) == ("t", ("u",), 2)
    assert_found(system, [DRIVEN[1].subs(y, sympy.Symbol("x'"))], 0.02)
    system.save(tmp_path / "again.json")
    expected = FIXTURE.read_bytes().replace(b'"format": 1', b'"format": 3').replace(b'      "denominator": [],\n', b"")
    assert (tmp_path / "again.json").read_bytes() == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"order": 3}, "order should be 1 or 2"),
        ({"order": 1}, r"models\[0\].target"),
        ({"controls": []}, r"models\[0\].columns"),
        ({"states": ["x", "y"]}, "models should be a list of 2"),
        ({"time": "x"}, "time should be"),
        ({"models": [{}]}, r"models\[0\].columns' is missing"),
        ({"extra": 1}, "unknown field"),
    ],
)
def test_a_damaged_system_is_refused(tmp_path, change, message):
    (tmp_path / "a.json").write_text(json.dumps(json.loads(FIXTURE.read_text()) | change))
    with pytest.raises(InputError, match=f"damaged.*{message}"):
        symciper.load(tmp_path / "a.json")


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runs = [pd.DataFrame(solved(DRIVEN, [start, 0]) | {"trial": f"r{start}"}) for start in (1, 2)]
    pd.concat(run.assign(s=T, u=np.sin(T), remark="-") for run in runs).to_csv("a.csv", index=False)
    words = "dynamics a.csv --time s --controls u --ignore remark"
    assert main(f"{words} --run trial --json --save a.json --plot a.svg".split()) == 0
    record = json.loads(capsys.readouterr().out)
    assert record["rows"] == 1200 and record["models"]["y"]["terms"] == ["x", "y", "u"]
    assert_found(symciper.load("a.json"), DRIVEN, 1e-5)
    assert "simulation" in Path("a.svg").read_text()
    assert main(["export", "a.json", "--to", "c"]) == 0 and "void derivatives(double s" in capsys.readouterr().out
    for line, message in {
        "dynamics a.csv": "--time",
        f"{words},trial": "Time must increase",
        "export a.json --to excel": "differential equations",
        "predict a.json a.csv": "differential equations",
    }.items():
        assert main(line.split()) == 2 and message in capsys.readouterr().err
