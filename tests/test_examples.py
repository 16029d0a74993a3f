"""Every example runs, and the three jobs end in the right thing."""

import contextlib
import ctypes
import functools
import io
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import formulas
import numpy as np
import pandas as pd
import pytest
import sympy

import symciper

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    @functools.cache
    def run(script):
        folder, path = tmp_path_factory.mktemp("example"), str(EXAMPLES / script)
        with mock.patch("sys.argv", [path, str(folder)]), contextlib.redirect_stdout(io.StringIO()) as printed:
            names = runpy.run_path(path, run_name="__main__")
        return SimpleNamespace(**names | {"folder": folder, "printed": printed.getvalue()})

    return run


def data(name):
    return pd.read_csv(EXAMPLES / "data" / name, comment="#")


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def true_celsius(counts):
    return 1 / (1 / 298.15 + np.log(counts / (4096 - counts)) / 3950) - 273.15


@pytest.mark.parametrize("script", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_every_example_shows_or_writes_something(run, script):
    assert run(script).printed or any(run(script).folder.iterdir())


def test_the_data_files_are_what_their_script_writes(run):
    written = {path.name: path.read_text() for path in run("data/simulate.py").folder.iterdir()}
    simulated = [path for path in (EXAMPLES / "data").glob("*.csv") if path.name != "orange.csv"]  # that is measured
    assert written == {path.name: path.read_text() for path in simulated}


def test_the_quickstart_finds_its_equation_with_no_extra():
    extras = ("pandas", "pyarrow", "matplotlib", "sklearn", "pint", "dask")
    code = f"import runpy, sys; sys.modules.update(dict.fromkeys({extras}));"
    code += "print(runpy.run_path(sys.argv[1])['found'].best.structure)"
    ended = subprocess.run([sys.executable, "-c", code, EXAMPLES / "quickstart.py"], capture_output=True)
    assert ended.stdout.splitlines()[-1:] == [b"a*b + c**3"], ended.stderr


def test_the_firmware_meets_the_tolerance_at_every_count(run):
    folder = run("calibrate_sensor.py").folder
    flags = ["-std=c99", "-Wall", "-Werror", "-shared", "-fPIC"]
    subprocess.run([program("cc"), *flags, "celsius.c", "-o", "celsius.so", "-lm"], cwd=folder, check=True)
    celsius = ctypes.CDLL(str(folder / "celsius.so")).celsius
    celsius.restype, celsius.argtypes = ctypes.c_float, [ctypes.c_float]
    table, between = data("thermistor.csv"), np.arange(610, 3161)
    assert np.abs(np.vectorize(celsius)(table.counts) - table.celsius).max() <= 0.25
    assert np.abs(np.vectorize(celsius)(between) - true_celsius(between)).max() <= 0.25


def test_the_calibration_is_the_shortest_that_will_do(run):
    job = run("calibrate_sensor.py")
    assert job.model.size < symciper.discover(job.table, "celsius", language="polynomial").best.size
    assert all(model.max_error > 0.25 for model in job.found.front if model.size < job.model.size)


def test_the_spreadsheet_formula_meets_the_tolerance(run):
    formula = formulas.Parser().ast((run("calibrate_sensor.py").folder / "celsius.txt").read_text())[1].compile()
    for counts in (610, 2048, 3160):
        assert float(formula(counts)) == pytest.approx(true_celsius(counts), abs=0.25)


def test_the_experiment_gives_the_planted_effects(run):
    job, table = run("analyse_experiment.py"), data("reactor.csv")
    model = job.found.best
    factors = {"*".join(sorted(map(str, term.free_symbols))) for term in model.terms}
    assert factors == {"temperature", "concentration", "catalyst", "catalyst*temperature"}
    platinum = table.catalyst == "platinum"
    design = np.c_[np.ones(32), table.temperature, table.concentration, platinum, platinum * table.temperature]
    np.testing.assert_allclose(model.predict(table), design @ np.linalg.lstsq(design, table["yield"], rcond=None)[0])
    assert all(row.bonferroni for row in model.summary().rows)
    assert list(job.validation.chosen.values())[:4] == [5] * 4
    assert "catalyst" in (job.folder / "reactor.html").read_text(encoding="utf-8")


def test_the_throw_gives_gravity_and_its_error(run):
    model, table = run("fit_error_bars.py").model, data("throw.csv")
    values, covariance = np.polyfit(table.t, table.h, 2, w=1 / table.error, cov="unscaled")
    t = sympy.Symbol("t")
    assert model.terms == (t, t**2)
    np.testing.assert_allclose([*model.coefficients[::-1], model.intercept], values)
    np.testing.assert_allclose(model.standard_errors[::-1], np.sqrt(np.diag(covariance))[:2])
    assert -2 * model.coefficients[1] == pytest.approx(9.81, abs=3 * 2 * model.standard_errors[1])


def test_the_paper_compiles(run):
    folder = run("fit_error_bars.py").folder
    command = [program("pdflatex"), "-halt-on-error", "paper.tex"]
    log = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
    assert b"throw.pdf" in log and b"Overfull" not in log


def test_the_planets_give_keplers_law(run):
    assert run("kepler.py").found.best.snapped().expr == sympy.Symbol("distance") ** sympy.Rational(3, 2)
