"""The command gives the library's answers, or a plain message."""

import argparse
import contextlib
import csv
import dataclasses
import io
import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symciper
from symciper.command import COMMANDS, flags, main
from symciper.command.terminal import format_json
from symciper.request.options import OptionKind, Options
from tests import zoo

DISCOVER = ("discover", "t.csv", "--target", "y", "--max-size", 2)
FIT = ("fit", "t.csv", "--target", "y", "--formula", "a*b")


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(1, 3, (40, 3)), columns=["a", "b", "größe, m²"])
    table["y"] = 1 + 2 * table.a * table.b + random.normal(0, 0.01, 40)
    table.to_csv("t.csv", index=False)
    return table


@pytest.fixture
def model(table):
    model = symciper.fit(table, "y", "a*sqrt(b)")
    model.save("m.json")
    return model


@pytest.fixture
def run(capsys, table):
    def run(*words, status=0):
        code = main(list(map(str, words)))
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed

    return run


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def write(name, text):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text)


def test_json_is_the_least_squares_fit(run, table):
    unlimited = DISCOVER[:4]  # a cap on the size rules out the familiar laws, and a note would say so
    found = strict(run(*unlimited, "--json").out)
    slope, intercept = np.polyfit(table.a * table.b, table.y, 1)
    assert (found["rows"], found["terms"], found["stop_reason"], found["notes"]) == (40, ["a*b"], "converged", [])
    assert [found["intercept"], *found["coefficients"]] == pytest.approx([intercept, slope])
    assert [model["size"] for model in found["front"]][:2] == [0, 1]
    assert run(*unlimited).out.startswith(found["equation"] + "\n")
    assert strict(run(*FIT, "--json").out)["coefficients"] == pytest.approx([slope])


def test_a_familiar_law_has_its_name_parameters_and_rivals(run):
    dose = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
    pd.DataFrame({"dose": dose, "y": 200 * dose / (0.06 + dose) + np.tile([6, -6], 6)}).to_csv("e.csv", index=False)
    words = ("discover", "e.csv", "--target", "y")
    found = strict(run(*words, "--json", "--plot", "e.svg", "--rivals").out)
    assert found["name"].startswith("Michaelis-Menten") and list(found["parameters"]) == ["Vmax", "Km"]
    assert found["parameters"]["Km"]["low"] < 0.06 < found["parameters"]["Km"]["high"]
    assert found["rivals"] and all("equation" in rival for rival in found["rivals"])
    labels = list(ElementTree.parse("e.svg").getroot().itertext())
    assert sum(label.endswith(" bits") for label in labels) == len(found["rivals"])
    printed = run(*words, "--summary").out
    assert all(part in printed for part in (found["name"], "extra bits:", "refinements", "std. error"))
    selected = strict(run(*words, "--json", "--select-size", 0).out)
    assert selected["rivals"] == [] and "name" not in selected and "parameters" not in selected


def test_rivals_need_a_plot_and_do_not_cost_it(run):
    assert "Add --plot" in run(*DISCOVER, "--rivals", status=2).err
    assert "one numeric column" in run(*DISCOVER, "--rivals", "--plot", "p.svg").err and os.path.exists("p.svg")


def test_json_is_strict():
    assert strict(format_json({"a": (float("nan"), [np.float64("-inf"), 1.5])})) == {"a": [None, [None, 1.5]]}


def test_the_published_preset(run, table):
    found = strict(run(*DISCOVER, "--published", "--json").out)
    assert found["bits"] == pytest.approx(symciper.ciper(table, "y", max_size=2).best.bits)


@pytest.mark.parametrize(
    ("words", "inputs"),
    [
        (["--inputs", "b, a"], ["a", "b"]),
        (["--inputs", "größe, m²", "--inputs", "a"], ["a", "größe, m²"]),
        (["--ignore", "größe, m²"], ["a", "b"]),
        (["--inputs", "a", "--sigma", "b"], ["a"]),
        (["--inputs", "a", "--sigma", "0.1"], ["a"]),
    ],
)
def test_inputs_are_picked(run, words, inputs):
    run(*DISCOVER, *words, "--save", "m.json")
    assert [symbol.name for symbol in symciper.load("m.json").symbols] == inputs


def test_the_selected_model_is_printed_and_saved(run):
    found = strict(run(*DISCOVER, "--select-error", 100, "--json", "--save", "m.json").out)
    assert found["size"] == symciper.load("m.json").size == 0
    assert "--select-error 100" in found["notes"][-2] and found["verdict"] == "approximation"


