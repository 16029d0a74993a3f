"""`discover_pde` finds known equations, follows its options, and says when there is nothing to find."""

import tracemalloc

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from symciper import discover_pde
from tests.fields.solutions import T, X, add_noise, assert_equation, burgers, heat, superpose

BURGERS = "-u*u_x + 0.2*u_xx"


@pytest.mark.parametrize(("noise", "tolerance"), [(0, 0.002), (0.01, 0.02), (0.1, 0.15)])
def test_burgers(noise, tolerance):
    clean = burgers()
    system = discover_pde(add_noise(clean, noise), T, X)
    assert_equation(system.models["u"], BURGERS, tolerance)
    assert system.order == 1
    assert system.noise["u"] == pytest.approx(noise * clean.std(), rel=0.1, abs=1e-6)


def test_a_damped_wave_is_of_second_order():
    t = 3 * T
    u = superpose(lambda k: np.roots([1, 0.5, 2 * k**2])[0], t, X).real
    system = discover_pde(add_noise(u, 0.01), t, X)
    assert (system.order, system.verdict) == (2, "law")
    assert_equation(system.models["u"], "2*u_xx - 0.5*u_t")
    assert discover_pde(u, t, X, order=1).verdict != "law"


def test_coupled_fields():
    wave = superpose(lambda k: -0.5j * k**2, T, X)
    system = discover_pde({"u": add_noise(wave.real, 0.02), "v": add_noise(wave.imag, 0.02, seed=1)}, T, X)
    assert_equation(system.models["u"], "-0.5*v_xx")
    assert_equation(system.models["v"], "0.5*u_xx")


def test_three_axes_of_space():
    axes = np.linspace(0, 1, 20), np.linspace(0, 6, 24), np.linspace(0, 5, 22), np.linspace(0, 6, 26)
    u = superpose(lambda a, b, c: -1j * a - 0.2 * b**2 - 0.4 * c**2, *axes).real
    assert_equation(discover_pde(add_noise(u, 0.02), *axes).models["u"], "-u_x + 0.2*u_yy + 0.4*u_zz")


def test_a_control_gets_no_equation():
    source = np.cos(3 * X) * np.ones((len(T), 1))  # its steady response is source / (0.3 * 3^2)
    system = discover_pde({"u": heat() + source, "q": 2.7 * source}, T, X, controls=["q"], forbid="q_xx + q_xxxx")
    assert (list(system.models), system.controls) == (["u"], ("q",))
    assert_equation(system.models["u"], "q + 0.3*u_xx")


def test_a_required_term_need_not_be_searched():
    t, x = np.linspace(-6, 6, 100), np.linspace(-6, 6, 110)
    breather = 4 * np.arctan(0.8 / 0.6 * np.sin(0.6 * t[:, None]) / np.cosh(0.8 * x))
    system = discover_pde(breather, t, x, require="sin(u)")
    assert system.order == 2
    assert_equation(system.models["u"], "u_xx - sin(u)")


def test_a_forbidden_term_leaves_an_approximation():
    system = discover_pde(burgers(), T, X, forbid="u*u_x", intercept=True)
    assert "u_t: u*u_x" not in system.parameters and system.models["u"].intercept
    assert system.verdict == "approximation" and "may be missing" in system.notes[-1]


def test_one_wave_is_ambiguous():
    assert discover_pde(np.exp(-T[:, None]) * np.sin(X), T, X).verdict == "ambiguous"


@pytest.mark.parametrize("shape", [(16, 16), (80, 100), (20, 24, 24)])
@pytest.mark.parametrize("distribution", ["normal", "exponential"])
def test_pure_noise_is_nothing(shape, distribution):
    system = discover_pde(getattr(np.random.default_rng(0), distribution)(size=shape), *[1] * len(shape))
    assert (system.verdict, system.order, system.models["u"].expr) == ("nothing", 1, 0)


@pytest.mark.parametrize("profile", [0 * X, 1 + 0 * X, np.sin(X)])
def test_a_steady_field_is_nothing(profile):
    system = discover_pde(np.tile(profile, (len(T), 1)), T, X)
    assert (system.verdict, system.notes) == ("nothing", ("The fields do not change in time.",))


def test_noise_that_lingers():
    t = np.linspace(0, 2, 200)
    noise = gaussian_filter1d(np.random.default_rng(0).normal(size=(len(t), len(X))), 1, axis=0)
    system = discover_pde(superpose(lambda k: -0.3 * k**2, t, X).real + 0.1 * noise, t, X)
    assert_equation(system.models["u"], "0.3*u_xx")
    assert "one time in 4" in system.notes[0]


def test_units_and_direction_change_only_the_coefficients():
    u = add_noise(burgers(), 0.01)
    system = discover_pde(1e-6 * u[:, ::-1], 1e4 * T, 1e-3 * X[::-1])
    assert_equation(system.models["u"], "-0.1*u*u_x + 0.2e-10*u_xx")


def test_standard_errors_match_the_scatter():
    clean = heat()
    systems = [discover_pde(add_noise(clean, 0.1, seed), T, X, order=1) for seed in range(16)]
    estimates = [system.parameters["u_t: u_xx"] for system in systems]
    scores = [(estimate.value - 0.3) / estimate.standard_error for estimate in estimates]
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.6


@pytest.mark.slow
def test_a_large_field_is_not_copied():
    axes = np.linspace(0, 2, 1000), np.linspace(0, 10, 4000)
    u = add_noise(superpose(lambda k: -0.3 * k**2, *axes).real, 0.1)
    discover_pde(u[::20, ::40], 1, 1)  # so that imports do not count
    tracemalloc.start()
    try:
        system = discover_pde(u, *axes)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert_equation(system.models["u"], "0.3*u_xx")
    assert peak < 2 * u.nbytes
