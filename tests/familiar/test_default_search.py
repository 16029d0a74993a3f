"""What the default search makes of measured curves: the form, the noise, the rivals and the verdict.

Kepler's and the treated Puromycin rows (Treloar 1974, as in R's datasets) are real. The other tables are simulated.
"""

import re

import numpy as np
import pytest
from scipy.optimize import curve_fit

import symciper

PUROMYCIN = {
    "conc": np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2),
    "rate": np.array([76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200.0]),
}
PLANETS = {"a": [0.387, 0.723, 1, 1.524, 5.203, 9.537], "days": [87.97, 224.7, 365.26, 686.98, 4332.6, 10759]}


@pytest.fixture(scope="module")
def enzyme():
    return symciper.discover(PUROMYCIN, "rate")


def noisy(y, size, seed=0):
    return y + size * np.random.default_rng(seed).normal(size=len(y))


def test_parameters_and_their_errors_are_those_of_scipy(enzyme):
    values, covariance = curve_fit(lambda x, v, k: v * x / (k + x), *PUROMYCIN.values(), p0=[200, 0.1])
    parameters = enzyme.best.parameters
    assert enzyme.best.name.startswith("Michaelis-Menten") and list(parameters) == ["Vmax", "Km"]
    assert [estimate.value for estimate in parameters.values()] == pytest.approx(values, rel=1e-4)
    assert [estimate.standard_error for estimate in parameters.values()] == pytest.approx(
        np.diag(covariance) ** 0.5, rel=1e-3
    )
    assert enzyme.best.derive("Vmax/Km").value == pytest.approx(values[0] / values[1], rel=1e-3)


def test_a_name_survives_saving_and_refitting(enzyme, tmp_path):
    enzyme.best.save(tmp_path / "model.json")
    loaded, refitted = symciper.load(tmp_path / "model.json"), enzyme.best.refit(PUROMYCIN)
    assert loaded.name == refitted.name == enzyme.best.name and loaded.parameters == enzyme.best.parameters
    assert refitted.bits == pytest.approx(enzyme.best.bits, abs=0.05)


def test_a_law_has_the_same_bits_when_it_is_written_down(enzyme):
    for formula in ("michaelis_menten(conc, V, K)", "V*conc/(K + conc)"):
        model = symciper.fit(PUROMYCIN, "rate", formula, parameters="K,V")
        assert model.bits == pytest.approx(enzyme.best.bits, abs=0.05) and model.name == enzyme.best.name


def test_a_law_is_a_node_of_the_lattice(enzyme):
    assert enzyme.lattice.graph.nodes[enzyme.best.structure]["bits"] == pytest.approx(enzyme.best.bits)


def test_rivals_are_other_forms_in_the_order_of_their_bits(enzyme):
    models = [enzyme.best, *enzyme.rivals]
    assert enzyme.verdict == "ambiguous" and len({str(model) for model in models}) == len(models) > 3
    assert [model.bits for model in models] == sorted(model.bits for model in models)


def test_the_point_to_measure_at_is_new_and_possible():
    people = np.arange(1.0, 9)
    found = symciper.discover({"people": people}, noisy(10 * people / (3 + people), 0.15))
    point = float(re.search(r"Measure at people = ([^:]+):", found.notes[-1])[1])
    assert point.is_integer() and point > 0 and point not in people


def test_kepler_from_six_planets():
    model = symciper.discover(PLANETS, "days").best
    assert model.predict({"a": [30.07]}) == pytest.approx([60190], rel=0.005) and "Kepler" in model.name


@pytest.mark.parametrize("unit", [1e-9, 1e7])
def test_a_dose_response_with_controls_in_any_unit(unit):
    dose = np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 100], 3)
    model = symciper.discover({"dose": dose * unit}, noisy(12 + 80 / (1 + (dose / 2.5) ** 1.6), 1.5) / unit).best
    assert "four-parameter" in model.name and model.parameters["EC50"].value == pytest.approx(2.5 * unit, rel=0.1)


def test_a_law_is_refined_by_other_columns():
    rng = np.random.default_rng(0)
    t, dose, idle = rng.uniform(0.1, 12, 80), rng.uniform(1, 5, 80), rng.normal(size=80)
    curve = np.exp(-0.2 * t) - np.exp(-1.5 * t)
    model = symciper.discover({"t": t, "dose": dose, "idle": idle}, noisy(4 * dose * curve, 0.1)).best
    assert model.name == "absorption and elimination (Bateman), times dose"
    batch = rng.choice(["old", "new"], 80)
    found = symciper.discover({"t": t, "batch": batch}, noisy(9 * t / (2 + t) + 1.5 * (batch == "new"), 0.05))
    assert found.best.size == 2 and found.best.rmse < 0.055


def test_a_large_table_is_searched_on_a_sample_and_fitted_whole():
    x = np.random.default_rng(0).uniform(0, 10, 30_000)
    model = symciper.discover({"x": x}, noisy(20 + 60 * np.exp(-0.4 * x), 1, seed=1)).best
    assert model.rows == 30_000 and model.parameters["k"].value == pytest.approx(0.4, rel=0.005)


