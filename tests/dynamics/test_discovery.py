"""Discovering differential equations, against systems that SciPy solved or that have closed forms."""

import re

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import symciper
from symciper import InputError, Language, discover_dynamics
from symciper.search.clock import Clock
from tests import paths
from tests.dynamics.systems import DRIVEN, LORENZ, PREY, T, assert_found, solved, time, w, x, y, z

PELTS = paths.PUBLIC_DATA / "real" / "lynx-hare.csv"


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize(
    ("sides", "start", "duration"),
    [
        (LORENZ, [-8, 7, 27], 10),
        ([1 - 4 * x + x**2 * y, 3 * x - x**2 * y], [1, 1], 25),
        pytest.param([z, w, -x - 2 * x * y, y**2 - y - x**2], [0.1, 0.2, 0.35, 0.2], 60, marks=pytest.mark.slow),
        ([x - x**2 / 10], [0.2], 10),
    ],
)
def test_a_system_is_recovered_with_no_other_term(sides, start, duration, noise):
    t = np.linspace(0, duration, 2000)
    system = discover_dynamics(solved(sides, start, t, noise), t)
    assert_found(system, sides, noise or 1e-5)
    assert system.notes == () and system.rows == 2000


def test_coarse_clean_samples_buy_no_junk():
    t = np.linspace(0, 20, 100)
    assert_found(discover_dynamics(solved(PREY, [6, 1], t), t), PREY, 1e-3)


def test_noise_alone_gives_no_terms():
    system = discover_dynamics(np.random.default_rng(0).normal(size=(400, 2)), 1)
    assert [model.size for model in system.models.values()] == [0, 0]


@pytest.mark.slow
def test_standard_errors_match_the_scatter_between_runs():
    t, sides = np.linspace(0, 10, 300), [y, -x]
    models = [discover_dynamics(solved(sides, [1, 0], t, 0.05, seed), t, max_size=1).models["y"] for seed in range(25)]
    misses = [(model.coefficients[0] + 1) / model.standard_errors[0] for model in models]
    assert 0.6 < np.sqrt(np.mean(np.square(misses))) < 1.6


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(-9, 9), st.integers(-9, 9), st.integers(-6, 6))
@pytest.mark.slow
def test_units_change_only_the_coefficients(first, second, third):
    a, b, c = 10.0**first, 10.0**second, 10.0**third
    run = solved(PREY, [6, 1], noise=0.01)
    system = discover_dynamics({"x": a * run["x"], "y": b * run["y"]}, c * (T + 1e6))
    assert_found(system, [k * side.subs({x: x / a, y: y / b}) / c for k, side in zip((a, b), PREY, strict=True)], 0.01)


@pytest.mark.slow
def test_arrays_frames_and_steps_give_the_same(prey):
    frame = pd.DataFrame(solved(PREY, [6, 1], noise=0.01))
    assert str(discover_dynamics(frame.to_numpy(), T[1], names=["x", "y"])) == str(prey)
    timed = frame.assign(day=T)
    for system in (discover_dynamics(timed, "day"), discover_dynamics(timed, timed.day)):
        assert (str(system), system.time) == (str(prey), "day")


def test_runs_too_short_alone_are_enough_together():
    rng, times = np.random.default_rng(0), [np.linspace(0, 1.5, count) for count in range(15, 30)]
    runs = [solved(PREY, rng.uniform(1, 6, 2), t, 0.01, seed) for seed, t in enumerate(times)]
    runs[1] = dict(reversed(runs[1].items()))
    assert_found(discover_dynamics(runs, times), PREY, 0.02)


def test_without_a_path_batches_of_windows_agree_with_it(prey):
    """Nine states are too many to fit a path to, and sixty runs give more windows than one batch holds."""
    rng, t, runs = np.random.default_rng(0), np.linspace(0, 3, 100), []
    for seed in range(60):
        decays = {f"d{index}": rng.uniform(1, 5) * np.exp(-index * t / 7) for index in range(1, 8)}
        noisy = {name: values + rng.normal(0, 0.01, len(t)) for name, values in decays.items()}
        runs.append(solved(PREY, rng.uniform(1, 5, 2), t, 0.01, seed) | noisy)
    system = discover_dynamics(runs, [t] * len(runs), max_degree=2)
    assert (prey.verdict, system.verdict) == ("law", "ambiguous") and "plot.dynamics" in system.notes[-1]
    decay_rates = [-index * sympy.Symbol(f"d{index}") / 7 for index in range(1, 8)]
    assert_found(system, [*(model.expr for model in prey.models.values()), *decay_rates], 0.005)


def test_nothing_is_assumed_across_a_gap():
    t = T + np.random.default_rng(0).uniform(0, 0.8 * T[1], len(T))
    before, after = (pd.DataFrame(solved(PREY, start, t) | {"t": t}) for start in ([6, 1], [2, 2]))
    system = discover_dynamics(pd.concat([before[:250], after[300:302], after[350:]]), "t")
    assert_found(system, PREY, 1e-5)
    assert "2 gaps" in system.notes[0] and "2 samples" in system.notes[1] and system.rows == 500


