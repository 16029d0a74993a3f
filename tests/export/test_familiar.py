"""A familiar law is shown with its name, its parameters and its rivals, in text, in HTML and in plots."""

import functools
from dataclasses import replace

import numpy as np
import pytest
import sympy

import symciper
from symciper import InputError, plot
from symciper.algebra.catalog import LAWS
from symciper.algebra.notation import Column, Notation
from symciper.algebra.parser import parse
from symciper.algebra.recognition import split_law
from symciper.export import report
from symciper.export.formats import latex, results, text
from symciper.results.outcome import Verdict
from symciper.results.public.model import unwrap_model
from symciper.results.public.result import unwrap_result
from tests import zoo
from tests.export.test_report import MARKUP, TAGS, Page
from tests.pictures import new_figure

DOSES = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
RATES = 200 * DOSES / (0.06 + DOSES) + np.tile([6, -6], 6)
NUMBERS = (3.5, 1.25, 0.75, 7.5)


@functools.cache
def saturated(name="conc"):
    """Return a search that finds a saturation curve, and a verdict that speaks of its first rival."""
    found = symciper.discover({name: DOSES, "rate": RATES}, "rate")
    assert found.best.name.startswith("Michaelis-Menten") and len(found.rivals) > 1
    copy = replace(unwrap_model(found.rivals[0]))
    return replace(found, _verdict=Verdict("ambiguous", "Another fits.", copy))


def write_law(function, printer=None):
    """Write the terms of a law in x, z and w, each with the coefficient 2."""
    law = LAWS[function]
    printer = printer or text._ReaderPrinter([Column(name) for name in "xzw"])
    terms = split_law(law).build_terms(range(3), dict(zip(law.kinds, NUMBERS, strict=False)))
    return printer.render(printer.format_summands([(2.0, term) for term in terms]))


def test_every_law_reads_as_the_same_function():
    symbols = {name: sympy.Symbol(name) for name in "xzw"}
    point = dict(zip(symbols.values(), (0.9, 1.7, 2.3), strict=True))
    plain = text._FormulaPrinter([Column(name) for name in symbols])
    for function in LAWS:
        tidy, written = write_law(function), write_law(function, plain)
        if tidy != written:
            values = [complex(sympy.Add(*parse(formula, symbols)).subs(point)) for formula in (tidy, written)]
            assert values[0] == pytest.approx(values[1]), function


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("carreau", "2/(1 + (x/3.5)^2)^1.25"),
        ("lorentzian", "2/(1 + ((x - 3.5)/1.25)^2)"),
        ("maxwell", "2*x^2*exp(-(x/3.5)^2)"),
        ("richards", "2/(1 + exp((3.5 - x)/1.25))^0.75"),
    ],
)
def test_a_law_is_written_as_in_a_textbook(function, expected):
    assert write_law(function) == expected
    assert "^{-" not in write_law(function, latex.LatexPrinter(Notation((Column("x"),))))


def test_only_a_familiar_law_is_reordered_to_start_with_a_plus():
    x = np.linspace(1, 2, 9)
    assert str(symciper.fit({"x": x}, 3 / x**12 - 2 / x**6, "1/x^6 + 1/x^12", intercept=False)) == "y = 3/x^12 - 2/x^6"
    assert str(symciper.fit({"x": x}, 3 * x**2 - 2 * x, "x + x^2", intercept=False)) == "y = -2*x + 3*x^2"


