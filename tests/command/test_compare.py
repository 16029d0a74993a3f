"""`symciper compare`, and the comparison and the report of `symciper fit`."""

import json

import numpy as np
import pytest

import symciper
from symciper.command import main
from tests import paths

X = np.repeat([0.5, 1, 2, 4, 8, 16], 2)
Y = 10 * X / (3 + X) + np.random.default_rng(0).normal(0, 0.2, 12)
FIT = ["fit", "rates.csv", "--target", "y", "--formula"]
HILL = [*FIT, "V*x^n/(K^n + x^n)", "--parameters", "V,K,n"]


@pytest.fixture(autouse=True)
def saved_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savetxt("rates.csv", np.column_stack([X, Y]), delimiter=",", header="x,y", comments="")
    assert main([*FIT, "V*x/(K + x)", "--parameters", "V,K", "--save", "simple.json"]) == 0
    capsys.readouterr()


def test_saved_models_are_compared_as_a_new_fit_is(capsys):
    assert main([*HILL, "--save", "hill.json", "--compare", "simple.json", "--json"]) == 0
    from_fit = json.loads(capsys.readouterr().out)["comparison"]
    assert main(["compare", "simple.json", "hill.json", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == from_fit

    expected = symciper.compare({name: symciper.load(f"{name}.json") for name in ("simple", "hill")})
    assert [model["p"] for model in from_fit["models"]] == [None, expected.rows[1].p]
    for flags, text in (([], str(expected)), (["--latex"], expected.to_latex())):
        assert main(["compare", "simple.json", "hill.json", *flags]) == 0
        assert capsys.readouterr().out == text + "\n"


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("absent.json", "Cannot read"),
        ("simple.json", "named twice"),
        (str(paths.FIXTURES / "law-1.json"), "different rows"),
        (str(paths.FIXTURES / "system-2.json"), "differential equations"),
    ],
)
def test_what_cannot_be_compared_is_refused(other, message, capsys):
    assert main(["compare", "simple.json", other]) == 2
    assert message in capsys.readouterr().err


def test_the_report_of_a_fit_has_the_figures_the_parameters_and_the_comparison(tmp_path):
    pytest.importorskip("matplotlib")
    assert main([*HILL, "--compare", "simple.json", "--derive", "V/K", "--report", "fit.html"]) == 0
    page = (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert page.count("<img") == 2 and "Bonferroni" not in page
    for part in ("<h2>Parameters", "<code>V/K", "<h2>Comparison", ">simple<", ">this fit<", "lack of fit"):
        assert part in page


def test_the_report_of_a_loaded_model_keeps_names_as_text(tmp_path):
    pytest.importorskip("matplotlib")
    table = {"<u>x</u>": X, "<i>y</i>": Y}
    symciper.fit(table, "<i>y</i>", "`<s>`*sqrt(`<u>x</u>`) + c", parameters=["<s>", "c"]).save("model.json")
    model = symciper.load("model.json")
    model.report("fit.html", table, derive="2*`<s>`")
    page = (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert "Goodness of fit" in page and not any(tag in page for tag in ("<u>", "<i>", "<s>"))
    with pytest.raises(symciper.InputError, match="symciper.compare"):
        model.report("fit.html", table, comparison=[model])
