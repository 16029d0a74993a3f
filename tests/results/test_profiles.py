"""Profile intervals agree with brute force and with Fieller's formula, cover the truth, and survive saving."""

import json
import math
import pickle
import warnings

import numpy as np
import pytest
from scipy import optimize, stats

import symciper
from symciper import Parameter, SymciperWarning
from symciper.errors import silence_warnings
from symciper.results.estimates import Estimate
from symciper.results.profile import refitting

S = np.array([0.5, 1, 2, 3, 4, 6])
RATE = 10 * S / (8 + S) + np.random.default_rng(1).normal(0, 0.25, 6)
T = np.linspace(0.2, 5, 12)


def fit_enzyme(rate=RATE, **parameters):
    with silence_warnings():
        return symciper.fit({"S": S}, rate, "V*S/(K + S)", parameters={"V": None, "K": None} | parameters)


def scan_enzyme(rate, shape, grid):
    """Return the ends of the values in a grid at which the best multiple of a shape passes the F test."""
    shapes = shape(grid[:, None])
    squares = rate @ rate - (shapes @ rate) ** 2 / (shapes**2).sum(axis=1)
    inside = grid[squares <= squares.min() * (1 + stats.f.ppf(0.95, 1, 4) / 4)]
    return inside.min(), inside.max()


def saturation(K):
    return S / (K + S)


def test_a_half_saturation_follows_the_likelihood():
    expected = scan_enzyme(RATE, saturation, np.geomspace(0.1, 1e4, 20001))
    model = fit_enzyme()
    assert model.parameters["K"][2:] == pytest.approx(expected, rel=5e-3)
    assert model.derive("1/K")[2:] == pytest.approx((1 / expected[1], 1 / expected[0]), rel=5e-3)
    narrower = model.summary(0.8).rows[1]
    assert expected[0] < narrower.low < narrower.value < narrower.high < expected[1]


def test_a_derived_interval_is_that_of_the_formula_written_in_it():
    rewritten = symciper.fit({"S": S}, RATE, "slope*K*S/(K + S)", parameters="slope,K")
    assert fit_enzyme().derive("V/K") == pytest.approx(rewritten.parameters["slope"], rel=5e-3)


@pytest.mark.parametrize("curvature", [-0.03, 0.02])
def test_an_end_that_the_rows_do_not_bound_is_infinite(curvature):
    rate = 2 * S + curvature * S**2 + np.random.default_rng(2).normal(0, 0.3, 6)
    low, _ = scan_enzyme(rate, saturation, np.geomspace(0.1, 1e9, 40001))
    model = fit_enzyme(rate, K=Parameter(low=0))
    assert model.parameters["K"][2:] == pytest.approx((low, math.inf), rel=0.01)
    assert model.parameters["V"].high == math.inf and model.derive("1/K").low == 0
    assert 1.5 < model.derive("V/K").low < model.derive("V/K").high < 3
    assert "inf" in str(model.summary()) and r"\infty" in model.summary().to_latex()


def test_a_bound_ends_an_interval_and_those_that_depend_on_it():
    model = fit_enzyme(K=Parameter(high=20))
    assert model.parameters["K"].high == 20 and model.parameters["V"].high < fit_enzyme().parameters["V"].high / 2
    assert model.derive("K + V").high == pytest.approx(20 + model.parameters["V"].high, rel=0.01)


def test_a_factor_whose_interval_spans_many_decades():
    years = np.arange(1990.0, 2005)
    y = np.exp(0.1 * (years - 1990)) + np.random.default_rng(0).normal(0, 0.3, 15)
    factor = symciper.fit({"x": years}, y, "a*exp(r*x)", parameters="a,r").parameters["a"]
    logarithm = symciper.fit({"x": years}, y, "exp(c + r*x)", parameters="c,r").parameters["c"]
    assert np.log(factor[2:]) == pytest.approx(logarithm[2:], rel=3e-3)


def gamma_deviance(y, mean, _):
    return 2 * np.sum(y / mean - 1 - np.log(y / mean))


def poisson_deviance(y, mean, _):
    return -2 * stats.poisson.logpmf(y, mean).sum()


def student_deviance(y, mean, numbers):
    return -2 * numbers["scale"] ** 2 * stats.t.logpdf(y - mean, numbers["tails"], scale=numbers["scale"]).sum()