@pytest.mark.parametrize("width", [60, 100])
def test_a_result_leads_with_the_law_and_lists_each_rival_once(width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    found = saturated()
    printed = str(found)
    parts = [
        str(found.best),
        found.best.name,
        "rate = Vmax*conc/(Km + conc)",
        "Km   = 0.06",
        "Verdict",
        "Rivals",
        "RMSE",
    ]
    positions = [printed.index(part) for part in parts]
    assert positions == sorted(positions) and printed.count("95% interval") == 2
    assert all(len(line) <= width for line in printed.splitlines())
    assert not any(word in printed for word in ("refinements", "structure", "The rival is rate", "terms  "))

    listed = printed.partition("extra bits:\n")[2].partition("\n\n")[0].splitlines()
    assert [line[0] for line in listed] == ["*"] + [" "] * (len(found.rivals) - 1)
    assert f"{found.rivals[0].bits - found.best.bits:+.1f}" in listed[0]
    assert found.notes[-1].endswith(f"The rival is {found.rivals[0]}")


def test_a_rival_that_is_not_listed_is_written_in_the_verdict():
    printed = str(replace(saturated(), rivals=()))
    assert "The rival is rate =" in printed and "Rivals" not in printed


def test_the_summaries_have_the_law_and_the_details():
    found = saturated()
    summary = found.best.summary(0.9)
    assert found.best.name in str(summary) and str(summary).count("90% interval") == 2
    assert "Vmax" not in [row.term for row in summary.rows]
    assert all(part in repr(found.summary(0.9)) for part in (str(summary), "extra bits", "refinements", "structure"))


def test_an_early_stop_and_the_noise_are_said():
    found = replace(saturated(), stop_reason="time_limit")
    assert "Stopped at the time limit" in str(found) and "Stopped at the time limit" in found._repr_html_()
    assert "noise" not in results.format_accuracy(unwrap_model(found.best))
    relative = symciper.fit({"x": DOSES}, RATES, "log(x)", noise="relative")
    assert results.format_accuracy(unwrap_model(relative)).endswith("on 12 rows, with relative noise")


def test_a_long_near_copy_is_listed_by_what_differs(monkeypatch):
    monkeypatch.setenv("COLUMNS", "70")
    table = zoo.columns("abc")
    y = zoo.noisy(np.exp(sum(table.values()) / 3))
    shared = "a + b + c + a*b + a*c + b*c + a^2"
    best, *rivals = (
        symciper.fit(table, y, shared + more) for more in (" + b^2", " + c^2", "", " + b^2 + c^3", " + b^3")
    )
    printed = str(replace(saturated(), best=best, front=(best,), rivals=tuple(rivals), _verdict=Verdict("law", "")))
    assert all(part in printed for part in ("with c^2 in place of b^2", "without b^2", "with c^3 too", "and 1 more"))
    assert "Other forms" in printed and "\n>     8" in printed


def test_html_has_the_law_and_its_rivals_and_keeps_names_as_text():
    pytest.importorskip("matplotlib")
    found = saturated(MARKUP[1])
    shown = Page(found._repr_html_())
    whole = Page(report.build_page(unwrap_result(found)))
    assert {tag for tag, _ in shown.elements} <= TAGS | {"code"}
    assert len(shown.all("tr")) == 2 + len(found.best.parameters) + len(found.rivals)
    for page in (shown, whole, Page(found.best._repr_html_())):
        assert found.best.name in page.text and f"Vmax*{MARKUP[1]}/" in page.text
    assert "marked * below" in shown.text and "marked * below" in whole.text
    assert "The rivals, beyond the data" in [image["alt"] for image in whole.all("img")]


def test_rivals_are_drawn_beyond_the_data_on_the_same_side_of_zero():
    found = saturated()
    ax = plot.fit(found, rivals=True, ax=new_figure().add_subplot())
    low, high = ax.get_xlim()
    assert 0 < low < DOSES.min() and high > 1.5 * DOSES.max()
    assert np.ptp(ax.get_ylim()) < 2.5 * np.ptp(RATES)
    assert sum(label.get_text().endswith(" bits") for label in ax.get_legend().get_texts()) == len(found.rivals)
    for line, model in zip(ax.lines, (found.best, *found.rivals), strict=True):
        x, y = line.get_xydata()[len(line.get_xdata()) // 2]
        assert y == pytest.approx(model.predict({"conc": [x]})[0])


def test_rivals_in_other_columns_are_counted():
    table = zoo.columns("ab")
    y = zoo.noisy(table["a"] ** 2)
    found = replace(symciper.discover(table, y, max_size=1), rivals=(symciper.fit(table, y, "a*b"),))
    ax = plot.fit(found, rivals=True, ax=new_figure().add_subplot())
    assert len(ax.lines) == 1 and "1 rival in other columns" in ax.get_title("right")


def test_rivals_that_cannot_be_drawn_are_explained(planted):
    with pytest.raises(InputError, match="Only the result of a search has rivals"):
        plot.fit(saturated().best, {"conc": DOSES}, RATES, rivals=True)
    with pytest.raises(InputError, match="one numeric column"):
        plot.fit(symciper.discover(planted, "y", max_size=2), rivals=True)
