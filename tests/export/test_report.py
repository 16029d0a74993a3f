"""The HTML report and the views in a notebook have every part, and keep names as text."""

import base64
import functools
import html
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symciper
from symciper.export import report, typeset
from symciper.export.formats import text
from symciper.results.public.model import unwrap_model
from symciper.results.public.result import unwrap_result
from tests import zoo
from tests.pictures import planted

MARKUP = '</title><script>document.title="ran"</script>', "<img src=x> & $a$", "<i>y</i>"
TAGS = {"div", "style", "p", "var", "sup", "span", "b", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, wanted):
        return [attributes for tag, attributes in self.elements if tag == wanted]


@functools.cache
def marked_up():
    """Return a search whose names are HTML, and its report."""
    pytest.importorskip("matplotlib")
    table = zoo.columns(MARKUP[:2])
    table[MARKUP[2]] = zoo.noisy(table[MARKUP[0]] * table[MARKUP[1]] ** 2)
    found = symciper.discover(table | {"<u>idle</u>": np.ones(120)}, MARKUP[2])
    return found, report.build_page(unwrap_result(found))


def as_plain(markup):
    """Undo the typesetting of an equation."""
    plain = re.sub(r"<sup>(.*?)</sup>", lambda m: f"^({m[1]})" if "/" in m[1] or "<" in m[1] else f"^{m[1]}", markup)
    plain = re.sub(r"×10\^(−?)(\d+)", lambda m: f"e{'-' if m[1] else '+'}{int(m[2]):02}", plain)
    signs = str.maketrans({"−": "-", "·": "*", "√": "sqrt", "π": "pi"})
    return html.unescape(re.sub("</?var>", "", plain).translate(signs))


def test_the_report_has_every_part_and_nothing_from_outside(tmp_path):
    found, source = marked_up()
    found.report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == source
    page = Page(source)
    assert {tag for tag, _ in page.elements} <= TAGS | {
        "html",
        "head",
        "meta",
        "title",
        "body",
        "main",
        "h1",
        "h2",
        "img",
    }
    assert all(name in page.text for name in MARKUP) and found.notes[0] in page.text
    assert "optimistic" in page.text and "url(" not in source and "href" not in page.text
    assert len(page.all("tr")) == 2 + len(found.front) + len(found.best.summary().rows)
    assert len(page.all("img")) == 6  # the fit, the residuals, two effects, the front and the lattice
    for image in page.all("img"):
        kind, _, data = image["src"].partition(",")
        assert kind == "data:image/svg+xml;base64" and image["alt"]
        assert not ElementTree.fromstring(base64.b64decode(data)).findall(".//{*}script")


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_shows_the_report(tmp_path):
    source = marked_up()[1]
    (path := tmp_path / "report.html").write_text(source, encoding="utf-8")
    command = ["chromium", *FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] * (os.name == "posix" and os.geteuid() == 0)
    command += ["--window-size=1000,3600", f"--screenshot={tmp_path / 'shot.png'}", "--dump-dom", path.as_uri()]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    assert run.returncode == 0, run.stderr
    page = Page(run.stdout)
    assert not page.all("script") and page.all("img") == Page(source).all("img")
    assert f"An equation for {MARKUP[2]}" in page.text
    pixels = pytest.importorskip("matplotlib.image").imread(tmp_path / "shot.png")[:, :, :3]
    marked = np.flatnonzero((np.abs(pixels - np.array([0xD5, 0x5E, 0]) / 255).max(axis=2) < 0.15).any(axis=1))
    assert (np.diff(marked) > 60).sum() >= 3  # only pictures have this colour, and they stand in four bands


@pytest.mark.parametrize("kind", ["constant", "damped wave", "ratio"])
def test_laws_and_constants_are_reported(kind):
    pytest.importorskip("matplotlib")
    model, inputs, y = zoo.specimen(kind)
    found = replace(symciper.discover(inputs, y, max_size=1), front=(model,), best=model)
    found.lattice.graph.add_node(model.structure, degrees=(1,) * model.size, parent=None, bits=0.0, state="fitted")
    words = {"constant": "(constant)", "damped wave": "offset in sin(", "ratio": "scale in (1 + 0."}
    assert words[kind] in Page(report.build_page(unwrap_result(found))).text


@pytest.mark.parametrize("kind", zoo.KINDS)
def test_a_typeset_equation_says_what_the_plain_one_does(kind):
    model = zoo.specimen(kind)[0]
    shown = as_plain(" ".join(typeset.format_summands(unwrap_model(model), typeset.HTML))).replace("≤", "<=")
    assert f"y = {shown}" == str(model).replace("`", "").replace("\n    ", " ")


def test_a_notebook_shows_the_front_with_the_chosen_model():
    found = planted()[0]
    page = Page(found._repr_html_())
    assert page.all("tr").count({"class": "chosen"}) == 1 and len(page.all("tr")) > found.best.size
    assert Page(found.best._repr_html_()).text.split("RMSE")[0] in page.text


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.text("<>&\"'$^*-+ ()[]v01e\x00\n", max_size=12))
def test_any_name_stays_text_in_a_notebook(name):
    name = f"x{name}x"
    page = Page(symciper.discover({name: [1, 2, 3, 4, 5]}, [2, 8, 18, 32, 50])._repr_html_())
    assert {tag for tag, _ in page.elements} <= TAGS and f"y = 2·{text.make_printable(name)}2" in page.text
