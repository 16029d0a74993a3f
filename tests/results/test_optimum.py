"""The best settings within the box of the data, and the contour plot that shows them."""

import json

import numpy as np
import pytest
from pytest import approx

import symciper
from symciper import InputError
from symciper.command import main

RANDOM = np.random.default_rng(0)
RUNS = {"a": RANDOM.uniform(1000, 1010, 60), "b": RANDOM.uniform(-1, 1, 60), "kind": np.tile(["p", "q", "r"], 20)}
RUNS["y"] = 50 - 0.1 * (RUNS["a"] - 1004) ** 2 - 3 * RUNS["b"] ** 2 + (1 + 2 * RUNS["b"]) * (RUNS["kind"] == "q")


@pytest.fixture(scope="module")
def surface():
    return symciper.fit(RUNS, "y", "(a - 1005) + (a - 1005)^2 + b + b^2 + kind + kind*b")


def test_a_peak_inside_the_box(surface):
    best = surface.optimum("max")
    assert best.at == {"a": approx(1004, abs=1e-4), "b": approx(1 / 3, abs=1e-5), "kind": "q"}
    assert (best.value, best.edges, best.notes) == (approx(51 + 1 / 3), {}, ())
    assert surface.predict(best.at) == approx([best.value])


def test_a_corner_is_named(surface):
    worst = surface.optimum("min")
    assert worst.at == {"a": RUNS["a"].max(), "b": RUNS["b"].min(), "kind": "q"}
    assert worst.edges == {"a": "high", "b": "low"}
    assert "the high end of its range" in str(worst) and "on the edge of the data" in str(worst)


def test_columns_can_be_held(surface):
    best = surface.optimum(fixed={"kind": "p", "a": 1000})
    assert (best.at, best.edges) == ({"a": 1000, "b": approx(0, abs=1e-5), "kind": "p"}, {})
    for fixed, message in [({"c": 1}, "no input 'c'"), ({"kind": "z"}, "has not seen"), ({"a": [1, 2]}, "one value")]:
        with pytest.raises(InputError, match=message):
            surface.optimum(fixed=fixed)


def test_the_highest_of_many_hills():
    x, z = np.random.default_rng(1).uniform(0, 10, (2, 200))
    model = symciper.fit({"x": x, "z": z}, x * np.sin(4 * x) + z * np.cos(5 * z), "x*sin(4*x) + z*cos(5*z)")
    x_grid, z_grid = (np.linspace(values.min(), values.max(), 100_001) for values in (x, z))
    assert model.optimum().value == approx(np.max(x_grid * np.sin(4 * x_grid)) + np.max(z_grid * np.cos(5 * z_grid)))


def test_a_quadratic_in_ten_columns():
    rng = np.random.default_rng(2)
    x, peak, root = rng.uniform(-1, 1, (200, 10)), rng.uniform(-0.5, 0.5, 10), rng.normal(size=(12, 10))
    terms = [f"x{i}*x{j}" for i in range(10) for j in range(i + 1)] + [f"x{i}" for i in range(10)]
    model = symciper.fit(x, 1e-9 * np.square((x - peak) @ root.T).sum(axis=1), terms)
    assert list(model.optimum("min").at.values()) == approx(peak, abs=1e-4)


def test_the_standard_error_is_the_predictions():
    x = np.linspace(0, 4, 9)
    model = symciper.fit({"x": x}, 4 * x - x**2 + np.tile([0.1, -0.1, 0], 3), "x + x^2", sigma=0.1)
    best = model.optimum()
    assert model.predict_interval(best.at)[1] == approx([best.value + 1.959964 * best.standard_error])


def test_a_pole_gets_a_note():
    x = np.array([-3, -2, -1, 1, 2, 3.0])
    assert "No row comes near" in symciper.fit({"x": x}, 1 / x, "1/x").optimum().notes[-1]


def test_a_bad_request_is_refused(surface):
    with pytest.raises(InputError, match='"max" or "min"'):
        surface.optimum("best")
    with pytest.raises(InputError, match="is a constant"):
        symciper.discover({"x": range(9)}, [2] * 9).best.optimum()


def test_the_contours_are_the_equations(surface):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    ax = symciper.plot.contour(surface, RUNS, columns=("b", "a"), optimum="max", ax=figure.add_subplot())
    _, lines, runs, star = ax.collections
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title("right")) == ("b", "a", "at kind = q")
    assert (len(runs.get_offsets()), star.get_offsets()[0].tolist()) == (60, approx([1 / 3, 1004], abs=1e-4))
    b, a = lines.allsegs[-3][0].T
    assert surface.predict({"a": a, "b": b, "kind": ["q"] * len(a)}) == approx(lines.levels[-3], abs=0.001)
    for arguments in ({"columns": ("a", "kind")}, {"columns": "ab"}, {"fixed": {"a": 1005}}):
        with pytest.raises(InputError, match="two numeric columns"):
            symciper.plot.contour(surface, RUNS, **arguments)


def test_the_command(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    lines = ["a,b,kind,y", *(",".join(map(str, row)) for row in zip(*RUNS.values(), strict=True))]
    (tmp_path / "runs.csv").write_text("\n".join(lines))
    words = [str(tmp_path / "runs.csv"), "--target", "y", "--optimum", "max"]
    assert main(["fit", *words, "--formula", "a + a^2 + b^2 + kind + kind*b", "--hold", "b=0.5", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["optimum"]["at"] == {"a": approx(1004), "b": 0.5, "kind": "q"}
    assert main(["discover", *words, "--max-degree", "2", "--contour", str(tmp_path / "y.svg")]) == 0
    assert "The highest 'y' is 51.333" in capsys.readouterr().out
    assert "at kind = q" in (tmp_path / "y.svg").read_text(encoding="utf-8")