def test_missing_cells_are_refused_or_dropped():
    run = solved(PREY, [6, 1])
    run["y"][[40, 300]] = np.nan
    with pytest.raises(InputError, match="row 40.*drop"):
        discover_dynamics(run, T)
    system = discover_dynamics(run, T, missing="drop")
    assert_found(system, PREY, 1e-5)
    assert system.notes == ("2 of 600 rows had a missing cell and were dropped.",)


@pytest.mark.parametrize("control", [np.sin, lambda t: np.sign(np.sin(1.1 * t + 0.1))])
def test_a_control_gets_no_equation(control):
    run = solved(DRIVEN, [1, 0], control=control)
    system = discover_dynamics(run, T, controls={"u": control(T)})
    assert_found(system, DRIVEN, 1e-5)
    np.testing.assert_allclose(system.simulate([1, 0], T, control).T, list(run.values()), atol=1e-5)
    np.testing.assert_allclose(system.simulate([1, 0], T, {"u": control(T)}).T, list(run.values()), atol=0.05)


def test_time_is_a_factor_only_as_a_control():
    t = np.linspace(-3, 3, 200)
    system = discover_dynamics({"x": np.exp(-(t**2) / 2)}, t, controls="t")
    assert_found(system, [-time * x], 1e-6)
    assert system.simulate(np.exp(-0.5), [-1, 0])[-1] == pytest.approx(1, rel=1e-6)


def test_a_pendulum_from_its_angle_alone():
    angle = solved([y, -9.81 * sympy.sin(x) - 0.2 * y], [2.8, 0], noise=0.01)["x"]
    system = discover_dynamics({"x": angle}, T, order=2, language="laws")
    assert_found(system, [-9.81 * sympy.sin(x) - 0.2 * sympy.Symbol("x'")], 0.02)


def test_a_sine_beats_the_series_that_fits_as_well_and_has_no_idle_scale():
    sides = [y, -4.2 * sympy.sin(x)]
    system = discover_dynamics(solved(sides, [0.7, 0], T / 2), T / 2, language="laws")
    assert system.models["y"].terms == (sympy.sin(x),)


def test_a_factor_of_the_users_own():
    sides = [0.3 - 1.5 * x / (0.5 + x)]
    language = Language(links=(), ratios=False, scaled=(), factors=["1/(0.5 + x)"])
    system = discover_dynamics(solved(sides, [8], T / 2), T / 2, language=language)
    grid = np.linspace(0.2, 8)
    np.testing.assert_allclose(system.models["x"].predict({"x": grid}), sympy.lambdify(x, sides[0])(grid), atol=1e-5)
    assert system.models["x"].size == 1


def test_a_constant_derivative_is_a_constant():
    system = discover_dynamics({"x": 100 - 4.9 * T**2, "y": 0 * T + 3}, T, order=2)
    assert [float(model.expr) for model in system.models.values()] == pytest.approx([-9.8, 0])
    assert "'y' is on no right-hand side: it is constant." in system.notes


def test_constraints_hold_for_all_states_or_for_some():
    run = solved(PREY, [6, 1], noise=0.01)
    system = discover_dynamics(run, T, require={"x": "y^2"}, forbid="x^2", max_degree={"y": 1})
    assert set(system.models["x"].terms) == {x, x * y, y**2} and system.models["y"].degree == 1
    assert system.verdict == "approximation" and "more than their noise, most in 'y'" in system.notes[-1]


def test_states_can_be_centred():
    run = solved([y, -x - x**3], [2, 0])
    system = discover_dynamics(run | {"x": run["x"] + 300}, T, center="auto")
    assert system.models["y"].terms == (x - 300, (x - 300) ** 3)


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    run = solved(PREY, [6, 1])
    assert sum("time limit" in note for note in discover_dynamics(run, T, time_limit=1e-6).notes) == 2

    def check(clock):
        if clock.running:
            raise KeyboardInterrupt

    monkeypatch.setattr(Clock, "check", check)
    assert sum("was interrupted" in note for note in discover_dynamics(run, T).notes) == 2


WAVE = {"x": np.sin(T)}