def test_the_readers_flags(run):
    with open("odd.txt", "w", encoding="cp1252") as file:
        file.write("Série\n1:2\n1,5:3\n2,5:5\n4:8\n5:\n")
    reading = ["--separator", ":", "--decimal", ",", "--encoding", "cp1252", "--header-row", 2, "--names", "x,y"]
    found = strict(run("fit", "odd.txt", "--target=y", "--formula=x", "--missing=drop", "--json", *reading).out)
    assert (found["rows"], found["coefficients"]) == (3, [pytest.approx(2)])
    assert "line 6" in found["notes"][-1]


def test_pictures_and_the_report(run):
    out = run(*DISCOVER, "--summary", "--report", "r.html", "--lattice", "l.graphml", "--plot", "p.svg").out
    assert "Bonferroni" in out
    assert len(nx.read_graphml("l.graphml")) > 3
    assert ElementTree.parse("p.svg").getroot().tag.endswith("svg")
    with open("r.html", encoding="utf-8") as page:
        assert "Bonferroni" in page.read()


def test_fit_draws_with_error_bars(run):
    run(*FIT, "--sigma", 0.01, "--plot", "p.PDF")
    with open("p.PDF", "rb") as file:
        assert file.read(4) == b"%PDF"


def test_every_option_has_a_flag():
    parser = argparse.ArgumentParser()
    COMMANDS["discover"].add_arguments(parser)
    assert {field.name for field in dataclasses.fields(Options)} <= set(vars(parser.parse_args(["t.csv"])))
    words = ["t.csv", "--no-center", "--hierarchy", "--beam-width=3", "--precision=.5", "--forbid=a", "--forbid=b"]
    expected = {"center": False, "hierarchy": True, "beam_width": 3, "precision": 0.5, "forbid": ["a", "b"]}
    assert flags.get_given_options(parser.parse_args(words)) == expected


def test_units_and_unknown_kinds(monkeypatch):
    for name in ("units", "novel"):
        metadata = {"kind": OptionKind(name, "", bool), "about": "language", "help": "100%"}
        monkeypatch.setitem(flags.FIELDS, name, dataclasses.field(default=None, metadata=metadata))
        monkeypatch.setitem(flags.FLAGS, name, f"--{name}")
    parser = argparse.ArgumentParser(exit_on_error=False)
    flags.add_options(parser)
    arguments = parser.parse_args(["--units", "v = m/s", "--units", "t=s", "--novel", "x"])
    assert flags.get_given_options(arguments) == {"units": {"v": "m/s", "t": "s"}, "novel": "x"}
    assert "100%" in parser.format_help()
    with pytest.raises(argparse.ArgumentError, match="NAME=UNIT"):
        parser.parse_args(["--units", "m/s"])


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"examples:\n  symciper {command} " in capsys.readouterr().out


def test_only_a_search_says_that_it_tries_familiar_laws(capsys):
    for command, is_said in [("discover", True), ("fit", False)]:
        with contextlib.suppress(SystemExit):
            main([command, "--help"])
        assert ("familiar laws" in " ".join(capsys.readouterr().out.split())) == is_said


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"symciper {symciper.__version__}\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["discovr"], "invalid choice"),
        (["discover", "t.csv"], "--target. The file has 'a', 'b'"),
        (["discover", "none.csv", "--target", "y"], "none.csv: No such file"),
        (["discover", "t.csv", "--target", "Y"], "Did you mean 'y'?"),
        ([*DISCOVER, "--ignore", "a,bb"], "'bb' for --ignore. Did you mean 'b'?"),
        ([*DISCOVER, "--categorical", "A"], "Did you mean 'a'?"),
        ([*DISCOVER, "--max-szie=1"], "Did you mean '--max-size'?"),
        ([*DISCOVER, "--max-size", "two"], "--max-size: invalid int value"),
        ([*DISCOVER, "--beam-width", 0], "--beam-width must be"),
        ([*DISCOVER, "--score", "nlm"], "Did you mean 'nml'?"),
        ([*DISCOVER, "--require", "a + b + a*b"], "--max-size 2 rules out"),
        ([*DISCOVER, "--select-error", 1e-9], "--select-error 1e-09"),
        ([*DISCOVER, "--save", "none/m.json"], "no folder 'none'"),
        ([*DISCOVER, "--save", "."], "is a folder"),
        ([*DISCOVER, "--save", "./t.csv"], "would be overwritten"),
        ([*DISCOVER, "--plot", "p.doc"], ".svg"),
        ([*FIT, "+", "b"], "Put quotes around"),
        ([*FIT, "--formula", "__import__('os')"], "In the formula"),
        (["predict", "t.csv", "m.json"], "t.csv"),
        (["predict", "m.json", "t.csv", "--column", "y"], "--column"),
        (["predict", "m.json", "t.csv", "--interval", 95], "between 0 and 1"),
        (["predict", "m.json", "t.csv", "--sigma", "b"], "--interval"),
        (["predict", "m.json", "t.csv", "--names", "a,c,d,e"], "needs the columns 'b'"),
        (["export", "m.json", "--to", "latex", "--name", "f"], "--name does not apply"),
        (["lattice", "--variables", "x,", "--max-length", 2], "--variables"),
        (["lattice", "--variables", "x,y", "--max-length", 90], "Lower --max-length"),
    ],
)
def test_bad_input_gets_a_plain_message(run, model, words, message):
    error = run(*words, status=2).err
    assert error.startswith("symciper: error: ") and message in error