def serial_squares(y, mean, numbers):
    lags = np.abs(np.subtract.outer(range(len(y)), range(len(y))))
    return (y - mean) @ np.linalg.solve(numbers["correlation"] ** lags, y - mean)


@pytest.mark.parametrize(
    ("options", "loss"),
    [
        ({"noise": "relative"}, gamma_deviance),
        ({"noise": "counts"}, poisson_deviance),
        ({"noise": "robust"}, student_deviance),
        ({"noise": "serial"}, serial_squares),
        ({"sigma": 1 + T}, lambda y, mean, _: np.sum(((y - mean) / (1 + T)) ** 2)),
        ({"sample_weight": np.tile([1, 2], 6)}, lambda y, mean, _: np.tile([1, 2], 6) @ (y - mean) ** 2),
    ],
)
def test_the_loss_at_each_end_is_the_critical_one_under_every_noise(options, loss):
    y = 1.0 + np.random.default_rng(3).poisson(25 * np.exp(-0.5 * T))
    with silence_warnings():
        model = symciper.fit({"t": T}, y, "a*exp(-t/tau)", parameters="a,tau", **options)
    summary = model.summary()

    def profile(tau):
        best = optimize.minimize_scalar(
            lambda a: loss(y, a * np.exp(-T / tau), summary.noise_numbers), bounds=(5, 80), method="bounded"
        )
        return best.fun

    tau = model.parameters["tau"]
    critical = stats.norm.ppf(0.975) if "sigma" in options else stats.t.ppf(0.975, summary.freedom) * summary.scatter
    for end in (tau.low, tau.high):
        assert math.sqrt(profile(end) - profile(tau.value)) == pytest.approx(critical, rel=0.012)
    assert tau.high - tau.value > 1.05 * (tau.value - tau.low)


def test_a_yes_or_no_target():
    dose = np.geomspace(0.1, 100, 40)
    y = np.random.default_rng(0).random(40) < dose / (3 + dose)
    half = symciper.fit({"dose": dose}, y, "dose/(half + dose)", parameters="half").parameters["half"]
    deviances = [-2 * stats.bernoulli.logpmf(y, dose / (value + dose)).sum() for value in (half.value, *half[2:])]
    assert np.subtract(deviances[1:], deviances[0]) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=0.01)


def test_a_ratio_of_linear_parameters_has_fiellers_interval_even_without_rows(tmp_path):
    y = 3 + 0.8 * T + np.random.default_rng(0).normal(0, 1, 12)
    symciper.fit({"t": T}, y, "a + b*t", parameters="a,b").save(tmp_path / "line.json")
    (b, a), covariance = np.polyfit(T, y, 1, cov=True)
    (bb, ab), (_, aa) = covariance * stats.t.ppf(0.975, 10) ** 2
    fieller = np.sort(np.roots([b * b - bb, -2 * (a * b - ab), a * a - aa]))
    assert symciper.load(tmp_path / "line.json").derive("a/b")[2:] == pytest.approx(fieller, rel=5e-3)


def test_a_discovered_law_and_a_refit_have_the_intervals_of_the_formula():
    x = np.repeat([0.5, 1, 2, 4, 8, 16, 32], 2)
    y = 10 * x / (6 + x) + np.random.default_rng(0).normal(0, 0.25, 14)
    best = symciper.discover({"x": x}, y, noise="absolute").best
    own = symciper.fit({"x": x}, y, "Vmax*x/(Km + x)", parameters="Vmax,Km").parameters
    assert own["Km"].high - own["Km"].value > 1.05 * (own["Km"].value - own["Km"].low)
    for model in (best, best.refit({"x": x}, y)):
        for name, estimate in own.items():
            assert model.parameters[name] == pytest.approx(estimate, rel=3e-3)


@pytest.mark.filterwarnings("ignore:The errors follow")
def test_a_parabola_costs_one_refit_for_each_end_and_a_fit_none(monkeypatch):
    calls = []
    refit = refitting.DenseRefitter.refit
    monkeypatch.setattr(refitting.DenseRefitter, "refit", lambda *all, **by: calls.append(1) or refit(*all, **by))
    x = np.linspace(0, 5, 2000)
    y = 3 * np.exp(-x) + np.random.default_rng(0).normal(0, 0.05, 2000)
    model = symciper.fit({"x": x}, y, "a*exp(-k*x)", parameters="a,k")
    assert symciper.fit({"x": x}, y, "a + b*x^2", parameters="a,b", noise="absolute").parameters and not calls
    k = model.parameters["k"]
    assert k.high - k.value == pytest.approx(stats.t.ppf(0.975, 1998) * k.standard_error, rel=1e-9)
    assert model.parameters["k"] == k and len(calls) == 1 + 2 * 2


