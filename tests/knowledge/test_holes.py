"""`discover` and `discover_dynamics` with a ``form``."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.integrate import solve_ivp

import symciper
from symciper.command import main


def simulate(function, rows=120, noise=0.01, low=0.5, high=3):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(low, high, (rows, 3)), columns=["x", "u", "w"])
    return table.assign(y=function(table.x, table.u, table.w) + rng.normal(0, noise, rows))


@pytest.mark.parametrize(
    ("form", "function", "wanted", "count"),
    [
        ("exp(-k*x)*?(u)", lambda x, u, w: np.exp(-0.7 * x) * 5 * u / (1 + u), {"k": 0.7}, 3),
        ("A*exp(-k*x)*?(u)", lambda x, u, w: 4 * np.exp(-0.7 * x) * u**2, {"A": 4, "k": 0.7}, 2),
        ("c + k*x + ?(u, w)", lambda x, u, w: 3 + 2 * x + u * w, {"c": 3, "k": 2}, 3),
        ("x/(K + ?(u))", lambda x, u, w: x / (0.5 + 0.3 * u**2), {"K": 0.5}, 2),
        ("?(u)*sin(k*x) + ?(w)", lambda x, u, w: 2 * u * np.sin(3 * x) + w**2, {"k": 3}, 3),
        ("?(u)*?(w) + k*x", lambda x, u, w: 2 * u**2 * (1 + w) + x, {"k": 1}, 3),
    ],
)
def test_a_hole_is_filled(form, function, wanted, count):
    model = symciper.discover(simulate(function), "y", form=form, parameters=list(wanted)).best
    assert {name: model.parameters[name].value for name in wanted} == approx(wanted, rel=0.03)
    assert len(model.parameters) == count
    beyond = simulate(function, noise=0, low=3, high=4)
    assert model.predict(beyond) == approx(beyond.y, rel=0.05, abs=0.1)


def test_only_the_hole_is_priced():
    table = simulate(lambda x, u, w: np.sin(x) * np.exp(-w) + 2 * u)
    with_long_part = symciper.discover(table, "y", form="sin(x)*exp(-w) + ?(u)").best
    alone = symciper.discover(table.assign(y=table.y - np.sin(table.x) * np.exp(-table.w)), "y", form="?(u)").best
    assert with_long_part.summary().code.structure == approx(alone.summary().code.structure)


def test_constraints_apply_to_the_hole():
    model = symciper.discover(simulate(lambda x, u, w: x * u**3), "y", form="x*?(u)", max_degree=1).best
    line = model.predict({"x": [1] * 3, "u": [1, 2, 3], "w": [0] * 3})
    assert np.diff(line, 2) == approx([0], abs=1e-9)


def test_a_form_with_groups():
    table = simulate(lambda x, u, w: np.exp(-np.tile([0.3, 0.6, 0.9, 1.2], 30) * x) * 2 * u**2)
    table["run"] = list("abcd") * 30
    model = symciper.discover(table, "y", form="exp(-k*x)*?(u)", parameters="k", by="run").best
    assert [estimate.value for estimate in model.parameters.values()] == approx([0.3, 0.6, 0.9, 1.2, 2], rel=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"form": "x*?()"}, r"lists the columns"),
        ({"form": "x*?"}, r"lists the columns"),
        ({"form": "x*?(uu)"}, "Did you mean 'u'"),
        ({"form": "epx(x)*?(u)"}, "Did you mean 'exp'"),
        ({"form": "k*?(k)", "parameters": "k"}, "'k' is none"),
        ({"form": "k*x", "parameters": "k"}, "no hole"),
        ({"parameters": "k"}, "numbers of a `form`"),
        ({"form": "+".join(["?(u)"] * 9)}, "8 holes"),
        ({"require": "?(u)"}, "only the `form`"),
    ],
)
def test_a_wrong_form_is_refused(options, message):
    with pytest.raises(symciper.InputError, match=message):
        symciper.discover(simulate(lambda x, u, w: x, rows=20), "y", **options)


def test_the_command(tmp_path, capsys):
    simulate(lambda x, u, w: np.exp(-0.5 * x) * 3 * u, noise=0).to_csv(tmp_path / "t.csv", index=False)
    arguments = ["--target", "y", "--form", "exp(-k*x)*?(u)", "--parameters", "k", "--start", "k=1"]
    assert main(["discover", str(tmp_path / "t.csv"), *arguments]) == 0
    assert capsys.readouterr().out.startswith("y = 3*u*exp(-0.5*x)")


@pytest.fixture(scope="module")
def oscillator():
    t = np.linspace(0, 15, 300)
    states = solve_ivp(lambda _, s: [s[1], -3 * s[0] - 0.2 * s[1] ** 3], (0, 15), [1.5, 0], t_eval=t, rtol=1e-10).y
    x, v = states + np.random.default_rng(0).normal(0, 0.01, states.shape)
    return pd.DataFrame({"t": t, "x": x, "v": v})


def test_a_missing_term_of_a_rate(oscillator, tmp_path):
    system = symciper.discover_dynamics(oscillator, "t", form={"v": "-k*x + ?(v)"}, parameters="k")
    assert system.parameters["k"].value == approx(3, rel=0.01)
    assert system.models["x"].predict({"x": [5], "v": [2]}) == approx([2], rel=0.01)
    assert system.models["v"].predict({"x": [0], "v": [5]}) == approx([-25], rel=0.05)
    system.save(tmp_path / "system.json")
    assert str(symciper.load(tmp_path / "system.json")) == str(system)


def test_a_known_coefficient_in_a_second_order_equation(oscillator):
    system = symciper.discover_dynamics(oscillator[["t", "x"]], "t", order=2, form={"x": "-3*x + ?(x')"})
    assert system.models["x"].predict({"x": [1, 0], "x'": [0, 5]}) == approx([-3, -25], rel=0.05)
    assert system.simulate([1.5, 0], oscillator.t)[:, 0] == approx(oscillator.x, abs=0.05)


def test_a_form_for_an_unknown_state_is_refused(oscillator):
    with pytest.raises(symciper.InputError, match="Did you mean 'v'"):
        symciper.discover_dynamics(oscillator, "t", form={"vv": "?(x)"})


def test_a_form_without_a_hole_lets_bits_decide_what_varies():
    table = simulate(lambda x, u, w: np.tile([2, 4, 6], 40) * np.exp(-0.5 * x)).assign(run=list("abc") * 40)
    model = symciper.discover(table, "y", form="h*exp(-k*x)", parameters="h,k", by="run").best
    values = {name: estimate.value for name, estimate in model.parameters.items()}
    assert values == approx({"h[a]": 2, "h[b]": 4, "h[c]": 6, "k": 0.5}, rel=0.01)
