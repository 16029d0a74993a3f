"""Limits and groups in files as people save them give the clean file's result, or a message that names the cause."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import symciper
from symciper.command import main

FIT = ["--target", "level", "--formula", "A*2^(-hours/h)", "--parameters", "A,h", "--by", "A=subject", "--json"]
HOURS = np.tile([0.5, 1, 2, 4, 6.5, 8, 12, 24], 3)
LEVELS = (np.repeat([8, 10, 13], 8) * 2 ** (-HOURS / 3.7) * np.random.default_rng(0).normal(1, 0.05, 24)).round(2)
MEASURED = pd.DataFrame({"subject": np.repeat(["Ann", "Bob", "Cy"], 8), "hours": HOURS, "level": LEVELS})


def with_limit(cell):
    return MEASURED.assign(level=[cell if level < 1.5 else level for level in LEVELS])


@pytest.fixture
def fit(tmp_path, capsys):
    def fit(table, *flags, suffix=".csv", status=0):
        path = tmp_path / f"table{suffix}"
        (table.to_excel if suffix == ".xlsx" else table.to_csv)(path, index=False)
        code = main(["fit", str(path), *FIT, *flags])
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed.err if status else json.loads(printed.out)

    return fit


@pytest.mark.parametrize("limit", ["<1,5", "< 1,50", "<1.5"])
def test_a_limit_in_a_workbook_may_have_either_decimal_mark(fit, limit):
    pytest.importorskip("openpyxl")
    assert fit(with_limit(limit), suffix=".xlsx")["parameters"] == fit(with_limit("<1.5"))["parameters"]


@pytest.mark.parametrize("cell", ["<LOD", "<1.5*", "<1,5", "n.d."])
def test_an_unreadable_limit_is_quoted_whole(fit, cell):
    message = fit(with_limit(cell), status=2)
    assert f"the text {cell!r} in line 8" in message and "Write a limit with its number" in message


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (MEASURED.subject.mask(MEASURED.subject.duplicated()), "line 3 and 20 more. Every row needs the label"),
        (None, "'subject' cannot give the groups for --by: it is empty"),
        (np.repeat(["1.1", "1.2", "1.10"], 8), "line 18 has the label '1.10' .* the same number as '1.1'"),
        (np.repeat(["1E1", "1E2", "10E0"], 8), "the same number as '1E1'"),
    ],
)
def test_groups_are_never_merged_in_silence(fit, labels, message):
    assert re.search(message, fit(MEASURED.assign(subject=labels), status=2))


def test_a_row_without_a_group_is_not_given_the_commonest(fit):
    table = MEASURED.assign(subject=MEASURED.subject.mask(MEASURED.index == 3))
    assert fit(table, "--missing", "fill")["parameters"] == fit(MEASURED.drop(3))["parameters"]


def test_messages_write_labels_and_notes_as_the_file_does(tmp_path, capsys):
    table = MEASURED.assign(subject=np.repeat([301, 303, 305], 8))
    each = symciper.Parameter(by="subject")
    model = symciper.fit(table, "level", "A*2^(-hours/h)", parameters={"A": each, "h": None})
    with pytest.raises(symciper.InputError, match="category 999 in row 0, .* It knows 301, 303, 305"):
        model.predict({"hours": [1], "subject": [999]})

    model.save(tmp_path / "model.json")
    (tmp_path / "new.csv").write_text("subject,level\n301,4\n303,\n")
    assert main(["predict", str(tmp_path / "model.json"), str(tmp_path / "new.csv"), "--invert"]) == 0
    assert "Marked 1 of 2 rows as 'missing input'" in capsys.readouterr().err


def test_a_summary_has_the_front_once(tmp_path, capsys):
    pd.DataFrame(np.random.default_rng(0).normal(size=(24, 2)), columns=["x", "y"]).to_csv(tmp_path / "t.csv")
    assert main(["discover", str(tmp_path / "t.csv"), "--target", "y", "--intercept", "--summary"]) == 0
    printed = capsys.readouterr().out
    assert printed.count("extra bits  equation") == 1 and "R² 0 on" in printed