@pytest.mark.parametrize(
    ("states", "t", "options", "message"),
    [
        (WAVE, None, {}, "Say when"),
        (WAVE, T[::-1], {}, "Time must increase.*row 1"),
        (WAVE, T.round(), {}, "from 0 to 0 in row 1"),
        ([WAVE, WAVE], [T, -T], {}, "Run 1: Time must increase"),
        ([WAVE, {"y": T}], T, {}, "Every run must have the columns 'x'"),
        ([WAVE, WAVE], [T, T, T], {}, "2 runs"),
        (WAVE, T[1:], {}, "599 values"),
        (WAVE, 0, {}, "above 0"),
        (WAVE, "time", {}, "no column 'time'"),
        ({"x": T[:7]}, 1, {}, "too few samples: at least 8"),
        ({"x": T[:1]}, 1, {}, "too few samples"),
        ({"x": T[:0]}, 1, {}, "too few samples"),
        ({"x": ["a"] * 600}, T, {}, "should hold numbers"),
        (WAVE, T, {"controls": "x"}, "no state"),
        (WAVE, T, {"controls": np.sin}, "measured values"),
        (WAVE, T, {"order": 3}, "1 or 2"),
        (WAVE | {"x'": T}, T, {"order": 2}, "name of a rate"),
        (WAVE, T, {"sigma": 0.1}, "no option 'sigma'"),
        (WAVE, T, {"units": {"x": "m", "t": "s"}}, "take no units"),
        (WAVE, T, {"max_size": {"X": 1}}, "Did you mean 'x'"),
        (WAVE, T, {"require": "q"}, "For x': require"),
    ],
)
def test_refusals(states, t, options, message):
    with pytest.raises(InputError, match=message):
        discover_dynamics(states, t, **options)


@pytest.mark.skipif(not PELTS.exists(), reason="the counts of lynx and hare are not in the repository")
def test_lynx_and_hare_follow_lotka_and_volterra():
    lynx, hare = discover_dynamics(symciper.read_table(PELTS), "Year").models.values()
    assert [list(map(str, model.terms)) for model in (lynx, hare)] == [["Lynx", "Hare*Lynx"], ["Hare", "Hare*Lynx"]]
    assert np.sign([*lynx.coefficients, *hare.coefficients]).tolist() == [-1, 1, 1, -1]


def test_samples_too_sparse_for_a_spline_give_the_exact_system():
    t = np.linspace(0, 10, 100)
    system = discover_dynamics(solved(LORENZ, [2, 8, 12], t), t)
    assert_found(system, LORENZ, 1e-5)
    assert system.verdict == "law" and system.parameters["y': x"].value == pytest.approx(28)


def test_runs_of_a_few_samples_each():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 5)
    runs = [solved(PREY, rng.uniform(1, 6, 2), t, 0.02, seed) for seed in range(60)]
    assert_found(system := discover_dynamics(runs, t), PREY, 0.02)
    assert len(symciper.plot.dynamics(system, ax=Figure().subplots(2))[0].lines) == 2


def test_a_saturating_rate_is_a_nested_sum(tmp_path):
    t, rate = np.linspace(0, 6, 80), 0.5 - 2 * x / (0.7 + x)
    system = discover_dynamics([solved([rate], [start], t) for start in (0.01, 5)], t, language="laws")
    system.save(tmp_path / "system.json")
    loaded, beyond = symciper.load(tmp_path / "system.json"), np.linspace(0, 50, 9)
    assert loaded.models["x"].predict({"x": beyond}) == pytest.approx(sympy.lambdify(x, rate)(beyond), rel=1e-5)
    assert loaded.verdict == "law" and loaded.simulate([3], t)[:, 0] == pytest.approx(solved([rate], [3], t)["x"], 1e-5)


def test_a_series_is_no_law():
    t = np.linspace(0, 5, 100)
    system = discover_dynamics(solved([0.2 - sympy.sin(x)], [3], t), t, language="polynomial")
    assert system.verdict == "approximation" and 'language="laws"' in system.notes[-1]


def test_the_default_goes_on_to_laws_where_polynomials_are_a_series():
    t = np.linspace(0, 5, 100)
    system = discover_dynamics(solved([0.2 - sympy.sin(x)], [3], t), t)
    grid = np.linspace(-6, 6)
    assert system.verdict == "law"
    assert system.models["x"].predict({"x": grid}) == pytest.approx(0.2 - np.sin(grid), abs=1e-4)


def test_a_conserved_sum_is_ambiguous_until_a_run_breaks_it():
    t, sides = np.linspace(0, 4, 80), [-2 * x + y, 2 * x - y]
    system = discover_dynamics(one := solved(sides, [1, 0], t), t)
    start = re.search(r"Start a run at x = (\S+), y = (\S+?)[:.]( |$)", system.notes[-1])
    assert system.verdict == "ambiguous"
    settled = discover_dynamics([one, solved(sides, [float(start[1]), float(start[2])], t)], t)
    assert_found(settled, sides, 1e-5)
    assert settled.verdict == "law"


def test_noise_alone_is_nothing():
    assert discover_dynamics({"x": np.random.default_rng(0).normal(size=200)}, 1).verdict == "nothing"


@pytest.mark.slow
def test_a_long_record_is_merged_and_a_time_limit_bounds_what_is_read():
    t = np.linspace(0, 20, 40_000)
    assert_found(system := discover_dynamics(run := solved(PREY, [6, 1], t, 0.1), t), PREY, 0.005)
    assert system.rows > 39_000
    hurried = discover_dynamics(solved(LORENZ, [2, 8, 12], t), t, time_limit=0.001)
    assert hurried.rows < len(run["x"]) and "Only the first" in hurried.notes[0]
