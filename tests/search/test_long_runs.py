"""Time limits, Ctrl-C, progress, pickling and the repeatability of a search."""

import itertools
import os
import pickle
import subprocess
import sys
import types

import numpy as np
import pytest

import symciper
from symciper.scores import SCORES


@pytest.fixture
def ticking(monkeypatch):
    """A clock on which each reading takes a second."""
    ticks = itertools.count()
    monkeypatch.setattr("symciper.search.clock.time", types.SimpleNamespace(perf_counter=lambda: float(next(ticks))))


def simulated(rows):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 3, (rows, 2))
    return X, X[:, 0] ** 2 - 3 * X[:, 0] * X[:, 1] + X[:, 1] ** 3 + 0.05 * rng.normal(size=rows)


def assert_sound(found, X, y):
    assert found.best.rmse == pytest.approx(np.sqrt(np.mean((found.best.predict(X) - y) ** 2)), rel=0.1)
    assert found.best in found.front and found.lattice.derivation(found.best.structure)[0] == 0
    assert "RMSE" in str(found)


class Impatient:
    """A score at which Ctrl-C is pressed during one call."""

    def __init__(self, when):
        self.when, self.calls = when, 0

    def __call__(self, candidates):
        self.calls += 1
        if self.calls == self.when:
            raise KeyboardInterrupt
        return SCORES["nml"](candidates)


@pytest.mark.usefixtures("ticking")
@pytest.mark.parametrize("rows", [100, 12_000])
def test_the_time_limit_returns_the_best_so_far(rows):
    X, y = simulated(rows)
    whole = symciper.discover(X, y, max_size=4)
    for share in (1e-6, 0.02, 0.3, 0.6, 0.9):
        limit = share * whole.stats.seconds
        found = symciper.discover(X, y, max_size=4, time_limit=limit)
        assert found.stop_reason == "time_limit" and found.stats.seconds < limit + 10
        assert_sound(found, X, y)
    assert found.best.rmse < 0.1


@pytest.mark.parametrize("rows", [100, 12_000])
def test_ctrl_c_returns_the_best_so_far(rows):
    X, y = simulated(rows)
    counter = Impatient(0)
    symciper.discover(X, y, max_size=4, score=counter)
    for when in np.linspace(2, counter.calls - 8, 6).astype(int):
        found = symciper.discover(X, y, max_size=4, score=Impatient(when))
        assert found.stop_reason == "interrupted"
        assert_sound(found, X, y)
    assert found.best.rmse < 0.1


def test_ctrl_c_while_everything_is_scored_again_returns_the_best_so_far():
    X, y = simulated(100)
    for when in range(2, 10):
        score = Impatient(when)
        score.follows = True
        assert_sound(symciper.discover(X, y, score=score), X, y)


def test_ctrl_c_before_there_is_any_answer_is_passed_on():
    with pytest.raises(KeyboardInterrupt):
        symciper.discover(*simulated(100), score=Impatient(1))


@pytest.mark.usefixtures("ticking")
@pytest.mark.parametrize(
    ("place", "progress", "shown"),
    [
        ("pipe", None, False),
        ("pipe", True, True),
        ("terminal", None, True),
        ("terminal", False, False),
        ("notebook", None, True),
    ],
)
def test_progress_shows_only_where_someone_watches(planted, capsys, monkeypatch, place, progress, shown):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    symciper.discover(planted, "y", progress=progress)
    out, err = capsys.readouterr()
    assert not out and ("RMSE" in err if shown else not err)
    line = ""
    for text in err.split("\r"):
        line = text + line[len(text) :]
    assert not line.strip()


def test_a_result_pickles_and_a_search_leaves_no_files(planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    table = planted | {"a": planted["a"] + 100, "g": list("pq") * 40, "y": planted["y"] + np.resize([0, 3], 80)}
    found = symciper.discover(table, "y", score=lambda candidates: SCORES["nml"](candidates))
    copy = pickle.loads(pickle.dumps(found))
    assert str(copy) == str(found) and copy.best.expr == found.best.expr and copy.best in copy.front
    assert copy.lattice.derivation(copy.best.structure) == found.lattice.derivation(found.best.structure)
    np.testing.assert_array_equal(copy.best.predict(table), found.best.predict(table))
    assert not list(tmp_path.iterdir())


SCRIPT = """
import numpy as np, symciper
a, b, noise = np.random.default_rng(0).uniform(1, 3, (3, 60))
table = {"a": a, "b": b, "twice": 2 * a, "g": list("pqr") * 20, "y": a * b + np.resize([0, 1, 2], 60) + noise / 9}
for options in ({}, {"hierarchy": True, "super_of": {"a", "b"}}, {"refinement": "paper", "forbid": "a + g"}):
    found = symciper.discover(table, "y", **options)
    print(found.front, found.runners_up, found.notes, found.stats.fitted, list(found.lattice.graph)[:50])
"""


def test_the_answer_does_not_depend_on_the_hash_seed():
    first, second = (
        subprocess.run(
            [sys.executable, "-c", SCRIPT], env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True, check=True
        )
        for seed in "12"
    )
    assert first.stdout == second.stdout and first.stdout.count(b"\n") == 3 and not first.stderr
