"""The user's own differential equations, against closed forms and SciPy. All samples are simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit

import symciper
from symciper import InputError, Parameter, SymciperWarning, fit_dynamics
from symciper.command import main

T = np.array([0, 0.3, 0.6, 1, 1.5, 2, 3, 4, 6, 8, 10, 13, 16, 20])
DRUG = {"gut": "-ka*gut", "blood": "ka*gut - ke*blood"}
DOSE = {"gut": 10, "blood": 0}


def bateman(t, ka, ke, dose=10):
    return dose * ka / (ka - ke) * (np.exp(-ke * t) - np.exp(-ka * t))


def levels(ka=1.2, ke=0.2, seed=0):
    return {"blood": bateman(T, ka, ke) + np.random.default_rng(seed).normal(0, 0.05, len(T))}


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.floats(0.6, 3), st.floats(0.05, 0.4), st.integers(0, 99))
def test_values_and_errors_are_those_of_the_closed_form(ka, ke, seed):
    samples = levels(ka, ke, seed)
    values, spread = curve_fit(lambda t, *rates: bateman(t, *rates), T, samples["blood"], [ka, ke])
    found = np.array(list(fit_dynamics(samples, T, DRUG, parameters=["ka", "ke"], start=DOSE).parameters.values()))
    assert np.abs(found[:, 0] - values).max() < 0.05 * np.sqrt(spread.diagonal()).max()
    assert found[:, 1] == pytest.approx(np.sqrt(spread.diagonal()), rel=0.02)


def test_runs_share_parameters_and_have_their_own_starts_gaps_and_times():
    times = [np.array([0, 1, 1, 2.5, 4]), np.array([100, 100.5, 103, 107, 108])]
    runs = [{"x": first * np.exp(-0.4 * (t - t[0]))} for first, t in zip((5, -2), times, strict=True)]
    runs[1]["x"][[0, 2]] = np.nan
    found = fit_dynamics(runs, times, {"x": "-k*x"}, parameters="k").parameters
    assert {name: one.value for name, one in found.items()} == pytest.approx(
        {"k": 0.4, "x(0)[0]": 5, "x(0)[1]": -2}, 1e-5
    )


def test_a_start_before_the_samples_a_formula_for_it_a_control_and_a_constant_rate():
    t = np.arange(2.0, 9)
    table = {"t": t, "x": 12 / 4 + 0.5 * 3 * t + t**2, "u": np.full(7, 3.0), "spare": t**3}
    equations, start = {"x": "g*u + v", "v": "a"}, {"t": 0, "x": "12/V", "v": 0}
    system = fit_dynamics(table, "t", equations, parameters=["g", "a", "V"], start=start)
    assert [one.value for one in system.parameters.values()] == pytest.approx([0.5, 2, 4], 1e-5)
    assert system.controls == ("u",) and "'spare'" in system.notes[0]
    assert system.simulate([3, 0], [0, 2], 3)[1] == pytest.approx([10, 4], 1e-5)


def test_a_stiff_system():
    t = np.append(0, np.geomspace(1e-5, 20, 30))
    b = solve_ivp(
        lambda _, v: [[-2e4, 1e4], [2e4, -1e4 - 0.3]] @ v, (0, 20), [1, 0], "Radau", t, rtol=1e-10, atol=1e-13
    ).y[1]
    equations = {"a": "-f*a + r*b", "b": "f*a - r*b - k*b"}
    system = fit_dynamics({"b": b}, t, equations, parameters="f,r,k", start={"a": 1, "b": 0})
    assert [one.value for one in system.parameters.values()] == pytest.approx([2e4, 1e4, 0.3], 1e-4)


def test_a_start_that_would_blow_up_does_no_harm():
    t = np.linspace(0, 1, 15)
    system = fit_dynamics({"x": 1 / (1 - 0.9 * t)}, t, {"x": "k*x^2"}, parameters={"k": 50}, start={"x": 1})
    assert system.parameters["k"].value == pytest.approx(0.9, 1e-5)


@pytest.mark.parametrize(
    ("equations", "parameters", "start", "verdict", "reason"),
    [
        (DRUG | {"blood": "ka*gut/V - ke*blood"}, "ka,ke,V", {"blood": 0}, "ambiguous", r"cannot tell 'V', 'gut\(0\)'"),
        (DRUG, "ka,ke", {"blood": 0}, "ambiguous", "Other values fit as well"),
        (DRUG | {"urine": "c*blood"}, "ka,ke,c", DOSE | {"urine": 0}, "ambiguous", "do not depend on 'c'"),
        ({"blood": "-ke*blood"}, "ke", None, "approximation", "strays from the samples"),
    ],
)
def test_a_fit_that_should_not_be_trusted_says_so(equations, parameters, start, verdict, reason):
    t = np.linspace(0, 20, 40)
    blood = bateman(t, 1.2, 0.2) + np.random.default_rng(0).normal(0, 0.02, 40)
    with pytest.warns(SymciperWarning, match=reason):
        assert fit_dynamics({"blood": blood}, t, equations, parameters=parameters, start=start).verdict == verdict


def test_bounds_hold_and_a_fixed_number_stays():
    parameters = {"ka": Parameter(low=1.2, high=1.2), "ke": Parameter(high=0.198)}
    system = fit_dynamics(levels(), T, DRUG, parameters=parameters, start=DOSE)
    assert system.parameters["ka"][:2] == (1.2, 0) and system.parameters["ke"].value == pytest.approx(0.198)
    assert "'ke' sits on a bound" in system.notes[0]


def test_it_is_saved_exported_and_plotted(tmp_path):
    system = fit_dynamics(levels(), T, DRUG, parameters="ka,ke", start=DOSE)
    system.save(tmp_path / "drug.json")
    loaded, (ka, ke) = symciper.load(tmp_path / "drug.json"), (one.value for one in system.parameters.values())
    assert (loaded.parameters, loaded.verdict, str(loaded)) == (system.parameters, "law", str(system))
    assert loaded.simulate(DOSE, T)[:, 1] == pytest.approx(bateman(T, ka, ke), abs=1e-6)
    exec(loaded.to_python(), namespace := {})
    assert namespace["derivatives"](0, [2, 3]) == pytest.approx([-2 * ka, 2 * ka - 3 * ke])
    assert r"\mathrm{gut}" in loaded.to_latex() and "std. error" in loaded._repr_html_()
    axes = symciper.plot.dynamics(system, ax=pytest.importorskip("matplotlib.figure").Figure().subplots(2))
    t, drawn = axes[1].lines[1].get_data()
    assert drawn == pytest.approx(bateman(t, ka, ke), abs=1e-4)


def test_the_command(tmp_path, capsys):
    pd.DataFrame(levels() | {"t": T}).to_csv(path := tmp_path / "blood.csv", index=False)
    flags = "--time t --equation gut=-ka*gut --equation blood=ka*gut-ke*blood --parameters ka,ke --json"
    assert main(["dynamics", str(path), *flags.split(), "--start", "gut=10", "--start", "ka=2"]) == 0
    record = json.loads(capsys.readouterr().out)
    assert record["verdict"] == "law" and record["parameters"]["ka"]["value"] == pytest.approx(1.2, 0.05)


def test_a_time_limit_gives_an_answer_that_says_so():
    with pytest.warns(SymciperWarning, match="did not converge"):
        assert fit_dynamics(levels(), T, DRUG, parameters="ka,ke", time_limit=1e-9).verdict == "approximation"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"equations": ["-k*x"]}, "must be a dict"),
        ({"equations": {"x": "-ka*ke*x"}}, "No state was measured"),
        ({"equations": DRUG | {"gut": "-kb*gut"}}, "The equation for 'gut'.*'kb'"),
        ({"parameters": "ka,ke,V"}, "do not use the parameter 'V'"),
        ({"parameters": "ka,ke,gut"}, "two roles"),
        ({"start": {"gutt": 1}}, "Did you mean 'gut'"),
        ({"start": {"t": 5}}, "cannot be after"),
        ({"start": [DOSE, DOSE]}, "a list of 1"),
        ({"equations": {"blood": "ka*ke*log(-1 - blood^2)"}, "start": None}, "undefined along the samples"),
        ({"max_size": 3}, "no option 'max_size'"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(InputError, match=message):
        fit_dynamics(levels(), T, **{"equations": DRUG, "parameters": "ka,ke", "start": DOSE} | changes)


@pytest.mark.parametrize("noise", [0, 0.03])
def test_the_time_of_a_switch(noise):
    from scipy.optimize import curve_fit

    def level(t, inflow, rate, switch, first):
        return first * np.exp(-rate * (t - 100)) - inflow / rate * np.expm1(-rate * np.maximum(t - switch, 0))

    t, truth = np.linspace(100, 120, 41), [2, 0.3, 107.3, 4]
    x = level(t, *truth) + np.random.default_rng(0).normal(0, noise, len(t))
    system = symciper.fit_dynamics({"t": t, "x": x}, "t", {"x": "a*[t > t0] - k*x"}, parameters="a,k,t0")
    best, covariance = curve_fit(level, t, x, truth)
    assert system.verdict == "law"
    assert [one.value for one in system.parameters.values()] == pytest.approx(best, abs=1e-3)
    if noise:
        errors = [one.standard_error for one in system.parameters.values()]
        assert errors == pytest.approx(np.sqrt(np.diag(covariance)), rel=0.05)
