"""The library leaves the settings of the user's process alone."""

import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import symciper
from symciper.errors import silence_warnings, warn
from symciper.export.pictures import canvas


def test_silence_holds_only_in_its_own_thread():
    with warnings.catch_warnings(record=True, action="always") as caught, ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # start the thread now, as some builds of Python hand a new one the context
        with silence_warnings():
            warn("here", stacklevel=1)
            pool.submit(warn, "there", stacklevel=1).result()
        warn("after", stacklevel=1)
    assert [str(warning.message) for warning in caught] == ["there", "after"]
    assert caught[-1].filename == __file__


def test_a_simulation_keeps_the_warning_filters_while_it_runs():
    t = np.linspace(0, 5, 50)
    table = {"x": 2 - np.exp(-t), "u": np.full(50, 2.0)}
    system = symciper.fit_dynamics(table, t, {"x": "k*(u - x)"}, parameters="k")
    before, seen = list(warnings.filters), []

    def control(time):
        seen.append(warnings.filters == before)
        return 2.0

    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda start: system.simulate([start], t, controls=control), range(6)))
    assert all(seen) and warnings.filters == before
    assert np.ravel(runs[5]) == pytest.approx(2 + 3 * np.exp(-t), rel=1e-3)


def test_drawing_in_threads_keeps_the_users_settings():
    matplotlib = pytest.importorskip("matplotlib")
    canvas.render_figure(canvas.add_single_axes, "svg")
    with matplotlib.rc_context({"lines.linewidth": 7}), ThreadPoolExecutor(3) as pool:
        before = list(warnings.filters)
        list(pool.map(lambda _: canvas.render_figure(canvas.add_single_axes, "svg"), range(6)))
        assert matplotlib.rcParams["lines.linewidth"] == 7 and warnings.filters == before


def test_importing_leaves_the_garbage_collector_alone():
    program = "import gc; gc.disable = gc.enable = gc.freeze = gc.unfreeze = None; import symciper, symciper.command"
    subprocess.run([sys.executable, "-c", program], check=True)
