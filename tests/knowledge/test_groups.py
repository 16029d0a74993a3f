"""`discover` with ``by``, and the offsets of the default search."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import symciper
from symciper.command import main


def simulate_decays(groups, rows, seed=0):
    rng = np.random.default_rng(seed)
    run = np.repeat(np.arange(groups), rows)
    heights = rng.uniform(10, 40, groups)
    t = rng.uniform(0, 8, len(run))
    return pd.DataFrame(
        {"run": run, "t": t, "y": heights[run] * np.exp(-0.3 * t) + rng.normal(0, 0.2, len(t))}
    ), heights


def simulate_subjects(seed, age_effect=0.0):
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(15), 8)
    age = rng.integers(20, 70, 15)[subject]
    dose = rng.uniform(0, 10, len(subject))
    y = 3 * dose + age_effect * age + rng.normal(0, 2, 15)[subject] + rng.normal(0, 0.5, len(subject))
    return pd.DataFrame({"subject": subject, "age": age, "dose": dose, "y": y})


@pytest.fixture(scope="module")
def decays():
    table, heights = simulate_decays(8, 10)
    return table, heights, symciper.discover(table, "y", by="run")


@pytest.fixture(scope="module")
def offsets():
    table = simulate_subjects(0)
    return table, symciper.discover(table, "y")


def test_the_height_differs_and_the_rate_is_shared(decays):
    _, heights, found = decays
    model = found.best
    assert str(model).splitlines()[0] == "y = a[run]*exp(-k*t)"
    assert model.name.startswith("exponential decay")
    assert model.parameters["k"].value == approx(0.3, rel=0.02)
    assert [model.parameters[f"a[{run}]"].value for run in range(8)] == approx(heights, rel=0.03)
    assert model.structure in found.lattice.graph


def test_an_unseen_group_is_an_error(decays):
    with pytest.raises(symciper.InputError, match="run.*99"):
        decays[2].best.predict({"run": [99], "t": [1.0]})


def test_derive_gives_each_group_a_value(decays):
    model = decays[2].best
    areas = model.derive("a/k")
    assert list(areas) == list(range(8))
    assert areas[3].value == approx(model.parameters["a[3]"].value / model.parameters["k"].value)
    assert areas[3].standard_error == approx(model.derive("a[3]/k").standard_error)


@pytest.mark.parametrize("fixture", ["decays", "offsets"])
def test_a_grouped_model_is_saved_exported_and_refitted(fixture, request, tmp_path):
    table, *_, found = request.getfixturevalue(fixture)
    model = found.best
    model.save(tmp_path / "model.json")
    loaded = symciper.load(tmp_path / "model.json")
    assert str(loaded.summary()) == str(model.summary())
    assert np.array(loaded.predict_interval(table)) == approx(np.array(model.predict_interval(table)))
    exec(model.to_python(), module := {})
    assert module["predict"](*(table[symbol.name] for symbol in model.symbols)) == approx(model.predict(table))
    refitted = loaded.refit(table, "y")
    assert refitted.predict(table) == approx(model.predict(table), abs=0.02)


@pytest.mark.parametrize("fixture", ["decays", "offsets"])
def test_each_group_has_a_panel_with_a_band(fixture, request, tmp_path):
    pytest.importorskip("matplotlib")
    table, *_, found = request.getfixturevalue(fixture)
    panels = symciper.plot.fit(found).child_axes
    assert len(panels) == table.iloc[:, 0].nunique()
    assert all(len(panel.collections) == 2 and len(panel.lines) == 1 for panel in panels)
    found.report(tmp_path / "report.html")
    assert " ± " in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_groups_that_do_not_differ_share_everything():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5, 60)
    found = symciper.discover({"run": np.arange(60) % 6, "x": x}, 1 + 2 * x + rng.normal(0, 0.1, 60), by="run")
    assert [estimate.value for estimate in found.best.parameters.values()] == approx([1, 2], rel=0.05)
    assert any("differ too little" in note for note in found.notes)


def test_peaks_at_different_places_are_found():
    rng = np.random.default_rng(1)
    line, x = np.repeat(list("ABCD"), 25), np.tile(np.linspace(0, 10, 25), 4)
    centres = np.array([2.0, 7.5, 4.0, 6.0])
    y = 3 * np.exp(-((x - np.repeat(centres, 25)) ** 2)) + rng.normal(0, 0.04, 100)
    model = symciper.discover({"line": line, "x": x}, y, by="line").best
    values = [estimate.value for name, estimate in model.parameters.items() if "[" in name]
    assert values == approx(centres, abs=0.05)


def test_log_odds_may_differ_between_groups():
    rng = np.random.default_rng(0)
    site, x = np.repeat(np.arange(6), 150), rng.uniform(-2, 2, 900)
    chance = 1 / (1 + np.exp(-(np.linspace(-2, 2, 6)[site] + 1.5 * x)))
    model = symciper.discover({"site": site, "x": x}, rng.random(900) < chance, by="site").best
    assert len(model.parameters) == 7
    assert np.abs(model.predict({"site": site, "x": x}) - chance).mean() < 0.04


def test_a_large_table_is_searched_on_some_of_its_groups():
    table, heights = simulate_decays(1000, 6)
    model = symciper.discover(table, "y", by="run").best
    assert len(model.parameters) == 1001
    assert np.median(np.abs(model.predict({"run": range(1000), "t": np.zeros(1000)}) / heights - 1)) < 0.02
    assert len(str(model).splitlines()) < 50


def test_offsets_agree_with_a_mixed_model(offsets):
    statsmodels = pytest.importorskip("statsmodels.formula.api")
    table, found = offsets
    mixed = statsmodels.mixedlm("y ~ dose", table, groups="subject").fit()
    assert str(found.best).splitlines()[0].endswith("*dose + offset[subject]")
    assert found.best.predict(table) == approx(mixed.fittedvalues.to_numpy(), abs=0.005)
    assert found.best.parameters["dose"].standard_error == approx(mixed.bse["dose"], rel=0.02)


def test_a_covariate_that_matters_is_kept():
    model = symciper.discover(simulate_subjects(1, age_effect=0.5), "y").best
    assert model.parameters["age"].value == approx(0.5, rel=0.2)
    assert "offset[subject]" in str(model)


def test_whole_numbers_with_a_smooth_effect_stay_a_quantity():
    rng = np.random.default_rng(0)
    setting, x = rng.integers(1, 9, 200), rng.uniform(0, 1, 200)
    model = symciper.discover(
        {"setting": setting, "x": x}, setting**2 - 5 * setting + 4 * x + rng.normal(0, 0.3, 200)
    ).best
    assert model.predict({"setting": [10], "x": [0]}) == approx([50], rel=0.03)


def test_polynomials_get_no_offsets(offsets):
    assert "offset" not in str(symciper.discover(offsets[0], "y", language="polynomial").best)


def test_cross_validation_keeps_the_groups():
    table, _ = simulate_decays(4, 12)
    assert symciper.cross_validate(table, "y", by="run", folds=2).rmse < 0.6


def test_a_time_limit_still_gives_a_model():
    found = symciper.discover(simulate_decays(8, 10)[0], "y", by="run", time_limit=1e-6)
    assert found.stop_reason == "time_limit" and found.verdict != "law"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "rum"}, "Did you mean 'run'"),
        ({"by": ["run"]}, "a column's name"),
        ({"by": "run", "increasing": "t"}, "cannot go with `increasing`"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(symciper.InputError, match=message):
        symciper.discover(simulate_decays(3, 5)[0], "y", **options)


def test_names_are_escaped_in_html():
    table, _ = simulate_decays(3, 8)
    table["run"] = "<b>" + table["run"].astype(str)
    parameters = {"<i>": symciper.Parameter(by="run"), "k": None}
    page = symciper.fit(table, "y", "`<i>`*exp(-k*t)", parameters=parameters)._repr_html_()
    assert "<i>" not in page and "<b>0" not in page and "&lt;b&gt;0" in page


def test_the_command(tmp_path, capsys):
    simulate_decays(3, 10)[0].to_csv(tmp_path / "runs.csv", index=False)
    assert main(["discover", str(tmp_path / "runs.csv"), "--target", "y", "--by", "run"]) == 0
    assert capsys.readouterr().out.startswith("y = a[run]*exp(-k*t)")


def test_the_optimum_is_at_the_best_label(offsets):
    table, found = offsets
    at_top_dose = found.best.predict({"subject": range(15), "dose": [table.dose.max()] * 15})
    assert found.best.optimum("max").at == approx({"subject": at_top_dose.argmax(), "dose": table.dose.max()})