def test_errors_in_proportion_are_no_outliers():
    rng = np.random.default_rng(0)
    body = np.exp(rng.normal(1, 3, 60))
    model = symciper.discover({"body": body}, 8 * body**0.75 * rng.lognormal(0, 0.6, 60)).best
    assert model.summary().noise == "relative" and not len(model.outliers)
    assert model.parameters["b"].low < 0.75 < model.parameters["b"].high


def test_random_walks_are_unrelated_and_a_drifting_line_is_a_line():
    x, y = np.random.default_rng(1).normal(size=(2, 300)).cumsum(axis=1)
    found = symciper.discover({"x": x}, y)
    assert found.verdict == "nothing" and found.best.summary().noise == "serial"
    x = np.random.default_rng(2).uniform(0, 10, 300)
    model = symciper.discover({"x": x}, 3 * x + y).best
    assert str(model.structure) == "x" and model.coefficients == pytest.approx([3], abs=0.05)


def test_a_pattern_sends_the_search_on_to_open_laws_and_breaks():
    x = np.random.default_rng(0).uniform(0, 10, 150)
    assert symciper.discover({"x": x}, noisy(2 + 3 * np.maximum(x - 6, 0), 0.05)).best.breaks["x"][
        0
    ].value == pytest.approx(6, abs=0.05)
    assert symciper.discover({"x": x}, noisy(x * np.sin(2 * x), 0.05)).best.rmse < 0.06


@pytest.mark.parametrize("seed", range(4))
def test_a_true_polynomial_wins(seed):
    rng = np.random.default_rng(seed)
    t = rng.uniform(0, 2.4, 60)
    assert str(symciper.discover({"t": t}, noisy(1.6 + 11.7 * t - 4.9 * t**2, 0.03, seed)).best.structure) == "t**2 + t"


def test_noise_seldom_gets_an_equation_and_never_a_law():
    rng = np.random.default_rng(0)
    verdicts = [symciper.discover({"t": rng.uniform(0, 2.4, 60)}, rng.normal(10, 1, 60)).verdict for _ in range(20)]
    assert verdicts.count("nothing") >= 19 and "law" not in verdicts


def test_a_small_flaw_in_a_familiar_law_buys_no_unusual_form():
    x = np.linspace(0.2, 10, 300)
    y = 10 * x / (2 + x) + 0.012 * np.sin(2 * x) + np.random.default_rng(0).normal(0, 0.03, 300)
    assert symciper.discover({"x": x}, y).best.name.startswith("Michaelis-Menten")


def test_growing_noise_does_not_excuse_a_fit_that_is_worse_than_the_mean():
    # The depression of a lawn under a roller, from Stewart and others (1988).
    weight = [1.9, 3.1, 3.3, 4.8, 5.3, 6.1, 6.4, 7.6, 9.8, 12.4]
    assert symciper.discover({"weight": weight}, [2, 1, 5, 5, 20, 20, 23, 10, 30, 25]).best.r2 > 0.5


@pytest.mark.parametrize(
    "options", [{"language": "polynomial"}, {"max_degree": 4}, {"max_size": 3}, {"forbid": "conc^9"}, {"max_error": 25}]
)
def test_an_option_about_polynomials_gives_one_and_no_law(options):
    found = symciper.discover(PUROMYCIN, "rate", **options)
    assert found.best.expr.is_polynomial() and found.best.name is None and found.verdict != "law"


def test_a_weak_trend_is_no_law():
    area = np.random.default_rng(0).uniform(50, 250, 500)
    found = symciper.discover({"area": area}, noisy(1e5 + 500 * area, 8e4, seed=1))
    assert found.best.size == 1 and found.verdict == "ambiguous"


@pytest.mark.parametrize("seed", range(5))
def test_a_central_composite_design_keeps_its_curvature(seed):
    star = np.sqrt(2)
    a, b = np.array([[-1, -1, 1, 1, star, -star, 0, 0, *[0] * 5], [-1, 1, -1, 1, 0, 0, star, -star, *[0] * 5]])
    runs = {"a": 85 + 5 * a, "b": 175 + 5 * b}
    model = symciper.discover(runs, noisy(70 - 6.5 * b**2, 1.2, seed), center=True, hierarchy=True).best
    assert model.predict({"a": [85, 85], "b": [175, 182]}) == pytest.approx([70, 57], abs=3)


@pytest.mark.slow
def test_dynamics_go_on_to_laws():
    from scipy.integrate import solve_ivp

    t = np.linspace(0, 12, 200)
    (run,) = solve_ivp(lambda _, s: -2 * s / (1.5 + s), (0, 12), [15], t_eval=t, rtol=1e-10, atol=1e-12).y
    system = symciper.discover_dynamics({"s": run}, t)
    assert system.models["s"].predict({"s": [40]}) == pytest.approx([-80 / 41.5], rel=1e-3)
    assert symciper.discover_dynamics({"s": run}, t, language="polynomial").models["s"].expr.is_polynomial()


@pytest.mark.parametrize("phase", [0, 1.5, 3, 4.5])
def test_a_wave_has_a_positive_amplitude(phase):
    t = np.linspace(0, 8, 120)
    y = 2 * np.exp(-0.4 * t) * np.sin(3 * t + phase) + np.random.default_rng(0).normal(0, 0.01, 120)
    assert symciper.discover({"t": t}, y).best.parameters["amplitude"].value == pytest.approx(2, rel=0.02)