@pytest.mark.parametrize(("cell", "flag"), [("", "--missing drop"), ("oops", "in --categorical")])
def test_the_librarys_advice_names_flags(run, cell, flag):
    write("t.csv", f"max_size,y\n1,2\n2,4\n{cell},5\n4,8\n")
    error = run(*DISCOVER, status=2).err
    assert "'max_size'" in error and "line 4" in error and flag in error


@pytest.mark.parametrize(
    "message",
    ["The precision was missing.", "max_size.csv: no", "In data/max_size, no", "It calls for x*initial + initial^2."],
)
def test_prose_paths_and_terms_are_not_respelled(message):
    assert flags.rewrite_with_flags(message) == message


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["max_size", "`sigma`", 'missing="drop"', "'", '"', "\\", " "])).map("".join))
def test_quoted_text_is_not_respelled(text):
    assert flags.rewrite_with_flags(f"A row's {text!r} is over max_size.") == f"A row's {text!r} is over --max-size."


@pytest.mark.parametrize("kind", zoo.KINDS)
def test_predict_agrees_with_the_model(run, kind):
    model, inputs, _ = zoo.specimen(kind)
    model.save("m.json")
    pd.DataFrame(inputs).to_csv("new.csv", index=False)
    added = strict(run("predict", "m.json", "new.csv", "--interval", 0.9, "--json").out)
    expected = [model.predict(inputs), *model.predict_interval(inputs, 0.9)]
    np.testing.assert_allclose([added["predicted"], added["low"], added["high"]], expected, rtol=1e-12)


def test_predict_keeps_every_row_and_cell(run, model):
    write("new.csv", 'id;=who;b;a\n007;=1+1;2,25;2\n008;-x;;2\n\n009;"é,""q""";-1;2\n010;@a;4;-20\n')
    printed = run("predict", "m.json", "new.csv")
    inside, outside = map(repr, model.predict({"a": [2, -20], "b": [2.25, 4]}).tolist())
    assert list(csv.reader(io.StringIO(printed.out))) == [
        ["id", "'=who", "b", "a", "predicted", "predicted_note"],
        ["007", "'=1+1", "2.25", "2", inside, ""],
        ["008", "'-x", "", "2", "", "missing input"],
        ["009", 'é,"q"', "-1", "2", "", "undefined"],
        ["010", "'@a", "4", "-20", outside, "outside the training range"],
    ]
    assert all(f"first line {line}" in printed.err for line in (3, 4, 5, 6))
    run("predict", "m.json", "new.csv", "--output", "out.csv")
    with open("out.csv", encoding="utf-8", newline="") as file:
        assert file.read() == printed.out


PREDICT, EXPORT = ("predict", "m.json", "t.csv"), ("export", "m.json", "--to")
DYNAMICS = ("dynamics", "t.csv", "--time", "a")
WRITERS = [
    (*DISCOVER, "--save"),
    (*DISCOVER, "--report"),
    (*DISCOVER, "--export"),
    (*DISCOVER, "--plot"),
    (*DISCOVER, "--lattice"),
    (*FIT, "--save"),
    (*FIT, "--export"),
    (*FIT, "--plot"),
    (*DYNAMICS, "--save"),
    (*DYNAMICS, "--plot"),
    (*PREDICT, "--json", "--output"),
    (*EXPORT, "c", "--output"),
    (*EXPORT, "excel", "--output"),
    (*EXPORT, "summary", "--output"),
    ("lattice", "--variables", "x", "--max-length", 2, "--output"),
]


