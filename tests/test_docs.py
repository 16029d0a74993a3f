"""The examples of the README and the manual run, and print what the page shows.

A page runs in one namespace and one empty folder. Code that cannot run there is fenced as ``py``. A ``text`` block
right after an example is its output, in which ``...`` stands for anything, and timings may differ.
"""

import doctest
import itertools
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from symciper.command import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```$(?:\s*^```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\.venv/bin/)?symciper (.*)", re.MULTILINE)
TIMING = re.compile(r"\b\d[\d.,]* m?s\b")


def run_page(text, name, capsys):
    namespace = {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        language, code, shown = example.groups()
        line = text.count("\n", 0, example.start(2))
        capsys.readouterr()
        if language == "python":
            exec(compile("\n" * line + code, name, "exec"), namespace)  # tracebacks then point into the page
        elif not run_commands(code):
            continue
        if shown is not None:
            printed = capsys.readouterr().out
            want, got = (TIMING.sub("0 s", output).strip() for output in (shown, printed))
            same = doctest.OutputChecker().check_output(want, got, doctest.ELLIPSIS)
            assert same, f"The example at {name}:{line} printed:\n{printed}"


def run_commands(script):
    """Run the lines that need no cluster and no file of the reader's. Return whether any was run, and none left."""
    ran = []
    for line in COMMAND.findall(script.replace("\\\n", " ")):
        words = list(itertools.takewhile(lambda word: word not in ("|", ">"), shlex.split(line, comments=True)))
        files = itertools.takewhile(lambda word: not word.startswith("-"), words[1:])
        at_hand = all(file.startswith("examples/") or Path(file).exists() for file in files)
        ran.append(at_hand and "--scheduler" not in words)
        if ran[-1]:
            try:
                status = main([str(ROOT / word) if word.startswith("examples/") else word for word in words])
            except SystemExit as leaving:  # after --help
                status = leaving.code
            assert status == 0, f"symciper {line}"
    return bool(ran) and all(ran)


def link_examples(folder):
    """Let a page read the example data as it would in a checkout."""
    shutil.copytree(ROOT / "examples" / "data", folder / "examples" / "data")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    link_examples(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")  # results are wrapped to the terminal
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text(encoding="utf-8"))], ids=lambda page: page.name
)
def test_a_page(page, capsys):
    text = page.read_text(encoding="utf-8")
    if COMMAND.search(text):  # the command turns a missing extra into an exit status
        for module in ("pandas", "pyarrow", "matplotlib"):
            pytest.importorskip(module)
    run_page(text, str(page), capsys)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("```python\nx = 1\n```\nThen:\n```python\nx / 0\n```", ZeroDivisionError),
        ("```python\nprint(1.25)\n```\n\n```text\n1.26\n```", AssertionError),
        ("```python\nprint('one\\ntwo')\n```\n\n```text\none\n```", AssertionError),
        ("```python\nprint('2 terms in 0.1 s')\n```\n\n```text\n3 terms in 0.1 s\n```", AssertionError),
        ("```sh\nsymciper discover examples/data/throw.csv \\\n  --target h --no-such-flag\n```", AssertionError),
        ("```sh\nsymciper discover examples/data/absent.csv --target h\n```", AssertionError),
        ("```python\nopen('a.json', 'w').close()\n```\n```sh\nsymciper export a.json --to c\n```", AssertionError),
        ("```sh\nsymciper --version\n```\n\n```text\nsymciper 0.0\n```", AssertionError),
    ],
)
def test_a_wrong_page_fails(text, error, capsys):
    with pytest.raises(error):
        run_page(text, "page.md", capsys)


def test_what_a_page_may_leave_open(capsys):
    run_page(
        "```python\nprint('Done after 0.25 s\\nand\\nso on')\n```\n\n```text\nDone after 11.03 s\n...\n```\n"
        "```python\nprint(1)\n```\nSomething else:\n```text\n2\n```\n"
        "```py\n1 / 0\n```\n"
        "```sh\nsymciper discover yours.csv --target y\n```\n\n```text\ny = x\n```\n",
        "page.md",
        capsys,
    )
