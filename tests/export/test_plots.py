"""Plots show the rows, curves and bands that they should, with legible labels."""

import subprocess
import sys

import numpy as np
import pytest

import symciper
from symciper import InputError, plot
from tests import zoo
from tests.pictures import assert_legible, new_figure, planted, searched, texts

pytest.importorskip("matplotlib")
pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")


@pytest.fixture
def ax():
    return new_figure(figsize=(5.2, 3.7), layout="constrained").add_subplot()


def dots(ax):
    """Return the scattered points, in order along x, and their areas."""
    (drawn,) = [collection for collection in ax.collections if type(collection).__name__ == "PathCollection"]
    order = np.argsort(drawn.get_offsets()[:, 0])
    return *np.array(drawn.get_offsets())[order].T, drawn.get_sizes()[order]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_one_variable_gets_its_rows_curve_and_band(ax):
    model, inputs, y = zoo.specimen("centred")
    assert plot.fit(model, inputs, y, ax=ax) is ax
    np.testing.assert_array_equal(dots(ax)[:2], [inputs["year"], y])
    years, curve = ax.lines[0].get_data()
    np.testing.assert_allclose(curve, model.predict({"year": years}))
    x, edge = ax.collections[-1].get_paths()[0].vertices.T
    low, high = model.predict_interval({"year": x})
    assert (np.isclose(edge, low) | np.isclose(edge, high)).all() and np.isclose(edge, high).any()
    assert (ax.get_xlabel(), legend(ax)) == ("year", ["measured", "equation", "95% prediction"])


def test_several_variables_get_measured_against_predicted(ax):
    found, inputs, y = planted()
    predicted = found.best.predict(inputs)
    np.testing.assert_allclose(dots(plot.fit(found, ax=ax))[:2], [np.sort(predicted), y[np.argsort(predicted)]])


def test_error_bars_are_drawn_and_scale_the_residuals(ax):
    x, sigma = np.arange(8.0), np.linspace(0.1, 0.8, 8)
    y = 3 * x + sigma * np.resize([1, -1, 0.5], 8)
    found = symciper.discover({"x": x}, y, sigma=sigma)
    bars = sorted(plot.fit(found, ax=ax).collections[0].get_segments(), key=lambda bar: bar[0, 0])
    np.testing.assert_allclose(np.array(bars)[:, :, 1].T, [y - sigma, y + sigma])
    assert "95% confidence" in legend(ax)
    ax.clear()
    np.testing.assert_allclose(dots(plot.residuals(found, ax=ax))[1], (y - found.best.predict({"x": x})) / sigma)


def test_relative_errors_are_in_per_cent_on_a_logarithmic_axis(ax):
    x = np.geomspace(1, 1000, 30)
    y = x**2 * np.resize([1.05, 0.95], 30)
    model = symciper.fit({"x": x}, y, "x^2", noise="relative", intercept=False)
    plot.residuals(model, {"x": x}, y, ax=ax)
    np.testing.assert_allclose(dots(ax)[1], 100 * (y / model.predict({"x": x}) - 1))
    assert ax.get_xscale() == "log"


def test_the_front_marks_the_chosen_model(ax):
    found = planted()[0]
    line, star = plot.front(found, ax=ax).lines
    assert line.get_xydata().tolist() == [[model.size, model.rmse] for model in found.front]
    assert star.get_xydata().tolist() == [[found.best.size, found.best.rmse]]
    assert_legible(ax.figure)


def test_an_effect_shows_the_interaction_that_one_curve_would_hide(ax):
    found, inputs, _ = planted()
    slopes = [np.polyfit(*line.get_data(), 1)[0] for line in plot.effect(found, "c", ax=ax).lines]
    np.testing.assert_allclose(slopes, -3 * np.quantile(inputs["d"], [0.5, 0.1, 0.9]), atol=0.2)
    assert sum("at d = " in text for text in legend(ax)) == 3
    x, y, _ = dots(ax)
    assert np.std(y - np.interp(x, *ax.lines[0].get_data())) == pytest.approx(found.best.rmse, rel=0.01)
    top = ax.transData.transform(np.vstack([line.get_xydata() for line in ax.lines]))[:, 1].max()
    assert top < ax.get_legend().get_window_extent().y0


def test_a_categorys_effect_has_a_mark_for_each_level(ax):
    model, inputs, y = zoo.specimen("categories")
    plot.effect(model, "gear", inputs, y, ax=ax)
    heights = np.array([bar[0, 1] for bar in ax.collections[1].get_segments()])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2", "5"]
    np.testing.assert_allclose(heights - heights[0], [0, 0, -1], atol=0.01)
    assert not ax.lines  # nothing interacts with it