@pytest.mark.parametrize("words", WRITERS, ids=lambda words: f"{words[0]}{words[-1]}")
def test_no_flag_writes_under_a_false_suffix_or_over_a_table(run, words, tmp_path):
    for name in ("other.csv", "other.txt", "other"):
        write(name, "x y\n1 2\n3 4\n")
    for name in ("other.csv", "other.txt", "other", "new.xlsx", "new.csv"):
        refused = run(*words, name, status=2)  # before the model, which is absent here, is even looked for
        assert repr(name) in refused.err and not refused.out
    assert {path.read_text() for path in tmp_path.glob("other*")} == {"x y\n1 2\n3 4\n"}
    assert not list(tmp_path.glob("new*"))


def test_a_model_and_other_json_do_not_replace_each_other(run, model):
    model.save("second.json")
    write("settings.json", '{"format": "A4"}')
    assert "holds a saved model" in run(*PREDICT, "--output", "second.json", status=2).err
    assert "holds other JSON" in run(*FIT, "--save", "settings.json", status=2).err


@pytest.mark.parametrize(
    "words",
    [
        (*FIT, "--save", "model"),
        (*FIT, "--export", "f.c"),
        (*PREDICT, "--output", "p.txt"),
        (*PREDICT, "--output", "p.json"),
        *((*EXPORT, name, "--output", "e.txt") for name in ("c", "excel", "latex-table", "summary", "text")),
    ],
)
def test_a_command_replaces_what_it_wrote_before(run, model, words):
    run(*words)
    run(*words)


def test_predictions_are_written_as_the_suffix_says(run, model, table):
    for name, read in (("p.tsv", pd.read_table), ("p.CSV", pd.read_csv)):
        run(*PREDICT, "--output", name)
        assert read(name)["predicted"].to_numpy() == pytest.approx(model.predict(table))
    run(*PREDICT, "--output", "p.json")
    with open("p.json", encoding="utf-8") as file:
        assert json.load(file)["predicted"] == pytest.approx(model.predict(table))
    assert ".csv or .tsv" in run(*PREDICT, "--output", "p.xlsx", status=2).err


def test_predict_with_no_whole_row(run, model):
    write("new.csv", "a,b\n1,\n2,NA\n")
    assert strict(run("predict", "m.json", "new.csv", "--interval", 0.9, "--json").out)["predicted"] == [None, None]


def test_export(run, model):
    expected = {
        ("c", "--name", "f"): model.to_c("f"),
        ("python",): model.to_python(),
        ("excel", "--cells", "D5, E5,F5"): model.to_excel(["D5", "E5", "F5"]),
        ("latex",): model.to_latex(),
        ("text",): str(model),
        ("summary",): str(model.summary()),
    }
    for words, text in expected.items():
        assert run("export", "m.json", "--to", *words).out.strip() == text.strip()
    assert run("export", "m.json", "--to", "latex-table").out.startswith(r"\begin{tabular}")


def test_lattice(run):
    words = ("lattice", "--variables", "x,y", "--max-length", 2)
    counts = strict(run(*words, "--json", "--output", "l.graphml").out)
    # 0; x, y; x + y; x^2, x*y, y^2
    assert [group["structures"] for group in counts["groups"]] == [1, 2, 1, 3]
    assert len(nx.read_graphml("l.graphml")) == counts["structures"] == 7
    assert run(*words).out.startswith("7 structures")


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (MemoryError, 1)])
def test_other_endings_have_no_traceback(run, monkeypatch, error, status):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(symciper, "discover", fail)
    assert run(*DISCOVER, status=status).err.startswith("symciper: ")


@pytest.mark.parametrize(("encoding", "name"), [("ascii", r"e \u6e29"), ("cp1252", r"é \u6e29")])
def test_a_narrow_terminal(table, monkeypatch, encoding, name):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    assert main(["fit", "t.csv", "--names", "a,b,c,é 温", "--target", "é 温", "--formula", "a*b"]) == 0
    assert sys.stdout.buffer.getvalue().decode(encoding).startswith(f"{name} = ")


@pytest.mark.skipif(os.name != "posix", reason="a closed pipe raises another error elsewhere")
def test_a_closed_pipe_is_quiet_and_costs_no_file(table):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "symciper", *FIT, "--save", "m.json"]
    with os.fdopen(writer, "wb") as pipe:
        ended = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
    assert (ended.returncode, ended.stderr) == (141, b"")
    assert symciper.load("m.json").size == 1