def test_a_saved_model_keeps_its_intervals_and_says_what_it_cannot_do(tmp_path):
    model = fit_enzyme()
    model.derive("K + V", level=0.9)  # what was asked before does not change the file
    model.save(tmp_path / "asked.json")
    fit_enzyme().save(tmp_path / "model.json")
    assert (tmp_path / "asked.json").read_bytes() == (tmp_path / "model.json").read_bytes()

    loaded = symciper.load(tmp_path / "model.json")
    with warnings.catch_warnings(action="error"):
        assert loaded.parameters == model.parameters and loaded.derive("log(K)") == model.derive("log(K)")
    with pytest.warns(SymciperWarning, match="refit the model"):
        assert loaded.derive("V/K")[:2] == model.derive("V/K")[:2]
    assert "symmetric" in loaded.summary(0.9).notes[0] and not loaded.summary().notes
    assert pickle.loads(pickle.dumps(model)).derive("V/K") == model.derive("V/K")


def test_a_saved_law_keeps_the_interval_of_a_sum_of_coefficients(tmp_path):
    y = 2 + 5 * np.exp(-0.6 * T) + np.random.default_rng(0).normal(0, 0.05, 12)
    model = symciper.discover({"t": T}, y).best
    model.save(tmp_path / "law.json")
    with warnings.catch_warnings(action="error"):
        assert "y0" in model.parameters and symciper.load(tmp_path / "law.json").parameters == model.parameters


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [("numbers", [3], "below 3"), ("weights", [], "1 items"), ("low", 1e9, "low end"), ("level", 1, "unknown field")],
)
def test_a_damaged_interval_is_refused(field, value, message, tmp_path):
    path = tmp_path / "model.json"
    fit_enzyme().save(path)
    data = json.loads(path.read_text())
    data["profiles"][0][field] = value
    path.write_text(json.dumps(data))
    with pytest.raises(symciper.InputError, match=message):
        symciper.load(path)


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        (Estimate(36.7712, 1.2957, 34.19, 39.35), "36.8 ± 1.3 (34.2 to 39.4)"),
        (Estimate(30.2, 18.1, 10.04, math.inf), "30 ± 18 (10 to inf)"),
        (Estimate(2.0, 0.0, 2.0, 2.0), "2 (exact)"),
        (Estimate(2.5, math.nan, math.nan, math.nan), "2.5 (no standard error)"),
    ],
)
def test_an_estimate_prints_with_its_uncertainty(estimate, text):
    assert str(estimate) == text and text in repr({"K": estimate})


def test_named_parameters_have_no_multiple_tests():
    assert "Simes" not in str(fit_enzyme().summary()) and "Simes" in str(symciper.fit({"S": S}, RATE, "S").summary())


def measure_coverage(trials, noise="absolute"):
    """Return the shares of simulated tables whose intervals hold K and V/K."""
    generator = np.random.default_rng(0)
    truth = 10 * S / (8 + S)
    start = symciper.fit({"S": S}, RATE, "V*S/(K + S)", parameters={"V": None, "K": Parameter(low=0)}, noise=noise)
    hits = []
    for _ in range(trials):
        rate = generator.normal(truth, 0.35) if noise == "absolute" else truth * generator.gamma(50, 1 / 50, 6)
        with silence_warnings():
            model = start.refit({"S": S}, rate)
            K, slope = model.parameters["K"], model.derive("V/K")
        hits.append([K.low <= 8 <= K.high, slope.low <= 1.25 <= slope.high])
    return np.mean(hits, axis=0)


def test_intervals_cover_the_truth():
    of_parameter, of_function = measure_coverage(40)
    assert min(of_parameter, of_function) >= 0.85  # three standard errors below 0.95


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["absolute", "relative"])
def test_intervals_cover_the_truth_as_often_as_they_say(noise):
    of_parameter, of_function = measure_coverage(600, noise)
    assert (of_parameter, of_function) == pytest.approx((0.95, 0.95), abs=0.025)