def test_a_sample_and_counts_are_declared(ax):
    model, x = zoo.specimen("leading minus")[0], np.linspace(1, 3, 6000)
    assert plot.fit(model, {"x": x}, -(x**2), ax=ax).get_title("right") == "a sample of 5,001 of 6,000 rows"
    ax.clear()
    plot.fit(symciper.discover({"x": x}, 2 * x), ax=ax)
    assert "a sample of" in ax.get_title("right")
    ax.clear()
    plot.fit(model, {"x": [1, 2, 3]}, [-1, -4, -9], sample_weight=[1, 2, 4], ax=ax)
    assert dots(ax)[2] / dots(ax)[2][0] == pytest.approx([1, 2, 4]) and "count" in ax.get_title("right")


def test_rows_outside_the_domain_are_counted(ax):
    model = symciper.fit({"x": [1, 4, 9, 16]}, [1.1, 2, 2.9, 4], "sqrt(x)")
    plot.fit(model, {"x": [-2, -1, 1, 4]}, [0, 0, 1, 2], ax=ax)
    assert "2 outside the equation's domain" in ax.get_title("right")


def test_a_pole_between_rows_does_not_dwarf_them(ax):
    x = np.array([-3, -2, -1, 1, 2, 3.0])
    y = 1 / x + [0.01, 0, -0.01, 0, 0.01, 0]
    plot.fit(symciper.fit({"x": x}, y, "1/x"), {"x": x}, y, ax=ax)
    assert np.ptp(ax.get_ylim()) < 20 and np.isnan(ax.lines[0].get_ydata()).any()


def test_a_fit_with_no_freedom_has_no_band(ax):
    rows = {"x": [1, 2], "y": [3, 5]}
    assert legend(plot.fit(symciper.fit(rows, "y", "x"), rows, ax=ax)) == ["measured", "equation"]


@pytest.mark.parametrize("kind", zoo.KINDS)
def test_every_kind_of_model_is_plotted(kind):
    model, inputs, y = zoo.specimen(kind)
    fit, residuals, effect = new_figure().subplots(3)
    drawn = [one for one in plot.fit(model, inputs, y, ax=fit).collections if type(one).__name__ == "PathCollection"]
    assert sum(len(one.get_offsets()) for one in drawn) == len(y)
    assert np.isfinite(dots(plot.residuals(model, inputs, y, ax=residuals))[1]).all()
    for symbol in [symbol for symbol in model.symbols if symbol in model.expr.free_symbols][:1]:
        assert np.isfinite(plot.effect(model, symbol, inputs, y, ax=effect).lines[0].get_ydata()).all()


def test_names_are_never_mathtext(ax):
    broken = r"$\nonsense{$"
    inputs = {broken: np.resize([broken, "_b"], 40).astype(object), f"_{broken}": np.linspace(1, 2, 40)}
    inputs[f"y{broken}"] = zoo.noisy(inputs[f"_{broken}"] * (1 + 3 * (inputs[broken] == "_b")))
    plot.effect(symciper.discover(inputs, f"y{broken}"), broken, ax=ax)
    assert_legible(ax.figure)  # read as mathtext, these would raise
    assert {broken, f"y{broken}"} <= {text.get_text() for text in texts(ax.figure)}
    assert any(f"at _{broken}" in text for text in legend(ax))


