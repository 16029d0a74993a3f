"""Reading each export back: running, compiling or parsing it."""

import shutil
import subprocess

import numpy as np
import pytest
import sympy

from symciper.algebra.parser import parse
from symciper.results.public.model import unwrap_model

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


def in_python(model, name="predict"):
    module = {}
    exec(model.to_python(name).encode(), module)
    return module[name]


def in_excel(formula, rows):
    """Evaluate a formula on rows that start in column A."""
    function = pytest.importorskip("formulas").Parser().ast(formula)[1].compile()
    letters = [first + second for first in ("", "A") for second in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
    places = [letters.index(cell.removesuffix("2")) for cell in function.inputs]
    return [np.ravel(function(*(row[place] for place in places)))[0] for row in rows]


def typeset(folder, paragraphs):
    """Compile with amsmath alone, and return the log."""
    body = "\n\n".join(rf"\noindent {paragraph}" for paragraph in paragraphs)
    document = rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    (folder / "page.tex").write_text(document, encoding="ascii")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "-draftmode", "page.tex"]
    status = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True).returncode
    log = (folder / "page.log").read_text(encoding="latin-1")
    assert status == 0, log[-1500:]
    assert "Missing character" not in log and "invalid in math mode" not in log
    return log


def assert_reads_back(model, table):
    """The printed equation must predict within a small share of the model's own error."""
    columns = {}
    for column in unwrap_model(model).equation.notation.columns:
        values = np.asarray(table[column.name])
        columns[column.name] = values
        columns |= {
            column.format_level(index): 1.0 * (values == level) for index, level in enumerate(column.levels or ())
        }
    symbols = {name: sympy.Symbol(f"v{index}") for index, name in enumerate(columns)}
    summands = parse(str(model).removeprefix(f"{model.target} = "), symbols)
    printed = sum(sympy.lambdify(list(symbols.values()), summand)(*columns.values()) for summand in summands)
    predicted = model.predict(table)
    assert np.sqrt(np.mean((printed - predicted) ** 2)) <= 0.03 * model.rmse + 1e-11 * np.abs(predicted).max(), str(
        model
    )