def test_long_and_awkward_names_stay_legible(ax):
    found = searched("awkward names")
    assert_legible(plot.effect(found, zoo.AWKWARD[0], ax=ax).figure)
    ax.clear()
    rows = {"start " + "long " * 40 + "end": [1, 2, 3, 4], "y" * 200: [2, 4.1, 5.9, 8]}
    assert_legible(plot.fit(symciper.discover(rows, "y" * 200), ax=ax).figure)
    assert ax.get_xlabel().startswith("start") and ax.get_xlabel().endswith("end")


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda found: plot.fit(found.best), "Pass the rows"),
        (lambda found: plot.fit(found, sigma=1.0), "Pass the rows"),
        (lambda found: plot.fit("y = x"), "not a str"),
        (lambda found: plot.front(found.best), "has a front"),
        (lambda found: plot.lattice(found.best), "not a Model"),
        (lambda found: plot.effect(found, "e"), "Choose from 'a', 'b', 'c', 'd'"),
        (lambda found: plot.fit(found, {"a": [1, 2]}, [1, 2]), "needs the columns"),
        (lambda found: plot.fit(found, *planted()[1:], colour="red"), "no option 'colour'"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call(planted()[0])


def test_only_a_plot_without_axes_loads_pyplot(tmp_path):
    script = """if True:
        import sys, symciper
        found = symciper.discover({"x": [1, 2, 3, 4, 5]}, [2, 4.1, 5.9, 8, 10.1])
        found._repr_html_(), found.best._repr_html_(), symciper.draw_lattice(found, sys.argv[1] + "/a.graphml")
        assert "matplotlib" not in sys.modules
        symciper.draw_lattice(found, sys.argv[1] + "/a.png")
        assert "matplotlib.pyplot" not in sys.modules
        import matplotlib.pyplot as plt
        plt.switch_backend("agg")
        for draw in symciper.plot.fit, symciper.plot.lattice:
            assert draw(found).figure is plt.gcf()
        assert len(plt.get_fignums()) == 2
    """
    run = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_of_many_levels_those_in_the_equation_are_named():
    makers = np.repeat([f"maker {number:02}" for number in range(45)], 3)
    table = {"maker": makers, "y": 5.0 * (makers == "maker 13") + np.resize([0.1, -0.1], 135)}
    ax = symciper.plot.effect(symciper.fit(table, "y", "maker[maker 13]"), "maker", table)
    assert ax.get_xticks()[[label.get_text() for label in ax.get_xticklabels()].index("maker 13")] == 13


@pytest.mark.parametrize(("blank", "scale"), [([], "log"), ([0], "symlog")])
@pytest.mark.parametrize("draw", [plot.fit, plot.residuals])
def test_each_group_has_its_curve_along_the_doses(ax, draw, blank, scale):
    doses = np.r_[blank, np.geomspace(1e-3, 100, 11)]
    table = {"dose": np.tile(doses, 2), "drug": np.repeat(["A", "B"], len(doses))}
    y = zoo.noisy(1 / (1 + table["dose"] / np.where(table["drug"] == "A", 0.1, 2)))
    model = symciper.fit(table, y, "1/(1 + dose/half)", parameters={"half": symciper.Parameter(by="drug")})
    draw(model, table, y, ax=ax)
    assert (ax.get_xlabel(), ax.get_xscale()) == ("dose", scale)
    for line, drug in zip(ax.lines, "AB" if draw is plot.fit else "", strict=False):
        x, curve = line.get_data()
        np.testing.assert_allclose(curve, model.predict({"dose": x, "drug": [drug] * len(x)}))
        assert (x < 0.1).mean() > 0.25


def drawn(found, **size):
    return symciper.plot.fit(found, ax=new_figure(layout="constrained", **size).add_subplot())


def test_levels_that_share_a_curve_are_one_group_where_there_are_many():
    x, site = np.linspace(0, 4, 200), np.resize([f"s{index:02}" for index in range(20)], 200)
    ax = drawn(symciper.discover({"x": x, "site": site}, 2 * x + 9 * (site == "s03")))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["s00 and 18 more", "s03"]
    for line, offset in zip(ax.lines, (0, 9), strict=True):
        np.testing.assert_allclose(line.get_ydata(), 2 * line.get_xdata() + offset, atol=1e-9)


def test_effects_has_a_panel_for_each_input():
    found = planted()[0]
    axes = symciper.plot.effects(found, ax=new_figure().subplots(2, 2))
    assert [ax.get_xlabel() for ax in axes] == list("abcd")
    with pytest.raises(symciper.InputError, match="ax must list 4 Axes"):
        symciper.plot.effects(found, ax=axes[:3])


def test_a_target_that_spans_decades_has_a_logarithmic_axis():
    x = np.geomspace(0.01, 100, 40)
    ax = drawn(symciper.discover(x, 3 * x**2))
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log") and 1e-5 < ax.get_ylim()[0] < 3e-4


def test_dates_stand_at_their_days():
    days = np.datetime64("2023-01-01") + np.arange(200)
    ax = drawn(symciper.discover({"day": days}, 0.5 * np.arange(200)))
    assert dict(zip((label.get_text() for label in ax.get_xticklabels()), ax.get_xticks(), strict=True))["Mar"] == 59


@pytest.mark.parametrize("ends", [(1e-4, 1.9e-4), (120_000, 890_000), (-0.00031, -0.00012), (2000.01, 2000.09)])
@pytest.mark.parametrize("width", [3, 5.2])
def test_ticks_do_not_collide(ends, width):
    x = np.linspace(*ends, 20)
    (ax := drawn(symciper.discover(x, np.arange(20.0)), figsize=(width, 3))).figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) > 1 and all(left.x1 < right.x0 for left, right in zip(boxes, boxes[1:], strict=False))


def test_the_name_of_each_small_panel_is_whole_and_clear_of_all_panels():
    age, names = np.tile(np.arange(1.0, 7), 14), np.repeat([f"Seed {300 + index}" for index in range(14)], 6)
    table = {"age": age, "seed": names, "y": age * np.random.default_rng(0).normal(3, 0.05, 84)}
    model = symciper.fit(table, "y", "k*age", parameters={"k": symciper.Parameter(by="seed")})
    ax = symciper.plot.fit(model, table)
    ax.figure.draw_without_rendering()
    labels = [panel.texts[0] for panel in ax.child_axes]
    assert [label.get_text() for label in labels] == sorted(set(names))
    assert not any(label.get_window_extent().overlaps(panel.bbox) for label in labels for panel in ax.child_axes)
